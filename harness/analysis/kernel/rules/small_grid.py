"""The grid has too few blocks to fill the GPU."""

from collections.abc import Iterator
from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, metric
from harness.analysis.kernel.time_model import loops
from harness.analysis.kernel.time_model.edits import EVEN_SPREAD, FULL_OCCUPANCY, relaunched
from harness.analysis.kernel.time_model.groups import executed, ratio
from harness.analysis.kernel.time_model.launch import FULL_WAVE, ModelledLaunch
from harness.analysis.kernel.time_model.usage import Wait
from harness.analysis.kernel.traits import EVEN_GRID, is_matrix_product, lacks_warps
from harness.analysis.units import duration, figures, number
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.importers.ncu.metrics import LAUNCH_SIZE
from harness.model.device import Device
from harness.model.hardware.gpus import architecture_of
from harness.model.kernel import Kernel

THINNED = 0.8  # of the launched warps, resident on average; with all of them there to the end it is over 0.9
IDLE_SMS_CERTAINTY, FEW_WARPS_CERTAINTY = 0.95, 0.75  # idle SMs are counted, and hidden latency modelled
REWRITE_CERTAINTY = 0.5  # where more work in each thread would fill the same gaps, with less of a change
ACCESSES_PER_ITEM = 2  # a load and a store, at least
BRIEF_CERTAINTY = 0.3  # its threads' own waiting is most of the time, and more threads do not shorten that


def propose(launch: ModelledLaunch) -> Fix | None:
    blocks, sm_count = launch.kernel.shape.blocks or 0, launch.hardware.sm_count or 0
    waves = launch.waves or 1
    warps = FULL_OCCUPANCY * (launch.allowed_warps or 0) if lacks_warps(launch) or _thins_out(launch) else 0
    if blocks < sm_count:
        spread = EVEN_SPREAD
        text = f"The grid has work for {blocks:,} of the {sm_count} SMs."
        if warps and launch.block_warps and launch.block_warps < warps:
            text += f" Each gets {launch.block_warps} of the {number(launch.allowed_warps)} warps that fit."
        evidence = Evidence(text, blocks, sm_count, LAUNCH_SIZE.format("grid"))
    elif waves < FULL_WAVE and warps:
        spread = launch.usage.spread
        text = f"The grid's {blocks:,} blocks are {figures(waves, 2)} of the one wave that the GPU holds."
        evidence = Evidence(text, waves, 1.0, metric("waves"))
    else:
        return None
    full = relaunched(launch.usage, warps=warps, spread=spread)
    if launch.is_brief:
        change = (
            f"The launch takes only {duration(launch.duration_ns)} under ncu, much of it in starting. "
            "Give it more work: batch it with others of its kind, or fuse it into a neighbour."
        )
        return Fix(full, BRIEF_CERTAINTY, (evidence,), change, assumes="there is such work", in_triton=change)
    certainty = IDLE_SMS_CERTAINTY if blocks < FULL_WAVE * sm_count else FEW_WARPS_CERTAINTY
    return _divided(launch, Fix(full, certainty, (evidence,), ""))


def _divided(launch: ModelledLaunch, fix: Fix) -> Fix:
    """The fix, as far as a thread's work can be divided."""
    blocks, sm_count = launch.kernel.shape.blocks or 1, launch.hardware.sm_count or 1
    wave, warps = launch.blocks_per_wave or sm_count, launch.launched_warps or 1
    more = f"Launch {wave:,} blocks or a multiple, instead of {blocks:,}"
    main = loops.main_loop(launch.rows)
    present = {row.assembly.opcode for row in main}
    serial = loops.has_recurrence(main, opcodes.FLOAT_PRODUCTS | opcodes.GLOBAL_LOADS)
    architecture = architecture_of(launch.hardware.device)
    listing = (row.counts.sass for row in launch.rows)
    if main and not serial and architecture and opcodes.axes_read(listing, architecture.extent_offsets[1]):
        return replace(fix, change=f"{more}. Its loop already follows the grid.", is_switch=True)
    usage = launch.usage
    if (
        blocks >= FULL_WAVE * sm_count
        and usage.waits_ns.get(Wait.PIPELINE, 0) > sum(usage.waits_ns.values()) / 2
    ):
        fix = replace(fix, certainty=REWRITE_CERTAINTY)
    if not serial and is_matrix_product(launch) and (launch.uses_tensor_cores or "MUFU" not in present):
        change = (
            f"The result has too few tiles. Split K {wave // blocks} ways, for {wave // blocks * blocks:,} "
            "blocks, and add up the partial products; or use smaller tiles."
        )
        if wave < 2 * blocks:
            change = f"Choose a tile size that gives {wave:,} tiles or a multiple, instead of {blocks:,}."
        return replace(fix, change=change)
    accesses = executed(launch.usage.accesses(AddressSpace.GLOBAL))
    loads = not present.isdisjoint(opcodes.TILE_LOADS)
    change = f"{more}, and divide each thread's loop among them. Join partial sums with atomicAdd or a second pass."
    # Rounds may also feed each other through memory, or through integers such as a generator's state.
    if not accesses or (loads and (serial or "BAR" in present)) or (main and not loads and not serial):
        return replace(fix, change=change, assumes="the loop's rounds can be done apart")
    ways = 1 if serial else max(1, accesses / warps / ACCESSES_PER_ITEM)
    per_sm = warps * ways / sm_count
    # A warp that has a scheduler to itself runs no faster on an SM of its own.
    spread = max(launch.usage.spread, min(fix.after.spread, per_sm))
    after = replace(
        fix.after,
        spread=spread,
        warps=min(fix.after.warps, max(per_sm, launch.usage.warps * launch.usage.spread) / spread),
    )
    if ways < 2:
        change = f"A thread's work cannot be divided, so spread the threads over {sm_count} smaller blocks."
    return replace(fix, after=after, change=change, is_switch=ways < 2)


def _thins_out(launch: ModelledLaunch) -> bool:
    """Schedulers favour some warps, which end early. The rest then lack warps, whatever the average says."""
    launched = ratio(launch.launched_warps or 0, launch.hardware.sm_count or 0)
    even = launch.usage.spread > EVEN_GRID  # otherwise the tail wave is what empties the SMs
    return even and not launch.is_asynchronous and launch.usage.warps < THINNED * launched


def symptoms(kernel: Kernel, device: Device) -> Iterator[Evidence]:
    blocks, sm_count = kernel.shape.blocks, device.sm_count
    if blocks and sm_count and blocks < sm_count / 2:
        text = f"its grid has work for {blocks} of the {sm_count} SMs"
        yield Evidence(text, blocks, sm_count, LAUNCH_SIZE.format("grid"))


RULE = Rule(
    "small-grid",
    "The grid is too small for the GPU",
    needs.occupancy,
    propose,
    example="column_sums",
    symptoms=symptoms,
)
