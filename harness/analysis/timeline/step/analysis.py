"""Every conclusion about a program's step."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.analysis.findings import NotEvaluated
from harness.analysis.roofline import Roofline, device_roofline
from harness.analysis.timeline.step.attribution import attribute
from harness.analysis.timeline.step.launches import LaunchOrder, launch_order
from harness.analysis.timeline.step.operators import (
    OperatorSummary,
    StepHardware,
    TimedCall,
    summarize_operators,
)
from harness.analysis.timeline.step.ranks import RankSummary, rank_summary
from harness.analysis.timeline.step.repetition import LeftOut, SteadySteps, StepMark, steady_steps
from harness.analysis.timeline.step.replay import Queue, QueueReader
from harness.analysis.timeline.step.rules import RULES
from harness.analysis.timeline.step.scope import StepFinding, StepScope, gpu_ns, launches_of
from harness.analysis.timeline.step.work import MATRIX_FAMILIES
from harness.model.hardware.architectures import calibration_of
from harness.model.hardware.gpus import complete_device
from harness.model.kernel import Kernel
from harness.model.run import Run
from harness.model.timing import Timing

LEAST_SPEEDUP = 1.05  # less is within what two runs of a step differ by on another day
LIBRARY_OPERATOR = re.compile(r"aten::|c10d::|nccl:|record_param_comms|triton_(poi|red|per|tem|for)_")
# How vendors' kernels, and most people's own, name a product, a convolution or attention. Inductor names even its
# pointwise kernels after the product that they follow.
MATRIX_KERNEL = re.compile(
    r"^(?!triton_(poi|red|per)_).*(gem[mv]|matmul|bmm|nvjet|cutlass|xmma|Cijk_|triton_tem_|conv(?!ert)|[dw]grad|"
    r"scudnn|fmha|flash|att(n|ention))",
    re.IGNORECASE,
)
MOST_UNCOUNTED_SHARE = 0.05  # of the counted ones' time
MOST_STEPS_READ = 200  # launch by launch; their medians hardly move after that
MOST_STEPS_REPLAYED = 15
# Below this share of the traced time, the step follows the host, which differs between runs and under a profiler.
BUSY_WHEN_GPU_BOUND = 0.95


@dataclass(frozen=True, eq=False)
class StepAnalysis:
    """Of one process on one GPU. Among ranks, that is the one which the others wait for."""

    mark: StepMark
    count: int  # of steady steps
    durations_ns: tuple[int, ...]  # as traced, of those that give the step's time
    duration_ns: int  # that of `untraced`, or else their median less the profiler's cost to the host
    untraced: Timing | None  # the steps of another run, with no profiler
    busy_ns: int
    example: slice  # of the launches: a step with the kernels of that in `scope`, undisturbed if any was
    began_ns: int  # when that began
    operations: int
    left_out: tuple[LeftOut, ...]
    scope: StepScope
    operators: tuple[OperatorSummary, ...]  # most time first
    sampled: tuple[int, ...]  # the steady steps that gave their `samples_ns`
    attributed_fraction: float | None  # of the kernels' time, that which has an operator
    flops: float | None  # of products, convolutions and attention
    flops_utilization: float | None
    ranks: tuple[RankSummary, ...]
    awaited_rank: int | None
    findings: tuple[StepFinding, ...]  # best first
    not_evaluated: tuple[NotEvaluated, ...]

    @property
    def repeats(self) -> bool:
        return self.scope.repeats

    def editable_kernels(self, kernels: Sequence[Kernel]) -> set[str]:
        """By name: those of the step, or of the run where nothing repeats, that PyTorch did not choose."""
        names = set(self.scope.column("name")) if self.repeats else {kernel.name for kernel in kernels}
        libraries = (one for one in self.operators if LIBRARY_OPERATOR.match(one.name))
        return names - {kernels[index].name for one in libraries for index in one.kernels}

    @property
    def is_mostly_attributed(self) -> bool:
        return (self.attributed_fraction or 0) >= 1 / 2

    @property
    def traced_ns(self) -> int:
        return int(np.median(self.durations_ns))

    @property
    def waits_for_the_host(self) -> bool:
        return self.busy_ns < BUSY_WHEN_GPU_BOUND * self.traced_ns

    @property
    def busy_fraction(self) -> float | None:
        return self.busy_ns / self.duration_ns if self.duration_ns else None


def analyze_step(run: Run, roofline: Roofline | None = None) -> StepAnalysis | None:
    """None for a workload, and for a run without a timeline."""
    trace = run.trace
    if trace is None or trace.operations.empty or run.variants:
        return None
    orders = [launch_order(trace, process) for process in np.unique(trace.operations["process"]).tolist()]
    found = [(order, steady_steps(order, run.kernels)) for order in orders]
    ranks = [_rank(*own) for own in found] if len(found) > 1 else []
    if awaited := min((rank for rank in ranks if rank.communication_ns), key=_waiting, default=None):
        order, steps = found[ranks.index(awaited)]
    else:
        order, steps = max(found, key=lambda own: own[0].busy.total)
    device = complete_device(run.device)
    roofline = roofline or device_roofline(device, run.roofs)
    hardware = StepHardware(roofline, calibration_of(device.compute_capability), device.l2_bytes)
    step = _analysis(order, steps, hardware, tuple(ranks if awaited else ()), run.untraced_step)
    return replace(step, awaited_rank=awaited.rank if awaited else None)


def _waiting(rank: RankSummary) -> int:
    """A collective lasts until every rank has joined it, so it is shortest on the one that comes last."""
    return rank.communication_ns


def _rank(order: LaunchOrder, steps: SteadySteps) -> RankSummary:
    return rank_summary(order, slice(int(steps.firsts[0]), int(steps.ends[-1])), len(steps.firsts))


def _analysis(
    order: LaunchOrder,
    steps: SteadySteps,
    hardware: StepHardware,
    ranks: tuple[RankSummary, ...],
    untraced: Timing | None,
) -> StepAnalysis:
    shown = steps.typical(
        steps.recorded & steps.timed if (steps.recorded & steps.timed).any() else steps.recorded
    )
    part, alike = steps.part(shown), _alike(order, steps, shown)
    reader = QueueReader(order, hardware.calibration)

    def typical(chosen: list[int]) -> Queue:
        # Those around the median, so that the replay is of the step whose time is reported.
        chosen = sorted(chosen, key=steps.durations_ns.__getitem__)
        chosen = chosen[max(len(chosen) - MOST_STEPS_REPLAYED, 0) // 2 :][:MOST_STEPS_REPLAYED]
        return reader.typical([steps.part(step) for step in chosen], steps.began_ns[chosen].tolist())

    undisturbed = [step for step in alike if steps.timed[step]]
    queue = typical(undisturbed or [shown])
    example = steps.typical(np.isin(np.arange(len(steps.firsts)), undisturbed or [shown]))
    timed = queue if undisturbed else typical([steps.typical(steps.timed)])
    durations = steps.durations_ns[steps.timed]
    busy = float(np.median(order.busy.between(steps.began_ns, steps.ended_ns)[steps.timed]))
    duration = max(float(np.median(durations)) * timed.duration_ns() / max(timed.duration_ns(1), 1), busy)
    if untraced:
        duration, busy = untraced.typical_ns, min(busy, untraced.typical_ns)
        queue = queue.lasting(duration)
    samples = np.stack([order.durations_ns[steps.part(step)] for step in alike])
    calls, spans = [], None
    if order.trace.host:
        attributed, spans = attribute(order, part, order.trace.host)
        names = order.trace.operations["name"].iloc[order.rows[part]].tolist()
        # The recorded step alone may have met another clock, or another process.
        own_ns = np.median(samples, axis=0).round().astype(np.int64).tolist()
        calls = [
            TimedCall(call, sum(own_ns[at] for at in call.launches), tuple(names[at] for at in call.launches))
            for call in attributed
        ]
    scope = StepScope(order, steps, part, queue, calls, spans, hardware, ranks, untraced is not None)
    # Where nothing repeats and nothing names operators, the rules for the whole trace say all there is.
    outcomes = _outcomes(scope) if calls or len(steps.firsts) > 1 else []
    findings = _worthwhile(outcomes) or (_with_a_graph(scope) if calls else [])
    kernel_ns = order.durations_ns[part] * order.is_kernel[part]
    flops, least_ns = _matrix_work(scope)
    return StepAnalysis(
        steps.mark,
        len(steps.firsts),
        tuple(durations.tolist()),
        round(duration),
        untraced,
        round(busy),
        steps.part(example),
        int(steps.began_ns[example]),
        part.stop - part.start,
        steps.left_out,
        scope,
        summarize_operators(calls, order.column("kernel", part), samples, hardware),
        tuple(alike),
        attributed_fraction=float(kernel_ns[launches_of(calls)].sum() / max(kernel_ns.sum(), 1))
        if spans
        else None,
        flops=flops,
        flops_utilization=least_ns / duration if least_ns and duration else None,
        ranks=ranks,
        awaited_rank=None,
        findings=tuple(sorted(findings, key=lambda finding: -finding.speedup.expected)),
        not_evaluated=tuple(one for one in outcomes if isinstance(one, NotEvaluated)),
    )


def _outcomes(scope: StepScope) -> list[StepFinding | NotEvaluated]:
    return [one for check in RULES for one in check(scope)]


def _worthwhile(outcomes: Sequence[StepFinding | NotEvaluated]) -> list[StepFinding]:
    return [one for one in outcomes if isinstance(one, StepFinding) and one.speedup.expected >= LEAST_SPEEDUP]


def _with_a_graph(scope: StepScope) -> list[StepFinding]:
    """Where the host and the GPU take equally long, no change pays unless both get faster."""
    graphed = replace(scope, queue=scope.queue.with_host(np.flatnonzero(~scope.stalls), 0))
    both = " The host is then the limit, so the gain also takes a CUDA graph or a larger batch."
    return [replace(one, change=one.change + both) for one in _worthwhile(_outcomes(graphed))]


def _alike(order: LaunchOrder, steps: SteadySteps, shown: int) -> list[int]:
    """The steps that launched the same kernels as this one, in the same order."""
    names, own = order.column("name"), steps.part(shown)
    sized = np.flatnonzero(steps.ends - steps.firsts == own.stop - own.start)[-MOST_STEPS_READ:]
    return sorted(
        {shown, *(step for step in sized.tolist() if (names[steps.part(step)] == names[own]).all())}
    )


def _matrix_work(scope: StepScope) -> tuple[float | None, float | None]:
    """Their FLOPs, and the time of these at the dense peak of their precision. A part would mislead."""
    matrices = [call for call in scope.calls if call.family in MATRIX_FAMILIES]
    counted = [(call.work.flops, scope.hardware.peak(call.precision)) for call in matrices]
    # Those in a graph, or under an operator of the user's or of a compiler's, have no shapes.
    uncounted_ns = scope.order.durations_ns[scope.part] * scope.order.named(MATRIX_KERNEL, scope.part)
    uncounted_ns[launches_of(matrices)] = 0
    is_partial = uncounted_ns.sum() > MOST_UNCOUNTED_SHARE * gpu_ns(matrices)
    if not counted or is_partial or any(flops is None for flops, _ in counted):
        return None, None
    times = [(flops or 0) / peak for flops, peak in counted if peak]
    return sum(flops or 0 for flops, _ in counted), sum(times) if len(times) == len(counted) else None
