"""The worker's line to its parent, and the watchdog that ends a call which takes too long."""

import contextlib
import fcntl
import os
import threading
import time
from pathlib import Path
from typing import NoReturn

from harness.measure.worker.protocol import EVENTS_FILE, Event, Failed, Job, Started, Ventured, event_line

# Rare enough not to disturb a launch-bound variant, which needs the interpreter to itself.
WATCH_SECONDS = 0.5


class Channel:
    def __init__(self, folder: Path, job: Job) -> None:
        self._file = os.open(folder / EVENTS_FILE, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        # Its release tells the parent that this process has left the GPU.
        with contextlib.suppress(OSError):
            fcntl.flock(self._file, fcntl.LOCK_EX)
        self.folder, self._job = folder, job
        self._running: tuple[str, float, float] | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def send(self, event: Event, limit_seconds: float | None = None) -> None:
        label = event.label if isinstance(event, Started) else None
        if isinstance(event, Ventured):  # on such values a reference may not end either
            label = event.label or event.where
        self._running = (
            (label, time.monotonic(), limit_seconds or self._job.timeout_seconds) if label else None
        )
        os.write(self._file, event_line(event).encode())

    def renew(self) -> None:
        """The limit is for one call, and a check may make several."""
        if running := self._running:
            self._running = running[0], time.monotonic(), running[2]

    def rest(self) -> None:
        """No variant is running, so none can be late."""
        self._running = None

    def close(self) -> None:
        self._closed.set()
        os.close(self._file)

    def abandon(self, label: str, reason: str) -> NoReturn:
        """Leave at once: the context is lost or busy, and an orderly exit would wait for it."""
        self.send(Failed(label, reason))
        os._exit(1)

    def _watch(self) -> None:
        while not self._closed.wait(WATCH_SECONDS):
            try:
                os.kill(self._job.parent, 0)
            except OSError:
                os._exit(1)
            if running := self._running:
                label, started, limit = running
                if time.monotonic() - started > limit:
                    remedy = " If it needs longer, raise --timeout." * (limit == self._job.timeout_seconds)
                    self.abandon(label, f"It did not end within {limit:g} s.{remedy}")
