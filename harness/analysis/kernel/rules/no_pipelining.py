"""A block waits for each tile to arrive before it computes, so its loads and its products take turns."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines
from harness.analysis.kernel.time_model.edits import FULL_OCCUPANCY, rewritten
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.waits import stall_share
from harness.analysis.kernel.traits import is_matrix_product
from harness.analysis.units import percent, plural, size
from harness.compile import opcodes
from harness.importers.ncu.metrics import STALL_PREFIX, STALL_SUFFIX
from harness.model.hardware.architectures import SECTOR_BYTES
from harness.model.hardware.occupancy import Occupancy, kernel_occupancy, occupancy

STAGES = 3  # one to compute on, and two in flight
# Copies that pass the registers by cost nothing. A tile held in registers may cost occupancy.
COPY_CERTAINTY, REGISTER_CERTAINTY = 0.7, 0.5
PARKED_AFTER = 0.15  # with one barrier a round, pipelined products had 8 to 15%
WAITS_LEFT = 0.2  # pipelined products still waited for memory 11 to 16% of the time
LEAST_WARPS = 8  # two for each scheduler
LEAST_ROUNDS = 4  # with fewer, most of the loop is the filling of the pipeline


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.listing(launch) + needs.stalls(launch) + needs.occupancy(launch)


def propose(launch: ModelledLaunch) -> Fix | None:
    usage, fit = launch.usage, kernel_occupancy(launch.kernel, launch.hardware.device)
    loads = [group for group in usage.groups if Trait.AWAITED in group.traits]
    rounds = sum(group.round_trips for group in loads) / (launch.launched_warps or 1)
    if not usage.tile_warps or fit is None or rounds < LEAST_ROUNDS or not is_matrix_product(launch):
        return None
    loaded = SECTOR_BYTES * sum(group.ideal_sectors for group in usage.groups if not group.is_store)
    # The tile is no larger than the shared memory that holds it now.
    tile_bytes = min(
        fit.demand.shared_bytes, round(ratio(loaded, rounds * (launch.kernel.shape.blocks or 1)))
    )
    copies = launch.uses_tensor_cores
    room = fit.architecture.max_shared_bytes_per_block - fit.demand.shared_bytes
    stages = min(STAGES if copies else 2, 1 + int(ratio(room, tile_bytes)))

    def holding(stages: int) -> Occupancy:
        shared_bytes = fit.demand.shared_bytes + (stages - 1) * tile_bytes
        return occupancy(fit.architecture, replace(fit.demand, shared_bytes=shared_bytes))

    # One warpgroup alone on an SM has none to fill its gaps, which costs more than a third tile gains.
    if stages > 2 and holding(stages).warps_per_sm < LEAST_WARPS <= holding(2).warps_per_sm:
        stages = 2
    staged = holding(stages)

    def ahead(group: InstructionGroup) -> InstructionGroup:
        if Trait.AWAITED in group.traits:
            trips = group.round_trips * max(WAITS_LEFT, 1 / rounds)
            group = replace(group, round_trips=trips, traits=group.traits - {Trait.AWAITED})
        if not copies or Trait.LOOPED not in group.traits:
            return group
        if group.opcode in opcodes.GLOBAL_LOADS:
            return replace(group, mnemonic="LDGSTS.128", wavefronts=group.executed)
        return group.scaled(0) if group.opcode == "STS" else group

    after = replace(
        rewritten(launch, ahead),
        tile_warps=None,
        parked=min(usage.parked, PARKED_AFTER),
        warps=min(usage.warps, staged.warps_per_sm if stages > 1 else FULL_OCCUPANCY * usage.warps),
    )
    waiting = stall_share(launch.counters, "long_scoreboard")
    text = (
        f"A block loads a tile of {size(tile_bytes)}, waits for it, and only then multiplies. "
        f"Warps spend {percent(waiting)} of their time waiting for memory."
    )
    evidence = Evidence(text, waiting, 0.0, STALL_PREFIX + "long_scoreboard" + STALL_SUFFIX)
    blocks = plural(staged.blocks_per_sm, "block")
    cost = f"That takes {size(staged.demand.shared_bytes)} of shared memory, for {blocks} per SM."
    if stages == 1:
        stages, cost = 2, "Halve the tile along K first, since no second one fits."
    how = "Copy the next ones with cp.async (cuda::memcpy_async) or TMA while the block multiplies."
    if not copies:
        how = (
            "Load the next one into registers before the products, and store it after them. "
            "Clamp its address instead of guarding it, or the compiler may move it past them."
        )
    return Fix(
        after,
        COPY_CERTAINTY if copies else REGISTER_CERTAINTY,
        (evidence,),
        f"Keep {stages} tiles in shared memory. {how} {cost}",
        blamed_lines(loads, lambda group: group.sectors),
        covers=("barrier-stall", "few-bytes-in-flight", "low-occupancy"),
        in_triton=f"Launch with num_stages={stages}, and keep the loads in a for loop with tl.dot. {cost}",
        space="the number of stages",
    )


RULE = Rule("no-pipelining", "Loads and products take turns", missing, propose)
