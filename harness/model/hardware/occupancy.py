"""How many blocks an SM holds at once, what limits that, and how a grid falls into waves."""

import bisect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from harness.model.device import Device
from harness.model.hardware.architectures import (
    KIB,
    MAX_BLOCK,
    MAX_GRID,
    MAX_REGISTERS_PER_THREAD,
    MAX_THREADS_PER_BLOCK,
    REGISTER_UNIT,
    REGISTERS_PER_SM,
    SCHEDULERS_PER_SM,
    WARP_SIZE,
    Architecture,
)
from harness.model.hardware.gpus import architecture_of, complete_device
from harness.model.kernel import Kernel


class Limiter(StrEnum):
    REGISTERS = "registers"
    SHARED_MEMORY = "shared memory"
    WARPS = "warps"
    BLOCKS = "blocks"  # the SM's block slots
    BARRIERS = "barriers"


@dataclass(frozen=True)
class Demand:
    """What one block asks of an SM."""

    threads: int
    registers: int  # per thread
    shared_bytes: int = 0  # static and dynamic, without what the driver reserves
    barriers: int = 1
    carveout_bytes: int | None = None  # shared memory that the SM was set to; None for as much as helps


@dataclass(frozen=True)
class Occupancy:
    architecture: Architecture
    demand: Demand
    limits: Mapping[Limiter, int]  # blocks that each resource allows; one that is not used is left out

    @property
    def blocks_per_sm(self) -> int:
        return min(self.limits.values())

    @property
    def warps_per_sm(self) -> int:
        return self.blocks_per_sm * _warps(self.demand)

    @property
    def fraction(self) -> float:
        return self.warps_per_sm / self.architecture.max_warps_per_sm

    @property
    def limiters(self) -> tuple[Limiter, ...]:
        """All that would have to give way for one more block."""
        return tuple(limiter for limiter, blocks in self.limits.items() if blocks == self.blocks_per_sm)


@dataclass(frozen=True)
class Waves:
    """A grid of equally long blocks. Clusters can leave SMs unused, so they may need more waves than this."""

    blocks: int
    blocks_per_wave: int

    @property
    def count(self) -> float:
        return self.blocks / self.blocks_per_wave

    @property
    def rounds(self) -> int:
        return _divide_up(self.blocks, self.blocks_per_wave)

    @property
    def tail_blocks(self) -> int:
        """Blocks in a last wave that is not full; 0 where every wave is."""
        return self.blocks % self.blocks_per_wave

    @property
    def efficiency(self) -> float:
        """The share of block slots in use, over all rounds."""
        return self.count / self.rounds


def occupancy(architecture: Architecture, demand: Demand) -> Occupancy:
    warps = _warps(demand)
    limits: dict[Limiter, int] = {}
    if demand.registers:
        limits[Limiter.REGISTERS] = _warps_by_registers(demand.registers) // warps
    if allocated := _allocated_shared_bytes(architecture, demand.shared_bytes):
        limits[Limiter.SHARED_MEMORY] = _shared_pool_bytes(architecture, demand, allocated) // allocated
    fits = demand.threads <= MAX_THREADS_PER_BLOCK
    limits[Limiter.WARPS] = architecture.max_warps_per_sm // warps if fits else 0
    limits[Limiter.BLOCKS] = architecture.max_blocks_per_sm
    if architecture.barriers_per_sm and demand.barriers:
        limits[Limiter.BARRIERS] = architecture.barriers_per_sm // demand.barriers
    return Occupancy(architecture, demand, limits)


def kernel_occupancy(kernel: Kernel, device: Device) -> Occupancy | None:
    """None unless the architecture, block size, registers and both kinds of shared memory are known."""
    architecture, resources = architecture_of(device), kernel.resources
    threads, dynamic_bytes = kernel.shape.threads_per_block, kernel.shape.dynamic_shared_bytes
    if architecture is None or not threads or resources.registers is None:
        return None
    if resources.shared_bytes is None or dynamic_bytes is None:
        return None
    barriers = 1 if resources.barriers is None else resources.barriers
    demand = Demand(threads, resources.registers, resources.shared_bytes + dynamic_bytes, barriers)
    return occupancy(architecture, demand)


def kernel_waves(kernel: Kernel, device: Device) -> Waves | None:
    """None where the occupancy, the grid or the SM count is unknown, or no block fits."""
    fit, sm_count = kernel_occupancy(kernel, device), complete_device(device).sm_count
    if fit is None or not fit.blocks_per_sm or not sm_count or not kernel.shape.blocks:
        return None
    return Waves(kernel.shape.blocks, fit.blocks_per_sm * sm_count)


def launch_obstacles(kernel: Kernel, device: Device) -> tuple[str, ...]:
    """Why the driver would refuse this launch, each with its remedy."""
    threads, bound = kernel.shape.threads_per_block, kernel.resources.max_threads_per_block
    fit = kernel_occupancy(kernel, device)
    reasons = list(obstacles(fit)) if fit else []
    if threads and bound and bound < threads <= MAX_THREADS_PER_BLOCK:
        reasons.append(
            f"A block of {threads} threads is past the kernel's __launch_bounds__({bound}). "
            "Launch fewer threads or raise the bound."
        )
    for name, given, most in (
        ("grid", kernel.shape.grid, MAX_GRID),
        ("block", kernel.shape.block, MAX_BLOCK),
    ):
        for axis, size, limit in zip("xyz", given or (), most, strict=False):
            if size > limit != MAX_THREADS_PER_BLOCK:
                reasons.append(
                    f"A {name}'s {axis} is at most {limit:,}, not {size:,}. Spread it over another axis."
                )
    return tuple(reasons)


def obstacles(fit: Occupancy) -> tuple[str, ...]:
    """Why not even one block fits, each with its remedy."""
    demand, architecture = fit.demand, fit.architecture
    reasons = []
    if fit.limits[Limiter.WARPS] == 0:
        reasons.append(
            f"A block has at most {MAX_THREADS_PER_BLOCK} threads, not {demand.threads}. Use fewer."
        )
    elif fit.limits.get(Limiter.REGISTERS) == 0:
        threads = _warps_by_registers(demand.registers) * WARP_SIZE
        reasons.append(
            f"{demand.threads} threads of {demand.registers} registers do not fit an SM's register file. "
            f"Use at most {threads} threads, or add __launch_bounds__({demand.threads}) to hold the kernel "
            f"to {most_registers(demand.threads, 1)} registers."
        )
    if fit.limits.get(Limiter.SHARED_MEMORY) == 0:
        reasons.append(
            f"A block on {architecture.name} has at most {architecture.max_shared_bytes_per_block:,} bytes "
            f"of shared memory, not {demand.shared_bytes:,}. Use smaller tiles or fewer stages."
        )
    return tuple(reasons)


def most_registers(threads: int, blocks: int) -> int | None:
    """The most registers per thread with which the register file holds this many blocks."""
    warps = _divide_up(threads, WARP_SIZE) * blocks
    counts = range(1, MAX_REGISTERS_PER_THREAD + 1)
    return bisect.bisect(counts, False, key=lambda count: _warps_by_registers(count) < warps) or None


def most_shared_bytes(architecture: Architecture, blocks: int) -> int | None:
    """The most shared memory per block with which an SM holds this many blocks."""
    unit = architecture.shared_unit_bytes
    most = architecture.shared_bytes_per_sm // blocks // unit * unit - architecture.reserved_shared_bytes
    return most if most >= 0 else None


def register_curve(fit: Occupancy) -> tuple[Occupancy, ...]:
    """The same block at the top of each allocation step of registers."""
    step = REGISTER_UNIT // WARP_SIZE
    counts = (*range(step, MAX_REGISTERS_PER_THREAD, step), MAX_REGISTERS_PER_THREAD)
    return tuple(occupancy(fit.architecture, replace(fit.demand, registers=count)) for count in counts)


def shared_memory_curve(fit: Occupancy) -> tuple[Occupancy, ...]:
    """The same block without shared memory, and at the last size that allows each number of blocks."""
    architecture = fit.architecture
    edges = {most_shared_bytes(architecture, n + 1) or 0 for n in range(architecture.max_blocks_per_sm)}
    demands = (replace(fit.demand, shared_bytes=size, carveout_bytes=None) for size in sorted(edges | {0}))
    return tuple(occupancy(architecture, demand) for demand in demands)


def block_size_curve(fit: Occupancy) -> tuple[Occupancy, ...]:
    """Each whole number of warps, with registers per thread and shared memory per block as they are."""
    sizes = range(WARP_SIZE, MAX_THREADS_PER_BLOCK + 1, WARP_SIZE)
    return tuple(occupancy(fit.architecture, replace(fit.demand, threads=size)) for size in sizes)


def _warps(demand: Demand) -> int:
    return _divide_up(demand.threads, WARP_SIZE)


def _warps_by_registers(registers: int) -> int:
    per_warp = _divide_up(registers * WARP_SIZE, REGISTER_UNIT) * REGISTER_UNIT
    return REGISTERS_PER_SM // SCHEDULERS_PER_SM // per_warp * SCHEDULERS_PER_SM


def _allocated_shared_bytes(architecture: Architecture, shared_bytes: int) -> int:
    unit = architecture.shared_unit_bytes
    return _divide_up(shared_bytes + architecture.reserved_shared_bytes, unit) * unit


def _shared_pool_bytes(architecture: Architecture, demand: Demand, allocated_bytes: int) -> int:
    if demand.carveout_bytes is None:
        return architecture.shared_bytes_per_sm
    # The driver raises a carve-out that is too small for one block.
    least = max(demand.carveout_bytes, allocated_bytes)
    sizes = (size * KIB for size in architecture.carveouts_kib)
    return next((size for size in sizes if size >= least), architecture.shared_bytes_per_sm)


def _divide_up(amount: int, unit: int) -> int:
    return -(-amount // unit)
