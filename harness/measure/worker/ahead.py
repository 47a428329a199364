"""What a worker does before its job comes. Much of a start can pass while other processes start too."""

import contextlib
import gc
import importlib
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cuda.bindings import driver

from harness.measure.worker.activity import mark_launch
from harness.measure.worker.driver import check, synchronize
from harness.measure.worker.gpu import open_gpu
from harness.measure.worker.protocol import JOB_FILE, POLL_SECONDS, PRIME_FILE, Task, job_in
from harness.measure.worker.roofs.microbenchmarks import compiled
from harness.measure.worker.sampling import profiled
from harness.measure.worker.turns import short_turn, wait_on_gpu

PRIMING_SECONDS = 20  # it takes two, unless another ncu holds the GPU's counters


def load_libraries(torch: bool) -> None:
    """It leaves the driver alone. What fails here, or anywhere in this module, fails again in the job."""
    gc.disable()  # imports make many objects and no garbage
    with contextlib.suppress(Exception):
        if torch:
            importlib.import_module("harness.measure.worker.verify.beyond")
    gc.freeze()
    gc.enable()


def wait_for_job(folder: Path, torch: bool) -> None:
    loaded = threading.Event()
    opening = threading.Thread(target=_open_meanwhile, args=(folder, loaded), daemon=True)
    if torch:
        opening.start()
    load_libraries(torch)
    loaded.set()
    if torch:
        opening.join()
    start_driver()
    while not (folder / JOB_FILE).exists():
        if (folder / PRIME_FILE).exists():
            _prime(folder)
        time.sleep(POLL_SECONDS)


def start_driver() -> None:
    with contextlib.suppress(Exception):
        driver.cuInit(0)


def _prime(folder: Path) -> None:
    """ncu takes over a second longer for the first launch that it counts, so it gets an empty one."""
    ordinal = int((folder / PRIME_FILE).read_bytes())
    (folder / PRIME_FILE).unlink()
    with contextlib.suppress(Exception), short_turn(folder):
        mode = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_MODE
        # In any compute mode but the default, this context would keep the timing worker out.
        exclusive = check(driver.cuDeviceGetAttribute(mode, open_gpu(ordinal, context=False).handle))
        if exclusive or (folder / JOB_FILE).exists():
            return
        wait_on_gpu(folder)
        launch = mark_launch(open_gpu(ordinal))
        signal.alarm(PRIMING_SECONDS)  # ends this process, and so its turn
        try:
            with profiled():
                launch()
                synchronize()
        finally:
            signal.alarm(0)


def _open_meanwhile(folder: Path, loaded: threading.Event) -> None:
    """The driver's start, NVRTC and the context need no interpreter, and so can pass while PyTorch's Python loads."""
    # Both sides load native libraries, whose constructors could wait for each other.
    while "torch._C" not in sys.modules and not loaded.wait(POLL_SECONDS):
        pass
    with contextlib.suppress(Exception):
        architecture = open_gpu(0, context=False).architecture  # the GPUs of one machine are usually alike
        ThreadPoolExecutor(1).submit(compiled, architecture)
    # Only a job shows that the parent has the GPU's lock.
    while not (folder / JOB_FILE).exists() and not loaded.wait(POLL_SECONDS):
        pass
    with contextlib.suppress(Exception):
        if (job := job_in(folder)).task is not Task.PROBE:
            open_gpu(job.ordinal)
