"""Each thread moves too few bytes at a time, to keep the memory busy or to leave issue slots for arithmetic."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, counted_by, metric
from harness.analysis.kernel.time_model.edits import rewritten, with_busy, with_l2
from harness.analysis.kernel.time_model.groups import InstructionGroup, executed, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.routines import INTEGER_DIVISION
from harness.analysis.kernel.time_model.usage import Unit, Usage, Wait
from harness.analysis.kernel.traits import (
    CACHED_REUSE,
    LEAST_USUAL_BLOCK,
    UNTILED_PRODUCTS,
    is_broadcast,
    is_matrix_product,
    products_per_shared_word,
    reuse,
)
from harness.analysis.units import figures, percent
from harness.compile import opcodes
from harness.compile.opcodes import WORD_BYTES, AddressSpace
from harness.model.hardware.architectures import SECTOR_BYTES, SECTORS_PER_WAVEFRONT, VECTOR_BYTES, WARP_SIZE

BOOKKEEPING_PER_ACCESS = 10  # instructions for its index, its bound and its address, at most
DIVIDING = ("I2F", "MUFU", "F2I", "IABS", "LOP3", "SEL")  # the rest of an integer division
PLENTIFUL_OCCUPANCY = 0.7  # from here on, more warps would not put more bytes in flight
TILE_CERTAINTY = 0.6  # the instructions are counted, but the tile in shared memory may have to be turned
# Whole words come near the roof already, so widening them is the less sure gain.
MOSTLY_SUBWORD_BYTES, SUBWORD_CERTAINTY, WORD_CERTAINTY = 3, 0.8, 0.45
OWED_TO_FILL = 0.6  # of the certainty, which goes where the GPU lacks warps as well
CACHED_CERTAINTY = 0.6  # a factor, for loads that mostly hit L1
DENSE_WASTE = 1.5  # sectors over the ideal: misaligned, but not strided
SUBWORD_SECTORS = 8  # of a request; bytes a few apart, such as a pixel's channels, still fit one vector
DISTINCT_SHARE = 0.7  # of the bytes; with less, threads share addresses


def missing(launch: ModelledLaunch) -> list[str]:
    counted = ("global_load_requests", "global_load_sectors", "global_store_requests", "global_store_sectors")
    return needs.totals(launch, *counted, "instructions")


def propose(launch: ModelledLaunch) -> Fix | None:
    groups = launch.usage.groups
    narrow = [group for group in groups if _is_narrow(group)]
    if operands := _narrow_operands(launch):
        return _for_register_tile(launch, operands, narrow)
    cached = reuse(launch) > CACHED_REUSE
    # In totals, the broadcasts that come with reuse look like narrow loads.
    if not narrow or (cached and not launch.per_instruction):
        return None
    count = executed(narrow)
    width = sum(group.executed * group.width_bytes for group in narrow) / count
    # The share of the kernel that goes when every access moves 16 bytes.
    others = executed(group for group in groups if group.space and not _is_scalar(group))
    saved = min(1, ratio(count, others)) * (1 - width / VECTOR_BYTES)
    after = _widened(launch, narrow, saved)
    if width < WORD_BYTES:
        # L2 and the crossbar work by the request, and these fill only a part of a line.
        theirs = ratio(sum(group.sectors for group in narrow), sum(group.sectors for group in groups))
        left = 1 - theirs * (1 - width / WORD_BYTES)
        after = with_l2(launch.usage, after, after.limit_ns(Unit.L2) * left)
        after = with_busy(after, Unit.PORT, after.busy_ns.get(Unit.PORT, 0) * left)
    if (launch.kernel.shape.threads_per_block or 0) >= LEAST_USUAL_BLOCK:
        after = with_busy(after, Unit.DISPATCH, after.limit_ns(Unit.DISPATCH) * (1 - saved))

    certainty = SUBWORD_CERTAINTY if width < MOSTLY_SUBWORD_BYTES else WORD_CERTAINTY
    certainty *= 1 - OWED_TO_FILL + OWED_TO_FILL * _fill(launch)
    if cached and launch.usage.waits_ns.get(Wait.DRAM, 0) < sum(launch.usage.waits_ns.values()) / 2:
        certainty *= CACHED_CERTAINTY
    commonest = max(narrow, key=lambda group: group.executed).width_bytes
    change = (
        f"Move {VECTOR_BYTES // commonest} elements of {commonest} {'byte' if commonest == 1 else 'bytes'} "
        "in each access, through a 16-byte aligned float4 or uint4 pointer, and treat the remainder apart."
    )
    lines = blamed_lines(narrow, lambda group: group.executed)
    return Fix(after, certainty, tuple(_evidence(launch, width)), change, lines)


def _narrow_operands(launch: ModelledLaunch) -> list[InstructionGroup]:
    """Shared loads that feed a register tile. A thread takes several at each step, and may choose neighbours."""
    if not launch.per_instruction or products_per_shared_word(launch) <= UNTILED_PRODUCTS[1]:
        return []
    loads = [group for group in launch.usage.groups if group.opcode == "LDS"]
    narrow = [group for group in loads if group.width_bytes < VECTOR_BYTES]
    return narrow if executed(narrow) > executed(loads) / 2 and is_matrix_product(launch) else []


def _for_register_tile(
    launch: ModelledLaunch, operands: list[InstructionGroup], narrow: list[InstructionGroup]
) -> Fix:
    """Here narrow loads cost issue slots, however many bytes are in flight."""
    groups = launch.usage.groups
    # The tile's own loads have constant offsets, so the indexing is that of the global accesses.
    saved = sum(group.executed * (1 - group.width_bytes / VECTOR_BYTES) for group in narrow)
    accesses = executed(group for group in groups if group.space is AddressSpace.GLOBAL)
    after = _widened(launch, narrow + operands, ratio(saved, accesses))
    width = sum(group.executed * group.width_bytes for group in operands) / executed(operands)
    share = 1 - executed(after.groups) / executed(groups)
    reads = (
        f"A thread reads {figures(width, 2)} bytes of shared memory in a load, and could read {VECTOR_BYTES}."
    )
    spare = f"About {percent(share)} of the instructions are loads and indexing that vectors would spare."
    evidence = (
        Evidence(reads, width, VECTOR_BYTES, counted_by(launch, "shared_loads")),
        Evidence(spare, share, 0.0, counted_by(launch, "instructions")),
    )
    change = (
        "Give each thread neighbouring rows and columns of the tile, and lay shared memory out so that one "
        f"{VECTOR_BYTES}-byte load fetches them. Fill it with {VECTOR_BYTES}-byte global loads too."
    )
    return Fix(
        after, TILE_CERTAINTY, evidence, change, blamed_lines(narrow + operands, lambda group: group.executed)
    )


def _widened(launch: ModelledLaunch, narrow: list[InstructionGroup], saved: float) -> Usage:
    """With vectors for these accesses, and less of the indexing by up to the share `saved`."""
    groups = launch.usage.groups
    divisions = [group for group in groups if group.routine is INTEGER_DIVISION]
    dividing = {group.line for group in divisions}

    def is_indexing(group: InstructionGroup) -> bool:
        return group.opcode in opcodes.BOOKKEEPING or (group.line in dividing and group.opcode in DIVIDING)

    most = BOOKKEEPING_PER_ACCESS * executed(narrow) + INTEGER_DIVISION.spare_instructions * executed(
        divisions
    )
    bookkeeping_left = 1 - saved * min(1, ratio(most, executed(filter(is_indexing, groups))))
    chosen = set(narrow)

    def widened(group: InstructionGroup) -> InstructionGroup:
        if group not in chosen:
            return group.scaled(
                1 - saved if _is_scalar(group) else bookkeeping_left if is_indexing(group) else 1
            )
        fewer = group.scaled(group.width_bytes / VECTOR_BYTES)
        if group.space is AddressSpace.SHARED:
            return replace(fewer, wavefronts=group.wavefronts, ideal_wavefronts=group.ideal_wavefronts)
        return replace(
            fewer,
            sectors=group.ideal_sectors,
            ideal_sectors=group.ideal_sectors,
            wavefronts=min(group.wavefronts, group.ideal_sectors / SECTORS_PER_WAVEFRONT),
        )

    return rewritten(launch, widened)


def _is_scalar(group: InstructionGroup) -> bool:
    """An index or a scale that a whole warp loads, and that a wider element needs only once."""
    return group.opcode in opcodes.GLOBAL_LOADS and is_broadcast(group)


def _is_narrow(group: InstructionGroup) -> bool:
    """And dense, so that a vector could take its place."""
    if group.opcode not in ("LDG", "STG", "LD", "ST") or group.width_bytes >= VECTOR_BYTES:
        return False
    most_sectors = DENSE_WASTE * group.ideal_sectors
    if group.width_bytes < WORD_BYTES:
        most_sectors = max(most_sectors, SUBWORD_SECTORS * group.executed)
    distinct = group.ideal_sectors * SECTOR_BYTES >= DISTINCT_SHARE * group.thread_bytes
    return group.lanes > WARP_SIZE / 2 and distinct and 0 < group.sectors <= most_sectors


def _fill(launch: ModelledLaunch) -> float:
    """Few warps lack bytes in flight too, and are then the cause."""
    allowed = ratio(launch.allowed_warps or 0, launch.hardware.max_warps_per_sm or 0) or 1
    return min(1, allowed / PLENTIFUL_OCCUPANCY) * min(1, launch.waves or 1) * launch.usage.spread


def _evidence(launch: ModelledLaunch, width: float) -> list[Evidence]:
    text = f"A thread moves {figures(width, 2)} bytes in an access, and could move {VECTOR_BYTES}."
    evidence = [Evidence(text, width, VECTOR_BYTES, counted_by(launch, "global_load_sectors"))]
    if (used := launch.counters.dram_throughput) is not None:
        reachable = launch.hardware.dram_reachable
        text = f"DRAM runs at {percent(used)} of its peak, where {percent(reachable)} can be reached."
        evidence.append(Evidence(text, used, reachable, metric("dram_throughput")))
    return evidence


RULE = Rule("narrow-access", "Accesses are too narrow", missing, propose, example="residual")
