"""The ways in which a result can be wrong, or suspect."""

from dataclasses import dataclass
from enum import StrEnum

from harness.model.kernel import SourceLine


class FaultKind(StrEnum):
    UNWRITTEN = "unwritten"
    NAN = "nan"
    ZERO = "zero"
    MISMATCH = "mismatch"
    OUT_OF_BOUNDS = "out-of-bounds"
    CHANGED_INPUT = "changed-input"
    STALE = "stale"  # it depends on an earlier call, or on what the output held
    MEMCHECK = "memcheck"
    RACECHECK = "racecheck"


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    tensor: str
    index: tuple[int, ...]  # the first bad element; out of bounds, its offset in elements from the start
    count: int
    message: str
    lines: tuple[SourceLine, ...] | None = None  # the sanitizer's, which knows no tensor or index


IF_CONSTANT = " If an input never changes in real use, declare that with Input(..., constant=True)."


class WarningKind(StrEnum):
    KEPT_INPUT = "kept-input"
    REUSED_WORK = "reused-work"
    OTHER_SEED = "other-seed"
    OTHER_VALUES = "other-values"
    NON_FINITE = "non-finite"
    OTHER_SIZE = "other-size"
    LOW_PRECISION = "low-precision"
    UNREPEATABLE = "unrepeatable"
    LOOSE_TOLERANCE = "loose-tolerance"
    GLOBAL_STATE = "global-state"
    UNJOINED_STREAM = "unjoined-stream"
    SHARED_MEMORY = "uninitialised-shared-memory"
    HOST_WORK = "host-work"
    PAST_THE_ROOF = "past-the-roof"


@dataclass(frozen=True)
class VariantWarning:
    """What is suspect in a variant that is correct on the declared inputs."""

    kind: WarningKind
    message: str


class CheckKind(StrEnum):
    """The checks that a variant can go without."""

    CHANGED_INPUTS = "changed-inputs"
    TIMED_CALLS = "timed-calls"
    OTHER_VALUES = "other-values"
    OTHER_SIZES = "other-sizes"
    SHARED_MEMORY = "shared-memory"


class Scrutiny(StrEnum):
    """How far the checks go beyond the declared inputs."""

    DECLARED = "declared"  # other seeds alone
    QUICK = "quick"  # also the other values and sizes that cost little
    THOROUGH = "thorough"  # all of them
