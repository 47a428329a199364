"""Findings of kernels and of the timeline on one scale: the time that each should save."""

from dataclasses import dataclass

from harness.analysis.findings import Finding
from harness.analysis.run import KernelAnalysis, RunAnalysis
from harness.analysis.timeline.ranges import RangeAnalysis
from harness.analysis.timeline.step.analysis import StepAnalysis

# A finding of the whole trace repeats that of a range which holds this much of its saving.
REPEATED_SHARE = 0.8


@dataclass(frozen=True)
class Saving:
    finding: Finding
    subject: KernelAnalysis | RangeAnalysis | StepAnalysis
    variant: str | None
    subject_ns: float | None  # the time that the finding's speedup applies to

    @property
    def saved_ns(self) -> float | None:
        return self.subject_ns and self.subject_ns * (1 - 1 / self.finding.speedup.expected)


def savings(analysis: RunAnalysis) -> list[Saving]:
    """Largest first, within each variant where there are any. A subject's own findings keep their order.

    A wrong variant has none, since its speed is beside the point.
    """
    variants = [variant.name for variant in analysis.run.variants]
    groups = [
        [Saving(finding, kernel, kernel.kernel.variant, kernel.total_ns) for finding in kernel.findings]
        for kernel in analysis.kernels
    ]
    step = analysis.pytorch_step
    if step:
        groups.append(
            [
                Saving(one, step, None, step.count * (one.mean_step_ns or step.duration_ns))
                for one in step.findings
            ]
        )
    for span in analysis.ranges:
        if span.whole_trace and step and step.repeats:
            continue
        variant = span.name if span.name in variants else None
        own = [Saving(finding, span, variant, span.untraced_elapsed_ns) for finding in span.findings]
        groups.append([saving for saving in own if not (span.whole_trace and _repeats(saving, analysis))])
    wrong = {variant.name for variant in analysis.run.variants if variant.correct is False}
    keyed = []
    for group in groups:
        ceiling = float("inf")
        for saving in (saving for saving in group if saving.variant not in wrong):
            ceiling = min(ceiling, saving.saved_ns or 0)
            position = variants.index(saving.variant) if saving.variant in variants else len(variants)
            keyed.append(((position, -ceiling), saving))
    return [saving for _, saving in sorted(keyed, key=lambda pair: pair[0])]


def share_of_run(saving: Saving, analysis: RunAnalysis) -> float | None:
    """Of a traced program's time, first GPU operation to last."""
    whole_ns = next((span.untraced_elapsed_ns for span in analysis.ranges if span.whole_trace), None)
    return min(saving.saved_ns / whole_ns, 1.0) if saving.saved_ns and whole_ns else None


def share_of_call(saving: Saving, analysis: RunAnalysis) -> float | None:
    """Of its variant's time, for a kernel that is one of several there."""
    rung, saved_ns = analysis.ladder.rung(saving.variant), saving.saved_ns
    if not (rung and rung.variant.timing and saved_ns and isinstance(saving.subject, KernelAnalysis)):
        return None
    several = len(analysis.kernels_of(rung.variant.name)) > 1
    return min(saved_ns / rung.variant.timing.typical_ns, 1.0) if several else None


def _repeats(saving: Saving, analysis: RunAnalysis) -> bool:
    return any(
        (Saving(finding, span, None, span.untraced_elapsed_ns).saved_ns or 0)
        >= REPEATED_SHARE * (saving.saved_ns or 0)
        for span in analysis.ranges
        for finding in span.findings
        if not span.whole_trace and finding.cause == saving.finding.cause
    )
