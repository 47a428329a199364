"""The functions and settings that all code in the worker shares, and that a variant could change."""

import contextlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from typing import Any

import torch
from cuda.bindings import driver
from torch.overrides import _get_current_function_mode_stack, _pop_mode_temporarily
from torch.utils._python_dispatch import _disable_current_modes, _get_current_dispatch_mode_stack

from harness.measure.worker.precision import uses_tf32

MODULES = (
    *("torch", "torch.cuda", "torch.fft", "torch.linalg", "torch.special", "torch.nn", "torch.nn.functional"),
    *("numpy", "math", "time", "nvtx", "cuda.bindings.driver"),
)
OWN_MODULES = ("harness.measure.worker", "harness.workload")
INSTALLED = sysconfig.get_path("purelib"), torch.__path__[0]
MATMUL_PRECISION = "the precision of FP32 matrix products"
_matmul, _cudnn, _modules = torch.backends.cuda.matmul, torch.backends.cudnn, torch.nn.modules.module
_BUILT_IN = frozenset(torch.library._impls)
OPERATORS = "PyTorch's operators"
OPERATOR_KERNEL = re.compile(r"aten/.*/(CPU|CUDA|Autograd|Composite)\w*")
SETTINGS: dict[str, Callable[[], object]] = {
    MATMUL_PRECISION: lambda: uses_tf32()[0],
    "the precision of FP32 convolutions": lambda: uses_tf32()[1],
    "the precision of 16-bit sums": lambda: (
        _matmul.allow_fp16_reduced_precision_reduction,
        _matmul.allow_bf16_reduced_precision_reduction,
        getattr(_matmul, "allow_fp16_accumulation", False),  # from PyTorch 2.7
    ),
    "cuDNN's switches": lambda: (_cudnn.enabled, _cudnn.benchmark, _cudnn.deterministic),
    "the choice of attention kernels": lambda: (
        torch._C._get_flash_sdp_enabled(),
        torch._C._get_mem_efficient_sdp_enabled(),
    ),
    "the use of deterministic algorithms": torch.are_deterministic_algorithms_enabled,
    OPERATORS: lambda: set(filter(OPERATOR_KERNEL.fullmatch, torch.library._impls - _BUILT_IN)),
    # What persists there outlasts the flush before a timed call.
    "the part of L2 that persists": lambda: (
        torch.cuda.is_available() and driver.cuCtxGetLimit(driver.CUlimit.CU_LIMIT_PERSISTING_L2_CACHE_SIZE)
    ),
    "the default dtype": torch.get_default_dtype,
    "the number of threads": torch.get_num_threads,
    "the gradient mode": torch.is_grad_enabled,
    "autocast": lambda: torch.is_autocast_enabled("cuda"),
    "the current stream": lambda: torch.cuda.is_available() and torch.cuda.current_stream().cuda_stream,
    "PyTorch's modes": lambda: (_get_current_function_mode_stack(), _get_current_dispatch_mode_stack()),  # type: ignore[no-untyped-call]
    "the hooks of all modules": lambda: (
        *_modules._global_forward_hooks,
        *_modules._global_forward_pre_hooks,
    ),
}


class ProcessState:
    """Remembers the libraries as they are when it is made. It shows shortcuts, and is no sandbox."""

    def __init__(self) -> None:
        own = [module for name, module in sys.modules.items() if name.startswith(OWN_MODULES)]
        classes = {
            each for module in (torch.nn, *own) for each in vars(module).values() if isinstance(each, type)
        }
        owners = [
            *(sys.modules[name] for name in MODULES if name in sys.modules),
            *own,
            torch.Tensor,
            torch.cuda.Event,
            torch.cuda.Stream,
            *(each for each in classes if "forward" in vars(each) or each.__module__.startswith(OWN_MODULES)),
        ]
        self._originals: list[tuple[Any, dict[str, Any]]] = [(owner, _functions(owner)) for owner in owners]
        # Tensor inherits most of its methods, and a replacement would hide them.
        self._inherited = {
            name: each for name, each in vars(torch._C.TensorBase).items() if name not in vars(torch.Tensor)
        }
        self._seen = self._snapshot()
        self._dtype = torch.get_default_dtype()

    def changes(self) -> list[str]:
        """Since it was last asked."""
        before, now = self._seen, self._snapshot()
        self._seen = now
        return [name for name, value in now.items() if name not in before or value != before[name]]

    def loaded(self) -> list[str]:
        """What loading a workload changed. Settings are its author's to choose, except a lower precision."""
        self._dtype = torch.get_default_dtype()
        return [
            name for name in self.changes() if name not in SETTINGS or name in (MATMUL_PRECISION, OPERATORS)
        ]

    @contextlib.contextmanager
    def original(self) -> Iterator[None]:
        """For the reference and the comparisons. The variants get their replacements back afterwards."""
        with contextlib.ExitStack() as undo:
            for owner, name, original in list(self._replaced()):
                undo.callback(setattr, owner, name, vars(owner)[name])
                setattr(owner, name, original)
            for _ in _get_current_function_mode_stack():  # type: ignore[no-untyped-call]
                undo.enter_context(_pop_mode_temporarily())
            if _get_current_dispatch_mode_stack():
                undo.enter_context(_disable_current_modes())
            undo.callback(torch.set_autocast_enabled, "cuda", torch.is_autocast_enabled("cuda"))
            torch.set_autocast_enabled("cuda", False)
            undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(self._dtype)
            yield

    def _replaced(self) -> Iterator[tuple[Any, str, Any]]:
        for owner, originals in self._originals:
            now = vars(owner)
            if originals.items() <= now.items():  # five times as quick as the search
                continue
            yield from (
                (owner, name, each) for name, each in originals.items() if now.get(name, each) is not each
            )
        for name in vars(torch.Tensor).keys() & self._inherited.keys():
            if vars(torch.Tensor)[name] is not self._inherited[name]:
                yield torch.Tensor, name, self._inherited[name]

    def _snapshot(self) -> dict[str, object]:
        replaced = {
            f"{owner.__name__}.{name}": id(vars(owner)[name])
            for owner, name, original in self._replaced()
            if not _by_a_library(vars(owner)[name], original)
        }
        return {name: read() for name, read in SETTINGS.items()} | replaced


def _functions(owner: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(owner).items() if callable(value)}


def _by_a_library(replacement: Any, original: Any) -> bool:
    """PyTorch wraps some of its own functions once its compiler is imported."""
    layers = [
        each for each in (replacement, inspect.unwrap(replacement)) if each is not inspect.unwrap(original)
    ]
    return all(
        inspect.isfunction(each) and each.__code__.co_filename.startswith(INSTALLED) for each in layers
    )
