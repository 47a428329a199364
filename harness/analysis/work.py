"""The arithmetic that a launch really did."""

from collections.abc import Mapping

from harness.compile import opcodes
from harness.model.counters import Counters
from harness.model.device import Precision
from harness.model.hardware.architectures import WARP_SIZE
from harness.model.kernel import Kernel

CORE_PRECISIONS = (Precision.FP64, Precision.FP32, Precision.FP16)
FLOPS_PER_THREAD: Mapping[str, tuple[Precision, int]] = {
    "DFMA": (Precision.FP64, 2),
    "DMUL": (Precision.FP64, 1),
    "DADD": (Precision.FP64, 1),
    "FFMA": (Precision.FP32, 2),
    "FMUL": (Precision.FP32, 1),
    "FADD": (Precision.FP32, 1),
    "FFMA2": (Precision.FP32, 4),
    "FMUL2": (Precision.FP32, 2),
    "FADD2": (Precision.FP32, 2),
}
HALF_OPCODES = ("HFMA2", "HMUL2", "HADD2")
HALF_FMA_FLOPS = 4  # a multiply and an add on each half of a pair
# Whole-kernel totals count moves and conversions as FP16 arithmetic. In 42 H100 kernels without any,
# those came to at most 3% of the instructions, so a total under this share says nothing.
LEAST_HALF_SHARE = 0.1
# The same moves pass through the tensor pipe, and kept it up to 5% busy.
LEAST_TENSOR_BUSY = 0.1


def counted_flops(kernel: Kernel) -> Mapping[Precision, float] | None:
    """Operations of one launch by precision, a multiply-add counting as two. None where they are unknown."""
    counters = kernel.counters or Counters()
    tensor = tensor_flops(counters)
    if not tensor and uses_tensor_cores(kernel):
        return None
    cores = _from_instructions(kernel) or _from_totals(counters)
    return {**cores, **tensor} if cores or tensor else None


def tensor_flops(counters: Counters) -> dict[Precision, float]:
    return {
        kind: count for kind, count in counters.flops.items() if kind not in CORE_PRECISIONS and count > 0
    }


def uses_tensor_cores(kernel: Kernel) -> bool:
    counters = kernel.counters or Counters()
    if tensor_flops(counters):
        return True
    if any(row.sass for row in kernel.instructions):
        candidates = (row.sass for row in kernel.instructions if row.executed and "MMA" in row.sass)
        return any(opcodes.is_matrix(opcodes.parse(sass).opcode) for sass in candidates)
    # Packed FP16 arithmetic borrows the tensor pipe too.
    return (counters.tensor_busy or 0) > LEAST_TENSOR_BUSY and not _from_totals(counters).get(Precision.FP16)


def _from_instructions(kernel: Kernel) -> dict[Precision, float]:
    rows = [row for row in kernel.instructions if row.executed]
    if not rows or any(row.threads is None or not row.sass for row in rows):
        return {}
    flops = dict.fromkeys(CORE_PRECISIONS, 0.0)
    for row in rows:
        assembly = opcodes.parse(row.sass)
        if assembly.opcode in HALF_OPCODES:
            flops[Precision.FP16] += 2 * opcodes.half_operations(assembly) * (row.threads or 0)
        elif assembly.opcode in FLOPS_PER_THREAD:
            precision, each = FLOPS_PER_THREAD[assembly.opcode]
            flops[precision] += each * (row.threads or 0)
    return flops


def _from_totals(counters: Counters) -> dict[Precision, float]:
    flops = {kind: count for kind, count in counters.flops.items() if kind in CORE_PRECISIONS}
    half_instructions = flops.get(Precision.FP16, 0) / HALF_FMA_FLOPS / WARP_SIZE
    if 0 < half_instructions < LEAST_HALF_SHARE * (counters.instructions or 0):
        del flops[Precision.FP16]
    return flops
