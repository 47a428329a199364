"""Multiplies a CSR matrix by a vector. The lengths of its rows follow a power law, as a graph's degrees do."""

from harness import Input, InputError, Launch, Library, Output, Scratch, Tolerance, Workload, Zero

sizes = {
    "large": {"rows": 1 << 20, "nonzeros": 1 << 25},
    "odd": {"rows": 1001, "nonzeros": 15001},
    "hollow": {"rows": 10007, "nonzeros": 3001},  # most rows are empty
    "one": {"rows": 1, "nonzeros": 1},
}
SKEW = 0.6  # the row of rank r is as long as r ** -SKEW
WARP, BLOCK, RUN = 32, 256, 4


def rows_of(offsets):
    import torch

    return torch.repeat_interleave(offsets.diff().long())


def reference(offsets, columns, values, x):
    return x.double().new_zeros(len(x)).index_add(0, rows_of(offsets), values.double() * x.double()[columns])


def cusparse(y, offsets, columns, values, x):
    import torch

    matrix = torch.sparse_csr_tensor(offsets, columns, values, (len(x), len(x)), check_invariants=False)
    torch.mv(matrix, x, out=y)


def workload(rows, nonzeros):
    if nonzeros > rows ** (2 - SKEW):
        raise InputError(f"nonzeros must be at most {int(rows ** (2 - SKEW))}, for the longest row to fit.")

    blocks = -(-nonzeros // (RUN * BLOCK))
    warps, matrix = blocks * BLOCK // WARP, ["offsets", "columns", "values"]

    def offsets():
        import torch

        shares = ((torch.randperm(rows) + 1).double() ** -SKEW).cumsum(0)
        return torch.cat([shares.new_zeros(1), (shares / shares[-1] * nonzeros).round()]).int()

    def columns(offsets):
        """Ascending in each row: one at random from each of its equal stretches."""
        import torch

        row = rows_of(offsets)
        stretch, place = rows // offsets.diff()[row], torch.arange(nonzeros) - offsets[row]
        return (place * stretch + torch.randint(1 << 30, (nonzeros,)) % stretch).int()

    return Workload(
        arguments={
            "y": Output("fp32", rows),
            "offsets": Input("int32", rows + 1, offsets),
            "columns": Input("int32", nonzeros, columns),
            "values": Input("fp32", nonzeros),
            "x": Input("fp32", rows),
            "starts": Scratch("int32", warps + 1),
            "rows": rows,
        },
        reference=reference,
        # The longest row adds 50,000 terms one after another, and may cancel to a typical row's size.
        tolerance=Tolerance(relative=1e-4, absolute=1e-3),
        flops=2 * nonzeros,
        bytes=8 * nonzeros + 12 * rows,
        variants={
            "1_thread_per_row": Launch(
                "1_thread_per_row.cu", "spmv_thread_per_row", -(-rows // BLOCK), BLOCK
            ),
            "2_warp_per_row": Launch(
                "2_warp_per_row.cu", "spmv_warp_per_row", -(-rows * WARP // BLOCK), BLOCK
            ),
            "3_balanced": [Zero("y"), Launch("3_balanced.cu", "spmv_balanced", blocks, BLOCK)],
            "4_partitioned": [
                Launch(
                    "4_partitioned.cu",
                    "spmv_partition",
                    -(-rows // BLOCK),
                    BLOCK,
                    arguments=["y", "starts", "offsets", rows, warps],
                ),
                Launch(
                    "4_partitioned.cu",
                    "spmv_partitioned",
                    blocks,
                    BLOCK,
                    arguments=["y", "starts", *matrix, "x", rows],
                ),
            ],
            "cusparse": Library(cusparse),
        },
    )
