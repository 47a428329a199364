"""Kernels as a table, and each one's launch and resources in words."""

from collections import Counter
from collections.abc import Sequence

from harness.analysis import units
from harness.analysis.kernel.waves import describe_waves
from harness.analysis.run import KernelAnalysis, RunAnalysis
from harness.model.kernel import Kernel
from harness.model.run import Origin
from harness.report import wording
from harness.report.view import Cell, Column, Fact, Table, Tone, table_of

OPCODES_SHOWN, SPILL_LINES_SHOWN = 8, 5  # about a line of a terminal each
MEMORY_OPCODES = (
    "LDG",
    "STG",
    "LDS",
    "STS",
    "LDL",
    "STL",
    "LD.",
    "ST.",
    "ATOM",
    "RED.",
    "REDG",
    "UTMA",
    "UBLK",
)
MEASURED_COLUMNS = [
    Column("Kernel"),
    Column("Launches", numeric=True),
    Column("Time", numeric=True),
    Column("Share", numeric=True),
    Column("Of roof", numeric=True, page_only=True),
    Column("Occupancy", numeric=True, page_only=True),
    Column("Bound"),
    Column("First fix"),
]
STATIC_COLUMNS = [
    Column("Kernel"),
    *(Column(title, numeric=True) for title in ("Registers", "Spills", "Shared", "Occupancy", "Waves")),
    Column("Limited by", page_only=True),
]


def ranked(analysis: RunAnalysis) -> list[KernelAnalysis]:
    """A workload's kernels in the ladder's order, and any others by their total time."""
    if analysis.run.variants:
        return list(analysis.kernels)
    return sorted(analysis.kernels, key=lambda kernel: -(kernel.total_ns or 0))


def kernel_table(analysis: RunAnalysis, limit: int, linked: Sequence[KernelAnalysis] = ()) -> Table:
    kernels, static = ranked(analysis), analysis.run.origin is Origin.STATIC
    totals: dict[str | None, float] = {}
    for kernel in kernels:
        totals[kernel.kernel.variant] = totals.get(kernel.kernel.variant, 0) + (kernel.total_ns or 0)
    rows = []
    for kernel in kernels[:limit]:
        href = f"#{wording.kernel_anchor(kernel)}" if kernel in linked else ""
        cells = _static_cells(kernel) if static else _measured_cells(kernel, totals[kernel.kernel.variant])
        rows.append([Cell(wording.kernel_label(analysis, kernel), href=href), *cells])
    clocks = dict.fromkeys(kernel.kernel.timing.clock for kernel in kernels if kernel.kernel.timing)
    notes = []
    if clocks:
        whole = "its variant's" if analysis.run.variants else "all"
        sources = " and ".join(wording.CLOCKS[clock] for clock in clocks)
        notes.append(f"Time is that of one launch, by {sources}. Share is of {whole} kernel time.")
    if len(kernels) > limit:
        notes.append(f"{units.plural(len(kernels) - limit, 'more kernel')} left out; --json lists all.")
    return table_of(STATIC_COLUMNS if static else MEASURED_COLUMNS, rows, notes, units.UNKNOWN)


def kernel_facts(kernel: KernelAnalysis) -> tuple[Fact, ...]:
    facts = [
        Fact("Launch", _launch(kernel.kernel)),
        Fact("Resources", _resources(kernel.kernel)),
        Fact("Occupancy", occupancy_text(kernel)),
        Fact("Waves", waves_text(kernel)),
        *_opcodes(kernel.kernel),
        *(Fact("Cannot launch", reason, tone=Tone.BAD) for reason in kernel.obstacles),
        *(Fact(one.cause, f"{one.message} {one.change}", tone=Tone.WARN) for one in kernel.compiler_warnings),
    ]
    if code := kernel.kernel.code:
        lines = ", ".join(f"{line.file}:{line.line}" for line in code.spill_lines[:SPILL_LINES_SHOWN])
        facts.append(Fact("Local memory", lines and f"used at {lines}", tone=Tone.WARN))
    return tuple(fact for fact in facts if fact.value)


def occupancy_text(kernel: KernelAnalysis) -> str:
    fit, counters = kernel.occupancy, kernel.counters
    parts = []
    if counters.achieved_occupancy is not None:
        parts.append(f"{units.percent(min(counters.achieved_occupancy, 1))} achieved")
    if fit:
        parts.append(
            f"{units.percent(fit.fraction)} possible: {units.plural(fit.blocks_per_sm, 'block')} "
            f"({fit.warps_per_sm} warps) per SM, limited by {units.listed(fit.limiters)}"
        )
    elif counters.theoretical_occupancy is not None:
        parts.append(f"{units.percent(counters.theoretical_occupancy)} possible")
    return "; ".join(parts)


def waves_text(kernel: KernelAnalysis) -> str:
    waves, fit = kernel.waves, kernel.occupancy
    if waves is None or fit is None:
        return ""
    return describe_waves(waves, waves.blocks_per_wave // fit.blocks_per_sm)


def _measured_cells(kernel: KernelAnalysis, whole_ns: float) -> list[Cell]:
    timing = kernel.kernel.timing
    share = kernel.total_ns / whole_ns if kernel.total_ns is not None and whole_ns else None
    roof = kernel.placement.share if kernel.placement else None
    return [
        Cell(units.number(kernel.kernel.launches)),
        Cell(units.duration(timing.typical_ns if timing else None)),
        Cell(units.percent(share), bar=share),
        Cell(f"{units.percent(roof.fraction)} {wording.limit_name(roof.limit)}", bar=roof.fraction)
        if roof and roof.fraction is not None
        else Cell(units.UNKNOWN),
        Cell(units.percent(kernel.counters.achieved_occupancy)),
        Cell(wording.bound(kernel.bound)),
        Cell(wording.first_fix(kernel.findings)),
    ]


def _static_cells(kernel: KernelAnalysis) -> list[Cell]:
    resources, fit = kernel.kernel.resources, kernel.occupancy
    return [
        Cell(units.number(resources.registers)),
        Cell(units.chip_size(resources.spill_bytes), tone=Tone.WARN if resources.spill_bytes else Tone.PLAIN),
        Cell(units.chip_size(fit.demand.shared_bytes if fit else resources.shared_bytes)),
        Cell(units.percent(fit.fraction), bar=fit.fraction) if fit else Cell(units.UNKNOWN),
        Cell(units.number(kernel.waves.count if kernel.waves else None)),
        Cell(", ".join(fit.limiters) if fit else units.UNKNOWN),
    ]


def _launch(kernel: Kernel) -> str:
    shape = kernel.shape
    parts = (("grid", shape.grid), ("block", shape.block), ("cluster", shape.cluster))
    return ", ".join(f"{name} {units.dimensions(extent)}" for name, extent in parts if extent)


def _resources(kernel: Kernel) -> str:
    resources = kernel.resources
    parts = [] if resources.registers is None else [units.plural(resources.registers, "register")]
    sizes = {
        "shared": resources.shared_bytes,
        "dynamic shared": kernel.shape.dynamic_shared_bytes or None,
        "stack": resources.stack_bytes,
        "spilled": resources.spill_bytes,
    }
    parts += [f"{units.chip_size(size)} {name}" for name, size in sizes.items() if size is not None]
    return ", ".join(parts)


def _opcodes(kernel: Kernel) -> list[Fact]:
    """Memory instructions keep their modifiers, which give their width."""
    opcodes = kernel.code.opcodes if kernel.code else {}
    plain: Counter[str] = Counter()
    for opcode, count in opcodes.items():
        plain[opcode.partition(".")[0]] += count
    memory = Counter(
        {opcode: count for opcode, count in opcodes.items() if opcode.startswith(MEMORY_OPCODES)}
    )
    mix = f"{units.plural(plain.total(), 'instruction')}: {_commonest(plain)}" if plain else ""
    return [Fact("Opcodes", mix), Fact("Memory", _commonest(memory))]


def _commonest(counts: Counter[str]) -> str:
    common = [f"{count} {opcode}" for opcode, count in counts.most_common(OPCODES_SHOWN)]
    return ", ".join([*common, "…"] if len(counts) > OPCODES_SHOWN else common)
