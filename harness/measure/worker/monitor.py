"""Clocks, throttling and other users of the GPU, read through NVML. Nothing is ever set."""

import uuid
from collections.abc import Callable

import pynvml

from harness.measure.worker.gpu import Gpu
from harness.measure.worker.users import SLICE_PREFIX, Users, ask
from harness.model.conditions import Conditions

# NVML's bits. Idling and clocks that an administrator chose are not throttling.
THROTTLE_REASONS = {
    0x04: "power cap",
    0x08: "hardware slowdown",
    0x20: "thermal slowdown",
    0x40: "hardware thermal slowdown",
    0x80: "power brake",
}


class Monitor:
    """What NVML cannot tell on this machine stays unknown."""

    def __init__(self, gpu: Gpu, own_processes: int = 1, turn: Callable[[], int] = lambda: 0) -> None:
        """`turn` waits until our other workers are idle, and gives how many of them are on the GPU."""
        self._own_processes, self._turn = own_processes, turn
        self.users = Users(gpu.bus_id)
        self._handle = self.users.handle
        if " MIG " in (gpu.device.name or ""):
            # A slice has its card's clocks, but the processes of other slices do not share it.
            self.users = Users(f"{SLICE_PREFIX}{uuid.UUID(bytes=gpu.uuid)}")
        self._sm_clocks: list[float] = []
        self._memory_clocks: list[float] = []
        self._throttled: int | None = None
        self._shared: bool | None = None

    def driver_version(self) -> str | None:
        version: str | None = ask(pynvml.nvmlSystemGetDriverVersion)
        return version

    def take_turn(self) -> None:
        self._own_processes += self._turn()

    def read(self) -> float | None:
        """Note the present state, and give the SM clock."""
        if self._handle is None:
            return None
        sm, memory = (
            ask(pynvml.nvmlDeviceGetClockInfo, self._handle, clock)
            for clock in (pynvml.NVML_CLOCK_SM, pynvml.NVML_CLOCK_MEM)
        )
        self._sm_clocks += [sm * 1e6] if sm else []
        self._memory_clocks += [memory * 1e6] if memory else []
        if (reasons := ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, self._handle)) is not None:
            self._throttled = (self._throttled or 0) | reasons
        return sm * 1e6 if sm else None

    def look_for_others(self) -> None:
        if found := self.users.count():
            self._shared = self._shared or found > self._own_processes

    def conditions(self) -> Conditions:
        mask = self._throttled
        reasons = (
            None if mask is None else tuple(name for bit, name in THROTTLE_REASONS.items() if mask & bit)
        )
        return Conditions(tuple(self._sm_clocks), tuple(self._memory_clocks), reasons, self._shared)
