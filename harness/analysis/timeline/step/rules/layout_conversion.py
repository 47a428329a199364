"""Convolutions on NCHW tensors, which cuDNN converts to NHWC for the tensor cores and back each time."""

import re
from collections.abc import Iterator

import numpy as np

from harness.analysis.findings import NotEvaluated
from harness.analysis.timeline.step.operators import TimedCall
from harness.analysis.timeline.step.scope import StepFinding, StepScope, gpu_ns, launches_of
from harness.analysis.timeline.step.work import Family
from harness.analysis.units import duration
from harness.model.device import Level

CAUSE = "layout-conversion"
CONVERSION = re.compile(r"nchwToNhwc|nhwcToNchw", re.IGNORECASE)
SPREAD = 1.2
IMAGE_AXES = 4


def check(scope: StepScope) -> Iterator[StepFinding | NotEvaluated]:
    if not scope.calls:
        yield NotEvaluated(CAUSE, scope.lacks())
        return
    converting = scope.order.named(CONVERSION, scope.part)
    calls = [
        call
        for call in scope.calls
        if call.family is Family.CONVOLUTION
        and converting[call.call.launches].any()
        and not _is_channels_last(call)
    ]
    if not calls:
        return
    conversions = np.intersect1d(launches_of(calls), np.flatnonzero(converting))
    spent = scope.queue.gpu_ns[conversions].sum()
    norms = [
        call
        for call in scope.calls
        if "batch_norm" in call.name and call.work.bytes and not _is_channels_last(call)
    ]
    norms_ns = sum(_channels_last_ns(scope, call) for call in norms)
    rest = np.setdiff1d(launches_of(calls + norms), conversions)
    # The host's way to a call's first launch is Python's and PyTorch's, and stays.
    later = np.setdiff1d(conversions, [call.call.launches[0] for call in calls])
    queue = scope.queue.merged(later, 0, 0).with_gpu(conversions, 0).with_gpu(launches_of(norms), norms_ns)
    evidence = (
        f"Of that, {duration(spent)} is {len(conversions):,} kernels that only turn NCHW into NHWC and back."
    )
    if (saved := gpu_ns(norms) - norms_ns) > 0:
        evidence += f" The batch norms would take {duration(saved)} less too."
    yield scope.finding(
        CAUSE,
        "Convolutions convert their tensors' layout on every call",
        calls,
        evidence,
        scope.gain(lambda cost: queue.with_gpu(rest, cost * queue.gpu_ns[rest].sum()), SPREAD),
        "Convert the model and its input once, with `.to(memory_format=torch.channels_last)`.",
    )


def _is_channels_last(call: TimedCall) -> bool:
    """cuDNN may still convert such images, for a kernel that wants NCHW."""
    images = [each for each in call.tensors if len(each.strides or ()) >= IMAGE_AXES][:1]
    return any(each.strides and each.strides[1] == 1 < each.strides[-1] for each in images)


def _channels_last_ns(scope: StepScope, norm: TimedCall) -> float:
    """In NCHW a batch norm has a block for each channel, which leaves most of the GPU idle."""
    calibration, peak = scope.hardware.calibration, scope.hardware.peak(Level.DRAM)
    share = calibration.batch_norm_backward_share if "backward" in norm.name else calibration.batch_norm_share
    return min(norm.gpu_ns, (norm.work.bytes or 0) / (share * peak)) if peak else norm.gpu_ns
