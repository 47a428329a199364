"""Measures what this GPU reaches: the best of a few launches of each microbenchmark."""

import itertools
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from cuda.bindings import driver

from harness.errors import MachineError
from harness.measure.worker.driver import STREAM, check, synchronize
from harness.measure.worker.gpu import Gpu
from harness.measure.worker.monitor import Monitor
from harness.measure.worker.roofs import matrix_instructions, microbenchmarks
from harness.measure.worker.roofs.microbenchmarks import BLOCK, CHAINS, LOADS, STEPS, TILE_BYTES, prepare
from harness.measure.worker.torch_bridge import load_torch
from harness.model.device import CUBLAS, BandwidthRoof, ComputeRoof, Device, Level, Precision, Roofs
from harness.model.hardware.architectures import WARP_SIZE

REPEATS = 7  # noise only ever slows a launch, so the best of a few is steady
# At least this much, and this many times the L2, so that no launch finds in it what the last one read.
# Each leaves as many writes in L2 as it found there, so all the bytes counted reach DRAM within its time.
STREAMED_BYTES, STREAMED_L2_SIZES = 2 << 30, 20
MEMORY_SHARE = 4  # each of the two streamed buffers takes at most a quarter of what is free
L2_READ_BYTES = 4 << 30  # about a millisecond, beside which a launch's own microseconds vanish
L2_SHARE = 4  # a two-part L2 may hold a line in both parts, so a quarter fits safely
WAVES = 4  # whole ones, so that no SM idles at the end
FMA_ROUNDS, L1_ROUNDS = 16, 256  # of a kernel's loop, so that its start and end count for little
RAMP_SECONDS = 0.3  # from idle to the boost clock
REST_SECONDS = 0.1  # lets the power cap's average recover between matrix products


def measure_roofs(gpu: Gpu, monitor: Monitor) -> Roofs:
    monitor.look_for_others()
    bandwidth = tuple(_bandwidth(gpu, monitor))
    compute = (*_fma(gpu, monitor), *_tensor(gpu, monitor), *_cublas(gpu, monitor))
    monitor.look_for_others()
    return Roofs(bandwidth, compute, datetime.now(UTC).isoformat(timespec="seconds"))


def grid_of(device: Device) -> int:
    """Blocks for the kernels that stay inside an SM."""
    assert device.sm_count and device.max_warps_per_sm
    return WAVES * device.sm_count * (device.max_warps_per_sm * WARP_SIZE // BLOCK)


def _bandwidth(gpu: Gpu, monitor: Monitor) -> Iterator[BandwidthRoof]:
    _, free_bytes, _ = driver.cuMemGetInfo()
    l2_bytes = gpu.device.l2_bytes or 0
    tiles = min(max(STREAMED_BYTES, STREAMED_L2_SIZES * l2_bytes), free_bytes // MEMORY_SHARE) // TILE_BYTES
    source, target = microbenchmarks.scrambled(gpu, tiles), microbenchmarks.scrambled(gpu, tiles)
    halves = tiles // 2
    cached_tiles = max(1, l2_bytes // L2_SHARE // TILE_BYTES)
    l2_blocks, blocks = L2_READ_BYTES // TILE_BYTES, grid_of(gpu.device)
    cases = (
        (Level.DRAM, "copy", 2 * tiles, prepare(gpu, "copy", tiles * LOADS, target, source)),
        (Level.DRAM, "read", tiles, prepare(gpu, "read", tiles, source, count=tiles)),
        (Level.DRAM, "add", 3 * halves, prepare(gpu, "add", halves * LOADS, target, source)),
        (Level.DRAM, "write", tiles, prepare(gpu, "scramble", tiles * LOADS, target)),
        (Level.L2, "read", l2_blocks, prepare(gpu, "read", l2_blocks, source, count=cached_tiles)),
        (Level.L1, "read", blocks * L1_ROUNDS, prepare(gpu, "reread", blocks, source, count=L1_ROUNDS)),
    )
    started = time.monotonic()
    while time.monotonic() - started < RAMP_SECONDS:
        cases[0][-1]()
        synchronize()
    for level, method, moved_tiles, launch in cases:
        seconds, clock_hz = _best(launch, monitor)
        yield BandwidthRoof(level, method, moved_tiles * TILE_BYTES / seconds, clock_hz)
    for address in (source, target):
        check(driver.cuMemFree(address))


def _fma(gpu: Gpu, monitor: Monitor) -> Iterator[ComputeRoof]:
    blocks = grid_of(gpu.device)
    for precision, flops_each in ((Precision.FP64, 2), (Precision.FP32, 2), (Precision.FP16, 4)):
        seconds, clock_hz = _best(prepare(gpu, f"fma_{precision}", blocks, count=FMA_ROUNDS), monitor)
        flops = blocks * BLOCK * FMA_ROUNDS * STEPS * CHAINS * flops_each
        yield ComputeRoof(precision, "fma", flops / seconds, clock_hz)


def _tensor(gpu: Gpu, monitor: Monitor) -> Iterator[ComputeRoof]:
    """Counted in cycles and stated at the highest clock, since products lower it by as much as their data toggles."""
    clock_hz = max(monitor.conditions().sm_clock_hz, default=gpu.device.max_sm_clock_hz)
    if clock_hz and (instruction := matrix_instructions.instruction_of(gpu.device)):
        for precision, used, flops in matrix_instructions.flops_per_cycle(gpu, instruction):
            yield ComputeRoof(precision, used, flops * clock_hz, clock_hz)


def _cublas(gpu: Gpu, monitor: Monitor) -> Iterator[ComputeRoof]:
    """What is reached in practice, on data that draws power."""
    try:
        load_torch(gpu.ordinal)
    except MachineError:
        return
    from harness.measure.worker.roofs.matrix_products import matrix_products

    best: dict[Precision, ComputeRoof] = {}
    for precision, flops, product in matrix_products(gpu.device):
        time.sleep(REST_SECONDS)
        seconds, clock_hz = _best(product, monitor)
        if precision not in best or flops / seconds > best[precision].flops_per_second:
            best[precision] = ComputeRoof(precision, CUBLAS, flops / seconds, clock_hz)
    yield from best.values()


def _best(work: Callable[[], object], monitor: Monitor) -> tuple[float, float | None]:
    """The shortest time in seconds, and the highest clock seen, which is the one it will have had."""
    events = [check(driver.cuEventCreate(0)) for _ in range(REPEATS + 1)]
    before = monitor.read()
    # The first call keeps the GPU busy while the rest are queued, so no launch gap is timed.
    for event in events:
        work()
        check(driver.cuEventRecord(event, STREAM))
    during = monitor.read()
    synchronize()
    milliseconds = min(check(driver.cuEventElapsedTime(*pair)) for pair in itertools.pairwise(events))
    return milliseconds / 1e3, max((clock for clock in (before, during) if clock), default=None)
