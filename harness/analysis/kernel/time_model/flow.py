"""What follows from the order of a kernel's instructions and the registers that join them."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.compile import opcodes
from harness.model.hardware.architectures import INSTRUCTION_BYTES, WARP_SIZE
from harness.model.kernel import Instruction, SourceLine

REGISTER = re.compile(r"\bU?R\d+")
PARAMETER = re.compile(r"c\[0x0\]\[(0x[0-9a-f]{3,})\]")
DESCRIPTOR = re.compile(r"desc\[\w+\]")
TARGET = re.compile(r"0x[0-9a-f]+")
CUDA_HEADER = re.compile(
    r"(^|/)(cuda_(fp\d+|bf16|pipeline\w*|awbarrier\w*)|sm_\d+_\w+|device_\w*functions|math_functions|mma"
    r"|vector_functions|(texture|surface)_\w*functions|cooperative_groups|__\w+)\.(h|hpp)$"
    r"|(^|/)(cooperative_groups|cuda/std|cub|thrust)/"
)
LONGEST_RETRY_LOOP_BYTES = 16 * INSTRUCTION_BYTES  # the loop around a compare-and-swap has about ten
SAME_PASS_BYTES = 1.25  # two passes over one array load the same amount; a remainder loop loads far less


@dataclass(frozen=True)
class ExecutedInstruction:
    """An instruction that ran."""

    counts: Instruction
    assembly: opcodes.Assembly

    @cached_property
    def written(self) -> list[str]:
        first = self.assembly.operands[0] if self.assembly.operands else ""
        match = re.fullmatch(r"(U?R)(\d+)", first)
        if not match:
            return []
        wide = 2 if ".WIDE" in self.assembly.mnemonic else 1
        words = max(wide, opcodes.width_bytes(self.assembly.mnemonic) // opcodes.WORD_BYTES)
        return [f"{match[1]}{int(match[2]) + word}" for word in range(words)]

    @cached_property
    def inputs(self) -> str:
        return DESCRIPTOR.sub("", ", ".join(self.assembly.operands[1 if self.written else 0 :]))

    @cached_property
    def read(self) -> list[str]:
        return REGISTER.findall(self.inputs)

    @cached_property
    def target(self) -> int | None:
        """The offset that a branch goes to."""
        match = TARGET.search(self.inputs) if self.assembly.opcode == "BRA" else None
        return int(match[0], 16) if match else None


def round_trips(rows: Sequence[ExecutedInstruction]) -> dict[int, float]:
    """Waits by offset. Loads issued before the first use of any of them share one."""
    batches: list[list[Instruction]] = [[]]
    pending: set[str] = set()
    for row in rows:
        if pending and pending.intersection(row.read):
            batches.append([])
            pending.clear()
        if row.assembly.opcode in opcodes.REGISTER_LOADS and row.counts.threads:
            batches[-1].append(row.counts)
            pending.update(row.written)
    trips: dict[int, float] = {}
    for batch in filter(None, batches):
        share = max(load.executed for load in batch) / sum(load.executed for load in batch)
        trips |= {load.offset: load.executed * share for load in batch}
    return trips


def loops(rows: Sequence[ExecutedInstruction]) -> list[range]:
    """The offsets that each backward branch spans, shortest first."""
    spans = (range(row.target, row.counts.offset + 1) for row in rows if row.target is not None)
    return sorted((span for span in spans if len(span) > 1), key=len)


def rounds(rows: Sequence[ExecutedInstruction], loop: range) -> float:
    """For each time that a thread enters the loop."""
    branch = next(row.counts for row in rows if row.counts.offset == loop[-1])
    present = branch.active_threads or WARP_SIZE * branch.executed
    leaving = present - (branch.threads or 0)
    return present / leaving if leaving > 0 else 1


def tries(rows: Sequence[ExecutedInstruction]) -> dict[int, float]:
    """By offset within a loop around a compare-and-swap, its rounds for each time that it is entered."""
    swaps = [row.counts for row in rows if ".CAS" in row.assembly.mnemonic]
    short = [loop for loop in loops(rows) if len(loop) <= LONGEST_RETRY_LOOP_BYTES + 1]
    found: dict[int, float] = {}
    for swap in swaps:
        if loop := next((loop for loop in short if swap.offset in loop), None):
            before = [row.counts.executed for row in rows if row.counts.offset < loop.start]
            found |= dict.fromkeys(loop, max(1, swap.executed / before[-1]) if before else 1)
    return found


def integer_products(rows: Sequence[ExecutedInstruction]) -> set[int]:
    """Offsets of the integer multiply-adds whose factors were both loaded, or unpacked from a load."""
    loaded: set[str] = set()
    found = set()
    for row in rows:
        opcode, sources = row.assembly.opcode, row.read
        factors = REGISTER.findall(" ".join(row.assembly.operands[1:3]))
        if row.assembly.mnemonic == "IMAD" and len(loaded.intersection(factors)) == 2:
            found.add(row.counts.offset)
        unpacks = opcode in ("PRMT", "SGXT", "SHF") and loaded.intersection(sources)
        if opcode in ("LDG", "LD", "LDS") or unpacks:
            loaded.update(row.written)
        else:
            loaded.difference_update(row.written)
    return found


def later_passes(rows: Sequence[ExecutedInstruction]) -> set[int]:
    """Offsets of loads that seem to read what an earlier loop read.

    Their addresses come from the same kernel parameters, and they load as much, in a loop of their own.
    """
    spans = loops(rows)
    exchanges = [row.counts.offset for row in rows if row.assembly.opcode in ("SHFL", "BAR")]

    def loop_of(load: Instruction) -> range | None:
        return next((span for span in spans if load.offset in span), None)

    def amount(loads: list[Instruction]) -> int:
        return sum(load.ideal_global_sectors or 0 for load in loads)

    later = set()
    for array in _loads_by_parameters(rows):
        # Unrolling spreads one pass over several loops and the code between them, all on one line.
        # Passes that load through one helper share a line too, but threads exchange results between them.
        inside = set(filter(None, map(loop_of, array)))
        between = [offset for offset in exchanges if not any(offset in loop for loop in inside)]
        passes: dict[tuple[SourceLine | range | None, int], list[Instruction]] = defaultdict(list)
        for load in array:
            passes[load.line or loop_of(load), bisect(between, load.offset)].append(load)
        most = max(map(amount, passes.values()))
        earlier: set[range] = set()
        for loads in passes.values():
            own = set(filter(None, map(loop_of, loads)))
            if own and amount(loads) * SAME_PASS_BYTES >= most:
                if earlier and earlier.isdisjoint(own):
                    later |= {load.offset for load in loads}
                earlier |= own
    return later


def _loads_by_parameters(rows: Sequence[ExecutedInstruction]) -> list[list[Instruction]]:
    origins: dict[str, frozenset[str]] = {}
    loads: dict[frozenset[str], list[Instruction]] = defaultdict(list)
    for row in rows:
        inherited = (origins.get(register, frozenset()) for register in row.read)
        origin = frozenset(PARAMETER.findall(row.inputs)).union(*inherited)
        if origin and row.assembly.opcode in opcodes.GLOBAL_LOADS:
            loads[origin].append(row.counts)
        origins |= dict.fromkeys(row.written, origin)
    return list(loads.values())


def user_lines(rows: Sequence[ExecutedInstruction]) -> list[SourceLine | None]:
    """Each row's line. One in a CUDA header gives way to the user's line that fed it, or else came before."""
    writers: dict[str, tuple[int, SourceLine]] = {}
    lines: list[SourceLine | None] = []
    previous = None
    for index, row in enumerate(rows):
        line = row.counts.line
        if line and CUDA_HEADER.search(line.file):
            feeding = [writers[name] for name in row.read if name in writers]
            line = max(feeding)[1] if feeding else previous or line
        if line and not CUDA_HEADER.search(line.file):
            previous = line
            writers |= dict.fromkeys(row.written, (index, line))
        lines.append(line)
    return lines
