"""A first workload for a function or a Triton kernel of a Python file."""

import ast
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.compile.compilers.triton_source import (
    TritonKernel,
    is_jit,
    names_in,
    parse_python,
    triton_kernels,
)
from harness.errors import InputError
from harness.features.scaffold.draft import HERE, ArgumentRole, Draft, call, quoted, relative
from harness.features.scaffold.observed import Observed, shape_text
from harness.features.scaffold.recording import UserCommand
from harness.model.dtypes import DTYPES
from harness.workload.fields import choices

MODULE = "source"  # the name of the user's file in the workload
TRIED_WARPS, TRIED_STAGES = (2, 4, 8), (2, 3, 4)  # around Triton's defaults, 4 and 3
TILE_NAME = re.compile(r"(?i).*(block|tile)|B[MNK]$")
SMALLEST_TILE = 16  # that tl.dot takes
NOT_KERNELS = re.compile(r"_*(test|bench|main)")  # the starts of names


class PythonSource:
    def __init__(self, path: Path, asked: Sequence[str], folder: Path) -> None:
        tree = parse_python(path)
        self.path, self._folder = path, folder
        self.kernels = {kernel.name: kernel for kernel in triton_kernels(tree)}
        self.functions = dict(_functions(tree))
        known = [*self.functions, *self.kernels]
        for name in asked:
            if name not in known:
                raise InputError(f"--kernel: {path} has no function {name!r}. {choices(name, known)}")
        own = [name for name in self.functions if not NOT_KERNELS.match(name)]
        public = [name for name in own if not name.startswith("_")]
        # What launches a Triton kernel also works out its grid, so it comes before the kernel.
        launchers = [name for name in own if names_in(self.functions[name]) & self.kernels.keys()]
        self.asked, self.wanted = list(asked), list(asked or [*launchers, *self.kernels] or public)
        if not self.wanted:
            raise InputError(f"{path} has no function that a workload could call. Name one with --kernel.")

    def from_signature(self) -> Draft:
        name, seen = self.wanted[0], Observed("")
        kernel = self.kernels.get(name)
        passed = [*(self._kernel_blanks(kernel, seen) if kernel else self._function_blanks(name, seen))]
        taken = [each.name for each in seen.arguments]
        if not kernel:
            seen.add("result", ArgumentRole.OUTPUT, "Output(..., shape=...)", "what it returns")
        names = self.asked or [name]
        others = ", ".join(each for each in self.wanted if each not in names)
        return Draft(
            f"the signature of {name}",
            tuple(names),
            seen.arguments,
            [f"{quoted(each)}: {_label(each)}," for each in names],
            ["Each parameter is taken for a tensor. Put a number in the place of those that are not."]
            * (not kernel),
            [*self._definitions(names, taken, passed, "[...]" * bool(kernel), "" if kernel else "result")],
            notes=(f"Others to choose with --kernel: {others}.",) * bool(others),
        )

    def from_call(self, command: UserCommand, data_folder: str) -> Draft:
        seen = Observed(data_folder)
        with command.calls(self.path, self.wanted) as (path, *_):
            record = json.loads(path.read_bytes())
            tensors: dict[int, str] = {}

            def written(name: str, value: Mapping[str, Any]) -> str:
                if "unknown" in value:
                    raise InputError(
                        f"{record['function']} was given a {value['unknown']} for `{name}`, which a workload cannot "
                        "make. Run init without the command, and fill in the draft."
                    )
                if "items" in value:
                    items = "".join(f"{written(name, item)}, " for item in value["items"]).strip()
                    return f"{value['text'][0]}{items}{value['text'][1]}"
                if (place := value.get("tensor")) is not None and place not in tensors:
                    tensors[place] = _given(seen, name, record["given"][place], path.with_suffix(f".{place}"))
                return _literal(value["text"]) if place is None else tensors[place]

            passed = [
                f"{name}=" * keyword + written(name, value) for name, keyword, value in record["arguments"]
            ]
        returned = ", ".join(
            f"{quoted(_result(seen, each))}: result{each['place']}" for each in record["results"]
        )
        name, launch = record["function"], record["triton"]
        names = list(dict.fromkeys([name, *self.asked]))
        steps, grid, fixed = {each: _label(each) for each in names}, "", {}
        if name in self.kernels:
            # The program's own rule for the grid is out of reach, so the settings must stay those that fit it.
            grid, fixed = f"[{tuple(launch['grid'])}]", launch["settings"]
            steps[name] = call(
                "Triton(", [steps[name], *(f"{key}={value!r}" for key, value in fixed.items())]
            )
        return Draft(
            f"the first call of {name}",
            tuple(names),
            seen.arguments,
            [f"{quoted(each)}: {step}," for each, step in steps.items()],
            definitions=[*self._definitions(names, [*tensors.values()], passed, grid, f"{{{returned}}}")],
            spaces=[_space(name, launch, fixed)] if launch else (),
            moved_bytes=seen.moved_bytes,
            files=seen.files,
        )

    def _definitions(
        self, names: Sequence[str], taken: Sequence[str], passed: Sequence[str], grid: str, returned: str
    ) -> Iterator[str]:
        yield f"{MODULE} = PythonFile({HERE} / {relative(self.path, self._folder)})"
        for name in names:
            callee = name.replace(".forward", ".apply")
            yield f"\n\ndef {_label(name)}({', '.join(taken)}):"
            statement = call(f"{'result = ' * bool(returned.strip('{}'))}{MODULE}.{callee}{grid}(", passed)
            if any(re.match(r"(\w+=)?torch\.", each) for each in passed):
                yield "    import torch\n"
            yield from (f"    {line}" for line in statement.splitlines())
            if returned.strip("{}"):
                yield f"    return {returned}"
        yield "\n"

    def _function_blanks(self, name: str, seen: Observed) -> Iterator[str]:
        parameters = self.functions[name].args
        names = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
        for each in names["." in name : len(names) - len(parameters.defaults)]:
            yield seen.add(each, ArgumentRole.INPUT, "Input(..., shape=...)")

    def _kernel_blanks(self, kernel: TritonKernel, seen: Observed) -> Iterator[str]:
        for name in (each for each in kernel.parameters if each not in kernel.decided):
            if name in kernel.constants:
                yield f"{name}=..."
            elif name in kernel.written:
                yield f"{name}={seen.add(name, ArgumentRole.OUTPUT, 'Output(..., shape=...)')}"
            elif name in kernel.pointers:
                yield f"{name}={seen.add(name, ArgumentRole.INPUT, 'Input(..., shape=...)')}"
            else:
                yield f"{name}={seen.add(name, ArgumentRole.NUMBER, '...')}"


def _functions(tree: ast.Module) -> Iterator[tuple[str, ast.FunctionDef]]:
    """Those at the top of the file, and the forward passes of its autograd functions."""
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and not is_jit(node):
            yield node.name, node
        elif isinstance(node, ast.ClassDef) and any(
            ast.unparse(base).endswith("Function") for base in node.bases
        ):
            members = (each for each in node.body if isinstance(each, ast.FunctionDef))
            yield from ((f"{node.name}.forward", each) for each in members if each.name == "forward")


def _space(name: str, launch: Mapping[str, Any], fixed: Mapping[str, object]) -> str:
    """Half and twice each block size, where the grid follows it."""
    values: dict[str, Sequence[object]] = {key: [value] for key, value in fixed.items()}
    for key, size in launch["settings"].items() if launch["grid_follows"] and not fixed else ():
        if TILE_NAME.match(key) and type(size) is int and size >= SMALLEST_TILE:
            values[key] = [each for each in (size // 2, size, size * 2) if each >= SMALLEST_TILE]
    values |= {"num_warps": TRIED_WARPS, "num_stages": TRIED_STAGES}
    table = call("{", [f"{quoted(key)}: {list(tried)}" for key, tried in values.items()], "}")
    return call(
        f"{quoted(name)}: Space(", [f"lambda **settings: Triton({_label(name)}, **settings)", table], "),"
    )


def _label(function: str) -> str:
    return f"call_{function.replace('.', '_').lstrip('_')}"


def _literal(text: str) -> str:
    if text.startswith("device("):
        return '"cuda"'
    return f'float("{text}")' if text in ("inf", "-inf", "nan") else text


def _dtype(layout: Mapping[str, Any]) -> str:
    found = next((name for name, dtype in DTYPES.items() if dtype.torch_name == layout["dtype"]), None)
    if found is None or not math.prod(layout["shape"]):
        raise InputError(f"A workload cannot hold a {layout['dtype']} tensor of the shape {layout['shape']}.")
    return found


def _given(seen: Observed, name: str, layout: Mapping[str, Any], file: Path) -> str:
    shape, strides = layout["shape"], layout["strides"]
    return seen.add_tensor(
        name + "_" * (name in (MODULE, "result")),
        _dtype(layout),
        file.read_bytes(),
        changed=layout["changed"],
        shape=shape,
        strides=strides,
    )


def _result(seen: Observed, layout: Mapping[str, Any]) -> str:
    dtype = _dtype(layout)
    seen.moved_bytes += math.prod(layout["shape"]) * DTYPES[dtype].size_bytes
    name = "_".join(["result", *re.findall(r"\w+", layout["place"])])
    return seen.add(
        name, ArgumentRole.OUTPUT, f"Output({quoted(dtype)}, shape={shape_text(layout['shape'])})"
    )
