"""Threads of a warp ask one bank of shared memory for different words, and are served in turn."""

from collections.abc import Iterator
from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, metric
from harness.analysis.kernel.time_model.edits import rewritten
from harness.analysis.kernel.time_model.groups import InstructionGroup
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit
from harness.analysis.units import figures, percent
from harness.compile.opcodes import WORD_BYTES, AddressSpace
from harness.model.counters import Counters
from harness.model.device import Device
from harness.model.hardware.architectures import VECTOR_BYTES
from harness.model.kernel import Kernel

CERTAINTY = 0.9  # the passes are counted, and padding changes nothing else
MANY_CONFLICTS = 0.3  # of the passes; lost arbitration alone stays well below


def missing(launch: ModelledLaunch) -> list[str]:
    counted = ("shared_load_wavefronts", "shared_load_conflicts", "shared_store_wavefronts")
    return needs.totals(launch, *counted, "shared_store_conflicts") + needs.l1(launch)


def propose(launch: ModelledLaunch) -> Fix | None:
    groups = launch.usage.groups
    worst = max(groups, key=_extra_passes, default=None)
    if worst is None or not _extra_passes(worst):
        return None
    after = rewritten(
        launch, lambda group: replace(group, wavefronts=group.wavefronts - _extra_passes(group))
    )
    kind = "store" if worst.is_store else "load"
    each, ideal = worst.wavefronts / worst.executed, worst.ideal_wavefronts / worst.executed
    extra = sum(map(_extra_passes, groups)) / sum(group.wavefronts for group in groups)
    evidence = (
        Evidence(
            f"The worst shared {kind} takes {figures(each)} passes, where {figures(ideal)} would do.",
            each,
            ideal,
            metric("requested_shared_wavefronts" if launch.per_instruction else f"shared_{kind}_conflicts"),
        ),
        Evidence(
            f"L1 is busy {percent(launch.share(Unit.L1))} of the time, "
            f"and conflicts are {percent(extra)} of its work.",
            extra,
            0.0,
            metric("l1_data_busy"),
        ),
    )
    padding = VECTOR_BYTES if worst.opcode in ("LDSM", "STSM") else max(WORD_BYTES, worst.width_bytes)
    change = (
        f"Pad the tile's rows by {padding} bytes, or XOR the column with the row, so that a warp's {kind}s "
        "fall in different banks. In a flat array, give neighbouring threads neighbouring words."
    )
    return Fix(after, CERTAINTY, evidence, change, blamed_lines(groups, _extra_passes))


def _extra_passes(group: InstructionGroup) -> float:
    if group.space is not AddressSpace.SHARED or group.is_retried or not group.ideal_wavefronts:
        return 0
    return max(0, group.wavefronts - group.ideal_wavefronts)


def symptoms(kernel: Kernel, device: Device) -> Iterator[Evidence]:
    counters = kernel.counters or Counters()
    conflicts = (counters.shared_load_conflicts or 0) + (counters.shared_store_conflicts or 0)
    accesses = (counters.shared_load_wavefronts or 0) + (counters.shared_store_wavefronts or 0)
    passes = counters.shared_wavefronts or accesses
    if MANY_CONFLICTS * passes < conflicts <= passes:
        text = f"{percent(conflicts / passes)} of its shared-memory passes are bank conflicts"
        yield Evidence(text, conflicts / passes, 0.0, metric("shared_load_conflicts"))


RULE = Rule(
    "bank-conflicts",
    "Shared memory has bank conflicts",
    missing,
    propose,
    example="transpose",
    symptoms=symptoms,
)
