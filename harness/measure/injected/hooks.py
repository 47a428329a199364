"""Ways into a program that neither change what it computes nor let a fault of ours reach it."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from typing import Any

from .protocol import FAILURE_SUFFIX, FOLDER_VARIABLE


def own_file(suffix: str) -> str:
    return os.path.join(os.environ[FOLDER_VARIABLE], f"{os.getpid()}{suffix}")


def save(suffix: str, content: object) -> None:
    """As JSON, whole or not at all."""
    with open(own_file(".partial"), "w", encoding="utf-8") as file:
        json.dump(content, file)
    os.replace(file.name, own_file(suffix))


def report(error: Exception) -> None:
    with (
        contextlib.suppress(OSError, KeyError),
        open(own_file(FAILURE_SUFFIX), "w", encoding="utf-8") as file,
    ):
        file.write(f"{type(error).__name__}: {error}")


def contained(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its errors are reported to the harness, and it then returns None."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            report(error)
            return None

    return call


def hide_from_dynamo(function: Callable[..., Any]) -> None:
    """Under `torch.compile` every frame that starts is offered to the compiler, a callback's too."""
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def before(owner: Any, name: str, action: Callable[..., None]) -> None:
    """`action` gets the call's positional arguments."""
    original, action = getattr(owner, name), contained(action)

    @functools.wraps(original)
    def call(*arguments: Any, **keywords: Any) -> Any:
        action(*arguments)
        return original(*arguments, **keywords)

    setattr(owner, name, call)


def after(owner: Any, name: str, action: Callable[[], None]) -> None:
    original, action = getattr(owner, name), contained(action)

    @functools.wraps(original)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return original(*arguments, **keywords)
        finally:
            action()

    setattr(owner, name, call)


def when_imported(name: str, action: Callable[[Any], None]) -> None:
    """Calls `action` with the module, as soon as the program has imported it."""
    if name in sys.modules:
        contained(action)(sys.modules[name])
    else:
        sys.meta_path.insert(0, _ImportWatcher(name, contained(action)))


class _ImportWatcher:
    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        # Libraries look for a module long before they import it, so this stays until it has run.
        if name != self._name:
            return None
        later = [
            each for each in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(each, "find_spec")
        ]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        loader: Any = spec and spec.loader
        if not hasattr(loader, "exec_module"):
            return spec
        execute = loader.exec_module

        def execute_and_act(module: Any) -> None:
            execute(module)
            if module.__name__ == name and self in sys.meta_path:
                # A new list, since an import in another thread may be going through the old one.
                sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
                self._action(module)

        loader.exec_module = execute_and_act
        return spec
