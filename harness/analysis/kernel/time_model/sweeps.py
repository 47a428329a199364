"""How often a load goes over the same addresses.

An address that does not depend on a block index is the same in all the blocks along that axis, and one that
does not depend on a loop is the same in all its rounds. Whatever is in doubt counts as a dependence.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from harness.analysis.kernel.time_model import flow
from harness.analysis.kernel.time_model.flow import ExecutedInstruction
from harness.compile import opcodes
from harness.model.hardware.architectures import WARP_SIZE

VALUE = re.compile(r"\bU?[RP]\d+")
GUARD = re.compile(r"\s*@!?(U?P\d+)")
PREDICATE = re.compile(r"U?P(\d+|T)")
AXES = ("SR_CTAID.X", "SR_CTAID.Y", "SR_CTAID.Z")
UNFOLLOWED = ("CALL", "BRX", "JMX", "JMP")
PASSES = 3  # over the code, for what a loop carries to reach its start and the loop around it
RARE = 0.05  # a guard that turns away fewer of the threads is a bounds check

Source = str | range  # a block index, or a loop by its offsets
Sources = frozenset[Source]


def sweeps(rows: Sequence[ExecutedInstruction], grid: Sequence[int]) -> dict[int, float]:
    """By the offset of each global load."""
    repeats: dict[Source, float] = {axis: size for axis, size in zip(AXES, grid, strict=False) if size > 1}
    loads = [row.counts.offset for row in rows if row.assembly.opcode in opcodes.GLOBAL_LOADS]
    around = (loop for loop in flow.loops(rows) if any(offset in loop for offset in loads))
    repeats |= {loop: flow.rounds(rows, loop) for loop in around}
    if not loads or not repeats or any(row.assembly.opcode in UNFOLLOWED for row in rows):
        return {}
    addresses, steering = _dependences(rows, frozenset(repeats))
    return {
        offset: math.prod(
            count
            for source, count in repeats.items()
            if source not in sources | steering and (isinstance(source, str) or offset in source)
        )
        for offset, sources in addresses.items()
    }


def _dependences(
    rows: Sequence[ExecutedInstruction], everything: Sources
) -> tuple[dict[int, Sources], Sources]:
    """What each load's address depends on, and what chooses between paths."""
    written = [list(_results(row)) for row in rows]
    read = [(_arguments(row), GUARD.findall(row.counts.sass), _chooses(row)) for row in rows]
    arriving: dict[int, dict[str, Sources]] = {}  # by a branch's target
    addresses: dict[int, Sources] = {}
    steering: Sources = frozenset()
    for _ in range(PASSES):
        state: dict[str, Sources] = {}
        for row, results, (arguments, guard, chooses) in zip(rows, written, read, strict=True):
            offset, opcode, target = row.counts.offset, row.assembly.opcode, row.target
            if offset in arriving:
                state = _joined(state, arriving[offset])
            sources = _of(state, arguments, everything).union(axis for axis in AXES if axis in row.inputs)
            if opcode in opcodes.GLOBAL_LOADS:
                addresses[offset] = sources
            if chooses:
                steering |= _of(state, guard, everything)
            if target is not None:
                loop = range(target, offset + 1)
                carried = _carried(rows, written, loop) if loop in everything else {}
                arriving[target] = _joined(arriving.get(target, {}), _joined(state, carried))
            if opcode in opcodes.SPACES:
                sources = everything
            for name in results:
                kept = state.get(name, frozenset()) | _of(state, guard, everything) if guard else frozenset()
                state[name] = sources | kept
    return addresses, steering


def _results(row: ExecutedInstruction) -> Iterator[str]:
    """A predicate may stand before or after the register that an instruction writes."""
    yield from row.written
    if _has_two_results(row):
        yield from VALUE.findall(" ".join(row.assembly.operands[:2]))


def _arguments(row: ExecutedInstruction) -> list[str]:
    return VALUE.findall(" ".join(row.assembly.operands[2:]) if _has_two_results(row) else row.inputs)


def _has_two_results(row: ExecutedInstruction) -> bool:
    return any(PREDICATE.fullmatch(operand) for operand in row.assembly.operands[:2])


def _chooses(row: ExecutedInstruction) -> bool:
    """It sends a real share of the threads another way."""
    counts, forward = row.counts, (row.target or 0) > row.counts.offset
    if not (forward or row.assembly.opcode in ("EXIT", *opcodes.GLOBAL_LOADS)):
        return False
    return RARE < (counts.threads or 0) / (counts.active_threads or WARP_SIZE * counts.executed) < 1 - RARE


def _carried(
    rows: Sequence[ExecutedInstruction], written: Sequence[list[str]], loop: range
) -> dict[str, Sources]:
    """Whatever a loop writes differs in its next round, until it is set afresh."""
    inside = (names for row, names in zip(rows, written, strict=True) if row.counts.offset in loop)
    return {name: frozenset({loop}) for names in inside for name in names}


def _of(state: Mapping[str, Sources], names: Sequence[str], unknown: Sources) -> Sources:
    return frozenset().union(*(state.get(name, unknown) for name in names))


def _joined(first: Mapping[str, Sources], second: Mapping[str, Sources]) -> dict[str, Sources]:
    return {**first, **{name: sources | first.get(name, sources) for name, sources in second.items()}}
