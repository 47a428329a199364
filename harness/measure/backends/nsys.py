"""Times kernels and copies under Nsight Systems."""

import functools
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import HarnessError, InputError, MachineError
from harness.measure.backends.interface import Launches, Meanwhile, Timed, TimerError
from harness.measure.backends.options import taken
from harness.measure.worker.protocol import Failed, Job, Task
from harness.measure.workers import Profiler, WorkerLostError, WorkerOutput
from harness.model.timing import Clock
from harness.system.logs import keep_log
from harness.system.privacy import public
from harness.system.tool_failures import tool_failure
from harness.system.tools import Tool, find_tool

if TYPE_CHECKING:
    from harness.measure.machine import Machine, MachineOptions
    from harness.model.run import Run

TRACE_FILE = "trace.sqlite"
# Some releases trace CUDA events by default, which slows a program that records many.
WITHOUT_EVENTS = ("--cuda-event-trace=false",)


class NsysTimer:
    clock = Clock.NSYS
    caveat = "Timed with nsys."

    def profiler(self, options: "MachineOptions") -> Profiler:
        return functools.partial(nsys_arguments, find_tool("nsys", options.nsys, options.ncu))

    def time(self, machine: "Machine", job: Job, compiled: Launches, meanwhile: Meanwhile) -> Timed:
        pool = ThreadPoolExecutor(1)
        # Asked while the job runs, since it takes a tenth of a second.
        version = pool.submit(lambda: machine.nsys().version())
        machine.progress("starting nsys")
        try:
            outcome = machine.work(job, self.profiler(machine.options))
            versions = {"nsys": version.result()}
        except HarnessError as error:
            if isinstance(broken := version.exception(), MachineError):
                raise TimerError(broken) from error
            if isinstance(error, WorkerLostError):
                raise TimerError(error) from error
            raise
        survivors = {label: compiled[label] for label in outcome.host_samples_ns}
        if not survivors:
            outcome.completed()
            return Timed(outcome, versions=versions)
        reading = pool.submit(_read_times, outcome, survivors)
        pool.shutdown(wait=False)
        meanwhile(survivors)
        try:
            timed = replace(reading.result(), versions=versions)
        except MachineError as error:
            raise TimerError(error, outcome) from error
        return with_untraced(machine, job.only(timed.traced), timed)


def output_name(path: Path) -> str:
    """Both Nsight tools expand `%` in an output's name."""
    return str(path).replace("%", "%%")


def nsys_arguments(nsys: Tool, folder: Path, *, whole_program: bool = False) -> list[str]:
    """Traces the command that follows into `folder / TRACE_FILE`."""
    # Without `stop`, nsys ends the program when the range does.
    capture = [] if whole_program else ["--capture-range=cudaProfilerApi", "--capture-range-end=stop"]
    return [
        str(nsys.path),
        "profile",
        "--trace=cuda,nvtx",
        "--sample=none",
        "--cpuctxsw=none",
        "--cuda-graph-trace=node",
        *taken(nsys, WITHOUT_EVENTS),
        *capture,
        "--export=sqlite",
        f"--output={output_name((folder / TRACE_FILE).with_suffix(''))}",
    ]


def read_trace(outcome: WorkerOutput) -> "Run":
    from harness.importers.nsys.sqlite import read_nsys_sqlite

    if not (trace := outcome.written(TRACE_FILE)):
        raise tool_failure("nsys", outcome.output)
    try:
        return read_nsys_sqlite(trace)
    except InputError as error:
        raise _no_gpu_rows(outcome, f"{error}\n") from error


def _read_times(outcome: WorkerOutput, compiled: Launches) -> Timed:
    from harness.measure.traced import traced_variants

    run = read_trace(outcome)
    traced = traced_variants(run, compiled, Clock.NSYS)
    if any(launches and label not in traced for label, launches in compiled.items()):
        raise _no_gpu_rows(outcome)
    return Timed(outcome, run.trace, traced)


def _no_gpu_rows(outcome: WorkerOutput, detail: str = "") -> MachineError:
    return MachineError(
        "The trace from nsys lacks the GPU's work. Install an Nsight Systems as new as the driver, and stop any "
        f"other profiler. {keep_log('nsys', outcome.output + detail)}"
    )


def _is_host_bound(timed: Timed, label: str) -> bool:
    """Whether a Python step costs the host more than the GPU. Compiled variants all cost the host alike."""
    traced, call_ns = timed.traced[label], statistics.median(timed.outcome.host_samples_ns[label])
    gpu_ns = traced.timing.typical_ns
    return any(key.digest is None for key in traced.kernels) and call_ns - gpu_ns > gpu_ns


def with_untraced(machine: "Machine", job: Job, timed: Timed) -> Timed:
    if not any(each.launch_bound or _is_host_bound(timed, label) for label, each in timed.traced.items()):
        return timed
    machine.progress("timing without a profiler")
    try:
        outcome = machine.work(replace(job, task=Task.UNTRACED))
    except HarnessError as error:
        return replace(timed, notes=(f"Times without a profiler are missing. {public(str(error))}",))
    notes = (f"{each.label} has no time without a profiler. {each.reason}" for each in outcome.all(Failed))
    return replace(timed, untraced=outcome.host_samples_ns, notes=tuple(notes))
