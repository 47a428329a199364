"""Every conclusion about one run, drawn once for the terminal, the JSON and the page."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from harness.analysis.findings import Bound, Finding, Speedup
from harness.analysis.intermediates import with_intermediates
from harness.analysis.kernel.clues import Clue, clues_of
from harness.analysis.kernel.compiler_warnings import IGNORED, SERIALISED, CompilerWarning, compiler_warnings
from harness.analysis.kernel.diagnosis import Diagnosis, diagnose
from harness.analysis.kernel.time_model.estimate import MODEL_ERROR
from harness.analysis.ladder import Ladder, build_ladder, waiting_bytes
from harness.analysis.roofline import Placement, Roofline, device_roofline, for_traffic, place
from harness.analysis.timeline.idle import IdleGap, longest_gaps
from harness.analysis.timeline.ranges import RangeAnalysis, analyze_ranges
from harness.analysis.timeline.step.analysis import StepAnalysis, analyze_step
from harness.analysis.work import counted_flops
from harness.model.counters import Counters
from harness.model.device import Device, Precision
from harness.model.hardware.gpus import complete_device
from harness.model.hardware.occupancy import (
    Limiter,
    Occupancy,
    Waves,
    kernel_occupancy,
    kernel_waves,
    launch_obstacles,
)
from harness.model.kernel import Kernel
from harness.model.run import Origin, Run
from harness.model.timing import Clock


@dataclass(frozen=True, eq=False)
class KernelAnalysis:
    index: int  # in `Run.kernels`
    kernel: Kernel
    diagnosis: Diagnosis | None  # None where nothing ran
    flops: Mapping[Precision, float] | None
    placement: Placement | None
    occupancy: Occupancy | None
    waves: Waves | None
    obstacles: tuple[str, ...]  # why it could not be launched
    clues: tuple[Clue, ...] = ()  # of a workload's kernel that has no counters

    @property
    def counters(self) -> Counters:
        """All unknown where none were collected."""
        return self.kernel.counters or Counters()

    @property
    def bound(self) -> Bound:
        return self.diagnosis.bound if self.diagnosis else Bound.UNKNOWN

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.diagnosis.findings if self.diagnosis else ()

    @property
    def compiler_warnings(self) -> tuple[CompilerWarning, ...]:
        return compiler_warnings(self.kernel)

    @property
    def unpriced_warnings(self) -> tuple[CompilerWarning, ...]:
        """Those that are no finding, for lack of counters or of a gain."""
        found = {finding.cause for finding in self.findings}
        found |= {SERIALISED} if IGNORED in found else set()  # its effect
        return tuple(warning for warning in self.compiler_warnings if warning.cause not in found)

    @property
    def total_flops(self) -> float | None:
        return None if self.flops is None else sum(self.flops.values())

    @property
    def total_ns(self) -> float | None:
        """Of all its launches: in the file, or in one call of its variant."""
        timing = self.kernel.timing
        if timing is None:
            return None
        return (timing.typical_ns if self.kernel.variant else timing.mean_ns) * (self.kernel.launches or 1)


@dataclass(frozen=True, eq=False)
class RunAnalysis:
    run: Run
    device: Device  # with the GPU table's figures in the gaps
    roofline: Roofline
    ladder: Ladder
    kernels: tuple[KernelAnalysis, ...]
    ranges: tuple[RangeAnalysis, ...]
    step: StepAnalysis | None = None  # of a program that was traced

    @property
    def pytorch_step(self) -> StepAnalysis | None:
        """The step of a program whose operators were recorded. Its findings stand for the whole trace's."""
        return self.step if self.run.trace and self.run.trace.host else None

    @cached_property
    def idle_gaps(self) -> tuple[IdleGap, ...]:
        """Longest first. A workload's trace is calls cut from a longer one, and what lies between them is no gap."""
        return longest_gaps(self.run.trace) if self.run.trace and not self.run.variants else ()

    def kernels_of(self, variant: str | None) -> list[KernelAnalysis]:
        """Longest first. Outside a workload every kernel's variant is None."""
        own = [kernel for kernel in self.kernels if kernel.kernel.variant == variant]
        return sorted(own, key=lambda kernel: -(kernel.total_ns or 0))

    def range_of(self, variant: str) -> RangeAnalysis | None:
        """Its typical call."""
        return next((span for span in self.ranges if span.name == variant), None)


def analyze_run(run: Run) -> RunAnalysis:
    device = complete_device(run.device)
    written = run.problem.written_bytes if run.problem else None
    read = run.problem.least_bytes - written if run.problem and written is not None else None
    to_dram = None if written is None else written - waiting_bytes(run, device)
    roofline = device_roofline(device, for_traffic(run.roofs, read, to_dram))
    ranges = analyze_ranges(run)
    ladder = build_ladder(run, roofline, device, ranges)
    kernels = tuple(_kernel(run, index, device, ladder) for index in range(len(run.kernels)))
    ranges = tuple(_under_the_roof(with_intermediates(span, run), ladder) for span in ranges)
    step = analyze_step(run, roofline)
    if step and step.operators:
        editable = step.editable_kernels(run.kernels)
        kernels = tuple(one if one.kernel.name in editable else _without_findings(one) for one in kernels)
    if any(kernel.timing and kernel.timing.clock is Clock.PYTORCH for kernel in run.kernels):
        # The rules for ranges allow for what nsys costs the host, and PyTorch's profiler costs far more.
        ranges = tuple(replace(span, findings=()) for span in ranges)
    return RunAnalysis(run, device, roofline, ladder, kernels, ranges, step)


def _without_findings(kernel: KernelAnalysis) -> KernelAnalysis:
    diagnosis = kernel.diagnosis
    return replace(kernel, diagnosis=diagnosis and replace(diagnosis, findings=(), not_evaluated=()))


def _under_the_roof(span: RangeAnalysis, ladder: Ladder) -> RangeAnalysis:
    """A trace does not show how much work must stay, but a workload states it."""
    rung = ladder.rung(span.name)
    if rung is None or rung.share is None or rung.share.fraction is None:
        return span
    most = max(1, span.untraced_ns / rung.share.reachable_ns)

    def capped(gain: Speedup) -> Speedup:
        return Speedup(min(gain.low, most), min(gain.expected, most), min(gain.high, MODEL_ERROR * most))

    return replace(span, findings=tuple(replace(one, speedup=capped(one.speedup)) for one in span.findings))


def _kernel(run: Run, index: int, device: Device, ladder: Ladder) -> KernelAnalysis:
    kernel = run.kernels[index]
    flops = counted_flops(kernel)
    placement = None
    if kernel.counters:
        # The data sheet is scaled to the clock that ncu saw, which may be locked or throttled.
        roofs = for_traffic(run.roofs, kernel.counters.dram_read_bytes, kernel.counters.dram_write_bytes)
        roofline = device_roofline(device, roofs, kernel.counters.sm_clock_hz)
        placement = place(kernel.counters, flops, roofline, device.l2_bytes)
    diagnosis = None if run.origin is Origin.STATIC else diagnose(kernel, run)
    if diagnosis and diagnosis.bottleneck:
        own, variant = (part.share if part else None for part in (placement, ladder.rung(kernel.variant)))
        diagnosis = replace(
            diagnosis, bottleneck=replace(diagnosis.bottleneck, roof=own, variant_roof=variant)
        )
    fit = _occupancy(kernel, device)
    analysis = KernelAnalysis(
        index,
        kernel,
        diagnosis,
        flops,
        placement,
        fit,
        _waves(kernel, device, fit),
        launch_obstacles(kernel, device),
    )
    rung = None if kernel.counters or kernel.from_a_library else ladder.rung(kernel.variant)
    if not (run.problem and rung and rung.share) or rung.variant.library or rung.variant.launch_bound:
        return analysis
    # CUDA events time a variant as a whole, so each kernel is given an equal part.
    launches = sum(each.launches or 1 for each in run.kernels if each.variant == kernel.variant)
    own_ns = analysis.total_ns or rung.share.duration_ns * (kernel.launches or 1) / launches
    return replace(analysis, clues=clues_of(kernel, own_ns, device, rung.share, run.problem.precision))


def _occupancy(kernel: Kernel, device: Device) -> Occupancy | None:
    """The calculator assumes the largest carve-out of shared memory. The rules go by the one that ncu saw."""
    fit, seen = kernel_occupancy(kernel, device), kernel.counters and kernel.counters.blocks_by_shared_memory
    if fit and seen and 1 <= seen < fit.blocks_per_sm:
        return replace(fit, limits={**fit.limits, Limiter.SHARED_MEMORY: round(seen)})
    return fit


def _waves(kernel: Kernel, device: Device, fit: Occupancy | None) -> Waves | None:
    waves = kernel_waves(kernel, device)
    return (
        Waves(waves.blocks, fit.blocks_per_sm * device.sm_count)
        if waves and fit and device.sm_count
        else None
    )
