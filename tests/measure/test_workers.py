"""Workers that start ahead of their jobs. They are real, on a machine that shows them no GPU."""

import contextlib
import os
from dataclasses import replace

import pytest

from harness.measure.worker.protocol import PRIME_FILE, PRIMED_FILE, Job, NoGpu, Task
from harness.measure.workers import Workers
from tests.measure.test_leftovers import is_running, soon

PROBE = Job(Task.PROBE, parent=os.getpid())
TELLS_ITS_PID = 'echo $$ >pid.new; mv pid.new ../pid; exec "$@"'


@pytest.fixture
def workers(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with contextlib.closing(Workers(tmp_path)) as opened:
        yield opened


def under(script):
    """A wrapper in a profiler's place. The script has the worker as "$@"."""
    return lambda folder: ["sh", "-c", f"cd '{folder}'; {script}", "sh"]


def test_a_job_goes_to_the_worker_that_waits_for_it(workers, tmp_path):
    workers.expect(Task.PROBE, None, torch=False)
    (folder,) = tmp_path.iterdir()
    outcome = workers.run(PROBE, print)
    assert (outcome.folder, len(outcome.all(NoGpu))) == (folder, 1)
    assert workers.expected(Task.PROBE, profiled=False) == 0


def test_a_worker_under_other_options_is_not_taken(workers):
    workers.expect(Task.PROBE, under('echo one; "$@"'), torch=False)
    assert workers.run(PROBE, print, under('echo other; "$@"')).output == "other\n"
    assert workers.expected(Task.PROBE, profiled=True) == 1


def test_the_job_is_done_before_its_profiler_has_written(workers):
    outcome = workers.run(PROBE, print, under('"$@"; until [ -e go ]; do sleep 0.02; done; touch report'))
    assert not (outcome.folder / "report").exists()
    (outcome.folder / "go").touch()
    assert outcome.written("report") == outcome.folder / "report"


def test_a_worker_whose_job_never_comes_is_ended(workers, tmp_path):
    workers.expect(Task.PROBE, under(TELLS_ITS_PID), torch=False)
    assert soon((tmp_path / "pid").exists) and is_running(tmp_path)
    workers.close()
    assert not is_running(tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["pid"]


def test_a_worker_under_a_wrong_guess_is_ended_and_the_right_one_stays(workers, tmp_path):
    right = under('echo right; "$@"')
    workers.expect(Task.COUNT, under(TELLS_ITS_PID), torch=False)
    workers.expect(Task.COUNT, right, torch=False)
    assert soon((tmp_path / "pid").exists)
    workers.expect_only(Task.COUNT, right)
    assert not is_running(tmp_path)
    assert workers.expected(Task.COUNT, profiled=True) == 1


def test_a_worker_that_cannot_prime_ncu_still_does_its_job(workers, tmp_path):
    workers.expect(Task.COUNT, None, torch=False)
    (folder,) = tmp_path.iterdir()
    workers.prime(0)
    assert soon(lambda: not (folder / PRIME_FILE).exists())
    workers.prime(0)
    assert not (folder / PRIME_FILE).exists() and not (folder / PRIMED_FILE).exists()
    outcome = workers.run(replace(PROBE, task=Task.COUNT), print)
    assert (outcome.folder, len(outcome.all(NoGpu))) == (folder, 1)


def test_a_worker_that_ended_while_it_waited_is_replaced(workers, tmp_path):
    once = under('[ -e ../failed ] && exec "$@"; touch ../failed')
    workers.expect(Task.PROBE, once, torch=False)
    workers._started[0].join()
    assert workers.expected(Task.PROBE, profiled=True) == 0
    assert len(workers.run(PROBE, print, once).all(NoGpu)) == 1
