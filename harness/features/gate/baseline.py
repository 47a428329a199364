"""`harness baseline`: measure, and keep what a later check is held against."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.analysis.statistics import MOST_ATTEMPTS
from harness.compile.build import build
from harness.errors import InputError, MachineError
from harness.features.gate.attempts import PAUSE_SECONDS, gate_method
from harness.features.gate.baseline_file import Baseline, load_baselines, save_baseline
from harness.features.gate.request import GateRequest, chosen_files, exists, stored_name, workload_of
from harness.features.gate.settings import load_settings
from harness.features.gate.target import GateTarget, WorkloadTarget
from harness.features.gate.verdict.times import disturbance
from harness.features.profile import mismatch
from harness.measure.machine import Machine, open_machine
from harness.measure.measurement import Method
from harness.measure.workers import Progress
from harness.model.conditions import CacheMode
from harness.model.device import Device
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.run import Origin, Part, Run
from harness.store.runs import load_run
from harness.system.git import commit_of
from harness.workload.finding import is_borrowed
from harness.workload.loading import LoadedWorkload, load_workload


@dataclass(frozen=True)
class Recorded:
    run: Run
    path: Path | None  # None where a variant was wrong, and nothing was written


def record_baselines(request: GateRequest, progress: Progress) -> list[Recorded]:
    workloads = list(_workloads(request))
    if request.static:
        distinct = {(loaded.file, loaded.problem.size): loaded for loaded, _ in workloads}
        return [
            _kept(loaded, WorkloadTarget(build(loaded, device)).static_run(), request)
            for loaded in distinct.values()
            for device in _devices(loaded, request)
        ]
    with open_machine(request.machine, progress, timing=True) as machine:
        return [
            _kept(loaded, _measured(machine, loaded, cache, request), request) for loaded, cache in workloads
        ]


def baselines_from_runs(request: GateRequest, folders: Sequence[Path]) -> list[Recorded]:
    """Runs that were measured already, of the source as it is now."""
    recorded = []
    for folder in folders:
        run = load_run(folder)
        if run.problem is None or run.provenance.cache is None:
            raise InputError(
                f"--from {folder} is not a measured run of a workload. Give one from `harness profile`."
            )
        named = replace(request, workloads=request.workloads or [run.problem.name])
        candidates = [
            load_workload(file, run.problem.size) for file in chosen_files(named, load_settings(), ())
        ]
        loaded = next((each for each in candidates if each.problem.name == run.problem.name), candidates[0])
        built = build(loaded, run.device)
        missing = {each.name for each in built.variants} - {each.name for each in run.variants}
        obstacle = mismatch(run, built, run.provenance.cache) or disturbance(run)
        if request.counters and Part.COUNTERS in run.missing:
            obstacle = "Its counters are missing, and --no-counters was not given"
        if obstacle or missing:
            why = obstacle or f"It lacks {', '.join(sorted(missing))}"
            raise InputError(f"--from {folder} cannot be a baseline: {why}. Profile the workload again.")
        recorded.append(_kept(loaded, run, request))
    return recorded


def _workloads(request: GateRequest) -> Iterator[tuple[LoadedWorkload, CacheMode]]:
    """With no size or cache mode given, those that have baselines already, so that none is left stale."""
    settings, stored = load_settings(), [each for each in load_baselines(request.baselines) if exists(each)]
    for file in chosen_files(request, settings, [each.workload for each in stored]):
        own = [each for each in stored if each.workload == stored_name(file)]
        known = {(each.size, each.run.provenance.cache or CacheMode.COLD): each for each in own}
        if request.size or request.cache or not known:
            wanted = [(load_workload(file, size), request.cache or CacheMode.COLD) for size in request.sizes]
        else:
            wanted = [
                (workload_of(each, file, request.baselines), cache) for (_, cache), each in known.items()
            ]
        for loaded, cache in wanted:
            load_settings(loaded.folder).policy_of(loaded)
            yield loaded, cache


def _stored(loaded: LoadedWorkload, request: GateRequest) -> list[Baseline]:
    return [each for each in load_baselines(request.baselines) if each.workload == stored_name(loaded.file)]


def _devices(loaded: LoadedWorkload, request: GateRequest) -> list[Device]:
    """With no GPU given, those that it has baselines for, so that none is left stale."""
    known = {each.run.device.name: each.run.device for each in _stored(loaded, request)}
    return list(known.values()) if known and not request.gpu else [device_of(choose_gpu(request.gpu))]


def _measured(machine: Machine, loaded: LoadedWorkload, cache: CacheMode, request: GateRequest) -> Run:
    machine.progress(f"compiling {loaded.problem.name}")
    built = build(loaded, machine.gpu.device).runnable()
    names = [variant.name for variant in built.variants]
    return _baseline_run(
        machine, WorkloadTarget(built), names, loaded.problem.name, gate_method(cache, request.counters)
    )


def undisturbed(measure: Callable[[], Run], name: str) -> Run:
    for _ in range(MOST_ATTEMPTS):
        run = measure()
        if run.has_wrong_variant or not (why := disturbance(run)):
            return run
        time.sleep(PAUSE_SECONDS)
    raise MachineError(f"No baseline for {name}: in {MOST_ATTEMPTS} tries {why}. Try when it is free.")


def _baseline_run(
    machine: Machine, target: GateTarget, names: Sequence[str], name: str, method: Method
) -> Run:
    run = undisturbed(lambda: target.measure(machine, names, method)[1], name)
    if method.counters and not run.has_wrong_variant and not all(kernel.counters for kernel in run.kernels):
        raise MachineError(f"No baseline for {name}. {' '.join(run.notes)} Or pass --no-counters.")
    return run


def _kept(loaded: LoadedWorkload, run: Run, request: GateRequest) -> Recorded:
    if run.has_wrong_variant:
        return Recorded(run, None)
    if Part.TRACE in run.missing:
        logging.getLogger(__name__).warning(
            f"The baseline of {loaded.problem.name} is partial. {' '.join(run.notes)}"
        )
    origin = Origin.STATIC if run.origin is Origin.STATIC else Origin.MEASURED
    provenance = replace(run.provenance, commit=run.provenance.commit or commit_of(loaded.folder))
    # A workload at the repository's root is named after the clone, and must replace another clone's baseline.
    name = next((each.name for each in _stored(loaded, request)), loaded.problem.name)
    problem = run.problem and replace(run.problem, name=name)
    kept = replace(run, origin=origin, problem=problem, provenance=provenance)
    baseline = Baseline(stored_name(loaded.file), kept, is_borrowed(loaded.file))
    return Recorded(run, save_baseline(baseline, request.baselines))
