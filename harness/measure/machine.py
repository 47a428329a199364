"""The GPU at hand, with its roofs and a scratch folder for the workers that use it."""

import contextlib
import contextvars
import ctypes
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import HarnessError, MachineError, NoGpuError
from harness.measure.timing import timers
from harness.measure.worker.protocol import Job, Measured, NoGpu, Probed, Task
from harness.measure.workers import Profiler, Progress, WorkerOutput, Workers
from harness.model.device import CUBLAS, Roofs
from harness.store.raw import check_raw_folder, keep_raw_files
from harness.store.roofs import cache_roofs, cached_roofs
from harness.system.gpu_lock import gpu_lock
from harness.system.privacy import public
from harness.system.scratch import scratch_folder
from harness.system.tools import Tool, find_tool


@dataclass(frozen=True)
class MachineOptions:
    device: int = 0
    nsys: Path | None = None
    ncu: Path | None = None
    timeout_seconds: float = 60.0
    remeasure_roofs: bool = False
    keep_raw: Path | None = None  # the folder for Nsight's own files
    sanitizer: Path | None = None


@dataclass(frozen=True)
class Machine:
    gpu: Probed
    options: MachineOptions
    scratch: Path  # private, and removed afterwards: raw Nsight files hold the environment
    progress: Progress
    workers: Workers

    def nsys(self) -> Tool:
        return find_tool("nsys", self.options.nsys, self.options.ncu)

    def ncu(self) -> Tool:
        return find_tool("ncu", self.options.ncu)

    def sanitizer(self) -> Tool:
        return find_tool("compute-sanitizer", self.options.sanitizer)

    def work(self, job: Job, profiler: Profiler | None = None) -> WorkerOutput:
        return _work(job, self.options, self.workers, self.progress, profiler)

    def expect(self, task: Task, profiler: Profiler | None = None, *, torch: bool) -> None:
        with contextlib.suppress(OSError):  # the job itself will say why
            self.workers.expect(task, profiler, torch=torch)

    def expect_timing(self, runs: int = 1, *, events: bool = False) -> None:
        """Call it before compiling what is to be measured: PyTorch then loads meanwhile."""
        _expect_timing(self.options, self.workers, runs, events=events)

    def expect_roofs(self) -> None:
        if (self.options.remeasure_roofs or not self.known_roofs()) and not self.workers.expected(
            Task.ROOFS, profiled=False
        ):
            self.expect(Task.ROOFS, torch=True)

    def known_roofs(self) -> Roofs | None:
        return cached_roofs(self.gpu.device, self.gpu.identity, self.gpu.driver)

    def roofs(self) -> tuple[Roofs | None, tuple[str, ...]]:
        """With a note where they cannot be trusted, or could not be measured."""
        if not self.options.remeasure_roofs and (cached := self.known_roofs()):
            return cached, ()
        try:
            if not (measured := self.work(Job(Task.ROOFS)).last(Measured)):
                raise MachineError("The GPU went away. Run `harness doctor`.")
        except HarnessError as error:
            return None, (
                f"The roofs could not be measured, so they are the data sheet's. {public(str(error))}",
            )
        if measured.conditions.shared_gpu:
            return measured.roofs, (
                "Another process used the GPU while its roofs were measured, so they may be low.",
            )
        # Without PyTorch there are no figures of cuBLAS, and a later run may have it.
        if any(roof.method == CUBLAS for roof in measured.roofs.compute):
            cache_roofs(self.gpu.device, self.gpu.identity, self.gpu.driver, measured.roofs)
        return measured.roofs, ()


_ahead: contextvars.ContextVar[list[tuple[Path, Workers]]] = contextvars.ContextVar("ahead")


@contextlib.contextmanager
def starting_ahead(options: MachineOptions) -> Iterator[Workers]:
    """Starts the workers of the first `open_machine` inside it, while this process still loads its libraries."""
    with _workers() as (scratch, workers), contextlib.ExitStack() as undo:
        _expect_timing(options, workers)
        with contextlib.suppress(OSError):
            workers.expect(Task.PROBE, None, torch=False)
        undo.callback(_ahead.reset, _ahead.set([(scratch, workers)]))
        yield workers


@contextlib.contextmanager
def open_machine(options: MachineOptions, progress: Progress, *, timing: bool = False) -> Iterator[Machine]:
    """Locks the GPU. Raises `NoGpuError` where there is no GPU, and `MachineError` where one does not work.

    With `timing`, the worker for the first measurement starts at once.
    """
    if options.keep_raw:
        check_raw_folder(options.keep_raw)
    started = _ahead.get([])
    with (
        contextlib.nullcontext(started.pop()) if started else _workers() as (scratch, workers),
        contextlib.closing(workers),
    ):
        progress("looking for a GPU")
        if timing:
            _expect_timing(options, workers)
        outcome = _work(Job(Task.PROBE), options, workers, progress)
        if absent := outcome.last(NoGpu):
            raise NoGpuError(absent.reason)
        (gpu,) = outcome.all(Probed)
        try:
            # The workers end before the lock is released, whatever happens.
            with gpu_lock(gpu.identity, progress), contextlib.closing(workers):
                workers.prime(options.device)
                yield Machine(gpu, options, scratch, progress, workers)
        finally:
            if options.keep_raw:
                keep_raw_files(scratch, options.keep_raw)


def gpu_count(options: MachineOptions, progress: Progress) -> int:
    """Of those that CUDA shows. It takes no lock."""
    with _workers() as (_, workers):
        progress("counting the GPUs")
        gpu = _work(Job(Task.PROBE), options, workers, progress).last(Probed)
    return gpu.count if gpu else 0


def scratch_error(error: OSError) -> MachineError:
    return MachineError(
        f"Cannot write to the temporary folder: {error.strerror}. Free some space, or set TMPDIR to a folder with room."
    )


@contextlib.contextmanager
def _workers() -> Iterator[tuple[Path, Workers]]:
    with scratch_folder() as scratch, contextlib.closing(Workers(scratch)) as workers:
        yield scratch, workers


def _expect_timing(options: MachineOptions, workers: Workers, runs: int = 1, *, events: bool = False) -> None:
    # What is wrong with the profiler or the scratch folder is reported when they are needed.
    with contextlib.suppress(HarnessError, OSError):
        profiler = timers(events=events)[0].profiler(options)
        for _ in range(runs - workers.expected(Task.TIME, profiled=profiler is not None)):
            workers.expect(Task.TIME, profiler, torch=True)


def _work(
    job: Job, options: MachineOptions, workers: Workers, progress: Progress, profiler: Profiler | None = None
) -> WorkerOutput:
    job = replace(
        job,
        parent=os.getpid(),
        ordinal=options.device,
        timeout_seconds=options.timeout_seconds,
        parent_on_gpu=has_context(options.device),
    )
    try:
        outcome = workers.run(job, progress, profiler)
        # nsys and ncu take long enough to end that other work is worth starting meanwhile.
        if job.task not in (Task.TIME, Task.COUNT):
            outcome.completed()
    except OSError as error:
        raise scratch_error(error) from error
    return outcome


def has_context(ordinal: int) -> bool:
    """Whether this process is on the GPU itself, as a notebook or a test suite may be."""
    # This neither loads nor starts the driver, whose calls fail until someone has.
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    device, flags, active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
    if driver.cuDeviceGet(ctypes.byref(device), ordinal) != 0:
        return False
    status = driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active))
    return status == 0 and bool(active.value)
