"""Runs workers, alone or under a profiler, and starts one again without a variant that took it down."""

import contextlib
import shutil
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from harness.errors import MachineError, error_with
from harness.measure.variant_failures import FailureKind, failure_kind, plain_memory_error, variant_failure
from harness.measure.worker import WITH_TORCH
from harness.measure.worker.protocol import (
    Event,
    Failed,
    Finished,
    Job,
    Refused,
    Sampled,
    Started,
    Task,
    Ventured,
)
from harness.measure.worker_process import Profiler, Progress, WorkerProcess
from harness.system import process
from harness.system.logs import keep_log
from harness.system.tool_failures import tool_failure

__all__ = ["Profiler", "Progress", "WorkerLostError", "WorkerOutput", "Workers"]

E = TypeVar("E")

# Alone, and as a profiler passes it on.
KILLED_STATUSES = (-signal.SIGKILL, 128 + signal.SIGKILL)


class WorkerLostError(MachineError):
    """It ended without a word, and no variant was to blame. The profiler may be."""


@dataclass
class WorkerOutput:
    folder: Path
    events: list[Event]
    # Waits for the profiler, whose files are not whole before that.
    completed: Callable[[], process.Completed]

    @property
    def output(self) -> str:
        return self.completed().output

    def written(self, name: str) -> Path | None:
        self.completed()
        return self.folder / name if (self.folder / name).is_file() else None

    @property
    def host_samples_ns(self) -> Mapping[str, Sequence[float]]:
        return sampled.host_samples_ns if (sampled := self.last(Sampled)) else {}

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def last(self, kind: type[E]) -> E | None:
        return next(reversed(self.all(kind)), None)

    def failures(self) -> dict[str, str]:
        return {event.label: event.reason for event in self.all(Failed)}


class Workers:
    """Any number may be starting or writing their files, and one at a time has a job."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._started: list[WorkerProcess] = []
        self._waiting: list[tuple[Task, Profiler | None, WorkerProcess]] = []

    def expect(self, task: Task, profiler: Profiler | None, *, torch: bool) -> None:
        """Starts the worker for a job that is to come. One that never comes costs nothing but the start."""
        self._waiting.append((task, profiler, self._start(task, profiler, torch)))

    def expected(self, task: Task, *, profiled: bool) -> int:
        return sum(
            waiting is task and bool(under) == profiled and not worker.ended()
            for waiting, under, worker in self._waiting
        )

    def prime(self, ordinal: int) -> None:
        """Has the next ncu count an empty launch at its first turn. Call it with the GPU's lock."""
        for worker in [worker for task, _, worker in self._waiting if task is Task.COUNT][:1]:
            with contextlib.suppress(OSError):  # its job will say why
                worker.prime(ordinal)

    def expect_only(self, task: Task, profiler: Profiler) -> None:
        """Ends the workers that wait for such a job under other options."""
        for waiting, under, worker in list(self._waiting):
            if waiting is task and not worker.runs_under(profiler):
                self._waiting.remove((waiting, under, worker))
                worker.dismiss()
                worker.join()
                shutil.rmtree(worker.folder, ignore_errors=True)

    def run(self, job: Job, progress: Progress, profiler: Profiler | None = None) -> WorkerOutput:
        """The last worker's output, with the failures of the earlier ones."""
        failures: list[Failed] = []
        while True:
            worker = self._take(job.task, profiler) or self._start(job.task, profiler, False)
            outcome = WorkerOutput(worker.folder, worker.do(job, progress), worker.completed)
            if refused := outcome.last(Refused):
                no_memory = failure_kind(refused.message) is FailureKind.OUT_OF_MEMORY
                status = MachineError.exit_status if no_memory else refused.exit_status
                raise error_with(status, plain_memory_error(refused.message))
            finished = outcome.last(Finished)
            if not finished:
                outcome.events += _crash(outcome, outcome.completed(), profiler)
            _explain_failures(outcome, job)
            if not finished and (fatal := _fatal_venture(outcome)):
                job = replace(job, fatal=(*job.fatal, fatal))
                continue
            if not finished:
                failures += outcome.all(Failed)
                job = job.only({entry.label for entry in job.entries} - set(outcome.failures()))
            if finished or not job.entries:
                outcome.events[:0] = failures
                return outcome

    def close(self) -> None:
        for worker in self._started:
            worker.dismiss()
        for worker in self._started:
            worker.join()
        # A primed ncu has a report, though it had no job.
        for _, _, worker in self._waiting:
            shutil.rmtree(worker.folder, ignore_errors=True)

    def _start(self, task: Task, profiler: Profiler | None, torch: bool) -> WorkerProcess:
        self._started.append(worker := WorkerProcess(task, self._scratch, profiler, [WITH_TORCH] * torch))
        return worker

    def _take(self, task: Task, profiler: Profiler | None) -> WorkerProcess | None:
        for place, (expected, _, worker) in enumerate(self._waiting):
            if expected is task and worker.runs_under(profiler) and not worker.ended():
                return self._waiting.pop(place)[2]
        return None


def _explain_failures(outcome: WorkerOutput, job: Job) -> None:
    if not (failures := outcome.failures()):
        return
    said = "".join(f"{label}: {reason}\n" for label, reason in failures.items())
    log = keep_log("worker", plain_memory_error(outcome.output + said))
    folders = {str(Path(entry.file).parent) for entry in job.entries}
    outcome.events = [
        replace(event, reason=f"{variant_failure(event.reason, outcome.output, folders)}\n{log}")
        if isinstance(event, Failed)
        else event
        for event in outcome.events
    ]


def _fatal_venture(outcome: WorkerOutput) -> Ventured | None:
    """What took the worker down, if that was beyond the declared inputs."""
    match outcome.events[-2:]:
        case [Ventured() as ventured, Failed(reason=reason)]:
            return replace(ventured, ending=reason)
    return None


def _crash(outcome: WorkerOutput, completed: process.Completed, profiler: Profiler | None) -> list[Failed]:
    """The variant that was running when the worker died without a word."""
    last = outcome.events[-1] if outcome.events else None
    if isinstance(last, Failed):
        return []
    ending = "stopped answering" if completed.timed_out else f"ended with status {completed.status}"
    if completed.status in KILLED_STATUSES and not completed.timed_out:
        ending = "was killed, most likely for want of host memory,"
    if isinstance(last, Ventured):
        return [Failed(last.label or "", f"The worker {ending}.")]
    if isinstance(last, Started) and last.label:
        return [Failed(last.label, f"The worker {ending} while {last.doing}.")]
    tool = Path(profiler(outcome.folder)[0]).name if profiler else "worker"
    doing = f"while {last.doing}" if isinstance(last, Started) else "before it had finished"
    raise WorkerLostError(str(tool_failure(tool, outcome.output, f"The worker {ending} {doing}.")))
