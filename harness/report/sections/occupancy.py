"""Occupancy as each resource varies, and the waves that the grid falls into."""

from collections.abc import Callable, Sequence

from harness.analysis import units
from harness.analysis.run import KernelAnalysis
from harness.model.hardware.architectures import KIB
from harness.model.hardware.occupancy import (
    Demand,
    Occupancy,
    block_size_curve,
    register_curve,
    shared_memory_curve,
)
from harness.report.plots.axes import Axis, linear_axis
from harness.report.plots.chart import SMALL, Chart, Drawing
from harness.report.plots.diagrams import wave_grid
from harness.report.view import Panel
from harness.report.views.kernels import waves_text

Curve = Callable[[Occupancy], Sequence[Occupancy]]
# Past 1, so that a label fits above a point at 100%.
SHARE_AXIS = Axis("Occupancy", 0, 1.3, ((0, "0%"), (0.5, "50%"), (1, "100%")))
MOST_SMS_DRAWN = 1024  # no GPU has as many, but a file may say so
UNKNOWN = "It takes the GPU's architecture, the launch's shape, its registers and its shared memory."


def occupancy_panel(kernel: KernelAnalysis) -> Panel:
    title, fit = "Occupancy as each resource varies", kernel.occupancy
    if fit is None:
        return Panel(title, UNKNOWN)
    drawings = (
        _curve("Registers per thread", fit, register_curve, lambda demand: demand.registers),
        _curve("Shared memory per block, KiB", fit, shared_memory_curve, lambda one: one.shared_bytes / KIB),
        _curve("Threads per block", fit, block_size_curve, lambda demand: demand.threads),
    )
    note = "The dot is this launch. More occupancy helps only while too few warps are eligible."
    return Panel(title, note, drawings=drawings)


def waves_panel(kernel: KernelAnalysis) -> Panel:
    title, fit, waves = "Waves", kernel.occupancy, kernel.waves
    if waves is None or fit is None:
        return Panel(title, "No block fits on an SM." if kernel.obstacles else UNKNOWN)
    sm_count = waves.blocks_per_wave // fit.blocks_per_sm
    if sm_count > MOST_SMS_DRAWN:
        return Panel(title, waves_text(kernel))
    room = units.plural(fit.blocks_per_sm, "block")
    note = f"A square is an SM, and a full one holds {room}. "
    note += (
        "A nearly empty last wave is a tail." if waves.rounds > 1 else "The SMs with most blocks end last."
    )
    return Panel(title, note, drawings=(wave_grid(waves, sm_count),))


def _curve(title: str, fit: Occupancy, curve: Curve, amount: Callable[[Demand], float]) -> Drawing:
    """Each point of `curve` holds for every amount since the point before."""
    steps: list[tuple[float, float]] = []
    for point in curve(fit):
        if steps and steps[-1][1] == point.fraction:
            steps.pop()
        else:
            steps.append((steps[-1][0] if steps else 0, point.fraction))
        steps.append((amount(point.demand), point.fraction))
    now = amount(fit.demand), fit.fraction
    chart = Chart(
        SMALL, linear_axis(title, 0, max(steps[-1][0], now[0]), lambda tick: f"{tick:g}", 6), SHARE_AXIS
    )
    chart.area_under(steps, "fill series0")
    chart.line(steps, "curve series0")
    chart.marker(now, "")
    share, used = units.percent(fit.fraction), round(now[0], 1)
    chart.label_point(now, f"{share} at {units.tick(used)}")
    return chart.drawing(f"{title}: {share} at {units.number(used)}")
