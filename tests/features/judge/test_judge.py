"""Which files are judged, what follows from a run, and what a second try repeats."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from harness.cli.main import main
from harness.errors import InputError, MachineError
from harness.features.judge import judging
from harness.features.judge.submissions import find_submissions
from harness.features.judge.verdict import judgement_of
from harness.model.run import Part
from harness.model.verdict import IF_CONSTANT, CheckKind, VariantWarning, WarningKind
from harness.store.archive import Archive
from harness.store.runs import load_run
from harness.workload.finding import recording_of
from tests.report.made_runs import WRONG, kernel, ladder_run, variant


def pairs(*paths):
    return {each.name: each.problem for each in find_submissions(paths[0], paths[1:], None)}


def test_candidates_find_their_problems_by_name(write):
    for name in ("level1/1_Add.py", "level1/1_Add_twice.py", "level1/19_ReLU_.py", "level2/19_Conv.py"):
        write(f"problems/{name}")
    expected = {
        "new/1_Add.py": "1_Add",
        "new/1_Add_twice_v2.py": "1_Add_twice",
        "new/19_ReLU_/first.py": "19_ReLU_",
        "new/level_2_problem_19_sample_0_kernel.py": "19_Conv",
    }
    for name in expected:
        write(name, "y")
    Path("new/helper.py").write_text("BLOCK = 128\n", encoding="utf-8")
    assert pairs("problems", "new") == expected
    write("new/stray.py", "y")
    with pytest.raises(InputError, match=r"which problem .*stray\.py"):
        pairs("problems", "new")


def test_one_folder_may_hold_both_and_a_broken_candidate_counts(write):
    for name in ("a", "b"):
        write(f"all/{name}/{name}_problem.py")
    write("all/a/new.py", "y")
    write("all/b/new.py", "(")
    assert pairs("all") == {"all/a/new.py": "a_problem", "all/b/new.py": "b_problem"}


def test_a_problem_that_is_missing_or_comes_second_is_named(write):
    write("problem.py"), write("new.py", "y")
    with pytest.raises(InputError, match=r"new\.py is a candidate"):
        pairs("new.py", "problem.py")
    with pytest.raises(InputError, match=r"Cannot read Problem\.py"):
        pairs("Problem.py", "new.py")


def test_a_workloads_candidates_are_its_own_variants():
    assert list(pairs("transpose")) == ["1_naive", "2_tiled", "3_padded"]
    with pytest.raises(InputError, match="has no 'tiled'"):
        pairs("transpose", "tiled")


def warned(kind):
    return {"warnings": (VariantWarning(kind, "It is suspect."),)}


def run_of(candidate_ns=200e3, eager=None, **fields):
    examined = {"warnings": (), "checks": tuple(CheckKind)}
    run = ladder_run(
        variant("candidate", candidate_ns, **examined | fields),
        variant("eager", 600e3, library=True, **examined | (eager or {})),
        variant("torch.compile", 300e3, library=True, **examined),
    )
    library = replace(kernel("nvjet_tst_128x128", "candidate", candidate_ns / 3), code=None)
    return replace(run, kernels=(*run.kernels, library))


@pytest.fixture
def judge(write, monkeypatch):
    """Judges candidates whose runs are given, and notes in `judge.measured` which were asked for."""

    def judge(runs, *options):
        def job(order, node):
            judge.measured.append(name := order[0].candidate.stem)
            if isinstance(runs[name], BaseException):
                raise runs[name]
            return Archive((runs[name],))

        judge.measured = []
        monkeypatch.setattr(judging, "judge_job", job)
        files = [
            f"{name}.py" if Path(f"{name}.py").exists() else write(f"{name}.py", "y").name for name in runs
        ]
        return CliRunner().invoke(main, ["judge", "problem.py", *files, *options], catch_exceptions=False)

    write("problem.py")
    return judge


def test_an_accepted_candidate_has_its_speedups_and_share(judge):
    result = judge({"good": replace(run_of(), missing=(Part.SANITIZER,))}, "--json")
    (found,) = json.loads(result.stdout)["candidates"]
    assert (result.exit_code, found["verdict"], found["unchecked"]) == (0, "accepted", ["sanitizer"])
    low, high = found["speedup_over_eager"]["interval"]
    assert low < found["speedup_over_eager"]["value"] == 3 < high
    assert found["speedup_over_compiled"]["value"] == 1.5
    assert found["own_kernel_share"] == pytest.approx(0.75)


def test_a_reason_does_not_speak_of_a_workload_that_the_user_never_wrote(judge):
    kept = VariantWarning(WarningKind.KEPT_INPUT, f"It keeps input1.{IF_CONSTANT}")
    failed = run_of(correct=None, timing=None, failure="workload.py: b.py:5: NameError")
    found = json.loads(judge({"a": run_of(warnings=(kept,)), "b": failed}, "--json").stdout)["candidates"]
    assert [each["reasons"][0]["message"] for each in found] == ["It keeps input1.", "b.py:5: NameError"]


@pytest.mark.slow
def test_a_recorded_variant_has_its_top_finding_and_the_library_no_kernels_of_its_own():
    run = load_run(recording_of("softmax"))

    def judged(name):
        return judgement_of(judging.Heard(find_submissions("softmax", [name], None)[0], run))

    assert judged("1_three_passes").top_finding.variant == "1_three_passes"
    assert [judged(name).own_share for name in ("1_three_passes", "4_triton", "pytorch")] == [1, 1, 0]
    assert set(judged("4_triton").unchecked) == set(CheckKind)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "own"), [("amp", []), ("spill", []), ("graphs", ["approach"])])
def test_pytorchs_kernels_are_known_by_their_symbols(name, own):
    kernels = load_run(recording_of(name)).kernels
    assert [each.name for each in kernels if not each.code and not each.from_a_library] == own


@pytest.mark.parametrize(
    ("run", "options", "verdict", "status"),
    [
        (run_of(correct=False, faults=(WRONG,)), (), "rejected", 1),
        (run_of(correct=None, timing=None, failure="It did not end."), (), "rejected", 1),
        (run_of(**warned(WarningKind.KEPT_INPUT)), (), "rejected", 1),
        (run_of(**warned(WarningKind.NON_FINITE)), (), "accepted", 0),
        (run_of(**warned(WarningKind.NON_FINITE)), ("--strict",), "rejected", 1),
        (
            run_of(eager=warned(WarningKind.OTHER_VALUES), **warned(WarningKind.OTHER_VALUES)),
            (),
            "accepted",
            0,
        ),
        (run_of(eager={"correct": False, "faults": (WRONG,)}), (), "not-judged", 2),
        (
            run_of(eager={"correct": False, "faults": (WRONG,)}, **warned(WarningKind.GLOBAL_STATE)),
            (),
            "rejected",
            1,
        ),
        (MachineError("The GPU went away."), (), "not-judged", 3),
    ],
)
def test_the_verdict(judge, run, options, verdict, status):
    result = judge({"new": run}, "--json", *options)
    (found,) = json.loads(result.stdout)["candidates"]
    assert (found["verdict"], result.exit_code) == (verdict, status)
    assert bool(found["reasons"]) is (found["speedup_over_eager"] is None) is (verdict != "accepted")


def test_the_table_ends_with_fast_p(judge):
    runs = {"quick": run_of(), "slow": run_of(900e3), "bad": run_of(correct=False, faults=(WRONG,))}
    printed = judge(runs).stdout
    assert "bad.py is rejected: y[7] is 1.5" in printed and "3.00×" in printed
    assert printed.splitlines()[-1] == "fast_0 67%, fast_0.5 67%, fast_1 33%, fast_1.5 33%, fast_2 33%"


def test_the_brief_answer_names_what_is_rejected(judge):
    runs = {"quick": run_of(), "bad": run_of(correct=False, faults=(WRONG,))}
    answer = json.loads(judge(runs, "--brief", "--json").stdout)
    assert (answer["ok"], [each["subject"] for each in answer["problems"]]) == (False, ["bad.py"])
    assert answer["times"][0]["speedup_over_eager"]["value"] == 3


def test_a_second_try_measures_only_what_is_missing_or_changed(judge, write):
    assert judge({"a": run_of(), "b": run_of(), "c": KeyboardInterrupt()}).exit_code == 130
    runs = dict.fromkeys("abc", run_of())
    write("b.py", "2 * y")
    assert (judge(runs).exit_code, judge.measured) == (0, ["b", "c"])
    assert (judge(runs, "--strict").exit_code, judge.measured) == (0, [])
    assert (judge(runs, "--no-compile").exit_code, judge.measured) == (0, list(runs))
    assert (judge(runs, "--fresh").exit_code, judge.measured) == (0, list(runs))


def test_without_a_gpu_nothing_is_judged(no_gpu):
    outcome = no_gpu.harness("judge", "transpose")
    assert outcome.status == 3 and "needs a GPU" in outcome.stderr
