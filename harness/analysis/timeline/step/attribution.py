"""The operator, module, phase and source line behind each launch of a step, from the spans around it."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from harness.analysis.timeline.step.launches import LaunchOrder
from harness.analysis.timeline.step.repetition import OPTIMIZER_STEP
from harness.analysis.timeline.step.work import WHOLE_OPERATORS
from harness.model.host import HostRecord, OperatorArgument, SpanKind, SpanLabel
from harness.model.kernel import SourceLine
from harness.model.trace import ABSENT, Integers

BACKWARD_NODE = re.compile(r"^autograd::engine::evaluate_function|Backward\d*$|^torch::autograd::")
LIBRARY_FILE = re.compile(r"(^|/)(torch|triton|torchinductor\w*)/|^<|(^|/)(contextlib|threading|runpy)\.py$")
MOST_LINES = 3
# The class that `torch.compile` puts around a model, and what a user would call it.
COMPILED_CLASS, COMPILED_MODEL = "OptimizedModule", "a compiled model"


class Phase(StrEnum):
    FORWARD = "forward"
    BACKWARD = "backward"
    OPTIMIZER = "optimizer"


@dataclass(frozen=True)
class CallSite:
    """Where the program asked for some work. A backward operator has that of its forward."""

    time_ns: int  # when the outermost operator began
    operator: str  # that one, such as "aten::linear"
    modules: tuple[tuple[str, str], ...] = ()  # the class and the name in its parent of each, outermost first
    module_call: int = ABSENT  # tells one call of the innermost from the next
    function: str | None = None  # the user's innermost
    lines: tuple[SourceLine, ...] = ()  # innermost first
    optimizer: str | None = None  # "AdamW.step"

    @property
    def owner(self) -> str | None:
        """The code around it, as its author would name it."""
        if self.optimizer or not self.modules:
            return self.optimizer or self.function
        return COMPILED_MODEL if self.modules[-1][0] == COMPILED_CLASS else f"{self.modules[-1][0]}.forward"

    @property
    def module(self) -> str | None:
        return ".".join(name for _, name in self.modules if name) if self.modules else None


@dataclass(eq=False)
class OperatorCall:
    name: str
    arguments: tuple[OperatorArgument, ...] | None
    phase: Phase | None
    site: CallSite
    launches: list[int] = field(default_factory=list)  # positions in the step

    @cached_property
    def short_name(self) -> str:
        """As rules know it: "add" for "aten::add_"."""
        return self.name.removeprefix("aten::").removesuffix("_")


class SpanIndex:
    """The spans of one process near some moments, and which of them were open when."""

    def __init__(self, host: HostRecord, process: int, windows: Sequence[tuple[int, int]]) -> None:
        spans = host.spans
        near = np.zeros(len(spans), bool)
        for first, last in windows:
            near |= (spans["end_ns"].to_numpy() >= first) & (spans["start_ns"].to_numpy() <= last)
        spans = spans[near & (spans["process"] == process)]
        spans = spans.iloc[np.lexsort((-spans["end_ns"], spans["start_ns"]))]
        self.starts, self.ends, self.threads, self.sequences = (
            spans[column].tolist() for column in ("start_ns", "end_ns", "thread", "sequence")
        )
        self.labels: list[SpanLabel] = [host.labels[index] for index in spans["label"].tolist()]

    def open_at(self, moments: Sequence[tuple[int, int]]) -> list[tuple[int, ...]]:
        """For each time and thread, the spans open on that thread, outermost first."""
        found: list[tuple[int, ...]] = [()] * len(moments)
        opened: dict[int, list[int]] = defaultdict(list)
        reached = 0
        for index in sorted(range(len(moments)), key=moments.__getitem__):
            time, thread = moments[index]
            for span in range(reached, reached := bisect_right(self.starts, time)):
                opened[self.threads[span]].append(span)
            opened[thread] = [span for span in opened[thread] if self.ends[span] > time]
            found[index] = tuple(opened[thread])
        return found

    def of_kind(self, stack: Sequence[int], kind: SpanKind) -> list[int]:
        return [span for span in stack if self.labels[span].kind is kind]

    def is_node(self, span: int) -> bool:
        label = self.labels[span]
        return label.kind is SpanKind.OPERATOR and bool(BACKWARD_NODE.search(label.name))

    def forward_of(self, stack: Sequence[int]) -> int | None:
        """Several operators carry one number, and the last of them made the node."""
        for node in reversed(stack):
            if self.sequences[node] != ABSENT and self.is_node(node):
                earlier = [span for span in self._numbered.get(self.sequences[node], ()) if span < node]
                return earlier[-1] if earlier else None
        return None

    def site(self, stack: Sequence[int], time_ns: int) -> CallSite:
        labels = [self.labels[span] for span in stack]
        operators = self.of_kind(stack, SpanKind.OPERATOR)
        outer = next((span for span in operators if self.labels[span].name.startswith("aten::")), None)
        outer = operators[-1] if outer is None and operators else outer
        modules = self.of_kind(stack, SpanKind.MODULE)
        own = [label for label in reversed(labels) if user_lines(label)]
        functions = [label for label in own if label.kind is SpanKind.FUNCTION]
        whole = next((label for label in own if label.kind is not SpanKind.FUNCTION), None)
        lines = user_lines(whole) if whole else [line for label in functions for line in user_lines(label)]
        optimizer = next((label.name for label in labels if label.name.startswith(OPTIMIZER_STEP)), None)
        return CallSite(
            time_ns if outer is None else self.starts[outer],
            "" if outer is None else self.labels[outer].name,
            _module_names([self.labels[span] for span in modules]),
            modules[-1] if modules else ABSENT,
            functions[0].name.rpartition("<locals>.")[2] if functions else None,
            tuple(lines[:MOST_LINES]),
            optimizer and optimizer.removeprefix(OPTIMIZER_STEP),
        )

    @cached_property
    def _numbered(self) -> dict[int, list[int]]:
        numbered = defaultdict(list)
        for span, sequence in enumerate(self.sequences):
            if sequence != ABSENT and not self.is_node(span):
                numbered[sequence].append(span)
        return numbered


def user_lines(label: SpanLabel) -> list[SourceLine]:
    return [line for line in label.lines if not LIBRARY_FILE.search(line.file)]


def _module_names(modules: Sequence[SpanLabel]) -> tuple[tuple[str, str], ...]:
    names, parent = [], ""
    for label in modules:
        path = label.name if label.path is None else label.path
        names.append((label.name, path.removeprefix(f"{parent}.")))
        parent = path
    return tuple(names)


def attribute(order: LaunchOrder, part: slice, host: HostRecord) -> tuple[list[OperatorCall], SpanIndex]:
    """The calls in order of first launch. A launch outside any operator is in none of them."""
    times, threads = order.launched_ns[part].copy(), order.column("thread", part)
    captures = host.captures.drop_duplicates("operation")
    found = pd.Index(captures["operation"]).get_indexer(pd.Index(order.rows[part]))
    captured = found != ABSENT
    windows = [_widened(times)]
    if captured.any():
        times[captured] = captures["start_ns"].to_numpy()[found[captured]]
        threads[captured] = captures["thread"].to_numpy()[found[captured]]
        windows.append(_widened(times[captured]))
    spans = SpanIndex(host, order.process, windows)
    stacks = spans.open_at(list(zip(times.tolist(), threads.tolist(), strict=True)))
    launches: dict[int, list[int]] = defaultdict(list)
    for position, stack in enumerate(stacks):
        if operators := spans.of_kind(stack, SpanKind.OPERATOR):
            whole = (span for span in operators if spans.labels[span].name in WHOLE_OPERATORS)
            launches[next(whole, operators[-1])].append(position)
    around = {span: stacks[own[0]] for span, own in launches.items()}
    forwards = {span: forward for span in around if (forward := spans.forward_of(around[span])) is not None}
    moments = [(spans.starts[forward], spans.threads[forward]) for forward in forwards.values()]
    origins = dict(zip(forwards, spans.open_at(moments), strict=True))
    calls = []
    for span, stack in around.items():
        # A forward that is run again for a checkpoint has modules of its own.
        is_rerun = span in origins and spans.of_kind(stack, SpanKind.MODULE)[-1:] > [_node(spans, stack)]
        site = spans.site(stack if is_rerun else origins.get(span, stack), spans.starts[span])
        phase = Phase.OPTIMIZER if site.optimizer else Phase.FORWARD
        phase = Phase.BACKWARD if _node(spans, stack) != ABSENT else phase
        label = spans.labels[span]
        # Every collective's operator is `record_param_comms`, and only a range inside it says which it is.
        name = next((own for at in stack if (own := spans.labels[at].name).startswith("nccl:")), label.name)
        calls.append(OperatorCall(name, label.arguments, phase, site, launches[span]))
    _clear_phase_between(calls)
    return calls, spans


def _node(spans: SpanIndex, stack: Sequence[int]) -> int:
    return next(filter(spans.is_node, stack), ABSENT)


def _widened(times: Integers) -> tuple[int, int]:
    """A step may be cut after its forward pass, and the host works before its first launch."""
    first, last = int(times.min()), int(times.max())
    return first - (last - first), last


def _clear_phase_between(calls: Sequence[OperatorCall]) -> None:
    """Clipping and logging are in no phase. They are outside every module, and no gradient flows to them."""
    differentiated = {call.site.time_ns for call in calls if call.phase is Phase.BACKWARD}
    if not differentiated:
        return
    forward = [call for call in calls if call.phase is Phase.FORWARD]
    inside = [
        call.site.time_ns for call in forward if call.site.modules or call.site.time_ns in differentiated
    ]
    first, last = min(inside, default=-np.inf), max(inside, default=np.inf)
    for call in forward:
        if not first <= call.site.time_ns <= last:
            call.phase = None
