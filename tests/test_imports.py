import subprocess
import sys

import pytest

import harness
from tests.made_traces import stepping


def test_every_public_name_resolves():
    assert [getattr(harness, name).__name__ for name in dir(harness)] == sorted(harness.__all__)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "harness", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "pandas", "numpy", "cuda", "distributed", "optuna", "harness.model"}


@pytest.mark.slow
def test_a_command_that_loaded_triton_ends_in_silence(tmp_path):
    trace = stepping(lambda trace: trace.call("addmm", (16,), (64, 32), (32, 16), "1", "1", us=100))
    words = ["extract", trace.write(tmp_path / "trace.json"), "--operator", "1", "-o", tmp_path / "addmm"]
    done = subprocess.run(
        [sys.executable, "-m", "harness", *words], capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
