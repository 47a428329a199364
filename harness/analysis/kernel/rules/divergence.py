"""A warp's threads take different paths, and the warp runs each path in turn."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, metric
from harness.analysis.kernel.time_model.edits import rewritten
from harness.analysis.kernel.time_model.groups import InstructionGroup, executed, mean_lanes, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.traits import (
    DIVERGED_LANES,
    LEADER_LANES,
    LEADER_PARKED,
    LEAST_USUAL_BLOCK,
    is_leader,
)
from harness.analysis.units import figures
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.hardware.architectures import SECTORS_PER_WAVEFRONT, WARP_SIZE

REGROUPED_LANES = 29  # regrouping is never perfect
CERTAINTY = 0.85  # idle lanes are counted, but regrouping may scatter the accesses


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.totals(launch, "working_threads_per_instruction", "instructions")


def propose(launch: ModelledLaunch) -> Fix | None:
    groups = launch.usage.groups
    lanes = mean_lanes(groups)
    # Totals do not tell diverged threads from one that works while its block waits.
    if lanes >= DIVERGED_LANES or (not launch.per_instruction and launch.usage.parked > LEADER_PARKED):
        return None
    if _skips_as_one(launch) or _is_predicated_tree(launch):
        return None

    shuffles = any(group.space is AddressSpace.SHUFFLE for group in groups)

    def left(group: InstructionGroup) -> float:
        # The lane that holds a warp's sum finishes alone, and has no others to be grouped with.
        alone = is_leader(launch, group) or (shuffles and group.lanes < LEADER_LANES)
        others_fault = alone or group.is_retried or group.is_atomic
        return 1 if others_fault or group.opcode == "BAR" else min(1, group.lanes / REGROUPED_LANES)

    def regrouped(group: InstructionGroup) -> InstructionGroup:
        # Fewer instructions move the same data.
        return replace(
            group,
            executed=group.executed * left(group),
            lanes=group.lanes / left(group),
            round_trips=group.round_trips * left(group),
            wavefronts=max(group.wavefronts * left(group), group.sectors / SECTORS_PER_WAVEFRONT),
        )

    text = f"On average {figures(lanes)} of a warp's {WARP_SIZE} threads take part in an instruction."
    evidence = Evidence(text, lanes, WARP_SIZE, metric("working_threads_per_instruction"))
    # Threads that idle while others wait at a barrier have no work to be regrouped with.
    certainty = CERTAINTY * (1 - launch.usage.parked)
    lines = blamed_lines(groups, lambda group: group.executed * (1 - left(group)))
    return Fix(rewritten(launch, regrouped), certainty, (evidence,), _change(launch, lanes), lines)


def _is_predicated_tree(launch: ModelledLaunch) -> bool:
    """Between barriers, a predicate switches off the threads that have no work left, most in whole warps."""
    converged = (launch.counters.threads_per_instruction or 0) >= DIVERGED_LANES
    return converged and any(group.opcode == "BAR" for group in launch.usage.groups)


def _skips_as_one(launch: ModelledLaunch) -> bool:
    """A predicate that is false in a whole warp lowers the average too, but makes no memory request."""
    counters = launch.counters
    if not launch.per_instruction or (counters.threads_per_instruction or 0) < DIVERGED_LANES:
        return False
    loads = [group for group in launch.usage.groups if group.opcode in opcodes.REGISTER_LOADS]
    threads = sum(group.threads for group in loads)
    requests = (counters.global_load_requests or 0) + (counters.local_load_requests or 0)
    return ratio(threads, executed(loads)) < DIVERGED_LANES <= ratio(threads, requests)


def _change(launch: ModelledLaunch, lanes: float) -> str:
    threads, warps = launch.kernel.shape.threads_per_block, launch.block_warps
    if threads and warps and threads / warps < DIVERGED_LANES:
        return (
            f"A block of {threads} threads leaves {warps * WARP_SIZE - threads} of its lanes empty. "
            f"Use a multiple of {WARP_SIZE}, such as {max(LEAST_USUAL_BLOCK, warps * WARP_SIZE)}."
        )
    return (
        f"A warp runs {figures(WARP_SIZE / lanes, 2)} times the instructions that its threads need. "
        f"Give each group of {WARP_SIZE} threads work that takes the same branches and as many iterations: "
        "branch on the warp's index instead of the thread's, or sort the work by kind or length."
    )


RULE = Rule("divergence", "A warp's threads diverge", missing, propose, example="relaxation")
