"""A kernel keeps Hopper's tensor cores busy with mma.sync, which reaches only two thirds of their rate."""

from dataclasses import replace

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, blamed_lines, metric
from harness.analysis.kernel.time_model.edits import rewritten, with_busy
from harness.analysis.kernel.time_model.groups import InstructionGroup
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit
from harness.analysis.units import flop_rate, percent
from harness.analysis.work import tensor_flops
from harness.compile import opcodes
from harness.model.hardware.architectures import WITH_WGMMA

CERTAINTY = 0.7  # a rewrite, though of a well-known form
WELL_FED = 0.5  # of the time; below it, the operands are what is late, whichever instruction multiplies
BY_WARPS = ("HMMA", "IMMA")
# With no fragments in registers, a block has room for the sums of twice the tile.
LOADS_LEFT = 0.5
INSTRUCTIONS_LEFT = 0.25  # of the indexing, since TMA works out the addresses
COVERED = ("small-tile", "no-pipelining", "bank-conflicts", "dependent-chain", "low-reuse")


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.listing(launch) if _is_well_fed(launch) and not launch.is_asynchronous else []


def propose(launch: ModelledLaunch) -> Fix | None:
    products = [group for group in launch.usage.groups if group.opcode in BY_WARPS]
    flops = tensor_flops(launch.counters)
    product_ns = launch.hardware.product_ns(flops)
    if not (_is_well_fed(launch) and products and product_ns) or launch.is_asynchronous:
        return None

    def by_warpgroups(group: InstructionGroup) -> InstructionGroup:
        if group.opcode in (*BY_WARPS, "LDSM", "STS", "NOP"):
            return group.scaled(0)
        if group.opcode in opcodes.TILE_LOADS:
            return replace(group.scaled(LOADS_LEFT), executed=0, wavefronts=0, round_trips=0)
        return group.scaled(INSTRUCTIONS_LEFT) if group.opcode in opcodes.BOOKKEEPING else group

    after = replace(rewritten(launch, by_warpgroups), tile_warps=None, parked=0)
    reached, reachable = (1e9 * sum(flops.values()) / time for time in (launch.duration_ns, product_ns))
    text = (
        f"It multiplies with mma.sync, which keeps the tensor cores {percent(launch.share(Unit.TENSOR))} busy "
        f"at {flop_rate(reached)}. With wgmma, a large product reaches {flop_rate(reachable)}."
    )
    change = (
        "Compile for sm_90a, and let each warpgroup multiply 64 rows with wgmma, straight from swizzled tiles "
        "in shared memory. Fill three or four stages of them by TMA, so that no operand passes through registers."
    )
    return Fix(
        with_busy(after, Unit.TENSOR, product_ns),
        CERTAINTY,
        (Evidence(text, reached, reachable, metric("tensor_busy")),),
        change,
        blamed_lines(products, lambda group: group.executed),
        covers=COVERED,
        in_triton="Triton takes wgmma where tl.dot has at least 64 rows, and num_warps is a multiple of 4.",
        ends_path=True,
    )


def _is_well_fed(launch: ModelledLaunch) -> bool:
    return launch.hardware.device.compute_capability == WITH_WGMMA and launch.share(Unit.TENSOR) >= WELL_FED


RULE = Rule("no-wgmma", "The products use mma.sync instead of wgmma", missing, propose, example="hgemm")
