"""A cubin is given again only where nothing that NVRTC reads has changed."""

import os
from dataclasses import replace

import pytest

from harness.compile.compilers import nvrtc
from harness.compile.unit import TranslationUnit, compile_unit
from harness.store.cache import cache_folder, trim
from harness.system.files import partial_name

pytestmark = pytest.mark.slow

KERNEL = "__global__ void fill(float* y) { y[0] = VALUE; }\n"


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """The names that reached NVRTC."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    names, real = [], nvrtc.compile_text
    monkeypatch.setattr(nvrtc, "compile_text", lambda *given: names.append(given[1]) or real(*given))
    return names


@pytest.fixture
def unit(tmp_path):
    for folder in ("own", "library/inner"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "own/k.cu").write_text(f"#include <outer.h>\n{KERNEL}", encoding="utf-8")
    (tmp_path / "library/outer.h").write_text('#include "inner/value.h"\n', encoding="utf-8")
    (tmp_path / "library/inner/value.h").write_text("#define VALUE 1\n", encoding="utf-8")
    return TranslationUnit(
        tmp_path / "own/k.cu", tmp_path / "own", "sm_90", ("fill",), includes=(tmp_path / "library",)
    )


def digest(unit):
    return compile_unit(unit, listed=False).functions["fill"].code.digest


def test_an_unchanged_file_is_compiled_once(unit, compiles):
    assert compile_unit(unit) == compile_unit(unit)
    assert len(compiles) == 1


@pytest.mark.parametrize("file", ["library/inner/value.h", "library/outer.h", "own/outer.h"])
def test_a_changed_or_a_new_header_is_seen(unit, compiles, tmp_path, file):
    before = digest(unit)
    (tmp_path / file).write_text("#define VALUE 2\n", encoding="utf-8")
    assert digest(unit) != before


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('#define NAME "inner/value.h"\n#include NAME\n', ()),
        ("", ("--pre-include=inner/value.h",)),
        ('#\\\ninclude "inner/value.h"\n', ()),
        ('# /* why */ include "inner/value.h"\n', ()),
    ],
)
def test_a_header_that_is_not_plainly_named_is_seen(unit, compiles, tmp_path, text, options):
    unit.path.write_text(text + KERNEL, encoding="utf-8")
    unit = replace(unit, options=options)
    before = digest(unit)
    (tmp_path / "library/inner/value.h").write_text("#define VALUE 2\n", encoding="utf-8")
    assert digest(unit) != before


@pytest.mark.parametrize(
    "change", [{"architecture": "sm_80"}, {"options": ("--use_fast_math",)}, {"defines": (("A", "1"),)}]
)
def test_other_settings_compile_anew(unit, compiles, change):
    digest(unit), digest(replace(unit, **change))
    assert len(compiles) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-9],
        lambda data: data[:40] + data[41:],
        lambda _: b"",
        lambda data: bytes(len(data)),
    ],
)
def test_a_damaged_entry_is_made_again(unit, compiles, damage):
    whole = compile_unit(unit)
    for file in cache_folder().glob("results/*"):
        file.write_bytes(damage(file.read_bytes()))
    assert compile_unit(unit) == whole
    assert len(compiles) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(unit, compiles, tmp_path):
    (tmp_path / "cache").touch()
    assert digest(unit) == digest(unit)
    assert len(compiles) == 2


def test_what_a_killed_writer_left_is_removed(unit, compiles):
    old, recent = (partial_name(cache_folder() / "results" / "entry.gz") for _ in range(2))
    old.parent.mkdir(parents=True)
    old.touch(), recent.touch()
    os.utime(old, (0, 0))
    digest(unit)
    assert (old.exists(), recent.exists()) == (False, True)


def test_trimming_keeps_what_was_used_last(unit, compiles):
    other = replace(unit, architecture="sm_80")
    digest(unit), digest(other), digest(unit)
    folder = cache_folder() / "results"
    trim(folder, max(file.stat().st_size for file in folder.iterdir()))
    digest(unit), digest(other)
    assert len(compiles) == 3
