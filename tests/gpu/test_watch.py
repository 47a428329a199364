"""Sessions on the GPU, with the counters from the long-lived ncu. `make bench` tries the faults."""

import shutil

import pytest

import harness
from tests.features.watch.test_watch import edit
from tests.replay import ROOT

pytestmark = pytest.mark.gpu

PADDED = (ROOT / "kernels" / "transpose" / "3_padded.cu").read_text(encoding="utf-8")
WRONG = PADDED.replace("= value;", "= 2 * value;")


@pytest.fixture
def opened(tmp_path):
    """A session on a copy of a bundled workload, in `tmp_path / "mine"`, whose Python is edited first."""

    def session(name, *change, **options):
        project = shutil.copytree(ROOT / "kernels" / name, tmp_path / "mine")
        if change:
            edit(project / "workload.py", *change)
        return harness.Session(project, require_gpu=True, folder=tmp_path / "attempts", **options)

    return session


def measured(session, source=None):
    attempt = session.measure(source)
    print(attempt)
    return attempt.to_dict()["variants"]


def test_an_edit_gets_its_own_time_and_counters(opened):
    with opened("transpose", variants=["3_padded"]) as session:
        (padded,), (unpadded,) = (measured(session, each) for each in (PADDED, PADDED.replace(" + 1]", "]")))
    assert (padded["status"], padded["clock"], padded["diagnosed"]) == ("correct", "cupti", True)
    assert (unpadded["last"]["attempt"], unpadded["last"]["verdict"]) == (1, "slower")
    assert unpadded["finding"]["cause"] == "bank-conflicts" and unpadded["finding"]["lines"]


def test_each_edit_to_a_triton_kernel_is_the_one_that_runs(opened, tmp_path):
    with opened("softmax", variants=["4_triton"], size="rows=4096") as session:
        answers = measured(session)
        for old, new in (("1.0 /", "2.0 /"), ("2.0 / tl.sum(", "0.5 / tl.sum(0.5 * ")):
            edit(tmp_path / "mine" / "softmax_triton.py", old, new)
            answers += measured(session)
    assert [(each["status"], each["diagnosed"]) for each in answers] == [
        ("correct", True),
        ("wrong", False),
        ("correct", True),
    ]


def test_a_graph_beats_the_launches_that_it_holds(opened):
    with opened("graphs", variants=["2_queued", "3_graph"]) as session:
        queued, graph = measured(session)
    assert [(each["status"], each["diagnosed"]) for each in (queued, graph)] == [("correct", True)] * 2
    assert graph["median_ns"] < queued["median_ns"] and queued["finding"]["cause"] == "launch-overhead"


def test_work_on_several_streams_overlaps(opened):
    with opened("streams", variants=["2_pinned", "3_overlapped"], counters=False) as session:
        pinned, overlapped = measured(session)
    assert [(each["status"], each["clock"]) for each in (pinned, overlapped)] == [("correct", "cupti")] * 2
    assert overlapped["median_ns"] < 0.8 * pinned["median_ns"]


def test_without_a_reference_an_edit_is_held_to_the_first_attempt(opened):
    with opened("transpose", "lambda x: x.T,", "None,", variants=["1_naive"], counters=False) as session:
        text = (ROOT / "kernels" / "transpose" / "1_naive.cu").read_text(encoding="utf-8")
        answers = [
            measured(session, text.replace("] = ", f"] = {factor}")) for factor in ("", "2 * ", "1 * ")
        ]
    assert [each["status"] for (each,) in answers] == ["correct", "wrong", "correct"]


def test_a_slow_reference_runs_for_the_first_attempt_alone(opened, tmp_path):
    calls = tmp_path / "calls"
    slow = f"lambda x: (open({str(calls)!r}, 'ab', 0).write(b'.'), __import__('time').sleep(0.03), x.T)[2],"
    with opened("transpose", "lambda x: x.T,", slow, variants=["3_padded"], counters=False) as session:
        answers, first = measured(session), calls.read_bytes()
        answers += measured(session, PADDED.replace(" + 1]", " + 3]"))
        assert calls.read_bytes() == first
        answers += measured(session, WRONG)
    assert [each["status"] for each in answers] == ["correct", "correct", "wrong"]


def test_cuda_events_stand_in_for_a_profiler_that_records_nothing(opened):
    silenced = "import torch\ntorch.autograd.profiler.profile.export_chrome_trace = print\nsizes ="
    with opened("transpose", "sizes =", silenced, variants=["3_padded"], counters=False) as session:
        answer = session.measure().to_dict()
    assert [(each["status"], each["clock"]) for each in answer["variants"]] == [("correct", "events")]
    assert any("did not record" in note for note in answer["notes"]), answer["notes"]
