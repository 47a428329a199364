"""Replaces a resident worker by a fork of a process that has loaded the libraries, and never runs a job."""

import os
import signal
import time
from pathlib import Path

from harness.measure.worker.protocol import ENDED_FILE, POLL_SECONDS, RENEW_FILE
from harness.system.files import replace_content
from harness.system.supervisor import ProcessTree, adopt_orphans


def fork_workers(folder: Path) -> None:
    """It returns in each worker, one after another. Call it before the driver starts, which a fork cannot use."""
    adopt_orphans()
    while worker := os.fork():
        family = ProcessTree(worker)
        while family.any_left() and family.status is None:
            if (folder / RENEW_FILE).exists():
                os.kill(worker, signal.SIGKILL)
            time.sleep(POLL_SECONDS)
        family.end()
        replace_content(folder / ENDED_FILE, str(family.status).encode(), durable=False)
        while (folder / ENDED_FILE).exists():
            time.sleep(POLL_SECONDS)
