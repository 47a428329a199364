"""A kernel's bytes at each level of memory, against the least that would do."""

from harness.analysis import traffic, units
from harness.analysis.run import KernelAnalysis, RunAnalysis
from harness.model.counters import Counters
from harness.model.device import Level
from harness.model.hardware.architectures import SECTOR_BYTES, WAVEFRONT_BYTES
from harness.report.plots.diagrams import Stage, memory_flow
from harness.report.view import Panel


def memory_panel(analysis: RunAnalysis, kernel: KernelAnalysis) -> Panel:
    title, counters = "Bytes through memory", kernel.counters
    problem = analysis.run.problem
    alone = len(analysis.kernels_of(kernel.kernel.variant)) == 1 and (kernel.kernel.launches or 1) == 1
    least = problem.least_bytes if problem and alone else None
    stages, shared = memory_stages(counters, least)
    if all(stage.moved_bytes is None for stage in stages):
        return Panel(title, "No traffic counters were collected.")
    note = "A band is as wide as its bytes. Its solid core, where known, is the least: "
    note += "what the problem needs" if least else "the same accesses coalesced"
    note += ", and in shared memory the same accesses without bank conflicts." if shared else "."
    return Panel(title, note, drawings=(memory_flow(stages, shared),))


def memory_stages(counters: Counters, least: float | None) -> tuple[list[Stage], Stage | None]:
    moved, through_l1 = traffic.level_bytes(counters), traffic.cached_bytes(counters)
    coalesced = traffic.product(counters.ideal_global_sectors, SECTOR_BYTES)
    loaded = stored = None
    if through_l1 is not None:
        loaded = ((counters.global_load_sectors or 0) + (counters.local_load_sectors or 0)) * SECTOR_BYTES
        stored = through_l1 - loaded  # atomics too
    l2, dram = moved.get(Level.L2), moved.get(Level.DRAM)
    stages = [
        _stage("L1", counters.l1_hit_rate, through_l1, least or coalesced, loaded, stored),
        _stage("L2", counters.l2_hit_rate, l2, least, counters.l2_to_l1_bytes, counters.l1_to_l2_bytes),
        _stage("DRAM", None, dram, least, counters.dram_read_bytes, counters.dram_write_bytes),
    ]
    # The per-instruction counters, where collected, count only the passes that its addresses call for.
    passes = counters.requested_shared_wavefronts
    passes = counters.shared_wavefronts if passes is None else passes
    if not passes:
        return stages, None
    sizes = (traffic.product(count, WAVEFRONT_BYTES) for count in (passes, counters.ideal_shared_wavefronts))
    return stages, _stage("Shared memory", None, *sizes)


def _stage(
    name: str,
    hit_rate: float | None,
    moved: float | None = None,
    least: float | None = None,
    read: float | None = None,
    written: float | None = None,
) -> Stage:
    amount = "not counted" if moved is None else units.size(moved)
    lines = [f"{amount}, {units.times(moved / least)} least" if moved and least else amount]
    lines += [
        f"{way} {units.size(count)}"
        for way, count in (("↑ read", read), ("↓ written", written))
        if count is not None
    ]
    hits = "" if hit_rate is None else f", {units.percent(min(hit_rate, 1))} hits"
    return Stage(name + hits, moved, least, tuple(lines))
