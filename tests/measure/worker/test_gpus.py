"""MIG slices and several GPUs, with stand-ins for what the driver and NVML answer."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from harness.measure.worker import monitor
from harness.model.device import Device, Roofs
from harness.store.roofs import cache_roofs, cached_roofs

CARD, SLICE = (
    Device("NVIDIA H100 80GB HBM3", sm_count=132),
    Device("NVIDIA H100 80GB HBM3 MIG 1g.10gb", sm_count=16),
)


@pytest.mark.parametrize(("device", "own", "shared"), [(CARD, 1, True), (CARD, 2, False), (SLICE, 1, False)])
def test_a_slice_has_its_cards_clocks_and_its_own_processes(monkeypatch, device, own, shared):
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByPciBusId": {"0000:5D:00.0": "card"}.get,
        "nvmlDeviceGetHandleByUUID": {"MIG-00010203-0405-0607-0809-0a0b0c0d0e0f": "slice"}.get,
        "nvmlDeviceGetComputeRunningProcesses": {"card": ["ours", "a neighbour"], "slice": ["ours"]}.get,
        "nvmlDeviceGetClockInfo": lambda handle, _: {"card": 1980}[handle],
        "nvmlDeviceGetCurrentClocksThrottleReasons": lambda _: 0,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(monitor.pynvml, name, answer)
    watching = monitor.Monitor(
        SimpleNamespace(device=device, bus_id="0000:5D:00.0", uuid=bytes(range(16))), own
    )
    watching.look_for_others()
    assert (watching.read(), watching.conditions().shared_gpu) == (1.98e9, shared)


def test_each_card_and_each_cut_of_it_has_its_own_roofs(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache_roofs(SLICE, "one", "580", roofs := Roofs((), (), "today"))
    assert cached_roofs(SLICE, "one", "580") == roofs
    assert cached_roofs(SLICE, "two", "580") is None
    assert cached_roofs(replace(SLICE, sm_count=32), "one", "580") is None
    monkeypatch.setattr("harness.store.roofs.EDITION", 0)
    assert cached_roofs(SLICE, "one", "580") is None
