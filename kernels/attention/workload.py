"""Scaled dot-product attention in FP16, with or without a causal mask. An online softmax keeps the scores on chip.

Heads are 128 wide.
"""

from math import ceil

from harness import Input, Launch, Library, Output, Scratch, Tolerance, Variant, Workload

sizes = {
    "large": {"batch": 4, "heads": 16, "length": 4096, "causal": 0},
    "causal": {"batch": 4, "heads": 16, "length": 4096, "causal": 1},
    "odd": {"batch": 2, "heads": 3, "length": 333, "causal": 0},
    "odd_causal": {"batch": 2, "heads": 3, "length": 333, "causal": 1},
    "one": {"batch": 1, "heads": 1, "length": 1, "causal": 0},
}

WIDTH = 128


def reference(q, k, v, length, causal):
    import torch

    hidden = torch.ones(length, length, dtype=torch.bool).triu(1) & bool(causal)

    def one_head(q, k, v):
        return (q @ k.T / WIDTH**0.5).masked_fill(hidden, -torch.inf).softmax(-1) @ v

    heads = zip(*(each.float().flatten(0, 1) for each in (q, k, v)), strict=True)
    return torch.stack([one_head(*head) for head in heads]).view(q.shape)


def flash(q, k, v, causal):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention

    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return scaled_dot_product_attention(q, k, v, is_causal=bool(causal))


def materialised(batch, heads, tiles):
    """Three launches for each sequence of the batch."""

    def launch(kernel, grid, block, *arguments):
        return Launch("1_materialised.cu", f"attention_{kernel}", grid, block, arguments=arguments)

    for first in range(0, batch * heads, heads):
        yield launch("scores", (tiles, tiles, heads), 128, "scores", "q", "k", "length", "causal", first)
        yield launch("softmax", (16 * tiles, heads), (32, 4), "scores", "length", "causal")
        yield launch("values", (tiles, heads), 128, "out", "scores", "v", "length", "causal", first)


def workload(batch, heads, length, causal):
    shape, tiles = (batch, heads, length, WIDTH), ceil(length / 64)
    pairs = length * (length + 1) // 2 if causal else length * length
    online = Launch("2_online.cu", "attention_online", (tiles, batch * heads), block=128)
    return Workload(
        arguments={
            "out": Output("fp16", shape),
            "q": Input("fp16", shape),
            "k": Input("fp16", shape),
            "v": Input("fp16", shape),
            "scores": Scratch("fp16", (heads, 64 * tiles, 64 * tiles)),
            "length": length,
            "causal": causal,
        },
        reference=reference,
        # Weights are rounded to FP16. A row that a few keys dominate, as the first under a causal mask are,
        # has errors on the scale of those values, far above the typical output.
        tolerance=Tolerance(relative=4e-3, absolute=5e-2),
        flops=4 * batch * heads * pairs * WIDTH,
        bytes=4 * 2 * batch * heads * length * WIDTH,
        precision="tensor-fp16",
        variants={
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
            "flash": Library(flash),
        },
    )
