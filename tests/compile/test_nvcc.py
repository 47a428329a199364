"""Files that only nvcc takes, and what a refusal says first."""

import pytest

from harness.compile.compilers import nvcc
from harness.compile.survey import survey
from harness.compile.unit import TranslationUnit, compile_unit
from harness.errors import InputError
from harness.model.kernel import SourceLine
from harness.system import process

pytestmark = pytest.mark.slow

# NVRTC has no <initializer_list> of the host's, nor std::begin.
NEEDS_NVCC = """#include <iterator>
#include "factor.h"
enum class Mode { plain };
namespace {
template <class T, unsigned N> __global__ void scale(const T* x, T* y, Mode) {
    const T factors[] = {FACTOR};
    *y = *x * *std::begin(factors) * N;
}
}
extern "C" __global__ void clear(long* y) { *y = 0; }
void run() { scale<float, 3><<<4, 64>>>(nullptr, nullptr, Mode::plain); }
"""


@pytest.fixture
def with_nvcc(monkeypatch):
    monkeypatch.delenv(nvcc.VARIABLE)
    if not nvcc.find():
        pytest.skip("needs nvcc")


@pytest.fixture
def written(tmp_path):
    folder = tmp_path / "a, $HOME `b`"  # which nvcc's shell would expand
    folder.mkdir()
    (folder / "factor.h").write_text("#define FACTOR 2", encoding="utf-8")

    def write(text, architecture="sm_90", **options):
        (folder / "k.cu").write_text(text, encoding="utf-8")
        return TranslationUnit(folder / "k.cu", folder, architecture, **options)

    return write


def first_line(unit):
    with pytest.raises(InputError) as raised:
        compile_unit(unit)
    return str(raised.value).partition("\n")[0]


def test_nvcc_finds_the_kernels_with_their_launches_and_lines(with_nvcc, written):
    found = survey(written(NEEDS_NVCC))
    scale, clear = found.kernels
    assert (scale.name, scale.shapes[0].block, clear.name) == ("scale<float, 3>", (64, 1, 1), "clear")
    assert SourceLine("k.cu", 7) in scale.function.lines.values()
    assert found.notes == ("k.cu was compiled by nvcc, since nvrtc refused it.",)
    assert list(found.module.versions) == ["nvcc"]


def test_a_named_kernel_has_its_parameters_and_is_compiled_again_only_after_an_edit(
    with_nvcc, written, monkeypatch
):
    unit, commands, run = written(NEEDS_NVCC, kernels=("scale<double,2>", "clear")), [], process.run
    monkeypatch.setattr(process, "run", lambda command: commands.append(command.arguments) or run(command))
    first = compile_unit(unit, listed=False)
    assert {name: list(map(str, each.parameters)) for name, each in first.functions.items()} == {
        "scale<double,2>": ["const double*", "double*", "int"],
        "clear": ["long long*"],
    }
    assert compile_unit(unit, listed=False) == first
    assert sum("--cubin" in arguments for arguments in commands) == 1
    (unit.root / "factor.h").write_text("#define FACTOR 5", encoding="utf-8")
    digests = (
        each.functions["scale<double,2>"].code.digest for each in (first, compile_unit(unit, listed=False))
    )
    assert len(set(digests)) == 2


def test_instances_that_only_the_host_code_can_work_out(with_nvcc, written):
    text = """template <int N> __global__ void fill(int* y) { *y = N; }
    template <int N> void each() { fill<N><<<1, 1>>>(nullptr); if constexpr (N > 1) each<N / 2>(); }
    struct Runner { static constexpr int most = 2; void run() { each<most>(); } };
    int main() { Runner().run(); }"""
    assert sorted(kernel.name for kernel in survey(written(text)).kernels) == ["fill<1>", "fill<2>"]


def test_pytorchs_types_beside_any_build_of_it(with_nvcc, written):
    pytest.importorskip("torch")
    text = """#include <c10/util/Half.h>
    #include <cublas_v2.h>
    template <class T> __global__ void twice(T* x) { *x = *x + *x; }"""
    (function,) = compile_unit(written(text, kernels=("twice<c10::Half>",))).functions.values()
    assert function.parameters[0].dtype == "fp16"


def test_without_nvcc_the_error_says_how_to_get_it(written):
    with pytest.raises(InputError, match=r"kernel-harness\[nvcc\]"):
        survey(written(NEEDS_NVCC))


def test_a_path_that_is_no_nvcc_is_named(monkeypatch):
    monkeypatch.setenv(nvcc.VARIABLE, "true")
    with pytest.raises(InputError, match="HARNESS_NVCC: true does not answer as nvcc"):
        nvcc.find()


def test_cublas_brings_the_halves_without_nvcc(written):
    unit = written(
        "#include <cublas_v2.h>\n__global__ void k(__nv_bfloat16* x) { *x = 1.f; }", kernels=("k",)
    )
    assert compile_unit(unit, listed=False).functions["k"].parameters[0].dtype == "bf16"


def test_the_first_line_asks_for_nvcc_where_a_kernel_takes_pytorchs_types(written):
    unit = written("#include <ATen/ATen.h>\n__global__ void k(at::Half* x) {}")
    assert "pip install 'kernel-harness[nvcc]'" in first_line(unit)


def test_the_first_line_names_the_architecture(written):
    text = '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }'
    assert "It uses wgmma, which needs sm_90a: give --arch sm_90a" in first_line(written(text))
    text = '__global__ void k(int* x) { asm volatile("barrier.cluster.arrive;"); }'
    assert "--arch sm_90," in first_line(written(text, "sm_80"))


def test_the_first_line_names_a_missing_headers_folder_or_package(written, tmp_path):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/shared.h").touch()
    assert f"give -I {tmp_path / 'common'}," in first_line(written('#include "shared.h"'))
    assert "pip install nvidia-cutlass" in first_line(written("#include <cute/absent.hpp>"))


def test_an_error_that_both_find_is_shown_once_and_not_compiled_again(with_nvcc, written, monkeypatch):
    unit, commands, run = written("__global__ void k(int* x) { *x = oops; }"), [], process.run
    monkeypatch.setattr(process, "run", lambda command: commands.append(command.arguments) or run(command))
    for _ in range(2):
        with pytest.raises(InputError, match='"oops" is undefined') as raised:
            compile_unit(unit)
    assert str(raised.value).count("does not compile") == sum("--cubin" in each for each in commands) == 1


def test_an_error_that_both_find_quotes_the_line_as_it_was_written(with_nvcc, written):
    with pytest.raises(InputError, match=r"x\[LAST\] = 1 \+;"):
        compile_unit(written("#define LAST 4\n__global__ void k(int* x) { x[LAST] = 1 +; }"))


def test_nvccs_error_is_shown_where_nvrtc_has_another_on_that_line(with_nvcc, written):
    text = "#include <iterator>\n__global__ void k(int* x) { int a[] = {1}; *x = *std::begin(a, a); }"
    with pytest.raises(InputError, match=r"\(nvcc .*(.|\n)*no instance of overloaded function"):
        compile_unit(written(text))


def test_the_first_line_names_the_macros_that_a_build_must_give(written):
    unit = written("__global__ void k(int* x) { x[_N_] = ROWS * _N_; }")
    assert "If your build does, give -D _N_=VALUE -D ROWS=VALUE," in first_line(unit)
    assert "-D" not in first_line(written("int ROWS;\n__global__ void k(int* x) { *x = ROWS; }"))


def test_an_error_is_shown_once_where_nvcc_also_finds_it_in_host_code(with_nvcc, written):
    text = (
        "#include <vector>\nint f() { return N; }\ntemplate <class T> __global__ void k(T* x) { *x = N; }\n"
    )
    with pytest.raises(InputError, match=r"\A.*give -D N=VALUE") as raised:
        survey(written(text + "void run(float* x) { k<<<1, 1>>>(x); }"))
    assert str(raised.value).count("does not compile") == 1
