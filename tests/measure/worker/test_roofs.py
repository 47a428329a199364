import pytest

from harness.compile.compilers import nvrtc
from harness.compile.ptxas import remarks_by_symbol, resources_by_symbol
from harness.measure.worker.roofs.matrix_instructions import SOURCE, TARGETS, instruction_of, precisions_of
from harness.measure.worker.roofs.measuring import grid_of
from harness.model.device import Device
from harness.model.hardware.gpus import device_of, gpu_named


@pytest.mark.parametrize(("sm_count", "warps", "blocks"), [(132, 64, 132 * 32), (128, 48, 128 * 24)])
def test_the_microbenchmarks_fill_whole_waves_of_any_gpu(sm_count, warps, blocks):
    assert grid_of(Device(sm_count=sm_count, max_warps_per_sm=warps)) == blocks


@pytest.mark.parametrize("name", ["t4", "a100", "rtx4090", "h100", "rtx5090"])
def test_each_tensor_precision_has_a_kernel_that_ptxas_does_not_slow(name):
    device = device_of(gpu_named(name))
    architecture = "sm_{}{}".format(*device.compute_capability)
    if architecture not in nvrtc.architectures():
        pytest.skip(f"this NVRTC does not know {architecture}")
    log = nvrtc.compile_text(
        SOURCE.read_bytes(), SOURCE.name, architecture + TARGETS[instruction_of(device)]
    ).log
    wanted = {f"harness_{precision.name.lower()}" for precision in precisions_of(device)}
    assert {"harness_tensor_fp16"} <= wanted <= resources_by_symbol(log).keys()
    assert not remarks_by_symbol(log)


@pytest.mark.parametrize("name", ["b200", "v100"])
def test_a_slower_instruction_is_not_taken_for_the_roof(name):
    assert instruction_of(device_of(gpu_named(name))) is None
