"""How long each unit was busy, from the finest counters that the export has."""

from harness.analysis.kernel.time_model.hardware import Hardware
from harness.analysis.kernel.time_model.usage import CORE_UNITS, L1_UNITS, Unit
from harness.analysis.traffic import product
from harness.analysis.work import uses_tensor_cores
from harness.model.counters import Counters
from harness.model.hardware.architectures import Calibration
from harness.model.kernel import Kernel

# ncu's overall figures repeat their busiest part. Only one that is clearly higher tells of another part.
OTHER_PART_FROM = 1.05
L2_ECHO = 1.1  # an overall figure of L2 within this factor of DRAM's is taken to repeat it
L2_PARTS = ("l2_input_busy", "l2_output_busy", "l2_tag_busy", "l2_sector_busy", "l2_data_busy")


def busy_shares(kernel: Kernel, counters: Counters, hardware: Hardware) -> dict[Unit, float]:
    """Shares of the launch's duration, at each unit's reachable rate."""
    active, calibration = active_share(counters, hardware), hardware.calibration
    l1_overall = _first(counters.l1_throughput, product(counters.l1_active_throughput, active))
    counted = {
        Unit.DRAM: dram_share(counters, hardware),
        Unit.L2: _l2_share(counters, calibration),
        Unit.ATOMIC: _atomic_share(counters, calibration.one_address_slowdown),
        Unit.PORT: _most(counters.l1_request_port_busy, counters.l1_fill_port_busy),
        Unit.L1: _most(_first(counters.l1_data_busy, l1_overall), counters.l1_writeback_busy),
        Unit.LSU: _most(counters.l1_input_busy, counters.lsu_busy),
        Unit.ISSUE: _first(counters.issue_busy, product(counters.issued_warps, active)),
        Unit.FMA: _most(counters.fma_busy, counters.fma_heavy_busy),
        Unit.ALU: counters.alu_busy,
        Unit.XU: counters.xu_busy,
        Unit.FP64: counters.fp64_busy,
        Unit.TENSOR: counters.tensor_busy,
    }
    shares = {unit: min(1, share) for unit, share in counted.items() if share is not None}
    if Unit.TENSOR in shares and not uses_tensor_cores(kernel):
        # Packed FP16 arithmetic borrows the tensor pipe.
        shares[Unit.FMA] = max(shares.get(Unit.FMA, 0), shares.pop(Unit.TENSOR))
    if not {Unit.DRAM, Unit.L2, Unit.L1} <= shares.keys():
        _add_other_part(shares, Unit.MEMORY, counters.memory_throughput, Unit.DRAM, Unit.L2, *L1_UNITS)
    if Unit.DRAM not in shares and counters.memory_throughput is not None:
        # DRAM may be as busy as the data that passes through L2 allows, and no gain may count on less.
        through_l2 = _first(counters.l2_data_busy, shares.get(Unit.L2), 1) or 0
        most = min(1, counters.memory_throughput, through_l2 / calibration.l2_time_per_dram_time)
        shares[Unit.MEMORY] = max(shares.get(Unit.MEMORY, 0), most)
    if not counts_every_pipe(counters):
        _add_other_part(shares, Unit.SM, counters.sm_throughput, Unit.TENSOR, Unit.LSU, *CORE_UNITS)
    if kernel.shape.blocks and counters.duration_ns:
        starting_ns = kernel.shape.blocks * calibration.block_start_cycles * hardware.cycle_ns
        shares[Unit.DISPATCH] = min(1, starting_ns / counters.duration_ns)
    reachable = {Unit.DRAM: hardware.dram_reachable, Unit.L2: calibration.l2_reachable}
    return {unit: min(1, share / reachable.get(unit, 1)) for unit, share in shares.items()}


def counts_every_pipe(counters: Counters) -> bool:
    pipes = (counters.fma_busy, counters.alu_busy, counters.xu_busy, counters.fp64_busy, counters.tensor_busy)
    return None not in (counters.issue_busy, *pipes)


def active_share(counters: Counters, hardware: Hardware) -> float | None:
    """Of the launch, in which the average SM had a warp."""
    if not counters.sm_active_cycles or not counters.duration_ns:
        return None
    return min(1, counters.sm_active_cycles * hardware.cycle_ns / counters.duration_ns)


def dram_share(counters: Counters, hardware: Hardware) -> float | None:
    if counters.dram_throughput is not None:
        return counters.dram_throughput
    read, written = counters.dram_read_bytes, counters.dram_write_bytes
    if read is None or written is None or not counters.duration_ns or not hardware.dram_peak_bytes_per_ns:
        return None
    return (read + written) / counters.duration_ns / hardware.dram_peak_bytes_per_ns


def busiest_of_l2(counters: Counters) -> float | None:
    """ncu's overall figure, or the largest of the parts that decide it."""
    parts = [getattr(counters, field) for field in L2_PARTS]
    if counters.l2_throughput is not None or None in parts:
        return counters.l2_throughput
    return _most(*parts, counters.l2_link_busy, counters.l2_atomic_busy)


def _l2_share(counters: Counters, calibration: Calibration) -> float | None:
    parts = [getattr(counters, field) for field in L2_PARTS]
    overall, dram = counters.l2_throughput, counters.dram_throughput
    if None not in parts or not overall:
        return _most(*parts)
    # The overall figure includes L2's side of the DRAM traffic, and then only echoes DRAM's.
    if dram and overall < L2_ECHO * dram:
        return _most(min(overall, calibration.l2_time_per_dram_time * dram), *parts)
    return overall


def _atomic_share(counters: Counters, one_address_slowdown: float) -> float | None:
    average, busiest = counters.l2_atomic_busy, counters.busiest_l2_atomic_busy
    if average is not None and busiest is not None and busiest > one_address_slowdown * average:
        return one_address_slowdown * busiest
    return _most(average, busiest)


def _add_other_part(shares: dict[Unit, float], other: Unit, overall: float | None, *named: Unit) -> None:
    if overall is not None and overall >= OTHER_PART_FROM * max(shares.get(unit, 0) for unit in named):
        shares[other] = min(1, overall)


def _most(*shares: float | None) -> float | None:
    return max((share for share in shares if share is not None), default=None)


def _first(*shares: float | None) -> float | None:
    return next((share for share in shares if share is not None), None)
