"""The step that a rule looks at, and what the rules share: the gain of a change, and the words for its place."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.analysis.findings import Evidence, Finding, Speedup
from harness.analysis.timeline.activity import LARGE_COPY_BYTES, Flags
from harness.analysis.timeline.step.attribution import COMPILED_MODEL, MOST_LINES, Phase, SpanIndex
from harness.analysis.timeline.step.launches import LaunchOrder
from harness.analysis.timeline.step.operators import StepHardware, TimedCall
from harness.analysis.timeline.step.ranks import RankSummary
from harness.analysis.timeline.step.repetition import OPTIMIZER_STEP, SteadySteps, StepMark
from harness.analysis.timeline.step.replay import SHORTEST_STALL_NS, Queue
from harness.analysis.units import duration, percent
from harness.model.device import Level, Precision
from harness.model.host import SpanKind
from harness.model.kernel import SourceLine
from harness.model.trace import Direction

WHOLE_STEP = "the whole step"

# The profiler may have cost this share more, or that much less, than is assumed. It also upsets the host's caches.
PROFILER_DOUBTS = (-0.7, 0.4)
# Where a run with no profiler timed the step, what remains is that two runs of a host differ by about a tenth.
MEASURED_DOUBTS = (-0.2, 0.2)
# The share of a saving that stays in doubt even so: clocks move with the load, and hosts differ.
SAVING_DOUBT = 0.1
# `torch.nn`'s layers, by their operators, for a trace without modules.
LAYERS = {
    "aten::linear": "Linear",
    **{f"aten::conv{axes}d": f"Conv{axes}d" for axes in (1, 2, 3)},
    **{f"aten::conv_transpose{axes}d": f"ConvTranspose{axes}d" for axes in (1, 2, 3)},
}


class Lack(StrEnum):
    OPERATORS = "operators"
    SHAPES = "operators' shapes"
    ROOFS = "the GPU's roofs"


@dataclass(frozen=True, kw_only=True)
class StepFinding(Finding):
    """Its speedup is that of the whole step."""

    where: str  # in the program's own terms: "Attention.forward"
    mean_step_ns: float | None = None  # what the speedup is of, where that is not the typical step


@dataclass(frozen=True, eq=False)
class StepScope:
    order: LaunchOrder
    steps: SteadySteps
    part: slice  # of the launches: the step whose operators are known
    queue: Queue
    calls: Sequence[TimedCall]
    spans: SpanIndex | None
    hardware: StepHardware
    ranks: Sequence[RankSummary]
    is_measured: bool = False  # whether the queue was fitted to a run with no profiler

    @property
    def repeats(self) -> bool:
        return self.steps.mark is not StepMark.NONE

    def column(self, name: str) -> NDArray[Any]:
        return self.order.trace.operations[name].iloc[self.order.rows[self.part]].to_numpy()

    @cached_property
    def duration_ns(self) -> float:
        return self.queue.duration_ns()

    @cached_property
    def has_shapes(self) -> bool:
        return any(call.tensors for call in self.calls)

    @cached_property
    def has_host_times(self) -> bool:
        return bool(self.queue.host_ns.any())

    def lacks(self, *, roofs: bool = False) -> tuple[str, ...]:
        """What a rule about operators would need and the run has not."""
        if not self.has_shapes:
            return (Lack.SHAPES if self.calls else Lack.OPERATORS,)
        return (Lack.ROOFS,) if roofs and not self.hardware.peak(Level.DRAM) else ()

    @cached_property
    def stalls(self) -> Flags:
        """The launches before which the host did long work of its own."""
        # An optimizer's own kernels may have no operator, and so no phase.
        stepping = self.order.during(self.order.spans(SpanKind.ANNOTATION, OPTIMIZER_STEP))[self.part]
        later_pass = stepping | self.in_phase(Phase.BACKWARD, Phase.OPTIMIZER)
        return (self.queue.host_ns >= SHORTEST_STALL_NS) & ~later_pass

    @cached_property
    def relayed(self) -> Flags:
        """The copies that bring back the result of a collective which gloo did on the host."""
        in_gloo = self.order.during(self.order.spans(SpanKind.ANNOTATION, "gloo:"))[self.part]
        found: Flags = in_gloo & (self.column("direction") == Direction.TO_DEVICE)
        return found

    @cached_property
    def large_transfers(self) -> Flags:
        crossing = np.isin(self.column("direction"), [Direction.TO_DEVICE, Direction.TO_HOST])
        return crossing & (self.column("bytes") >= LARGE_COPY_BYTES)

    @cached_property
    def forward(self) -> list[TimedCall]:
        return [call for call in self.calls if call.phase is Phase.FORWARD]

    @cached_property
    def call_at(self) -> dict[int, TimedCall]:
        return {position: call for call in self.calls for position in call.call.launches}

    def in_phase(self, *phases: Phase) -> Flags:
        found = np.zeros(len(self.queue.gpu_ns), bool)
        found[launches_of(call for call in self.calls if call.phase in phases)] = True
        return found

    def with_backward(self, forward: Sequence[TimedCall]) -> list[TimedCall]:
        """These neighbouring calls, and the backward pass of all that was called among them, views too."""
        times, calls = self._backward
        first, end = np.searchsorted(times, [forward[0].site.time_ns, forward[-1].site.time_ns + 1])
        return [*forward, *calls[first:end]]

    def streaming_ns(self, moved: float) -> float:
        """What a good kernel takes to move these bytes. The GPU's bandwidth must be known."""
        calibration = self.hardware.calibration
        return moved / ((self.hardware.peak(Level.DRAM) or np.nan) * calibration.dram_reachable)

    def library_ns(
        self, flops: float, precision: Precision, moved: float, share: float | None = None
    ) -> float:
        """What a library's kernel takes for this work, at `share` of the peak when it is large."""
        calibration = self.hardware.calibration
        rate = (self.hardware.peak(precision) or np.nan) * (share or calibration.large_product_share)
        return float(np.hypot(flops / rate, self.streaming_ns(moved))) + calibration.product_fixed_ns

    def gain(self, changed: Callable[[float], Queue], spread: float) -> Speedup:
        """`changed(cost)` is the step after a change whose remaining work costs `cost` times the estimate."""

        def ratio(after: Queue, profiler: float = 0) -> float:
            return max(self.queue.duration_ns(profiler) / max(after.duration_ns(profiler), 1), 1)

        expected = ratio(changed(1))
        worst, best = changed(spread), changed(1 / spread)
        doubts = MEASURED_DOUBTS if self.is_measured else PROFILER_DOUBTS
        low = min(expected, *(ratio(worst, doubt) for doubt in doubts))
        high = max(expected, *(ratio(best, doubt) for doubt in doubts))
        return Speedup(low ** (1 - SAVING_DOUBT), expected, high ** (1 + SAVING_DOUBT))

    def replacing(self, groups: Sequence[tuple[Sequence[TimedCall], float]], spread: float) -> Speedup:
        """The gain where each group of calls becomes one call in each pass, which take the time beside it."""
        launches = launches_of(call for calls, _ in groups for call in calls)
        kept = sum(len({call.phase for call in calls}) for calls, _ in groups) / sum(
            len(g) for g, _ in groups
        )
        total = sum(min(time, gpu_ns(calls)) for calls, time in groups)
        # The share of its time that counts, where it ran beside another stream's work.
        counted = self.queue.gpu_ns[launches].sum() / max(sum(gpu_ns(calls) for calls, _ in groups), 1)
        return self.gain(lambda cost: self.queue.merged(launches, cost * total * counted, kept), spread)

    def finding(
        self,
        cause: str,
        title: str,
        calls: Sequence[TimedCall],
        evidence: str,
        speedup: Speedup,
        change: str,
        *,
        where: str | None = None,
    ) -> StepFinding:
        """About these calls. The evidence follows a sentence on how long they take."""
        share = min(gpu_ns(calls) / max(self.duration_ns, 1), 1)
        text = f"{len(calls):,} calls take {duration(gpu_ns(calls))} a step ({percent(share)}). {evidence}"
        facts = (Evidence(text, share, None, None),)
        return StepFinding(
            cause, title, facts, speedup, change, lines_of(calls), where=where or place_of(calls)
        )

    @cached_property
    def _backward(self) -> tuple[list[int], list[TimedCall]]:
        calls = [call for call in self.calls if call.phase is Phase.BACKWARD]
        calls.sort(key=lambda call: call.site.time_ns)
        return [call.site.time_ns for call in calls], calls


def launches_of(calls: Iterable[TimedCall]) -> list[int]:
    return [position for call in calls for position in call.call.launches]


def gpu_ns(calls: Iterable[TimedCall]) -> int:
    return sum(call.gpu_ns for call in calls)


def place_of(calls: Sequence[TimedCall]) -> str:
    """Where most of their time was asked for."""
    times: Counter[str] = Counter()
    for call in calls:
        times[_place(call)] += call.gpu_ns
    # A compiled backward pass knows no layers, and its forward pass does.
    place = max(times, key=lambda place: (place != COMPILED_MODEL, times[place]))
    layers = {call.site.module or call.site.time_ns for call in calls if _place(call) == place}
    if place.startswith("the ") and len(layers) == 1:
        return place.removesuffix("s") + "".join(f" {path}" for path in layers if isinstance(path, str))
    return place


def _place(call: TimedCall) -> str:
    site = call.site
    if site.optimizer:
        return site.optimizer
    module = site.modules[-1][0] if site.modules else LAYERS.get(site.operator)
    if module in LAYERS.values():
        return f"the {module} layers"
    if site.modules and site.owner:
        return site.owner
    operator = f"torch.{(site.operator or call.call.name).removeprefix('aten::')}"
    return f"{operator} in {site.function}" if site.function else operator


def lines_of(calls: Iterable[TimedCall]) -> tuple[SourceLine, ...]:
    times: Counter[SourceLine] = Counter()
    for call in calls:
        times.update(dict.fromkeys(call.site.lines[:1], call.gpu_ns))
    return tuple(line for line, _ in times.most_common(MOST_LINES))
