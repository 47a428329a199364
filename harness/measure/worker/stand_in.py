"""The reference of a workload that has none: its first variant, on buffers of its own."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import InputError
from harness.measure.worker import driver
from harness.measure.worker.gpu import open_gpu
from harness.measure.worker.protocol import STAND_IN_FILE, Job, VariantEntry
from harness.measure.worker.verify.guards import typed_view
from harness.model.codec import decode
from harness.workload.loading import LoadedWorkload

if TYPE_CHECKING:
    import torch

    from harness.measure.worker.bench import LoadedVariant


class StandIn:
    def __init__(self, make_variant: Callable[[], "LoadedVariant"]) -> None:
        self._variant = functools.cache(make_variant)  # only the jobs that verify need it

    def __call__(self, /, **given: Any) -> dict[str, "torch.Tensor"]:
        """`given` has every input."""
        from harness.measure.worker.verify.inputs import write
        from harness.measure.worker.verify.reference import returned_outputs

        variant, views = self._variant(), {}
        for name, buffer in variant.buffers.items():
            view = views[name] = typed_view(buffer.current_bytes.zero_(), buffer.tensor)
            if name in given:
                if given[name].dtype != view.dtype:
                    raise InputError(f"The first variant takes {name!r} only as {buffer.tensor.dtype.name}.")
                write(view, given[name])
            elif isinstance(buffer.tensor.fill, int | float):
                view.fill_(buffer.tensor.fill)
        driver.synchronize()
        workload = variant.loaded.workload
        returned = returned_outputs(workload, variant.definition, variant())
        driver.synchronize()
        return {name: returned.get(name, views[name]).clone() for name in workload.outputs}


def _kept_files(job: Job) -> list[Path]:
    return list(Path(job.inputs).glob(STAND_IN_FILE)) if job.inputs else []


def stand_in_entry(job: Job, loaded: LoadedWorkload) -> VariantEntry:
    name = loaded.workload.stand_in or ""
    kept = [decode(VariantEntry, json.loads(file.read_bytes())) for file in _kept_files(job)]
    for entry in (*kept, *job.entries):
        if (entry.file, entry.size, entry.variant) == (str(loaded.file), loaded.problem.size, name):
            return entry
    # A job need not hold the first variant, as under --variant.
    from harness.compile.build import build
    from harness.measure.measurement import entry_of

    built = build(loaded, open_gpu(job.ordinal).device, [name]).runnable()
    return entry_of(built, name, name, Path(job.inputs), ())
