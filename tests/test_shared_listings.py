from harness.compile import sass
from harness.compile.compilers.interface import TranslationUnit
from harness.compile.translation import translate
from tests.shared_listings import disassemble_anywhere


def test_a_shared_listing_is_the_one_that_nvdisasm_gives(tmp_path_factory, monkeypatch):
    def cubin():
        file = tmp_path_factory.mktemp("shared-listing") / "k.cu"
        file.write_text("__global__ void k(float* y) {\n  y[0] = 1;\n}\n", encoding="utf-8")
        return translate(TranslationUnit(file, file.parent, "sm_90", ("k",))).cubin

    first, second = cubin(), cubin()
    own = sass.disassemble(second)
    assert disassemble_anywhere(first) != own
    monkeypatch.delattr(sass, "_listing")
    assert disassemble_anywhere(second) == own
