"""Adds a layer's output to the residual stream, and normalises the sum. Two reads and two writes are the roof."""

from harness import Input, InputError, Launch, Library, Normal, Output, Tolerance, Workload

sizes = {
    "large": {"rows": 16384, "columns": 4096},
    "odd": {"rows": 101, "columns": 1777},
    "ragged": {"rows": 101, "columns": 2056},
    "one": {"rows": 1, "columns": 1},
}
WARP, BLOCK = 32, 256
HELD = 16  # values in each thread's registers
MOST_COLUMNS = 1024 * HELD


def pytorch(total, x, residual, weight, epsilon):
    import torch

    torch.add(x, residual, out=total)
    return {"y": torch.nn.functional.rms_norm(total, weight.shape, weight, epsilon)}


def reference(x, residual, weight, epsilon):
    total = x.double() + residual.double()
    return total * (total.square().mean(-1, keepdim=True) + epsilon).rsqrt() * weight.double(), total


def workload(rows, columns):
    if columns > MOST_COLUMNS:
        raise InputError(
            f"columns must be at most {MOST_COLUMNS}, for a row to fit in one block's registers."
        )
    width = 8 if columns % 8 == 0 else 1
    packs, block = rows * columns // width, WARP * -(-columns // (WARP * HELD))
    return Workload(
        arguments={
            "y": Output("bf16", (rows, columns)),
            "total": Output("bf16", (rows, columns)),
            "x": Input("bf16", (rows, columns)),
            "residual": Input("bf16", (rows, columns)),
            "weight": Input("bf16", columns, Normal(1, 0.5)),
            "epsilon": 1e-5,
            "columns": columns,
        },
        reference=reference,
        # Two steps of BF16: a variant may normalise the sum as it was stored.
        tolerance=Tolerance(relative=1.6e-2, absolute=1e-3),
        flops=5 * rows * columns,
        bytes=2 * (4 * rows + 1) * columns,
        variants={
            "1_apart": [
                Launch(
                    "1_apart.cu",
                    f"add<{width}>",
                    -(-packs // BLOCK),
                    BLOCK,
                    arguments=["total", "x", "residual", packs],
                ),
                Launch(
                    "1_apart.cu",
                    f"rmsnorm<{width}, {BLOCK}>",
                    rows,
                    BLOCK,
                    arguments=["y", "total", "weight", "epsilon", "columns"],
                ),
            ],
            "2_fused": Launch("2_fused.cu", f"add_rmsnorm<{width}, {HELD // width}, {block}>", rows, block),
            "pytorch": Library(pytorch),
        },
    )
