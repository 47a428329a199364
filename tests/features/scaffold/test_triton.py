"""Triton kernels without a GPU."""

import json
import shutil

import pytest
from click.testing import CliRunner

from harness import PythonFile
from harness.cli.main import main
from harness.compile.build import build
from harness.compile.compilers.triton_source import parse_python, triton_kernels
from harness.model.hardware.gpus import device_of, gpu_named
from harness.workload.loading import load_workload

WORKLOAD = """
from pathlib import Path
from harness import Input, Output, PythonFile, Triton, Workload
ops = PythonFile(Path(__file__).parent / "../tuned.py")
def gate(x):
    return ops.gate(x, x)
def workload():
    return Workload(
        arguments={"x": Input("fp32", 8192), "y": Output("fp32", 8192)}, reference=None, flops=0, bytes=0,
        variants={"tuned": gate, "set": Triton(gate, BLOCK=1024, num_warps=8), "typo": Triton(gate, BLOK=8)},
    )
"""


@pytest.fixture
def folder(fixtures, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    shutil.copy(fixtures / "own/tuned.py", tmp_path)
    (tmp_path / "gate").mkdir()
    (tmp_path / "gate/workload.py").write_text(WORKLOAD, encoding="utf-8")
    return tmp_path


def inspected(*arguments):
    pytest.importorskip("triton", "3.6")
    return json.loads(CliRunner().invoke(main, ["inspect", *map(str, arguments), "--json"]).stdout)


@pytest.mark.slow
def test_a_file_is_compiled_for_what_is_given_and_assumed(folder):
    data = inspected(folder / "tuned.py", "-D", "x=bf16", "-D", "num_warps=4", "--gpu", "a100")
    (kernel,) = data["kernels"]
    assert (kernel["name"], kernel["block"]) == ("gate_kernel", [128, 1, 1])
    assert (kernel["code"]["architecture"], kernel["registers"] > 0) == ("sm_80", True)
    assert "x=bf16, y=fp32, out=fp32, count=4096, scale=0.5, BLOCK=256, num_warps=4" in data["notes"][0]


@pytest.mark.slow
def test_a_step_sets_the_block_size_and_the_grid_follows(folder):
    data = inspected(folder / "gate")
    shapes = {each["variant"]: (each["grid"][0], each["block"][0]) for each in data["kernels"]}
    assert (shapes["tuned"], shapes["set"]) == ((32, 64), (8, 256))
    assert any("No Triton kernel that the function launches takes BLOK" in note for note in data["notes"])


def test_pointers_are_told_from_numbers_through_names_and_helpers(tmp_path):
    (tmp_path / "k.py").write_text(
        """
@triton.jit
def put(where, value):
    tl.store(where + 1, value)
@triton.jit
def kernel(A, B, n, stride, SIZE: tl.constexpr):
    row = A + n * stride
    put(B + n, tl.load(row + tl.arange(0, SIZE)))""",
        encoding="utf-8",
    )
    (kernel,) = triton_kernels(parse_python(tmp_path / "k.py"))
    assert (kernel.pointers, kernel.written, kernel.constants) == ({"A", "B"}, {"B"}, {"SIZE"})


RAGGED = """
import torch, triton, triton.language as tl
MAJOR = torch.cuda.get_device_capability()[0]
@triton.jit
def checked(GROUPS):
    tl.static_assert(GROUPS < 5, "too many groups")
@triton.jit
def ragged(x, starts, BLK: tl.constexpr, WIDTH: tl.constexpr, GROUPS: tl.constexpr, TWICE: tl.constexpr):
    checked(GROUPS)
    start = tl.load(starts + tl.program_id(0) // GROUPS)
    places = x + start + tl.arange(0, BLK)[:, None] * WIDTH + tl.arange(0, WIDTH)
    tl.store(places, tl.load(places) * (2 if TWICE else 1))
def launch(x, starts, rows=8):
    width = 32
    width = x.shape[1]
    ragged[(1,)](x, starts, rows, width, GROUPS=len(x), TWICE=len(x) > 1, num_warps=2)
"""


@pytest.mark.slow
def test_values_come_from_the_files_launch_and_else_from_their_use(folder):
    (file := folder / "ragged.py").write_text(RAGGED, encoding="utf-8")
    expected = "x=fp32, starts=int32, BLK=8, WIDTH=64, GROUPS=1, TWICE=False, num_warps=2"
    assert expected in inspected(file)["notes"][0]
    result = CliRunner().invoke(main, ["inspect", str(file), "-D", "GROUPS=8"])
    assert result.stderr.splitlines()[0] == "error: ragged does not compile: too many groups"


def test_a_python_file_runs_as_far_as_a_name_needs(tmp_path):
    text = "def first():\n    return later()\nx = 1\ndef later():\n    x = 2\n    return x\nx = 1 / 0\n"
    (tmp_path / "ops.py").write_text(text, encoding="utf-8")
    assert PythonFile(tmp_path / "ops.py").first() == 2


def test_an_import_that_fails_stops_only_what_needs_it(tmp_path):
    text = "import not_installed\ndef launcher():\n    return not_installed.x\ndef kernel():\n    return 2\n"
    (tmp_path / "ops.py").write_text(text, encoding="utf-8")
    file = PythonFile(tmp_path / "ops.py")
    assert file.kernel() == 2
    with pytest.raises(ModuleNotFoundError):
        file.launcher()


def test_an_edit_to_a_python_file_elsewhere_is_a_change_of_the_variant(folder):
    def fingerprint():
        return (
            build(load_workload(folder / "gate/workload.py"), device_of(gpu_named("h100")))
            .variants[0]
            .fingerprint
        )

    before, text = fingerprint(), (folder / "tuned.py").read_text(encoding="utf-8")
    (folder / "tuned.py").write_text(text.replace("sigmoid", "exp"), encoding="utf-8")
    assert fingerprint() != before
