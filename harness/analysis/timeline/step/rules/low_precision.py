"""Products and convolutions in FP32, on a GPU whose tensor cores take narrower types."""

from collections.abc import Iterator

from harness.analysis.findings import NotEvaluated, Speedup
from harness.analysis.timeline.step.attribution import Phase
from harness.analysis.timeline.step.operators import TimedCall
from harness.analysis.timeline.step.scope import StepFinding, StepScope, gpu_ns
from harness.analysis.timeline.step.work import Family
from harness.analysis.units import flop_rate, times
from harness.model.device import Precision

CAUSE = "low-precision-unused"
SPREAD, AUTOCAST_SPREAD = 1.25, 1.3
# Under autocast, what only streams moves half the bytes, less what stays in FP32 and the casts that are added.
STREAMING_GAIN = 1.4
CONVOLUTION_GAIN = 1.8  # of 16 bits over TF32: twice the rate, and half the bytes
AUTOCAST = 'run the forward pass under `torch.autocast("cuda", torch.{})`'


def check(scope: StepScope) -> Iterator[StepFinding | NotEvaluated]:
    if missing := scope.lacks(roofs=True):
        yield NotEvaluated(CAUSE, missing)
        return
    # Nothing is known of what narrower types would do for an upload, a collective or someone's own operator.
    known = (call for call in scope.calls if call.family is not Family.OTHER and not call.is_transfer)
    wide = [call for call in known if call.dtype == "fp32"]
    products = [call for call in wide if call.family is Family.PRODUCT]
    convolutions = [call for call in wide if call.family is Family.CONVOLUTION]
    plain = [call for call in products if call.precision is Precision.FP32 and call.work.flops]
    narrow = Precision.TENSOR_BF16 if scope.hardware.peak(Precision.TENSOR_BF16) else Precision.TENSOR_FP16
    if not (plain or convolutions) or not scope.hardware.peak(narrow):
        return
    autocast = AUTOCAST.format("bfloat16" if narrow is Precision.TENSOR_BF16 else "float16")
    # cuDNN uses TF32 unasked, so for convolutions the smallest change is autocast.
    if scope.hardware.peak(Precision.TENSOR_TF32) and gpu_ns(plain) > gpu_ns(convolutions):
        share = scope.hardware.calibration.tf32_product_share
        groups = [([call], _product_ns(scope, call, Precision.TENSOR_TF32, share)) for call in plain]
        calls, gain = plain, scope.replacing(groups, SPREAD)
        change = (
            'Allow TF32 with `torch.set_float32_matmul_precision("high")`, which keeps 10 bits of mantissa.'
        )
        if (larger := _autocast(scope, wide, narrow).expected) > gain.expected:
            change += f" For about {times(larger)}, {autocast}."
    else:
        calls, gain = plain + convolutions, _autocast(scope, wide, narrow)
        change = f"{autocast.capitalize()}, and check that the loss still falls as it did."
    rate = sum(call.work.flops or 0 for call in calls) / max(gpu_ns(calls), 1) * 1e9
    peak = flop_rate((scope.hardware.peak(narrow) or 0) * 1e9)
    reach = f"reach {flop_rate(rate)}" if all(call.work.flops for call in calls) else "run"
    evidence = f"They {reach} in FP32, and the tensor cores' peak in 16 bits is {peak}."
    yield scope.finding(
        CAUSE, "FP32 arithmetic leaves the tensor cores' speed unused", calls, evidence, gain, change
    )


def _product_ns(scope: StepScope, call: TimedCall, precision: Precision, share: float | None = None) -> float:
    narrowing = 1 if precision is Precision.TENSOR_TF32 else 2
    return scope.library_ns(call.work.flops or 0, precision, (call.work.bytes or 0) / narrowing, share)


def _autocast(scope: StepScope, wide: list[TimedCall], narrow: Precision) -> Speedup:
    def time_ns(call: TimedCall) -> float:
        if call.family is Family.PRODUCT and call.work.flops:
            return _product_ns(scope, call, narrow)
        if call.family is Family.ATTENTION and call.work.flops:
            return _product_ns(scope, call, narrow, scope.hardware.calibration.attention_backward_share)
        return call.gpu_ns / (CONVOLUTION_GAIN if call.family is Family.CONVOLUTION else STREAMING_GAIN)

    changed = [call for call in wide if call.phase in (Phase.FORWARD, Phase.BACKWARD)] or wide
    return scope.replacing([([call], time_ns(call)) for call in changed], AUTOCAST_SPREAD)
