"""Launches of the kernels in `microbenchmarks.cu`."""

import functools
import struct
from collections.abc import Callable
from pathlib import Path

from cuda.bindings import driver

from harness.compile.compilers import reuse
from harness.errors import MachineError
from harness.measure.worker.driver import PreparedLaunch, allocate, check, load_function, load_module
from harness.measure.worker.gpu import Gpu
from harness.model.kernel import Shape

SOURCE = Path(__file__).with_suffix(".cu")
# As in the source.
BLOCK, LOADS, CHAINS, STEPS = 256, 4, 8, 64
BLOCK_BYTES = 16 * BLOCK
TILE_BYTES = BLOCK_BYTES * LOADS
# L2 does not evict strictly by age, so the flush reads several times its size.
FLUSH_FACTOR = 4
FILL_WAVES = 4  # nothing promises that one wave puts a block on every SM


@functools.cache
def compiled(architecture: str, source: Path = SOURCE) -> bytes:
    result = reuse.compile_text(source.read_bytes(), source.name, architecture, (), (), {})
    if result.cubin is None:
        raise MachineError(f"The harness's own kernels do not compile for {architecture}:\n{result.log}")
    return result.cubin


def prepare(gpu: Gpu, name: str, blocks: int, *pointers: int, count: int | None = None) -> PreparedLaunch:
    arguments = [struct.pack("<Q", pointer) for pointer in pointers]
    arguments += [] if count is None else [struct.pack("<I", count)]
    function = load_function(load_module(compiled(gpu.architecture)), f"harness_{name}")
    return PreparedLaunch(function, Shape((blocks, 1, 1), (BLOCK, 1, 1)), arguments)


def scrambled(gpu: Gpu, tiles: int) -> int:
    address = allocate(tiles * TILE_BYTES)
    prepare(gpu, "scramble", tiles * LOADS, address)()
    return address


def l2_flush(gpu: Gpu) -> PreparedLaunch:
    tiles = FLUSH_FACTOR * (gpu.device.l2_bytes or 0) // TILE_BYTES + 1
    # Zeros, since reading bits that toggle draws enough power to slow the clock for the next kernel.
    address = allocate(tiles * TILE_BYTES)
    check(driver.cuMemsetD8(address, 0, tiles * TILE_BYTES))
    return prepare(gpu, "read", tiles, address, count=tiles)


def shared_memory_filler(gpu: Gpu) -> Callable[[int], None]:
    """Gives a function that writes one word all over every SM's shared memory."""
    most = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
    size_bytes = int(check(driver.cuDeviceGetAttribute(most, gpu.handle)))
    function = load_function(load_module(compiled(gpu.architecture)), "harness_fill_shared")
    shape = Shape((FILL_WAVES * (gpu.device.sm_count or 1), 1, 1), (BLOCK, 1, 1), None, size_bytes)
    return lambda word: PreparedLaunch(
        function, shape, [struct.pack("<I", size_bytes // 4), struct.pack("<I", word)]
    )()
