"""The list of compilers decides which one gets a file that another refuses."""

from dataclasses import replace

import pytest

from harness.compile import translation
from harness.compile.compilers.interface import CompileError, TranslationUnit
from harness.compile.compilers.nvrtc_compiler import NvrtcCompiler
from harness.compile.unit import compile_unit
from harness.errors import InputError


class Lenient(NvrtcCompiler):
    """Stands for a compiler that knows more: it has the macro that the file lacks."""

    name = "lenient"

    def translate(self, unit):
        return super().translate(replace(unit, defines=(("VALUE", "1"),)))


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    monkeypatch.setattr(translation, "COMPILERS", (NvrtcCompiler(), Lenient()))

    def module_of(value, kernel="fill"):
        path = tmp_path / "k.cu"
        path.write_text(f"__global__ void fill(float* y) {{ *y = {value}; }}", encoding="utf-8")
        return compile_unit(TranslationUnit(path, tmp_path, "sm_90", (kernel,)), listed=False)

    return module_of


def test_the_first_compiler_keeps_what_it_can_compile(compiled):
    module = compiled("2")
    assert (list(module.versions), module.notes) == (["nvrtc"], ())


def test_a_refused_file_goes_to_the_next_compiler_and_the_run_says_so(compiled):
    module = compiled("VALUE")
    assert module.notes == ("k.cu was compiled by lenient, since nvrtc refused it.",)
    assert list(translation.run_versions([module.versions])) == ["harness", "nvrtc", "lenient"]
    assert list(map(str, module.functions["fill"].parameters)) == ["float*"]


def test_where_all_refuse_the_last_comes_first_and_none_repeats_another(compiled):
    with pytest.raises(CompileError, match=r'(?s)"other" is undefined.*\n\nk.cu does not compile.*"VALUE"'):
        compiled("VALUE +\nother")
    with pytest.raises(CompileError) as raised:
        compiled("other")
    assert str(raised.value).count("does not compile") == 1


def test_a_wrong_kernel_name_is_no_refusal(compiled):
    with pytest.raises(InputError, match="has no kernel that fits") as raised:
        compiled("2", "absent")
    assert not isinstance(raised.value, CompileError)
