"""Finds the kernels of a file that no workload describes, with what its host code says about them."""

import re
from dataclasses import dataclass, replace

from harness.compile.compilers.interface import CompileError
from harness.compile.host.kernels import DeclaredKernel, declared_kernels
from harness.compile.host.launches import HostCode
from harness.compile.host.program import SourceTree
from harness.compile.host.tokens import spelled
from harness.compile.symbols import name_of
from harness.compile.unit import Function, Module, TranslationUnit, compile_unit
from harness.errors import InputError
from harness.model.kernel import Shape

DYNAMIC_SHARED = re.compile(r"\bextern\b[^;{\"]*__shared__|__shared__ extern\b")


@dataclass(frozen=True)
class FoundKernel:
    name: str  # as a Launch takes it
    function: Function
    declared: DeclaredKernel | None  # None for one that a macro writes
    shapes: tuple[Shape, ...]  # of its launches in host code, as far as they are constant
    has_dynamic_shared: bool


@dataclass(frozen=True)
class Survey:
    kernels: tuple[FoundKernel, ...]  # in the order of the source
    module: Module
    notes: tuple[str, ...]


def survey(unit: TranslationUnit) -> Survey:
    """In `unit.kernels`, a template's bare name stands for every instance that host code launches."""
    program = unit.program()
    declared, host = declared_kernels(program), HostCode(program)
    if unit.kernels:
        declared = [kernel for kernel in declared if any(_names(name, kernel) for name in unit.kernels)]
    bare = [name for name in unit.kernels if "<" not in name and any(_names(name, item) for item in declared)]
    required = tuple(name for name in unit.kernels if name not in bare)
    launches = [launch for kernel in declared for launch in host.launches(kernel)]
    candidates = [kernel.name for kernel in declared if not kernel.is_template]
    candidates += [*(launch.kernel for launch in launches), *unit.candidates]
    asked = replace(unit, kernels=required, candidates=tuple(dict.fromkeys(candidates)))
    module = compile_unit(asked)
    unfound: tuple[str, ...] = ()
    # Where the arguments of a launch could not be read from the text, only the host code itself can tell.
    unread = {launch.kernel.partition("<")[0] for launch in launches if "<" in launch.kernel}
    unread -= {name_of(function.symbol).partition("<")[0] for function in module.functions.values()}
    if unread and not required and "nvcc" not in module.versions:
        try:
            module = compile_unit(replace(asked, as_launched=True))
        except CompileError as error:
            if error.errors and not module.functions:
                raise
            unfound = (f"nvcc would find the instances that host code launches. {error}",)

    symbols = {name: function.symbol for name, function in module.functions.items()}
    found: dict[str, FoundKernel] = {}
    for key, function in module.functions.items():
        name = name_of(key) if key == function.symbol else key
        source = next((kernel for kernel in declared if _names(name, kernel)), None)
        if not unit.kernels or key in required or (source and any(_names(item, source) for item in bare)):
            shapes = {launch.shape: None for launch in launches if symbols.get(launch.kernel) == symbols[key]}
            dynamic = _has_dynamic_shared(program, source)
            found.setdefault(function.symbol, FoundKernel(name, function, source, tuple(shapes), dynamic))
    notes = tuple(
        f"{kernel} is a template, and no launch gives it constant arguments. "
        f"Name them with --kernel '{kernel.name}<...>'."
        for kernel in declared
        if kernel.is_template and not any(_names(item.name, kernel) for item in found.values())
    )
    if not found:
        raise InputError(
            "\n".join(notes + unfound) or f"{unit.path} defines no kernel for {unit.architecture}."
        )
    return Survey(tuple(sorted(found.values(), key=_place)), module, module.notes + notes)


def _names(name: str, kernel: DeclaredKernel) -> bool:
    return f"::{kernel.name}".endswith("::" + name.partition("<")[0].strip())


def _has_dynamic_shared(program: SourceTree, kernel: DeclaredKernel | None) -> bool:
    """Whether `extern __shared__` is within its reach; for a kernel that a macro writes, anywhere."""
    tokens = program.reach([kernel.declaration] if kernel else list(program.declarations()))
    macros = (macro.body for word in program.words(tokens) for macro in program.macros.get(word, ()))
    return any(DYNAMIC_SHARED.search(spelled(part)) for part in (tokens, *macros))


def _place(kernel: FoundKernel) -> tuple[str, int]:
    """A kernel's first instruction belongs to the line that declares it."""
    line = next(iter(kernel.function.lines.values()), None)
    return (line.file, line.line) if line else ("", 0)
