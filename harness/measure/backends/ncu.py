"""Counts kernels under Nsight Compute."""

import contextlib
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.compile.opcodes import features_of
from harness.compile.sources import is_own_source, source_name
from harness.errors import HarnessError
from harness.importers.ncu.container import DamageError, count_kernel_results
from harness.importers.ncu.metrics import EVERY_FEATURE, Feature, collected_names, idle_fields
from harness.importers.ncu.report import ReportReader
from harness.importers.ncu.values import kernel_from
from harness.measure.backends.interface import Counted, Launches
from harness.measure.backends.nsys import output_name
from harness.measure.backends.options import taken
from harness.measure.machine import Machine, MachineOptions
from harness.measure.worker.protocol import PRIMED_FILE, RANGE_PREFIX, Job, Task
from harness.measure.workers import Profiler, WorkerOutput, Workers
from harness.model.conditions import CacheMode
from harness.model.kernel import Kernel
from harness.model.kernel_keys import distinct, keys_of_call
from harness.store.cache import recall, remember
from harness.system.logs import keep_log
from harness.system.tool_failures import NO_KERNELS, tool_failure
from harness.system.tools import Tool, find_tool

REPORT_FILE, EARLY_COPY = "counters.ncu-rep", "counters-so-far"
BETWEEN_START_AND_STOP = ("--profile-from-start=off",)
FIRST_OF_EACH_SHAPE = ("--filter-mode=per-launch-config", "--launch-count=1")
# ncu allocates it for each kernel, 32 MB by default, and samples a long kernel less often so as to fit.
SMALL_SAMPLE_BUFFER = (f"--warp-sampling-buffer-size={4 << 20}",)
# Each counted launch costs about 0.4 s. Past this many repeats of its kernels, a variant is cheaper in a
# process of its own, where ncu can skip them: its filters know names and shapes, but not variants.
MOST_REPEATS = 16
LAST_FEATURES = "features of the last profile"  # a key in the cache


def ncu_arguments(
    ncu: Tool,
    folder: Path,
    cache: CacheMode,
    filters: Sequence[str],
    features: Collection[Feature] = EVERY_FEATURE,
) -> list[str]:
    """Counts the command that follows into `folder / REPORT_FILE`."""
    return [
        str(ncu.path),
        # Left to itself ncu locks the GPU's clocks, and a user's configuration file could too.
        "--config-file",
        "off",
        "--clock-control",
        "none",
        f"--cache-control={'all' if cache is CacheMode.COLD else 'none'}",
        "--nvtx",
        f"--metrics={','.join(collected_names(features))}",
        *filters,
        f"--export={output_name(folder / REPORT_FILE)}",
    ]


def expect_counting(options: MachineOptions, workers: Workers, cache: CacheMode) -> None:
    """Starts ncu before anything is compiled, for code like that of the last profile. A wrong guess costs a start."""
    with contextlib.suppress(HarnessError, OSError):  # the job itself will say why
        features = frozenset(map(Feature, (recall(str, LAST_FEATURES) or "").splitlines()))
        profiler = _job_profiler(find_tool("ncu", options.ncu), cache, features, ())
        workers.expect(Task.COUNT, profiler, torch=features == EVERY_FEATURE)


def _job_profiler(
    ncu: Tool, cache: CacheMode, features: Collection[Feature], filters: Sequence[str]
) -> Profiler:
    return lambda folder: ncu_arguments(
        ncu, folder, cache, [*BETWEEN_START_AND_STOP, *taken(ncu, SMALL_SAMPLE_BUFFER), *filters], features
    )


def is_listed(kernels: Sequence[Kernel]) -> bool:
    """Whether the compiler's SASS has all that they run. An absolute call, such as to printf, leaves it."""
    return all(each.code and each.code.opcodes for each in kernels) and not any(
        opcode.startswith("CALL.ABS") for opcode in _opcodes(kernels)
    )


def possible_features(compiled: Launches) -> frozenset[Feature]:
    kernels = [kernel for own in compiled.values() for kernel in own]
    return features_of(_opcodes(kernels)) if is_listed(kernels) else EVERY_FEATURE


def launches_in(report: Path) -> int:
    """0 while it is absent or half written."""
    with contextlib.suppress(OSError, DamageError, ValueError):
        return count_kernel_results(report) or 0
    return 0


def _opcodes(kernels: Sequence[Kernel]) -> list[str]:
    return [opcode for each in kernels if each.code for opcode in each.code.opcodes]


class NcuReader:
    name = "ncu"

    def __init__(self, machine: Machine, job: Job, compiled: Launches, python: Collection[str]) -> None:
        """`python` has the labels with Python steps. The first ncu starts at once."""
        self._machine, self._job, self._compiled = machine, replace(job, task=Task.COUNT), compiled
        self._python, self._ncu = set(python), machine.ncu()
        self._features = self._possible_features()
        self.version = self._ncu.version()
        for labels, filters in self._groups({label: distinct(own) for label, own in compiled.items()})[:1]:
            self._expect_first(labels, filters)

    def count(self, timed: Launches, counted: Counted) -> None:
        groups = self._groups(timed)
        for _, filters in groups[:1]:
            self._machine.workers.expect_only(Task.COUNT, self._profiler(filters))
        for place, (labels, filters) in enumerate(groups):
            for following in groups[place + 1 : place + 2]:
                self._expect(*following)
            with ReportReader.of_launches(sass=not all(map(self._is_listed, labels))) as reader:
                self._count(labels, self._profiler(filters), reader, timed, counted)

    def _groups(self, kernels: Launches) -> list[tuple[list[str], Sequence[str]]]:
        """The labels and filters of each ncu process."""
        repeats = {label: sum((each.launches or 1) - 1 for each in own) for label, own in kernels.items()}
        together = [label for label in kernels if repeats[label] <= MOST_REPEATS]
        alone = [([label], FIRST_OF_EACH_SHAPE) for label in kernels if label not in together]
        return [(together, ()), *alone] if together else [*alone]

    def _is_listed(self, label: str) -> bool:
        return is_listed(self._compiled[label]) and label not in self._python

    def _possible_features(self) -> frozenset[Feature]:
        return possible_features(self._compiled) if not self._python & set(self._compiled) else EVERY_FEATURE

    def _expect_first(self, labels: Sequence[str], filters: Sequence[str]) -> None:
        workers = self._machine.workers
        remember("\n".join(self._features), LAST_FEATURES)
        workers.expect_only(Task.COUNT, self._profiler(filters))
        if not workers.expected(Task.COUNT, profiled=True):
            self._expect(labels, filters)
        # Python steps are counted once nsys has written its trace, and the GPU is free meanwhile.
        if self._python and not filters:
            workers.prime(self._machine.options.device)

    def _expect(self, labels: Sequence[str], filters: Sequence[str]) -> None:
        self._machine.expect(Task.COUNT, self._profiler(filters), torch=bool(self._python & set(labels)))

    def _profiler(self, filters: Sequence[str]) -> Profiler:
        return _job_profiler(self._ncu, self._job.cache, self._features, filters)

    def _report(self, outcome: WorkerOutput, labels: Sequence[str]) -> tuple[Path | None, int]:
        """With the number of its launches that belong to earlier jobs."""
        # ncu takes a fifth of a second to end, and by then has written each launch that is known to come.
        if not self._python & set(labels) and not outcome.failures():
            with contextlib.suppress(OSError):
                copy = shutil.copyfile(outcome.folder / REPORT_FILE, outcome.folder / EARLY_COPY)
                primed = (outcome.folder / PRIMED_FILE).exists()
                if launches_in(copy) == primed + sum(len(self._compiled[label]) for label in labels):
                    return copy, 0
        return outcome.written(REPORT_FILE), 0

    def _as_timed(self, kernel: Kernel, label: str) -> Kernel:
        return kernel

    def _count(
        self,
        labels: Sequence[str],
        profiler: Profiler,
        reader: ReportReader,
        timed: Launches,
        counted: Counted,
    ) -> None:
        machine, job = self._machine, self._job.only(labels)
        machine.progress("starting ncu")
        outcome = machine.work(job, profiler)
        counted.notes += [
            f"{label} has no counters: it failed under ncu. {why}"
            for label, why in outcome.failures().items()
        ]
        labels = [label for label in labels if label not in outcome.failures()]
        if not labels:
            outcome.completed()
            return
        written, earlier = self._report(outcome, labels)
        if not written:
            raise tool_failure("ncu", outcome.output)
        machine.progress("reading the counters")
        root = Path(job.entries[0].file).parent
        report = reader.launches(
            written,
            lambda file: source_name(Path(file), root) if is_own_source(Path(file), root) else None,
            earlier,
        )
        outcome.completed()
        for label in labels:
            seen = [
                self._as_timed(kernel_from(launch), label)
                for launch in report.launches
                if RANGE_PREFIX + label in launch.ranges
            ]
            for key, kernel in zip(keys_of_call(seen, self._compiled[label]), seen, strict=True):
                # A launch that failed is still in the report, without a duration.
                if kernel.timing:
                    counted.kernels.setdefault((label, key), _with_zeros(kernel, self._features))
        missed = [f"{name} of {label}" for label in labels for name in counted.missed(label, timed)]
        lacking = f"No counters for {', '.join(missed)}"
        if missed and ("==ERROR==" in outcome.output or NO_KERNELS in outcome.output):
            counted.notes.append(str(tool_failure("ncu", outcome.output, f"{lacking}.")))
        elif missed:
            counted.notes.append(
                f"{lacking}: ncu saw no such launch, or gave it no duration. A variant "
                f"must launch the same kernels in every process. {keep_log('ncu', outcome.output)}"
            )


def _with_zeros(kernel: Kernel, features: Collection[Feature]) -> Kernel:
    """ncu was not asked for what the code has no instruction to move."""
    zeros: dict[str, Any] = dict.fromkeys(idle_fields(features), 0.0)
    return replace(kernel, counters=kernel.counters and replace(kernel.counters, **zeros))
