"""A workload without a reference holds its variants to the first."""

from types import SimpleNamespace

import pytest

from harness.measure.worker import stand_in
from harness.measure.worker.protocol import Job, Task
from harness.model.hardware.gpus import device_of, gpu_named
from harness.workload.loading import load_workload
from tests.measure.worker.on_cpu import verdicts

WORKLOAD = """
from harness import *
def workload():
    return Workload(
        arguments={"x": Input("fp32", 512), "y": InOut("fp32", 512), "z": Output("fp32", 512)},
        reference=None, flops=0, bytes=0,
        variants={
            "first": FIRST,
            "same": lambda x, y: (y + x, x + x),
            "other": lambda x, y: (y + x, 3 * x),
            "partial": lambda x, y, z: (y.add_(x), z[1:].copy_(2 * x[1:]), None),
        },
    )
"""


@pytest.fixture
def written(tmp_path):
    def write(first):
        (tmp_path / "workload.py").write_text(WORKLOAD.replace("FIRST", first), encoding="utf-8")
        return tmp_path / "workload.py"

    return write


def test_others_must_agree_with_it_on_every_input(written):
    found = verdicts(written("lambda x, y: (y.add_(x), 2 * x)"))
    right = {name: not each.faults for name, each in found.items()}
    assert right == {"first": True, "same": True, "other": False, "partial": False}
    assert found["first"].warnings == found["same"].warnings == ()


def test_a_first_variant_that_leaves_an_element_unwritten_is_wrong_itself(written):
    found = verdicts(written("lambda x, y, z: (z[1:].copy_(x[1:]), None, None)"), ["first"])
    assert [fault.kind for fault in found["first"].faults] == ["unwritten"]


def test_it_is_compiled_where_the_job_lacks_it(written, tmp_path, monkeypatch):
    (tmp_path / "k.cu").write_text("__global__ void k(float* x, float* y, float* z) {}", encoding="utf-8")
    monkeypatch.setattr(stand_in, "open_gpu", lambda _: SimpleNamespace(device=device_of(gpu_named("h100"))))
    loaded = load_workload(written('Launch("k.cu", "k", 2, 256)'))
    (launch,) = stand_in.stand_in_entry(Job(Task.TIME, inputs=str(tmp_path)), loaded).launches
    assert (launch.symbol, launch.shape.grid) == ("_Z1kPfS_S_", (2, 1, 1))
    assert list(map(str, tmp_path.glob("*.cubin"))) == [launch.cubin]
