"""A block's resources leave an SM too few warps to hide their waiting."""

from collections.abc import Iterator

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, metric
from harness.analysis.kernel.time_model.edits import FULL_OCCUPANCY, relaunched, with_busy
from harness.analysis.kernel.time_model.launch import FULL_WAVE, ModelledLaunch
from harness.analysis.kernel.time_model.usage import Unit, Usage
from harness.analysis.kernel.traits import ENOUGH_ELIGIBLE_WARPS, LEAST_USUAL_BLOCK, lacks_warps
from harness.analysis.units import figures, number, percent
from harness.model.device import Device
from harness.model.hardware.architectures import FIRST_ASYNCHRONOUS, KIB, WARP_SIZE
from harness.model.hardware.occupancy import Limiter, kernel_occupancy, most_registers, most_shared_bytes
from harness.model.kernel import Kernel

LOW_OCCUPANCY, VERY_LOW_OCCUPANCY = 0.7, 0.3  # above the first, more warps hide little more
SPARE_WARPS = 1.3  # the grid must hold this many times the resident warps for a higher limit to admit more
USUAL_BLOCK = 256  # divides the threads of an SM in every architecture
STARTS_BUSY = 0.7  # the rate of starts is assumed, so only a large share of it counts
FEW_REGISTERS = 64  # too few for the accumulators of a warpgroup's matrix product
SUSPECT_OCCUPANCY = 0.25  # worth a word even where nothing shows that warps are lacking
# Surest with very few warps, and least sure where the grid has to change too.
STARVED_CERTAINTY, STARTS_CERTAINTY, CERTAINTY, REGRID_CERTAINTY = 0.85, 0.7, 0.6, 0.5


def missing(launch: ModelledLaunch) -> list[str]:
    lacking = needs.occupancy(launch) + needs.counters(launch, "eligible_warps")
    # Newer GPUs can be kept busy by a few warps that drive asynchronous units, and only these show it.
    newer = (launch.hardware.device.compute_capability or (0, 0)) >= FIRST_ASYNCHRONOUS
    registers = launch.kernel.resources.registers
    if newer and (registers is None or registers > FEW_REGISTERS):
        lacking += needs.totals(launch, "tma_load_bytes") and needs.stalls(launch)
    return lacking


def propose(launch: ModelledLaunch) -> Fix | None:
    allowed, most = launch.allowed_warps or 0, launch.hardware.max_warps_per_sm or 0
    if (launch.waves or 0) < FULL_WAVE or not lacks_warps(launch):
        return None
    threads = launch.kernel.shape.threads_per_block or USUAL_BLOCK
    if allowed > LOW_OCCUPANCY * most:
        return _slow_to_start(launch, threads, most)
    supply = (launch.launched_warps or 0) / (launch.hardware.sm_count or 1)
    change = _change(launch, threads, allowed, most)
    # A full SM leaves a thread 32 registers, which a kernel that needs many will not do with.
    fit = kernel_occupancy(launch.kernel, launch.hardware.device)
    by_registers = fit is not None and Limiter.REGISTERS in fit.limiters
    # Accumulators fill a tensor-core kernel's registers by design, and a cap would spill them.
    if by_registers and launch.uses_tensor_cores and (launch.kernel.resources.registers or 0) > FEW_REGISTERS:
        return None
    reach = min(most, max(2 * allowed, most / 2)) if by_registers else most
    if supply < SPARE_WARPS * allowed:
        after, certainty = _with_warps(launch, threads, reach), REGRID_CERTAINTY * launch.usage.spread
        change += " The grid must grow as well, since all its blocks are resident already."
    else:
        after = _with_warps(launch, threads, min(reach, supply))
        certainty = (
            STARVED_CERTAINTY if allowed <= VERY_LOW_OCCUPANCY * most or threads <= WARP_SIZE else CERTAINTY
        )

    text = f"The launch allows {number(allowed)} warps on an SM, which can hold {most}."
    evidence = [Evidence(text, allowed, most, metric("theoretical_warps_per_sm"))]
    if (eligible := launch.counters.eligible_warps) is not None:
        text = f"A scheduler has {figures(eligible, 2)} warps ready to issue, and needs one."
        evidence.append(Evidence(text, eligible, ENOUGH_ELIGIBLE_WARPS, metric("eligible_warps")))
    return Fix(after, certainty, tuple(evidence), change, is_switch=True)


def _slow_to_start(launch: ModelledLaunch, threads: int, most: int) -> Fix | None:
    """Small, brief blocks end sooner than new ones can start, so the SM never reaches its limit."""
    warps = launch.usage.warps
    starts_busy = launch.share(Unit.DISPATCH)
    if threads >= LEAST_USUAL_BLOCK or starts_busy < STARTS_BUSY or warps > LOW_OCCUPANCY * most:
        return None
    text = f"An SM holds {figures(warps)} of {most} warps on average, since blocks end as fast as they start."
    evidence = Evidence(text, warps, most, metric("achieved_occupancy"))
    change = (
        f"Use blocks of {USUAL_BLOCK} threads instead of {threads}, or let each loop over more of the work."
    )
    return Fix(_with_warps(launch, threads, most), STARTS_CERTAINTY, (evidence,), change, is_switch=True)


def _with_warps(launch: ModelledLaunch, threads: int, warps: float) -> Usage:
    after = relaunched(launch.usage, warps=FULL_OCCUPANCY * warps)
    return with_busy(after, Unit.DISPATCH, after.limit_ns(Unit.DISPATCH) * min(1, threads / USUAL_BLOCK))


def _change(launch: ModelledLaunch, threads: int, allowed: float, most: int) -> str:
    fit = kernel_occupancy(launch.kernel, launch.hardware.device)
    general = "Use fewer registers or less shared memory in a block, or another block size."
    if fit is None or not fit.blocks_per_sm:
        return general
    blocks = fit.blocks_per_sm
    full = min(fit.limits[Limiter.WARPS], fit.limits[Limiter.BLOCKS])
    wanted = min(2 * blocks, full)
    now = f"{blocks} {'block' if blocks == 1 else 'blocks'} per SM"
    if fit.warps_per_sm > allowed:
        return (
            f"The block's resources would allow {now}, but the launch got fewer. "
            "Raise cudaFuncAttributePreferredSharedMemoryCarveout, or use smaller clusters."
        )
    if wanted <= blocks:
        return (
            f"Blocks of {threads} threads fill only {fit.warps_per_sm} of {most} warp slots at {now}. "
            f"Use blocks of {USUAL_BLOCK} threads."
        )
    advice = []
    shared = most_shared_bytes(fit.architecture, wanted)
    if Limiter.SHARED_MEMORY in fit.limiters and shared:
        advice.append(
            f"{figures(fit.demand.shared_bytes / KIB)} KB of shared memory allows {now}; "
            f"{shared // KIB or figures(shared / KIB)} KB would allow {wanted}."
        )
        if wanted < full <= fit.limits[Limiter.REGISTERS] and (
            least := most_shared_bytes(fit.architecture, full)
        ):
            advice.append(f"The whole gain may need {full}, at {least // KIB or figures(least / KIB)} KB.")
    if Limiter.REGISTERS in fit.limiters and (registers := most_registers(threads, wanted)):
        advice.append(
            f"{fit.demand.registers} registers a thread allow {now}; {registers} would allow {wanted}. "
            f"Ask for that with __launch_bounds__({threads}, {wanted}), and check that nothing spills."
        )
    return " ".join(advice) or general


def symptoms(kernel: Kernel, device: Device) -> Iterator[Evidence]:
    if kernel.counters and (share := kernel.counters.theoretical_occupancy) and share <= SUSPECT_OCCUPANCY:
        text = f"its blocks can fill only {percent(share)} of an SM"
        yield Evidence(text, share, 1.0, metric("theoretical_occupancy"))


RULE = Rule(
    "low-occupancy", "Too few warps fit on an SM", missing, propose, example="reverse", symptoms=symptoms
)
