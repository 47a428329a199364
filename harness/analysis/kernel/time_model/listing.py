"""Instruction groups from per-instruction counters."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.analysis.kernel.time_model import flow, loops, routines, warpgroups
from harness.analysis.kernel.time_model.flow import ExecutedInstruction
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, ratio
from harness.analysis.kernel.time_model.sweeps import sweeps
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.counters import Counters
from harness.model.hardware.architectures import SECTORS_PER_WAVEFRONT, WARP_SIZE
from harness.model.kernel import Instruction

STACK_SLOT = re.compile(r"\[R1(\+-?0x[0-9a-f]+)?\]")
NUMBER = re.compile(r"-?\d")
ROUNDING_CONSTANT = "6.7553994"  # 1.5 × 2^52, with which FP64 routines round to an integer


def executed_rows(instructions: Sequence[Instruction]) -> tuple[ExecutedInstruction, ...]:
    """Empty where the listing lacks a counter that its instructions need."""
    rows = tuple(_row(counts) for counts in instructions if counts.executed > 0)
    return rows if all(map(_is_complete, rows)) else ()


def groups_from_listing(
    rows: Sequence[ExecutedInstruction], counters: Counters, grid: Sequence[int] = ()
) -> tuple[InstructionGroup, ...]:
    # Unrolling repeats an instruction hundreds of times, and every rule walks them all.
    groups = [group.scaled(count) for group, count in Counter(_groups(rows, grid)).items()]
    return _with_atomic_replays(groups, counters)


def _row(counts: Instruction) -> ExecutedInstruction:
    assembly = opcodes.parse(counts.sass)
    # A pointer whose space the compiler did not know may turn out to be to shared memory.
    if assembly.opcode in ("LD", "ST") and counts.shared_wavefronts and not counts.global_sectors:
        assembly = replace(assembly, mnemonic=f"{assembly.opcode}S{assembly.mnemonic[2:]}")
    return ExecutedInstruction(counts, assembly)


def _is_complete(row: ExecutedInstruction) -> bool:
    counts = row.counts
    needed: dict[AddressSpace | None, tuple[int | None, ...]] = {
        AddressSpace.GLOBAL: (counts.global_sectors, counts.ideal_global_sectors),
        AddressSpace.SHARED: (counts.shared_wavefronts, counts.ideal_shared_wavefronts),
    }
    space = opcodes.SPACES.get(row.assembly.opcode)
    return bool(row.assembly.mnemonic) and None not in (counts.threads, *needed.get(space, ()))


def _groups(rows: Sequence[ExecutedInstruction], grid: Sequence[int]) -> Iterator[InstructionGroup]:
    trips, tries, waiting = flow.round_trips(rows), flow.tries(rows), _barrier_samples(rows)
    loop_of = loops.innermost(rows)
    marked = {
        Trait.LATER_PASS: flow.later_passes(rows),
        Trait.INTEGER_PRODUCT: flow.integer_products(rows),
        Trait.LOOPED: set(loop_of),
        Trait.GATHER: loops.gathers(rows, loop_of),
        Trait.RUN: loops.runs(rows),
        Trait.AWAITED: loops.awaited(rows, loop_of),
        **warpgroups.overlap(rows),
    }
    # The copies of one round are waited for together.
    copies = [row.counts for row in rows if row.counts.offset in marked[Trait.AWAITED] and not row.written]
    trips |= {copy.offset: copy.executed / len(copies) for copy in copies}
    repeated = sweeps(rows, grid)
    recognised = routines.recognise([row.assembly for row in rows])
    lanes = float(WARP_SIZE)
    for row, line, routine in zip(rows, flow.user_lines(rows), recognised, strict=True):
        counts, assembly = row.counts, row.assembly
        # A branch's predicate says where its threads go, not how many of them are there.
        if counts.threads and assembly.opcode not in ("BRA", "EXIT"):
            lanes = min(WARP_SIZE, counts.threads / counts.executed)
        traits = set(_own_traits(assembly))
        traits.update(trait for trait, offsets in marked.items() if counts.offset in offsets)
        idle = not counts.threads and assembly.opcode not in opcodes.BOOKKEEPING
        sectors = (counts.global_sectors or 0) + _local_sectors(row)
        yield InstructionGroup(
            # With a false predicate in every thread, it takes an issue slot and does nothing.
            "NOP" if idle else assembly.mnemonic,
            counts.executed,
            lanes,
            line,
            sectors=sectors,
            ideal_sectors=counts.ideal_global_sectors or 0,
            wavefronts=0 if idle else _wavefronts(row, sectors),
            ideal_wavefronts=counts.ideal_shared_wavefronts or 0,
            round_trips=trips.get(counts.offset, 0),
            barrier_samples=waiting[counts.offset],
            tries=tries.get(counts.offset, 1),
            sweeps=repeated.get(counts.offset, 1),
            traits=frozenset(traits),
            routine=routine,
        )


def _own_traits(assembly: opcodes.Assembly) -> Iterator[Trait]:
    opcode, operands = assembly.opcode, ", ".join(assembly.operands)
    if opcode in ("HFMA2", "HADD2", "HMUL2") and not opcodes.half_operations(assembly):
        yield Trait.HALF_MOVE
    if opcode in ("FFMA", "DFMA") and any(map(NUMBER.match, assembly.operands)):
        yield Trait.LITERAL
    # bfloat16 widens by a shift of 16 bits, which has three spellings.
    shifts = (opcode == "IMAD" and ", 0x10000," in operands) or (opcode == "SHF" and ", 0x10, RZ" in operands)
    if assembly.mnemonic == "HADD2.F32" or shifts or (opcode == "PRMT" and "0x7632" in operands):
        yield Trait.WIDENS
    if opcodes.SPACES.get(opcode) is AddressSpace.LOCAL and not STACK_SLOT.search(operands):
        yield Trait.INDEXED
    wide_seed = opcode in ("MUFU", "F2I") and "64" in assembly.mnemonic
    if wide_seed or (opcode in opcodes.FP64_PIPE and ROUNDING_CONSTANT in operands):
        yield Trait.FP64_LIBRARY


def _local_sectors(row: ExecutedInstruction) -> float:
    if row.counts.local_sectors is not None:
        return row.counts.local_sectors
    if opcodes.SPACES.get(row.assembly.opcode) is not AddressSpace.LOCAL:
        return 0
    # Older reports do not count them. At the least, the threads' words lie side by side.
    return (row.counts.threads or 0) * opcodes.width_bytes(row.assembly.mnemonic) / WARP_SIZE


def _wavefronts(row: ExecutedInstruction, sectors: float) -> float:
    counts, space = row.counts, opcodes.SPACES.get(row.assembly.opcode)
    if "BYPASS" in row.assembly.mnemonic and (counts.tag_requests or 0) <= (counts.threads or 0) / 2:
        return counts.executed  # such a copy goes from L2 to shared memory, past L1's data stage
    shared = counts.shared_wavefronts or 0
    if space in (AddressSpace.GLOBAL, AddressSpace.LOCAL, AddressSpace.GLOBAL_ATOMIC):
        return max(shared, counts.executed, counts.tag_requests or 0, sectors / SECTORS_PER_WAVEFRONT)
    if space in (AddressSpace.SHUFFLE, AddressSpace.SHARED_ATOMIC):
        return max(shared, counts.executed)
    return shared


def _barrier_samples(rows: Sequence[ExecutedInstruction]) -> Counter[int]:
    """By the barrier's offset. The sampler finds a waiting warp at the instruction after it."""
    samples: Counter[int] = Counter()
    barrier = None
    for row in rows:
        if barrier is not None:
            samples[barrier] += (row.counts.stall_samples or {}).get("barrier", 0)
        if row.assembly.opcode == "BAR":
            barrier = row.counts.offset
    return samples


def _with_atomic_replays(
    groups: Sequence[InstructionGroup], counters: Counters
) -> tuple[InstructionGroup, ...]:
    """Threads that hit one address go one by one, which only the kernel's totals show."""
    sent = (counters.global_atomic_sectors or 0) + (counters.global_reduction_sectors or 0)
    asked = sum(group.sectors for group in groups if group.space is AddressSpace.GLOBAL_ATOMIC)
    passes = sum(group.wavefronts for group in groups if group.space is AddressSpace.SHARED_ATOMIC)
    replays = {
        AddressSpace.GLOBAL_ATOMIC: max(1, ratio(sent, asked)),
        AddressSpace.SHARED_ATOMIC: max(1, ratio(counters.shared_atomic_wavefronts or 0, passes)),
    }

    def replayed(group: InstructionGroup) -> InstructionGroup:
        if group.space not in replays:
            return group
        times = replays[group.space]
        return replace(group, sectors=group.sectors * times, wavefronts=group.wavefronts * times)

    return tuple(map(replayed, groups))
