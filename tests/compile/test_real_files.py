"""Files as people write them, with host code around their kernels."""

import shutil
import subprocess

import pytest

from harness.compile.compilers import nvrtc
from harness.compile.sass import disassemble
from harness.compile.survey import survey
from harness.compile.unit import TranslationUnit, compile_unit
from harness.errors import InputError
from harness.model.kernel import Shape, SourceLine

pytestmark = pytest.mark.slow


def unit_of(path, **options):
    return TranslationUnit(path, path.parent, "sm_90", includes=(path.parent / "include",), **options)


@pytest.fixture
def written(tmp_path):
    def write(text, **options):
        (tmp_path / "k.cu").write_bytes(text if isinstance(text, bytes) else text.encode())
        return unit_of(tmp_path / "k.cu", **options)

    return write


@pytest.mark.parametrize(
    ("file", "launches"),
    [
        ("saxpy.cu", {"saxpy": Shape((8192, 1, 1), (128, 1, 1), None, 0)}),
        ("extension.cu", {"relu_kernel<float>": Shape(None, (512, 1, 1), None, 0)}),
        ("stencil/stencil.cu", {"blur": Shape((64, 1, 1), (256, 1, 1), None, 1032)}),
        ("block_sum.cu", {"block_sum<>": Shape((8, 1, 1), (128, 1, 1), None, 0)}),
        (
            "softmax.cu",
            {
                "ops::softmax<float>": Shape((1, 1, 1), (64, 1, 1), None, 0),
                "ops::softmax<double>": Shape((1, 1, 1), (64, 1, 1), None, 0),
                "ops::activate": Shape((1, 1, 1), None, None, 0),
            },
        ),
        (
            "matmul/main.cu",
            {
                "tiled<32, 4>": Shape(None, (32, 8, 1), None, 0),
                "tiled<8, 1>": Shape(None, (8, 8, 1), None, 0),
                "tiled<16, 1>": Shape(None, (16, 16, 1), None, 0),
            },
        ),
    ],
)
def test_kernels_and_their_launches_are_found(fixtures, file, launches):
    found = survey(unit_of(fixtures / "real" / file))
    assert {kernel.name: kernel.shapes for kernel in found.kernels} == {
        name: (shape,) for name, shape in launches.items()
    }


def test_lines_keep_their_numbers_and_files_their_names_and_text(fixtures):
    path = fixtures / "real/matmul/main.cu"
    module = compile_unit(unit_of(path, kernels=("tiled<8, 1>",)))
    assert {SourceLine("common.h", 21), SourceLine("tiled.cuh", 19)} <= set(
        module.functions["tiled<8, 1>"].lines.values()
    )
    assert module.sources["main.cu"] == path.read_text(encoding="utf-8")


def test_a_class_keeps_its_layout_and_an_unset_constant_is_noted(fixtures):
    module = compile_unit(unit_of(fixtures / "real/stencil/stencil.cu", kernels=("blur",)))
    assert [parameter.size_bytes for parameter in module.functions["blur"].parameters] == [16, 16, 8]
    (note,) = module.notes
    assert note.startswith("stencil.cu:22: host code sets `weights`")


def test_the_instructions_are_those_that_nvcc_makes(fixtures, tmp_path):
    nvcc = shutil.which("nvcc")
    if not nvcc or f"release {nvrtc.version()}," not in subprocess.check_output(
        [nvcc, "-V"], encoding="utf-8"
    ):
        pytest.skip("needs an nvcc of NVRTC's version")
    path, cubin = fixtures / "real/softmax.cu", tmp_path / "nvcc.cubin"
    subprocess.run([nvcc, "-arch=sm_90", "-cubin", "--expt-relaxed-constexpr", path, "-o", cubin], check=True)
    theirs = [[row.opcode for row in rows] for rows in disassemble(cubin.read_bytes()).values()]
    found = survey(unit_of(path))
    listings = disassemble(found.module.cubin)
    assert sorted(
        [row.opcode for row in listings[kernel.function.symbol]] for kernel in found.kernels
    ) == sorted(theirs)


def test_mixed_arithmetic_is_double_as_under_nvcc(written):
    doubles = ["pow(1.f, 2)", "std::pow(2, 1.f)", "fmax(1.f, 0)", "sqrt(2)", "fma(1.f, 1.f, 1)"]
    floats = ["pow(1.f, 2.f)", "std::fmax(1.f, 0.f)", "std::sqrt(2.f)", "abs(1.f)", "INFINITY"]
    values = "".join(f"decltype({expression}), " for expression in doubles + floats)
    unit = written(f"#include <cmath>\n__global__ void k({values}int) {{}}", kernels=("k",))
    assert [parameter.dtype for parameter in compile_unit(unit).functions["k"].parameters] == ["fp64"] * 5 + [
        "fp32"
    ] * 5 + ["int32"]


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf__global__ void k() {}",
        b"#include <stdio.h>\r\n#define A \\\r\n 3\r\n// caf\xe9\r\n"
        b"__global__ void k(int* a) { *a = A; }\r\nint main() {}",
        "__global__ void k(uint8_t* a, float* b) { *a = UINT8_MAX; *b = -INFINITY; }",
        "#include <cuda.h>\n__global__ void k(const __grid_constant__ CUtensorMap map) {}",
        "__device__ int f();\nint f() { return 1; }\n__global__ void k(int* a) { *a = f(); }\nint main() {}",
        "#include <iostream>\nusing namespace std;\n"
        "template <class T> __device__ void swap(T& a, T& b) { a = b; }\n"
        "__global__ void k(int* a) { swap(a[0], a[1]); }",
        'const int n = atoi(getenv("N"));\n__global__ void k(int* a, int n) { *a = n; }\nint main() {}',
    ],
)
def test_awkward_files_compile(written, text):
    assert compile_unit(written(text, kernels=("k",))).functions["k"].resources.registers > 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "int f() { return 1; }\n__global__ void k(int* a) { *a = f(); }",
            ["k.cu:3: error", "k.cu:2: `f` is a host function"],
        ),
        ("int g = 2;\n__global__ void k(int* a) { *a = g; }", ["k.cu:2: `g` is a host variable"]),
        ("struct P { int n; std::vector<int> v; };\n__global__ void k(P p) {}", ["k.cu:2: `P` was left out"]),
        ('#include "absent.h"\n__global__ void k() {}', ["k.cu:2: catastrophic", "give its folder with -I"]),
        (
            "#include <torch/extension.h>\n__global__ void k(at::Half* a) {}",
            ["k.cu:3: error", "cannot read torch/extension.h"],
        ),
        ("__global__ void k(int* a) { std::vector<int> v; }", ["k.cu:2: error", "cuda::std"]),
        ("__global__ void k(int* a) {\n *a = oops; }", ['k.cu:3: error: identifier "oops"', "*a = oops;"]),
        # Each of the rest would compile, to something else, if the faulty lines were taken for host code.
        ("/* open;\n__global__ void k() {}", ["comment unclosed"]),
        ("__global__ void k(int* a) { *a = 1; }\n a[1] = 2; }", ["k.cu:3: this `}` has no partner"]),
        ("__globl__ void j(int* a) { a[threadIdx.x] = 1; }\n__global__ void k() {}", ["k.cu:2: error"]),
        (
            'static_assert(sizeof(int) == 2, "no");\n__global__ void k() {}',
            ["k.cu:2: error: static assertion"],
        ),
        (
            "template <class T> struct Width { static const int value = 1; };\n"
            "template <> struct Width<float> { static const int value = 4, type = CUDNN_DATA_FLOAT; };\n"
            "__global__ void k(int* a) { *a = Width<float>::value; }",
            ["k.cu:3: error"],
        ),
        (
            "constexpr int pick(long) { return 1; }\nconstexpr int pick(int) { return CUDNN_MAJOR; }\n"
            "__global__ void k(int* a) { *a = pick(0); }",
            ["k.cu:3: error"],
        ),
    ],
)
def test_what_cannot_be_taken_is_named(written, text, expected):
    with pytest.raises(InputError) as raised:
        compile_unit(written(f"#include <stdio.h>\n{text}\nint main() {{}}", kernels=("k",)))
    assert [part for part in expected if part not in str(raised.value)] == []


def test_overloads_instances_and_templates_that_nothing_launches(written):
    found = survey(
        written("""
        __global__ void same(int*) {}
        __global__ void same(float*) {}
        template <int N> __global__ void fixed() {}
        template __global__ void fixed<7>();
        template <int N> __global__ void unused() {}
        void launch(int n) { unused<n><<<1, 1>>>(); }""")
    )
    assert [kernel.name for kernel in found.kernels] == ["same", "same", "fixed<7>"]
    assert found.notes == (
        "unused<int N> is a template, and no launch gives it constant arguments. "
        "Name them with --kernel 'unused<...>'.",
    )
