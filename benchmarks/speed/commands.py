"""Timed commands, and the rows that the benchmarks make of them."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.system import process

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Row:
    job: str
    target: str
    measured: str
    met: bool | None  # None where there is no target


def timed(arguments: Sequence[object], folder: Path) -> tuple[float, str]:
    """Seconds and standard output. The harness's cache is `folder`'s own."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
    started = time.perf_counter()
    done = subprocess.run(list(map(str, arguments)), cwd=folder, env=environment, stdout=subprocess.PIPE)
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{arguments} ended with status {done.returncode}:\n{done.stdout.decode(errors='replace')}")
    return seconds, done.stdout.decode(errors="replace")


def harness(folder: Path, *arguments: object) -> tuple[float, Any]:
    print("harness", *arguments, file=sys.stderr)
    seconds, printed = timed([*process.python_module("harness"), *arguments, "--json"], folder)
    print(f"{seconds:.1f} s", file=sys.stderr)
    return seconds, json.loads(printed)


def forget_results(folder: Path) -> None:
    """Cubins and counters. The roofs stay."""
    shutil.rmtree(folder / "cache" / "kernel-harness" / "results", ignore_errors=True)
