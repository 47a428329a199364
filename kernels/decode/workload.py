"""Attention for one new token of each sequence, over a paged FP16 cache. Reading the cache once is the roof.

Heads are 128 wide, four query heads share each head of the cache, and a page holds 16 tokens.
"""

from math import ceil

from harness import Input, InputError, Launch, Output, Scratch, Workload

# Each sequence is `step` tokens shorter than the one before.
sizes = {
    "large": {"batch": 8, "heads": 8, "length": 16384, "step": 0},
    "odd": {"batch": 3, "heads": 2, "length": 1333, "step": 601},
    "one": {"batch": 1, "heads": 1, "length": 1, "step": 0},
}
WIDTH, GROUP, PAGE, BLOCK = 128, 4, 16, 128
STRIDE = 32  # tokens that a block takes in each turn
WAVE = 3 * 132  # blocks of a split that an H100 runs at once
LEAST_TURNS = 8  # to be worth a block


def reference(q, keys, values, pages, lengths):
    import torch

    def one_sequence(q, pages, length):
        k, v = (
            each[pages.long()].transpose(0, 1).flatten(1, 2)[:, :length].double() for each in (keys, values)
        )
        return (q.double() @ k.mT / WIDTH**0.5).softmax(-1) @ v

    return torch.stack(list(map(one_sequence, q, pages, lengths.tolist())))


def workload(batch, heads, length, step):
    tokens = [length - sequence * step for sequence in range(batch)]
    if min(tokens) < 1:
        raise InputError(f"Every sequence needs a token, so step must be under {length / (batch - 1):g}.")
    split = STRIDE * max(LEAST_TURNS, ceil(length / STRIDE / max(1, WAVE // (batch * heads))))
    most_pages, splits = ceil(length / PAGE), ceil(length / split)
    cache = (batch * most_pages, heads, PAGE, WIDTH)
    read = ["q", "keys", "values", "pages", "lengths", most_pages, heads]

    def pages():
        import torch

        return torch.randperm(batch * most_pages).view(batch, most_pages).int()

    def lengths():
        import torch

        return torch.tensor(tokens).int()

    def in_parts(rung, **options):
        file, grid = f"{rung}.cu", (splits, batch * heads)
        return [
            Launch(file, f"decode_{rung[2:]}", grid, BLOCK, arguments=["partial", *read, split], **options),
            Launch(file, "decode_merge", batch * heads * GROUP, WIDTH, arguments=["out", "partial", splits]),
        ]

    return Workload(
        arguments={
            "out": Output("fp16", (batch, heads, GROUP, WIDTH)),
            "q": Input("fp16", (batch, heads, GROUP, WIDTH)),
            "keys": Input("fp16", cache),
            "values": Input("fp16", cache),
            "pages": Input("int32", (batch, most_pages), pages),
            "lengths": Input("int32", batch, lengths),
            "partial": Scratch("fp32", (batch, heads, GROUP, splits, WIDTH + 1)),
        },
        reference=reference,
        flops=4 * sum(tokens) * heads * GROUP * WIDTH,
        bytes=2 * 2 * (sum(tokens) + batch * GROUP) * heads * WIDTH,
        variants={
            "1_heads": Launch(
                "1_heads.cu", "decode_heads", (GROUP, batch * heads), BLOCK, arguments=["out", *read]
            ),
            "2_grouped": Launch(
                "2_grouped.cu", "decode_grouped", batch * heads, BLOCK, arguments=["out", *read]
            ),
            "3_split": in_parts("3_split"),
            "4_tensor_cores": in_parts("4_tensor_cores", requires="sm_80"),
        },
    )
