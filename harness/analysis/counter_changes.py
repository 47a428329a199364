"""Which counters moved between two versions of the same work."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.analysis import traffic
from harness.importers.ncu.metrics import MetricUnit
from harness.model.counters import Counters
from harness.model.device import Level
from harness.model.kernel import Kernel

# Counts of events repeat within a percent from run to run, and averages over time within a few.
LEAST_CHANGE = 1.15
# A count that appears or vanishes has no ratio. It ranks as this one, and so does any larger.
LARGEST_CHANGE = 32.0


@dataclass(frozen=True)
class Signal:
    label: str
    unit: MetricUnit
    read: Callable[[Counters], float | None]
    causes: tuple[str, ...] = ()  # the findings whose fix should move it
    summed: bool = False  # over a call's launches; otherwise it is that of the longest kernel
    # It also moves when other things do, so it counts only if one of its causes was found.
    symptom: bool = False


@dataclass(frozen=True)
class CounterChange:
    signal: Signal
    before: float
    after: float

    @property
    def factor(self) -> float:
        low, high = sorted((self.before, self.after))
        return 1.0 if low == high else min(high / low if low > 0 else math.inf, LARGEST_CHANGE)


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def _stall_share(counters: Counters, reason: str) -> float | None:
    stalls = counters.stalls or {}
    return _ratio(stalls.get(reason), sum(stalls.values()))


def _atomics(counters: Counters) -> float | None:
    return traffic.total(counters.global_atomic_sectors, counters.global_reduction_sectors)


# fmt: off
SIGNALS = (
    Signal("sectors per load", MetricUnit.RATIO, lambda c: _ratio(c.global_load_sectors, c.global_load_requests), ("uncoalesced-access", "work-mapping")),
    Signal("sectors per store", MetricUnit.RATIO, lambda c: _ratio(c.global_store_sectors, c.global_store_requests), ("uncoalesced-access", "work-mapping")),
    Signal("bank-conflict factor", MetricUnit.RATIO, lambda c: _ratio(c.requested_shared_wavefronts, c.ideal_shared_wavefronts), ("bank-conflicts",)),
    Signal("atomic sectors", MetricUnit.COUNT, _atomics, ("atomic-contention",), summed=True),
    Signal("local-memory traffic", MetricUnit.BYTES, traffic.local_bytes, ("local-memory",), summed=True),
    Signal("tensor cores busy", MetricUnit.FRACTION, lambda c: c.tensor_busy, ("no-tensor-cores", "no-pipelining", "no-wgmma", "awaited-wgmma", "serialised-wgmma")),
    Signal("FP64 pipe busy", MetricUnit.FRACTION, lambda c: c.fp64_busy, ("fp64",)),
    Signal("special-function pipe busy", MetricUnit.FRACTION, lambda c: c.xu_busy, ("expensive-math",), symptom=True),
    Signal("threads per instruction", MetricUnit.RATIO, lambda c: c.working_threads_per_instruction, ("divergence",), symptom=True),
    Signal("barrier stalls", MetricUnit.FRACTION, lambda c: _stall_share(c, "barrier"), ("barrier-stall",), symptom=True),
    Signal("DRAM traffic", MetricUnit.BYTES, lambda c: traffic.level_bytes(c).get(Level.DRAM), ("low-reuse", "unfused"), summed=True),
    Signal("L2 traffic", MetricUnit.BYTES, lambda c: traffic.level_bytes(c).get(Level.L2), ("low-reuse", "small-tile", "unfused"), summed=True),
    Signal("load requests", MetricUnit.COUNT, lambda c: c.global_load_requests, ("narrow-access", "low-reuse"), summed=True),
    Signal("instructions", MetricUnit.COUNT, lambda c: c.instructions, ("expensive-math", "divergence"), summed=True),
    Signal("occupancy", MetricUnit.FRACTION, lambda c: c.achieved_occupancy, ("low-occupancy",)),
    Signal("SMs at work", MetricUnit.FRACTION, lambda c: _ratio(c.sm_active_cycles, c.elapsed_cycles), ("tail-wave", "small-grid", "load-imbalance")),
)
# fmt: on

# A unit that goes from 0.1% to 1% busy has moved tenfold and explains nothing.
LEAST_FRACTION_CHANGE = 0.1


def moved_counters(
    before: Sequence[Kernel], after: Sequence[Kernel], causes: Sequence[str] = ()
) -> list[CounterChange]:
    """Those tied to `causes` first, then the largest."""
    changes = []
    for signal in SIGNALS:
        old, new = _value(signal, before), _value(signal, after)
        if old is None or new is None or (signal.symptom and set(causes).isdisjoint(signal.causes)):
            continue
        change = CounterChange(signal, old, new)
        slight = signal.unit is MetricUnit.FRACTION and abs(new - old) < LEAST_FRACTION_CHANGE
        if change.factor >= LEAST_CHANGE and not slight:
            changes.append(change)
    return sorted(changes, key=lambda change: (set(causes).isdisjoint(change.signal.causes), -change.factor))


def summed(kernels: Sequence[Kernel], read: Callable[[Counters], float | None]) -> float | None:
    """Over every launch of one call. Unknown unless every kernel was counted."""
    values = [traffic.product(read(one.counters), one.launches or 1) for one in kernels if one.counters]
    return traffic.total(*values) if values and len(values) == len(kernels) else None


def summed_bytes(kernels: Sequence[Kernel], level: Level) -> float | None:
    return summed(kernels, lambda counters: traffic.served_bytes(counters).get(level))


def _value(signal: Signal, kernels: Sequence[Kernel]) -> float | None:
    if signal.summed:
        return summed(kernels, signal.read)
    longest = max(kernels, key=lambda kernel: summed([kernel], lambda c: c.duration_ns) or 0, default=None)
    return signal.read(longest.counters) if longest and longest.counters else None
