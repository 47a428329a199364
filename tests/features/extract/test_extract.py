"""`harness extract`. The workloads that it writes are loaded, and PyTorch's are run on the CPU."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from harness.errors import InputError
from harness.features.extract.draft import workload_text
from harness.features.extract.torch_operator import operator_draft
from harness.features.extract.triton_kernel import triton_draft
from harness.model.device import Precision
from harness.model.host import OperatorArgument, TritonLaunch
from harness.workload.loading import load_workload
from harness.workload.tensors import InOut, Input, Output
from tests.importers.nsys.nsys_files import recorded_program
from tests.made_programs import captures, harness  # noqa: F401

# ruff: noqa: F811
NONE = OperatorArgument()


def tensor(*shape, dtype="fp32", strides=None):
    return OperatorArgument(shape, dtype, strides or torch.empty(shape).stride())


def values(*texts):
    return [OperatorArgument(value=text) for text in texts]


def loaded(folder, name, draft, dtype=None, precision=None):
    operator = SimpleNamespace(
        name=name,
        phase=None,
        module='"""',
        lines=(),
        dtype=dtype,
        precision=precision,
        flops=None,
        bytes=None,
    )
    (folder / "workload.py").write_text(workload_text(operator, draft), encoding="utf-8")
    return load_workload(folder / "workload.py").workload


HEADS, IMAGES, FILTERS = tensor(2, 3, 8, 16), tensor(2, 3, 8, 8, strides=(192, 1, 24, 3)), tensor(4, 3, 3, 3)
CONVOLUTION = values("[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1")
OPERATORS = {
    "addmm": ([tensor(4), tensor(8, 6), tensor(6, 4, strides=(1, 6)), *values("1", "1")], [(8, 4)]),
    "convolution": ([IMAGES, FILTERS, NONE, *CONVOLUTION], [(2, 4, 4, 4)]),
    "convolution_backward": (
        [tensor(2, 4, 4, 4), IMAGES, FILTERS, *values("[0]"), *CONVOLUTION, *values("[True, True, False]")],
        [(2, 3, 8, 8), (4, 3, 3, 3)],
    ),
    "scaled_dot_product_attention": (
        [HEADS, HEADS, HEADS, NONE, *values("0.1", "True"), NONE, *values("False")],
        [HEADS.shape],
    ),
    "native_layer_norm": (
        [tensor(4, 8), *values("[8]"), tensor(8), tensor(8), *values("1e-05")],
        [(4, 8), (4, 1), (4, 1)],
    ),
    "cat": ([OperatorArgument(items=(tensor(2, 3), tensor(2, 5))), *values("1")], [(2, 8)]),
    "div": ([tensor(4, 8), OperatorArgument((), "int64")], [(4, 8)]),
    "add_": ([tensor(4, 8), tensor(4, 8, strides=(0, 1)), *values("1")], [(4, 8)]),
    "masked_fill": ([tensor(4, 8), tensor(4, 8, dtype="bool"), *values("-inf")], [(4, 8)]),
    "embedding": ([tensor(5, 7), tensor(30, dtype="int64"), *values("-1", "False", "False")], [(30, 7)]),
    "sum": ([tensor(4, 8), NONE], [()]),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operators_workload_loads_and_gives_the_outputs_that_it_declares(tmp_path, name):
    arguments, shapes = OPERATORS[name]
    workload = loaded(tmp_path, f"aten::{name}", operator_draft(f"aten::{name}", arguments))
    given = {key: each for key, each in workload.tensors.items() if not isinstance(each, Output)}
    recorded = [each for one in arguments for each in one.items or [one] if each.shape]
    assert [(each.shape, each.dtype.name, each.strides) for each in given.values()] == [
        (each.shape, each.dtype, each.strides) for each in recorded
    ]
    results = workload.reference(
        **{
            key: torch.full(each.shape, getattr(each.fill, "high", 2) - 1).to(
                getattr(torch, each.dtype.torch_name)
            )
            for key, each in given.items()
        }
    )
    results = results if isinstance(results, tuple) else [results]
    assert (
        [tuple(each.shape) for each in results]
        == [each.shape for each in workload.outputs.values()]
        == shapes
    )
    assert workload.variants["pytorch"].library


@pytest.mark.parametrize(("wanted", "outputs"), [("True", 2), ("False", 1)])
def test_attention_has_a_log_sum_exp_only_where_it_is_asked_for(tmp_path, wanted, outputs):
    name = "aten::_scaled_dot_product_cudnn_attention"
    arguments = [HEADS, HEADS, HEADS, NONE, *values(wanted, "0.0", "False", "False"), NONE]
    assert len(loaded(tmp_path, name, operator_draft(name, arguments)).outputs) == outputs


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("triton_poi_fused_0", [tensor(4)], "without torch.compile"),
        ("aten::mm(); import os", [tensor(4)], "neither one of PyTorch's"),
        ("aten::mm", [tensor(4, 3), tensor(4, 3)], "cannot call aten::mm"),
        ("aten::native_dropout", [tensor(4), *values("0.5", "True")], "random numbers"),
        ("aten::abs", [tensor(4, dtype="complex")], "cannot have a tensor of complex"),
    ],
)
def test_what_has_no_workload_is_refused(name, arguments, message):
    with pytest.raises(InputError, match=message):
        operator_draft(name, arguments)


SCATTER = """@triton.jit
def scatter(x, places, out, n, KIND: tl.constexpr):
    at = tl.arange(0, 64)
    target = out + tl.load(places + at)
    tl.store(target, tl.load(x + 2 * at).to(KIND), at < n)
"""


def test_a_triton_kernel_updates_only_what_it_stores_to(tmp_path):
    launch = TritonLaunch(SCATTER, ("x", "places", "out", "n", "KIND"), (3, 1), (("num_warps", 8),))
    arguments = [
        tensor(64, strides=(2,)),
        tensor(64, dtype="int32"),
        tensor(64),
        *values("60", "triton.language.float16"),
    ]
    draft = triton_draft("scatter", arguments, launch)
    workload = loaded(tmp_path, "scatter", draft)
    assert [(type(each), each.shape) for each in workload.tensors.values()] == [
        (Input, (127,)),
        (Input, (64,)),
        (InOut, (64,)),
    ]
    assert "kernel[(3, 1)](x, places, out, 60, tl.float16, num_warps=8)" in draft.body
    assert draft.files["original_kernel.py"].endswith(SCATTER)


def test_the_command_chooses_by_number_or_kernel_and_overwrites_nothing(harness, captures):
    file = captures(
        "plain", [("aten::mul", "norm", 10), ("aten::mm", "linear", 100), ("aten::mm", "linear", 100)]
    )
    assert harness("extract", file, "--operator", 1).exit_code == 0
    problem = load_workload(Path("kernels/mm/workload.py").resolve()).problem
    assert (problem.useful_flops, problem.least_bytes) == (2 * 512**3, 3 * 4 * 512**2)
    assert "aten::mul" in harness("extract", file, "--kernel", "of_mul", "-o", "own").stdout
    for arguments, message in (
        (["--operator", 1], "overwrites nothing"),
        (["--operator", 9], r"no operator 9\. The step has 3, which begin: 1 aten::mm"),
        (["--kernel", "absent"], "matches --kernel"),
        ([], "either --operator or --kernel"),
    ):
        result = harness("extract", file, *arguments)
        assert result.exit_code == 2 and re.search(message, result.stderr)


def test_a_recorded_triton_kernel_comes_with_what_it_names(harness, tmp_path):
    assert harness("extract", recorded_program(tmp_path, "triton"), "--kernel", "gate").exit_code == 0
    source = Path("kernels/gate/original_kernel.py").read_text(encoding="utf-8")
    assert re.findall(r"^(?:def )?(\w+)(?: =|\()", source, re.MULTILINE) == ["SHIFT", "activate", "gate"]
    text = Path("kernels/gate/workload.py").read_text(encoding="utf-8")
    assert "kernel[(2048,)](x, y, out, 2097152, 1024, num_warps=4, num_stages=3)" in text


@pytest.mark.parametrize("allowed", [True, False])
def test_a_product_in_fp32_keeps_the_programs_choice_of_tf32(tmp_path, allowed):
    precision = Precision.TENSOR_TF32 if allowed else Precision.FP32
    draft = operator_draft("aten::mm", [tensor(4, 4)] * 2)
    workload = loaded(tmp_path, "aten::mm", draft, dtype="fp32", precision=precision)
    assert f"allow_tf32 = {allowed}" in (tmp_path / "workload.py").read_text(encoding="utf-8")
    assert (workload.precision, workload.tolerance is not None) == (precision, allowed)
