"""What is said of recorded kernels once their counters are taken away."""

from dataclasses import replace

import pytest

from harness.analysis.run import analyze_run
from harness.report.html import run_html
from harness.report.json_output import run_json
from harness.report.views.summary import summarize
from harness.store.runs import load_run
from harness.workload.finding import recording_of


def uncounted(workload):
    run = load_run(recording_of(workload))
    return replace(run, kernels=tuple(replace(each, counters=None, instructions=()) for each in run.kernels))


@pytest.mark.parametrize(
    ("workload", "cause"),
    [
        ("column_sums", "small-grid"),
        ("oscillators", "tail-wave"),
        ("gaussians", "fp64"),
        ("gram", "no-tensor-cores"),
        ("bezier", "local-memory"),
        ("harmonics", "expensive-math"),
        ("segment_sums", "atomic-contention"),
        ("reverse", "low-occupancy"),
        ("residual", "narrow-access"),
    ],
)
def test_the_planted_cause_is_the_clue(workload, cause):
    analysis = analyze_run(uncounted(workload))
    (clue,) = analysis.kernels[0].clues
    assert clue.cause == cause
    # Tensor cores have another roof than the one that the variant is held to.
    at_roof = None if cause == "no-tensor-cores" else 1 / analysis.ladder.rungs[0].roof_fraction
    assert clue.speedup_at_roof == pytest.approx(at_roof)


def test_a_flaw_at_the_roof_is_no_clue_and_counters_leave_none():
    for run in (uncounted("harmless"), load_run(recording_of("gaussians"))):
        assert not any(kernel.clues for kernel in analyze_run(run).kernels)


def test_a_clue_reaches_the_advice_the_page_and_the_json():
    run = uncounted("bezier").with_variants(["1_runtime_count"])
    assert "local-memory is suspected in 1_runtime_count" in summarize(analyze_run(run)).advice
    assert "Suspected: variables live in local memory" in run_html(run)
    (kernel,) = run_json(run)["kernels"]
    assert (kernel["findings"], kernel["clues"][0]["lines"][0]["line"] > 0) == ([], True)
