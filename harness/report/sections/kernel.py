"""Everything that a page shows of each kernel."""

import itertools
from dataclasses import dataclass

from harness.analysis import units
from harness.analysis.findings import Bound
from harness.analysis.run import KernelAnalysis, RunAnalysis
from harness.analysis.savings import savings
from harness.model.hardware.architectures import SCHEDULERS_PER_SM
from harness.model.kernel import SourceLine
from harness.report import wording
from harness.report.sections.activity import stalls_panel, units_panel, warps_panel
from harness.report.sections.memory import memory_panel
from harness.report.sections.occupancy import occupancy_panel, waves_panel
from harness.report.sections.source import PageAllowance, SourceView, source_view
from harness.report.view import Fact, Panel
from harness.report.views.kernels import kernel_facts, ranked

SYMBOL_CHARACTERS = 400


@dataclass(frozen=True)
class KernelView:
    kernel: KernelAnalysis
    anchor: str
    label: str
    brief: str
    opened: bool
    summary: str
    facts: tuple[Fact, ...]
    columns: tuple[tuple[Panel, ...], ...]  # those with something to show
    occupancy: Panel | None
    missing: tuple[Panel, ...]
    source: SourceView | None


@dataclass(frozen=True)
class KernelSection:
    views: tuple[KernelView, ...]
    note: str

    def link(self, kernel: KernelAnalysis, line: SourceLine | None) -> str:
        view = next((view for view in self.views if view.kernel is kernel), None)
        if view is None:
            return ""
        anchor = (view.source and view.source.anchor(line)) if line else view.anchor
        return f"#{anchor}" if anchor else ""


def kernel_section(analysis: RunAnalysis, most: int, budget: PageAllowance) -> KernelSection:
    """`budget` is shared among the `most` kernels that matter most."""
    leading = [kernel for one in analysis.run.variants for kernel in analysis.kernels_of(one.name)[:1]]
    blamed = [saving.subject for saving in savings(analysis) if isinstance(saving.subject, KernelAnalysis)]
    best = analysis.kernels_of(analysis.ladder.best)[:1] if analysis.ladder.best else []
    chosen = list(dict.fromkeys([*best, *leading, *blamed, *ranked(analysis)]))[:most]
    listed = max(1, sum(bool(kernel.kernel.instructions) for kernel in chosen))
    each = PageAllowance(budget.lines // listed, budget.instructions // listed)
    views = tuple(
        _view(analysis, kernel, each, kernel is chosen[0]) for kernel in ranked(analysis) if kernel in chosen
    )
    left_out = len(analysis.kernels) - len(views)
    return KernelSection(
        views, f"Details of {units.plural(left_out, 'more kernel')} are in --json." if left_out else ""
    )


def _view(analysis: RunAnalysis, kernel: KernelAnalysis, budget: PageAllowance, opened: bool) -> KernelView:
    own, counters, warps = kernel.kernel, kernel.kernel.counters, analysis.device.max_warps_per_sm
    occupancy, waves = occupancy_panel(kernel), waves_panel(kernel)
    columns: list[list[Panel]] = [[waves]]
    absent = [Panel("Units, stalls, memory and source lines", "No counters were collected for this kernel.")]
    if counters:
        slots = warps / SCHEDULERS_PER_SM if warps else None
        columns = [
            [units_panel(counters), memory_panel(analysis, kernel)],
            [stalls_panel(counters), warps_panel(counters, slots), waves],
        ]
        absent = []
    panels = [*itertools.chain(*columns), occupancy]
    empty = [panel for panel in panels if not panel.bars and not panel.drawings]
    filled = [tuple(panel for panel in column if panel not in empty) for column in columns]
    brief = [units.duration(own.timing.typical_ns)] if own.timing else []
    brief += [wording.bound(kernel.bound)] if kernel.bound is not Bound.UNKNOWN else []
    name = Fact("Name", units.shortened(own.name, SYMBOL_CHARACTERS))
    names = [name] if len(own.name) > wording.NAME_CHARACTERS else []
    return KernelView(
        kernel=kernel,
        anchor=wording.kernel_anchor(kernel),
        label=wording.kernel_label(analysis, kernel),
        brief=" · ".join(brief),
        opened=opened,
        summary=kernel.diagnosis.summary() if kernel.diagnosis and counters else "",
        facts=(*names, *_work(kernel), *kernel_facts(kernel)),
        columns=tuple(filter(None, filled)),
        occupancy=None if occupancy in empty else occupancy,
        missing=(*empty, *absent),
        source=source_view(kernel, analysis.run.sources, budget) if counters or own.instructions else None,
    )


def _work(kernel: KernelAnalysis) -> list[Fact]:
    place = kernel.placement
    if place is None:
        return []
    found = []
    if place.flops and place.precision:
        rate, precision = units.flop_rate(place.flops_per_second), wording.limit_name(place.precision)
        found.append(Fact("Arithmetic", f"{units.flops(place.flops)} at {rate}, mostly {precision}"))
    if place.share and place.share.fraction is not None:
        share, counters = place.share, kernel.kernel.counters
        clock = f" and {units.frequency(counters.sm_clock_hz)}" if counters and counters.sm_clock_hz else ""
        text = (
            f"{units.percent(share.fraction)} of {wording.limit_name(share.limit)}, "
            f"by counted work at ncu's {units.duration(place.duration_ns)}{clock}"
        )
        found.append(Fact("Roofline", text, share.note or ""))
    return found
