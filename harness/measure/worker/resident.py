"""Does one job after another in the folder that it is given, on one context."""

import contextlib
import gc
import json
import sys
import time
from pathlib import Path

from harness.measure.worker import WITH_TORCH, marks
from harness.measure.worker.activity import ActivityMarks
from harness.measure.worker.ahead import load_libraries, start_driver
from harness.measure.worker.channel import Channel
from harness.measure.worker.driver import releasing
from harness.measure.worker.gpu import Gpu
from harness.measure.worker.jobs import answer, work
from harness.measure.worker.monitor import Monitor
from harness.measure.worker.protocol import (
    JOB_FILE,
    POLL_SECONDS,
    RENEWED,
    TURN_FILE,
    Job,
    Task,
    Turn,
    job_in,
)
from harness.measure.worker.renewal import fork_workers
from harness.measure.worker.torch_bridge import load_torch
from harness.model.codec import decode


def serve(folder: Path) -> None:
    """Its parent ends it."""
    start_driver()
    while True:
        while not (folder / JOB_FILE).exists():
            time.sleep(POLL_SECONDS)
        job = job_in(folder)
        (folder / JOB_FILE).unlink()
        with contextlib.closing(Channel(folder, job)) as channel, releasing():
            answer(job, channel, _work)
        gc.collect()


def _work(job: Job, gpu: Gpu, channel: Channel) -> None:
    turn = decode(Turn, json.loads((channel.folder / TURN_FILE).read_text(encoding="utf-8")))
    monitor = Monitor(gpu, 1 + job.parent_on_gpu + turn.waiting)
    if job.task is Task.TIME and not job.events:
        load_torch(job.ordinal)
        from harness.measure.worker.verify.cases import Cases
        from harness.measure.worker.verify.kept import Kept

        kept = Cases.kept = Cases.kept or Kept(lambda results: results[0].inverted.values())
        marks.current = ActivityMarks(gpu, channel.folder)
        try:
            work(job, gpu, channel, monitor)
        finally:
            kept.end_job()
            marks.current = marks.Marks()
        return
    work(job, gpu, channel, monitor)
    if job.task is Task.TORCH:  # the profiler's first start takes a second
        (tracer := ActivityMarks(gpu, channel.folder)).start()
        tracer.stop()


if __name__ == "__main__":
    load_libraries(WITH_TORCH in sys.argv[2:])
    if RENEWED in sys.argv[2:]:
        fork_workers(Path(sys.argv[1]))
    serve(Path(sys.argv[1]))
