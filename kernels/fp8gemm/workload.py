"""Multiplies FP8 matrices, with a scale for each tensor or for each block. The tensor cores are the roof.

It computes a @ b.T in FP16. With `blocks`, a has a scale for each 128 of a row, and b for each 128 x 128.
"""

from math import ceil

from harness import (
    Input,
    InputError,
    Launch,
    Library,
    Output,
    PerSM,
    TensorMap,
    Tolerance,
    Uniform,
    Variant,
    Workload,
)

sizes = {
    "large": {"m": 8192, "n": 8192, "k": 8192, "blocks": 0},
    "blocks": {"m": 8192, "n": 8192, "k": 8192, "blocks": 1},
    "odd": {"m": 333, "n": 272, "k": 336, "blocks": 0},
    "odd_blocks": {"m": 333, "n": 272, "k": 336, "blocks": 1},
    "one": {"m": 1, "n": 16, "k": 16, "blocks": 0},
}
SIDE = 128  # of a block
# Hopper's FP8 products keep about 14 bits of a running sum and cut off the rest, so a long sum drifts.
UNPROMOTED = Tolerance(relative=2e-2, absolute=5e-2)


def reference(a, b, a_scales, b_scales, k, blocks):
    if blocks:
        a_scales = a_scales.repeat_interleave(SIDE, 1)[:, :k]
        b_scales = b_scales.repeat_interleave(SIDE, 0).repeat_interleave(SIDE, 1)[: len(b), :k]
    return (a.float() * a_scales) @ (b.float() * b_scales).T


def cublaslt(fast):
    def product(c, a, b, a_scales, b_scales):
        import torch

        torch._scaled_mm(a, b.T, a_scales, b_scales.T, out_dtype=c.dtype, use_fast_accum=fast, out=c)

    return product


def workload(m, n, k, blocks):
    if n % 16 or k % 16:
        raise InputError(f"n and k must be multiples of 16 for TMA and cuBLASLt, not {n} and {k}.")
    slabs, scales = ceil(k / SIDE), Uniform(0.25, 1)
    boxes = {"c": (64, 64), "a": (128, 128), "b": (256, 128)}
    maps = [TensorMap(name, box, swizzle_bytes=128) for name, box in boxes.items()]

    def launch(file, kernel, block):
        arguments = [*maps, "a_scales", "b_scales", m, n, k]
        return Launch(
            file, kernel, PerSM(1), block, arguments=arguments, shared_bytes=225 * 1024, requires="sm_90a"
        )

    variants = {
        "1_promoted": launch("1_promoted.cu", f"fp8gemm_promoted<{'true' if blocks else 'false'}>", 384)
    }
    if not blocks:
        variants["2_unpromoted"] = Variant(
            launch("2_unpromoted.cu", "fp8gemm_unpromoted", 288), tolerance=UNPROMOTED
        )
        variants["cublaslt_fast"] = Variant(cublaslt(fast=True), tolerance=UNPROMOTED, library=True)
    if not blocks or not (m % 4 or n % SIDE or k % (4 * SIDE)):
        variants["cublaslt"] = Library(cublaslt(fast=False))
    return Workload(
        arguments={
            "c": Output("fp16", (m, n)),
            "a": Input("fp8e4m3", (m, k)),
            "b": Input("fp8e4m3", (n, k)),
            "a_scales": Input("fp32", (m, slabs), scales, strides=(1, m))
            if blocks
            else Input("fp32", (1, 1), scales),
            "b_scales": Input("fp32", (ceil(n / SIDE), slabs) if blocks else (1, 1), scales),
            "k": k,
            "blocks": blocks,
        },
        reference=reference,
        flops=2 * m * n * k,
        bytes=2 * m * n + m * k + n * k,
        precision="tensor-fp8",
        variants=variants,
    )
