"""Chains of elementwise operators and reductions, each writing to memory what the next reads straight back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from harness.analysis.findings import NotEvaluated
from harness.analysis.timeline.step.attribution import Phase
from harness.analysis.timeline.step.operators import TimedCall
from harness.analysis.timeline.step.rules.unfused_attention import written_attentions
from harness.analysis.timeline.step.scope import LAYERS, StepFinding, StepScope
from harness.analysis.timeline.step.work import Family, elements, size_of
from harness.analysis.units import listed

CAUSE = "unfused"
SPREAD = 1.6  # a trace does not show which operands come from outside the chain
FEWEST_OPERATORS = 3
STREAMING = (Family.ELEMENTWISE, Family.REDUCTION, Family.COPY)
# Over the chain's largest tensor. PyTorch's fused RMSNorm takes as long as 2.2 and 5.8 passes at full speed.
FORWARD_PASSES, BACKWARD_PASSES = 2.3, 5
OPERATORS_TO_A_RESULT = 6  # a longer chain is taken to be several, as rotating the queries and the keys is
# What a chain holds when it spells out an operator that PyTorch has.
SPELLED_OUT = {
    "`torch.nn.LayerNorm`": {"mean", "sub"},
    "`torch.nn.RMSNorm`": {"mean", "rsqrt"},
    '`torch.nn.GELU(approximate="tanh")`': {"tanh", "pow"},
    "`torch.nn.GELU`": {"erf"},
}


def check(scope: StepScope) -> Iterator[StepFinding | NotEvaluated]:
    if missing := scope.lacks(roofs=True):
        yield NotEvaluated(CAUSE, missing)
        return
    alike: dict[object, list[list[TimedCall]]] = defaultdict(list)
    for chain in _chains(scope):
        alike[chain[-1].site.owner or frozenset(call.name for call in chain)].append(chain)
    for chains in alike.values():
        groups = [(calls := scope.with_backward(chain), _fused_ns(scope, chain, calls)) for chain in chains]
        names = list(dict.fromkeys(call.name for call in max(chains, key=len)))
        ready = next((name for name, needed in SPELLED_OUT.items() if needed <= set(names)), None)
        compiling = "compile it with `torch.compile`, so that the values stay in registers."
        yield scope.finding(
            CAUSE,
            "A chain of small operators passes its results through memory",
            [call for calls, _ in groups for call in calls],
            f"The chain is {listed([f'`{name}`' for name in names])}, and one kernel each way could do it.",
            scope.replacing(groups, SPREAD),
            f"Use {ready} if that is what it computes, or {compiling}" if ready else f"C{compiling[1:]}",
            where=chains[0][-1].site.owner or f"the chain of {listed(names)}",
        )


def _chains(scope: StepScope) -> Iterator[list[TimedCall]]:
    """Neighbours in one call of a module. Attention has its own rule, and autocast's casts belong to a layer."""
    taken = {call for found in written_attentions(scope) for call in found.forward}

    def link(call: TimedCall) -> int | None:
        is_own = call not in taken and call.site.operator not in LAYERS and call.work.bytes
        return call.site.module_call if call.family in STREAMING and is_own else None

    for module_call, calls in groupby(scope.forward, link):
        chain = list(calls)
        computes = any(call.family is not Family.COPY for call in chain)
        if module_call is not None and computes and len(chain) >= FEWEST_OPERATORS:
            yield chain


def _fused_ns(scope: StepScope, chain: Sequence[TimedCall], calls: Sequence[TimedCall]) -> float:
    """A chain that widens its values to FP32 still reads and writes the narrow type."""
    operands = [(elements(one), size_of(one, call.dtype)) for call in chain for one in call.tensors]
    largest = max(count for count, _ in operands)
    moved = min(size for count, size in operands if count == largest)
    long = sum(2 * max(map(elements, call.tensors)) >= largest for call in chain)
    moved *= max(long / OPERATORS_TO_A_RESULT, 1)
    passes = [FORWARD_PASSES] + [BACKWARD_PASSES] * any(call.phase is Phase.BACKWARD for call in calls)
    return (
        scope.streaming_ns(sum(passes) * moved) + len(passes) * scope.hardware.calibration.smallest_kernel_ns
    )
