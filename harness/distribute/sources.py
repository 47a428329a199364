"""The files that a workload reads, and their copy on a machine that shares no disk with this one."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.compile.compilers.interface import TranslationUnit
from harness.compile.compilers.reuse import FILE_OPTION
from harness.compile.sources import FOLDER_OPTION, INCLUDE, read_source
from harness.errors import InputError, MachineError
from harness.system.checkout import Checkout
from harness.workload.loading import LoadedWorkload, load_workload

MOST_BYTES = 256 * 2**20  # a job's files pass through the scheduler's memory
# Beside hidden files and environments. A workload at a repository's root has these in its folder.
LEFT_BEHIND = ("__pycache__", "profiles", "reports")


def named_files(loaded: LoadedWorkload) -> list[Path]:
    """Its Python, its CUDA files with the headers that they reach, and its fills."""
    tensors, variants = loaded.workload.tensors.values(), loaded.workload.variants.values()
    fills = [tensor.fill for tensor in tensors if isinstance(tensor.fill, str | Path)]
    found = {loaded.file, *loaded.folder.glob("*.py"), *loaded.python_files, *_relative(loaded, fills)}
    units = {(launch.file, launch.includes, launch.options) for each in variants for launch in each.launches}
    checkout = Checkout.holding(loaded.file)
    here = checkout.moved(Path.cwd()) if checkout else Path.cwd()
    for file, includes, options in units:
        # The compiler takes these from where the command runs.
        folders, first = (
            [_plain(here / name) for name in _given(option, options) if not Path(name).is_absolute()]
            for option in (FOLDER_OPTION, FILE_OPTION)
        )
        for unit in [*_relative(loaded, [file]), *filter(Path.is_file, first)]:
            found |= _reached(unit, [*folders, *_relative(loaded, includes)], absolute=False)
    return sorted(found)


def files_of_unit(unit: TranslationUnit) -> set[Path]:
    """Those that the compiler finds by the user's own paths, wherever they lie."""
    first = filter(Path.is_file, map(Path, _given(FILE_OPTION, unit.options)))
    folders = [unit.path.parent, *unit.folders, Path()]
    return {file for start in (unit.path, *first) for file in _reached(start, folders, absolute=True)}


def _given(option: re.Pattern[str], options: Sequence[str]) -> list[str]:
    return [found[1] for each in options if (found := option.fullmatch(each))]


def travelling_files(file: Path, sizes: Sequence[str | None]) -> list[Path]:
    """The workload's folder, and what it names outside that at these sizes."""
    found = {file, *files_in(file.parent)}
    for size in sizes:
        # The job meets the same mistake, and knows what to make of it.
        with contextlib.suppress(InputError):
            found.update(_wanted_by(load_workload(file, size)))
    return sorted(found)


def travelling_with(loaded: LoadedWorkload) -> list[Path]:
    """The same for a workload that is loaded, and may have gained variants."""
    return sorted({*files_in(loaded.folder), *_wanted_by(loaded)})


def read_tree(files: Sequence[Path]) -> dict[str, bytes]:
    try:
        if sum(file.stat().st_size for file in files) > MOST_BYTES:
            largest = max(files, key=lambda file: file.stat().st_size)
            raise InputError(
                f"--scheduler: over {MOST_BYTES // 2**20} MiB of files would travel with one job, the largest "
                f"being {largest}. Give the workload a folder of its own, and name large data by an absolute "
                "path that the workers have."
            )
        return {str(file): file.read_bytes() for file in files}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def write_tree(root: Path, folder: str, files: Mapping[str, bytes]) -> Path:
    """Puts each absolute path under `root`, so that paths between them hold. Gives the place of `folder`."""
    places = {name: _under(root, name) for name in (folder, *files)}
    places[folder].mkdir(parents=True)
    for name, data in files.items():
        places[name].parent.mkdir(parents=True, exist_ok=True)
        places[name].write_bytes(data)
    return places[folder]


def _wanted_by(loaded: LoadedWorkload) -> Iterator[Path]:
    yield from named_files(loaded)
    launches = (launch for each in loaded.workload.variants.values() for launch in each.launches)
    for folder in _relative(loaded, list({name for each in launches for name in each.includes})):
        yield from files_in(folder)


def _under(root: Path, name: str) -> Path:
    first, *parts = Path(name).parts or ("",)
    if first != "/" or ".." in parts or "\0" in name:
        raise MachineError(
            f"A job holds the path {name!r}, which is not plain and absolute, so it was refused."
        )
    return root.joinpath(*parts)


def _relative(loaded: LoadedWorkload, names: Sequence[str | Path]) -> list[Path]:
    """What is named by an absolute path outside its folder is installed, as a header library is."""
    paths = ((Path(name), _plain(loaded.folder / name)) for name in names)
    return [path for name, path in paths if not name.is_absolute() or path.is_relative_to(loaded.folder)]


def _plain(path: Path) -> Path:
    # Links are not resolved: the copy has a file wherever the workload expects one.
    return Path(os.path.normpath(path))


def _reached(unit: Path, includes: Sequence[Path], *, absolute: bool) -> set[Path]:
    found: set[Path] = set()
    waiting = [unit]
    while waiting:
        if (file := waiting.pop()) in found:
            continue
        found.add(file)
        for name in map(os.fsdecode, INCLUDE.findall(read_source(file))):
            candidates = (_plain(folder / name) for folder in (file.parent, unit.parent, *includes))
            if absolute or not Path(name).is_absolute():
                waiting += [each for each in candidates if each.is_file()][:1]
    return found


def files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if not (name.startswith(".") or name in LEFT_BEHIND or Path(parent, name, "pyvenv.cfg").exists())
        ]
        yield from (file for name in names if name[0] != "." and (file := Path(parent, name)).is_file())
