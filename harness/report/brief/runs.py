"""The brief answer for a run, for several, and for one kernel."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from harness.analysis import units
from harness.analysis.findings import Bound, Finding
from harness.analysis.ladder import Rung, VariantStatus
from harness.analysis.run import KernelAnalysis, RunAnalysis
from harness.analysis.savings import savings
from harness.errors import InputError
from harness.importers.ncu.metrics import METRICS
from harness.model.run import Origin, Run
from harness.report import wording
from harness.report.brief.fitting import Brief, Entry, Section, alert, notes, within
from harness.report.view import Correctness, Link
from harness.report.views.findings import finding_view, gaps, plain_finding_view
from harness.report.views.kernels import kernel_facts, ranked
from harness.report.views.step import operator_groups
from harness.report.views.summary import summarize
from harness.report.views.variants import (
    has_no_fitting_roof,
    metric_text,
    spread,
    untried_checks,
    variant_bound,
)

NAMES_SHOWN = 8  # of the kernels to choose from, in an error
STALLS_SHOWN = 4  # the rest are a few percent


def run_brief(analysis: RunAnalysis, folder: Path | None = None) -> Brief:
    """`folder` holds the run, for who wants to ask more of it."""
    run, summary = analysis.run, summarize(analysis)
    times = (_variant(analysis, rung) for rung in _rungs(analysis))
    entries = [
        *alerts(analysis),
        *(
            times
            if _is_ladder(run)
            else _operators(analysis) or (_kernel(analysis, kernel) for kernel in ranked(analysis))
        ),
        *_findings(analysis),
        *notes(
            [
                *run.notes,
                *untried_checks(analysis),
                *(f"{gap.text} {gap.command}".strip() for gap in gaps(analysis)),
            ]
        ),
    ]
    verdict = " ".join(filter(None, (summary.headline, "" if run.has_wrong_variant else summary.advice)))
    ok = False if run.has_wrong_variant else True if summary.correct.value == Correctness.YES else None
    return Brief(verdict, ok, entries, about(run), {"origin": run.origin, "run": folder and str(folder)})


def runs_entries(analyses: Mapping[str, RunAnalysis]) -> list[Entry]:
    """Of each run: all that is wrong, the best variant, and its first finding."""
    entries = []
    for where, analysis in analyses.items():
        best = [_variant(analysis, rung) for rung in _rungs(analysis)[:1]]
        first = [each for each in _findings(analysis) if each.data["variant"] == analysis.ladder.best][:1]
        entries += [within(where, each) for each in (*alerts(analysis), *best, *first)]
    return [*entries, *notes(note for analysis in analyses.values() for note in analysis.run.notes)]


def kernel_brief(analysis: RunAnalysis, wanted: str) -> Brief:
    """`wanted` is a kernel's number, or its name or variant, or a part of those. The longest that fits is meant."""
    kernel, run = _chosen(analysis, wanted), analysis.run
    label, diagnosis = wording.kernel_label(analysis, kernel), kernel.diagnosis
    variant = next((each for each in run.variants if each.name == kernel.kernel.variant), None)
    facts: list[tuple[str, str, object]] = [
        (fact.label, fact.value, fact.value) for fact in kernel_facts(kernel)
    ]
    stalls = sorted((kernel.counters.stalls or {}).items(), key=lambda pair: -pair[1])[:STALLS_SHOWN]
    facts += [(f"stall_{reason}", units.number(warps), warps) for reason, warps in stalls]
    facts += [
        (name, metric_text(value, metric.unit), value)
        for name, metric in METRICS.items()
        if (value := getattr(kernel.counters, name))
    ]
    unevaluated = ", ".join(each.cause for each in diagnosis.not_evaluated) if diagnosis else ""
    entries = [
        *alerts(analysis, variant.name if variant else None),
        _kernel(analysis, kernel),
        *(Entry(Section.FACTS, f"{name}: {text}", {name: value}) for name, text, value in facts),
        *(finding_entry(each, label, run, kernel, evidence=True) for each in kernel.findings),
        *notes([*[f"Not evaluated, for lack of counters: {unevaluated}."] * bool(unevaluated), *run.notes]),
    ]
    verdict = f"{label}. {diagnosis.summary() if diagnosis else 'It was not run.'}"
    ok = (False if variant.failure else variant.correct) if variant else None
    return Brief(verdict, ok, entries, about(run), {"origin": run.origin})


def about(run: Run) -> str:
    subject = ", ".join(filter(None, (wording.title(run), wording.problem(run), wording.cache(run))))
    return f"{units.shortened(subject, 2 * wording.NAME_CHARACTERS)}. {wording.origin(run)}"


def alerts(analysis: RunAnalysis, variant: str | None = None) -> Iterator[Entry]:
    for rung in (each for each in analysis.ladder.rungs if variant in (None, each.variant.name)):
        own = rung.variant
        if own.faults:
            yield alert(Section.PROBLEMS, own.name, "wrong", " ".join(fault.message for fault in own.faults))
        if own.failure:
            yield alert(Section.PROBLEMS, own.name, "failed", own.failure)
        yield from (
            alert(Section.WARNINGS, own.name, each.kind, each.message) for each in rung.warnings or ()
        )
        if own.skipped:
            yield alert(Section.WARNINGS, own.name, "skipped", f"It {own.skipped}.")
    for kernel in analysis.kernels:
        if (kernel.obstacles or kernel.unpriced_warnings) and variant in (None, kernel.kernel.variant):
            label = wording.kernel_label(analysis, kernel)
            if kernel.obstacles:
                yield alert(Section.PROBLEMS, label, "cannot launch", " ".join(kernel.obstacles))
            for each in kernel.unpriced_warnings:
                yield alert(Section.WARNINGS, label, each.cause, f"{each.message} {each.change}")
    if (conditions := analysis.run.provenance.conditions) and conditions.shared_gpu:
        yield alert(Section.WARNINGS, "", "shared GPU", "Another process used the GPU, so times may be off.")


def finding_entry(
    finding: Finding,
    subject: str,
    run: Run,
    kernel: KernelAnalysis | None = None,
    *,
    evidence: bool = False,
    saving: str = "",
) -> Entry:
    view = plain_finding_view(finding, Link(subject), run)
    reasons = [each.value for each in view.evidence] * evidence
    lines = [f"  {each.place.text}  {each.code}".rstrip() for each in view.lines]
    heading = f"{subject}: {view.title} ({view.cause}), about {view.gain} ({view.gain_range})"
    heading += f"; {saving}" if saving else ""
    data = {
        "subject": subject,
        "variant": kernel and kernel.kernel.variant,
        "kernel": kernel and kernel.index,
        "cause": finding.cause,
        "speedup": finding.speedup,
        "lines": finding.lines[: len(lines)],
        "change": finding.change,
        **({"evidence": reasons} if evidence else {}),
    }
    text = "\n".join([heading, *(f"  {each}" for each in reasons), *lines, f"  Change: {finding.change}"])
    return Entry(Section.FINDINGS, text, data)


def _is_ladder(run: Run) -> bool:
    return bool(run.variants) and run.origin is not Origin.STATIC


def _rungs(analysis: RunAnalysis) -> list[Rung]:
    """The correct ones, with the best first and then the fastest."""
    timed = [each for each in analysis.ladder.rungs if each.status is VariantStatus.CORRECT]
    return sorted(
        timed,
        key=lambda each: (
            each.variant.name != analysis.ladder.best,
            each.variant.timing.typical_ns if each.variant.timing else 0,
        ),
    )


def _findings(analysis: RunAnalysis) -> list[Entry]:
    """The faster a variant, the more its findings matter. A library's are not the user's to fix."""
    order = {
        rung.variant.name: place for place, rung in enumerate(_rungs(analysis)) if not rung.variant.library
    }
    entries = []
    for saving in sorted(savings(analysis), key=lambda each: order.get(each.variant or "", 0)):
        if saving.variant is None or saving.variant in order:
            kernel = saving.subject if isinstance(saving.subject, KernelAnalysis) else None
            view = finding_view(analysis, saving)
            entry = finding_entry(saving.finding, view.subject.text, analysis.run, kernel, saving=view.saving)
            more = {"variant": saving.variant, "saved_ns": saving.saved_ns}
            entries.append(replace(entry, data={**entry.data, **more}))
    return entries


def _variant(analysis: RunAnalysis, rung: Rung) -> Entry:
    variant, timing, bound = rung.variant, rung.variant.timing, variant_bound(analysis, rung)
    speedup = rung.speedup.value if rung.speedup else None
    share = None if has_no_fitting_roof(analysis, rung) else rung.roof_fraction
    parts = [
        timing
        and " ".join(filter(None, (units.duration(timing.typical_ns), spread(timing), f"({timing.clock})"))),
        speedup
        and variant.name != analysis.ladder.baseline
        and f"{units.times(speedup)} {analysis.ladder.baseline}",
        share and f"{units.percent(share)} of the roof",
        bound is not Bound.UNKNOWN and f"bound: {wording.bound(bound)}",
    ]
    data = {
        "name": variant.name,
        "median_ns": timing and timing.typical_ns,
        "clock": timing and timing.clock,
        "speedup": speedup,
        "roof_fraction": share,
        "bound": bound,
    }
    name = variant.name + " (library)" * variant.library
    return Entry(Section.TIMES, f"{name}: {', '.join(each for each in parts if isinstance(each, str))}", data)


def _operators(analysis: RunAnalysis) -> list[Entry]:
    entries = []
    for group in operator_groups(analysis.step) if analysis.step else ():
        data = {
            "operator": group.number,
            "name": group.first.name,
            "calls": group.calls,
            "gpu_ns": group.gpu_ns,
        }
        text = (
            f"operator {group.number}, {group.name} {group.operands}: {units.duration(group.gpu_ns)} a step"
        )
        entries.append(Entry(Section.TIMES, text, data | {"roof_fraction": group.roof_fraction}))
    return entries


def _kernel(analysis: RunAnalysis, kernel: KernelAnalysis) -> Entry:
    own, label = kernel.kernel, wording.kernel_label(analysis, kernel)
    data: dict[str, object] = {"name": label, "kernel": kernel.index}
    if analysis.run.origin is Origin.STATIC:
        resources, occupancy = own.resources, kernel.occupancy.fraction if kernel.occupancy else None
        data |= {
            "registers": resources.registers,
            "spill_bytes": resources.spill_bytes,
            "occupancy": occupancy,
        }
        text = (
            f"{units.number(resources.registers)} registers, {units.chip_size(resources.spill_bytes)} spilled, "
            f"occupancy {units.percent(occupancy)}"
        )
    else:
        time_ns, clock = (own.timing.typical_ns, own.timing.clock) if own.timing else (None, None)
        data |= {"launches": own.launches, "median_ns": time_ns, "clock": clock, "bound": kernel.bound}
        text = f"{units.number(own.launches)} × {units.duration(time_ns)}" + f" ({clock})" * bool(clock)
        text += f", bound: {wording.bound(kernel.bound)}" * (kernel.bound is not Bound.UNKNOWN)
    return Entry(Section.TIMES, f"#{kernel.index} {label}: {text}", data)


def _chosen(analysis: RunAnalysis, wanted: str) -> KernelAnalysis:
    kernels = sorted(analysis.kernels, key=lambda each: -(each.total_ns or 0))
    labels = {each: wording.kernel_label(analysis, each) for each in kernels[:NAMES_SHOWN]}
    tests = (
        lambda each: wanted == each.kernel.variant,
        lambda each: wanted.removeprefix("#") == str(each.index),
        lambda each: wanted in (each.kernel.name, wording.kernel_label(analysis, each)),
        lambda each: wanted in f"{each.kernel.variant or ''}: {each.kernel.name}",
    )
    if found := next((each for test in tests for each in kernels if test(each)), None):
        return found
    known = "; ".join(f"#{each.index} {label}" for each, label in labels.items()) or "none"
    raise InputError(f"--kernel: nothing is called {wanted!r}. The longest kernels: {known}.")
