"""The same data is loaded again and again, where registers or shared memory could keep it."""

from collections.abc import Callable
from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, counted_by, metric
from harness.analysis.kernel.time_model.edits import rewritten, with_dram_traffic
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, executed, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import L1_UNITS, Unit, Usage, Wait
from harness.analysis.kernel.traits import (
    MOST_BOOKKEEPING_SAVED,
    UNTILED_PRODUCTS,
    global_loads,
    input_bytes,
    is_matrix_product,
    needed_bytes,
    products_per_shared_word,
    reads_again,
    reuse,
)
from harness.analysis.units import figures, size
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.hardware.architectures import SECTOR_BYTES
from harness.model.hardware.gpus import architecture_of

LEAST_REUSE = 2  # below it, a tile would cost about what it saves
LEAST_DRAM_REREADS = 1.4  # DRAM's reads over the input; bursts and halos alone stay below it
TILE = 4  # a first register tile of 4 × 4 loads a quarter of the operands, and one of 8 × 8 an eighth
BOOKKEEPING_PER_LOAD = 3  # instructions for its address and its loop
FIRST_TOUCH_BYTES = 256  # of DRAM for each wait, in a tiled kernel
LEAST_SHARED_REUSE = 8  # reads of each staged byte, which tell a tile from an exchange
STENCIL_LEFT = 0.7  # of such loads, with vectors or with a march along a second axis
L1_BOUND = 0.7  # from here on, even broadcasts queue
# All are rewrites. The dearer the loads that they spare, the surer the gain.
DRAM_CERTAINTY, CACHE_CERTAINTY, SHARED_CERTAINTY, BROADCAST_CERTAINTY = 0.75, 0.6, 0.4, 0.35


def missing(launch: ModelledLaunch) -> list[str]:
    counted = ("global_load_requests", "global_load_sectors", "shared_store_wavefronts", "instructions")
    return needs.totals(launch, *counted) + needs.counters(launch, "dram_read_bytes") + needs.l1(launch)


def propose(launch: ModelledLaunch) -> Fix | None:
    distinct = input_bytes(launch)
    if not distinct:
        return None
    loads = global_loads(launch)
    staged = _thread_bytes(launch, "STS") >= sum(group.thread_bytes for group in loads) / 2
    # Strided loads and spills read DRAM again too, but that is their own cause's doing.
    from_dram = min(launch.usage.dram_read_bytes or 0, needed_bytes(loads))
    if from_dram > LEAST_DRAM_REREADS * distinct and launch.share(Unit.DRAM) > launch.share(*L1_UNITS):
        return _dram_rereads(launch, from_dram, distinct)
    if staged:
        return _shared_rereads(launch)
    # No tile holds what the data points to.
    if needed_bytes([group for group in loads if group.is_gathered]) > needed_bytes(loads) / 2:
        return None
    if reuse(launch) > LEAST_REUSE:
        tileable = needed_bytes([group for group in loads if not _is_a_neighbour(launch, group)])
        certainty = CACHE_CERTAINTY if tileable > needed_bytes(loads) / 2 else BROADCAST_CERTAINTY
        return _cache_rereads(launch, reuse(launch), distinct, certainty)
    # Broadcasts are cheap, until there are so many that they fill L1.
    times = needed_bytes(loads) / distinct
    if times > TILE and launch.share(*L1_UNITS) > L1_BOUND:
        return _cache_rereads(launch, times, distinct, BROADCAST_CERTAINTY)
    return None


def _dram_rereads(launch: ModelledLaunch, read: float, distinct: float) -> Fix:
    loads = global_loads(launch)
    again = list(filter(reads_again, loads)) or loads
    left = max(distinct / read, 1 / TILE**2)
    after = _with_fewer(launch, lambda group: group.opcode in opcodes.GLOBAL_LOADS, left)
    unchanged = (launch.usage.dram_read_bytes or 0) - read
    after = with_dram_traffic(launch, after, unchanged + read * left, float("inf"))
    text = (
        f"It reads {size(read)} from DRAM, {figures(read / distinct, 2)} times its {size(distinct)} of input."
    )
    part, architecture = distinct / (launch.kernel.shape.blocks or 1), architecture_of(launch.hardware.device)
    change = "The data has left the caches before it is read again. Do all the work on it in one pass"
    # With one block on an SM, nothing would load while it computes.
    fits = not architecture or part <= architecture.max_shared_bytes_per_block / 2
    if not fits:
        change += (
            f", with running sums and maxima. A block's {size(part)} does not fit in shared memory, "
            "so where a second pass must stay, give a block less or run fewer at once."
        )
    else:
        change += f", or keep each block's {size(part)} in registers or shared memory between the passes."
    evidence = Evidence(text, read, distinct, metric("dram_read_bytes"))
    lines = blamed_lines(again, lambda group: group.ideal_sectors)
    return Fix(
        after,
        DRAM_CERTAINTY,
        (evidence,),
        change,
        lines,
        assumes=None if fits else "the passes can be joined",
    )


def _cache_rereads(launch: ModelledLaunch, times: float, distinct: float, certainty: float) -> Fix:
    def tiled(side: int) -> Usage:
        return _with_fewer(launch, lambda group: group.opcode in opcodes.GLOBAL_LOADS, 1 / min(times, side))

    text = f"Each byte of the {size(distinct)} of input is loaded {figures(times)} times, ideally once."
    covers: tuple[str, ...] = ("narrow-access",)  # a thread with neighbouring results loads them as vectors
    if launch.uses_tensor_cores:
        how = (
            "Stage the block's tiles in shared memory with 16-byte loads, and load the fragments from there."
        )
        covers += ("uncoalesced-access",)  # a fragment's rows are half a sector wide
    else:
        how = (
            f"Let each thread compute {TILE} neighbouring results ({TILE} × {TILE} of a matrix product) from "
            "values in registers, and stage what a block shares in shared memory."
        )
    change = f"{how} That cuts the loads {figures(min(times, TILE), 2)}-fold."
    evidence = Evidence(text, times, 1.0, metric("global_load_sectors"))
    lines = blamed_lines(global_loads(launch), lambda group: group.executed)
    return Fix(tiled(TILE), certainty, (evidence,), change, lines, best=tiled(2 * TILE), covers=covers)


def _shared_rereads(launch: ModelledLaunch) -> Fix | None:
    read, stored = _thread_bytes(launch, "LDS"), _thread_bytes(launch, "STS")
    per_word = products_per_shared_word(launch)
    if not (read > LEAST_SHARED_REUSE * stored > 0 and UNTILED_PRODUCTS[0] < per_word < UNTILED_PRODUCTS[1]):
        return None
    text = f"A word read from shared memory feeds {figures(per_word, 2)} multiply-adds, and could feed 2."
    change = (
        f"Let each thread compute {TILE} × {TILE} results, so that each value it reads is used {TILE} times."
    )
    reads = [group for group in launch.usage.groups if group.opcode == "LDS"]

    def tiled(side: int) -> Usage:
        """Twice `side` words then feed its square of products."""
        return _with_fewer(launch, lambda group: group.opcode == "LDS", per_word / (side / 2))

    return Fix(
        tiled(TILE),
        SHARED_CERTAINTY,
        (Evidence(text, per_word, TILE / 2, counted_by(launch, "shared_loads")),),
        change,
        blamed_lines(reads, lambda group: group.wavefronts),
        best=tiled(2 * TILE),
    )


def _with_fewer(
    launch: ModelledLaunch, is_repeated: Callable[[InstructionGroup], bool], left: float
) -> Usage:
    before = launch.usage
    bookkeeping = executed(group for group in before.groups if group.opcode in opcodes.BOOKKEEPING)
    serving = min(
        MOST_BOOKKEEPING_SAVED,
        ratio(BOOKKEEPING_PER_LOAD * executed(filter(is_repeated, before.groups)), bookkeeping),
    )

    def fewer(group: InstructionGroup) -> InstructionGroup:
        if not is_repeated(group):
            return group.scaled(1 - serving * (1 - left)) if group.opcode in opcodes.BOOKKEEPING else group
        if _is_a_neighbour(launch, group):
            return group.scaled(max(left, STENCIL_LEFT))
        # What strides and bank conflicts waste is theirs to gain. Misalignment may double the sectors.
        if group.opcode == "LDS":
            own = ratio(group.ideal_wavefronts, group.wavefronts)
        else:
            own = ratio(2 * group.ideal_sectors, group.sectors)
        return group.scaled(1 - min(1, own) * (1 - left))

    after = rewritten(launch, fewer)
    if not is_matrix_product(launch):
        # Re-reads hit a cache. The waits for DRAM are for first reads, and those stay.
        first = ratio(input_bytes(launch) or 0, before.dram_read_bytes or 0, 1)
        waiting_ns = before.waits_ns.get(Wait.DRAM, 0) * min(1, first)
        return replace(after, waits_ns={**after.waits_ns, Wait.DRAM: waiting_ns})
    touches = (input_bytes(launch) or SECTOR_BYTES) / FIRST_TOUCH_BYTES / (launch.hardware.sm_count or 1)
    first_ns = min(before.waits_ns.get(Wait.DRAM, 0), touches * before.calibration.dram_trip_ns)
    return replace(
        after, waits_ns={**after.waits_ns, Wait.DRAM: max(after.waits_ns.get(Wait.DRAM, 0), first_ns)}
    )


def _is_a_neighbour(launch: ModelledLaunch, group: InstructionGroup) -> bool:
    """A stencil's load along another axis than that of a thread's results, which so do not share it."""
    alone = group.traits.isdisjoint((Trait.LOOPED, Trait.RUN))
    return launch.per_instruction and group.space is AddressSpace.GLOBAL and alone


def _thread_bytes(launch: ModelledLaunch, opcode: str) -> float:
    return sum(group.thread_bytes for group in launch.usage.groups if group.opcode == opcode)


RULE = Rule("low-reuse", "The same data is loaded many times", missing, propose, example="correlate")
