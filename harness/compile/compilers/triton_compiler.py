"""Compiles the Triton kernels that Python code launches, for a GPU that need not be there."""

import contextlib
import importlib
import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

from harness.compile.compilers.interface import Translation, TranslationUnit
from harness.compile.unit import Module, module_of
from harness.errors import MachineError
from harness.model.hardware.architectures import WARP_SIZE
from harness.model.kernel import Kernel, Shape
from harness.workload.triton_step import launching_through

OLDEST_TRITON = (3, 6)


@dataclass(frozen=True)
class TritonLaunch:
    kernel: Kernel
    module: Module
    settings: Mapping[str, object]  # its tl.constexpr values, warps and stages


@contextlib.contextmanager
def compiling_launches(
    capability: tuple[int, int], root: Path, settings: Mapping[str, object]
) -> Iterator[list[TritonLaunch]]:
    """Meanwhile a launch only compiles its kernel, and joins the list."""
    triton, launches = _imported("triton"), list[TritonLaunch]()
    if tuple(map(int, triton.__version__.split(".")[:2])) < OLDEST_TRITON:
        raise MachineError(
            f"Triton {triton.__version__} does not show its compiler's log. Run `pip install 'triton>=3.6'`, "
            "or `harness profile` on a GPU."
        )
    target = _imported("triton.backends.compiler").GPUTarget(
        "cuda", 10 * capability[0] + capability[1], WARP_SIZE
    )
    absent = SimpleNamespace(
        get_current_target=lambda: target,
        get_current_device=lambda: 0,
        get_current_stream=lambda _device=None: 0,
        get_active_torch_device=lambda: _imported("torch").device("meta"),
    )

    def launch(run: Callable[..., Any], kernel: Any, given: dict[str, Any]) -> Any:
        with contextlib.redirect_stdout(io.StringIO()) as log:
            kernel.device_caches.clear()
            compiled = run(kernel, **given | {"warmup": True})
        launches.append(_described(kernel, compiled, given, log.getvalue(), root, triton.__version__))
        return compiled

    driver, knobs = triton.runtime.driver, triton.knobs
    with contextlib.ExitStack() as stack:
        # Reading `active` would look for a GPU.
        stack.callback(driver.set_active, driver._active)
        driver.set_active(absent)
        # Files choose their autotuners' configurations by it.
        stack.enter_context(
            mock.patch.object(_imported("torch").cuda, "get_device_capability", lambda *_: capability)
        )
        for scope in (knobs.nvidia.scope(), knobs.compilation.scope(), launching_through(launch, settings)):
            stack.enter_context(scope)
        # Triton prints ptxas's log only when asked, and has none for a kernel from its cache.
        knobs.nvidia.dump_ptxas_log = knobs.compilation.always_compile = True
        yield launches


def absent_tensor(dtype: str, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """With no memory behind it. `dtype` is PyTorch's name."""
    torch = _imported("torch")
    return torch.empty_strided(shape, strides, dtype=getattr(torch, dtype), device="meta")


def triton_type(dtype: str) -> Any:
    """`dtype` is PyTorch's name."""
    names = {"bool": "int1", "float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5"}
    return getattr(_imported("triton.language"), names.get(dtype, dtype))


def _imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise MachineError(
            f"Triton kernels need PyTorch and Triton ({error}). Run `pip install torch triton`."
        ) from error


def _described(
    kernel: Any, compiled: Any, given: Mapping[str, Any], log: str, root: Path, version: str
) -> TritonLaunch:
    name, facts = compiled.metadata.name, compiled.metadata
    architecture = log.partition("' for '")[2].partition("'")[0]
    unit = TranslationUnit(Path(kernel.fn.__code__.co_filename).resolve(), root, architecture, (name,))
    module = module_of(unit, Translation(compiled.asm["cubin"], log, {name: name}, {}, {"triton": version}))
    grid = given["grid"](given) if callable(given["grid"]) else given["grid"]
    x, y, z = (*(grid or ()), 1, 1, 1)[:3]
    shape = Shape((x, y, z) if grid else None, (facts.num_warps * WARP_SIZE, 1, 1), None, facts.shared)
    function = module.functions[name]
    settings = {each.name: given.get(each.name, each.default) for each in kernel.params if each.is_constexpr}
    settings |= {"num_warps": facts.num_warps, "num_stages": facts.num_stages}
    return TritonLaunch(Kernel(name, name, shape, function.resources, code=function.code), module, settings)
