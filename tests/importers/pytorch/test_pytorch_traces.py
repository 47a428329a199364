import codecs
import gzip
import json
import re

import numpy as np
import pytest

from benchmarks.scorecard_steps import step_scores
from harness.errors import InputError
from harness.importers.loading import ImportOptions, load
from harness.model.host import OperatorArgument, SpanKind
from harness.model.kernel import SourceLine
from harness.report.json_output import run_json
from harness.store.runs import load_run, save_run
from tests.made_traces import H100, MadeTrace, stepping


def product(trace):
    with trace.module("Linear_0"), trace.python("/home/ada/project/model.py(12): forward"):
        trace.call("mm", (64, 32), (32, 16), us=100)
    trace.copy("HtoD (Pageable -> Device)", 4096, 5)


def conclusions(path):
    return {key: value for key, value in run_json(load([path])).items() if key != "provenance"}


def test_a_real_trace_has_its_launches_calls_and_arguments(fixtures):
    run = load([fixtures / "pytorch/cache.json.gz"])
    assert (run.device.name, run.device.compute_capability) == ("NVIDIA H100 80GB HBM3", (9, 0))
    assert [kernel.launches for kernel in run.kernels] == [24, 24]
    assert (run.trace.operations["call_start_ns"] < run.trace.operations["start_ns"]).all()
    cat = next(label for label in run.trace.host.labels if label.name == "aten::cat")
    assert [item.shape for item in cat.arguments[0].items] == [(16, 16, 4096, 128), (16, 16, 1, 128)]
    assert cat.arguments[1] == OperatorArgument(value="2")


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lambda text: codecs.BOM_UTF8 + text,
        lambda text: json.dumps(json.loads(text), indent=2).replace("\n", "\r\n").encode(),
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
        lambda text: json.dumps(dict(reversed(json.loads(text).items()))).encode(),
        lambda text: json.dumps({"metadata": ["setting"] * 10_000} | json.loads(text)).encode(),
        lambda text: gzip.compress(
            json.dumps({"metadata": ["setting"] * 10_000} | json.loads(text)).encode()
        ),
    ],
)
def test_a_trace_is_the_same_however_it_was_saved(tmp_path, save):
    plain = stepping(product).write(tmp_path / "trace.json")
    (tmp_path / "saved").write_bytes(save(plain.read_bytes()))
    assert conclusions(tmp_path / "saved") == conclusions(plain)


def test_the_names_of_early_releases_give_the_same_operators(tmp_path):
    trace = stepping(product)
    expected = conclusions(trace.write(tmp_path / "new.json"))
    early = {"kernel": "Kernel", "cuda_runtime": "Runtime", "gpu_memcpy": "Memcpy"}
    early |= {"cpu_op": "Operator", "user_annotation": "Operator"}
    for event in trace.events:
        event |= {"cat": early.get(event["cat"], event["cat"]), "tid": str(event.get("tid", "stream 7"))}
        event["args"] = {key.replace("Dims", "dims"): value for key, value in event["args"].items()}
    found = conclusions(trace.write(tmp_path / "old.json"))
    assert (found["operators"], found["step"]) == (expected["operators"], expected["step"])


def test_times_since_1970_keep_their_microseconds(tmp_path):
    trace = MadeTrace()
    trace.launch("first", 3)
    trace.launch("second", 4)
    for event in trace.events:
        event["ts"] = round(event["ts"]) + 1_700_000_000_000_001
    operations = load([trace.write(tmp_path / "trace.json")]).trace.operations
    assert operations[["start_ns", "end_ns"]].to_numpy().tolist() == [[0, 3000], [13_000, 17_000]]


def test_an_amd_gpu_is_not_taken_for_a_hopper(tmp_path):
    trace = stepping(product, deviceProperties=[H100 | {"name": "", "warpSize": 64}])
    found = run_json(load([trace.write(tmp_path / "trace.json")]))
    assert found["device"]["compute_capability"] is None
    assert (found["operators"][0]["flops"], found["operators"][0]["roof_fraction"]) == (65536, None)


def test_a_board_that_the_table_lacks_gets_the_roofs_of_the_gpu_that_is_named(tmp_path):
    known = run_json(load([stepping(product).write(tmp_path / "known.json")]))
    path = stepping(product, deviceProperties=[H100 | {"name": "NVIDIA PG520"}]).write(
        tmp_path / "trace.json"
    )
    assert run_json(load([path]))["operators"][0]["roof_fraction"] is None
    run = load([path], ImportOptions(gpu="h100"))
    assert run_json(run)["operators"] == known["operators"]
    assert "NVIDIA PG520" in run.notes[-1]


def test_an_amd_gpu_cannot_be_named_as_one_of_nvidias(tmp_path):
    trace = stepping(product, deviceProperties=[H100 | {"name": "AMD Instinct MI300X"}])
    with pytest.raises(InputError, match="AMD"):
        load([trace.write(tmp_path / "trace.json")], ImportOptions(gpu="h100"))


def test_nothing_of_the_host_is_kept(tmp_path):
    private = {"host_name": "planted-host", "environment": {"TOKEN": "planted"}, "traceName": "/planted"}
    trace = stepping(product, **private)
    with trace.python("<built-in method item of Tensor object at 0x7f00planted>".replace("planted", "ada")):
        pass
    run = load([trace.write(tmp_path / "trace.json")])
    folder = save_run(run, tmp_path / "run")
    with np.load(folder / "trace.npz") as arrays:
        stored = (folder / "run.json").read_bytes() + arrays["host.labels"].tobytes()
    assert b"planted" not in stored
    assert b"ada" not in stored
    function = next(label for label in run.trace.host.labels if label.kind is SpanKind.FUNCTION)
    assert function.lines == (SourceLine("project/model.py", 12),)
    assert run_json(load_run(folder)) == run_json(run)


def rank(folder, number, computing_us):
    def step(trace):
        trace.call("mm", (64, 32), (32, 16), us=computing_us)
        trace.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)", 1200 - computing_us)

    return stepping(step, distributedInfo={"rank": number}).write(folder / f"{number}.json")


def test_ranks_are_read_together_and_the_slow_one_is_named(tmp_path):
    found = run_json(load([rank(tmp_path, 5, 1000), rank(tmp_path, 2, 400)]))
    assert (found["ranges"][0]["gpus"], found["ranges"][0]["exposed_communication_ns"]) == (2, 3_000_000)
    assert [(one["rank"], one["exposed_communication_ns"]) for one in found["step"]["ranks"]] == [
        (2, 800_000),
        (5, 200_000),
    ]
    assert (found["step"]["awaited_rank"], found["operators"][0]["gpu_ns"]) == (5, 1_000_000)


def test_two_traces_of_one_rank_are_sent_to_compare(tmp_path):
    paths = [stepping(product).write(tmp_path / name) for name in ("before.json", "after.json")]
    with pytest.raises(InputError, match="harness compare"):
        load(paths)


@pytest.mark.parametrize(
    ("damage", "remedy"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: gzip.compress(text)[:-40], "cut short"),
        (lambda text: text.replace(b"[64, 32]", b'["x", 32]'), "cannot be read"),
        (lambda text: text.replace(b"[132, 1, 1]", b'"many"'), "cannot be read"),
        (lambda text: text.replace(b'"kernel"', b'"other"'), "CUPTI"),
        (lambda text: re.sub(b'"(kernel|cuda_runtime)"', b'"other"', text), "ProfilerActivity.CUDA"),
    ],
)
def test_a_trace_that_cannot_be_used_says_why(tmp_path, damage, remedy):
    path = stepping(product).write(tmp_path / "trace.json")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=remedy):
        load([path])


@pytest.mark.slow
def test_the_scorecard_of_steps_is_met(samples):
    assert [score for score in step_scores(samples) if not score[-1]] == []
