"""A matrix product runs on the CUDA cores, though its inputs would lose nothing on the tensor cores."""

import math
from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.language import is_variants_call
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, counted_by, metric
from harness.analysis.kernel.time_model.edits import rewritten, with_busy, with_dram_traffic
from harness.analysis.kernel.time_model.estimate import expected_gain
from harness.analysis.kernel.time_model.groups import InstructionGroup, Trait, executed
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit, Usage
from harness.analysis.kernel.traits import (
    OPERAND_BYTES,
    input_bytes,
    is_matrix_product,
    products,
    products_per_byte,
)
from harness.analysis.units import figures, percent
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.device import Precision

CERTAINTY = 0.7  # a rewrite, though of a well-known form
LEAST_PRODUCTS_PER_BYTE = 16  # a 5 × 5 stencil on 16-bit data has 12.5
INSTRUCTIONS_LEFT = 1 / 16  # fragments are 16 × 16
MOSTLY = 0.4  # under half, since the other operand may be of another type
REPLACED = ("small-tile", "no-pipelining", "dependent-chain")  # the products are rewritten whole
THIN_CERTAINTY = 0.8  # the instructions are counted, and the loads can stay
LEAST_THIN_PRODUCTS_PER_BYTE = 1.5  # a norm's sums have up to 1, and 4-bit weights or four queries have 2
FEW = 1 / 8  # special functions for each product, and bytes written for each that is read
THIN_INSTRUCTIONS_LEFT = 1 / 8  # an mma takes 256 values of the matrix, where a multiply-add takes 32
SUMMING = ("FFMA", "HFMA2", "FADD", "SHFL")


def missing(launch: ModelledLaunch) -> list[str]:
    loads = ("global_load_requests", "global_load_sectors", "shared_load_wavefronts")
    counted = needs.totals(launch, "tensor_busy", *loads, "instructions")
    flops = needs.flops(launch, Precision.FP32) + needs.flops(launch, Precision.FP16)
    return counted + flops + needs.counters(launch, "dram_read_bytes") + needs.grid(launch)


def propose(launch: ModelledLaunch) -> Fix | None:
    if launch.uses_tensor_cores:
        return None
    if products_per_byte(launch) < LEAST_PRODUCTS_PER_BYTE:
        return _thin_product(launch)
    if not is_matrix_product(launch):
        return None
    precision = _tensor_precision(launch)
    peak = launch.hardware.operations_per_cycle(precision) if precision else None
    if not precision or not peak:
        return None
    groups, calibration = launch.usage.groups, launch.hardware.calibration
    flops = 2 * sum(map(products, groups))
    rest = replace(rewritten(launch, lambda group: group.scaled(INSTRUCTIONS_LEFT)), parked=0)

    # A library keeps nothing of this kernel's way of loading, and reads its input about once.
    replaced = replace(rewritten(launch, lambda group: group.scaled(0)), parked=0)
    replaced = with_dram_traffic(launch, replaced, input_bytes(launch) or math.inf, math.inf)

    def at(usage: Usage, half_operations_per_cycle: float) -> Usage:
        rate = min(
            half_operations_per_cycle * 2 / OPERAND_BYTES[precision], calibration.library_tensor_share * peak
        )
        return with_busy(usage, Unit.TENSOR, launch.hardware.spread_ns(flops, rate))

    plain, library = at(rest, calibration.plain_wmma_operations), at(replaced, math.inf)
    staged = at(replaced, calibration.staged_wmma_operations)
    kind = "FP16 and BF16" if precision is Precision.TENSOR_FP16 else precision.operands
    reached = flops / launch.duration_ns / 1e3
    roof = peak * (launch.hardware.sm_count or 1) / launch.hardware.cycle_ns / 1e3
    text = (
        f"It multiplies matrices at {figures(reached)} TFLOP/s with the tensor cores idle. "
        f"Their {kind} peak at this clock is {figures(roof)} TFLOP/s."
    )
    evidence = Evidence(text, reached * 1e12, roof * 1e12, metric("tensor_busy"))
    # A kernel that has tiles in shared memory will keep them.
    tiled = any(group.opcode in ("STS", "LDGSTS") for group in groups)
    near, far = ("tiles in shared memory", "global memory")[:: 1 if tiled else -1]
    change = (
        "Call cuBLAS or CUTLASS for the high estimate. For the expected one, let each warp multiply "
        f"16 × 16 fragments from {near} with nvcuda::wmma, accumulating in 32 bits. "
        f"Fragments from {far} should gain about {figures(expected_gain(launch, plain if tiled else staged), 2)}×."
    )
    lines = blamed_lines(groups, products)
    if is_variants_call(launch):
        return Fix(library, CERTAINTY, (evidence,), change, lines, covers=REPLACED, ends_path=True)
    after, least = (staged, plain) if tiled else (plain, None)
    return Fix(after, CERTAINTY, (evidence,), change, lines, library, least, covers=REPLACED, ends_path=True)


def _thin_product(launch: ModelledLaunch) -> Fix | None:
    """A matrix is read once for a few vectors. mma then saves instructions, however little of it is used."""
    groups, read = launch.usage.groups, input_bytes(launch) or math.inf
    looped = [group for group in groups if Trait.LOOPED in group.traits]
    sums = [group for group in looped if products(group) and Trait.LITERAL not in group.traits]
    count = sum(map(products, sums))
    special = sum(group.threads for group in looped if group.opcode == "MUFU")
    written = sum(
        group.thread_bytes for group in launch.usage.accesses(AddressSpace.GLOBAL) if group.is_store
    )
    if count < LEAST_THIN_PRODUCTS_PER_BYTE * read or special > FEW * count or written > FEW * read:
        return None
    if _tensor_precision(launch) is not Precision.TENSOR_FP16:
        return None

    def by_mma(group: InstructionGroup) -> InstructionGroup:
        if Trait.LOOPED not in group.traits:
            return group
        if Trait.WIDENS in group.traits:
            return group.scaled(0)
        return group.scaled(THIN_INSTRUCTIONS_LEFT) if group.opcode in SUMMING else group

    after = rewritten(launch, by_mma)
    saved = 1 - executed(after.groups) / executed(groups)
    text = (
        f"It does {figures(count / read, 2)} multiply-adds of 16-bit values for each byte that it reads. "
        f"Widening, multiplying and summing them takes {percent(saved)} of its instructions."
    )
    change = (
        "Pass the 16-bit pairs straight to mma.sync.m16n8k16, with the matrix as A and the vectors as columns "
        "of B, padded to 8. mma sums in any order, so each lane can load 16 bytes of a row."
    )
    return Fix(
        after,
        THIN_CERTAINTY,
        (Evidence(text, saved, 0.0, counted_by(launch, "instructions")),),
        change,
        blamed_lines(sums, products),
        covers=("dependent-chain", "narrow-access", "low-reuse"),
        in_triton="Pad the vectors to 16, and multiply with tl.dot on the 16-bit blocks instead of tl.sum.",
        ends_path=True,
    )


def _tensor_precision(launch: ModelledLaunch) -> Precision | None:
    """FP32 inputs would be rounded to TF32, so they count only where the workload allows that, or a switch does it."""
    groups = launch.usage.groups
    count = sum(map(products, groups))
    if sum(products(group) for group in groups if group.opcode == "IDP") > MOSTLY * count:
        return Precision.TENSOR_INT8
    loads = launch.usage.loads(AddressSpace.GLOBAL)
    if sum(products(group) for group in groups if Trait.INTEGER_PRODUCT in group.traits) > MOSTLY * count:
        in_bytes = executed(group for group in loads if group.width_bytes == 1) > MOSTLY * executed(loads)
        return Precision.TENSOR_INT8 if in_bytes else None
    halves = 2 * sum(group.threads for group in groups if Trait.WIDENS in group.traits)
    if launch.per_instruction:
        short = (group for group in loads if group.opcode in opcodes.GLOBAL_LOADS and group.width_bytes == 2)
        halves = max(halves, sum(group.thread_bytes for group in short))
    packed = sum(products(group) for group in groups if group.opcode in ("HFMA2", "HMUL2"))
    if packed > MOSTLY * count or halves > MOSTLY * sum(group.thread_bytes for group in loads):
        return Precision.TENSOR_FP16
    allowed = launch.declared_precision is Precision.TENSOR_TF32 or is_variants_call(launch)
    doubles = sum(products(group) for group in groups if group.is_double)
    return Precision.TENSOR_TF32 if allowed and doubles < MOSTLY * count else None


RULE = Rule(
    "no-tensor-cores", "A matrix product leaves the tensor cores idle", missing, propose, example="gram"
)
