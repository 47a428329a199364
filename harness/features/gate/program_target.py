"""A command as a gate target. Its runs have one variant, the step."""

import contextlib
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harness.analysis.statistics import ratio_interval
from harness.analysis.units import plural
from harness.errors import InputError
from harness.features.gate.attempts import GATE_SAMPLING
from harness.features.gate.pace import PacedRun, paced
from harness.features.gate.verdict.times import HOST, PROGRAM_STEP, disturbance
from harness.features.program import MeasuredStep, ProgramFailedError, measure_step
from harness.measure.machine import Machine
from harness.measure.measurement import Method
from harness.measure.program import Program
from harness.model.device import Device, Precision
from harness.model.problem import Problem
from harness.model.run import OperatorTime, Origin, Run, VariantRecord
from harness.model.timing import Clock, Timing
from harness.system.checkout import Checkout

STEP = "step"
MOST_RUNS = 4  # of one measurement
FEWEST_STEPS = 4  # of one run: those of two runs then give an interval
SCRIPTS = (".py", ".sh")


@dataclass(frozen=True)
class ProgramTarget:
    name: str
    program: Program
    folder: Path  # where it runs, in the work tree
    device: Device
    timeout_seconds: float | None = None
    checkout: Checkout | None = None  # of a base
    reference: Sequence[OperatorTime] = ()  # the base's, at whose pace the times are given

    @property
    def declared(self) -> Sequence[str]:
        return (STEP,)

    def paced_by(self, base: Run) -> Self:
        return replace(self, reference=base.variants[0].operators or ())

    def static_run(self) -> Run:
        problem = Problem(self.name, STEP, {}, 0, 0, Precision.FP32)
        return Run(
            Origin.MEASURED, self.device, problem=problem, variants=(VariantRecord(STEP, operators=()),)
        )

    def measure(
        self, machine: Machine, names: Sequence[str], method: Method, base: Self | None = None
    ) -> tuple[Run | None, Run]:
        before = base.run(machine) if base else None
        after = (self.paced_by(before) if before else self).run(machine)
        if before and disturbance(before):  # it is the head's conditions that have both measured again
            after = replace(
                after, provenance=replace(after.provenance, conditions=before.provenance.conditions)
            )
        return before, after

    def run(self, machine: Machine, fewest_runs: int = 1) -> Run:
        """The steps of as many runs of the program as their scatter calls for."""
        run, steps = self.static_run(), list[PacedRun]()
        while len(steps) < fewest_runs or (len(steps) < MOST_RUNS and _scatter_too_much(steps)):
            machine.progress(f"running {self.name}{' as of the base' if self.checkout else ''}")
            try:
                measured = self._step(machine)
            except ProgramFailedError as error:
                return replace(run, variants=(replace(run.variants[0], failure=str(error)),))
            if (count := len(measured.step.durations_ns)) < FEWEST_STEPS:
                raise InputError(
                    f"{self.name} has only {plural(count, 'steady step')} that the recording did not slow. "
                    "Let it run twelve steps or more."
                )
            steps.append(paced(measured).at_pace_of(steps[0].operators if steps else self.reference))
            if disturbance(measured.run):
                break
        kernels_ns = [each for step in steps for each in step.kernels_ns]
        variant = VariantRecord(
            STEP,
            timing=_timing(_durations_ns(steps)),
            kernel_timing=_timing(kernels_ns) if kernels_ns else None,
            launch_bound=_waits_for_the_host(steps),
            operators=steps[0].operators,
        )
        # Not even the script's name: the command is not kept.
        provenance = replace(measured.run.provenance, command=(), gpu_identity=machine.gpu.identity)
        notes = (*measured.run.notes, *_pace_notes(steps[0].pace))
        return replace(run, variants=(variant,), provenance=provenance, notes=notes)

    def _step(self, machine: Machine) -> MeasuredStep:
        with contextlib.chdir(self.folder):
            if not (checkout := self.checkout):
                return measure_step(machine, self.program, self.timeout_seconds)
            program = replace(
                self.program, arguments=_in_base(checkout, self.program.arguments), imports=True
            )
            with checkout.entered():
                measured = measure_step(machine, program, self.timeout_seconds)
        for own in filter(None, map(checkout.counterpart, measured.imports)):
            raise InputError(
                f"--against: the base imports the work tree's {own.relative_to(checkout.folder)}, as it does under "
                "an editable install, so it would be compared with itself. Put the package's folder on PYTHONPATH, "
                "which is moved to the base, or use `harness baseline`."
            )
        return measured


def _pace_notes(pace: float) -> list[str]:
    if abs(pace - 1) < PROGRAM_STEP.relative:
        return []
    return [
        f"Operators that did not change took {abs(pace - 1):.1%} {'more' if pace > 1 else 'less'} time than in the "
        "base. That is put down to the GPU's clock, and taken out of the times."
    ]


def _durations_ns(steps: Sequence[PacedRun]) -> list[float]:
    return [each for step in steps for each in step.durations_ns]


def _waits_for_the_host(steps: Sequence[PacedRun]) -> bool:
    return all(step.waits_for_the_host for step in steps)


def _scatter_too_much(steps: Sequence[PacedRun]) -> bool:
    """So that even against themselves they would use up half the band, as steps at the power cap do."""
    band = HOST if _waits_for_the_host(steps) else PROGRAM_STEP
    interval = ratio_interval(_durations_ns(steps), _durations_ns(steps))
    return interval is None or interval[1] > 1 + band.relative / 2


def _timing(samples_ns: Sequence[float]) -> Timing:
    return Timing.of(Clock.NSYS, [float(each) for each in samples_ns[-GATE_SAMPLING.most_samples :]])


def _in_base(checkout: Checkout, arguments: Sequence[str]) -> list[str]:
    """Paths lead to the revision's files. Data and environments, which git does not track, stay where they are."""
    executable = Path(shutil.which(arguments[0]) or arguments[0]).absolute()
    own = None if (executable.parents[1] / "pyvenv.cfg").exists() else checkout.counterpart(executable)
    if own and not own.exists():
        raise InputError(
            f"--against: the base has no {arguments[0]}, which git does not track. "
            "Give a script that builds it and then runs it."
        )

    def moved(word: str) -> str:
        option, sign, path = word.rpartition("=")
        if not (path and os.path.exists(path) and (copy := checkout.counterpart(path))):  # noqa: PTH110 (never raises)
            return word
        if copy.exists() or copy.suffix in SCRIPTS:
            return f"{option}{sign}{copy}" if Path(path).is_absolute() else word
        return f"{option}{sign}{Path(path).absolute()}"

    return [str(own or executable), *map(moved, arguments[1:])]
