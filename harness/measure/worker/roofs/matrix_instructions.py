"""Launches of the kernels in `matrix_instructions.cu`."""

import ctypes
import struct
from collections.abc import Iterator
from pathlib import Path

from cuda.bindings import driver

from harness.measure.worker.driver import PreparedLaunch, allocate, check, load_function, load_module
from harness.measure.worker.gpu import Gpu
from harness.measure.worker.roofs.microbenchmarks import compiled
from harness.model.device import Device, Precision
from harness.model.hardware.architectures import MMA_SYNC, WGMMA, find_architecture
from harness.model.hardware.gpus import operations_per_clock
from harness.model.kernel import Shape

SOURCE = Path(__file__).with_suffix(".cu")
BLOCK = 256  # two warps for each scheduler, so that one issues while the other waits
ROUNDS = 512  # a quarter of a million cycles or more, beside which the first instruction's latency vanishes
REPEATS = 3  # in case another process takes the GPU during one
TARGETS = {MMA_SYNC: "", WGMMA: "a"}  # the suffix of the architecture that each instruction is compiled for


def instruction_of(device: Device) -> str | None:
    """None where the source lacks the GPU's fastest instruction, since a slower one would make a false roof."""
    architecture = find_architecture(device.compute_capability)
    instruction = architecture.matrix_instruction if architecture else None
    return instruction if instruction in TARGETS else None


def precisions_of(device: Device) -> list[Precision]:
    """No FP4, whose instruction takes block scales and a newer compiler."""
    return [one for one in operations_per_clock(device) if one.is_tensor and one is not Precision.TENSOR_FP4]


def flops_per_cycle(gpu: Gpu, instruction: str) -> Iterator[tuple[Precision, str, float]]:
    """Each precision's instruction, and the rate of the whole GPU from that of its fastest SM."""
    assert gpu.device.sm_count
    module = load_module(compiled(gpu.architecture + TARGETS[instruction], SOURCE))
    shape, best = Shape((gpu.device.sm_count, 1, 1), (BLOCK, 1, 1)), ctypes.c_float()
    address = allocate(ctypes.sizeof(best))
    for precision in precisions_of(gpu.device):
        function = load_function(module, f"harness_{precision.name.lower()}")
        launch = PreparedLaunch(function, shape, [struct.pack("<Q", address), struct.pack("<I", ROUNDS)])
        check(driver.cuMemsetD8(address, 0, ctypes.sizeof(best)))
        for _ in range(REPEATS):
            launch()
        check(driver.cuMemcpyDtoH(ctypes.addressof(best), address, ctypes.sizeof(best)))
        used = MMA_SYNC if precision is Precision.TENSOR_FP64 else instruction  # wgmma has no FP64
        yield precision, used, best.value * gpu.device.sm_count
