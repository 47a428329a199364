from dataclasses import replace

import pytest
from rich.console import Console

import harness
from harness.analysis.run import analyze_run
from harness.importers.loading import load
from harness.model.counters import Counters
from harness.report.html import run_html, run_page
from harness.report.json_output import run_json
from harness.report.terminal import terminal_report
from harness.report.views.findings import gaps
from harness.report.views.summary import summarize
from tests.made_traces import H100, stepping


@pytest.fixture(scope="module")
def analysis(fixtures):
    return analyze_run(load([fixtures / "pytorch/norms.json.gz"]))


def test_the_terminal_ends_on_the_step_and_its_change(analysis):
    console = Console(width=400)
    with console.capture() as output:
        console.print(terminal_report(analysis))
    headline, _, advice = output.get().splitlines()[-3:]
    assert headline == "A step takes 24.7 ms, with the GPU busy for 99% of it and a FLOP utilization of 20%."
    assert advice.startswith("Change first, in Norm.forward, for about ")
    assert "steps.py:23" in output.get()
    assert "ncu" not in output.get()


def test_the_page_breaks_the_step_down_by_module(analysis):
    page = run_page(analysis)
    model, *_ = page.step.branches
    assert (model.name, model.is_open, len(model.children)) == ("Sequential_0", True, 12)
    assert sum(branch.share for branch in page.step.branches) == pytest.approx(1)
    assert sum(child.share for child in model.children) == pytest.approx(model.share)
    assert model.children[0].children[0].name == "aten::mul"
    assert [lane.name for lane in page.step.timeline.lanes[:3]] == ["phase", "module", "operator"]
    assert page.step.timeline.extent_ns == pytest.approx(analysis.step.traced_ns, rel=0.01)
    assert "mm" in page.roofline.figures[0].wide.description


def test_the_json_and_the_frame_have_a_row_for_each_operator(fixtures):
    result = harness.analyze(fixtures / "pytorch/cache.json.gz")
    data, frame = result.to_dict(), result.operators_frame()
    assert (data["step"]["count"], data["savings"][0]["cause"]) == (3, "repeated-copy")
    assert data["operators"][0]["lines"][0] == {"file": "steps.py", "line": 153}
    assert frame.loc[1, ["name", "dtype", "calls", "line"]].tolist() == ["aten::cat", "bf16", 8, 153]
    assert frame.loc[1, "bytes"] == 8 * 2 * 2 * 16 * 16 * 4097 * 128


def test_only_the_users_own_kernels_are_sent_to_ncu(tmp_path):
    def step(trace):
        trace.call("relu", (2**20,), us=500)
        with trace.span("cpu_op", "MyFunction"):
            trace.launch("my_kernel", 100)

    run = load([stepping(step).write(tmp_path / "trace.json")])
    run = replace(run, kernels=tuple(replace(kernel, counters=Counters()) for kernel in run.kernels))
    assert [gap.text.split(",")[0] for gap in gaps(analyze_run(run))] == ["Not evaluated for my_kernel"]


def test_a_programs_names_stay_text(tmp_path):
    def step(trace):
        with trace.module("<script>alert(1)</script>_0"):
            trace.call("<img src=x>", (8,), us=500)

    run = load([stepping(step).write(tmp_path / "trace.json")])
    page = run_html(run)
    assert "&lt;script&gt;alert" in page
    assert "<script>alert" not in page
    assert "<img" not in page
    assert run_json(run)["operators"][0]["name"] == "aten::<img src=x>"


def printed(trace, folder):
    console = Console(width=400)
    with console.capture() as output:
        console.print(terminal_report(analyze_run(load([trace.write(folder / "trace.json")]))))
    return output.get()


def test_where_most_kernels_have_no_operator_they_are_listed_and_nothing_passes(tmp_path):
    def step(trace):
        trace.call("relu", (2**20,), us=30)
        trace.launch("in_a_graph", 1000)
        trace.launch("in_it_too", 900)

    text = printed(stepping(step), tmp_path)
    assert all(words in text for words in ("in_it_too", "most rules need the kernels' operators"))
    assert "longest operator" not in text


def test_the_longest_operator_is_summed_over_its_shapes(tmp_path):
    def step(trace):
        trace.call("sort", (8,), us=400)
        for rows in (64, 128):
            trace.call("mm", (rows, 64), (64, 64), us=300)

    assert "The longest operator is mm, with 60%." in printed(stepping(step), tmp_path)


def test_an_amd_gpu_gets_no_advice_that_needs_one_of_nvidias(tmp_path):
    def step(trace):
        with trace.span("cpu_op", "MyFunction"):
            trace.launch("my_kernel", 1000)
        trace.call("relu", (2**20,), us=500)

    text = printed(stepping(step, deviceProperties=[H100 | {"name": "AMD Instinct MI300X"}]), tmp_path)
    assert ("Not evaluated for my_kernel" in text, "ncu " in text, "--gpu" in text) == (True, False, False)


def test_the_host_is_not_blamed_for_idle_time_with_work_queued(tmp_path):
    def step(trace):
        trace.call("relu", (2**20,), us=500)
        trace.gpu_free += 4000
        trace.call("relu", (2**20,), us=500)

    run = load([stepping(step).write(tmp_path / "trace.json")])
    assert summarize(analyze_run(run)).bound.value == "A wait on the GPU"
    assert "queued work waits" in printed(stepping(step), tmp_path)


def test_the_modules_shares_are_of_all_the_gpus_time(tmp_path):
    def step(trace):
        with trace.module("Model_0"):
            trace.call("relu", (2**20,), us=100)
            trace.launch("in_a_graph", 900)

    page = run_page(analyze_run(load([stepping(step).write(tmp_path / "trace.json")])))
    shares = {branch.name: branch.share for branch in page.step.branches}
    assert shares == pytest.approx({"Model_0": 0.1, "with no operator": 0.9})
