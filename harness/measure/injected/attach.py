"""The entry point. Until the program imports torch, nothing else is loaded."""

from __future__ import annotations

import atexit
import os
import sys
from typing import Any

from .hooks import contained, own_file, when_imported
from .protocol import FOLDER_VARIABLE, IMPORTS_SUFFIX, IMPORTS_VARIABLE, STOPWATCH_VARIABLE, SWITCHES_VARIABLE


def attach() -> None:
    if FOLDER_VARIABLE in os.environ:
        when_imported("torch", _install)
        if IMPORTS_VARIABLE in os.environ:
            atexit.register(contained(_list_imports))


def _list_imports() -> None:
    """Without those of the Python environment, which may lie inside the project."""
    # Asking a lazy module for an attribute makes it load.
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    folders = (sys.prefix, sys.base_prefix, os.path.dirname(__file__))
    apart = tuple(os.path.join(folder, "") for folder in folders)
    own = [os.path.abspath(file) for file in files if isinstance(file, str) and os.path.isfile(file)]
    with open(own_file(IMPORTS_SUFFIX), "w", encoding="utf-8", errors="surrogateescape") as listing:
        listing.writelines(f"{file}\n" for file in own if not file.startswith(apart))


def _install(_torch: Any) -> None:
    from .schedule import Schedule
    from .steps import wrap_models
    from .stopwatch import Stopwatch
    from .switches import Switches

    parts: list[Switches | Stopwatch] = []
    if SWITCHES_VARIABLE in os.environ:
        parts.append(Switches(os.environ[SWITCHES_VARIABLE].split(",")))
    if STOPWATCH_VARIABLE in os.environ:
        parts.append(Stopwatch(os.environ[STOPWATCH_VARIABLE]))
    else:
        Schedule().install()
    for part in parts:
        part.install()
    if parts:
        wrap_models([part.wrap for part in parts])
