"""Collectives that run while no other kernel does."""

from collections.abc import Iterator

import numpy as np

from harness.analysis.findings import Evidence, Speedup
from harness.analysis.timeline.step.ranks import is_collective
from harness.analysis.timeline.step.scope import StepFinding, StepScope, lines_of
from harness.analysis.units import duration, percent

CAUSE = "exposed-communication"
# At least, as expected and at most. Assumed: the last bucket of gradients, and what the next layer needs, stay.
# The step is not replayed, since a host that seems slow may be held up by the collectives themselves.
HIDDEN_SHARES = (0.1, 0.6, 1)


def check(scope: StepScope) -> Iterator[StepFinding]:
    yield from _on_the_gpu(scope)
    if idle := float(scope.queue.idle_ns()[scope.relayed].sum()):
        text = f"For {duration(idle)} a step, the GPU waits while gloo exchanges its tensors on the host."
        yield StepFinding(
            CAUSE,
            "Collectives go through the host",
            (Evidence(text, idle, 0, None),),
            _hiding(idle, scope),
            'Give each rank its own GPU and call `init_process_group("nccl")`.',
            where="gloo's collectives",
        )


def _hiding(exposed_ns: float, scope: StepScope) -> Speedup:
    return Speedup(*(1 / (1 - share * exposed_ns / scope.duration_ns) for share in HIDDEN_SHARES))


def _on_the_gpu(scope: StepScope) -> Iterator[StepFinding]:
    queue = scope.queue
    collectives = np.flatnonzero(is_collective(scope.order, scope.part))
    if not (exposed := queue.gpu_ns[collectives].sum()):
        return
    hidden = min(exposed, queue.gpu_ns.sum() - exposed)
    longest = int(collectives[np.argmax(queue.gpu_ns[collectives])])
    calls = [scope.call_at[at] for at in collectives.tolist() if at in scope.call_at]
    text = (
        f"For {duration(exposed)} a step ({percent(exposed / scope.duration_ns)}), "
        f"only {len(collectives):,} collectives run. Some of that may be a wait for a slower rank."
    )
    yield StepFinding(
        CAUSE,
        "Communication is not hidden behind computing",
        (Evidence(text, float(exposed), 0, None),),
        _hiding(float(hidden), scope),
        "Start collectives early with `async_op=True` and wait for them late, let DDP or FSDP prefetch and use "
        "smaller buckets, and accumulate gradients under `no_sync()`.",
        lines_of(calls),
        where=str(scope.column("name")[longest]),
    )
