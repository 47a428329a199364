"""`run`, `tune` and `check` on the planted PyTorch steps in $HARNESS_SAMPLES/steps. It needs a GPU.

Each part prints a row as soon as it has it, so a part that is cut short still tells what it measured.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

PLANTED = Path(__file__).resolve().with_name("planted.py")
BESIDE_OTHERS = PLANTED.with_name("beside_others.py")
# The switch that does what each step's fixed twin does.
TWINS = {
    "decode": "cuda-graphs",
    "float32": "tf32",
    "optimizer": "fused-optimizer",
    "convolution": "channels-last",
}
GATED, SLOWDOWN = ("attention", "fixed"), 0.03


class CommandError(Exception):
    pass


@dataclass(frozen=True)
class Bench:
    steps: Path  # the module that builds them
    folder: Path  # holds what the commands write
    pool: ThreadPoolExecutor
    entry: Sequence[str]  # what Python runs as the harness

    def program(self, *words: str) -> list[str]:
        return [sys.executable, str(PLANTED), str(self.steps), *words]

    def output(self, command: Sequence[str], place: str = "") -> str:
        # The program takes turns by itself, so each command gets a lock of its own.
        with tempfile.TemporaryDirectory() as locks:
            environment = {"TURN_FILE": str(self.folder / "turn"), **os.environ, "HARNESS_LOCKS": locks}
            done = subprocess.run(
                command, cwd=self.folder / place, env=environment, capture_output=True, text=True, check=False
            )
        if not done.stdout:
            raise CommandError(f"{shlex.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def cases(self, only: Sequence[str] | None) -> list[dict[str, Any]]:
        cases = json.loads(self.steps.with_suffix(".json").read_bytes())
        return [case for case in cases if not only or case["name"] in only]

    def plain_ms(self, *words: str) -> list[float]:
        return [float(line) for line in self.output(self.program(*words)).split()]

    def harness(self, label: str, options: Sequence[str], *words: str) -> Any:
        return self.answer(label, [*options, "--json", "--", *self.program(*words)])

    def answer(self, label: str, arguments: Sequence[str], place: str = "") -> Any:
        text = self.output([sys.executable, *self.entry, *arguments], place)
        (self.folder / f"{label}.json").write_text(text, encoding="utf-8")
        return json.loads(text)

    def each(self, row: Callable[[Any], str], items: Sequence[Any]) -> None:
        def show(item: Any) -> None:
            try:
                print(row(item), flush=True)
            except CommandError as error:
                print(error, flush=True)

        list(self.pool.map(show, items))


def steps(bench: Bench, options: argparse.Namespace) -> None:
    def row(case: dict[str, Any]) -> str:
        name = case["name"]
        step = bench.harness(f"run-{name}", ["run", "--no-counters"], name)["step"]
        (plain_ms,), first = bench.plain_ms(name), next(iter(step["findings"]), None)
        found = (
            f"{first['cause']} in {first['where']}, {first['speedup']['expected']:.2f}x"
            if first
            else "nothing"
        )
        return (
            f"{name}: {step['duration_ns'] / 1e6:.2f} ms, {step['duration_ns'] / 1e6 / plain_ms - 1:+.1%} on "
            f"{plain_ms:.2f} unprofiled; {step['attributed_fraction'] or 0:.2%} has an operator; found {found}; "
            f"planted {case['cause']}, {case.get('speedup', 1)}x"
        )

    bench.each(row, bench.cases(options.only))


def twins(bench: Bench, options: argparse.Namespace) -> None:
    def row(case: dict[str, Any]) -> str:
        step = bench.harness(f"twin-{case['name']}", ["run", "--no-counters"], case["name"], "fixed")["step"]
        found = {each["cause"]: round(each["speedup"]["expected"], 2) for each in step["findings"]}
        outcome = "remains" if case["cause"] in found else "is gone"
        return f"{case['name']}, fixed: {step['duration_ns'] / 1e6:.2f} ms; {case['cause']} {outcome}; found {found}"

    bench.each(row, [case for case in bench.cases(options.only) if "speedup" in case])


def models(bench: Bench, options: argparse.Namespace) -> None:
    from benchmarks.programs import public_models
    from benchmarks.scorecard_cases import factor_between

    bench, scores = replace(bench, steps=Path(public_models.__file__)), []

    def row(name: str) -> str:
        step = bench.harness(f"model-{name}", ["run", "--no-counters"], name)["step"]
        (before, after), case = bench.plain_ms(name, "both"), public_models.CASES[name]
        causes = [each["cause"] for each in step["findings"]]
        text = f"{name}: {step['duration_ns'] / 1e6:.2f} ms, {before:.2f} unprofiled; gains {before / after:.2f}x"
        if case.cause not in causes:
            return f"{text}; MISSED {case.cause}, found {causes}"
        found = step["findings"][causes.index(case.cause)]
        low, expected, high = (found["speedup"][key] for key in ("low", "expected", "high"))
        factor = factor_between(expected, before / after)
        scores.append(
            (causes[0] == case.cause, case.where in found["where"], low <= before / after <= high, factor)
        )
        return (
            f"{text}; expected {expected:.2f}x ({low:.2f} to {high:.2f}) in {found['where']}; found {causes}"
        )

    bench.each(row, names := options.only or list(public_models.CASES))
    first, placed, inside, factors = zip(*scores, strict=True)
    print(
        f"of {len(names)}: cause first {sum(first)}, place right {sum(placed)}, inside {sum(inside)}, "
        f"median factor {statistics.median(factors):.2f}"
    )


def tune(bench: Bench, options: argparse.Namespace) -> None:
    def row(name: str) -> str:
        chosen = ["--switch", TWINS[name]] if options.twins_switch else []
        answer = bench.harness(f"tune-{name}", ["tune", *chosen], name)
        winner = answer["winner"] or {"speedup": 1, "switches": []}
        # Both gains are over one unchanged time, since the host's speed differs between runs.
        (twin_ms,) = plain[name].result()
        twin = answer["unchanged"]["duration_ns"] / 1e6 / twin_ms
        return (
            f"{name}: {winner['speedup']:.2f}x by {' + '.join(winner['switches']) or 'nothing'}; the twin gains "
            f"{twin:.2f}x unprofiled, so {(winner['speedup'] - 1) / (twin - 1):.0%} of its gain"
        )

    names = [name for name in TWINS if name in (options.only or TWINS)]
    with ThreadPoolExecutor(options.side_by_side) as others:
        plain = {name: others.submit(bench.plain_ms, name, "fixed") for name in names}
        if options.side_by_side == 1:
            others.shutdown()
        bench.each(row, names)


def gate(bench: Bench, options: argparse.Namespace) -> None:
    verdicts: Counter[tuple[str, str]] = Counter()
    gated = (options.only[0], "fixed") if options.only else GATED

    def row(number: int) -> str:
        label, added = (
            ("slowed", [added_bytes(step_ms, options)]) if number < options.slowed else ("unchanged", [])
        )
        (check,) = bench.harness(f"check-{number}", ["check"], *gated, *added)["comparisons"]
        verdicts[label, check["verdict"]] += 1
        return f"{label}: {verdict_of(check)}"

    (baseline,) = bench.harness("baseline", ["baseline"], *gated)["baselines"]
    (variant,) = json.loads((bench.folder / baseline["path"]).read_bytes())["run"]["variants"]
    step_ms = variant["timing"]["median_ns"] / 1e6
    print(f"baseline: {step_ms:.2f} ms", flush=True)
    bench.each(row, range(options.slowed + options.checks))
    print(*(f"{label}: {count} {verdict}" for (label, verdict), count in verdicts.items()), sep="\n")


def against(bench: Bench, options: argparse.Namespace) -> None:
    """A repository whose work tree has the slower program."""
    (case,) = bench.cases(GATED[:1])
    script = bench.folder / "repository" / "train.sh"
    script.parent.mkdir()
    script.write_text(shlex.join(bench.program(*GATED)), encoding="utf-8")
    for words in ("init", "add .", "-c user.name=benchmark -c user.email= commit -m base"):
        subprocess.run(["git", *words.split()], cwd=script.parent, capture_output=True, check=True)
    script.write_text(
        shlex.join(bench.program(*GATED, added_bytes(case["fixed_step_ms"], options))), encoding="utf-8"
    )
    arguments = ["check", "--against", "HEAD", "--json", "--", "sh", script.name]
    (check,) = bench.answer("against", arguments, script.parent.name)["comparisons"]
    print(f"slowed, against its base: {verdict_of(check)}")


def added_bytes(step_ms: float, options: argparse.Namespace) -> str:
    """Of a tensor that is read and written."""
    return str(round(SLOWDOWN * step_ms * options.bandwidth * 1e9 / 2))


def verdict_of(check: dict[str, Any]) -> str:
    change = f"{check['ratio'] - 1:+.2%}" if check["ratio"] else ""
    return f"{check['verdict']} {change} {check['explanation'] or check['reason'] or ''}"


def main() -> None:
    parts = {part.__name__: part for part in (steps, twins, models, tune, gate, against)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--only", action="append", metavar="STEP")
    parser.add_argument("--checks", type=int, default=30, help="of the unchanged program")
    parser.add_argument("--slowed", type=int, default=3, help="checks of the slower program")
    parser.add_argument(
        "--bandwidth", type=float, default=3.05, help="in TB/s, which sizes the slowdown; 4.4 on an H200"
    )
    parser.add_argument(
        "--twins-switch", action="store_true", help="tune with that switch alone, which is quicker"
    )
    parser.add_argument(
        "--side-by-side", type=int, default=1, metavar="N", help="commands that take turns on the GPU"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for runs and each command's JSON")
    options = parser.parse_args()
    if not os.environ.get("HARNESS_SAMPLES"):
        raise SystemExit("Set HARNESS_SAMPLES to the folder that holds steps/.")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.side_by_side) as pool:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        entry = [str(BESIDE_OTHERS)] if options.side_by_side > 1 else ["-m", "harness"]
        bench = Bench(Path(os.environ["HARNESS_SAMPLES"], "steps", "steps.py").resolve(), folder, pool, entry)
        for name in options.parts:
            parts[name](bench, options)


if __name__ == "__main__":
    main()
