from dataclasses import replace

import pytest

from harness.analysis.counter_changes import moved_counters
from harness.analysis.ladder import VariantStatus
from harness.analysis.run import analyze_run
from harness.model.conditions import CacheMode
from harness.model.device import Level, Precision
from harness.model.run import Provenance, VariantRecord
from harness.model.timing import Clock
from tests.report.made_runs import PROBLEM, kernel, ladder_run, timing, trace, variant


def ladder(*variants, **fields):
    return analyze_run(ladder_run(*variants, **fields)).ladder


def test_speedups_and_shares():
    found = ladder()
    assert (found.baseline, found.library, found.best) == ("1_naive", "torch", "3_coalesced")
    best = found.rung("3_coalesced")
    assert (best.speedup.value, best.against_library.value, best.roof_fraction) == (3.2, 2, 0.8)
    assert best.speedup.interval == pytest.approx((3.2 * 0.995 / 1.005, 3.2 * 1.005 / 0.995))


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"correct": False}, VariantStatus.WRONG),
        ({"failure": "illegal address"}, VariantStatus.FAILED),
        ({"correct": None}, VariantStatus.NOT_RUN),
        ({"correct": None, "skipped": "needs sm_100"}, VariantStatus.SKIPPED),
    ],
)
def test_only_a_correct_variant_is_rated_or_a_baseline(fields, status):
    found = ladder(variant("torch", 5e5, library=True), variant("bad", 3e5, **fields), variant("good", 4e5))
    bad = found.rung("bad")
    assert (bad.status, bad.speedup, bad.against_library, bad.share) == (status, None, None, None)
    assert (found.baseline, found.best) == ("good", "good")


def test_a_launch_bound_side_puts_both_on_the_untraced_clock():
    many = variant("many", 14e6, launch_bound=True, untraced_timing=timing(8e6, Clock.HOST))
    fused = variant("fused", 1e6, untraced_timing=timing(2e6, Clock.HOST))
    library = variant("torch", 3e6, library=True, untraced_timing=timing(4e6, Clock.HOST))
    rung = ladder(many, fused, library).rung("fused")
    assert (rung.speedup.value, rung.speedup.clock) == (4, Clock.HOST)
    assert (rung.against_library.value, rung.against_library.clock) == (3, Clock.NSYS)


@pytest.mark.parametrize("launch_bound", [True, False])
def test_where_the_hosts_cost_decides_the_winner_is_the_faster_in_use(launch_bound):
    eager = variant("eager", 9.4e3, launch_bound=launch_bound, untraced_timing=timing(24e3, Clock.HOST))
    found = ladder(eager, variant("fused", 5.2e3, untraced_timing=timing(32e3, Clock.HOST)))
    speedup = found.rung("fused").speedup
    assert (found.best, speedup.value, speedup.clock) == ("eager", 0.75, Clock.HOST)


@pytest.mark.parametrize(("gpu_us", "call_us"), [((4, 2), (15, 13)), ((400, 200), (411, 260))])
def test_a_host_cost_that_both_share_or_that_the_gpu_hides_decides_nothing(gpu_us, call_us):
    sides = zip("ab", gpu_us, call_us, strict=True)
    found = ladder(
        *(
            variant(name, 1e3 * gpu, untraced_timing=timing(1e3 * call, Clock.HOST))
            for name, gpu, call in sides
        )
    )
    assert (found.rung("b").speedup.value, found.rung("b").speedup.clock) == (2, Clock.NSYS)


@pytest.mark.parametrize(("compiled", "best"), [(False, "a"), (True, "b")])
def test_without_untraced_times_the_traced_call_shows_a_python_steps_cost(compiled, best):
    calls = trace([(9000, 13000, "k", 7), (80000, 82000, "k", 7)], [(0, 18000, "a"), (40000, 88000, "b")])
    run = ladder_run(variant("a", 4e3), variant("b", 2e3), trace=calls)
    kernels = run.kernels if compiled else tuple(replace(one, code=None) for one in run.kernels)
    assert analyze_run(replace(run, kernels=kernels)).ladder.best == best


def test_clocks_are_never_mixed():
    many = variant("many", 14e6, launch_bound=True, untraced_timing=timing(8e6, Clock.HOST))
    assert ladder(many, variant("fused", 1e6)).rung("fused").speedup is None


def test_warm_data_that_fits_is_held_against_l2():
    fields = {"problem": replace(PROBLEM, least_bytes=12e6, useful_flops=0)}
    cold = ladder(variant("a", 8e3), **fields).rungs[0].share
    warm = ladder(variant("a", 8e3), provenance=Provenance(cache=CacheMode.WARM), **fields).rungs[0].share
    assert (cold.limit, cold.fraction, warm.limit, warm.fraction) == (Level.DRAM, 0.5, Level.L2, 0.25)


@pytest.mark.parametrize(
    ("least", "written", "limit", "least_ns"),
    [
        (600e6, 0, Level.DRAM, 200e3),
        (600e6, 6e6, Level.DRAM, 198e3),
        (600e6, 600e6, Level.DRAM, (600e6 - 25 * 2**20) / 3e3),
        (12e6, 12e6, Level.L2, 2e3),
    ],
)
def test_writes_that_can_wait_in_l2_need_not_pass_dram(least, written, limit, least_ns):
    problem = replace(PROBLEM, least_bytes=least, written_bytes=written, useful_flops=0)
    share = ladder(variant("a", 4e5), problem=problem).rungs[0].share
    assert (share.limit, share.least_ns) == (limit, pytest.approx(least_ns))


def test_a_variant_is_held_against_its_own_precision():
    problem = replace(PROBLEM, useful_flops=6e11)
    rungs = ladder(
        variant("a", 2e7), variant("b", 2e6, precision=Precision.TENSOR_TF32), problem=problem
    ).rungs
    assert [rung.share.limit for rung in rungs] == [Precision.FP32, Precision.TENSOR_TF32]


def test_no_variant_ran():
    found = ladder(VariantRecord("a"))
    assert (found.baseline, found.best, found.rungs[0].status) == (None, None, VariantStatus.NOT_RUN)


def test_the_counter_tied_to_the_fixed_cause_comes_first():
    before = kernel("k", global_load_sectors=8e6, instructions=9e6, xu_busy=0.001)
    after = kernel("k", instructions=1e6, xu_busy=0.02)

    def labels(*causes):
        return [move.signal.label for move in moved_counters([before], [after], causes)]

    assert labels() == ["instructions", "sectors per load"]
    assert labels("uncoalesced-access") == ["sectors per load", "instructions"]


def test_a_counter_that_one_side_lacks_did_not_move():
    assert moved_counters([kernel("k", instructions=9e6)], [kernel("k")]) == []
