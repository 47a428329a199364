"""A program's step in words and tables: its time, what was left out, its operators, its gaps and its ranks."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.analysis import units
from harness.analysis.timeline.step.analysis import LEAST_SPEEDUP, StepAnalysis
from harness.analysis.timeline.step.gaps import AHEAD, idle_gaps
from harness.analysis.timeline.step.operators import OperatorSummary
from harness.analysis.timeline.step.repetition import StepMark
from harness.analysis.timeline.step.scope import Lack
from harness.model.device import Device
from harness.report import wording
from harness.report.view import Cell, Column, Fact, Table, Tone, table_of
from harness.report.views.answers import BOUND, MOSTLY_BUSY, SPEED

NOTABLE_SLOWDOWN = 1.03  # by the profiler; less is within what steps differ by
SHAPES_SHOWN, PLACE_CHARACTERS = 3, 48
MARKS: Mapping[StepMark, str] = {
    StepMark.LOOP: "the program's loop",
    StepMark.PROFILER: "the profiler's steps",
    StepMark.OPTIMIZER: "the optimizer's steps",
    StepMark.NVTX: "an NVTX range",
    StepMark.PERIOD: "the period of the kernels",
}
REMEDIES: Mapping[str, str] = {
    Lack.OPERATORS: "Use `harness run`, or profile the host too and without CUDA graphs.",
    Lack.SHAPES: "Profile with `record_shapes=True`.",
    Lack.ROOFS: "Name the GPU with --gpu.",
}
OPERATOR_COLUMNS = [
    Column("Operator"),
    Column("Phase", page_only=True),
    Column("Where", page_only=True),
    Column("Calls", numeric=True),
    Column("Time", numeric=True),
    Column("Share", numeric=True),
    Column("Rate", numeric=True, page_only=True),
    Column("Of the roof", numeric=True),
]
GAP_COLUMNS = [Column("The GPU is idle while the host is"), Column("Gaps", True), Column("Time", True)]
RANK_COLUMNS = [Column("Rank"), *(Column(title, True) for title in ("Computing", "Collectives", "Exposed"))]


@dataclass(frozen=True)
class OperatorGroup:
    """The same work in every layer."""

    number: int  # of the longest, from 1, as in the JSON's list
    members: Sequence[OperatorSummary]

    @property
    def first(self) -> OperatorSummary:
        return self.members[0]

    @property
    def gpu_ns(self) -> int:
        return sum(member.gpu_ns for member in self.members)

    @property
    def calls(self) -> int:
        return sum(member.calls for member in self.members)

    @property
    def name(self) -> str:
        return units.shortened(self.first.name.removeprefix("aten::"), PLACE_CHARACTERS)

    @property
    def operands(self) -> str:
        shapes = ["×".join(map(str, shape)) for shape in self.first.shapes or () if shape]
        more = ["…"] * (len(shapes) > SHAPES_SHOWN)
        return f"{self.first.dtype or ''} {', '.join(shapes[:SHAPES_SHOWN] + more)}".strip()

    def per_second(self, amount: float | None) -> float | None:
        """From an amount of the first member's."""
        return amount and amount / self.first.calls * self.calls / max(self.gpu_ns, 1) * 1e9

    @property
    def roof_fraction(self) -> float | None:
        least = [one.roof_fraction * one.gpu_ns for one in self.members if one.roof_fraction is not None]
        return sum(least) / self.gpu_ns if len(least) == len(self.members) and self.gpu_ns else None


def operator_groups(step: StepAnalysis) -> list[OperatorGroup]:
    """Most time first."""
    numbers: dict[object, list[int]] = defaultdict(list)
    for number, one in enumerate(step.operators):
        work = one.flops and one.flops / one.calls
        numbers[one.name, str(one.shapes), one.dtype, one.phase, work, one.site.owner].append(number)
    groups = (OperatorGroup(own[0] + 1, [step.operators[at] for at in own]) for own in numbers.values())
    return sorted(groups, key=lambda group: -group.gpu_ns)


def step_noun(step: StepAnalysis) -> str:
    return "step" if step.repeats else "steady work"


def step_headline(step: StepAnalysis) -> str:
    about = "about " * _is_estimate(step)
    text = (
        f"{'A' if step.repeats else 'The'} {step_noun(step)} takes {about}{units.duration(step.duration_ns)}"
    )
    text += f", with the GPU busy for {units.percent(step.busy_fraction)} of it"
    if step.flops_utilization is not None:
        text += f" and a FLOP utilization of {units.percent(step.flops_utilization)}"
    return f"{text}."


def step_answers(step: StepAnalysis) -> tuple[Fact, Fact, Fact]:
    """How fast it is, how far from the peak, and what holds it back."""
    speed = Fact(SPEED, units.duration(step.duration_ns), f"for the {step_noun(step)}; {_timing(step)}")
    label = "FLOP utilization"
    if step.flops_utilization is not None:
        note = f"{units.flops(step.flops)} of products, convolutions and attention, against the dense peak"
        peak = Fact(label, units.percent(step.flops_utilization), note)
    else:
        lacks = step.scope.lacks(roofs=True)
        uncounted = "Its products, convolutions and attention, if it has any, could not all be counted"
        why = f"The run lacks {lacks[0]}" if lacks else uncounted
        peak = Fact(label, "Not known", why, Tone.QUIET)
    return speed, peak, _idleness(step) if step.busy_ns < MOSTLY_BUSY * step.duration_ns else _work(step)


def _idleness(step: StepAnalysis) -> Fact:
    note = f"The GPU is idle for {units.duration(step.duration_ns - step.busy_ns)} of the {step_noun(step)}"
    if not any(gap.activity == AHEAD for gap in idle_gaps(step.scope)[:1]):
        return Fact(BOUND, "The host", f"{note}.")
    causes = "It may wait for another GPU or process, or run work that the trace lacks"
    return Fact(BOUND, "A wait on the GPU", f"{note}, mostly with work queued. {causes}.")


def _work(step: StepAnalysis) -> Fact:
    note = f"No operator is known for {'most of ' * bool(step.operators)}its kernels."
    if step.is_mostly_attributed:
        times: Counter[str] = Counter()
        for group in operator_groups(step):
            times[group.name] += group.gpu_ns
        ((name, gpu_ns),) = times.most_common(1)
        note = f"The longest operator is {name}, with {units.percent(_share(step, gpu_ns))}."
    return Fact(BOUND, "The GPU's work", note)


def step_facts(step: StepAnalysis) -> tuple[Fact, ...]:
    found = f"{step.count:,} steady, told by {MARKS[step.mark]}" if step.repeats else "Nothing repeats"
    facts = [Fact("Steps", found), Fact("Time", f"{units.duration(step.duration_ns)}; {_timing(step)}")]
    if step.left_out:
        parts = (f"{one.reason} ({units.plural(one.operations, 'operation')})" for one in step.left_out)
        facts.append(Fact("Left out", ", ".join(parts)))
    if step.attributed_fraction is not None:
        facts.append(
            Fact("Operators", f"known for {units.percent(step.attributed_fraction)} of the kernels' time")
        )
    if step.awaited_rank is not None:
        facts.append(Fact("Rank", f"{step.awaited_rank}, which the others wait for"))
    return tuple(facts)


def operator_table(step: StepAnalysis, limit: int, *, compact: bool = False) -> Table | None:
    """`compact` puts the operands beside the name, for a terminal."""
    groups = operator_groups(step)
    if not groups:
        return None
    rows = [_operator_row(step, group, compact) for group in groups[:limit]]
    notes = ["Per step. Layers that do the same work share a row, under the longest one's number."]
    if rest := groups[limit:]:
        time = units.duration(sum(group.gpu_ns for group in rest))
        notes.append(f"{units.plural(len(rest), 'shorter row')} ({time}) left out; --json lists all.")
    return table_of(OPERATOR_COLUMNS, rows, notes, units.UNKNOWN)


def step_gap_table(step: StepAnalysis, limit: int) -> Table | None:
    rows = [
        (Cell(gap.activity), Cell(units.number(gap.count)), Cell(units.duration(gap.idle_ns)))
        for gap in idle_gaps(step.scope)[:limit]
    ]
    return Table(tuple(GAP_COLUMNS), tuple(rows)) if rows else None


def rank_table(step: StepAnalysis) -> Table | None:
    rows = []
    for rank in step.ranks:
        times = (rank.computing_ns, rank.communication_ns, rank.exposed_communication_ns)
        rows.append((Cell(str(rank.rank)), *(Cell(units.duration(time)) for time in times)))
    note = "Per step. A collective is exposed while no other kernel runs, and shortest on the rank that joins last."
    return Table(tuple(RANK_COLUMNS), tuple(rows), (note,)) if rows else None


def _is_estimate(step: StepAnalysis) -> bool:
    return not step.untraced and step.traced_ns > NOTABLE_SLOWDOWN * step.duration_ns


def _timing(step: StepAnalysis) -> str:
    if step.untraced:
        traced = f"{units.duration(step.traced_ns)} under nsys"
        return f"the median of {step.untraced.count:,} by CUDA events, in a run with no profiler ({traced})"
    if _is_estimate(step):
        return f"estimated from {units.duration(step.traced_ns)} under the profiler, which slows the host"
    timed = len(step.durations_ns)
    which = f"the {timed:,} least disturbed" if timed < step.count else f"{timed:,}"
    return f"the median of {which}" if timed > 1 else "timed once"


def _share(step: StepAnalysis, gpu_ns: int) -> float:
    """Of all the operators' time, since streams may run side by side."""
    return gpu_ns / max(sum(one.gpu_ns for one in step.operators), step.busy_ns, 1)


def _operator_row(step: StepAnalysis, group: OperatorGroup, compact: bool) -> list[Cell]:
    first, share, fraction = group.first, _share(step, group.gpu_ns), group.roof_fraction
    name = f"#{group.number} {group.name}"
    lines = [f"{line.file.rpartition('/')[2]}:{line.line}" for line in first.lines[:1]]
    rate = units.UNKNOWN
    if first.roof:
        rate = wording.rate(
            first.roof, group.per_second(first.flops if first.roof is first.precision else first.bytes)
        )
    return [
        Cell(f"{name} {group.operands}") if compact else Cell(name, group.operands),
        Cell(first.phase or units.UNKNOWN),
        Cell(units.shortened(first.site.owner or units.UNKNOWN, PLACE_CHARACTERS), "".join(lines)),
        Cell(units.number(group.calls)),
        Cell(units.duration(group.gpu_ns)),
        Cell(units.percent(share), bar=share),
        Cell(rate),
        Cell(units.percent(fraction), wording.limit_name(first.roof) if first.roof and fraction else ""),
    ]


def step_advice(step: StepAnalysis, device: Device) -> str:
    """Where there is no finding."""
    if not step.is_mostly_attributed:
        return (
            f"No rule found a change, but most rules need the kernels' operators. {REMEDIES[Lack.OPERATORS]}"
        )
    if lacks := step.scope.lacks(roofs=True):
        remedy = "Only NVIDIA's are known." if device.is_amd and Lack.ROOFS in lacks else REMEDIES[lacks[0]]
        return f"No rule found a change, but those about operators need {lacks[0]}. {remedy}"
    return f"No rule found a change that would make the {step_noun(step)} {LEAST_SPEEDUP - 1:.0%} faster."
