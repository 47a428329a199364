"""What one SM holds and does in a clock, by compute capability.

Limits are those of NVIDIA's occupancy calculators (`cuda_occupancy.h`, `ncu_occupancy`). Rates are the
architecture whitepapers' dense peaks divided by SM count and clock; a rate that is not known is left out.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from harness.errors import InputError
from harness.model.device import Precision

Capability = tuple[int, int]

KIB = 1024
WARP_SIZE = 32

# The same from Volta to Blackwell.
MAX_THREADS_PER_BLOCK = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_REGISTERS_PER_THREAD = 255
REGISTERS_PER_SM = 65536
REGISTER_UNIT = 256  # a warp's registers are allocated in multiples of this
SCHEDULERS_PER_SM = 4  # each has its own quarter of the register file
SECTOR_BYTES = 32
WAVEFRONT_BYTES = 128  # one pass through L1: a line, or 32 banks of 4 bytes, however many of them a warp uses
SECTORS_PER_WAVEFRONT = WAVEFRONT_BYTES // SECTOR_BYTES
VECTOR_BYTES = 16  # the widest access that all of them have, and a row of ldmatrix
INSTRUCTION_BYTES = 16
XU_INSTRUCTIONS_PER_CYCLE = 0.5  # an SM has 16 special-function lanes

FIRST_ASYNCHRONOUS = (9, 0)  # with TMA, and with matrix products that run on their own
WITH_WGMMA = (9, 0)  # alone: Blackwell has other instructions
MMA_SYNC, WGMMA, TCGEN05 = "mma.sync", "wgmma", "tcgen05.mma"
FASTEST_MATRIX_INSTRUCTIONS = {7: MMA_SYNC, 8: MMA_SYNC, 9: WGMMA, 10: TCGEN05, 11: TCGEN05, 12: MMA_SYNC}

# For a GPU that is not known.
NOMINAL_CLOCK_HZ = 1.5e9  # GPUs since Volta are within a third of it
NOMINAL_RESIDENT_THREADS = 108 * 2048  # an A100's
LEAST_FP32_OPERATIONS_PER_CLOCK = 128  # of any SM since Volta


@dataclass(frozen=True)
class Calibration:
    """What no data sheet gives. These figures are an H100's, and stand in wherever `CALIBRATIONS` has no other."""

    # Round trips of a lightly loaded access, fitted. Luo et al. (arXiv 2402.13499) found those of an A100,
    # an RTX 4090 and an H800 within 17% of one another in cycles.
    dram_trip_ns: float = 430
    l2_trip_cycles: float = 280
    l1_trip_cycles: float = 35
    short_trip_cycles: float = 25  # shared memory and special functions
    arithmetic_cycles: float = 4  # from an FP32 or integer instruction to the use of its result
    fp64_cycles: float = 8

    # Shares of a peak that a kernel can have. Where the run measured DRAM's roof, that is used instead.
    dram_reachable: float = 0.92  # a copy reached 90%, a read up to 95%, and a sum 91% on an RTX A4500
    l2_reachable: float = 0.92  # taken to be as DRAM's
    sm_reachable: float = 0.98  # the most that a pure FMA loop kept busy
    l2_time_per_dram_time: float = 0.5  # what DRAM moves passes through L2 too: 0.53 in a copy
    # L2 works by the request too. With a line for each sector, loads kept it 9 times and stores 13 times as
    # busy as a coalesced copy does, on 4.5 times the sectors.
    sectors_per_extra_line: float = 2
    most_scatter_slowdown: float = 3  # half of each 64-byte burst is lost, and most open a new DRAM row
    most_atomic_ns: float = 3.6  # twice the 1.8 ns between atomics on one address
    one_address_slowdown: float = 3  # they saturate their L2 slice at 33% of its counter's peak

    # FP16 operations of an SM in a cycle. Plain WMMA waits for its operands, and did 290 to 330 of 4,096.
    plain_wmma_operations: float = 310
    staged_wmma_operations: float = 750  # fed from tiles in shared memory
    library_tensor_share: float = 0.65  # of the peak, for cuBLAS

    usual_fixed_ns: float = 2000  # of a launch under ncu, with no warp on any SM
    most_fixed_ns: float = 2500
    block_start_cycles: float = 1.2  # the whole GPU starts about one block a cycle; assumed, not measured
    launch_latency_ns: int = 5_000  # at most, from a launch call's return to its work; usually 1 to 3 us
    longest_plain_copy_ns: int = (
        30_000  # a small copy that waits for nothing starts 10 to 15 us after its call
    )
    graph_node_gap_ns: int = 100
    # A thread that moves 64 bytes of a stream from and to DRAM lives 6 us, and 15 us on a small GPU.
    longest_streaming_thread_ns: int = 40_000
    link_bytes_per_second: float = 48e9  # pinned copies: three quarters of 16 lanes of PCIe 5
    duplex_slowdown: float = 1.15  # of copies that run both ways at once: 1.13 and 1.18 on two machines

    # What PyTorch's libraries reach, for the time of an operator after a change.
    queued_gap_ns: int = 1_200  # between two kernels that were launched in time
    large_product_share: float = 0.8  # of the dense peak, for cuBLAS on a product that fills the GPU
    tf32_product_share: float = 0.67  # 0.79 forward, and 0.5 to 0.68 with the backward pass's transposes
    product_fixed_ns: int = 3_000
    smallest_kernel_ns: int = 1_500
    attention_share: float = 0.52  # of cuDNN's fused kernel with heads of 64, beside the time for its bytes
    attention_backward_share: float = 0.4
    batch_norm_share: float = 0.22  # of DRAM's peak, for PyTorch's own kernels on channels-last tensors
    batch_norm_backward_share: float = 0.36
    fp32_attention_share: float = 0.43  # of the FP32 peak, each way


# Each holds from its compute capability up to the next, newest first.
CALIBRATIONS: Mapping[Capability, Calibration] = {
    (9, 0): Calibration(),
    (8, 0): Calibration(link_bytes_per_second=24e9),  # PCIe 4
    (0, 0): Calibration(link_bytes_per_second=12e9),  # PCIe 3
}

# From Hopper on. The limits of TMA are those of the driver's cuTensorMapEncodeTiled.
FIRST_WITH_CLUSTERS = "sm_90"
PORTABLE_CLUSTER_BLOCKS = 8  # more must be asked for
TMA_MOST_AXES, TMA_LONGEST_BOX, TMA_ALIGNMENT_BYTES = 5, 256, 16


@dataclass(frozen=True)
class Architecture:
    capability: Capability
    family: str
    max_warps_per_sm: int
    max_blocks_per_sm: int
    barriers_per_sm: int | None  # None before Hopper, where the driver's calculator ignores them
    carveouts_kib: tuple[int, ...]  # the sizes that shared memory can take from L1, ascending
    operations_per_clock: Mapping[Precision, int]  # of one SM; a multiply-add counts as two
    l1_bytes_per_clock: int = 128  # of one SM, shared memory included
    integrated: bool = False  # shares the CPU's memory

    @property
    def name(self) -> str:
        return "sm_{}{}".format(*self.capability)

    @property
    def l2_parts(self) -> int:
        """The largest chips have their L2 in two parts, and a line may take room in both."""
        return 2 if self.capability in ((8, 0), (9, 0), (10, 0), (10, 3)) else 1

    @property
    def matrix_instruction(self) -> str | None:
        """The one that reaches the tensor cores' peak. Volta's has shapes of its own."""
        return FASTEST_MATRIX_INSTRUCTIONS[self.capability[0]] if self.capability > (7, 0) else None

    @property
    def extent_offsets(self) -> tuple[int, int]:
        """Where blockDim and gridDim start in constant bank 0, with a word for each axis."""
        return (0x360, 0x370) if self.capability >= (10, 0) else (0x0, 0xC)

    @property
    def shared_bytes_per_sm(self) -> int:
        return self.carveouts_kib[-1] * KIB

    @property
    def reserved_shared_bytes(self) -> int:
        """What the driver adds to each block."""
        return KIB if self.capability >= (8, 0) else 0

    @property
    def max_shared_bytes_per_block(self) -> int:
        return self.shared_bytes_per_sm - self.reserved_shared_bytes

    @property
    def shared_unit_bytes(self) -> int:
        return 128 if self.capability >= (8, 0) else 256


def _rates(**operations: int) -> Mapping[Precision, int]:
    return {Precision[name.upper()]: count for name, count in operations.items()}


def _tensor(fp16: int) -> Mapping[Precision, int]:
    """From Ampere on, BF16 runs as fast as FP16, and TF32 half as fast."""
    return _rates(tensor_fp16=fp16, tensor_bf16=fp16, tensor_tf32=fp16 // 2)


_VOLTA = _rates(fp64=64, fp32=128, fp16=256, tensor_fp16=1024)
_TURING = _rates(fp64=4, fp32=128, fp16=256, tensor_fp16=1024, tensor_int8=2048)
_GA100 = {**_tensor(2048), **_rates(fp64=64, fp32=128, fp16=512, tensor_fp64=128, tensor_int8=4096)}
_GA102 = {**_tensor(1024), **_rates(fp64=4, fp32=256, fp16=256, tensor_int8=2048)}
_ORIN = {**_tensor(2048), **_rates(fp32=256, fp16=512, tensor_int8=4096)}
_ADA = {**_GA102, **_rates(tensor_fp8=2048)}
_HOPPER = {
    **_tensor(4096),
    **_rates(fp64=128, fp32=256, fp16=512, tensor_fp64=256, tensor_fp8=8192, tensor_int8=8192),
}
_GB300 = {**_tensor(8192), **_rates(fp64=4, fp32=256, tensor_fp8=16384, tensor_fp4=49152)}
_GB100 = {**_GB300, **_rates(fp64=128, tensor_fp64=128, tensor_fp4=32768, tensor_int8=16384)}
_GB202 = {**_ADA, **_rates(tensor_fp4=4096)}
_FP32_ONLY = _rates(fp32=256)

_UP_TO_96 = (0, 8, 16, 32, 64, 96)
_UP_TO_100 = (0, 8, 16, 32, 64, 100)
_UP_TO_164 = (*_UP_TO_100, 132, 164)
_UP_TO_228 = (*_UP_TO_164, 196, 228)

ARCHITECTURES: Mapping[Capability, Architecture] = {
    architecture.capability: architecture
    for architecture in (
        Architecture((7, 0), "Volta", 64, 32, None, _UP_TO_96, _VOLTA),
        Architecture((7, 5), "Turing", 32, 16, None, (32, 64), _TURING, l1_bytes_per_clock=64),
        Architecture((8, 0), "Ampere", 64, 32, None, _UP_TO_164, _GA100),
        Architecture((8, 6), "Ampere", 48, 16, None, _UP_TO_100, _GA102),
        Architecture((8, 7), "Ampere", 48, 16, None, _UP_TO_164, _ORIN, integrated=True),
        Architecture((8, 9), "Ada", 48, 24, None, _UP_TO_100, _ADA),
        Architecture((9, 0), "Hopper", 64, 32, 64, _UP_TO_228, _HOPPER),
        Architecture((10, 0), "Blackwell", 64, 32, 64, _UP_TO_228, _GB100),
        Architecture((10, 3), "Blackwell", 64, 32, 32, _UP_TO_228, _GB300),
        Architecture((11, 0), "Blackwell", 48, 24, 24, _UP_TO_228, _FP32_ONLY, integrated=True),
        Architecture((12, 0), "Blackwell", 48, 24, 24, _UP_TO_100, _GB202),
        Architecture((12, 1), "Blackwell", 48, 24, 24, _UP_TO_100, _FP32_ONLY, integrated=True),
    )
}


def find_architecture(capability: Capability | None) -> Architecture | None:
    return ARCHITECTURES.get(capability) if capability else None


def calibration_of(capability: Capability | None) -> Calibration:
    return next(each for first, each in CALIBRATIONS.items() if (capability or (0, 0)) >= first)


def architecture_named(name: str) -> Architecture:
    """From what a user typed: "sm_90", "sm_90a", "90" or "9.0"."""
    match = re.fullmatch(r"(?:sm_?|compute_)?(\d{1,2})\.?(\d)[af]?", name.strip().lower())
    architecture = find_architecture((int(match[1]), int(match[2]))) if match else None
    if architecture is None:
        known = ", ".join(architecture.name for architecture in ARCHITECTURES.values())
        raise InputError(f"Unknown architecture {name!r}. Choose from {known}.")
    return architecture
