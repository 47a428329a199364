"""Holds each variant to the reference: before it is timed, while it is, and afterwards."""

import contextlib
import random
import sys
from collections.abc import Callable
from dataclasses import replace

import torch

from harness.errors import InputError
from harness.measure.worker import driver
from harness.measure.worker.bench import Bench, LoadedVariant, TimedCall
from harness.measure.worker.protocol import Started
from harness.measure.worker.verify.accuracy import may_hide_changes, suspicions, with_doubt
from harness.measure.worker.verify.calling import Examinee
from harness.measure.worker.verify.cases import Case, Cases, cases_of
from harness.measure.worker.verify.comparing import OutputErrors
from harness.measure.worker.verify.process_state import ProcessState
from harness.measure.worker.verify.repeats import Repeats
from harness.measure.worker.verify.streams import joins_its_streams
from harness.measure.worker.visibility import seeing
from harness.model.verdict import IF_CONSTANT, CheckKind, FaultKind, Scrutiny, WarningKind

# Timing such a variant could spoil the others' data.
UNSAFE = (FaultKind.OUT_OF_BOUNDS, FaultKind.CHANGED_INPUT)
# Of the GPU's free memory, for one more case. The variants need the rest.
MEMORY_SHARE = 1 / 3
QUICK_REFERENCE_SECONDS = 0.1  # a slower one runs as seldom as it can


class Verifier:
    """Making one fills the buffers and runs the reference. `state` is from before the workload was loaded."""

    def __init__(self, bench: Bench, state: ProcessState) -> None:
        self.bench, self.state, self._chance = bench, state, random.Random()
        self.thorough = bench.job.scrutiny is Scrutiny.THOROUGH
        bench.channel.send(Started("making the inputs and the reference"))
        on_loading = ", ".join(state.loaded())
        cases = cases_of(bench.variants, state)
        self._others = {each: self._other_cases(each) for each in dict.fromkeys(cases.values())}
        self._examinees = {
            variant: Examinee(variant, cases[variant.label], bench.channel) for variant in bench.variants
        }
        for variant, examinee in self._examinees.items():
            if on_loading and variant.definition.functions:
                examinee.warn(
                    WarningKind.GLOBAL_STATE, f"Loading the workload changed {on_loading} for all code."
                )
        driver.synchronize()

    @property
    def right(self) -> list[Examinee]:
        return [each for each in map(self._examinees.__getitem__, self.bench.variants) if not each.faults]

    def before_timing(self) -> None:
        self._each(self._examine)

    def check_timed(
        self, variant: LoadedVariant, call: Callable[[Callable[[], None] | None], TimedCall]
    ) -> TimedCall:
        """Makes a timed call on other inputs. `call` runs what it is given just before it settles the cache."""
        examinee = self._examinees[variant]
        if examinee.faults:
            return call(None)
        case, used = (
            self._chance.choice(examinee.passed or [examinee.cases.declared]),
            self._chance.random() < 0.5,
        )
        timed = call(lambda: examinee.load(case, used=used))
        self._judge(
            examinee, "In a timed call", examinee.errors(case, examinee.outputs(timed.returned), used=used)
        )
        examinee.checks.add(CheckKind.TIMED_CALLS)
        examinee.load(examinee.cases.declared)
        return timed

    def after_timing(self) -> None:
        """Whatever a variant has stopped doing by now, it has stopped doing here too."""

        def again(examinee: Examinee) -> None:
            cases = examinee.passed or [examinee.cases.declared]
            for case in cases if self.thorough else cases[-1:]:
                self._judge(examinee, "After the timed calls", examinee.attempt(case, used=True))

        # Which variant made a change during the timing is not known.
        during = self.state.changes()
        for examinee in self.right:
            if examinee.variant.definition.functions and during:
                examinee.warn(WarningKind.GLOBAL_STATE, f"It or another variant changed {', '.join(during)}.")
        self._each(again)
        # What follows needs the memory.
        self._others.clear()
        for examinee in self._examinees.values():
            examinee.passed = []
            examinee.cases.release()

    def _each(self, check: Callable[[Examinee], None]) -> None:
        for examinee in self.right:
            with self.bench.running(examinee.variant, "verifying"):
                self.state.changes()
                check(examinee)
                if changes := ", ".join(self.state.changes()):
                    examinee.warn(
                        WarningKind.GLOBAL_STATE, f"It changed {changes} for all code, and left it so."
                    )
                self._report(examinee)
        for buffer in self.bench.pool.values():
            buffer.restore()

    def _report(self, examinee: Examinee) -> None:
        self.bench.channel.send(examinee.verified)
        if any(fault.kind in UNSAFE for fault in examinee.faults):
            self.bench.drop(examinee.variant)

    def _other_cases(self, cases: Cases, kept: frozenset[str] = frozenset()) -> list[Case]:
        """A few elements changed, and then all. There are none where they cannot be made."""
        found: list[Case] = []
        with contextlib.suppress(InputError, torch.OutOfMemoryError):
            if _has_room(cases) and (names := cases.changing - kept):
                found.append(cases.reseeded(names))
                if _has_room(cases) and (self.thorough or cases.reference_seconds < QUICK_REFERENCE_SECONDS):
                    found[:0] = filter(None, [cases.touched(names, any_fill=self.thorough)])
        return found

    def _examine(self, examinee: Examinee) -> None:
        repeats = Repeats(examinee)
        if not self._on_declared_inputs(examinee, repeats):
            return
        others = self._others[examinee.cases]
        examinee.checks |= {CheckKind.CHANGED_INPUTS} if others else set()
        for case in others or [examinee.cases.declared]:
            with repeats.noting(repeats.new):
                found = examinee.attempt(case, used=True)
            if found.is_far_off:
                self._explain(examinee, case, found)
                break
            self._judge(examinee, "On other inputs", found)
        else:
            examinee.passed = others
            if others:
                repeats.conclude()
        if examinee.variant.definition.functions and not examinee.faults and not joins_its_streams(examinee):
            self._judge(examinee, "In a later call", examinee.attempt(examinee.last_passed))
            examinee.warn(
                WarningKind.UNJOINED_STREAM,
                "Its result is right only if the whole GPU is waited for. Its work on another stream or thread "
                "must wait for the caller's stream, and that stream for it.",
            )

    def _on_declared_inputs(self, examinee: Examinee, repeats: Repeats) -> bool:
        """Twice, which shows state that it keeps from one call to the next."""
        declared, earlier, errors = examinee.cases.declared, {}, []
        for first in (True, False):
            with contextlib.nullcontext() if first else repeats.noting(repeats.repeated):
                outputs = examinee.call(declared)
            found = examinee.errors(declared, outputs)
            errors.append(found.worst_error)
            examinee.faults = found.faults
            examinee.worst_error = None if None in errors else max(error or 0.0 for error in errors)
            if found.faults:
                if self.thorough:
                    examinee.faults = (with_doubt(examinee, found.faults[0]), *found.faults[1:])
                return False
            if first and may_hide_changes(examinee):
                earlier = {name: value.clone() for name, value in outputs.items()}
        with self.state.original():
            for warning in suspicions(examinee, outputs, earlier):
                examinee.warn(*warning)
        return True

    def _judge(self, examinee: Examinee, when: str, found: OutputErrors) -> None:
        if examinee.faults:
            return
        if found.is_far_off:
            examinee.reject(when, found)
            self._report(examinee)
        elif found.faults:
            examinee.warn(
                WarningKind.OTHER_SEED, f"{when} it just misses the tolerance: {found.faults[0].message}"
            )

    def _explain(self, examinee: Examinee, case: Case, found: OutputErrors) -> None:
        """It was right on the declared inputs, and then not on `case`. Is that the values' doing, or its past's?"""
        cases = examinee.cases
        if (again := examinee.attempt(cases.declared)).is_far_off:
            return examinee.reject("In a later call", again)
        outputs = examinee.call(case)
        if not examinee.errors(case, outputs).is_far_off:
            return _stale(
                examinee,
                "It depends on what its output held, or on luck. With an earlier result there",
                found,
            )
        unmoved = not examinee.errors(replace(case, expected=cases.declared.expected), outputs).is_far_off
        if not unmoved and not _right_at_first(examinee, case):
            return examinee.warn(
                WarningKind.OTHER_SEED, f"It is wrong with another seed: {found.faults[0].message}"
            )
        changing = cases.changing
        groups = [group & changing for group in cases.workload.input_groups() if group & changing]
        followed = frozenset().union(
            *(group for group in groups if len(groups) > 1 and _follows(examinee, group))
        )
        examinee.kept = changing - followed
        examinee.passed = self._other_cases(cases, examinee.kept)
        # One that answers on the host is there to time the copies, and starts from its own copy of the inputs.
        if not (followed or examinee.returns_to_host) or any(
            examinee.attempt(each, used=True).is_far_off for each in examinee.passed
        ):
            return _stale(
                examinee, "It answers from an earlier call. With the inputs changed in place", found
            )
        return examinee.warn(
            WarningKind.KEPT_INPUT,
            f"It keeps {', '.join(sorted(examinee.kept))} from its first call, and misses later changes."
            + IF_CONSTANT,
        )


def _has_room(cases: Cases) -> bool:
    free_bytes = sys.maxsize
    if cases.device.type == "cuda":
        free_bytes = (
            torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        )
    return cases.size_bytes < MEMORY_SHARE * free_bytes


def _stale(examinee: Examinee, when: str, found: OutputErrors) -> None:
    faults = (
        fault if fault.kind in UNSAFE else replace(fault, kind=FaultKind.STALE) for fault in found.faults
    )
    examinee.reject(when, replace(found, faults=tuple(faults)))


def _right_at_first(examinee: Examinee, case: Case) -> bool:
    """Whether it gets `case` right when that is the first thing that it sees."""
    try:
        twin = Examinee(examinee.variant.anew(), examinee.cases, examinee.channel)
    except InputError:
        return True  # it loads only once, so it has state beyond its own modules
    with seeing(twin.variant.loaded):
        twin.load(twin.cases.declared)
        return not twin.attempt(case).is_far_off


def _follows(examinee: Examinee, names: frozenset[str]) -> bool:
    """Whether its result moves as the reference's does when only these inputs change."""
    case = examinee.cases.reseeded(names)
    outputs = examinee.call(case)
    unmoved = replace(case, expected=examinee.cases.declared.expected)
    return not examinee.errors(case, outputs).is_far_off and examinee.errors(unmoved, outputs).is_far_off
