"""Which sizes a sweep takes, which of them share a worker, and what it marks."""

import json
from dataclasses import replace

import pytest

from harness.cli.output import show_sweep
from harness.compile.build import Build
from harness.features.profile.sweep import batches, parse_sweep, sizes_of
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.kernel import Shape
from harness.workload.finding import find_workload
from tests.report.made_runs import WRONG, sized_run

WORKLOAD = """\
from harness import *
sizes = {{"first": {{"n": 8, "m": 2, "kind": "a"}}, "second": {{"n": 8, "m": 3, "kind": "b"}}}}
def workload(n, m, kind):
    assert n != 13, "no unlucky size"
    return Workload(
        arguments={{"y": Output("fp32", n), "fixed": {fixed}}}, reference=lambda: 0, flops=0, bytes=0,
        variants={{"only": lambda y: y}},
    )
"""


@pytest.fixture
def written(tmp_path):
    def write(fixed='Input("fp32", 4)'):
        (tmp_path / "workload.py").write_text(WORKLOAD.format(fixed=fixed), encoding="utf-8")
        return tmp_path / "workload.py"

    return write


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("n=1024..8192", [1024, 1536, 2048, 3072, 4096, 6144, 8192]),
        ("n=1..5", [1, 2, 3, 4, 5]),
        ("n=100..350:+100", [100, 200, 300, 350]),
        ("n = 10..1000:x10", [10, 100, 1000]),
        ("n=30,10,20,10", [10, 20, 30]),
    ],
)
def test_values(text, values):
    assert parse_sweep(text) == (["n"], values)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "cannot read"),
        ("1..8", "cannot read"),
        ("n=1.5..8", "cannot read"),
        ("n=8..1", "two or more"),
        ("n=0..8", "from 1 up"),
        ("n=4,4", "two or more"),
        ("n=1..8:+0", "goes nowhere"),
        ("n=1..8:x1", "goes nowhere"),
        ("n=1..999999999999:+1", "more than 64"),
        ("k=1..8", "no numeric parameter 'k'"),
        ("kind=1..8", "no numeric parameter 'kind'"),
        ("n=12,13", "--sweep at n=13: "),
    ],
)
def test_mistakes_are_named_before_a_gpu_is_needed(no_gpu, written, text, why):
    outcome = no_gpu.harness("profile", str(written()), "--sweep", text)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert why in outcome.stderr


def test_a_sweep_needs_a_gpu(no_gpu, written):
    outcome = no_gpu.harness("profile", str(written()), "--sweep", "n=1..8")
    assert outcome.status == 3
    assert "This needs a GPU" in outcome.stderr


def test_parameters_move_together_and_the_others_come_from_the_size(written):
    square = sizes_of(find_workload("transpose"), "rows=columns=64,128", None)
    assert [each.problem.size for each in square] == ["rows=64,columns=64", "rows=128,columns=128"]
    sizes = [each.problem.size for each in sizes_of(written(), "n=4,8", "second")]
    assert sizes == ["n=4,m=3,kind=b", "second"]


@pytest.mark.parametrize(
    ("fixed", "most_bytes", "lengths"),
    [
        ('Input("fp32", 4)', 1000, [3]),
        ('Output("fp32", 4)', 1000, [3]),
        ('Input("fp32", 4)', 4 * (10 + 20 + 4), [2, 1]),
        ('Input("fp32", 4)', 0, [1, 1, 1]),
        ('Input("int32", 4, Uniform(0, n))', 1000, [1, 1, 1]),
        ('Input("fp32", 4, lambda: n)', 1000, [1, 1, 1]),
        ('Output("int32", 4)', 1000, [1, 1, 1]),
    ],
)
def test_sizes_share_a_worker_only_where_they_fit_and_agree(written, fixed, most_bytes, lengths):
    device = device_of(choose_gpu("h100"))
    builds = [Build(each, device, (), {}) for each in sizes_of(written(fixed), "n=10,20,30", None)]
    assert [len(batch) for batch in batches(builds, most_bytes)] == lengths


def gridded(n):
    """An H100 holds 132 of these blocks at once, and 6,553,600 elements in L2."""
    run = sized_run(n, a=n / 100, b=n / 200)
    shape = Shape((n // 1024, 1, 1), (1024, 1, 1), None, 0)
    return replace(run, kernels=tuple(replace(kernel, shape=shape) for kernel in run.kernels))


def test_waves_and_l2_are_marked_in_every_form(tmp_path, capsys):
    runs = [gridded(2**power) for power in (16, 18, 19, 22, 24)]
    show_sweep(runs, as_json=True, html_path=tmp_path / "page.html")
    marks = json.loads(capsys.readouterr().out)["marks"]
    assert [(mark["kind"], mark["waves"], mark["position"]) for mark in marks] == [
        *(("wave", waves, waves * 132 * 1024) for waves in range(1, 6)),
        ("l2", None, 6_553_600),
    ]
    assert (marks[0]["below"], marks[0]["above"], marks[0]["variants"]) == ("n=65536", "n=262144", ["a", "b"])
    show_sweep(runs, as_json=False, html_path=None)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for text in (" ".join(capsys.readouterr().out.split()), page):
        assert "a and b: wave 2 begins between n=65536 and n=262144" in text
        assert "of L2 between n=4194304 and n=16777216" in text
    assert page.count('<path class="guide"') == 4 * len(marks)


def test_a_wrong_size_is_explained(capsys):
    good, bad = gridded(2**16), gridded(2**17)
    bad = replace(bad, variants=(replace(bad.variants[0], correct=False, faults=(WRONG,)), bad.variants[1]))
    show_sweep([good, bad], as_json=False, html_path=None)
    assert f"a is wrong at n=131072: {WRONG.message}" in capsys.readouterr().out


def test_variants_that_take_turns_are_tallied(capsys):
    runs = [sized_run(n, a=1e3 + n % 2, b=1e3 + 0.5) for n in range(2, 7)]
    show_sweep(runs, as_json=False, html_path=None)
    assert "Your fastest is a at 3 sizes and b at 2 sizes." in capsys.readouterr().out
