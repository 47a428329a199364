"""The usage that a kernel would have after a fix."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from harness.analysis.kernel.time_model.groups import InstructionGroup, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit, Usage, Wait
from harness.analysis.work import tensor_flops
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.hardware.architectures import SECTOR_BYTES, SECTORS_PER_WAVEFRONT, Calibration

FULL_OCCUPANCY = 0.9  # achieved over theoretical, with blocks always waiting to start
EVEN_SPREAD = 0.98  # even equal blocks do not all end at once


def _l2_work(calibration: Calibration, group: InstructionGroup) -> float:
    extra_lines = group.wavefronts - group.sectors / SECTORS_PER_WAVEFRONT if group.wasted_sectors else 0
    return group.sectors + calibration.sectors_per_extra_line * max(0, extra_lines)


# What each step asks of a unit, in any measure that is proportional to the unit's time. L2 has `_l2_work`.
DEMANDS: Mapping[Unit | Wait, Callable[[InstructionGroup], float]] = {
    Unit.SCATTER: lambda group: group.wasted_sectors,
    Unit.ATOMIC: lambda group: group.sectors * (group.space is AddressSpace.GLOBAL_ATOMIC),
    Unit.L1: lambda group: group.wavefronts,
    Unit.LSU: lambda group: group.executed * (group.space is not None),
    Unit.ISSUE: lambda group: group.executed,
    Unit.SM: lambda group: group.executed,
    Unit.FMA: lambda group: group.executed * (group.opcode in opcodes.FMA_PIPE),
    Unit.ALU: lambda group: group.executed * (group.opcode in opcodes.ALU_PIPE),
    Unit.XU: lambda group: group.executed * (group.opcode in opcodes.XU_PIPE),
    Unit.FP64: lambda group: group.executed * group.is_double,
    Wait.DRAM: lambda group: group.round_trips,
    Wait.CACHE: lambda group: group.round_trips,
    Wait.SHORT: lambda group: group.executed * group.has_short_wait,
    Wait.PIPELINE: lambda group: group.executed * (2 if group.is_double else 1),
}


def rewritten(
    launch: ModelledLaunch,
    change: Callable[[InstructionGroup], InstructionGroup],
    added: Iterable[InstructionGroup] = (),
) -> Usage:
    """Each unit's time follows the groups that use it. DRAM's stays, since caches stand before it."""
    before = launch.usage
    groups = (*map(change, before.groups), *added)
    demands = dict(DEMANDS)
    demands[Unit.L2] = demands[Unit.PORT] = partial(_l2_work, before.calibration)

    def remaining(user: Unit | Wait) -> float:
        if user not in demands or (user is Unit.SM and _may_be_tensor_cores(launch)):
            return 1
        return ratio(sum(map(demands[user], groups)), sum(map(demands[user], before.groups)), 1)

    after = replace(
        before,
        groups=groups,
        busy_ns={unit: time * remaining(unit) for unit, time in before.busy_ns.items()},
        waits_ns={wait: time * remaining(wait) for wait, time in before.waits_ns.items()},
    )
    return with_l2(before, after, after.limit_ns(Unit.L2))


def coalesced(group: InstructionGroup) -> InstructionGroup:
    if not group.wasted_sectors:
        return group
    lines = max(group.executed, group.ideal_sectors / SECTORS_PER_WAVEFRONT)
    return replace(group, sectors=group.ideal_sectors, wavefronts=min(group.wavefronts, lines))


def with_busy(usage: Usage, unit: Unit, busy_ns: float) -> Usage:
    return replace(usage, busy_ns={**usage.busy_ns, unit: busy_ns})


def with_l2(before: Usage, after: Usage, busy_ns: float) -> Usage:
    """L2 at this time, or at what DRAM's traffic alone takes of it."""
    least_ns = min(
        before.limit_ns(Unit.L2), before.calibration.l2_time_per_dram_time * after.limit_ns(Unit.DRAM)
    )
    return with_busy(after, Unit.L2, max(busy_ns, least_ns))


def asked_bytes(usage: Usage) -> tuple[float, float]:
    """What the groups read and write past L1's reach, at most. An atomic does both."""
    read = sum(group.sectors for group in usage.groups if not group.is_store)
    written = sum(group.sectors for group in usage.groups if group.is_store or group.is_atomic)
    return read * SECTOR_BYTES, written * SECTOR_BYTES


def with_dram_traffic(launch: ModelledLaunch, after: Usage, most_read: float, most_written: float) -> Usage:
    """DRAM moves no more than these bytes."""
    before = launch.usage
    if before.dram_read_bytes is None or before.dram_write_bytes is None:
        return after
    read, written = min(before.dram_read_bytes, most_read), min(before.dram_write_bytes, most_written)
    remaining = ratio(read + written, before.dram_read_bytes + before.dram_write_bytes, 1)
    after = replace(after, dram_read_bytes=read, dram_write_bytes=written)
    after = with_busy(after, Unit.DRAM, before.limit_ns(Unit.DRAM) * remaining)
    work = partial(_l2_work, before.calibration)
    l2_remaining = ratio(sum(map(work, after.groups)), sum(map(work, before.groups)), 1)
    return with_l2(before, after, before.limit_ns(Unit.L2) * l2_remaining)


def relaunched(usage: Usage, *, warps: float = 0, spread: float = 0) -> Usage:
    """The same work, on at least this many warps of an SM and this share of the SMs."""
    evened = replace(usage, spread=spread, straggling=1) if spread > usage.spread else usage
    return replace(evened, warps=max(usage.warps, warps))


def with_products_overlapped(launch: ModelledLaunch, usage: Usage, waits_left: float = 0) -> Usage:
    """Warps wait less for their wgmma. Busier tensor cores lower the clock, so they pass no large product's rate."""
    waits = {**usage.waits_ns, Wait.PRODUCT: waits_left * usage.waits_ns.get(Wait.PRODUCT, 0)}
    practical_ns = launch.hardware.product_ns(tensor_flops(launch.counters)) or 0
    busy_ns = max(usage.busy_ns.get(Unit.TENSOR, 0), practical_ns * usage.spread)
    return with_busy(replace(usage, waits_ns=waits), Unit.TENSOR, busy_ns)


def _may_be_tensor_cores(launch: ModelledLaunch) -> bool:
    """Of the SM's part that has no name. They would not gain from fewer of the other instructions."""
    if launch.counters.tensor_busy is not None:
        return False
    is_a_pipe = Unit.ISSUE in launch.usage.busy_ns
    return launch.uses_tensor_cores or (is_a_pipe and not launch.per_instruction)
