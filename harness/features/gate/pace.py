"""Takes the GPU's clock out of a program's step times, by the operators that did not change.

A step draws enough power to move the SM clock by several percent, from step to step and from run to run.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from harness.features.gate.verdict.operators import operator_times
from harness.features.program import MeasuredStep
from harness.model.run import OperatorTime

# Of the operators' time. A few short ones do not follow the clock as the rest do.
LEAST_UNCHANGED_SHARE = 0.25
MOST_PACE = 1.1  # two runs were up to 6% apart; what is past this is counted as a change


@dataclass(frozen=True)
class PacedRun:
    """The steps of one run, as if all had met the same clock."""

    durations_ns: Sequence[float]
    kernels_ns: Sequence[float]  # of all operators together
    operators: tuple[OperatorTime, ...]
    waits_for_the_host: bool  # whose time does not follow that clock
    pace: float = 1  # what its times were divided by, to match another run's

    def at_pace_of(self, reference: Sequence[OperatorTime]) -> "PacedRun":
        known = {each.signature: each.gpu_ns for each in reference if each.signature and each.gpu_ns}
        pairs = [(each.gpu_ns, known[each.signature]) for each in self.operators if each.signature in known]
        total_ns = sum(each.gpu_ns for each in self.operators)
        if sum(own for own, _ in pairs) <= LEAST_UNCHANGED_SHARE * total_ns:
            return self
        pace = _pace(*zip(*pairs, strict=True))
        return replace(
            self,
            durations_ns=[each / (1 if self.waits_for_the_host else pace) for each in self.durations_ns],
            kernels_ns=[each / pace for each in self.kernels_ns],
            operators=tuple(replace(each, gpu_ns=round(each.gpu_ns / pace)) for each in self.operators),
            pace=pace,
        )


def paced(measured: MeasuredStep) -> PacedRun:
    """At the pace of its typical step."""
    step, steps = measured.step, measured.step.scope.steps
    sampled = list(zip(*(each.samples_ns for each in step.operators), strict=True))
    usual = [max(statistics.median(each.samples_ns), 1) for each in step.operators]
    paces = {number: _pace(own, usual) for number, own in zip(step.sampled, sampled, strict=False)}
    followed = {} if step.waits_for_the_host else paces
    return PacedRun(
        [
            float(steps.durations_ns[number]) / followed.get(number, 1)
            for number in np.flatnonzero(steps.timed).tolist()
        ],
        [sum(own) / pace for own, pace in zip(sampled, paces.values(), strict=True)],
        operator_times(step, measured.run.kernels),
        step.waits_for_the_host,
    )


def _pace(times_ns: ArrayLike, reference_ns: ArrayLike) -> float:
    """The median of their ratios, weighted by time."""
    ratios, weights = np.divide(times_ns, reference_ns), np.asarray(reference_ns)
    order = np.argsort(ratios)
    middle = order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]
    return float(np.clip(ratios[middle], 1 / MOST_PACE, MOST_PACE))
