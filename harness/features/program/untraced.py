"""A run of a program with no profiler, which times the step that its trace showed."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from harness.analysis.timeline.step.analysis import StepAnalysis, analyze_step
from harness.analysis.timeline.step.repetition import StepMark
from harness.errors import HarnessError, InputError
from harness.features.program.tracing import failure_of, program_folder
from harness.measure import injection
from harness.measure.injected.protocol import OPTIMIZER
from harness.measure.machine import Machine
from harness.measure.program import Program, time_program
from harness.model.host import SpanKind
from harness.model.run import Run
from harness.model.timing import Clock, Timing

WARM_UP_STEPS = 2  # after the first, which has no event before it: a compiled model records its graph in them
FEWEST_STEPS = 3  # for a median
# Of the traced time, and of the GPU's part in it. Past these, the second run did other work or met a busier host.
MOST_OF_TRACED, LEAST_OF_BUSY = 1.1, 0.8
ESTIMATE = "The step's time is estimated from its trace, and may be too long."


@dataclass(frozen=True)
class Beat:
    """What comes in every step, and can be seen with no profiler."""

    subject: str  # the optimizer, or a model's class
    calls: int = 1  # in a step


@dataclass(frozen=True)
class UntracedStep:
    timing: Timing
    results: injection.ProgramResults | None


def beat_of(step: StepAnalysis) -> Beat | None:
    """None for a step with neither an optimizer nor a call of a module."""
    order, part = step.scope.order, step.scope.part
    if step.mark is StepMark.LOOP:
        return Beat(OPTIMIZER)
    if not (step.repeats and order.trace.host):
        return None
    labels, modules = order.trace.host.labels, order.spans(SpanKind.MODULE)
    firsts, ends = np.searchsorted(order.launched_ns, modules[["start_ns", "end_ns"]].to_numpy(np.int64).T)
    inside = modules["label"][(part.start <= firsts) & (firsts < np.minimum(ends, part.stop))]
    calls = Counter(labels[label].name for label in inside if labels[label].path == "")
    return Beat(*min(calls.items(), key=lambda item: item[1])) if calls else None


def time_step(machine: Machine, program: Program, beat: Beat, timeout_seconds: float | None) -> UntracedStep:
    with program_folder(machine) as folder:
        completed = time_program(program, beat.subject, folder, timeout_seconds)
        if failure := failure_of(completed, timeout_seconds, completed.stderr):
            raise failure
        times, results = injection.stopwatch_times_ns(folder), injection.results(folder)
    firsts = range(WARM_UP_STEPS * beat.calls, len(times) - beat.calls + 1, beat.calls)
    if len(firsts) < FEWEST_STEPS:
        raise InputError("Too few steps were seen without a profiler. Let the program run ten steps.")
    return UntracedStep(Timing.of(Clock.EVENTS, [sum(times[at : at + beat.calls]) for at in firsts]), results)


def with_untraced_step(machine: Machine, program: Program, run: Run, timeout_seconds: float | None) -> Run:
    """Tracing slows the host, so a step that waits for the host is timed again."""
    step = analyze_step(run) if run.trace and run.trace.host else None
    if not (step and step.waits_for_the_host and (beat := beat_of(step))):
        return run
    machine.progress("running the program again with no profiler, since its step waits for the host")
    try:
        timing = time_step(machine, program, beat, timeout_seconds).timing
    except HarnessError as error:
        return replace(run, notes=(*run.notes, f"{ESTIMATE} {error}"))
    if not LEAST_OF_BUSY * step.busy_ns <= timing.typical_ns <= MOST_OF_TRACED * step.traced_ns:
        return replace(
            run,
            notes=(
                *run.notes,
                f"{ESTIMATE} Without a profiler, it did not repeat that step, or the host was busy.",
            ),
        )
    return replace(run, untraced_step=timing)
