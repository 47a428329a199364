"""A first workload for the kernels of a CUDA file, from their signature."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harness.compile.survey import FoundKernel, survey
from harness.compile.symbols import demangled, shown_name, split_declaration
from harness.compile.unit import TranslationUnit, compile_unit
from harness.errors import InputError
from harness.features.scaffold.arguments import arguments_of
from harness.features.scaffold.constants import constants_read
from harness.features.scaffold.draft import ArgumentRole, Draft, DraftArgument, call, quoted, relative
from harness.model.kernel import Dimensions

MOST_VARIANTS = 8  # a dispatch over types and sizes makes a hundred instances, and each has blanks to fill
MOST_LISTED = 20  # about a screen


def from_signature(unit: TranslationUnit, folder: Path) -> Draft:
    """Paths are written relative to `folder`."""
    found = survey(unit)
    # NVRTC tells the parameters of any candidate, and nvcc only of kernels that it is sure to find.
    if "nvrtc" in found.module.versions and any(each.function.parameters is None for each in found.kernels):
        found = survey(replace(unit, candidates=tuple(kernel.name for kernel in found.kernels)))
    kernels = _alike(unit, found.kernels)
    notes = found.notes
    if others := [_described(kernel) for kernel in found.kernels if kernel not in kernels]:
        if (more := len(others) - MOST_LISTED) > 0:
            others[MOST_LISTED:] = [f"and {more} more, which `harness inspect` lists"]
        notes += ("\n  ".join(["These are left out. Choose another kernel with --kernel:", *others]),)
    if any(kernel.function.parameters is None for kernel in kernels):
        named = compile_unit(replace(unit, kernels=tuple(kernel.name for kernel in kernels)), listed=False)
        kernels = [replace(kernel, function=named.functions[kernel.name]) for kernel in kernels]
        kernels = [
            kernel for kernel in kernels if kernel.function.parameters == kernels[0].function.parameters
        ]
    program = unit.program()
    arguments = arguments_of(kernels[0], program)
    variants, passed = [], [argument.name for argument in arguments if argument.passed]
    for label, kernel in zip(labels([kernel.name for kernel in kernels]), kernels, strict=True):
        # The grid stays blank even where host code has a constant one: it must follow the sizes.
        blocks = {shape.block for shape in kernel.shapes if shape.block}
        shape = ["grid=...", f"block={dimensions(blocks.pop()) if len(blocks) == 1 else '...'}"]
        shape += ["shared_bytes=..."] * kernel.has_dynamic_shared
        initial = constants_read(program, kernel.declared, found.module.cubin)
        if unset := [f"{quoted(name)}: ..." for name, data in initial.items() if not any(data)]:
            shape.append(call("constants={", unset, "}"))
        variants.append(launch_entry(unit, label, kernel.name, shape, passed, arguments, folder))
    names = tuple(shown_name(kernel.name) for kernel in kernels)
    return Draft(
        f"the signature of {names[0]}", names, arguments, variants, [*_comments(arguments)], notes=notes
    )


def _alike(unit: TranslationUnit, kernels: Sequence[FoundKernel]) -> list[FoundKernel]:
    """The most that take the same arguments, and so can be variants of one workload."""
    names = [kernel.name for kernel in kernels]
    groups = defaultdict(list)
    for kernel in kernels:
        if names.count(kernel.name) == 1 and "{" not in kernel.name:
            groups[_described(kernel).removeprefix(kernel.name)].append(kernel)
    if not groups:
        raise InputError(
            f"{names[0]} in {unit.path} is overloaded or takes a lambda, and a workload names its kernel. "
            "Give it a name of its own, or choose another with --kernel."
        )
    if len(groups) > 1 and len(unit.kernels) > 1:
        raise InputError(
            "\n  ".join(
                [
                    f"The kernels of {unit.path} take different arguments. Choose one, or several that are alike, "
                    f"as in --kernel '{names[0]}':",
                    *map(_described, kernels),
                ]
            )
        )
    # Among as many, the longest code: the others tend to fill or to check its data.
    most = max(groups.values(), key=lambda group: (len(group), sum(group[0].function.code.opcodes.values())))
    return most[: max(MOST_VARIANTS, len(unit.kernels))]


def _described(kernel: FoundKernel) -> str:
    if kernel.function.parameters is None:
        return f"{kernel.name}({split_declaration(demangled(kernel.function.symbol))[1]})"
    return f"{kernel.name}({', '.join(map(str, kernel.function.parameters))})"


def labels(kernels: Sequence[str]) -> list[str]:
    found: list[str] = []
    for kernel in kernels:
        label = "_".join(re.findall(r"\w+", shown_name(kernel)))
        found.append(f"{label}_{len(found) + 1}" if label in found else label)
    return found


def _comments(arguments: Sequence[DraftArgument]) -> Iterator[str]:
    if any(argument.kind is ArgumentRole.OUTPUT for argument in arguments):
        yield "Pointers without const are taken for Output. Change those that are Input or InOut."
    else:
        yield "Something must be an Output or InOut, so that there is a result to check."
    if any(re.search(r"Struct\(.*=\.\.\.", argument.value) for argument in arguments):
        yield 'A Struct lists its members in order, as in Struct(data="x", n=Scalar("int32", 8)).'
        yield "`harness init FILE -- COMMAND` would fill them in from a real launch."


def launch_entry(
    unit: TranslationUnit,
    label: str,
    kernel: str,
    settings: Sequence[str],
    passed: Sequence[str],
    arguments: Sequence[DraftArgument],
    folder: Path,
) -> str:
    parts = [relative(unit.path, folder), quoted(kernel), *settings]
    if list(passed) != [argument.name for argument in arguments]:
        parts.append(f"arguments=[{', '.join(map(quoted, passed))}]")
    if unit.defines:
        parts.append(f"defines={json.dumps(dict(unit.defines), ensure_ascii=False)}")
    if unit.options:
        parts.append(f"options=[{', '.join(map(quoted, unit.options))}]")
    if unit.includes:
        parts.append(f"includes=[{', '.join(relative(path, folder) for path in unit.includes)}]")
    if unit.architecture.endswith(("a", "f")):
        parts.append(f"requires={quoted(unit.architecture)}")
    return call(f"{quoted(label)}: Launch(", parts, "),")


def dimensions(sizes: Dimensions) -> str:
    x, y, z = sizes
    return str(sizes if z > 1 else (x, y) if y > 1 else x)
