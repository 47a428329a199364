"""What runs beside the wgmma products of a kernel's loop, and what runs between them."""

from collections.abc import Iterator, Sequence

from harness.analysis.kernel.time_model.flow import ExecutedInstruction
from harness.analysis.kernel.time_model.groups import Trait
from harness.compile import opcodes

IN_THE_LOOP = 0.5  # of the commonest product's count; an epilogue runs far less often
LEAST_SERIAL = 2  # products in a row; a single one is waited for alone in any case


def overlap(rows: Sequence[ExecutedInstruction]) -> dict[Trait, set[int]]:
    """The offsets that have each of the traits of wgmma."""
    found: dict[Trait, set[int]] = {Trait.EXPOSED: set(), Trait.OVERLAPPED: set(), Trait.SERIAL: set()}
    most = max((row.counts.executed for row in rows if _is_product(row)), default=0)
    inside = [row for row in rows if most and row.counts.executed >= IN_THE_LOOP * most]
    twice = list(_running(inside * 2))  # the second round starts with what the first left running
    for row, running in zip(inside, twice[len(inside) :], strict=True):
        if row.assembly.opcode in opcodes.FLOAT_ARITHMETIC:
            found[Trait.OVERLAPPED if running else Trait.EXPOSED].add(row.counts.offset)
    products = {row.counts.offset for row in inside if _is_product(row)}
    if len(products) >= LEAST_SERIAL and max(twice) == 1:
        found[Trait.SERIAL] = products
    return found


def _is_product(row: ExecutedInstruction) -> bool:
    return row.assembly.opcode in opcodes.WARPGROUP_PRODUCTS


def _running(rows: Sequence[ExecutedInstruction]) -> Iterator[int]:
    """At each row, the products that were started since the last wait for all of them."""
    count = 0
    for row in rows:
        waits_for_all = row.assembly.mnemonic == "WARPGROUP.DEPBAR.LE" and row.assembly.operands[-1] == "0x0"
        count = 0 if waits_for_all else count + _is_product(row)
        yield count
