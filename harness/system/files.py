"""Writes that leave either the old content or the whole new one, and reads of a bounded size."""

import contextlib
import fcntl
import os
import re
import secrets
import shutil
import time
from pathlib import Path

from harness.errors import InputError, MachineError

PARTIAL_PATTERN = ".*.????????.partial"
# No write takes this long, so what is older was left by a process that was killed.
ABANDONED_SECONDS = 3600
DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/([0-9]{1,9})|/dev/std(?:out|err)")
STREAMS = {"stdout": 1, "stderr": 2}


def write_whole(path: Path, content: str | bytes) -> None:
    """A link is followed, and stays. A pipe, a device or an open descriptor is written as it is."""
    # A file name that is not UTF-8 arrives with lone surrogates.
    data = content.encode(errors="replace") if isinstance(content, str) else content
    try:
        if descriptor := DESCRIPTOR.fullmatch(str(path.absolute())):
            # Opened again, a file that the shell redirected to would have a second position.
            with open(int(descriptor[1] or STREAMS[path.name]), "wb", closefd=False) as file:
                file.write(data)
        elif path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            if (target := Path(os.path.realpath(path))).is_symlink():
                raise InputError(f"Cannot write {path}: its links form a loop. Choose another place.")
            remove_abandoned(target.parent)
            replace_content(target, data, durable=True)
    except OSError as error:
        raise write_error(path, error) from error


def replace_content(path: Path, data: bytes, *, durable: bool) -> None:
    """Unless it is `durable`, a power cut can leave the file damaged. Raises `OSError` as any write does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(path)
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        with contextlib.suppress(OSError):  # there is no earlier file, or its disk has no modes
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def append_text(path: Path, text: str) -> None:
    """In place, since a CI runner watches the very file that it named."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" + text)
    except OSError as error:
        raise write_error(path, error) from error


def is_locked(path: Path) -> bool | None:
    """Whether some process holds it with `flock`. `None` where it is gone, or its disk has no locks."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    return False


def read_bounded(path: Path, most_bytes: int) -> bytes:
    """Raises `OSError` as any read does."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file.")
    check_size(path, path.stat().st_size, most_bytes)
    return path.read_bytes()


def check_size(path: Path, size_bytes: int, most_bytes: int) -> None:
    if size_bytes > most_bytes:
        raise InputError(
            f"{path} holds more than the {most_bytes // 2**20:,} MiB that such a file may. "
            "Check that it is the right one."
        )


def flush_to_disk(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def remove_abandoned(folder: Path) -> None:
    for path in folder.glob(PARTIAL_PATTERN):
        with contextlib.suppress(OSError):
            if time.time() - path.lstat().st_mtime > ABANDONED_SECONDS:
                (shutil.rmtree if path.is_dir() else os.unlink)(path)


def unique_name(name: str, created_at: str) -> str:
    """It sorts by time, and two runs at once will not share it."""
    moment = "".join(character for character in created_at[:19] if character not in "-:")
    return f"{name}-{moment}-{secrets.token_hex(3)}"


def partial_name(path: Path) -> Path:
    return path.parent / f".{path.name}.{secrets.token_hex(4)}.partial"


def write_error(path: Path, error: OSError) -> InputError | MachineError:
    if isinstance(error, IsADirectoryError | NotADirectoryError | FileExistsError | PermissionError):
        return InputError(f"Cannot write {path}: {error.strerror}. Choose another place.")
    return MachineError(f"Cannot write {path}: {error.strerror}. Free some space or choose another place.")
