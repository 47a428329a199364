"""Judgements for the terminal, and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType

from harness.analysis import units
from harness.analysis.ladder import Ratio
from harness.features.judge.kernelbench import COMPILED, EAGER
from harness.features.judge.verdict import FAST_P, Decision, Judgement, best_fast_p, fast_p
from harness.model.timing import Clock
from harness.report.brief.fitting import Brief, Entry, Section, alert, notes
from harness.report.brief.runs import finding_entry
from harness.report.json_output import SCHEMA
from harness.report.terminal import STYLES, table, text
from harness.report.view import Cell, Column, Fact, Tone, table_of
from harness.report.views.findings import finding_view

DECISIONS = {
    Decision.ACCEPTED: Cell("accepted", tone=Tone.GOOD),
    Decision.REJECTED: Cell("REJECTED", tone=Tone.BAD),
    Decision.NOT_JUDGED: Cell("not judged", tone=Tone.WARN),
}
COLUMNS = [
    *map(Column, ("Candidate", "Verdict")),
    *(Column(title, numeric=True) for title in ("Time", "vs eager", "vs compiled", "Own kernels")),
]
BRIEF_KEYS = ("name", "duration_ns", "speedup_over_eager", "speedup_over_compiled", "own_kernel_share", "run")


def exit_status_of(judgements: Sequence[Judgement]) -> int:
    """The lowest above 0, as in the gate."""
    return min(filter(None, (each.exit_status for each in judgements)), default=0)


def judge_json(judgements: Sequence[Judgement]) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "exit_status": exit_status_of(judgements),
        "candidates": list(map(_candidate, judgements)),
        "fast_p": {f"{p:g}": fast_p(judgements, p) if judgements else None for p in FAST_P},
        "best_fast_p": {f"{p:g}": best_fast_p(judgements, p) if judgements else None for p in FAST_P},
    }


def judge_report(judgements: Sequence[Judgement]) -> RenderableType:
    rows = (
        table(table_of(COLUMNS, list(map(_row, judgements)), _notes(judgements), units.UNKNOWN))
        if judgements
        else []
    )
    remarks = (
        text(f"{fact.label}: ", STYLES[fact.tone]) + text(fact.value)
        for each in judgements
        for fact in _remarks(each)
    )
    return Group(*rows, text(""), *remarks, *(text(line, "bold") for line in _summary(judgements)))


def judge_brief(judgements: Sequence[Judgement]) -> Brief:
    entries = []
    for each in judgements:
        name = each.heard.submission.name
        entries += [
            alert(Section.PROBLEMS, name, each.decision, reason.message) for reason in each.reasons[:1]
        ]
        entries += [alert(Section.WARNINGS, name, warning.kind, warning.message) for warning in each.warnings]
        if each.unchecked:
            entries.append(alert(Section.WARNINGS, name, "unchecked", ", ".join(each.unchecked)))
        if each.decision is Decision.ACCEPTED:
            cells = (
                f"{column.title} {cell.text}"
                for column, cell in zip(COLUMNS[2:], _row(each)[2:], strict=True)
            )
            data = {key: value for key, value in _candidate(each).items() if key in BRIEF_KEYS}
            entries.append(Entry(Section.TIMES, f"{name}: accepted, {', '.join(cells)}", data))
        if each.analysis and each.top_finding:
            entries.append(finding_entry(each.top_finding.finding, name, each.analysis.run))
    status = exit_status_of(judgements)
    said = (note for each in judgements if each.analysis for note in each.analysis.run.notes)
    entries += notes([*_notes(judgements), *said])
    return Brief(" ".join(_summary(judgements)), not status, entries, extra={"exit_status": status})


def _candidate(judgement: Judgement) -> dict[str, Any]:
    heard, analysis, saving = judgement.heard, judgement.analysis, judgement.top_finding
    return {
        "name": heard.submission.name,
        "problem": heard.submission.problem,
        "verdict": judgement.decision,
        "accepted": judgement.decision is Decision.ACCEPTED,
        "reasons": judgement.reasons,
        "warnings": judgement.warnings,
        "unchecked": judgement.unchecked,
        "duration_ns": _duration_ns(judgement),
        "speedup_over_eager": judgement.speedups.get(EAGER),
        "speedup_over_compiled": judgement.speedups.get(COMPILED),
        "own_kernel_share": judgement.own_share,
        "top_finding": saving and saving.finding,
        "device": analysis and analysis.device.name,
        "shared_gpu": _shared_gpu(judgement),
        "notes": analysis.run.notes if analysis else [],
        "run": heard.folder and str(heard.folder),
        "resumed": heard.resumed,
    }


def _shared_gpu(judgement: Judgement) -> bool | None:
    conditions = judgement.analysis.run.provenance.conditions if judgement.analysis else None
    return conditions.shared_gpu if conditions else None


def _duration_ns(judgement: Judgement) -> float | None:
    timing = (
        judgement.rung.variant.timing if judgement.rung and judgement.decision is Decision.ACCEPTED else None
    )
    return timing.typical_ns if timing else None


def _row(judgement: Judgement) -> list[Cell]:
    return [
        Cell(judgement.heard.submission.name),
        DECISIONS[judgement.decision],
        Cell(units.duration(_duration_ns(judgement))),
        *(_ratio(judgement.speedups.get(name)) for name in (EAGER, COMPILED)),
        Cell(units.percent(judgement.own_share)),
    ]


def _ratio(ratio: Ratio | None) -> Cell:
    if ratio is None:
        return Cell(units.UNKNOWN)
    spread = f" ±{max(abs(end / ratio.value - 1) for end in ratio.interval):.1%}" if ratio.interval else ""
    return Cell(units.times(ratio.value) + spread + "†" * (ratio.clock is Clock.HOST))


def _notes(judgements: Sequence[Judgement]) -> list[str]:
    ratios = [ratio for each in judgements for ratio in each.speedups.values() if ratio]
    resumed = sum(each.heard.resumed for each in judgements)
    said = {
        "Speedups are ratios of medians with their 95% intervals, from a cold L2.": ratios,
        "† Launch-bound, so timed by the host without a profiler.": any(
            each.clock is Clock.HOST for each in ratios
        ),
        "Another process used the GPU, which disturbs the times.": any(map(_shared_gpu, judgements)),
        f"{resumed} had been measured before, unchanged. --fresh measures them again.": resumed,
    }
    return [note for note, applies in said.items() if applies]


def _remarks(judgement: Judgement) -> Iterator[Fact]:
    name, analysis = judgement.heard.submission.name, judgement.analysis
    cell = DECISIONS[judgement.decision]
    yield from (
        Fact(f"{name} is {cell.text.lower()}", each.message, tone=cell.tone) for each in judgement.reasons[:1]
    )
    yield from (Fact(f"{name} has a warning", each.message, tone=Tone.WARN) for each in judgement.warnings)
    if judgement.unchecked:
        yield Fact(f"{name} went without these checks", ", ".join(judgement.unchecked), tone=Tone.WARN)
    if analysis and judgement.top_finding:
        view = finding_view(analysis, judgement.top_finding)
        yield Fact(f"{name} could gain {view.gain}", f"{view.title}. {view.change}", tone=Tone.QUIET)


def _summary(judgements: Sequence[Judgement]) -> Iterator[str]:
    counts = Counter(DECISIONS[each.decision].text.lower() for each in judgements)
    parts = ", ".join(f"{count} {what}" for what, count in counts.items())
    yield f"{units.plural(len(judgements), 'candidate')}{': ' * bool(parts)}{parts}."
    problems = {each.heard.submission.reference for each in judgements}
    if len(judgements) > 1:
        yield ", ".join(f"fast_{p:g} {fast_p(judgements, p):.0%}" for p in FAST_P)
    if 1 < len(problems) < len(judgements):
        yield "With each problem's best: " + ", ".join(f"{best_fast_p(judgements, p):.0%}" for p in FAST_P)
