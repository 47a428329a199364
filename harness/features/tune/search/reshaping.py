"""Other grids and blocks that a kernel may allow. Verification has the last word."""

import math
from collections.abc import Iterable, Iterator

from harness.compile import opcodes
from harness.model.hardware.architectures import MAX_THREADS_PER_BLOCK, WARP_SIZE, architecture_named
from harness.model.kernel import Dimensions, Kernel


def axes_read(kernel: Kernel) -> tuple[set[int], set[int]]:
    """Of blockDim and of gridDim. A kernel that never reads an extent cannot adapt to another."""
    if not kernel.instructions or not kernel.code:
        return set(range(opcodes.AXES)), set(range(opcodes.AXES))
    block, grid = (
        opcodes.axes_read((instruction.sass for instruction in kernel.instructions), start)
        for start in architecture_named(kernel.code.architecture).extent_offsets
    )
    return block, grid


def grids(kernel: Kernel, counts: Iterable[int]) -> Iterator[Dimensions]:
    """With at most so many blocks each, for a kernel that strides by its grid."""
    grid, axes = kernel.shape.grid, axes_read(kernel)[1]
    if not grid or not axes or kernel.shape.cluster:
        return
    axis = max(axes, key=lambda each: (grid[each] > 1, each if grid[each] > 1 else -each))
    for count in counts:
        extent = count // (math.prod(grid) // grid[axis])
        if extent and extent != grid[axis]:
            yield _with(grid, axis, extent)


def blocks(kernel: Kernel, sizes: Iterable[int]) -> Iterator[tuple[Dimensions, Dimensions]]:
    """Grids and blocks of these sizes that start no fewer threads than the launch does."""
    grid, block = kernel.shape.grid, kernel.shape.block
    if not grid or not block or kernel.shape.cluster:
        return
    # The last axis, since x decides how a warp's accesses coalesce.
    axis = max((each for each in axes_read(kernel)[0] if block[each] > 1), default=None)
    if axis is None:
        return
    threads = math.prod(block)
    # Dynamic shared memory is often sized by the block, and a larger one would run past it.
    most = threads if kernel.shape.dynamic_shared_bytes else MAX_THREADS_PER_BLOCK
    for size in sizes:
        extent, rest = divmod(size, threads // block[axis])
        if WARP_SIZE <= size <= most and size != threads and not rest and not size % WARP_SIZE:
            yield _with(grid, axis, -(-grid[axis] * block[axis] // extent)), _with(block, axis, extent)


def _with(extents: Dimensions, axis: int, extent: int) -> Dimensions:
    x, y, z = (extent if index == axis else old for index, old in enumerate(extents))
    return x, y, z
