"""The host does long work of its own, such as loading a batch, while the GPU runs dry."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.analysis.findings import Evidence, NotEvaluated, Speedup
from harness.analysis.timeline.step.attribution import SpanIndex
from harness.analysis.timeline.step.gaps import HostWork, host_work, work_before
from harness.analysis.timeline.step.replay import Queue
from harness.analysis.timeline.step.scope import StepFinding, StepScope
from harness.analysis.units import duration

CAUSE = "input-stall"
SPREAD = 3
HANDOVER_NS = 200_000  # to take a batch that a worker has made
EDGE_SHARE = 0.1  # of the GPU's work; a stall with less before or after it lies between steps
# A stall that only some steps have must be longer than a busy host's hiccups, and than this share of a step.
SHORTEST_OCCASIONAL_NS, LEAST_OCCASIONAL_SHARE = 5_000_000, 0.5
# Of such stalls, at least, as expected and at most. Assumed: the low one is for workers that still fall behind.
REMOVED_SHARES = (0.5, 1, 1)


def check(scope: StepScope) -> Iterator[StepFinding | NotEvaluated]:
    if not scope.has_host_times:
        yield NotEvaluated(CAUSE, ("CUDA API calls",))
    # A pause that happens once is a library loading, more often than not.
    elif scope.repeats:
        found = [*_in_every_step(scope), *_in_some_steps(scope)]
        yield from sorted(found, key=lambda finding: finding.speedup.expected)[-1:]


def _in_every_step(scope: StepScope) -> Iterator[StepFinding]:
    queue = scope.queue
    stalls = np.flatnonzero(scope.stalls & ~scope.relayed)
    stalls = stalls[np.argsort(-queue.host_ns[stalls], kind="stable")]
    before = (np.cumsum(queue.gpu_ns) - queue.gpu_ns) / max(queue.gpu_ns.sum(), 1)
    within = (before > EDGE_SHARE) & (before < 1 - EDGE_SHARE)
    # Amid a model's operators, a stretch in which nothing shows is a host that was held up, and no work to move.
    if scope.calls and len(amid := stalls[within[stalls]]) and not host_work(scope, amid[0]).is_known:
        stalls = stalls[~within[stalls]]
    if not len(stalls):
        return

    def prefetched(cost: float) -> Queue:
        return queue.with_host(stalls, np.minimum(cost * HANDOVER_NS / queue.host_ns[stalls], 1))

    spent, is_within = float(queue.host_ns[stalls].sum()), within[stalls[0]]
    yield _finding(
        host_work(scope, stalls[0]),
        "within the step" if is_within else "between steps",
        Evidence(f"For {duration(spent)} a step the host launches nothing.", spent, 0, None),
        scope.gain(prefetched, SPREAD),
        may_be_input=bool(scope.calls) and not is_within,
    )


def _in_some_steps(scope: StepScope) -> Iterator[StepFinding]:
    """The typical step has none of these, as where a loader's workers all deliver at once."""
    order, steps = scope.order, scope.steps
    late = order.launched_ns[1:] - np.maximum.accumulate(order.column("end_ns"))[:-1]
    late = np.concatenate([[0], late.clip(min=0), [0]])
    firsts, ends, durations = (each[steps.timed] for each in (steps.firsts, steps.ends, steps.durations_ns))
    longest = np.maximum.reduceat(late, np.stack([firsts, ends], 1).ravel())[::2]
    typical = np.median(durations)
    excess = np.minimum(longest - np.median(longest), durations - typical)
    stalled = excess >= max(SHORTEST_OCCASIONAL_NS, LEAST_OCCASIONAL_SHARE * typical)
    if stalled.sum() < 2:
        return
    # Of median length, since the longest may be a pause that happened once.
    chosen = np.flatnonzero(stalled)[np.argsort(excess[stalled])[(stalled.sum() - 1) // 2]]
    position = firsts[chosen] + int(np.argmax(late[firsts[chosen] : ends[chosen]]))
    end, host = int(order.launched_ns[position]), order.trace.host
    spans = SpanIndex(host, order.process, [(end - late[position], end)]) if host else None
    lost = float(excess[chosen] * stalled.mean())
    mean = scope.duration_ns + lost
    text = (
        f"In {stalled.sum():,} of {len(stalled):,} steps the GPU waits about {duration(excess[chosen])} for the "
        f"host, which makes the mean step {duration(mean)}."
    )
    yield _finding(
        work_before(order, spans, position, late[position]),
        "in some steps",
        Evidence(text, lost, 0, None),
        Speedup(*(mean / (mean - share * lost) for share in REMOVED_SHARES)),
        may_be_input=bool(scope.calls),
        mean_step_ns=mean,
    )


def _finding(
    work: HostWork,
    when: str,
    evidence: Evidence,
    speedup: Speedup,
    *,
    may_be_input: bool,
    mean_step_ns: float | None = None,
) -> StepFinding:
    change = "Do that work once, on the GPU, or on another thread."
    if "DataLoader" in work.text:
        change = (
            "Give the `DataLoader` more `num_workers`, with `persistent_workers=True` and `pin_memory=True`."
        )
    elif may_be_input:
        change += " Prepare batches ahead, in a `DataLoader`'s workers."
    said = f"Its longest stretch is in {work.text}." if work.text else "The trace does not show what it does."
    return StepFinding(
        CAUSE,
        "The GPU waits while the host works",
        (replace(evidence, text=f"{evidence.text} {said}"),),
        speedup,
        change,
        work.lines,
        where=f"the host's work {when}" + f" ({work.text})" * bool(work.text),
        mean_step_ns=mean_step_ns,
    )
