"""Tells a thread that walks a row from other strided accesses, which need another fix."""

from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, executed
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.traits import is_flat, is_matrix_product
from harness.compile.opcodes import AddressSpace
from harness.model.hardware.architectures import SECTOR_BYTES

LEAST_WALK = 16  # accesses of a thread; fewer are the fields of an element
LEAST_COPY = 64  # elements; a shorter run that is only copied is a share of a flat array, and no row
LEAST_SHARE = 1 / 3  # of the strided accesses; a sparse row's entries come with a gather each
SHARED_SECTORS = 0.6  # DRAM's reads over those asked for; a thread that came back to no sector would have 1


def row_walks(launch: ModelledLaunch) -> list[InstructionGroup]:
    """The accesses with which each thread goes along a row of its own, or none."""
    strided = [group for group in launch.usage.accesses(AddressSpace.GLOBAL) if group.is_strided]
    walks = [group for group in strided if _walks(launch, group)]
    least = max(LEAST_WALK * (launch.launched_warps or 1), LEAST_SHARE * executed(strided))
    return walks if executed(walks) >= least and _has_rows(launch, strided) else []


def _walks(launch: ModelledLaunch, group: InstructionGroup) -> bool:
    """Unrolled code shows it. In a rolled loop, the thread must come back to the sectors that it fetched."""
    if Trait.RUN in group.traits:
        return True
    asked = SECTOR_BYTES * sum(each.sectors for each in launch.usage.accesses(AddressSpace.GLOBAL))
    returns = (launch.usage.dram_read_bytes or asked) < SHARED_SECTORS * asked
    alone = is_flat(launch) and not any(each.opcode == "BAR" for each in launch.usage.groups)
    return Trait.LOOPED in group.traits and Trait.GATHER not in group.traits and returns and alone


def _has_rows(launch: ModelledLaunch, strided: list[InstructionGroup]) -> bool:
    """Not a short copy or swapped axes, which want other indices, nor a matrix product, which wants tiles."""
    stores = [group for group in strided if group.is_store]
    copies = executed(stores) >= executed(strided) / 2
    shared_already = launch.uses_tensor_cores or launch.usage.accesses(AddressSpace.SHUFFLE)
    if shared_already or (copies and executed(stores) < LEAST_COPY * (launch.launched_warps or 1)):
        return False
    swapped = bool(stores) and not any(Trait.LOOPED in group.traits for group in stores)
    return is_flat(launch) or not (swapped or is_matrix_product(launch))
