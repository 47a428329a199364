"""The GPU that a run saw, and the limits measured on it."""

from dataclasses import dataclass
from enum import StrEnum

CUBLAS = "cublas"  # the method of a compute roof that shows what is reached in practice


@dataclass(frozen=True)
class Device:
    """What the driver or a profile said. The GPU table fills the gaps during analysis."""

    name: str | None = None
    compute_capability: tuple[int, int] | None = None
    sm_count: int | None = None
    max_sm_clock_hz: float | None = None
    memory_clock_hz: float | None = None
    memory_bus_bits: int | None = None
    memory_bytes: int | None = None
    l2_bytes: int | None = None
    max_warps_per_sm: int | None = None
    max_blocks_per_sm: int | None = None
    registers_per_sm: int | None = None
    shared_bytes_per_sm: int | None = None

    @property
    def is_amd(self) -> bool:
        """Only an imported trace of PyTorch's can be."""
        return any(word in (self.name or "") for word in ("AMD", "Radeon"))


class Level(StrEnum):
    DRAM = "dram"
    L2 = "l2"
    L1 = "l1"


class Precision(StrEnum):
    """A kind of arithmetic with its own ceiling. Tensor figures are always dense."""

    FP64 = "fp64"
    FP32 = "fp32"
    FP16 = "fp16"  # packed half or bfloat16 on the CUDA cores
    TENSOR_FP64 = "tensor-fp64"
    TENSOR_TF32 = "tensor-tf32"
    TENSOR_FP16 = "tensor-fp16"
    TENSOR_BF16 = "tensor-bf16"
    TENSOR_FP8 = "tensor-fp8"
    TENSOR_FP4 = "tensor-fp4"
    TENSOR_INT8 = "tensor-int8"

    @property
    def is_tensor(self) -> bool:
        return self.name.startswith("TENSOR_")

    @property
    def operands(self) -> str:
        """Their type, such as "TF32"."""
        return self.name.removeprefix("TENSOR_")


@dataclass(frozen=True)
class BandwidthRoof:
    level: Level
    method: str  # "read", and for DRAM also "add", "copy" and "write"
    bytes_per_second: float
    sm_clock_hz: float | None


@dataclass(frozen=True)
class ComputeRoof:
    precision: Precision
    method: str  # "fma", a matrix instruction, or CUBLAS
    flops_per_second: float
    sm_clock_hz: float | None


@dataclass(frozen=True)
class Roofs:
    """What the microbenchmarks reached on one GPU."""

    bandwidth: tuple[BandwidthRoof, ...]
    compute: tuple[ComputeRoof, ...]
    measured_at: str  # ISO 8601, UTC
