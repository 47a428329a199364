"""Sets of inputs for one problem, each with the reference's results."""

import ast
import contextlib
import functools
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch

from harness.measure.worker.bench import LoadedVariant
from harness.measure.worker.buffers import Buffer
from harness.measure.worker.verify import inputs
from harness.measure.worker.verify.guards import typed_view
from harness.measure.worker.verify.kept import Kept
from harness.measure.worker.verify.process_state import ProcessState
from harness.measure.worker.verify.reference import expected_outputs
from harness.measure.worker.visibility import seeing
from harness.workload.loading import user_code
from harness.workload.tensors import Filled, Tensor

Tensors = Mapping[str, torch.Tensor]
# Few enough that a cache which looks at a sample of the input takes it for the same.
TOUCHED_ELEMENTS = 8


class Sealed:
    """Results as inverted bytes, so that a variant which searches memory for them finds none."""

    def __init__(self, results: Tensors) -> None:
        self._forms = {name: (value.dtype, value.shape) for name, value in results.items()}
        self.inverted = {name: ~value.reshape(-1).view(torch.uint8) for name, value in results.items()}

    @contextlib.contextmanager
    def opened(self) -> Iterator[Tensors]:
        try:
            yield {
                name: self.inverted[name].bitwise_not_().view(dtype).view(shape)
                for name, (dtype, shape) in self._forms.items()
            }
        finally:
            for data in self.inverted.values():
                data.bitwise_not_()


@dataclass(frozen=True, eq=False)
class Case:
    changed: Tensors  # whole allocations, as bytes, of the inputs that are not the declared ones
    expected: Sealed


class Cases:
    """Fills the buffers that are not yet `written`, and runs the reference on them."""

    kept: ClassVar[Kept[tuple[Sealed, float]] | None] = None  # with the seconds that each took

    def __init__(self, first: LoadedVariant, state: ProcessState, written: set[Buffer]) -> None:
        self.loaded, self.workload, self.buffers = first.loaded, first.loaded.workload, first.buffers
        self.state, self.reference_seconds = state, 0.0
        self.device = next(iter(self.buffers.values())).pristine_bytes.device
        fresh = fill(first, state, written)
        self.declared = self.case({})
        with self.declared.expected.opened() as expected:
            poison(fresh, expected)

    @property
    def size_bytes(self) -> int:
        return sum(tensor.storage_bytes for tensor in self.workload.tensors.values())

    def values(self, changed: Tensors) -> dict[str, torch.Tensor]:
        return {
            name: typed_view(changed.get(name, buffer.pristine_bytes), buffer.tensor)
            for name, buffer in self.buffers.items()
            if isinstance(buffer.tensor, Filled)
        }

    def reference(self, values: Tensors, *, rounded: bool = True) -> Tensors:
        started = time.monotonic()
        with seeing(None), user_code(self.loaded.file, self.loaded.modules), self.state.original():
            results = expected_outputs(self.workload, values, self.device, rounded=rounded)
        self.reference_seconds = time.monotonic() - started
        return results

    def case(self, changed: Tensors) -> Case:
        def make() -> tuple[Sealed, float]:
            results = self.reference(self.values(changed))
            with self.state.original():
                return Sealed(results), self.reference_seconds

        # A variant that stands in for the reference can change while the Python stays.
        if self.kept is None or self.workload.stand_in:
            return Case(changed, make()[0])
        # It brings the compiler, which other workers do without.
        from harness.compile.fingerprint import python_trees

        code = repr([*map(ast.dump, python_trees(self.loaded)), self.loaded.problem.parameters])
        given = (changed.get(name, self.buffers[name].pristine_bytes) for name in self.values(changed))
        expected, self.reference_seconds = self.kept.results(code, given, make)
        return Case(changed, expected)

    @functools.cached_property
    def redrawn(self) -> Tensors:
        """The inputs that another seed changes."""
        changed: dict[str, torch.Tensor] = {}
        free = frozenset().union(*self.workload.input_groups())
        with seeing(None), user_code(self.loaded.file, self.loaded.modules), self.state.original():
            for name, buffer in self.buffers.items():
                if name in free:
                    data, seed = buffer.pristine_bytes.clone(), inputs.seed_for(name, self.workload.seed + 1)
                    known = self.values(changed) | self.workload.numbers
                    inputs.write_values(data, name, buffer.tensor, seed, self.loaded.folder, known)
                    if not torch.equal(data.view(torch.int32), buffer.pristine_bytes.view(torch.int32)):
                        changed[name] = data
        return changed

    @functools.cached_property
    def changing(self) -> frozenset[str]:
        return frozenset(self.redrawn)

    def release(self) -> None:
        """Frees the other seed's inputs."""
        vars(self).pop("redrawn", None)

    def reseeded(self, names: frozenset[str]) -> Case:
        return self.case({name: data for name, data in self.redrawn.items() if name in names})

    def touched(self, names: frozenset[str], *, any_fill: bool) -> Case | None:
        """The declared inputs but for a few elements. None where no input allows that."""
        changed, chance = {}, random.Random(self.workload.seed)
        for name in self.workload.mixable_inputs(any_fill=any_fill):
            if name in names and name in self.redrawn:
                tensor = self.buffers[name].tensor
                changed[name] = self.buffers[name].pristine_bytes.clone()
                own, other = (stored(data[name], tensor) for data in (changed, self.redrawn))
                for place in (chance.randrange(len(own)) for _ in range(TOUCHED_ELEMENTS)):
                    own[place] = other[place]
                if callable(tensor.fill):
                    inputs.keep_structure(typed_view(changed[name], tensor), self.values({})[name])
        return self.case(changed) if changed else None


def stored(allocation: torch.Tensor, tensor: Tensor) -> torch.Tensor:
    """The bits of a tensor without gaps, in the order of memory."""
    return inputs.bits(typed_view(allocation, tensor)).as_strided((tensor.storage_elements,), (1,))


def fill(variant: LoadedVariant, state: ProcessState, written: set[Buffer]) -> dict[str, Buffer]:
    """Writes the guards and the declared inputs of its buffers that are not yet `written`, and gives those."""
    loaded, workload = variant.loaded, variant.loaded.workload
    fresh = {name: buffer for name, buffer in variant.buffers.items() if buffer not in written}
    written.update(fresh.values())
    known: dict[str, torch.Tensor] = {}
    with seeing(None), user_code(loaded.file, loaded.modules), state.original():
        for name, buffer in variant.buffers.items():
            seed, tensor, data = inputs.seed_for(name, workload.seed), buffer.tensor, buffer.pristine_bytes
            if name in fresh:
                inputs.write_guards(data, tensor, seed)
            if name in fresh and tensor.fill is not None:
                inputs.write_values(data, name, tensor, seed, loaded.folder, known | workload.numbers)
            if isinstance(tensor, Filled):
                known[name] = typed_view(data, tensor)
    return fresh


def poison(buffers: Mapping[str, Buffer], expected: Tensors) -> None:
    for name, buffer in buffers.items():
        if buffer.tensor.fill is None:
            inputs.write_poison(buffer.pristine_bytes, buffer.tensor, expected.get(name))


def cases_of(variants: Sequence[LoadedVariant], state: ProcessState) -> dict[str, Cases]:
    """By label. The first variant of each problem gives its inputs and its reference."""
    written: set[Buffer] = set()
    problems: dict[int, Cases] = {}
    for variant in variants:
        if variant.entry.problem not in problems:
            problems[variant.entry.problem] = Cases(variant, state, written)
        elif not written.issuperset(variant.buffers.values()):
            with problems[variant.entry.problem].declared.expected.opened() as expected:
                poison(fill(variant, state, written), expected)
    return {variant.label: problems[variant.entry.problem] for variant in variants}
