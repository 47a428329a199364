"""The diagnosis of kernels as people write them: their causes, their paths and their wording."""

import functools
from dataclasses import replace

import pytest

from benchmarks import scorecard
from benchmarks.scorecard_sets import pairs_in, pairs_of, score
from harness.analysis.kernel.diagnosis import diagnose
from harness.analysis.kernel.time_model.launch import model_launch
from harness.model.kernel import Shape
from harness.report.json_output import plain
from harness.report.view import Link
from harness.report.views.findings import plain_finding_view
from tests.analysis.kernel.kernel_samples import (
    FOLDER,
    causes,
    diagnosed,
    known,
    library,
    realistic,
    run_named,
    with_counters,
    with_rows,
)


@functools.cache
def pairs():
    return {pair.name: pair for pair in pairs_of(run_named("realistic"), FOLDER / "realistic.json")}


def first(name):
    return pairs()[name].findings[0]


@pytest.mark.slow
def test_the_scorecards_targets_are_met():
    rows = list(scorecard.set_rows("", list(pairs().values()), scorecard.REALISTIC))
    assert [row for row in rows if not row.met] == []
    assert len(rows) == 5


def test_a_set_is_scored_by_its_top_findings():
    pair = pairs()["layernorm_a"]
    wrong, useless = replace(pair, cause="fp64", measured=100), replace(pair, measured=1)
    got = score([pair, wrong, useless])
    assert (got.pairs, got.first, got.inside, got.decoys, got.promised) == (2, 1, 1, 1, 1)


def test_a_folder_without_a_set_says_what_it_needs(tmp_path):
    with pytest.raises(SystemExit, match=f"needs {tmp_path.name}.json"):
        pairs_in(tmp_path)


@pytest.mark.parametrize(
    ("name", "cause", "advice"),
    [
        ("layernorm_a", "work-mapping", "Give each row to a warp"),
        ("spmv_a", "work-mapping", "Give each row to a warp"),
        ("heat3d_a", "uncoalesced-access", "x and y"),
        ("aggregate_a", "load-imbalance", "Cut long items"),
        ("qkv_proj_a", "small-tile", "128 × 128 results"),
        ("lm_head_a", "small-tile", "BLOCK_M and BLOCK_N to 128"),
        ("mlp_up_a", "no-pipelining", "num_stages=3"),
        ("down_proj_a", "no-pipelining", "cp.async"),
        ("cosine_a", "low-occupancy", "__launch_bounds__(256, 2)"),
        ("unscale_a", "few-bytes-in-flight", "issue all their loads"),
        ("codebook_a", "dependent-chain", "4 partial sums"),
    ],
)
def test_the_advice_is_for_the_cause_and_in_the_kernels_language(name, cause, advice):
    finding = diagnosed(realistic(name)).findings[0]
    assert (finding.cause, advice in finding.change) == (cause, True)


def test_a_product_with_a_vector_is_told_of_mma_after_its_loads():
    findings = pairs()["gemv_q4_a"].findings
    assert (findings[0].cause, findings[-1].cause) == ("narrow-access", "no-tensor-cores")
    assert "mma.sync" in findings[-1].change


def test_what_one_change_cures_is_one_finding():
    assert [finding.cause for finding in pairs()["layernorm_a"].findings] == ["work-mapping"]
    assert [finding.cause for finding in pairs()["aggregate_a"].findings] == ["load-imbalance"]


@pytest.mark.parametrize("name", ["qkv_proj_b", "mlp_up_b", "jacobi_a", "ensemble_a"])
def test_copies_ahead_cached_data_and_serial_work_are_no_findings(name):
    assert causes(realistic(name)) == []


def test_neither_a_predicated_tree_nor_a_gather_is_misread():
    assert "divergence" not in causes(realistic("softmax_a"))
    assert "low-reuse" not in causes(realistic("aggregate_b"))


def test_the_tensor_memory_accelerators_traffic_is_not_blamed_on_the_stores():
    strided = with_rows(realistic("mlp_up_b"), "STG", global_sectors=8_000_000)
    assert "uncoalesced-access" in causes(strided)
    assert "uncoalesced-access" not in causes(with_counters(strided, tma_load_bytes=2e10))


def test_a_path_multiplies_its_gains_and_ends_with_a_time():
    finding = first("softmax_a")
    start, *_, end = finding.path
    assert [step.cause for step in finding.path] == ["barrier-stall", "narrow-access"]
    assert finding.speedup.expected == start.speedup < end.speedup
    assert end.duration_ns * end.speedup == pytest.approx(realistic("softmax_a").counters.duration_ns)
    assert plain(finding)["path"][1].keys() == {"cause", "change", "speedup", "duration_ns"}
    (then,) = plain_finding_view(finding, Link("k"), run_named("realistic")).path
    assert then.note.startswith("narrow-access: ") and then.note.endswith("µs")


def test_a_knob_comes_with_the_command_that_measures_it():
    assert (first("cosine_a").tune.space, first("mlp_up_a").tune.space) == (None, "num_stages")
    assert first("layernorm_a").tune is None
    view = plain_finding_view(first("mlp_up_a"), Link("k"), run_named("realistic")).tune
    assert view.value == "harness tune WORKLOAD"
    assert "harness init" in view.note and "num_stages" in view.note


def test_a_librarys_kernel_is_told_of_its_call_and_promised_nothing():
    finding = diagnose(library("elementwise_kernel"), run_named("frameworks")).findings[0]
    assert (finding.speedup.low, finding.tune, finding.example) == (1, None, None)
    assert "contiguous tensors" in finding.change and "threadIdx" not in finding.change


def test_a_gain_that_rests_on_the_data_says_so():
    gathered = with_rows(realistic("heat3d_a"), "SR_TID.X", sass="LDS R3, [RZ]")
    finding = next(each for each in diagnosed(gathered).findings if each.cause == "uncoalesced-access")
    assert (finding.speedup.low, "No profile shows whether" in finding.change) == (1, True)


def test_rows_that_shared_memory_cannot_hold_are_not_sent_there():
    copy = known("copy4")  # its addresses come from blockIdx.x alone

    def change(blocks):
        swept = replace(copy, shape=Shape((blocks, 2, 1), copy.shape.block, None, 0))
        return next(each for each in diagnosed(swept).findings if each.cause == "low-reuse").change

    assert "does not fit in shared memory" in change(512)
    assert "in registers or shared memory" in change(65_536)


def test_threads_that_share_a_row_already_are_not_told_to():
    sharing = with_rows(realistic("layernorm_a"), "MUFU", sass="SHFL.BFLY PT, R0, R0, 0x1, 0x1f")
    assert causes(sharing)[0] == "uncoalesced-access"


def test_a_row_with_fewer_elements_than_threads_is_given_fewer():
    kernel = realistic("softmax_a")
    rows = (
        replace(row, threads=row.threads // 4) if row.global_sectors else row for row in kernel.instructions
    )
    finding = diagnosed(replace(kernel, instructions=tuple(rows))).findings[0]
    assert (finding.cause, "a warp instead of 1024 threads" in finding.change) == ("work-mapping", True)


def test_the_time_of_a_long_tail_is_explained():
    launch = model_launch(realistic("aggregate_a"), run_named("realistic"))
    assert launch.usage.predicted_ns == pytest.approx(launch.duration_ns, rel=0.01)
    assert replace(launch.usage, straggling=1).predicted_ns < 0.85 * launch.duration_ns
