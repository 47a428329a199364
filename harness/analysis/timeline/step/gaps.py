"""What the host was doing before a launch that came late."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.analysis.timeline.step.attribution import MOST_LINES, Phase, SpanIndex, user_lines
from harness.analysis.timeline.step.launches import LaunchOrder
from harness.analysis.timeline.step.scope import StepScope
from harness.model.host import SpanKind, SpanLabel
from harness.model.kernel import SourceLine

LEAST_SHARE = 0.4  # of the stretch, for a span or a call to be named as what filled it
LEAST_IDLE_SHARE = 0.01  # of the step
MOST_STALLS_NAMED = 10  # each takes a pass over the step's spans
SHORTEST_HOLD_NS = 100_000  # before a launch that was queued in time; some microseconds are usual
AHEAD = "ahead: queued work waits for something that the trace does not show"
DATA_LOADER = re.compile(r"enumerate\(DataLoader\).*")
TELLING = (SpanKind.ANNOTATION, SpanKind.FUNCTION, SpanKind.OPERATOR)


@dataclass(frozen=True)
class HostWork:
    text: str  # "aten::sort in prepare"; empty where the trace shows nothing
    lines: tuple[SourceLine, ...]
    is_known: bool  # by more than a range or an operator around several launches, which may be a whole pass


def host_work(scope: StepScope, launch: int) -> HostWork:
    """Between this launch of the step and the one before it, or the wait that followed that one."""
    length_ns = int(scope.queue.host_ns[launch] + scope.queue.profiler_ns[launch])
    return work_before(scope.order, scope.spans, scope.part.start + launch, length_ns)


def work_before(order: LaunchOrder, spans: SpanIndex | None, position: int, length_ns: int) -> HostWork:
    end = int(order.launched_ns[position])
    start = end - length_ns
    thread = int(order.column("thread", slice(position, position + 1))[0])
    times: Counter[SpanLabel] = Counter()
    previous, enclosing = order.launched_ns[max(position - 1, 0)], set()
    if spans:
        for label, began, ended, own in zip(
            spans.labels, spans.starts, spans.ends, spans.threads, strict=True
        ):
            if began < end and ended > start and own == thread and label.kind in TELLING:
                times[label] += min(ended, end) - max(began, start)
                enclosing |= {label} if began < previous else set()
    calls = order.trace.calls
    calls = calls[(calls["start_ns"] < end) & (calls["end_ns"] > start) & (calls["thread"] == thread)]
    lasting = np.minimum(calls["end_ns"], end) - np.maximum(calls["start_ns"], start)
    for name, time in zip(calls["name"], lasting, strict=True):
        times[SpanLabel(SpanKind.OPERATOR, name)] += time
    # In order of start, so outermost first.
    long = [label for label, time in times.items() if time >= LEAST_SHARE * (end - start)]
    functions = [label for label in reversed(long) if user_lines(label)]
    leaves = [label.name for label in long if label.kind is SpanKind.OPERATOR]
    leaves += [label.name for label in reversed(long) if label.kind is SpanKind.FUNCTION and not label.lines]
    around = [label.name for label in reversed(long) if label.kind is SpanKind.ANNOTATION]
    around = [
        DATA_LOADER.sub("the DataLoader", name) for name in around if not name.startswith("ProfilerStep")
    ]
    owners = [label.name.rpartition("<locals>.")[2] for label in functions if label.kind is SpanKind.FUNCTION]
    names = [*leaves[:1], *owners[:1], *around[:1]]
    lines = dict.fromkeys(line for label in functions for line in user_lines(label))
    is_known = any(label.kind is SpanKind.FUNCTION or label not in enclosing for label in long)
    return HostWork(" in ".join(names), tuple(lines)[:MOST_LINES], is_known)


@dataclass(frozen=True)
class IdleGaps:
    """Those of one step in which the host did the same."""

    activity: str
    count: int
    idle_ns: int


def idle_gaps(scope: StepScope) -> list[IdleGaps]:
    """As they would be with no profiler, most time first."""
    if not scope.has_host_times:
        return []
    idle, queue = scope.queue.idle_ns(), scope.queue
    stalls = np.flatnonzero(scope.stalls & (idle > 0))
    named = stalls[np.argsort(-idle[stalls])[:MOST_STALLS_NAMED]]
    activities = np.where(queue.follows_wait, "catching up after it waited for the GPU", "launching").astype(
        object
    )
    activities[scope.in_phase(Phase.BACKWARD) & ~queue.follows_wait] = "launching the backward pass"
    activities[scope.in_phase(Phase.OPTIMIZER) & ~queue.follows_wait] = "in the optimizer"
    activities[stalls] = "at work that the trace does not name"
    for launch in named.tolist():
        if text := host_work(scope, launch).text:
            activities[launch] = f"in {text}"
    groups = pd.Series(idle[idle > 0]).groupby(activities[idle > 0])
    gaps = [IdleGaps(str(activity), len(own), round(own.sum())) for activity, own in groups]
    held = queue.gap_ns[queue.gap_ns >= SHORTEST_HOLD_NS]
    gaps.append(IdleGaps(AHEAD, len(held), round(held.sum())))
    gaps = [gap for gap in gaps if gap.idle_ns >= LEAST_IDLE_SHARE * scope.duration_ns]
    return sorted(gaps, key=lambda gap: -gap.idle_ns)
