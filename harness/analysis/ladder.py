"""A workload's variants side by side: what each gains, and how near the roof it comes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from harness.analysis.roofline import Limit, Roofline, RoofShare, roof_share
from harness.analysis.suspect import warnings_of
from harness.analysis.timeline.ranges import RangeAnalysis
from harness.model.conditions import CacheMode
from harness.model.device import Device, Level
from harness.model.hardware.gpus import unwritten_bytes
from harness.model.run import Run, VariantRecord
from harness.model.timing import Clock, Timing
from harness.model.verdict import VariantWarning

# Compiled variants share a launcher, and in the recordings its cost differs by less than this between them.
SAME_HOST_COST = 1.25
# Tracing adds a few microseconds to each launch, which with this few is less than a framework's own cost.
MOST_TRACED_LAUNCHES = 3


class VariantStatus(StrEnum):
    CORRECT = "correct"
    WRONG = "wrong"
    FAILED = "failed"
    SKIPPED = "skipped"
    NOT_RUN = "not-run"


@dataclass(frozen=True)
class Ratio:
    """How many times faster one variant is than another, on one clock."""

    value: float
    interval: tuple[float, float] | None  # from the two medians' intervals
    clock: Clock


@dataclass(frozen=True)
class Rung:
    variant: VariantRecord
    status: VariantStatus
    speedup: Ratio | None = None  # over the baseline
    against_library: Ratio | None = None
    share: RoofShare | None = None
    warnings: tuple[VariantWarning, ...] | None = None  # None where it was not examined

    @property
    def roof_fraction(self) -> float | None:
        return self.share.fraction if self.share else None

    @property
    def by_host(self) -> bool:
        return any(ratio and ratio.clock is Clock.HOST for ratio in (self.speedup, self.against_library))


@dataclass(frozen=True)
class TracedCalls:
    """The host's time for each variant's one typical call, which stands in where no untraced times were taken."""

    timings: Mapping[str, Timing] = field(default_factory=dict)
    python_steps: frozenset[str] = frozenset()  # only their cost differs by more than one call's noise

    def host_timing(self, variant: VariantRecord) -> Timing | None:
        return variant.untraced_timing or self.timings.get(variant.name)


@dataclass(frozen=True)
class Ladder:
    rungs: tuple[Rung, ...] = ()
    baseline: str | None = None  # the first correct variant that is no library
    library: str | None = None  # the fastest correct library
    best: str | None = None  # the fastest correct variant that is no library, else the library
    calls: TracedCalls = TracedCalls()

    @property
    def steps(self) -> list[Rung]:
        """The correct variants. A library is no step of the ladder."""
        return [one for one in self.rungs if one.status is VariantStatus.CORRECT and not one.variant.library]

    def rung(self, name: str | None) -> Rung | None:
        return next((rung for rung in self.rungs if rung.variant.name == name), None)


def build_ladder(run: Run, roofline: Roofline, device: Device, ranges: Sequence[RangeAnalysis]) -> Ladder:
    calls = _traced_calls(run, ranges)
    timed = [
        variant for variant in run.variants if status_of(variant) is VariantStatus.CORRECT and variant.timing
    ]
    own = [variant for variant in timed if not variant.library]
    baseline = own[0] if own else None
    library = _fastest(calls, [variant for variant in timed if variant.library])

    def rung(variant: VariantRecord) -> Rung:
        if variant not in timed:
            return Rung(variant, status_of(variant), warnings=variant.warnings)
        gain, against = (speedup(base, variant, calls) if base else None for base in (baseline, library))
        share = _share(run, variant, roofline, device)
        call = next((each for each in ranges if each.name == variant.name), None)
        return Rung(
            variant, VariantStatus.CORRECT, gain, against, share, warnings_of(run, variant, share, call)
        )

    best = _fastest(calls, own) or library
    first, rival, winner = (variant.name if variant else None for variant in (baseline, library, best))
    return Ladder(tuple(map(rung, run.variants)), first, rival, winner, calls)


def _traced_calls(run: Run, ranges: Sequence[RangeAnalysis]) -> TracedCalls:
    if not run.variants or any(variant.untraced_timing for variant in run.variants):
        return TracedCalls()
    timings = {
        call.name: Timing.of(Clock.HOST, [call.host_ns])
        for call in ranges
        if call.host_ns and call.instances == 1 and call.operations <= MOST_TRACED_LAUNCHES
    }
    return TracedCalls(timings, frozenset(one.variant for one in run.kernels if one.variant and not one.code))


def status_of(variant: VariantRecord) -> VariantStatus:
    if variant.skipped:
        return VariantStatus.SKIPPED
    if variant.correct is False:
        return VariantStatus.WRONG
    if variant.failure:
        return VariantStatus.FAILED
    return VariantStatus.CORRECT if variant.correct else VariantStatus.NOT_RUN


def speedup(base: VariantRecord, variant: VariantRecord, calls: TracedCalls | None = None) -> Ratio | None:
    """By the host's clock on both sides where tracing slowed either, or where the host's cost decides."""
    old, new, calls = base.timing, variant.timing, calls or TracedCalls()
    if slowed_by_tracing(base) or slowed_by_tracing(variant):
        old, new = base.untraced_timing, variant.untraced_timing
    elif _host_decides(calls, base, variant):
        old, new = calls.host_timing(base), calls.host_timing(variant)
    if old is None or new is None or old.clock is not new.clock or min(old.typical_ns, new.typical_ns) <= 0:
        return None
    before, after = old.interval_ns, new.interval_ns
    interval = None
    if before and after and after[0] > 0 and base is not variant:
        interval = before[0] / after[1], before[1] / after[0]
    return Ratio(old.typical_ns / new.typical_ns, interval, new.clock)


def _host_decides(calls: TracedCalls, *sides: VariantRecord) -> bool:
    """Calls in a row overlap the host's cost with the GPU's work, so it decides only where it is the larger."""
    if not (sides[0].untraced_timing or calls.python_steps & {side.name for side in sides}):
        return False
    gpu_ns = [side.timing.typical_ns for side in sides if side.timing]
    call_ns = [timing.typical_ns for side in sides if (timing := calls.host_timing(side))]
    if len(gpu_ns) < len(sides) or len(call_ns) < len(sides):
        return False
    costs = [call - gpu for call, gpu in zip(call_ns, gpu_ns, strict=True)]
    exposed = any(cost > gpu for cost, gpu in zip(costs, gpu_ns, strict=True))
    reverses = (gpu_ns[0] - gpu_ns[1]) * (call_ns[0] - call_ns[1]) < 0
    if reverses and (exposed or any(side.launch_bound for side in sides)):
        return True
    return exposed and max(costs) > SAME_HOST_COST * min(costs)


def slowed_by_tracing(variant: VariantRecord) -> bool:
    """The host's clock also counts the time before the first launch, which may be more than tracing adds."""
    traced, untraced = variant.timing, variant.untraced_timing
    return variant.launch_bound and not (traced and untraced and untraced.typical_ns >= traced.typical_ns)


def waiting_bytes(run: Run, device: Device) -> float:
    """The results that can still be in L2 when a call ends, and so need not pass DRAM within its time."""
    return min(run.problem.written_bytes or 0, unwritten_bytes(device)) if run.problem else 0


def least_traffic(run: Run, roofline: Roofline, device: Device) -> dict[Level, float]:
    """What any variant must move. With a warm cache, data that fits in L2 never needs DRAM."""
    least = run.problem.least_bytes if run.problem else 0
    from_dram = {Level.DRAM: least - waiting_bytes(run, device)}
    if Level.L2 not in roofline.slopes:
        return from_dram
    cached = run.provenance.cache is CacheMode.WARM and least <= (device.l2_bytes or 0)
    return {Level.L2: least} if cached else {**from_dram, Level.L2: least}


def _fastest(calls: TracedCalls, variants: list[VariantRecord]) -> VariantRecord | None:
    fastest = None
    for variant in variants:
        if fastest is None or ((ratio := speedup(fastest, variant, calls)) and ratio.value > 1):
            fastest = variant
    return fastest


def _share(run: Run, variant: VariantRecord, roofline: Roofline, device: Device) -> RoofShare | None:
    if run.problem is None or variant.timing is None:
        return None
    work: dict[Limit, float] = {variant.precision or run.problem.precision: run.problem.useful_flops}
    work.update(least_traffic(run, roofline, device).items())
    return roof_share(roofline, work, variant.timing.typical_ns, device.l2_bytes)
