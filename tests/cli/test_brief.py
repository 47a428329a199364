"""`--brief` on each command that reports."""

import json
from dataclasses import replace

import click
import pytest
from click.testing import CliRunner

from harness.cli.main import COMMANDS, main
from harness.features.gate.output.brief import comparison_brief
from harness.features.gate.verdict.comparison import GateResult, Terms, compare_runs
from harness.model.verdict import VariantWarning, WarningKind
from harness.report.brief.fitting import MOST_BYTES, brief_json
from tests.features.gate.made_comparisons import as_variant, regression
from tests.features.tune.test_tune import TUNE
from tests.replay import ROOT

RECORDING = str(ROOT / "profiles" / "h100" / "transpose")
# These report no times and no findings, or are brief anyway.
WITHOUT = {"baseline", "init", "list", "doctor", "mcp", "extract"}


def test_every_command_that_reports_takes_it():
    commands = {name: main.get_command(click.Context(main), name) for name in set(COMMANDS) - WITHOUT}
    assert [name for name, each in commands.items() if "brief" not in {own.name for own in each.params}] == []


def test_analyze_still_writes_its_page_and_names_the_run(tmp_path):
    arguments = ["analyze", RECORDING, "--brief", "--html", str(tmp_path / "page.html")]
    assert CliRunner().invoke(main, arguments).stdout.startswith("3_padded is the fastest")
    assert (tmp_path / "page.html").exists()
    assert json.loads(CliRunner().invoke(main, [*arguments[:3], "--json"]).stdout)["run"] == RECORDING


def test_a_regression_is_a_problem_with_its_explanation():
    data = json.loads(brief_json(comparison_brief(regression())))
    assert (data["ok"], data["exit_status"], data["problems"][0]["kind"]) == (False, 1, "slower")
    assert data["problems"][0]["message"] and data["times"][0]["head_ns"] > data["times"][0]["base_ns"]


def test_the_gate_counts_what_it_compared_and_warns_of_the_rest():
    base = as_variant("3_padded", "k")
    suspect = replace(
        base.variants[0], warnings=(VariantWarning(WarningKind.OTHER_SIZE, "It fails at odd."),)
    )
    elsewhere = replace(base, device=replace(base.device, name="NVIDIA A100-SXM4-80GB"))
    runs = (
        compare_runs(base, replace(base, variants=(suspect,)), Terms()),
        compare_runs(elsewhere, base, Terms()),
    )
    data = json.loads(brief_json(comparison_brief(GateResult(runs, "main"))))
    assert "Compared 1 of 2" in data["verdict"] and data["coverage"]["not_compared"] == 1
    assert [each["kind"] for each in data["warnings"]] == ["other-size", "not compared"]
    assert "another GPU model" in data["warnings"][1]["message"] and "at odd" not in " ".join(data["notes"])


@pytest.mark.slow
def test_many_workloads_give_each_ones_best(no_gpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = json.loads(CliRunner().invoke(main, ["profile", "transpose", "copy", "--brief", "--json"]).stdout)
    assert [each["in"] for each in data["times"]] == ["transpose", "copy"]
    assert "2 not measured" in data["verdict"]


@pytest.mark.slow
def test_a_search_gives_its_winners_changes(replayed):
    with replayed("tune") as here:
        here.copy("tunable")
        printed = here.harness(*TUNE, "--brief").stdout
    assert len(printed.encode()) <= MOST_BYTES
    assert printed.startswith("Found a faster candidate for 3 of 3") and "--maxrregcount=" in printed
