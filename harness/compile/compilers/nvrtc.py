"""One call of NVRTC. It needs no GPU."""

import ctypes
import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cuda.bindings import nvrtc

from harness.compile.compilers.interface import CompileError
from harness.errors import InputError, MachineError
from harness.system.toolkit import OLDEST, cuda_major, find_library, include_folders

FIRST_WITH_CACHE = (12, 9)


@dataclass(frozen=True)
class Compiled:
    cubin: bytes | None  # None where it failed
    log: str
    symbols: Mapping[str, str]  # by name expression


@functools.cache
def _load_chosen_release() -> None:
    """The bindings use an NVRTC that is loaded already, and would otherwise take the newest."""
    if cuda_major() == OLDEST:
        for pattern in (f"libnvrtc-builtins.so.{OLDEST}.*", f"libnvrtc.so.{OLDEST}"):
            ctypes.CDLL(str(find_library(pattern)))


def version() -> str:
    try:
        _load_chosen_release()
        _, major, minor = nvrtc.nvrtcVersion()
    except (RuntimeError, OSError) as error:
        raise MachineError(
            f"NVRTC cannot be loaded ({error}). Run `pip install nvidia-cuda-nvrtc`."
        ) from error
    return f"{major}.{minor}"


def architectures() -> tuple[str, ...]:
    version()
    return tuple(f"sm_{number}" for number in _checked(nvrtc.nvrtcGetSupportedArchs()))


def compile_text(
    text: bytes,
    name: str,
    architecture: str,
    options: Sequence[str] = (),
    expressions: Sequence[str] = (),
    headers: Mapping[str, bytes] | None = None,
) -> Compiled:
    """`name` is the file name for diagnostics and line info; `headers` are found before any on disk."""
    if architecture.rstrip("af") not in architectures():
        raise MachineError(
            f"NVRTC {version()} does not know {architecture}; it knows {', '.join(architectures())}. "
            f"Install one that does: `pip install --upgrade nvidia-cuda-nvrtc{'-cu12' * (cuda_major() == OLDEST)}`."
        )
    for option in options:
        # NVRTC takes the last one, and the code would be reported as another GPU's.
        if option.startswith(("-arch", "--gpu-architecture")) and not option.endswith(architecture):
            raise InputError(
                f"The option {option} for {name} conflicts with {architecture}. Remove it, and use --arch, "
                'or in a workload Launch(requires="sm_90a").'
            )
    headers = headers or {}
    flags = [f"--gpu-architecture={architecture}", "--generate-line-info", "--ptxas-options=-v"]
    # A cache hit has no ptxas log.
    flags += ["--no-cache"] * (tuple(map(int, version().split("."))) >= FIRST_WITH_CACHE)
    flags += [*options, *(f"--include-path={folder}" for folder in include_folders())]
    texts, names = list(headers.values()), list(map(os.fsencode, headers))
    program = _checked(nvrtc.nvrtcCreateProgram(text, os.fsencode(name), len(headers), texts, names))
    try:
        for expression in expressions:
            _checked(nvrtc.nvrtcAddNameExpression(program, expression.encode()))
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [os.fsencode(flag) for flag in flags])
        raw = _fetched(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        log = raw.rstrip(b"\0").decode("utf-8", errors="replace")
        if status == nvrtc.nvrtcResult.NVRTC_ERROR_INVALID_OPTION:
            raise CompileError(f"NVRTC {version()} does not take an option given for {name}: {log.strip()}")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            return Compiled(None, log or status.name, {})
        symbols = {
            expression: _checked(nvrtc.nvrtcGetLoweredName(program, expression.encode())).decode()
            for expression in expressions
        }
        return Compiled(_fetched(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), log, symbols)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _fetched(program: Any, size_of: Any, fetch: Any) -> bytes:
    buffer = bytearray(_checked(size_of(program)))
    _checked(fetch(program, buffer))
    return bytes(buffer)


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise MachineError(f"NVRTC failed with {result[0].name}. Run `harness doctor`.")
    return result[-1]
