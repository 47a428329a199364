"""`harness profile`: compile, verify, time, count and save."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.compile.build import build
from harness.errors import MachineError, NoGpuError
from harness.features.profile.fallback import without_gpu
from harness.measure.machine import Machine, MachineOptions, open_machine
from harness.measure.measurement import Method, measure
from harness.measure.workers import Progress
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.run import Origin, Part, Run
from harness.model.verdict import Scrutiny
from harness.store.runs import new_run_folder, save_run
from harness.system.git import commit_of
from harness.workload.finding import find_workload, public_name
from harness.workload.loading import LoadedWorkload, load_workload

RUNS_FOLDER = Path("profiles", "runs")


@dataclass(frozen=True)
class ProfileRequest:
    workload: str | Path
    size: str | None = None
    variants: Sequence[str] = ()
    method: Method = field(default_factory=Method)
    machine: MachineOptions = field(default_factory=MachineOptions)
    require_gpu: bool = False
    # The GPU to compile for where the machine has none.
    gpu: str | None = None
    architecture: str | None = None


def profile(request: ProfileRequest, progress: Progress) -> Run:
    loaded = load_workload(find_workload(request.workload), request.size)
    loaded.variant_names(request.variants)
    assumed = device_of(choose_gpu(request.gpu, request.architecture))
    try:
        with open_machine(request.machine, progress, timing=True) as machine:
            run = measured(machine, loaded, request.variants, request.method)
    except NoGpuError as absent:
        if request.require_gpu or request.method.sanitize:
            raise
        progress("compiling")
        return without_gpu(build(loaded, assumed, request.variants), request.method.cache, absent.reason)
    if request.gpu or request.architecture:
        run = replace(
            run, notes=(*run.notes, "--gpu and --arch were not used: this machine's own GPU was measured.")
        )
    return run


def measured(machine: Machine, loaded: LoadedWorkload, variants: Sequence[str], method: Method) -> Run:
    machine.expect_roofs()
    machine.progress("compiling")
    built = build(loaded, machine.gpu.device, variants).runnable()
    (run,) = measure(machine, [built], method)
    return with_origins(machine, [(loaded, run)], variants, method)[0]


def with_origins(
    machine: Machine, runs: Sequence[tuple[LoadedWorkload, Run]], variants: Sequence[str], method: Method
) -> list[Run]:
    """Adds the roofs, the commit and the command to runs of one workload."""
    # After the timing, since their matrix products leave the GPU hot.
    roofs, notes = machine.roofs()
    commit = commit_of(runs[0][0].folder)
    return [
        replace(
            run,
            roofs=roofs,
            notes=(*run.notes, *notes),
            missing=run.missing + (Part.ROOFS,) * (roofs is None),
            provenance=replace(run.provenance, commit=commit, command=_command(loaded, variants, method)),
        )
        for loaded, run in runs
    ]


def exit_status_of(run: Run) -> int:
    if run.has_wrong_variant:
        return 1
    return MachineError.exit_status if Part.SANITIZER in run.missing else 0


def save(run: Run, parent: Path = RUNS_FOLDER) -> Path | None:
    """Only what was measured here is worth a folder."""
    if run.origin is not Origin.MEASURED or not run.problem or not run.provenance.created_at:
        return None
    folder = new_run_folder(parent, run.problem.name, run.provenance.created_at)
    save_run(run, folder)
    return folder


def _command(loaded: LoadedWorkload, variants: Sequence[str], method: Method) -> tuple[str, ...]:
    words = ["harness", "profile", public_name(loaded.file)]
    words += ["--size", loaded.problem.size, "--cache", method.cache.value]
    words += [word for name in variants for word in ("--variant", name)]
    words += ["--interval", f"{100 * method.sampling.interval:g}"] * (method.sampling != Method().sampling)
    words += ["--thorough"] * (method.scrutiny is Scrutiny.THOROUGH)
    return (*words, *["--no-counters"] * (not method.counters), *["--sanitize"] * method.sanitize)
