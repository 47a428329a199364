"""Two captures of a PyTorch program by their steps, however many each holds."""

from dataclasses import replace

from harness.analysis import units
from harness.analysis.statistics import TimeChange, Verdict
from harness.analysis.timeline.step.analysis import StepAnalysis, analyze_step
from harness.analysis.timeline.step.gaps import idle_gaps
from harness.analysis.timeline.step.repetition import StepMark
from harness.features.gate.verdict.comparison import Comparison, RunComparison
from harness.features.gate.verdict.operators import OperatorChange, operator_changes, operator_times
from harness.features.gate.verdict.policy import TIME
from harness.features.gate.verdict.subjects import Subject
from harness.features.gate.verdict.times import OTHER_CARD
from harness.features.gate.verdict.whole_run import ELAPSED_BAND, change_past_band
from harness.model.run import Part

NAME = "step"
BUSY_BAND = 0.1  # an idle GPU runs short kernels and copies, which scatter more than long ones


def with_step(compared: RunComparison) -> RunComparison | None:
    """One row for the step, and those of the user's own kernels. None where the runs are no such pair."""
    base, head = compared.base, compared.head
    if base is None or compared.terms.had_base or Part.LAUNCHES in head.missing:
        return None
    clocks = {kernel.timing.clock for run in (base, head) for kernel in run.kernels if kernel.timing}
    before, after = (analyze_step(run) if run.trace and run.trace.host else None for run in (base, head))
    if not (before and after and before.repeats and after.repeats and len(clocks) == 1):
        return None
    if before.count != after.count and any(map(_may_be_a_layer, (before, after))):
        return None
    # The time that the GPU waits is the host's, which differs far more between two captures.
    noise_ns = OTHER_CARD.relative * before.busy_ns + ELAPSED_BAND * (before.duration_ns - before.busy_ns)
    band = compared.terms.policy.tolerances.get(TIME, noise_ns / max(before.duration_ns, 1))
    time = change_past_band(max(before.duration_ns, 1), after.duration_ns, band, clocks.pop())
    said = f"GPU time {units.duration(before.busy_ns)} to {units.duration(after.busy_ns)}"
    busy_band = compared.terms.policy.tolerances.get(TIME, BUSY_BAND)
    busy = change_past_band(max(before.busy_ns, 1), after.busy_ns, busy_band, time.clock)
    if time.verdict is Verdict.SAME and busy.verdict is Verdict.SLOWER:
        time, said = busy, f"{said}, which the wait for the host hides"
    grown: tuple[OperatorChange, ...] = ()
    if time.verdict is Verdict.SLOWER:
        old, new = operator_times(before, base.kernels), operator_times(after, head.kernels)
        grown, said = operator_changes(old, new, time), said + _longer_wait(before, after, time)
    subjects = Subject(NAME, base, (), None), Subject(NAME, head, (), None)
    step = Comparison(*subjects, time.verdict, said, time, operators=grown)
    own = before.editable_kernels(base.kernels) & after.editable_kernels(head.kernels)
    own = own if before.operators and after.operators else set()
    rows = (row for row in compared.comparisons if row.head and row.head.kernels[0].kernel.name in own)
    return replace(compared, comparisons=(step, *rows))


def _longer_wait(before: StepAnalysis, after: StepAnalysis, time: TimeChange) -> str:
    """What the host does in the GPU's idle time, where more of one thing is most of the slowdown."""
    earlier = {gap.activity: gap.idle_ns for gap in idle_gaps(before.scope)}
    for gap in idle_gaps(after.scope):
        if (added := gap.idle_ns - earlier.get(gap.activity, 0)) > (time.head_ns - time.base_ns) / 2:
            return f", and the GPU is idle for {units.duration(added)} more while the host is {gap.activity}"
    return ""


def _may_be_a_layer(step: StepAnalysis) -> bool:
    """Then more of them may be a deeper model, and not a longer capture."""
    return step.mark is StepMark.PERIOD and not any(one.site.modules for one in step.operators)
