"""How many candidates a batch takes, and which of them go on to the final."""

from collections.abc import Iterable

from harness.features.tune.trial import Trial
from harness.model.device import Device
from harness.model.hardware.gpus import data_sheet_compute, dram_bytes_per_second
from harness.model.problem import Problem

# A worker takes seconds to start and a further candidate milliseconds, but an interruption loses a batch.
BATCH = 128
GUIDED_BATCH = 32  # Optuna learns only between batches
SMALLEST_SHARE = 4  # less than a quarter of a batch is mostly the worker's start
FINALISTS = 3  # each costs a pass of ncu, and widens the others' intervals
# A few samples are good to a percent or two, so one this far behind the best has lost.
CLEARLY_BEHIND = 1.05
LEAST_PROMISE = 1.005  # half the narrowest band that a winner must pass
# CUDA events add about 3 us to a call, and save each batch the seconds that nsys writes.
LONG_SECONDS = 500e-6


def suits_events(problem: Problem, device: Device) -> bool:
    """Whether every candidate must be long, going by the data sheet."""
    peaks = {roof.precision: roof.flops_per_second for roof in data_sheet_compute(device)}
    work = (
        (problem.useful_flops, peaks.get(problem.precision)),
        (problem.least_bytes, dram_bytes_per_second(device)),
    )
    return any(rate and amount / rate >= LONG_SECONDS for amount, rate in work)


def batch_size(most: int, untried: int, seconds_left: float, seconds_each: float | None) -> int:
    """0 where the budget is spent. `seconds_each` is the last batch's pace; the first batch always runs."""
    wanted = untried if untried < most + most // SMALLEST_SHARE else most
    if not seconds_each:
        return wanted
    affordable = int(max(0.0, seconds_left) / seconds_each)
    return min(wanted, affordable) if affordable >= min(wanted, most // SMALLEST_SHARE) else 0


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The fastest first, then those without a time."""
    return sorted(trials, key=lambda trial: -(trial.speedup or 0))


def finalists(trials: Iterable[Trial]) -> list[str]:
    leaders = {trial.name: trial.speedup or 0 for trial in ranked(trials)[:FINALISTS]}
    least = max(LEAST_PROMISE, max(leaders.values(), default=0) / CLEARLY_BEHIND)
    return sorted(name for name, speedup in leaders.items() if speedup >= least)
