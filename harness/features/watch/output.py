"""An answer as a few lines, and as JSON."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.analysis import units
from harness.analysis.ladder import VariantStatus
from harness.analysis.run import RunAnalysis
from harness.analysis.statistics import Verdict
from harness.features import gate
from harness.features.watch.standing import Against, Answer, Standing
from harness.model.run import Origin
from harness.report import wording
from harness.report.brief.fitting import MOST_BYTES, Brief, Entry, Section, alert, notes
from harness.report.brief.runs import run_brief
from harness.report.json_output import SCHEMA, plain
from harness.report.view import Fact, Tone
from harness.report.views.findings import finding_view
from harness.report.views.variants import (
    CHANGES_SHOWN,
    RESULTS,
    has_no_fitting_roof,
    move_text,
    problems,
    spread,
    untried_checks,
)

BRIEF_KEYS = ("name", "status", "median_ns", "clock", "last", "best", "roof_fraction", "diagnosed")
ERROR_BYTES = MOST_BYTES - 500  # the rest of a brief answer is its keys


def answer_lines(answer: Answer) -> list[Fact]:
    """What is known once it is timed."""
    label, analysis = f"#{answer.number}", answer.analysis
    if analysis is None:
        return [Fact(label, answer.error or "", tone=Tone.BAD)]
    lines = [
        Fact(
            f"{label} {each.rung.variant.name}", _result(analysis, each), tone=RESULTS[each.rung.status].tone
        )
        for each in answer.standings
    ]
    disturbed = gate.disturbance(analysis.run)
    doubt = [Fact("  Note", f"These times may be off: {disturbed}.", tone=Tone.WARN)] if disturbed else []
    return [
        *lines,
        *(Fact(f"  {each.label}", each.value, tone=each.tone) for each in problems(analysis)),
        *doubt,
    ]


def diagnosis_lines(answer: Answer) -> Iterator[Fact]:
    """What the final answer adds."""
    if (analysis := answer.analysis) is None:
        return
    for each in answer.standings:
        name = f"  {each.rung.variant.name}"
        if each.moved and each.last:
            moves = "; ".join(map(move_text, each.moved[:CHANGES_SHOWN]))
            yield Fact(name, f"since #{each.last.number}: {moves}", tone=Tone.QUIET)
        if each.finding:
            view = finding_view(analysis, each.finding)
            where = f" at {view.lines[0].place.text}" if view.lines else ""
            yield Fact(name, f"{view.title} ({view.cause}){where}, for about {view.gain}. {view.change}")
        elif _diagnosed(analysis, each):
            yield Fact(name, "no finding", tone=Tone.QUIET)
    yield from (Fact("  Note", note, tone=Tone.WARN) for note in _notes(analysis))


def answer_json(answer: Answer) -> dict[str, Any]:
    analysis = answer.analysis
    data = {
        "schema": SCHEMA,
        "attempt": answer.number,
        "final": answer.final,
        "ok": is_ok(answer),
        "error": answer.error,
        "variants": [_standing(analysis, each) for each in answer.standings] if analysis else [],
        "disturbance": analysis and gate.disturbance(analysis.run),
        "notes": _notes(analysis) if analysis else [],
    }
    return dict(plain(data))


def answer_brief(answer: Answer, folder: Path) -> Brief:
    """Of a final answer. `folder` holds its run."""
    extra = {"attempt": answer.number, "origin": None, "run": None}
    if (analysis := answer.analysis) is None:
        return Brief(f"Attempt {answer.number} did not run.", False, _error(answer.error or ""), extra=extra)
    whole = run_brief(analysis, folder)
    entries = [each for each in whole.entries if each.section is not Section.TIMES]
    for each in answer.standings:
        name, data = each.rung.variant.name, _standing(analysis, each)
        entries.append(
            Entry(Section.TIMES, f"{name}: {_result(analysis, each)}", {key: data[key] for key in BRIEF_KEYS})
        )
        entries += [
            Entry(Section.FACTS, f"{name}: {move_text(move)}", {"moved": {"variant": name, **moved}})
            for move, moved in zip(each.moved[:CHANGES_SHOWN], data["moved"], strict=False)
        ]
    statuses = Counter(RESULTS[each.rung.status].text for each in answer.standings)
    verdict = f"Attempt {answer.number}: {', '.join(f'{count} {text}' for text, count in statuses.items())}."
    return replace(whole, verdict=verdict, entries=entries, extra={**extra, **whole.extra})


def _error(message: str) -> list[Entry]:
    """From its start, where a compiler's first error is."""
    lines = message.splitlines()
    sizes = itertools.accumulate(len(json.dumps(line)) for line in lines)
    kept = max(1, sum(size <= ERROR_BYTES for size in sizes))
    rest = [f"{len(lines) - kept:,} more lines of the error are left out."] * (len(lines) > kept)
    return [alert(Section.PROBLEMS, "", "error", "\n".join(lines[:kept])), *notes(rest)]


def is_ok(answer: Answer) -> bool:
    """Whether something was verified, and nothing is wrong."""
    statuses = {each.rung.status for each in answer.standings} - {VariantStatus.SKIPPED}
    return statuses == {VariantStatus.CORRECT}


def _notes(analysis: RunAnalysis) -> list[str]:
    return [*analysis.run.notes, *untried_checks(analysis)]


def _result(analysis: RunAnalysis, standing: Standing) -> str:
    rung, timing = standing.rung, standing.rung.variant.timing
    parts = [RESULTS[rung.status].text]
    if analysis.run.origin is Origin.STATIC:
        own = (each.kernel.resources for each in analysis.kernels_of(rung.variant.name))
        parts += [f"{each.registers} registers, {each.spill_bytes} bytes spilled" for each in own]
    if timing and rung.status is VariantStatus.CORRECT:
        parts.append(
            " ".join(filter(None, (units.duration(timing.typical_ns), spread(timing), f"({timing.clock})")))
        )
        last, best = standing.last, standing.best
        both = last and best and last.number == best.number
        parts += [_change(last, "the last and best" if both else "the last")] if last else []
        parts += [_change(best, "the best")] if best and not both else []
        if rung.share and rung.roof_fraction is not None and not has_no_fitting_roof(analysis, rung):
            parts.append(
                f"{units.percent(rung.roof_fraction)} of the {wording.limit_name(rung.share.limit)} roof"
            )
    return "; ".join(parts)


def _change(against: Against, which: str) -> str:
    time, other = against.time, f"{which} (#{against.number})"
    if time.verdict is Verdict.FASTER:
        return f"{units.times(1 / time.ratio)} as fast as {other}"
    if time.verdict is Verdict.SLOWER:
        return f"{units.percent(time.ratio - 1)} slower than {other}"
    return f"within noise of {other}"


def _diagnosed(analysis: RunAnalysis, standing: Standing) -> bool:
    """Whether having no finding means anything."""
    variant = standing.rung.variant
    kernels = analysis.kernels_of(variant.name)
    return bool(
        variant.correct and not variant.library and kernels and all(each.kernel.counters for each in kernels)
    )


def _standing(analysis: RunAnalysis, standing: Standing) -> dict[str, Any]:
    rung, variant = standing.rung, standing.rung.variant
    timing = variant.timing if variant.correct else None
    return {
        "name": variant.name,
        "status": rung.status,
        "median_ns": timing and timing.typical_ns,
        "interval_ns": timing and timing.interval_ns,
        "clock": timing and timing.clock,
        "last": _against(standing.last),
        "best": _against(standing.best),
        "roof_fraction": rung.roof_fraction,
        "problem": variant.failure or " ".join(fault.message for fault in variant.faults) or variant.skipped,
        "warnings": rung.warnings,
        "moved": [
            {"counter": each.signal.label, "before": each.before, "after": each.after}
            for each in standing.moved
        ],
        "diagnosed": _diagnosed(analysis, standing),
        "finding": standing.finding and standing.finding.finding,
    }


def _against(against: Against | None) -> dict[str, Any] | None:
    if against is None:
        return None
    return {
        "attempt": against.number,
        "verdict": against.time.verdict,
        "speedup": 1 / against.time.ratio,
        "clock": against.time.clock,
    }
