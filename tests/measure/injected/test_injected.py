"""The code that is loaded into a user's Python, in real processes with PyTorch on the CPU."""

import ast
import contextlib
import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from harness.importers.nsys.arguments import from_execution_trace
from harness.measure import injection
from harness.measure.injected.protocol import STOPWATCH_VARIABLE
from harness.model.host import OperatorArgument

PROGRAM = Path(__file__).with_name("observed_program.py")
CONVOLUTION_LINE = 1 + next(
    at for at, line in enumerate(PROGRAM.read_text(encoding="utf-8").splitlines()) if "convolution's" in line
)


def python(folder, *arguments, variables=(), **options):
    environment = {**os.environ, **injection.environment(folder, **options), **dict(variables)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True, cwd=folder)


def of_kind(act, kind):
    return [each for each in act["ranges"] if each["kind"] == kind]


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("observed")
    completed = python(folder, PROGRAM, "compiled")
    assert injection.failures(folder) == []
    errors = injection.OBSERVER_MESSAGE.sub("", completed.stderr).splitlines()
    assert [line for line in errors if not line.endswith(("profiler_start", "profiler_stop"))] == []
    return json.loads(completed.stdout), folder


@pytest.fixture(scope="module")
def switched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("switched")
    switches = ["tf32", "fused-optimizer", "channels-last"]
    completed = python(folder, PROGRAM, "timed", switches=switches, variables={STOPWATCH_VARIABLE: "Model"})
    assert injection.failures(folder) == []
    return json.loads(completed.stdout), injection.results(folder), injection.stopwatch_times_ns(folder)


@pytest.mark.slow
def test_a_loop_is_recorded_in_its_third_pass_and_then_left_alone(observed):
    act = observed[0]["inference"]
    assert act["traced"] == [True] * 3 + [False] * 3 and not act["leaked"]
    # The loop over the layers came first, and was not taken for the step.
    assert [each["path"] for each in of_kind(act, "module")][-6:] == [
        "",
        "conv",
        *(f"layers.{number}" for number in range(4)),
    ]
    lines = [each["lines"] for each in of_kind(act, "function") if each["name"] == "Model.forward"]
    assert [str(PROGRAM), CONVOLUTION_LINE] in [own[0] for own in lines]
    assert {len(own) for own in lines} == {2}


@pytest.mark.slow
def test_every_step_of_an_optimizer_is_marked_and_one_is_recorded(observed):
    act = observed[0]["training"]
    assert act["traced"] == [False, False, True, False, False, False]
    assert (len(of_kind(act, "step")), len(of_kind(act, "recording"))) == (6, 1)


@pytest.mark.slow
def test_a_step_is_recorded_once_the_programs_own_profiler_has_ended(observed):
    act = observed[0]["profiled"]
    assert act["traced"] == [False] * 6 + [True, False] and act["events"] > 100


@pytest.mark.slow
def test_compiling_is_marked_and_gives_one_whole_graph(observed):
    act = observed[0]["compiled"]
    assert (act["graphs"], len(of_kind(act, "compiling")), act["traced"].count(True)) == (1, 1, 1)


@pytest.mark.slow
def test_arguments_reach_the_export_with_types_strides_and_values(observed):
    export = observed[1] / "trace.sqlite"
    export.touch()
    injection.add_arguments(observed[1], export)
    with contextlib.closing(sqlite3.connect(export)) as database:
        calls = [
            from_execution_trace(row[2]) for row in database.execute("SELECT * FROM HARNESS_OPERATOR_INPUTS")
        ]
    assert None not in calls
    images, one = OperatorArgument((2, 3, 8, 8), "fp32", (192, 64, 8, 1)), OperatorArgument(value="[1, 1]")
    assert any(call[:1] == (images,) and call[3:6] == (one,) * 3 for call in calls)


@pytest.mark.slow
def test_switches_win_over_the_script_and_say_where_they_applied(observed, switched):
    acts, results, _ = switched
    assert acts["inference"]["tf32"] and acts["inference"]["channels_last"] and acts["training"]["fused"]
    plain = observed[0]
    assert not (
        plain["inference"]["tf32"] or plain["inference"]["channels_last"] or plain["training"]["fused"]
    )
    subjects = {name: (place.subject, place.line.file) for name, place in results.places.items()}
    assert subjects == {
        "tf32": ("Model", PROGRAM.name),
        "channels-last": ("Model", PROGRAM.name),
        "fused-optimizer": ("AdamW", PROGRAM.name),
    }
    assert len(results.losses) == 6 and len(results.outputs) == 2 * 512
    assert (
        results.losses[-1] == acts["training"]["loss"] == pytest.approx(plain["training"]["loss"], rel=1e-3)
    )


@pytest.mark.slow
def test_images_are_converted_again_only_once_they_have_changed(switched):
    assert switched[0]["inputs"] == {"ranges": [], "reused": [True, False], "zero": True}


@pytest.mark.slow
def test_the_stopwatch_times_each_call_of_the_model_and_nothing_is_recorded(switched):
    acts, _, times_ns = switched
    assert times_ns == [1e6] * (6 + 6 + 3 - 1)
    assert not any(acts["inference"]["traced"] + acts["training"]["traced"] + acts["training"]["ranges"])


def test_a_program_without_torch_keeps_its_own_sitecustomize_and_path(tmp_path, monkeypatch):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("MARK = 7", encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "own"))
    script = (
        "import sys, sitecustomize; print([sitecustomize.MARK, sys.gettrace(), sys.path, list(sys.modules)])"
    )
    mark, tracer, path, modules = ast.literal_eval(python(tmp_path, "-B", "-c", script).stdout)
    assert (mark, tracer) == (7, None) and str(injection.STARTUP) not in path
    assert not {"torch", "harness", "numpy"} & set(modules)
    assert [file.name for file in tmp_path.iterdir()] == ["own"]


def test_a_torch_that_it_does_not_know_costs_only_the_recording(tmp_path):
    (tmp_path / "torch.py").write_text("VERSION = 1", encoding="utf-8")
    # Libraries look for torch before they import it.
    script = "import importlib.util; importlib.util.find_spec('torch'); import torch; print(torch.VERSION)"
    completed = python(tmp_path, "-c", script)
    assert (completed.stdout, completed.stderr) == ("1\n", "")
    assert injection.failures(tmp_path)[0].startswith(("AttributeError", "ModuleNotFoundError"))


def test_it_is_python_3_9_and_imports_only_the_standard_library_and_torch():
    for file in injection.STARTUP.parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_bytes(), feature_version=(3, 9))))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        assert {name.partition(".")[0] for name in names} <= {*sys.stdlib_module_names, "torch"}, file
