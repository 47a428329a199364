"""How many processes use a GPU. NVML tells, and needs no CUDA context."""

from collections.abc import Callable
from typing import Any

import pynvml

SLICE_PREFIX = "MIG-"


class Users:
    """They are counted rather than matched by id, since a container sees other ids than the driver does."""

    def __init__(self, address: str) -> None:
        """A card's PCI bus id, or a MIG slice's UUID. NVML's numbers ignore CUDA_VISIBLE_DEVICES and CUDA's order."""
        ask(pynvml.nvmlInit)
        is_slice = address.startswith(SLICE_PREFIX)
        find = pynvml.nvmlDeviceGetHandleByUUID if is_slice else pynvml.nvmlDeviceGetHandleByPciBusId
        self.address, self.handle = address, ask(find, address)

    def count(self) -> int | None:
        found = None if self.handle is None else ask(pynvml.nvmlDeviceGetComputeRunningProcesses, self.handle)
        return None if found is None else len(found)


def ask(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except pynvml.NVMLError:
        return None
