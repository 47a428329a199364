"""One worker process, from its start, which may come long before its job, to its end."""

import json
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import replace
from pathlib import Path

from harness.measure.worker.protocol import (
    EVENTS_FILE,
    JOB_FILE,
    PRIME_FILE,
    TIMING,
    Event,
    EventReader,
    Finished,
    Job,
    Started,
    Task,
)
from harness.model.codec import encode
from harness.system import process
from harness.system.files import is_locked, replace_content
from harness.system.gpu_process import run_contained

Progress = Callable[[str], None]
# The arguments that go before the worker's, given the folder for the profiler's files.
Profiler = Callable[[Path], Sequence[str]]

# The worker limits each variant itself. This catches the rest: a stuck start-up, reference or export.
SILENCE_SECONDS = 300


class WorkerProcess:
    """Until it is given a job, the worker only loads its libraries. It has no context, unless it is primed."""

    MODULE = "harness.measure.worker.main"
    POLL_SECONDS = 0.02  # often enough for the progress line, and idle beside the worker

    def __init__(self, task: Task, scratch: Path, profiler: Profiler | None, flags: Sequence[str]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"{task}-", dir=scratch))
        self._profiler, self._dismissed, self._deadline = profiler, False, float("inf")
        self._primed = False
        worker = process.python_module(self.MODULE, str(self.folder), *flags)
        command = process.Command(worker, watch=lambda: self._dismissed or time.monotonic() > self._deadline)
        self._end: futures.Future[process.Completed] = futures.Future()
        threading.Thread(target=self._run, args=(command,), daemon=True).start()

    def do(self, job: Job, progress: Progress) -> list[Event]:
        """Returns once the worker has left the GPU. Its profiler may still be writing."""
        self._deadline = time.monotonic() + SILENCE_SECONDS + job.timeout_seconds
        self._tell(JOB_FILE, json.dumps(encode(job)))
        reader, events = EventReader(self.folder), list[Event]()
        while True:
            ended = bool(futures.wait([self._end], self.POLL_SECONDS).done) or self._has_died()
            if new := reader.new_events():
                self._deadline = time.monotonic() + SILENCE_SECONDS + job.timeout_seconds
                events += new
                if isinstance(last := new[-1], Started):
                    # Timing changes variants many times a second.
                    progress(
                        last.doing if last.doing == TIMING else f"{last.doing} {last.label or ''}".strip()
                    )
            if self.ended():
                self._end.result()
            if ended or (events and isinstance(events[-1], Finished) and self._has_left()):
                return events

    def prime(self, ordinal: int) -> None:
        if not self._primed:
            self._primed = True
            self._tell(PRIME_FILE, str(ordinal))

    def completed(self) -> process.Completed:
        return self._end.result()

    def runs_under(self, profiler: Profiler | None) -> bool:
        return self._arguments(profiler) == self._arguments(self._profiler)

    def dismiss(self) -> None:
        self._dismissed = True

    def ended(self) -> bool:
        return self._end.done()

    def join(self) -> None:
        futures.wait([self._end])

    def _tell(self, name: str, text: str) -> None:
        replace_content(self.folder / name, text.encode(), durable=False)

    def _has_died(self) -> bool:
        """Whether the worker has ended inside a process that goes on."""
        return False

    def _arguments(self, profiler: Profiler | None) -> list[str]:
        return list(profiler(self.folder)) if profiler else []

    def _run(self, command: process.Command) -> None:
        try:
            # Here, since a profiler may first have to be asked for its options.
            arguments = [*self._arguments(self._profiler), *command.arguments]
            self._end.set_result(run_contained(replace(command, arguments=arguments)))
        except BaseException as error:  # raised again in the thread that asks
            self._end.set_exception(error)

    def _has_left(self) -> bool:
        """The worker holds a lock on its events until it ends."""
        return is_locked(self.folder / EVENTS_FILE) is False
