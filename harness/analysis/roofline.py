"""The limits of one GPU, and where a piece of work stands under them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from harness.analysis.traffic import level_bytes
from harness.analysis.units import bandwidth, percent
from harness.model.counters import Counters
from harness.model.device import Device, Level, Precision, Roofs
from harness.model.hardware.gpus import data_sheet_bandwidth, data_sheet_compute

Limit = Level | Precision

# A microbenchmark is one good kernel and not the hardware's limit: reading beat copying by 1.3% on an H100,
# and cuBLAS reached 69% of the FP16 data sheet. With no data sheet, allow what a better kernel might add.
BEYOND_MICROBENCHMARK = 1.1


@dataclass(frozen=True)
class Roof:
    """Bytes or FLOPs per second. At least one of the two figures is known."""

    measured: float | None = None
    method: str | None = None
    measured_clock_hz: float | None = None  # of the SMs
    data_sheet: float | None = None  # dense
    data_sheet_clock_hz: float | None = None  # the SM clock that it assumes; None for DRAM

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
    WRITES_IN_L2 = auto()
    IMPOSSIBLE = auto()


@dataclass(frozen=True)
class RoofShare:
    """The least time that the roofs allow, over the time taken."""

    limit: Limit  # the roof that sets the least time
    least_ns: float
    duration_ns: float
    overshoot: Overshoot | None = None
    # Where writes waited in L2: the useful bytes' rate, and the share of the roof that ncu saw reach DRAM.
    counted: tuple[float, float] | None = None

    @property
    def fraction(self) -> float | None:
        """Never above 1. None where the work claimed cannot have been done in that time."""
        return None if self.overshoot is Overshoot.IMPOSSIBLE else min(1.0, self.least_ns / self.duration_ns)

    @property
    def note(self) -> str | None:
        if self.overshoot is None:
            return None
        if self.counted:
            return (
                f"Its useful bytes come to {bandwidth(self.counted[0])}, since writes can wait in L2 past "
                f"its end. Those that ncu saw reach DRAM are {percent(self.counted[1])} of the roof."
            )
        if self.overshoot is Overshoot.BETTER_KERNEL:
            faster = percent(self.least_ns / self.duration_ns - 1)
            return f"It ran {faster} faster than the microbenchmark that measured this roof."
        if self.overshoot is Overshoot.WRITES_IN_L2:
            return "It seems to beat DRAM because writes can wait in L2 past a kernel's end."
        if isinstance(self.limit, Level):
            return "The hardware cannot move that many bytes in this time, so the bytes stated are too many."
        return (
            f"The {self.limit} units cannot do that many FLOPs in this time at the roof's clock, "
            "so the FLOPs stated are too many, or they ran at another precision."
        )


def device_roofline(device: Device, measured: Roofs | None, sm_clock_hz: float | None = None) -> Roofline:
    """The data sheet is taken at `sm_clock_hz`, or at the clock that it states."""
    sheet: dict[Limit, Roof] = {}
    for slope in data_sheet_bandwidth(device, sm_clock_hz):
        sheet[slope.level] = Roof(data_sheet=slope.bytes_per_second, data_sheet_clock_hz=slope.sm_clock_hz)
    for ceiling in data_sheet_compute(device, sm_clock_hz):
        rate, clock_hz = ceiling.flops_per_second, ceiling.sm_clock_hz
        sheet[ceiling.precision] = Roof(data_sheet=rate, data_sheet_clock_hz=clock_hz)
    return build_roofline(measured, sheet)


def for_traffic(roofs: Roofs | None, read_bytes: float | None, written_bytes: float | None) -> Roofs | None:
    """With one DRAM roof, between a read's and a copy's: DRAM loses time in turning from reads to writes."""
    if not roofs or read_bytes is None or written_bytes is None or read_bytes + written_bytes <= 0:
        return roofs
    own = {roof.method: roof for roof in roofs.bandwidth if roof.level is Level.DRAM}
    if "copy" not in own:
        return roofs
    best, copy = max(own.values(), key=lambda roof: roof.bytes_per_second), own["copy"]
    like_a_copy = 2 * min(read_bytes, written_bytes) / (read_bytes + written_bytes)
    rate = best.bytes_per_second - like_a_copy * (best.bytes_per_second - copy.bytes_per_second)
    method = {0.0: best.method, 1.0: copy.method}.get(round(like_a_copy, 1), "read and copy")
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
        sheet = data_sheet.get(limit, Roof())
        roofs[limit] = Roof(rate, method, clock_hz, sheet.data_sheet, sheet.data_sheet_clock_hz)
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
    if least_ns <= duration_ns:
        return RoofShare(limit, least_ns, duration_ns)
    possible = roof.hardware_rate * duration_ns / 1e9
    if work[limit] <= possible:
        return RoofShare(limit, least_ns, duration_ns, Overshoot.BETTER_KERNEL)
    waited = limit is Level.DRAM and work[limit] - (l2_bytes or 0) <= possible
    return RoofShare(limit, least_ns, duration_ns, Overshoot.WRITES_IN_L2 if waited else Overshoot.IMPOSSIBLE)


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
    moved = level_bytes(counters)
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
