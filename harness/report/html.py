"""The page of one run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.analysis import units
from harness.analysis.run import RunAnalysis, analyze_run
from harness.analysis.savings import savings
from harness.model.history import HistoryEntry
from harness.model.run import Origin, Run
from harness.report import wording
from harness.report.index import index_entry
from harness.report.page import Download, Heading, download, render
from harness.report.plots.chart import Figure
from harness.report.sections.kernel import KernelSection, kernel_section
from harness.report.sections.method import method_facts, repeat_command
from harness.report.sections.roofline import RooflineSection, roofline_section
from harness.report.sections.samples import sample_panels
from harness.report.sections.source import PageAllowance
from harness.report.sections.step import StepSection, step_section
from harness.report.sections.timeline import TimelineSection, timeline_section
from harness.report.view import Fact, Link, Panel, Table, Tone
from harness.report.views.findings import FindingView, Gap, clue_views, finding_view, gaps
from harness.report.views.history import history_figure
from harness.report.views.kernels import kernel_table
from harness.report.views.metrics import metric_table, metrics_csv
from harness.report.views.summary import Summary, summarize
from harness.report.views.variants import ladder_table, problems


@dataclass(frozen=True)
class Limits:
    """What a page holds at most. Whatever is left out is named, and is in the JSON."""

    kernels_listed: int
    kernels_detailed: int
    findings: int
    source: PageAllowance
    spans: int


# A kernel's panels take about 15 kB, a source line 230 bytes, an instruction 60 and a span 130 with its
# export. These keep a workload's page under 1 MB and any other under 3 MB.
WORKLOAD_LIMITS = Limits(100, 16, 40, PageAllowance(lines=750, instructions=1600), spans=1000)
PROGRAM_LIMITS = Limits(200, 40, 60, PageAllowance(lines=2400, instructions=8000), spans=6000)


@dataclass(frozen=True)
class RunPage:
    summary: Summary
    notes: tuple[str, ...]
    step: StepSection | None
    ladder: Table | None
    problems: tuple[Fact, ...]
    roofline: RooflineSection
    findings: tuple[FindingView, ...]
    findings_note: str
    gaps: tuple[Gap, ...]
    kernel_table: Table | None
    kernels: KernelSection
    timeline: TimelineSection
    samples: tuple[Panel, ...]
    metrics: Table | None
    metrics_file: Download
    method: tuple[Fact, ...]
    command: str
    history: Figure | None = None


def run_html(run: Run) -> str:
    return analysis_html(analyze_run(run))


def analysis_html(analysis: RunAnalysis, history: Sequence[HistoryEntry] = ()) -> str:
    heading, page = _heading(analysis), run_page(analysis)
    if analysis.run.origin is Origin.STATIC:
        return render("static.html", replace(heading, contents=()), page)
    return render("run.html", heading, replace(page, history=history_figure(history, analysis.run)))


def run_page(analysis: RunAnalysis) -> RunPage:
    run = analysis.run
    limits = WORKLOAD_LIMITS if run.variants else PROGRAM_LIMITS
    kernels = kernel_section(analysis, limits.kernels_detailed, limits.source)
    detailed = [view.kernel for view in kernels.views]
    counted = [kernel for kernel in detailed if kernel.kernel.counters]
    findings = [finding_view(analysis, saving, kernels.link) for saving in savings(analysis)]
    findings += clue_views(analysis, kernels.link)
    left_out = len(findings) - limits.findings
    # Of one kernel, or of one for each variant, a table would repeat what stands above it.
    repeats = all(len(analysis.kernels_of(kernel.kernel.variant)) == 1 for kernel in analysis.kernels)
    repeats = not analysis.kernels or (repeats and run.origin is not Origin.STATIC)
    csv = metrics_csv(analysis, counted).encode(errors="replace")
    return RunPage(
        summary=summarize(analysis, kernels.link),
        notes=run.notes,
        step=step_section(analysis.step) if analysis.step and _has_step(analysis) else None,
        ladder=ladder_table(analysis, kernels.link) if run.variants else None,
        problems=problems(analysis),
        roofline=roofline_section(analysis),
        findings=tuple(findings[: limits.findings]),
        findings_note=f"{units.plural(left_out, 'more finding')}: see --json." if left_out > 0 else "",
        gaps=gaps(analysis),
        kernel_table=None if repeats else kernel_table(analysis, limits.kernels_listed, detailed),
        kernels=kernels,
        timeline=timeline_section(analysis, limits.spans),
        samples=sample_panels(analysis),
        metrics=metric_table(analysis, counted),
        metrics_file=download("Download as CSV", "metrics.csv", "text/csv", csv),
        method=method_facts(analysis),
        command=repeat_command(analysis),
    )


def _has_step(analysis: RunAnalysis) -> bool:
    return bool(analysis.pytorch_step or (analysis.step and analysis.step.repeats))


def _heading(analysis: RunAnalysis) -> Heading:
    run = analysis.run
    sections = ["Variants"] if run.variants else ["Step"] * _has_step(analysis)
    sections += ["Roofline", "Findings", "Kernels", "Timeline", "Samples", "Metrics", "Method"]
    description = run.problem.description if run.problem else ""
    conditions = " · ".join(filter(None, (wording.problem(run), wording.cache(run))))
    return Heading(
        wording.title(run),
        f"{description}\n{conditions}".strip(),
        wording.origin(run),
        Tone.WARN if run.origin in (Origin.RECORDED, Origin.STATIC) else Tone.QUIET,
        tuple(Link(section, f"#{section.lower()}") for section in sections),
        (index_entry(analysis),),
    )
