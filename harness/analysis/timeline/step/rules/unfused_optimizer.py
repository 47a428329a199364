"""An optimizer that makes a pass over the parameters for each term of its update."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from harness.analysis.findings import NotEvaluated
from harness.analysis.timeline.step.attribution import Phase
from harness.analysis.timeline.step.operators import TimedCall
from harness.analysis.timeline.step.scope import StepFinding, StepScope, gpu_ns, launches_of
from harness.analysis.timeline.step.work import ADAM_PASSES

CAUSE = "unfused-optimizer"
SPREAD = 1.25
# Tensors of a parameter's size that each term reads or writes. The rest read one and write one.
TERM_PASSES = {"lerp": 3, "addcmul": 3, "addcdiv": 4}
FUSED_PASSES = {"Adam": ADAM_PASSES, "AdamW": ADAM_PASSES, "SGD": 5}
FUSED_SLOWDOWN = {"fp32": 1.1, None: 1.3}  # than a plain stream, for each pass; 16-bit loads are narrower
TENSORS_IN_A_LAUNCH = 30
HOST_KEPT_OF_FOREACH, HOST_KEPT_OF_LOOP = 0.5, 0.15  # the host still gathers each parameter's state


def check(scope: StepScope) -> Iterator[StepFinding | NotEvaluated]:
    if not scope.calls:
        yield NotEvaluated(CAUSE, scope.lacks())
        return
    by_optimizer: dict[str, list[TimedCall]] = defaultdict(list)
    for call in scope.calls:
        if call.phase is Phase.OPTIMIZER and call.site.optimizer:
            by_optimizer[call.site.optimizer].append(call)
    for where, calls in by_optimizer.items():
        if all(call.call.name.startswith("aten::") and "_fused_" not in call.call.name for call in calls):
            yield _finding(scope, where, calls)


def _finding(scope: StepScope, where: str, calls: list[TimedCall]) -> StepFinding:
    name = where.partition(".")[0]
    model = name if name in FUSED_PASSES else "Adam"
    is_loop = not any(call.name.startswith("_foreach_") for call in calls)
    terms = [call.name.removeprefix("_foreach_") for call in calls]
    # Each parameter, or each list of them, gets the last term once.
    rounds = terms.count("addcdiv") or (
        len({call.site.time_ns for call in calls}) / len(set(terms)) if is_loop else 1
    )
    passes = (
        sum(TERM_PASSES.get(term, 3 if name == "SGD" and term == "add" else 2) for term in terms) / rounds
    )
    slowdown = FUSED_SLOWDOWN.get(max(calls, key=lambda call: call.gpu_ns).dtype, FUSED_SLOWDOWN[None])
    launches = launches_of(calls)
    # The smallest kernels take the same time whatever they move.
    moving = max(gpu_ns(calls) - len(launches) * scope.hardware.calibration.smallest_kernel_ns, 0)
    fused_ns = moving * min(FUSED_PASSES[model] * slowdown / passes, 1)
    kept = 1 / (len(set(terms)) * (TENSORS_IN_A_LAUNCH if is_loop else 1))
    host = scope.queue.with_host(launches[1:], HOST_KEPT_OF_LOOP if is_loop else HOST_KEPT_OF_FOREACH)
    fewer = replace(host, gap_ns=scope.queue.merged(launches, 0, kept).gap_ns)
    gain = scope.gain(lambda cost: fewer.with_gpu(launches, cost * fused_ns), SPREAD)
    change = f"Create the optimizer with `fused=True`: `torch.optim.{name}(..., fused=True)`."
    evidence = f"They make {len(launches):,} launches, where a few would do."
    if round(passes) > FUSED_PASSES[model]:
        evidence = (
            f"They read or write the parameters' size about {passes:.0f} times, where a fused {model} does it "
            f"{FUSED_PASSES[model]} times."
        )
    return scope.finding(
        CAUSE,
        "The optimizer passes over the parameters once for each term",
        calls,
        evidence,
        gain,
        change if name in FUSED_PASSES else "Compile the update: `step = torch.compile(optimizer.step)`.",
    )
