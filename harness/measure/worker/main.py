"""Waits for the job in the folder that it is given, and does it."""

import contextlib
import ctypes
import sys
import threading
from pathlib import Path

from harness.measure.worker import WITH_TORCH


def _start_driver() -> None:
    with contextlib.suppress(OSError):  # the job will say why
        ctypes.CDLL("libcuda.so.1").cuInit(0)


if __name__ == "__main__":
    folder, torch = Path(sys.argv[1]), WITH_TORCH in sys.argv[2:]
    # It takes longer than the imports below, and needs no interpreter.
    if not torch:
        threading.Thread(target=_start_driver).start()
    from harness.measure.worker.ahead import wait_for_job
    from harness.measure.worker.jobs import do_job

    wait_for_job(folder, torch)
    do_job(folder)
