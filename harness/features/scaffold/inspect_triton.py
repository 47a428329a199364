"""What Triton's compiler alone can tell, about a file of kernels or a workload's Python steps."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.compile.build import Build
from harness.compile.compilers.triton_compiler import (
    TritonLaunch,
    absent_tensor,
    compiling_launches,
    triton_type,
)
from harness.compile.compilers.triton_source import TritonKernel
from harness.compile.translation import run_versions
from harness.errors import HarnessError, InputError
from harness.model.dtypes import DTYPES
from harness.model.hardware.gpu_table import DataSheet
from harness.model.hardware.gpus import device_of
from harness.model.kernel_keys import distinct
from harness.model.run import Origin, Provenance, Run
from harness.workload.description import wanted
from harness.workload.fields import choices
from harness.workload.loading import user_code
from harness.workload.modules import OwnModules
from harness.workload.python_file import PythonFile
from harness.workload.triton_step import OPTIONS

ASSUMED_NUMBER = 4096  # a multiple of 16, which Triton specialises on, as most real sizes are
ASSUMED_BLOCK, ASSUMED_TILE = 1024, 64  # of a kernel over a row, and of one over several axes
UNIT_STRIDE = re.compile(
    r"(?i)stride_?(ak|bn|cn)$"
)  # the last axes of a matrix product, as they are usually named
FLOAT_NAME = re.compile(r"(?i)(.*_)?(eps|epsilon|scale|alpha|beta|p|lr|multiplier|temperature)$")
SIZE_NAME = re.compile(r"(?i).*(block|tile|dim|size|cols)|[a-z]{1,2}$")


def inspect_file(
    path: Path,
    kernels: Sequence[TritonKernel],
    asked: Sequence[str],
    defines: Mapping[str, str],
    gpu: DataSheet,
) -> Run:
    """Triton compiles for the types and values of a launch, so those that -D does not give are assumed."""
    for name in asked:
        if name not in (known := [kernel.name for kernel in kernels]):
            raise InputError(f"--kernel: {path} has no Triton kernel {name!r}. {choices(name, known)}")
    kernels = [kernel for kernel in kernels if not asked or kernel.name in asked]
    for name in defines:
        if name not in (known := [*(each for kernel in kernels for each in kernel.parameters), *OPTIONS]):
            raise InputError(f"-D: no kernel of {path} takes {name!r}. {choices(name, dict.fromkeys(known))}")
    given = {name: _value(text) for name, text in defines.items()}
    notes, failures, file = [], [], PythonFile(path)
    settings = {name: value for name, value in given.items() if defines[name] not in DTYPES}
    with compiling_launches(gpu.capability, path.parent, settings) as launches:
        for kernel in kernels:
            values: dict[str, Any] = {}
            try:
                with user_code(path, OwnModules(path.parent)):
                    function = getattr(file, kernel.name)
                    values = _values(function, kernel, given)
                    _launch(function, kernel, values)
                notes.append(
                    f"{kernel.name} is compiled for {_listed(values | dict(launches[-1].settings))}."
                )
            except InputError as error:
                failures.append(
                    f"{kernel.name} does not compile: {_first_cause(error)}\n"
                    f"It was given {_listed(values)}, which -D changes.\n{error}"
                    if values
                    else f"{kernel.name} cannot be loaded. {error}"
                )
    if not launches:
        raise InputError("\n\n".join(failures))
    notes.append(
        "A file does not say how its kernels are launched. Set each value with -D, as in -D x=bf16 -D n=1."
    )
    empty = Run(Origin.STATIC, device_of(gpu), (), provenance=Provenance(files=(path.name,)))
    return _with(empty, [(None, launch) for launch in launches], [*failures, *notes])


def with_python_steps(build: Build) -> Run:
    """Runs the steps on tensors that have no memory, which shows the launches unless a step reads their values."""
    loaded, found, notes = build.loaded, [], []
    workload, capability = loaded.workload, build.device.compute_capability
    assert capability is not None
    for name in (name for name in build.launches if not workload.variants[name].library):
        for step in workload.variants[name].functions:
            launches: list[TritonLaunch] = []
            try:
                with compiling_launches(capability, loaded.folder, {}) as launches:
                    tensors = {
                        key: absent_tensor(tensor.dtype.torch_name, tensor.shape, tensor.strides)
                        for key, tensor in workload.tensors.items()
                    }
                    with user_code(loaded.file, loaded.modules):
                        step(**wanted(step, tensors | workload.numbers))
            except HarnessError as error:
                notes.append(f"Triton kernels of {name} may be missing, since its step stopped here. {error}")
            found += [(name, launch) for launch in launches]
            notes += [f"{name}: {each.kernel.name} has {_listed(each.settings)}." for each in launches]
    return _with(build.static_run(), found, notes)


def _with(run: Run, launches: Sequence[tuple[str | None, TritonLaunch]], notes: Sequence[str]) -> Run:
    kernels = [
        replace(kernel, variant=variant)
        for variant in dict.fromkeys(variant for variant, _ in launches)
        for kernel in distinct([launch.kernel for own, launch in launches if own == variant])
    ]
    versions = run_versions([run.provenance.versions, *(launch.module.versions for _, launch in launches)])
    return replace(
        run,
        kernels=(*run.kernels, *kernels),
        sources={name: text for _, each in launches for name, text in each.module.sources.items()}
        | {**run.sources},
        provenance=replace(run.provenance, versions=versions),
        notes=(*run.notes, *dict.fromkeys(notes)),
    )


def _values(function: Any, kernel: TritonKernel, given: Mapping[str, Any]) -> dict[str, Any]:
    """Each from -D, else from the file's own launch, else assumed."""
    decided = set(_decided(function))
    values = {name: _assumed(kernel, name) for name in kernel.parameters if name not in decided}
    values |= {
        name: value for name, value in kernel.launched.items() if name in {*kernel.constants, *OPTIONS}
    }
    return {name: given.get(name, value) for name, value in values.items()}


def _launch(function: Any, kernel: TritonKernel, values: Mapping[str, Any]) -> None:
    types = {name: value for name, value in values.items() if isinstance(value, str) and value in DTYPES}
    tensors = {
        name: triton_type(DTYPES[dtype].torch_name)
        if name in kernel.constants
        else absent_tensor(DTYPES[dtype].torch_name, (ASSUMED_NUMBER,), (1,))
        for name, dtype in types.items()
    }
    function.run(grid=None, warmup=True, **{**values, **tensors})


def _first_cause(error: BaseException) -> str:
    """Triton raises anew in each calling function, and quotes the source ahead of the cause."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return str(error).strip().rpartition("\n")[2]


def _decided(function: Any) -> Iterator[str]:
    """The parameters that an autotuner, a heuristic or a default gives."""
    while not hasattr(function, "params"):
        yield from function.configs[0].kwargs if hasattr(function, "configs") else function.values
        function = function.fn
    yield from (each.name for each in function.params if each.has_default and each.is_constexpr)


def _assumed(kernel: TritonKernel, name: str) -> object:
    if name in kernel.pointers:
        return "int32" if name in kernel.integers else "fp16" if kernel.has_dot else "fp32"
    if FLOAT_NAME.match(name) and name.islower():
        return 0.5
    if name not in kernel.constants:
        return 1 if UNIT_STRIDE.match(name) else ASSUMED_NUMBER
    if name in kernel.optional:
        return None
    if "dtype" in name.lower():
        return "fp16" if kernel.has_dot else "fp32"
    if "stages" in name.lower():
        return 2
    tiled = sum("block" in each.lower() for each in kernel.constants) > 1 or kernel.has_dot
    if name in kernel.extents or SIZE_NAME.match(name):
        return ASSUMED_TILE if tiled or len(kernel.extents & kernel.constants) > 1 else ASSUMED_BLOCK
    return 1 if name in kernel.operands else False


def _value(text: str) -> object:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())
