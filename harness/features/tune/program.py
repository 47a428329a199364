"""`harness tune -- COMMAND`: runs the program with each switch that suits it, then with all that gained."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.errors import HarnessError, InputError
from harness.features.program import MeasuredStep, beat_of, measure_step, time_step
from harness.features.tune.switches import SWITCHES, Switch
from harness.measure.injection import ProgramResults, SwitchPlace
from harness.measure.machine import Machine, MachineOptions, open_machine
from harness.measure.program import Program
from harness.measure.workers import Progress
from harness.model.timing import Clock
from harness.workload.fields import choices

LEAST_GAIN = 1.02  # two runs of a step that the GPU bounds differ by up to about half of this


@dataclass(frozen=True)
class ProgramTuneRequest:
    program: Program
    switches: Sequence[str] = ()  # by default, those that suit the step
    budget_seconds: float = math.inf
    machine: MachineOptions = field(default_factory=MachineOptions)
    timeout_seconds: float | None = None  # for each run


@dataclass(frozen=True)
class Drift:
    """How far a run's results lie from the unchanged run's."""

    of: str  # "loss" or "output"
    relative: float  # infinite where a value is no longer finite


@dataclass(frozen=True)
class SwitchTrial:
    switches: tuple[Switch, ...]
    duration_ns: float | None = None
    drift: Drift | None = None
    places: dict[str, SwitchPlace] = field(default_factory=dict)
    problem: str | None = None  # why it has no time


@dataclass(frozen=True)
class ProgramTuning:
    unchanged: MeasuredStep  # under nsys, which shows what the step consists of
    clock: Clock  # of all that follows
    first_ns: float  # the unchanged program's step
    again: SwitchTrial  # the unchanged program once more, at the end: it shows the noise
    trials: tuple[SwitchTrial, ...]
    unsuited: tuple[Switch, ...]
    untried: tuple[Switch, ...]  # for the budget
    seconds: float

    @property
    def unchanged_ns(self) -> tuple[float, float]:
        """The faster run and the slower."""
        second = self.again.duration_ns or self.first_ns
        return min(self.first_ns, second), max(self.first_ns, second)

    def speedup(self, trial: SwitchTrial) -> float | None:
        return self.unchanged_ns[0] / trial.duration_ns if trial.duration_ns else None

    def gains(self, trial: SwitchTrial) -> bool:
        """By more than the unchanged runs differ, and with finite results."""
        faster, slower = self.unchanged_ns
        sound = trial.drift is None or math.isfinite(trial.drift.relative)
        return sound and (self.speedup(trial) or 0) >= max(LEAST_GAIN, slower / faster)

    @property
    def winner(self) -> SwitchTrial | None:
        """Of those that are about as fast as the fastest, the one with the fewest switches."""
        gaining = sorted(filter(self.gains, self.trials), key=lambda trial: trial.duration_ns or 0)
        near = [
            each for each in gaining if (each.duration_ns or 0) < LEAST_GAIN * (gaining[0].duration_ns or 0)
        ]
        return min(near, key=lambda trial: len(trial.switches), default=None)


def tune_program(request: ProgramTuneRequest, progress: Progress) -> ProgramTuning:
    request.program.check()
    known = [switch.name for switch in SWITCHES]
    for name in request.switches:
        if name not in known:
            raise InputError(f"--switch: there is no {name!r}. {choices(name, known)}")
    with open_machine(request.machine, progress) as machine:
        started = time.monotonic()
        progress("tracing the program")
        unchanged = measure_step(machine, replace(request.program, switches=()), request.timeout_seconds)
        if not unchanged.step.operators and not request.switches:
            raise InputError(
                "No operator of PyTorch was recorded, so no switch is known to suit the program. "
                "`harness run` says why, and --switch tries one anyway."
            )
        suited = [each for each in SWITCHES if each.suits(unchanged.step)]
        chosen = [each for each in SWITCHES if each.name in request.switches] or suited
        clock, first_ns = Clock.NSYS, float(unchanged.step.duration_ns)
        if chosen and beat_of(unchanged.step):
            progress("running the program unchanged")
            clock, (first_ns, _) = Clock.EVENTS, _timed(machine, request, unchanged, ())
        trials, deadline = [], time.monotonic() + request.budget_seconds
        for switch in chosen:
            if time.monotonic() < deadline:
                trials.append(_trial(machine, request, unchanged, (switch,)))
        tuning = ProgramTuning(
            unchanged,
            clock,
            first_ns,
            _trial(machine, request, unchanged, ()) if trials else SwitchTrial(()),
            tuple(trials),
            () if request.switches else tuple(each for each in SWITCHES if each not in suited),
            tuple(chosen[len(trials) :]),
            0,
        )
        if len(together := _together([each for each in trials if tuning.gains(each)])) > 1:
            trials.append(_trial(machine, request, unchanged, together))
        return replace(tuning, trials=tuple(trials), seconds=time.monotonic() - started)


def _together(gaining: Sequence[SwitchTrial]) -> tuple[Switch, ...]:
    """Of two switches that overlap, the faster."""
    kept: list[Switch] = []
    for trial in sorted(gaining, key=lambda trial: trial.duration_ns or 0):
        (switch,) = trial.switches
        if not any(switch.includes == other.name or other.includes == switch.name for other in kept):
            kept.append(switch)
    return tuple(switch for switch in SWITCHES if switch in kept)


def _trial(
    machine: Machine, request: ProgramTuneRequest, unchanged: MeasuredStep, switches: tuple[Switch, ...]
) -> SwitchTrial:
    names = [switch.name for switch in switches]
    machine.progress(
        f"running the program with {', '.join(names)}" if names else "running it unchanged again"
    )
    try:
        duration_ns, results = _timed(machine, request, unchanged, names)
    except HarnessError as error:
        return SwitchTrial(switches, problem=str(error))
    if absent := [name for name in names if name not in results.places]:
        return SwitchTrial(switches, problem=f"The program has no model or optimizer that takes {absent[0]}.")
    drift = drift_between(unchanged.results or ProgramResults(), results)
    return SwitchTrial(switches, duration_ns, drift, results.places)


def _timed(
    machine: Machine, request: ProgramTuneRequest, unchanged: MeasuredStep, switches: Sequence[str]
) -> tuple[float, ProgramResults]:
    """With no profiler, unless only a trace shows where the steps end."""
    program = replace(request.program, switches=switches)
    if beat := beat_of(unchanged.step):
        untraced = time_step(machine, program, beat, request.timeout_seconds)
        return untraced.timing.typical_ns, untraced.results or ProgramResults()
    traced = measure_step(machine, program, request.timeout_seconds)
    return traced.step.duration_ns, traced.results or ProgramResults()


def drift_between(before: ProgramResults, after: ProgramResults) -> Drift | None:
    """Of the losses, else of the outputs: the norm of the difference over the norm. None where neither was seen."""
    for name, old, new in (("loss", before.losses, after.losses), ("output", before.outputs, after.outputs)):
        # A program that runs for a fixed time takes more steps once it is faster.
        pairs = [pair for pair in zip(old, new, strict=False) if math.isfinite(pair[0])]
        if pairs:
            distance = math.hypot(*(now - then for then, now in pairs))
            size = math.hypot(*(then for then, _ in pairs)) or 1.0
            return Drift(name, distance / size if math.isfinite(distance) else math.inf)
    return None
