"""A loop waits for each load before it starts the next, and too few warps do so to keep the memory busy."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, metric
from harness.analysis.kernel.time_model import loops
from harness.analysis.kernel.time_model.edits import rewritten
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, executed, ratio
from harness.analysis.kernel.time_model.launch import FULL_WAVE, ModelledLaunch
from harness.analysis.kernel.time_model.usage import Usage, Wait
from harness.analysis.kernel.traits import global_loads
from harness.analysis.units import figures, percent, size
from harness.compile import opcodes
from harness.model.hardware.architectures import MAX_REGISTERS_PER_THREAD
from harness.model.hardware.occupancy import kernel_occupancy, occupancy

CERTAINTY = 0.8
# A block's resources, and narrow accesses on a full SM, are simpler causes of the same lack.
SECOND_CHOICE_CERTAINTY, MANY_WARPS = 0.4, 0.6
UNROLLINGS = (2, 4, 8, 16)
MOST_WORDS_IN_FLIGHT = 32  # of a thread; a compiler uses early loads before it issues more
WORTH_UNROLLING = 1.03  # the further gain for which twice the code is worth it
MOSTLY_MEMORY = 0.5  # of the warps' waiting


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.listing(launch) + needs.stalls(launch) + needs.occupancy(launch)


def propose(launch: ModelledLaunch) -> Fix | None:
    usage, hardware = launch.usage, launch.hardware
    loads = [group for group in global_loads(launch) if Trait.LOOPED in group.traits]
    trips = sum(group.round_trips for group in loads)
    waiting = ratio(usage.memory_waits_ns, sum(usage.waits_ns.values()))
    fit = kernel_occupancy(launch.kernel, hardware.device)
    # Idle SMs, strides and tiles that a block waits for are other causes.
    elsewhere = usage.spread < FULL_WAVE or usage.tile_warps or any(group.is_strided for group in loads)
    if not trips or not fit or waiting < MOSTLY_MEMORY or elsewhere or launch.uses_tensor_cores:
        return None
    words = sum(group.executed * max(1, group.width_bytes / opcodes.WORD_BYTES) for group in loads) / trips
    most = min(trips / (launch.launched_warps or 1), MOST_WORDS_IN_FLIGHT / words)

    def unrolled(times: int) -> Usage:
        def together(group: InstructionGroup) -> InstructionGroup:
            return replace(group, round_trips=group.round_trips / times) if group in loads else group

        after = rewritten(launch, together)
        registers = min(MAX_REGISTERS_PER_THREAD, round(fit.demand.registers + (times - 1) * words))
        room = occupancy(fit.architecture, replace(fit.demand, registers=registers)).warps_per_sm
        # The rounds' shuffles and special functions overlap too.
        waits = {**after.waits_ns, Wait.SHORT: after.waits_ns.get(Wait.SHORT, 0) / 2}
        return replace(after, waits_ns=waits, warps=max(1, min(usage.warps, room)))

    options = {times: unrolled(times) for times in UNROLLINGS if times <= most}
    if not options or loops.has_recurrence(loops.main_loop(launch.rows), opcodes.GLOBAL_LOADS):
        return None
    best_ns = min(after.predicted_ns for after in options.values())
    times = min(each for each in options if options[each].predicted_ns < WORTH_UNROLLING * best_ns)
    in_flight = usage.warps * sum(group.thread_bytes for group in loads) / trips
    text = (
        f"A warp waits after {figures(executed(loads) / trips, 2)} loads, so an SM has at most "
        f"{size(in_flight)} in flight. Memory is {percent(waiting)} of what its warps wait for."
    )
    limited = (launch.waves or 0) > 1 and fit.fraction < MANY_WARPS
    crowded = usage.warps > MANY_WARPS * fit.architecture.max_warps_per_sm
    change = (
        f"Do {times} of the loop's present rounds at a time: issue all their loads into registers first, then "
        "compute and store. #pragma unroll does that only if the pointers are __restrict__."
    )
    return Fix(
        options[times],
        SECOND_CHOICE_CERTAINTY if limited or crowded else CERTAINTY,
        (Evidence(text, in_flight, times * in_flight, metric("dram_throughput")),),
        change,
        blamed_lines(loads, lambda group: group.round_trips),
        in_triton=f"Load {times} times as much in each round of the loop, with a larger BLOCK_SIZE.",
        space="the unrolling",
    )


RULE = Rule("few-bytes-in-flight", "Too few loads are in flight", missing, propose)
