"""Other processes on a program's GPU, with a stand-in for NVML."""

from types import SimpleNamespace

import pynvml
import pytest

from harness.features.program import sharing
from harness.measure.machine import MachineOptions

CARD, SLICE = "0000:5D:00.0", "MIG-1"


@pytest.mark.parametrize(
    ("counts", "address", "seen"),
    [
        ((0, 2, 0), CARD, False),
        ((0, 3, 0), CARD, True),
        ((1, 2, 0), CARD, True),
        ((0, 2, 1), SLICE, True),
        ((1, 3, 1), "unknown", None),
    ],
)
def test_a_program_of_two_processes(monkeypatch, counts, address, seen):
    before_during_and_after = iter(counts)
    for name, function in {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByPciBusId": {CARD: "card"}.get,
        "nvmlDeviceGetHandleByUUID": {SLICE: "slice"}.get,
        "nvmlDeviceGetComputeRunningProcesses": lambda _: range(next(before_during_and_after)),
    }.items():
        monkeypatch.setattr(pynvml, name, function)
    monkeypatch.setattr(sharing, "LOOK_SECONDS", 0)
    monkeypatch.setattr(sharing, "has_context", lambda ordinal: False)
    others = sharing.Sharing(SimpleNamespace(gpu=SimpleNamespace(address=address), options=MachineOptions()))
    assert not others.watch()
    assert others.seen(processes=2) is seen
