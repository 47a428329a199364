"""The workers of one parent take turns on the GPU. They tell each other by file locks, which end with a process."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from harness.measure.worker.protocol import PRIMED_FILE
from harness.system.files import is_locked

TURN_LOCK = "turn.lock"  # beside the workers' folders


def take_turn(folder: Path) -> int:
    """It lasts until this process ends. Gives how many other workers wait on the GPU."""
    with contextlib.suppress(OSError):
        _locked(folder.parent / TURN_LOCK)
    others = [file for file in folder.parent.glob(f"*/{PRIMED_FILE}") if file.parent != folder]
    return sum(bool(is_locked(file)) for file in others)


@contextlib.contextmanager
def short_turn(folder: Path) -> Iterator[None]:
    turn = _locked(folder.parent / TURN_LOCK)
    try:
        yield
    finally:
        os.close(turn)


def wait_on_gpu(folder: Path) -> None:
    """Says that this process has a context, so that the others do not take it for a stranger."""
    _locked(folder / PRIMED_FILE)


def _locked(path: Path) -> int:
    fcntl.flock(handle := os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), fcntl.LOCK_EX)
    return handle
