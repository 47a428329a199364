"""How a grid falls into waves, in the words that findings and reports share."""

from harness.analysis.units import plural
from harness.model.hardware.occupancy import Waves


def describe_waves(waves: Waves, sm_count: int) -> str:
    if waves.rounds == 1:
        each, extra = divmod(waves.blocks, sm_count)
        uneven = (
            f"; {each + 1} on {extra} of the {sm_count} SMs and {each or 'none'} on the rest" if extra else ""
        )
        return f"one wave: {plural(waves.blocks, 'block')} of the {waves.blocks_per_wave:,} that fit at once{uneven}"
    room = f"{plural(waves.blocks_per_wave, 'block')} that fit at once"
    if not waves.tail_blocks:
        return f"{waves.rounds:,} full waves of the {room}"
    full, tail = plural(waves.rounds - 1, "full wave"), plural(waves.tail_blocks, "block")
    return f"{full} of the {room}, then a tail of {tail} ({waves.efficiency:.1%} of slots used)"
