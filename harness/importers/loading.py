"""From the paths that a user names to one run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.importers.detect import Importer, ImportOptions, InputFile
from harness.importers.join import join_runs
from harness.importers.ncu.importer import NCU_EXPORT, NCU_REPORT, counted_run
from harness.importers.ncu.run import combined, describe
from harness.importers.nsys.importer import NSYS_EXPORT, NSYS_REPORT, NSYS_STATS
from harness.importers.other_formats import other_tool
from harness.importers.pytorch.importer import PYTORCH_TRACE
from harness.model.device import Device
from harness.model.hardware import gpus
from harness.model.run import LossNote, Part, Run
from harness.store.runs import RUN_FILE, load_run
from harness.system.privacy import public

__all__ = ["ImportOptions", "load", "load_runs", "run_folder"]

# Asked in turn. Those that need a file's whole text come last, since what is not text is refused there.
IMPORTERS: tuple[Importer[Any], ...] = (
    NCU_REPORT,
    NSYS_REPORT,
    NSYS_EXPORT,
    PYTORCH_TRACE,
    NCU_EXPORT,
    NSYS_STATS,
)
FORMATS = f"a run folder, {', '.join(each.name for each in IMPORTERS[:-1])}, or {IMPORTERS[-1].name}"


def load_runs(paths: Sequence[Path], options: ImportOptions) -> list[Run]:
    """What `analyze` shows: each of several run folders, which make a sweep, or else one run."""
    if len(set(paths)) > 1 and all(map(run_folder, paths)):
        return [load([path], options) for path in paths]
    return [with_gpu_hint(load(paths, options))]


def load(paths: Sequence[Path], options: ImportOptions | None = None) -> Run:
    """One run folder, or any number of ncu files with at most one capture of a timeline."""
    options = options or ImportOptions()
    gpu = gpus.gpu_named(options.gpu) if options.gpu else None
    paths = list({path.absolute(): path for path in paths}.values())
    folders = list(filter(None, map(run_folder, paths)))
    if folders and len(paths) > 1:
        raise InputError(
            f"{folders[0]} is a folder, and a run folder is analyzed alone. "
            "To compare two, use `harness compare`."
        )
    run = (
        load_run(folders[0])
        if folders
        else _with_origin(_with_losses(_imported(paths, options)), paths, options)
    )
    return _on_gpu(run, gpus.device_of(gpu)) if gpu else run


def run_folder(path: Path) -> Path | None:
    """None where the path is neither a folder nor the main file of a run."""
    try:
        if path.name == RUN_FILE and path.is_file():
            return path.parent
        return path if path.is_dir() else None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def with_gpu_hint(run: Run) -> Run:
    """Bytes without a share of the peak say nothing until the GPU is known."""
    counted = (kernel.counters for kernel in run.kernels if kernel.counters)
    if run.device.name or not any(own.dram_bytes and own.dram_throughput is None for own in counted):
        return run
    hint = "The file does not name its GPU. Pass --gpu NAME to see how near its roofs the kernels come."
    return replace(run, notes=(*run.notes, hint))


def _imported(paths: Sequence[Path], options: ImportOptions) -> Run:
    if not paths:
        raise InputError(f"Give {FORMATS}.")
    groups: dict[Any, dict[Path, Any]] = defaultdict(dict)
    for path in paths:
        importer, content = _read(InputFile(path), options)
        groups[importer.combine][path] = content
    reports = groups.pop(counted_run, None)
    if len(groups) > 1:
        firsts = " and ".join(str(next(iter(files))) for files in groups.values())
        raise InputError(f"{firsts} are timelines from different tools. Analyze them one at a time.")
    traced: Run | None = next((combine(files, options) for combine, files in groups.items()), None)
    if traced and not reports:
        if options.device_index is not None:
            raise InputError("--device chooses among the GPUs of an ncu file, and none was given.")
        return traced
    counted = counted_run(reports or {}, options)
    return join_runs(traced, counted) if traced else counted


def _with_origin(run: Run, paths: Sequence[Path], options: ImportOptions) -> Run:
    """With the command that reads it again, and names that tell its files from others of their name."""
    given = {
        "--gpu": options.gpu,
        "--device": options.device_index,
        "--decimal-mark": options.notation.decimal_mark,
    }
    words = [*map(_without_home, paths), *["--base-units"] * options.notation.base_units]
    words += [word for name, value in given.items() if value is not None for word in (name, str(value))]
    words += [word for folder in options.source_folders for word in ("--source", _without_home(folder))]
    words += ["--nsys", _without_home(options.nsys)] if options.nsys else []
    command, places = ("harness", "analyze", *words), tuple(map(_place, paths))
    return replace(run, provenance=replace(run.provenance, command=command, places=places))


def _without_home(path: Path) -> str:
    """From the current folder if it lies there. A report is passed on, so it never holds the user's name."""
    if not path.is_absolute():
        return str(path)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else public(str(path))


def _place(path: Path) -> str:
    """The path below the current folder, or else the file's name after its own folder's."""
    shown = Path(_without_home(path))
    if shown.parent == Path() or shown.parts[0].startswith(("/", "~", "..", "$", "<")):
        shown = Path(public(path.absolute().parent.resolve().name), path.name)
    return str(shown)


def _with_losses(run: Run) -> Run:
    lost = any(isinstance(note, LossNote) for note in run.notes)
    return replace(run, notes=tuple(map(str, run.notes)), missing=run.missing + (Part.LAUNCHES,) * lost)


def _read(file: InputFile, options: ImportOptions) -> tuple[Importer[Any], Any]:
    for importer in IMPORTERS:
        if (content := importer.read(file, options)) is not None:
            return importer, content
    asked = (*(importer.complaint for importer in IMPORTERS), other_tool)
    complaints = filter(None, (complaint(file.path, file.text) for complaint in asked))
    raise next(complaints, InputError(f"{file.path} holds no kernels in a known format. Give {FORMATS}."))


def _on_gpu(run: Run, named: Device) -> Run:
    """What the file says stands; `--gpu` fills in what neither it nor the table knows."""
    device, notes = run.device, run.notes
    if gpus.table_entry(device):
        if gpus.table_entry(device) != gpus.table_entry(named):
            notes += (f"--gpu is not used: this profile says that it is from {device.name}.",)
        return replace(run, notes=notes)
    if device.is_amd or device.compute_capability not in (None, named.compute_capability):
        own = "AMD's" if device.is_amd else describe(Device(compute_capability=device.compute_capability))
        raise InputError(f"This profile is from a GPU of {own}, which {named.name} is not. Correct --gpu.")
    notes += (f"Limits that the profile does not state are those of {named.name}, from --gpu.",)
    if device.sm_count not in (None, named.sm_count):
        notes += (
            f"The profile shows {device.sm_count} SMs and {named.name} has {named.sm_count}, "
            "so its data sheet's bandwidth is not used.",
        )
    elif device.name and not gpus.dram_bytes_per_second(device):
        # The table is read by name, so under the file's own there would still be no roofs.
        notes += (f"The profile calls its GPU {device.name}.",)
        device = replace(device, name=named.name)
    return replace(run, device=combined(device, named), notes=notes)
