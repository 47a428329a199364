"""Changes the inputs before each timed call, so that no earlier call's work can save a variant any time."""

import functools
import random
from collections.abc import Callable

from harness.measure.worker.bench import LoadedVariant
from harness.measure.worker.buffers import Buffer
from harness.measure.worker.protocol import Job
from harness.measure.worker.verify.guards import typed_view
from harness.model.conditions import CacheMode
from harness.model.verdict import Scrutiny

# Several of BF16's steps. Below 1, so that probabilities stay probabilities.
LEAST_FACTOR = 0.95


def stirring(variant: LoadedVariant, job: Job, chance: random.Random) -> Callable[[], None]:
    """A stretch of each input is cheap to change. Only a change to all of it stops the reuse of single rows."""
    thorough = job.scrutiny is Scrutiny.THOROUGH
    # Scaling would disturb a warm cache, and needs PyTorch, which a worker loads for Python steps.
    wholly = thorough and job.cache is CacheMode.COLD and variant.definition.functions
    changes = []
    for name in variant.loaded.workload.mixable_inputs(any_fill=thorough):
        buffer = variant.buffers[name]
        dtype = buffer.tensor.dtype
        scalable = dtype.is_float and dtype.size_bytes > 1 and not buffer.tensor.domain
        changes.append(functools.partial(_scale, buffer) if wholly and scalable else buffer.stir)

    def stir() -> None:
        for change in changes:
            change(chance)

    return stir


def _scale(buffer: Buffer, chance: random.Random) -> None:
    """Which keeps zeros, signs, order and symmetry."""
    import torch

    declared, now = (
        typed_view(each, buffer.tensor) for each in (buffer.pristine_bytes, buffer.current_bytes)
    )
    torch.mul(declared, chance.uniform(LEAST_FACTOR, 1), out=now)
