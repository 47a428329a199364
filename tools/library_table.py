"""Writes the table in docs/kernels.md from the shipped recordings: `python -m tools.library_table`."""

import re
from pathlib import Path

from benchmarks.scorecard_ladders import recorded_analysis
from harness.analysis import units
from harness.analysis.findings import Bound
from harness.analysis.ladder import Ratio, Rung
from harness.analysis.run import RunAnalysis
from harness.model.timing import Clock
from harness.report import wording
from harness.report.views.variants import variant_bound

PAGE = Path(__file__).resolve().parent.parent / "docs" / "kernels.md"
LADDERS = (
    *("copy", "transpose", "reduce", "histogram", "divergence", "spill", "waves", "math"),
    *("softmax", "layernorm", "fusion", "sgemm", "hgemm", "hgemm@awkward", "splitk", "conv"),
    *("fp8gemm", "fp8gemm@blocks", "attention", "attention@causal", "attention@narrow"),
    *("gemv4", "gemv4@fp4", "decode", "rmsnorm", "spmv"),
    *("graphs", "streams", "amp"),
)
COLUMNS = (
    *("Workload", "First rung", "Best rung", "Its time", "Speedup"),
    *("Against the library", "Kernels alone", "Of the roof"),
)
TABLE = re.compile(r"\| Workload \| First rung .*\n(\|.*\n)*")
NO_ROOF = {Bound.LAUNCH: "bound by launches", Bound.TRANSFER: "bound by host copies"}


def row(name: str, analysis: RunAnalysis) -> str:
    ladder = analysis.ladder
    best = ladder.rung(ladder.best)
    assert best and best.variant.timing
    cells = (
        ", ".join(f"`{part}`" for part in name.split("@")),
        f"`{ladder.baseline}`",
        f"`{ladder.best}`",
        units.duration(best.variant.timing.typical_ns),
        _ratio(best.speedup),
        _ratio(best.against_library),
        _kernels_alone(ladder.rung(ladder.library), best),
        NO_ROOF.get(variant_bound(analysis, best)) or _share(analysis, best),
    )
    return f"| {' | '.join(cells)} |\n"


def _ratio(ratio: Ratio | None) -> str:
    if ratio is None:
        return units.UNKNOWN
    return f"{units.figures(ratio.value)}×{'†' if ratio.clock is Clock.HOST else ''}"


def _kernels_alone(library: Rung | None, best: Rung) -> str:
    if not (library and library.variant.kernel_timing and best.variant.kernel_timing):
        return units.UNKNOWN
    return (
        f"{units.figures(library.variant.kernel_timing.typical_ns / best.variant.kernel_timing.typical_ns)}×"
    )


def _share(analysis: RunAnalysis, best: Rung) -> str:
    share = best.share
    roof = analysis.roofline.roof(share.limit) if share else None
    if not (share and roof):
        return units.UNKNOWN
    whole = f"{wording.limit_name(share.limit)}'s {wording.rate(share.limit, roof.rate)}"
    return f"{units.percent(share.least_ns / share.duration_ns)} of {whole}"


def updated(page: str) -> str:
    rows = (row(name, analysis) for name in LADDERS if (analysis := recorded_analysis(name)))
    table = "".join([f"| {' | '.join(COLUMNS)} |\n", "|---" * len(COLUMNS) + "|\n", *rows])
    return TABLE.sub(lambda _: table, page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
