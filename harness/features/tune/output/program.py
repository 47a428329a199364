"""A program's switches, for the terminal and as JSON."""

import math
from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from harness.analysis import units
from harness.features.tune.program import Drift, ProgramTuning, SwitchTrial
from harness.features.tune.switches import Switch
from harness.model.timing import Clock
from harness.report import wording
from harness.report.brief.fitting import Brief, Entry, Section, notes
from harness.report.brief.runs import about
from harness.report.json_output import SCHEMA
from harness.report.terminal import Unwrapped, table, text
from harness.report.view import Cell, Column, Table, Tone

COLUMNS = (Column("Switch"), Column("Step", True), Column("Speedup", True), Column("Results moved by"))
CLOCKS = {Clock.EVENTS: "by CUDA events with no profiler", Clock.NSYS: "under nsys"}


def terminal_program_tuning(tuning: ProgramTuning) -> RenderableType:
    faster, slower = map(units.duration, tuning.unchanged_ns)
    rows = [(Cell("unchanged"), Cell(faster), Cell(units.times(1)), Cell(_drift(tuning.again.drift)))]
    rows += [_row(tuning, trial) for trial in tuning.trials]
    parts: list[RenderableType] = [
        text(f"{wording.origin(tuning.unchanged.run)} It took {tuning.seconds:,.0f} s.", "dim"),
        *table(Table(COLUMNS, tuple(rows))),
        *(
            [
                text(
                    f"The unchanged step took {faster} and {slower} in two runs, {CLOCKS[tuning.clock]}.",
                    "dim",
                )
            ]
            * bool(tuning.trials)
        ),
        *(text(note, "dim") for note in _notes(tuning)),
        Text(),
        text(_summary(tuning), "bold green" if tuning.winner else ""),
    ]
    if winner := tuning.winner:
        for switch in winner.switches:
            parts += [text(f"Add, {_place(winner, switch)}:"), Unwrapped(f"  {switch.line}")]
    return Group(*parts)


def program_tuning_brief(tuning: ProgramTuning) -> Brief:
    entries = notes(list(_notes(tuning)))
    if winner := tuning.winner:
        lines = [f"Add, {_place(winner, switch)}: {switch.line}" for switch in winner.switches]
        said = "\n  ".join([f"Results moved by: {_drift(winner.drift)}", *lines])
        entries.append(Entry(Section.TIMES, said, _trial(tuning, winner)))
    return Brief(_summary(tuning), True, entries, about(tuning.unchanged.run))


def program_tuning_json(tuning: ProgramTuning) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "gpu": tuning.unchanged.run.device.name,
        "seconds": tuning.seconds,
        "clock": tuning.clock,
        "summary": _summary(tuning),
        "unchanged": {
            "duration_ns": tuning.unchanged_ns[0],
            "slower_run_ns": tuning.unchanged_ns[1],
            "moved": _moved(tuning.again.drift),
        },
        "winner": tuning.winner and _trial(tuning, tuning.winner),
        "trials": [_trial(tuning, trial) for trial in tuning.trials],
        "notes": list(_notes(tuning)),
    }


def _trial(tuning: ProgramTuning, trial: SwitchTrial) -> dict[str, Any]:
    return {
        "switches": [switch.name for switch in trial.switches],
        "duration_ns": trial.duration_ns,
        "speedup": tuning.speedup(trial),
        "gains": tuning.gains(trial),
        "moved": _moved(trial.drift),
        "problem": trial.problem,
        "changes": [
            {"line": switch.line, "where": _place(trial, switch)}
            for switch in trial.switches
            if switch.name in trial.places
        ],
    }


def _moved(drift: Drift | None) -> dict[str, Any] | None:
    if drift is None:
        return None
    finite = math.isfinite(drift.relative)
    return {"of": drift.of, "relative": drift.relative if finite else None, "finite": finite}


def _row(tuning: ProgramTuning, trial: SwitchTrial) -> tuple[Cell, Cell, Cell, Cell]:
    speedup = Cell(units.times(tuning.speedup(trial)), tone=Tone.GOOD if tuning.gains(trial) else Tone.PLAIN)
    moved = units.UNKNOWN if trial.problem else _drift(trial.drift)
    return Cell(_name(trial)), Cell(units.duration(trial.duration_ns)), speedup, Cell(moved)


def _name(trial: SwitchTrial) -> str:
    return " + ".join(switch.name for switch in trial.switches) or "unchanged"


def _drift(drift: Drift | None) -> str:
    if drift is None:
        return "not seen"
    return f"{drift.relative:.2g} of the {drift.of}" if math.isfinite(drift.relative) else "NaN or infinity"


def _place(trial: SwitchTrial, switch: Switch) -> str:
    place = trial.places[switch.name]
    if not (place.subject and place.line):
        return "at the program's start"
    return f"{switch.place.format(place.subject)} {place.line.file}:{place.line.line}"


def _summary(tuning: ProgramTuning) -> str:
    if not (winner := tuning.winner):
        return "No switch made the step faster. `harness run` names the changes that are no switch."
    times = f"{units.duration(tuning.unchanged_ns[0])} to {units.duration(winner.duration_ns)}"
    unseen = "" if winner.drift else " No loss or output was seen, so check the results yourself."
    return f"{_name(winner)} takes the step from {times}: {units.times(tuning.speedup(winner))}.{unseen}"


def _notes(tuning: ProgramTuning) -> Iterator[str]:
    for trial in (*tuning.trials, tuning.again):
        if trial.problem:
            yield f"{_name(trial)}: {trial.problem}"
    if tuning.untried:
        yield f"The budget ended before {units.listed([switch.name for switch in tuning.untried])}."
    for switch in tuning.unsuited:
        yield f"{switch.name} was not tried: it needs {switch.needs}."
    yield from tuning.unchanged.run.notes
