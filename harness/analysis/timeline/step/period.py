"""The period of a sequence of launches, for a program that marks no steps."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from harness.analysis.timeline.activity import Flags
from harness.analysis.timeline.step.launches import LaunchOrder
from harness.model.host import SpanKind
from harness.model.kernel import Kernel
from harness.model.trace import Integers

FEWEST_REPEATS = 3  # twice may be a warm-up and a run
# With sequences of varying length, a step's launches differ by a few. One that also evaluates has far more.
LAUNCH_TOLERANCE = 0.1
LEAST_SHARE = 0.5  # of the launches or of their time; a loop that holds less is not what the program does
# Some kernel is launched no more often than this in a step, so its launches are a period apart.
MOST_LAUNCHES_OF_RAREST = 4
MOST_PERIODS_TRIED = 32
RECORDED_PASS = "loop"  # the name of a recording that is one pass through the program's loop
# Before each launch that it times, Triton's autotuner clears L2 by zeroing 256 MB of integers, 8 to a thread.
CLEARING_KERNEL, LEAST_CLEARING_THREADS = re.compile(r"FillFunctor<int>|FillFunctor, int\b"), 7_500_000
MOST_LAUNCHES_TIMED = 8  # after one clearing


@dataclass(frozen=True)
class Repetition:
    first: int
    end: int  # one past its last launch
    period: int


def autotuning(order: LaunchOrder, kernels: tuple[Kernel, ...]) -> Flags:
    """The launches from each clearing of L2 to the next."""
    clears = [
        index
        for index, kernel in enumerate(kernels)
        if CLEARING_KERNEL.search(kernel.name)
        and (kernel.shape.blocks or 0) * (kernel.shape.threads_per_block or 0) >= LEAST_CLEARING_THREADS
    ]
    found = np.zeros(len(order), bool)
    if clears:
        places = np.flatnonzero(np.isin(order.column("kernel"), clears))
        for first, end in pairwise(places):
            found[first : end + 1] |= end - first <= MOST_LAUNCHES_TIMED
    return found


def repeating_bounds(order: LaunchOrder, ignored: Flags) -> Integers | None:
    """Where each step begins, and the last one ends."""
    time = np.concatenate([[0], np.cumsum(order.durations_ns * (order.is_kernel & ~ignored))])
    count = np.concatenate([[0], np.cumsum(order.is_kernel & ~ignored)])

    def is_most(first: int, end: int) -> bool:
        return any(0 < total[end] - total[first] >= LEAST_SHARE * total[-1] for total in (time, count))

    names, kernels = order.column("name").astype(np.int64), order.column("kernel")
    codes = np.where(kernels < 0, -1 - names, kernels)
    found = [_longest(codes, period, time) for period in _likely_periods(codes, ignored)]
    best = max(filter(None, found), key=lambda one: time[one.end] - time[one.first], default=None)
    if best and is_most(best.first, best.end):
        return _whole_calls(
            order, np.arange(best.end, best.first - 1, -best.period)[::-1], best.first, best.end
        )
    # As a cache grows or sequences vary, most kernels change, but some still come once in every step.
    beats = [own for own in _even_launches(names, ignored) if is_most(own[0], own[-1])]
    if not beats:
        return None
    usual = Counter(map(len, beats)).most_common(1)[0][0]
    last = max((own for own in beats if len(own) == usual), key=lambda own: own[0]) + 1
    first = max(2 * last[0] - last[1], 0)
    return _whole_calls(order, np.concatenate([[first], last]), first, len(order))


def _even_launches(names: Integers, ignored: Flags) -> Iterator[Integers]:
    """For each name, the longest run of its launches that are about equally far apart."""
    places = np.flatnonzero(~ignored)
    for rows in pd.Series(places).groupby(names[places]).indices.values():
        if len(own := places[rows]) > FEWEST_REPEATS:
            apart = np.diff(own)
            uneven = np.abs(apart - np.median(apart)) > LAUNCH_TOLERANCE * np.median(apart)
            if len(run := max(np.split(own, np.flatnonzero(uneven) + 1), key=len)) > FEWEST_REPEATS:
                yield run


def _likely_periods(codes: Integers, ignored: Flags) -> list[int]:
    """Shortest first, so that a multiple which holds no more loses."""
    places = np.flatnonzero(~ignored)
    votes: Counter[int] = Counter()
    for own in pd.Series(places).groupby(codes[places]).indices.values():
        if len(own) >= FEWEST_REPEATS:
            middle = places[own[(len(own) - 1) // 2 :][: MOST_LAUNCHES_OF_RAREST + 1]]
            votes.update((middle[1:] - middle[0]).tolist())
    return sorted(period for period, _ in votes.most_common(MOST_PERIODS_TRIED))


def _longest(codes: Integers, period: int, time: Integers) -> Repetition | None:
    breaks = np.concatenate([[-1], np.flatnonzero(codes[period:] != codes[:-period]), [len(codes) - period]])
    enough = np.flatnonzero(np.diff(breaks) > (FEWEST_REPEATS - 1) * period)
    if not len(enough):
        return None
    firsts, ends = breaks[enough] + 1, breaks[enough + 1] + period
    best = np.argmax(time[ends] - time[firsts])
    return Repetition(int(firsts[best]), int(ends[best]), period)


def _whole_calls(order: LaunchOrder, bounds: Integers, first: int, end: int) -> Integers | None:
    """A model of equal layers repeats within its step. A call of it, or of a graph, is never cut up."""
    launched = order.launched_ns
    shared = np.flatnonzero(np.diff(launched, prepend=launched[0] - 1, append=launched[-1] + 1))
    ranges = order.trace.ranges
    calls = [
        (np.stack([shared[:-1], shared[1:]]), 1),
        (_extents(order, order.spans(SpanKind.RECORDING, RECORDED_PASS)), 1),
        (_extents(order, order.spans(SpanKind.MODULE)), 1),
        (_extents(order, order.spans(SpanKind.FUNCTION)), FEWEST_REPEATS),
        (_extents(order, ranges[ranges["process"] == order.process]), FEWEST_REPEATS),
    ]
    period = int(np.median(np.diff(bounds)))
    for (firsts, ends), fewest in calls:
        sizes = ends - firsts
        whole = (firsts >= first) & (ends <= end) & (sizes > 1) & (sizes % period == 0)
        if fewest == 1 and ((firsts < first + period) & (ends > end - period) & ~whole).any():
            return None
        lengths, counts = np.unique(np.unique([sizes[whole], firsts[whole]], axis=1)[0], return_counts=True)
        if len(lengths := lengths[counts >= fewest]):
            anchor, periods = firsts[whole & (sizes == lengths[-1])][0], lengths[-1] // period
            wider = np.concatenate([[bounds[0] - period], bounds])
            before = np.searchsorted(wider, anchor, "right") - 1
            moved: Integers = (wider + anchor - wider[before])[before % periods :: periods]
            if len(moved := moved[(moved >= first) & (moved <= end)]) > 1:
                return moved
    return bounds


def _extents(order: LaunchOrder, spans: pd.DataFrame) -> Integers:
    return np.searchsorted(order.launched_ns, spans[["start_ns", "end_ns"]].to_numpy(np.int64).T)
