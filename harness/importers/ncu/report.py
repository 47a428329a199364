"""Nsight Compute's own format, `.ncu-rep`, and its compressed form, `.ncu-repz`."""

import json
import math
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Self

from harness.errors import HarnessError, InputError, MachineError
from harness.importers.ncu.container import COMPRESSED_SIGNATURE
from harness.importers.ncu.report_child import (
    EVERY_LAUNCH,
    MEDIAN_LAUNCHES,
    NO_LIBRARY_STATUS,
    SKIPPED_FILE,
    WITHOUT_SASS,
)
from harness.importers.ncu.values import NcuReport
from harness.importers.source_files import find_source, short_names
from harness.model.codec import decode
from harness.model.kernel import Instruction, SourceLine
from harness.system import process
from harness.system.text import read_bytes

TIMEOUT_SECONDS = 600  # some 6,000 kernels, at a tenth of a second for the instructions of each
NameSource = Callable[[str], str | None]


class ReportReader:
    """The process that reads one report. It takes a quarter of a second to start, which can pass while ncu runs."""

    def __init__(self, listings: str, *, compressed: bool = False) -> None:
        self._folder = tempfile.TemporaryDirectory()
        # NVIDIA's library tells a compressed report by its name.
        self._link = Path(self._folder.name, "report.ncu-repz" if compressed else "report.ncu-rep")
        self._result, self._deadline = self._link.with_name("launches.json"), math.inf
        arguments = process.python_module(
            "harness.importers.ncu.report_child", str(self._link), str(self._result), listings
        )
        command = process.Command(arguments, watch=lambda: time.monotonic() > self._deadline, contained=True)
        self._pool = ThreadPoolExecutor(1)
        self._end = self._pool.submit(process.run, command)

    @classmethod
    def of_launches(cls, *, sass: bool, compressed: bool = False) -> Self:
        """A caller that has the SASS saves the half second in which NVIDIA's disassembler starts."""
        return cls(EVERY_LAUNCH if sass else WITHOUT_SASS, compressed=compressed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._deadline = -math.inf
        self._pool.shutdown()
        self._folder.cleanup()

    def launches(self, path: Path, name_source: NameSource, skipped: int = 0) -> NcuReport:
        """Those after the first `skipped`. Files that `name_source` does not name get their shortest clear name."""
        report = self.read(path, skipped)
        short = short_names(_source_paths(report))
        return _renamed(report, {file: name_source(file) or name for file, name in short.items()})

    def read(self, path: Path, skipped: int = 0) -> NcuReport:
        self._deadline = time.monotonic() + TIMEOUT_SECONDS
        self._link.with_name(SKIPPED_FILE).write_text(str(skipped), encoding="utf-8")
        self._link.symlink_to(path.resolve())
        if (completed := self._end.result()).status == 0:
            return decode(NcuReport, json.loads(self._result.read_text(encoding="utf-8")))
        raise _failure(path, completed, self._link)


def read_launches(path: Path, name_source: NameSource = lambda _: None, *, sass: bool = True) -> NcuReport:
    """Every launch, in order."""
    with ReportReader.of_launches(sass=sass, compressed=_is_compressed(path)) as reader:
        return reader.launches(path, name_source)


def import_report(path: Path, source_folders: Sequence[Path] = ()) -> NcuReport:
    """Every launch, with instructions for each kernel's median one, and any source from these folders."""
    with ReportReader(MEDIAN_LAUNCHES, compressed=_is_compressed(path)) as reader:
        report = reader.read(path)
    names = short_names(_source_paths(report))
    missing = sorted(file for file in names if file not in report.sources)
    found = {file: text for file in missing if (text := find_source(file, source_folders)) is not None}
    notes = list(report.notes)
    if found:
        notes.append(
            f"The text of {', '.join(names[file] for file in found)} comes from --source, not from the "
            "report. Its lines are right only if it has not changed since it was profiled."
        )
    elif missing and not report.sources:
        remedy = "No --source folder has it." if source_folders else "Pass --source with its folder."
        notes.append(f"{path.name} has line numbers but not the source. {remedy}")
    return _renamed(NcuReport(report.launches, {**report.sources, **found}, tuple(notes)), names)


def _is_compressed(path: Path) -> bool:
    return read_bytes(path, len(COMPRESSED_SIGNATURE)) == COMPRESSED_SIGNATURE


def _failure(path: Path, completed: process.Completed, link: Path) -> HarnessError:
    reason = completed.stderr.strip().rpartition("\n")[2].replace(str(link), path.name)
    if completed.timed_out:
        return MachineError(
            f"Reading {path} took over {TIMEOUT_SECONDS} s. "
            "Keep fewer launches with `ncu -i FILE -k NAME -o OUT`."
        )
    if completed.status == NO_LIBRARY_STATUS:
        return MachineError(
            f"Cannot load NVIDIA's ncu-report package ({reason}). Install it with pip, "
            "or export the report with `ncu -i FILE --page raw --csv`."
        )
    return InputError(
        f"{path} is not a whole Nsight Compute report: {reason or 'it crashed the reader'}. "
        "Copy or record it again."
    )


def _source_paths(report: NcuReport) -> set[str]:
    return {row.line.file for launch in report.launches for row in launch.instructions if row.line}


def _renamed(report: NcuReport, names: Mapping[str, str]) -> NcuReport:
    def renamed(row: Instruction) -> Instruction:
        return replace(row, line=SourceLine(names[row.line.file], row.line.line)) if row.line else row

    return NcuReport(
        tuple(
            replace(launch, instructions=tuple(map(renamed, launch.instructions)))
            for launch in report.launches
        ),
        {names[file]: text for file, text in report.sources.items() if file in names},
        report.notes,
    )
