"""Resident workers, on a machine that shows them no GPU: each job is answered with that."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness.measure.resident import workers as resident
from harness.measure.worker.protocol import ENDED_FILE, Job, NoGpu, Task
from tests.replay import ROOT

pytestmark = pytest.mark.slow

PARENT = """
import sys, time
from pathlib import Path
from harness.measure.resident.workers import ResidentWorkers, Task
print(ResidentWorkers(Path(sys.argv[1])).keep(Task.COUNT).folder, flush=True)
time.sleep(60)
"""


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def serving(folder):
    """The processes that have this folder among their arguments."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [file] * (os.fsencode(folder) in file.read_bytes())
    return found


def test_one_process_does_job_after_job_until_it_is_idle_and_another_takes_over(
    no_gpu, tmp_path, monkeypatch
):
    monkeypatch.setattr(resident, "ENDING_SECONDS", 0)
    with contextlib.closing(resident.ResidentWorkers(tmp_path, idle_seconds=1)) as workers:
        first, job = workers.keep(Task.COUNT), Job(Task.COUNT, os.getpid())
        outcomes = [workers.run(job, print) for _ in range(2)]
        assert [(each.folder, len(each.all(NoGpu))) for each in outcomes] == [(first.folder, 1)] * 2
        until(first.ended)
        assert not serving(first.folder)
        workers.tidy()
        later = workers.run(job, print)
        assert later.last(NoGpu) and later.folder != first.folder and not first.folder.exists()
    assert not serving(later.folder)


def test_a_worker_that_dies_or_is_renewed_is_replaced_without_a_new_start(no_gpu, tmp_path):
    with contextlib.closing(resident.ResidentWorkers(tmp_path)) as workers:
        kept, job, seen = workers.keep(Task.TIME), Job(Task.TIME, os.getpid()), []
        for end in (kept.renew, lambda: os.kill(seen[-1][-1], signal.SIGSEGV), lambda: None):
            assert workers.run(job, print).last(NoGpu)
            seen.append(sorted(int(file.parent.name) for file in serving(kept.folder)))
            end()
            until(lambda: len(seen) == 3 or (kept.folder / ENDED_FILE).exists())
        assert len({tuple(pids[:2]) for pids in seen}) == 1  # the supervisor, and the process that forks
        assert len({pid for pids in seen for pid in pids[2:]}) == 3
    assert not serving(kept.folder)


def test_it_ends_with_a_parent_that_is_killed(no_gpu, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT, tmp_path], cwd=ROOT, stdout=subprocess.PIPE
    ) as parent:
        folder = parent.stdout.readline().decode().strip()
        until(lambda: len(serving(folder)) == 3)  # with its supervisor, and the process that forks
        parent.send_signal(signal.SIGKILL)
    until(lambda: not serving(folder))
