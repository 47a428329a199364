"""One run of a program under nsys."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from harness.analysis.timeline.step.analysis import StepAnalysis, analyze_step
from harness.errors import HarnessError, InputError, MachineError
from harness.features.program.sharing import Sharing
from harness.importers.ncu.run import combined, same_model
from harness.importers.nsys.sqlite import read_nsys_sqlite
from harness.measure import injection
from harness.measure.backends.nsys import TRACE_FILE
from harness.measure.machine import Machine
from harness.measure.program import Program, trace_program
from harness.model.conditions import Conditions
from harness.model.host import SpanKind
from harness.model.run import Origin, Provenance, Run
from harness.system.privacy import public
from harness.system.process import Completed, Echo
from harness.system.tool_failures import tool_failure
from harness.version import VERSION

SCRIPT_SUFFIXES = (".py", ".sh", ".jl")
NO_OPERATORS = (
    "The program uses PyTorch, and no operator was recorded. That takes three steps or passes of a loop, "
    "and a Python that reads PYTHONPATH: no -I, -E or -S, and no launcher that replaces it."
)
NAME_CHARACTERS = 60  # it becomes part of a file's name


@dataclass(frozen=True)
class MeasuredStep:
    run: Run
    step: StepAnalysis
    results: injection.ProgramResults | None  # where the program had switches
    imports: Sequence[str] = ()  # where they were asked for


def measure_step(machine: Machine, program: Program, timeout_seconds: float | None) -> MeasuredStep:
    """For a command that runs the program many times, and so shows its output only as the cause of a failure."""
    errors: list[str] = []

    def keep_errors(stream: str, line: str) -> None:
        if stream == "stderr" and line.strip():
            errors[:] = [line]

    with program_folder(machine) as folder:
        try:
            run, failure = traced(machine, program, folder, timeout_seconds, keep_errors)
            if failure:
                raise failure
        except ProgramFailedError as error:
            raise ProgramFailedError(error.status, "".join(errors)) from error
        results, imports = injection.results(folder), injection.imported_files(folder)
    step = analyze_step(run)
    if step is None or step.count < 2:
        raise InputError(
            "The program's GPU work does not repeat, so it has no step to time. Let it run ten steps."
        )
    return MeasuredStep(run, step, results, imports)


@contextlib.contextmanager
def program_folder(machine: Machine) -> Iterator[Path]:
    """For what one run writes."""
    folder = Path(tempfile.mkdtemp(prefix="program-", dir=machine.scratch))
    try:
        yield folder
    finally:
        if not machine.options.keep_raw:
            shutil.rmtree(folder, ignore_errors=True)


class ProgramFailedError(InputError):
    def __init__(self, status: int, errors: str | None = None) -> None:
        """`errors` is its error output, where that was not shown."""
        last_line = public((errors or "").strip().rpartition("\n")[2].strip())
        why = "; its output says why." if errors is None else f". {last_line}".rstrip()
        super().__init__(f"The program failed with exit status {status}{why}")
        self.status = status


def traced(
    machine: Machine, program: Program, folder: Path, timeout_seconds: float | None, echo: Echo
) -> tuple[Run, HarnessError | None]:
    """With what went wrong, if that left a timeline."""
    nsys, export = machine.nsys(), folder / TRACE_FILE
    versions = {"harness": VERSION, "driver": machine.gpu.driver, "nsys": nsys.version()}
    created_at = datetime.now(UTC).isoformat(timespec="seconds")
    sharing = Sharing(machine)
    completed = trace_program(nsys, program, folder, echo, timeout_seconds, sharing.watch)
    failure = failure_of(completed, timeout_seconds)
    if not export.is_file():
        raise failure if failure and completed.timed_out else tool_failure("nsys", completed.output)
    try:
        run = read_nsys_sqlite(export, with_sources=True)
    except InputError as error:
        raise failure or InputError(
            f"nsys {versions['nsys']} saw no kernel of {program.arguments[0]}. Check that the program "
            "uses the GPU and exits normally, and that this nsys is as new as the driver (`harness doctor`)."
        ) from error
    # The program chooses its own GPU, which need not be the one that the harness looked at.
    if run.device.name and same_model(run.device, machine.gpu.device):
        run = replace(run, device=combined(run.device, machine.gpu.device), roofs=machine.known_roofs())
    notes = [
        f"PyTorch's operators were not all recorded. {public(why)}" for why in injection.failures(folder)
    ]
    if program.attribute and _lacks_operators(run):
        notes.append(NO_OPERATORS)
    shared = sharing.seen(_processes(run))
    conditions = None if shared is None else Conditions(shared_gpu=shared)
    provenance = Provenance(
        created_at, versions, conditions=conditions, command=_public_command(program.arguments)
    )
    return replace(run, origin=Origin.MEASURED, provenance=provenance, notes=(*run.notes, *notes)), failure


def program_name(arguments: Sequence[str]) -> str:
    """That of its script, or else of the program itself."""
    words = [word for word in _public_command(arguments) if word != "..."]
    return re.sub(r"[^\w-]", "_", Path(words[-1]).stem)[:NAME_CHARACTERS]


def _processes(run: Run) -> int:
    """One that only asks for the free memory has a context too."""
    tables = (run.trace.operations, run.trace.calls) if run.trace else ()
    return len({process for table in tables for process in table["process"].unique()}) or 1


def _lacks_operators(run: Run) -> bool:
    labels = run.trace.host.labels if run.trace and run.trace.host else ()
    is_pytorch = any("at6native" in (kernel.symbol or "") for kernel in run.kernels)  # at::native, mangled
    return is_pytorch and not any(label.kind is SpanKind.OPERATOR for label in labels)


def failure_of(
    completed: Completed, timeout_seconds: float | None, errors: str | None = None
) -> HarnessError | None:
    if completed.timed_out:
        return MachineError(f"The program was ended after {timeout_seconds:g} s. Raise --timeout.")
    return ProgramFailedError(completed.status, errors) if completed.status else None


def _public_command(arguments: Sequence[str]) -> tuple[str, ...]:
    """The program and its script, without folders. Other arguments can hold tokens and user names."""
    shown = [Path(word).name for word in arguments[:1]]
    shown += [Path(word).name for word in arguments[1:2] if word.endswith(SCRIPT_SUFFIXES)]
    return ("harness", "run", "--", *shown, *["..."] * (len(shown) < len(arguments)))
