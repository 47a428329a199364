"""A file of Python that a workload uses, run only as far as its definitions go."""

import __future__

import ast
import dis
import importlib.util
import sys
import types
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.workload.fields import FieldError


class PythonFile:
    """`PythonFile(path).name` is what the file defines under that name.

    Files of kernels often end with tests and benchmarks that importing would run, so it stops at the last
    statement that the name needs. Nothing runs before a name is asked for. An import or a definition that fails is
    passed over unless the name needs it, since a kernel seldom needs all the packages that its launcher does.
    """

    def __init__(self, path: str | Path) -> None:
        self._path, self._done = Path(path).resolve(), set[int]()
        self.__file__ = str(self._path)
        if not self._path.is_file():
            raise FieldError(f"PythonFile: {path} does not exist. Give its whole path, from `__file__`.")
        tree = ast.parse(self._path.read_bytes(), self._path)
        future = compile(tree, self._path, "exec").co_flags & __future__.annotations.compiler_flag
        self._statements = [compile(ast.Module([each], []), self._path, "exec", future) for each in tree.body]
        self._definitions = {place for place, each in enumerate(tree.body) if _only_defines(each)}
        self._root = self._path.parent
        while (self._root / "__init__.py").is_file():
            self._root = self._root.parent
        package = self._path.parent.relative_to(self._root).parts
        # Under a name of its own, so that an import of the file does not find this part of it.
        name = f"{self._path.stem}_{zlib.crc32(bytes(self._path)):x}"
        spec = importlib.util.spec_from_file_location(".".join((*package, name)), self._path)
        assert spec is not None
        self._module = importlib.util.module_from_spec(spec)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        needed = self._needed(name)
        sys.modules[self._module.__name__] = self._module  # where torch.compile and dataclasses look for it
        sys.path.insert(0, str(self._root))
        try:
            self._run(needed)
        finally:
            sys.path.remove(str(self._root))
        setattr(self, name, value := getattr(self._module, name))  # so that a timed call does not come here
        return value

    def _run(self, needed: list[int]) -> None:
        passed_over: list[Exception] = []
        for place in sorted({*range(max(needed) + 1)} - self._done):
            try:
                exec(self._statements[place], vars(self._module))
                self._done.add(place)
            except Exception as error:
                if place in needed or place not in self._definitions:
                    if passed_over and isinstance(error, NameError):
                        raise passed_over[0] from None
                    raise
                passed_over.append(error)

    def _needed(self, name: str) -> list[int]:
        defining = {
            step.argval: place
            for place, code in enumerate(self._statements)
            for step in dis.get_instructions(code)
            if step.opname == "STORE_NAME"
        }
        if name not in defining:
            raise FieldError(f"{self._path} does not define {name!r}.")
        places = [defining[name]]
        for place in places:
            places += {defining.get(each, place) for each in _globals(self._statements[place])} - {*places}
        return places


def _only_defines(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return statement.names[0].name != "*"
    return isinstance(statement, ast.FunctionDef | ast.ClassDef)


def _globals(code: types.CodeType) -> Iterator[str]:
    yield from (
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _globals(constant)
