import pytest

from harness.errors import InputError
from harness.model.device import Device, Level, Precision
from harness.model.hardware.architectures import ARCHITECTURES, architecture_named
from harness.model.hardware.gpu_table import GPUS
from harness.model.hardware.gpus import (
    choose_gpu,
    complete_device,
    data_sheet_bandwidth,
    data_sheet_compute,
    default_gpu,
    device_of,
    dram_bytes_per_second,
    find_gpu,
    gpu_named,
    operations_per_clock,
)


def teraflops(device, clock_hz=None):
    return {roof.precision: roof.flops_per_second / 1e12 for roof in data_sheet_compute(device, clock_hz)}


def test_the_a100_gives_the_textbook_answers():
    device = device_of(gpu_named("a100"))
    assert round(teraflops(device)[Precision.TENSOR_FP16]) == 312
    assert round(dram_bytes_per_second(device) / 1e12, 1) == 2.0
    assert device.sm_count * device.max_warps_per_sm * 32 == 221_184


@pytest.mark.parametrize(
    ("key", "published"),
    [
        ("v100", {"fp64": 7.8, "fp32": 15.7, "tensor-fp16": 125}),
        ("t4", {"fp32": 8.1, "tensor-fp16": 65, "tensor-int8": 130}),
        ("rtx2080ti", {"fp32": 13.4, "tensor-fp16": 53.8}),
        ("a100", {"fp64": 9.7, "fp32": 19.5, "fp16": 78, "tensor-fp64": 19.5, "tensor-tf32": 156}),
        ("rtx3090", {"fp32": 35.6, "tensor-tf32": 35.6, "tensor-bf16": 71, "tensor-int8": 284}),
        ("a10g", {"fp32": 35, "tensor-fp16": 70, "tensor-int8": 140}),
        ("a40", {"fp32": 37.4, "tensor-fp16": 149.7}),
        ("orin", {"fp32": 5.3, "tensor-int8": 85}),
        ("rtx4090", {"fp32": 82.6, "tensor-fp16": 165.2, "tensor-fp8": 330.3, "tensor-int8": 660.6}),
        ("l4", {"fp32": 30.3, "tensor-fp16": 121, "tensor-fp8": 242}),
        ("l40", {"fp32": 90.5, "tensor-fp16": 181}),
        ("l40s", {"fp32": 91.6, "tensor-fp8": 733}),
        ("h100", {"fp64": 33.5, "fp32": 66.9, "tensor-fp64": 66.9, "tensor-fp16": 989.4, "tensor-fp8": 1979}),
        ("h100-pcie", {"fp32": 51.2, "tensor-fp16": 756}),
        ("h100-nvl", {"fp32": 60, "tensor-fp16": 835.5}),
        ("h20", {"tensor-tf32": 74, "tensor-fp16": 148, "tensor-fp8": 296}),
        ("h800-pcie", {"fp64": 0.8, "tensor-fp64": 0.8, "tensor-fp16": 756}),
        ("l20", {"fp32": 59.8, "tensor-fp16": 119.5}),
        ("b200", {"fp64": 37, "fp32": 75, "tensor-fp16": 2250, "tensor-fp4": 9000}),
        ("rtx5090", {"fp32": 104.8, "tensor-fp16": 209.5, "tensor-fp8": 419, "tensor-fp4": 1676}),
        ("rtx-pro6000", {"fp32": 126, "tensor-fp16": 503.8}),
    ],
)
def test_rates_per_clock_give_the_published_dense_peaks(key, published):
    peaks = teraflops(device_of(gpu_named(key)))
    assert {name: peaks[Precision(name)] for name in published} == pytest.approx(published, rel=0.01)


def test_a_peak_knows_its_clock_and_scales_to_an_observed_one():
    device = Device(name="NVIDIA H100 80GB HBM3")
    clocks = {roof.precision: roof.sm_clock_hz for roof in data_sheet_compute(device)}
    assert (clocks[Precision.TENSOR_FP16], clocks[Precision.FP32]) == (1.83e9, 1.98e9)
    assert teraflops(device, 1.5e9)[Precision.TENSOR_FP16] == pytest.approx(989.4 * 1.5 / 1.83, rel=1e-3)
    slopes = {roof.level: roof.bytes_per_second for roof in data_sheet_bandwidth(device, 1.5e9)}
    assert slopes == {Level.DRAM: 3352e9, Level.L1: 128 * 132 * 1.5e9}


def test_every_name_finds_its_own_gpu_and_every_architecture_has_one():
    assert all(find_gpu(name) is gpu for gpu in GPUS for name in (gpu.key, *gpu.names))
    assert {default_gpu(capability).capability for capability in ARCHITECTURES} == {
        g.capability for g in GPUS
    }
    assert find_gpu("GeForce RTX 2080 Ti") is find_gpu("RTX-2080-ti") is gpu_named("rtx2080ti")


@pytest.mark.parametrize(
    "name", ["NVIDIA GeForce RTX 4090 Laptop GPU", "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "", None]
)
def test_a_similar_name_is_another_gpu(name):
    assert find_gpu(name) is None


def test_observations_stand_and_a_contradicted_entry_is_not_used():
    assert complete_device(Device("NVIDIA H100 80GB HBM3", max_sm_clock_hz=1e9)).max_sm_clock_hz == 1e9
    part = Device("NVIDIA H100 80GB HBM3", (9, 0), sm_count=16)
    assert (complete_device(part).l2_bytes, complete_device(part).max_warps_per_sm) == (None, 64)
    assert dram_bytes_per_second(part) is None


def test_a_gpu_outside_the_table_gets_peaks_from_its_attributes():
    device = Device(
        "NVIDIA GeForce RTX 4060 Ti", (8, 9), 34, 2.535e9, memory_clock_hz=9e9, memory_bus_bits=128
    )
    assert teraflops(device)[Precision.TENSOR_FP16] == pytest.approx(44.1, rel=0.01)
    assert dram_bytes_per_second(device) == 288e9


@pytest.mark.parametrize("name", [None, "NVIDIA GeForce GTX 1660 Ti", "NVIDIA T1000"])
def test_no_tensor_rate_is_guessed(name):
    rates = operations_per_clock(Device(name, (7, 5)))
    assert Precision.TENSOR_FP16 not in rates
    assert rates[Precision.FP32] == 128


@pytest.mark.parametrize(
    ("name", "sm_count", "fp64", "fp16"),
    [
        ("NVIDIA H800 NVL", 132, 4, 4096),
        ("NVIDIA H20-3e", 78, None, 1024),
        ("NVIDIA H20 MIG 1g.12gb", 8, None, 1024),
        ("NVIDIA GH200 144G HBM3e", 132, 128, 4096),
        ("NVIDIA H30", 100, None, None),
        (None, 78, None, None),
        ("NVIDIA Graphics Device", 78, None, None),
        (None, 132, None, 4096),
    ],
)
def test_a_cut_down_product_never_gets_the_whole_chips_peaks(name, sm_count, fp64, fp16):
    peaks = {
        roof.precision: roof.flops_per_second / sm_count
        for roof in data_sheet_compute(Device(name, (9, 0), sm_count), 1)
    }
    assert (peaks.get(Precision.FP64), peaks.get(Precision.TENSOR_FP16)) == (fp64, fp16)


def test_gpu_and_architecture_options():
    assert choose_gpu().key == "h100"
    assert choose_gpu(architecture="sm_120").key == "rtx5090"
    assert choose_gpu("h200", "sm_90a").key == "h200"
    assert architecture_named("8.6") is architecture_named("sm_86")
    for arguments, message in [
        (("a100", "sm_90"), "is sm_80"),
        (("z1",), "h100"),
        ((None, "sm_61"), "sm_75"),
    ]:
        with pytest.raises(InputError, match=message):
            choose_gpu(*arguments)


@pytest.mark.parametrize(("name", "capability"), [("CMP 170HX", (8, 0)), ("GeForce RTX 5090 D", (12, 0))])
def test_cards_for_mining_and_for_export_get_no_tensor_peak(name, capability):
    roofs = data_sheet_compute(Device(f"NVIDIA {name}", capability, 70), 1)
    assert roofs and not any(roof.precision.is_tensor for roof in roofs)
