from dataclasses import replace

import pandas as pd
import pytest

from harness.analysis.timeline.step.analysis import analyze_step
from harness.importers.loading import load
from harness.model.host import CAPTURE_COLUMNS, SpanKind, SpanLabel
from harness.model.kernel import SourceLine
from harness.model.trace import table
from tests.made_traces import MadeTrace, step_of, stepping


def layers(trace, count=4):
    for _ in range(count):
        trace.launch("attend", 99)
        trace.launch("mix", 199)


def model(trace):
    trace.launch("embed", 49)
    layers(trace)
    trace.launch("head", 49)


def left_out(step):
    return {one.reason: one.operations for one in step.left_out}


def test_the_period_is_the_whole_step_and_start_up_is_left_out(tmp_path):
    trace = MadeTrace()
    for _ in range(20):
        trace.launch("initialise", 5)
    trace.now += 3_000_000
    for _ in range(5):
        model(trace)
    trace.launch("save", 5)
    step = step_of(trace, tmp_path)
    assert (step.mark, step.count, step.duration_ns, step.operations) == ("period", 5, 1_300_000, 10)
    assert left_out(step) == {"start-up": 20, "the ending": 1}
    assert step.busy_fraction > 0.99


def test_tritons_autotuner_is_no_step_though_it_takes_longer(tmp_path):
    trace = MadeTrace()
    for _ in range(100):
        trace.launch("void vectorized_elementwise_kernel<4, FillFunctor<int>>(int)", 80, blocks=65536)
        trace.launch("attend", 99)
    for _ in range(4):
        model(trace)
    step = step_of(trace, tmp_path)
    assert (step.count, step.duration_ns, left_out(step)["autotuning"]) == (4, 1_300_000, 199)


@pytest.mark.parametrize(("calls", "expected"), [(3, ("period", 3, 8)), (1, ("period", 1, 8))])
def test_a_model_of_equal_layers_is_not_cut_into_them(tmp_path, calls, expected):
    trace = MadeTrace()
    for _ in range(calls):
        with trace.module("Sequential_0"):
            layers(trace)
    step = step_of(trace, tmp_path)
    assert (step.mark, step.count, step.operations) == expected


def test_one_call_of_a_model_is_not_cut_into_its_layers_though_they_are_modules(tmp_path):
    trace = MadeTrace()
    with trace.module("Model_0"):
        trace.launch("embed", 49)
        for number in range(6):
            with trace.module(f"Layer_{number}"):
                layers(trace, 1)
        trace.launch("head", 49)
    step = step_of(trace, tmp_path)
    assert (step.count, step.operations) == (1, 14)


def test_generation_has_steps_though_its_kernels_change_with_the_cache(tmp_path):
    trace = MadeTrace()
    for token in range(8):
        for _ in range(12):
            trace.launch(f"attend<{token % 3}>", 99, blocks=token + 1)
            trace.launch("mix", 199)
            trace.launch("mix", 199)
        for name in ("norm", "head", "sample"):
            trace.launch(name, 99)
    step = step_of(trace, tmp_path)
    assert (step.mark, step.count, step.operations) == ("period", 8, 39)


def test_optimizers_that_take_turns_make_one_step(tmp_path):
    trace = MadeTrace()
    for _ in range(4):
        for count, optimizer in ((2, "SGD"), (7, "Adam")):
            layers(trace, count)
            trace.optimizer_step(optimizer)
    step = step_of(trace, tmp_path)
    assert (step.mark, step.count, step.operations) == ("optimizer", 4, 20)


def test_slow_first_steps_and_an_evaluation_are_left_out(tmp_path):
    trace = MadeTrace()
    for number in range(9):
        with trace.annotation(f"step {number}"):
            layers(trace, 12 if number == 5 else 4)
            trace.launch("head", 5000 if number < 2 else 99)
    step = step_of(trace, tmp_path)
    assert (step.mark, step.count, step.duration_ns) == ("nvtx", 6, 1_300_000)
    assert left_out(step) == {"start-up": 18, "unusual steps": 25}


def test_where_nothing_repeats_the_work_after_start_up_is_the_step(tmp_path):
    trace = MadeTrace()
    trace.launch("initialise", 5)
    trace.now += 500_000
    for name in "abcd":
        trace.launch(name, 99)
    step = step_of(trace, tmp_path)
    assert (step.repeats, step.duration_ns, left_out(step)) == (False, 399_000, {"start-up": 1})


def training(trace):
    with trace.python("train.py(5): step"):
        with (
            trace.module("Net_0"),
            trace.python("model.py(20): forward"),
            trace.module("Linear_1"),
            trace.python("torch/nn/modules/linear.py(130): forward"),
            trace.operator("linear"),
        ):
            node = trace.call("addmm", (16,), (64, 32), (32, 16), us=100)
        with trace.backward(node):
            trace.call("mm", (64, 16), (16, 32), us=200)
        trace.call("linalg_vector_norm", (512,), us=10)
        trace.optimizer_step()


def test_backward_operators_get_the_module_and_line_of_their_forward(tmp_path):
    step = step_of(stepping(training), tmp_path)
    assert [(one.name, one.phase, one.module, one.lines[0].line) for one in step.operators] == [
        ("aten::mm", "backward", "Net_0.Linear_1", 20),
        ("aten::addmm", "forward", "Net_0.Linear_1", 20),
        ("aten::_fused_adamw_", "optimizer", None, 5),
        ("aten::linalg_vector_norm", None, None, 5),
    ]
    assert step.operators[0].lines == (SourceLine("model.py", 20), SourceLine("train.py", 5))
    assert (step.attributed_fraction, step.flops) == (1, 2 * 65536)
    assert step.operators[0].samples_ns == (200_000,) * 3


def with_host(run, **changes):
    return replace(run, trace=replace(run.trace, host=replace(run.trace.host, **changes)))


@pytest.mark.parametrize(("recorded", "timed"), [(2, 3), (0, 4)])
def test_the_time_is_that_of_steps_which_were_not_recorded(tmp_path, recorded, timed):
    trace = MadeTrace()
    for number in range(6):
        trace.host_us = 500 if number == recorded else 10
        trace.wait()
        with trace.annotation("recording" if number == recorded else "other"):
            trace.call("mm", (64, 16), (16, 32), us=300) if number == recorded else trace.launch(
                "mm_kernel", 300
            )
            trace.optimizer_step()
    run = load([trace.write(tmp_path / "trace.json")])
    swapped = {"recording": SpanKind.RECORDING, "PyTorch's profiler": SpanKind.ANNOTATION}
    labels = [
        SpanLabel(swapped[one.name], "step") if one.name in swapped else one for one in run.trace.host.labels
    ]
    step = analyze_step(with_host(run, labels=tuple(labels)))
    assert (step.count, len(step.durations_ns)) == (6, timed)
    assert step.duration_ns == pytest.approx(335_000, rel=0.01)
    assert step.example != step.scope.part
    assert (step.operators[0].name, len(step.operators[0].samples_ns)) == ("aten::mm", 6)


def test_the_nodes_of_a_graph_get_the_operators_of_their_capture(tmp_path):
    trace = MadeTrace()
    with trace.operator("mm", (64, 16), (16, 32)):
        trace.now += 10
    trace.now += 100_000
    for _ in range(3):
        trace.launch("mm_kernel", 300)
    run = load([trace.write(tmp_path / "trace.json")])
    assert analyze_step(run).attributed_fraction == 0
    capture = run.trace.host.spans.iloc[-1]
    nodes = pd.DataFrame({"start_ns": capture.start_ns + 5, "thread": capture.thread, "operation": range(3)})
    step = analyze_step(with_host(run, captures=table(CAPTURE_COLUMNS, nodes)))
    assert (step.attributed_fraction, step.operators[0].name) == (1, "aten::mm")
