"""Everything that one run observed. Conclusions are drawn from it later, and never stored."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from harness.model.conditions import CacheMode, Conditions
from harness.model.device import Device, Precision, Roofs
from harness.model.kernel import Kernel, SourceLine
from harness.model.problem import Problem
from harness.model.timing import Timing
from harness.model.trace import Trace
from harness.model.verdict import CheckKind, Fault, VariantWarning


class Origin(StrEnum):
    MEASURED = "measured"  # on this machine's GPU
    RECORDED = "recorded"  # measured elsewhere and shipped with the harness
    IMPORTED = "imported"  # read from Nsight files
    STATIC = "static"  # the compiler's facts alone


class Part(StrEnum):
    """What a run can go on without."""

    TRACE = "trace"
    COUNTERS = "counters"
    ROOFS = "roofs"
    SANITIZER = "sanitizer"
    LAUNCHES = "launches"  # of an imported file: some failed, or could not be read


class LossNote(str):
    """An importer's note of launches that its file lacks. Loading turns it into `Part.LAUNCHES`."""


@dataclass(frozen=True)
class OperatorTime:
    """In one step of a program."""

    name: str
    phase: str | None
    module: str | None  # with `*` for the number of a layer
    calls: int
    gpu_ns: int
    line: SourceLine | None = None
    signature: int | None = None  # of PyTorch's own: equal where the same kernels ran on the same shapes


@dataclass(frozen=True)
class VariantRecord:
    name: str
    library: bool = False
    description: str = ""
    precision: Precision | None = None  # where it differs from the problem's
    # Digest of its machine code, launches and inputs; of a Python step, its source and library versions.
    fingerprint: str | None = None
    correct: bool | None = None  # None where it never ran to the end
    faults: tuple[Fault, ...] = ()  # why it is wrong
    worst_error: float | None = None  # the largest error as a share of the tolerance; up to 1 passes
    failure: str | None = None  # why it could not run
    skipped: str | None = None  # why this GPU cannot run it
    timing: Timing | None = None  # first GPU operation to last
    kernel_timing: Timing | None = None  # the sum of its kernels
    # With no profiler. Taken for every variant once any is launch-bound, so that a speedup has one clock.
    untraced_timing: Timing | None = None
    launch_bound: bool = False
    host_timing: Timing | None = None  # until its Python steps had returned
    # Both are None where it was not examined for more than its result.
    warnings: tuple[VariantWarning, ...] | None = None
    checks: tuple[CheckKind, ...] | None = None  # those that ran
    operators: tuple[OperatorTime, ...] | None = None  # only where the variant is a program's step


@dataclass(frozen=True)
class Provenance:
    """How a run was made. It holds no environment, host or process data."""

    created_at: str | None = None  # ISO 8601, UTC
    versions: Mapping[str, str] = field(default_factory=dict)  # harness, driver, nvrtc, nsys, ncu, torch
    cache: CacheMode | None = None
    target_interval: float | None = None  # half-width that sampling aimed for, as a share of the median
    conditions: Conditions | None = None
    gpu_identity: str | None = None  # a digest that tells the card from another of its model
    commit: str | None = None  # ends in "-dirty" where the work tree had changes
    command: tuple[str, ...] = ()  # repeats the run
    files: tuple[str, ...] = ()  # names of imported files
    places: tuple[str, ...] | None = None  # the same, after as much of their folders as tells them apart


@dataclass(frozen=True)
class Run:
    origin: Origin
    device: Device
    kernels: tuple[Kernel, ...] = ()  # in order of first launch
    problem: Problem | None = None
    variants: tuple[VariantRecord, ...] = ()  # in the workload's order
    roofs: Roofs | None = None
    trace: Trace | None = None  # of a workload: one call of each variant, in a range of its name
    sources: Mapping[str, str] = field(default_factory=dict)  # text by file name
    provenance: Provenance = field(default_factory=Provenance)
    notes: tuple[str, ...] = ()  # what a reader must know to trust the numbers
    missing: tuple[Part, ...] = ()  # asked for, and not or not wholly measured; the notes say why
    untraced_step: Timing | None = None  # of a program: its steps in another run, with no profiler

    @property
    def problems(self) -> list[str]:
        """Why each variant that is wrong or failed is so."""
        return [
            f"{variant.name}: {variant.failure or ' '.join(fault.message for fault in variant.faults)}"
            for variant in self.variants
            if variant.correct is False or variant.failure
        ]

    @property
    def has_wrong_variant(self) -> bool:
        return bool(self.problems)

    def with_variants(self, names: Collection[str]) -> "Run":
        """Only these variants, with their kernels and their part of the trace."""
        kept = [index for index, kernel in enumerate(self.kernels) if kernel.variant in names]
        trace = self.trace
        if trace is not None:
            ranges = {index: name for index, name in enumerate(trace.ranges["name"]) if name in names}
            trace = trace.cut(ranges, {(call, old): new for call in ranges for new, old in enumerate(kept)})
        return replace(
            self,
            kernels=tuple(self.kernels[index] for index in kept),
            variants=tuple(variant for variant in self.variants if variant.name in names),
            trace=trace,
        )
