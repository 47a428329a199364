"""The variants of a job, ready to call on shared buffers."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.compile.binding import Memory, bind, constant_symbols
from harness.errors import MachineError
from harness.measure.worker.buffers import Buffer, tensor_map
from harness.measure.worker.channel import Channel
from harness.measure.worker.driver import (
    CudaError,
    PreparedLaunch,
    load_function,
    load_module,
    set_variable,
    synchronize,
)
from harness.measure.worker.protocol import Failed, Job, Started, VariantEntry, Ventured
from harness.measure.worker.stand_in import StandIn, stand_in_entry
from harness.measure.worker.torch_bridge import load_torch
from harness.measure.worker.verify.guards import typed_view
from harness.measure.worker.visibility import seeing
from harness.workload.candidates import variant_named
from harness.workload.description import wanted
from harness.workload.loading import LoadedWorkload, describe_error, load_workload
from harness.workload.values import TensorMap
from harness.workload.variants import Launch, Zero

HINTS = {
    "CUDA_ERROR_ILLEGAL_ADDRESS": " compute-sanitizer can name the line.",
    "CUDA_ERROR_MISALIGNED_ADDRESS": " A vector access needs an address that is a multiple of its width.",
    "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE": " A cooperative grid must fit on the GPU at once: use PerSM.",
}


class TimedCall(NamedTuple):
    duration_ns: float
    return_ns: float  # until its steps had returned to the host
    returned: Any


class LoadedVariant:
    """One variant. Calling it queues its steps and gives what its last Python function returned."""

    def __init__(self, entry: VariantEntry, loaded: LoadedWorkload, buffers: dict[str, Buffer]) -> None:
        self.label, self.loaded, self.buffers = entry.label, loaded, buffers
        self.definition = variant_named(loaded, entry.variant)
        self.entry = entry

    def __call__(self) -> Any:
        returned = None
        for step in self._steps:
            if (result := step()) is not None:
                returned = result
        return returned

    def anew(self) -> "LoadedVariant":
        """The same on the same buffers, with nothing that earlier calls left in its modules."""
        with seeing(None):
            return LoadedVariant(
                self.entry, load_workload(Path(self.entry.file), self.entry.size), self.buffers
            )

    def restore(self) -> None:
        for buffer in self.buffers.values():
            if buffer.needs_restoring:
                buffer.restore()

    @functools.cached_property
    def _steps(self) -> list[Callable[[], Any]]:
        workload, compiled = self.loaded.workload, iter(self.entry.launches)
        memory = Memory(lambda name: self.buffers[name].address, self._tensor_map)
        # Loaded for this variant alone, so that no other sees its __device__ variables.
        modules = functools.cache(lambda path: load_module(Path(path).read_bytes()))
        steps: list[Callable[[], Any]] = []
        for step in self.definition.steps:
            if isinstance(step, Launch):
                code = next(compiled)
                arguments = bind(workload.launch_arguments(step), code.parameters, workload.tensors, memory)
                function = load_function(modules(code.cubin), code.symbol)
                if step.constants:
                    cubin = Path(code.cubin).read_bytes()
                    for symbol, data in constant_symbols(cubin, step.constants).items():
                        set_variable(modules(code.cubin), symbol, data)
                steps.append(PreparedLaunch(function, code.shape, arguments, step.cooperative, step.carveout))
            elif isinstance(step, Zero):
                steps.append(self.buffers[step.tensor].zero)
            else:
                steps.append(functools.partial(step, **wanted(step, self.tensors | workload.numbers)))
        return steps

    @functools.cached_property
    def tensors(self) -> dict[str, Any]:
        """For Python steps. `data` has a version counter of its own, which does not tell of checked calls."""
        return {name: typed_view(each.current_bytes.data, each.tensor) for name, each in self.buffers.items()}

    def _tensor_map(self, descriptor: TensorMap) -> bytes:
        buffer = self.buffers[descriptor.tensor]
        return tensor_map(descriptor, buffer.tensor, buffer.address)


class Bench:
    def __init__(self, job: Job, channel: Channel) -> None:
        self.job, self.channel = job, channel
        load = functools.cache(lambda file, size: load_workload(Path(file), size))
        workloads = [load(entry.file, entry.size) for entry in job.entries]
        self.pool: dict[tuple[str, str], Buffer] = {}
        self.variants = [
            LoadedVariant(entry, loaded, self._buffers(loaded, entry.variant))
            for entry, loaded in zip(job.entries, workloads, strict=True)
        ]
        for loaded in workloads:
            if loaded.workload.stand_in:
                loaded.workload.reference = StandIn(functools.partial(self._stand_in, loaded))
        if any(variant.definition.functions for variant in self.variants):
            load_torch(job.ordinal)

    @contextlib.contextmanager
    def running(self, variant: LoadedVariant, doing: str) -> Iterator[None]:
        """Whatever goes wrong inside costs this variant alone."""
        self.channel.send(Started(doing, variant.label))
        try:
            with seeing(variant.loaded):
                yield
            synchronize()
        except (Exception, SystemExit) as error:
            self.channel.send(Failed(variant.label, self._survived(variant, error)))
            self.drop(variant)

    def venture(
        self,
        variant: LoadedVariant,
        what: Ventured,
        work: Callable[[], None],
        limit_seconds: float | None = None,
    ) -> str | None:
        """Gives what went wrong in `work`, which does not cost the variant its result."""
        self.channel.send(what, limit_seconds)
        try:
            with seeing(variant.loaded):
                work()
            synchronize()
        except (Exception, SystemExit) as error:
            return self._survived(variant, error)
        return None

    def _survived(self, variant: LoadedVariant, error: BaseException) -> str:
        """Describes an error, or ends the worker if the context is lost."""
        try:
            synchronize()
        except CudaError as lasting:
            # The driver's own text, such as a failed assert's, may still be in C's buffers.
            ctypes.CDLL(None).fflush(None)
            self.channel.abandon(variant.label, _reason(lasting))
        return _reason(error) if isinstance(error, CudaError) else describe_error(error, variant.loaded.file)

    def drop(self, variant: LoadedVariant) -> None:
        self.variants = [other for other in self.variants if other is not variant]

    def _stand_in(self, loaded: LoadedWorkload) -> LoadedVariant:
        buffers = {name: Buffer(name, tensor) for name, tensor in loaded.workload.tensors.items()}
        return LoadedVariant(stand_in_entry(self.job, loaded), loaded, buffers)

    def _buffers(self, loaded: LoadedWorkload, variant: str) -> dict[str, Buffer]:
        tensors = loaded.workload.tensors_of(variant_named(loaded, variant))
        for name, tensor in tensors.items():
            if (name, tensor.layout) not in self.pool:
                try:
                    self.pool[name, tensor.layout] = Buffer(name, tensor)
                except CudaError as error:
                    raise MachineError(
                        f"No room on the GPU for {name!r} ({tensor.storage_bytes:,} bytes, kept twice): {error}. "
                        "Choose a smaller --size."
                    ) from error
        return {name: self.pool[name, tensor.layout] for name, tensor in tensors.items()}


def _reason(error: CudaError) -> str:
    return f"CUDA reported: {error}.{HINTS.get(error.name, '')}"
