"""The step on a page: its time by module, its operators, and its timeline."""

import gzip
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd

from harness.analysis import units
from harness.analysis.timeline.step.analysis import StepAnalysis
from harness.analysis.timeline.step.attribution import Phase
from harness.analysis.timeline.step.operators import OperatorSummary, TimedCall
from harness.analysis.timeline.step.scope import launches_of
from harness.model.trace import Trace
from harness.report.page import download
from harness.report.perfetto import events_until, perfetto_json
from harness.report.sections.lanes import SPAN_FIELDS, Track, tracks_of
from harness.report.sections.timeline import EVENTS_PER_SPAN, TimelineSection, drawn_timeline
from harness.report.view import Fact, Table
from harness.report.views.step import operator_table, rank_table, step_facts, step_gap_table

OPERATORS_LISTED, GAPS_LISTED = 15, 8
MOST_SPANS = 2000  # beside those of the whole trace's timeline
MOST_BRANCHES = 1500  # of 250 bytes each; past it, the smallest are not opened


@dataclass(frozen=True)
class Branch:
    """A module, or an operator that one calls itself."""

    name: str
    note: str
    time: str
    share: float  # of all launches' time
    children: "tuple[Branch, ...]" = ()
    is_open: bool = False


@dataclass(frozen=True)
class StepSection:
    facts: tuple[Fact, ...]
    branches: tuple[Branch, ...]
    operators: Table | None
    gaps: Table | None
    ranks: Table | None
    timeline: TimelineSection


def step_section(step: StepAnalysis) -> StepSection:
    scope = step.scope
    unknown = int(np.delete(scope.order.durations_ns[scope.part], launches_of(scope.calls)).sum())
    total = max(sum(one.gpu_ns for one in step.operators) + unknown, 1)
    branches = _branches(step.operators, 0, total, _least_opened_ns(step.operators))
    if unknown:
        branches += (Branch("with no operator", "", units.duration(unknown), unknown / total),)
    return StepSection(
        step_facts(step),
        branches if any(one.site.modules for one in step.operators) else (),
        operator_table(step, OPERATORS_LISTED),
        step_gap_table(step, GAPS_LISTED),
        rank_table(step),
        _timeline(step) if step.repeats and step.scope.spans else TimelineSection(),
    )


def _path(operator: OperatorSummary) -> tuple[tuple[str, str], ...]:
    site = operator.site
    return site.modules or (("", site.optimizer or "outside any module"),)


def _least_opened_ns(operators: Sequence[OperatorSummary]) -> int:
    times: dict[object, int] = defaultdict(int)
    for one in operators:
        for branch in (
            *(_path(one)[: depth + 1] for depth in range(len(_path(one)))),
            (_path(one), one.name),
        ):
            times[branch] += one.gpu_ns
    return max(sorted(times.values(), reverse=True)[MOST_BRANCHES:], default=0)


def _branches(operators: Sequence[OperatorSummary], depth: int, total: int, least: int) -> tuple[Branch, ...]:
    groups: dict[tuple[str, str] | str, list[OperatorSummary]] = defaultdict(list)
    for one in operators:
        groups[_path(one)[depth] if depth < len(_path(one)) else one.name].append(one)
    branches = []
    for key, own in groups.items():
        time = sum(one.gpu_ns for one in own)
        backward = sum(one.gpu_ns for one in own if one.phase is Phase.BACKWARD)
        notes = [f"{units.percent(backward / time)} backward"] if 0 < backward < time else []
        if isinstance(key, str):
            name, children = key, None
            notes.append(units.plural(sum(one.calls for one in own), "call"))
        else:
            name, children = key[1] or key[0], _branches(own, depth + 1, total, least) if time > least else ()
            notes[:0] = [key[0]] if key[0] not in name else []
        branches.append(
            Branch(
                name, ", ".join(notes), units.duration(time), time / total, children or (), 2 * time > total
            )
        )
    return tuple(sorted(branches, key=lambda branch: -branch.share))


def _timeline(step: StepAnalysis) -> TimelineSection:
    scope, whole = step.scope, step.scope.order.trace
    operations = whole.operations.iloc[scope.order.rows[step.example]]
    start, end = min(step.began_ns, int(operations["start_ns"].min())), int(operations["end_ns"].max()) + 1
    calls = whole.calls[
        whole.calls["start_ns"].between(start, end) & (whole.calls["process"] == scope.order.process)
    ]
    trace = Trace(operations.sort_values("start_ns", kind="stable"), calls, whole.ranges.iloc[:0])
    names: dict[str, Callable[[TimedCall], str | None]] = {
        "phase": lambda call: call.phase,
        "module": lambda call: ".".join(name for _, name in call.site.modules[-2:] if name),
        "operator": lambda call: call.call.name,
    }
    tracks = [_track(lane, name, scope.calls, operations) for lane, name in names.items()]
    tracks += tracks_of(trace, separate_calls=False)
    packed = gzip.compress(perfetto_json(events_until(trace, EVENTS_PER_SPAN * MOST_SPANS)).encode(), mtime=0)
    timeline = drawn_timeline(tracks, trace, start, end, MOST_SPANS)
    note = "Operators are drawn where their kernels ran." if scope.calls else ""
    return replace(
        timeline,
        note=f"{note} {timeline.note}".strip(),
        export=download("Export for Perfetto", "step.json.gz", "application/gzip", packed),
    )


def _track(
    lane: str, name: Callable[[TimedCall], str | None], calls: Sequence[TimedCall], operations: pd.DataFrame
) -> Track:
    starts, ends, rows = operations["start_ns"].tolist(), operations["end_ns"].tolist(), []
    for text, own in groupby(calls, name):
        launches = [position for call in own for position in call.call.launches]
        if text:
            rows.append((min(starts[at] for at in launches), max(ends[at] for at in launches), str(text)))
    return Track(lane, "operator", f"{lane}s", pd.DataFrame(sorted(rows), columns=SPAN_FIELDS))
