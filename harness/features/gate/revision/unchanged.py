"""Proof that a variant is the same in two revisions. Whatever cannot be proved is measured."""

import ast
import dis
import functools
import re
import types
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.compile.build import Build
from harness.compile.fingerprint import launch_attributes, python_trees
from harness.distribute.sources import files_in
from harness.system.checkout import Checkout
from harness.workload.loading import LoadedWorkload

# Libraries that compute from their arguments alone, except through the names below.
PURE = frozenset(
    {
        "__future__",
        "collections",
        "dataclasses",
        "enum",
        "functools",
        "itertools",
        "math",
        "operator",
        "typing",
    }
    | {"harness", "numpy", "torch", "triton"}
)
# Names by which Python reaches a file, a module or an operator that its text does not show.
REACHES_OUT = re.compile(
    r"_?(load|open|read|import).*|.*(.file|txt|path|_load).*|__(?!init__|name__|call__|future__).*__|exec|eval"
    r"|getattr|attrgetter|methodcaller|globals|vars|memmap|fromregex|ctypeslib|cpp_extension|custom_op|profile"
    r"|hub|ops|classes|package|extern_libs|os|sys|lib|utils|tools|compiler"
)
TRITON_LOAD = "tl.load"  # reads the GPU's memory
# What Python runs as it starts, with no import that shows it.
START_UP = re.compile(r".*/(site|user)customize(\.py|/.*)")
# What says which libraries to install.
PINS = re.compile(r"(requirements|constraints).*\.(txt|in)|environment.*\.ya?ml|.*\.lock|Dockerfile.*")
# Prose and pictures, what only git and CI read, and what Python and the harness write.
INERT = re.compile(
    r".*\.(md|rst|png|jpg|svg|pdf|html)|(.*/)?(LICENSE[^/]*|\.git.*|__pycache__/.*|profiles/(baselines|runs|shards)/.*)"
)


class UnprovableError(Exception):
    """A function reaches something that cannot be written down."""


def python_files(loaded: LoadedWorkload) -> set[Path] | None:
    """All the files that its Python depends on. None where it may reach others."""
    found, waiting = set[Path](), [loaded.file]
    while waiting:
        if (file := waiting.pop()) in found:
            continue
        found.add(file)
        if (tree := _parsed(file)) is None or any(map(REACHES_OUT.fullmatch, _names(tree))):
            return None
        for module in _imports(tree):
            own = [*loaded.folder.glob(f"{module}.py"), *loaded.folder.glob(f"{module}/**/*.py")]
            # A compiled module of that name would be imported instead.
            built = [*loaded.folder.glob(f"{module}.*so"), *loaded.folder.glob(f"{module}/**/*.so")]
            if built or not (own or module in PURE):
                return None
            waiting += own
    return found


def same_python(loaded: LoadedWorkload, checkout: Checkout, changed: Sequence[Path]) -> bool:
    """Python that can reach beyond its own files may depend on any file of the repository."""
    files = python_files(loaded)
    # The repository may hold one of those libraries.
    others = (path.relative_to(checkout.root).with_suffix("").parts for path in changed)
    if files is not None and all(map((PURE - {"harness"}).isdisjoint, others)):
        suspects = [*files, *(path for path in changed if START_UP.fullmatch(path.as_posix()))]
    else:
        own = list(files_in(loaded.folder))  # with those that git ignores
        text = b"".join(file.read_bytes() for file in own if file.suffix == ".py")
        suspects = [
            path
            for path in (*changed, *(file for file in own if not checkout.path_of(file).exists()))
            if not INERT.fullmatch(path.relative_to(checkout.root).as_posix())
            or bytes(Path(path.name)) in text
        ]
    return all(_same_code(path, checkout.path_of(path)) for path in suspects)


def same_reference(base: LoadedWorkload, head: LoadedWorkload) -> bool:
    """By the function itself, which stays the same through most edits of the file around it."""
    if head.workload.stand_in:
        return False  # it is a variant, which may have changed
    try:
        before, after = (_written(side.workload.reference, ()) for side in (base, head))
    except (UnprovableError, ValueError):
        return False
    return before == after and _side_effects(base) == _side_effects(head)


def same_variant(base: Build, head: Build, name: str, python_is_same: bool) -> bool:
    """What runs, and on which inputs."""
    workload = head.loaded.workload
    python = workload.variants[name].functions or any(
        callable(each.fill) for each in workload.tensors.values()
    )
    if name not in base.launches or (python and not python_is_same):
        return False
    before, after = (
        (
            next(each.fingerprint for each in side.variants if each.name == name),
            [launch_attributes(each.module.cubin, each.function.symbol) for each in side.launches[name]],
        )
        for side in (base, head)
    )
    return before == after


def same_demands(base: LoadedWorkload, head: LoadedWorkload, name: str) -> bool:
    """What its result is held to, apart from the reference."""
    before, after = (
        (
            repr(side.numbers),
            [side.tolerance_of(output, side.variants[name]) for output in side.outputs],
            side.required_sizes,
            {
                key: (each.constant, each.domain)
                for key, each in side.tensors.items()
                if each.constant or each.domain
            },
        )
        for side in (base.workload, head.workload)
    )
    return before == after and list(base.workload.outputs) == list(head.workload.outputs)


def _side_effects(loaded: LoadedWorkload) -> list[str]:
    """The statements that may change a library as the workload loads, such as `torch.set_default_dtype(...)`."""
    return [
        ast.dump(statement)
        for tree in python_trees(loaded)
        for statement in tree.body
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef)
        for node in ast.walk(statement)
        if (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
        or (isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    ]


def _same_code(own: Path, earlier: Path) -> bool:
    """Of Python, bar comments and layout."""
    before, after = (_parsed(file) if file.suffix == ".py" else None for file in (earlier, own))
    return bool(before and after and ast.dump(before) == ast.dump(after))


def _parsed(file: Path) -> ast.Module | None:
    try:
        return ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None


def _names(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute) and ast.unparse(node) != TRITON_LOAD:
            yield node.attr
        elif isinstance(node, ast.keyword) and node.arg:
            yield node.arg
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
                yield from parts if parts[0] in PURE else ()


def _imports(tree: ast.Module) -> Iterator[str]:
    """Top-level names. A relative import stays within a package that is taken whole."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _written(value: object, within: tuple[object, ...]) -> object:
    """A function's code with every value that it can reach, as something to compare."""
    inner = functools.partial(_written, within=(*within, value))
    if isinstance(value, types.NoneType | types.EllipsisType | int | float | complex | str | bytes):
        return repr(value)
    if places := [place for place, outer in enumerate(within) if outer is value]:
        return places[0]
    if isinstance(value, tuple | list | frozenset):
        return type(value).__name__, *map(inner, value)
    if isinstance(value, dict):
        return "dict", *map(inner, value.items())
    if isinstance(value, functools.partial):
        return "partial", inner((value.func, value.args, value.keywords))
    if isinstance(value, types.ModuleType) and value.__name__.partition(".")[0] in PURE:
        if not any(map(REACHES_OUT.fullmatch, value.__name__.split("."))):
            return value
    elif isinstance(value, types.CodeType):
        imported = {each.argval for each in dis.get_instructions(value) if each.opname == "IMPORT_NAME"}
        names = (part for name in value.co_names for part in name.split("."))
        if {name.partition(".")[0] for name in imported} <= PURE and not any(
            map(REACHES_OUT.fullmatch, names)
        ):
            shape = value.co_argcount, value.co_flags, value.co_exceptiontable
            return value.co_code, shape, value.co_names, value.co_varnames, inner(value.co_consts)
    elif isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        used = {name: value.__globals__[name] for name in _used(value.__code__) if name in value.__globals__}
        return inner((value.__code__, value.__defaults__, value.__kwdefaults__, cells, used, vars(value)))
    raise UnprovableError


def _used(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _used(constant)
