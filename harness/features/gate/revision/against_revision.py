"""`harness check --against REF`: both revisions on one GPU, with no stored numbers."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harness.compile.build import Build, build
from harness.distribute.jobs import Node
from harness.distribute.sources import travelling_files
from harness.errors import InputError
from harness.features.gate.checking import CheckCase, CheckOrder, observe
from harness.features.gate.record import CheckRecord, Sides, WorkloadRuns, vanished
from harness.features.gate.request import GateRequest, chosen_files, left_out
from harness.features.gate.revision.base_build import build_base
from harness.features.gate.revision.unchanged import (
    PINS,
    same_demands,
    same_python,
    same_reference,
    same_variant,
)
from harness.features.gate.settings import Settings, load_settings
from harness.features.gate.shards import identity_of
from harness.features.gate.target import WorkloadTarget
from harness.features.gate.verdict.comparison import Terms
from harness.features.gate.verdict.metrics import METRICS
from harness.features.gate.verdict.policy import Omission, Policy
from harness.measure.workers import Progress
from harness.model.conditions import CacheMode
from harness.model.device import Device, Precision
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.problem import Problem
from harness.model.run import Origin, Run, VariantRecord
from harness.system.checkout import Checkout
from harness.system.git import checked_out, commit_of
from harness.system.privacy import public
from harness.workload.finding import WORKLOAD_FILE, is_borrowed, name_of, workloads_under
from harness.workload.loading import LoadedWorkload, load_workload
from harness.workload.tensors import Scratch

# The head's modules are imported once in a process, so what they set is kept for its next load.
_set_by_the_head: dict[str, str] = {}


@dataclass(frozen=True)
class RevisionPlan:
    """A workload against itself in another revision."""

    name: str
    size: str
    file: Path
    base_file: Path  # it may not exist
    checkout: Checkout
    settings: Settings  # those that cover its folder
    base_settings: Settings
    python_is_same: bool
    chosen_variants: int

    def most_comparisons(self) -> int:
        return self.chosen_variants  # only its own job learns which of them changed

    def travelling_files(self) -> Sequence[Path]:
        sides = filter(Path.is_file, (self.file, self.base_file))
        return [
            self.checkout.marker,
            *(file for side in sides for file in travelling_files(side, [self.size])),
        ]

    def at(self, node: Node) -> Self:
        folder, copy = map(node.path_of, (self.checkout.folder, self.checkout.root))
        return replace(
            self,
            file=node.path_of(self.file),
            base_file=node.path_of(self.base_file),
            checkout=replace(self.checkout, folder=folder, copy=copy),
        )

    def cases(
        self, request: GateRequest, settings: Settings, device: Device | None, progress: Progress
    ) -> list[CheckCase]:
        progress("compiling both revisions")
        loaded = _loaded(self.file, request.size)
        head = build(loaded, device or device_of(choose_gpu(request.gpu)), request.variants)
        terms = Terms(
            request.policy_of(loaded, self.settings),
            incomparable_passes=request.passes_incomparable(settings),
        )
        target, base, names = WorkloadTarget(head), None, list(head.launches)
        try:
            earlier = self._base(head, request.variants)
        except InputError as error:
            opening = " ".join(str(error).splitlines()[:2]).replace(f"{self.checkout.folder}/", "")
            earlier, terms = None, replace(terms, no_base=public(opening), had_base=True)
        sides = Sides(None, target.static_run(), terms)
        if earlier:
            answer = self.python_is_same or same_reference(earlier.loaded, loaded)
            base = WorkloadTarget(earlier, own_reference=not answer)
            same = [name for name in names if same_variant(earlier, head, name, self.python_is_same)]
            right = [name for name in same if answer and same_demands(earlier.loaded, loaded, name)]
            before = self._base_policy(earlier.loaded)
            due = [
                each.name
                for each in head.variants
                if _has_new_budget(each, earlier, before, head, terms.policy)
            ]
            names = [name for name in names if name not in right or name in due]
            terms = replace(
                terms,
                base_policy=before,
                lost_sizes=tuple(size for size in earlier.loaded.sizes if size not in loaded.sizes),
                python=tuple(name for name in head.launches if loaded.workload.variants[name].functions),
                unproved=tuple(name for name in head.launches if name not in same),
                unverified=tuple(name for name in same if name not in right),
                unchanged=() if request.static else tuple(name for name in right if name not in due),
            )
            sides = Sides(base.static_run(), sides.head, terms)
        cache = request.cache or CacheMode.COLD
        return [CheckCase(target, sides, names, len(names), cache, self.checkout.commit, base)]

    def _base(self, head: Build, variants: Sequence[str]) -> Build | None:
        """None where it is new. Raises `InputError` with the reason why it cannot be compared."""
        problem = head.loaded.problem
        if not self.base_file.is_file():
            return None
        try:
            earlier = _loaded(self.base_file.resolve(), problem.size)
            # A workload at the repository's root would be named after the temporary folder.
            earlier = replace(earlier, problem=replace(earlier.problem, name=problem.name))
            obstacle, names = _other_data(earlier, head.loaded), _chosen(earlier, variants)
            # Where those chosen are all new, others may have been renamed to them, and then have vanished.
            names = names or [
                name for name in earlier.workload.variants if name not in head.loaded.workload.variants
            ]
            if not obstacle:
                return build_base(earlier, head.device, names, self.checkout) if names else None
        except InputError as error:
            raise InputError(f"the base does not build: {error}") from None
        raise InputError(obstacle)

    def _base_policy(self, earlier: LoadedWorkload) -> Policy:
        with contextlib.suppress(InputError):
            return self.base_settings.policy_of(earlier)
        return Policy()


def revision_record(request: GateRequest, reference: str, progress: Progress) -> CheckRecord:
    settings = load_settings()
    files = chosen_files(request, settings, ())
    for name in (name_of(file) for file in files if is_borrowed(file)):
        raise InputError(
            f"--against: this project has no workload {name!r}, and the bundled one is in none of its revisions. "
            "Restore it, or stop naming it."
        )
    workloads = [_loaded(file, request.size) for file in files]
    with checked_out(reference, files[0].parent) as (checkout, changed):
        plans = [_plan(loaded, checkout, changed, request) for loaded in workloads]
        covering = {plan.file: plan.settings for plan in plans}
        above = {
            folder for path in changed for folder in path.parents if folder.is_relative_to(checkout.root)
        }
        touched = filter(Path.is_file, (folder / WORKLOAD_FILE for folder in above))
        omissions = [*left_out(request, covering, touched), *_other_sizes(workloads, request)]
        omissions += [
            Omission(f"the change to {path.relative_to(checkout.root)}", "both sides use what is installed")
            for path in changed
            if PINS.fullmatch(path.name)
        ]
        if not request.workloads:
            settings.check_variants(name for loaded in workloads for name in loaded.workload.variants)
        runs = observe(CheckOrder(plans, request, settings, skips_unchanged=True), progress)
        device = runs[0].whole.head.device if runs else device_of(choose_gpu(request.gpu))
        # A workload that is named and new may be an old one under another name.
        if request.leads and not (request.workloads and all(plan.base_file.is_file() for plan in plans)):
            runs += _removed(checkout, changed, device, request)
        policies = [
            request.policy_of(loaded, plan.settings) for plan, loaded in zip(plans, workloads, strict=True)
        ]
        # The head's commit stands for all that its workloads import and read.
        head = (commit_of(checkout.root) or "").removesuffix("-dirty") if request.shard else None
        base = [checkout.commit, head, [plan.python_is_same for plan in plans]]
    ran = request.static or any(each.remeasured for each in runs)
    quiet = runs and not ran and all(each.whole.base and each.whole.head.variants for each in runs)
    return CheckRecord(
        tuple(runs),
        f"{reference} ({checkout.commit})",
        request.passes_inconclusive(settings),
        (f"Nothing changed for the {device.name}, so nothing was run.",) if quiet else (),
        identity_of(workloads, base, request, settings, policies),
        tuple(omissions),
    )


def _loaded(file: Path, size: str | None = None) -> LoadedWorkload:
    """What one revision puts into the environment must not reach the other. Its worker sets it again."""
    before, own = dict(os.environ), {} if Checkout.holding(file) else _set_by_the_head
    os.environ.update(own)
    try:
        return load_workload(file, size)
    finally:
        own.update(os.environ.items() - before.items())
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _plan(
    loaded: LoadedWorkload, checkout: Checkout, changed: Sequence[Path], request: GateRequest
) -> RevisionPlan:
    base_file = checkout.path_of(loaded.file)
    return RevisionPlan(
        loaded.problem.name,
        loaded.problem.size,
        loaded.file,
        base_file,
        checkout,
        load_settings(loaded.folder),
        _base_settings(checkout, base_file.parent),
        same_python(loaded, checkout, changed),
        len(_chosen(loaded, request.variants)) * len(request.sizes),
    )


def _base_settings(checkout: Checkout, *folders: Path) -> Settings:
    with contextlib.suppress(InputError), checkout.entered():
        return load_settings(*folders)
    return Settings()


def _has_new_budget(variant: VariantRecord, base: Build, before: Policy, head: Build, now: Policy) -> bool:
    """One that only a run can check, and that the base was not held to in the same form."""
    old = next((each for each in base.variants if each.name == variant.name), variant)
    stated = [
        (replace(side.loaded.problem, description=""), each.precision)
        for side, each in ((base, old), (head, variant))
    ]
    python = bool(head.loaded.workload.variants[variant.name].functions)
    return any(
        (python or not METRICS[key].static)
        and (before.limits_of(old).get(key) != limits or (key == "roof_fraction" and stated[0] != stated[1]))
        for key, limits in now.limits_of(variant).items()
    )


def _chosen(loaded: LoadedWorkload, wanted: Sequence[str]) -> list[str]:
    return [name for name in loaded.workload.variants if not wanted or name in wanted]


def _other_sizes(workloads: Sequence[LoadedWorkload], request: GateRequest) -> Iterator[Omission]:
    for loaded in workloads:
        for size in (size for size in loaded.sizes if size not in (loaded.problem.size, *request.weights)):
            yield Omission(
                f"{loaded.problem.name} at {size}", "a check takes one size, or those that --size gives"
            )


def _other_data(base: LoadedWorkload, head: LoadedWorkload) -> str | None:
    """Both revisions run on the same buffers, so they must agree on the data."""
    if base.problem.parameters != head.problem.parameters:
        return f"another size: {dict(base.problem.parameters)} and {dict(head.problem.parameters)}"
    old, new = base.workload, head.workload
    shared = [
        name for name in old.tensors.keys() & new.tensors.keys() if not isinstance(new.tensors[name], Scratch)
    ]
    other = [name for name in shared if old.tensors[name].layout != new.tensors[name].layout]
    other += old.outputs.keys() ^ new.outputs.keys()
    return f"its tensors changed: {', '.join(sorted(other))}" if other else None


def _removed(
    checkout: Checkout, changed: Sequence[Path], device: Device, request: GateRequest
) -> Iterator[WorkloadRuns]:
    """The workloads that the same check would have covered in the base."""
    listed = [Path(name) for name in _base_settings(checkout).workloads if Path(name).is_absolute()]
    files = [path / WORKLOAD_FILE if path.is_dir() else path for path in listed]
    files = files or workloads_under(checkout.moved(Path.cwd()) / "kernels")
    if request.workloads:
        files = [checkout.path_of(path) for path in changed if path.name == WORKLOAD_FILE]
    for file in (file for file in files if file.is_relative_to(checkout.folder) and file.is_file()):
        own = checkout.root / file.relative_to(checkout.folder)
        # A link may now lead to another workload.
        if not own.exists() or checkout.moved(own) != checkout.moved(file.resolve()):
            try:
                yield vanished(build_base(_loaded(file), device, (), checkout).static_run())
            except InputError:
                named = VariantRecord(os.path.relpath(own.parent))
                yield vanished(Run(Origin.STATIC, device, problem=_unknown(file), variants=(named,)))


def _unknown(file: Path) -> Problem:
    """Stands for a workload that no longer loads, as it may not without the files that git ignores."""
    return Problem(name_of(file), "", {}, 0, 0, Precision.FP32)
