"""Arithmetic runs in double precision, often through a literal or a function that was meant to be float."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, counted_by, metric
from harness.analysis.kernel.time_model.edits import rewritten, with_busy
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, executed, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit
from harness.analysis.units import number, percent
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.device import Precision
from harness.model.hardware.architectures import LEAST_FP32_OPERATIONS_PER_CLOCK, WARP_SIZE

DOUBLE_BYTES = 8
MOVES = ("MOV", "UMOV", "CS2R", "IMAD.MOV")
MOST_MOVES_SAVED = 0.8  # a 64-bit constant takes two moves, and a 32-bit one is an immediate
LIBRARY_TERMS_LEFT = 0.5  # a float routine's polynomial is about half as long
ACCIDENT_CERTAINTY, DATA_CERTAINTY = 0.8, 0.5  # data that is double may need its precision


def missing(launch: ModelledLaunch) -> list[str]:
    pipes = needs.counters(launch, "fp64_busy", "xu_busy")
    return pipes + needs.totals(launch, "instructions") + needs.grid(launch)


def propose(launch: ModelledLaunch) -> Fix | None:
    groups = launch.usage.groups
    doubles = executed(group for group in groups if group.opcode in opcodes.FP64_PIPE)
    if not doubles or launch.declared_precision in (Precision.FP64, Precision.TENSOR_FP64):
        return None
    moves = executed(group for group in groups if group.mnemonic.startswith(MOVES))
    moves_left = 1 - min(MOST_MOVES_SAVED, ratio(2 * doubles, moves))
    library = {group.line for group in groups if Trait.FP64_LIBRARY in group.traits}

    def in_float(group: InstructionGroup) -> InstructionGroup:
        if group.opcode in opcodes.FP64_PIPE:
            return replace(group.scaled(LIBRARY_TERMS_LEFT if group.line in library else 1), mnemonic="FFMA")
        if group.is_double:
            return group.scaled(0) if group.opcode == "F2F" else replace(group, mnemonic=group.opcode)
        return group.scaled(moves_left) if group.mnemonic.startswith(MOVES) else group

    after = rewritten(launch, in_float)
    hardware = launch.hardware
    per_cycle = (
        (hardware.operations_per_cycle(Precision.FP32) or LEAST_FP32_OPERATIONS_PER_CLOCK) / 2 / WARP_SIZE
    )
    added_ns = hardware.spread_ns(doubles, per_cycle)
    fma_ns = min(launch.usage.busy_ns.get(Unit.FMA, 0) + added_ns, after.busy_ns.get(Unit.ISSUE, 0))
    after = with_busy(after, Unit.FMA, max(fma_ns, after.busy_ns.get(Unit.FMA, 0)))

    busy = launch.share(Unit.FP64)
    text = f"{number(round(doubles))} FP64 instructions keep their pipe {percent(busy)} busy."
    evidence = [Evidence(text, busy, 0.0, metric("fp64_busy"))]
    conversions = executed(group for group in groups if group.is_double and group.opcode in ("F2F", "I2F"))
    if conversions:
        text = f"{number(round(conversions))} more convert to and from FP64"
        if launch.share(Unit.XU) > busy:
            text += f", on a pipe that is {percent(launch.share(Unit.XU))} busy"
        evidence.append(Evidence(f"{text}.", conversions, 0.0, counted_by(launch, "xu_busy")))
    accidental = not _has_double_data(groups)
    if accidental:
        change = (
            "The data is not double, so the arithmetic need not be. Write literals as 0.5f, call sqrtf and "
            "expf on float arguments, and declare the temporaries float."
        )
    else:
        change = (
            "The data is double. If 7 digits are enough, compute in float, and keep FP64 for the final sums."
        )
    lines = blamed_lines(groups, lambda group: group.executed * group.is_double)
    return Fix(after, ACCIDENT_CERTAINTY if accidental else DATA_CERTAINTY, tuple(evidence), change, lines)


def _has_double_data(groups: tuple[InstructionGroup, ...]) -> bool:
    """Such a kernel converts its indices too, but nothing from or to float."""
    wide = any(group.space is AddressSpace.GLOBAL and group.width_bytes >= DOUBLE_BYTES for group in groups)
    return wide and not any(group.is_double and group.opcode == "F2F" for group in groups)


RULE = Rule("fp64", "Arithmetic runs in double precision", missing, propose, example="gaussians")
