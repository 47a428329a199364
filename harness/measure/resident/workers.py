"""Workers that outlive their jobs, and are started again once they have ended."""

import json
import shutil
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

from harness.errors import MachineError
from harness.measure.worker import WITH_TORCH
from harness.measure.worker.protocol import (
    ACTIVITY_FILE,
    ENDED_FILE,
    EVENTS_FILE,
    JOB_FILE,
    RENEW_FILE,
    RENEWED,
    TURN_FILE,
    Event,
    Failed,
    Finished,
    Job,
    Refused,
    Task,
    Turn,
    Verified,
)
from harness.measure.worker_process import Profiler, Progress, WorkerProcess
from harness.measure.workers import Workers
from harness.model.codec import encode
from harness.model.verdict import FaultKind
from harness.system import process

IDLE_SECONDS = 300.0  # longer than most edits take; after it, a save costs a start again
ENDING_SECONDS = 1.0  # a process that is this near to its idle limit gets no job, since it may be ended
OUTPUT_LINES = 200  # of one job, for explaining a failure


class ResidentProcess(WorkerProcess):
    """Unless it is under a profiler, its worker is a fork, which can be replaced without loading anything again."""

    MODULE = "harness.measure.worker.resident"
    POLL_SECONDS = 0.004

    def __init__(
        self, task: Task, scratch: Path, profiler: Profiler | None, torch: bool, idle_seconds: float
    ) -> None:
        self.jobs, self.turn = 0, Turn()  # jobs of its present worker
        self._status: int | None = None  # of its last job, if the process outlived that
        self._idle_seconds, self._output = idle_seconds, deque[str](maxlen=OUTPUT_LINES)
        super().__init__(task, scratch, profiler, [WITH_TORCH] * torch + [RENEWED] * (profiler is None))

    @property
    def ready(self) -> bool:
        return not (self._dismissed or self.ended() or time.monotonic() > self._deadline - ENDING_SECONDS)

    def do(self, job: Job, progress: Progress) -> list[Event]:
        self._output.clear()
        for name in (EVENTS_FILE, ACTIVITY_FILE):
            (self.folder / name).unlink(missing_ok=True)
        self._tell(TURN_FILE, json.dumps(encode(self.turn)))
        self.jobs, self._status = self.jobs + 1, None
        try:
            events = super().do(job, progress)
        except BaseException:
            self.dismiss()  # it is still at this job
            raise
        self._deadline = time.monotonic() + self._idle_seconds
        if any(isinstance(event, Finished) for event in events):
            self._status = 0
        elif self._has_died():
            self._status = int((self.folder / ENDED_FILE).read_text(encoding="utf-8"))
            time.sleep(2 * process.POLL_SECONDS)  # for its last words
        # What went wrong may have left anything behind.
        if self._has_died() or any(map(_leaves_doubt, events)):
            self.renew()
        return events

    def renew(self) -> None:
        """The next job gets a worker that has run nothing."""
        self.jobs = 0
        if self._profiler:
            self.dismiss()
        else:
            (self.folder / RENEW_FILE).touch()

    def settle(self) -> None:
        """Waits for a worker that is ending, which would look like a stranger on the GPU."""
        while self.ready and (self.folder / RENEW_FILE).exists() and not self._has_died():
            time.sleep(self.POLL_SECONDS)
        if not self.ready:
            self.dismiss()
            self.join()
        elif self._has_died():
            self.jobs = 0
            for name in (JOB_FILE, RENEW_FILE, ENDED_FILE):  # the last lets the next worker start
                (self.folder / name).unlink(missing_ok=True)

    def completed(self) -> process.Completed:
        """Of the last job."""
        ended = super().completed() if self._status is None else process.Completed(self._status, "", "")
        return replace(ended, stdout="".join(self._output), stderr="")

    def _has_died(self) -> bool:
        return (self.folder / ENDED_FILE).exists()

    def _run(self, command: process.Command) -> None:
        super()._run(replace(command, echo=lambda _, line: self._output.append(line)))


def _leaves_doubt(event: Event) -> bool:
    if isinstance(event, Verified):
        return any(fault.kind is FaultKind.OUT_OF_BOUNDS for fault in event.faults)
    return isinstance(event, Failed | Refused)


class ResidentWorkers(Workers):
    """Timing, counting and timing without a profiler each have a resident. Other jobs get workers of their own."""

    def __init__(self, scratch: Path, idle_seconds: float = IDLE_SECONDS) -> None:
        super().__init__(scratch)
        self._idle_seconds, self._closed = idle_seconds, False
        self._residents: dict[Task, ResidentProcess] = {}

    def keep(self, task: Task, profiler: Profiler | None = None, *, torch: bool = False) -> ResidentProcess:
        """The process that does such jobs from now on. It is started unless it is up."""
        if self._closed:
            raise MachineError("The session is closed. Open another.")
        known = self._residents.get(task)
        if known and known.ready and known.runs_under(profiler):
            return known
        self.retire(task)
        started = self._residents[task] = ResidentProcess(
            task, self._scratch, profiler, torch, self._idle_seconds
        )
        self._started.append(started)
        return started

    def close(self) -> None:
        self._closed = True
        super().close()

    def tidy(self) -> None:
        """Call it between measurements: it removes the files of workers that have ended."""
        for worker in [each for each in self._started if each.ended()]:
            shutil.rmtree(worker.folder, ignore_errors=True)
            self._started.remove(worker)

    def retire(self, task: Task, *, wait: bool = False) -> None:
        if known := self._residents.pop(task, None):
            known.dismiss()
            if wait:
                known.join()

    def _take(self, task: Task, profiler: Profiler | None) -> WorkerProcess | None:
        for each in self._started:
            if isinstance(each, ResidentProcess):
                each.settle()
        role = Task.TIME if task is Task.TORCH else task
        known = self._residents.get(role)
        # A process that CUPTI has once traced stays slower to launch, so untraced jobs have their own.
        if task is not Task.UNTRACED and not (known and known.runs_under(profiler)):
            return super()._take(task, profiler)
        chosen = self.keep(role, profiler, torch=role is Task.TIME)
        others = (each for each in self._residents.values() if each is not chosen)
        chosen.turn = Turn(sum(bool(each.jobs) and not each.ended() for each in others))
        return chosen
