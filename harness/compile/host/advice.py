"""What to tell a user about the host code that was set aside."""

import re
from collections.abc import Iterator, Sequence

from harness.compile.compilers.diagnostics import Diagnostic
from harness.compile.host import headers
from harness.compile.host.device_view import DeviceView
from harness.compile.host.program import SourceTree
from harness.compile.host.tokens import text_at

GUARD = "put it between `#ifndef __CUDACC_RTC__` and `#endif`"
MOST_REMEDIES = 4  # more would bury the errors
UNKNOWN_NAME = re.compile(r"undefined|has no member|not a template|must be a class or namespace")


def remedies(view: DeviceView, errors: Sequence[Diagnostic]) -> list[str]:
    """For the errors that are left once the host code is gone."""
    found = [
        f"{file.path}:{file.unpaired.line}: this `{file.unpaired.text}` has no partner, so host code "
        f"could not be told from device code. Pair it or, if the host code is right, {GUARD}."
        for file in view.program.files.values()
        if file.unpaired
    ]
    for error in errors:
        found += [*_for_header(view.program, error), *_for_name(view, error)]
    return list(dict.fromkeys(found))[:MOST_REMEDIES]


def _for_header(program: SourceTree, error: Diagnostic) -> Iterator[str]:
    if missing := re.match(r'cannot open source file "(.*?)"', error.message):
        yield f"If only host code needs the #include of {missing[1]}, {GUARD}."
    if library := re.search(r"/(thrust|cub|cute|cutlass)/", error.file):
        includes = [
            f"<{name}> in {file.path.name}"
            for file in program.files.values()
            for name in file.missing
            if name.startswith(library[1]) and not headers.is_host_library(name)
        ]
        if includes:
            yield f"The error may come from {', '.join(includes)}. If only host code needs one, {GUARD}."


def _for_name(view: DeviceView, error: Diagnostic) -> Iterator[str]:
    if not UNKNOWN_NAME.search(error.message):
        return
    names = {name for text in re.findall(r'"([^"]*)"', error.message) for name in re.findall(r"\w+", text)}
    removed = [(item, *cause) for item, cause in view.removed.items() if item.name in names]
    for declaration, file, cause in removed:
        place = f"{file.path}:{declaration.tokens[0].line}: `{declaration.name}`"
        if cause and "JIT mode" not in cause.message:
            yield f"{place} was left out, because NVRTC cannot take line {cause.line}: {cause.message}."
        elif declaration.is_function:
            yield f"{place} is a host function. Mark it `__host__ __device__` if kernels call it."
        else:
            yield f"{place} is a host variable. Make it constexpr, or pass it to the kernel."
    included = {name for file in view.program.files.values() for name in file.missing}
    left_out = sorted(filter(headers.is_host_library, included))
    if not removed and "std" in names:
        yield "NVRTC has no standard library. In device code, use <cuda/std/...> and cuda::std."
    elif not removed and left_out:
        yield (
            f"NVRTC cannot read {', '.join(left_out)}, so device code cannot use what is declared there. "
            "Give kernels plain pointers and CUDA's own types, such as __half."
        )


def notes(program: SourceTree) -> tuple[str, ...]:
    """What the host code would have done for the kernels, and now does not."""
    places = {
        text_at(file.tokens, index + 2): f"{file.path.name}:{token.line}"
        for file in program.files.values()
        for index, token in enumerate(file.tokens)
        if token.text.startswith("cudaMemcpyToSymbol")
    }
    return tuple(
        f"{place}: host code sets `{'`, `'.join(places)}` with cudaMemcpyToSymbol. Host code does not run here, "
        "so kernels see the initial value unless Launch(constants=...) sets it."
        for place in list(places.values())[:1]
    )
