"""Many threads' atomics go to few addresses, and are served one by one."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, counted_by, metric
from harness.analysis.kernel.time_model.edits import rewritten, with_busy
from harness.analysis.kernel.time_model.groups import RACING_TRIES, InstructionGroup, executed, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit, Usage
from harness.analysis.kernel.traits import LEADER_LANES
from harness.analysis.units import figures, number, percent
from harness.compile.opcodes import AddressSpace
from harness.model.hardware.architectures import SECTOR_BYTES, WARP_SIZE

CERTAINTY = 0.85  # the atomics are counted, but combining them adds work
LOOP_CERTAINTY = 0.7  # which instructions a block runs once, and which for each element, is a guess
RANDOM_PASSES = 4  # 32 threads that choose among 32 banks at random need 3.5, without any contention
DRAM_EXCESS = 1.1  # a margin on the bytes loaded, which DRAM never matches exactly
LOADS_IN_FLIGHT = 4  # in an unrolled loop
INSTRUCTIONS_PER_EXCHANGE, MOST_SAVED = 4, 0.8  # around each shuffle, shared access or barrier of a sum


def missing(launch: ModelledLaunch) -> list[str]:
    counted = ("global_atomic_sectors", "global_reduction_sectors", "global_load_sectors")
    return needs.totals(launch, *counted) + needs.counters(launch, "l2_atomic_busy")


def propose(launch: ModelledLaunch) -> Fix | None:
    in_l2 = launch.usage.accesses(AddressSpace.GLOBAL_ATOMIC)
    shared = launch.usage.accesses(AddressSpace.SHARED_ATOMIC)
    if shared and (not in_l2 or launch.share(Unit.ATOMIC) < launch.share(Unit.L1)):
        return _in_shared_memory(launch, shared)
    return _in_l2(launch, in_l2) if in_l2 else None


def _in_shared_memory(launch: ModelledLaunch, atomics: list[InstructionGroup]) -> Fix:
    passes = sum(group.wavefronts for group in atomics) / executed(atomics)
    tries = max(group.tries for group in atomics)
    if tries > RACING_TRIES:
        text = f"A warp tries a shared atomic {figures(tries)} times before all its threads get through."
        evidence = Evidence(text, tries, 1.0, counted_by(launch, "shared_atomics"))
    else:
        text = f"A shared atomic takes {figures(passes)} passes, ideally one."
        evidence = Evidence(text, passes, 1.0, metric("shared_atomic_wavefronts"))
    change = (
        "For a sum, add in registers, then over the warp with shuffles (__shfl_down_sync), and let one "
        "thread add the result. For bins, keep several copies and choose one by the thread's lane."
    )
    lines = blamed_lines(atomics, lambda group: group.wavefronts)
    return Fix(_combined(launch, left=1), CERTAINTY, (evidence,), change, lines)


def _in_l2(launch: ModelledLaunch, atomics: list[InstructionGroup]) -> Fix:
    sent = sum(group.threads for group in atomics)
    blocks, wave = launch.kernel.shape.blocks, launch.blocks_per_wave
    text = f"{number(round(sent))} atomics go to L2" + (f" from {blocks:,} blocks." if blocks else ".")
    busy = launch.share(Unit.ATOMIC)
    queued = f"Serving them in turn takes {percent(busy)} of the time."
    lines = blamed_lines(atomics, lambda group: group.sectors)

    def fix(after: Usage, certainty: float, ideal: int | None, change: str, best: Usage | None = None) -> Fix:
        evidence = (
            Evidence(text, sent, ideal, metric("global_reduction_sectors")),
            Evidence(queued, busy, 0.0, metric("busiest_l2_atomic_busy")),
        )
        return Fix(after, certainty, evidence, change, lines, best)

    if blocks and wave and sent <= blocks:
        change = (
            f"Even one atomic a block is too many. Let {wave:,} blocks loop over the input, unrolled or "
            "with 16-byte loads, and sum and add once each at the end."
        )
        return fix(_looped(launch, min(1, wave / blocks)), LOOP_CERTAINTY, wave, change)
    per_block = ratio(blocks or sent, sent)
    if sent < LEADER_LANES * executed(atomics):
        change = "Each warp sends its own atomic. Combine a block's in shared memory, and send one."
        return fix(_combined(launch, min(1, per_block)), CERTAINTY, blocks, change)
    per_warp = ratio(launch.launched_warps or sent, sent)
    change = (
        "Combine before the atomic. For a sum, add in registers, then over the warp with shuffles "
        "(__shfl_down_sync): one atomic a warp gives the expected gain, and one a block the high estimate. "
        "For bins, count in shared memory and merge once."
    )
    after, best = (_combined(launch, min(1 / WARP_SIZE, left)) for left in (per_warp, per_block))
    return fix(after, CERTAINTY, blocks, change, best)


def _combined(launch: ModelledLaunch, left: float) -> Usage:
    """With this share of the atomics going to L2, and no thread racing another of its warp."""
    left = max(left, _uncontended_share(launch))

    def combined(group: InstructionGroup) -> InstructionGroup:
        group = group.scaled(min(1, RACING_TRIES / group.tries))
        if group.space is AddressSpace.GLOBAL_ATOMIC:
            return replace(
                group, sectors=group.sectors * left, wavefronts=max(group.executed, group.wavefronts * left)
            )
        if group.space is AddressSpace.SHARED_ATOMIC and group.wavefronts > RANDOM_PASSES * group.executed:
            return replace(group, wavefronts=group.executed)
        return group

    return rewritten(launch, combined)


def _uncontended_share(launch: ModelledLaunch) -> float:
    """An atomic whose sector has to come from DRAM is the first there, and has nothing to combine with."""
    loads = [group for group in launch.usage.groups if not group.is_store and not group.is_atomic]
    # DRAM delivers pairs of sectors, so a lone one counts twice.
    loaded = SECTOR_BYTES * sum(group.sectors + group.wasted_sectors for group in loads)
    fetched = ((launch.usage.dram_read_bytes or 0) - DRAM_EXCESS * loaded) / SECTOR_BYTES
    sent = sum(group.sectors for group in launch.usage.groups if group.space is AddressSpace.GLOBAL_ATOMIC)
    return min(1, ratio(max(0, fetched), sent))


def _looped(launch: ModelledLaunch, left: float) -> Usage:
    """With this share of the blocks. Each sums once, and keeps several loads in flight until then."""
    groups = launch.usage.groups
    others = executed(group for group in groups if not group.space)
    saved = min(MOST_SAVED, ratio(INSTRUCTIONS_PER_EXCHANGE * executed(filter(_is_summing, groups)), others))

    def looped(group: InstructionGroup) -> InstructionGroup:
        if _is_summing(group):
            return group.scaled(left)
        if group.space:
            return replace(group, round_trips=group.round_trips * max(left, 1 / LOADS_IN_FLIGHT))
        return group.scaled(1 - saved * (1 - left))

    after = replace(rewritten(launch, looped), parked=launch.usage.parked * left)
    return with_busy(after, Unit.DISPATCH, after.limit_ns(Unit.DISPATCH) * left)


def _is_summing(group: InstructionGroup) -> bool:
    return (
        group.is_atomic or group.space in (AddressSpace.SHARED, AddressSpace.SHUFFLE) or group.opcode == "BAR"
    )


RULE = Rule("atomic-contention", "Atomics queue for the same addresses", missing, propose, example="reduce")
