"""What a kernel's loops do: how they address memory, when they wait for it, and what they carry round."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from harness.analysis.kernel.time_model import flow
from harness.analysis.kernel.time_model.flow import ExecutedInstruction
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.kernel import Instruction

LEAST_ROUNDS = 1.5  # fewer are a remainder, or a wait that spins now and then
ADDRESS = re.compile(r"\[(R\d+)[^\]+]*(?:\+UR\d+)?(?:\+(-?0x[0-9a-f]+))?\]")
LEAST_RUN = 4  # neighbours at one base address; a stencil has three
OVERLAPPED = 0.1  # of a loop's products, between a load and the wait for it; the loop may be unrolled
MOST_STAGES = 8  # rounds over which a copy is followed to its wait

Rows = Sequence[ExecutedInstruction]


def innermost(rows: Rows) -> dict[int, range]:
    """By offset, the shortest loop around it that does go round."""
    real = [loop for loop in flow.loops(rows) if flow.rounds(rows, loop) > LEAST_ROUNDS]
    offsets = [row.counts.offset for row in rows]
    return {offset: loop for loop in reversed(real) for offset in offsets if offset in loop}


def body(rows: Rows, loop: range) -> list[ExecutedInstruction]:
    return [row for row in rows if row.counts.offset in loop]


def gathers(rows: Rows, loop_of: Mapping[int, range]) -> set[int]:
    """Offsets of the global accesses whose address was itself loaded, in the same round."""
    source: dict[str, int] = {}  # the latest load that a register's value comes from
    moving = {(loop_of.get(row.counts.offset), name) for row in rows for name in row.written}
    found = set()
    for row in rows:
        offset, space = row.counts.offset, opcodes.SPACES.get(row.assembly.opcode)
        names, loop = row.read, loop_of.get(offset)
        if space is AddressSpace.GLOBAL:
            names = [match[1] for match in ADDRESS.finditer(row.inputs)][-1:]
        latest = max((source.get(name, -1) for name in names), default=-1)
        if space is AddressSpace.GLOBAL and latest >= 0 and loop_of.get(latest) == loop:
            found.add(offset)
        if space in (AddressSpace.GLOBAL, AddressSpace.SHARED):
            # An index that is only loaded again, for fear of aliasing, is the same in every round.
            latest = offset if not loop or any((loop, name) in moving for name in names) else -1
        source |= dict.fromkeys(row.written, latest)
    return found


def runs(rows: Rows) -> set[int]:
    """Offsets of the global accesses with which one thread goes through neighbouring addresses."""
    version: dict[str, int] = {}
    places: dict[tuple[str, str, int], dict[int, int]] = defaultdict(dict)
    for row in rows:
        mnemonic, match = row.assembly.mnemonic, ADDRESS.search(row.inputs)
        if match and opcodes.SPACES.get(row.assembly.opcode) is AddressSpace.GLOBAL:
            element = int(match[2] or "0", 16) // opcodes.width_bytes(mnemonic)
            places[mnemonic, match[1], version.get(match[1], 0)][element] = row.counts.offset
        version |= dict.fromkeys(row.written, row.counts.offset)
    return {
        offset
        for offsets in places.values()
        if any(all(first + step in offsets for step in range(LEAST_RUN)) for first in offsets)
        for offset in offsets.values()
    }


def awaited(rows: Rows, loop_of: Mapping[int, range]) -> set[int]:
    """Offsets of the loads that fill a tile in shared memory, and that the block waits for before it computes."""
    found = set()
    loads = [row for row in rows if row.assembly.opcode in opcodes.TILE_LOADS and row.counts.threads]
    for loop in {loop_of[row.counts.offset] for row in loads if row.counts.offset in loop_of}:
        # A tile may be filled by a loop of its own, inside the one that computes.
        around = sorted((each for each in set(loop_of.values()) if loop.start in each), key=len)
        inside = next(filter(_computes_on_a_tile, (body(rows, each) for each in around)), [])
        least = OVERLAPPED * sum(map(_products, inside))
        for index, row in enumerate(inside):
            if row.assembly.opcode in opcodes.TILE_LOADS and loop_of[row.counts.offset] == loop:
                passed = itertools.accumulate(map(_products, _until_its_wait(inside, index)))
                if all(count < least for count in passed):
                    found.add(row.counts.offset)
    return found


def commonest_product(rows: Rows) -> Instruction | None:
    """The matrix instruction that ran most often, which is one of the inner loop's."""
    products = (row.counts for row in rows if opcodes.is_matrix(row.assembly.opcode))
    return max(products, key=lambda counts: counts.executed, default=None)


def tma_places(rows: Rows) -> tuple[bool, bool]:
    """Whether TMA's loads are started before the loop of the matrix products, and whether in it."""
    if not (product := commonest_product(rows)) or not (loop := innermost(rows).get(product.offset)):
        return False, False
    loads = [row.counts.offset for row in rows if row.assembly.opcode == "UTMALDG"]
    return any(each < loop.start for each in loads), any(each in loop for each in loads)


def _computes_on_a_tile(inside: Rows) -> bool:
    present = {row.assembly.opcode for row in inside}
    return "BAR" in present and bool(present & {"STS", "LDGSTS"}) and any(map(_products, inside))


def _products(row: ExecutedInstruction) -> int:
    opcode = row.assembly.opcode
    return row.counts.executed * (opcode in opcodes.MULTIPLY_ADDS or opcodes.is_matrix(opcode))


def _until_its_wait(inside: Rows, index: int) -> Iterator[ExecutedInstruction]:
    """A load is waited for at its first use, and a copy where too few later groups may stay pending."""
    load, commits = inside[index], 0
    for row in itertools.islice(itertools.cycle(inside), index + 1, MOST_STAGES * len(inside)):
        commits += row.assembly.opcode == "LDGDEPBAR"
        if load.written and not set(load.written).isdisjoint(row.read):
            return
        pending = row.assembly.operands[:2] if row.assembly.opcode == "DEPBAR" else ()
        if not load.written and pending[:1] == ("SB0",) and commits > int(pending[1], 16):
            return
        yield row


def main_loop(rows: Rows) -> list[ExecutedInstruction]:
    """The outermost loop that runs the most instructions. Empty unless those are most of the kernel's."""
    bodies = (body(rows, loop) for loop in set(innermost(rows).values()))
    most = max(bodies, key=_executed, default=[])
    return most if _executed(most) > _executed(rows) / 2 else []


def _executed(rows: Rows) -> int:
    return sum(row.counts.executed for row in rows)


def tiles_per_block(rows: Rows) -> float:
    """The mean rounds of a persistent kernel's loop over tiles, which lies around that of its matrix products."""
    if not (product := commonest_product(rows)):
        return 1
    offset = product.offset
    around = [each for loop in flow.loops(rows) if offset in loop and (each := flow.rounds(rows, loop)) > 1]
    return around[-1] if len(around) > 1 else 1


def has_recurrence(inside: Rows, through: frozenset[str]) -> bool:
    """A value comes round the loop through one of these opcodes, and not just as a term of a sum."""
    empty: frozenset[str] = frozenset()
    sources: dict[str, frozenset[str]] = {}  # the registers at the round's start that a value comes from
    changed: dict[str, frozenset[str]] = {}  # those of them that passed through such an opcode
    for row in inside:
        opcode = row.assembly.opcode
        factors = row.assembly.operands[1:3] if opcode in opcodes.MULTIPLY_ADDS else (row.inputs,)
        passing = flow.REGISTER.findall(" ".join(factors)) if opcode in through else []
        own = empty.union(*(sources.get(name, {name}) for name in row.read))
        lasting = empty.union(*(changed.get(name, empty) for name in row.read))
        lasting = lasting.union(*(sources.get(name, {name}) for name in passing))
        sources |= dict.fromkeys(row.written, own)
        changed |= dict.fromkeys(row.written, lasting)
    return any(name in names for name, names in changed.items())


def dependence_cycles(rows: Rows, latencies: Mapping[str, float], *, sums: bool) -> float:
    """What all warps lose in waiting for their own arithmetic. Without `sums`, no sum waits for its last term."""
    ready: dict[str, float] = {}
    terms: dict[str, int] = {}  # of the sum that a register holds
    now = lost = 0.0
    for row in rows:
        addends = flow.REGISTER.findall(" ".join(opcodes.addends(row.assembly)))
        total = max(addends, key=lambda name: terms.get(name, 0), default="")
        needed = list(row.read)
        if not sums and terms.get(total, 0) > 1:
            needed.remove(total)
        start = max([now, *(ready.get(name, 0) for name in needed)])
        lost += (start - now) * row.counts.executed
        now = start + 1
        ready |= dict.fromkeys(row.written, start + latencies.get(row.assembly.opcode, 0))
        terms |= dict.fromkeys(row.written, terms.get(total, 0) + 1 if addends else 0)
    return lost
