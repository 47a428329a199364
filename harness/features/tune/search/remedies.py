"""For each cause, the edits of a launch that might cure it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from harness.features.tune.search import reshaping
from harness.model.hardware.architectures import MAX_REGISTERS_PER_THREAD
from harness.model.hardware.occupancy import Limiter, Occupancy, most_registers, occupancy
from harness.model.kernel import Dimensions, Kernel
from harness.workload.edits import FAST_MATH, REGISTER_CAP, Edit, Knob
from harness.workload.variants import Launch

USUAL_BLOCKS = (128, 256, 512)  # threads: whole warps for each scheduler, and several blocks for each SM
SMALLER_CARVEOUTS = (25, 50)  # percent; the driver rounds up to one of a few sizes
SEVERAL_WAVES = 4  # enough for blocks of uneven length to even out
BLOCK_DIVISORS = (2, 4, 8)  # down to one warp, from the commonest block of 256 threads


@dataclass(frozen=True)
class LaunchSite:
    """A kernel that has a finding, and the launch that starts it."""

    index: int
    launch: Launch
    kernel: Kernel
    fit: Occupancy
    sm_count: int
    bounded: bool  # its source may limit its registers

    @property
    def wave(self) -> int:
        return self.fit.blocks_per_sm * self.sm_count

    def edit(self, knob: Knob, *value: int) -> Edit:
        return Edit(self.index, knob, value)


Edits = tuple[Edit, ...]
Remedy = Callable[[LaunchSite], Iterable[Edits]]


def more_registers(site: LaunchSite) -> Iterator[Edits]:
    # An array that is indexed at run time stays in memory however many registers there are.
    if site.kernel.resources.spill_bytes:
        yield from _caps(site, range(1, site.fit.limits.get(Limiter.REGISTERS, 0)))


def fewer_registers(site: LaunchSite) -> Iterator[Edits]:
    now = site.fit.blocks_per_sm
    others = min(most for limiter, most in site.fit.limits.items() if limiter is not Limiter.REGISTERS)
    return _caps(site, range(now + 1, min(2 * now, others) + 1))


def whole_waves(site: LaunchSite) -> Iterator[Edits]:
    count = site.kernel.shape.blocks or 0
    step = site.wave if count > site.wave else site.sm_count
    fewer = count // step * step
    return _grids(site, (fewer, fewer + step, site.wave, SEVERAL_WAVES * site.wave))


def more_blocks(site: LaunchSite) -> Iterator[Edits]:
    counts = site.sm_count, site.wave, 2 * site.wave, SEVERAL_WAVES * site.wave
    return _grids(site, (count for count in counts if count > (site.kernel.shape.blocks or 0)))


def smaller_blocks(site: LaunchSite) -> Iterator[Edits]:
    return _blocks(site, (site.fit.demand.threads // parts for parts in BLOCK_DIVISORS))


def fuller_blocks(site: LaunchSite) -> Iterator[Edits]:
    fit = site.fit

    def helps(threads: int) -> bool:
        other = occupancy(fit.architecture, replace(fit.demand, threads=threads))
        # Tiny blocks can also end faster than new ones start.
        return other.warps_per_sm > fit.warps_per_sm or fit.demand.threads < min(USUAL_BLOCKS)

    return _blocks(site, filter(helps, USUAL_BLOCKS))


def more_shared_memory(site: LaunchSite) -> Iterator[Edits]:
    given = site.kernel.counters.theoretical_warps_per_sm if site.kernel.counters else None
    if (
        site.launch.carveout != 100
        and site.fit.demand.shared_bytes
        and given
        and given < site.fit.warps_per_sm
    ):
        yield (site.edit(Knob.CARVEOUT, 100),)


def more_l1(site: LaunchSite) -> Iterator[Edits]:
    given = site.kernel.counters.shared_carveout_bytes if site.kernel.counters else None
    for percent in SMALLER_CARVEOUTS:
        wanted = percent / 100 * site.fit.architecture.shared_bytes_per_sm
        if given and wanted < given and percent != site.launch.carveout:
            yield (site.edit(Knob.CARVEOUT, percent),)


def fast_math(site: LaunchSite) -> Iterator[Edits]:
    if set(FAST_MATH).isdisjoint(site.launch.options):
        yield (site.edit(Knob.FAST_MATH),)


# A finding's estimate is for these.
CURES: Mapping[str, tuple[Remedy, ...]] = {
    "local-memory": (more_registers,),
    "low-occupancy": (fewer_registers, fuller_blocks, more_shared_memory),
    "small-grid": (more_blocks,),
    "tail-wave": (whole_waves, smaller_blocks),
    "expensive-math": (fast_math,),
}
# These ease a cause whose estimate is for a change of the source, so nothing is predicted of them.
PALLIATIVES: Mapping[str, tuple[Remedy, ...]] = {
    "local-memory": (more_l1,),
    "low-reuse": (more_l1,),
    "uncoalesced-access": (more_l1,),
    "small-grid": (smaller_blocks,),
    "barrier-stall": (smaller_blocks,),
    "work-mapping": (smaller_blocks, more_l1),
    "load-imbalance": (smaller_blocks, whole_waves),
    "few-bytes-in-flight": (more_blocks,),
    "dependent-chain": (more_blocks,),
}


def _caps(site: LaunchSite, blocks_per_sm: Iterable[int]) -> Iterator[Edits]:
    capped = any(map(REGISTER_CAP.fullmatch, site.launch.options))
    for cap in dict.fromkeys(most_registers(site.fit.demand.threads, count) for count in blocks_per_sm):
        if cap == MAX_REGISTERS_PER_THREAD and capped and not site.bounded:
            yield (site.edit(Knob.UNCAPPED),)
        elif cap:
            yield (site.edit(Knob.REGISTERS, cap), *[site.edit(Knob.OVERRIDE)] * site.bounded)


def _grids(site: LaunchSite, counts: Iterable[int]) -> Iterator[Edits]:
    for grid in reshaping.grids(site.kernel, counts):
        if not site.launch.cooperative or math.prod(grid) <= site.wave:
            yield (site.edit(Knob.GRID, *trimmed(grid)),)


def _blocks(site: LaunchSite, sizes: Iterable[int]) -> Iterator[Edits]:
    for grid, block in reshaping.blocks(site.kernel, sizes):
        yield site.edit(Knob.GRID, *trimmed(grid)), site.edit(Knob.BLOCK, *trimmed(block))


def trimmed(extents: Dimensions) -> tuple[int, ...]:
    return extents[: 3 if extents[2] > 1 else 2 if extents[1] > 1 else 1]
