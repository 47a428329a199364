"""A kernel's bound, and its causes in order of the gain that can be relied on."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from harness.analysis.findings import Bound, Change, Evidence, Finding, NotEvaluated, Speedup
from harness.analysis.kernel import needs
from harness.analysis.kernel.bound import Bottleneck, bottleneck_of
from harness.analysis.kernel.language import Language, advice, language_of, tuning
from harness.analysis.kernel.rule import Fix, Rule, metric
from harness.analysis.kernel.rules import RULES
from harness.analysis.kernel.time_model.estimate import MODEL_ERROR, estimate, expected_gain
from harness.analysis.kernel.time_model.launch import ModelledLaunch, model_launch
from harness.model.hardware.gpus import complete_device
from harness.model.kernel import Kernel
from harness.model.run import Run

LEAST_EXPECTED = 1.1  # a finding must promise a gain beyond the model's error, and be sure of some
LEAST_GAIN_OF_ITS_OWN = 1.03  # once the first cause is fixed
ASSUMED_CERTAINTY = 0.5  # an even chance, for what no profile shows
LONGEST_PATH = 3  # the errors of the steps multiply
TOTALS_CERTAINTY = 0.85  # totals blur the instructions that a fix would change with those it would not


@dataclass(frozen=True)
class Diagnosis:
    bottleneck: Bottleneck | None  # None without counters
    findings: tuple[Finding, ...]  # best first
    not_evaluated: tuple[NotEvaluated, ...]
    symptoms: tuple[Evidence, ...]  # of the causes that were not evaluated
    collect_command: str | None  # the ncu command that would give those rules their inputs

    @property
    def bound(self) -> Bound:
        return self.bottleneck.bound if self.bottleneck else Bound.UNKNOWN

    def summary(self, *, with_share: bool = True) -> str:
        """What bounds the kernel, or that nothing is left."""
        text = "No counters show what bounds it."
        if self.bottleneck:
            text = self.bottleneck.text(
                found=bool(self.findings), complete=not self.not_evaluated, with_share=with_share
            )
        seen = " and ".join(symptom.text for symptom in self.symptoms)
        return f"{text} At a cost that is not known, {seen}." if seen else text


def diagnose(kernel: Kernel, run: Run) -> Diagnosis:
    launch = model_launch(kernel, run)
    skipped = {rule: missing for rule in RULES if (missing := _missing(rule, launch))}
    device = complete_device(run.device)
    return Diagnosis(
        bottleneck_of(launch) if launch else None,
        tuple(_findings(launch, [rule for rule in RULES if rule not in skipped]) if launch else ()),
        tuple(NotEvaluated(rule.cause, missing) for rule, missing in skipped.items()),
        tuple(symptom for rule in skipped if rule.symptoms for symptom in rule.symptoms(kernel, device)),
        _collect_command(kernel) if skipped and not (launch and needs.lacks_dram_counters(launch)) else None,
    )


def _missing(rule: Rule, launch: ModelledLaunch | None) -> tuple[str, ...]:
    if launch is None:
        return (metric("duration_ns"),)
    return tuple(dict.fromkeys(needs.roofs(launch) + rule.missing(launch)))


@dataclass(frozen=True)
class _Proposal:
    rule: Rule
    fix: Fix
    speedup: Speedup
    reliance: float  # the gain that it is ranked by

    def applied(self, launch: ModelledLaunch) -> ModelledLaunch:
        return replace(launch, usage=self.fix.after, duration_ns=launch.duration_ns / self.speedup.expected)


def _proposals(launch: ModelledLaunch, rules: Iterable[Rule]) -> list[_Proposal]:
    """Those worth making. Waste that was counted comes before a rewrite that is hoped for."""
    found = []
    for rule in rules:
        if fix := rule.propose(launch):
            certainty = fix.certainty * (1 if launch.per_instruction else TOTALS_CERTAINTY)
            speedup = estimate(launch, fix.after, certainty, fix.best, fix.least)
            reliance = speedup.expected ** (certainty * (ASSUMED_CERTAINTY if fix.assumes else 1))
            if speedup.expected >= LEAST_EXPECTED and (
                reliance > MODEL_ERROR or (launch.is_brief and fix.assumes)
            ):
                found.append(_Proposal(rule, fix, speedup, reliance))
    return sorted(found, key=lambda each: -each.reliance)


def _findings(launch: ModelledLaunch, rules: list[Rule]) -> list[Finding]:
    if not (proposals := _proposals(launch, rules)):
        return []
    first, *others = proposals
    fixed, language = first.applied(launch), language_of(launch)
    lasting = [
        each for each in others if each.rule.cause not in first.fix.covers and _outlasts(each.rule, fixed)
    ]
    findings = [_finding(launch, language, each) for each in (first, *lasting)]
    if language is not Language.LIBRARY and len(path := tuple(_path(launch, language, first, rules))) > 1:
        findings[0] = replace(findings[0], path=path)
    return findings


def _finding(launch: ModelledLaunch, language: Language, proposal: _Proposal) -> Finding:
    rule, fix, speedup = proposal.rule, proposal.fix, proposal.speedup
    return Finding(
        rule.cause,
        fix.title or rule.title,
        fix.evidence,
        replace(speedup, low=1.0) if fix.assumes or language is Language.LIBRARY else speedup,
        advice(language, rule.cause, fix),
        fix.lines,
        rule.example if language is Language.CUDA else None,
        tune=tuning(launch, language, rule.cause, fix),
    )


def _outlasts(rule: Rule, fixed: ModelledLaunch) -> bool:
    """A finding that goes away with the first cause was one of its symptoms."""
    fix = rule.propose(fixed)
    return fix is not None and expected_gain(fixed, fix.after) >= LEAST_GAIN_OF_ITS_OWN


def _path(
    launch: ModelledLaunch, language: Language, first: _Proposal, rules: list[Rule]
) -> Iterator[Change]:
    """Each change is the best one for the kernel that the model makes of those before it."""
    start_ns, gain = launch.timed_ns, 1.0
    step: _Proposal | None = first
    for _ in range(LONGEST_PATH):
        if step is None:
            return
        gain *= step.speedup.expected
        yield Change(step.rule.cause, advice(language, step.rule.cause, step.fix), gain, start_ns / gain)
        if step.fix.ends_path:
            return
        done = (step.rule.cause, *step.fix.covers)
        launch, rules = step.applied(launch), [rule for rule in rules if rule.cause not in done]
        step = next((each for each in _proposals(launch, rules) if not each.fix.assumes), None)


def _collect_command(kernel: Kernel) -> str:
    if kernel.name.isidentifier():
        chosen = ["-k", kernel.name, "-c", "1"]
    elif kernel.symbol:
        chosen = ["--kernel-name-base", "mangled", "-k", kernel.symbol, "-c", "1"]
    else:
        chosen = []
    options = ["--set", "full", "--import-source", "yes", "--clock-control", "none", *chosen, "-o", "full"]
    return shlex.join(["ncu", *options, "YOUR_PROGRAM"])
