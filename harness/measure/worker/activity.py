"""Traces this process from inside, with the CUPTI that comes with PyTorch."""

import json
import time
from pathlib import Path
from typing import Any

from harness.compile.compilers import reuse
from harness.measure.worker.driver import PreparedLaunch, load_function, load_module, synchronize
from harness.measure.worker.gpu import Gpu
from harness.measure.worker.marks import Marks
from harness.measure.worker.protocol import ACTIVITY_FILE, CALLS_FILE, MARK_KERNEL
from harness.model.kernel import Shape

MARK_SOURCE = f'extern "C" __global__ void {MARK_KERNEL}() {{}}'.encode()
# PyTorch drops records that seem to end after the trace does, and the GPU's clock can be a little ahead.
MARGIN_SECONDS = 0.002


def mark_launch(gpu: Gpu) -> PreparedLaunch:
    cubin = reuse.compile_text(MARK_SOURCE, "mark.cu", gpu.architecture, (), (), {}).cubin
    assert cubin
    return PreparedLaunch(load_function(load_module(cubin), MARK_KERNEL), Shape((1, 1, 1), (1, 1, 1)), ())


class ActivityMarks(Marks):
    """PyTorch records no NVTX ranges, so an empty kernel goes before and after each call. For one job."""

    warm_up_seconds = 0.01  # a GPU that has a context stays at its clock

    def __init__(self, gpu: Gpu, folder: Path) -> None:
        self._mark, self._folder = mark_launch(gpu), folder
        self._labels: list[str] = []
        self._profile: Any = None

    def start(self) -> None:
        # `torch.profiler` wraps this, and takes three seconds to import PyTorch's compiler first.
        from torch.autograd.profiler import profile

        self._profile = profile(use_device="cuda", use_cpu=False, use_kineto=True)
        self._profile.__enter__()
        time.sleep(MARGIN_SECONDS)

    def open(self, label: str) -> None:
        if self._profile:
            self._labels.append(label)
            self._mark()
            synchronize()

    def close(self) -> None:
        if self._profile:
            self._mark()

    def stop(self) -> None:
        if self._profile:
            synchronize()
            time.sleep(MARGIN_SECONDS)
            self._profile.__exit__(None, None, None)
            self._profile.export_chrome_trace(str(self._folder / ACTIVITY_FILE))
            (self._folder / CALLS_FILE).write_text(json.dumps(self._labels), encoding="utf-8")
            self._profile = None
