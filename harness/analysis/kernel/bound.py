"""What bounds a kernel, as numbers, and the sentence that says so."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.analysis.findings import Bound
from harness.analysis.kernel import needs
from harness.analysis.kernel.needs import BOUND_FROM
from harness.analysis.kernel.time_model.busy import busiest_of_l2, dram_share
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import CORE_UNITS, L1_UNITS, Unit
from harness.analysis.kernel.time_model.waits import has_all_stalls, stall_share
from harness.analysis.kernel.traits import is_matrix_product
from harness.analysis.roofline import RoofShare
from harness.analysis.units import duration, figures, percent
from harness.analysis.work import counted_flops
from harness.importers.ncu.metrics import STALLS
from harness.model.device import Level, Precision

SURELY_BOUND = 0.7  # from here on the unit counts, however long the warps would wait
AT_ROOF = 0.85  # what is left is little more than the model's error
NEAR_ROOF = 0.75  # of what is reached in practice, or of the roof; cuBLAS reaches 77% of an H100's FP32 peak
# Tensor cores keep L1 as busy as themselves with their operands.
TENSOR_FIRST_FROM = 0.9
FEW_SMS_AT_WORK = 0.7  # below it, idle SMs explain more than any stall does
UNITS: Mapping[Bound, tuple[Unit, ...]] = {
    Bound.DRAM: (Unit.DRAM,),
    Bound.L2: (Unit.L2, Unit.ATOMIC),
    Bound.L1: L1_UNITS,
    Bound.COMPUTE: CORE_UNITS,
    Bound.TENSOR: (Unit.TENSOR,),
    Bound.LAUNCH: (Unit.DISPATCH,),
    Bound.UNKNOWN: (Unit.MEMORY,),
}
NAMES: Mapping[Unit, str] = {
    Unit.DRAM: "DRAM bandwidth",
    Unit.MEMORY: "a part of the memory system that these metrics do not name",
    Unit.L2: "L2 bandwidth",
    Unit.ATOMIC: "L2's atomic unit",
    Unit.DISPATCH: "the rate at which blocks start",
    Unit.PORT: "the link between L1 and L2",
    Unit.L1: "L1 and shared memory",
    Unit.LSU: "the load and store pipe",
    Unit.ISSUE: "instruction issue",
    Unit.FMA: "the FMA pipe",
    Unit.ALU: "the integer and logic pipe",
    Unit.XU: "the special-function and conversion pipe",
    Unit.FP64: "the FP64 pipe",
    Unit.TENSOR: "the tensor cores",
    Unit.SM: "a part of the SM that these metrics do not name",
}
TF32_HINT = (
    " If this is a matrix product and 10 bits of mantissa are enough, "
    "TF32 on the tensor cores has {} times the FP32 roof."
)
NO_DRAM_HINT = (
    " DRAM was not counted, and may be busier: a GPU that shares the CPU's memory has no such counters."
)


@dataclass(frozen=True)
class Bottleneck:
    bound: Bound
    unit: Unit  # the bound's busiest; under latency, the busiest of all
    share: float  # of the duration, for which it is busy at the rate that a kernel can reach
    peak_share: (
        float  # of its peak, as ncu gives it. It is the one to show, since it stands among the counters
    )
    duration_ns: float
    fixed_ns: float | None  # where starting and ending are what bounds it
    spread: float  # the average SM's time at work over the busiest's
    stalls: Mapping[str, float]  # shares of the warps' time; empty unless all were counted
    tf32_over_fp32: float | None  # no finding, since it changes the result
    lacks_dram_counters: bool
    # Where the run knows them: the kernel's place on the roofline, and its variant's by the useful work.
    roof: RoofShare | None = None
    variant_roof: RoofShare | None = None

    def text(self, *, found: bool, complete: bool, with_share: bool = True) -> str:
        """`found` says that there are findings, and `complete` that every rule was evaluated."""
        if self.fixed_ns is not None:
            fixed, whole = duration(self.fixed_ns), duration(self.duration_ns)
            return f"Bound by its launch: starting and ending take about {fixed} of its {whole}."
        tf32 = TF32_HINT.format(figures(self.tf32_over_fp32, 2)) if self.tf32_over_fp32 else ""
        dram = NO_DRAM_HINT if self.lacks_dram_counters else ""
        if self.bound is Bound.LATENCY:
            return f"Bound by latency: no unit is over {percent(self.peak_share)} busy{self._why_idle()}."
        where = f"Bound by {NAMES[self.unit]}"
        if self.share < BOUND_FROM:
            if self.bound is Bound.UNKNOWN:
                return f"These metrics do not show what bounds it.{dram}"
            return f"{where}, which serves scattered sectors far below its roof.{dram}"
        where += self._how_busy() if with_share else ""
        if found or self.bound is Bound.LAUNCH:
            return f"{where}.{dram}"
        if self.share < AT_ROOF:
            return f"{where}.{dram}{tf32}"
        if not complete:
            return f"{where}. How much of that work is waste is not known.{tf32}"
        if self._is_at_roof():
            return f"{where}: nothing left here; move fewer bytes or do less work.{tf32}"
        return f"{where}. That unit is full, so a gain must come from asking less of it.{tf32}"

    def _how_busy(self) -> str:
        """A share "of the roof" is always the roofline's, so that a report has one such figure for a kernel."""
        limit, fraction = (self.roof.limit, self.roof.fraction) if self.roof else (None, None)
        if fraction is not None and (
            (self.unit is Unit.DRAM and limit is Level.DRAM)
            or (self.unit is Unit.TENSOR and isinstance(limit, Precision) and limit.is_tensor)
        ):
            return f", at {percent(fraction)} of the roof"
        return f", {percent(self.peak_share)} busy"

    def _is_at_roof(self) -> bool:
        """A unit can be full of work that a better kernel would not do, and then the roofline is far away."""
        shares = (share for share in (self.roof, self.variant_roof) if share)
        known = [share.reachable_ns / share.duration_ns if share.fraction else 0 for share in shares]
        if self.bound in (Bound.DRAM, Bound.TENSOR):
            return min(known, default=1) >= NEAR_ROOF
        on_cores = self.roof is not None and isinstance(self.roof.limit, Precision)
        return self.bound is Bound.COMPUTE and on_cores and min(known) >= NEAR_ROOF

    def _why_idle(self) -> str:
        if self.spread < FEW_SMS_AT_WORK:
            return f", since the average SM works only {percent(self.spread)} of the time"
        if not self.stalls:
            return ""
        reason = max(self.stalls, key=self.stalls.__getitem__)
        return (
            f', and a warp\'s commonest state ({percent(self.stalls[reason])}) is "{STALLS[reason].lower()}"'
        )


def bottleneck_of(launch: ModelledLaunch) -> Bottleneck:
    bound, counters = _bound(launch), launch.counters
    units = UNITS.get(bound) or [unit for unit in NAMES if unit is not Unit.DISPATCH]
    unit = max(units, key=launch.share)
    return Bottleneck(
        bound,
        unit,
        launch.share(unit),
        max(_peak_share(launch, each) for each in (units if bound is Bound.LATENCY else [unit])),
        launch.duration_ns,
        fixed_ns=launch.usage.fixed_ns if launch.is_brief else None,
        spread=launch.usage.spread,
        stalls={name: stall_share(counters, name) for name in STALLS if has_all_stalls(counters)},
        tf32_over_fp32=_tf32_over_fp32(launch) if bound in (Bound.COMPUTE, Bound.L1) else None,
        lacks_dram_counters=needs.lacks_dram_counters(launch),
    )


def _peak_share(launch: ModelledLaunch, unit: Unit) -> float:
    """The model holds DRAM and L2 against a reachable rate, and every other unit against its peak."""
    counted = {
        Unit.DRAM: dram_share(launch.counters, launch.hardware),
        Unit.L2: busiest_of_l2(launch.counters),
    }
    return min(counted.get(unit) or launch.share(unit), 1)


def _bound(launch: ModelledLaunch) -> Bound:
    if launch.is_brief:
        return Bound.LAUNCH
    shares = {bound: launch.share(*units) for bound, units in UNITS.items()}
    if shares[Bound.LAUNCH] < AT_ROOF:
        del shares[Bound.LAUNCH]  # the rate of starts is assumed, so only a full share of it counts
    busiest = max(shares, key=lambda bound: shares[bound])
    if shares[busiest] >= BOUND_FROM and not _mostly_waits(launch, busiest):
        return Bound.TENSOR if shares[Bound.TENSOR] > TENSOR_FIRST_FROM * shares[busiest] else busiest
    if launch.share(Unit.SCATTER) >= BOUND_FROM:
        return Bound.DRAM if shares[Bound.DRAM] > shares[Bound.L2] else Bound.L2
    # Only with both the memory and the SMs counted is it known that no unit is full.
    return Bound.UNKNOWN if needs.roofs(launch) else Bound.LATENCY


def _mostly_waits(launch: ModelledLaunch, busiest: Bound) -> bool:
    """Its warps would wait longer on an idle GPU than the busiest unit works."""
    if launch.share(*UNITS[busiest]) >= SURELY_BOUND or not has_all_stalls(launch.counters):
        return False
    return launch.usage.latency_ns > launch.usage.limit_ns(*UNITS[busiest])


def _tf32_over_fp32(launch: ModelledLaunch) -> float | None:
    tensor, cores = map(launch.hardware.operations_per_cycle, (Precision.TENSOR_TF32, Precision.FP32))
    if launch.uses_tensor_cores or not tensor or not cores or tensor <= cores:
        return None
    flops = counted_flops(launch.kernel) or {}
    in_fp32 = flops.get(Precision.FP32, 0) > sum(flops.values()) / 2
    return tensor / cores if in_fp32 and is_matrix_product(launch) else None
