"""A product whose rows are no multiple of 16 bytes, so that cuBLAS falls back on a kernel with narrow loads."""

import re
from collections import defaultdict
from collections.abc import Iterator

from harness.analysis.findings import NotEvaluated
from harness.analysis.timeline.step.operators import TimedCall
from harness.analysis.timeline.step.rules.unfused_attention import written_attentions
from harness.analysis.timeline.step.scope import StepFinding, StepScope, gpu_ns, place_of
from harness.analysis.timeline.step.work import PRODUCTS, Family, product_extents
from harness.analysis.units import flop_rate
from harness.model.dtypes import DTYPES
from harness.model.hardware.architectures import VECTOR_BYTES

CAUSE = "unaligned-shape"
SPREAD = 1.25
PADDED_TO = 64  # whole tiles, which is never slower than the least multiple that would do
# CUTLASS's kernels are named for the elements in one load.
ALIGNMENT = re.compile(r"align(\d+)")


def check(scope: StepScope) -> Iterator[StepFinding | NotEvaluated]:
    if missing := scope.lacks(roofs=True):
        yield NotEvaluated(CAUSE, missing)
        return
    by_extent: dict[int, list[tuple[TimedCall, float]]] = defaultdict(list)
    # A sequence's length is not the model's to pad, and fusing the attention removes these products.
    fused = {call for found in written_attentions(scope) for call in scope.with_backward(found.forward)}
    for call in (call for call in scope.calls if call not in fused):
        precision, (flops, moved) = call.precision, (call.work.flops, call.work.bytes)
        if call.family is not Family.PRODUCT or not (precision and precision.is_tensor and flops and moved):
            continue
        if scope.hardware.peak(precision) and (extent := _unaligned_extent(call)):
            share = scope.hardware.calibration.tf32_product_share if call.dtype == "fp32" else None
            by_extent[extent].append((call, scope.library_ns(flops, precision, moved, share)))
    for extent, timed in by_extent.items():
        calls = [call for call, _ in timed]
        rate = flop_rate(sum(call.work.flops or 0 for call in calls) / max(gpu_ns(calls), 1) * 1e9)
        yield scope.finding(
            CAUSE,
            f"A size of {extent} keeps products off the fast kernels",
            calls,
            f"They reach {rate}, since rows of {extent} elements are no multiple of {VECTOR_BYTES} bytes.",
            scope.replacing([([call], time) for call, time in timed], SPREAD),
            f"Pad {extent} to {-(-extent // PADDED_TO) * PADDED_TO}, and mask or ignore what is added.",
            where=f"{place_of(calls)}, {extent} wide",
        )


def _unaligned_extent(call: TimedCall) -> int | None:
    """Only an extent along which elements are adjacent matters: a batch of odd length does not."""
    extents, dtype = product_extents(call.name, call.call.arguments), DTYPES.get(call.dtype or "")
    if extents is None or dtype is None:
        return None
    _, rows, columns, inner = extents
    multiple = VECTOR_BYTES // dtype.size_bytes
    adjacent = [
        extent
        for tensor in (call.call.arguments or ())[PRODUCTS[call.name] :][:2]
        for extent, stride in zip(tensor.shape or (), tensor.strides or (), strict=False)
        if stride == 1
    ]
    is_narrow = any(int(width) < multiple for name in call.kernel_names for width in ALIGNMENT.findall(name))
    suspects = [*adjacent, columns] if adjacent else [columns, inner, rows] * is_narrow
    return max((extent for extent in suspects if extent % multiple and extent > 1), default=None)
