"""Multiplies FP16 matrices with FP32 sums. The tensor cores are the roof, and feeding them is the work.

It computes a @ b.T, as a linear layer does. n and k must be multiples of 8, so that every row starts on 16 bytes.
"""

from math import ceil

from harness import Input, InputError, Launch, Library, Output, PerSM, TensorMap, Variant, Workload

sizes = {
    "large": {"m": 4096, "n": 4096, "k": 4096},
    "odd": {"m": 333, "n": 264, "k": 328},
    "one": {"m": 1, "n": 8, "k": 8},
}


def cublas(c, a, b):
    import torch

    torch.mm(a, b.T, out=c)


def workload(m, n, k):
    if n % 8 or k % 8:
        raise InputError(f"n and k must be multiples of 8 for 16-byte accesses, not {n} and {k}.")
    tiles = ceil(n / 128), ceil(m / 128)

    def on_hopper(file, kernel, rows_of_b, cluster=None):
        boxes = {"c": (64, 64), "a": (128, 64), "b": (rows_of_b, 64)}
        return Launch(
            file,
            kernel,
            grid=PerSM(1),
            block=288,
            arguments=[*(TensorMap(name, box, swizzle_bytes=128) for name, box in boxes.items()), m, n, k],
            shared_bytes=224 * 1024 + 64,
            cluster=cluster,
            requires="sm_90a",
        )

    return Workload(
        arguments={
            "c": Output("fp16", (m, n)),
            "a": Input("fp16", (m, k)),
            "b": Input("fp16", (n, k)),
            "m": m,
            "n": n,
            "k": k,
        },
        reference=lambda a, b: a.double() @ b.double().T,
        flops=2 * m * n * k,
        bytes=2 * (m * n + m * k + n * k),
        precision="tensor-fp16",
        variants={
            "1_cuda_cores": Variant(
                Launch("1_cuda_cores.cu", "hgemm_cuda_cores", tiles, 256), precision="fp32"
            ),
            "2_wmma": Launch("2_wmma.cu", "hgemm_wmma", tiles, 256),
            "3_mma": Launch("3_mma.cu", "hgemm_mma", tiles, 128, shared_bytes=96 * 1024, requires="sm_80"),
            "4_wgmma": on_hopper("4_wgmma.cu", "hgemm_wgmma", rows_of_b=256),
            "5_multicast": on_hopper("5_multicast.cu", "hgemm_multicast", rows_of_b=128, cluster=2),
            "cublas": Library(cublas),
        },
    )
