"""Metrics that a file lacks, but that follow by definition from those it has."""

import math

from harness.importers.ncu import metric_aliases as aliases
from harness.importers.ncu import metrics
from harness.importers.ncu.metrics import METRICS
from harness.model.hardware.architectures import SECTOR_BYTES

RESIDENT_WARPS_STEP = 8  # an SM holds 32, 48 or 64 warps; the step absorbs a percentage's rounding


def with_implied(given: dict[str, float]) -> dict[str, float]:
    """What the file gives always stands."""
    values = dict(given)

    def get(field: str) -> float | None:
        return next((values[name] for name in METRICS[field].names if name in values), None)

    def imply(name: str, *factors: float | None) -> None:
        known = [factor for factor in factors if factor is not None]
        if len(known) == len(factors):
            values.setdefault(name, math.prod(known))

    duration = get("duration_ns")
    seconds = duration / 1e9 if duration else None
    for field, sectors in aliases.DRAM_SECTORS.items():
        if get(field) is None:
            imply(METRICS[field].names[0], values.get(sectors), SECTOR_BYTES)
    if seconds and aliases.DRAM_RATE in values:
        imply(METRICS["dram_bytes"].names[0], float(round(values[aliases.DRAM_RATE] * seconds)))

    if get("sm_clock_hz") is None:
        imply(METRICS["sm_clock_hz"].names[0], values.get(aliases.SCHEDULER_CLOCK))
    imply(metrics.RATE_CYCLES, values.get(aliases.SCHEDULER_CLOCK, get("sm_clock_hz")), seconds)
    for opcode in aliases.DOUBLED_OPCODES:
        doubled = values.get(aliases.DOUBLED_RATE.format(opcode))
        imply(metrics.THREAD_OPERATION_RATE.format(opcode), doubled, 0.5)

    imply(metrics.DEVICE_COUNTS["sm_count"], get("sm_count"))
    warps, percent = get("theoretical_warps_per_sm"), get("theoretical_occupancy")
    if warps and percent and percent >= 1:
        steps = round(warps * 100 / percent / RESIDENT_WARPS_STEP)
        imply(metrics.DEVICE_COUNTS["max_warps_per_sm"], steps or None, RESIDENT_WARPS_STEP)
    return values
