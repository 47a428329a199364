"""A row has the wrong number of threads: one that walks it alone, or more than it has elements."""

import math
from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, counted_by, metric
from harness.analysis.kernel.time_model.edits import (
    EVEN_SPREAD,
    FULL_OCCUPANCY,
    asked_bytes,
    coalesced,
    relaunched,
    rewritten,
    with_busy,
    with_dram_traffic,
)
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, executed, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit
from harness.analysis.kernel.traits import input_bytes, is_matrix_product
from harness.analysis.kernel.walks import row_walks
from harness.analysis.units import figures, number, percent
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.hardware.architectures import SECTOR_BYTES, WARP_SIZE

CERTAINTY = 0.85  # the waste is counted, and the rewrite is a standard one
ROW_INSTRUCTIONS, SUM_INSTRUCTIONS = 30, 5  # a warp's indexing for one row, and the shuffles of one sum
LEAST_LANES = 4  # for a row: half a sector of words
MOST_USED = 0.5  # of the threads have an element, where half as many would do
MOST_ARRAYS = 4  # that a row has an element in, as a sparse one has columns, values, the vector and a result
CACHED_SHARE = 0.6  # of L2, which the rows in flight may fill and still be there for a second pass


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.listing(launch) + needs.occupancy(launch)


def propose(launch: ModelledLaunch) -> Fix | None:
    walks = row_walks(launch)
    return _with_more_threads(launch, walks) if walks else _with_fewer_threads(launch)


def _with_more_threads(launch: ModelledLaunch, walks: list[InstructionGroup]) -> Fix:
    usage, warps = launch.usage, launch.launched_warps or 1
    lanes = ratio(sum(group.threads for group in walks), executed(walks))
    # Each line of source is taken for one pass, or one array.
    passes = [executed(each for each in walks if each.line == line) for line in {each.line for each in walks}]
    length = max(passes) / warps * lanes / WARP_SIZE
    team = min(WARP_SIZE, max(LEAST_LANES, 2 ** round(math.log2(max(1, length / 2)))))
    filled = length / team / math.ceil(length / team) if length < 2 * team else 1

    def shared_out(group: InstructionGroup) -> InstructionGroup:
        if Trait.LOOPED in group.traits or group in walks:
            group = group.repacked(WARP_SIZE * filled) if group.lanes > 1 else group
        if group.space is AddressSpace.GLOBAL_ATOMIC and group.sectors > group.threads / 2:
            # Threads that all added to one address now add to neighbours.
            return replace(group, sectors=group.thread_bytes / SECTOR_BYTES, wavefronts=group.executed)
        return group if group.is_gathered else coalesced(group)

    teams = warps * team
    bounds = sum(
        group.round_trips for group in usage.groups if Trait.LOOPED not in group.traits and group not in walks
    )
    sums = SUM_INSTRUCTIONS * teams
    added = (
        InstructionGroup("IMAD", ROW_INSTRUCTIONS * teams + sums, WARP_SIZE, round_trips=bounds * team),
        InstructionGroup("SHFL", sums, WARP_SIZE, wavefronts=sums),
    )
    hardware = launch.hardware
    supply = teams / (hardware.sm_count or 1)
    resident = min(supply, FULL_OCCUPANCY * (launch.allowed_warps or 1))
    after = relaunched(rewritten(launch, shared_out, added), warps=resident, spread=min(EVEN_SPREAD, supply))
    read, written = asked_bytes(after)
    distinct = input_bytes(launch) or read
    if distinct * resident / supply < CACHED_SHARE * (hardware.device.l2_bytes or 0):
        read = distinct
    after = with_dram_traffic(launch, after, read, written)
    # L1 served most of the walks, so L2's work falls by less than they do: a gather's part of it stays.
    gathered = sum(group.wasted_sectors for group in usage.groups if group.is_gathered)
    staying = min(1, ratio(gathered, launch.counters.l2_read_sectors or 0))
    after = with_busy(after, Unit.L2, max(after.limit_ns(Unit.L2), staying * usage.limit_ns(Unit.L2)))

    each, ideal = (
        sum(getattr(group, field) for group in walks) / executed(walks)
        for field in ("sectors", "ideal_sectors")
    )
    text = (
        f"Each thread walks a row of its own, in {number(round(executed(walks) / warps))} accesses. A request touches "
        f"{figures(each)} sectors where {figures(ideal)} would do."
    )
    evidence = [Evidence(text, each, ideal, metric("global_sectors"))]
    if usage.warps < resident / 2:
        text = f"An SM has {figures(usage.warps)} warps, and would have {resident:.0f}."
        evidence.append(Evidence(text, usage.warps, resident, metric("achieved_occupancy")))
    who = "a warp" if team == WARP_SIZE else f"{team} neighbouring threads"
    change = (
        f"Give each row to {who}: launch {team} times the threads, start each at its lane and step by {team}. "
        "Combine any sums of a row with shuffles (__shfl_xor_sync)."
    )
    covers = ("uncoalesced-access", "small-grid", "tail-wave", "divergence", "few-bytes-in-flight")
    lines = blamed_lines(walks, lambda group: group.wasted_sectors)
    return Fix(after, CERTAINTY, tuple(evidence), change, lines, covers=(*covers, "load-imbalance"))


def _with_fewer_threads(launch: ModelledLaunch) -> Fix | None:
    """A warp or a block reduces each row, and most of its threads have no element of it."""
    usage, threads = launch.usage, WARP_SIZE * (launch.launched_warps or 1)
    by_block = any(group.opcode == "BAR" for group in usage.groups)
    accesses = [
        row.counts for row in launch.rows if opcodes.SPACES.get(row.assembly.opcode) is AddressSpace.GLOBAL
    ]
    # A row's bounds, which all its threads load from one address, are no elements.
    elements = [each.threads or 0 for each in accesses if (each.global_sectors or 0) > each.executed]
    used = max(elements, default=threads) / threads
    reduces = by_block or usage.accesses(AddressSpace.SHUFFLE)
    few = sum(elements) < MOST_ARRAYS * MOST_USED * threads
    if (
        used > MOST_USED
        or not reduces
        or not few
        or (launch.waves or 0) * used < 1
        or is_matrix_product(launch)
    ):
        return None
    given = (launch.kernel.shape.threads_per_block or 1) if by_block else WARP_SIZE
    team = min(WARP_SIZE, max(LEAST_LANES, 2 ** math.ceil(math.log2(max(1, used * given)))))
    left = max(used, team / given)

    def packed(group: InstructionGroup) -> InstructionGroup:
        if group.space is AddressSpace.GLOBAL:
            return (
                replace(group, round_trips=group.round_trips * left)
                if by_block
                else group.repacked(group.lanes / left)
            )
        return group.scaled(left)

    after = replace(rewritten(launch, packed), parked=0)
    after = with_busy(after, Unit.DISPATCH, after.limit_ns(Unit.DISPATCH) * left)
    text = f"Only {percent(used)} of the threads have an element, and the rest just join in the reduction."
    who = "a warp" if team == WARP_SIZE else f"{team} neighbouring threads"
    return Fix(
        after,
        CERTAINTY,
        (Evidence(text, used, 1.0, counted_by(launch, "instructions")),),
        f"Give each row to {who} instead of {given} threads, several rows to a block, and reduce with shuffles.",
        blamed_lines(usage.accesses(AddressSpace.SHARED, AddressSpace.SHUFFLE), lambda group: group.executed),
        covers=("barrier-stall", "divergence"),
        title="A short row has too many threads",
        in_triton="Let each program take several rows as one two-dimensional block, or lower num_warps.",
    )


RULE = Rule("work-mapping", "A thread does the work of a warp", missing, propose, example="matvec")
