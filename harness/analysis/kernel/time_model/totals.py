"""Instruction groups from whole-kernel totals, for exports without per-instruction counters.

Each kind of work becomes one group without a line. A kind that was not counted has no group, and the
rules that need it are not evaluated.
"""

from collections.abc import Iterator

from harness.analysis.kernel.time_model import routines
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, executed, ratio
from harness.analysis.kernel.time_model.hardware import Hardware
from harness.analysis.work import HALF_FMA_FLOPS, counted_flops
from harness.compile import opcodes
from harness.model.counters import Counters
from harness.model.device import Precision
from harness.model.hardware.architectures import (
    SECTOR_BYTES,
    SECTORS_PER_WAVEFRONT,
    VECTOR_BYTES,
    WARP_SIZE,
    XU_INSTRUCTIONS_PER_CYCLE,
)
from harness.model.kernel import Kernel

WORD_SECTORS = WARP_SIZE * opcodes.WORD_BYTES // SECTOR_BYTES  # of a coalesced request
MOST_COALESCED_SECTORS = WARP_SIZE * VECTOR_BYTES // SECTOR_BYTES
WIDE_PASSES = 1.5  # without conflicts, only a shared access wider than a word takes more than one
WIDTH_MODIFIERS = {1: ".U8", 2: ".U16", 4: "", 8: ".64", 16: ".128"}
# A precise routine runs about ten instructions for each special function. Denser code is fast already.
MOST_XU_SHARE_OF_PRECISE_CODE = 0.1


def groups_from_totals(
    kernel: Kernel, counters: Counters, hardware: Hardware
) -> tuple[InstructionGroup, ...]:
    lanes = counters.working_threads_per_instruction or counters.threads_per_instruction or WARP_SIZE
    lanes = min(WARP_SIZE, max(1, lanes))
    groups = [
        *_global_accesses(counters, lanes),
        *_local_and_atomic(counters, lanes),
        *_shared_accesses(counters, lanes),
        *_arithmetic(kernel, counters, hardware, lanes),
    ]
    rest = (counters.instructions or 0) - executed(groups)
    # What remains is mostly addresses and control, on both integer pipes.
    groups += [InstructionGroup("IMAD", rest / 2, lanes), InstructionGroup("IADD3", rest / 2, lanes)]
    return tuple(group for group in groups if group.executed > 0)


def _global_accesses(counters: Counters, lanes: float) -> Iterator[InstructionGroup]:
    known = {}
    for opcode, kind in (("LDG", "load"), ("STG", "store")):
        fields = (f"global_{kind}_{what}" for what in ("requests", "sectors", "bytes_per_sector"))
        requests, sectors, used_bytes = (getattr(counters, field) for field in fields)
        if requests and sectors:
            known[opcode] = requests, sectors, _spare_sectors(requests, sectors, used_bytes)
    # A broadcast also uses little of its sector, so ncu's own count of the excess has the last word.
    spare_in_all = sum(spare for _, _, spare in known.values())
    excess = spare_in_all
    if counters.global_sectors is not None and counters.ideal_global_sectors is not None:
        excess = max(0, counters.global_sectors - counters.ideal_global_sectors)
    for opcode, (requests, sectors, spare) in known.items():
        ideal = max(min(requests, sectors), sectors - excess * ratio(spare, spare_in_all))
        width = min(WIDTH_MODIFIERS, key=lambda size: abs(size - ideal * SECTOR_BYTES / requests / lanes))
        # A strided request touches a line for each sector, and a coalesced one a line for every four.
        lines = sectors - ideal + ideal / SECTORS_PER_WAVEFRONT
        yield InstructionGroup(
            opcode + WIDTH_MODIFIERS[width],
            requests,
            lanes,
            sectors=sectors,
            ideal_sectors=ideal,
            wavefronts=max(requests, lines),
            round_trips=requests if opcode in opcodes.GLOBAL_LOADS else 0,
        )


def _spare_sectors(requests: float, sectors: float, used_bytes: float | None) -> float:
    if used_bytes:
        return sectors * max(0, 1 - used_bytes / SECTOR_BYTES)
    return max(0, sectors - WORD_SECTORS * requests)


def _local_and_atomic(counters: Counters, lanes: float) -> Iterator[InstructionGroup]:
    kinds = {
        "LDL": (counters.local_load_requests, counters.local_load_sectors),
        "STL": (counters.local_store_requests, counters.local_store_sectors),
        "ATOMG": (counters.global_atomic_requests, counters.global_atomic_sectors),
        "RED": (counters.global_reduction_requests, counters.global_reduction_sectors),
    }
    for opcode, (requests, sectors) in kinds.items():
        if sectors:
            requests = requests or sectors / WORD_SECTORS
            passes = max(requests, sectors / SECTORS_PER_WAVEFRONT)
            trips = requests if opcode in opcodes.REGISTER_LOADS else 0
            yield InstructionGroup(
                opcode, requests, lanes, sectors=sectors, wavefronts=passes, round_trips=trips
            )


def _shared_accesses(counters: Counters, lanes: float) -> Iterator[InstructionGroup]:
    kinds = {
        "LDS": (counters.shared_loads, counters.shared_load_wavefronts, counters.shared_load_conflicts),
        "STS": (counters.shared_stores, counters.shared_store_wavefronts, counters.shared_store_conflicts),
    }
    # The hardware's conflict counters include lost arbitration, which no layout removes.
    conflicts_in_all = sum(conflicts or 0 for _, _, conflicts in kinds.values())
    excess = conflicts_in_all
    if counters.requested_shared_wavefronts is not None and counters.ideal_shared_wavefronts is not None:
        excess = max(0, counters.requested_shared_wavefronts - counters.ideal_shared_wavefronts)
    for opcode, (count, passes, conflicts) in kinds.items():
        if passes:
            spare = min(conflicts or 0, excess * ratio(conflicts or 0, conflicts_in_all))
            ideal = max(passes / WARP_SIZE, passes - spare)
            count = count or ideal
            width = VECTOR_BYTES if ideal > WIDE_PASSES * count else opcodes.WORD_BYTES
            mnemonic = opcode + WIDTH_MODIFIERS[width]
            yield InstructionGroup(mnemonic, count, lanes, wavefronts=passes, ideal_wavefronts=ideal)
    if counters.shared_atomics and counters.shared_atomic_wavefronts:
        yield InstructionGroup(
            "ATOMS", counters.shared_atomics, lanes, wavefronts=counters.shared_atomic_wavefronts
        )


def _arithmetic(
    kernel: Kernel, counters: Counters, hardware: Hardware, lanes: float
) -> Iterator[InstructionGroup]:
    flops = counted_flops(kernel) or {}
    doubles = flops.get(Precision.FP64, 0) / 2 / lanes
    cycles = (counters.duration_ns or 0) / hardware.cycle_ns * (hardware.sm_count or 0)
    if Precision.FP64 not in flops and not (counters.tensor_busy or 0) > (counters.fp64_busy or 0) / 2:
        per_cycle = (hardware.operations_per_cycle(Precision.FP64) or 0) / 2 / WARP_SIZE
        doubles = (counters.fp64_busy or 0) * cycles * per_cycle
    yield InstructionGroup("DFMA", doubles, lanes)
    yield InstructionGroup("FFMA", flops.get(Precision.FP32, 0) / 2 / lanes, lanes)
    yield InstructionGroup("HFMA2", flops.get(Precision.FP16, 0) / HALF_FMA_FLOPS / lanes, lanes)
    if Precision.FP16 not in flops:
        widened = counters.flops.get(Precision.FP16, 0) / 2 / lanes
        yield InstructionGroup("HADD2.F32", widened, lanes, traits=frozenset({Trait.HALF_MOVE, Trait.WIDENS}))

    special = (counters.xu_busy or 0) * cycles * XU_INSTRUCTIONS_PER_CYCLE
    conversions = min(special, 2 * doubles)  # at most into FP64 and out again around each operation
    yield InstructionGroup("F2F.F64", conversions, lanes)
    precise = special - conversions < MOST_XU_SHARE_OF_PRECISE_CODE * (counters.instructions or 0)
    yield InstructionGroup(
        "MUFU", special - conversions, lanes, routine=routines.UNKNOWN if precise else None
    )
