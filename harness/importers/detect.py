"""What an importer is: it tells its own files by their content, since a `.csv` may hold an error log."""

import functools
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from harness.errors import InputError
from harness.importers.log_labels import without_labels
from harness.importers.ncu.printed import Notation
from harness.importers.other_formats import check_start, check_text
from harness.model.run import Run
from harness.system.files import check_size
from harness.system.text import read_bytes, read_text

Content = TypeVar("Content")

MOST_FILE_BYTES = 64 * 2**30  # hundreds of millions of launches
START_BYTES = 4096  # holds any signature


@dataclass(frozen=True)
class ImportOptions:
    gpu: str | None = None  # for a file that does not name its GPU
    device_index: int | None = None  # keeps one GPU's launches of an ncu file
    source_folders: Sequence[Path] = ()  # the only places where source files are looked for
    notation: Notation = field(default_factory=Notation)
    nsys: Path | None = None  # the program that exports a .nsys-rep


class InputFile:
    """A file that a user named, with the bytes at its `start`."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not path.is_file():
            raise InputError(f"{path} is not a regular file. Save the data to a file and give that.")
        check_size(path, path.stat().st_size, MOST_FILE_BYTES)
        self.path, self.start = path, read_bytes(path, START_BYTES)
        if not self.start:
            raise InputError(f"{path} is empty. Copy or record it again.")

    @functools.cached_property
    def text(self) -> str:
        """Raises `InputError` where the file is not text."""
        check_start(self.path, self.start)
        text = read_text(self.path)
        check_text(self.path, text)
        # No-break spaces and full-width digits become plain ones.
        return unicodedata.normalize("NFKC", without_labels(text))


@dataclass(frozen=True)
class Importer(Generic[Content]):
    name: str  # of its format, in the list of what can be read
    read: Callable[[InputFile, ImportOptions], Content | None]  # None for a file of another format
    # One run from all the files of the importers that share this function.
    combine: Callable[[Mapping[Path, Content], ImportOptions], Run]
    # Why a text that no importer reads has no kernels, where this one's tool wrote it.
    complaint: Callable[[Path, str], InputError | None] = lambda _path, _text: None
