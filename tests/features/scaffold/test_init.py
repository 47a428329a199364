import re
import shutil

import pytest
from click.testing import CliRunner

from harness.cli.main import main
from harness.compile.build import build
from harness.errors import InputError
from harness.features.profile.fallback import without_gpu
from harness.model.conditions import CacheMode
from harness.model.hardware.gpus import device_of, gpu_named
from harness.workload.loading import load_workload

pytestmark = pytest.mark.slow

BLANK = re.compile(r"(?<!`)\.\.\.(?!`)")
FILLS = [
    (r"reference=\.\.\.", "reference=lambda: 0"),
    (r"put\(\.\.\.", 'put("fp32"'),
    (r'"weights": \.\.\.', '"weights": bytes(4)'),
    (BLANK, "32"),
]


@pytest.fixture
def real(fixtures, tmp_path):
    return shutil.copytree(fixtures / "real", tmp_path / "real")


def init(*arguments):
    return CliRunner().invoke(main, ["init", *map(str, arguments)])


def filled(text):
    for blank, value in FILLS:
        text = re.sub(blank, value, text)
    return text


def built(file):
    file.write_text(filled(file.read_text(encoding="utf-8")), encoding="utf-8")
    return build(load_workload(file), device_of(gpu_named("h100")))


def test_the_scaffold_follows_the_signature_and_compiles_once_filled(real):
    assert init(real / "saxpy.cu").exit_code == 0
    text = (real / "workload.py").read_text(encoding="utf-8")
    assert len(text.splitlines()) < 30
    assert '"x": Input("fp32", shape=...),  # const float* __restrict__ x' in text
    assert '"y": Output("fp32", shape=...),  # float* y' in text
    assert 'Launch("saxpy.cu", "saxpy", grid=..., block=128)' in text
    assert list(built(real / "workload.py").launches) == ["saxpy"]


@pytest.mark.parametrize("arguments", [["saxpy.cu"], ["stencil/stencil.cu", "-I", "stencil/include"]])
def test_any_one_blank_that_is_left_stops_the_load_by_name(real, monkeypatch, arguments):
    monkeypatch.chdir(real)
    init(*arguments, "-o", "mine.py")
    text = (real / "mine.py").read_text(encoding="utf-8")
    blanks = list(BLANK.finditer(text))
    assert len(blanks) >= 8
    for blank in blanks:
        one_left = filled(f"{text[: blank.start()]}Ellipsis{text[blank.end() :]}")
        (real / "mine.py").write_text(one_left, encoding="utf-8")
        with pytest.raises(InputError, match="is still blank"):
            load_workload(real / "mine.py")


def test_structs_dynamic_shared_memory_and_options_from_another_folder(real, tmp_path):
    stencil, file = real / "stencil", tmp_path / "elsewhere/workload.py"
    result = init(stencil / "stencil.cu", "-I", stencil / "include", "-D", "VERBOSE", "-o", file.parent)
    assert "host code sets `weights`" in result.stderr
    text = file.read_text(encoding="utf-8")
    assert '"in_": Struct(cells="in__cells", width=Scalar("int32", ...), height=Scalar("int32", ...))' in text
    run = built(file).static_run()
    assert run.kernels[0].shape.dynamic_shared_bytes == 32
    assert "host code sets `weights`" in run.notes[0]


def test_instances_with_the_same_parameters_become_variants(real):
    init(real / "matmul/main.cu")
    blocks = {
        name: launch.shape.block for name, (launch,) in built(real / "matmul/workload.py").launches.items()
    }
    assert blocks == {"tiled_32_4": (32, 8, 1), "tiled_8_1": (8, 8, 1), "tiled_16_1": (16, 16, 1)}


def test_a_descriptor_a_vector_type_and_a_kernel_that_a_macro_writes(tmp_path):
    (tmp_path / "k.cu").write_text(
        """#include <cuda.h>
        __global__ void tma(const __grid_constant__ CUtensorMap map, float4* out, bool) {}
        #define MAKE(name) __global__ void name(const int* a, int* b) {}
        MAKE(made)""",
        encoding="utf-8",
    )
    init(tmp_path / "k.cu", "--kernel", "tma", "--arch", "sm_90a", "-o", tmp_path / "tma.py")
    text = (tmp_path / "tma.py").read_text(encoding="utf-8")
    assert all(
        part in text for part in ('TensorMap("map_tensor", box=...)', '"out": Output("fp32"', '"sm_90a"')
    )
    (tmp_path / "tma.py").write_text(
        text.replace('"argument_3": ...', '"argument_3": True'), encoding="utf-8"
    )
    assert built(tmp_path / "tma.py").kernels("tma")[0].code.architecture == "sm_90a"
    assert "made(const int*, int*)" in init(tmp_path / "k.cu", "-o", tmp_path / "first").stderr
    init(tmp_path / "k.cu", "--kernel", "made")
    assert list(built(tmp_path / "workload.py").loaded.workload.tensors) == ["argument_1", "argument_2"]


def test_nothing_is_overwritten(real):
    (real / "workload.py").write_text("mine", encoding="utf-8")
    result = init(real / "saxpy.cu")
    assert result.exit_code == 2
    assert "overwrites nothing" in result.stderr
    assert (real / "workload.py").read_text(encoding="utf-8") == "mine"


def test_profile_without_a_gpu_keeps_the_note_on_an_unset_constant(real):
    stencil = real / "stencil"
    init(stencil / "stencil.cu", "-I", stencil / "include")
    run = without_gpu(built(stencil / "workload.py"), CacheMode.COLD, "no driver")
    assert "host code sets `weights`" in run.notes[1]
