"""The ladder as a table, and what is wrong with the variants that are not on it."""

from collections.abc import Mapping

from harness.analysis import units
from harness.analysis.counter_changes import CounterChange, moved_counters
from harness.analysis.findings import Bound
from harness.analysis.kernel.time_model.launch import BRIEF_FIXED_SHARE
from harness.analysis.ladder import Ratio, Rung, VariantStatus, slowed_by_tracing, waiting_bytes
from harness.analysis.roofline import Limit
from harness.analysis.run import RunAnalysis
from harness.compile.opcodes import features_of
from harness.importers.ncu.metrics import Feature, MetricUnit
from harness.model.device import Level
from harness.model.timing import Clock, Timing
from harness.model.verdict import CheckKind
from harness.report import wording
from harness.report.view import Cell, Column, Fact, Table, Tone, table_of
from harness.report.views.findings import LineLinks, no_links

CHANGES_SHOWN = 2
LEAST_SPREAD = 0.001  # "±0.0%" would claim too much
SAME_TIME = 0.01  # within this, two times look alike at three figures
FEW_BYTES = 0.005  # of the least bytes, which no percentage shows
RESULTS: Mapping[VariantStatus, Cell] = {
    VariantStatus.CORRECT: Cell("correct", tone=Tone.GOOD),
    VariantStatus.WRONG: Cell("WRONG", tone=Tone.BAD),
    VariantStatus.FAILED: Cell("FAILED", tone=Tone.BAD),
    VariantStatus.SKIPPED: Cell("skipped", tone=Tone.QUIET),
    VariantStatus.NOT_RUN: Cell("not run", tone=Tone.QUIET),
}
# Those that a workload may not allow, or that may cost too much.
OPTIONAL_CHECKS = {
    CheckKind.CHANGED_INPUTS: "with its inputs changed",
    CheckKind.OTHER_VALUES: "on large, tiny and non-finite values",
    CheckKind.OTHER_SIZES: "at another size",
}
COLUMNS = [
    Column("Variant"),
    Column("Result"),
    Column("Time", numeric=True),
    Column("Speedup", numeric=True),
    Column("vs library", numeric=True),
    Column("Of roof", numeric=True),
    Column("Bound"),
    Column("What moved", page_only=True),
]


def ladder_table(analysis: RunAnalysis, links: LineLinks = no_links) -> Table:
    rungs = analysis.ladder.rungs
    longest = max((rung.variant.timing.typical_ns for rung in rungs if rung.variant.timing), default=0)
    rows = [_row(analysis, rung, longest, links) for rung in rungs]
    return table_of(COLUMNS, rows, _notes(analysis), units.UNKNOWN)


def result_cell(rung: Rung) -> Cell:
    if rung.warnings and rung.status is VariantStatus.CORRECT:
        return Cell("warning", "correct on the declared inputs", Tone.WARN)
    return RESULTS[rung.status]


def variant_bound(analysis: RunAnalysis, rung: Rung) -> Bound:
    call = analysis.range_of(rung.variant.name)
    if rung.variant.launch_bound and (call is None or call.idle_ns > BRIEF_FIXED_SHARE * call.duration_ns):
        return Bound.LAUNCH
    if call and call.transfer_ns > max(call.kernel_ns, call.duration_ns / 2):
        return Bound.TRANSFER
    kernels = analysis.kernels_of(rung.variant.name)
    return kernels[0].bound if kernels else Bound.UNKNOWN


def has_no_fitting_roof(analysis: RunAnalysis, rung: Rung) -> bool:
    """Launches or copies set its time, and the GPU's roofs say nothing of those. Or its work is not declared."""
    return variant_bound(analysis, rung) in (Bound.LAUNCH, Bound.TRANSFER) or _lacks_flops(analysis, rung)


def _lacks_flops(analysis: RunAnalysis, rung: Rung) -> bool:
    """As in a draft from a launch, where a product would seem to be far from its roof."""
    problem, kernels = analysis.run.problem, analysis.kernels_of(rung.variant.name)
    opcodes = (opcode for each in kernels if each.kernel.code for opcode in each.kernel.code.opcodes)
    return problem is not None and not problem.useful_flops and Feature.MATRICES in features_of(opcodes)


def step_changes(analysis: RunAnalysis, rung: Rung) -> list[CounterChange]:
    """Against the step before it."""
    steps = analysis.ladder.steps
    # Where copies set the time, no kernel's counter explains it.
    if rung not in steps[1:] or variant_bound(analysis, rung) is Bound.TRANSFER:
        return []
    previous = steps[steps.index(rung) - 1].variant.name
    before, call = analysis.kernels_of(previous), analysis.range_of(previous)
    after = analysis.kernels_of(rung.variant.name)
    causes = [finding.cause for part in (*before, call) if part for finding in part.findings[:1]]
    return moved_counters([one.kernel for one in before], [one.kernel for one in after], causes)


def move_text(change: CounterChange) -> str:
    before, after = (metric_text(value, change.signal.unit) for value in (change.before, change.after))
    return f"{change.signal.label} {before} → {after}"


def metric_text(value: float | None, unit: MetricUnit) -> str:
    return {
        MetricUnit.COUNT: units.quantity,
        MetricUnit.RATIO: units.number,
        MetricUnit.FRACTION: units.percent,
        MetricUnit.BYTES: units.size,
        MetricUnit.NS: units.duration,
        MetricUnit.HZ: units.frequency,
    }[unit](value)


def spread(timing: Timing | None) -> str:
    """The further end of the median's 95% interval."""
    if timing is None or not timing.interval_ns or timing.typical_ns <= 0:
        return ""
    share = max(abs(end - timing.typical_ns) for end in timing.interval_ns) / timing.typical_ns
    return f"±{max(share, LEAST_SPREAD):.1%}"


def problems(analysis: RunAnalysis) -> tuple[Fact, ...]:
    found = []
    for rung in analysis.ladder.rungs:
        variant = rung.variant
        found += [Fact(f"{variant.name} is wrong", fault.message, tone=Tone.BAD) for fault in variant.faults]
        found += [
            Fact(f"{variant.name} has a warning", each.message, tone=Tone.WARN)
            for each in rung.warnings or ()
        ]
        # Where nothing ran, each kernel is listed with its own.
        found += [
            Fact(f"{variant.name} has {each.cause}", f"{each.message} {each.change}", tone=Tone.WARN)
            for kernel in analysis.kernels_of(variant.name)
            if kernel.diagnosis
            for each in kernel.unpriced_warnings
        ]
        if variant.failure:
            found.append(Fact(f"{variant.name} failed", variant.failure, tone=Tone.BAD))
        if variant.skipped:
            found.append(Fact(f"{variant.name} was skipped", variant.skipped, tone=Tone.WARN))
    return tuple(found)


def untried_checks(analysis: RunAnalysis) -> list[str]:
    examined = [rung.variant for rung in analysis.ladder.steps if rung.variant.checks is not None]
    return [
        f"Not tried {what}: {', '.join(names)}."
        for check, what in OPTIONAL_CHECKS.items()
        if (names := [variant.name for variant in examined if check not in (variant.checks or ())])
    ]


def _row(analysis: RunAnalysis, rung: Rung, longest_ns: float, links: LineLinks) -> list[Cell]:
    variant, kernels = rung.variant, analysis.kernels_of(rung.variant.name)
    name, timing = variant.name + (" (library)" if variant.library else ""), variant.timing
    time = Cell(units.duration(timing.typical_ns), tone=Tone.QUIET) if timing else Cell(units.UNKNOWN)
    if timing and longest_ns and rung.status is VariantStatus.CORRECT:
        time = Cell(f"{time.text} {spread(timing)}".strip(), bar=timing.typical_ns / longest_ns)
    mark = "*" if rung.share and rung.share.overshoot else ""
    changes = [move_text(change) for change in step_changes(analysis, rung)[:CHANGES_SHOWN]]
    return [
        Cell(name, variant.description, href=links(kernels[0], None) if kernels else ""),
        result_cell(rung),
        time,
        _ratio(rung.speedup),
        _ratio(rung.against_library),
        Cell(units.percent(rung.roof_fraction) + mark, bar=rung.roof_fraction),
        Cell(wording.bound(variant_bound(analysis, rung))),
        Cell(changes[0], "; ".join(changes[1:])) if changes else Cell(units.UNKNOWN),
    ]


def _ratio(ratio: Ratio | None) -> Cell:
    if ratio is None:
        return Cell(units.UNKNOWN)
    return Cell(units.times(ratio.value) + ("†" if ratio.clock is Clock.HOST else ""))


def _notes(analysis: RunAnalysis) -> list[str]:
    ladder, notes = analysis.ladder, []
    if ladder.baseline or ladder.library:
        notes.append(
            "Time is the median with its 95% interval."
            + (f" Speedups are over {ladder.baseline}." if ladder.baseline else "")
            + (f" Above 1× vs library is faster than {ladder.library}." if ladder.library else "")
        )
    notes += untried_checks(analysis)
    sums = [
        f"{variant.name} {units.duration(kernels.typical_ns)}"
        for variant in analysis.run.variants
        if (whole := variant.timing) and (kernels := variant.kernel_timing)
        if abs(kernels.typical_ns - whole.typical_ns) > SAME_TIME * whole.typical_ns
    ]
    if sums:
        notes.append(
            f"Time includes copies and gaps. The sum of the kernels, where it differs: {', '.join(sums)}."
        )
    if roofs := _roofs(analysis):
        notes.append(f"The roof for the useful work is {', and '.join(roofs)}.")
    waiting = waiting_bytes(analysis.run, analysis.device)
    under_dram = [rung.share for rung in ladder.rungs if rung.share and rung.share.limit is Level.DRAM]
    if under_dram and (problem := analysis.run.problem) and waiting > FEW_BYTES * problem.least_bytes:
        notes.append(
            f"It leaves out {units.size(waiting)} of writes, which can still be in L2 when a call ends."
        )
    notes += [
        f"* {rung.variant.name}: {rung.share.note}" for rung in ladder.rungs if rung.share and rung.share.note
    ]
    if any(_lacks_flops(analysis, rung) for rung in ladder.rungs):
        notes.append(
            "The workload declares no FLOPs, though its code uses the tensor cores. "
            "Set its flops and precision, or a share of the roof counts bytes alone."
        )
    return notes + _host_note(analysis)


def _host_note(analysis: RunAnalysis) -> list[str]:
    ladder, variants = analysis.ladder, analysis.run.variants
    why = "the host's cost of a call decides"
    if any(map(slowed_by_tracing, variants)):
        why = f"tracing slows a launch-bound side or {why}"
    elif not any(rung.by_host for rung in ladder.rungs):
        return []
    times = [
        f"{variant.name} {units.duration(timing.typical_ns)}"
        for variant in variants
        if (timing := ladder.calls.host_timing(variant))
    ]
    how = "for one call under tracing, which is rough" if ladder.calls.timings else "without a profiler"
    return [f"† Where {why}, the ratio uses the host's time {how}: {', '.join(times) or 'none was taken'}."]


def _roofs(analysis: RunAnalysis) -> list[str]:
    """Shares of different roofs cannot be compared, so each of several says whose it is."""
    names: dict[Limit, list[str]] = {}
    for rung in analysis.ladder.rungs:
        if rung.share:
            names.setdefault(rung.share.limit, []).append(rung.variant.name)
    limits = sorted(names, key=lambda limit: len(names[limit]))
    whose = {limit: f" for {units.listed(names[limit])}" for limit in limits[:-1]}
    return [
        wording.roof(limit, roof) + whose.get(limit, " for the others" if whose else "")
        for limit in limits
        if (roof := analysis.roofline.roof(limit))
    ]
