"""How long warps would wait on an idle GPU.

Stall counters include queueing, which is the busy units' doing. So the waits are counted from the
instructions, and the stalls only cap them.
"""

from harness.analysis.kernel.time_model.groups import InstructionGroup, executed, ratio
from harness.analysis.kernel.time_model.hardware import Hardware
from harness.analysis.kernel.time_model.usage import Usage, Wait
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.counters import Counters
from harness.model.hardware.architectures import SECTOR_BYTES

NEEDED_STALLS = ("barrier", "long_scoreboard", "short_scoreboard", "selected", "wait")
PIPELINE_STALLS = (
    "selected",
    "wait",
    "branch_resolving",
    "no_instruction",
    "imc_miss",
    "gmma",
    "sleeping",
    "membar",
)


def stall_share(counters: Counters, *reasons: str) -> float:
    """Of all the warps' time."""
    stalls = counters.stalls or {}
    return ratio(sum(stalls.get(reason, 0) for reason in reasons), sum(stalls.values()))


def has_all_stalls(counters: Counters) -> bool:
    """A few chosen reasons are no whole to take shares of."""
    stalls = counters.stalls or {}
    return set(NEEDED_STALLS) <= stalls.keys() and sum(stalls.values()) > 0


def unloaded_waits(
    usage: Usage, counters: Counters, hardware: Hardware, resident_ns: float
) -> dict[Wait, float]:
    """`resident_ns` is the time of all the warps of the average SM."""
    sm_count, calibration = hardware.sm_count or 1, hardware.calibration
    groups = usage.groups
    to_dram, to_l2, to_l1 = _trips_by_level(groups, counters, usage.tile_warps or 1)
    dram_ns = to_dram * calibration.dram_trip_ns / sm_count
    cache_cycles = to_l2 * calibration.l2_trip_cycles + to_l1 * calibration.l1_trip_cycles
    cache_ns = cache_cycles * hardware.cycle_ns / sm_count
    seen = min(1, ratio(resident_ns * stall_share(counters, "long_scoreboard"), dram_ns + cache_ns))
    short_waits = executed(group for group in groups if group.has_short_wait)
    short_ns = short_waits * calibration.short_trip_cycles * hardware.cycle_ns
    return {
        Wait.DRAM: dram_ns * seen,
        Wait.CACHE: cache_ns * seen,
        Wait.SHORT: min(short_ns / sm_count, resident_ns * stall_share(counters, "short_scoreboard")),
        Wait.PIPELINE: resident_ns * stall_share(counters, *PIPELINE_STALLS),
    }


def _trips_by_level(
    groups: tuple[InstructionGroup, ...], counters: Counters, warps_together: int
) -> tuple[float, float, float]:
    """A wait lasts as long as its slowest load, so misses are spread over as many waits as they can be."""
    loads = [group for group in groups if group.opcode in opcodes.REGISTER_LOADS or group.round_trips]
    trips = sum(group.round_trips for group in loads)
    needed = sum(
        group.sectors if group.space is AddressSpace.LOCAL else group.ideal_sectors for group in loads
    )
    request_sectors = (ratio(needed, max(trips, executed(loads))) or 1) / warps_together
    missed = (counters.global_load_missed_sectors or 0) + (counters.local_load_missed_sectors or 0)
    past_l1 = min(trips, (missed or counters.l2_read_sectors or 0) / request_sectors)
    if counters.dram_read_bytes is None:
        return past_l1, 0, trips - past_l1
    to_dram = min(trips, counters.dram_read_bytes / SECTOR_BYTES / request_sectors)
    to_l2 = max(0, past_l1 - to_dram)
    return to_dram, to_l2, trips - to_dram - to_l2
