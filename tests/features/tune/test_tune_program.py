"""`harness tune -- COMMAND`."""

import json
import math
import sys
from pathlib import Path

import pytest

from harness.features.tune.program import Drift, drift_between
from harness.measure.injection import ProgramResults
from tests.made_programs import captures, harness  # noqa: F401

# ruff: noqa: F811
# It writes what the injected code would, had the program imported torch.
PROGRAM = """
import json, os, sys
switches = os.environ["HARNESS_SWITCHES"].split(",")
if switches == ["compile"] and "fails" in sys.argv:
    sys.exit("no compiler")
loss = float("nan") if "autocast" in switches else 2.002 if "tf32" in switches else 2.0
places = {name: {"subject": "Net", "line": ["/home/me/train.py", 9]} for name in switches if name}
with open(f"{os.environ['HARNESS_INJECTED_FOLDER']}/1.results.json", "w") as file:
    json.dump({"places": places, "losses": [loss], "outputs": []}, file)
if os.environ.get("HARNESS_STOPWATCH") == "(optimizer)":
    lasts = {"": 8, "tf32": 2, "autocast": 0.5, "compile": 7, "tf32,compile": 1}[",".join(switches)]
    with open(f"{os.environ['HARNESS_INJECTED_FOLDER']}/1.times.json", "w") as file:
        json.dump([9e9, 9e9] + [lasts * 1e6] * 3, file)
"""
COMMAND = ("--", sys.executable, "train.py")


@pytest.fixture(autouse=True)
def program(harness, captures):
    captures("plain", [("aten::mm", "linear", 9000)])
    Path("train.py").write_text(PROGRAM, encoding="utf-8")


@pytest.mark.slow
def test_the_switches_that_suit_are_tried_and_those_that_gain_are_combined(harness):
    data = json.loads(harness("tune", "--json", *COMMAND).stdout)
    assert [
        ("+".join(each["switches"]), round(each["speedup"], 1), each["gains"]) for each in data["trials"]
    ] == [
        ("tf32", 4.0, True),
        ("autocast", 16.0, False),  # its loss is NaN
        ("compile", 1.1, True),
        ("tf32+compile", 8.0, True),
    ]
    winner = data["winner"]
    assert winner["switches"] == ["tf32", "compile"] and winner["moved"]["relative"] == pytest.approx(0.001)
    assert winner["changes"][0] == {
        "line": 'torch.set_float32_matmul_precision("high")',
        "where": "before Net is first called, at train.py:9",
    }
    assert "channels-last was not tried: it needs 2D convolutions." in data["notes"]
    assert Path("train.py").read_text(encoding="utf-8") == PROGRAM


@pytest.mark.slow
@pytest.mark.parametrize("form", [[], ["--brief"]])
def test_a_switch_that_fails_costs_only_itself(harness, form):
    result = harness("tune", *form, "--switch", "compile", "--switch", "tf32", *COMMAND, "fails")
    text = " ".join(result.stdout.split())
    assert result.exit_code == 0 and "exit status 1. no compiler" in text
    assert "tf32 takes the step from 8.00 ms to 2.00 ms" in text and "set_float32_matmul_precision" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--switch", "tf23", *COMMAND], "there is no 'tf23'"),
        (["--size", "odd", *COMMAND], "does not go with --size"),
        (["--switch", "tf32", "transpose"], "--switch is for a command"),
        ([], "Give a WORKLOAD"),
    ],
)
def test_refusals(harness, arguments, message):
    result = harness("tune", *arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_results_are_compared_by_loss_or_else_by_output():
    assert drift_between(ProgramResults(outputs=[3, 4]), ProgramResults(outputs=[3, 5, 9])) == Drift(
        "output", 0.2
    )
    assert drift_between(ProgramResults(losses=[1]), ProgramResults(losses=[math.inf])) == Drift(
        "loss", math.inf
    )
    assert drift_between(ProgramResults(losses=[1]), ProgramResults()) is None
