"""The compiler's SASS stands in for ncu's, so the two must read alike."""

import json
import lzma
import shutil

import pytest

from harness.compile import sass
from harness.compile.sass import parse_listing
from harness.compile.symbols import name_of, shown_name


@pytest.mark.parametrize("name", ["math", "softmax", "spill"])
def test_a_listing_reads_as_ncu_printed_it(fixtures, name):
    """Each has nvdisasm's text of a recorded kernel's cubin, without line info, and that recording's rows."""
    pair = json.loads(lzma.decompress((fixtures / "sass" / f"{name}.json.xz").read_bytes()))
    ours = {row.offset: row.sass for row in parse_listing(pair["nvdisasm"])[pair["symbol"]]}
    assert [[offset, ours[offset]] for offset, _ in pair["ncu"]] == pair["ncu"]
    assert any(marker in pair["nvdisasm"] for marker in ("`(", "SpillRefill"))


def test_an_nvdisasm_that_runs_out_of_memory_is_asked_for_less(tmp_path):
    script = 'case "$3" in *inline) [ "$(ulimit -v)" = unlimited ] || exit 1; esac; echo "$3"'
    (tool := tmp_path / "nvdisasm").write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
    tool.chmod(0o755)
    assert sass._listing(tool, b"") == "--print-line-info\n"


@pytest.mark.skipif(not shutil.which("c++filt"), reason="needs c++filt")
def test_a_symbol_as_long_as_those_of_cutlass_has_a_name():
    name = name_of(f"_ZN7cutlass6KernelI4GemmI{'Li128E' * 200}EEEvv")
    assert name.startswith("cutlass::Kernel<Gemm<128, 128, ")
    assert shown_name(name) == "Kernel<Gemm>"
