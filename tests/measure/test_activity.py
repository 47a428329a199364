"""Reading a resident worker's own trace: one of the transposes at the size `odd`, from an H100."""

import json
import lzma

import pytest

from harness.compile.build import build
from harness.compile.unit import compile_unit
from harness.errors import MachineError
from harness.measure.backends.activity import read_activity
from harness.measure.traced import traced_variants
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.kernel_keys import key_of
from harness.model.timing import Clock
from harness.workload.loading import load_workload
from tests.replay import ROOT


@pytest.fixture(scope="module")
def compiled():
    loaded = load_workload(ROOT / "kernels" / "transpose" / "workload.py", "odd")
    built = build(
        loaded, device_of(choose_gpu("h100", None)), (), lambda unit: compile_unit(unit, listed=False)
    )
    return {name: built.launched(name) for name in built.launches}


@pytest.fixture
def folder(fixtures, tmp_path):
    for packed in (fixtures / "activity").iterdir():
        (tmp_path / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return tmp_path


def test_each_call_has_its_own_kernel_and_nothing_of_the_checks_between(folder, compiled):
    traced = traced_variants(read_activity(folder, compiled), compiled, Clock.CUPTI)
    medians = {name: round(each.timing.median_ns, -2) for name, each in traced.items()}
    assert medians == {"1_naive": 15_900, "2_tiled": 5_700, "3_padded": 3_300, "pytorch": 7_700}
    assert all(each.timing == each.kernel_timing and each.timing.count == 60 for each in traced.values())
    assert list(traced["2_tiled"].kernels) == [key_of(compiled["2_tiled"][0])]
    (library,) = traced["pytorch"].kernels.values()
    assert library.name.startswith("elementwise_kernel") and library.launches == 1


def test_a_trace_that_lost_a_mark_is_refused(folder, compiled):
    trace = json.loads((folder / "activity.json").read_bytes())
    trace["traceEvents"].remove(next(each for each in trace["traceEvents"] if each["name"] == "harness_mark"))
    (folder / "activity.json").write_text(json.dumps(trace), encoding="utf-8")
    with pytest.raises(MachineError, match="did not record all"):
        read_activity(folder, compiled)
