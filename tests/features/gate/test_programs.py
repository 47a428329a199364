"""`baseline` and `check` of a command."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.made_programs import captures, harness  # noqa: F401

# ruff: noqa: F811
LAYERS = [("mine::mm", f"layers.{number}", 2000) for number in range(4)]
NORM = ("aten::mul", "norm", 2000)
COMMAND = ("--", sys.executable, "train.py", "--token=secret-1")


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def git(*arguments):
    subprocess.run(
        ["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], check=True, capture_output=True
    )


@pytest.fixture(autouse=True)
def program(harness, captures):
    captures("plain", [*LAYERS, NORM])
    write("train.py", "")


@pytest.fixture
def baseline(harness):
    result = harness("baseline", *COMMAND)
    assert result.exit_code == 0, result.stderr
    (file,) = Path("profiles/baselines/train").rglob("*.json")
    return file


@pytest.mark.slow
def test_a_slower_step_names_its_operators_and_the_baseline_holds_no_argument(harness, captures, baseline):
    assert b"secret" not in baseline.read_bytes() and b"/home" not in baseline.read_bytes()
    unchanged = harness("check", *COMMAND)
    assert unchanged.exit_code == 0 and "nothing verifies it" in " ".join(unchanged.stdout.split())
    grown = [(name, module, 2040 + 25) for name, module, _ in LAYERS]
    captures("slower", [*grown, NORM, ("aten::mul", "norm", 100), ("aten::add", "head", 60)])
    write("train.py", "print('slower')")
    result = harness("check", "--json", "--html", "page.html", "--junit", "junit.xml", *COMMAND)
    (step,) = json.loads(result.stdout)["comparisons"]
    assert (result.exit_code, step["verdict"]) == (1, "slower") and step["ratio"] == pytest.approx(
        1.042, abs=0.002
    )
    assert [(each["change"], each["head"]["module"], each["added_ns"]) for each in step["operators"]] == [
        ("grew", "layers.*", 260_000),
        ("more-calls", "norm", 100_000),
        ("appeared", "head", 60_000),
    ]
    assert "mine::mm (forward of layers.*) at model.py:1 grew by 260 µs" in step["explanation"]

    write("train.py", "raise SystemExit('out of memory')")
    failed = harness("check", *COMMAND)
    assert failed.exit_code == 1 and "out of memory" in " ".join(failed.stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("clock", "added", "ratio", "named"),
    [(1.05, [], 1, []), (0.96, [("aten::add", "head", 288)], 1.03, ["aten::add"]), (1.21, [], 1.1, None)],
)
def test_the_clock_is_taken_out_by_the_operators_that_did_not_change(
    harness, captures, clock, added, ratio, named
):
    operators = [("aten::mm", "layer", 6000), ("aten::mul", "norm", 2000), ("mine::scan", "scan", 2000)]
    captures("base", operators)
    write("train.py", "print('base')")
    harness("baseline", *COMMAND)
    write("train.py", "print('head')")
    captures(
        "head", [*((name, module, round(clock * us)) for name, module, us in operators), *added], scatter=50
    )
    found = json.loads(harness("check", "--json", *COMMAND).stdout)
    (step,) = found["comparisons"]
    assert (step["verdict"], step["ratio"]) == (
        "same" if ratio == 1 else "slower",
        pytest.approx(ratio, abs=0.02),
    )
    assert named is None or [each["head"]["name"] for each in step["operators"]] == named
    assert any("put down to the GPU's clock" in note for note in found["notes"])


@pytest.mark.slow
def test_a_bare_check_runs_a_program_only_if_the_settings_give_its_command(harness, captures, baseline):
    result = harness("check", "--json")
    assert result.exit_code == 2
    assert [each["what"] for each in json.loads(result.stdout)["coverage"]["left_out"]] == [
        "the program train"
    ]
    settings = f"[tool.harness.check.programs.train]\ncommand = {json.dumps(COMMAND[1:3])}\n"
    write("pyproject.toml", settings + "tolerances = {time = 0.5}")
    captures("slower", [*LAYERS, NORM, NORM])
    write("train.py", "print('slower')")
    result = harness("check", "--json")
    assert (result.exit_code, json.loads(result.stdout)["coverage"]["compared"]) == (0, 1)


@pytest.mark.slow
def test_against_a_revision_runs_that_revision_and_refuses_the_work_tree(harness, captures, monkeypatch):
    captures("slower", [*LAYERS, NORM, NORM])
    write("train.py", "import sys, model; open(sys.argv[1]); print(model.CAPTURE)")
    write("source/model.py", "CAPTURE = 'plain'")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(*arguments)
    write("data/untracked", "")
    write("source/model.py", "CAPTURE = 'slower'")
    command = ("check", "--against", "HEAD", *COMMAND[:3], "data/untracked")
    monkeypatch.setenv("PYTHONPATH", str(Path("source").resolve()))
    result = harness(*command)
    assert result.exit_code == 1 and "runs 2 times, up from 1" in " ".join(result.stdout.split())

    # As an editable install does, by a file that lies outside the repository.
    write("../site/sitecustomize.py", f"import sys; sys.path.append({str(Path('source').resolve())!r})")
    monkeypatch.setenv("PYTHONPATH", str(Path("../site").resolve()))
    result = harness(*command)
    assert result.exit_code == 2 and "imports the work tree's source/model.py" in result.stderr


@pytest.mark.slow
def test_steps_that_scatter_are_pooled_until_they_decide(harness, captures):
    captures("capped", [("copy", "", 10_000)], scatter=150)
    write("train.py", "print('capped'); open('runs', 'a').write('.')")
    harness("baseline", *COMMAND)
    write("runs", "")
    result = harness("check", *COMMAND)
    assert result.exit_code == 0 and Path("runs").read_text(encoding="utf-8") == "...."


@pytest.mark.slow
def test_another_process_on_the_gpu_gives_no_verdict_and_no_baseline(harness, baseline, monkeypatch):
    monkeypatch.setattr("harness.features.program.sharing.Sharing.seen", lambda *_: True)
    for module in ("attempts", "baseline"):
        monkeypatch.setattr(f"harness.features.gate.{module}.PAUSE_SECONDS", 0)
    (step,) = json.loads(harness("check", "--json", *COMMAND).stdout)["comparisons"]
    assert step["verdict"] == "inconclusive" and "another process was using the GPU" in json.dumps(step)
    refused = harness("baseline", *COMMAND)
    assert refused.exit_code == 3 and "another process" in refused.stderr


def test_too_few_steps_give_no_baseline(harness, captures):
    captures("short", LAYERS, steps=6)
    write("train.py", "print('short')")
    result = harness("baseline", *COMMAND)
    assert result.exit_code == 2 and "twelve steps" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", *COMMAND], "train has no baseline. Run `harness baseline --name train -- COMMAND`"),
        (["check", "--static", *COMMAND], "does not go with --static"),
        (["check", "transpose", *COMMAND], "does not go with a workload"),
        (["check", "--", "transpose"], "There is no baseline"),
        (["check", "--program", "--", "transpose"], "'transpose' is not a program"),
        (["check", "--program"], "needs a command"),
        (["baseline", "--name", "../up", *COMMAND], "--name takes"),
        (["baseline", "--name", "alone"], "goes with a command"),
    ],
)
def test_refusals(harness, arguments, message):
    result = harness(*arguments)
    assert result.exit_code == 2 and message in result.stderr
