"""Hardware counters of one launch. `readers/metrics.py` gives each one's meaning and ncu names."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.model.device import Precision


@dataclass(frozen=True)
class Counters:
    """Shares are fractions of 1. Pair cycles only with this `duration_ns`, never with a traced time."""

    # Time and clocks
    duration_ns: float | None = None
    sm_clock_hz: float | None = None
    dram_clock_hz: float | None = None
    elapsed_cycles: float | None = None
    sm_active_cycles: float | None = None
    busiest_sm_active_cycles: float | None = None

    # Occupancy and scheduling
    sm_count: float | None = None
    waves: float | None = None
    achieved_occupancy: float | None = None
    theoretical_occupancy: float | None = None
    active_warps_per_sm: float | None = None
    theoretical_warps_per_sm: float | None = None
    blocks_by_registers: float | None = None
    blocks_by_shared_memory: float | None = None
    blocks_by_warps: float | None = None
    blocks_by_slots: float | None = None
    blocks_by_barriers: float | None = None
    shared_carveout_bytes: float | None = None
    active_warps: float | None = None
    eligible_warps: float | None = None
    issued_warps: float | None = None

    # Each unit's share of its peak, over the whole launch
    sm_throughput: float | None = None
    memory_throughput: float | None = None
    dram_throughput: float | None = None
    l2_throughput: float | None = None
    l1_throughput: float | None = None
    l1_active_throughput: float | None = None
    l2_input_busy: float | None = None
    l2_output_busy: float | None = None
    l2_tag_busy: float | None = None
    l2_sector_busy: float | None = None
    l2_data_busy: float | None = None
    l2_link_busy: float | None = None
    l2_atomic_busy: float | None = None
    busiest_l2_atomic_busy: float | None = None
    l1_request_port_busy: float | None = None
    l1_fill_port_busy: float | None = None
    l1_data_busy: float | None = None
    l1_writeback_busy: float | None = None
    l1_input_busy: float | None = None
    issue_busy: float | None = None
    lsu_busy: float | None = None
    fma_busy: float | None = None
    fma_heavy_busy: float | None = None
    alu_busy: float | None = None
    xu_busy: float | None = None
    fp64_busy: float | None = None
    tensor_busy: float | None = None

    # Traffic. A sector is 32 bytes; a request is one warp's instruction
    dram_read_bytes: float | None = None
    dram_write_bytes: float | None = None
    dram_bytes: float | None = None  # both ways; some files give only this total
    l2_sectors: float | None = None
    l2_read_sectors: float | None = None
    l2_to_l1_bytes: float | None = None
    l1_to_l2_bytes: float | None = None
    tma_load_bytes: float | None = None
    tma_store_bytes: float | None = None
    l2_hit_rate: float | None = None
    l1_hit_rate: float | None = None
    global_load_requests: float | None = None
    global_load_sectors: float | None = None
    global_store_requests: float | None = None
    global_store_sectors: float | None = None
    global_atomic_requests: float | None = None
    global_atomic_sectors: float | None = None
    global_reduction_requests: float | None = None
    global_reduction_sectors: float | None = None
    local_load_requests: float | None = None
    local_load_sectors: float | None = None
    local_store_requests: float | None = None
    local_store_sectors: float | None = None
    global_load_missed_sectors: float | None = None
    local_load_missed_sectors: float | None = None
    global_sectors: float | None = None
    ideal_global_sectors: float | None = None
    global_load_bytes_per_sector: float | None = None
    global_store_bytes_per_sector: float | None = None
    shared_loads: float | None = None
    shared_stores: float | None = None
    shared_atomics: float | None = None
    shared_wavefronts: float | None = None
    shared_load_wavefronts: float | None = None
    shared_store_wavefronts: float | None = None
    shared_atomic_wavefronts: float | None = None
    shared_load_conflicts: float | None = None
    shared_store_conflicts: float | None = None
    requested_shared_wavefronts: float | None = None
    ideal_shared_wavefronts: float | None = None

    # Instructions
    instructions: float | None = None
    threads_per_instruction: float | None = None
    working_threads_per_instruction: float | None = None
    branch_efficiency: float | None = None
    branches: float | None = None
    divergent_branches: float | None = None
    spill_instructions: float | None = None

    # Warps per issued instruction in each state. Reasons differ by chip.
    stalls: Mapping[str, float] | None = None
    # Operations by precision, a multiply-add counting as two. A precision that was not counted is left out.
    flops: Mapping[Precision, float] = field(default_factory=dict)
