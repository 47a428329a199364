"""Waits for saves."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import watchfiles

from harness.errors import InputError
from harness.features.watch import sources
from harness.features.watch.editing import EditLoop
from harness.features.watch.standing import Answer

QUIET_MS = 10  # an editor's save is several writes and renames, within less than this
# The files are also looked at this often: a network file system tells of no change.
LOOK_MS = 1000


def watch(loop: EditLoop, show: Callable[[Answer], None]) -> None:
    """Until it is interrupted."""
    seen = None
    while True:
        if not (folders := _folders(loop)):
            raise InputError(f"{loop.file.parent} is gone, so there is nothing left to watch.")
        for _ in _wakings(folders):
            known = [loop.file.parent / name for name in loop.taken.contents]
            data = (path for path, *_ in loop.taken.others)
            if (now := sources.stamps([*sources.sources_in(folders), *known, *data])) != seen:
                seen = now
                if answer := loop.attempt(show):
                    show(answer)
            if _folders(loop) != folders:
                break


def serve(loop: EditLoop, request: Path, show: Callable[[Answer], None]) -> None:
    """Makes an attempt each time that this file appears, until it is interrupted."""
    while True:
        while not request.exists():
            time.sleep(QUIET_MS / 1000)
        request.unlink()
        answer = loop.attempt(lambda _: None, always=True)
        assert answer
        show(answer)


def _wakings(folders: set[Path]) -> Iterator[object]:
    """The first comes at once."""
    yield None
    yield from watchfiles.watch(
        *folders,
        watch_filter=None,
        step=QUIET_MS,
        rust_timeout=LOOK_MS,
        yield_on_timeout=True,
        recursive=False,
    )


def _folders(loop: EditLoop) -> set[Path]:
    folder, taken = loop.file.parent, loop.taken
    files = [loop.file, *(folder / name for name in taken.contents), *(path for path, *_ in taken.others)]
    return {path.parent.resolve() for path in files if path.parent.is_dir()}
