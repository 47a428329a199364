"""The ladders that join the library once they have a recording."""

import pytest

from harness.compile.build import build
from harness.errors import InputError
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.workload.loading import load_workload
from tests.replay import ROOT

FILES = {file.parent.name: file for file in sorted(ROOT.glob("benchmarks/ladders/*/workload.py"))}


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_each_rung_compiles_for_the_h100_without_spills(name):
    built = build(load_workload(FILES[name]), device_of(choose_gpu("h100")))
    assert [variant.name for variant in built.variants if variant.skipped] == []
    assert {kernel.resources.stack_bytes for kernel in built.static_run().kernels} == {0}


@pytest.mark.parametrize(
    ("name", "size", "constraint"),
    [
        ("attention_hopper", "width=96", "64 or 128"),
        ("hgemm_hopper", "k=12", "multiples of 8"),
        ("fp8gemm", "k=24", "multiples of 16"),
        ("gemv4", "k=192", "multiple of 128"),
        ("decode", "step=4000", "needs a token"),
        ("rmsnorm", "columns=20000", "one block's registers"),
        ("spmv", "rows=10", "longest row"),
    ],
)
def test_a_size_that_the_kernels_cannot_handle_is_refused(name, size, constraint):
    with pytest.raises(InputError, match=constraint):
        load_workload(FILES[name], size)
