from dataclasses import replace

import pytest

from benchmarks.scorecard_ladders import recorded_analysis
from harness.analysis.intermediates import with_intermediates

pytestmark = pytest.mark.slow


def found(name, variant, **problem):
    analysis = recorded_analysis(name)
    run = replace(analysis.run, problem=replace(analysis.run.problem, **problem))
    return with_intermediates(replace(analysis.range_of(variant), findings=()), run).findings


def test_a_matrix_that_one_kernel_writes_for_the_next():
    (finding,) = found("conv", "2_im2col")
    assert finding.cause == "unfused"
    assert "`conv_im2col` and `hgemm_mma`" in finding.change


def test_the_gain_of_a_chain_is_that_of_its_bytes():
    (finding,) = found("fusion", "1_apart")
    assert (
        finding.speedup.low
        < recorded_analysis("fusion").ladder.rung("2_fused").speedup.value
        < finding.speedup.high
    )


def test_bytes_that_the_problem_needs_are_no_intermediates():
    assert not found("conv", "2_im2col", least_bytes=1.01e9, written_bytes=0.49e9)


def test_a_few_partial_sums_are_not_worth_fusing():
    assert not found("splitk", "3_split")


def test_an_output_that_a_norm_reads_back_and_passes_over_twice():
    (finding,) = found("rmsnorm", "1_apart")
    measured = recorded_analysis("rmsnorm").ladder.rung("2_fused").speedup.value
    assert finding.speedup.expected == pytest.approx(measured, rel=0.05)
