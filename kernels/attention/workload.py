"""Scaled dot-product attention in FP16, with or without a causal mask. An online softmax keeps the scores on chip.

Heads are 128 wide. Hopper's rungs also take heads of 64.
"""

from math import ceil

from harness import (
    Input,
    InputError,
    Launch,
    Library,
    Output,
    Scratch,
    TensorMap,
    Tolerance,
    Variant,
    Workload,
)

sizes = {
    "large": {"batch": 4, "heads": 16, "length": 4096, "causal": 0},
    "causal": {"batch": 4, "heads": 16, "length": 4096, "causal": 1},
    "narrow": {"batch": 4, "heads": 32, "length": 4096, "causal": 0, "width": 64},
    "odd": {"batch": 2, "heads": 3, "length": 333, "causal": 0},
    "odd_causal": {"batch": 2, "heads": 3, "length": 333, "causal": 1},
    "odd_narrow": {"batch": 2, "heads": 3, "length": 333, "causal": 1, "width": 64},
    "one": {"batch": 1, "heads": 1, "length": 1, "causal": 0},
}

WIDTH = 128


def reference(q, k, v, length, causal):
    import torch

    hidden = torch.ones(length, length, dtype=torch.bool).triu(1) & bool(causal)

    def one_head(q, k, v):
        return (q @ k.T / q.shape[-1] ** 0.5).masked_fill(hidden, -torch.inf).softmax(-1) @ v

    heads = zip(*(each.float().flatten(0, 1) for each in (q, k, v)), strict=True)
    return torch.stack([one_head(*head) for head in heads]).view(q.shape)


def library(backend):
    def attention(q, k, v, causal):
        from torch.nn.attention import SDPBackend, sdpa_kernel
        from torch.nn.functional import scaled_dot_product_attention

        with sdpa_kernel(getattr(SDPBackend, backend)):
            return scaled_dot_product_attention(q, k, v, is_causal=bool(causal))

    return Library(attention)


def materialised(batch, heads, tiles):
    """Three launches for each sequence of the batch."""

    def launch(kernel, grid, block, *arguments):
        return Launch("1_materialised.cu", f"attention_{kernel}", grid, block, arguments=arguments)

    for first in range(0, batch * heads, heads):
        yield launch("scores", (tiles, tiles, heads), 128, "scores", "q", "k", "length", "causal", first)
        yield launch("softmax", (16 * tiles, heads), (32, 4), "scores", "length", "causal")
        yield launch("values", (tiles, heads), 128, "out", "scores", "v", "length", "causal", first)


def portable(batch, heads, length):
    tiles = ceil(length / 64)
    online = Launch("2_online.cu", "attention_online", (tiles, batch * heads), block=128)
    return {
        "1_materialised": Variant(
            *materialised(batch, heads, tiles),
            tolerance=Tolerance(relative=4e-3, absolute=0.15),  # its scores are rounded as well
            precision="fp32",
        ),
        "2_online": Variant(online, precision="fp32"),
        "3_tensor_cores": Launch(
            "3_tensor_cores.cu",
            "attention_tensor_cores",
            grid=(ceil(length / 128), batch * heads),
            block=128,
            shared_bytes=64 * 1024,
            requires="sm_80",
        ),
    }


def workload(batch, heads, length, causal, width=WIDTH):
    if width not in (64, WIDTH):
        raise InputError(f"width must be 64 or {WIDTH}, not {width}.")
    shape, padded = (batch, heads, length, width), 64 * ceil(length / 64)
    pairs = length * (length + 1) // 2 if causal else length * length

    def on_hopper(rung, warpgroups):
        rows = {"out": 64, "q": 128, "k": 128, "v": 128}
        maps = (TensorMap(name, (1, 1, count, 64), swizzle_bytes=128) for name, count in rows.items())
        return Launch(
            f"{rung}.cu",
            f"attention_{rung[2:]}",
            grid=(ceil(length / 128), heads, batch),
            block=128 * warpgroups,
            arguments=[*maps, "length", "causal"],
            shared_bytes=7 * 128 * width * 2 + 3 * 1024,  # seven tiles, and the barriers of three rings
            defines={"HEAD": width},
            requires="sm_90a",
        )

    return Workload(
        arguments={
            "out": Output("fp16", shape),
            "q": Input("fp16", shape),
            "k": Input("fp16", shape),
            "v": Input("fp16", shape),
            "scores": Scratch("fp16", (heads, padded, padded)),
            "length": length,
            "causal": causal,
        },
        reference=reference,
        # Weights are rounded to FP16. A row that a few keys dominate, as the first under a causal mask are,
        # has errors on the scale of those values, far above the typical output.
        tolerance=Tolerance(relative=4e-3, absolute=5e-2),
        flops=4 * batch * heads * pairs * width,
        bytes=4 * 2 * batch * heads * length * width,
        precision="tensor-fp16",
        variants={
            **(portable(batch, heads, length) if width == WIDTH else {}),
            "4_wgmma": on_hopper("4_wgmma", 2),
            "5_producer": on_hopper("5_producer", 3),
            "6_overlapped": on_hopper("6_overlapped", 3),
            "flash": library("FLASH_ATTENTION"),
            **({"cudnn": library("CUDNN_ATTENTION")} if length > 1 else {}),  # it refuses a single key
        },
    )
