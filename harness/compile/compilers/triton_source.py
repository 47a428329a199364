"""What the text of a Python file tells about its Triton kernels, without running it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.compile.sources import read_source
from harness.errors import InputError

ADDRESSING = re.compile(r"load|store|atomic_\w+|make_block_ptr|_?\w*make_tensor_descriptor")
POINTER_NAME = re.compile(r"(?i).*(ptr|pointer)s?")


@dataclass(frozen=True)
class TritonKernel:
    name: str
    parameters: tuple[str, ...]
    pointers: frozenset[str]
    written: frozenset[str]  # of the pointers
    integers: frozenset[str]  # the pointers that it uses as locks
    constants: frozenset[str]  # the tl.constexpr parameters
    decided: frozenset[str]  # those that an autotuner or a heuristic gives
    has_dot: bool


def parse_python(path: Path) -> ast.Module:
    try:
        return ast.parse(read_source(path), path)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not Python that can be read: {error}.") from None


def is_jit(node: ast.AST) -> bool:
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
    return any(re.match(r"(triton\.)?jit\b", ast.unparse(each)) for each in decorators)


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def triton_kernels(tree: ast.Module) -> list[TritonKernel]:
    """Without the functions that only other kernels call."""
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef) and is_jit(node)}
    called = set().union(*(names_in(part) for node in functions.values() for part in node.body))
    return [
        TritonKernel(
            name,
            parameters := tuple(each.arg for each in node.args.args),
            frozenset(
                {*filter(POINTER_NAME.fullmatch, parameters), *_addressed(node, functions, ADDRESSING)}
            ),
            frozenset(_addressed(node, functions, re.compile(r"store|atomic_\w+"))),
            frozenset(_addressed(node, functions, re.compile(r"atomic_(cas|xchg|and|or|xor)"))),
            frozenset(each.arg for each in node.args.args if "constexpr" in ast.unparse(each)),
            frozenset(_decided(node, tree)),
            ".dot(" in ast.unparse(node),
        )
        for name, node in functions.items()
        if name not in called
        and not any(isinstance(each, ast.Return) and each.value for each in ast.walk(node))
    ]


def _decided(function: ast.FunctionDef, tree: ast.Module) -> Iterator[str]:
    """An autotuner's configurations may be made anywhere in the file."""
    places: list[ast.AST] = [*function.decorator_list]
    if any("autotune" in ast.unparse(each) for each in places):
        calls = (each for each in ast.walk(tree) if isinstance(each, ast.Call))
        places += (each for each in calls if ast.unparse(each.func).endswith("Config"))
    for table in (each for place in places for each in ast.walk(place) if isinstance(each, ast.Dict)):
        yield from (str(key.value) for key in table.keys if isinstance(key, ast.Constant))


def _addressed(
    function: ast.FunctionDef, others: dict[str, ast.FunctionDef], by: re.Pattern[str]
) -> set[str]:
    """The parameters from which the addresses of such operations are worked out."""
    others = {name: node for name, node in others.items() if node is not function}
    found: list[str] = []
    for call in (node for node in ast.walk(function) if isinstance(node, ast.Call)):
        if by.fullmatch(name := ast.unparse(call.func).rpartition(".")[2]):
            found += map(_base, [*call.args, *(each.value for each in call.keywords)][:1])
        elif callee := others.get(name):
            inner = _addressed(callee, others, by)
            pairs = zip(callee.args.args, call.args, strict=False)
            found += (_base(value) for parameter, value in pairs if parameter.arg in inner)
    assigned = [node for node in ast.walk(function) if isinstance(node, ast.Assign)]
    for name in found:
        found += {_base(node.value) for node in assigned if ast.unparse(node.targets[0]) == name} - {*found}
    return {each.arg for each in function.args.args} & {*found}


def _base(address: ast.expr) -> str:
    """An address is written as a pointer plus offsets."""
    while isinstance(address, ast.BinOp | ast.Subscript):
        address = address.left if isinstance(address, ast.BinOp) else address.value
    return address.id if isinstance(address, ast.Name) else ""
