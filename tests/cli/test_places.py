"""Odd paths, any locale, and a compiler that cannot do the job."""

import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from harness.cli.main import main
from harness.compile.compilers import nvrtc
from harness.compile.unit import TranslationUnit, compile_unit
from harness.errors import MachineError
from harness.system.toolkit import include_folders
from tests.replay import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("name", "locale"), [("a 100%p é".encode(), "C"), (b"caf\xe9 %n", "C.UTF-8")])
def test_odd_paths_work_in_any_locale(tmp_path, name, locale):
    folder = shutil.copytree(ROOT / "kernels" / "reduce", tmp_path / os.fsdecode(name))
    settings = {"LC_ALL": locale, "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TMPDIR": str(folder)}
    settings |= {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    done = subprocess.run(
        [sys.executable, "-m", "harness", "profile", folder, "--variant", "3_shuffle"],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    assert b"3_shuffle" in done.stdout
    assert "3_shuffle" in (folder / "reports" / f"{folder.name}.html").read_text(encoding="utf-8")
    module = compile_unit(TranslationUnit(folder / "3_shuffle.cu", folder, "sm_90"))
    files = {line.file for function in module.functions.values() for line in function.lines.values()}
    assert files == {"3_shuffle.cu", "block_sum.cuh"}


def test_a_missing_header_names_the_compiler_and_every_include_path(tmp_path):
    (source := tmp_path / "k.cu").write_text(
        '#include "gone.cuh"\n__global__ void k(int* x) { *x = gone(); }\n', encoding="utf-8"
    )
    result = CliRunner().invoke(main, ["inspect", str(source)])
    assert result.exit_code == 2 and f"NVRTC {nvrtc.version()}" in result.stderr
    assert all(f"\n  {folder}" in result.stderr for folder in (tmp_path, *include_folders()))


def test_a_gpu_that_nvrtc_does_not_know():
    with pytest.raises(MachineError, match=rf"NVRTC {nvrtc.version()} does not know sm_990.*sm_90"):
        nvrtc.compile_text(b"", "k.cu", "sm_990")


@pytest.mark.parametrize(
    ("command", "name", "limit"),
    [
        ("inspect", "k.cu", "16 MiB"),
        ("profile", "workload.py", "16 MiB"),
        ("analyze", "k.ncu-rep", "65,536 MiB"),
    ],
)
def test_a_file_past_its_limit_is_refused(tmp_path, command, name, limit):
    (file := tmp_path / name).touch()
    os.truncate(file, 2**37)
    result = CliRunner().invoke(main, [command, str(file)])
    assert result.exit_code == 2 and limit in result.stderr and name in result.stderr
