"""Times a program's steps with no profiler, by a CUDA event after each."""

from __future__ import annotations

import atexit
from typing import Any

import torch

from .hooks import contained, hide_from_dynamo, save
from .protocol import OPTIMIZER, TIMES_SUFFIX
from .steps import Call, after_each_step, is_capturing

MOST_EVENTS = 10_000  # their median is settled long before
NS_PER_MS = 1e6


class Stopwatch:
    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._events: list[Any] = []

    def install(self) -> None:
        hide_from_dynamo(contained(int))
        if self._subject == OPTIMIZER:
            after_each_step(lambda _: self._mark())
        atexit.register(contained(self._save))

    def wrap(self, model: Any, call: Call) -> Call:
        if type(model).__name__ != self._subject:
            return call
        mark = contained(self._mark)

        def timed(*arguments: Any, **keywords: Any) -> Any:
            result = call(*arguments, **keywords)
            if not torch.compiler.is_compiling():
                mark()
            return result

        return timed

    def _mark(self) -> None:
        if len(self._events) < MOST_EVENTS and torch.cuda.is_initialized() and not is_capturing():  # type: ignore[no-untyped-call]
            self._events.append(torch.cuda.Event(enable_timing=True))  # type: ignore[no-untyped-call]
            self._events[-1].record()

    def _save(self) -> None:
        if self._events:
            for event in self._events:
                event.synchronize()
            pairs = zip(self._events, self._events[1:])  # noqa: B905 (the user's Python)
            save(TIMES_SUFFIX, [first.elapsed_time(second) * NS_PER_MS for first, second in pairs])
