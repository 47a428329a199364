"""When to record. Recording slows the host several times over, so it covers one step in many.

With an optimizer, that is the third step. Until one steps, it is the third pass of every loop, up to the first
loop that calls a model again. The capture of a CUDA graph is always recorded, as its replays have no operators.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
from types import FrameType
from typing import Any

import torch

from . import operators, ranges
from .compiled import CompiledCode
from .frames import MODULE_CALL, FrameRanges, callers, is_followed
from .hooks import after, before, contained, hide_from_dynamo, report, when_imported
from .loops import Iteration, LoopFinder
from .steps import after_each_step
from .triton_kernels import mark_launches

# The first step builds the optimizer's state, and the second rebuilds DDP's buckets or compiles again.
WARM_UP_STEPS = 2
# A program may change its model or its shapes as it goes, so steps 3, 31, 301 and so on are recorded.
LATER_STEPS = {3 * 10**power for power in range(1, 7)}
MOST_SEARCHED_LINES = 1_000_000  # about a second of the program's time
MOST_RECORDED_LINES = 200_000  # of one recording: a loop's pass may be a whole epoch
CAPTURE, STEP, LOOP = "capture", "step", "loop"  # what a recording is of


class _Thread(threading.local):
    def __init__(self) -> None:
        self.loops: LoopFinder | None = None  # while loops are looked for
        self.searched_lines = 0
        self.compiling: int | None = None  # these handles are of open ranges
        self.autotuning: int | None = None
        self.node: int | None = None
        self.recording: int | None = None
        self.reason: Iteration | str | None = None  # for the recording
        self.capturing = False
        self.frames = FrameRanges()
        self.recorded_lines = 0
        self.operators = operators.OperatorRanges()


class Schedule:
    def __init__(self) -> None:
        self._thread = _Thread()
        self._arguments = operators.ArgumentObserver()
        self._compiled = CompiledCode()
        self._recordings = 0  # in all threads
        self._has_optimizer = False
        self._is_due = False  # a step's recording, which waits while the program's own profiler is on
        self._tracer = self._trace  # a bound method is a new object each time

    def install(self) -> None:
        for function in (Schedule._trace, contained(int)):
            hide_from_dynamo(function)
        after_each_step(self._stepped)
        before(torch.cuda.CUDAGraph, "capture_begin", self._begin_capture)
        after(torch.cuda.CUDAGraph, "capture_end", self._end_capture)
        for name in ("_prepare_profiler", "_run_on_profiler_start"):
            before(operators.profiler, name, self._yield_profiler)
        before(
            torch.profiler.ExecutionTraceObserver, "register_callback", lambda *_: self._arguments.give_up()
        )
        when_imported("torch._dynamo.callback", self._watch_compiler)
        when_imported(
            "torch._dynamo.output_graph",
            lambda dynamo: before(dynamo.OutputGraph, "call_user_compiler", self._compiled.traced),
        )
        when_imported(
            "torch._inductor.output_code",
            lambda inductor: before(inductor.CompiledFxGraph, "post_compile", self._compiled.compiled),
        )
        when_imported("triton.runtime.jit", lambda jit: mark_launches(jit, lambda: self._recordings > 0))
        when_imported("triton.runtime.autotuner", self._watch_autotuner)
        atexit.register(contained(self._finish))
        os.register_at_fork(after_in_child=contained(self._forked))
        torch.cuda._lazy_call(contained(self._search))  # type: ignore[no-untyped-call]

    def _search(self) -> None:
        if not self._has_optimizer:
            self._thread.loops = LoopFinder(WARM_UP_STEPS)
            self._set_tracing()

    def _stepped(self, steps: int) -> None:
        self._has_optimizer = True
        self._thread.loops = None
        self._stop(inside_a_range=self._thread.recording is not None)
        ranges.end(ranges.start("step"))
        self._is_due |= steps == WARM_UP_STEPS or steps in LATER_STEPS
        if self._is_due and not operators.is_profiling():
            self._is_due = False
            self._start(STEP)

    def _begin_capture(self, *_: Any) -> None:
        self._thread.capturing = True
        if self._thread.recording is None and (node := torch._C._current_autograd_node()):
            self._thread.node = ranges.start("operator", node.name())  # it began before it could be recorded
        self._start(CAPTURE)
        self._set_tracing()

    def _end_capture(self) -> None:
        handle, self._thread.node, self._thread.capturing = self._thread.node, None, False
        ranges.end(handle)
        if self._thread.reason == CAPTURE:
            self._stop()
        self._set_tracing()

    def _yield_profiler(self, *_: Any) -> None:
        if self._thread.operators.started:
            self._is_due |= self._thread.reason == STEP
            self._stop()

    def _start(self, reason: Iteration | str) -> None:
        thread = self._thread
        if thread.recording is not None:
            return
        name = reason if isinstance(reason, str) else LOOP
        thread.recording, thread.reason, thread.recorded_lines = (
            ranges.start("recording", name, rank=os.environ.get("RANK")),
            reason,
            0,
        )
        self._recordings += 1
        self._arguments.start()
        thread.operators.start(shapes=self._compiled.exists())
        for frame in callers():
            if frame.f_code is MODULE_CALL:
                thread.frames.enter_module(frame)
            elif is_followed(frame):
                thread.frames.enter_line(frame)
        self._set_tracing()

    def _stop(self, inside_a_range: bool = False) -> None:
        thread = self._thread
        handle, thread.recording, thread.reason = thread.recording, None, None
        self._set_tracing()
        if inside_a_range:
            thread.operators.mute()
        else:
            thread.operators.stop()
        if handle is None:
            return
        self._recordings -= 1
        thread.frames.close()
        self._arguments.stop()
        ranges.end(handle)

    def _set_tracing(self) -> None:
        thread, current = self._thread, sys.gettrace()
        # A compiler runs millions of calls, on tensors whose sizes may be symbols.
        paused = thread.compiling is not None and not thread.capturing
        if thread.recording is not None:
            thread.operators.pause(paused)
        if current not in (None, self._tracer):
            return  # a debugger's, or coverage's
        if paused or (thread.loops is None and thread.recording is None):
            sys.settrace(None)
            return
        for frame in callers():
            if frame.f_code is MODULE_CALL or is_followed(frame):
                frame.f_trace = self._tracer
        if current is None:
            sys.settrace(self._tracer)

    def _trace(self, frame: FrameType, event: str, _value: Any) -> Any:
        try:
            if event == "call":
                return self._called(frame)
            if event == "line" and self._compiled.holds(frame):
                self._thread.frames.enter_compiled(frame, self._compiled.place_at(frame))
            elif event == "line" and frame.f_code is not MODULE_CALL:
                self._at_line(frame)
            elif event == "return":
                self._returned(frame)
        except Exception as error:
            report(error)
            self._thread.loops = None
            contained(self._stop)()
        return None  # which keeps the frame's tracer

    def _called(self, frame: FrameType) -> Any:
        if frame.f_code is not MODULE_CALL:
            is_compiled = self._thread.recording is not None and self._compiled.holds(frame)
            return self._tracer if is_compiled or is_followed(frame) else None
        if self._thread.loops is not None:
            self._thread.loops.called(frame.f_locals["self"])
        if self._thread.recording is None:
            return None
        self._thread.frames.enter_module(frame)
        return self._tracer

    def _at_line(self, frame: FrameType) -> None:
        thread = self._thread
        reason = thread.reason
        if isinstance(reason, Iteration) and reason.frame is frame and reason.is_over():
            self._end_iteration()
        if thread.recording is not None:
            thread.frames.enter_line(frame)
            thread.recorded_lines += 1
            # Autograd restores the thread's profiler after each node, so it cannot be stopped in one.
            if thread.recorded_lines > MOST_RECORDED_LINES and torch._C._current_graph_task_id() == -1:
                self._end_iteration()
        if thread.loops is not None:
            thread.searched_lines += 1
            if (iteration := thread.loops.warm_iteration(frame)) and thread.recording is None:
                thread.loops.watch_modules()
                self._start(iteration)
            elif thread.searched_lines > MOST_SEARCHED_LINES:
                thread.loops = None
                self._set_tracing()

    def _returned(self, frame: FrameType) -> None:
        thread = self._thread
        thread.frames.leave(frame)
        if thread.loops is not None:
            thread.loops.leave(frame)
        if isinstance(thread.reason, Iteration) and thread.reason.frame is frame:
            self._end_iteration()

    def _end_iteration(self) -> None:
        thread = self._thread
        if thread.loops is not None and isinstance(thread.reason, Iteration):
            if not thread.recorded_lines and not thread.reason.came_round():
                thread.loops.try_again(thread.reason)  # the loop had just ended
            elif thread.loops.repeated_a_model():
                thread.loops = None
        self._stop()

    def _watch_compiler(self, callback: Any) -> None:
        def begin(*_: Any) -> None:
            self._thread.compiling = ranges.start("compiling", "torch.compile")
            self._set_tracing()

        def end() -> None:
            handle, self._thread.compiling = self._thread.compiling, None
            ranges.end(handle)
            self._set_tracing()

        # Not as registered callbacks, which `torch.compiler.reset` drops.
        before(callback.CompilationCallbackHandler, "run_start_callbacks", begin)
        after(callback.CompilationCallbackHandler, "run_end_callbacks", end)

    def _watch_autotuner(self, autotuner: Any) -> None:
        def begin(*_: Any) -> None:
            self._thread.autotuning = ranges.start("compiling", "Triton autotuning")

        before(autotuner.Autotuner, "_bench", begin)
        after(autotuner.Autotuner, "_bench", lambda: ranges.end(self._thread.autotuning))

    def _finish(self) -> None:
        self._thread.loops = None
        self._stop(inside_a_range=True)
        if self._is_due:
            report(RuntimeError(operators.OWN_PROFILER))

    def _forked(self) -> None:
        self._arguments.forget()
        self._thread.operators.mute()
        self._thread.loops = self._thread.recording = self._thread.reason = None
        self._thread.frames, self._recordings = FrameRanges(), 0
        self._set_tracing()
