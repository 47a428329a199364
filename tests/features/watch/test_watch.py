"""Which variants a save measures, and `harness watch` itself."""

import json
import signal
import subprocess

import pytest

from harness.features.watch.editing import WatchRequest, edit_loop
from harness.features.watch.output import answer_brief
from harness.features.watch.standing import Answer
from harness.report.brief.fitting import MOST_BYTES, brief_json
from harness.system import process
from tests.features.watch.conftest import PADDED, UNPADDED

ALL = ["1_naive", "2_tiled", "3_padded", "pytorch"]


def edit(file, old, new):
    file.write_text(file.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")


def test_a_save_measures_the_variants_that_it_touches(project, machine):
    with edit_loop(WatchRequest(project), print) as loop:

        def measured():
            return loop.attempt(print) and machine.measured[-1]

        assert measured() == ALL
        (project / "notes.h").touch()
        assert measured() is None
        (project / "tile.h").write_text("#define PAD 1\n", encoding="utf-8")
        edit(project / "3_padded.cu", "constexpr", '#include "tile.h"\nconstexpr')
        edit(project / "3_padded.cu", "TILE + 1", "TILE + PAD")
        assert measured() == ["3_padded"]
        edit(project / "tile.h", "1", "2")
        assert measured() == ["3_padded"]
        edit(project / "workload.py", "x.T,", "x.t(),")
        assert measured() == ALL


def test_a_broken_workload_is_an_answer_and_its_repair_is_measured(project, machine):
    with edit_loop(WatchRequest(project, variants=["3_padded"]), print) as loop:
        loop.attempt(print)
        edit(project / "workload.py", "def ", "de ")
        assert "SyntaxError" in loop.attempt(print).error
        edit(project / "workload.py", "de ", "def ")
        assert loop.attempt(print).standings[0].last.number == 1


def test_a_brief_answer_has_the_change_the_moves_and_the_finding(project, machine):
    with edit_loop(WatchRequest(project, variants=["3_padded"]), print) as loop:
        loop.attempt(print)
        edit(project / "3_padded.cu", PADDED, UNPADDED)
        data = json.loads(brief_json(answer_brief(loop.attempt(print), project)))
    assert (data["verdict"], data["ok"]) == ("Attempt 2: 1 correct.", True)
    assert data["times"][0]["last"]["verdict"] == "slower"
    assert data["facts"][0]["moved"]["counter"] == "bank-conflict factor"
    assert data["findings"][0]["cause"] == "bank-conflicts"


def test_a_brief_answer_keeps_the_start_of_a_long_error(project):
    error = "\n".join(f'k.cu:{line}: error: "é" is undefined' for line in range(1, 400))
    printed = brief_json(answer_brief(Answer(7, error=error), project))
    data = json.loads(printed)
    assert len(printed) < MOST_BYTES and error.startswith(data["problems"][0]["message"])
    assert data["ok"] is False and "more lines" in data["notes"][0]


@pytest.mark.slow
def test_it_answers_each_save_and_goes_on_after_an_error(project):
    arguments = process.python_module("harness", "watch", str(project), "--variant", "3_padded", "--json")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as watching:
        try:
            first = json.loads(watching.stdout.readline())
            edit(project / "3_padded.cu", PADDED, "nope")
            broken = json.loads(watching.stdout.readline())
            # As editors that write a new file and rename it.
            text = (project / "3_padded.cu").read_text(encoding="utf-8").replace("nope", UNPADDED)
            (project / ".new").write_text(text, encoding="utf-8")
            (project / ".new").rename(project / "3_padded.cu")
            mended = json.loads(watching.stdout.readline())
        finally:
            watching.send_signal(signal.SIGINT)
    assert watching.returncode == 130
    assert (first["ok"], first["variants"][0]["status"]) == (False, "not-run") and "No GPU" in first["notes"][
        0
    ]
    assert "does not compile" in broken["error"] and (mended["attempt"], mended["error"]) == (3, None)
    assert (project.parent / "reports" / "mine-attempts.html").exists()
