"""The GPU's constants: from the launch's own counters, else the measured roofs, else the GPU table."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.analysis.roofline import device_roofline, for_traffic
from harness.model.counters import Counters
from harness.model.device import Device, Level, Precision, Roofs
from harness.model.hardware.architectures import NOMINAL_CLOCK_HZ, Calibration, calibration_of
from harness.model.hardware.gpus import complete_device, dram_bytes_per_second, operations_per_clock
from harness.model.run import Run

PLAUSIBLE_DRAM_REACHABLE = (0.7, 1.0)  # outside it, the measured roof is of another memory clock


@dataclass(frozen=True)
class Hardware:
    device: Device
    calibration: Calibration
    sm_count: int | None
    max_warps_per_sm: int | None
    cycle_ns: float
    dram_peak_bytes_per_ns: float | None
    dram_reachable: float  # the share of that peak which a kernel can have
    roofs: Roofs | None

    def operations_per_cycle(self, precision: Precision) -> int | None:
        """Of one SM."""
        return operations_per_clock(self.device).get(precision)

    def spread_ns(self, instructions: float, per_cycle: float) -> float:
        """The time of this much work, shared by all SMs at this rate each."""
        return instructions / (self.sm_count or 1) / per_cycle * self.cycle_ns

    def product_ns(self, flops: Mapping[Precision, float]) -> float | None:
        """On the tensor cores, at the rate of a large product in practice, which power holds down."""
        ceilings = device_roofline(self.device, self.roofs).ceilings
        if not flops.keys() <= ceilings.keys():
            return None
        share = self.calibration.large_product_share
        return sum(
            1e9 * flops[each] / (ceilings[each].in_practice or share * ceilings[each].rate) for each in flops
        )


def hardware_of(counters: Counters, run: Run) -> Hardware:
    device = complete_device(run.device)
    clock_hz = counters.sm_clock_hz
    if not clock_hz and counters.elapsed_cycles and counters.duration_ns:
        clock_hz = counters.elapsed_cycles / counters.duration_ns * 1e9
    max_warps = device.max_warps_per_sm
    if not max_warps and counters.theoretical_warps_per_sm and counters.theoretical_occupancy:
        max_warps = round(counters.theoretical_warps_per_sm / counters.theoretical_occupancy)
    peak = dram_bytes_per_second(device)
    calibration = calibration_of(device.compute_capability)
    return Hardware(
        device,
        calibration,
        sm_count=round(counters.sm_count or 0) or device.sm_count or None,
        max_warps_per_sm=max_warps or None,
        cycle_ns=1e9 / (clock_hz or device.max_sm_clock_hz or NOMINAL_CLOCK_HZ),
        dram_peak_bytes_per_ns=peak / 1e9 if peak else None,
        dram_reachable=_measured_dram_share(counters, run, peak) or calibration.dram_reachable,
        roofs=run.roofs,
    )


def _measured_dram_share(counters: Counters, run: Run, peak: float | None) -> float | None:
    roofs = for_traffic(run.roofs, counters.dram_read_bytes, counters.dram_write_bytes)
    rates = [roof.bytes_per_second for roof in roofs.bandwidth if roof.level is Level.DRAM] if roofs else []
    if not rates or not peak:
        return None
    reachable = min(rates) / peak
    least, most = PLAUSIBLE_DRAM_REACHABLE
    return reachable if least <= reachable <= most else None
