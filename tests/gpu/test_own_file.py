"""A user's own workloads, outside the repository."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from harness.cli.main import main
from harness.compile.compilers import nvcc
from harness.workload.loading import load_workload

pytestmark = pytest.mark.gpu
BLANKS = {
    '"n": ...': '"n": 1 << 26',
    '"a": ...': '"a": 2.0',
    '"y": Output': '"y": InOut',
    "shape=...": "shape=n",
    "reference=...": "reference=lambda a, x, y: y + a * x",
    "flops=...": "flops=2 * n",
    "bytes=...": "bytes=12 * n",
    "grid=...": "grid=n // 128",
}
BLURRED = """
def blurred(image_cells, out):
    rows = image_cells.view(-1, 256).flip(0)
    left, right = rows[:, [0, *range(255)]], rows[:, [*range(1, 256), 255]]
    out.copy_((0.5 * left + rows + 0.5 * right + 0.1).flatten())
"""


def test_init_then_profile(fixtures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(fixtures / "real" / "saxpy.cu", tmp_path)
    assert CliRunner().invoke(main, ["init", "saxpy.cu"]).exit_code == 0
    text = (tmp_path / "workload.py").read_text(encoding="utf-8")
    for blank, value in BLANKS.items():
        text = text.replace(blank, value)
    (tmp_path / "workload.py").write_text(text, encoding="utf-8")

    result = CliRunner().invoke(main, ["profile", ".", "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    data = json.loads(result.stdout)
    assert (data["origin"], data["variants"][0]["correct"]) == ("measured", True)
    assert data["kernels"][0]["flops"] == 2 << 26
    assert len(list(tmp_path.glob("reports/*.html"))) == 2  # with the index


BACKWARD = """
from harness import Input, Output, Workload


def gradient(x):
    import torch

    x = x.detach().requires_grad_()
    return torch.autograd.grad(x.tanh(), x, x.detach())[0]


def workload():
    return Workload(
        arguments={"y": Output("fp32", 1 << 26), "x": Input("fp32", 1 << 26)},
        reference=lambda x: x * (1 - x.tanh() ** 2),
        flops=0,
        bytes=8 << 26,
        variants={"autograd": gradient},
    )
"""


def test_kernels_from_autograds_thread_are_counted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "workload.py").write_text(BACKWARD, encoding="utf-8")
    result = CliRunner().invoke(main, ["profile", ".", "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    data = json.loads(result.stdout)
    assert [kernel["bound"] for kernel in data["kernels"]] == ["dram", "dram"], data["notes"]


def test_from_a_program_to_a_verified_report_in_two_commands(fixtures, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fixtures / "own", tmp_path / "own"))
    monkeypatch.delenv(nvcc.VARIABLE)
    subprocess.run([nvcc.find().path, "-arch=native", "program.cu"], check=True)
    assert CliRunner().invoke(main, ["init", "program.cu", "--", "./a.out"]).exit_code == 0
    (launch,) = load_workload(Path("workload.py").resolve()).workload.variants["blur_256"].launches
    assert (launch.grid, launch.shared_bytes) == ((4096, 1, 1), 1024)
    assert launch.constants == {"weights": struct.pack("3f", 0.25, 0.5, 0.25)}
    # The second variant agrees only if the constant, the struct and the saved indices reached the first.
    text = Path("workload.py").read_text(encoding="utf-8")
    more = '        "right": blurred, "wrong": lambda out: out.zero_()},\n    )'
    Path("workload.py").write_text(text.replace("        },\n    )", more) + BLURRED, encoding="utf-8")
    data = json.loads(CliRunner().invoke(main, ["profile", ".", "--no-counters", "--json"]).stdout)
    assert [each["correct"] for each in data["variants"]] == [True, True, False]
