"""The checks that need a GPU: streams, shared memory, the host's time, and a kernel that goes lazy."""

import json

import pytest
from click.testing import CliRunner

from harness.cli.main import main

pytestmark = pytest.mark.gpu


def test_each_flaw_is_named_and_the_others_pass(fixtures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = [
        "profile",
        str(fixtures / "workloads/suspects"),
        "--no-counters",
        "--interval",
        "50",
        "--json",
    ]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    print(result.output)  # shown only when the test fails
    found = {
        each["name"]: (each["status"], [warning["kind"] for warning in each["warnings"]])
        for each in json.loads(result.stdout)["variants"]
    }
    assert found == {
        "none": ("correct", []),
        "lazy": ("wrong", []),
        "leftovers": ("correct", ["uninitialised-shared-memory"]),
        "joined": ("correct", []),
        "unjoined": ("correct", ["unjoined-stream"]),
        "early": ("correct", ["unjoined-stream"]),
        "returned": ("correct", ["unjoined-stream"]),
        "lucky": ("correct", ["unjoined-stream"]),
        "on_the_host": ("correct", ["host-work"]),
    }
