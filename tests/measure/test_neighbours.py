"""Other processes on a program's GPU, with a stand-in for NVML."""

import hashlib
import uuid
from types import SimpleNamespace

import pynvml
import pytest

from harness.measure import neighbours
from harness.measure.machine import MachineOptions

CARDS = [uuid.UUID(int=number) for number in (1, 2)]


@pytest.mark.parametrize(
    ("before", "during", "after", "card", "seen"),
    [
        (0, 2, 0, CARDS[1], False),
        (0, 3, 0, CARDS[1], True),
        (1, 2, 0, CARDS[1], True),
        (0, 2, 1, CARDS[1], True),
        (1, 3, 1, uuid.UUID(int=3), None),
    ],
)
def test_a_program_of_two_processes(monkeypatch, before, during, after, card, seen):
    counts = {1: iter([before, during, after])}
    for name, function in {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: len(CARDS),
        "nvmlDeviceGetHandleByIndex": int,
        "nvmlDeviceGetUUID": lambda index: f"GPU-{CARDS[index]}",
        "nvmlDeviceGetComputeRunningProcesses": lambda index: range(next(counts[index])),
    }.items():
        monkeypatch.setattr(pynvml, name, function)
    monkeypatch.setattr(neighbours, "LOOK_SECONDS", 0)
    monkeypatch.setattr(neighbours, "has_context", lambda ordinal: False)
    gpu = SimpleNamespace(identity=hashlib.sha256(card.bytes).hexdigest()[:16])
    others = neighbours.Neighbours(SimpleNamespace(gpu=gpu, options=MachineOptions()))
    assert not others.watch()
    assert others.seen(processes=2) is seen
