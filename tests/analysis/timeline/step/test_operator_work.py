import contextlib

import pytest

from harness.analysis.timeline.step.work import OperatorWork, operator_work
from harness.model.host import OperatorArgument
from tests.made_traces import step_of, stepping


def work(name, *arguments):
    typed = [
        OperatorArgument(one, "bf16") if isinstance(one, tuple) else OperatorArgument(value=one)
        for one in arguments
    ]
    return operator_work(name, typed, "bf16")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("image", "weight", "options"),
    [
        (
            (2, 8, 15, 17),
            (6, 4, 3, 3),
            {"stride": [2, 1], "padding": [1, 0], "dilation": [1, 2], "groups": 2},
        ),
        (
            (2, 8, 9),
            (8, 3, 4),
            {"stride": [2], "padding": [1], "dilation": [1], "groups": 1, "transposed": True},
        ),
    ],
)
def test_convolutions_are_counted_as_pytorch_counts_them(image, weight, options):
    torch = pytest.importorskip("torch")
    from torch.utils.flop_counter import FlopCounterMode

    extra = [0] * len(options["stride"])
    values = [options[key] for key in ("stride", "padding", "dilation")]
    values += [options.get("transposed", False), extra, options["groups"]]
    with FlopCounterMode(display=False) as counter:
        result = torch.convolution(torch.ones(image), torch.ones(weight), None, *values)
    forward = work("convolution", image, weight, None, *map(str, values))
    assert forward.flops == counter.get_total_flops()
    assert forward.bytes == 2 * (result.numel() + torch.Size(image).numel() + torch.Size(weight).numel())
    backward = [tuple(result.shape), image, weight, None, *map(str, values), "[False, True, True]"]
    assert work("convolution_backward", *backward).flops == forward.flops


QUERY, KEY = (1, 4, 8, 16), (1, 2, 8, 16)


@pytest.mark.parametrize(
    ("call", "flops", "moved"),
    [
        (("addmm", (5,), (3, 4), (4, 5)), 120, 2 * (12 + 20 + 15)),
        (("bmm", (2, 3, 4), (2, 4, 5)), 240, 4 * (12 + 20 + 15)),
        (("mv", (3, 4), (4,)), 24, 2 * (12 + 4 + 3)),
        (("_scaled_dot_product_flash_attention", QUERY, KEY, KEY, "0.", "False"), 4 * 4 * 64 * 16, 3072),
        (("_scaled_dot_product_flash_attention", QUERY, KEY, KEY, "0.", "True"), 4 * 4 * 36 * 16, 3072),
        (("mul", (8, 4), (4,)), 32, 2 * (32 + 4 + 32)),
        (("gt", (8, 4), "0"), 32, 2 * 32 + 32),
        (("native_layer_norm_backward", (8, 4), (8, 4)), 32, 3 * 64),
        (("index_select", (1000, 4), "0", (3,)), 0, 24),
        # What is not known is not guessed.
        (("convolution", (1, 3, 8, 8), (4, 3, 3, 3), None, None, None, None, None, None, None), None, None),
        (("sort", (8, 4)), None, None),
    ],
)
def test_work_follows_from_the_arguments(call, flops, moved):
    assert work(*call) == OperatorWork(flops, moved)


def test_an_expanded_tensor_is_read_once():
    arguments = [OperatorArgument((100, 8), "fp32", (8, 1)), OperatorArgument((100, 8), "fp32", (0, 1))]
    assert operator_work("copy", arguments, "fp32").bytes == 3200 + 32


@pytest.mark.parametrize(
    ("elements", "us", "roof", "fraction"),
    [(2**28, 400, "dram", 0.80), (2**22, 4, "l2", 0.63), (2**28, 100, None, None)],
)
def test_no_operator_is_placed_past_its_roof(tmp_path, elements, us, roof, fraction):
    (operator,) = step_of(stepping(lambda trace: trace.call("relu", (elements,), us=us)), tmp_path).operators
    assert (operator.roof, operator.roof_fraction) == (roof, pytest.approx(fraction, abs=0.01))


@pytest.mark.parametrize(("way", "roof"), [("DtoD", "dram"), ("HtoD", None), ("DtoH", None), ("PtoP", None)])
def test_a_copy_over_a_link_is_not_held_against_dram(tmp_path, way, roof):
    def step(trace):
        with trace.operator("copy_", (2**26,), (2**26,)):
            trace.copy(way, 2**27, 3000)
        trace.launch("use", 10)

    (operator,) = step_of(stepping(step), tmp_path).operators
    assert operator.roof == roof


@pytest.mark.parametrize("operator", ["vllm::moe_forward", None])
@pytest.mark.parametrize(
    ("kernel", "us", "flops"),
    [
        ("cutlass_80_tensorop_s1688gemm", 500, None),
        ("_attn_fwd", 500, None),
        ("cutlass_80_tensorop_s1688gemm", 10, 2 * 4096**3),
        ("convert_to_fp8", 500, 2 * 4096**3),
        ("triton_poi_fused_convolution_relu_0", 500, 2 * 4096**3),
    ],
)
def test_no_flop_utilization_is_given_beside_products_without_shapes(tmp_path, operator, kernel, us, flops):
    def step(trace):
        trace.call("mm", (4096, 4096), (4096, 4096), us=500)
        with trace.span("cpu_op", operator) if operator else contextlib.nullcontext():
            trace.launch(kernel, us)

    found = step_of(stepping(step), tmp_path)
    assert (found.flops, found.flops_utilization is None) == (flops, flops is None)


def test_a_collective_is_named_for_what_it_does(tmp_path):
    def step(trace):
        with trace.span("cpu_op", "record_param_comms"), trace.annotation("nccl:all_to_all"):
            trace.launch("ncclKernel_SendRecv", 500)

    assert [one.name for one in step_of(stepping(step), tmp_path).operators] == ["nccl:all_to_all"]
