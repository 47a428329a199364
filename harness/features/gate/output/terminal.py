"""A comparison for the terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from harness.features.gate.output import wording
from harness.features.gate.verdict.comparison import GateResult
from harness.report.terminal import STYLES, table, text


def terminal_comparison(result: GateResult) -> RenderableType:
    parts: list[RenderableType] = []
    for run in result.runs:
        parts += [text(wording.title(run), "bold"), *table(wording.table(result, run))]
        # Names that share an explanation, as all the unchanged ones do, share a line.
        explained: dict[tuple[str, str], list[str]] = {}
        for comparison in run.comparisons:
            if explanation := wording.explanation(comparison):
                status = result.status_of(comparison)
                style = STYLES[wording.TONES[status]] if status else "dim"
                explained.setdefault((explanation, style), []).append(comparison.name)
        parts += [
            text(f"{wording.first_few(names)}: ", style) + text(said)
            for (said, style), names in explained.items()
        ]
        parts += [*(text(f"Note: {note}", "yellow") for note in wording.notes(run)), Text()]
    parts += [text(f"Note: {note}", "yellow") for note in result.notes]
    parts += map(text, wording.coverage(result))
    return Group(*parts, text(wording.headline(result), f"bold {STYLES[wording.TONES[result.status]]}"))
