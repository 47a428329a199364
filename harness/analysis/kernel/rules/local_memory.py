"""A thread's variables live in memory: registers were spilled, or an array is indexed at run time."""

from collections.abc import Iterator
from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, metric
from harness.analysis.kernel.time_model.edits import asked_bytes, rewritten, with_dram_traffic
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, executed, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Usage, Wait
from harness.analysis.kernel.traits import MOST_BOOKKEEPING_SAVED
from harness.analysis.units import percent, size
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.counters import Counters
from harness.model.device import Device
from harness.model.hardware.architectures import MAX_REGISTERS_PER_THREAD, SECTOR_BYTES, WARP_SIZE
from harness.model.kernel import Kernel

CERTAINTY = 0.85  # the traffic is counted, but more registers may cost occupancy
SCATTERED_FROM = 2  # times the sectors of an access whose threads all use the same index
# An access in a rolled loop needs an address, a counter, a comparison and a branch.
BOOKKEEPING_PER_ACCESS = 4
FEW_INDEXED = 0.1  # of the local accesses; a spill never has a computed address


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.totals(launch, "local_load_sectors", "local_store_sectors", "global_load_sectors")


def propose(launch: ModelledLaunch) -> Fix | None:
    groups = launch.usage.groups
    local = launch.usage.accesses(AddressSpace.LOCAL)
    if not local:
        return None
    moved = SECTOR_BYTES * sum(group.sectors for group in local)
    side_by_side = WARP_SIZE * sum(group.executed * group.width_bytes for group in local)
    scattered = launch.per_instruction and moved > SCATTERED_FROM * side_by_side
    spilled = False if scattered else _is_spilled(launch, local)

    bookkeeping = executed(group for group in groups if group.opcode in opcodes.BOOKKEEPING)
    # An array that is unrolled into registers needs no index arithmetic and no loop either.
    saved = min(MOST_BOOKKEEPING_SAVED, ratio(BOOKKEEPING_PER_ACCESS * executed(local), bookkeeping))
    bookkeeping_left = 1 - saved if spilled is False and not scattered else 1

    def on_chip(group: InstructionGroup) -> InstructionGroup:
        if group.space is not AddressSpace.LOCAL:
            return group.scaled(bookkeeping_left) if group.opcode in opcodes.BOOKKEEPING else group
        if not scattered:
            return group.scaled(0)
        shared = "STS" if group.is_store else "LDS"
        return InstructionGroup(
            shared, group.executed, group.lanes, wavefronts=group.executed, ideal_wavefronts=group.executed
        )

    after = _without_local_traffic(launch, rewritten(launch, on_chip))
    share = moved / (SECTOR_BYTES * sum(group.sectors for group in groups) or 1)
    text = f"Local memory moves {size(moved)}, {percent(share)} of the kernel's traffic; ideally none."
    evidence = Evidence(text, moved, 0.0, metric("local_load_sectors"))
    lines = blamed_lines(local, lambda group: group.sectors)
    capped = bool(spilled) and (launch.kernel.resources.registers or 0) < MAX_REGISTERS_PER_THREAD
    return Fix(after, CERTAINTY, (evidence,), _change(launch, spilled, scattered), lines, is_switch=capped)


def _is_spilled(launch: ModelledLaunch, local: list[InstructionGroup]) -> bool | None:
    """None where nothing tells spills from arrays."""
    if launch.counters.spill_instructions is not None:
        return launch.counters.spill_instructions > executed(local) / 2
    if launch.kernel.resources.spill_bytes == 0:
        return False
    if launch.per_instruction:
        return executed(group for group in local if Trait.INDEXED in group.traits) < FEW_INDEXED * executed(
            local
        )
    return True if launch.kernel.resources.spill_bytes else None


def _without_local_traffic(launch: ModelledLaunch, after: Usage) -> Usage:
    before = launch.usage
    read, written = asked_bytes(after)
    # Where DRAM reads more than is asked for, it will go on doing so.
    excess = max(1, ratio(before.dram_read_bytes or 0, asked_bytes(before)[0]))
    after = with_dram_traffic(launch, after, read * excess, written)
    # The loads that stay may be those that waited for DRAM.
    trips = sum(group.round_trips for group in after.groups) / (launch.hardware.sm_count or 1)
    waiting_ns = min(before.waits_ns.get(Wait.DRAM, 0), trips * before.calibration.dram_trip_ns)
    return replace(after, waits_ns={**after.waits_ns, Wait.DRAM: waiting_ns})


def _change(launch: ModelledLaunch, spilled: bool | None, scattered: bool) -> str:
    resources, threads = launch.kernel.resources, launch.kernel.shape.threads_per_block
    array = f"An array of {resources.stack_bytes:,} bytes" if resources.stack_bytes else "An array"
    if scattered:
        return (
            f"{array} is indexed differently by each thread, so it cannot stay in registers. "
            f"Move it to shared memory as array[index][{threads or 'threads'}], with threadIdx.x last, "
            "which is free of conflicts."
        )
    if spilled is None:
        return (
            "Compile with -Xptxas -v. If it reports spills, allow more registers; "
            "if only a stack frame, make every index of the local array a compile-time constant."
        )
    if not spilled:
        return (
            f"{array} is indexed at run time, so it cannot stay in registers. Make its loops' bounds "
            "compile-time constants and unroll them, or select with comparisons instead of an index."
        )
    if (resources.registers or 0) >= MAX_REGISTERS_PER_THREAD:
        return (
            f"Registers spill even with all {MAX_REGISTERS_PER_THREAD}. Use a smaller tile, or unroll less."
        )
    held = f" at {resources.registers} a thread" if resources.registers else ""
    amount = f" ({resources.spill_store_bytes:,} bytes of stores)" if resources.spill_store_bytes else ""
    return (
        f"Registers spill{held}{amount}. Ask for fewer blocks per SM in __launch_bounds__, or raise "
        "--maxrregcount: the occupancy that is lost costs less than the spills."
    )


def symptoms(kernel: Kernel, device: Device) -> Iterator[Evidence]:
    counters = kernel.counters or Counters()
    if sectors := (counters.local_load_sectors or 0) + (counters.local_store_sectors or 0):
        yield Evidence("it uses local memory", sectors * SECTOR_BYTES, 0.0, metric("local_load_sectors"))
    elif kernel.resources.spill_bytes:
        yield Evidence("it uses local memory", kernel.resources.spill_bytes, 0.0, None)


RULE = Rule(
    "local-memory", "Variables live in local memory", missing, propose, example="bezier", symptoms=symptoms
)
