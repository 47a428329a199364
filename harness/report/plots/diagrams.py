"""Two pictures without axes: waves on a grid of SMs, and bytes flowing through the memory system."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis import units
from harness.model.hardware.occupancy import Waves
from harness.report.plots.chart import Drawing, Stroke
from harness.report.plots.labels import LINE_PX, Label

WIDTH = 400
SMS_PER_ROW = 33
BOX_PX, LINK_PX, WIDEST_BAND_PX = 26, 56, 44
SHARED_LEFT = 215


@dataclass(frozen=True)
class Stage:
    """A level of memory, and what passed between it and the level above."""

    name: str
    moved_bytes: float | None
    least_bytes: float | None
    lines: tuple[str, ...]


def wave_grid(waves: Waves, sm_count: int) -> Drawing:
    """A square per SM, filled by the share of its block slots in use. Blocks are dealt out in turn."""
    full = waves.blocks // waves.blocks_per_wave
    rounds = [(f"Waves 1 to {full:,}" if full > 1 else "Wave 1", waves.blocks_per_wave)] if full else []
    rounds += [(f"Wave {full + 1:,}", waves.tail_blocks)] if waves.tail_blocks else []
    pitch, rows = WIDTH // SMS_PER_ROW, math.ceil(sm_count / SMS_PER_ROW)
    across = math.ceil(sm_count / rows)
    slots, top = waves.blocks_per_wave // sm_count, 0
    idle, busy, labels = [], [], []
    for name, blocks in rounds:
        text = f"{name}: {units.plural(blocks, 'block')} on {min(blocks, sm_count)} of {sm_count} SMs"
        labels.append(Label(0, top + LINE_PX / 2, text, "start"))
        top += LINE_PX + 4
        for sm in range(sm_count):
            x, y = sm % across * pitch, top + sm // across * pitch
            held = blocks // sm_count + (sm < blocks % sm_count)
            height = max(1, round((pitch - 2) * held / slots)) if held else 0
            if held < slots:
                idle.append(_rectangle(x, y, pitch - 2, pitch - 2))
            if held:
                busy.append(_rectangle(x, y + pitch - 2 - height, pitch - 2, height))
        top += rows * pitch + 10
    strokes = Stroke("".join(idle), "solid idle"), Stroke("".join(busy), "solid series0")
    return Drawing(WIDTH, top - 10, "; ".join(label.text for label in labels), strokes, tuple(labels))


def memory_flow(stages: Sequence[Stage], shared: Stage | None) -> Drawing:
    """A band is as wide as its bytes, and its dark core as wide as the least that would do."""
    placed = [(stage, 0, row) for row, stage in enumerate(stages)]
    placed += [(shared, SHARED_LEFT, 0)] if shared else []
    most = max(stage.moved_bytes or 0 for stage, _, _ in placed) or 1
    strokes = [Stroke(_rectangle(0, 0, WIDTH if shared else WIDTH - SHARED_LEFT, BOX_PX), "solid idle")]
    labels = [Label(10, BOX_PX / 2, "Threads", "start boxed")]
    for stage, left, row in placed:
        top = BOX_PX + row * (BOX_PX + LINK_PX)
        least = min(stage.least_bytes or 0, stage.moved_bytes or 0)
        for count, style in ((stage.moved_bytes, "solid series0 faint"), (least, "solid series0")):
            if count:
                band = max(1, round(WIDEST_BAND_PX * count / most))
                x = left + 8 + (WIDEST_BAND_PX - band) / 2
                strokes.append(Stroke(_rectangle(x, top, band, LINK_PX), style))
        first = top + (LINK_PX - LINE_PX * (len(stage.lines) - 1)) / 2
        for index, text in enumerate(stage.lines):
            style = "start quiet" if index else "start"
            labels.append(Label(left + WIDEST_BAND_PX + 16, first + index * LINE_PX, text, style))
        strokes.append(Stroke(_rectangle(left, top + LINK_PX, WIDTH - SHARED_LEFT, BOX_PX), "solid idle"))
        labels.append(Label(left + 10, top + LINK_PX + BOX_PX / 2, stage.name, "start boxed"))
    description = "; ".join(f"{stage.name}: {', '.join(stage.lines)}" for stage, _, _ in placed)
    return Drawing(
        WIDTH, BOX_PX + len(stages) * (BOX_PX + LINK_PX), description, tuple(strokes), tuple(labels)
    )


def _rectangle(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:g} {y:g}h{width:g}v{height:g}h{-width:g}z"
