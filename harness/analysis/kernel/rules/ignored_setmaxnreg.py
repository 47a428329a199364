"""A role lacks the registers that setmaxnreg was to give it, so ptxas spills or serialises its products."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel.compiler_warnings import IGNORED, SERIALISED, TITLES, lacks_registers, warning_of
from harness.analysis.kernel.rule import Fix, Rule
from harness.analysis.kernel.rules import local_memory, serialised_wgmma
from harness.analysis.kernel.time_model.launch import ModelledLaunch

CERTAINTY = 0.9  # above that of its effects, since the reason is known
COVERED = (local_memory.RULE.cause, SERIALISED, "awaited-wgmma")


def propose(launch: ModelledLaunch) -> Fix | None:
    warning = warning_of(launch.kernel, IGNORED)
    if not (warning and lacks_registers(launch.kernel)):
        return None
    seen = Evidence(warning.message, 1.0, 0.0, None)
    fix = Fix(launch.usage, CERTAINTY, (seen,), warning.change, covers=COVERED, ends_path=True)
    for effect in (local_memory, serialised_wgmma):
        if part := effect.propose(replace(launch, usage=fix.after)):
            evidence, lines = (*fix.evidence, part.evidence[0]), fix.lines or part.lines
            fix = replace(fix, after=part.after, best=part.best, evidence=evidence, lines=lines)
    return fix


def missing(launch: ModelledLaunch) -> list[str]:
    return local_memory.missing(launch) if warning_of(launch.kernel, IGNORED) else []


RULE = Rule(IGNORED, TITLES[IGNORED], missing, propose)
