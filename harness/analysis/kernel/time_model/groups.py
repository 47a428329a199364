"""What a kernel's instructions ask of the hardware, in the form that a fix edits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Self

from harness.analysis.kernel.time_model.routines import Routine
from harness.compile import opcodes
from harness.compile.opcodes import AddressSpace
from harness.model.hardware.architectures import WARP_SIZE
from harness.model.kernel import SourceLine

RACING_TRIES = 2  # of a compare-and-swap loop; fewer come of chance, or of whole warps that meet


class Trait(Enum):
    """What only an instruction's operands or its neighbours show."""

    HALF_MOVE = auto()  # an FP16 opcode that loads a constant or converts
    WIDENS = auto()  # turns a 16-bit float into FP32
    INDEXED = auto()  # local memory at a computed address, which a spill never has
    FP64_LIBRARY = auto()  # marks a double-precision routine of the math library
    INTEGER_PRODUCT = auto()  # multiplies two loaded integers, where most such opcodes compute addresses
    LITERAL = auto()  # a multiply-add with a number written into it, as a polynomial has
    LATER_PASS = auto()  # loads an array that an earlier loop has read
    LOOPED = auto()
    GATHER = auto()  # its address comes from data
    RUN = auto()  # one of a thread's accesses to neighbouring addresses
    AWAITED = auto()  # loads a tile that the block waits for before it computes
    EXPOSED = auto()  # arithmetic between wgmma products, while none of its warpgroup's is running
    OVERLAPPED = auto()  # the same, while one is
    SERIAL = auto()  # a wgmma that is waited for alone


@dataclass(frozen=True)
class InstructionGroup:
    """Instructions of one kind on one line. Counts are sums over the launch."""

    mnemonic: str
    executed: float  # by warps
    lanes: float  # threads at work in each
    line: SourceLine | None = None
    sectors: float = 0
    ideal_sectors: float = 0
    wavefronts: float = 0  # passes through L1 or shared memory
    ideal_wavefronts: float = 0
    round_trips: float = 0  # waits for memory; loads that are in flight together share one
    barrier_samples: float = 0
    tries: float = 1  # how often a warp goes round the compare-and-swap loop that it is in
    sweeps: float = 1  # how often a global load goes over the same addresses, at least
    traits: frozenset[Trait] = frozenset()
    routine: Routine | None = None  # the math routine that this instruction gives away

    @cached_property
    def opcode(self) -> str:
        return self.mnemonic.partition(".")[0]

    @cached_property
    def space(self) -> AddressSpace | None:
        return opcodes.SPACES.get(self.opcode)

    @property
    def width_bytes(self) -> int:
        return opcodes.width_bytes(self.mnemonic)

    @property
    def threads(self) -> float:
        return self.executed * self.lanes

    @property
    def thread_bytes(self) -> float:
        return self.threads * self.width_bytes

    @property
    def is_store(self) -> bool:
        return self.opcode.startswith(("ST", "UTMAST"))

    @property
    def is_atomic(self) -> bool:
        return self.space in (AddressSpace.GLOBAL_ATOMIC, AddressSpace.SHARED_ATOMIC)

    @property
    def is_retried(self) -> bool:
        return self.tries > RACING_TRIES

    @cached_property
    def is_double(self) -> bool:
        """FP64 conversions and seeds run on the XU pipe, so only the opcode shows them."""
        wide = "F64" in self.mnemonic or "64H" in self.mnemonic
        return self.opcode in opcodes.FP64_PIPE or (self.opcode in opcodes.XU_PIPE and wide)

    @property
    def has_short_wait(self) -> bool:
        """Its result arrives through the short scoreboard."""
        on_chip = self.space in (AddressSpace.SHARED, AddressSpace.SHARED_ATOMIC, AddressSpace.SHUFFLE)
        return on_chip or self.is_double or self.opcode in opcodes.XU_PIPE or self.opcode in ("S2R", "LDC")

    @property
    def wasted_sectors(self) -> float:
        if self.space is not AddressSpace.GLOBAL or not self.ideal_sectors:
            return 0
        # A copy to padded rows asks for some sectors twice, however well its addresses coalesce.
        if self.opcode == "LDGSTS" and self.wavefronts <= self.threads / 2:
            return 0
        return max(0, self.sectors - self.ideal_sectors)

    @property
    def is_strided(self) -> bool:
        """Most of its threads have a cache line to themselves."""
        return self.wasted_sectors > 0 and self.wavefronts > self.threads / 2

    @property
    def is_gathered(self) -> bool:
        """Data decides each of its addresses, and not only where a run of them starts."""
        return Trait.GATHER in self.traits and Trait.RUN not in self.traits

    def repacked(self, lanes: float) -> Self:
        """The same work and data, with this many threads in each instruction."""
        fewer = self.lanes / lanes
        return replace(
            self, executed=self.executed * fewer, lanes=lanes, round_trips=self.round_trips * fewer
        )

    def scaled(self, factor: float) -> Self:
        """The same group, run `factor` times as often."""
        if factor == 1:
            return self
        return replace(
            self,
            executed=self.executed * factor,
            sectors=self.sectors * factor,
            ideal_sectors=self.ideal_sectors * factor,
            wavefronts=self.wavefronts * factor,
            ideal_wavefronts=self.ideal_wavefronts * factor,
            round_trips=self.round_trips * factor,
            barrier_samples=self.barrier_samples * factor,
        )


def executed(groups: Iterable[InstructionGroup]) -> float:
    return sum(group.executed for group in groups)


def mean_lanes(groups: tuple[InstructionGroup, ...]) -> float:
    return ratio(sum(group.threads for group in groups), executed(groups), WARP_SIZE)


def ratio(part: float, whole: float, otherwise: float = 0) -> float:
    return part / whole if whole > 0 else otherwise
