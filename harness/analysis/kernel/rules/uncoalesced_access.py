"""A warp's threads touch sectors that they use only a part of."""

from collections.abc import Iterator

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, metric
from harness.analysis.kernel.time_model.edits import asked_bytes, coalesced, rewritten, with_dram_traffic
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, executed, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.totals import MOST_COALESCED_SECTORS, WORD_SECTORS
from harness.analysis.kernel.traits import CACHED_REUSE, is_flat, is_matrix_product, reuse
from harness.analysis.kernel.walks import row_walks
from harness.analysis.units import figures, percent, size
from harness.compile.opcodes import AddressSpace
from harness.model.device import Device
from harness.model.hardware.architectures import SECTOR_BYTES
from harness.model.kernel import Kernel

LEAST_WASTE = 1.3  # sectors over the ideal; a misaligned row alone costs 1.25
STRIDED_WASTE = 1.9  # a stride of two elements or more
LOADS_OF_A_WALK = 16  # for each store, where a thread reduces a row by itself
ALONG = "Let threadIdx.x run along the contiguous dimension."
SWAP = "Swapping the roles of the x and y indices usually does it."
# Slight waste may be needed, above all as the halo of loads that mostly hit L1.
STRIDED_CERTAINTY, MISALIGNED_CERTAINTY, HALO_CERTAINTY = 0.85, 0.6, 0.3
NEARLY_ALL = 0.9  # leaves room for the edges of an array


def missing(launch: ModelledLaunch) -> list[str]:
    counted = ("global_load_requests", "global_load_sectors", "global_store_requests", "global_store_sectors")
    if lacking := needs.totals(launch, *counted):
        return lacking
    # Between these, sectors per request may be wide accesses as well as strided ones.
    unclear = [
        "global_store_bytes_per_sector" if group.is_store else "global_load_bytes_per_sector"
        for group in launch.usage.groups
        if group.space is AddressSpace.GLOBAL
        and group.wasted_sectors
        and LEAST_WASTE * WORD_SECTORS < group.sectors / group.executed <= MOST_COALESCED_SECTORS
    ]
    if needs.counters(launch, *unclear):
        return needs.totals(launch, "global_sectors", "ideal_global_sectors")
    return []


def propose(launch: ModelledLaunch) -> Fix | None:
    accesses = launch.usage.accesses(AddressSpace.GLOBAL)
    by_tma = [group for group in launch.usage.groups if group.opcode.startswith("UTMA")]
    sectors = sum(group.sectors for group in (*accesses, *by_tma))
    wasted = sum(group.wasted_sectors for group in accesses)
    waste = ratio(sectors, sectors - wasted)
    if waste <= LEAST_WASTE or (launch.per_instruction and row_walks(launch)):
        return None
    after = rewritten(launch, coalesced)
    read, written = asked_bytes(after)
    # Where neighbours share data, fewer bytes than that may come from DRAM: it sends lone sectors in pairs.
    best = with_dram_traffic(launch, after, (launch.usage.dram_read_bytes or 0) / 2, written)
    after = with_dram_traffic(launch, after, read, written)

    worst = max(accesses, key=lambda group: group.wasted_sectors)
    alike = [group for group in accesses if group.wasted_sectors and group.is_store == worst.is_store]
    each = sum(group.sectors for group in alike) / executed(alike)
    ideal = sum(group.ideal_sectors for group in alike) / executed(alike)
    kind = "store" if worst.is_store else "load"
    evidence = (
        Evidence(
            f"The worst {kind}s touch {figures(each)} sectors a request, where {figures(ideal)} would do.",
            each,
            ideal,
            metric("global_sectors" if launch.per_instruction else f"global_{kind}_sectors"),
        ),
        Evidence(
            f"Global accesses ask for {size(sectors * SECTOR_BYTES)} and use {percent(1 / waste)} of it.",
            1 / waste,
            1.0,
            metric("ideal_global_sectors"),
        ),
    )
    certainty = STRIDED_CERTAINTY
    if waste <= STRIDED_WASTE:
        certainty = HALO_CERTAINTY if reuse(launch) > CACHED_REUSE else MISALIGNED_CERTAINTY
    shares = waste > STRIDED_WASTE and read > (launch.usage.dram_read_bytes or read)
    one_sided = sum(group.wasted_sectors for group in alike) > NEARLY_ALL * wasted
    stores = executed(group for group in accesses if group.is_store)
    # Where the results are strided too, the indices are what is wrong.
    swapped = not is_flat(launch) and any(group.is_store and group.is_strided for group in accesses)
    walks = not worst.is_store and executed(alike) > LOADS_OF_A_WALK * stores and not swapped
    lines = blamed_lines(accesses, lambda group: group.wasted_sectors)
    if sum(group.wasted_sectors for group in accesses if group.is_gathered) > wasted / 2:
        change = (
            "The addresses come from data. Sort or renumber the indices, so that a warp's lie close together."
        )
        return Fix(after, certainty, evidence, change, lines, assumes="the data has such an order")
    change = _change(worst, one_sided and not (swapped and not worst.is_store), walks, is_flat(launch))
    looped = [group for group in launch.usage.loads(AddressSpace.GLOBAL) if Trait.LOOPED in group.traits]
    if looped and all(Trait.RUN in group.traits for group in looped) and is_matrix_product(launch):
        change = (
            "Both operands run along the summed dimension, so no order of the threads coalesces them. "
            "Load 32 × 32 tiles of each along that dimension into padded shared memory, and multiply from there."
        )
    return Fix(after, certainty, evidence, change, lines, best if shares else None)


def _change(worst: InstructionGroup, one_sided: bool, walks: bool, flat: bool) -> str:
    kind = "store" if worst.is_store else "load"
    stride_bytes = worst.sectors * SECTOR_BYTES / worst.threads
    if stride_bytes < NEARLY_ALL * SECTOR_BYTES:
        # A short stride fills its lines. With a line for each sector, threads share sectors that lie far apart.
        if not flat and worst.wavefronts > worst.sectors / 2:
            lines = worst.wavefronts / worst.executed
            return f"A warp's {kind} falls in {lines:.0f} different cache lines. {ALONG} {SWAP}"
        return (
            f"Neighbouring threads {kind} {worst.width_bytes}-byte values about {stride_bytes:.0f} bytes "
            "apart. Give each field an array of its own, move a thread's whole element as one vector, "
            "or interleave the threads' elements."
        )
    if walks:
        remedy = (
            "If a thread walks a row, give the row to a warp. If a warp sums a column, give it 32 neighbouring "
            "columns, and divide the rows among enough blocks to keep the grid as large."
        )
    elif one_sided:
        remedy = (
            "If it is one field of a struct, give the field an array of its own. If the other accesses need "
            "the present order, turn 32 × 32 tiles in shared memory."
        )
    elif flat:
        remedy = "If each thread takes a run of neighbours, let it step by the number of threads instead."
    else:
        remedy = SWAP
    return f"Each thread's {worst.width_bytes}-byte {kind} has a 32-byte sector to itself. {ALONG} {remedy}"


def symptoms(kernel: Kernel, device: Device) -> Iterator[Evidence]:
    for kind in ("load", "store"):
        sectors, requests = (
            getattr(kernel.counters, f"global_{kind}_{what}", None) for what in ("sectors", "requests")
        )
        if sectors and requests and (each := sectors / requests) > MOST_COALESCED_SECTORS:
            text = f"its {kind}s are not coalesced ({figures(each)} sectors a request)"
            yield Evidence(text, each, MOST_COALESCED_SECTORS, metric(f"global_{kind}_sectors"))


RULE = Rule(
    "uncoalesced-access",
    "Global accesses are not coalesced",
    missing,
    propose,
    example="transpose",
    symptoms=symptoms,
)
