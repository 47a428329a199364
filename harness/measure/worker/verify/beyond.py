"""Tries correct variants on other sizes and values, once their times are taken and nothing can spoil those.

A failure here is a warning, unless the workload requires that size or names that domain.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.errors import InputError
from harness.measure.variant_failures import FailureKind, failure_kind, variant_failure
from harness.measure.worker import driver
from harness.measure.worker.bench import Bench
from harness.measure.worker.protocol import Ventured
from harness.measure.worker.verify.accuracy import nudged, working_type
from harness.measure.worker.verify.calling import Examinee
from harness.measure.worker.verify.cases import Case, Cases, Tensors, cases_of
from harness.measure.worker.verify.comparing import ACCUMULATING
from harness.measure.worker.verify.values import EXTREMES, Extreme, changed_to, gross_error
from harness.measure.worker.verify.verification import Verifier
from harness.measure.worker.visibility import seeing
from harness.model.dtypes import DType
from harness.model.verdict import CheckKind, Fault, FaultKind, Scrutiny, WarningKind
from harness.workload.variants import Tolerance

NAN_WORD = 0xFFFFFFFF  # in every floating-point type
# What a quick run spends on other values for one problem, and on other sizes for one variant.
QUICK_SECONDS = 0.3
CHECKED_BYTES_PER_SECOND = 1e11  # loading and comparing take some twenty passes
# A variant whose first call took this long compiles or tunes itself, and would again at each size.
SLOW_START_SECONDS = 5.0
# NaN can keep a loop from ending. A call is given this long, and this many times what it took before.
PATIENCE_SECONDS, PATIENCE_FACTOR = 10, 100
# Of nudges that must all fail to explain an error. One alone can cancel at the few elements that are sensitive.
DRAWS = 4
WARNINGS = {
    CheckKind.OTHER_SIZES: WarningKind.OTHER_SIZE,
    CheckKind.OTHER_VALUES: WarningKind.OTHER_VALUES,
    CheckKind.SHARED_MEMORY: WarningKind.SHARED_MEMORY,
}


def look_beyond(verifier: Verifier, fill_shared_memory: Callable[[int], None]) -> None:
    examinees, beyond = verifier.right, _Beyond(verifier)
    if verifier.bench.job.scrutiny is not Scrutiny.DECLARED:
        for examinee in examinees:
            if verifier.thorough or min(examinee.call_seconds) < QUICK_SECONDS:
                beyond.with_shared_memory(examinee, fill_shared_memory)
    smaller: dict[str, Examinee] = {}
    for size in dict.fromkeys(size for each in examinees for size in each.variant.entry.other_sizes):
        smaller = beyond.at_size(size, examinees) | smaller
    if verifier.bench.job.scrutiny is not Scrutiny.DECLARED:
        groups: dict[tuple[Cases, frozenset[str]], list[tuple[Examinee, Examinee]]] = {}
        for examinee in examinees:
            as_timed = verifier.thorough or examinee.cases.workload.is_light
            tried = examinee if as_timed else smaller.get(examinee.variant.label, examinee)
            # A library is not worth a large size's references of its own.
            if as_timed or not (smaller and tried is examinee and examinee.variant.definition.library):
                groups.setdefault((tried.cases, examinee.kept), []).append((examinee, tried))
        for (cases, kept), pairs in groups.items():
            beyond.on_extremes(cases, kept, pairs)
    for examinee in examinees:
        examinee.checks -= {check for label, check in beyond.unfinished if label == examinee.variant.label}
        verifier.bench.channel.send(examinee.verified)


class _Beyond:
    def __init__(self, verifier: Verifier) -> None:
        self._verifier, self._bench, self._job = verifier, verifier.bench, verifier.bench.job
        self.unfinished: set[tuple[str, CheckKind]] = set()  # by label
        self._spent: dict[str, float] = {}

    def with_shared_memory(self, examinee: Examinee, fill: Callable[[int], None]) -> None:
        def work() -> str | None:
            declared = examinee.cases.declared
            examinee.load(declared)
            fill(NAN_WORD)
            returned = examinee.variant()
            driver.synchronize()
            fill(0)
            found = examinee.errors(declared, examinee.outputs(returned))
            return found.faults[0].message.removesuffix(ACCUMULATING) if found.is_far_off else None

        self._try(
            examinee,
            examinee,
            CheckKind.SHARED_MEMORY,
            "where an earlier kernel left NaN in shared memory",
            work,
        )

    def at_size(self, size: str, examinees: Sequence[Examinee]) -> dict[str, Examinee]:
        """Gives those that are right there."""
        required = size in examinees[0].cases.workload.required_sizes
        chosen = {
            each.variant.label: each
            for each in examinees
            if size in each.variant.entry.other_sizes and (required or self._affords_a_size(each))
        }
        entries = tuple(
            replace(entry, size=size, launches=entry.other_sizes[size])
            for entry in (each.variant.entry for each in chosen.values())
        )
        sized: list[Examinee] = []

        def prepare() -> None:
            with seeing(None):
                variants = Bench(replace(self._job, entries=entries), self._bench.channel).variants
            cases = cases_of(variants, self._verifier.state)
            sized.extend(Examinee(variant, cases[variant.label], self._bench.channel) for variant in variants)

        refusal = self._prepared(list(chosen.values()), CheckKind.OTHER_SIZES, prepare) if chosen else None
        if refusal and required:
            raise InputError(f"The required size {size} cannot be verified. {refusal}")
        right = {}
        for tried in sized:
            label, work = tried.variant.label, functools.partial(_at_its_size, tried)
            if self._try(
                chosen[label], tried, CheckKind.OTHER_SIZES, f"at the size {size}", work, required=required
            ):
                right[label] = tried
            self._spent[label] = self._spent.get(label, 0) + sum(tried.call_seconds)
        return right

    def on_extremes(
        self, cases: Cases, kept: frozenset[str], pairs: Sequence[tuple[Examinee, Examinee]]
    ) -> None:
        """Each pair is a variant as it was timed, and at the size of `cases`."""
        needed = self._verifier.thorough or any(tensor.domain for tensor in cases.workload.tensors.values())
        seconds = cases.reference_seconds + sum(min(tried.call_seconds) for _, tried in pairs)
        seconds += len(pairs) * cases.size_bytes / CHECKED_BYTES_PER_SECOND
        if not (needed or cases.workload.is_light or len(EXTREMES) * seconds < QUICK_SECONDS):
            return
        for extreme in EXTREMES:
            self._on_extreme(extreme, cases, kept, pairs)
            if not needed and cases.reference_seconds > QUICK_SECONDS:
                self.unfinished |= {(each.variant.label, CheckKind.OTHER_VALUES) for each, _ in pairs}
                return

    def _on_extreme(
        self, extreme: Extreme, cases: Cases, kept: frozenset[str], pairs: Sequence[tuple[Examinee, Examinee]]
    ) -> None:
        made: list[Case] = []

        def prepare() -> None:
            with cases.state.original():
                changed = changed_to(extreme, cases, kept)
            made.extend([cases.case(changed)] if changed else [])

        @functools.cache
        def moved(dtypes: tuple[DType, ...], seed: int) -> Tensors:
            values = zip(cases.values(made[0].changed).items(), dtypes, strict=True)
            return cases.reference({name: nudged(each, dtype, seed) for (name, each), dtype in values})

        def work(tried: Examinee) -> str | None:
            outputs = tried.call(made[0])
            if not tried.errors(made[0], outputs).faults:
                return None
            errors = list(itertools.takewhile(bool, (gross(tried, outputs, seed) for seed in range(DRAWS))))
            return errors[0] if len(errors) == DRAWS else None

        def gross(tried: Examinee, outputs: Tensors, seed: int) -> str | None:
            dtypes = tuple(
                working_type(tried, cases.workload.tensors[name].dtype) for name in cases.values({})
            )
            try:
                others = moved(dtypes, seed)
            except InputError:  # so near the edge of what it defines, the reference vouches for nothing
                self.unfinished.add((tried.variant.label, CheckKind.OTHER_VALUES))
                return None
            with cases.state.original(), made[0].expected.opened() as expected:
                errors: list[str | None] = [fault.message for fault in tried.strays(made[0])]
                for name, actual in outputs.items():
                    tolerance = tried.variant.loaded.workload.tolerance_of(name, tried.variant.definition)
                    # An exact tolerance is a promise about the declared values alone.
                    least = cases.workload.outputs[name].dtype.tolerance
                    tolerance = Tolerance(max(tolerance.relative, least), max(tolerance.absolute, least))
                    errors.append(gross_error(name, actual, expected[name], others[name], tolerance, extreme))
            return next(filter(None, errors), None)

        self._prepared([examinee for examinee, _ in pairs], CheckKind.OTHER_VALUES, prepare)
        for examinee, tried in pairs if made else ():
            required = all(cases.workload.tensors[name].domain for name in made[0].changed)
            # One that reads what others left in shared memory would fail for that, whatever the values.
            if examinee.faults or (
                {extreme.kind, WarningKind.SHARED_MEMORY} & set(examinee.warnings) and not required
            ):
                continue
            where = f"on {extreme.name} in {', '.join(made[0].changed)}"
            where += f", at the size {cases.loaded.problem.size}" * (tried is not examinee)
            limit = PATIENCE_SECONDS + PATIENCE_FACTOR * min(tried.call_seconds)
            self._try(
                examinee,
                tried,
                CheckKind.OTHER_VALUES,
                where,
                functools.partial(work, tried),
                kind=extreme.kind,
                required=required,
                limit_seconds=min(limit, self._job.timeout_seconds),
            )

    def _affords_a_size(self, examinee: Examinee) -> bool:
        quick = examinee.call_seconds[0] < SLOW_START_SECONDS and not examinee.variant.definition.library
        return self._verifier.thorough or (
            quick and self._spent.get(examinee.variant.label, 0) < QUICK_SECONDS
        )

    def _prepared(
        self, examinees: Sequence[Examinee], check: CheckKind, prepare: Callable[[], None]
    ) -> str | None:
        """Gives why the reference refused, if it did. There is then nothing to hold a variant to."""
        if fatal := [each for each in self._job.fatal if each.label is None and each.check is check]:
            return fatal[0].ending
        refusal = self._bench.venture(examinees[0].variant, Ventured(check, None, "the reference"), prepare)
        if refusal and failure_kind(refusal) is FailureKind.OUT_OF_MEMORY:
            self.unfinished |= {(each.variant.label, check) for each in examinees}
        return refusal

    def _try(
        self,
        examinee: Examinee,
        tried: Examinee,
        check: CheckKind,
        where: str,
        work: Callable[[], str | None],
        *,
        kind: WarningKind | None = None,
        required: bool = False,
        limit_seconds: float | None = None,
    ) -> bool:
        """`work` says what is wrong, if anything. Gives whether all was well."""
        label, said, out_of_memory = examinee.variant.label, list[str | None](), False
        fatal = [each for each in self._job.fatal if each.label == label and each.check is check]
        if fatal and fatal[0].where != where:
            return False  # one lost worker for each check is enough
        if fatal:
            problem: str | None = fatal[0].ending
        elif error := self._bench.venture(
            tried.variant, Ventured(check, label, where), lambda: said.append(work()), limit_seconds
        ):
            out_of_memory = failure_kind(error) is FailureKind.OUT_OF_MEMORY
            problem = variant_failure(error, "", [str(tried.variant.loaded.folder)])
        else:
            problem = said[0]
        if out_of_memory:
            self.unfinished.add((label, check))
            return False
        examinee.checks.add(check)
        if problem and required:
            message = f"It must be right {where}, and is not: {problem}"
            examinee.faults += (Fault(FaultKind.MISMATCH, "", (), 1, message),)
        elif problem:
            examinee.warn(kind or WARNINGS[check], f"It fails {where}: {problem}")
        return not problem


def _at_its_size(tried: Examinee) -> str | None:
    found = tried.attempt(tried.cases.declared)
    return found.faults[0].message if found.is_far_off else None
