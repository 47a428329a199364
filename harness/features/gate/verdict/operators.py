"""Which operators made a program's step slower."""

import re
import statistics
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from harness.analysis.statistics import TimeChange
from harness.analysis.timeline.step.analysis import StepAnalysis
from harness.analysis.timeline.step.operators import OperatorSummary
from harness.model.kernel import Kernel
from harness.model.run import OperatorTime

LEAST_SHARE = 0.1  # of all that the operators grew by; the rest is mostly their scatter
LEAST_GROWTH = 1.03  # of one that runs as often as before: the SM clock alone moves a product by less


class Growth(StrEnum):
    APPEARED = "appeared"
    MORE_CALLS = "more-calls"
    GREW = "grew"


@dataclass(frozen=True)
class OperatorChange:
    growth: Growth
    base: OperatorTime | None
    head: OperatorTime

    @property
    def added_ns(self) -> float:
        return self.head.gpu_ns - (self.base.gpu_ns if self.base else 0)


def operator_times(step: StepAnalysis, kernels: Sequence[Kernel]) -> tuple[OperatorTime, ...]:
    """Equal layers count together, so that a little more in each of them shows. Shapes may be what changed."""
    return _summed(
        OperatorTime(
            each.name,
            each.phase and str(each.phase),
            each.module and re.sub(r"(?<![^._])\d+(?![^.])", "*", each.module),
            each.calls,
            round(statistics.median(each.samples_ns)),
            next(iter(each.lines), None),
            _signature(each, kernels),
        )
        for each in step.operators
    )


def operator_changes(
    base: Sequence[OperatorTime] | None, head: Sequence[OperatorTime] | None, time: TimeChange
) -> tuple[OperatorChange, ...]:
    """The most added time first."""
    if not (base and head):
        return ()
    # Where only one side knows its modules, every operator would seem to be new.
    if len({any(each.module for each in side) for side in (base, head)}) > 1:
        base, head = (_summed(replace(each, module=None) for each in side) for side in (base, head))
    slowdown_ns = time.head_ns - time.base_ns
    before, changes = {_key(each): each for each in base}, []
    for new in head:
        old = before.get(_key(new))
        if old is None:
            changes.append(OperatorChange(Growth.APPEARED, None, new))
        elif new.calls > old.calls:
            changes.append(OperatorChange(Growth.MORE_CALLS, old, new))
        # Where the host made the step slower, some operator has still grown by chance.
        elif new.gpu_ns > max(LEAST_GROWTH * old.gpu_ns, old.gpu_ns + LEAST_SHARE * slowdown_ns):
            changes.append(OperatorChange(Growth.GREW, old, new))
    least_ns = LEAST_SHARE * sum(max(each.added_ns, 0) for each in changes)
    changes = [each for each in changes if each.added_ns >= least_ns]
    return tuple(sorted(changes, key=lambda each: -each.added_ns))


def _signature(operator: OperatorSummary, kernels: Sequence[Kernel]) -> int | None:
    """None for a kernel of the user's or the compiler's, whose code may change under its name."""
    if not operator.name.startswith("aten::"):
        return None
    launched = sorted(
        repr((kernels[at].symbol or kernels[at].name, kernels[at].shape)) for at in operator.kernels
    )
    tensors = [(each.shape, each.strides, each.dtype) for each in operator.arguments or ()]
    return operator.calls * zlib.crc32(
        repr((operator.phase, operator.module, launched, tensors, operator.flops)).encode()
    )


def _summed(operators: Iterable[OperatorTime]) -> tuple[OperatorTime, ...]:
    found: dict[tuple[str, str | None, str | None], OperatorTime] = {}
    for each in operators:
        known = found.get(_key(each), replace(each, calls=0, gpu_ns=0, signature=0))
        found[_key(each)] = replace(
            known,
            calls=known.calls + each.calls,
            gpu_ns=known.gpu_ns + each.gpu_ns,
            signature=each.signature and each.signature + (known.signature or 0),
        )
    return tuple(found.values())


def _key(operator: OperatorTime) -> tuple[str, str | None, str | None]:
    """Without its line, which any edit above it moves."""
    return operator.name, operator.phase, operator.module
