"""What the text of a Python file tells about its Triton kernels, without running it."""

import ast
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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
    integers: frozenset[str]  # the pointers to locks, indices and bounds
    constants: frozenset[str]  # the tl.constexpr parameters
    decided: frozenset[str]  # those that an autotuner or a heuristic gives
    extents: frozenset[str]  # the names in its calls of tl.arange
    operands: frozenset[str]  # the names in its arithmetic
    optional: frozenset[str]  # those that it tests for None
    launched: Mapping[str, object]  # what the file's first launch of it passes, where that is constant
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
        _kernel(node, functions, tree)
        for name, node in functions.items()
        if name not in called
        and not any(isinstance(each, ast.Return) and each.value for each in ast.walk(node))
    ]


def _kernel(node: ast.FunctionDef, functions: dict[str, ast.FunctionDef], tree: ast.Module) -> TritonKernel:
    parameters, reached = tuple(each.arg for each in node.args.args), [node]
    for function in reached:
        reached += [
            each for name, each in functions.items() if name in names_in(function) and each not in reached
        ]
    whole = ast.Module([*reached], [])
    sums = (each for each in ast.walk(whole) if isinstance(each, ast.BinOp))
    locks = _addressed(node, functions, re.compile(r"atomic_(cas|xchg|and|or|xor)"))
    return TritonKernel(
        node.name,
        parameters,
        frozenset({*filter(POINTER_NAME.fullmatch, parameters), *_addressed(node, functions, ADDRESSING)}),
        frozenset(_addressed(node, functions, re.compile(r"store|atomic_\w+"))),
        frozenset({*locks, *_holding_indices(node)}),
        frozenset(each.arg for each in node.args.args if "constexpr" in ast.unparse(each)),
        frozenset(_decided(node, tree)),
        frozenset(name for call in _calls(whole, "arange") for name in names_in(call)),
        frozenset(side.id for each in sums for side in (each.left, each.right) if isinstance(side, ast.Name)),
        frozenset(re.findall(r"(\w+) is (?:not )?None", ast.unparse(whole))),
        _launched(node.name, parameters, tree),
        bool(_calls(whole, "dot")),
    )


def _calls(node: ast.AST, pattern: str | re.Pattern[str]) -> list[ast.Call]:
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return [each for each in calls if re.fullmatch(pattern, ast.unparse(each.func).rpartition(".")[2])]


def _launched(kernel: str, parameters: Sequence[str], tree: ast.Module) -> dict[str, object]:
    for scope in tree.body:
        for call in _calls(scope, rf"{kernel}\[.*"):
            placed = itertools.takewhile(lambda each: not isinstance(each, ast.Starred), call.args)
            passed = [
                *zip(parameters, placed, strict=False),
                *((each.arg, each.value) for each in call.keywords),
            ]
            known = _bound_once(tree) | _bound_once(scope)
            values = {name: known.get(ast.unparse(value), value) for name, value in passed}
            return {
                name: each.value for name, each in values.items() if name and isinstance(each, ast.Constant)
            }
    return {}


def _bound_once(scope: ast.AST) -> dict[str, ast.expr]:
    """The values of names that only one assignment, or a parameter's default, gives one."""
    values: dict[str, ast.expr] = {}
    times: Counter[str] = Counter()
    for node in ast.walk(scope):
        if isinstance(node, ast.Assign):
            values[ast.unparse(node.targets[0])] = node.value
        elif isinstance(node, ast.arguments):
            values |= zip([each.arg for each in node.args][::-1], node.defaults[::-1], strict=False)
        elif isinstance(node, ast.arg):
            times[node.arg] += 1
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            times[node.id] += 1
    return {name: value for name, value in values.items() if times[name] == 1}


def _holding_indices(function: ast.FunctionDef) -> Iterator[str]:
    """The pointers from which a part of an address, or a bound of a loop, is loaded."""
    used = [each for call in _calls(function, ADDRESSING) for each in call.args[:1]]
    used += (each for call in _calls(function, "range") for each in call.args)
    assigned = [node for node in ast.walk(function) if isinstance(node, ast.Assign)]
    for part in used:
        if loads := _calls(part, "load"):
            yield from _parameters_behind([_base(each) for load in loads for each in load.args[:1]], function)
        elif ".to(tl.int" not in ast.unparse(part):
            earlier = (each for each in assigned if each.lineno < part.lineno and each.value not in used)
            used += [each.value for each in earlier if ast.unparse(each.targets[0]) in names_in(part)]


def _decided(function: ast.FunctionDef, tree: ast.Module) -> Iterator[str]:
    """An autotuner's configurations may be made anywhere in the file."""
    places: list[ast.AST] = [*function.decorator_list]
    if any("autotune" in ast.unparse(each) for each in places):
        places += _calls(tree, ".*Config")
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
    return _parameters_behind(found, function)


def _parameters_behind(found: list[str], function: ast.FunctionDef) -> set[str]:
    assigned = [node for node in ast.walk(function) if isinstance(node, ast.Assign)]
    for name in found:
        found += {_base(node.value) for node in assigned if ast.unparse(node.targets[0]) == name} - {*found}
    return {each.arg for each in function.args.args} & {*found}


def _base(address: ast.expr) -> str:
    """An address is written as a pointer plus offsets."""
    while isinstance(address, ast.BinOp | ast.Subscript):
        address = address.left if isinstance(address, ast.BinOp) else address.value
    return address.id if isinstance(address, ast.Name) else ""
