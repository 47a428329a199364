"""Counts kernels under one long-lived ncu, whose report is read while it runs."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.importers.ncu.metrics import EVERY_FEATURE, Feature
from harness.measure.backends.activity import looks_of
from harness.measure.backends.interface import Counted, Launches
from harness.measure.backends.ncu import REPORT_FILE, NcuReader, is_listed, launches_in, possible_features
from harness.measure.machine import Machine
from harness.measure.resident.workers import ResidentProcess, ResidentWorkers
from harness.measure.worker.protocol import Job, Task
from harness.measure.workers import WorkerOutput
from harness.model.kernel import Kernel
from harness.model.kernel_keys import key_of

# The report only grows, and is opened whole each time. After this many launches a new ncu takes over.
MOST_LAUNCHES = 50
WRITING_SECONDS, POLL_SECONDS = 1.0, 0.005  # ncu writes a launch's results a moment after its end


@dataclass(frozen=True)
class Expected:
    """What the code of an edit is taken to be like, so that ncu need not wait for its SASS, nor start again."""

    features: frozenset[Feature] = frozenset()  # of all code so far
    listed: bool = True  # whether the compiler's SASS has all that it runs

    def after(self, compiled: Launches, python: Collection[str]) -> "Expected":
        listed = not python and all(map(is_listed, compiled.values()))
        return Expected(self.features | possible_features(compiled) if listed else EVERY_FEATURE, listed)


class ResidentNcuReader(NcuReader):
    def __init__(
        self,
        machine: Machine,
        workers: ResidentWorkers,
        job: Job,
        compiled: Launches,
        python: Collection[str],
        expected: Expected,
    ) -> None:
        self._workers, self._expected = workers, expected
        self._timed: Launches = {}
        super().__init__(machine, job, compiled, python)

    def count(self, timed: Launches, counted: Counted) -> None:
        self._timed, before = timed, self._resident()
        self._earlier = {before.folder: _launches_in(before.folder)}
        super().count(timed, counted)
        if _launches_in(self._resident().folder) > MOST_LAUNCHES:
            self._workers.retire(Task.COUNT)
            self._resident()

    def _is_listed(self, label: str) -> bool:
        return self._expected.listed

    def _possible_features(self) -> frozenset[Feature]:
        return self._expected.features

    def _resident(self) -> ResidentProcess:
        return self._workers.keep(Task.COUNT, self._profiler(()), torch=bool(self._python))

    def _expect_first(self, labels: Sequence[str], filters: Sequence[str]) -> None:
        self._expect(labels, filters)

    def _expect(self, labels: Sequence[str], filters: Sequence[str]) -> None:
        """ncu's filters count launches from its start, so a job that needs them has an ncu of its own."""
        if filters:
            super()._expect(labels, filters)
        else:
            self._resident()

    def _report(self, outcome: WorkerOutput, labels: Sequence[str]) -> tuple[Path | None, int]:
        if outcome.folder != self._resident().folder:
            return outcome.written(REPORT_FILE), self._earlier.get(outcome.folder, 0)
        earlier, deadline = self._earlier.get(outcome.folder, 0), time.monotonic() + WRITING_SECONDS
        awaited = earlier + sum(kernel.launches or 1 for label in labels for kernel in self._timed[label])
        while _launches_in(outcome.folder) < awaited and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        # Results that came later would be taken for the next job's.
        if _launches_in(outcome.folder) != awaited:
            self._workers.retire(Task.COUNT, wait=True)
        return outcome.written(REPORT_FILE), earlier

    def _as_timed(self, kernel: Kernel, label: str) -> Kernel:
        """The timer knew a Python step's kernels by their looks alone."""
        if key_of(kernel) in {replace(key_of(each), digest=None) for each in self._compiled[label]}:
            return kernel
        for timed in self._timed[label]:
            if looks_of(timed) == looks_of(kernel):
                resources = replace(kernel.resources, shared_bytes=timed.resources.shared_bytes)
                return replace(kernel, symbol=timed.symbol, shape=timed.shape, resources=resources)
        return kernel


def _launches_in(folder: Path) -> int:
    return launches_in(folder / REPORT_FILE)
