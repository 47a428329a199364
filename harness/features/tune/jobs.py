"""The steps of a search as jobs. Each compiles its own incumbents, and measures them beside its candidates."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.compile.compilers import nvrtc
from harness.distribute.jobs import Node
from harness.errors import InputError
from harness.features.tune import measuring
from harness.features.tune.search.plan import SearchPlan, Strategy
from harness.features.tune.trial import Trial
from harness.features.tune.variant_search import searches_of
from harness.importers.ncu.run import describe, same_model
from harness.measure.machine import Machine, open_machine
from harness.measure.worker.protocol import Sampling
from harness.model.codec import encode
from harness.model.conditions import CacheMode
from harness.model.device import Device
from harness.model.run import Run
from harness.store.archive import Archive
from harness.workload.loading import load_workload


@dataclass(frozen=True)
class TuneOrder:
    file: Path
    size: str
    cache: CacheMode
    device: Device  # the model that the search is for
    # Both by incumbent. The trials so far tell a job which machine code is not new.
    candidates: Mapping[str, Sequence[str]]
    trials: Mapping[str, Mapping[str, Trial]]
    # For a batch.
    sampling: Sampling | None
    seconds_left: float  # not a deadline, since machines share no clock


def survey(_: None, node: Node) -> Archive:
    with open_machine(node.machine, node.progress) as machine:
        return Archive(data=encode((machine.gpu.device, machine.gpu.driver, nvrtc.version())))


def diagnosis(order: TuneOrder, node: Node) -> Archive:
    with _opened(order, node) as (machine, candidates):
        return _archive(measuring.diagnosis(machine, list(candidates), order.cache), candidates, node)


def batch(order: TuneOrder, node: Node) -> Archive:
    deadline = time.monotonic() + order.seconds_left
    with _opened(order, node) as (machine, candidates):
        problem = next(iter(candidates)).build.loaded.problem
        run = measuring.batch(
            machine, problem, lambda: measuring.admitted(candidates, deadline), order.cache, order.sampling
        )
        return _archive(run, candidates, node)


def final(order: TuneOrder, node: Node) -> Archive:
    with _opened(order, node) as (machine, candidates):
        return _archive(measuring.final(machine, candidates, order.cache), candidates, node)


def check_model(first: Device, other: Device) -> None:
    # Slices of one card differ only in their SMs.
    if not same_model(first, other) or first.sm_count != other.sm_count:
        models = " and ".join(f"{describe(each)} ({each.sm_count} SMs)" for each in (first, other))
        raise InputError(
            f"Speedups on different GPU models cannot be ranked together, and this search met {models}. "
            "Give --devices the GPUs of one model, or --scheduler a cluster whose GPU workers have one model."
        )


@contextlib.contextmanager
def _opened(order: TuneOrder, node: Node) -> Iterator[tuple[Machine, measuring.Candidates]]:
    loaded = load_workload(node.path_of(order.file), order.size)
    # Empty, since the sender chooses the candidates.
    plans = {
        name: SearchPlan(name, loaded.workload.variants[name], Strategy.EXHAUSTIVE)
        for name in loaded.variant_names(list(order.candidates))
    }
    with open_machine(node.machine, node.progress, timing=True) as machine:
        check_model(order.device, machine.gpu.device)  # a worker may have joined since the survey
        machine.progress("compiling")
        searches, _ = searches_of(loaded, machine.gpu.device, plans)
        for search in searches:
            search.trials = dict(order.trials[search.plan.name])
        yield machine, {search: order.candidates[search.plan.name] for search in searches}


def _archive(run: Run | None, candidates: measuring.Candidates, node: Node) -> Archive:
    trials = [
        each.trials[name] for each, names in candidates.items() for name in names if name in each.trials
    ]
    # A reason names the user's files, and not their copies.
    copies = str(node.root).rstrip("/")
    trials = [replace(each, reason=each.reason and each.reason.replace(copies, "")) for each in trials]
    return Archive((run,) if run else (), encode(trials))
