"""From what a kernel asks of each unit to the time that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from harness.analysis.kernel.time_model.groups import InstructionGroup
from harness.compile.opcodes import AddressSpace
from harness.model.hardware.architectures import Calibration

# Exponents of the smooth maximum. Units overlap well. A busy memory lengthens every wait, so it overlaps
# with latency badly.
UNIT_OVERLAP, MEMORY_OVERLAP = 4, 2


class Unit(Enum):
    """Something that serves one request after another."""

    DRAM = auto()
    SCATTER = auto()  # DRAM and L2 on lone sectors, which they serve far below their counters' peak
    MEMORY = auto()  # a part of the memory system that the export does not name
    L2 = auto()
    ATOMIC = auto()  # the busiest L2 slice's
    DISPATCH = auto()  # starts the blocks
    PORT = auto()  # between an SM and L2
    L1 = auto()
    LSU = auto()
    ISSUE = auto()
    FMA = auto()
    ALU = auto()
    XU = auto()
    FP64 = auto()
    TENSOR = auto()
    SM = auto()  # a part of the SM that the export does not name


class Wait(Enum):
    """What a warp would wait for even on an idle GPU."""

    DRAM = auto()
    CACHE = auto()
    SHORT = auto()  # shared memory and special functions
    PIPELINE = auto()  # one instruction after another
    PRODUCT = auto()  # its own wgmma, with nothing else to do


L1_UNITS = (Unit.PORT, Unit.L1, Unit.LSU)
CORE_UNITS = (Unit.ISSUE, Unit.FMA, Unit.ALU, Unit.XU, Unit.FP64, Unit.SM)
SM_UNITS = (*L1_UNITS, *CORE_UNITS, Unit.TENSOR)


@dataclass(frozen=True)
class Usage:
    calibration: Calibration
    groups: tuple[InstructionGroup, ...]
    busy_ns: Mapping[Unit, float]  # at the unit's reachable rate; one that was not counted is left out
    waits_ns: Mapping[Wait, float]  # summed over the warps of the average SM
    fixed_ns: float  # launch and drain, which no fix removes
    warps: float  # resident on an SM at work
    spread: float  # the average SM's time at work over the busiest's
    parked: float  # the share of warps at a barrier, which hide no latency
    dram_read_bytes: float | None
    dram_write_bytes: float | None
    tile_warps: int | None = None  # those of a block, where it waits for each tile before it computes
    straggling: float = 1  # how many times fewer than `warps` wait beside the longest item

    def accesses(self, *spaces: AddressSpace) -> list[InstructionGroup]:
        return [group for group in self.groups if group.space in spaces]

    def loads(self, *spaces: AddressSpace) -> list[InstructionGroup]:
        return [group for group in self.accesses(*spaces) if not group.is_store]

    def limit_ns(self, *units: Unit) -> float:
        """The least time that these units allow. An SM's units are as slow as on the busiest SM."""
        sm_share = self.spread * self.calibration.sm_reachable
        return max(self.busy_ns.get(unit, 0) / (sm_share if unit in SM_UNITS else 1) for unit in units)

    @property
    def hiding_warps(self) -> float:
        return self.warps * self.spread * (1 - self.parked) / self.straggling

    @property
    def memory_waits_ns(self) -> float:
        return self.waits_ns.get(Wait.DRAM, 0) + self.waits_ns.get(Wait.CACHE, 0)

    @property
    def latency_ns(self) -> float:
        """Little's law: all the waiting, over the warps that wait side by side."""
        return sum(self.waits_ns.values()) / self.hiding_warps

    @property
    def predicted_ns(self) -> float:
        bandwidth = self.limit_ns(Unit.DRAM, Unit.SCATTER, Unit.MEMORY, Unit.L2)
        memory = _smooth_maximum(MEMORY_OVERLAP, bandwidth, self.latency_ns)
        on_the_sm = self.limit_ns(*L1_UNITS), self.limit_ns(*CORE_UNITS, Unit.TENSOR)
        time_ns = _smooth_maximum(
            UNIT_OVERLAP, max(memory, self.limit_ns(Unit.DISPATCH)), self.limit_ns(Unit.ATOMIC), *on_the_sm
        )
        if self.tile_warps:
            # One block's waiting and computing add up. Only other blocks can overlap them.
            waiting = self.memory_waits_ns / self.hiding_warps
            computing = _smooth_maximum(UNIT_OVERLAP, max(0, self.latency_ns - waiting), *on_the_sm)
            overlap = min(UNIT_OVERLAP, max(1, (1 + self.warps / self.tile_warps) / 2))
            time_ns = max(time_ns, _smooth_maximum(overlap, waiting, computing))
        return self.fixed_ns + time_ns


def _smooth_maximum(exponent: float, *times: float) -> float:
    return float(sum(time**exponent for time in times) ** (1 / exponent))
