"""A search over the GPUs of a pool. It is planned, ranked and checkpointed here, where no GPU is needed."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from harness.compile.compilers import nvrtc
from harness.distribute.jobs import Node, RemoteJob
from harness.distribute.pool import GpuPool
from harness.distribute.sources import travelling_with
from harness.distribute.spread import arrivals, counted, gather, width_of
from harness.errors import MachineError
from harness.features.tune import jobs
from harness.features.tune.compiling import with_candidates
from harness.features.tune.measuring import Candidates, brief_sampling
from harness.features.tune.rounds import Round
from harness.features.tune.search.winners import subjects_of
from harness.features.tune.trial import Trial
from harness.features.tune.variant_search import VariantSearch
from harness.measure.machine import MachineOptions
from harness.measure.worker.protocol import Sampling
from harness.measure.workers import Progress
from harness.model.codec import DecodeError, decode
from harness.model.conditions import CacheMode
from harness.model.device import Device
from harness.model.run import Run
from harness.store.archive import Archive
from harness.workload.loading import LoadedWorkload

T = TypeVar("T")


class ManyGpus:
    def __init__(
        self,
        loaded: LoadedWorkload,
        cache: CacheMode,
        pool: GpuPool,
        machine: MachineOptions,
        progress: Progress,
    ) -> None:
        """Asks the GPUs for their model, so that a mixed pool is refused before anything is measured."""
        self._loaded, self._cache, self._machine, self.progress = loaded, cache, machine, progress
        self._pool = counted(pool, machine, progress)
        archives = self._gather([RemoteJob("the survey", jobs.survey, None)] * self.width())
        devices, drivers, compilers = zip(
            *(_decoded(tuple[Device, str, str], each) for each in archives), strict=True
        )
        self.device: Device = devices[0]
        for other in devices:
            jobs.check_model(self.device, other)
        # As on one GPU where all agree, so that either way resumes the other's search.
        self.tools = " ".join(sorted({*drivers, *compilers} - {nvrtc.version()}))

    def width(self) -> int:
        return width_of(self._pool)

    def diagnosis(self, searches: Sequence[VariantSearch]) -> Run:
        (archive,) = self._gather([self._job("the diagnosis", jobs.diagnosis, dict.fromkeys(searches, ()))])
        return archive.runs[0]

    def screen(self, round_: Round, save: Callable[[], None]) -> tuple[list[Run], int]:
        proposed = round_.filled(lambda search, count: search.plan.propose(search.trials, (), count))
        batches, seconds_left = dealt(proposed, round_.width), round_.deadline - time.monotonic()
        sent = [
            self._job(f"batch {number}", jobs.batch, batch, brief_sampling(list(batch)), seconds_left)
            for number, batch in enumerate(batches, 1)
        ]
        runs: list[Run] = []
        with contextlib.closing(arrivals(sent, self._pool, self._machine, self.progress)) as archives:
            for index, archive in archives:
                _receive(archive, batches[index])
                runs += archive.runs
                save()
        return runs, max((sum(map(len, batch.values())) for batch in batches), default=0)

    def final(self, finalists: Candidates) -> Run | None:
        (archive,) = self._gather([self._job("the final", jobs.final, finalists)])
        _receive(archive, finalists)
        if not archive.runs:
            return None
        # These two name the folder that the run is saved in, so another machine does not choose them.
        run, now = archive.runs[0], datetime.now(UTC).isoformat(timespec="seconds")
        return replace(run, problem=self._loaded.problem, provenance=replace(run.provenance, created_at=now))

    def _gather(self, sent: Sequence[RemoteJob[T]]) -> list[Archive]:
        return gather(sent, self._pool, self._machine, self.progress)

    def _job(
        self,
        name: str,
        function: Callable[[jobs.TuneOrder, Node], Archive],
        candidates: Candidates,
        sampling: Sampling | None = None,
        seconds_left: float = 0.0,
    ) -> RemoteJob[jobs.TuneOrder]:
        loaded, names = self._loaded, [each for names in candidates.values() for each in names]
        by_name = {search.plan.name: own for search, own in candidates.items()}
        # A copy: a job may be pickled while another's trials come in.
        trials = {search.plan.name: dict(search.trials) for search in candidates}
        order = jobs.TuneOrder(
            loaded.file,
            loaded.problem.size,
            self._cache,
            self.device,
            by_name,
            trials,
            sampling,
            seconds_left,
        )
        # A candidate may name files that no variant does.
        return RemoteJob(name, function, order, lambda: travelling_with(with_candidates(loaded, names)[0]))


def dealt(candidates: Candidates, width: int) -> list[Candidates]:
    """Into even batches. A search's candidates stay together, since each batch also times its incumbents."""
    pairs = [(search, name) for search, names in candidates.items() for name in names]
    batches: list[dict[VariantSearch, list[str]]] = [{} for _ in range(min(width, len(pairs)))]
    for place, (search, name) in enumerate(pairs):
        batches[place * len(batches) // len(pairs)].setdefault(search, []).append(name)
    return list(batches)


def _receive(archive: Archive, candidates: Candidates) -> None:
    trials = {trial.name: trial for trial in _decoded(tuple[Trial, ...], archive)}
    subjects = subjects_of(archive.runs[0]) if archive.runs else {}
    for search, names in candidates.items():
        search.receive(
            {name: trials[name] for name in names if name in trials}, subjects.get(search.plan.name)
        )


def _decoded(kind: type[T], archive: Archive) -> T:
    try:
        return decode(kind, archive.data)
    except DecodeError as error:
        raise MachineError(
            f"A job's answer is damaged ({error}). Install the same kernel-harness on every worker."
        ) from error
