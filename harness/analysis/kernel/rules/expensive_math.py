"""Precise library routines and divisions take tens of instructions where a few would do."""

from collections import defaultdict

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, counted_by
from harness.analysis.kernel.time_model.edits import rewritten, with_busy
from harness.analysis.kernel.time_model.groups import InstructionGroup, executed, mean_lanes, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.routines import DENORMAL_SCALING, Routine
from harness.analysis.kernel.time_model.usage import Unit
from harness.analysis.kernel.traits import DIVERGED_LANES
from harness.analysis.units import percent
from harness.compile import opcodes
from harness.model.hardware.architectures import XU_INSTRUCTIONS_PER_CYCLE
from harness.model.kernel import SourceLine

CERTAINTY = 0.5  # the cheaper form may not be accurate enough
MOST_OF_A_LINE = 0.9  # the cheaper form, and the work around it, stay
MOST_OF_OTHER_LINES = 0.5  # they have work of their own
SPECIAL_FUNCTIONS_LEFT = 0.4  # a hoisted reciprocal or a product needs none; an intrinsic keeps its own
NOT_ARITHMETIC = ("BAR", "EXIT", "S2R", "S2UR", "LDC", "LDCU", "ULDC")
MUCH_FP64 = 0.1  # of the instructions, from which FP64 is the likelier cause
WORTH_NAMING = 0.25  # of the costliest routine's instructions


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.totals(launch, "xu_busy", "instructions") + needs.grid(launch)


def propose(launch: ModelledLaunch) -> Fix | None:
    groups = launch.usage.groups
    if not any(map(_spare, groups)):
        return None
    spare: dict[SourceLine | None, float] = defaultdict(float)
    present: dict[SourceLine | None, float] = defaultdict(float)
    by_routine: dict[Routine, float] = defaultdict(float)
    for group in filter(_is_arithmetic, groups):
        spare[group.line] += _spare(group)
        present[group.line] += group.executed
        if group.routine:
            by_routine[group.routine] += _spare(group)
    taken = {line: min(spare[line], MOST_OF_A_LINE * present[line]) for line in spare}
    # The scheduler scatters a routine over its neighbours' lines, so half of what is left is found there.
    others = sum(count for line, count in present.items() if not spare[line])
    elsewhere = min(MOST_OF_OTHER_LINES, ratio(sum(spare.values()) - sum(taken.values()), others) / 2)

    def cheaper(group: InstructionGroup) -> InstructionGroup:
        if not _is_arithmetic(group):
            return group
        if not spare[group.line]:
            return group.scaled(1 - elsewhere)
        left = 1 - ratio(taken[group.line], present[group.line])
        return group.scaled(SPECIAL_FUNCTIONS_LEFT if group.opcode == "MUFU" else left)

    after = rewritten(launch, cheaper)
    intrinsics = sum(group.executed * group.routine.special_functions for group in groups if group.routine)
    intrinsics_ns = launch.hardware.spread_ns(intrinsics, XU_INSTRUCTIONS_PER_CYCLE)
    after = with_busy(after, Unit.XU, max(after.busy_ns.get(Unit.XU, 0), intrinsics_ns))
    share = 1 - executed(after.groups) / executed(groups)
    worst = sorted(by_routine, key=lambda routine: -by_routine[routine])
    named = [routine for routine in worst if by_routine[routine] >= WORTH_NAMING * by_routine[worst[0]]]
    advice = {routine.name: routine.cheaper for routine in named}
    text = f"About {percent(share)} of the instructions could go with cheaper forms of {', '.join(advice)}."
    change = " ".join(f"For {name}, {cheaper_form}." for name, cheaper_form in advice.items())
    if not all(routine.exact for routine in named):
        change += " Check the accuracy afterwards."
    # Divergence and FP64 multiply a routine's cost, and are the surer gains.
    certainty = CERTAINTY * min(1, mean_lanes(groups) / DIVERGED_LANES) ** 2
    if executed(group for group in groups if group.is_double) > MUCH_FP64 * executed(groups):
        certainty /= 2
    title = None
    if named == [DENORMAL_SCALING]:
        title = "Fast math still guards against denormals"
        text = f"About {percent(share)} of the instructions test for denormal operands and scale them."
        change = "Compile with --ftz=true, if values below 1.2e-38 may be taken as zero."
    evidence = Evidence(text, share, 0.0, counted_by(launch, "xu_busy"))
    lines, by_flag = blamed_lines(groups, _spare), not any(routine.exact for routine in named)
    return Fix(after, certainty, (evidence,), change, lines, title=title, is_switch=by_flag)


def _spare(group: InstructionGroup) -> float:
    return group.executed * group.routine.spare_instructions if group.routine and _is_arithmetic(group) else 0


def _is_arithmetic(group: InstructionGroup) -> bool:
    return not (
        group.space or group.is_double or group.opcode in NOT_ARITHMETIC or opcodes.is_matrix(group.opcode)
    )


RULE = Rule("expensive-math", "Precise math routines dominate", missing, propose, example="harmonics")
