"""A comparison in words, the same for every form of output."""

from collections import Counter
from collections.abc import Sequence

from harness.analysis import units
from harness.analysis.counter_changes import CounterChange
from harness.analysis.statistics import TimeChange, Verdict
from harness.features.gate.verdict.breaches import FAILED, IMPOSSIBLE, VANISHED, WRONG_RESULT, ExitStatus
from harness.features.gate.verdict.causes import could_take
from harness.features.gate.verdict.comparison import Comparison, GateResult, RunComparison
from harness.features.gate.verdict.coverage import coverage_of
from harness.features.gate.verdict.operators import Growth, OperatorChange
from harness.features.gate.verdict.times import FEW_LAUNCHES
from harness.importers.ncu.metrics import MetricUnit
from harness.model.conditions import CacheMode
from harness.model.kernel import SourceLine
from harness.model.timing import Clock
from harness.model.verdict import VariantWarning
from harness.report import wording
from harness.report.view import Cell, Column, Table, Tone, table_of

MOVES_SHOWN = 4  # what one sentence can carry; the page and the JSON have all
FAILURES = {WRONG_RESULT: "wrong", FAILED: "not running", VANISHED: "vanished", IMPOSSIBLE: "impossible"}
NAMES_SHOWN = 6  # for one reason; the JSON has all
TONES = {
    ExitStatus.PASSED: Tone.GOOD,
    ExitStatus.REGRESSED: Tone.BAD,
    ExitStatus.UNCOMPARED: Tone.WARN,
    ExitStatus.UNMEASURED: Tone.WARN,
}
COLUMNS = [Column("Verdict"), *(Column(title, numeric=True) for title in ("Base", "Head", "Change", "Band"))]


def title(run: RunComparison) -> str:
    warm = "warm L2" if run.head.provenance.cache is CacheMode.WARM else ""
    details = (run.head.problem.size if run.head.problem else "", warm, run.head.device.name)
    return ", ".join(filter(None, (wording.title(run.head), *details)))


def variant_warnings(comparison: Comparison) -> list[VariantWarning]:
    """Those that do not fail it, and so are not in its explanation."""
    found = (comparison.head and comparison.head.warnings) or ()
    return [each for each in found if each.kind not in comparison.causes]


def notes(run: RunComparison, *, warnings: bool = True) -> tuple[str, ...]:
    times = [each.time for each in run.comparisons if each.time and not _is_whole(each)]
    is_program = any(each.operators is not None for each in run.head.variants)
    matter = is_program or any(each.status for each in run.comparisons)
    said = [*run.notes, *(run.head.notes if matter else ())]
    said += [
        f"{each.name} has a warning: {warning.message}"
        for each in run.comparisons
        for warning in variant_warnings(each)
        if warnings
    ]
    if any(time.clock is Clock.NCU or (time.interval is None and not time.tail) for time in times):
        band = f"{FEW_LAUNCHES.relative:.0%}, and at least {FEW_LAUNCHES.floor_ns / 1e3:g} µs"
        said.append(f"Single launches and ncu's durations scatter, so their default band is wider: {band}.")
    if not times and any(not each.reason for each in run.comparisons):
        said.append("Nothing was run: these verdicts rest on the compiler's facts alone.")
    if any(time.clock is Clock.HOST for time in times):
        said.append("Launch-bound variants are timed by the host, with no profiler and a wider band.")
    if run.whole and len(run.comparisons) > 1 and all(each is not run.whole for each in run.comparisons):
        said.append(f"The whole run ({label(run.whole)}): {explanation(run.whole)}")
    return tuple(dict.fromkeys(said))


def coverage(result: GateResult) -> list[str]:
    """The count, and then a sentence for each reason why something was not compared."""
    found = coverage_of(result)
    kind = "variant" if all(run.head.problem for run in result.runs) else "kernel"
    count = f"Compared {found.compared} of {units.plural(found.compared + len(found.uncompared), kind)}"
    budgets = f", and checked {units.plural(found.budgets_held, 'budget')}" if found.budgets_held else ""
    by_reason: dict[str, list[str]] = {}
    for each in (*found.uncompared, *found.left_out):
        by_reason.setdefault(each.why.rstrip("."), []).append(each.what)
    sentences = [f"{count}{budgets}."]
    for why, names in by_reason.items():
        sentences.append(f"Not compared ({len(names)}): {first_few(names)}: {why}.")
    return sentences


def first_few(names: Sequence[str]) -> str:
    return units.first_few([units.shortened(name, wording.NAME_CHARACTERS) for name in names], NAMES_SHOWN)


def headline(result: GateResult) -> str:
    labels = Counter(label(comparison) for _, comparison in result.comparisons())
    tally = ", ".join(f"{count} {name}" for name, count in labels.most_common()) or "no variants"
    if result.status is ExitStatus.PASSED:
        return f"Passed against {result.against}: {tally}."
    opening = {
        ExitStatus.REGRESSED: "Failed",
        ExitStatus.UNCOMPARED: "Nothing is comparable"
        if result.nothing_comparable
        else "Not all is comparable",
        ExitStatus.UNMEASURED: "Undecided",
    }[result.status]
    verdicts = {comparison.verdict for _, comparison in result.comparisons()}
    undecided = result.status is ExitStatus.UNMEASURED and Verdict.INCONCLUSIVE in verdicts
    choice = " `--inconclusive pass` lets that pass." if undecided and not result.inconclusive_passes else ""
    lost = any(
        not each.status and result.status_of(each) is ExitStatus.UNCOMPARED
        for _, each in result.comparisons()
    )
    if lost and result.status is ExitStatus.UNCOMPARED and not result.nothing_comparable:
        choice = " `--incomparable pass` lets that pass."
    return f"{opening} against {result.against}: {tally}.{choice}"


def label(comparison: Comparison) -> str:
    """The verdict, unless that would hide a failure or claim a time that was not measured."""
    for cause, word in FAILURES.items():
        if cause in comparison.causes:
            return word
    if comparison.time is None and comparison.verdict is Verdict.SLOWER:
        return "worse"
    failing = comparison.status is ExitStatus.REGRESSED and comparison.verdict is not Verdict.SLOWER
    return f"{comparison.verdict} but failing" if failing else comparison.verdict.value


def explanation(comparison: Comparison) -> str:
    """As in "18% slower: registers 64 to 96, 48 bytes now spill at gemm.cu:41". Empty where all is quiet."""
    explained = {breach.metric for breach in comparison.breaches}
    slower = comparison.verdict is Verdict.SLOWER
    # What points to a cause comes before what only follows from the time.
    moves = [
        move
        for move in comparison.moves
        if move.metric.key not in explained and (move.worse or not slower or move.metric.static)
    ]
    moves.sort(key=lambda move: move.metric.cause not in comparison.causes)
    blamed: list[str] = []
    if (time := comparison.time) and comparison.verdict in (Verdict.SLOWER, Verdict.FASTER):
        moves = [
            move
            for move in moves
            if move.metric.key != "dram_bytes" or could_take(move.after - move.before, time)
        ]
        if not any(move.metric.cause and not move.metric.static for move in moves):
            named = {(move.before, move.after) for move in moves[:MOVES_SHOWN]}
            blamed = [
                _counter(each) for each in comparison.counters if (each.before, each.after) not in named
            ]
    blamed += map(_operator, comparison.operators[:MOVES_SHOWN])
    parts = [
        *["some launches take far longer"] * bool(time and time.tail),
        *blamed,
        *map(str, moves[:MOVES_SHOWN]),
        *(breach.message.rstrip(".") + _at(breach.lines) for breach in comparison.breaches),
    ]
    opening = (
        change(comparison.time)
        if comparison.time and comparison.verdict in (Verdict.SLOWER, Verdict.FASTER)
        else ""
    )
    quiet = comparison.verdict is Verdict.SAME and comparison.time is not None and not _is_whole(comparison)
    if comparison.reason and not quiet and (slower or not comparison.breaches or _is_whole(comparison)):
        parts.append(comparison.reason)
    if (
        slower
        and time
        and not (
            moves or explained - {None} or blamed or comparison.findings or time.tail or _is_whole(comparison)
        )
    ):
        parts.append(
            "no metric that both sides have explains it"
            if comparison.moves
            else "no metric that both sides have moved"
        )
    sentences = [": ".join(filter(None, (opening, ", ".join(parts))))]
    sentences += [
        f"New finding: {each.title} ({each.cause}){_at(each.lines)}" for each in comparison.findings
    ]
    return "".join(f"{sentence}. " for sentence in sentences if sentence).strip()


def _is_whole(comparison: Comparison) -> bool:
    return bool(comparison.head and not comparison.head.kernels and not comparison.head.variant)


def _operator(change: OperatorChange) -> str:
    """As in "aten::mm (backward of layers.*.mlp) at model.py:37 grew by 1.20 ms"."""
    old, new, added = change.base, change.head, units.duration(change.added_ns)
    place = " of ".join(filter(None, (new.phase, new.module)))
    name = new.name + (f" ({place})" if place else "") + _at((new.line,) if new.line else ())
    if old is None:
        return f"{name} is new and takes {added}"
    if change.growth is Growth.MORE_CALLS:
        return f"{name} runs {new.calls:,} times, up from {old.calls:,}, which adds {added}"
    return f"{name} grew by {added}"


def _counter(moved: CounterChange) -> str:
    text = {MetricUnit.BYTES: units.size, MetricUnit.COUNT: units.quantity}.get(
        moved.signal.unit, units.number
    )
    return f"{moved.signal.label} {text(moved.before)} to {text(moved.after)}"


def change(time: TimeChange) -> str:
    if time.ratio < 1:
        return f"{units.times(1 / time.ratio)} as fast"
    return (
        f"{units.percent(time.ratio - 1)} slower" if time.ratio < 2 else f"{units.times(time.ratio)} as slow"
    )


def table(result: GateResult, run: RunComparison) -> Table:
    rows = []
    for comparison in run.comparisons:
        status, time = result.status_of(comparison), comparison.time
        tone = TONES[status] if status or comparison.verdict is Verdict.FASTER else Tone.PLAIN
        sides = (side and not comparison.wrong and side.timing for side in (comparison.base, comparison.head))
        # What came or went has one time, which is all that there is to know of it.
        alone = not (comparison.base and comparison.head)
        figures = [
            Cell(units.duration(each.typical_ns) if alone and each else units.UNKNOWN) for each in sides
        ]
        figures += [Cell(units.UNKNOWN)] * 2
        if time:
            interval = " to ".join(f"{end - 1:+.1%}" for end in time.interval or ())
            durations = (Cell(units.duration(side)) for side in (time.base_ns, time.head_ns))
            figures = [*durations, Cell(f"{time.ratio - 1:+.1%}", interval), Cell(f"±{time.band:.1%}")]
        rows.append(
            [
                Cell(units.shortened(comparison.name, wording.NAME_CHARACTERS)),
                Cell(label(comparison), tone=tone),
                *figures,
            ]
        )
    return table_of([Column("Variant" if run.head.problem else "Kernel"), *COLUMNS], rows, [], units.UNKNOWN)


def _at(lines: tuple[SourceLine, ...]) -> str:
    return f" at {lines[0].file}:{lines[0].line}" if lines else ""
