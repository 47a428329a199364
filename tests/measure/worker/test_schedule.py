import random

from harness.measure.worker.protocol import Sampling
from harness.measure.worker.schedule import still_sampling

PLAN = Sampling()


def noisy(count, spread):
    generator = random.Random(0)
    return [generator.gauss(1e5, spread * 1e5) for _ in range(count)]


def test_steady_variants_stop_at_the_least_count():
    assert still_sampling({"a": noisy(39, 0.001)}, PLAN) == ["a"]
    assert still_sampling({"a": noisy(40, 0.001)}, PLAN) == []


def test_one_noisy_variant_keeps_all_going_until_the_limit():
    assert still_sampling({"a": noisy(100, 0.001), "b": noisy(100, 0.2)}, PLAN) == ["a", "b"]
    assert still_sampling({"a": noisy(400, 0.001), "b": noisy(400, 0.2)}, PLAN) == []


def test_a_slow_variant_leaves_once_it_has_enough_for_an_interval():
    assert still_sampling({"slow": [5e8] * 9, "fast": noisy(9, 0)}, PLAN) == ["slow", "fast"]
    assert still_sampling({"slow": [5e8] * 10, "fast": noisy(10, 0)}, PLAN) == ["fast"]


def test_a_steady_wait_settles_a_variant_whose_launch_scatters():
    scattered = {"a": noisy(40, 0.2)}
    assert still_sampling(scattered, PLAN, {"a": noisy(40, 0.001)}) == []
    assert still_sampling(scattered, PLAN, {"a": noisy(40, 0.2)}) == ["a"]


def test_a_launch_that_blocks_takes_no_more_samples():
    waits = {"a": [each / 100 for each in noisy(40, 0.5)]}
    assert still_sampling({"a": noisy(40, 0.001)}, PLAN, waits) == []
    assert still_sampling({"a": [5e8] * 10}, PLAN, {"a": waits["a"][:10]}) == []
