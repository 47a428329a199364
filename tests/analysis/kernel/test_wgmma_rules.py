"""The rules for wgmma, on `harness profile` of attention with planted flaws, from an H200. The run has its sources."""

import functools
from dataclasses import replace
from pathlib import Path

import pytest

from harness.analysis.kernel.diagnosis import diagnose
from harness.analysis.run import analyze_run
from harness.model.device import Precision
from harness.model.hardware.gpus import data_sheet_compute
from harness.store.runs import load_run


@functools.cache
def run():
    return load_run(Path(__file__).parents[2] / "fixtures" / "diagnosis" / "wgmma")


def kernel_of(variant):
    return next(kernel for kernel in run().kernels if kernel.variant == variant)


@pytest.mark.parametrize(
    ("flawed", "fixed", "cause", "advice"),
    [
        ("4_asserts", "4_wgmma", "serialised-wgmma", "Remove printf"),
        ("6_prints", "6_overlapped", "serialised-wgmma", "Remove printf"),
        ("6_traps", "6_overlapped", "ignored-setmaxnreg", "__trap()"),
        ("5_producer", "6_overlapped", "awaited-wgmma", "wgmma.wait_group 1"),
        ("triton", "6_overlapped", "awaited-wgmma", "tl.dot"),
    ],
)
def test_a_finding_predicts_its_measured_fix(flawed, fixed, cause, advice):
    (finding,) = diagnose(kernel_of(flawed), run()).findings
    assert finding.cause == cause and advice in finding.change
    gain = kernel_of(flawed).timing.typical_ns / kernel_of(fixed).timing.typical_ns
    assert finding.speedup.expected == pytest.approx(gain, rel=0.08)


def test_overlapped_products_have_no_finding():
    diagnosis = diagnose(kernel_of("6_overlapped"), run())
    assert (diagnosis.findings, diagnosis.not_evaluated) == ((), ())


def test_the_listing_shows_serialised_products_without_the_log():
    (finding,) = diagnose(replace(kernel_of("6_prints"), code=None), run()).findings
    assert finding.cause == "serialised-wgmma" and "-Xptxas -v" in finding.change
    (place,) = finding.lines
    assert "printf" in run().sources[place.file].splitlines()[place.line - 1]


def test_without_the_listing_the_rules_are_not_evaluated():
    diagnosis = diagnose(replace(kernel_of("6_prints"), instructions=()), run())
    assert {"serialised-wgmma", "awaited-wgmma"} <= {each.cause for each in diagnosis.not_evaluated}


def test_a_warning_that_became_a_finding_is_not_shown_twice():
    analysis = analyze_run(replace(run(), kernels=(kernel_of("6_prints"), kernel_of("6_traps")), trace=None))
    assert [kernel.unpriced_warnings for kernel in analysis.kernels] == [(), ()]


def test_wgmma_was_measured_at_the_rate_of_the_data_sheet():
    measured = [roof for roof in run().roofs.compute if roof.method == "wgmma"]
    assert {Precision.TENSOR_FP16, Precision.TENSOR_FP8} <= {roof.precision for roof in measured}
    for roof in measured:
        sheet = data_sheet_compute(run().device, roof.sm_clock_hz)
        peak = next(each.flops_per_second for each in sheet if each.precision is roof.precision)
        assert 0.98 * peak < roof.flops_per_second <= peak
