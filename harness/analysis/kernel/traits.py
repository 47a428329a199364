"""What several rules need to know of a kernel's way of working."""

import math

from harness.analysis.kernel.time_model import loops
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.device import Precision
from harness.model.hardware.architectures import SECTOR_BYTES

LEADER_LANES, LEADER_PARKED = 1.5, 0.3  # one thread, while this share of the warps waits at a barrier
EVEN_GRID = 0.95  # evening out the rest would gain less than the model's error
LONG_TAIL = 0.85  # of the spread that equal blocks would have; with less, their work is unequal
CACHED_REUSE = 3  # loads of each byte, above which most of them hit L1
DIVERGED_LANES = 26  # bounds checks and short predicated branches leave more than this
MOST_BOOKKEEPING_SAVED = 0.9  # a kernel keeps some indexing and control after any fix
# An 8 × 16 register tile, the largest in use, loads 24 operands for 128 products.
MOST_PRODUCTS_PER_OPERAND_BYTE = 8
LEAST_USUAL_BLOCK = 128  # with fewer threads, the number of blocks is the block size's fault
# A scheduler issues one warp a cycle. With one ready on average, more warps only queue.
ENOUGH_ELIGIBLE_WARPS = 1.0
# Below this share of what the SMs fetch, DRAM's reads mean that the data was in L2 before the launch.
WARM_READ_SHARE = 0.01
BROADCAST_SECTORS = 1.5  # a request whose threads all read one address takes one sector
LEAST_PRODUCTS_PER_BYTE, LEAST_OPERAND_REUSE = 4, 4  # a matrix product of any size has many more
# Products for each word read from shared memory. Without a register tile there is one for every two.
UNTILED_PRODUCTS = (0.3, 1.1)
PRODUCTS = {"FFMA": 1, "DFMA": 1, "FFMA2": 2, "HFMA2": 2, "HMUL2": 1, "IDP": 4}
OPERAND_BYTES = {
    **dict.fromkeys((Precision.TENSOR_INT8, Precision.TENSOR_FP8), 1),
    **dict.fromkeys((Precision.TENSOR_FP16, Precision.TENSOR_BF16), 2),
    Precision.TENSOR_TF32: 4,
    Precision.TENSOR_FP64: 8,
}


def is_flat(launch: ModelledLaunch) -> bool:
    """Its launch has one axis, so there are no indices to swap."""
    shape = launch.kernel.shape
    return all(math.prod((extent or ())[1:]) == 1 for extent in (shape.grid, shape.block))


def filled(rounds: float) -> float:
    return rounds / math.ceil(rounds)


def even_share(launch: ModelledLaunch) -> float:
    """Of the SMs' time that equal blocks would use. A wave that waits on latency lasts as long however few it has."""
    per_sm = (launch.kernel.shape.blocks or 1) / (launch.hardware.sm_count or 1)
    return min(filled(per_sm), filled(max(1, launch.waves or 1)), filled(persistent_rounds(launch)))


def persistent_rounds(launch: ModelledLaunch) -> float:
    """The tiles that a block takes on average, where all blocks of a matrix product run at once."""
    rounds = round(loops.tiles_per_block(launch.rows), 2) if (launch.waves or 1) <= 1 else 1
    # A wait that jumps back looks like such a loop too, but does not explain the SMs' idle time.
    return rounds if LONG_TAIL < launch.usage.spread / filled(rounds) < 1 / LONG_TAIL else 1


def is_leader(launch: ModelledLaunch, group: InstructionGroup) -> bool:
    """One thread works while its block waits, which is the barrier's fault and not divergence."""
    return group.lanes < LEADER_LANES and launch.usage.parked > LEADER_PARKED


def lacks_warps(launch: ModelledLaunch) -> bool:
    """More warps could hide more latency."""
    eligible = launch.counters.eligible_warps
    return not launch.is_asynchronous and (eligible is None or eligible < ENOUGH_ELIGIBLE_WARPS)


def is_broadcast(group: InstructionGroup) -> bool:
    one_sector = group.sectors <= BROADCAST_SECTORS * group.executed
    return one_sector and group.thread_bytes > 2 * SECTOR_BYTES * group.sectors


def global_loads(launch: ModelledLaunch) -> list[InstructionGroup]:
    return [group for group in launch.usage.groups if group.opcode in opcodes.GLOBAL_LOADS]


def needed_bytes(groups: list[InstructionGroup]) -> float:
    """What these accesses would move if all were coalesced."""
    return SECTOR_BYTES * sum(group.ideal_sectors for group in groups)


def reads_again(group: InstructionGroup) -> bool:
    return group.sweeps > 1 or Trait.LATER_PASS in group.traits


def input_bytes(launch: ModelledLaunch) -> float | None:
    """The distinct bytes that the kernel reads, at most."""
    read, fetched = launch.usage.dram_read_bytes, launch.counters.l2_to_l1_bytes
    if read is None:
        return None
    if fetched and read < WARM_READ_SHARE * fetched:
        read = max(read, min(fetched, launch.hardware.device.l2_bytes or fetched))
    loads = launch.usage.loads(AddressSpace.GLOBAL)
    if any(map(reads_again, loads)):
        first = sum(
            group.ideal_sectors / group.sweeps for group in loads if Trait.LATER_PASS not in group.traits
        )
        read = min(read, SECTOR_BYTES * first + (launch.counters.tma_load_bytes or 0))
    declared = _declared_input_bytes(launch)
    return min(read, declared) if declared else read


def reuse(launch: ModelledLaunch) -> float:
    """How often each byte is loaded. Broadcasts cost no more than shared memory would, and are left out."""
    loaded = needed_bytes([group for group in global_loads(launch) if not is_broadcast(group)])
    return ratio(loaded, input_bytes(launch) or 0)


def products(group: InstructionGroup) -> float:
    if Trait.INTEGER_PRODUCT in group.traits:
        return group.threads
    return 0 if Trait.HALF_MOVE in group.traits else group.threads * PRODUCTS.get(group.opcode, 0)


def products_per_shared_word(launch: ModelledLaunch) -> float:
    groups = launch.usage.groups
    read = sum(group.thread_bytes for group in groups if group.opcode == "LDS")
    return ratio(sum(map(products, groups)), read / opcodes.WORD_BYTES)


def is_matrix_product(launch: ModelledLaunch) -> bool:
    """It multiplies each input many times, and keeps loading operands while it does."""
    if launch.uses_tensor_cores:
        return True
    groups = launch.usage.groups
    count = sum(map(products, groups))
    if sum(products(group) for group in groups if Trait.LITERAL in group.traits) > count / 2:
        return False
    loads = launch.usage.loads(AddressSpace.GLOBAL, AddressSpace.SHARED)
    operand_bytes = sum(group.thread_bytes for group in loads)
    streams = operand_bytes > count / MOST_PRODUCTS_PER_OPERAND_BYTE
    # Coefficients that every thread reads, as of a polynomial, are no matrix.
    coefficients = sum(
        group.thread_bytes for group in loads if group.space is AddressSpace.GLOBAL and is_broadcast(group)
    )
    reuses = ratio(operand_bytes - coefficients, input_bytes(launch) or 0) > LEAST_OPERAND_REUSE
    return streams and reuses and products_per_byte(launch) > LEAST_PRODUCTS_PER_BYTE


def products_per_byte(launch: ModelledLaunch) -> float:
    return ratio(sum(map(products, launch.usage.groups)), input_bytes(launch) or 0)


def _declared_input_bytes(launch: ModelledLaunch) -> float | None:
    problem, kernel = launch.run.problem, launch.kernel
    if problem is None or kernel.variant is None:
        return None
    # A variant's other kernels pass on intermediate results, which the problem's least bytes leave out.
    siblings = [other for other in launch.run.kernels if other.variant == kernel.variant]
    if len(siblings) > 1 or (kernel.launches or 1) > 1:
        return None
    stores = [group for group in launch.usage.groups if group.space is AddressSpace.GLOBAL and group.is_store]
    # Results may be stored many times over, and a kernel that updates in place reads half of its bytes.
    return max(problem.least_bytes - needed_bytes(stores), problem.least_bytes / 2)
