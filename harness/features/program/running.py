"""`harness run`: trace any program, then count a few launches of its longest kernels."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.errors import HarnessError, InputError, MachineError
from harness.features.program.selection import CountingPlan, Selection, plan_counting
from harness.features.program.tracing import traced
from harness.features.program.untraced import with_untraced_step
from harness.importers.join import match_kernels, with_counters
from harness.importers.ncu.report import read_launches
from harness.importers.ncu.run import combined
from harness.importers.ncu.values import device_from, kernel_from
from harness.measure.backends.ncu import REPORT_FILE
from harness.measure.machine import Machine, MachineOptions, open_machine
from harness.measure.program import Program, count_program, launch_filters
from harness.measure.workers import Progress
from harness.model.kernel import Kernel
from harness.model.run import Part, Run
from harness.system.privacy import public
from harness.system.process import Completed, Echo
from harness.system.tool_failures import tool_failure

# ncu slows every launch, counted or not, and saves the GPU's memory before each replay. Past this it hangs.
NCU_SLOWDOWN = 20
NCU_EXTRA_SECONDS = 600
NAMES_SHOWN = 3  # a template's name can fill a line
OUT_OF_REACH = (
    "The program has so many launch shapes that only one short stretch of it was counted. "
    "Choose another with --match or --range."
)


@dataclass(frozen=True)
class ProgramRequest:
    program: Program
    selection: Selection | None = field(default_factory=Selection)  # None for the timeline alone
    machine: MachineOptions = field(default_factory=MachineOptions)
    timeout_seconds: float | None = None  # for each run of the program
    untraced: bool = True  # whether a step that waits for the host is timed in a run of its own


@dataclass(frozen=True)
class ProgramRun:
    run: Run
    # What went wrong after there was a timeline to show; it decides the exit status.
    error: HarnessError | None = None


def run_program(request: ProgramRequest, progress: Progress, echo: Echo) -> ProgramRun:
    request.program.check()
    with open_machine(request.machine, progress) as machine:
        started = time.monotonic()
        progress("tracing the program")
        run, failure = traced(machine, request.program, machine.scratch, request.timeout_seconds, echo)
        if failure:
            return ProgramRun(
                _noted(run, f"{failure} The timeline ends there, and nothing was counted."), failure
            )
        if request.untraced:
            run = with_untraced_step(machine, request.program, run, request.timeout_seconds)
        if request.selection is None:
            return ProgramRun(run)
        try:
            plan = _planned(run, request.selection)
        except InputError as error:
            return ProgramRun(_noted(run, f"Nothing was counted. {error}"), error)
        if plan.communication:
            left_out = _listed([run.kernels[index] for index in plan.communication])
            run = _noted(run, f"Communication kernels hang under replay, and were not counted: {left_out}.")
        if not plan.typical_ns:
            return ProgramRun(run)
        limit = request.timeout_seconds or NCU_SLOWDOWN * (time.monotonic() - started) + NCU_EXTRA_SECONDS
        try:
            return ProgramRun(_counted(machine, request.program, run, plan, limit))
        except HarnessError as error:
            note = f"Counters are missing, so the kernels' own causes are unknown. {public(str(error))}"
            return ProgramRun(replace(_noted(run, note), missing=(Part.COUNTERS,)))


def _planned(run: Run, selection: Selection) -> CountingPlan:
    assert run.trace is not None
    plan = plan_counting(run.kernels, run.trace, selection)
    if not plan.typical_ns and not plan.communication:
        raise InputError(
            f"No kernel matches --match and --range. The program's kernels: {_listed(run.kernels)}."
        )
    return plan


def _counted(machine: Machine, program: Program, run: Run, plan: CountingPlan, timeout_seconds: float) -> Run:
    ncu, report_path = machine.ncu(), machine.scratch / REPORT_FILE
    versions = {**run.provenance.versions, "ncu": ncu.version()}
    symbols = [run.kernels[index].symbol or "" for index in plan.typical_ns]
    machine.progress(f"running the program again to count {len(symbols)} of its {len(run.kernels):,} kernels")
    filters = launch_filters(symbols, plan.ordinals, per_shape=plan.per_shape)
    completed = count_program(ncu, program, machine.scratch, filters, timeout_seconds)
    problem = _problem(completed, timeout_seconds)
    if not report_path.is_file():
        raise MachineError(problem)
    machine.progress("reading the counters")
    report = read_launches(report_path)
    # A launch that failed is still in the report, without a duration.
    launches = [launch for launch in report.launches if launch.duration_ns]
    seen = [kernel_from(launch) for launch in launches]
    places = match_kernels(run.kernels, seen)
    kernels, device = list(run.kernels), run.device
    for index, typical_ns in plan.typical_ns.items():
        own = [number for number, place in enumerate(places) if place == index]
        if own:
            # The latest among equals, as it is furthest from the warm-up.
            best = min(
                reversed(own), key=lambda n: abs(math.log((launches[n].duration_ns or 1) / (typical_ns or 1)))
            )
            kernels[index] = with_counters(kernels[index], seen[best])
            device = combined(device, device_from(launches[best]))
    provenance = replace(run.provenance, versions=versions)
    sources = {**run.sources, **report.sources}
    run = replace(run, device=device, kernels=tuple(kernels), sources=sources, provenance=provenance)
    absent = [index for index in plan.typical_ns if index not in places]
    for planned, why in ((False, problem), (True, OUT_OF_REACH)):
        if missed := [kernels[index] for index in absent if (index in plan.out_of_reach) == planned]:
            run = replace(_noted(run, f"No counters for {_listed(missed)}. {why}"), missing=(Part.COUNTERS,))
    return _noted(run, "Times are from the traced run; counters are of one typical launch, with cold caches.")


def _problem(completed: Completed, timeout_seconds: float) -> str:
    if completed.timed_out:
        return f"The run under ncu was ended after {timeout_seconds:.0f} s. Raise --timeout, or count fewer kernels."
    if completed.status or "==ERROR==" in completed.output:
        # The program's own lines can hold what no filter would know for a secret.
        own = [line for line in completed.output.splitlines() if re.match(r"==[A-Z]+==", line)]
        return str(tool_failure("ncu", "\n".join(own) or completed.output))
    return "The program's second run did not repeat those launches. Seed it, and let its autotuners cache."


def _noted(run: Run, note: str) -> Run:
    return replace(run, notes=(*run.notes, note))


def _listed(kernels: Sequence[Kernel]) -> str:
    names = list(dict.fromkeys(kernel.name for kernel in kernels))
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
