"""The limits of one GPU, and where a piece of work stands under them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from harness.analysis.traffic import served_bytes
from harness.analysis.units import percent
from harness.model.counters import Counters
from harness.model.device import CUBLAS, ComputeRoof, Device, Level, Precision, Roofs
from harness.model.hardware.gpus import data_sheet_bandwidth, data_sheet_compute

Limit = Level | Precision

# A microbenchmark is one good kernel and not the hardware's limit. With no data sheet, allow what a better
# kernel might add.
BEYOND_MICROBENCHMARK = 1.1
WRITTEN_SHARES = {"read": 0, "add": 1 / 3, "copy": 1 / 2, "write": 1}  # of each DRAM microbenchmark's bytes
SAME_MIX = 0.03  # within this share of a microbenchmark's, a roof is named after that one alone


@dataclass(frozen=True)
class Roof:
    """Bytes or FLOPs per second, measured or from the data sheet or both."""

    measured: float | None = None
    method: str | None = None
    measured_clock_hz: float | None = None  # of the SMs
    data_sheet: float | None = None  # dense
    data_sheet_clock_hz: float | None = None  # the SM clock that it assumes; None for DRAM
    in_practice: float | None = None  # cuBLAS's rate on the tensor cores, at the clock that its power leaves

    @property
    def rate(self) -> float:
        return self.measured or self.data_sheet or 0.0

    @property
    def clock_hz(self) -> float | None:
        """The SM clock that `rate` holds for."""
        return self.measured_clock_hz if self.measured else self.data_sheet_clock_hz

    @property
    def hardware_rate(self) -> float:
        """What no kernel can pass."""
        return max(self.data_sheet or self.rate * BEYOND_MICROBENCHMARK, self.rate)


@dataclass(frozen=True)
class Roofline:
    slopes: Mapping[Level, Roof] = field(default_factory=dict)
    ceilings: Mapping[Precision, Roof] = field(default_factory=dict)

    def roof(self, limit: Limit) -> Roof | None:
        return self.slopes.get(limit) if isinstance(limit, Level) else self.ceilings.get(limit)

    def ridge(self, precision: Precision) -> float | None:
        """The FLOPs per DRAM byte above which arithmetic is the limit."""
        slope, ceiling = self.slopes.get(Level.DRAM), self.ceilings.get(precision)
        return ceiling.rate / slope.rate if slope and ceiling else None


class Overshoot(Enum):
    """Why work seemed to pass its roof."""

    BETTER_KERNEL = auto()  # than the microbenchmark
    KEPT_IN_L2 = auto()
    IMPOSSIBLE = auto()


@dataclass(frozen=True)
class RoofShare:
    """The least time that the roofs allow, over the time taken."""

    limit: Limit  # the roof that sets the least time
    least_ns: float
    duration_ns: float
    overshoot: Overshoot | None = None
    practical_ns: float | None = None  # at cuBLAS's rate, where that is longer than the least time

    @property
    def fraction(self) -> float | None:
        """Never above 1. None where the work claimed cannot have been done in that time."""
        return None if self.overshoot is Overshoot.IMPOSSIBLE else min(1.0, self.least_ns / self.duration_ns)

    @property
    def reachable_ns(self) -> float:
        """What a gain aims at."""
        return self.practical_ns or self.least_ns

    @property
    def note(self) -> str | None:
        if self.overshoot is None:
            return None
        if self.overshoot is Overshoot.BETTER_KERNEL:
            faster = percent(self.least_ns / self.duration_ns - 1)
            return f"It ran {faster} faster than the microbenchmark that measured this roof."
        if self.overshoot is Overshoot.KEPT_IN_L2:
            return "It seems to beat DRAM because more of its bytes stayed in L2 than the roof allows for."
        if isinstance(self.limit, Level):
            return "The hardware cannot move that many bytes in this time, so the bytes stated are too many."
        return (
            f"The {self.limit} units cannot do that many FLOPs in this time at the roof's clock, "
            "so the FLOPs stated are too many, or they ran at another precision."
        )


def device_roofline(device: Device, measured: Roofs | None, sm_clock_hz: float | None = None) -> Roofline:
    """What is known for each cycle is taken at `sm_clock_hz`, or at the clock that it states."""
    sheet: dict[Limit, Roof] = {}
    for slope in data_sheet_bandwidth(device, sm_clock_hz):
        sheet[slope.level] = Roof(data_sheet=slope.bytes_per_second, data_sheet_clock_hz=slope.sm_clock_hz)
    for ceiling in data_sheet_compute(device, sm_clock_hz):
        rate, clock_hz = ceiling.flops_per_second, ceiling.sm_clock_hz
        sheet[ceiling.precision] = Roof(data_sheet=rate, data_sheet_clock_hz=clock_hz)
    if measured and sm_clock_hz:
        measured = replace(measured, compute=tuple(_at_clock(one, sm_clock_hz) for one in measured.compute))
    return build_roofline(measured, sheet)


def _at_clock(roof: ComputeRoof, clock_hz: float) -> ComputeRoof:
    """Only a matrix instruction's rate was counted in cycles."""
    if not roof.precision.is_tensor or roof.method == CUBLAS or not roof.sm_clock_hz:
        return roof
    rate = roof.flops_per_second * clock_hz / roof.sm_clock_hz
    return replace(roof, flops_per_second=rate, sm_clock_hz=clock_hz)


def for_traffic(roofs: Roofs | None, read_bytes: float | None, written_bytes: float | None) -> Roofs | None:
    """With one DRAM roof, for this mix: DRAM loses time in turning from reads to writes."""
    if not roofs or read_bytes is None or written_bytes is None or read_bytes + written_bytes <= 0:
        return roofs
    own = {roof.method: roof for roof in roofs.bandwidth if roof.level is Level.DRAM}
    if "copy" not in own:
        return roofs
    best = max(own.values(), key=lambda roof: roof.bytes_per_second)
    # Older runs measured no writes alone.
    own = {"read": best, "write": best} | own
    shares = {method: share for method, share in WRITTEN_SHARES.items() if method in own}
    written = written_bytes / (read_bytes + written_bytes)
    rate = float(np.interp(written, list(shares.values()), [own[name].bytes_per_second for name in shares]))
    below = [name for name, share in shares.items() if share <= written + SAME_MIX][-1]
    above = next(name for name, share in shares.items() if share >= written - SAME_MIX)
    method = " and ".join(dict.fromkeys(own[name].method for name in (below, above)))
    others = (roof for roof in roofs.bandwidth if roof.level is not Level.DRAM)
    return replace(roofs, bandwidth=(replace(best, method=method, bytes_per_second=rate), *others))


def build_roofline(measured: Roofs | None, data_sheet: Mapping[Limit, Roof]) -> Roofline:
    """The best measurement of each limit, beside its data-sheet figure."""
    results: list[tuple[float, Limit, str, float | None]] = []
    if measured:
        results += [(r.bytes_per_second, r.level, r.method, r.sm_clock_hz) for r in measured.bandwidth]
        results += [(r.flops_per_second, r.precision, r.method, r.sm_clock_hz) for r in measured.compute]
    roofs = dict(data_sheet)
    for rate, limit, method, clock_hz in sorted(results, key=lambda result: result[0]):
        roof = roofs.get(limit, Roof())
        is_library = method == CUBLAS and isinstance(limit, Precision) and limit.is_tensor
        if is_library:
            roof = replace(roof, in_practice=rate)
        # Good kernels pass cuBLAS, so it stands in only where the data sheet gives no more.
        if not is_library or rate > (roof.data_sheet or 0):
            roof = replace(roof, measured=rate, method=method, measured_clock_hz=clock_hz)
        roofs[limit] = roof
    usable = {limit: roof for limit, roof in roofs.items() if roof.rate > 0}
    return Roofline(
        {level: usable[level] for level in Level if level in usable},
        {precision: usable[precision] for precision in Precision if precision in usable},
    )


def roof_share(
    roofline: Roofline, work: Mapping[Limit, float], duration_ns: float, l2_bytes: int | None
) -> RoofShare | None:
    """Where `work` (bytes by level, FLOPs by precision) stands. None if any of it has no known roof."""
    loads = []
    for limit, amount in work.items():
        if amount > 0:
            if (roof := roofline.roof(limit)) is None:
                return None
            loads.append((1e9 * amount / roof.rate, limit, roof))
    if not loads or duration_ns <= 0:
        return None
    least_ns, limit, roof = max(loads, key=lambda load: load[0])
    practical_ns = max(1e9 * work[each] / (its.in_practice or its.rate) for _, each, its in loads)
    share = RoofShare(limit, least_ns, duration_ns, None, practical_ns if practical_ns > least_ns else None)
    if least_ns <= duration_ns:
        return share
    possible = roof.hardware_rate * duration_ns / 1e9
    if work[limit] <= possible:
        return replace(share, overshoot=Overshoot.BETTER_KERNEL)
    kept = limit is Level.DRAM and work[limit] - (l2_bytes or 0) <= possible
    return replace(share, overshoot=Overshoot.KEPT_IN_L2 if kept else Overshoot.IMPOSSIBLE)


@dataclass(frozen=True)
class Placement:
    """A kernel on the roofline, by the work that ncu counted and the time that ncu took."""

    flops: float | None
    precision: Precision | None  # the one that keeps its units busy longest
    moved_bytes: Mapping[Level, float]
    duration_ns: float
    share: RoofShare | None  # of the nearest known roof

    @property
    def flops_per_second(self) -> float | None:
        return None if self.flops is None else 1e9 * self.flops / self.duration_ns

    def intensity(self, level: Level) -> float | None:
        moved = self.moved_bytes.get(level)
        return self.flops / moved if moved and self.flops is not None else None


def place(
    counters: Counters | None,
    flops: Mapping[Precision, float] | None,
    roofline: Roofline,
    l2_bytes: int | None,
) -> Placement | None:
    if counters is None or not counters.duration_ns:
        return None
    moved = served_bytes(counters)
    done = {precision: count for precision, count in (flops or {}).items() if count > 0}
    work: dict[Limit, float] = {level: count for level, count in moved.items() if level in roofline.slopes}
    work.update(done.items())
    # Without both FLOPs and DRAM bytes, the nearest roof may be one that nothing was counted for.
    complete = flops is not None and Level.DRAM in work
    return Placement(
        flops=None if flops is None else sum(flops.values()),
        precision=_main_precision(done, roofline),
        moved_bytes=moved,
        duration_ns=counters.duration_ns,
        share=roof_share(roofline, work, counters.duration_ns, l2_bytes) if complete else None,
    )


def _main_precision(flops: Mapping[Precision, float], roofline: Roofline) -> Precision | None:
    if all(precision in roofline.ceilings for precision in flops):
        flops = {precision: count / roofline.ceilings[precision].rate for precision, count in flops.items()}
    return max(flops, key=flops.__getitem__, default=None)
