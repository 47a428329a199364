"""The GPU finishes each kernel before the host has launched the next."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.analysis.findings import Evidence, NotEvaluated, Speedup
from harness.analysis.timeline.step.ranks import is_collective
from harness.analysis.timeline.step.replay import SHORTEST_STALL_NS, Queue
from harness.analysis.timeline.step.scope import SAVING_DOUBT, WHOLE_STEP, StepFinding, StepScope
from harness.analysis.units import duration

CAUSE = "launch-overhead"
SPREAD = 1.15
FEWEST_LAUNCHES = 8  # between two waits, which no graph can span; fewer are not worth one
GRAPH_LAUNCH_NS = 10_000  # on the host, with the copy of its input


def check(scope: StepScope) -> Iterator[StepFinding | NotEvaluated]:
    if not scope.has_host_times:
        yield NotEvaluated(CAUSE, ("CUDA API calls",))
        return
    queue = scope.queue
    stretch = queue.stretches
    # A loop without waits can be captured some steps at a time, however short they are.
    long_enough = (np.bincount(stretch)[stretch] >= FEWEST_LAUNCHES) | ~queue.follows_wait.any()
    dispatched = (queue.host_ns > 0) & (queue.host_ns < SHORTEST_STALL_NS)
    launches = np.flatnonzero(long_enough & dispatched & ~queue.follows_wait)
    if len(launches) < min(FEWEST_LAUNCHES, len(stretch)):
        return
    host, gpu = queue.host_ns[launches].sum(), queue.gpu_ns[launches].sum()

    def graphed(cost: float) -> Queue:
        gaps = queue.gap_ns.copy()
        gaps[launches] = np.minimum(gaps[launches], scope.hardware.calibration.graph_node_gap_ns)
        # Only kernels as short as a launch run differently in a graph.
        doubt = (cost - 1) * min(gpu, 2 * len(launches) * scope.hardware.calibration.smallest_kernel_ns)
        faster = queue.with_host(launches, min(GRAPH_LAUNCH_NS / host, 1)).with_gpu(launches, gpu + doubt)
        return replace(faster, gap_ns=gaps)

    gain = scope.gain(graphed, SPREAD)
    idle = queue.idle_ns()
    # A host that gets ahead may only wait longer for a collective, which a trace shows as its own work. It would
    # also hide a stall, but where that is the longer wait, it is the cause and the gain is its own finding's.
    if is_collective(scope.order, scope.part).any() or idle[scope.stalls].sum() > idle[launches].sum():
        sure = 1 / (1 - float(idle[launches].sum()) / scope.duration_ns)
        gain = Speedup(min(gain.low, sure ** (1 - SAVING_DOUBT)), min(gain.expected, sure), gain.high)
    text = (
        f"The host takes about {duration(host / len(launches))} for each of {len(launches):,} launches, "
        f"and the GPU {duration(gpu / len(launches))} on average."
    )
    waits = " A graph cannot span a wait for the GPU, such as `.item()`." * bool(queue.follows_wait.any())
    yield StepFinding(
        CAUSE,
        "The GPU waits for the host to launch short kernels",
        (Evidence(text, float(host), float(gpu), None),),
        gain,
        'Replay the step as a CUDA graph, with `torch.compile(model, mode="reduce-overhead")`, `torch.cuda.graph` '
        f"or `cudaStreamBeginCapture`, or give each launch more work with a larger batch.{waits}",
        where=WHOLE_STEP,
    )
