"""Makes an attempt of the files as they are: it compiles and measures the variants that an edit has touched."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.analysis.run import RunAnalysis, analyze_run
from harness.compile.build import Build, CompileUnit, build
from harness.compile.sources import read_source
from harness.compile.unit import Module, compile_unit
from harness.errors import HarnessError, InputError, NoGpuError
from harness.features.watch import sources
from harness.features.watch.attempts import ATTEMPTS_FOLDER, AttemptRecord, Attempts
from harness.features.watch.sources import Copy, Snapshot
from harness.features.watch.standing import Answer, standings_of
from harness.measure.machine import MachineOptions
from harness.measure.measurement import Method
from harness.measure.other_sizes import at_other_sizes
from harness.measure.resident.machine import ResidentMachine, resident_machine
from harness.measure.resident.workers import IDLE_SECONDS
from harness.measure.workers import Progress
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.run import Run
from harness.system.scratch import scratch_folder
from harness.workload.finding import find_workload, name_of
from harness.workload.loading import LoadedWorkload, load_workload

ANALYSES_KEPT = 16  # the last and the best of several variants

Texts = str | Mapping[str, str] | None


@dataclass(frozen=True)
class WatchRequest:
    workload: str | Path
    size: str | None = None
    variants: Sequence[str] = ()
    method: Method = field(default_factory=Method)
    machine: MachineOptions = field(default_factory=MachineOptions)
    require_gpu: bool = False
    idle_seconds: float = IDLE_SECONDS
    parent: Path = ATTEMPTS_FOLDER

    def attempts(self) -> Attempts:
        return Attempts((self.parent / name_of(find_workload(self.workload))).absolute())


class EditLoop:
    def __init__(
        self, request: WatchRequest, gpu: ResidentMachine | NoGpuError, scratch: Path, pool: Executor
    ) -> None:
        self.file, self.attempts, self.gpu = find_workload(request.workload), request.attempts(), gpu
        self.taken = Snapshot({}, {})  # at the last attempt whose workload loaded
        self._request, self._copy, self._pool = request, Copy(scratch), pool
        self._device = (
            device_of(choose_gpu(None, None)) if isinstance(gpu, NoGpuError) else gpu.machine.gpu.device
        )
        self._answered: Snapshot | None = None  # at the last attempt that ran
        self._owed: set[str] = set()  # variants that an error has left without an answer
        self._fingerprints: dict[str, str | None] = {}
        self._analyses: dict[int, RunAnalysis] = {}

    def attempt(
        self, timed_first: Callable[[Answer], None], texts: Texts = None, *, always: bool = False
    ) -> Answer | None:
        """None where no variant's files have changed, unless it measures `always`. Errors are answers."""
        try:
            loaded = load_workload(self.file, self._request.size)
            on_disk = self._snapshot(loaded)
        except HarnessError as error:
            self._answered = None
            files = {
                path.name: read_source(path)
                for path in sources.sources_in([self.file.parent])
                if path.is_file()
            }
            return Answer(self.attempts.add(files, str(error)).number, error=str(error))
        self.taken = taken = on_disk if texts is None else sources.with_texts(on_disk, texts)
        if not (names := self._touched(taken) or list(taken.names) * always):
            return None
        compiler: Callable[..., Module] = compile_unit
        if texts is not None:
            self._copy.write(taken, loaded.folder)
            compiler = self._copy.compile
        record = None
        try:
            built = build(loaded, self._device, names, _with(compiler, listed=False))
            if self._snapshot(loaded) != on_disk:  # saved again meanwhile, so it is unknown what was compiled
                return self.attempt(timed_first, texts, always=always)
            built = built.only(self._changed(built, taken))
            record = self.attempts.add(_files_of(taken, [each.name for each in built.variants]))
            return self._measured(record, built, taken, compiler, timed_first)
        except HarnessError as error:
            self._owed |= set(names)
            record = self.attempts.fail(record or self.attempts.add(_files_of(taken, names)), str(error))
            return Answer(record.number, error=str(error))

    def analysis(self, number: int) -> RunAnalysis:
        known = number in self._analyses
        return self._kept(
            number, self._analyses.pop(number) if known else analyze_run(self.attempts.run(number))
        )

    def _measured(
        self,
        record: AttemptRecord,
        built: Build,
        taken: Snapshot,
        compiler: Callable[..., Module],
        timed_first: Callable[[Answer], None],
    ) -> Answer:
        names, method = [each.name for each in built.variants], self._request.method
        listing = self._pool.submit(build, built.loaded, self._device, names, _with(compiler, listed=True))

        def listed() -> Build | None:
            with contextlib.suppress(HarnessError):
                return listing.result() if listing.result().variants == built.variants else None
            return None

        def answer(run: Run, *, final: bool) -> Answer:
            analysis = analyze_run(run)
            return Answer(
                record.number, analysis, standings_of(analysis, self.attempts, self.analysis), final=final
            )

        def timed(run: Run) -> None:
            # The worker loads the workload itself.
            if sources.python_changed(taken, built.loaded.folder):
                raise InputError(
                    "The workload was saved again while it was measured, so this attempt is void."
                )
            timed_first(answer(run, final=False))

        if isinstance(self.gpu, NoGpuError):
            run = (listed() or built).static_run()
            run = replace(
                run, notes=(f"No GPU: {self.gpu.reason}. Nothing is verified or timed.", *run.notes)
            )
        else:
            sizes = [built.runnable(), *at_other_sizes(built, method.scrutiny, _with(compiler, listed=False))]
            run = self.gpu.measure(sizes, listed, method, timed)
        final = answer(run, final=True)
        self.attempts.complete(record, run, taken.names)
        assert final.analysis
        self._kept(record.number, final.analysis)
        self._answered, self._owed = taken, set()
        self._fingerprints |= {each.name: each.fingerprint for each in built.variants}
        return final

    def _snapshot(self, loaded: LoadedWorkload) -> Snapshot:
        return sources.snapshot(loaded, self._device, loaded.variant_names(self._request.variants))

    def _touched(self, taken: Snapshot) -> list[str]:
        before = self._answered
        return [
            name
            for name in taken.names
            if not before
            or name in self._owed
            or name not in before.names
            or before.state_of(name) != taken.state_of(name)
        ]

    def _changed(self, built: Build, taken: Snapshot) -> list[str]:
        """Variants can share a file, and an edit often changes the machine code of only some."""
        same_problem = self._answered and self._answered.shared_state == taken.shared_state
        changed = [
            each.name for each in built.variants if each.fingerprint != self._fingerprints.get(each.name)
        ]
        return changed if same_problem and changed else [each.name for each in built.variants]

    def _kept(self, number: int, analysis: RunAnalysis) -> RunAnalysis:
        self._analyses = dict([*self._analyses.items(), (number, analysis)][-ANALYSES_KEPT:])
        return analysis


@contextlib.contextmanager
def edit_loop(request: WatchRequest, progress: Progress) -> Iterator[EditLoop]:
    # A mistake in the request is refused before anything starts.
    load_workload(find_workload(request.workload), request.size).variant_names(request.variants)
    with contextlib.ExitStack() as cleanup:
        gpu: ResidentMachine | NoGpuError
        try:
            gpu = cleanup.enter_context(resident_machine(request.machine, progress, request.idle_seconds))
        except NoGpuError as absent:
            if request.require_gpu:
                raise
            gpu = absent
        scratch = cleanup.enter_context(scratch_folder())
        yield EditLoop(request, gpu, scratch, cleanup.enter_context(ThreadPoolExecutor(1)))


def _with(compiler: Callable[..., Module], *, listed: bool) -> CompileUnit:
    return functools.partial(compiler, listed=listed)


def _files_of(taken: Snapshot, variants: Sequence[str]) -> dict[str, bytes]:
    return {name: taken.contents[name] for variant in variants for name in taken.names[variant]}
