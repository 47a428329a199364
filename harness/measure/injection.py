"""Has a program's Python load `injected/`, and collects what that wrote."""

import contextlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.importers.nsys.sqlite import INPUTS
from harness.measure.injected.protocol import (
    FAILURE_SUFFIX,
    FOLDER_VARIABLE,
    IMPORTS_SUFFIX,
    IMPORTS_VARIABLE,
    OPERATORS_SUFFIX,
    RESULTS_SUFFIX,
    SWITCHES_VARIABLE,
    TIMES_SUFFIX,
)
from harness.model.kernel import SourceLine

STARTUP = Path(__file__).resolve().with_name("injected") / "startup"
# PyTorch logs each start and stop of a recording.
OBSERVER_MESSAGE = re.compile(
    r"(\[rank\d+\]:)?\[W[\d :.]+execution_trace_observer\.cpp:\d+\] (En|Dis)abling .*\n"
)
# An execution trace is read by the line, as that of a program that was killed has no end.
INPUTS_LINE = re.compile(r'\s*"inputs": (\{.*\}),\s*')
OPERATOR_ID = re.compile(r'"name": "rf_id", "type": "uint64", "value": (\d+)')


@dataclass(frozen=True)
class SwitchPlace:
    subject: str | None  # the class of the model or the optimizer
    line: SourceLine | None  # that first called or made it


@dataclass(frozen=True)
class ProgramResults:
    places: dict[str, SwitchPlace] = field(default_factory=dict)  # of the switches that applied
    losses: Sequence[float] = ()
    outputs: Sequence[float] = ()  # a sample of the first ones of each model


def environment(folder: Path, switches: Sequence[str] | None = None, imports: bool = False) -> dict[str, str]:
    paths = [str(STARTUP), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {"PYTHONPATH": os.pathsep.join(paths), FOLDER_VARIABLE: str(folder)}
    variables |= {IMPORTS_VARIABLE: "1"} if imports else {}
    return variables if switches is None else variables | {SWITCHES_VARIABLE: ",".join(switches)}


def add_arguments(folder: Path, export: Path) -> None:
    """Moves the operators' arguments into nsys's export, so that this one file is the whole capture."""
    files = sorted(folder.glob(f"*{OPERATORS_SUFFIX}"))
    if not files or not export.is_file():
        return
    # What is wrong with an export is reported by its reader.
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect(export)) as database,
        database,
    ):
        database.execute(f"CREATE TABLE {INPUTS} (pid INTEGER, opId INTEGER, inputs TEXT)")
        for file in files:
            database.executemany(f"INSERT INTO {INPUTS} VALUES (?, ?, ?)", _inputs(file))


def failures(folder: Path) -> list[str]:
    texts = (file.read_text(encoding="utf-8") for file in sorted(folder.glob(f"*{FAILURE_SUFFIX}")))
    return list(dict.fromkeys(texts))


def imported_files(folder: Path) -> list[str]:
    listings = sorted(folder.glob(f"*{IMPORTS_SUFFIX}"))
    return [line for file in listings for line in os.fsdecode(file.read_bytes()).splitlines()]


def results(folder: Path) -> ProgramResults | None:
    if not (fields := _of_first_process(folder, RESULTS_SUFFIX)):
        return None
    places = {name: _place(**place) for name, place in fields["places"].items()}
    return ProgramResults(places, fields["losses"], fields["outputs"])


def stopwatch_times_ns(folder: Path) -> list[float]:
    return _of_first_process(folder, TIMES_SUFFIX) or []


def _of_first_process(folder: Path, suffix: str) -> Any:
    """A launcher starts rank 0 first."""
    file = min(folder.glob(f"*{suffix}"), key=lambda file: int(file.name.partition(".")[0]), default=None)
    return file and json.loads(file.read_bytes())


def _place(subject: str | None, line: tuple[str, int] | None) -> SwitchPlace:
    return SwitchPlace(subject, line and SourceLine(Path(line[0]).name, line[1]))


def _inputs(file: Path) -> Iterator[tuple[int, int, str]]:
    process, inputs = int(file.name.removesuffix(OPERATORS_SUFFIX)), None
    with file.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if found := INPUTS_LINE.fullmatch(line):
                inputs = found[1]
            elif inputs and (found := OPERATOR_ID.search(line)):
                yield process, int(found[1]), inputs
                inputs = None
