"""Which durations of two subjects may be compared, and within what band."""

import statistics
from dataclasses import replace

from harness.analysis.findings import Bound
from harness.analysis.ladder import TracedCalls, speedup
from harness.analysis.statistics import (
    FEWEST_FOR_AN_INTERVAL,
    Band,
    TimeChange,
    Verdict,
    observed_change,
    strict_change,
)
from harness.features.gate.verdict.policy import TIME, Policy
from harness.features.gate.verdict.subjects import Subject
from harness.importers.ncu.run import describe, same_model
from harness.model.run import Run
from harness.model.timing import Clock, Timing

# The bands were measured on an H100. `tolerances.time` sets another.
# nsys medians repeat within 0.15% from 20 us up, and within 0.03 us below that.
TRACED = Band(0.01, 150)
# Two runs of a step are up to 6% apart, by the clock. At one pace they were within 0.7%.
PROGRAM_STEP = Band(0.015, 300)
# Two cards of one model differ in what their memory and power limit give.
OTHER_CARD = Band(0.03, 300)
# One launch has no interval, and ncu's own start and stop add a varying half microsecond.
FEW_LAUNCHES = Band(0.05, 1_000)
# Two medians by CUDA events were up to 0.9 us apart, from 5 to 44 us; the base may also be another card's.
EVENTS = Band(0.05, 2_000)
# The host's clock includes the interpreter, the driver and whatever else the CPU was doing.
HOST = Band(0.15, 5_000)
# One traced call also holds the profiler's cost, and may have met a busy moment. A margin, and not measured.
ONE_CALL = Band(1.0, 20_000)
LAUNCH_GAP_NS = 5_000  # how much the wait for a traced launch can differ between hosts
# A power cap is flagged for a moment by any burst of work, and matters once it lowers the clock.
THROTTLED_CLOCK_SHARE = 0.99
# ncu works a clock out from a launch's cycles and duration, which is a few percent off for short ones.
OTHER_CLOCK = 1.05
# Trimming hides slow launches. They are a tail if this many, and this share, take twice the base's slow ones,
TAIL_LAUNCHES, TAIL_SHARE, TAIL_FACTOR = 3, 0.02, 2
TAIL_COST = 1.25  # and the mean grows by this much without the very worst


def mismatch(base: Run, head: Run) -> str | None:
    """Why nothing of these two runs can be compared."""
    counts = base.device.sm_count, head.device.sm_count
    if not same_model(base.device, head.device):
        return f"another GPU model: {describe(base.device)} and {describe(head.device)}"
    if None not in counts and counts[0] != counts[1]:
        return f"another GPU model: {counts[0]} and {counts[1]} SMs"
    if base.problem and head.problem:
        # Two folders may hold versions of one problem.
        work = {(run.problem.useful_flops, run.problem.least_bytes) for run in (base, head) if run.problem}
        if base.problem.name != head.problem.name and len(work) > 1:
            return f"another workload: {base.problem.name} and {head.problem.name}"
        if base.problem.parameters != head.problem.parameters:
            sizes = (
                ", ".join(f"{key}={value}" for key, value in run.problem.parameters.items())
                for run in (base, head)
                if run.problem
            )
            return f"another size: {' and '.join(sizes)}"
    caches = base.provenance.cache, head.provenance.cache
    if None not in caches and caches[0] != caches[1]:
        return f"another cache mode: {caches[0]} and {caches[1]}"
    return None


def disturbance(run: Run) -> str | None:
    """Why this run's times should not be trusted."""
    conditions = run.provenance.conditions
    if conditions is None:
        return None
    if conditions.shared_gpu:
        return "another process was using the GPU"
    clocks, fastest = conditions.sm_clock_hz, run.device.max_sm_clock_hz
    unhurt = clocks and fastest and statistics.median(clocks) >= THROTTLED_CLOCK_SHARE * fastest
    if conditions.throttle_reasons and not unhurt:
        return f"the GPU was throttled ({', '.join(conditions.throttle_reasons)})"
    return None


def time_change(
    base: Subject, head: Subject, policy: Policy, comparisons: int | None = None
) -> TimeChange | None:
    """With a number of `comparisons` the rule is the gate's. None where the two share no clock."""

    def change(before: Timing | None, after: Timing | None, band: Band | None = None) -> TimeChange | None:
        if not before or not after or before.clock is not after.clock:
            return None
        if min(before.typical_ns, after.typical_ns) <= 0:
            return None
        band = band or _band(base.run, head.run, before, after)
        if TIME in policy.tolerances:
            wanted = policy.tolerances[TIME]
            band = replace(band, relative=max(wanted, band.relative) if band in (HOST, EVENTS) else wanted)
        found = (
            strict_change(before, after, band, comparisons)
            if comparisons
            else observed_change(before, after, band)
        )
        if (
            found.verdict is not Verdict.SLOWER
            and band.relative < HOST.relative
            and _has_tail(before, after, band)
        ):
            return replace(
                found,
                verdict=Verdict.SLOWER,
                base_ns=before.mean_ns,
                head_ns=after.mean_ns,
                interval=None,
                tail=True,
            )
        return found

    old, new = base.variant, head.variant
    if not (old and new and base.timing and head.timing):
        return change(base.timing, head.timing)
    band = _band(base.run, head.run, base.timing, head.timing)
    plain = replace(band, floor_ns=band.floor_ns + _gaps_ns(base))
    whole = change(base.timing, head.timing, HOST if old.launch_bound or new.launch_bound else plain)
    # On the clock that the report gives their speedup by.
    if (ratio := speedup(old, new)) and ratio.clock is Clock.HOST:
        in_use = change(old.untraced_timing, new.untraced_timing)
        # Its wide band must not hide what the GPU's clock shows.
        hidden = whole and whole.verdict is Verdict.SLOWER and not (old.launch_bound or new.launch_bound)
        whole = whole if hidden and in_use and in_use.verdict is not Verdict.FASTER else in_use
    elif whole and whole.verdict is not Verdict.SLOWER and (call := _by_one_call(base, head)):
        whole = call if call.verdict is Verdict.SLOWER or whole.verdict is Verdict.FASTER else whole
    # The gaps between launches are the host's and widen the band, so the kernels are also held to theirs.
    kernels = change(old.kernel_timing, new.kernel_timing)
    undecided = whole is not None and whole.verdict in (Verdict.SAME, Verdict.INCONCLUSIVE)
    # Fusing launches may lengthen the kernels at no cost to the whole.
    alike = _launches(base) == _launches(head)
    return kernels if undecided and alike and kernels and kernels.verdict is Verdict.SLOWER else whole


def _by_one_call(base: Subject, head: Subject) -> TimeChange | None:
    """Where the report finds the head slower in use, by one traced call of each side."""
    if not (base.variant and head.variant and base.traced_call and head.traced_call):
        return None
    sides = {"base": base, "head": head}  # their own names may be the same
    python = frozenset(
        name for name, side in sides.items() if not all(each.kernel.code for each in side.kernels)
    )
    calls = TracedCalls({"base": base.traced_call, "head": head.traced_call}, python)
    ratio = speedup(replace(base.variant, name="base"), replace(head.variant, name="head"), calls)
    slower = ratio and ratio.clock is Clock.HOST and ratio.value < 1
    return observed_change(base.traced_call, head.traced_call, ONE_CALL) if slower else None


def clock_change(base: Run, head: Run, clock: str) -> tuple[float, float] | None:
    """The two sides' mean clocks under ncu, where they differ. `clock` is a field of `Counters`."""
    means = []
    for run in (base, head):
        counted = [each.counters for each in run.kernels if each.counters]
        known = [
            (getattr(each, clock), each.duration_ns)
            for each in counted
            if getattr(each, clock) and each.duration_ns
        ]
        # The gate's own times are not ncu's, and are retaken if the GPU was throttled.
        if not known or run.problem:
            return None
        means.append(statistics.fmean(*zip(*known, strict=True)))
    return (means[0], means[1]) if max(means) > OTHER_CLOCK * min(means) else None


def hidden_by_clock(base: Subject, head: Subject, time: TimeChange) -> float | None:
    """The ratio of their cycles, where that is past the band and only a higher clock kept the time within it."""
    clocks = clock_change(base.run, head.run, "sm_clock_hz")
    if not clocks or clocks[1] < clocks[0] or time.clock is not Clock.NCU:
        return None
    # DRAM has its own clock, so waiting for it takes more of a faster SM's cycles.
    if all(side.kernels[0].bound is Bound.DRAM for side in (base, head)):
        return None
    cycles = time.ratio * clocks[1] / clocks[0]
    return cycles if cycles > OTHER_CLOCK * (1 + time.band) else None


def _has_tail(before: Timing, after: Timing, band: Band) -> bool:
    if min(len(before.samples_ns), len(after.samples_ns)) < FEWEST_FOR_AN_INTERVAL:
        return False
    old, new = sorted(before.samples_ns), sorted(after.samples_ns)
    limit_ns = TAIL_FACTOR * old[int((1 - TAIL_SHARE) * (len(old) - 1))] + band.floor_ns
    slow = sum(sample > limit_ns for sample in new)
    costly = statistics.fmean(new[:-1]) > TAIL_COST * before.mean_ns + band.floor_ns
    return costly and slow >= max(TAIL_LAUNCHES, TAIL_SHARE * len(new))


def _gaps_ns(subject: Subject) -> float:
    """What a call takes beside its kernels, as far as launching can explain it."""
    kernels = subject.variant and subject.variant.kernel_timing
    if not subject.timing or not kernels:
        return 0.0
    return min(subject.timing.typical_ns - kernels.typical_ns, LAUNCH_GAP_NS * _launches(subject))


def _launches(subject: Subject) -> int:
    return sum(each.kernel.launches or 1 for each in subject.kernels)


def _band(base: Run, head: Run, before: Timing, after: Timing) -> Band:
    if after.clock is Clock.HOST:
        return HOST
    if after.clock is Clock.EVENTS:
        return EVENTS
    if (
        after.clock is Clock.NCU
        or min(len(before.samples_ns), len(after.samples_ns)) < FEWEST_FOR_AN_INTERVAL
    ):
        return FEW_LAUNCHES
    identity = base.provenance.gpu_identity
    if not identity or identity != head.provenance.gpu_identity:
        return OTHER_CARD
    steps = [each for run in (base, head) for each in run.variants if each.operators is not None]
    if not steps:
        return TRACED
    return OTHER_CARD if any(each.launch_bound or not each.operators for each in steps) else PROGRAM_STEP
