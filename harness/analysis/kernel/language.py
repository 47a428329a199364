"""Who wrote a kernel in what, which decides how its advice is worded. No rule's verdict depends on a name."""

import re
import shlex
from enum import Enum, auto

from harness.analysis.findings import Tuning
from harness.analysis.kernel.rule import Fix
from harness.analysis.kernel.time_model.launch import ModelledLaunch

# Of cuBLAS, cuDNN, cuSPARSE, cuFFT, NCCL, CUB, Thrust and PyTorch. CUTLASS's own builds are named cutlass_80.
LIBRARY_SYMBOL = re.compile(
    r"nvjet_|xmma|cublas|cudnn|cusparse|nccl|cutlass_?\d|cutlass3x|splitKreduce|_fft|pytorch_flash|fmha_"
    r"|^(volta|turing|ampere|sm\d+)_|^_ZN(2at|3c10|3cub|6thrust)|\b(at::|cub::|thrust::)"
)
NUMBA_SYMBOL = "cudapy"  # also compiled from Python, but written thread by thread


class Language(Enum):
    CUDA = auto()
    TRITON = auto()
    LIBRARY = auto()


# For a fix that has no words of its own in Triton.
IN_TRITON = {
    "uncoalesced-access": (
        "Let the last axis of each block of pointers run along the stride of 1, or make the tensor "
        "contiguous first."
    ),
    "work-mapping": (
        "Load a row as one block with tl.arange along it, and reduce it with tl.sum, instead of looping "
        "over its elements."
    ),
    "narrow-access": (
        "Give each thread 16 bytes: raise BLOCK_SIZE or lower num_warps. Triton also has to know that sizes"
        " and strides are multiples of 16 (tl.multiple_of)."
    ),
    "bank-conflicts": (
        "Triton lays shared memory out itself. Try other block shapes, and load a block transposed instead "
        "of calling tl.trans."
    ),
    "low-reuse": (
        "Load each block once and keep it for all its uses, or raise the block sizes so that fewer programs"
        " load the same data."
    ),
    "local-memory": "A program's blocks do not fit its registers. Raise num_warps, or lower the block sizes.",
    "divergence": "Many lanes are masked off. Choose block sizes that the data fills, or lower num_warps.",
    "low-occupancy": (
        "Lower num_stages or the block sizes, so that more programs fit on an SM, or raise num_warps."
    ),
    "small-grid": (
        "Launch more programs: lower the block sizes, or divide the loop over another axis of the grid and "
        "add up the parts."
    ),
    "atomic-contention": (
        "Reduce within the program with tl.sum, let it loop over more of the input, and call tl.atomic_add "
        "once at the end."
    ),
    "barrier-stall": (
        "Reductions across warps wait at barriers. Add blocks elementwise in the loop and reduce once after"
        " it, or lower num_warps."
    ),
    "fp64": "Convert with .to(tl.float32), and look for arguments and tensors that are float64.",
    "expensive-math": (
        "Use tl.exp2, tl.rsqrt and a reciprocal computed once, instead of libdevice's precise routines. "
        "Make divisors of indices tl.constexpr."
    ),
    "no-tensor-cores": (
        "Multiply with tl.dot on 16-bit blocks of at least 16 × 16, without converting them to float32 first."
    ),
    "load-imbalance": (
        "Cut long items into pieces near the average's size, give each a program, and join an item's pieces"
        " with tl.atomic_add."
    ),
    "dependent-chain": (
        "Add into a whole block in the loop and call tl.sum once after it, or raise BLOCK_SIZE."
    ),
}
TRITON_SPACES = dict.fromkeys(
    ("narrow-access", "local-memory", "low-occupancy", "small-grid", "tail-wave", "small-tile", "few-bytes-in-flight"),
    "the block sizes and num_warps",
) | {"no-pipelining": "num_stages"}  # fmt: skip

LAYOUT = "Pass contiguous tensors, with the axis that it works along last."
ALIGNMENT = (
    "Pass contiguous tensors of one shape and dtype, whose sizes and offsets are multiples of 16 bytes."
)
LARGER = "Give the call more work: a larger batch, or several calls joined into one."
SHAPE = "Try sizes that are multiples of 128, or a transposed operand, so that it chooses another kernel."
OF_A_CALL = {
    "uncoalesced-access": LAYOUT,
    "work-mapping": LAYOUT,
    "narrow-access": ALIGNMENT,
    "few-bytes-in-flight": ALIGNMENT,
    "small-grid": LARGER,
    "tail-wave": "Choose a batch or a shape whose blocks fill their last round.",
    "load-imbalance": "Group items of similar length into one call, or put the longest first.",
    "atomic-contention": "Sort the indices, or use a call that reduces by segments.",
    "fp64": "Pass float32 tensors and scalars, if 7 digits are enough.",
    "no-tensor-cores": (
        "Pass FP16 or BF16 operands whose sizes are multiples of 8, or allow TF32, which rounds FP32 inputs."
    ),
    "low-precision-unused": (
        "Pass FP16 or BF16 operands, as torch.autocast does. FP16 has less range, and BF16 fewer bits."
    ),
    "no-wgmma": "Choose a back end that is written for Hopper, such as cuDNN's for attention.",
    "awaited-wgmma": "Try another back end, such as cuDNN's for attention.",
    "small-tile": SHAPE,
    "no-pipelining": SHAPE,
}
OTHERWISE = "Try another shape or dtype, or fuse the call with its neighbours in a kernel of your own."


def language_of(launch: ModelledLaunch) -> Language:
    kernel = launch.kernel
    name = f"{kernel.symbol or ''} {kernel.name}".strip()
    if kernel.code:
        return Language.CUDA
    from_python = any(group.line and group.line.file.endswith(".py") for group in launch.usage.groups)
    if name.startswith("triton_") or (from_python and NUMBA_SYMBOL not in name):
        return Language.TRITON
    declared = any(variant.library and variant.name == kernel.variant for variant in launch.run.variants)
    return Language.LIBRARY if declared or LIBRARY_SYMBOL.search(name) else Language.CUDA


def is_variants_call(launch: ModelledLaunch) -> bool:
    """Whether a variant that is being optimised had a library launch it. Its precision is then one switch."""
    own = any(not each.library and each.name == launch.kernel.variant for each in launch.run.variants)
    return own and language_of(launch) is Language.LIBRARY


def advice(language: Language, cause: str, fix: Fix) -> str:
    if language is Language.LIBRARY:
        return (
            f"This is a library's kernel, so change the call. {OF_A_CALL.get(cause, OTHERWISE)} "
            "No profile shows whether the library has a better kernel."
        )
    change = fix.change if language is Language.CUDA else fix.in_triton or IN_TRITON.get(cause, fix.change)
    return f"{change} No profile shows whether {fix.assumes}." if fix.assumes else change


def tuning(launch: ModelledLaunch, language: Language, cause: str, fix: Fix) -> Tuning | None:
    """None unless the fix is a knob."""
    space = {Language.CUDA: fix.space, Language.TRITON: TRITON_SPACES.get(cause)}.get(language)
    if not space and not (fix.is_switch and language is Language.CUDA):
        return None
    problem, variant, command = launch.run.problem, launch.kernel.variant, launch.run.provenance.command
    if problem is None or variant is None:
        return Tuning("harness tune WORKLOAD", space, needs_workload=True)
    workload = command[2] if command[1:2] == ("profile",) and command[2:] else problem.name
    return Tuning(
        shlex.join(["harness", "tune", workload, "--variant", variant, "--size", problem.size]), space
    )
