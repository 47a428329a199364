"""Runs a user's own program under nsys, under ncu or by itself, with its arguments as given and no shell."""

import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.measure import injection
from harness.measure.backends.ncu import ncu_arguments
from harness.measure.backends.nsys import TRACE_FILE, nsys_arguments
from harness.measure.injected.protocol import STOPWATCH_VARIABLE
from harness.model.conditions import CacheMode
from harness.system import process
from harness.system.gpu_process import run_contained
from harness.system.tools import Tool

# What nsys itself prints among the program's output.
NSYS_LINE = re.compile(
    r"(Collecting data\.\.\.|Generating '.*\.qdstrm'|Generated:|\[\d/\d\] \[[ =\d%]+\] \S+"
    r"|\s+\S.*/trace\.(nsys-rep|sqlite))\s*"
)
# Else Python holds its output back until it ends, since it does not write to a terminal.
ENVIRONMENT = {"PYTHONUNBUFFERED": "1"}


@dataclass(frozen=True)
class Program:
    arguments: Sequence[str]
    follow_forks: bool = True
    attribute: bool = True  # record PyTorch's operators, by code that is loaded into the program's Python
    switches: Sequence[str] | None = None  # for that code to turn on; with any list, it also observes results
    imports: bool = False  # whether that code lists the files that the program imported

    def check(self, folder: Path | None = None) -> None:
        """`folder` is where it will run."""
        name = self.arguments[0]
        # Nsight's releases before 2025 refuse a `--` before the program, so it must not look like an option.
        if shutil.which(folder / name if folder and "/" in name else name) and not name.startswith("-"):
            return
        if Path(name).is_file():
            remedy = "Give its interpreter first, or make it executable and give its path, as in ./NAME."
        elif re.search(r"[\s=]", name):
            remedy = (
                "No shell reads the command: give each word apart, and set variables with `env NAME=VALUE`."
            )
        else:
            remedy = "Give its path, or put it on PATH."
        raise InputError(f"{name!r} is not a program. {remedy}")


def trace_program(
    nsys: Tool,
    program: Program,
    folder: Path,
    echo: process.Echo,
    timeout_seconds: float | None,
    watch: Callable[[], bool],
) -> process.Completed:
    # Python's multiprocessing forks without exec, and such a child's kernels would go unseen.
    forks = ["--trace-fork-before-exec=true"] if program.follow_forks else []
    arguments = [*nsys_arguments(nsys, folder, whole_program=True), *forks, *program.arguments]
    environment = ENVIRONMENT | (
        injection.environment(folder, program.switches, program.imports) if program.attribute else {}
    )
    command = process.Command(arguments, timeout_seconds, environment, watch=watch, echo=_without_nsys(echo))
    completed = run_contained(command)
    injection.add_arguments(folder, folder / TRACE_FILE)
    return completed


def time_program(
    program: Program, subject: str, folder: Path, timeout_seconds: float | None
) -> process.Completed:
    """With no profiler. `subject` is what the injected stopwatch times."""
    environment = injection.environment(folder, program.switches) | {STOPWATCH_VARIABLE: subject}
    return run_contained(process.Command(program.arguments, timeout_seconds, ENVIRONMENT | environment))


def count_program(
    ncu: Tool, program: Program, folder: Path, filters: Sequence[str], timeout_seconds: float
) -> process.Completed:
    options = [*filters, "--target-processes=all", "--graph-profiling=node", "--import-source=yes"]
    arguments = [*ncu_arguments(ncu, folder, CacheMode.COLD, options), *program.arguments]
    return run_contained(process.Command(arguments, timeout_seconds, ENVIRONMENT))


def launch_filters(symbols: Iterable[str], ordinals: Sequence[int], *, per_shape: bool) -> list[str]:
    """ncu's options for these launches of these functions. It cannot be given a launch shape."""
    # A colon would end the field.
    names = "|".join(re.escape(symbol).replace(":", ".") for symbol in dict.fromkeys(symbols))
    if per_shape:
        numbers = "|".join(map(str, ordinals))
        chosen = [f"--kernel-id=::regex:^({names})$:^({numbers})$", "--filter-mode=per-launch-config"]
    else:
        # --kernel-id numbers launches by shape, in any filter mode.
        stretch = [f"--launch-skip={ordinals[0] - 1}", f"--launch-count={len(ordinals)}"]
        chosen = [f"--kernel-name=regex:^({names})$", *stretch]
    return ["--kernel-name-base=mangled", *chosen]


def _without_nsys(echo: process.Echo) -> Callable[[str, str], None]:
    in_progress_bar = False

    def filtered(stream: str, line: str) -> None:
        nonlocal in_progress_bar
        # nsys begins each step of its progress bar with a carriage return.
        own = stream == "stdout" and (NSYS_LINE.fullmatch(line) or (line == "\r" and in_progress_bar))
        if stream == "stdout":
            in_progress_bar = bool(own)
        if not own and (line := injection.OBSERVER_MESSAGE.sub("", line)):
            echo(stream, line)

    return filtered
