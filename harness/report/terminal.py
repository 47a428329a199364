"""A run for a terminal of 80 columns, or a pipe. All text goes through `Text`, so none is read as markup."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.table import Table as Grid
from rich.text import Text

from harness.analysis import units
from harness.analysis.run import RunAnalysis
from harness.analysis.savings import savings
from harness.analysis.timeline.step.analysis import StepAnalysis
from harness.model.run import Origin
from harness.report import wording
from harness.report.view import Fact, Table, Tone
from harness.report.views.findings import FindingView, clue_views, finding_view, gaps
from harness.report.views.kernels import kernel_facts, kernel_table
from harness.report.views.ranges import range_table
from harness.report.views.roofs import precisions_used, roof_table, work_table
from harness.report.views.step import operator_table, rank_table, step_facts, step_gap_table
from harness.report.views.summary import summarize
from harness.report.views.variants import ladder_table, move_text, problems, step_changes

# About a screen of each. The JSON has the rest.
KERNELS_SHOWN = 30
RANGES_SHOWN = 20
FINDINGS_SHOWN = 6
OPERATORS_SHOWN, GAPS_SHOWN = 12, 4
# Of more kernels than a screen holds, only the head of the list is worth reading.
LONGEST_KERNELS_SHOWN = 12
STYLES: Mapping[Tone, str] = {
    Tone.PLAIN: "",
    Tone.GOOD: "green",
    Tone.BAD: "bold red",
    Tone.WARN: "yellow",
    Tone.QUIET: "dim",
}


@dataclass(frozen=True)
class Unwrapped:
    """A line to copy, which the terminal may fold but a line break would spoil."""

    line: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Segment(wording.printable(self.line) + "\n")


def terminal_report(analysis: RunAnalysis) -> RenderableType:
    static = analysis.run.origin is Origin.STATIC
    blocks = [_header(analysis), *(_static(analysis) if static else _measured(analysis)), _summary(analysis)]
    parts: list[RenderableType] = []
    for block in filter(None, blocks):
        parts += [*block, Text()]
    return Group(*parts[:-1])


def text(content: str, style: str = "") -> Text:
    return Text(wording.printable(content), style=style)


def table(view: Table) -> list[RenderableType]:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    shown = [index for index, column in enumerate(view.columns) if not column.page_only]
    for index in shown:
        column = view.columns[index]
        justify = "right" if column.numeric else "left"
        grid.add_column(text(column.title), justify=justify, no_wrap=index > 0, overflow="fold")  # type: ignore[arg-type]
    for row in view.rows:
        grid.add_row(*(text(row[index].text, STYLES[row[index].tone]) for index in shown))
    return [grid, *(text(note, "dim") for note in view.notes)]


def facts(items: Iterable[Fact]) -> RenderableType:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for fact in items:
        grid.add_row(text(fact.label), text(fact.value, STYLES[fact.tone]))
    return Padding(grid, (0, 0, 0, 2), expand=False)


def _header(analysis: RunAnalysis) -> list[RenderableType]:
    run = analysis.run
    conditions = map(text, filter(None, (wording.problem(run), wording.cache(run))))
    return [
        Text("  ").join([text(wording.title(run), "bold"), *conditions]),
        text(wording.origin(run), "yellow" if run.origin in (Origin.RECORDED, Origin.STATIC) else "dim"),
        *(text(f"Note: {note}", "yellow") for note in run.notes),
    ]


def _static(analysis: RunAnalysis) -> Iterator[list[RenderableType]]:
    if analysis.kernels:
        yield table(kernel_table(analysis, len(analysis.kernels)))
    for kernel in analysis.kernels:
        yield [text(wording.kernel_label(analysis, kernel), "bold"), facts(kernel_facts(kernel))]
    yield _problems(analysis)


def _measured(analysis: RunAnalysis) -> Iterator[list[RenderableType]]:
    run = analysis.run
    if run.variants:
        yield table(ladder_table(analysis))
        yield _problems(analysis)
        yield _steps(analysis)
    if work := work_table(analysis):
        yield table(work)
    step = analysis.pytorch_step
    if analysis.step and (step or analysis.step.repeats):
        yield from _step(analysis.step)
    # Operators stand for PyTorch's kernels, unless there are counters to show.
    is_covered = step and step.is_mostly_attributed and not any(kernel.counters for kernel in run.kernels)
    if (
        run.kernels
        and not is_covered
        and (not run.variants or any(len(analysis.kernels_of(one.name)) > 1 for one in run.variants))
    ):
        shown = KERNELS_SHOWN if run.variants or len(run.kernels) <= KERNELS_SHOWN else LONGEST_KERNELS_SHOWN
        yield table(kernel_table(analysis, shown))
    if not run.variants and not (step and step.repeats) and (ranges := range_table(analysis, RANGES_SHOWN)):
        yield table(ranges)
    if run.roofs and (roofs := roof_table(analysis, precisions_used(analysis))):
        yield table(roofs)
    if len(analysis.kernels) == 1 and (own := kernel_facts(analysis.kernels[0])):
        yield [facts(own)]
    yield from _findings(analysis)
    yield from map(_finding, clue_views(analysis)[:FINDINGS_SHOWN])
    for gap in gaps(analysis):
        yield [text(gap.text, "yellow"), *([Unwrapped(f"  {gap.command}")] if gap.command else [])]


def _step(step: StepAnalysis) -> Iterator[list[RenderableType]]:
    yield [facts(step_facts(step))]
    views = (
        operator_table(step, OPERATORS_SHOWN, compact=True),
        step_gap_table(step, GAPS_SHOWN),
        rank_table(step),
    )
    yield from map(table, filter(None, views))


def _problems(analysis: RunAnalysis) -> list[RenderableType]:
    return [text(f"{fact.label}: ", STYLES[fact.tone]) + text(fact.value) for fact in problems(analysis)]


def _steps(analysis: RunAnalysis) -> list[RenderableType]:
    steps = [
        Fact(rung.variant.name, "; ".join(map(move_text, changes[:2])))
        for rung in analysis.ladder.rungs
        if (changes := step_changes(analysis, rung))
    ]
    return [text("What moved at each step", "bold"), facts(steps)] if steps else []


def _findings(analysis: RunAnalysis) -> Iterator[list[RenderableType]]:
    """A long ladder shows its best variant's for certain. A library's are not the user's to fix."""
    libraries = {variant.name for variant in analysis.run.variants if variant.library}
    found = [saving for saving in savings(analysis) if saving.variant not in libraries]
    first = sorted(found, key=lambda saving: saving.variant != analysis.ladder.best)[:FINDINGS_SHOWN]
    yield from (_finding(finding_view(analysis, saving)) for saving in found if saving in first)
    if left_out := len(found) - len(first):
        yield [text(f"{units.plural(left_out, 'more finding')}: see --html or --json.", "dim")]


def _finding(finding: FindingView) -> list[RenderableType]:
    saving = f", {finding.saving}" if finding.saving else ""
    rows = [Fact("Gain", f"{finding.gain} ({finding.gain_range}){saving}", tone=Tone.GOOD)]
    for index, fact in enumerate(finding.evidence):
        rows.append(Fact("" if index else "Evidence", fact.value))
        rows += [Fact("", fact.note, tone=Tone.QUIET)] if fact.note else []
    rows += [
        Fact("" if index else "Where", f"{line.place.text}  {line.code}".strip())
        for index, line in enumerate(finding.lines)
    ]
    rows.append(Fact("Change", finding.change))
    for fact in (*filter(None, [finding.tune]), *finding.path):
        rows.append(Fact(fact.label, fact.value))
        rows += [Fact("", fact.note, tone=Tone.QUIET)] if fact.note else []
    rows += [Fact("Example", finding.example)] if finding.example else []
    title = text(f"{finding.subject.text}: {finding.title} ", "bold") + text(f"({finding.cause})", "dim")
    return [title, facts(rows)]


def _summary(analysis: RunAnalysis) -> list[RenderableType]:
    """Last, because the end of the output is what stays on the screen."""
    summary = summarize(analysis)
    change = summary.first_change
    advice = summary.advice
    if change:
        advice = f"Change first, in {change.subject.text}, for about {change.gain}: {change.change}"
    bound = [text(summary.bound.note)] if summary.bound and summary.bound.tone is not Tone.QUIET else []
    return [
        text(summary.headline, "bold red" if summary.correct.tone is Tone.BAD else "bold"),
        *bound,
        text(advice),
    ]
