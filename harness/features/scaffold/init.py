"""Writes a first workload for a file of CUDA or of Python."""

from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.features.scaffold.cuda_draft import from_signature
from harness.features.scaffold.draft import Draft, text_of
from harness.features.scaffold.inspect import FileOptions, compile_target
from harness.features.scaffold.launch_draft import from_launch
from harness.features.scaffold.python_draft import PythonSource
from harness.features.scaffold.recording import UserCommand
from harness.model.hardware.gpus import choose_gpu
from harness.system.files import write_error
from harness.workload.finding import WORKLOAD_FILE


@dataclass(frozen=True)
class Written:
    path: Path
    kernels: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def target(self) -> Path:
        """What `harness profile` takes."""
        return self.path.parent if self.path.name == WORKLOAD_FILE else self.path


def init(
    source: Path,
    options: FileOptions,
    architecture: str | None = None,
    output: Path | None = None,
    command: UserCommand | None = None,
) -> Written:
    path = output if output and output.suffix == ".py" else (output or source.parent) / WORKLOAD_FILE
    data_folder = path.with_name(f"{path.stem}_data")
    for taken in (path, data_folder) if command else (path,):
        if taken.exists():
            raise InputError(f"{taken} exists, and init overwrites nothing. Choose another place with -o.")
    draft = _draft(source, options, architecture, data_folder.resolve(), command)
    try:
        for name, data in {**draft.files, path.name: text_of(draft).encode()}.items():
            (path.parent / name).parent.mkdir(parents=True, exist_ok=True)
            with (path.parent / name).open("xb") as file:
                file.write(data)
    except OSError as error:
        raise write_error(path, error) from error
    return Written(path, draft.kernels, draft.notes)


def _draft(
    source: Path,
    options: FileOptions,
    architecture: str | None,
    data_folder: Path,
    command: UserCommand | None,
) -> Draft:
    folder = data_folder.parent
    if source.suffix == ".py":
        if architecture or options != FileOptions(options.kernels):
            raise InputError(f"--arch, --option, -D and -I belong to a .cu file, and {source} is Python.")
        python = PythonSource(source.resolve(), options.kernels, folder)
        return python.from_call(command, data_folder.name) if command else python.from_signature()
    unit = options.unit(source, compile_target(choose_gpu(None, architecture), architecture))
    return from_launch(unit, command, folder, data_folder.name) if command else from_signature(unit, folder)
