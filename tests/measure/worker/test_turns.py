import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.measure.worker.turns import take_turn

PRIMING = """
import sys, pathlib
from harness.measure.worker.turns import short_turn, wait_on_gpu
with short_turn(folder := pathlib.Path(sys.argv[1])):
    wait_on_gpu(folder)
    print(flush=True)
    input()
input()
"""
WAITING = """
import os, pathlib, sys, time
from harness.measure.worker import channel
from harness.measure.worker.protocol import Job, Started, Task
channel.WATCH_SECONDS = 0.05
line = channel.Channel(pathlib.Path(sys.argv[1]), Job(Task.TIME, os.getpid(), timeout_seconds=0.1))
line.send(Started("warming up", "variant"))
if sys.argv[2:]:
    line.rest()
time.sleep(0.5)
"""


@pytest.mark.parametrize(("killed", "waiting"), [(False, 1), (True, 0)])
def test_timing_waits_for_ncu_to_be_primed_and_counts_that_worker_while_it_lives(tmp_path, killed, waiting):
    (counting := tmp_path / "count").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", PRIMING, counting], bufsize=0, **pipes) as primer,
        ThreadPoolExecutor(1) as pool,
    ):
        primer.stdout.readline()
        turn = pool.submit(take_turn, tmp_path / "time")
        with pytest.raises(TimeoutError):
            turn.result(0.2)
        if killed:
            primer.kill()
        else:
            primer.stdin.write(b"\n")
        assert turn.result() == waiting
        primer.kill()


@pytest.mark.parametrize(("rests", "status"), [(True, 0), (False, 1)])
def test_waiting_for_the_turn_is_not_held_against_the_last_variant(tmp_path, rests, status):
    assert subprocess.run([sys.executable, "-c", WAITING, tmp_path, *["rest"] * rests]).returncode == status
