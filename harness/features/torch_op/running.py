"""One call of an operator: its tensors as the workload lays them out, then the variant's steps."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver

from harness.compile import signature
from harness.compile.binding import Memory, bind
from harness.compile.build import unit_of, with_kernels
from harness.compile.compilers.interface import Translation, TranslationUnit
from harness.compile.translation import translate
from harness.errors import InputError, MachineError
from harness.features.torch_op.sizing import SIZES_KEPT, Tensors, empty
from harness.measure.worker.buffers import tensor_map
from harness.measure.worker.driver import PreparedLaunch, check, load_function, load_module
from harness.measure.worker.verify.reference import returned_outputs, shaped
from harness.model.kernel import Shape
from harness.workload.description import Workload, wanted
from harness.workload.loading import LoadedWorkload
from harness.workload.tensors import InOut, Output, Tensor
from harness.workload.variants import Launch, Zero

# Kernels were verified on aligned buffers, and may rely on that for their widest access.
ALIGNMENT_BYTES = 32


@dataclass(frozen=True)
class _Kernel:
    function: Any
    parameters: tuple[signature.Parameter, ...]
    shape: Shape


class Launcher:
    """Compiles a variant's kernels when they are first needed, and launches them on torch's tensors.

    A new size compiles again only if it changes a kernel's template arguments, macros or options.
    """

    def __init__(self, folder: Path, variant: str) -> None:
        self._folder, self._variant = folder, variant
        self._kernels = functools.lru_cache(SIZES_KEPT)(self._load_kernels)
        self._modules: dict[tuple[TranslationUnit, int], tuple[Translation, Any]] = {}

    def launch(self, workload: Workload, launch: Launch, tensors: Tensors, device: torch.device) -> None:
        def address(name: str) -> int:
            return tensors[name].data_ptr()

        memory = Memory(
            address, lambda each: tensor_map(each, workload.tensors[each.tensor], address(each.tensor))
        )
        with _current_context(device.index):
            kernel = self._kernels(workload, device.index)[launch]
            arguments = bind(workload.launch_arguments(launch), kernel.parameters, workload.tensors, memory)
            stream = torch.cuda.current_stream(device).cuda_stream
            prepared = PreparedLaunch(
                kernel.function, kernel.shape, arguments, launch.cooperative, launch.carveout, stream
            )
            prepared()

    def _load_kernels(self, workload: Workload, ordinal: int) -> dict[Launch, _Kernel]:
        gpu = torch.cuda.get_device_properties(ordinal)
        wanted = []
        for launch in dict.fromkeys(workload.variants[self._variant].launches):
            if not (architecture := launch.architecture((gpu.major, gpu.minor))):
                raise MachineError(
                    f"{self._variant} needs {launch.requires}, and cannot run on this {gpu.name}."
                )
            wanted.append((launch, unit_of(self._folder, launch, architecture)))
        # Kernels of one file share a module, and so its __device__ variables.
        units, kernels = with_kernels(wanted), {}
        for launch, unit in wanted:
            compiled, module = self._module(units[unit], ordinal)
            kernels[launch] = _Kernel(
                load_function(module, compiled.symbols[launch.kernel]),
                compiled.signatures[launch.kernel],
                launch.shape(gpu.multi_processor_count),
            )
        return kernels

    def _module(self, unit: TranslationUnit, ordinal: int) -> tuple[Translation, Any]:
        if (unit, ordinal) not in self._modules:
            compiled = translate(unit)
            self._modules[unit, ordinal] = compiled, load_module(compiled.cubin)
        return self._modules[unit, ordinal]


@functools.cache
def _primary_context(ordinal: int) -> Any:
    return check(driver.cuDevicePrimaryCtxRetain(check(driver.cuDeviceGet(ordinal))))


@contextlib.contextmanager
def _current_context(ordinal: int) -> Iterator[None]:
    """torch binds its context to a thread only at that thread's first call of the CUDA runtime."""
    check(driver.cuCtxPushCurrent(_primary_context(ordinal)))
    try:
        yield
    finally:
        check(driver.cuCtxPopCurrent())


def run(loaded: LoadedWorkload, variant: str, launcher: Launcher, given: Tensors) -> list[torch.Tensor]:
    """Updates the InOut tensors, and returns the Output ones."""
    workload, device = loaded.workload, next(iter(given.values())).device
    tensors = {
        name: _laid_out(name, tensor, given[name]) if name in given else _new(name, tensor, device)
        for name, tensor in workload.tensors.items()
    }
    steps = workload.variants[variant]
    returned = None
    for step in steps.steps:
        if isinstance(step, Launch):
            launcher.launch(workload, step, tensors, device)
        elif isinstance(step, Zero):
            tensors[step.tensor].zero_()
        elif (result := _call(loaded, step, tensors, device)) is not None:
            returned = result
    if returned is not None:
        for name, value in returned_outputs(workload, steps, returned).items():
            # Copied, since an operator's result may not alias an input or a buffer that the function keeps.
            tensors[name].copy_(shaped(variant, name, workload.outputs[name], value))
    for name, tensor in given.items():
        if isinstance(workload.tensors[name], InOut) and tensors[name] is not tensor:
            tensor.copy_(tensors[name])
    return [tensors[name] for name, tensor in workload.tensors.items() if isinstance(tensor, Output)]


def _laid_out(name: str, tensor: Tensor, given: torch.Tensor) -> torch.Tensor:
    strides = zip(tensor.shape, tensor.strides, given.stride(), strict=True)
    if (
        all(size == 1 or own == other for size, own, other in strides)
        and not given.data_ptr() % ALIGNMENT_BYTES
    ):
        return given
    if 0 in tensor.strides:
        raise InputError(
            f"{name} is broadcast, so it must come aligned and with the strides {tensor.strides}."
        )
    return empty(tensor, given.device).copy_(given)


def _new(name: str, tensor: Tensor, device: torch.device) -> torch.Tensor:
    if tensor.fill is None:
        return empty(tensor, device)
    if not isinstance(tensor.fill, int | float):
        raise InputError(f"An operator can fill the Scratch {name!r} only with a number. Make it an Input.")
    return empty(tensor, device).fill_(tensor.fill)


def _call(loaded: LoadedWorkload, step: Callable[..., Any], tensors: Tensors, device: torch.device) -> Any:
    # Triton launches on the current device, wherever its tensors are.
    with loaded.modules.visible(), torch.cuda.device(device if device.type == "cuda" else -1):
        return step(**wanted(step, {**tensors, **loaded.workload.numbers}))
