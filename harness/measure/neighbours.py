"""Whether anything else uses the GPU while a user's program runs. NVML tells, and needs no CUDA context."""

import contextlib
import hashlib
import time
import uuid
from typing import Any

import pynvml

from harness.measure.machine import Machine, has_context

LOOK_SECONDS = 0.5  # a process that uses the GPU lives longer


class Neighbours:
    """Make it before the program starts. It counts processes, as a container sees other ids than the driver."""

    def __init__(self, machine: Machine) -> None:
        self._handle = _handle_of(machine.gpu.identity)
        self._ours = int(has_context(machine.options.device))
        self._before = self._most = self._count()
        self._looked = time.monotonic()

    def watch(self) -> bool:
        """For `Command.watch`. It never ends the program."""
        if time.monotonic() - self._looked >= LOOK_SECONDS:
            self._most, self._looked = max(self._most or 0, self._count() or 0), time.monotonic()
        return False

    def seen(self, processes: int) -> bool | None:
        """After the program, of which so many processes used a GPU. None where NVML cannot tell."""
        if self._before is None:
            return None
        return bool(self._before or self._count()) or (self._most or 0) > processes

    def _count(self) -> int | None:
        with contextlib.suppress(pynvml.NVMLError):
            if self._handle is not None:
                return max(len(pynvml.nvmlDeviceGetComputeRunningProcesses(self._handle)) - self._ours, 0)
        return None


def _handle_of(identity: str) -> Any:
    """None for a MIG slice, which is not among NVML's devices."""
    with contextlib.suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        for handle in map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())):
            own = uuid.UUID(pynvml.nvmlDeviceGetUUID(handle).removeprefix("GPU-"))
            if hashlib.sha256(own.bytes).hexdigest().startswith(identity):
                return handle
    return None
