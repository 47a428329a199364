"""Whether a variant's work is in order with its caller's, as a program that waits only for its own stream needs.

Each side is held back in turn, so that whatever does not wait for it runs first.
"""

import contextlib
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from harness.measure.worker import driver
from harness.measure.worker.verify.calling import Examinee
from harness.workload.tensors import Input

CYCLES_PER_SECOND = 2e9  # about the fastest clock
# A stream is held while the call is queued behind it. A busy host needs the second.
HOLD_SECONDS = (0.005, 0.04)
THREAD_HOLD_SECONDS = 0.2  # only a variant that waits for its thread spends it

# Holds streams for some seconds and calls the variant. Gives what that returned, and the ends of the holds.
HeldCall = Callable[[float], tuple[Any, list[torch.cuda.Event]]]


def joins_its_streams(examinee: Examinee) -> bool:
    if not _has_queued_all(examinee):
        return False
    if examinee.cases.device.type != "cuda":
        return True
    case, met = examinee.last_passed, list[int]()

    def with_late_inputs(seconds: float) -> tuple[Any, list[torch.cuda.Event]]:
        met.clear()
        end = _hold(torch.cuda.current_stream(), seconds)
        examinee.load(case, used=True)
        with _meeting_streams(lambda stream: met.append(stream.stream_id)):
            return examinee.variant(), [end]

    def with_late_streams(seconds: float) -> tuple[Any, list[torch.cuda.Event]]:
        # The first and the last turn to each, by number, since a variant may take new streams in each call.
        turns = {*map(met.index, met), *{stream: turn for turn, stream in enumerate(met)}.values()}
        counter, ends = itertools.count(), []

        def hold(stream: torch.cuda.Stream) -> None:
            if next(counter) in turns:  # for longer than all that the caller's stream has to do
                ends.append(_hold(stream, seconds + min(examinee.call_seconds)))

        examinee.load(case, used=True)
        driver.synchronize()
        with _meeting_streams(hold):
            return examinee.variant(), ends

    return _is_right(examinee, with_late_inputs) and (not met or _is_right(examinee, with_late_streams))


def _has_queued_all(examinee: Examinee) -> bool:
    """Its inputs are overwritten as it returns, which spoils what another thread launches later."""
    case, buffers = examinee.last_passed, examinee.variant.buffers
    changed = {name: buffers[name] for name in case.changed if isinstance(buffers[name].tensor, Input)}
    examinee.load(case)
    driver.synchronize()
    with _holding_threads():
        returned = examinee.variant()
        for buffer in changed.values():
            buffer.restore()
        driver.synchronize()
        # It may have returned a view of them.
        for name, buffer in changed.items():
            buffer.current_bytes.copy_(examinee.start(case, name))
        return not examinee.errors(case, examinee.outputs(returned)).is_far_off


@contextlib.contextmanager
def _holding_threads() -> Iterator[None]:
    """Each other Python thread waits at its next call. Before Python 3.12 only new ones can be held."""
    caller, earlier, over = threading.get_ident(), sys.getprofile(), threading.Event()

    def hold(*_: object) -> None:
        sys.setprofile(None)
        if threading.get_ident() != caller:
            over.wait(THREAD_HOLD_SECONDS)

    in_all_threads = getattr(threading, "setprofile_all_threads", threading.setprofile)
    in_all_threads(hold)
    try:
        yield
    finally:
        over.set()
        in_all_threads(None)
        sys.setprofile(earlier)


def _is_right(examinee: Examinee, call: HeldCall) -> bool:
    """When the caller's stream reads the outputs at once."""
    case = examinee.last_passed
    # Allocating may wait for the GPU, so the room for the copies is made first.
    with case.expected.opened() as expected:
        read = {name: torch.empty_like(value) for name, value in expected.items()}
    for seconds in HOLD_SECONDS:
        # Neither a tensor that it keeps nor one that it has freed may still hold the right result.
        examinee.call(examinee.cases.declared)
        examinee.load(examinee.cases.declared)
        driver.synchronize()
        returned, ends = call(seconds)
        if examinee.returns_to_host:
            torch.cuda.current_stream().synchronize()
        for name, value in examinee.outputs(returned).items():
            read[name].copy_(value)
        was_held = not any(end.query() for end in ends)  # type: ignore[no-untyped-call]
        driver.synchronize()
        if examinee.errors(case, read).is_far_off:
            return False
        if was_held:
            break
    return True


def _hold(stream: torch.cuda.Stream, seconds: float) -> torch.cuda.Event:
    with torch.cuda.stream(stream):
        torch.cuda._sleep(int(seconds * CYCLES_PER_SECOND))  # type: ignore[no-untyped-call]
        end: torch.cuda.Event = torch.cuda.current_stream().record_event()
    return end


@contextlib.contextmanager
def _meeting_streams(meet: Callable[[torch.cuda.Stream], None]) -> Iterator[None]:
    """Calls `meet` as PyTorch turns to another stream than the caller's, or makes one wait."""
    caller, is_meeting = torch.cuda.current_stream().stream_id, False
    set_stream, wait = torch.cuda.set_stream, torch.cuda.Event.wait

    def turned_to(stream: torch.cuda.Stream | None) -> None:
        nonlocal is_meeting
        if stream is None or stream.stream_id == caller or is_meeting:
            return
        is_meeting = True
        try:
            meet(stream)
        finally:
            is_meeting = False

    def watched_set_stream(stream: torch.cuda.Stream) -> None:
        set_stream(stream)
        turned_to(stream)

    def watched_wait(self: torch.cuda.Event, stream: Any = None) -> None:
        wait(self, stream)
        turned_to(stream)

    torch.cuda.set_stream, torch.cuda.Event.wait = watched_set_stream, watched_wait  # type: ignore[method-assign]
    try:
        yield
    finally:
        torch.cuda.set_stream, torch.cuda.Event.wait = set_stream, wait  # type: ignore[method-assign]
