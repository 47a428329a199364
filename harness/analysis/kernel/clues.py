"""Likely causes where there are no counters: from the machine code, the launch, and the time against the roof.

Nothing here shows how often an instruction runs, so a clue has no estimate of its gain.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.analysis.kernel.rules import RULES
from harness.analysis.roofline import RoofShare
from harness.analysis.units import percent, plural
from harness.compile import opcodes
from harness.model.device import Device, Level, Precision
from harness.model.hardware.architectures import WARP_SIZE
from harness.model.hardware.occupancy import kernel_occupancy
from harness.model.kernel import Kernel, SourceLine

NEAR_ROOF = 0.8  # no flaw can cost much above this share of it
LEAST_NS = 10_000  # a shorter kernel's time is mostly its start
LEAST_PART = 0.3  # of its variant's time
EVEN = 0.85  # the average SM's blocks over the busiest one's
FEW_WARPS, LOW_OCCUPANCY = 8, 0.25  # of an SM: two for each scheduler, and a quarter of its slots
MANY_ROUNDS = 16  # of one block on each SM, so that atomics come from thousands of blocks
DIVISION_SHARE, PRODUCT_SHARE = 0.02, 0.3  # of the instructions; a precise division takes about ten
# Narrow loads alone leave a copy above this share of the roof, and more than a few hide each other's latency.
NARROW_FROM, FEW_LOADS = 0.45, 2
TITLES = {rule.cause: rule.title for rule in RULES}


@dataclass(frozen=True)
class Clue:
    cause: str
    evidence: str
    change: str
    lines: tuple[SourceLine, ...] = ()
    speedup_at_roof: float | None = None  # of its variant, were that to reach its roof

    @property
    def title(self) -> str:
        return TITLES[self.cause]


def clues_of(
    kernel: Kernel, kernel_ns: float, device: Device, share: RoofShare, precision: Precision
) -> tuple[Clue, ...]:
    """Likeliest first. `share` is its variant's, and `precision` the workload's."""
    if share.fraction is None or kernel_ns < max(LEAST_NS, LEAST_PART * share.duration_ns):
        return ()
    found = [*_of_the_grid(kernel, device), *_of_the_code(kernel, device, share, precision)]
    found = found if 0 < share.reachable_ns < NEAR_ROOF * share.duration_ns else []
    bounded = (replace(clue, speedup_at_roof=share.duration_ns / share.reachable_ns) for clue in found)
    return (*_of_another_roof(kernel, precision), *bounded)


def _counts(kernel: Kernel) -> Counter[str]:
    counts = Counter[str]()
    for mnemonic, count in kernel.code.opcodes.items() if kernel.code else ():
        counts[mnemonic.partition(".")[0]] += count
    return counts


def _of_another_roof(kernel: Kernel, precision: Precision) -> Iterator[Clue]:
    counts = _counts(kernel)
    products = counts["FFMA"] + counts["HFMA2"]
    if precision.is_tensor and products > PRODUCT_SHARE * counts.total() and not _has_matrices(counts):
        yield Clue(
            "no-tensor-cores",
            f"The work is declared as {precision}, and the code has {products:,} multiply-adds and no MMA.",
            "Multiply tiles with wmma, mma.sync or wgmma.",
        )


def _has_matrices(counts: Counter[str]) -> bool:
    return any(map(opcodes.is_matrix, counts))


def _of_the_grid(kernel: Kernel, device: Device) -> Iterator[Clue]:
    blocks, threads, sm_count = kernel.shape.blocks, kernel.shape.threads_per_block, device.sm_count
    if not (blocks and threads and sm_count):
        return
    rounds, fit = math.ceil(blocks / sm_count), kernel_occupancy(kernel, device)
    warps = rounds * math.ceil(threads / WARP_SIZE)
    if blocks < EVEN * sm_count or (fit and warps <= min(FEW_WARPS, fit.warps_per_sm / 2)):
        yield Clue(
            "small-grid",
            f"The grid has {plural(blocks, 'block')} of {threads} threads for {sm_count} SMs.",
            "Divide the work among more blocks.",
        )
    elif blocks < EVEN * rounds * sm_count:
        yield Clue(
            "tail-wave",
            f"Of {sm_count} SMs, {blocks % sm_count} get {rounds} blocks and the rest {rounds - 1}.",
            f"Launch a multiple of {sm_count} blocks, or many more and smaller ones.",
        )


def _of_the_code(kernel: Kernel, device: Device, share: RoofShare, precision: Precision) -> Iterator[Clue]:
    if kernel.code is None:
        return
    counts, fit = _counts(kernel), kernel_occupancy(kernel, device)
    doubles = counts["DFMA"] + counts["DADD"]
    if doubles and precision not in (Precision.FP64, Precision.TENSOR_FP64):
        yield Clue(
            "fp64",
            f"The work is declared as {precision}, and the code has {plural(doubles, 'FP64 sum')}.",
            "Write literals as 0.5f, and call sqrtf and expf on float arguments.",
        )
    # The precise sine reduces a large argument with one FP64 product and a table on the stack.
    is_trigonometry = counts["DMUL"] and counts["LDL"] and not doubles and not kernel.resources.spill_bytes
    if is_trigonometry or counts["FCHK"] > DIVISION_SHARE * counts.total():
        what = "precise sines or cosines" if is_trigonometry else plural(counts["FCHK"], "precise division")
        change = "Multiply by reciprocals, and use __fdividef, __sinf and their like where their error is bearable."
        yield Clue("expensive-math", f"The code has {what}.", change)
    if counts["LDL"] and not is_trigonometry:
        spilled = "Allow it more registers, or keep fewer values alive at once."
        indexed = "Index its arrays by constants, as in loops that are fully unrolled."
        yield Clue(
            "local-memory",
            f"The code has {plural(counts['LDL'], 'load')} from local memory.",
            spilled if kernel.resources.spill_bytes else indexed,
            kernel.code.spill_lines,
        )
    blocks = kernel.shape.blocks or 0
    atomics = any(opcodes.SPACES.get(each) is opcodes.AddressSpace.GLOBAL_ATOMIC for each in counts)
    if atomics and blocks > MANY_ROUNDS * (device.sm_count or blocks):
        yield Clue(
            "atomic-contention",
            f"{blocks:,} blocks use global atomics.",
            "If they meet at few addresses, add up within a warp or a block first, and use fewer blocks.",
        )
    if share.limit is not Level.DRAM or _has_matrices(counts):
        return
    if fit and fit.fraction <= LOW_OCCUPANCY and blocks > fit.blocks_per_sm * (device.sm_count or blocks):
        yield Clue(
            "low-occupancy",
            f"Its blocks can fill only {percent(fit.fraction)} of an SM.",
            f"Lift the limit by {' and '.join(fit.limiters)}.",
        )
    loads = {name: count for name, count in kernel.code.opcodes.items() if name.startswith("LDG.")}
    widest = max(map(opcodes.width_bytes, loads), default=math.inf)
    few = widest == opcodes.WORD_BYTES and counts["LDG"] <= FEW_LOADS
    if (few or widest < opcodes.WORD_BYTES) and (share.fraction or 0) > NARROW_FROM:
        yield Clue(
            "narrow-access",
            f"No load is wider than {plural(int(widest), 'byte')}.",
            "Load and store 16 bytes at a time, as with float4.",
        )
