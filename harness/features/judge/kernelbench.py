"""A KernelBench problem and one candidate as a workload. The parent loads this too, so PyTorch comes late."""

import functools
import importlib.util
import inspect
import json
import math
import os
import random
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.model.codec import decode, encode
from harness.model.device import Precision
from harness.model.dtypes import DTYPES
from harness.system.files import write_whole
from harness.workload.description import Workload
from harness.workload.loading import describe_error
from harness.workload.tensors import Input, Output, Tensor
from harness.workload.variants import Library, Tolerance, Variant

EAGER, COMPILED, CANDIDATE = "eager", "torch.compile", "candidate"
SEED = 42  # KernelBench's. The same seed is what gives both models the same weights.
PAIRING_FILE = "pairing.json"
WORKLOAD_TEXT = """from harness.features.judge.kernelbench import workload_beside


def workload():
    return workload_beside(__file__)
"""
# A whole model rounds more often than one kernel. What hides within this shows as low precision.
TOLERANCES = 10
NARROW_TOLERANCE = 1e-2  # KernelBench's own for 16-bit types


@dataclass(frozen=True)
class TensorForm:
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None


@dataclass(frozen=True)
class ModelForm:
    arguments: tuple[TensorForm | None, ...]  # None for those that are no tensors
    outputs: tuple[TensorForm, ...]
    uses_cudnn: bool  # which computes FP32 in TF32, unless told not to

    @functools.cached_property
    def inputs(self) -> dict[int, TensorForm]:
        return {place: each for place, each in enumerate(self.arguments) if each}


@dataclass(frozen=True)
class Pairing:
    reference: str
    candidate: str
    form: ModelForm
    compiled: bool
    precision: Precision | None


def write_workload(pairing: Pairing, folder: Path) -> Path:
    write_whole(folder / PAIRING_FILE, json.dumps(encode(pairing)))
    write_whole(folder / "workload.py", WORKLOAD_TEXT)
    return folder / "workload.py"


def workload_beside(file: str) -> Workload:
    folder = Path(file).parent
    pairing = decode(Pairing, json.loads((folder / PAIRING_FILE).read_text(encoding="utf-8")))
    form, models = pairing.form, _Models(pairing, folder)
    inputs = {
        f"input{place}": Input(
            each.dtype, each.shape, functools.partial(models.draw, place), strides=each.strides
        )
        for place, each in form.inputs.items()
    }
    outputs = {f"output{place}": Output(each.dtype, each.shape) for place, each in enumerate(form.outputs)}
    tensors: dict[str, Tensor] = {**outputs, **inputs}
    precision = pairing.precision or (Precision.TENSOR_TF32 if form.uses_cudnn else None)

    def step(model: Callable[..., Any]) -> Callable[..., Any]:
        def call(**given: Any) -> Any:
            return model([given[name] for name in inputs])

        named = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in inputs]
        call.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
        return call

    return Workload(
        arguments=tensors,
        reference=step(models.reference),
        # The format states no work, so these are the least that any problem has.
        flops=sum(math.prod(each.shape) for each in form.outputs),
        bytes=sum(tensor.storage_bytes for tensor in tensors.values()),
        tolerance={name: _tolerance(tensor, precision) for name, tensor in outputs.items()},
        precision=precision,
        variants={
            EAGER: Library(step(models.eager)),
            **({COMPILED: Library(step(models.compiled))} if pairing.compiled else {}),
            CANDIDATE: Variant(step(models.candidate)),
        },
    )


def _tolerance(tensor: Tensor, precision: Precision | None) -> Tolerance:
    allowed = TOLERANCES * tensor.dtype.tolerance
    narrow = precision not in (None, Precision.FP32, Precision.FP64, Precision.TENSOR_FP64)
    if tensor.dtype.is_float and (narrow or tensor.dtype.size_bytes < DTYPES["fp32"].size_bytes):
        allowed = max(NARROW_TOLERANCE, tensor.dtype.tolerance)
    return Tolerance(allowed, allowed)


class _Models:
    """Each is made at its first call, so the reference has run before the candidate's file is read."""

    def __init__(self, pairing: Pairing, folder: Path) -> None:
        self._pairing, self._folder = pairing, folder
        self._reference_file, self._candidate_file = Path(pairing.reference), Path(pairing.candidate)
        self._drawn: list[Any] = []
        self._arguments: list[Any] = []  # with None for the tensors
        self._made: dict[object, Any] = {}
        self._model_gives_views: bool | None = None

    def draw(self, place: int) -> Any:
        """All inputs come from one call, since they may depend on each other."""
        if place == min(self._pairing.form.inputs):
            self._drawn = list(self._private.get_inputs())
        drawn, self._drawn[place] = self._drawn[place], None
        return drawn

    def reference(self, tensors: Sequence[Any]) -> Any:
        declared = (each.dtype for each in self._pairing.form.inputs.values())
        widened = any(
            str(each.dtype) != f"torch.{DTYPES[name].torch_name}"
            for each, name in zip(tensors, declared, strict=True)
        )

        def make() -> Any:
            model = model_of(self._private, self._private.Model)
            return model.double() if widened else model

        results = self._call(("reference", widened), make, tensors, self._reference_file)
        self._model_gives_views = _share_memory(results, tensors)
        return results

    def eager(self, tensors: Sequence[Any]) -> Any:
        return self._call(
            EAGER, lambda: model_of(self._shared, self._shared.Model), tensors, self._reference_file
        )

    def compiled(self, tensors: Sequence[Any]) -> Any:
        def make() -> Any:
            import torch

            return torch.compile(model_of(self._shared, self._shared.Model))

        return self._call(COMPILED, make, tensors, self._reference_file)

    def candidate(self, tensors: Sequence[Any]) -> Any:
        def make() -> Any:
            # Candidates reuse extensions' names, and one that was killed leaves a lock.
            os.environ["TORCH_EXTENSIONS_DIR"] = str(self._folder / "extensions")
            # The sanitizer and ncu can then name an extension's lines.
            os.environ.setdefault("NVCC_APPEND_FLAGS", "-lineinfo")
            sys.path.append(str(self._candidate_file.parent))
            # KernelBench runs a candidate among the reference's names.
            known = {name: value for name, value in vars(self._shared).items() if not name.startswith("__")}
            module = load_module(self._candidate_file, "harness_candidate", known)
            if not hasattr(module, "ModelNew"):
                raise InputError("It defines no ModelNew.")
            return model_of(self._shared, module.ModelNew)

        is_first = CANDIDATE not in self._made
        results = self._call(CANDIDATE, make, tensors, self._candidate_file)
        # Later calls are timed. A worker that only times has not run the reference.
        if is_first and self._model_gives_views is False and _share_memory(results, tensors):
            raise InputError("It returns its input's own memory, where Model returns a new tensor.")
        return results

    @functools.cached_property
    def _private(self) -> Any:
        module = load_module(self._reference_file, "harness_reference")
        del sys.modules[module.__name__]
        return module

    @functools.cached_property
    def _shared(self) -> Any:
        return load_module(self._reference_file, "harness_problem")

    def _call(self, key: object, make: Callable[[], Any], tensors: Sequence[Any], file: Path) -> Any:
        import torch
        from torch.utils._pytree import tree_leaves

        try:
            if key not in self._made:
                device = tensors[0].device
                self._arguments = self._arguments or self._other_arguments(device)
                self._made[key] = make().to(device)
            arguments = list(self._arguments)
            for place, tensor in zip(self._pairing.form.inputs, tensors, strict=True):
                arguments[place] = tensor
            with torch.no_grad():
                returned = self._made[key](*arguments)
        except Exception as error:
            raise InputError(describe_error(error, file).replace(f"{file.parent}/", "")) from None
        results = [returned] if isinstance(returned, torch.Tensor) else tree_leaves(returned)
        results = [each for each in results if isinstance(each, torch.Tensor)]
        if len(results) != len(self._pairing.form.outputs):
            raise InputError(
                f"It returns {len(results)} tensors, and Model {len(self._pairing.form.outputs)}."
            )
        return results

    def _other_arguments(self, device: Any) -> list[Any]:
        import torch

        places = self._pairing.form.inputs
        seed_everything()
        with torch.device(device):
            return [
                None if place in places else each for place, each in enumerate(self._private.get_inputs())
            ]


def _share_memory(results: Sequence[Any], tensors: Sequence[Any]) -> bool:
    given = {each.untyped_storage().data_ptr() for each in tensors}
    return any(each.untyped_storage().data_ptr() in given for each in results)


def load_module(file: Path, name: str, known: Mapping[str, Any] | None = None) -> types.ModuleType:
    """From its file, which Triton reads again for a kernel's source."""
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module).update(known or {})
    spec.loader.exec_module(module)
    return module


def seed_everything() -> None:
    import numpy as np
    import torch

    random.seed(SEED)
    np.random.seed(SEED)
    torch.manual_seed(SEED)


def model_of(problem: Any, kind: Any) -> Any:
    """In training mode, as KernelBench leaves it, but without dropout, which nothing could match."""
    import torch

    with torch.device("cpu"):
        seed_everything()
        arguments = problem.get_init_inputs()
        seed_everything()
        model = kind(*arguments)
    for module in model.modules():
        if isinstance(module, torch.nn.modules.dropout._DropoutNd):
            module.eval()
    return model
