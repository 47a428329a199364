"""What stands on the roofline: a workload's variants by useful work, or kernels by counted work."""

from dataclasses import dataclass

from harness.analysis import units
from harness.analysis.ladder import VariantStatus, least_traffic
from harness.analysis.run import RunAnalysis
from harness.analysis.timeline.step.analysis import StepAnalysis
from harness.model.device import Level
from harness.model.hardware.architectures import SECTOR_BYTES
from harness.model.problem import Problem
from harness.model.run import Origin
from harness.report import wording
from harness.report.plots.chart import Figure
from harness.report.plots.roofline import Dot, Scene, roofline_figure
from harness.report.view import Table
from harness.report.views.kernels import ranked
from harness.report.views.roofs import counted_work, precisions_used, roof_table, work_table
from harness.report.views.step import operator_groups

KERNELS_PLOTTED = 12


@dataclass(frozen=True)
class RooflineSection:
    figures: tuple[Figure, ...]
    missing: str  # why there is no figure
    roofs: Table | None
    work: Table | None


def roofline_section(analysis: RunAnalysis) -> RooflineSection:
    scenes = roofline_scenes(analysis)
    roofs = roof_table(analysis, list(analysis.roofline.ceilings))
    missing = "" if scenes else _why_none(analysis)
    return RooflineSection(tuple(map(roofline_figure, scenes)), missing, roofs, work_table(analysis))


def roofline_scenes(analysis: RunAnalysis) -> list[Scene]:
    run, scenes = analysis.run, []
    if run.problem and run.variants:
        scenes.append(_ladder_scene(analysis, run.problem))
    if analysis.step:
        scenes.append(_operator_scene(analysis, analysis.step))
    if (
        not run.variants
        or not scenes
        or any(len(analysis.kernels_of(variant.name)) > 1 for variant in run.variants)
    ):
        scenes.append(_kernel_scene(analysis))
    if not run.variants:
        scenes.append(_mover_scene(analysis))
    return [scene for scene in scenes if scene.dots and scene.slopes]


def _ladder_scene(analysis: RunAnalysis, problem: Problem) -> Scene:
    useful = problem.useful_flops or problem.least_bytes
    slopes, traffic = _slopes(analysis), least_traffic(analysis.run, analysis.roofline, analysis.device)
    least_seconds = {
        level: count / slopes[level] for level, count in traffic.items() if count and level in slopes
    }
    source = max(least_seconds, key=least_seconds.__getitem__, default=None)
    dots, assumed = [], []
    for rung in analysis.ladder.rungs:
        variant = rung.variant
        if rung.status is not VariantStatus.CORRECT or not variant.timing or variant.timing.typical_ns <= 0:
            continue
        counted = counted_work(analysis, variant.name).moved_bytes
        moved = {level: count for level, count in counted.items() if count}
        if not moved and source:
            moved = {source: traffic[source]}
            assumed.append(variant.name)
        if useful and moved:
            intensity = {level: useful / count for level, count in moved.items()}
            rate = 1e9 * useful / variant.timing.typical_ns
            dots.append(Dot(variant.name, rate, intensity, not variant.library))
    caption = (
        "Higher is faster, and further right wastes fewer bytes. Each variant has a point per memory level; "
        "the point nearest its own slope shows the busiest level. The line follows the ladder."
    )
    if assumed:
        caption += f" Without counters, the least bytes are assumed for {units.listed(assumed)}."
    if problem.useful_flops:
        caption += _ceiling_sources(analysis)
        titles = "Useful FLOPs per byte moved", "Useful FLOP/s"
        return Scene(slopes, _ceilings(analysis), dots, *titles, units.FLOP_RATE, caption)
    ceilings = {"each byte once": useful / least_seconds[source]} if source else {}
    caption = f"This workload does no arithmetic, so its work is the bytes that it must move. {caption}"
    return Scene(
        slopes, ceilings, dots, "Useful bytes per byte moved", "Useful bytes/s", units.BANDWIDTH, caption
    )


def _kernel_scene(analysis: RunAnalysis) -> Scene:
    dots = []
    for kernel in ranked(analysis):
        place = kernel.placement
        if place and place.flops_per_second:
            intensity = {level: value for level in Level if (value := place.intensity(level))}
            if intensity:
                dots.append(Dot(wording.kernel_label(analysis, kernel), place.flops_per_second, intensity))
    caption = (
        "FLOPs, bytes and time as ncu counted them. Each kernel has a point per memory level; "
        "the point nearest its own slope shows the busiest level."
    )
    if left_out := len(analysis.kernels) - len(dots):
        caption += (
            f" Not drawn here, for having no counted FLOPs or bytes: {units.plural(left_out, 'kernel')}."
        )
    if len(dots) > KERNELS_PLOTTED:
        caption += f" Only {KERNELS_PLOTTED} of the {len(dots)} kernels are drawn, in the table's order."
    caption += _ceiling_sources(analysis)
    titles = "Counted FLOPs per byte moved", "Counted FLOP/s"
    return Scene(
        _slopes(analysis), _ceilings(analysis), dots[:KERNELS_PLOTTED], *titles, units.FLOP_RATE, caption
    )


def _operator_scene(analysis: RunAnalysis, step: StepAnalysis) -> Scene:
    dots = [
        Dot(f"#{group.number} {group.name}", rate, {Level.DRAM: first.flops / first.bytes})
        for group in operator_groups(step)
        if (first := group.first).roof
        and first.flops
        and first.bytes
        and (rate := group.per_second(first.flops))
    ]
    caption = (
        "The longest operators, numbered as in their table. FLOPs and bytes follow from their shapes, with one FLOP "
        f"for each element where there is no product. Copies have none, and are not drawn.{_ceiling_sources(analysis)}"
    )
    slopes = _slopes(analysis)
    slopes.pop(Level.L1, None)
    titles = "FLOPs per byte of operands", "FLOP/s"
    return Scene(slopes, _ceilings(analysis), dots[:KERNELS_PLOTTED], *titles, units.FLOP_RATE, caption)


def _mover_scene(analysis: RunAnalysis) -> Scene:
    """Kernels that do no arithmetic. Their work is the bytes that their accesses would take if coalesced."""
    dots = []
    for kernel in ranked(analysis):
        place, counters = kernel.placement, kernel.kernel.counters
        if place and place.flops == 0 and counters and counters.ideal_global_sectors:
            asked = counters.ideal_global_sectors * SECTOR_BYTES
            if intensity := {level: asked / moved for level, moved in place.moved_bytes.items() if moved}:
                dots.append(
                    Dot(wording.kernel_label(analysis, kernel), 1e9 * asked / place.duration_ns, intensity)
                )
    caption = (
        "The longest kernels without arithmetic. Their work is the bytes that they ask for, "
        "and a point left of 1 shows a level that moves more than that."
    )
    titles = "Bytes asked for per byte moved", "Bytes asked for per second"
    return Scene(_slopes(analysis), {}, dots[:KERNELS_PLOTTED], *titles, units.BANDWIDTH, caption)


def _slopes(analysis: RunAnalysis) -> dict[Level, float]:
    return {level: roof.rate for level, roof in analysis.roofline.slopes.items()}


def _ceilings(analysis: RunAnalysis) -> dict[str, float]:
    names: dict[float, list[str]] = {}
    for precision in precisions_used(analysis):
        names.setdefault(analysis.roofline.ceilings[precision].rate, []).append(wording.limit_name(precision))
    return {", ".join(group): rate for rate, group in sorted(names.items(), reverse=True)}


def _ceiling_sources(analysis: RunAnalysis) -> str:
    ceilings = analysis.roofline.ceilings
    roofs = [wording.roof(precision, ceilings[precision]) for precision in precisions_used(analysis)]
    return f" Ceilings: {'; '.join(roofs)}." if roofs else ""


def _why_none(analysis: RunAnalysis) -> str:
    if analysis.run.origin is Origin.STATIC:
        return "Nothing was measured, so there is no point to place."
    if not analysis.roofline.slopes:
        return "The roofs of this GPU are not known. Name it with --gpu."
    if analysis.run.variants:
        return "No variant is both correct and timed, with useful work stated."
    return "No kernel here has both counted FLOPs and counted bytes, which a point needs."
