"""The grid's last round of blocks leaves SMs idle."""

import math

from harness.analysis.findings import Evidence
from harness.analysis.kernel import needs
from harness.analysis.kernel.rule import Fix, Rule, counted_by, metric
from harness.analysis.kernel.time_model.edits import EVEN_SPREAD, FULL_OCCUPANCY, relaunched
from harness.analysis.kernel.time_model.launch import ModelledLaunch
from harness.analysis.kernel.traits import (
    EVEN_GRID,
    LONG_TAIL,
    even_share,
    filled,
    lacks_warps,
    persistent_rounds,
)
from harness.analysis.kernel.waves import describe_waves
from harness.analysis.units import figures, percent
from harness.model.hardware.occupancy import Waves

FEW_WAVES = 4  # with more, a last wave that is not full costs under a quarter
FEW_WAVES_CERTAINTY, CERTAINTY = 0.95, 0.7
STREAM_K = (
    "Share the last tiles out along K among all blocks, and add up their partial sums (stream-K), "
    "or choose a tile size whose tiles fill the last round."
)


def missing(launch: ModelledLaunch) -> list[str]:
    return needs.occupancy(launch) + needs.counters(launch, "sm_active_cycles")


def propose(launch: ModelledLaunch) -> Fix | None:
    blocks, sm_count = launch.kernel.shape.blocks or 0, launch.hardware.sm_count or 1
    usage, waves, even = launch.usage, launch.waves or 1, even_share(launch)
    # More idling than the grid accounts for comes of unequal blocks.
    if blocks < sm_count or launch.is_brief or even >= EVEN_GRID or usage.spread < LONG_TAIL * even:
        return None
    idle = f"The average SM works {percent(usage.spread)} as long as the busiest."
    uneven = Evidence(idle, usage.spread, 1.0, metric("sm_active_cycles"))
    if filled(rounds := persistent_rounds(launch)) < EVEN_GRID:
        text = (
            f"A block takes {figures(rounds)} tiles on average, and the last ends after {math.ceil(rounds)}."
        )
        tiles = Evidence(text, rounds, math.ceil(rounds), counted_by(launch, "instructions"))
        return Fix(relaunched(usage, spread=EVEN_SPREAD), CERTAINTY, (uneven, tiles), STREAM_K)
    warps = 0.0
    # The SMs that work through the tail have few warps, too.
    if 1 < waves < FEW_WAVES and lacks_warps(launch):
        warps = min(FULL_OCCUPANCY * (launch.allowed_warps or 0), usage.warps / filled(waves))
    # Below one wave, what counts is that every SM gets as many blocks.
    per_round = (launch.blocks_per_wave or sm_count) if waves > 1 else sm_count
    fewer = blocks // per_round * per_round
    last = f"The grid is {describe_waves(Waves(blocks, launch.blocks_per_wave or sm_count), sm_count)}."
    evidence = (uneven, Evidence(last, waves, waves * (fewer + per_round) / blocks, metric("waves")))
    change = (
        f"Launch {fewer:,} or {fewer + per_round:,} blocks with a grid-stride loop, "
        "or cut the work into many more, smaller blocks."
    )
    return Fix(
        relaunched(usage, warps=warps, spread=EVEN_SPREAD),
        FEW_WAVES_CERTAINTY if waves < FEW_WAVES else CERTAINTY,
        evidence,
        change,
        in_triton=f"Choose block sizes that give {fewer:,} or {fewer + per_round:,} programs, or many more.",
        is_switch=True,
    )


RULE = Rule("tail-wave", "SMs idle while the last blocks finish", missing, propose, example="waves")
