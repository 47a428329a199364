import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.analysis.timeline.step.analysis import analyze_step
from harness.analysis.timeline.step.replay import Queue
from harness.importers.loading import load
from tests.made_traces import FP32, step_of, stepping

LARGE = ((8192, 4096), (4096, 8192))  # 0.7 ms in BF16


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50), st.booleans()), min_size=1, max_size=8))
def test_a_replayed_step_lasts_as_long_as_in_a_plain_simulation(launches):
    now, free, ends = 0, 0, []
    for _ in range(500):
        for host, gpu, waits in launches:
            now = (max(now, free) if waits else now) + host
            free = max(free, now) + gpu
        ends.append(free)
    host, gpu, waits = map(np.array, zip(*launches, strict=True))
    assert Queue(host * 1.0, host * 0.0, gpu * 1.0, gpu * 0.0, waits, 0).duration_ns() == ends[-1] - ends[-2]


# The speedups were timed on an H100, against the same step with its cause removed.
@pytest.mark.parametrize(
    ("name", "cause", "where", "line", "measured"),
    [
        ("norms", "unfused", "Norm.forward", 23, 2.74),
        ("convolution", "layout-conversion", "the Conv2d layers", 61, 1.7),
        ("cache", "repeated-copy", "torch.cat in step", 153, 2.79),
    ],
)
def test_real_steps_have_their_planted_cause_alone(fixtures, name, cause, where, line, measured):
    (finding,) = analyze_step(load([fixtures / f"pytorch/{name}.json.gz"])).findings
    assert (finding.cause, finding.where, finding.lines[0].line) == (cause, where, line)
    assert finding.speedup.low <= measured <= finding.speedup.high
    assert finding.speedup.expected == pytest.approx(measured, rel=0.1)


def findings(step, folder, **options):
    return step_of(stepping(step, **options), folder).findings


def test_fp32_products_are_told_of_tf32_first_and_not_once_they_use_it(tmp_path):
    def step(kernel, us):
        return lambda trace: trace.call("mm", *LARGE, us=us, kernel=kernel)

    (finding,) = findings(step("sm80_xmma_gemm_f32f32_f32f32_f32", 10_700), tmp_path, dtype=FP32)
    assert (finding.cause, round(finding.speedup.expected)) == ("low-precision-unused", 6)
    assert finding.change.index("TF32") < finding.change.index("autocast")
    assert findings(step("sm90_xmma_gemm_f32f32_tf32f32_f32", 1600), tmp_path, dtype=FP32) == ()


def test_autocast_is_not_credited_with_operators_that_it_may_not_touch(tmp_path):
    def step(trace):
        trace.call("convolution", (8, 64, 56, 56), (64, 64, 3, 3), us=100)
        with trace.operator("copy_", (1000,), (1000,)):
            trace.copy("HtoD (Pinned -> Device)", 4000, 2000)
        trace.call("_embedding_bag", (2**20, 64), us=5000)

    assert findings(step, tmp_path, dtype=FP32) == ()


def test_the_gradients_of_early_releases_are_convolutions_of_unknown_work(tmp_path):
    def step(trace):
        trace.call("cudnn_convolution_backward_input", (8, 64, 56, 56), (64, 64, 3, 3), us=1000)
        trace.call("mm", (64, 64), (64, 64), us=5)

    (finding,) = findings(step, tmp_path, dtype=FP32)
    assert (finding.cause, round(finding.speedup.expected, 1)) == ("low-precision-unused", 1.8)
    assert "They run in FP32" in finding.evidence[0].text


def test_an_odd_width_is_blamed_only_where_the_kernel_suffers(tmp_path):
    def step(kernel):
        def call(trace):
            with trace.module("Linear_3"), trace.operator("linear"):
                trace.call("mm", (8192, 4096), (4096, 8191), us=5000, kernel=kernel)

        return call

    (finding,) = findings(step("cutlass_75_tensorop_bf16_align1"), tmp_path)
    assert (finding.cause, finding.where) == ("unaligned-shape", "the Linear layer Linear_3, 8191 wide")
    assert "8192" in finding.change
    assert findings(step("nvjet"), tmp_path) == ()


def attention(mask=None, dropout=False, softmax="_softmax"):
    scores = (8, 16, 2048, 2048)

    def step(trace):
        with trace.module("Heads_0"):
            first = trace.call("bmm", (128, 2048, 64), (128, 64, 2048), us=400)
            if mask:
                trace.call("add", scores, mask, us=800)
            trace.call(softmax, scores, us=1200)
            if dropout:
                trace.call("native_dropout", scores, us=900)
            trace.call("bmm", (128, 2048, 2048), (128, 2048, 64), us=400)
        with trace.backward(first):
            trace.call("bmm", (128, 2048, 2048), (128, 2048, 64), us=4000)

    return step


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "(q, k, v)`."),
        ({"mask": (8, 1, 2048, 2048)}, "`is_causal=True`"),
        ({"mask": (8, 1, 1, 2048), "dropout": True}, "`attn_mask` and `dropout_p`"),
    ],
)
def test_attention_is_found_with_its_mask_its_dropout_and_its_backward(tmp_path, options, words):
    (finding,) = findings(attention(**options), tmp_path)
    assert (finding.cause, finding.where) == ("unfused-attention", "Heads.forward")
    assert words in finding.change
    assert finding.speedup.low > 2  # the forward pass alone is under half of the step


def test_two_products_without_a_softmax_are_no_attention(tmp_path):
    assert findings(attention(softmax="gelu"), tmp_path) == ()


@pytest.mark.parametrize(("optimizer", "change"), [("AdamW", "fused=True"), ("Lion", "torch.compile")])
def test_an_optimizer_of_many_passes_is_fused(tmp_path, optimizer, change):
    def step(trace):
        trace.call("mm", *LARGE, us=700)
        with trace.annotation(f"Optimizer.step#{optimizer}.step"):
            for term in ("mul_", "lerp_", "mul_", "addcmul_", "sqrt", "div_", "add_", "addcdiv_"):
                trace.call(f"_foreach_{term}", [], us=500)

    (finding,) = findings(step, tmp_path)
    assert (finding.cause, finding.where) == ("unfused-optimizer", f"{optimizer}.step")
    assert change in finding.change


def test_an_optimizer_that_only_launches_too_often_is_not_blamed_for_its_passes(tmp_path):
    def step(trace):
        with trace.annotation("Optimizer.step#SGD.step"):
            for _ in range(50):
                trace.call("add_", (64,), (64,), us=2)

    (finding,) = (one for one in findings(step, tmp_path) if one.cause == "unfused-optimizer")
    assert finding.evidence[0].text.endswith("They make 50 launches, where a few would do.")


def test_a_faster_kernel_gains_nothing_while_the_host_is_the_limit(tmp_path):
    def step(trace):
        for _ in range(20):
            trace.call("mm", (256, 256), (256, 256), us=20, kernel="sgemm")

    assert [one.cause for one in findings(step, tmp_path, dtype=FP32, host_us=60)] == ["launch-overhead"]
    assert [one.cause for one in findings(step, tmp_path, dtype=FP32, host_us=1)] == ["low-precision-unused"]


def test_where_host_and_gpu_are_both_the_limit_the_change_names_both(tmp_path):
    def step(trace):
        for _ in range(20):
            trace.call("mm", (1024, 1024), (1024, 1024), us=50, kernel="sgemm")

    (finding,) = findings(step, tmp_path, dtype=FP32, host_us=51)
    assert (finding.cause, "CUDA graph" in finding.change) == ("low-precision-unused", True)


def test_channels_last_also_gains_what_the_batch_norms_lose(tmp_path):
    def step(trace):
        with trace.operator("conv2d"), trace.operator("convolution", (256, 64, 56, 56)):
            trace.launch("nchwToNhwcKernel", 100)
            trace.launch("fprop", 200)
        trace.call("native_batch_norm", (256, 64, 56, 56), us=700)

    (finding,) = findings(step, tmp_path)
    assert (finding.cause, round(finding.speedup.expected, 1)) == ("layout-conversion", 2.1)


def test_images_that_are_channels_last_already_are_not_blamed(tmp_path):
    def step(trace):
        strides = {"Input Strides": [[200704, 1, 3584, 64]]}
        with trace.operator("conv2d"), trace.operator("convolution", (256, 64, 56, 56), **strides):
            trace.launch("nhwcToNchwKernel", 100)
            trace.launch("fprop", 200)

    assert not findings(step, tmp_path)


def test_reading_many_values_is_a_sync_and_not_launch_overhead(tmp_path):
    def step(trace):
        trace.call("mm", *LARGE, us=700)
        with trace.python("train.py(9): log"):
            for _ in range(20):
                trace.call("linalg_vector_norm", (512,), us=3)
                trace.item()

    (finding,) = findings(step, tmp_path)
    assert (finding.cause, finding.where, finding.lines[0].line) == ("host-sync", ".item() in log", 9)


@pytest.mark.parametrize(("loading_us", "causes"), [(20_000, ["input-stall"]), (50, [])])
def test_a_stall_names_what_the_host_did(tmp_path, loading_us, causes):
    def step(trace):
        with trace.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
            trace.now += loading_us
        trace.call("mm", *LARGE, us=10_000)
        trace.item()

    found = findings(step, tmp_path)
    assert [one.cause for one in found] == causes
    for finding in found:
        assert ("DataLoader" in finding.where, "num_workers" in finding.change) == (True, True)
        assert finding.speedup.expected == pytest.approx(3, rel=0.03)


def test_a_slow_loader_comes_before_the_graph_that_would_hide_it(tmp_path):
    def step(trace):
        with trace.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
            trace.now += 7000
        for _ in range(200):
            trace.call("mm", (512, 512), (512, 512), us=50)

    stall, launches = findings(step, tmp_path, host_us=62)
    assert (stall.cause, launches.cause) == ("input-stall", "launch-overhead")
    assert launches.speedup.expected < stall.speedup.low < launches.speedup.high


@pytest.mark.parametrize(("stalled", "gains"), [({4, 8, 12}, [1 + 3 * 3 / 12]), ({4}, [])])
def test_a_stall_in_some_steps_is_held_against_the_mean_step(tmp_path, stalled, gains):
    numbers = iter(range(13))

    def step(trace):
        with trace.annotation("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"):
            trace.now += 30_000 * (next(numbers) in stalled)
        trace.call("mm", *LARGE, us=10_000)
        trace.item()

    found = step_of(stepping(step, 13), tmp_path).findings
    assert [one.speedup.expected for one in found] == pytest.approx(gains, rel=0.01)
    for finding in found:
        assert finding.where == "the host's work in some steps (the DataLoader)"
        assert finding.mean_step_ns == pytest.approx(17.5e6, rel=0.01)


def test_stalls_that_begin_late_are_not_replayed_in_the_typical_step(tmp_path):
    numbers = iter(range(31))

    def step(trace):
        trace.now += 30_000 * (next(numbers) > 20)
        trace.call("mm", *LARGE, us=10_000)
        trace.item()

    found = step_of(stepping(step, 31), tmp_path)
    assert found.scope.duration_ns == pytest.approx(found.duration_ns, rel=0.01)
    assert [one.where for one in found.findings] == ["the host's work in some steps"]


@pytest.mark.parametrize(("shown", "causes"), [(True, ["input-stall"]), (False, [])])
def test_a_stall_amid_the_model_needs_work_that_the_trace_shows(tmp_path, shown, causes):
    def step(trace):
        with trace.span("cpu_op", "forward"):
            trace.call("mm", *LARGE, us=5000)
            with trace.operator("sort") if shown else contextlib.nullcontext():
                trace.now += 20_000
            trace.call("mm", *LARGE, us=5000)

    assert [one.cause for one in findings(step, tmp_path)] == causes


@pytest.mark.parametrize(("layer", "where"), [(True, "the Linear layer"), (False, "a compiled model")])
def test_a_compiled_model_is_not_named_by_its_wrapper(tmp_path, layer, where):
    def step(trace):
        with trace.module("OptimizedModule_0"):
            trace.call("mm", *LARGE, us=30_000)
            with trace.module("Linear_0") if layer else contextlib.nullcontext():
                trace.call("mm", *LARGE, us=25_000)

    (finding,) = findings(step, tmp_path, dtype=FP32)
    assert finding.where.startswith(where)


@pytest.mark.parametrize(
    ("memory", "us", "cause", "gain"),
    [
        ("Pageable", 10_000, "pageable-transfer", 2.5),
        ("Pinned", 2000, "no-overlap", 1.4),
        ("Pinned", 43_000, "copy-bound", 47.3 / 25.8),
    ],
)
def test_uploads_are_pinned_and_then_overlapped(tmp_path, memory, us, cause, gain):
    def step(trace):
        trace.copy(f"HtoD ({memory} -> Device)", 96_000_000, us)
        trace.call("mm", *LARGE, us=3500 if memory == "Pageable" else 4300)

    (finding,) = findings(step, tmp_path)
    assert (finding.cause, finding.speedup.expected) == (cause, pytest.approx(gain, rel=0.03))


@pytest.mark.parametrize(("stream", "causes"), [(7, ["exposed-communication"]), (20, [])])
def test_only_collectives_that_nothing_hides_are_blamed(tmp_path, stream, causes):
    def step(trace):
        trace.launch("ncclDevKernel_AllReduce", 600, stream=stream)
        trace.call("mm", *LARGE, us=700)

    assert [one.cause for one in findings(step, tmp_path)] == causes


@pytest.mark.parametrize(("kernel", "blamed"), [("ncclDevKernel_AllReduce", False), ("long_kernel", True)])
def test_launches_behind_a_collective_are_not_blamed_for_a_later_pause(tmp_path, kernel, blamed):
    def step(trace):
        trace.launch(kernel, 1500)
        for _ in range(100):
            trace.call("add", (8,), (8,), us=1)
        trace.now += 3000
        trace.optimizer_step()  # so the pause is no stall, which would be the cause with either kernel

    assert ("launch-overhead" in [one.cause for one in findings(step, tmp_path)]) is blamed


def test_a_wait_for_gloo_is_communication_and_no_input(tmp_path):
    def step(trace):
        trace.call("mm", *LARGE, us=700)
        with trace.annotation("gloo:all_reduce"):
            trace.now += 5000
            trace.copy("HtoD (Pinned -> Device)", 1000, 2)

    assert [(one.cause, one.where) for one in findings(step, tmp_path)] == [
        ("exposed-communication", "gloo's collectives")
    ]


def test_rules_say_what_they_lacked(tmp_path):
    step = step_of(stepping(lambda trace: trace.call("mm", us=700)), tmp_path)
    assert {one.cause: one.missing for one in step.not_evaluated}["unfused-attention"] == (
        "operators' shapes",
    )
    assert (step.flops, step.operators[0].flops, step.findings) == (None, None, ())
