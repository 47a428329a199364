"""What ptxas did that costs time, and the remedy. It takes no counters, so `inspect` shows it too."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.model.kernel import Kernel

SERIALISED, IGNORED = "serialised-wgmma", "ignored-setmaxnreg"
TITLES = {SERIALISED: "Each wgmma waits for the one before", IGNORED: "setmaxnreg has no effect"}

FEW_REGISTERS = "insufficient register resources for the function"
NO_CALLS = "Remove printf and assert from the kernel, and inline every function that it calls."
# By ptxas's words, since its numbers differ between releases.
SERIALISED_REMEDIES = {
    "Extern calls": f"{NO_CALLS} Compile without -rdc=true.",
    "function boundary": NO_CALLS,
    FEW_REGISTERS: (
        "The sums and operands of the products in flight must all be in registers. Let a producer warpgroup "
        "hand its own over with setmaxnreg, ask for fewer threads in __launch_bounds__, or use a smaller tile."
    ),
    "resources for the wgmma pipeline": (
        "Registers would have to be copied between the products. Give each operand a variable of its own and "
        "of the instruction's type, change none between wgmma.fence and wgmma.wait_group, and compile without -G."
    ),
    "defining input registers": "Compute all of A's registers before wgmma.fence, and change none until the wait.",
    "reading accumulator registers": (
        'Read the sums only after wgmma.wait_group. Name them as "+f" operands of its asm statement, or the '
        "compiler may move a read ahead of it."
    ),
    "defining accumulator registers": (
        'Clear or scale the sums before wgmma.fence, and name them as "+f" operands of an asm statement there. '
        "A product with a scale-d of 0 clears them itself."
    ),
    "divergent path": (
        "Put wgmma.fence before the products and wgmma.wait_group before any use of their sums, on every path. "
        "Branch on a warpgroup index from __shfl_sync, which the compiler knows a warp agrees on."
    ),
}
IN_ORDER = (
    "On every path, issue wgmma.fence, the products, wgmma.commit_group and wgmma.wait_group in that order."
)
IGNORED_REMEDIES = {
    "register count at entry": "Give the kernel __launch_bounds__(THREADS, 1), with its block's size.",
    "debugging": "Compile without -G.",
    "across compilation units": "Compile without -rdc=true.",
    "'extern' call": NO_CALLS,
    "minimum register": "A role needs more registers than its setmaxnreg.dec leaves it. Raise that count.",
}
BY_ROLE = "Make each role one branch of a single if, which starts with its setmaxnreg."
# Seen with ptxas 13, which says nothing of it.
TRAPPED = (
    "It lacks registers in spite of setmaxnreg, and has a trap. With one in the loop of a barrier's wait, "
    "ptxas holds every role to about the {} registers of the launch."
)
NO_TRAP = "Take __trap() out of the loops that wait. A store to a null pointer ends a launch as well."


@dataclass(frozen=True)
class CompilerWarning:
    cause: str
    title: str
    message: str  # ptxas's own, where it gave one
    change: str


# For code that another program compiled.
UNEXPLAINED = CompilerWarning(
    SERIALISED,
    TITLES[SERIALISED],
    "Its loop waits for each wgmma before it starts the next.",
    'Compile with -Xptxas -v, whose "Potential Performance Loss" gives the reason. '
    f"The commonest is a function call. {NO_CALLS}",
)


def compiler_warnings(kernel: Kernel) -> tuple[CompilerWarning, ...]:
    """A cause comes before its effect: without the registers of setmaxnreg, products are serialised."""
    return tuple(CompilerWarning(cause, TITLES[cause], *words) for cause, *words in _warnings(kernel))


def warning_of(kernel: Kernel, cause: str) -> CompilerWarning | None:
    return next((warning for warning in compiler_warnings(kernel) if warning.cause == cause), None)


def lacks_registers(kernel: Kernel) -> bool:
    return bool(kernel.resources.spill_bytes) or any(FEW_REGISTERS in remark for remark in _remarks(kernel))


def _warnings(kernel: Kernel) -> Iterator[tuple[str, str, str]]:
    remarks = _remarks(kernel)
    present = {mnemonic.partition(".")[0] for mnemonic in kernel.code.opcodes} if kernel.code else set()
    ignored = [
        (IGNORED, _quoted(remark), _remedy(remark, IGNORED_REMEDIES, BY_ROLE))
        for remark in remarks
        if "setmaxnreg" in remark
    ]
    if {"USETMAXREG", "BPT"} <= present and lacks_registers(kernel):
        ignored.append((IGNORED, TRAPPED.format(kernel.resources.registers), NO_TRAP))
    yield from ignored
    for remark in (remark for remark in remarks if "serialized" in remark):
        follows = ignored and FEW_REGISTERS in remark
        remedy = "Let setmaxnreg take effect." if follows else _remedy(remark, SERIALISED_REMEDIES, IN_ORDER)
        yield SERIALISED, _quoted(remark), remedy


def _remarks(kernel: Kernel) -> tuple[str, ...]:
    return kernel.code.remarks or () if kernel.code else ()


def _quoted(remark: str) -> str:
    return f"ptxas says: {remark}."


def _remedy(remark: str, remedies: Mapping[str, str], otherwise: str) -> str:
    return next((remedy for words, remedy in remedies.items() if words in remark), otherwise)
