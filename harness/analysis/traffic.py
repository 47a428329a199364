"""Bytes that a launch moved through each level of the memory system."""

from harness.model.counters import Counters
from harness.model.device import Level
from harness.model.hardware.architectures import SECTOR_BYTES, WAVEFRONT_BYTES


def level_bytes(counters: Counters) -> dict[Level, float]:
    """Only the levels that were counted. L1 includes shared memory, whose data path it shares."""
    l2 = total(counters.l2_to_l1_bytes, counters.l1_to_l2_bytes)
    dram = total(counters.dram_read_bytes, counters.dram_write_bytes)
    shared = product(counters.shared_wavefronts, WAVEFRONT_BYTES)
    found = {
        Level.DRAM: counters.dram_bytes if dram is None else dram,
        Level.L2: product(counters.l2_sectors, SECTOR_BYTES) if l2 is None else l2,
        Level.L1: total(cached_bytes(counters), shared or 0),
    }
    return {level: moved for level, moved in found.items() if moved is not None}


def served_bytes(counters: Counters) -> dict[Level, float]:
    """What each level's roof is held against. On Hopper, SMs that ask for a line together get it from one read."""
    moved = level_bytes(counters)
    served = total(product(counters.l2_read_sectors, SECTOR_BYTES), counters.l1_to_l2_bytes)
    if served is not None and served < moved.get(Level.L2, 0):
        moved[Level.L2] = served
    return moved


def cached_bytes(counters: Counters) -> float | None:
    """Global and local accesses, which pass through L1 as a cache."""
    atomic = (counters.global_atomic_sectors or 0) + (counters.global_reduction_sectors or 0)
    sectors = total(counters.global_load_sectors, counters.global_store_sectors, atomic)
    return total(product(sectors, SECTOR_BYTES), local_bytes(counters) or 0)


def local_bytes(counters: Counters) -> float | None:
    return product(total(counters.local_load_sectors, counters.local_store_sectors), SECTOR_BYTES)


def product(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first * second


def total(*parts: float | None) -> float | None:
    """A sum that is unknown if any part is."""
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None
