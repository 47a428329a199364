"""Scores the diagnosis on kernels and timelines with known answers. Exits 1 if a target is missed.

The H100 samples come from the folder in HARNESS_SAMPLES, the second and third sets from the shipped
recordings, and NVIDIA's samples from the Nsight Compute that is installed. What is absent is listed as
not scored.
"""

import argparse
import json
import os
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks import scorecard_cases as cases
from benchmarks.scorecard_cases import ALARM, Case, factor_between
from benchmarks.scorecard_ladders import CLAIMS, LARGE_GAIN, large_steps, recorded_analysis, steps
from benchmarks.scorecard_sets import Pair, pairs_in, score, unpacked
from benchmarks.scorecard_steps import step_scores
from harness.analysis.kernel.diagnosis import diagnose
from harness.analysis.timeline.ranges import analyze_ranges
from harness.analysis.work import counted_flops
from harness.errors import MachineError
from harness.importers.loading import load
from harness.model.kernel import SourceLine
from harness.model.run import Run
from harness.system.tools import find_tool
from harness.workload.finding import recording_of

# The launches of frameworks.ncu-rep, in order.
FRAMEWORKS = (
    "matmul_bf16", "matmul_fp8", "matmul_fp32", "matmul_fp64", "gemv", "attention",
    "convolution", "layer_norm", "softmax", "transpose", "relu", "triton_norm",
)  # fmt: skip
AT_ROOF = {
    "copy4": "dram",
    "iterate_full": "compute",
    "matmul_bf16": "tensor",
    "matmul_fp8": "tensor",
    "matmul_fp32": "compute",
    "matmul_fp64": "tensor",
    "triton_norm": "dram",
}
FLOPS = {"matmul_bf16": 1.117e12, "attention": 5.498e11, "convolution": 5.919e10}


@dataclass(frozen=True)
class Row:
    on: str
    target: str
    result: str
    met: bool | None  # None where there is no target, or nothing to score


@dataclass(frozen=True)
class SetTarget:
    first: float  # a share of the pairs, as is `inside`
    factor: float
    inside: float


REALISTIC, OTHER_PEOPLES = SetTarget(1, 1.15, 14 / 16), SetTarget(0.85, 1.25, 0.8)
LADDERS_FIRST = 0.9


def known_rows(run: Run, known: Sequence[Case]) -> Iterator[Row]:
    first, inside = sum(case.is_first for case in known), sum(case.is_inside for case in known)
    factor, width = _median_factor(known), _median_width(known)
    yield Row("the 14 _a kernels", "planted cause first: 14", str(first), first == 14)
    yield Row("their measured speedups", "median factor at most 1.1", f"{factor:.3f}", factor <= 1.1)
    yield Row("", "at least 12 inside low..high", str(inside), inside >= 12)
    yield Row("", "median high/low at most 2", f"{width:.2f}", width <= 2)
    transpose = diagnose(next(kernel for kernel in run.kernels if kernel.name == "transpose_a"), run)
    line = next((line for finding in transpose.findings for line in finding.lines), SourceLine("no line", 0))
    result = f"{transpose.bound}; {line.file}:{line.line}"
    yield Row("transpose_a", "l1; known.cu:28", result, result == "l1; known.cu:28")
    cured = sum(case.is_cured for case in known)
    yield Row("the 14 _b kernels", "cause gone, or gain halved: 14", str(cured), cured == 14)
    yield Row("the _a kernels' totals alone", "", _outcome([case.from_totals() for case in known]), None)


def framework_rows(known: Run, frameworks: Run) -> Iterator[Row]:
    kernels = dict(zip(FRAMEWORKS, frameworks.kernels, strict=True))
    diagnoses = {name: diagnose(kernel, frameworks) for name, kernel in kernels.items()}
    diagnoses |= {kernel.name: diagnose(kernel, known) for kernel in known.kernels if kernel.name in AT_ROOF}
    alarms = sum(any(f.speedup.expected >= ALARM for f in diagnoses[name].findings) for name in AT_ROOF)
    fitting = sum(diagnoses[name].bound == bound for name, bound in AT_ROOF.items())
    yield Row("7 kernels at a roof", "findings of 1.1 or more: 0", str(alarms), alarms == 0)
    yield Row("", "fitting bounds: 7", str(fitting), fitting == 7)
    error = max(abs(sum((counted_flops(kernels[name]) or {}).values()) / FLOPS[name] - 1) for name in FLOPS)
    yield Row("frameworks.ncu-rep", "FLOPs within 2%", f"{error:.1%} at worst", error <= 0.02)
    cause = next((finding.cause for finding in diagnoses["transpose"].findings), "no finding")
    yield Row("", "transpose_8192 uncoalesced", cause, cause == "uncoalesced-access")


def timeline_rows(run: Run, answers: Path) -> Iterator[Row]:
    causes = {each.name: [finding.cause for finding in each.findings] for each in analyze_ranges(run)}
    planted = json.loads(answers.read_text(encoding="utf-8"))
    first = sum(causes[row["range"]][:1] == [row["cause"]] for row in planted)
    gone = sum(row["cause"] not in causes[row["fixed_range"]] for row in planted)
    yield Row("timelines.sqlite", "cause first in its range: 5", str(first), first == 5)
    yield Row("", "and not in its twin: 5", str(gone), gone == 5)


def unseen_rows(on: str, flawed: Sequence[Case], harmless: Sequence[Case]) -> Iterator[Row]:
    if flawed:
        first, factor = sum(case.is_first for case in flawed), _median_factor(flawed)
        yield Row(on, "right cause first in 95%", f"{first} of {len(flawed)}", first >= 0.95 * len(flawed))
        yield Row("", "median factor at most 1.12", f"{factor:.3f}", factor <= 1.12)
        inside = sum(case.is_inside for case in flawed)
        yield Row("", "", f"{inside} inside; median high/low {_median_width(flawed):.2f}", None)
    # A flaw that did cost time makes no alarm false.
    if free := [case for case in harmless if case.measured < ALARM]:
        alarms = sum(any(finding.speedup.expected >= ALARM for finding in case.findings) for case in free)
        yield Row("" if flawed else on, "no false alarm", f"{alarms} in {len(free)}", alarms == 0)


def ladder_rows() -> Iterator[Row]:
    if absent := sorted({name for name, *_ in CLAIMS if recorded_analysis(name) is None}):
        yield Row("the third set", "", f"not scored, with no recording: {', '.join(absent)}", None)
    if not (scored := list(steps())):
        return
    named = [(step.finding.speedup, step.measured) for step in scored if step.finding]
    factor = statistics.median(factor_between(speedup.expected, measured) for speedup, measured in named)
    inside = sum(speedup.low <= measured <= speedup.high for speedup, measured in named)
    cured = sum(step.is_cured for step in scored)
    yield Row("the third set", "cause before and not after", f"{cured} of {len(scored)}", None)
    yield Row("", "median factor", f"{factor:.2f}", None)
    yield Row("", "inside low..high", f"{inside} of {len(named)}", None)


def _ladders() -> tuple[list[Row], list[Pair]]:
    pairs = list(large_steps())
    got = score(pairs)
    on, first = f"rungs that gain {LARGE_GAIN}x", f"{got.first} of {got.pairs}"
    rows = [
        Row(on, f"cause first in {LADDERS_FIRST:.0%}", first, got.first >= LADDERS_FIRST * got.pairs),
        Row("", "", f"median factor {got.factor:.2f}; {got.inside} inside", None),
    ]
    return [*ladder_rows(), *rows], pairs


def _outcome(scored: Sequence[Case]) -> str:
    return f"{sum(case.is_first for case in scored)} first; median factor {_median_factor(scored):.3f}"


def _median_factor(scored: Sequence[Case]) -> float:
    return statistics.median(case.factor for case in scored)


def _median_width(scored: Sequence[Case]) -> float:
    speedups = [case.finding.speedup for case in scored if case.finding]
    return statistics.median([speedup.high / speedup.low for speedup in speedups] or [float("inf")])


def _samples() -> tuple[list[Row], list[Case]]:
    if not os.environ.get("HARNESS_SAMPLES"):
        return [Row("the H100 samples", "", "not scored: HARNESS_SAMPLES is not set", None)], []
    folder = Path(os.environ["HARNESS_SAMPLES"], "h100")
    if not (folder / "known.json").is_file():
        raise SystemExit(f"{folder} has no known.json. Set HARNESS_SAMPLES to the folder that holds h100/.")
    known, frameworks = (unpacked(folder / f"{name}.ncu-rep.xz") for name in ("known", "frameworks"))
    scored = cases.known_cases(known, folder / "known.json")
    timelines = timeline_rows(load([folder / "timelines.sqlite"]), folder / "timelines.json")
    return [*known_rows(known, scored), *framework_rows(known, frameworks), *timelines], scored


def set_rows(on: str, pairs: Sequence[Pair], target: SetTarget) -> Iterator[Row]:
    got = score(pairs)
    first, inside = (f"{count} of {got.pairs}" for count in (got.first, got.inside))
    yield Row(on, f"cause first in {target.first:.0%}", first, got.first >= target.first * got.pairs)
    yield Row("", f"median factor at most {target.factor}", f"{got.factor:.3f}", got.factor <= target.factor)
    yield Row("", f"{target.inside:.0%} inside low..high", inside, got.inside >= target.inside * got.pairs)
    yield Row("", "median high/low at most 2", f"{got.width:.2f}", got.width <= 2)
    if got.decoys:
        promised = f"{got.promised} of {got.decoys}"
        yield Row("", "fixes that gained nothing, with a low of 1.1: 0", promised, got.promised == 0)


def _set(folder: Path, target: SetTarget) -> tuple[list[Row], list[Pair]]:
    pairs = pairs_in(folder)
    return list(set_rows(folder.resolve().name, pairs, target)), pairs


def _realistic() -> tuple[list[Row], list[Pair]]:
    if not (samples := os.environ.get("HARNESS_SAMPLES")):
        return [Row("realistic", "", "not scored: HARNESS_SAMPLES is not set", None)], []
    return _set(Path(samples, "realistic"), REALISTIC)


def _recordings() -> tuple[list[Row], list[Case]]:
    names = (*cases.PAIRS, *cases.MIXED, cases.HARMLESS)
    runs = {name: load([folder]) for name in names if (folder := recording_of(name))}
    flawed = [cases.pair_case(name, runs[name]) for name in cases.PAIRS if name in runs]
    flawed += [case for name in cases.MIXED if name in runs for case in cases.mixed_cases(name, runs[name])]
    harmless = cases.harmless_cases(runs[cases.HARMLESS]) if cases.HARMLESS in runs else []
    # Where the fix of a planted cause gained nothing, the right answer is not to name it.
    free = [case for case in flawed if case.measured < ALARM]
    rows = list(unseen_rows("the second set", [case for case in flawed if case.measured >= ALARM], harmless))
    if free:
        named = sum(case.finding is not None and case.finding.speedup.expected >= ALARM for case in free)
        rows.append(Row("", "fixes that gained nothing, named: 0", f"{named} of {len(free)}", named == 0))
    if absent := [name for name in names if name not in runs]:
        rows.append(Row("the second set", "", f"not scored, with no recording: {', '.join(absent)}", None))
    return rows, flawed + harmless


def _nvidia() -> tuple[list[Row], list[Case]]:
    try:
        folders = [parent / "extras/samples" for parent in find_tool("ncu").path.resolve().parents]
    except MachineError:
        folders = []
    samples = next((folder for folder in folders if folder.is_dir()), None)
    if samples is None:
        return [Row("NVIDIA's samples", "", "not scored: no Nsight Compute with extras/samples", None)], []
    scored = list(cases.nvidia_cases(samples))
    costly = [case for case in scored if case.measured >= ALARM]
    first = sum(case.is_first for case in costly)
    rows = [
        Row(
            "NVIDIA's samples", f"labelled cause first: {len(costly)}", _outcome(costly), first == len(costly)
        )
    ]
    return [*rows, *unseen_rows("", [], scored)], scored


def _details(scored: Sequence[Case | Pair]) -> Table:
    table = Table("kernel", "cause", "measured", "findings: low, expected, high", box=None)
    for case in scored:
        findings = (
            f"{f.cause} {f.speedup.low:.2f} {f.speedup.expected:.2f} {f.speedup.high:.2f}"
            for f in case.findings
        )
        table.add_row(case.name, case.cause, f"{case.measured:.2f}", "\n".join(findings) or "none")
    return table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--details", action="store_true", help="also list each kernel's findings")
    parser.add_argument(
        "sets", nargs="*", type=Path, metavar="FOLDER", help="score these sets of pairs instead"
    )
    arguments = parser.parse_args()
    parts: list[tuple[list[Row], Sequence[Case | Pair]]] = [
        _set(each, OTHER_PEOPLES) for each in arguments.sets
    ]
    parts = parts or [_realistic(), _samples(), _recordings(), _ladders(), _nvidia()]
    rows = [row for part, _ in parts for row in part]
    if not arguments.sets and (samples := os.environ.get("HARNESS_SAMPLES")):
        rows += [Row(*score) for score in step_scores(Path(samples))]
    console = Console(markup=False, width=None if sys.stdout.isatty() else 120)
    if arguments.details:
        console.print(_details([case for _, scored in parts for case in scored]), "")
    table = Table("on", "target", "result", "", box=None)
    for row in rows:
        table.add_row(row.on, row.target, row.result, {True: "met", False: "MISSED", None: ""}[row.met])
    console.print(table)
    return int(any(row.met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
