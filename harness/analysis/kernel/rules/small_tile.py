"""A tiled matrix product loads each operand for too few results."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.language import Language, language_of
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, metric
from harness.analysis.kernel.time_model.edits import rewritten, with_busy
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, ratio
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit, Usage
from harness.analysis.kernel.traits import (
    OPERAND_BYTES,
    UNTILED_PRODUCTS,
    filled,
    input_bytes,
    is_matrix_product,
    needed_bytes,
    products,
    products_per_shared_word,
)
from harness.analysis.units import figures, size
from harness.analysis.work import tensor_flops
from harness.compile import opcodes
from harness.model.device import Precision
from harness.model.hardware.architectures import WAVEFRONT_BYTES, WITH_WGMMA

CERTAINTY = 0.8  # the traffic is counted, and the change is of a few constants
SIDES = (64, 128)  # the accumulators of a larger square tile do not fit two blocks on an SM
WIDE_SIDE = 171  # 128 × 256 loads as much as this square, and fits two warpgroups with an SM to themselves
LEAST_GROWTH = 1.3
# The side of the square that a read of shared memory feeds, over the block tile's: 64 × 32 of 128 × 128 for
# a warp, and 64 × 128 for a warpgroup.
WARP_PART, WARPGROUP_PART = 1 / 3, 2 / 3
THREAD_SIDE = 8  # the register tile of a block tile of 128 × 128 on 256 threads
COVERED = ("low-reuse", "low-occupancy", "barrier-stall", "narrow-access", "load-imbalance", "tail-wave")
WARPS_AFTER = 16  # a large tile's accumulators leave room for no more


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.listing(launch) + needs.occupancy(launch) + needs.counters(launch, "dram_read_bytes")


def propose(launch: ModelledLaunch) -> Fix | None:
    groups, tensor = launch.usage.groups, tensor_flops(launch.counters)
    loads = [group for group in groups if group.opcode in (*opcodes.TILE_LOADS, "UTMALDG")]
    staged = any(group.opcode in ("STS", "LDGSTS", "UTMALDG") for group in groups)
    # Without a register tile, the lack of one is the cause.
    tiled = tensor or (products_per_shared_word(launch) > UNTILED_PRODUCTS[1] and is_matrix_product(launch))
    loaded, distinct = needed_bytes(loads), input_bytes(launch)
    if not (staged and tiled and loaded and distinct):
        return None
    precision = max(tensor, key=tensor.__getitem__, default=Precision.FP32)
    flops = sum(tensor.values()) or 2 * sum(map(products, groups))
    side = flops * OPERAND_BYTES.get(precision, opcodes.WORD_BYTES) / loaded
    goals = (*SIDES, WIDE_SIDE) if _has_warpgroups(launch) and not _grows_one_way(launch) else SIDES
    # A tile that already spans a matrix reads the other one once, and cannot grow.
    options = {
        goal: _grown(launch, precision, flops, side, goal)
        for goal in goals
        if side * LEAST_GROWTH < goal <= side * loaded / distinct
    }
    if not options:
        return None
    goal = min(options, key=lambda each: options[each].predicted_ns)
    text = (
        f"Its blocks load {size(loaded)}, {figures(loaded / distinct, 2)} times the input, "
        f"as tiles of {side:.0f} × {side:.0f} results do."
    )
    each = THREAD_SIDE * goal // SIDES[-1]
    part = f"each warp {goal // 2} × 32" if tensor else f"each thread {each} × {each}"
    if _grows_one_way(launch):
        shape, in_triton = f"{goal // 2} rows or more", f"Raise BLOCK_M to {goal // 2} or more"
    elif goal == WIDE_SIDE:
        shape, in_triton = "128 × 256 results", "Set BLOCK_M to 128 and BLOCK_N to 256"
        part = "each of two warpgroups 64 × 256"
    else:
        shape, in_triton = f"{goal} × {goal} results", f"Set BLOCK_M and BLOCK_N to {goal}"
    return Fix(
        options[goal],
        CERTAINTY,
        (Evidence(text, side, goal, metric("l2_to_l1_bytes")),),
        f"Let a block compute {shape}, and {part}. That cuts the loads {figures(goal / side, 2)}-fold.",
        blamed_lines(loads, lambda group: group.ideal_sectors),
        covers=COVERED,
        in_triton=f"{in_triton}, with num_warps=4 or 8. That cuts the loads {figures(goal / side, 2)}-fold.",
        space="the tile's sizes",
    )


def _grows_one_way(launch: ModelledLaunch) -> bool:
    """With a softmax between two products, a block keeps its rows and streams all of the other operand."""
    return any(group.mnemonic == "MUFU.EX2" and Trait.LOOPED in group.traits for group in launch.usage.groups)


def _has_warpgroups(launch: ModelledLaunch) -> bool:
    return any(group.opcode in opcodes.WARPGROUP_PRODUCTS for group in launch.usage.groups)


def _grown(launch: ModelledLaunch, precision: Precision, flops: float, side: float, goal: int) -> Usage:
    usage, hardware, left = launch.usage, launch.hardware, side / goal
    # Triton takes the warpgroup's instruction once the tile is large enough for it.
    switches = language_of(launch) is Language.TRITON and hardware.device.compute_capability == WITH_WGMMA
    by_warpgroups = switches or _has_warpgroups(launch)
    if launch.uses_tensor_cores:
        read = WAVEFRONT_BYTES * sum(group.ideal_wavefronts for group in usage.groups if _is_operand(group))
        fed = goal * (WARPGROUP_PART if by_warpgroups else WARP_PART)
        operands_left = min(1, ratio(flops * OPERAND_BYTES.get(precision, 1) / fed, read, 1))
    else:
        operands_left = min(1, 2 * products_per_shared_word(launch) / (THREAD_SIDE * goal / SIDES[-1]))

    def grown(group: InstructionGroup) -> InstructionGroup:
        if _is_operand(group) and switches and launch.uses_tensor_cores:
            # That instruction reads shared memory itself, so no warp waits for fragments.
            return replace(group.scaled(operands_left), mnemonic="HGMMA")
        if _is_operand(group):
            keeps = opcodes.is_matrix(group.opcode) and not by_warpgroups
            return group if keeps else group.scaled(operands_left)
        is_result = group.opcode in ("STG", "UTMASTG") or group.is_atomic
        return group if is_result or group.opcode in opcodes.FLOAT_ARITHMETIC else group.scaled(left)

    after = rewritten(launch, grown)
    if switches and (peak := hardware.operations_per_cycle(precision)):
        after = with_busy(
            after, Unit.TENSOR, min(after.busy_ns.get(Unit.TENSOR, 0), hardware.spread_ns(flops, peak))
        )
    fewer = left if _grows_one_way(launch) else left**2
    per_sm = (launch.kernel.shape.blocks or 1) * fewer / (hardware.sm_count or 1)
    after = with_busy(after, Unit.DISPATCH, after.limit_ns(Unit.DISPATCH) * fewer)
    warps = WARPS_AFTER / 2 * min(1 if goal == WIDE_SIDE else 2, max(1, per_sm))
    tile_warps = usage.tile_warps and WARPS_AFTER // 2
    return replace(after, warps=warps, spread=min(usage.spread, filled(per_sm)), tile_warps=tile_warps)


def _is_operand(group: InstructionGroup) -> bool:
    return group.opcode in ("LDS", "LDSM") or opcodes.is_matrix(group.opcode)


RULE = Rule("small-tile", "The matrix product's tiles are too small", missing, propose)
