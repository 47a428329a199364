"""A step as a queue that the host fills and the GPU drains, so that a change's gain is that of the whole step.

A faster kernel gains nothing once the GPU waits for the host, and a faster host nothing while the queue is full.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.analysis.timeline.activity import TRACING_SHARE, WAITING_CALL, Cover, Flags, has_name
from harness.analysis.timeline.step.launches import LaunchOrder
from harness.analysis.timeline.step.ranks import is_collective
from harness.model.hardware.architectures import Calibration
from harness.model.host import SpanKind
from harness.model.trace import ABSENT, Direction, Integers

Times = NDArray[np.float64]

# What recording one span adds to the host's time. A launch-bound step of 924 operators took 3.2 ms alone, 5.1 ms
# under PyTorch's profiler, and 5.5 ms with its 1,155 Python calls too; those of transformers cost twice as much.
RECORDING_NS = {SpanKind.OPERATOR: 1700, SpanKind.FUNCTION: 600, SpanKind.MODULE: 600}
# A launch call took this long there. On a slower or busier host, recording is slower by as much.
USUAL_LAUNCH_CALL_NS, HOST_SLOWDOWNS = 5500, (0.8, 1.5)
MOST_RECORDING_SHARE = 0.7  # of the time between two launches
# A launch call takes 5 to 15 us under a profiler. A longer one stood waiting for a copy, or for room in the queue.
LONGEST_LAUNCH_CALL_NS = 30_000
# Python and autograd take up to some hundred microseconds to reach the next launch. Longer is other work.
SHORTEST_STALL_NS = 1_000_000
# Of its traced time, those that the host may take in a run with no profiler.
HOST_SHARES = [share / 1000 for share in range(100, 2000)]
FIT_TOLERANCE = 0.005  # of a step's time
WAITING = re.compile(f"^({WAITING_CALL.pattern})$")


@dataclass(frozen=True, eq=False)
class Queue:
    """An element for each launch of a step."""

    host_ns: Times  # the host's own work since the launch before, or since it last waited
    profiler_ns: Times  # what a profiler added to that
    gpu_ns: Times  # less what it shared with another stream's work
    gap_ns: Times  # before it, even when it is queued in time
    follows_wait: Flags  # the host first waited until the GPU had finished everything
    latency_ns: float

    def duration_ns(self, profiler: float = 0) -> float:
        """In a loop of such steps, with this share of the profiler's cost left in."""
        return float(self.gpu_ns.sum() + self.gap_ns.sum() + self.idle_ns(profiler).sum())

    def idle_ns(self, profiler: float = 0) -> Times:
        """How long the GPU waits for the host before each launch."""
        host = np.maximum(self.host_ns + profiler * self.profiler_ns, 0)
        gpu = self.gpu_ns + self.gap_ns
        waits = np.flatnonzero(self.follows_wait)
        if not len(waits):
            # The first round settles how far the host is ahead.
            lateness = np.cumsum(np.tile(host - np.roll(gpu, 1), 2))
            return np.diff(np.maximum.accumulate(lateness))[len(host) - 1 :]
        host, gpu, restarts = (
            np.roll(host, -waits[0]),
            np.roll(gpu, -waits[0]),
            np.roll(self.follows_wait, -waits[0]),
        )
        stretch = np.cumsum(restarts) - 1
        lateness = np.cumsum(host - gpu) + gpu
        lateness -= (lateness - host)[restarts][stretch]
        # The GPU has stood idle for as long as the latest launch since the wait was late.
        waited = pd.Series(lateness).groupby(stretch).cummax().to_numpy()
        return np.roll(np.where(restarts, waited + self.latency_ns, np.diff(waited, prepend=0)), waits[0])

    @property
    def stretches(self) -> Integers:
        """Numbers the launches between two waits alike. The step's end and its start are one stretch."""
        return np.cumsum(self.follows_wait) % max(int(self.follows_wait.sum()), 1)

    def with_gpu(self, launches: Sequence[int] | Integers, total_ns: float) -> "Queue":
        """These launches take this long together."""
        gpu = self.gpu_ns.copy()
        gpu[launches] *= total_ns / max(gpu[launches].sum(), 1)
        return replace(self, gpu_ns=gpu)

    def with_host(self, launches: Sequence[int] | Integers, factor: float | Times) -> "Queue":
        host, profiler = self.host_ns.copy(), self.profiler_ns.copy()
        host[launches] *= factor
        profiler[launches] *= factor
        return replace(self, host_ns=host, profiler_ns=profiler)

    def merged(self, launches: Sequence[int] | Integers, total_ns: float, kept: float) -> "Queue":
        """The share `kept` of these launches remains, and they take this long together."""
        gaps = self.gap_ns.copy()
        gaps[launches] *= kept
        host = np.where(self.host_ns[launches] < SHORTEST_STALL_NS, kept, 1)
        return replace(self.with_gpu(launches, total_ns).with_host(launches, host), gap_ns=gaps)

    def lasting(self, duration_ns: float) -> "Queue":
        """With the share of the host's time that is the profiler's chosen so that the step takes this long."""
        traced = self.host_ns + self.profiler_ns

        def with_share(share: float) -> Queue:
            return replace(self, host_ns=share * traced, profiler_ns=(1 - share) * traced)

        # No less than the GPU takes by itself: the host then only just keeps up, as far as is known.
        duration_ns = max(duration_ns, with_share(0).duration_ns() * (1 + FIT_TOLERANCE))
        if abs(self.duration_ns() / duration_ns - 1) <= FIT_TOLERANCE:
            return self
        fitting = bisect_left(HOST_SHARES, duration_ns, key=lambda share: with_share(share).duration_ns())
        return with_share(HOST_SHARES[min(fitting, len(HOST_SHARES) - 1)])

    def without_waits(self, launches: Integers) -> "Queue":
        waits = self.follows_wait.copy()
        waits[launches] = False
        return replace(self, follows_wait=waits)


class QueueReader:
    def __init__(self, order: LaunchOrder, calibration: Calibration) -> None:
        self._order, self._calibration = order, calibration
        calls = order.trace.calls
        self._waits = _cover(calls[has_name(calls, WAITING) & (calls["process"] == order.process)])
        self._recorded = {cost: np.empty(0, np.int64) for cost in RECORDING_NS.values()}
        for kind, cost in RECORDING_NS.items():
            starts = order.spans(kind)["start_ns"].to_numpy()
            self._recorded[cost] = np.sort(np.concatenate([self._recorded[cost], starts]))

    def typical(self, parts: Sequence[slice], began_ns: Sequence[int]) -> Queue:
        """The median of steps that launched the same kernels."""
        queues = [self._queue(part, began) for part, began in zip(parts, began_ns, strict=True)]

        def median(name: str) -> Times:
            return np.asarray(np.median([getattr(queue, name) for queue in queues], axis=0), np.float64)

        times = map(median, ("host_ns", "profiler_ns", "gpu_ns", "gap_ns"))
        host, profiler, gpu, gap = times
        return Queue(host, profiler, gpu, gap, median("follows_wait") >= 1 / 2, queues[0].latency_ns)

    def _queue(self, part: slice, began_ns: int) -> Queue:
        order, calibration = self._order, self._calibration
        starts, ends, called, returned = (
            order.column(name, part) for name in ("start_ns", "end_ns", "call_start_ns", "call_end_ns")
        )
        reach = np.maximum.accumulate(np.concatenate([[began_ns], ends]))[:-1]
        gpu = _unshared(starts, ends, is_collective(order, part))
        late = returned + calibration.launch_latency_ns > reach
        late[1:] &= called[1:] != called[:-1]
        gaps = np.minimum(_gaps(starts, ends, began_ns), np.where(late, calibration.queued_gap_ns, np.inf))
        if called[0] == ABSENT:
            return Queue(gpu * 0, gpu * 0, gpu, gaps, np.zeros(len(gpu), bool), 0)
        # A step that began with its own first operation has no step before it.
        before = slice(max(part.start - 1, 0), part.start if began_ns < starts.min() else 0)
        previous = np.concatenate([order.column("call_end_ns", before), [min(began_ns, called[0])]])[:1]
        previous = np.minimum(np.maximum.accumulate(np.concatenate([previous, returned]))[:-1], returned)
        # A copy from or to pageable memory, or a plain `cudaMemcpy`, is a wait in itself.
        blocks = (order.column("direction", part) != _no_direction(order)) & (returned >= ends)
        waited = self._waits.between(previous, np.maximum(called, previous))
        follows_wait = ((waited > 0) | np.concatenate([[False], blocks[:-1]])) & (reach <= called)
        resumed = np.where(follows_wait, np.maximum(previous, reach), previous)
        call = np.maximum(returned - np.maximum(called, previous), 0)
        call = np.where(blocks | ~late, np.minimum(call, LONGEST_LAUNCH_CALL_NS), call)
        between = np.maximum(called - resumed - np.where(follows_wait, 0, waited), 0)
        recording = sum(
            cost * (np.searchsorted(spans, np.maximum(called, resumed)) - np.searchsorted(spans, resumed))
            for cost, spans in self._recorded.items()
        )
        recording = recording * np.clip(np.median(returned - called) / USUAL_LAUNCH_CALL_NS, *HOST_SLOWDOWNS)
        profiler = np.minimum(recording, MOST_RECORDING_SHARE * between) + TRACING_SHARE * call
        return Queue(between + call - profiler, profiler, gpu, gaps, follows_wait, calibration.queued_gap_ns)


def _no_direction(order: LaunchOrder) -> int:
    return int(order.trace.operations["direction"].cat.categories.get_indexer(pd.Index([Direction.NONE]))[0])


def _cover(spans: pd.DataFrame) -> Cover:
    return Cover.of(spans["start_ns"].to_numpy(), spans["end_ns"].to_numpy())


def _gaps(starts: Integers, ends: Integers, began_ns: int) -> Integers:
    order, gaps = np.argsort(starts, kind="stable"), np.empty_like(starts)
    gaps[order] = starts[order] - np.maximum.accumulate(np.concatenate([[began_ns], ends[order]]))[:-1]
    return np.maximum(gaps, 0)


def _unshared(starts: Integers, ends: Integers, collectives: Flags) -> Times:
    """Time that operations share goes to the first, and to a collective only where nothing else runs."""
    own = np.zeros(len(starts))
    work, sending = (np.flatnonzero(flags) for flags in (~collectives, collectives))
    work, sending = (rows[np.argsort(starts[rows], kind="stable")] for rows in (work, sending))
    working, talking = (Cover.of(starts[rows], ends[rows]) for rows in (work, sending))
    own[work] = np.diff(working.covered, prepend=0)
    alone = np.diff(talking.covered, prepend=0)
    own[sending] = alone - working.between(talking.reach - alone, talking.reach)
    return own
