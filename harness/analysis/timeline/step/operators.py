"""A step's operators with their work, and where each stands under the roofs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.analysis.roofline import Limit, Roofline
from harness.analysis.timeline.step.attribution import CallSite, OperatorCall, Phase
from harness.analysis.timeline.step.work import (
    MATRIX_FAMILIES,
    PRODUCTS,
    Family,
    OperatorWork,
    family_of,
    operator_work,
    tensors,
)
from harness.model.device import Level, Precision
from harness.model.dtypes import DTYPES
from harness.model.hardware.architectures import Calibration
from harness.model.host import OperatorArgument
from harness.model.kernel import SourceLine
from harness.model.trace import Direction, Integers

# A trace gives no type for the tensors of a list, but PyTorch's kernels are named after it.
DTYPES_IN_NAMES = {
    "bf16": re.compile(r"BFloat16|bf16|nvjet_(sm\d+_)?t[sh]|OpaqueType(<|, )2"),
    "fp16": re.compile(r"\bHalf\b|f16|nvjet_(sm\d+_)?h[sh]"),
    "fp64": re.compile(r"<double"),
    "fp32": re.compile(r"\bfloat\b|sgemm|gemm_f32f32|OpaqueType(<|, )4"),
}
# How cuBLAS, cuDNN and CUTLASS name the kernels that run FP32 operands on tensor cores.
TF32_KERNEL = re.compile(r"tf32|tensorop|s1688|nvjet|fmha_cutlass", re.IGNORECASE)
TRANSFERS = {f"copy {way}" for way in (Direction.TO_DEVICE, Direction.TO_HOST, Direction.PEER)}
TENSOR_PRECISIONS = {
    "fp64": Precision.TENSOR_FP64,
    "fp16": Precision.TENSOR_FP16,
    "bf16": Precision.TENSOR_BF16,
    "fp8e4m3": Precision.TENSOR_FP8,
    "fp8e5m2": Precision.TENSOR_FP8,
    "int8": Precision.TENSOR_INT8,
}


@dataclass(frozen=True, eq=False)
class TimedCall:
    """One call of an operator, with what it launched."""

    call: OperatorCall
    gpu_ns: int
    kernel_names: tuple[str, ...]  # of each launch

    @property
    def name(self) -> str:
        return self.call.short_name

    @property
    def site(self) -> CallSite:
        return self.call.site

    @property
    def phase(self) -> Phase | None:
        return self.call.phase

    @property
    def is_transfer(self) -> bool:
        """Then the link is its limit, and none of the GPU's roofs."""
        return not TRANSFERS.isdisjoint(self.kernel_names)

    @cached_property
    def family(self) -> Family:
        return family_of(self.name)

    @cached_property
    def tensors(self) -> list[OperatorArgument]:
        return tensors(self.call.arguments)

    @cached_property
    def dtype(self) -> str | None:
        """Of its result, or of a product's operands."""
        typed = [tensor.dtype for tensor in self.tensors[PRODUCTS.get(self.name, 0) :] if tensor.dtype]
        if self.family is Family.ELEMENTWISE and not self.call.name.endswith("_"):
            known = [DTYPES[one.dtype] for one in self.tensors if one.shape and one.dtype in DTYPES]
            typed[:0] = [max(known, key=lambda one: (one.is_float, one.size_bytes)).name] if known else []
        names = " ".join(self.kernel_names)
        named = (dtype for dtype, pattern in DTYPES_IN_NAMES.items() if pattern.search(names))
        return typed[0] if typed else next(named, None)

    @cached_property
    def work(self) -> OperatorWork:
        return operator_work(self.name, self.call.arguments, self.dtype)

    @cached_property
    def precision(self) -> Precision | None:
        """Of the best units that its operands may use, whichever the kernel did."""
        if self.family not in MATRIX_FAMILIES:
            return Precision.FP64 if self.dtype == "fp64" else Precision.FP32
        if self.dtype == "fp32":
            return (
                Precision.TENSOR_TF32 if any(map(TF32_KERNEL.search, self.kernel_names)) else Precision.FP32
            )
        return TENSOR_PRECISIONS.get(self.dtype or "")


@dataclass(frozen=True, eq=False)
class OperatorSummary:
    """The calls of one step that have the same name, arguments, phase, module and lines. Figures are per step."""

    name: str
    arguments: tuple[OperatorArgument, ...] | None
    dtype: str | None
    phase: Phase | None
    site: CallSite  # of the first call
    calls: int
    gpu_ns: int
    samples_ns: tuple[int, ...]  # its time in each steady step that launched the same kernels
    kernels: tuple[int, ...]  # indices in `Run.kernels`
    flops: float | None
    bytes: float | None
    precision: Precision | None
    roof: Limit | None
    roof_fraction: float | None

    @property
    def shapes(self) -> list[tuple[int, ...]] | None:
        return None if self.arguments is None else [one.shape or () for one in tensors(self.arguments)]

    @property
    def module(self) -> str | None:
        return self.site.module

    @property
    def lines(self) -> tuple[SourceLine, ...]:
        return self.site.lines


@dataclass(frozen=True)
class StepHardware:
    roofline: Roofline
    calibration: Calibration
    l2_bytes: int | None

    def peak(self, limit: Limit | None) -> float | None:
        """Per nanosecond: the data sheet's, or failing that what was measured."""
        roof = self.roofline.roof(limit) if limit else None
        return (roof.data_sheet or roof.rate) / 1e9 if roof else None

    def share(self, call: TimedCall, duration_ns: float) -> tuple[Limit | None, float | None]:
        """The nearest roof, and the least time that it allows over the time taken."""
        dram, ceiling = self.roofline.roof(Level.DRAM), call.precision and self.roofline.roof(call.precision)
        flops, moved = call.work.flops, call.work.bytes
        if not (dram and ceiling and call.precision and duration_ns) or flops is None or call.is_transfer:
            return None, None
        least: dict[Limit, float] = {}
        for limit, amount, roof in ((call.precision, flops, ceiling), (Level.DRAM, moved or 0, dram)):
            # A library's kernel may beat the microbenchmark, and is then held against the hardware.
            rate = roof.rate if amount * 1e9 <= roof.rate * duration_ns else roof.hardware_rate
            least[limit] = amount * 1e9 / rate
        if moved and least[Level.DRAM] > duration_ns and self.l2_bytes:
            # What the kernel before left in L2 is not read from DRAM, and writes can wait there.
            least[Level.L2] = least[Level.DRAM] * self.calibration.l2_time_per_dram_time
            least[Level.DRAM] *= max(1 - self.l2_bytes / moved, 0)
        nearest = max(least, key=least.__getitem__)
        fraction = least[nearest] / duration_ns
        # Past the roof, the count is not of what ran: Winograd's convolution multiplies less, for one.
        return (nearest, fraction) if fraction <= 1 and moved is not None else (None, None)


def summarize_operators(
    calls: Sequence[TimedCall], kernels: Integers, samples_ns: Integers, hardware: StepHardware
) -> tuple[OperatorSummary, ...]:
    """Most time first. `kernels` has an element for each launch, and `samples_ns` a row of them for each step."""
    groups: dict[object, list[TimedCall]] = defaultdict(list)
    for one in calls:
        # Values are left out, since an optimizer's change with every step. They matter where the work does.
        operands = tuple((tensor.shape, tensor.dtype) for tensor in one.tensors)
        groups[one.call.name, operands, one.work, one.phase, one.site.modules, one.site.lines].append(one)
    summaries = []
    for group in groups.values():
        first, gpu_ns = group[0], sum(one.gpu_ns for one in group)
        launches = [position for one in group for position in one.call.launches]
        flops, moved = (None if n is None else n * len(group) for n in (first.work.flops, first.work.bytes))
        summaries.append(
            OperatorSummary(
                first.call.name,
                first.call.arguments,
                first.dtype,
                first.phase,
                first.site,
                len(group),
                gpu_ns,
                tuple(samples_ns[:, launches].sum(axis=1).tolist()),
                tuple(index for index in np.unique(kernels[launches]).tolist() if index >= 0),
                flops,
                moved,
                first.precision,
                *hardware.share(first, gpu_ns / len(group)),
            )
        )
    return tuple(sorted(summaries, key=lambda summary: -summary.gpu_ns))
