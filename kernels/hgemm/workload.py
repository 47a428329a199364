"""Multiplies FP16 matrices with FP32 sums. The tensor cores are the roof, and feeding them is the work.

It computes a @ b.T, as a linear layer does. n and k must be multiples of 8, so that every row starts on 16 bytes.
"""

from math import ceil

from harness import Input, InputError, Launch, Library, Output, PerSM, Scratch, TensorMap, Variant, Workload

sizes = {
    "large": {"m": 4096, "n": 4096, "k": 4096},
    "awkward": {"m": 2304, "n": 2048, "k": 8192},  # 144 large tiles, for an H100's 132 SMs
    "odd": {"m": 333, "n": 264, "k": 328},
    "one": {"m": 1, "n": 8, "k": 8},
}
MOST_SMS = 144  # of a Hopper chip
HANDOVER_WORDS = 16 * 256 + 4  # a warp's sums, and its flag


def cublas(c, a, b):
    import torch

    torch.mm(a, b.T, out=c)


def workload(m, n, k):
    if n % 8 or k % 8:
        raise InputError(f"n and k must be multiples of 8 for 16-byte accesses, not {n} and {k}.")
    tiles = ceil(n / 128), ceil(m / 128)

    def on_hopper(rung, grid, *more, rows_of_b=256, **options):
        boxes = {"c": (64, 64), "a": (128, 64), "b": (rows_of_b, 64)}
        maps = (TensorMap(name, box, swizzle_bytes=128) for name, box in boxes.items())
        return Launch(
            f"{rung}.cu",
            f"hgemm_{rung[2:]}",
            grid,
            block=288,
            arguments=[*maps, m, n, k, *more],
            shared_bytes=225 * 1024,
            requires="sm_90a",
            **options,
        )

    return Workload(
        arguments={
            "c": Output("fp16", (m, n)),
            "a": Input("fp16", (m, k)),
            "b": Input("fp16", (n, k)),
            "handovers": Scratch("int32", (MOST_SMS, 8, HANDOVER_WORDS), 0),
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
            "4_wgmma": on_hopper("4_wgmma", ceil(m / 128) * ceil(n / 256)),
            "5_multicast": on_hopper(
                "5_multicast", 2 * ceil(m / 256) * ceil(n / 256), rows_of_b=128, cluster=2
            ),
            "6_persistent": on_hopper("6_persistent", PerSM(1)),
            # Its blocks wait for each other, so all must run at once.
            "7_stream_k": on_hopper("7_stream_k", PerSM(1), "handovers", cooperative=True),
            "cublas": Library(cublas),
        },
    )
