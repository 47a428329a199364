"""One launch as the rules see it: what was counted, and the usage that explains its duration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.analysis.kernel.time_model import loops, waits
from harness.analysis.kernel.time_model.busy import active_share, busy_shares
from harness.analysis.kernel.time_model.fitting import (
    with_hidden_time,
    with_inferred_waits,
    with_overlapped_loads,
    with_product_waits,
)
from harness.analysis.kernel.time_model.flow import ExecutedInstruction
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, ratio
from harness.analysis.kernel.time_model.hardware import Hardware, hardware_of
from harness.analysis.kernel.time_model.listing import executed_rows, groups_from_listing
from harness.analysis.kernel.time_model.totals import groups_from_totals
from harness.analysis.kernel.time_model.usage import Unit, Usage
from harness.analysis.work import uses_tensor_cores
from harness.compile import opcodes
from harness.model.counters import Counters
from harness.model.device import Precision
from harness.model.hardware.architectures import SCHEDULERS_PER_SM, SECTOR_BYTES, WARP_SIZE
from harness.model.hardware.occupancy import kernel_occupancy
from harness.model.kernel import Kernel
from harness.model.run import Run
from harness.model.timing import Clock

BRIEF_FIXED_SHARE = 0.4  # from here on, no change inside the kernel could gain over 2.5-fold
MOST_FIXED_SHARE = 0.9  # leaves the units some time, however short the launch
FULL_WAVE = 0.9  # filling the rest would gain less than a finding must promise
MOST_PARKED = 0.97  # one warp of a block's 32 is always at work
LEAST_SPREAD = 1e-3  # one SM of many
AWAITED_SHARE = 0.4  # of the waits for memory; attention may load one of its two tiles ahead
ONE_STAGE = 1.6  # tiles that fit; the rest of shared memory holds barriers, results or a resident operand
# Kernels that wait on memory ran up to 8% longer in a trace than under ncu. A wider gap means other caches
# or clocks, which the counters do not describe.
SAME_CONDITIONS = 1.1


@dataclass(frozen=True)
class ModelledLaunch:
    kernel: Kernel
    run: Run
    counters: Counters
    hardware: Hardware
    duration_ns: float
    usage: Usage
    rows: tuple[ExecutedInstruction, ...]  # empty where the groups come from totals

    @property
    def per_instruction(self) -> bool:
        return bool(self.rows)

    def share(self, *units: Unit) -> float:
        """Of the duration, for which the busiest of these units is busy."""
        return max(self.usage.busy_ns.get(unit, 0) for unit in units) / self.duration_ns

    @property
    def timed_ns(self) -> float:
        """The time that a speedup divides: the traced one, where it is of the launch that was counted."""
        timing, counted_ns = self.kernel.timing, self.counters.duration_ns
        stamped = (Clock.NSYS, Clock.CUPTI)
        traced = ratio(timing.typical_ns, counted_ns or 0) if timing and timing.clock in stamped else 1
        return self.duration_ns * (traced if 1 / SAME_CONDITIONS < traced < SAME_CONDITIONS else 1)

    @property
    def block_warps(self) -> int | None:
        return _block_warps(self.kernel)

    @property
    def launched_warps(self) -> int | None:
        blocks = self.kernel.shape.blocks
        return blocks * self.block_warps if blocks and self.block_warps else None

    @property
    def allowed_warps(self) -> float | None:
        """On one SM, by the block's resources."""
        counters, most = self.counters, self.hardware.max_warps_per_sm
        if counters.theoretical_warps_per_sm:
            return counters.theoretical_warps_per_sm
        if counters.theoretical_occupancy and most:
            return counters.theoretical_occupancy * most
        fit = kernel_occupancy(self.kernel, self.hardware.device)
        return fit.warps_per_sm or None if fit else None

    @property
    def blocks_per_wave(self) -> int | None:
        if not (self.allowed_warps and self.block_warps and self.hardware.sm_count):
            return None
        return max(1, round(self.allowed_warps / self.block_warps)) * self.hardware.sm_count

    @property
    def waves(self) -> float | None:
        return ratio(self.kernel.shape.blocks or 0, self.blocks_per_wave or 0) or None

    @property
    def is_brief(self) -> bool:
        return self.usage.fixed_ns > BRIEF_FIXED_SHARE * self.duration_ns

    @property
    def declared_precision(self) -> Precision | None:
        """Of the workload's variant that launches it."""
        variant = next((each for each in self.run.variants if each.name == self.kernel.variant), None)
        return variant.precision or self.run.problem.precision if variant and self.run.problem else None

    @property
    def is_asynchronous(self) -> bool:
        """Its copies or matrix products run on their own, so few and idle warps are its design."""
        if self.per_instruction:
            return any(group.opcode in opcodes.ASYNCHRONOUS for group in self.usage.groups)
        return bool(self.counters.tma_load_bytes or (self.counters.stalls or {}).get("gmma"))

    @property
    def uses_tensor_cores(self) -> bool:
        return uses_tensor_cores(self.kernel)


def model_launch(kernel: Kernel, run: Run) -> ModelledLaunch | None:
    """None without a duration under ncu, since every counter is a share of it."""
    counters = kernel.counters and _plausible(kernel.counters)
    if counters is None or not counters.duration_ns:
        return None
    duration_ns, hardware = counters.duration_ns, hardware_of(counters, run)
    rows = executed_rows(kernel.instructions)
    listed = groups_from_listing(rows, counters, kernel.shape.grid or ())
    groups = (
        *(listed or groups_from_totals(kernel, counters, hardware)),
        *_tma_groups(kernel, counters, rows),
    )
    trips = [group.round_trips for group in groups if Trait.AWAITED in group.traits]
    alternates = sum(trips) > AWAITED_SHARE * sum(group.round_trips for group in groups)
    fixed_ns, spread = _fixed_and_spread(kernel, counters, hardware, duration_ns)
    warps = resident_warps(counters, hardware)
    working_ns = duration_ns - fixed_ns
    shares = busy_shares(kernel, counters, hardware)
    usage = Usage(
        hardware.calibration,
        groups,
        busy_ns={unit: min(share * duration_ns, working_ns) for unit, share in shares.items()},
        waits_ns={},
        fixed_ns=fixed_ns,
        warps=warps or 1,
        spread=spread,
        parked=0,
        dram_read_bytes=counters.dram_read_bytes,
        dram_write_bytes=counters.dram_write_bytes,
        tile_warps=_block_warps(kernel) if alternates else None,
    )
    if warps and hardware.sm_count and waits.has_all_stalls(counters):
        resident_ns = warps * spread * working_ns
        usage = replace(
            usage,
            waits_ns=waits.unloaded_waits(usage, counters, hardware, resident_ns),
            parked=min(MOST_PARKED, waits.stall_share(counters, "barrier")),
        )
        if not listed:
            usage = with_overlapped_loads(usage, duration_ns)
        fills = (kernel.shape.blocks or 0) >= hardware.sm_count
        stalled_ns = resident_ns * waits.stall_share(counters, "long_scoreboard")
        usage = with_hidden_time(usage, duration_ns, fills=fills, stalled_ns=stalled_ns)
        usage = with_product_waits(usage, duration_ns)
    else:
        usage = with_inferred_waits(with_hidden_time(usage, duration_ns), duration_ns)
    return ModelledLaunch(kernel, run, counters, hardware, duration_ns, usage, rows)


def _block_warps(kernel: Kernel) -> int | None:
    threads = kernel.shape.threads_per_block
    return -(-threads // WARP_SIZE) if threads else None


def _tma_groups(
    kernel: Kernel, counters: Counters, rows: Sequence[ExecutedInstruction]
) -> Iterator[InstructionGroup]:
    """Traffic that no instruction's counters hold. A producer warp, which has a loop of its own, runs ahead."""
    if not (counters.tma_load_bytes or counters.tma_store_bytes):
        return
    trips = product.executed if (product := loops.commonest_product(rows)) else 0
    tile_bytes = ratio((counters.tma_load_bytes or 0) * (_block_warps(kernel) or 0), trips)
    shared_bytes = (kernel.resources.shared_bytes or 0) + (kernel.shape.dynamic_shared_bytes or 0)
    before, inside = loops.tma_places(rows)
    # What is loaded before the loop may be an operand that stays, and no tile ahead.
    one_stage = inside and (not before or 0 < shared_bytes < ONE_STAGE * tile_bytes)
    for opcode, moved in (("UTMALDG", counters.tma_load_bytes), ("UTMASTG", counters.tma_store_bytes)):
        if moved:
            group = InstructionGroup(
                opcode, 0, 1, sectors=moved / SECTOR_BYTES, ideal_sectors=moved / SECTOR_BYTES
            )
            awaited = one_stage and not group.is_store
            yield replace(group, round_trips=trips, traits=frozenset({Trait.AWAITED})) if awaited else group


def resident_warps(counters: Counters, hardware: Hardware) -> float | None:
    return (
        counters.active_warps_per_sm
        or (counters.achieved_occupancy or 0) * (hardware.max_warps_per_sm or 0)
        or (counters.active_warps or 0) * SCHEDULERS_PER_SM
        or None
    )


def _plausible(counters: Counters) -> Counters:
    """A metric that is the difference of two replay passes can come out below zero, and then says nothing."""
    negative: dict[str, Any] = {
        name: None for name, value in vars(counters).items() if isinstance(value, int | float) and value < 0
    }
    return replace(counters, **negative)


def _fixed_and_spread(
    kernel: Kernel, counters: Counters, hardware: Hardware, duration_ns: float
) -> tuple[float, float]:
    active, calibration = active_share(counters, hardware), hardware.calibration
    if counters.busiest_sm_active_cycles:
        longest_ns = min(duration_ns, counters.busiest_sm_active_cycles * hardware.cycle_ns)
        fixed_ns = min(duration_ns - longest_ns, calibration.most_fixed_ns, MOST_FIXED_SHARE * duration_ns)
    else:
        fixed_ns = min(
            duration_ns * (1 - (active or 0)), calibration.usual_fixed_ns, MOST_FIXED_SHARE * duration_ns
        )
        longest_ns = duration_ns - fixed_ns
    if active:
        spread = active * duration_ns / longest_ns
    else:
        spread = ratio(kernel.shape.blocks or 0, hardware.sm_count or 0) or 1
    return fixed_ns, max(LEAST_SPREAD, min(1, spread))
