"""One verdict for each variant or kernel of two runs, with its reasons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from harness.analysis import units
from harness.analysis.counter_changes import CounterChange
from harness.analysis.findings import Finding
from harness.analysis.run import analyze_run
from harness.analysis.statistics import TimeChange, Verdict
from harness.features.gate.verdict import breaches
from harness.features.gate.verdict.breaches import Breach, ExitStatus
from harness.features.gate.verdict.causes import explaining_counters, new_findings, pointed_to
from harness.features.gate.verdict.metrics import MetricChange, moves
from harness.features.gate.verdict.operators import OperatorChange, operator_changes
from harness.features.gate.verdict.policy import Omission, Policy
from harness.features.gate.verdict.subjects import Subject, paired
from harness.features.gate.verdict.times import (
    clock_change,
    disturbance,
    hidden_by_clock,
    mismatch,
    time_change,
)
from harness.model.kernel import SourceLine
from harness.model.run import Origin, Part, Run

IDENTICAL = "machine code, launch and inputs are identical"
IDENTICAL_PYTHON = "source, library versions and inputs are identical"
TOOLS = {
    "nvrtc": "The compiler",
    "nvcc": "nvcc",
    "driver": "The driver",
    "torch": "PyTorch",
    "triton": "Triton",
}


@dataclass(frozen=True)
class Settled:
    """A gate's verdict on a variant's time, over all its measurements."""

    verdict: Verdict
    time: TimeChange | None = None
    reason: str = ""


@dataclass(frozen=True)
class Terms:
    policy: Policy = field(default_factory=Policy)
    times: Mapping[str, Settled] = field(default_factory=dict)  # others are judged as the runs stand
    no_base: str = "it is new"
    record_command: str = ""  # where it is given, a variant with no base fails, and this is the remedy
    counters_required: bool = False
    time_required: bool = False
    had_base: bool = False  # so that what has none now is not new, and `no_base` says why it is lost
    incomparable_passes: bool = False
    base_policy: Policy | None = None  # of a revision
    lost_sizes: tuple[str, ...] = ()  # those that only the revision has
    # By name, the variants that may have changed whatever their fingerprints say,
    unproved: tuple[str, ...] = ()
    unverified: tuple[str, ...] = ()  # those that are the same but for what their result is held to,
    python: tuple[str, ...] = ()  # those with Python steps,
    unchanged: tuple[str, ...] = ()  # and those that are not run, since nothing of theirs has changed


@dataclass(frozen=True)
class Comparison:
    base: Subject | None
    head: Subject | None
    verdict: Verdict
    reason: str = ""
    time: TimeChange | None = None
    moves: tuple[MetricChange, ...] = ()
    findings: tuple[Finding, ...] = ()  # new in the head
    breaches: tuple[Breach, ...] = ()
    excused: bool = False  # it is incomparable, and passes: it is new, say, or cannot run on this GPU
    counters: tuple[CounterChange, ...] = ()  # those that moved enough to explain the time
    operators: tuple[OperatorChange, ...] = ()  # of a program's step that is slower

    @property
    def name(self) -> str:
        return next(side.name for side in (self.head, self.base) if side)

    @property
    def status(self) -> ExitStatus:
        if self.verdict is Verdict.SLOWER:
            return ExitStatus.REGRESSED
        return min((breach.status for breach in self.breaches), default=ExitStatus.PASSED)

    @property
    def wrong(self) -> bool:
        return any(breach.cause in (breaches.WRONG_RESULT, breaches.FAILED) for breach in self.breaches)

    @property
    def causes(self) -> tuple[str, ...]:
        slowed = [finding.cause for finding in self.findings]
        if self.verdict is Verdict.SLOWER and self.time and not slowed:
            slowed = pointed_to(self.moves)
        return tuple(dict.fromkeys([*(breach.cause for breach in self.breaches if breach.cause), *slowed]))

    @property
    def lines(self) -> tuple[SourceLine, ...]:
        blamed: tuple[Breach | Finding, ...] = (*self.breaches, *self.findings)
        lines = [line for each in blamed for line in each.lines[:1]]
        return tuple(dict.fromkeys([*lines, *filter(None, (each.head.line for each in self.operators))]))


@dataclass(frozen=True)
class RunComparison:
    base: Run | None
    head: Run
    comparisons: tuple[Comparison, ...]
    notes: tuple[str, ...] = ()
    folder: str = ""  # of the head's source files, from where the command ran
    terms: Terms = field(default_factory=Terms)
    whole: Comparison | None = None  # of two captures of a program


@dataclass(frozen=True)
class GateResult:
    """From all comparisons to one exit status. Nothing passes by accident."""

    runs: tuple[RunComparison, ...]
    against: str  # what the base is, in words
    inconclusive_passes: bool = False
    notes: tuple[str, ...] = ()
    omissions: tuple[Omission, ...] = ()  # what was left out whole

    def comparisons(self) -> Iterator[tuple[RunComparison, Comparison]]:
        return ((run, comparison) for run in self.runs for comparison in run.comparisons)

    def status_of(self, comparison: Comparison) -> ExitStatus:
        if comparison.verdict is Verdict.INCOMPARABLE and not comparison.excused:
            return comparison.status or ExitStatus.UNCOMPARED
        undecided = comparison.verdict is Verdict.INCONCLUSIVE and not self.inconclusive_passes
        return comparison.status or (ExitStatus.UNMEASURED if undecided else ExitStatus.PASSED)

    @property
    def nothing_comparable(self) -> bool:
        if any(run.terms.incomparable_passes for run in self.runs):
            return False
        return all(comparison.verdict is Verdict.INCOMPARABLE for _, comparison in self.comparisons())

    @property
    def status(self) -> ExitStatus:
        statuses = [self.status_of(comparison) for _, comparison in self.comparisons()]
        return min(
            filter(None, statuses),
            default=ExitStatus.UNCOMPARED if self.nothing_comparable else ExitStatus.PASSED,
        )


def compare_runs(base: Run | None, head: Run, terms: Terms) -> RunComparison:
    pairs = paired(analyze_run(base) if base else None, analyze_run(head))
    if base and (obstacle := mismatch(base, head)):
        # What only the base has did not vanish: it belongs to another question.
        pairs = [(None, new) for _, new in pairs if new]
        terms = replace(terms, no_base=obstacle, had_base=True)
    comparisons = tuple(_compare(old, new, terms) for old, new in pairs)
    if terms.incomparable_passes:
        comparisons = tuple(replace(each, excused=True) for each in comparisons)
    return RunComparison(base, head, comparisons, tuple(_notes(base, head)) if base else (), terms=terms)


def _compare(base: Subject | None, head: Subject | None, terms: Terms) -> Comparison:
    if head is None:
        return _absent(base, head, "it is gone")
    if head.variant and head.variant.skipped:
        return _absent(base, head, f"it {head.variant.skipped}")
    if wrong := tuple(breaches.wrong_results(head)):
        return Comparison(
            base, head, Verdict.INCOMPARABLE, "a wrong variant's time means nothing", breaches=wrong
        )
    budgets = (*breaches.broken_budgets(head, terms.policy), *breaches.failing_warnings(head, terms.policy))
    if base is None or _unusable(base):
        reason = terms.no_base if base is None else _unusable(base)
        if terms.record_command:
            budgets += (Breach(ExitStatus.UNCOMPARED, f"{reason}; run `{terms.record_command}`"),)
        new = not terms.had_base and (base is None or bool(base.variant and base.variant.skipped))
        budgets += tuple(breaches.impossible_speed(None, head))
        return Comparison(base, head, Verdict.INCOMPARABLE, reason, breaches=budgets, excused=new)
    moved = moves(base, head, terms.policy.tolerances)
    found = (*breaches.failing_moves(head, moved, terms.policy), *budgets)
    if Origin.STATIC in (base.run.origin, head.run.origin):
        return _static(Comparison(base, head, Verdict.SAME, moves=moved, breaches=found), base, head, terms)
    if terms.counters_required:
        found += tuple(breaches.missing_counters(base, head))
    if terms.time_required:
        found += tuple(breaches.missing_time(base, head))
    settled = terms.times.get(head.name) or _as_observed(base, head, terms.policy)
    if settled.verdict is Verdict.FASTER and (impossible := tuple(breaches.impossible_speed(base, head))):
        reason = "an impossible time means nothing"
        return Comparison(
            base, head, Verdict.INCOMPARABLE, reason, moves=moved, breaches=(*impossible, *found)
        )
    slower = settled.time if settled.verdict is Verdict.SLOWER else None
    findings = new_findings(base, head, moved, slower.ratio) if slower else ()
    counters = explaining_counters(base, head, settled.time)
    same = (
        _sameness(base, head, terms) if not slower or all(each.kernel.code for each in head.kernels) else ""
    )
    reason = settled.reason or same or (f"against {base.name}" if base.name != head.name else "")
    grown: tuple[OperatorChange, ...] = ()
    if slower and base.variant and head.variant:
        grown = operator_changes(base.variant.operators, head.variant.operators, slower)
    return Comparison(
        base,
        head,
        settled.verdict,
        reason,
        settled.time,
        moved,
        findings,
        found,
        counters=counters,
        operators=grown,
    )


def _absent(base: Subject | None, head: Subject | None, reason: str) -> Comparison:
    # A kernel of a whole program may have been fused away; a variant was promised.
    promised = base and base.variant and not base.variant.skipped
    vanished = Breach(ExitStatus.REGRESSED, f"the base has this variant, and now {reason}", breaches.VANISHED)
    found = (vanished,) if promised else ()
    return Comparison(base, head, Verdict.INCOMPARABLE, reason, breaches=found, excused=True)


def _unusable(base: Subject) -> str:
    variant = base.variant
    if variant and (why := variant.skipped or variant.failure):
        return f"the base's variant did not run: {why.splitlines()[0]}"
    return "the base's variant was wrong" if variant and variant.correct is False else ""


def _static(comparison: Comparison, base: Subject, head: Subject, terms: Terms) -> Comparison:
    if same := _sameness(base, head, terms):
        return replace(comparison, reason=same)
    if not all(any(each.kernel.code for each in side.kernels) for side in (base, head)):
        # A baseline cannot tell whether Python has changed, and a library's time is not the project's doing.
        python = not any(each.kernel.code for side in (base, head) for each in side.kernels)
        excused = python and bool(
            terms.record_command or all(side.variant and side.variant.library for side in (base, head))
        )
        reason = "the compiler knows nothing of its Python, so only a run can compare it"
        return replace(comparison, verdict=Verdict.INCOMPARABLE, reason=reason, excused=excused)
    worse = any(
        breach.metric == move.metric.key and move.worse
        for breach in comparison.breaches
        for move in comparison.moves
    )
    return replace(comparison, verdict=Verdict.SLOWER if worse else Verdict.SAME)


def _sameness(base: Subject, head: Subject, terms: Terms) -> str:
    if not base.variant or not head.variant or not head.variant.fingerprint:
        return ""
    clusters = [
        {each.kernel.shape.cluster for each in side.kernels} - {None, (1, 1, 1)} for side in (base, head)
    ]
    if (
        base.variant.fingerprint != head.variant.fingerprint
        or head.name in terms.unproved
        or clusters[0] != clusters[1]
    ):
        return ""
    return IDENTICAL if any(each.kernel.code for each in head.kernels) else IDENTICAL_PYTHON


def _as_observed(base: Subject, head: Subject, policy: Policy) -> Settled:
    if change := time_change(base, head, policy):
        if change.verdict is not Verdict.SLOWER and (cycles := hidden_by_clock(base, head, change)):
            reason = f"it takes {units.times(cycles)} the cycles, which a higher SM clock hides"
            return Settled(Verdict.INCONCLUSIVE, change, reason)
        undecided = change.verdict is Verdict.INCONCLUSIVE
        return Settled(change.verdict, change, "its launches scatter too widely" if undecided else "")
    if base.timing and head.timing and base.timing.clock is not head.timing.clock:
        return Settled(
            Verdict.INCOMPARABLE, reason=f"timed by {base.timing.clock} and by {head.timing.clock}"
        )
    return Settled(Verdict.INCOMPARABLE, reason="it has no duration")


def _notes(base: Run, head: Run) -> Iterator[str]:
    for tool, name in TOOLS.items():
        before, after = (run.provenance.versions.get(tool) for run in (base, head))
        if before and after and before != after:
            if tool != "nvrtc":
                yield f"{name} changed from {before} to {after}."
                continue
            untouched = base.sources and head.sources.items() <= base.sources.items()
            blame = " The source did not, so what moved is the compiler's doing." if untouched else ""
            yield f"{name} changed from NVRTC {before} to {after}.{blame}"
    cards = base.provenance.gpu_identity, head.provenance.gpu_identity
    if all(cards) and cards[0] != cards[1] and not mismatch(base, head):
        yield "The base was measured on another card of this model, so the default band is wider."
    for side, run in (("base", base), ("head", head)):
        if why := disturbance(run):
            yield f"While the {side} was measured, {why}."
    for name, clock in (("SM", "sm_clock_hz"), ("memory", "dram_clock_hz")):
        if clocks := clock_change(base, head, clock):
            before, after = map(units.frequency, clocks)
            yield f"The {name} clock was {before} in the base and {after} in the head, which moves the times too."
    yield from (f"Of the base: {note}" for note in base.notes if Part.LAUNCHES in base.missing)
    yield from head.notes if head.missing else ()
