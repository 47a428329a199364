"""The summary's answers: whether it is correct, how far from the roof, and what holds it back."""

from dataclasses import replace

from harness.analysis import units
from harness.analysis.findings import Bound
from harness.analysis.ladder import Rung
from harness.analysis.roofline import RoofShare
from harness.analysis.run import KernelAnalysis, RunAnalysis
from harness.analysis.timeline.ranges import RangeAnalysis
from harness.report import wording
from harness.report.view import Correctness, Fact, Tone
from harness.report.views.idle import gap_cause
from harness.report.views.variants import variant_bound

MOSTLY_BUSY = 0.5  # below this, no change to a kernel could save as much as closing the gaps
CORRECT, SPEED, ROOF, BOUND = "Correct?", "How fast", "Of the roof", "Held back by"
BUSIEST = "Busiest unit"  # where no roofline places the kernel


def correct_answer(correctness: Correctness, note: str) -> Fact:
    return Fact(CORRECT, correctness, note, correctness.tone)


def timeline_bound(
    analysis: RunAnalysis, whole: RangeAnalysis, longest: KernelAnalysis | None
) -> Fact | None:
    if whole.bound is Bound.TRANSFER:
        return _copy_bound(whole)
    if whole.busy_ns < MOSTLY_BUSY * whole.duration_ns:
        gaps = f"{units.plural(whole.gaps, 'gap')}, the longest {units.duration(whole.longest_gap_ns)}"
        for gap in analysis.idle_gaps[:1]:
            gaps += f", at {units.duration(gap.at_ns)}: {gap_cause(gap)}"
        return Fact(BOUND, "An idle GPU", gaps)
    if whole.findings and longest and longest.bound is Bound.UNKNOWN:
        return Fact(BOUND, "The timeline", whole.findings[0].title)
    return None


def _copy_bound(whole: RangeAnalysis) -> Fact:
    copying, computing = (
        units.percent(part / whole.duration_ns)
        for part in (whole.exposed_copy_ns, whole.busy_ns - whole.exposed_copy_ns)
    )
    shares = f"They run alone for {copying} of the time, and kernels run for {computing}"
    if whole.transfer_ns - whole.overlap_ns <= whole.exposed_copy_ns / 2:
        return Fact(BOUND, "Copies and memsets", f"Bound by copies and memsets in GPU memory. {shares}.")
    moved = ""
    if whole.transfer_bytes:
        rate = units.bandwidth(1e9 * whole.transfer_bytes / whole.transfer_ns)
        moved = f": {units.size(whole.transfer_bytes)} in all, at {rate}{' for each GPU' * (whole.gpus > 1)}"
    note = f"Bound by copies between host and GPU{moved}. {shares}."
    return Fact(BOUND, wording.BOUNDS[Bound.TRANSFER], note)


def kernel_roof(kernel: KernelAnalysis, measured: bool) -> Fact:
    share = kernel.placement.share if kernel.placement else None
    bottleneck = kernel.diagnosis.bottleneck if kernel.diagnosis else None
    # With the bound unknown, the busiest unit may be one that was not counted.
    if share is None and bottleneck and kernel.bound not in (Bound.UNKNOWN, Bound.LAUNCH):
        return Fact(BUSIEST, units.percent(bottleneck.peak_share), "Of its peak, by ncu")
    fact = roof_answer(share, "It takes more counters from Nsight Compute")
    if share is None or share.overshoot or measured:
        return fact
    return replace(
        fact, note=f"{wording.limit_name(share.limit)}, by the data sheet, which no kernel quite reaches"
    )


def roof_answer(share: RoofShare | None, why_not: str) -> Fact:
    if share is None or share.fraction is None:
        return Fact(ROOF, "Not known", share.note or "" if share else why_not, Tone.QUIET)
    least = f"{wording.limit_name(share.limit)} allows {units.duration(share.least_ns)} at best"
    if share.practical_ns:
        least += f", and {units.duration(share.practical_ns)} at cuBLAS's rate"
    return Fact(ROOF, units.percent(share.fraction), share.note or least)


def bound_answer(bound: Bound, kernel: KernelAnalysis | None, *, with_share: bool = True) -> Fact:
    if bound is Bound.UNKNOWN:
        if kernel and kernel.diagnosis and (seen := kernel.diagnosis.bottleneck) and seen.lacks_dram_counters:
            return Fact(BOUND, wording.BOUNDS[bound], kernel.diagnosis.summary())
        return Fact(BOUND, wording.BOUNDS[bound], "Too few counters to tell", Tone.QUIET)
    if kernel is None or kernel.diagnosis is None or bound is not kernel.bound:
        return Fact(BOUND, wording.BOUNDS[bound], "The GPU waits for the host to launch its work")
    return Fact(BOUND, wording.BOUNDS[bound], kernel.diagnosis.summary(with_share=with_share))


def variant_bound_answer(analysis: RunAnalysis, rung: Rung) -> Fact:
    bound, call = variant_bound(analysis, rung), analysis.range_of(rung.variant.name)
    if call and bound is Bound.TRANSFER:
        copies, kernels = units.duration(call.transfer_ns), units.duration(call.kernel_ns)
        note = f"Bound by copies between host and GPU: they add up to {copies}, and the kernels to {kernels}."
        return Fact(BOUND, wording.BOUNDS[bound], note)
    kernel = next(iter(analysis.kernels_of(rung.variant.name)), None)
    if kernel and kernel.bound is Bound.LAUNCH:
        fact = bound_answer(bound, kernel)
        return replace(fact, note=f"{fact.note} Times in a diagnosis are ncu's, which are longer.")
    # A kernel's share is of counted work in ncu's time. Beside the variant's, it would be a second figure.
    return bound_answer(bound, kernel, with_share=rung.share is None)
