"""One GPU function at one launch shape."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.model.counters import Counters
from harness.model.timing import Timing

Dimensions = tuple[int, int, int]
# In the symbols of PyTorch (N2at is its namespace, mangled), its compiler, cuBLAS, cuDNN and cuFFT.
LIBRARY_KERNEL = re.compile(
    r"N2at|at_cuda_detail|cublas|cudnn|cufft|xmma|nvjet|cutlass_\d+_|cutlass\w*_sm\d+_|pytorch_flash|fmha_cutlass"
    r"|_vectorized\d_kernel|softmax_warp_|gemv[2NT]|gemmk1|gemmSN|implicit_convolve|[dw]grad\w*_engine"
    r"|(regular|vector)_fft|^(triton_(poi|red|per|tem|for)|ampere|volta|turing)_"
)


@dataclass(frozen=True, order=True)
class SourceLine:
    file: str  # the key of its text in `Run.sources`, where the run has it
    line: int


@dataclass(frozen=True)
class Shape:
    """How a kernel was launched. A file that gives only a size has it as (size, 1, 1)."""

    grid: Dimensions | None = None  # in blocks, with clusters too
    block: Dimensions | None = None
    cluster: Dimensions | None = None
    dynamic_shared_bytes: int | None = None

    @property
    def blocks(self) -> int | None:
        return math.prod(self.grid) if self.grid else None

    @property
    def threads_per_block(self) -> int | None:
        return math.prod(self.block) if self.block else None


@dataclass(frozen=True)
class Resources:
    """What the compiler decided. A profile of foreign code shows only registers and shared memory."""

    registers: int | None = None
    shared_bytes: int | None = None  # static
    stack_bytes: int | None = None
    spill_store_bytes: int | None = None
    spill_load_bytes: int | None = None
    barriers: int | None = None
    max_threads_per_block: int | None = None  # from __launch_bounds__

    @property
    def spill_bytes(self) -> int | None:
        if self.spill_store_bytes is None or self.spill_load_bytes is None:
            return None
        return self.spill_store_bytes + self.spill_load_bytes


@dataclass(frozen=True)
class Code:
    """The machine code of a kernel that the harness compiled."""

    architecture: str  # "sm_90a"
    file: str  # its translation unit
    digest: str  # of the machine code without line info
    opcodes: Mapping[str, int] = field(default_factory=dict)  # static counts, with modifiers: "LDG.E.128"
    spill_lines: tuple[SourceLine, ...] = ()  # lines with local-memory instructions, most first
    remarks: tuple[str, ...] | None = None  # ptxas's, where it saw a loss of performance


@dataclass(frozen=True)
class Instruction:
    """One SASS instruction and its counters, summed over a launch.

    A counter is None where it was not collected, and 0 where it was and this instruction had none.
    """

    offset: int  # bytes from the kernel's entry; branch targets in `sass` are offsets too
    sass: str
    line: SourceLine | None  # the innermost, where functions were inlined
    executed: int  # warp instructions
    threads: int | None = None  # thread instructions whose predicate was true
    active_threads: int | None = None  # the same, whatever the predicate
    global_sectors: int | None = None
    ideal_global_sectors: int | None = None
    local_sectors: int | None = None
    tag_requests: int | None = None
    shared_wavefronts: int | None = None
    ideal_shared_wavefronts: int | None = None
    stall_samples: Mapping[str, int] | None = None  # by reason; reasons with none are left out


@dataclass(frozen=True)
class Kernel:
    name: str  # readable, without parameters
    symbol: str | None = None  # mangled
    shape: Shape = Shape()
    resources: Resources = Resources()
    variant: str | None = None  # in a workload's run, the variant that launches it
    launches: int | None = None  # in the file, or in one call of its variant
    timing: Timing | None = None
    counters: Counters | None = None  # of one representative launch
    instructions: tuple[Instruction, ...] = ()
    code: Code | None = None
    # What else an imported file gives for that launch, as it printed it. No rule reads these.
    other_metrics: Mapping[str, str] | None = field(default=None, compare=False, repr=False)

    @property
    def from_a_library(self) -> bool:
        return self.code is None and bool(LIBRARY_KERNEL.search(self.symbol or self.name))
