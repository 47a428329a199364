"""Gives the time that the counters do not explain to whatever they are known to understate."""

from collections.abc import Callable
from dataclasses import replace

from harness.analysis.kernel.time_model.groups import Trait, ratio
from harness.analysis.kernel.time_model.usage import Unit, Usage, Wait
from harness.compile.opcodes import AddressSpace

# The model is usually within this of the duration. Past it, something is slower than its counters say.
EXPLAINED = 0.88
LEAST_ATOMIC_TRAFFIC, LEAST_ATOMIC_BUSY = 0.2, 0.15  # of all sectors, or of the duration, to take the blame
LEAST_SCATTERED_TRAFFIC = 0.5  # most sectors must be wasted for scatter to take the blame
LONG_TAIL_SPREAD = 0.7  # below it, the tail is much of the launch
# Of the tensor cores' busy time. A warp waits for no more than all their work, and a lone product's latency.
MOST_PRODUCT_WAIT = 2
BISECTIONS = 30  # to a billionth


def with_hidden_time(
    usage: Usage, duration_ns: float, *, fills: bool = False, stalled_ns: float = 0
) -> Usage:
    """`fills` says that the grid has a block for every SM, and `stalled_ns` is all the measured waiting for memory.

    A hot address that moves as the kernel runs leaves every L2 slice idle on average. The last items of
    uneven work have fewer warps beside them than the average. Scattered sectors keep DRAM waiting between
    transfers. A tile is there only when its last byte is.
    """
    if usage.predicted_ns >= EXPLAINED * duration_ns:
        return usage
    sectors = sum(group.sectors for group in usage.groups)
    atomic = sum(group.sectors for group in usage.groups if group.space is AddressSpace.GLOBAL_ATOMIC)
    queued = usage.limit_ns(Unit.ATOMIC) > LEAST_ATOMIC_BUSY * duration_ns
    if atomic and (queued or atomic > LEAST_ATOMIC_TRAFFIC * sectors):
        unit = Unit.ATOMIC
        most_ns = max(atomic * usage.calibration.most_atomic_ns, usage.limit_ns(Unit.ATOMIC))
    elif fills and usage.spread < LONG_TAIL_SPREAD:
        return _fitted(lambda part: replace(usage, straggling=usage.warps**part), duration_ns)
    elif sum(group.wasted_sectors for group in usage.groups) > LEAST_SCATTERED_TRAFFIC * sectors:
        unit = Unit.SCATTER
        most_ns = usage.calibration.most_scatter_slowdown * usage.limit_ns(Unit.DRAM, Unit.L2)
    elif usage.tile_warps:
        most = max(1, ratio(stalled_ns, usage.memory_waits_ns))
        return _fitted(lambda part: _with_memory_waits(usage, most**part), duration_ns)
    else:
        return usage
    return _fitted(lambda part: replace(usage, busy_ns={**usage.busy_ns, unit: part * most_ns}), duration_ns)


def with_product_waits(usage: Usage, duration_ns: float) -> Usage:
    """A warp that waits for its wgmma shows many kinds of stall, so that wait is the time that is left over."""
    if not any(group.traits & {Trait.EXPOSED, Trait.SERIAL} for group in usage.groups):
        return usage
    most_ns = MOST_PRODUCT_WAIT * usage.limit_ns(Unit.TENSOR) * usage.hiding_warps
    return _fitted(
        lambda part: replace(usage, waits_ns={**usage.waits_ns, Wait.PRODUCT: part * most_ns}), duration_ns
    )


def with_overlapped_loads(usage: Usage, duration_ns: float) -> Usage:
    """Totals count a wait for every load. Where that is too slow, some were in flight together."""
    return _fitted(lambda part: _with_memory_waits(usage, part), duration_ns)


def _with_memory_waits(usage: Usage, factor: float) -> Usage:
    memory = {wait: usage.waits_ns.get(wait, 0) * factor for wait in (Wait.DRAM, Wait.CACHE)}
    return replace(usage, waits_ns={**usage.waits_ns, **memory})


def with_inferred_waits(usage: Usage, duration_ns: float) -> Usage:
    """Without stall counters, latency is the time that no unit explains."""
    most_ns = duration_ns * usage.hiding_warps
    return _fitted(lambda part: replace(usage, waits_ns={Wait.DRAM: part * most_ns}), duration_ns)


def _fitted(usage_with: Callable[[float], Usage], duration_ns: float) -> Usage:
    """The usage, of those from 0 to 1, whose prediction is nearest the duration."""
    low, high = 0.0, 1.0
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        if usage_with(middle).predicted_ns < duration_ns:
            low = middle
        else:
            high = middle
    return usage_with(low)
