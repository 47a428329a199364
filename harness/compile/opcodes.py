"""What the text of a SASS instruction says about it."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from harness.importers.ncu.metrics import Feature


class AddressSpace(StrEnum):
    """Where an instruction that passes through the load and store pipe goes."""

    GLOBAL = "global"
    LOCAL = "local"
    SHARED = "shared"
    GLOBAL_ATOMIC = "global atomic"
    SHARED_ATOMIC = "shared atomic"
    SHUFFLE = "shuffle"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


FMA_PIPE = _names("FFMA FMUL FADD FFMA2 FMUL2 FADD2 IMAD HFMA2 HADD2 HMUL2 IDP")
ALU_PIPE = _names(
    "IADD3 IADD VIADD LEA ISETP SHF MOV LOP3 PRMT SEL FSEL FSET FSETP FMNMX IMNMX VIMNMX PLOP3 IABS I2FP F2FP"
)
XU_PIPE = _names("MUFU F2F I2F F2I FRND POPC FLO BREV")
FP64_PIPE = _names("DFMA DMUL DADD DSETP DMNMX")
# Addresses, loop counters and control: what shrinks when each access does more.
BOOKKEEPING = _names(
    "IMAD IADD3 IADD VIADD LEA ISETP SHF MOV IMNMX VIMNMX PLOP3 S2R S2UR LDC LDCU ULDC "
    "UIADD3 UMOV ULEA UIMAD BRA EXIT BSSY BSYNC"
)
GLOBAL_LOADS = _names("LDG LD")
TILE_LOADS = GLOBAL_LOADS | {"LDGSTS"}  # what a thread fills shared memory with; LDGSTS is cp.async
MULTIPLY_ADDS = _names("FFMA FFMA2 DFMA HFMA2 IDP")
FLOAT_PRODUCTS = _names("FFMA FFMA2 DFMA HFMA2 FMUL DMUL HMUL2 MUFU")  # all but sums and comparisons
FLOAT_ARITHMETIC = FLOAT_PRODUCTS | _names("FADD DADD HADD2 FMNMX F2FP F2F")
REGISTER_LOADS = GLOBAL_LOADS | {"LDL"}  # a warp waits for these on its long scoreboard
# Units that work on their own while the warp that started them goes on.
WARPGROUP_PRODUCTS = _names("HGMMA QGMMA IGMMA BGMMA")  # wgmma
ASYNCHRONOUS = WARPGROUP_PRODUCTS | _names("UTCHMMA UTCQMMA UTCIMMA UTCOMMA UTMALDG UBLKCP")
SPACES = {
    opcode: space
    for space, opcodes in {
        AddressSpace.GLOBAL: "LDG STG LD ST LDGSTS",
        AddressSpace.LOCAL: "LDL STL",
        AddressSpace.SHARED: "LDS STS LDSM STSM",
        AddressSpace.GLOBAL_ATOMIC: "RED REDG ATOM ATOMG",
        AddressSpace.SHARED_ATOMIC: "ATOMS",
        AddressSpace.SHUFFLE: "SHFL",
    }.items()
    for opcode in opcodes.split()
}
# By parts of names, which also catch a later chip's opcodes. A generic address may be a local one.
OPCODES_OF_FEATURE = {
    Feature.MATRICES: re.compile("MMA"),
    Feature.ATOMICS: re.compile("ATOM|RED|^LDGMC"),
    Feature.LOCAL_MEMORY: re.compile("^(LDL|STL|LD|ST|ATOM|RED)$"),
    Feature.TMA: re.compile("^U(TMA|BLK)"),
}
WIDTH_BYTES = {"256": 32, "128": 16, "64": 8, "U16": 2, "S16": 2, "U8": 1, "S8": 1}
WORD_BYTES, AXES = 4, 3

CONSTANT = re.compile(r"c\[0x0\]\[(0x[0-9a-f]+|U?RZ)\]")
SYNTAX = re.compile(r"\s*(?:@!?\w+\s+)?([^\s;]*)\s*([^;]*)")


@dataclass(frozen=True)
class Assembly:
    mnemonic: str  # with modifiers: "LDG.E.128"
    operands: tuple[str, ...]

    @functools.cached_property
    def opcode(self) -> str:
        return self.mnemonic.partition(".")[0]


@functools.lru_cache(maxsize=4096)  # several analyses read each listing, and variants share most of theirs
def parse(sass: str) -> Assembly:
    match = SYNTAX.match(sass)
    assert match is not None  # every part of the pattern is optional
    return Assembly(match[1], tuple(part.strip() for part in match[2].split(",") if part.strip()))


def width_bytes(mnemonic: str) -> int:
    """What one thread moves in a load or a store."""
    return next((WIDTH_BYTES[part] for part in mnemonic.split(".") if part in WIDTH_BYTES), WORD_BYTES)


def is_matrix(opcode: str) -> bool:
    return opcode.endswith("MMA")


def addends(assembly: Assembly) -> tuple[str, ...]:
    """The operands that it only adds, any of which may be a running sum."""
    if assembly.opcode in MULTIPLY_ADDS:
        return assembly.operands[3:4]
    return assembly.operands[1:3] if assembly.opcode in ("FADD", "DADD", "HADD2") else ()


def axes_read(listing: Iterable[str], start: int) -> set[int]:
    """Of blockDim or gridDim, which starts at this place in constant bank 0."""
    read: set[int] = set()
    for sass in listing:
        for place in CONSTANT.findall(sass):
            first, mnemonic = 0 if place.endswith("RZ") else int(place, 16), parse(sass).mnemonic
            read.update(range(first, first + (width_bytes(mnemonic) if "LDC" in mnemonic else WORD_BYTES)))
    return {axis for axis in range(AXES) if start + WORD_BYTES * axis in read}


def features_of(mnemonics: Iterable[str]) -> frozenset[Feature]:
    """Those that this code may have."""
    opcodes = {mnemonic.partition(".")[0] for mnemonic in mnemonics}
    return frozenset(each for each, names in OPCODES_OF_FEATURE.items() if any(map(names.search, opcodes)))


def half_operations(assembly: Assembly) -> int:
    """Multiplies and adds on each half of a pair.

    The compiler also uses these opcodes to load constants and to widen to FP32, with a zero operand.
    """
    zero = [operand.lstrip("-").startswith("RZ") for operand in assembly.operands[1:]]
    if any(zero[:2]):
        return 0
    if assembly.opcode != "HFMA2":
        return 1
    multiplies = assembly.operands[2:4] != ("1", "1")
    return multiplies + (not any(zero[2:]))
