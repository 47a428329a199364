"""Whether anything else uses the GPU while a user's program runs."""

import time

from harness.measure.machine import Machine, has_context
from harness.measure.worker.users import Users

LOOK_SECONDS = 0.5  # a process that uses the GPU lives longer


class Sharing:
    """Make it before the program starts."""

    def __init__(self, machine: Machine) -> None:
        self._users, self._ours = Users(machine.gpu.address), int(has_context(machine.options.device))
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
        count = self._users.count()
        return count and max(count - self._ours, 0)
