"""What a kernel rule is: it sees a flaw, and says what the kernel would ask of the GPU without it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harness.analysis.findings import Evidence
from harness.analysis.kernel.time_model.groups import InstructionGroup
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit, Usage
from harness.analysis.units import percent
from harness.importers.ncu.metrics import INSTRUCTION_METRICS, METRICS
from harness.model.device import Device
from harness.model.kernel import Kernel, SourceLine

MOST_LINES = 3  # more would not say where to look
LEAST_BLAME = 0.1  # of the whole, for a line after the first


@dataclass(frozen=True)
class Fix:
    after: Usage
    # Near 1 where the waste was counted and the fix is mechanical; near 0.5 for a rewrite that is hoped for.
    # Each rule's values are judgements, not measurements.
    certainty: float
    evidence: tuple[Evidence, ...]
    change: str
    lines: tuple[SourceLine, ...] = ()
    best: Usage | None = None  # after the most thorough form of the fix, where that differs much
    least: Usage | None = None  # and after its plainest
    covers: tuple[str, ...] = ()  # causes that the same change removes
    title: str | None = None  # where the rule's own would mislead
    assumes: str | None = None  # what the gain rests on and no profile shows, as a clause after "whether"
    in_triton: str | None = None  # the change, where it has numbers of its own in Triton
    ends_path: bool = False  # it leaves another kernel, whose flaws the model cannot know
    is_switch: bool = False  # `harness tune` tries it with no change to the source
    space: str | None = None  # the constant that it changes, which `harness tune` can search


@dataclass(frozen=True)
class Rule:
    cause: str
    title: str
    missing: Callable[[ModelledLaunch], list[str]]  # the ncu metrics without which it cannot be evaluated
    propose: Callable[[ModelledLaunch], Fix | None]
    example: str | None = None  # the bundled workload that shows it
    # What a few counters show of the flaw where the rule cannot be evaluated, each as a clause.
    symptoms: Callable[[Kernel, Device], Iterable[Evidence]] | None = None


def blamed_lines(
    groups: Iterable[InstructionGroup], blame: Callable[[InstructionGroup], float]
) -> tuple[SourceLine, ...]:
    weights: dict[SourceLine, float] = defaultdict(float)
    for group in groups:
        if group.line and (weight := blame(group)) > 0:
            weights[group.line] += weight
    worst = sorted(weights, key=lambda line: -weights[line])[:MOST_LINES]
    least = LEAST_BLAME * sum(weights.values())
    return tuple(line for line in worst if line == worst[0] or weights[line] > least)


def metric(field: str) -> str:
    """The ncu name of a field of `Counters`."""
    return METRICS[field].names[0]


def idle_tensor_cores(launch: ModelledLaunch) -> Evidence:
    busy = launch.share(Unit.TENSOR)
    return Evidence(
        f"The tensor cores are busy {percent(busy)} of the time.", busy, 1.0, metric("tensor_busy")
    )


def counted_by(launch: ModelledLaunch, field: str) -> str:
    """The metric behind a count of instructions: the listing's, or else this total."""
    return INSTRUCTION_METRICS["executed"] if launch.per_instruction else metric(field)
