"""Gating programs: the one that follows `--`, or in a bare check those whose commands the settings give."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.errors import InputError
from harness.features.gate.baseline import Recorded, record_baselines, undisturbed
from harness.features.gate.baseline_file import PROGRAM_PREFIX, Baseline, load_baselines, save_baseline
from harness.features.gate.checking import CheckCase, measured_case
from harness.features.gate.program_target import STEP, ProgramTarget
from harness.features.gate.record import CheckRecord, Sides, WorkloadRuns
from harness.features.gate.request import GateRequest
from harness.features.gate.settings import Settings, load_settings
from harness.features.gate.verdict.comparison import Terms
from harness.features.gate.verdict.policy import Omission
from harness.features.gate.verdict.times import mismatch
from harness.features.program import program_name
from harness.measure.machine import Machine, open_machine
from harness.measure.program import Program
from harness.measure.workers import Progress
from harness.model.conditions import CacheMode
from harness.system.checkout import Checkout
from harness.system.git import checked_out, commit_of
from harness.workload.finding import workloads_under

BASELINE_RUNS = 3  # every later check is held against it, so it must be no one lucky run


@dataclass(frozen=True)
class GatedProgram:
    name: str
    program: Program
    folder: Path

    def target(self, machine: Machine, request: GateRequest) -> ProgramTarget:
        return ProgramTarget(
            self.name, self.program, self.folder, machine.gpu.device, request.program_timeout_seconds
        )


def covers_workloads(request: GateRequest, settings: Settings, against: str | None = None) -> bool:
    """Not with a command, nor in a project that gates programs alone."""
    if request.program or request.workloads:
        return not request.program
    has_programs = settings.programs or load_baselines(request.baselines, programs=True)
    has_workloads = settings.workloads or workloads_under(Path("kernels"))
    return bool(has_workloads or (not against and load_baselines(request.baselines)) or not has_programs)


def record_all_baselines(request: GateRequest, progress: Progress) -> list[Recorded]:
    settings = load_settings()
    recorded = record_baselines(request, progress) if covers_workloads(request, settings) else []
    recorded += _record_programs(request, settings, progress)
    if not recorded:
        raise InputError(
            "There is no workload here, and no program that can be run. Give its command after `--`."
        )
    return recorded


def _record_programs(request: GateRequest, settings: Settings, progress: Progress) -> list[Recorded]:
    if not (programs := _chosen(request, settings)):
        return []
    for each in programs:
        each.program.check(each.folder)
    recorded = []
    with open_machine(request.machine, progress) as machine:
        for each in programs:
            run = undisturbed(partial(each.target(machine, request).run, machine, BASELINE_RUNS), each.name)
            if run.has_wrong_variant:
                recorded.append(Recorded(run, None))
                continue
            run = replace(run, provenance=replace(run.provenance, commit=commit_of(each.folder)))
            recorded.append(
                Recorded(run, save_baseline(Baseline(PROGRAM_PREFIX + each.name, run), request.baselines))
            )
    return recorded


def with_programs(
    record: CheckRecord, request: GateRequest, settings: Settings, against: str | None, progress: Progress
) -> CheckRecord:
    """Adds them to the record of the workloads."""
    programs, stored = _chosen(request, settings), load_baselines(request.baselines, programs=True)
    omissions = [*record.omissions, *_left_out(request, settings, programs, stored)]
    runs = list(record.runs)
    for each in programs:
        each.program.check(each.folder)
        if not against and each.name not in (baseline.name for baseline in stored):
            raise InputError(f"{each.name} has no baseline. Run `{_record_command(request, each.name)}`.")
    with contextlib.ExitStack() as stack:
        checkout = (
            stack.enter_context(checked_out(against, programs[0].folder))[0] if against and programs else None
        )
        if programs:
            machine = stack.enter_context(open_machine(request.machine, progress))
            runs += [_checked(machine, each, request, settings, stored, checkout) for each in programs]
    base = f"{against} ({checkout.commit})" if checkout else record.against
    return replace(record, runs=tuple(runs), against=base, omissions=tuple(omissions))


def _chosen(request: GateRequest, settings: Settings) -> list[GatedProgram]:
    if request.program:
        name = request.program_name or program_name(request.program.arguments)
        return [GatedProgram(name, request.program, Path.cwd())]
    if request.workloads or _obstacle(request):
        return []
    return [
        GatedProgram(name, Program(each.command), each.folder)
        for name, each in settings.programs.items()
        if each.command
    ]


def _obstacle(request: GateRequest) -> str | None:
    if request.static:
        return "a program has to run on a GPU"
    if request.divided:
        return "programs are not spread over GPUs or shards, so check it by itself"
    return "--variant leaves it out" if request.variants else None


def _left_out(
    request: GateRequest, settings: Settings, checked: Sequence[GatedProgram], stored: Sequence[Baseline]
) -> Iterator[Omission]:
    for each in checked:
        yield Omission(f"the results of {each.name}", "a program is timed, and nothing verifies it")
    if request.program or request.workloads:
        return
    known = dict.fromkeys([*(each.name for each in stored), *settings.programs])
    for name in (name for name in known if all(each.name != name for each in checked)):
        why = "a baseline holds no command, so give it after `--`, or under `programs` in pyproject.toml"
        yield Omission(f"the program {name}", _obstacle(request) or why)


def _checked(
    machine: Machine,
    gated: GatedProgram,
    request: GateRequest,
    settings: Settings,
    stored: Sequence[Baseline],
    checkout: Checkout | None,
) -> WorkloadRuns:
    head = gated.target(machine, request)
    run, policy = head.static_run(), settings.policy_of_program(gated.name)
    if checkout:
        terms = Terms(policy, had_base=True, incomparable_passes=request.passes_incomparable(settings))
        base = replace(head, checkout=checkout)
        case = CheckCase(head, Sides(run, run, terms), [STEP], 1, CacheMode.WARM, checkout.commit, base)
        return measured_case(case, machine, False, 1)
    own = [each.run for each in stored if each.name == gated.name]
    baseline = next((each for each in own if not mismatch(each, run)), own[0])
    sides = Sides(baseline, run, Terms(policy, record_command=_record_command(request, gated.name)))
    if mismatch(baseline, run):
        return WorkloadRuns(sides)
    return measured_case(
        CheckCase(head.paced_by(baseline), sides, [STEP], 1, CacheMode.WARM), machine, False, 1
    )


def _record_command(request: GateRequest, name: str) -> str:
    return f"harness baseline --name {name} -- COMMAND" if request.program else "harness baseline"
