"""cuBLAS products of random square matrices, one for each precision that the GPU has."""

import functools
from collections.abc import Callable, Iterator

import torch

from harness.measure.worker.precision import tf32
from harness.model.device import Device, Precision
from harness.model.hardware.gpus import operations_per_clock

SIZES = (4096, 8192)  # the larger fills a large GPU, and the smaller may end before a power cap bites
# No INT8: PyTorch's product reaches half of an H100's data sheet, which is less than a good kernel does.
DTYPES = {
    Precision.FP32: torch.float32,
    Precision.TENSOR_FP64: torch.float64,
    Precision.TENSOR_TF32: torch.float32,
    Precision.TENSOR_FP16: torch.float16,
    Precision.TENSOR_BF16: torch.bfloat16,
    Precision.TENSOR_FP8: torch.float8_e4m3fn,
}


def matrix_products(device: Device) -> Iterator[tuple[Precision, float, Callable[[], object]]]:
    """Each product with its FLOPs. One that this PyTorch or GPU cannot run is left out."""
    for precision in (precision for precision in DTYPES if precision in operations_per_clock(device)):
        for size in SIZES:
            with tf32(precision is Precision.TENSOR_TF32):
                try:
                    product = _product(DTYPES[precision], size)
                    product()
                except RuntimeError:
                    continue
                yield precision, 2.0 * size**3, product


def _product(dtype: torch.dtype, size: int) -> Callable[[], object]:
    a, b = (torch.randn(size, size, device="cuda").to(dtype) for _ in range(2))
    if dtype == torch.float8_e4m3fn:
        one = torch.ones((), device="cuda")
        return functools.partial(
            torch._scaled_mm, a, b.T, one, one, out_dtype=torch.bfloat16, use_fast_accum=True
        )
    return functools.partial(torch.mm, a, b.T)
