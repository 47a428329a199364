"""Records PyTorch's operators by its own observers, which change nothing of what an operator does.

The NVTX profiler gives each call a range with an `op_id`. The execution trace gives the arguments of that id.
"""

from __future__ import annotations

import atexit
import threading
from typing import Any

import torch

from .hooks import own_file, report
from .protocol import OPERATORS_SUFFIX

profiler: Any = torch.autograd.profiler
observers: Any = torch._C._profiler
OWN_PROFILER = "The program's own torch.profiler was on. Turn it off, or analyze its trace."


def is_profiling() -> bool:
    return bool(torch._C._autograd._profiler_type() == observers.ActiveProfilerType.KINETO)


class ArgumentObserver:
    """The execution trace, which is one for all threads."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._added = self._given_up = False

    def start(self) -> None:
        with self._lock:
            if self._given_up:
                return
            if not self._added:
                self._added = observers._add_execution_trace_observer(own_file(OPERATORS_SUFFIX))
                atexit.register(self.give_up)
            self._users += 1
            if self._users == 1:
                observers._enable_execution_trace_observer()

    def stop(self) -> None:
        with self._lock:
            self._users -= 1
            if self._added and not self._users:
                observers._disable_execution_trace_observer()

    def give_up(self) -> None:
        """Completes the file, and leaves the observer to the program."""
        if self._added:
            observers._remove_execution_trace_observer()
        self._added, self._given_up = False, True

    def forget(self) -> None:
        """In a forked child, which must not write to its parent's file."""
        if self._added and self._users:
            observers._disable_execution_trace_observer()
        self._lock, self._given_up, self._added = threading.Lock(), self._added, False


class OperatorRanges:
    """`emit_nvtx` without its waits for the GPU, for one thread."""

    def __init__(self) -> None:
        self.started = False

    def start(self, shapes: bool) -> None:
        """Inductor gives its kernels' arguments only with `shapes`, which fails on nested tensors."""
        self.stop()
        # A thread has one profiler, and the program's own comes first.
        if torch._C._autograd._profiler_enabled() or profiler._is_profiler_enabled:
            if is_profiling():
                report(RuntimeError(OWN_PROFILER))
            return
        options = (shapes, False, False, False, False)  # no memory, stacks, FLOPs or modules
        state = observers.ProfilerState.NVTX
        config = observers.ProfilerConfig(state, *options, observers._ExperimentalConfig())
        profiler._enable_profiler(config, set())
        profiler._set_is_profiler_enabled(True)  # Inductor names its kernels only then
        self.started = True

    def pause(self, paused: bool) -> None:
        if self.started:
            torch._C._autograd._enable_record_function(not paused)

    def mute(self) -> None:
        """Stopping inside a range, as an optimizer's hook is, makes PyTorch print an error when that ends."""
        if self.started:
            profiler._set_is_profiler_enabled(False)
            torch._C._autograd._enable_record_function(False)

    def stop(self) -> None:
        if self.started:
            self.started = False
            profiler._set_is_profiler_enabled(False)
            profiler._disable_profiler()
            torch._C._autograd._enable_record_function(True)
