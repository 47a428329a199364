"""A GPU with its resident workers, which measure one build after another."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from harness.compile.build import Build
from harness.errors import HarnessError, NoGpuError
from harness.measure.assembly import assemble
from harness.measure.backends.activity import ActivityTimer
from harness.measure.backends.events import EventTimer
from harness.measure.backends.interface import Counted, Launches, Timed
from harness.measure.counting import Counting
from harness.measure.machine import Machine, MachineOptions
from harness.measure.measurement import Method, entry_of
from harness.measure.resident.counters import Expected, ResidentNcuReader
from harness.measure.resident.inputs import KeptInputs
from harness.measure.resident.workers import IDLE_SECONDS, ResidentWorkers
from harness.measure.reuse import Reuse
from harness.measure.timing import time_variants
from harness.measure.worker.protocol import Job, NoGpu, Probed, Task
from harness.measure.workers import Progress
from harness.model.kernel_keys import distinct, key_of
from harness.model.run import Part, Run
from harness.system.gpu_lock import gpu_lock
from harness.system.scratch import scratch_folder

# The worker goes by the host's clock, which scatters far more than the GPU's, and would often go on to 400.
MOST_SAMPLES = 60
TIMERS = (ActivityTimer(), EventTimer())
# Waits for the same build with its SASS, which takes longer than compiling. None if the source has changed.
Listing = Callable[[], Build | None]


class ResidentMachine:
    """It holds the GPU's lock only while it uses the GPU."""

    def __init__(self, machine: Machine, workers: ResidentWorkers, background: Executor) -> None:
        self.machine, self._workers, self._background = machine, workers, background
        self._inputs = KeptInputs(machine.scratch / "inputs")
        self._expected: Expected | None = None
        self._warming: Future[None] | None = None
        # Before the residents have a context, which would count as sharing the GPU.
        with gpu_lock(machine.gpu.identity, machine.progress):
            self._roofs, self._roof_notes = machine.roofs()

    def measure(
        self, builds: Sequence[Build], listed: Listing, method: Method, timed_first: Callable[[Run], None]
    ) -> Run:
        """The first build is timed, and any others are its other sizes. `timed_first` gets it without counters."""
        machine, build = self.machine, builds[0]
        self.settle()
        self._workers.tidy()
        with (
            gpu_lock(machine.gpu.identity, machine.progress),
            tempfile.TemporaryDirectory(dir=machine.scratch) as cubins,
        ):
            entries = (entry_of(build, name, name, Path(cubins), builds[1:]) for name in build.launches)
            job = Job(
                Task.TIME,
                inputs=str(self._inputs.folder_for(build)),
                entries=tuple(entries),
                cache=method.cache,
                sampling=replace(method.sampling, most_samples=MOST_SAMPLES),
                scrutiny=method.scrutiny,
            )
            # While PyTorch still loads, ncu can start too.
            if method.counters and not self._workers.keep(Task.TIME, torch=True).jobs and (whole := listed()):
                self._expect(whole)
                self._counting(whole, job)
            timed = self._timed(build, job)
            # The timeline takes long to analyse, and a call that is one kernel has nothing to show in it.
            plain = all(each.timing == each.kernel_timing for each in timed.traced.values())
            timed_first(
                run := self._assembled(build, job, replace(timed, trace=None) if plain else timed, Counted())
            )
            sound = [each.name for each in run.variants if each.correct and each.timing and method.counters]
            expected, counted = self._expected, None
            if expected and expected.listed and not _python(build):
                counted = self._counted(build.only(sound), job.only(sound), timed)
            if whole := listed():
                if self._expect(whole.only(sound)) != expected or counted is None:
                    counted = self._counted(whole.only(sound), job.only(sound), timed)
                run = self._assembled(whole, job, _with_code(timed, whole), counted)
        self._inputs.keep_stand_in(build, run)
        if not self._workers.keep(Task.TIME, torch=True).jobs:
            self._warming = self._background.submit(self._warm_up)
        return run

    def settle(self) -> None:
        """Waits until a new worker is ready."""
        if self._warming:
            self._warming.result()

    def _timed(self, build: Build, job: Job) -> Timed:
        self._workers.keep(Task.TIME, torch=True)
        if _python(build):
            self._workers.keep(Task.UNTRACED, torch=True)
        try:
            timed = time_variants(self.machine, job, _launches(build), among=TIMERS)
        except BaseException:
            self._inputs.forget()  # they may be half written
            raise
        # No reference runs in a process where a variant's Python has, since that can change anything.
        workload = build.loaded.workload
        if _python(build) or (workload.stand_in and workload.variants[workload.stand_in].functions):
            self._workers.keep(Task.TIME, torch=True).renew()
        # Nor is a later edit timed under settings that this one made.
        if _python(build) and (untraced := self._workers.keep(Task.UNTRACED, torch=True)).jobs:
            untraced.renew()
        return timed

    def _warm_up(self) -> None:
        quiet = replace(self.machine, progress=lambda _: None)
        # What fails here fails again in the next job.
        with contextlib.suppress(HarnessError), gpu_lock(quiet.gpu.identity, quiet.progress):
            quiet.work(Job(Task.TORCH))

    def _expect(self, whole: Build) -> Expected | None:
        if whole.launches:
            self._expected = (self._expected or Expected()).after(_launches(whole), _python(whole))
        return self._expected

    def _counted(self, build: Build, job: Job, timed: Timed) -> Counted:
        if not job.entries:
            return Counted()
        counting = self._counting(build, job)
        counting.count(
            {
                label: list(timed.traced[label].kernels.values()) if label in timed.traced else distinct(own)
                for label, own in _launches(build).items()
            }
        )
        return counting.counted

    def _counting(self, build: Build, job: Job) -> Counting:
        """It starts ncu, unless one for such code is up."""
        compiled, python = _launches(build), _python(build)

        def reader(machine: Machine, *given: object) -> ResidentNcuReader:
            return ResidentNcuReader(
                machine, self._workers, job, compiled, python, self._expected or Expected()
            )

        return Counting(self.machine, job, compiled, python, lambda _: Reuse(), [reader])

    def _assembled(self, build: Build, job: Job, timed: Timed, counted: Counted) -> Run:
        run = assemble(build, {name: name for name in build.launches}, job, timed, counted, self.machine.gpu)
        missing = run.missing + (Part.ROOFS,) * (self._roofs is None)
        notes = (*run.notes, *self._inputs.notes(build), *self._roof_notes)
        return replace(run, roofs=self._roofs, notes=notes, missing=missing)


@contextlib.contextmanager
def resident_machine(
    options: MachineOptions, progress: Progress, idle_seconds: float = IDLE_SECONDS
) -> Iterator[ResidentMachine]:
    """Raises `NoGpuError` where there is no GPU."""
    with (
        scratch_folder() as scratch,
        ThreadPoolExecutor(1) as background,
        contextlib.closing(ResidentWorkers(scratch, idle_seconds)) as workers,
    ):
        progress("looking for a GPU")
        workers.keep(Task.TIME, torch=True)
        outcome = workers.run(Job(Task.PROBE, os.getpid(), options.device), progress)
        if absent := outcome.last(NoGpu):
            raise NoGpuError(absent.reason)
        (gpu,) = outcome.all(Probed)
        yield ResidentMachine(Machine(gpu, options, scratch, progress, workers), workers, background)


def _python(build: Build) -> list[str]:
    return [name for name in build.launches if build.loaded.workload.variants[name].functions]


def _launches(build: Build) -> Launches:
    return {name: build.launched(name) for name in build.launches}


def _with_code(timed: Timed, build: Build) -> Timed:
    """Its kernels were compiled without their SASS."""
    traced = {}
    for label, each in timed.traced.items():
        code = {key_of(kernel): kernel.code for kernel in build.launched(label)}
        kernels = {key: replace(kernel, code=code.get(key)) for key, kernel in each.kernels.items()}
        traced[label] = replace(each, kernels=kernels)
    return replace(timed, traced=traced)
