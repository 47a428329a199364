"""The roofline's tables: measured roofs beside the data sheet, and counted work beside useful work."""

from dataclasses import dataclass

from harness.analysis import units
from harness.analysis.counter_changes import summed_bytes
from harness.analysis.roofline import Limit
from harness.analysis.run import RunAnalysis
from harness.analysis.traffic import product, total
from harness.model.device import Level, Precision
from harness.report import wording
from harness.report.view import Cell, Column, Table, table_of

ROOF_COLUMNS = [
    Column("Roof"),
    Column("Measured", numeric=True),
    Column("Data sheet, dense", numeric=True),
    Column("Ridge", numeric=True),
]
WORK_COLUMNS = [
    Column("Variant"),
    *(Column(title, numeric=True) for title in ("FLOPs", "DRAM", "L2", "L1 and shared")),
]


@dataclass(frozen=True)
class CountedWork:
    """Of one call of a variant. A level that some kernel lacks is left out."""

    flops: float | None
    moved_bytes: dict[Level, float]


def precisions_used(analysis: RunAnalysis) -> list[Precision]:
    """Those with a known ceiling that the run's work is held against; else FP32, for scale."""
    run = analysis.run
    used = {kernel.placement.precision for kernel in analysis.kernels if kernel.placement}
    used |= {one.precision for one in analysis.step.operators if one.flops} if analysis.step else set()
    if run.problem and run.problem.useful_flops:
        used |= {run.problem.precision, *(variant.precision for variant in run.variants)}
    wanted = used - {None} or {Precision.FP32}
    return [precision for precision in analysis.roofline.ceilings if precision in wanted]


def roof_table(analysis: RunAnalysis, precisions: list[Precision]) -> Table | None:
    roofline, rows = analysis.roofline, []
    limits: list[Limit] = [*roofline.slopes, *precisions]
    for limit in limits:
        if roof := roofline.roof(limit):
            ridge = roofline.ridge(limit) if isinstance(limit, Precision) else None
            measured = Cell(_at_clock(limit, roof.measured, roof.measured_clock_hz), roof.method or "")
            promised = Cell(_at_clock(limit, roof.data_sheet, roof.data_sheet_clock_hz))
            turning = Cell(f"{units.figures(ridge)} FLOP/B" if ridge else units.UNKNOWN)
            rows.append([Cell(wording.limit_name(limit)), measured, promised, turning])
    notes = (
        [] if analysis.run.roofs else ["No roofs were measured in this run, and L2 has no data-sheet figure."]
    )
    reached = [
        f"{units.flop_rate(rate)} in {precision.operands}"
        for precision in precisions
        if (rate := roofline.ceilings[precision].in_practice)
    ]
    if reached:
        notes.append(f"In practice, cuBLAS reaches {units.listed(reached)}.")
    return table_of(ROOF_COLUMNS, rows, notes, units.UNKNOWN) if rows else None


def _at_clock(limit: Limit, rate: float | None, clock_hz: float | None) -> str:
    clocked = rate and clock_hz and limit is not Level.DRAM
    return wording.rate(limit, rate) + (f" at {units.frequency(clock_hz)}" if clocked else "")


def counted_work(analysis: RunAnalysis, variant: str) -> CountedWork:
    kernels = analysis.kernels_of(variant)
    flops = [product(kernel.total_flops, kernel.kernel.launches or 1) for kernel in kernels]
    launched = [kernel.kernel for kernel in kernels]
    levels = {level: count for level in Level if (count := summed_bytes(launched, level)) is not None}
    return CountedWork(total(*flops) if flops else None, levels)


def work_table(analysis: RunAnalysis) -> Table | None:
    problem = analysis.run.problem
    if problem is None:
        return None
    rows, without_flops = [], False
    for variant in analysis.run.variants:
        work = counted_work(analysis, variant.name)
        cells = [_against(units.flops(work.flops), work.flops, problem.useful_flops)]
        if not work.flops and not problem.useful_flops:
            cells = [Cell(units.UNKNOWN)]
        for level in Level:
            moved = work.moved_bytes.get(level)
            cells.append(_against(units.size(moved), moved, problem.least_bytes))
        without_flops |= work.flops == 0 and bool(problem.useful_flops)
        if work.moved_bytes or work.flops or (work.flops == 0 and problem.useful_flops):
            rows.append([Cell(variant.name), *cells])
    if not rows:
        return None
    needed = f"{units.flops(problem.useful_flops)} and " if problem.useful_flops else ""
    note = (
        f"Work that ncu counted, as a multiple of the {needed}{units.size(problem.least_bytes)} that the "
        "problem needs. DRAM can be under 1×, since writes may still be in L2 when a kernel ends."
    )
    if without_flops:
        note += " Arithmetic that atomics do is not counted."
    return table_of(WORK_COLUMNS, rows, [note], units.UNKNOWN)


def _against(text: str, counted: float | None, needed: float) -> Cell:
    return Cell(units.times(counted / needed), text) if counted is not None and needed else Cell(text)
