"""Decides which variants take another sample, and how many samples are checked."""

import statistics
from collections.abc import Mapping, Sequence

from harness.measure.worker.protocol import Sampling
from harness.model.timing import median_interval
from harness.model.verdict import Scrutiny

# Checked calls get other inputs, so they stay too few to move the median.
MOST_CHECKED_SHARE, THOROUGH_FACTOR = 0.2, 6

Samples = Mapping[str, Sequence[float]]  # by label


def checked_share(rounds: int, scrutiny: Scrutiny) -> float:
    """The chance that a call is checked. It falls, as the end is not known: 2 calls of 40, and 4 of 400."""
    return min(MOST_CHECKED_SHARE, (THOROUGH_FACTOR if scrutiny is Scrutiny.THOROUGH else 1) / (rounds + 6))


def still_sampling(samples_ns: Samples, plan: Sampling, waits_ns: Samples | None = None) -> list[str]:
    """All go on while any needs to, so that they stay interleaved and see the same GPU.

    The samples are the host's: nsys gives its own only afterwards, and they scatter less. A variant is also
    settled by its `waits_ns`, the part of each sample after its launch returned.
    """
    going = {label: samples for label, samples in samples_ns.items() if not _spent(samples, plan)}
    settled = all(
        _settled(samples, plan) or _settled((waits_ns or {}).get(label, ()), plan)
        for label, samples in going.items()
    )
    return [] if settled else list(going)


def _spent(samples: Sequence[float], plan: Sampling) -> bool:
    out_of_time = len(samples) >= plan.fewest_samples and sum(samples) > plan.seconds_per_variant * 1e9
    return out_of_time or len(samples) >= plan.most_samples


def _settled(samples: Sequence[float], plan: Sampling) -> bool:
    interval = median_interval(samples) if len(samples) >= plan.least_samples else None
    return interval is not None and interval[1] - interval[0] <= 2 * plan.interval * statistics.median(
        samples
    )
