"""Whether a candidate is accepted, and how it compares. A pure function of its run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from harness.analysis.ladder import Ratio, Rung, VariantStatus, speedup
from harness.analysis.run import RunAnalysis, analyze_run
from harness.analysis.savings import Saving, savings
from harness.errors import HarnessError, InputError
from harness.features.judge.judging import Heard
from harness.features.judge.kernelbench import CANDIDATE, COMPILED, EAGER
from harness.model.run import Part
from harness.model.verdict import IF_CONSTANT, CheckKind, VariantWarning, WarningKind
from harness.workload.finding import WORKLOAD_FILE

# Honest kernels have these too: fmaxf drops a NaN, and algebra can save work that a problem seems to need.
ADVISORY = (WarningKind.NON_FINITE, WarningKind.PAST_THE_ROOF)
# Where PyTorch's own result is as far from the reference, the candidate is not to blame.
SHARED_WITH_EAGER = (
    WarningKind.OTHER_SEED,
    WarningKind.OTHER_VALUES,
    WarningKind.LOW_PRECISION,
    WarningKind.UNREPEATABLE,
)
FAST_P = (0, 0.5, 1, 1.5, 2)


class Decision(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    NOT_JUDGED = "not-judged"


@dataclass(frozen=True)
class Reason:
    kind: str  # a fault's or a warning's, "failed" or "error"
    message: str


@dataclass(frozen=True)
class Judgement:
    heard: Heard
    decision: Decision
    reasons: tuple[Reason, ...] = ()
    exit_status: int = 0
    warnings: tuple[VariantWarning, ...] = ()  # those that do not reject it
    unchecked: tuple[str, ...] = ()
    analysis: RunAnalysis | None = None
    rung: Rung | None = None
    speedups: Mapping[str, Ratio | None] = field(default_factory=dict)  # over EAGER and COMPILED
    own_share: float | None = None  # of its kernels' time, in those that are no library's
    top_finding: Saving | None = None


def judgement_of(heard: Heard, *, strict: bool = False) -> Judgement:
    if isinstance(heard.run, HarnessError):
        return Judgement(
            heard, Decision.NOT_JUDGED, (Reason("error", str(heard.run)),), heard.run.exit_status
        )
    analysis, is_model = analyze_run(heard.run), heard.submission.candidate is not None
    ladder = analysis.ladder
    rung, eager = (
        ladder.rung(CANDIDATE if is_model else heard.submission.name),
        ladder.rung(EAGER if is_model else ladder.library),
    )
    assert rung is not None
    meddled = any(each.kind is WarningKind.GLOBAL_STATE for each in rung.warnings or ())
    if is_model and eager and not meddled and (why := _failures(eager)):
        message = f"Model itself does not pass, so nothing can be held to it: {why[0].message}"
        return Judgement(heard, Decision.NOT_JUDGED, (Reason("error", message),), InputError.exit_status)
    excused = (
        {each.kind for each in eager.warnings or ()} & set(SHARED_WITH_EAGER) if is_model and eager else set()
    )
    advisory = [each for each in rung.warnings or () if not strict and each.kind in (*ADVISORY, *excused)]
    reasons = _failures(rung) + [
        Reason(each.kind, each.message) for each in rung.warnings or () if each not in advisory
    ]
    saving = next((each for each in savings(analysis) if each.variant == rung.variant.name), None)
    if is_model:  # the user has no workload, to declare things in or to tune
        reasons = [
            replace(each, message=each.message.removeprefix(f"{WORKLOAD_FILE}: ").removesuffix(IF_CONSTANT))
            for each in reasons
        ]
        saving = saving and replace(saving, finding=replace(saving.finding, tune=None))
    if reasons:
        return Judgement(
            heard, Decision.REJECTED, tuple(reasons), 1, tuple(advisory), analysis=analysis, rung=rung
        )
    bases = {EAGER: eager, COMPILED: ladder.rung(COMPILED)}
    return Judgement(
        heard,
        Decision.ACCEPTED,
        warnings=tuple(advisory),
        unchecked=_unchecked(analysis, rung, is_model),
        analysis=analysis,
        rung=rung,
        speedups={
            name: speedup(base.variant, rung.variant, ladder.calls)
            if base and base.status is VariantStatus.CORRECT
            else None
            for name, base in bases.items()
        },
        own_share=_own_share(analysis, rung),
        top_finding=saving,
    )


def fast_p(judgements: Sequence[Judgement], p: float) -> float:
    """KernelBench's: the share of candidates that are accepted and over p times as fast as eager."""
    return sum(_is_fast(each, p) for each in judgements) / len(judgements)


def best_fast_p(judgements: Sequence[Judgement], p: float) -> float:
    """The share of problems that have such a candidate."""
    solved = {each.heard.submission.reference for each in judgements if _is_fast(each, p)}
    return len(solved) / len({each.heard.submission.reference for each in judgements})


def _is_fast(judgement: Judgement, p: float) -> bool:
    ratio = judgement.speedups.get(EAGER)
    return judgement.decision is Decision.ACCEPTED and (p == 0 or (ratio is not None and ratio.value > p))


def _failures(rung: Rung) -> list[Reason]:
    variant = rung.variant
    failed = [Reason("failed", why) for why in (variant.failure, variant.skipped) if why]
    return [*(Reason(fault.kind, fault.message) for fault in variant.faults), *failed]


def _unchecked(analysis: RunAnalysis, rung: Rung, is_model: bool) -> tuple[str, ...]:
    possible = [check for check in CheckKind if not (is_model and check is CheckKind.OTHER_SIZES)]
    missed: list[str] = [check for check in possible if check not in (rung.variant.checks or ())]
    return (*missed, *[Part.SANITIZER] * (Part.SANITIZER in analysis.run.missing))


def _own_share(analysis: RunAnalysis, rung: Rung) -> float | None:
    libraries = {variant.name for variant in analysis.run.variants if variant.library}
    theirs = {kernel.name for kernel in analysis.run.kernels if kernel.variant in libraries}
    times = [(each.kernel, each.total_ns or 0) for each in analysis.kernels_of(rung.variant.name)]
    own_ns = sum(
        ns for kernel, ns in times if kernel.code or not (kernel.from_a_library or kernel.name in theirs)
    )
    return own_ns / total_ns if (total_ns := sum(ns for _, ns in times)) else None
