"""Where workloads and their recordings are."""

import ast
import os
from pathlib import Path

from harness.errors import InputError
from harness.model.hardware.gpus import find_gpu
from harness.workload.fields import choices

WORKLOAD_FILE = "workload.py"
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries these folders inside the package; a checkout has them beside it.
BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
RECORDINGS = BUNDLE / "profiles" / "h100"


def workloads_in(root: Path) -> dict[str, Path]:
    return {name_of(file): file.resolve() for file in sorted(root.glob(f"kernels/*/{WORKLOAD_FILE}"))}


def workloads_under(folder: Path) -> list[Path]:
    """At any depth, and through links."""
    found, seen = [], set[Path]()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(name for name in folders if Path(parent, name).resolve() not in seen)
        if "pyvenv.cfg" in names:
            folders.clear()
        found += [Path(parent, WORKLOAD_FILE)] * (WORKLOAD_FILE in names)
    return found


def is_borrowed(file: Path) -> bool:
    """A bundled workload, seen from another project."""
    own = Path.cwd().is_relative_to(BUNDLE) or file in workloads_in(Path()).values()
    return not own and file in bundled_workloads().values()


def bundled_workloads() -> dict[str, Path]:
    return workloads_in(BUNDLE)


def available_workloads() -> dict[str, Path]:
    """The bundled workloads, and those in `./kernels`, which win where a name is in both."""
    return dict(sorted((bundled_workloads() | workloads_in(Path())).items()))


def name_of(file: Path) -> str:
    return file.parent.name if file.name == WORKLOAD_FILE else file.stem


def find_workload(name_or_path: str | Path) -> Path:
    """The Python file of a workload given by name, by folder or by that file."""
    path = Path(name_or_path).expanduser()
    if (path / WORKLOAD_FILE).is_file():
        return (path / WORKLOAD_FILE).resolve()
    if path.is_file():
        if path.suffix == ".py":
            return path.resolve()
        beside = path.parent / WORKLOAD_FILE
        remedy = (
            f"Its folder has a {WORKLOAD_FILE}: give the folder, {path.parent}."
            if beside.is_file()
            else f"Run `harness init {path}` to write one from the kernel's signature."
        )
        raise InputError(
            f"{path} is not a workload: a {WORKLOAD_FILE} must say how to launch and check it. {remedy}"
        )
    available = available_workloads()
    if str(name_or_path) in available:
        return available[str(name_or_path)]
    if path.is_dir():
        raise InputError(f"{path} has no {WORKLOAD_FILE}. Run `harness init FILE.cu` to write one.")
    raise InputError(
        f"There is no workload or folder {str(name_or_path)!r}. {choices(name_or_path, available)} "
        f"Or give the path of a folder with a {WORKLOAD_FILE}."
    )


def recordings_from(gpu_name: str | None) -> Path | None:
    """Where those of a GPU in the table belong."""
    gpu = find_gpu(gpu_name)
    return RECORDINGS.with_name(gpu.key) if gpu else None


def recording_of(name: str, size: str = "", gpu_name: str | None = None) -> Path | None:
    """From that GPU and at that size if there is one, else from the H100 and at the workload's first."""
    parents = filter(None, (recordings_from(gpu_name), RECORDINGS)) if name in bundled_workloads() else ()
    folders = (parent / own for parent in parents for own in (f"{name}@{size}", name))
    return next(filter(Path.is_dir, folders), None)


def public_name(file: Path) -> str:
    """How to ask for this workload again, without a path that would show a home folder."""
    folder = file.parent if file.name == WORKLOAD_FILE else file
    if available_workloads().get(folder.name) == file or not folder.is_relative_to(Path.cwd()):
        return folder.name
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (never raises)
    if folder.is_relative_to(home) and not Path.cwd().is_relative_to(home):
        return folder.name
    return folder.relative_to(Path.cwd()).as_posix()


def summary_of(file: Path) -> str:
    """The first paragraph of its docstring, read without running it."""
    try:
        text = ast.get_docstring(ast.parse(file.read_bytes())) or ""
    except (OSError, SyntaxError, ValueError):
        return ""
    return " ".join(text.partition("\n\n")[0].split())
