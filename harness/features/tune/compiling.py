"""Compiles candidates side by side, and drops those that the GPU need not see."""

import contextlib
import copy
import hashlib
import itertools
import math
import os
import time
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from dataclasses import replace
from typing import TypeVar

from harness.compile.build import Build, build, units_of
from harness.compile.unit import compile_unit
from harness.errors import InputError
from harness.features.tune.trial import Trial, TrialStatus
from harness.model.device import Device
from harness.model.hardware.occupancy import launch_obstacles
from harness.workload.candidates import variant_named
from harness.workload.loading import LoadedWorkload
from harness.workload.variants import Variant

T = TypeVar("T")
# Those that are slow to compile mostly spill, and one of them can take as long as a whole batch.
PROMPT_SHARE = 0.75


def with_variants(loaded: LoadedWorkload, variants: Iterable[tuple[str, Variant]]) -> LoadedWorkload:
    workload = copy.copy(loaded.workload)
    workload.variants = workload.variants | dict(variants)
    return replace(loaded, workload=workload)


def with_candidates(
    loaded: LoadedWorkload, names: Sequence[str]
) -> tuple[LoadedWorkload, dict[str, InputError]]:
    """With the error of each that the workload's Python cannot make."""
    refused: dict[str, InputError] = {}
    for name in names:
        try:
            loaded = with_variants(loaded, [(name, variant_named(loaded, name))])
        except InputError as error:
            refused[name] = error
    return loaded, refused


def built(
    loaded: LoadedWorkload, device: Device, names: Sequence[str], *, listed: bool = True, patient: bool = True
) -> Generator[tuple[str, Build | InputError], None, None]:
    """In order. Closing it cancels the compiles that have not started.

    Each is compiled apart from the others, so that a template which does not compile costs only itself. Unless
    `patient`, the few that take far longer than the rest are left out.
    """
    loaded, refused = with_candidates(loaded, names)
    units = {name: units_of(loaded, device, name) for name in names if name not in refused}
    with contextlib.ExitStack() as stack:
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        stack.callback(pool.shutdown, wait=patient, cancel_futures=True)
        distinct = dict.fromkeys(unit for own in units.values() for unit in own)
        modules = {unit: pool.submit(compile_unit, unit, listed=listed) for unit in distinct}
        late = set() if patient else stragglers(list(modules.values()))
        for name in names:
            if any(modules[unit] in late for unit in units.get(name, ())):
                continue
            try:
                one = refused.get(name) or build(loaded, device, [name], lambda unit: modules[unit].result())
            except InputError as error:
                one = error
            yield name, one


def stragglers(compiles: Sequence[Future[T]]) -> set[Future[T]]:
    """Waits for most of them, and then a little for the rest."""
    started = time.monotonic()
    for _ in itertools.islice(as_completed(compiles), math.ceil(PROMPT_SHARE * len(compiles))):
        pass
    return wait(compiles, (1 - PROMPT_SHARE) * (time.monotonic() - started)).not_done


def identity_of(one: Build) -> str:
    (variant,) = one.variants
    # A fingerprint knows a Python step's source, and not the values that a space gave it.
    own = variant.name if one.loaded.workload.variants[variant.name].functions else ""
    return digest((variant.fingerprint, own))


def digest(parts: object) -> str:
    """64 bits, too many for two candidates or searches to meet by chance."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def dropped(name: str, one: Build | InputError, known: Mapping[str, str]) -> Trial | None:
    """None for a candidate that is worth the GPU's time. `known` has a name for each identity so far."""
    if isinstance(one, InputError):
        return Trial(name, TrialStatus.UNBUILT, reason=str(one))
    if skipped := one.variants[0].skipped:
        return Trial(name, TrialStatus.UNLAUNCHABLE, reason=f"It {skipped}.")
    if obstacles := [why for kernel in one.kernels(name) for why in launch_obstacles(kernel, one.device)]:
        return Trial(name, TrialStatus.UNLAUNCHABLE, reason=" ".join(obstacles))
    if twin := known.get(identity_of(one)):
        return identical(name, twin)
    return None


def identical(name: str, twin: str) -> Trial:
    return Trial(
        name, TrialStatus.IDENTICAL, reason=f"Its machine code and launch are those of {twin}.", twin=twin
    )


def merged(builds: Sequence[Build]) -> Build:
    """As one build, so that they give one run."""
    variants = (pair for each in builds for pair in each.loaded.workload.variants.items())
    return Build(
        with_variants(builds[0].loaded, variants),
        builds[0].device,
        tuple(variant for each in builds for variant in each.variants),
        {name: launches for each in builds for name, launches in each.launches.items()},
    )
