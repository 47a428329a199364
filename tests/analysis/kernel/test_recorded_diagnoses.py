"""The diagnosis of the bundled workloads' recordings, against what their variants measured."""

import functools
import re
from dataclasses import replace

import pytest

from harness.analysis.findings import Bound
from harness.analysis.kernel.diagnosis import diagnose
from harness.analysis.kernel.rules import RULES, no_pipelining, small_tile
from harness.analysis.kernel.time_model import loops
from harness.analysis.kernel.time_model.launch import model_launch
from harness.analysis.ladder import speedup
from harness.analysis.run import analyze_run
from harness.model.timing import Clock, Timing
from harness.store.runs import load_run
from harness.workload.finding import recording_of


@functools.cache
def recording(workload):
    return load_run(recording_of(*workload.split("@")))


def kernel_of(workload, variant):
    return next(kernel for kernel in recording(workload).kernels if kernel.variant == variant)


@functools.cache
def diagnosis_of(workload, variant):
    return diagnose(kernel_of(workload, variant), recording(workload))


def causes(workload, variant):
    return [finding.cause for finding in diagnosis_of(workload, variant).findings]


def measured(workload, flawed, fixed):
    times = {variant.name: variant.timing.median_ns for variant in recording(workload).variants}
    return times[flawed] / times[fixed]


@pytest.mark.parametrize(
    ("workload", "flawed", "fixed", "cause", "advice"),
    [
        ("transpose", "1_naive", "3_padded", "uncoalesced-access", "32 × 32 tiles"),
        ("transpose", "2_tiled", "3_padded", "bank-conflicts", "by 4 bytes"),
        ("reduce", "2_tree", "4_grid_stride", "atomic-contention", "Let 1,056 blocks loop"),
        ("reduce", "3_shuffle", "4_grid_stride", "atomic-contention", "Let 1,056 blocks loop"),
        ("waves", "133x1024", "132x1024", "tail-wave", "Launch 132 or 264 blocks"),
        ("waves", "529x256", "528x256", "tail-wave", "Launch 528 or 660 blocks"),
        ("waves", "132x256", "132x1024", "small-grid", "Launch 1,056 blocks"),
        ("waves", "528x256", "132x1024", "small-grid", "Launch 1,056 blocks"),
        ("matvec", "1_thread_per_row", "2_warp_per_row", "work-mapping", "Give each row to a warp"),
        ("bezier", "1_runtime_count", "2_unrolled", "local-memory", "unroll"),
        ("reverse", "1_largest_buffer", "2_fitted_buffer", "low-occupancy", "may need 16, at 13 KB"),
    ],
)
def test_a_finding_predicts_its_measured_fix(workload, flawed, fixed, cause, advice):
    diagnosis, gain = diagnosis_of(workload, flawed), measured(workload, flawed, fixed)
    assert (causes(workload, flawed), diagnosis.not_evaluated) == ([cause], ())
    finding = diagnosis.findings[0]
    assert advice in finding.change
    assert finding.speedup.expected == pytest.approx(gain, rel=0.12)
    assert finding.speedup.low <= gain <= finding.speedup.high


def test_one_atomic_a_block_is_the_high_estimate():
    finding = diagnosis_of("reduce", "1_atomic").findings[0]
    assert "one a block the high estimate" in finding.change
    assert 1 <= finding.speedup.high / measured("reduce", "1_atomic", "2_tree") < 1.2


def test_barriers_that_wait_behind_an_atomic_are_no_finding():
    assert measured("reduce", "2_tree", "3_shuffle") < 1.01
    assert "barrier-stall" not in causes("reduce", "2_tree")


def test_each_rules_example_has_a_variant_with_that_cause_first():
    assert len({rule.cause for rule in RULES}) == len(RULES)
    for rule in (rule for rule in RULES if rule.example):
        variants = (variant.name for variant in recording(rule.example).variants)
        assert any(causes(rule.example, name)[:1] == [rule.cause] for name in variants), rule.cause


def test_a_tile_in_shared_memory_without_one_in_registers_is_low_reuse():
    finding = diagnosis_of("similarity", "2_padded").findings[0]
    assert (finding.cause, finding.lines[0].line) == ("low-reuse", 23)
    assert finding.evidence[0].value == pytest.approx(0.5)
    assert "low-reuse" not in causes("gram", "1_cuda_cores")


def test_what_the_first_change_removes_too_is_not_listed_again():
    assert causes("correlate", "1_direct") == ["low-reuse"]
    assert causes("gram", "2_wmma") == ["low-reuse"]
    assert "load the fragments from there" in diagnosis_of("gram", "2_wmma").findings[0].change


def test_the_lane_that_finishes_a_warps_sum_is_not_divergence():
    assert "divergence" not in causes("segment_sums", "2_each_warp")


def test_a_polynomial_is_no_matrix_product():
    assert "TF32" not in diagnosis_of("bezier", "2_unrolled").summary()


def test_too_few_bytes_in_flight_are_bound_by_latency():
    assert diagnosis_of("residual", "1_scalar").bound is Bound.LATENCY
    assert diagnosis_of("reverse", "1_largest_buffer").bound is Bound.LATENCY


def test_a_gain_is_of_the_traced_time_unless_that_met_other_conditions():
    kernel = kernel_of("residual", "1_scalar")

    def high(times):
        timing = Timing.of(Clock.NSYS, [times * kernel.counters.duration_ns])
        return diagnose(replace(kernel, timing=timing), recording("residual")).findings[0].speedup.high

    assert high(1.05) == pytest.approx(1.05 * high(1), rel=0.01)
    assert high(2) == high(1)


def test_a_register_tile_is_told_to_read_shared_memory_in_vectors():
    (finding,) = diagnosis_of("sgemm", "4_register_tiles").findings
    assert (finding.cause, finding.lines[0].line) == ("narrow-access", 40)
    assert "shared memory" in finding.evidence[0].text
    before, after = (kernel_of("sgemm", rung).counters for rung in ("4_register_tiles", "5_vectorised"))
    assert finding.evidence[1].value == pytest.approx(1 - after.instructions / before.instructions, rel=0.1)
    assert not any(causes("sgemm", rung) for rung in ("5_vectorised", "6_double_buffered", "cublas"))


def test_a_register_tile_cuts_shared_loads_as_far_as_its_evidence_says():
    (finding,) = diagnosis_of("sgemm", "3_shared_tiles").findings
    assert finding.speedup.high == pytest.approx(
        measured("sgemm", "3_shared_tiles", "4_register_tiles"), rel=0.15
    )


def test_threads_that_lie_rows_apart_are_not_told_of_fields():
    change = diagnosis_of("sgemm", "1_naive").findings[0].change
    assert "16 different cache lines" in change and "x and y" in change


@pytest.mark.parametrize(
    ("workload", "variant"),
    [("hgemm", "3_mma"), ("conv", "3_implicit"), ("attention", "3_tensor_cores"), ("attention", "flash")],
)
def test_mma_sync_is_told_of_wgmma_and_not_to_trade_its_accumulators_for_occupancy(workload, variant):
    assert causes(workload, variant) == ["no-wgmma"]


def test_a_persistent_products_last_round_of_tiles_is_a_tail():
    kernel, run = kernel_of("hgemm@awkward", "6_persistent"), recording("hgemm@awkward")
    assert loops.tiles_per_block(model_launch(kernel, run).rows) == pytest.approx(144 / 132)
    (finding,) = diagnose(kernel, run).findings
    assert finding.cause == "tail-wave" and "stream-K" in finding.change
    assert causes("hgemm@awkward", "7_stream_k") == causes("hgemm", "6_persistent") == []


def test_wgmma_is_named_only_on_hopper():
    run = recording("hgemm")
    run = replace(run, device=replace(run.device, name="NVIDIA A100-SXM4-80GB", compute_capability=(8, 0)))
    assert "no-wgmma" not in [each.cause for each in diagnose(kernel_of("hgemm", "3_mma"), run).findings]


def test_a_predicate_that_whole_warps_skip_is_not_divergence():
    assert kernel_of("spill", "1_indexed").counters.working_threads_per_instruction < 26
    assert causes("spill", "1_indexed") == ["local-memory"]


def test_polynomials_that_are_sorted_in_shared_memory_are_no_matrix_product():
    assert "TF32" not in diagnosis_of("divergence", "2_grouped").summary()
    assert "TF32" in diagnosis_of("sgemm", "6_double_buffered").summary()


def test_passes_through_one_helper_are_told_apart():
    run = recording("attention")
    softmax = next(kernel for kernel in run.kernels if kernel.name == "attention_softmax")
    (finding,) = diagnose(softmax, run).findings
    assert finding.cause == "low-reuse"
    assert finding.evidence[0].value / finding.evidence[0].ideal == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    ("workload", "flawed", "library"), [("hgemm", "1_cuda_cores", "cublas"), ("conv", "1_direct", "cudnn")]
)
def test_the_high_estimate_for_tensor_cores_is_the_librarys_kernel(workload, flawed, library):
    before, after = (kernel_of(workload, variant).timing.median_ns for variant in (flawed, library))
    assert diagnosis_of(workload, flawed).findings[0].speedup.high == pytest.approx(before / after, rel=0.12)


def test_a_product_that_has_tiles_is_priced_with_them_and_says_what_plain_wmma_gains():
    expected = diagnosis_of("hgemm", "1_cuda_cores").findings[0].speedup.expected
    assert expected == pytest.approx(measured("hgemm", "1_cuda_cores", "2_wmma"), rel=0.12)
    figure = re.search(r"about ([\d.]+)×", diagnosis_of("gram", "1_cuda_cores").findings[0].change)[1]
    assert float(figure) == pytest.approx(measured("gram", "1_cuda_cores", "2_wmma"), rel=0.12)


def test_a_grid_on_nearly_every_sm_is_told_that_it_lacks_warps():
    assert "4 of the 20 warps" in diagnosis_of("splitk", "2_small_tiles").findings[0].evidence[0].text


def test_a_launch_that_is_mostly_fixed_cost_is_told_only_to_do_more():
    assert causes("graphs", "3_graph") == ["small-grid"]


@pytest.mark.parametrize(
    ("workload", "flawed", "fixed", "cause", "error"),
    [
        ("graphs", "2_queued", "3_graph", "launch-overhead", 0.15),
        ("streams", "1_pageable", "2_pinned", "pageable-transfer", 0.05),
        ("streams", "2_pinned", "3_overlapped", "no-overlap", 0.05),
        ("fusion", "1_apart", "2_fused", "unfused", 0.05),
        (
            "graphs",
            "1_synchronised",
            "2_queued",
            "host-sync",
            0.6,
        ),  # a framework's time around a wait is unseen
    ],
)
def test_a_timelines_finding_predicts_its_measured_fix(workload, flawed, fixed, cause, error):
    analysis = analyze_run(recording(workload))
    (finding,) = analysis.range_of(flawed).findings
    gain = speedup(*(analysis.ladder.rung(name).variant for name in (flawed, fixed))).value
    assert finding.cause == cause
    assert finding.speedup.expected == pytest.approx(gain, rel=error)
    assert finding.speedup.low <= gain <= finding.speedup.high < 2 * gain


def test_a_launch_of_one_dimension_has_no_indices_to_swap():
    assert "step by the number of threads" in diagnosis_of("copy", "1_strided").findings[0].change


def test_a_workloads_knob_is_measured_by_a_command_that_names_its_variant():
    tune = diagnosis_of("waves", "133x1024").findings[0].tune
    assert tune.command.startswith("harness tune waves --variant 133x1024 --size ")
    assert (tune.space, tune.needs_workload) == (None, False)


def test_a_path_predicts_the_variant_with_both_fixes():
    end = diagnosis_of("two_rules", "1_both_flaws").findings[0].path[-1]
    assert end.speedup == pytest.approx(measured("two_rules", "1_both_flaws", "4_both_fixed"), rel=0.1)


def test_a_producers_tiles_are_not_awaited_however_few_fit():
    run = recording("fp8gemm")
    kernel = kernel_of("fp8gemm", "cublaslt_fast")
    assert model_launch(kernel, run).usage.tile_warps is None


def test_a_warpgroups_square_tile_can_still_grow_one_way():
    launch = model_launch(kernel_of("fp8gemm@blocks", "cublaslt"), recording("fp8gemm@blocks"))
    assert "128 × 256 results, and each of two warpgroups" in small_tile.propose(launch).change
    assert small_tile.propose(model_launch(kernel_of("hgemm", "6_persistent"), recording("hgemm"))) is None


def test_a_third_stage_is_not_worth_leaving_one_warpgroup_on_an_sm():
    kernel, run = kernel_of("hgemm", "2_wmma"), recording("hgemm")
    assert "Keep 3 tiles" in no_pipelining.propose(model_launch(kernel, run)).change
    shape = replace(
        kernel.shape, block=(128, 1, 1), dynamic_shared_bytes=104_000 - kernel.resources.shared_bytes
    )
    change = no_pipelining.propose(model_launch(replace(kernel, shape=shape), run)).change
    assert "Keep 2 tiles" in change and "2 blocks per SM" in change


@pytest.mark.parametrize(
    ("variant", "faster", "cause"),
    [("1_fp32", "2_tf32", "no-tensor-cores"), ("2_tf32", "3_fp16", "low-precision-unused")],
)
def test_a_variants_library_product_is_told_of_fewer_bits_but_promised_nothing(variant, faster, cause):
    run = recording("amp")
    finding = diagnose(kernel_of("amp", variant), run).findings[0]

    def products_ns(name):
        own = (each for each in run.kernels if each.variant == name and re.search("gemm|nvjet", each.name))
        return sum(each.timing.typical_ns * each.launches for each in own)

    assert (finding.cause, finding.speedup.low) == (cause, 1)
    measured = products_ns(variant) / products_ns(faster)
    assert measured / 1.5 < finding.speedup.expected < 1.1 * measured and measured < finding.speedup.high


def test_precision_is_no_finding_for_a_library_that_only_stands_beside_the_variants():
    assert causes("sgemm", "cublas") == causes("sgemm", "6_double_buffered") == []
