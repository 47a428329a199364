"""The run with no profiler, which times a step that waits for the host."""

import json
import sys
from pathlib import Path

import pytest

from harness.analysis.timeline.step.analysis import analyze_step
from harness.features.program.untraced import Beat, beat_of
from harness.importers.loading import load
from tests.importers.nsys.nsys_files import Program
from tests.made_programs import captures, harness, own_range  # noqa: F401

# ruff: noqa: F811
# It writes what the injected stopwatch would, had the program imported torch.
PROGRAM = """
import json, os, sys
if "HARNESS_STOPWATCH" in os.environ:
    with open(f"{os.environ['HARNESS_INJECTED_FOLDER']}/1.times.json", "w") as file:
        json.dump([9e9, 9e9] + [float(sys.argv[1])] * 5, file)
"""


@pytest.fixture
def run(harness, captures):
    captures("plain", [("aten::add", f"layers.{number}", 1) for number in range(20)])
    Path("train.py").write_text(PROGRAM, encoding="utf-8")
    return lambda option, step_ns: json.loads(
        harness("run", "--json", option, "--", sys.executable, "train.py", step_ns).stdout
    )


@pytest.mark.slow
def test_the_step_and_its_gains_are_those_of_the_untraced_run(run, harness):
    estimated = run("--timeline-only", 0)["step"]
    step_ns = 1.25 * estimated["duration_ns"]
    measured = run("--no-counters", step_ns)["step"]
    assert (estimated["untraced_clock"], measured["untraced_clock"]) == (None, "events")
    assert (measured["duration_ns"], measured["traced_ns"]) == (round(step_ns), estimated["traced_ns"])
    gains = [step["findings"][0]["speedup"]["expected"] for step in (estimated, measured)]
    assert gains[1] == pytest.approx(1.25 * gains[0], rel=0.02)
    saved = " ".join(harness("analyze", folder).stdout for folder in Path("profiles/runs").iterdir())
    assert " ".join(saved.split()).count("by CUDA events, in a run with no profiler") == 1


def test_a_run_that_did_other_work_is_not_believed(run):
    data = run("--no-counters", 1e9)
    assert data["step"]["untraced_clock"] is None and "did not repeat that step" in " ".join(data["notes"])


@pytest.mark.parametrize(("calls", "beat"), [(1, Beat("Net", 1)), (2, Beat("Net", 2)), (0, None)])
def test_a_step_without_an_optimizer_is_told_by_the_calls_of_its_model(tmp_path, calls, beat):
    program = Program()
    for _ in range(4):
        with program.range("step"):
            program.launch("prepare", 10)
            for _ in range(calls):
                with program.range(own_range("module", "Net", path="")):
                    program.launch("first", 10)
                    with program.range(own_range("module", "Linear", path="head")):
                        program.launch("second", 10)
    assert beat_of(analyze_step(load([program.save(tmp_path / "trace.sqlite")]))) == beat
