"""The first screen: is it correct, how fast, how far from the roof, what holds it back, what to change."""

from dataclasses import dataclass, replace

from harness.analysis import units
from harness.analysis.findings import Bound
from harness.analysis.kernel.rules import RULES
from harness.analysis.ladder import Rung, VariantStatus, speedup
from harness.analysis.roofline import RoofShare
from harness.analysis.run import KernelAnalysis, RunAnalysis
from harness.analysis.savings import savings
from harness.model.run import Origin
from harness.model.timing import Clock
from harness.report import wording
from harness.report.view import Correctness, Fact, Tone
from harness.report.views.answers import (
    SPEED,
    bound_answer,
    correct_answer,
    kernel_roof,
    roof_answer,
    timeline_bound,
    variant_bound_answer,
)
from harness.report.views.findings import FindingView, LineLinks, finding_view, no_links
from harness.report.views.kernels import ranked
from harness.report.views.step import step_advice, step_answers, step_headline
from harness.report.views.variants import has_no_fitting_roof, spread

SUBJECT_CHARACTERS, NAMES_SHOWN = 40, 3  # so that a headline stays short
COPY_LESS = "Copy less, and in fewer pieces, or do more work on the GPU for each copy."


@dataclass(frozen=True)
class Summary:
    headline: str
    correct: Fact
    advice: str  # where there is no finding to change first
    first_change: FindingView | None = None
    speed: Fact | None = None
    roof: Fact | None = None
    bound: Fact | None = None

    @property
    def answers(self) -> tuple[Fact, ...]:
        return tuple(filter(None, (self.correct, self.speed, self.roof, self.bound)))


def summarize(analysis: RunAnalysis, links: LineLinks = no_links) -> Summary:
    if analysis.run.origin is Origin.STATIC:
        return _static(analysis)
    if analysis.run.variants:
        return _workload(analysis, links)
    return _stepping(analysis, _program(analysis, links))


def _stepping(analysis: RunAnalysis, whole: Summary) -> Summary:
    """A step comes before the whole trace, which is mostly start-up. PyTorch's replaces it."""
    if step := analysis.pytorch_step:
        advice = "" if whole.first_change else step_advice(step, analysis.run.device)
        return Summary(step_headline(step), whole.correct, advice, whole.first_change, *step_answers(step))
    if analysis.step and analysis.step.repeats:
        return replace(whole, headline=f"{step_headline(analysis.step)} The whole trace: {whole.headline}")
    return whole


def _workload(analysis: RunAnalysis, links: LineLinks) -> Summary:
    ladder = analysis.ladder
    wrong, failed = (_named(analysis, status) for status in (VariantStatus.WRONG, VariantStatus.FAILED))
    verb = "gives a wrong result" if len(wrong) == 1 else "give wrong results"
    sentences = [f"{_some(wrong)} {verb}."] if wrong else []
    sentences += [f"{_some(failed)} failed to run."] if failed else []
    correct = _correctness(analysis, len(wrong) + len(failed))
    best = ladder.rung(ladder.best)
    if best is None or best.variant.timing is None:
        headline = " ".join(sentences) or "No variant was timed."
        return Summary(headline, correct, "No variant is both correct and timed, so none is rated.")
    name, kernels = best.variant.name, analysis.kernels_of(best.variant.name)
    time = units.duration(best.variant.timing.typical_ns)
    sentences.append(_best_sentence(analysis, best, time))
    if warned := _warned(analysis):
        sentences.append(f"{_some(warned)} {'has a warning' if len(warned) == 1 else 'have warnings'}.")
    library = best.against_library if name != ladder.library else None
    speed = ", ".join(filter(None, (name, spread(best.variant.timing))))
    speed += f"; {units.times(library.value)} the speed of {ladder.library}" if library else ""
    speed += f"; within noise of {_some(level)}" if (level := _level_with(analysis, best)) else ""
    change = None
    if wrong or failed:
        faults = [fault.message for variant in analysis.run.variants for fault in variant.faults]
        advice = f"Fix {_some(wrong + failed)} before tuning."
        advice += f" First fault: {faults[0]}" if faults else ""
    elif first := next((saving for saving in savings(analysis) if saving.variant == name), None):
        advice, change = "", finding_view(analysis, first, links)
    else:
        advice = _no_finding(name, kernels, None if has_no_fitting_roof(analysis, best) else best.share)
    roof = roof_answer(best.share, "No roof is known for this work on this GPU")
    bound = variant_bound_answer(analysis, best)
    return Summary(" ".join(sentences), correct, advice, change, Fact(SPEED, time, speed), roof, bound)


def _best_sentence(analysis: RunAnalysis, best: Rung, time: str) -> str:
    name, baseline = best.variant.name, analysis.ladder.baseline
    behind = best.against_library is not None and best.against_library.value < 1
    place = "your fastest" if behind else "the fastest"
    text = f"{name} is {place} at {time}" if len(analysis.ladder.steps) > 1 else f"{name} takes {time}"
    if best.speedup and name != baseline:
        text += f", {units.times(best.speedup.value)} the speed of {baseline}"
        text += " by the host's clock" if best.speedup.clock is Clock.HOST else ""
    if best.share and best.share.fraction is not None and not has_no_fitting_roof(analysis, best):
        roof = wording.limit_name(best.share.limit)
        reach = "is at" if best.share.overshoot else f"reaches {units.percent(best.share.fraction)} of"
        text += f", and {reach} the {roof} roof"
    return text + "."


def _some(names: list[str]) -> str:
    if len(names) <= NAMES_SHOWN:
        return units.listed(names)
    return f"{names[0]} and {len(names) - 1} other variants"


def _level_with(analysis: RunAnalysis, best: Rung) -> list[str]:
    """The variants whose times the samples cannot tell from the best one's."""
    return [
        rung.variant.name
        for rung in analysis.ladder.rungs
        if rung.status is VariantStatus.CORRECT
        and (ratio := speedup(rung.variant, best.variant, analysis.ladder.calls))
        and ratio.interval
        and ratio.interval[0] <= 1 <= ratio.interval[1]
    ]


def _named(analysis: RunAnalysis, status: VariantStatus) -> list[str]:
    return [rung.variant.name for rung in analysis.ladder.rungs if rung.status is status]


def _warned(analysis: RunAnalysis) -> list[str]:
    return [rung.variant.name for rung in analysis.ladder.rungs if rung.warnings and rung.variant.correct]


def _correctness(analysis: RunAnalysis, bad: int) -> Fact:
    good = len(_named(analysis, VariantStatus.CORRECT))
    if bad:
        note = f"{good} of {units.plural(good + bad, 'variant')} passed the check"
        return correct_answer(Correctness.NO, note)
    if not good:
        return correct_answer(Correctness.NOT_CHECKED, "No variant ran")
    unchecked = len(analysis.ladder.rungs) - good
    note = f"{units.plural(good, 'variant')} matched the reference"
    note += f", {len(warned)} with a warning" if (warned := _warned(analysis)) else ""
    return correct_answer(Correctness.YES, note + (f"; {unchecked} did not run" if unchecked else ""))


def _program(analysis: RunAnalysis, links: LineLinks) -> Summary:
    kernels = ranked(analysis)
    change = next((finding_view(analysis, saving, links) for saving in savings(analysis)), None)
    unchecked = correct_answer(Correctness.NOT_CHECKED, "A profile has no reference to compare with")
    whole = next((span for span in analysis.ranges if span.whole_trace and span.duration_ns), None)
    if not kernels:
        advice = "" if change else "There is no kernel to tune."
        return Summary(
            "No kernel ran.",
            unchecked,
            advice,
            change,
            bound=timeline_bound(analysis, whole, None) if whole else None,
        )
    longest, total_ns = kernels[0], sum(kernel.total_ns or 0 for kernel in kernels)
    name = wording.kernel_label(analysis, longest, SUBJECT_CHARACTERS)
    if not longest.total_ns:
        headline = f"{units.plural(len(kernels), 'kernel')}, with no durations."
        speed = Fact(SPEED, "Not known", "The file holds no durations", Tone.QUIET)
    elif len(kernels) == 1 and longest.kernel.timing:
        time = units.duration(longest.kernel.timing.typical_ns)
        headline = f"{name} takes {time}."
        speed = Fact(SPEED, time, f"per launch, by {wording.CLOCKS[longest.kernel.timing.clock]}")
    else:
        time, share = units.duration(total_ns), units.percent(longest.total_ns / total_ns)
        on_all = " on all GPUs together" if whole and whole.gpus > 1 else ""
        headline = f"{len(kernels):,} kernels take {time}{on_all}. The longest is {name}, with {share}."
        speed = Fact(SPEED, time, "all launches of all kernels")
    roof, bound = kernel_roof(longest, analysis.run.roofs is not None), bound_answer(longest.bound, longest)
    if len(kernels) > 1:
        roof, bound = (
            fact if fact.tone is Tone.QUIET else replace(fact, note=f"The longest kernel. {fact.note}")
            for fact in (roof, bound)
        )
    advice = _no_finding(name, kernels)
    if whole:
        time, whole_ns = units.duration(whole.elapsed_ns), whole.gpus * whole.elapsed_ns
        who, each = (
            (f"On average, each of {whole.gpus} GPUs", " on average") if whole.gpus > 1 else ("The GPU", "")
        )
        headline = f"{who} is busy for {units.percent(whole.busy_ns / whole_ns)} of {time}. {headline}"
        idle = units.duration((whole_ns - whole.busy_ns) // whole.gpus)
        speed = Fact(SPEED, time, f"first GPU operation to last; idle for {idle}{each}")
        bound = timeline_bound(analysis, whole, longest) or bound
        advice = COPY_LESS if whole.bound is Bound.TRANSFER else advice
    return Summary(headline, unchecked, "" if change else advice, change, speed, roof, bound)


def _static(analysis: RunAnalysis) -> Summary:
    kernels = analysis.kernels
    spilling = [kernel for kernel in kernels if kernel.kernel.resources.spill_bytes]
    refused = [kernel for kernel in kernels if kernel.obstacles]
    warned = [kernel for kernel in kernels if kernel.compiler_warnings]
    failed = _named(analysis, VariantStatus.FAILED)
    headline = f"{units.plural(len(kernels), 'kernel')} compiled"
    headline += f"; {len(spilling)} with register spills" if spilling else ""
    headline += f"; {len(warned)} slowed by ptxas" if warned else ""
    headline += f"; {len(refused)} cannot launch" if refused else ""
    headline += f"; {_some(failed)} failed." if failed else "."
    advice = "Correctness, times, findings and counters take a GPU: run `harness profile` on one."
    if warned:
        first = warned[0].compiler_warnings[0]
        advice = f"{first.title} in {wording.kernel_label(analysis, warned[0])}. {first.change}"
    advice = refused[0].obstacles[0] if refused else advice
    return Summary(headline, correct_answer(Correctness.NOT_CHECKED, "Nothing ran"), advice)


def _no_finding(name: str, kernels: list[KernelAnalysis], share: RoofShare | None = None) -> str:
    diagnosis = kernels[0].diagnosis if kernels else None
    if clue := next((clue for kernel in kernels for clue in kernel.clues), None):
        return f"Without counters, {clue.cause} is suspected in {name}. {clue.evidence} {clue.change}"
    if diagnosis is None or len(diagnosis.not_evaluated) == len(RULES):
        return "No kernel rule could be evaluated, for lack of counters."
    if diagnosis.not_evaluated:
        evaluated = len(RULES) - len(diagnosis.not_evaluated)
        return f"The counters suffice for {evaluated} of the {len(RULES)} kernel rules, which found nothing."
    text = f"No rule found a change that would speed up {name}."
    if share and share.reachable_ns < share.duration_ns:
        aim = "cuBLAS's rate on a large product" if share.practical_ns else "the roof"
        text += f" Reaching {aim} would gain {units.times(share.duration_ns / share.reachable_ns)}."
    return text
