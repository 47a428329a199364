"""Which of a rule's inputs a profile lacks, as ncu metric names."""

from harness.analysis.kernel.rule import metric
from harness.analysis.kernel.time_model.busy import counts_every_pipe
from harness.analysis.kernel.time_model.launch import ModelledLaunch, resident_warps
from harness.analysis.kernel.time_model.usage import L1_UNITS, Unit
from harness.analysis.kernel.time_model.waits import NEEDED_STALLS, has_all_stalls
from harness.importers.ncu import metrics
from harness.model.device import Precision
from harness.model.hardware.gpus import architecture_of

BOUND_FROM = 0.6  # with no unit this busy, warps are waiting rather than queueing


def roofs(launch: ModelledLaunch) -> list[str]:
    """No gain can be promised without knowing how near the memory and the SMs are to their limits."""
    counters, busy = launch.counters, launch.usage.busy_ns
    missing = []
    unexplained = lacks_dram_counters(launch) and launch.share(*Unit) < BOUND_FROM
    if unexplained or (Unit.DRAM not in busy and counters.memory_throughput is None):
        missing.append(metric("dram_throughput"))
    if not counts_every_pipe(counters) and counters.sm_throughput is None:
        missing.append(metric("sm_throughput"))
    return missing


def lacks_dram_counters(launch: ModelledLaunch) -> bool:
    """A GPU that shares the CPU's memory has none, so even ncu's overall figure for memory leaves DRAM out."""
    architecture = architecture_of(launch.hardware.device)
    if architecture is None:
        return Unit.DRAM not in launch.usage.busy_ns and launch.counters.memory_throughput is not None
    return architecture.integrated and not launch.share(Unit.DRAM)


def counters(launch: ModelledLaunch, *fields: str) -> list[str]:
    return [metric(field) for field in fields if getattr(launch.counters, field) is None]


def totals(launch: ModelledLaunch, *fields: str) -> list[str]:
    """Counters that per-instruction data makes needless."""
    return [] if launch.per_instruction else counters(launch, *fields)


def listing(launch: ModelledLaunch) -> list[str]:
    """Loops show only in the counters of each instruction."""
    return [] if launch.per_instruction else [metrics.INSTRUCTION_METRICS["threads"]]


def warpgroup_listing(launch: ModelledLaunch) -> list[str]:
    """For a kernel that may have wgmma."""
    return listing(launch) + stalls(launch) if launch.uses_tensor_cores and launch.is_asynchronous else []


def flops(launch: ModelledLaunch, precision: Precision) -> list[str]:
    if launch.per_instruction or precision in launch.counters.flops:
        return []
    return [metrics.THREAD_OPERATION.format(next(iter(metrics.THREAD_OPERATIONS[precision])))]


def l1(launch: ModelledLaunch) -> list[str]:
    return [] if any(unit in launch.usage.busy_ns for unit in L1_UNITS) else [metric("l1_data_busy")]


def stalls(launch: ModelledLaunch) -> list[str]:
    if has_all_stalls(launch.counters):
        return []
    return [metrics.STALL_PREFIX + reason + metrics.STALL_SUFFIX for reason in NEEDED_STALLS]


def grid(launch: ModelledLaunch) -> list[str]:
    known = {
        metrics.LAUNCH_SIZE.format("grid"): launch.kernel.shape.blocks,
        metrics.LAUNCH_SIZE.format("block"): launch.kernel.shape.threads_per_block,
        metric("sm_count"): launch.hardware.sm_count,
    }
    return [name for name, value in known.items() if not value]


def occupancy(launch: ModelledLaunch) -> list[str]:
    known = {
        metric("achieved_occupancy"): resident_warps(launch.counters, launch.hardware),
        metric("theoretical_warps_per_sm"): launch.allowed_warps,
        metric("theoretical_occupancy"): launch.hardware.max_warps_per_sm,
    }
    return grid(launch) + [name for name, value in known.items() if not value]
