"""Warps wait at barriers: for one thread that works alone, or at many barriers a few instructions apart."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, counted_by
from harness.analysis.kernel.time_model.edits import rewritten
from harness.analysis.kernel.time_model.groups import InstructionGroup, executed, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.traits import is_leader
from harness.analysis.units import figures, percent
from harness.compile.opcodes import AddressSpace
from harness.importers.ncu.metrics import STALL_PREFIX, STALL_SUFFIX
from harness.model.hardware.architectures import WARP_SIZE

LEAST_PARKED = 0.15  # less is what any kernel with a barrier has
PARKED_AFTER = 0.2  # the one barrier that shuffles leave still held warps 20 to 36% of the time
# A barrier behind loads waits for the slowest of them: 25 to 33% in tiled transposes at the DRAM roof.
PARKED_BEHIND_LOADS, CLEARLY_UNEVEN = 0.25, 0.4
BARRIERS_PER_TILE = 2  # one after it is filled, one before it is filled again
INSTRUCTIONS_PER_ROUND, MOST_SAVED = 10, 0.7  # of a tree in shared memory
NOTICEABLE = 0.05  # of the instructions
CERTAINTY, CERTAINTY_PER_PARKED = 0.5, 0.45  # a rewrite, and the surer the more of the time is spent waiting


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.stalls(launch) + needs.occupancy(launch)


def propose(launch: ModelledLaunch) -> Fix | None:
    groups, parked = launch.usage.groups, launch.usage.parked
    barriers = executed(group for group in groups if group.opcode == "BAR")
    if parked < LEAST_PARKED or launch.is_asynchronous or (launch.per_instruction and not barriers):
        return None
    warps = launch.launched_warps or 1
    needed = BARRIERS_PER_TILE * max(warps, sum(group.round_trips for group in groups))
    in_rounds = min(MOST_SAVED, ratio(INSTRUCTIONS_PER_ROUND * barriers, executed(groups)))
    saved = max(0, 1 - ratio(needed, barriers, 1)) * in_rounds
    alone = ratio(executed(group for group in groups if is_leader(launch, group)), executed(groups))

    def in_parallel(group: InstructionGroup) -> InstructionGroup:
        if is_leader(launch, group) and group.space is not AddressSpace.GLOBAL_ATOMIC:
            return group.scaled(1 / WARP_SIZE)
        if group.space is AddressSpace.SHARED:
            # Passes lost to bank conflicts are that cause's to gain.
            passes = group.wavefronts - min(group.wavefronts, saved * group.ideal_wavefronts)
            return replace(group.scaled(1 - saved), wavefronts=passes)
        return group if group.space else group.scaled(1 - saved)

    avoidable = max(saved, alone) > NOTICEABLE or parked > CLEARLY_UNEVEN
    after = replace(
        rewritten(launch, in_parallel),
        parked=min(parked, PARKED_AFTER if avoidable else PARKED_BEHIND_LOADS),
    )
    text = f"Warps spend {percent(parked)} of their time at barriers, ideally none."
    evidence = [Evidence(text, parked, 0.0, STALL_PREFIX + "barrier" + STALL_SUFFIX)]
    shuffles = (
        "Reduce or scan within each warp with shuffles (__shfl_*_sync), then combine the warps' results once."
    )
    if alone > max(saved, NOTICEABLE):
        text = f"{percent(alone)} of the instructions run on one thread while its block waits."
        evidence.append(Evidence(text, alone, 0.0, counted_by(launch, "instructions")))
        change = f"Share that thread's work among the block's {launch.block_warps} warps. {shuffles}"
    elif saved > NOTICEABLE:
        text = (
            f"A warp passes {figures(barriers / warps)} barriers, where {figures(needed / warps)} would do."
        )
        evidence.append(Evidence(text, barriers / warps, needed / warps, counted_by(launch, "instructions")))
        change = f"{shuffles} Where only a warp's own threads exchange data, __syncwarp is enough."
    else:
        change = (
            f"Even out what the block's {launch.block_warps} warps do between barriers, or use "
            "smaller blocks, so that another can run while one waits. In a reduction, use shuffles."
        )
    lines = blamed_lines(groups, lambda group: group.barrier_samples) or blamed_lines(
        groups, lambda group: group.executed * (group.opcode == "BAR")
    )
    return Fix(after, CERTAINTY + CERTAINTY_PER_PARKED * parked, tuple(evidence), change, lines)


RULE = Rule("barrier-stall", "Warps wait at barriers", missing, propose, example="prefix_sum")
