"""`harness mcp`, through the SDK's own client and a real server process."""

import json
import os
import shutil
import sys

import anyio
import pytest

from harness.cli.judge import TIMEOUT_SECONDS
from harness.features.judge.judging import JudgeSettings, folder_of
from harness.features.judge.submissions import find_submissions
from harness.report.brief.fitting import MOST_BYTES
from tests.replay import ROOT

pytestmark = pytest.mark.slow

mcp = pytest.importorskip("mcp")

RECORDING = str(ROOT / "profiles" / "h100" / "transpose")
ATTEMPT = "attempt", {"workload": "transpose", "variants": ["2_tiled"]}
CALLS = {
    "profile": ("profile", {"workload": "transpose", "variants": ["2_tiled"]}),
    "analyze": ("analyze", {"paths": [RECORDING]}),
    "detail": ("kernel_detail", {"paths": [RECORDING], "kernel": "2_tiled"}),
    "compare": ("compare", {"base": RECORDING, "head": RECORDING, "band_percent": 0}),
    "inspect": ("inspect", {"target": "-k.cu", "block": "256", "defines": ["SCALE=2"]}),
    "attempt": ATTEMPT,
    "again": ATTEMPT,
    "misnamed": ("attempt", {"workload": "transpose", "variants": ["none"]}),
    "judge": ("judge", {"reference": "transpose", "candidates": ["2_tiled"], "quick": True}),
    "judged": ("judge", {"reference": "transpose", "candidates": ["3_padded"]}),
    "broken": ("inspect", {"target": "broken.cu"}),
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    (folder / "-k.cu").write_text("__global__ void k(float* x) { *x *= SCALE; }", encoding="utf-8")
    errors = "".join(f"  {'unknown' * 20}{place}();\n" for place in range(40))
    (folder / "broken.cu").write_text(f"__global__ void k() {{\n{errors}}}", encoding="utf-8")
    (submission,) = find_submissions("transpose", ["3_padded"], None)
    shutil.copytree(RECORDING, folder / folder_of(submission, JudgeSettings(), TIMEOUT_SECONDS))
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""}
    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "harness", "mcp"], cwd=folder, env=environment
    )

    async def converse():
        async with mcp.Client(server) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            return tools, {key: await client.call_tool(*call) for key, call in CALLS.items()}

    return anyio.run(converse)


def answer(served, key):
    result = served[1][key]
    assert not result.is_error, result.content[0].text
    return json.loads(result.content[0].text)


def test_the_tools_are_described_and_say_which_only_read(served):
    tools, _ = served
    assert {name for name, _ in CALLS.values()} <= set(tools) and all(
        each.description for each in tools.values()
    )
    assert {name for name, each in tools.items() if each.annotations.read_only_hint} == {
        "analyze",
        "kernel_detail",
        "compare",
    }


def test_every_answer_is_brief(served):
    assert all(len(each.content[0].text.encode()) < MOST_BYTES for each in served[1].values())


def test_profile_says_that_it_shows_a_recording_and_where_that_is(served):
    data = answer(served, "profile")
    assert (data["origin"], data["run"], data["findings"][0]["cause"]) == (
        "recorded",
        RECORDING,
        "bank-conflicts",
    )


def test_analyze_compare_inspect_and_detail(served):
    assert answer(served, "analyze")["times"][0]["name"] == "3_padded"
    assert answer(served, "detail")["findings"][0]["evidence"]
    assert {each["verdict"] for each in answer(served, "compare")["times"]} == {"same"}
    assert answer(served, "inspect")["times"][0]["occupancy"] == 1


def test_attempts_are_counted_and_a_mistake_in_the_call_is_an_error(served):
    first, again = answer(served, "attempt"), answer(served, "again")
    assert (first["attempt"], again["attempt"], again["ok"]) == (1, 2, None)
    assert again["times"][0]["status"] == "not-run" and again["run"].endswith("0002")
    assert served[1]["misnamed"].is_error and "2_tiled" in served[1]["misnamed"].content[0].text


def test_a_compile_error_is_an_error_with_its_first_line(served):
    result = served[1]["broken"]
    assert result.is_error and "broken.cu:2: error" in result.content[0].text
    assert "more bytes are left out" in result.content[0].text


def test_judge_answers_with_the_verdict_of_a_run_that_it_has_kept(served):
    judged = answer(served, "judged")
    (times,) = judged["times"]
    assert (judged["exit_status"], times["name"]) == (0, "3_padded")
    assert times["speedup_over_eager"]["value"] > 2


def test_nothing_is_accepted_without_a_gpu(served):
    result = served[1]["judge"]
    assert result.is_error and "needs a GPU" in result.content[0].text
