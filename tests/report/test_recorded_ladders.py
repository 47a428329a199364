"""What the ladder's table and the summary say of the shipped recordings."""

import itertools
from dataclasses import replace

import pytest

from benchmarks.scorecard_ladders import large_steps
from benchmarks.scorecard_ladders import recorded_analysis as analysis_of
from benchmarks.scorecard_sets import score
from harness.analysis.findings import Bound
from harness.analysis.ladder import speedup
from harness.analysis.run import analyze_run
from harness.analysis.savings import savings
from harness.features.gate.verdict.policy import Policy
from harness.features.gate.verdict.subjects import variant_subjects
from harness.features.gate.verdict.times import time_change
from harness.model.timing import Clock
from harness.report.brief.fitting import brief_text
from harness.report.brief.runs import run_brief
from harness.report.views.findings import finding_view
from harness.report.views.summary import summarize
from harness.report.views.variants import ladder_table, step_changes, variant_bound
from harness.store.runs import load_run
from harness.workload.finding import RECORDINGS

pytestmark = pytest.mark.slow


def notes(name):
    return " ".join(ladder_table(analysis_of(name)).notes)


def moved(name, rung):
    analysis = analysis_of(name)
    return [move.signal.label for move in step_changes(analysis, analysis.ladder.rung(rung))]


@pytest.mark.parametrize(
    "folder",
    sorted(file.parent for file in RECORDINGS.parent.glob("h?00/*/run.json")),
    ids=lambda folder: f"{folder.parent.name}-{folder.name}",
)
def test_no_variant_or_kernel_passes_its_roof(folder):
    analysis = analysis_of(folder.name) if folder.parent == RECORDINGS else analyze_run(load_run(folder))
    shares = [rung.share for rung in analysis.ladder.rungs]
    shares += [kernel.placement.share for kernel in analysis.kernels if kernel.placement]
    assert max(share.least_ns / share.duration_ns for share in shares if share) <= 1


def test_the_large_steps_have_their_cause_first_as_the_docs_say():
    got = score(list(large_steps()))
    page = (RECORDINGS.parents[1] / "docs" / "diagnosis.md").read_text(encoding="utf-8")
    rows = page[page.index("| On those steps |") :].splitlines()[2:5]
    results = [f"{got.first} of {got.pairs}", f"{got.factor:.2f}", f"{got.inside} of {got.pairs}"]
    assert [row.split("|")[2].strip() for row in rows] == results


def test_nine_in_ten_large_steps_have_their_cause_first():
    got = score(list(large_steps()))
    assert got.first >= 0.9 * got.pairs


def test_the_notes_say_what_the_roofs_allow_for():
    assert "leaves out 26.2 MB of writes" in notes("copy")
    assert "leaves out" not in notes("reduce")
    assert "cuBLAS reaches" in notes("hgemm")


def test_a_product_with_no_flops_is_told_that_its_share_counts_bytes_alone():
    run = analysis_of("hgemm").run
    draft = analyze_run(replace(run, problem=replace(run.problem, useful_flops=0)))
    assert "declares no FLOPs" in " ".join(ladder_table(draft).notes)
    assert "roof" not in summarize(draft).headline + summarize(draft).advice
    assert "declares no FLOPs" not in notes("hgemm") + notes("transpose")


def test_a_product_as_fast_as_cublas_is_promised_no_gain():
    summary = summarize(analysis_of("hgemm"))
    assert "nothing left here" in summary.bound.note
    assert "would gain" not in summary.advice or "cuBLAS's rate" in summary.advice


def test_each_of_two_roofs_says_whose_it_is():
    assert "GHz) for 1_cuda_cores, and tensor FP16" in notes("hgemm")


def test_copies_that_set_the_time_are_the_bound():
    analysis = analysis_of("streams")
    bounds = [variant_bound(analysis, rung) for rung in analysis.ladder.rungs]
    assert bounds == [Bound.TRANSFER] * 3 + [Bound.COMPUTE]
    assert summarize(analysis).answers[3].note.startswith("Bound by copies between host and GPU")
    assert moved("streams", "3_overlapped") == []


@pytest.mark.parametrize("name", ["graphs", "streams"])
def test_no_roof_is_promised_where_launches_or_copies_set_the_time(name):
    summary = summarize(analysis_of(name))
    assert "roof" not in summary.headline + summary.advice


def test_a_librarys_time_on_the_host_does_not_flatter_a_rung():
    analysis = analysis_of("conv")
    library, ratio = analysis.ladder.rung("cudnn"), analysis.ladder.rung("4_wgmma").against_library
    assert library.variant.launch_bound
    assert (ratio.clock, ratio.value) == (Clock.NSYS, pytest.approx(1.25, abs=0.01))
    assert variant_bound(analysis, library) is Bound.TENSOR
    assert "†" not in notes("conv")


@pytest.mark.parametrize("name", ["conv", "graphs", "reduce"])
def test_the_gate_and_the_report_read_the_same_clock(name):
    subjects = variant_subjects(analysis_of(name))
    for base, head in itertools.permutations(subjects, 2):
        ratio, change = speedup(base.variant, head.variant), time_change(base, head, Policy())
        assert change.base_ns / change.head_ns == pytest.approx(ratio.value, rel=0.02), (base.name, head.name)


def test_what_moved_is_tied_to_the_cause():
    assert set(moved("fusion", "2_fused")[:2]) == {"DRAM traffic", "L2 traffic"}
    assert moved("math", "4_intrinsic") == ["instructions"]


def test_the_gain_of_one_kernel_among_many_says_how_little_of_the_call_it_is():
    analysis = analysis_of("amp")
    first = next(each for each in savings(analysis) if each.variant == analysis.ladder.best)
    share = first.saved_ns / analysis.ladder.rung(first.variant).variant.timing.typical_ns
    said = summarize(analysis).first_change.saving
    assert share < 0.02 and said.endswith(f", {share:.1%} of the call")
    assert said in brief_text(run_brief(analysis, None))
    lone = analysis_of("transpose")
    assert "of the" not in finding_view(lone, savings(lone)[0]).saving
