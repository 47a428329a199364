"""`harness check`: measure again, and hold the result against the stored baselines."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harness.compile.build import build
from harness.compile.fingerprint import fingerprinted_files
from harness.distribute.jobs import Node
from harness.distribute.sources import travelling_files
from harness.errors import InputError
from harness.features.gate.baseline_file import Baseline, load_baselines
from harness.features.gate.checking import CheckCase, CheckOrder, observe
from harness.features.gate.record import CheckRecord, Sides, vanished
from harness.features.gate.request import (
    GateRequest,
    chosen_files,
    exists,
    left_out,
    stored_name,
    workload_of,
)
from harness.features.gate.revision.unchanged import python_files
from harness.features.gate.settings import Settings, load_settings
from harness.features.gate.shards import identity_of
from harness.features.gate.target import WorkloadTarget
from harness.features.gate.verdict.comparison import Terms
from harness.features.gate.verdict.policy import Omission
from harness.features.gate.verdict.times import mismatch
from harness.measure.workers import Progress
from harness.model.conditions import CacheMode
from harness.model.device import Device
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.run import Origin, Provenance, Run
from harness.workload.finding import find_workload
from harness.workload.loading import LoadedWorkload, load_workload


@dataclass(frozen=True)
class BaselinePlan:
    """A workload against its own baselines."""

    file: Path
    baselines: Sequence[Baseline]
    sizes: Sequence[str]
    settings: Settings  # those that cover its folder

    @property
    def name(self) -> str:
        return self.baselines[0].workload

    def most_comparisons(self) -> int:
        by_model = Counter(each.run.device.name for each in self.baselines for _ in each.run.variants)
        return max(by_model.values(), default=0)

    def travelling_files(self) -> Sequence[Path]:
        return travelling_files(self.file, self.sizes)

    def at(self, node: Node) -> Self:
        return replace(self, file=node.path_of(self.file))

    def cases(
        self, request: GateRequest, settings: Settings, device: Device | None, progress: Progress
    ) -> list[CheckCase]:
        progress(f"compiling {self.name}")
        chosen = self._nearest(request, device) if device else self._for_the_compiler(request)
        return [_case(self.file, each, device, request, self.settings) for each in chosen]

    def _for_the_compiler(self, request: GateRequest) -> list[Baseline]:
        # One for each GPU and size. A static baseline was made for this very check, so it comes last and stays.
        sized = _of_size(self.file, self.baselines, request)
        ordered = sorted(sized, key=lambda each: each.run.origin is Origin.STATIC)
        return list({(each.run.device.name, each.size): each for each in ordered}.values())

    def _nearest(self, request: GateRequest, device: Device) -> list[Baseline]:
        """Where no baseline fits, the nearest one stands in, and comes out as incomparable with its reason."""
        sized = _of_size(self.file, _of_model(self.baselines, device) or self.baselines[:1], request)
        return [each for each in sized if request.cache in (None, each.run.provenance.cache)] or sized[:1]


def baseline_record(request: GateRequest, progress: Progress) -> CheckRecord:
    settings, stored = load_settings(), load_baselines(request.baselines)
    if not stored:
        raise InputError(
            f"There is no baseline in {request.baselines}. Run `{_record_command(request)}` and commit it."
        )
    everything = not request.workloads and not settings.workloads
    lost = [each for each in stored if not exists(each)]
    present = [each.workload for each in stored if each not in lost]
    files = chosen_files(request, settings, present) if present or not everything else []
    # By its name, a deleted workload leads to the bundled one.
    gone = [each for each in lost if everything or each.workload in map(stored_name, files)]
    plans = [
        _plan(file, stored, request)
        for file in files
        if all(each.workload != stored_name(file) for each in gone)
    ]
    others = [] if request.workloads else map(find_workload, present)
    covering = {plan.file: plan.settings for plan in plans}
    omissions = list(left_out(request, covering, others, [each.name for each in stored]))
    omissions += [
        Omission(name, "it is gone, and no longer listed in `workloads`")
        for name in dict.fromkeys(
            each.workload for each in lost if each not in gone and not request.workloads
        )
    ]
    runs = observe(CheckOrder(plans, request, settings), progress)
    runs += [vanished(each.run) for each in gone if request.leads]
    # No one job has seen all the workloads.
    workloads = list(_workloads(plans)) if request.divided else []
    if workloads and not request.workloads:
        settings.check_variants(name for loaded in workloads for name in loaded.workload.variants)
    policies = [request.policy_of(loaded, covering[loaded.file]) for loaded in workloads]
    identity = identity_of(workloads, [plan.baselines for plan in plans], request, settings, policies)
    passes = request.passes_inconclusive(settings)
    return CheckRecord(tuple(runs), "the baselines", passes, (), identity, tuple(omissions))


def _workloads(plans: Sequence[BaselinePlan]) -> Iterator[LoadedWorkload]:
    for plan in plans:
        for size in plan.sizes:
            # A size that is gone may be another GPU's. Where it matters, its job says so.
            with contextlib.suppress(InputError):
                yield load_workload(plan.file, size)


def _plan(file: Path, stored: Sequence[Baseline], request: GateRequest) -> BaselinePlan:
    own = [each for each in stored if each.workload == stored_name(file)]
    wanted = "baseline"
    if not request.static:
        own, wanted = [each for each in own if each.run.origin is not Origin.STATIC], "measured baseline"
    elif request.gpu:
        device = device_of(choose_gpu(request.gpu))
        own, wanted = _of_model(own, device), f"baseline for the {device.name}"
    if not own:
        name = stored_name(file)
        raise InputError(f"{name} has no {wanted}. Run `{_record_command(request)} {name}`.")
    sizes = [request.size] if request.size else sorted({each.size for each in own})
    return BaselinePlan(file, own, sizes, load_settings(file.parent))


def _record_command(request: GateRequest) -> str:
    if not request.static:
        return "harness baseline"
    return f"harness baseline --static --gpu {request.gpu}" if request.gpu else "harness baseline --static"


def _of_model(own: Sequence[Baseline], device: Device) -> list[Baseline]:
    return [each for each in own if not mismatch(each.run, Run(Origin.MEASURED, device))]


def _of_size(file: Path, own: Sequence[Baseline], request: GateRequest) -> list[Baseline]:
    if request.size is None:
        return list(own)
    size = load_workload(file, request.size).problem.size
    return [each for each in own if each.size == size] or list(own[:1])


def _case(
    file: Path, baseline: Baseline, device: Device | None, request: GateRequest, settings: Settings
) -> CheckCase:
    loaded = (
        load_workload(file, request.size) if request.size else workload_of(baseline, file, request.baselines)
    )
    base = baseline.run.with_variants(request.variants) if request.variants else baseline.run
    cache = request.cache or base.provenance.cache or CacheMode.COLD
    built = build(loaded, device or base.device, request.variants)
    target = WorkloadTarget(built)
    head = replace(target.static_run(), provenance=Provenance(cache=cache)) if device else target.static_run()
    names = [each.name for each in built.variants] if built.launches and not mismatch(base, head) else []
    # A fingerprint vouches for Python that stays within the files that it covers.
    files = python_files(loaded)
    vouched = files is not None and files <= fingerprinted_files(loaded)
    python = tuple(name for name in built.launches if loaded.workload.variants[name].functions)
    terms = Terms(
        request.policy_of(loaded, settings),
        no_base="it has no baseline",
        record_command=_record_command(request),
        unproved=() if vouched else python,
        python=python,
    )
    return CheckCase(target, Sides(base, head, terms), names, len(built.launches), cache)
