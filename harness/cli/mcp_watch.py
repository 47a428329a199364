"""The `harness watch` that `harness mcp` keeps up from one attempt to the next."""

import contextlib
import threading
from collections.abc import Sequence
from concurrent import futures
from pathlib import Path

from harness.cli.watch import ANSWER_FILE, REQUEST_FILE
from harness.system import process
from harness.system.scratch import scratch_folder

POLL_SECONDS = 0.01  # short beside an answer


class KeptWatch:
    """There is one at a time, since the workers of two would share the GPU."""

    def __init__(self) -> None:
        self._words: Sequence[str] | None = None
        self._cleanup, self._turn = contextlib.ExitStack(), threading.RLock()
        self._mailbox, self._end = Path(), futures.Future[process.Completed]()

    def attempt(self, words: Sequence[str], cancelled: threading.Event) -> str | process.Completed:
        """The answer, or how the command ended without one. `words` follow `harness watch`."""
        with self._turn:
            if words != self._words or self._end.done():
                self._start(words)
            (self._mailbox / REQUEST_FILE).touch()
            answer = self._mailbox / ANSWER_FILE
            while not answer.exists():
                if futures.wait([self._end], POLL_SECONDS).done or cancelled.is_set():
                    self.close()
                    return self._end.result()
            text = answer.read_text(encoding="utf-8")
            answer.unlink()
            return text

    def close(self) -> None:
        with self._turn:
            self._words = None
            self._cleanup.close()

    def _start(self, words: Sequence[str]) -> None:
        self.close()
        self._mailbox, closed = self._cleanup.enter_context(scratch_folder()), threading.Event()
        arguments = process.python_module("harness", "watch", "--mailbox", str(self._mailbox), *words)
        pool = self._cleanup.enter_context(futures.ThreadPoolExecutor(1))
        self._cleanup.callback(closed.set)
        self._end = pool.submit(process.run, process.Command(arguments, watch=closed.is_set, contained=True))
        self._words = words
