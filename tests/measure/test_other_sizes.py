"""Which other sizes a variant is verified at, and what becomes of a worker that one of them ends."""

import pytest

from harness.compile.build import build
from harness.errors import InputError
from harness.measure import workers
from harness.measure.other_sizes import at_other_sizes
from harness.measure.worker.protocol import Failed, Finished, Job, Task, VariantEntry, Ventured
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.verdict import CheckKind, Scrutiny
from harness.system.process import Completed
from harness.workload.loading import load_workload

H100 = device_of(choose_gpu("h100", None))
WORKLOAD = """
from harness import *
sizes = {{"timed": {{"n": 8}}, "huge": {{"n": 1 << 30}}, "refused": {{"n": 0}}, **{{s: {{"n": 3}} for s in "abcd"}}}}
def workload(n):
    arguments = {{"y": Output("fp32", n)}}
    return Workload(arguments=arguments, reference=lambda: 0, flops=0, bytes=0, variants={{"a": lambda: 0}}, {})
"""


@pytest.fixture
def sizes(tmp_path):
    def sizes(scrutiny, more=""):
        (file := tmp_path / "workload.py").write_text(WORKLOAD.format(more), encoding="utf-8")
        return [
            each.loaded.problem.size for each in at_other_sizes(build(load_workload(file), H100), scrutiny)
        ]

    return sizes


def test_the_sizes_follow_the_scrutiny(sizes):
    assert sizes(Scrutiny.DECLARED) == []
    assert sizes(Scrutiny.QUICK) == ["a", "b", "c"]
    assert sizes(Scrutiny.THOROUGH) == ["huge", "a", "b", "c", "d"]


def test_a_required_size_is_never_left_out(sizes):
    assert sizes(Scrutiny.DECLARED, "required_sizes=['huge']") == ["huge"]
    with pytest.raises(InputError, match="Output shape"):
        sizes(Scrutiny.QUICK, "required_sizes=['refused']")
    with pytest.raises(InputError, match="names 'hug', which is no size"):
        sizes(Scrutiny.QUICK, "required_sizes=['hug']")


def test_a_fault_beyond_the_declared_inputs_keeps_the_variant_in_the_next_worker(tmp_path, monkeypatch):
    ventured, jobs = Ventured(CheckKind.OTHER_SIZES, "a", "at the size odd"), []

    class Scripted:
        folder = tmp_path

        def do(self, job, progress):
            jobs.append(job)
            return [Finished({})] if job.fatal else [ventured, Failed("a", "It hit a wall.")]

        def completed(self):
            return Completed(1, "", "")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "WorkerProcess", lambda *_: Scripted())
    job = Job(Task.TIME, entries=(VariantEntry("a", "workload.py", "", "a", ()),))
    assert workers.Workers(tmp_path).run(job, print).failures() == {}
    (fatal,) = jobs[1].fatal
    assert (jobs[1].entries, fatal.where) == (job.entries, ventured.where) and "hit a wall" in fatal.ending
