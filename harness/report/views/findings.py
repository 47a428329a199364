"""Findings in the order to act on them, and the rules that could not be evaluated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from harness.analysis import units
from harness.analysis.findings import Change, Finding, Tuning
from harness.analysis.kernel.rules import RULES
from harness.analysis.run import KernelAnalysis, RunAnalysis
from harness.analysis.savings import Saving, share_of_call, share_of_run
from harness.analysis.timeline.ranges import RangeAnalysis
from harness.analysis.timeline.step.analysis import StepAnalysis
from harness.model.kernel import SourceLine
from harness.model.run import Run
from harness.report import wording
from harness.report.view import Fact, Link
from harness.report.views.kernels import ranked

# These keep a finding, or a gap, to a few lines.
LINES_SHOWN, CODE_CHARACTERS, GAP_NAME_CHARACTERS = 4, 200, 48

# Where a kernel, or one of its lines, is on a page; "" if it is not there.
LineLinks = Callable[[KernelAnalysis, SourceLine | None], str]


@dataclass(frozen=True)
class Blame:
    place: Link
    code: str


@dataclass(frozen=True)
class FindingView:
    subject: Link  # the kernel or range
    cause: str
    title: str
    gain: str
    gain_range: str
    saving: str
    evidence: tuple[Fact, ...]  # the note of each is its metric
    lines: tuple[Blame, ...]
    change: str
    example: str
    path: tuple[Fact, ...] = ()  # what to change next; the note of each is the gain and the time by then
    tune: Fact | None = None  # the command, with what it needs as its note


@dataclass(frozen=True)
class Gap:
    """Rules that lacked the same inputs in the same kernels."""

    text: str
    command: str = ""  # collects what they lack, for the first of those kernels


def no_links(kernel: KernelAnalysis, line: SourceLine | None) -> str:
    return ""


def place_anchor(analysis: RunAnalysis, span: RangeAnalysis, finding: Finding | None = None) -> str:
    """On the timeline. A variant's one call is short enough to be the place of all its findings."""
    own = f"-{finding.cause}" if finding and finding.place_ns and not analysis.run.variants else ""
    return f"range-{[id(other) for other in analysis.ranges].index(id(span))}{own}"


def finding_view(analysis: RunAnalysis, saving: Saving, links: LineLinks = no_links) -> FindingView:
    about = saving.subject
    if isinstance(about, KernelAnalysis):
        subject = Link(wording.kernel_label(analysis, about), links(about, None))
        view = plain_finding_view(saving.finding, subject, analysis.run, lambda line: links(about, line))
    elif isinstance(about, StepAnalysis):
        return _step_finding_view(analysis.run, about, saving.finding)
    else:
        subject = Link(
            units.shortened(about.name, wording.NAME_CHARACTERS),
            f"#{place_anchor(analysis, about, saving.finding)}",
        )
        view = plain_finding_view(saving.finding, subject, analysis.run)
    shares = {"call": share_of_call(saving, analysis), "run": share_of_run(saving, analysis)}
    of_whole = next((f", {units.percent(each)} of the {whole}" for whole, each in shares.items() if each), "")
    return replace(
        view, saving=f"saves {units.duration(saving.saved_ns)}{of_whole}" if saving.saved_ns else ""
    )


def _step_finding_view(run: Run, step: StepAnalysis, finding: Finding) -> FindingView:
    own = next(own for own in step.findings if own is finding)
    view = plain_finding_view(
        finding, Link(units.shortened(own.where, wording.NAME_CHARACTERS), "#step"), run
    )
    saved = units.duration((own.mean_step_ns or step.duration_ns) * (1 - 1 / finding.speedup.expected))
    return replace(view, saving=f"saves {saved}{' a step' * step.repeats}")


def plain_finding_view(
    finding: Finding, subject: Link, run: Run, link: Callable[[SourceLine], str] = lambda _: ""
) -> FindingView:
    speedup = finding.speedup
    return FindingView(
        subject=subject,
        cause=finding.cause,
        title=finding.title,
        gain=units.times(speedup.expected),
        gain_range=f"{units.times(speedup.low)} to {units.times(speedup.high)}",
        saving="",
        evidence=tuple(Fact("", evidence.text, evidence.metric or "") for evidence in finding.evidence),
        lines=_blamed(run, finding.lines, link),
        change=finding.change,
        example="" if finding.example in (None, wording.title(run)) else f"harness profile {finding.example}",
        path=tuple(map(_next_change, finding.path[1:])),
        tune=_tuning(finding.tune) if finding.tune else None,
    )


def clue_views(analysis: RunAnalysis, links: LineLinks = no_links) -> list[FindingView]:
    """The best variant's first."""
    kernels = sorted(ranked(analysis), key=lambda each: each.kernel.variant != analysis.ladder.best)
    return [
        FindingView(
            subject=Link(wording.kernel_label(analysis, kernel), links(kernel, None)),
            cause=clue.cause,
            title=f"Suspected: {clue.title[0].lower()}{clue.title[1:]}",
            gain=f"up to {units.times(clue.speedup_at_roof)}" if clue.speedup_at_roof else "?×",
            gain_range="at its roof; an estimate needs counters"
            if clue.speedup_at_roof
            else "it needs counters",
            saving="",
            evidence=(Fact("", clue.evidence),),
            lines=_blamed(analysis.run, clue.lines, lambda _: ""),
            change=clue.change,
            example="",
        )
        for kernel in kernels
        for clue in kernel.clues
    ]


def _blamed(run: Run, lines: Sequence[SourceLine], link: Callable[[SourceLine], str]) -> tuple[Blame, ...]:
    return tuple(
        Blame(Link(f"{file_name(line.file)}:{line.line}", link(line)), _code(run, line))
        for line in lines[:LINES_SHOWN]
    )


def _next_change(step: Change) -> Fact:
    reached = f"{step.cause}: {units.times(step.speedup)} in all, for {units.duration(step.duration_ns)}"
    return Fact("Then", step.change, reached)


def _tuning(tune: Tuning) -> Fact:
    needs = ["put the kernel in a workload (harness init)"] if tune.needs_workload else []
    needs += [f"declare a space over {tune.space}"] if tune.space else []
    return Fact("Measure", tune.command, f"First {' and '.join(needs)}." if needs else "")


def gaps(analysis: RunAnalysis) -> tuple[Gap, ...]:
    groups: dict[tuple[str, ...], list[tuple[KernelAnalysis, str | None]]] = {}
    for kernel in ranked(analysis):
        if kernel.diagnosis and kernel.diagnosis.not_evaluated:
            causes = tuple(rule.cause for rule in kernel.diagnosis.not_evaluated)
            groups.setdefault(causes, []).append((kernel, kernel.diagnosis.collect_command))
    found = []
    for causes, ((first, command), *others) in groups.items():
        who = wording.kernel_label(analysis, first, GAP_NAME_CHARACTERS)
        who += f" and {units.plural(len(others), 'other kernel')}" if others else ""
        text = f"Not evaluated for {who}, for lack of counters: "
        text += "every kernel rule." if len(causes) == len(RULES) else f"{', '.join(causes)}."
        # A workload has no program of its own to put under ncu.
        command = None if analysis.run.variants or analysis.run.device.is_amd else command
        found.append(Gap(text + (" To collect them:" if command else ""), command or ""))
    unread = {rule.cause: rule.missing for span in analysis.ranges for rule in span.not_evaluated}
    for cause, missing in unread.items():
        found.append(Gap(f"Not evaluated on the timeline, for lack of {units.listed(missing)}: {cause}."))
    lacking: dict[tuple[str, ...], list[str]] = {}
    for rule in analysis.pytorch_step.not_evaluated if analysis.pytorch_step else ():
        lacking.setdefault(rule.missing, []).append(rule.cause)
    for missing, names in lacking.items():
        found.append(
            Gap(f"Not evaluated for the step, for lack of {units.listed(missing)}: {', '.join(names)}.")
        )
    return tuple(found)


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def source_lines(text: str) -> list[str]:
    """Split as a compiler does. `splitlines` would also split at a form feed, and shift the numbers."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def _code(run: Run, line: SourceLine) -> str:
    lines = source_lines(run.sources.get(line.file, ""))
    return (
        units.shortened(lines[line.line - 1].strip(), CODE_CHARACTERS) if 0 < line.line <= len(lines) else ""
    )
