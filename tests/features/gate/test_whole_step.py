import pytest
from click.testing import CliRunner

import harness
from harness.cli.main import main
from tests.made_traces import H100, MadeTrace, stepping


def trace(path, steps, softmax_us):
    def step(trace):
        with trace.module("Heads_0"):
            trace.call("mm", (64, 32), (32, 16), us=1000)
            trace.call("_softmax", (64, 16), us=softmax_us)
        with trace.span("cpu_op", "MyFunction"):
            trace.launch("my_kernel", 100)

    return stepping(step, steps).write(path)


@pytest.mark.parametrize(
    ("softmax_us", "verdict", "grown"),
    [(500, "same", []), (700, "slower", ["aten::_softmax"]), (200, "faster", [])],
)
def test_traces_of_other_lengths_are_compared_by_their_step(tmp_path, softmax_us, verdict, grown):
    result = harness.compare(trace(tmp_path / "a.json", 3, 500), trace(tmp_path / "b.json", 7, softmax_us))
    step, own = result.to_dict()["comparisons"]
    assert (step["name"], step["verdict"], own["name"]) == ("step", verdict, "my_kernel")
    assert [operator["head"]["name"] for operator in step["operators"]] == grown
    assert result.ok == (verdict != "slower")


def test_slower_kernels_do_not_hide_behind_the_host(tmp_path):
    def waiting(us):
        made = stepping(lambda trace: trace.call("mm", (64, 32), (32, 16), us=us), 5, host_us=400)
        return made.write(tmp_path / f"{us}.json")

    assert [harness.compare(waiting(20), waiting(us)).ok for us in (21, 40)] == [True, False]


def test_more_layers_are_not_taken_for_more_steps(tmp_path):
    def unmarked(layers):
        made = MadeTrace()
        for _ in range(layers):
            made.call("mm", (64, 32), (32, 16), us=1000)
            made.call("_softmax", (64, 16), us=500)
        return made.write(tmp_path / f"{layers}.json")

    assert [harness.compare(unmarked(12), unmarked(layers)).ok for layers in (12, 24)] == [True, False]


def compared(*paths):
    return " ".join(CliRunner().invoke(main, ["compare", *map(str, paths)]).output.split())


def test_a_slower_loader_is_named_and_no_operator_that_grew_by_chance(tmp_path):
    def loading(loading_us, softmax_us):
        def step(trace):
            with trace.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                trace.now += loading_us
            trace.call("mm", (64, 32), (32, 16), us=10_000)
            trace.call("_softmax", (64, 16), us=softmax_us)
            trace.item()

        return stepping(step).write(tmp_path / f"{loading_us}.json")

    said = compared(loading(0, 3), loading(5000, 4))
    assert "more while the host is in the DataLoader" in said
    assert ("_softmax" in said, "Single launches" in said) == (False, False)


def test_a_reason_that_many_kernels_share_names_a_few(tmp_path):
    def on(name):
        made = MadeTrace(deviceProperties=[H100 | {"name": name}])
        for number in range(40):
            made.launch(f"kernel_{number}", 100)
        return made.write(tmp_path / f"{name}.json")

    assert compared(on("NVIDIA H200"), on(H100["name"])).count("and 34 more: another GPU model") == 2
