"""Logs that hold several exports, or that passed through a launcher or another program."""

import io
import re

import pandas as pd
import pytest
from click.testing import CliRunner

from harness.cli.main import main
from harness.errors import InputError
from harness.importers.loading import load
from tests.importers.ncu.ncu_files import DURATION, details, launch, recorded, saved

QUICK, SLOW = (launch((DURATION, "ns", value)) for value in ("1000", "3000"))


@pytest.fixture
def read(tmp_path):
    return lambda content: load([saved(tmp_path, content)])


def test_runs_with_one_process_id_are_told_apart_by_their_headers(read):
    (kernel,) = read(details(QUICK) + details(QUICK) + details(SLOW)).kernels
    assert kernel.timing.samples_ns == (1000, 1000, 3000)
    with pytest.raises(InputError, match="line 2 has two durations"):
        read(details(QUICK, SLOW))


def test_sections_of_a_launch_in_one_file_are_one_launch(read):
    (kernel,) = read(details(QUICK) + details(launch(("dram__bytes.sum", "byte", "64")))).kernels
    assert (kernel.launches, kernel.timing.median_ns, kernel.counters.dram_bytes) == (1, 1000, 64)


def test_the_gpu_is_asked_for_where_it_would_give_a_bound(tmp_path):
    path = str(saved(tmp_path, details(QUICK + launch(("dram__bytes.sum", "byte", "64")))))
    assert "Pass --gpu" in CliRunner().invoke(main, ["analyze", path]).output
    assert "Pass --gpu" not in CliRunner().invoke(main, ["analyze", path, "--gpu", "h100"]).output


def test_text_beside_a_table_is_not_dropped_in_silence(read):
    assert "only the CSV is read" in read(details(QUICK) + recorded("details.txt").decode()).notes[0]


@pytest.mark.parametrize(
    "label",
    [
        "{}: ",
        "[1,{}]<stdout>:",
        "[default{}]:",
        "[{}] ",
        "node-{0}.a: ",
        "job\tstep\t2026-03-02T10:15:00.{1}Z {0}: ",
        "#1{} 0.{} ",
    ],
)
@pytest.mark.parametrize("name", ["details.txt", "details.csv"])
def test_interleaved_ranks(read, label, name):
    text = recorded(name).decode()
    lines = enumerate(text.splitlines(keepends=True))
    log = "a line of the build\n" * 1000 + "".join(
        label.format(rank, n) + line for n, line in lines for rank in (0, 1)
    )
    assert [(k.name, k.launches, k.counters) for k in read(log).kernels] == [
        (k.name, 2, k.counters) for k in read(text).kernels
    ]


@pytest.mark.parametrize(
    "own", ["Kernel | Duration [ms]\nk | 412.5\n", "Kernel Name,Duration [ms]\nk,412.5\n"]
)
@pytest.mark.parametrize("name", ["details.txt", "details.csv", "raw.csv"])
def test_a_programs_own_table_is_not_read_for_ncus(read, own, name):
    text = recorded(name).decode()
    assert read(own + text + own) == read(text)


def test_a_programs_own_table_is_not_read_where_ncu_printed_none(read):
    with pytest.raises(InputError, match=r"ncu wrote them to a\.ncu-rep"):
        read("Kernel | Duration [ms]\nk | 412.5\n==PROF== Report: a.ncu-rep\n")


PAGE = "  k() (1, 1, 1)x(1, 1, 1), Context 1\n    Section: GPU Speed Of Light\n    Duration  {}  {}\n"
NSYS = "Start (ns);Duration ({});GrdX;Name\n1{group}000;{};1;k\n"


@pytest.mark.parametrize(("unit", "value"), [("µs", "12,5"), ("us", "1\xa0234,5"), ("us", "1\u202f234,5")])
@pytest.mark.parametrize("form", ["csv", "text", "nsys"])
def test_a_value_in_a_second_encoding_is_refused_by_its_line(read, form, unit, value):
    table = {
        "csv": details(launch((DURATION, unit, value))),
        "text": PAGE.format(unit, value),
        "nsys": NSYS.format(unit, value, group=value[1] * (unit == "us")),
    }[form]
    assert read(table).kernels[0].timing.median_ns in (12_500, 1_234_500)
    with pytest.raises(InputError, match=r"line \d: .*'.*'.* encoding"):
        read("Größe der Eingabe\n".encode("cp1252") + table.encode())


@pytest.mark.parametrize("encodings", [("utf-8", "utf-16"), ("utf-8", "utf-16-le"), ("utf-16", "utf-8")])
@pytest.mark.parametrize("padding", ["", "\n"])
def test_a_run_appended_in_another_encoding_is_not_lost(read, encodings, padding):
    with pytest.raises(InputError, match="encoding"):
        read(b"".join((details(QUICK * 3) + padding).encode(encoding) for encoding in encodings))


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("==41== NVPROF is profiling process 41\nKernel,Duration [ms]\nk,1\n", "nvprof"),
        ('{"rocprofiler-sdk-tool":[{"metadata":{}}]}', "rocprof"),
        ('"Type","Time(%)","Time"\n"GPU activities",1,2\n', "nvprof"),
        ('{"cells": [{"outputs": ["==PROF== Connected"]}], "nbformat": 4}', "notebook"),
        ("<!DOCTYPE html><pre>==PROF== Connected", "web page"),
        (b"%PDF-1.7\n\xff", "PDF"),
        ("__global__ void k() {}", "harness inspect"),
    ],
)
def test_a_format_that_is_not_read_is_named(read, content, named):
    with pytest.raises(InputError, match=named):
        read(content)


def test_a_raw_page_saved_by_pandas(read):
    assert read(pd.read_csv(io.BytesIO(recorded("raw.csv"))).to_csv()) == read(recorded("raw.csv"))


@pytest.mark.parametrize(("text", "capability"), [("12", (12, 0)), ("1.21E+01", (12, 1)), ("8,6", (8, 6))])
def test_a_capability_saved_as_a_number(read, text, capability):
    assert (
        read(details(launch((DURATION, "ns", "5"), capability=text))).device.compute_capability == capability
    )


NSYS_SUMMARY = """
 Time (%)  Total Time (ns)  Instances  Avg (ns)  Min (ns)  Max (ns)  Name
 --------  ---------------  ---------  --------  --------  --------  ----
    100.0            2,000          2   1,000.0     1,000     1,000  blur
"""


@pytest.mark.parametrize("name", ["details.csv", "details.txt"])
def test_nsys_tables_beside_ncus_are_not_dropped_in_silence(read, fixtures, name):
    text = (fixtures / "ncu" / name).read_text(encoding="utf-8")
    alone, both = read(text), read(text + NSYS_SUMMARY)
    assert (both.kernels, both.missing) == (alone.kernels, alone.missing)
    assert ["only ncu's are read" in note for note in both.notes if note not in alone.notes] == [True]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b'{"log":"==PROF== Connected\\n","stream":"stdout"}\n', "docker logs"),
        ('{"schemaVersion": 1, "traceEvents": []}'.encode("utf-16"), "encoding is not UTF-8"),
    ],
)
def test_a_form_that_is_not_read_is_named(tmp_path, content, said):
    (path := tmp_path / "saved").write_bytes(content)
    with pytest.raises(InputError, match=said):
        load([path])


def test_a_page_with_tabs_for_its_spaces_is_no_csv(read, fixtures):
    text = (fixtures / "ncu" / "details.txt").read_text(encoding="utf-8")
    tabbed, plain = read(re.sub("  +", "\t", text)), read(text)
    assert [each.timing for each in tabbed.kernels] == [each.timing for each in plain.kernels]
