"""What each rung claims, against the shipped recordings."""

import pytest

from benchmarks import scorecard
from benchmarks.scorecard_ladders import CURES, findings_of, recorded_analysis
from harness.analysis.ladder import speedup
from harness.analysis.work import tensor_flops
from harness.model.device import Level, Precision
from harness.model.timing import Clock
from tools import library_table

pytestmark = pytest.mark.slow

ROOF_SHARES = {
    "copy": 0.95,
    "transpose": 0.9,
    "reduce": 0.92,
    "softmax": 0.88,
    "layernorm": 0.88,
    "fusion": 0.88,
    "gemv4": 0.85,
    "gemv4@fp4": 0.85,
    "decode": 0.9,
    "rmsnorm": 0.95,
}
# Rungs that lessen a cause without removing it, or whose cause has no rule: the counter, and the most that is left.
FALLS = [
    ("reduce", "1_atomic", "2_tree", "global_reduction_requests", 0.15),
    ("reduce", "2_tree", "3_shuffle", "instructions", 0.7),
    ("divergence", "1_mixed", "2_grouped", "instructions", 0.7),
    ("spill", "1_indexed", "2_capped", "local_load_requests", 0.9),
    ("math", "2_float", "3_reciprocal", "instructions", 0.8),
    ("math", "3_reciprocal", "4_intrinsic", "instructions", 0.65),  # the guards against denormals stay
    ("softmax", "1_three_passes", "2_online", "global_load_sectors", 0.7),
    ("layernorm", "1_two_passes", "2_welford", "global_load_sectors", 0.85),  # weight and bias stay
    (
        "layernorm",
        "2_welford",
        "3_vectorised",
        "global_load_requests",
        0.13,
    ),  # gains too little for a finding
    ("sgemm", "2_coalesced", "3_shared_tiles", "global_load_requests", 0.1),
    ("conv", "2_im2col", "3_implicit", "dram_read_bytes", 0.25),
    ("attention", "1_materialised", "2_online", "dram_read_bytes", 0.25),
]
# The slower rung, the faster one, and the least speedup.
GAINS = [
    ("divergence", "1_mixed", "2_grouped", 1.5),
    ("spill", "1_indexed", "3_uncapped", 1.5),
    ("spill", "2_capped", "3_uncapped", 1.05),
    ("waves", "133x1024", "132x1024", 1.5),
    ("waves", "529x256", "528x256", 1.05),
    ("waves", "132x256", "132x1024", 1.5),
    ("math", "1_double", "2_float", 1.05),
    ("math", "2_float", "3_reciprocal", 1.05),
    ("math", "3_reciprocal", "4_intrinsic", 1.05),
    ("hgemm@awkward", "6_persistent", "7_stream_k", 1.15),
    ("splitk", "1_large_tiles", "3_split", 4),
    ("splitk", "2_small_tiles", "3_split", 4),
    ("streams", "2_pinned", "3_overlapped", 1.4),
    ("amp", "1_fp32", "2_tf32", 1.05),
    ("amp", "2_tf32", "3_fp16", 1.05),
]
# The library, and the share of its speed that the best CUDA rung must pass.
LIBRARY_SHARES = [
    ("histogram", "pytorch", 1),
    ("softmax", "pytorch", 1),
    ("layernorm", "pytorch", 1),
    ("sgemm", "cublas", 0.85),
    ("hgemm", "cublas", 0.85),
    ("conv", "cudnn", 0.5),
    ("attention", "flash", 1),
    ("attention", "cudnn", 1),
    ("attention@causal", "cudnn", 0.9),
    ("fp8gemm", "cublaslt_fast", 0.95),
    ("spmv", "cusparse", 1),
]
# Floors, so that a slow microbenchmark or library cannot flatter a rung.
LEAST_DRAM_BYTES_PER_SECOND = 3.0e12
LEAST_FLOPS_PER_SECOND = {"attention": 550e12, "fp8gemm": 1300e12}
LEAST_READ_BYTES = 256e6  # five times L2


def analysis_of(name):
    return recorded_analysis(name) or pytest.skip(f"{name} has no recording")


def causes(name, rung):
    analysis = analysis_of(name)
    assert analysis.ladder.rung(rung)
    return {finding.cause for finding in findings_of(analysis, rung)}


def variant(name, rung):
    found = analysis_of(name).ladder.rung(rung).variant
    assert found.correct
    return found


def kernels(name, rung):
    found = [each.kernel for each in analysis_of(name).kernels_of(rung)]
    assert found
    return found


def total(name, rung, counter):
    return sum(getattr(kernel.counters, counter) * (kernel.launches or 1) for kernel in kernels(name, rung))


def best_in_cuda(name):
    """The ladder's own best may be Triton's."""
    compiled = {kernel.variant for kernel in analysis_of(name).run.kernels if kernel.code}
    return min(compiled, key=lambda rung: variant(name, rung).timing.typical_ns)


def gain(name, slower, faster):
    return speedup(variant(name, slower), variant(name, faster))


@pytest.mark.parametrize(("name", "before", "after", "cause"), CURES)
def test_a_rung_loses_the_finding_of_the_one_before(name, before, after, cause):
    assert cause in causes(name, before) - causes(name, after)


@pytest.mark.parametrize("name", ROOF_SHARES)
def test_the_best_rung_is_near_the_dram_roof(name):
    analysis = analysis_of(name)
    share = analysis.ladder.rung(best_in_cuda(name)).share
    assert share.limit is Level.DRAM
    assert analysis.roofline.slopes[Level.DRAM].measured >= LEAST_DRAM_BYTES_PER_SECOND
    assert share.fraction >= ROOF_SHARES[name]


@pytest.mark.parametrize("name", ["copy", "transpose", "reduce", "histogram", "gemv4", "decode", "rmsnorm"])
def test_the_input_is_too_large_for_the_cache(name):
    problem = analysis_of(name).run.problem
    assert problem.least_bytes - problem.written_bytes >= LEAST_READ_BYTES
    assert total(name, best_in_cuda(name), "dram_read_bytes") >= LEAST_READ_BYTES


@pytest.mark.parametrize(("name", "before", "after", "counter", "left"), FALLS)
def test_a_rung_lowers_the_counter_that_it_names(name, before, after, counter, left):
    assert total(name, after, counter) < left * total(name, before, counter)


@pytest.mark.parametrize(("name", "slower", "faster", "least"), GAINS)
def test_a_cure_shows_in_the_time(name, slower, faster, least):
    assert gain(name, slower, faster).value >= least


@pytest.mark.parametrize(("name", "library", "share"), LIBRARY_SHARES)
def test_the_best_rung_holds_up_against_the_library(name, library, share):
    assert gain(name, library, best_in_cuda(name)).value > share


@pytest.mark.parametrize(("name", "least"), LEAST_FLOPS_PER_SECOND.items())
def test_the_best_rung_reaches_its_rate(name, least):
    seconds = variant(name, best_in_cuda(name)).timing.typical_ns / 1e9
    assert analysis_of(name).run.problem.useful_flops / seconds >= least


def test_a_graph_beats_the_queue_without_a_profiler():
    ratio = gain("graphs", "2_queued", "3_graph")
    assert ratio.clock is Clock.HOST
    assert ratio.value >= 3


@pytest.mark.parametrize(
    ("rung", "precisions"),
    [("1_fp32", set()), ("2_tf32", {Precision.TENSOR_TF32}), ("3_fp16", {Precision.TENSOR_FP16})],
)
def test_only_reduced_precision_reaches_the_tensor_cores(rung, precisions):
    assert {kind for kernel in kernels("amp", rung) for kind in tensor_flops(kernel.counters)} == precisions


def test_local_memory_comes_of_an_indexed_array_or_of_a_register_cap():
    (indexed,), (capped,), (uncapped,) = (
        kernels("spill", rung) for rung in ("1_indexed", "2_capped", "3_uncapped")
    )
    assert indexed.resources.stack_bytes > indexed.resources.spill_bytes == 0
    assert capped.resources.spill_bytes > 0
    assert min(indexed.counters.local_load_requests, capped.counters.local_load_requests) > 0
    assert uncapped.counters.local_load_requests == 0


def test_less_occupancy_can_be_faster():
    (capped,), (uncapped,) = (kernels("spill", rung) for rung in ("2_capped", "3_uncapped"))
    assert uncapped.counters.achieved_occupancy < capped.counters.achieved_occupancy
    assert gain("spill", "2_capped", "3_uncapped").value > 1


def test_grouping_fills_the_warps():
    (mixed,), (grouped,) = (kernels("divergence", rung) for rung in ("1_mixed", "2_grouped"))
    assert grouped.counters.threads_per_instruction > 2 * mixed.counters.threads_per_instruction


def test_fusing_too_much_spills_and_loses():
    assert "local-memory" in causes("fusion", "3_overfused") - causes("fusion", "2_fused")
    assert gain("fusion", "3_overfused", "2_fused").value > 1


def test_the_intrinsic_removes_the_division_and_leaves_its_guard():
    before, after = (analysis_of("math").kernels_of(rung)[0] for rung in ("3_reciprocal", "4_intrinsic"))
    (division,), guard = before.findings, after.findings[0]
    assert "__fdividef" in division.change
    assert division.speedup.expected == pytest.approx(
        gain("math", "3_reciprocal", "4_intrinsic").value, rel=0.1
    )
    assert "denormals" in guard.title and "--ftz=true" in guard.change and "divi" not in guard.change


def test_vectors_come_second_while_rows_come_twice_from_dram():
    reuse, vectors = analysis_of("layernorm").kernels_of("2_welford")[0].findings
    assert (reuse.cause, vectors.cause) == ("low-reuse", "narrow-access")
    assert vectors.speedup.low < gain("layernorm", "2_welford", "3_vectorised").value < vectors.speedup.high


def test_the_docs_give_the_score_of_the_ladders():
    page = library_table.PAGE.with_name("diagnosis.md").read_text(encoding="utf-8")
    table = page[page.index("| On the ladders |") :].splitlines()[2:5]
    assert [line.split("|")[2].strip() for line in table] == [row.result for row in scorecard.ladder_rows()]


def test_the_score_names_a_ladder_that_has_no_recording(monkeypatch):
    monkeypatch.setattr(scorecard, "CLAIMS", [("unrecorded", "1", "2", "fp64")])
    assert next(scorecard.ladder_rows()).result == "not scored, with no recording: unrecorded"


def test_the_table_in_the_docs_is_that_of_the_recordings():
    page = library_table.PAGE.read_text(encoding="utf-8")
    assert "| `transpose` | `1_naive` | `3_padded` |" in page
    assert library_table.updated(page) == page, "Run `python -m tools.library_table`."


@pytest.mark.parametrize("name", library_table.LADDERS)
def test_ptxas_slowed_no_rung(name):
    assert [each.variant for each in analysis_of(name).run.kernels if each.code and each.code.remarks] == []
