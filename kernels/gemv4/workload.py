"""Multiplies a matrix of 4-bit weights by an FP16 vector, as decoding one token does. Reading the weights is the roof.

The weights are integers from -8 to 7 with an FP16 scale for each 128, or with `fp4` they are E2M1 floats with an E4M3
scale for each 16. A word holds eight: the even ones in its low half, and the odd ones in its high half.
"""

from harness import Input, InputError, Launch, Output, Uniform, Workload

sizes = {
    "large": {"n": 65536, "k": 8192, "fp4": 0},
    "fp4": {"n": 65536, "k": 8192, "fp4": 1},
    "odd": {"n": 333, "k": 1408, "fp4": 0},
    "odd_fp4": {"n": 333, "k": 1408, "fp4": 1},
    "one": {"n": 1, "k": 128, "fp4": 0},
}
E2M1 = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
WARP, WARPS = 32, 4


def reference(weights, scales, x, fp4):
    import torch

    values = torch.tensor([*E2M1, *(-each for each in E2M1)] if fp4 else range(-8, 8)).double()
    shifts = torch.tensor([0, 16, 4, 20, 8, 24, 12, 28])

    def product(words, scales):
        unscaled = values[(words[..., None] >> shifts & 15).long()].view(*scales.shape, -1)
        return (unscaled * scales.double()[..., None]).flatten(1) @ x.double()

    # In slices, since the whole matrix is 16 times as large in FP64.
    return torch.cat(list(map(product, weights.split(4096), scales.split(4096))))


def workload(n, k, fp4):
    if k % 128:
        raise InputError(f"k must be a multiple of 128, the integer weights that share a scale, not {k}.")
    scale_type, scale_bytes, group = ("fp8e4m3", 1, 16) if fp4 else ("fp16", 2, 128)

    def words():
        import torch

        return torch.randint(-(2**31), 2**31, (n, k // 8)).int()

    def launch(file, kernel, rows, **more):
        arguments = ["y", "weights", "scales", "x", n, k]
        kernel += "<Fp4>" if fp4 else "<Int4>"
        return Launch(file, kernel, -(-n // rows), (WARP, WARPS), arguments=arguments, **more)

    return Workload(
        arguments={
            "y": Output("fp16", n),
            "weights": Input("int32", (n, k // 8), words),
            "scales": Input(scale_type, (n, k // group), Uniform(0.02, 0.1)),
            "x": Input("fp16", k),
            "fp4": fp4,
        },
        reference=reference,
        flops=2 * n * k,
        bytes=n * k // 2 + scale_bytes * n * k // group + 2 * (n + k),
        variants={
            "1_words": launch("1_words.cu", "gemv_words", WARPS),
            "2_rows": launch("2_rows.cu", "gemv_rows", 4 * WARPS),
            "3_vectors": launch("3_vectors.cu", "gemv_vectors", 4 * WARPS),
            "4_tensor_cores": launch("4_tensor_cores.cu", "gemv_tensor_cores", 4 * WARPS, requires="sm_80"),
        },
    )
