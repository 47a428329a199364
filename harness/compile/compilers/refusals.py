"""Words a compiler's refusal, with the likely remedy ahead of its log."""

import os
import re
from collections.abc import Iterator, Sequence

from harness.compile.compilers.diagnostics import Diagnostic, errors_in, readable
from harness.compile.compilers.interface import CompileError, TranslationUnit
from harness.compile.host.kernels import declared_kernels
from harness.errors import InputError
from harness.system.toolkit import include_folders

# In NVRTC's words, and in those of nvcc's host compiler.
MISSING_HEADER = re.compile(r'cannot open source file "(.*?)"|^(.*?): No such file or directory')
OTHER_TARGET = re.compile(r"(?:'([^']+)'.*)?(?:not supported on \.target|requires \.target (sm_\d+[af]?))")
# By the start of an instruction that only one chip has; ptxas does not say which.
OWN_INSTRUCTIONS = {"wgmma": "sm_90a", "setmaxnreg": "sm_90a", "tcgen05": "sm_100a"}
PACKAGES = {
    r"(torch|ATen|c10|pybind11)/.*": "torch",
    r"(cute|cutlass)/.*": "nvidia-cutlass",
    r"cublas\w*\.h": "nvidia-cublas",
    r"curand\w*\.h": "nvidia-curand",
    r"cusparse\w*\.h": "nvidia-cusparse",
    r"cufft\w*\.h": "nvidia-cufft",
    r"nvtx3/.*": "nvidia-nvtx",
}
UNDEFINED_MACRO = re.compile(r'identifier "(_*[A-Z][A-Z0-9_]*)" is undefined')
FOLDERS_UP = 4  # from a sample's folder to its repository's root


def source_error(unit: TranslationUnit, compiler: str, log: str, advice: Sequence[str]) -> CompileError:
    errors = errors_in(log)
    missing = [found[1] or found[2] for error in errors if (found := MISSING_HEADER.match(error.message))]
    remedies = [*_for_target(log), *(_for_header(unit, name) for name in missing[:1])]
    remedies += [*_for_macros(unit, errors), *advice]
    heading = f"{unit.path.name} does not compile for {unit.architecture} ({compiler})"
    parts = (
        [f"{heading}. " + "\n".join(remedies), readable(log)]
        if remedies
        else [f"{heading}:\n{readable(log)}"]
    )
    if missing:
        folders = (unit.path.parent, *unit.folders, *include_folders())
        parts.append("\n  ".join(["Include paths, in order:", *map(str, folders)]))
    return CompileError("\n\n".join(parts), errors)


def name_error(unit: TranslationUnit, names: Sequence[str], reason: str) -> InputError:
    declared = ", ".join(map(str, declared_kernels(unit.program()))) or "none found"
    return InputError(
        f"{unit.path} has no kernel that fits {' or '.join(names)}: "
        f"{reason}. Its kernels: {declared}. A template needs its arguments, as in name<32>."
    )


def _for_target(log: str) -> Iterator[str]:
    if "device-side kernel launch" in log or "separate compilation mode" in log:
        yield (
            "A kernel that launches another needs relocatable code: inspect it with --option=-rdc=true. "
            "To time it, use `harness run` on your own build."
        )
    if found := OTHER_TARGET.search(log):
        own = next(((name, chip) for name, chip in OWN_INSTRUCTIONS.items() if f"'{name}" in log), None)
        feature, needed = own or (found[1] or "an instruction", found[2])
        if needed:
            yield f'It uses {feature}, which needs {needed}: give --arch {needed}, or Launch(requires="{needed}").'
        else:
            yield f"It uses {feature}, which another architecture has: name that with --arch, or Launch(requires=)."


def _for_macros(unit: TranslationUnit, errors: Sequence[Diagnostic]) -> Iterator[str]:
    """Many builds give sizes on the command line."""
    program, found = unit.program(), [UNDEFINED_MACRO.match(error.message) for error in errors]
    declared = {item.name for item in program.declarations()} | program.macros.keys()
    if (
        found
        and found[0]
        and (names := dict.fromkeys(each[1] for each in found if each and each[1] not in declared))
    ):
        yield (
            f"Nothing defines {', '.join(names)}. If your build does, give "
            f"{' '.join(f'-D {name}=VALUE' for name in names)}, or Launch(defines={{...}}) in a workload."
        )


def _for_header(unit: TranslationUnit, name: str) -> str:
    workload = "Launch(includes=[...]) in a workload"
    # /home and /tmp are no project's root.
    for root in (folder for folder in unit.path.parents[:FOLDERS_UP] if len(folder.parts) > 2):
        for folder in (root, *root.glob("*/")):
            if os.path.isfile(folder / name):  # noqa: PTH113 (never raises)
                return f"It needs {name}: give -I {folder}, or {workload}."
    package = next((package for pattern, package in PACKAGES.items() if re.fullmatch(pattern, name)), None)
    install = f"run `pip install {package}`, or " if package else ""
    return f"It needs {name}: {install}give its folder with -I, or with {workload}."
