import os
from dataclasses import replace

import pytest

from harness.errors import InputError
from harness.importers.loading import ImportOptions, load
from harness.importers.ncu.container import DamageError, count_kernel_results
from harness.importers.ncu.report import ReportReader, read_launches
from harness.importers.source_files import find_source, short_names
from harness.model.kernel import SourceLine
from tests.importers.ncu import report_editing as editing
from tests.importers.ncu.ncu_files import FOLDER, recorded, saved

pytestmark = pytest.mark.slow

# Field numbers of a kernel's result, and of the source that it refers to.
THREAD, CALL, METRICS, SOURCE_FILES = 1, 2, 13, 8
RANGE_METRICS = 4


@pytest.fixture(scope="module")
def whole():
    return load([FOLDER / "pair.ncu-repz"])


@pytest.fixture
def blocks():
    return editing.blocks_of(recorded("pair.ncu-rep"))


def results(blocks):
    return [block for block in blocks if block.get(editing.RESULTS)]


def rename_metrics(blocks, names):
    for block in blocks:
        for place, (number, kind, table) in enumerate(block.header):
            if number == editing.STRINGS:
                strings = [(1, 2, names.get(name, name)) for _, _, name in editing.fields_of(table)]
                block.header[place] = (number, kind, editing.message_of(strings))


def test_instructions_have_their_lines_and_the_source(whole):
    worst = max(whole.kernels[0].instructions, key=lambda row: row.shared_wavefronts)
    assert (worst.line, worst.sass[:3]) == (SourceLine("known.cu", 28), "LDS")
    assert worst.shared_wavefronts == 32 * worst.ideal_shared_wavefronts
    assert "transpose" in whole.sources["known.cu"]


def test_every_launch_for_the_profiler():
    report = read_launches(FOLDER / "pair.ncu-repz", lambda _: "mine.cu")
    assert [launch.name for launch in report.launches] == ["transpose_a", "moments_a"]
    assert all(launch.instructions for launch in report.launches)
    assert list(report.sources) == ["mine.cu"]


def test_the_sass_alone_can_be_left_out():
    whole, bare = (read_launches(FOLDER / "pair.ncu-repz", sass=sass).launches[0] for sass in (True, False))
    assert bare == replace(whole, instructions=tuple(replace(row, sass="") for row in whole.instructions))


def test_compression_is_told_by_content(whole, tmp_path):
    assert load([saved(tmp_path, recorded("pair.ncu-repz"), "a.ncu-rep")]).kernels == whole.kernels
    assert load([saved(tmp_path, recorded("pair.ncu-rep"), "b.ncu-repz")]).kernels == whole.kernels


def test_names_of_2019(blocks, whole, tmp_path):
    names = {
        b"gpu__time_duration.sum": b"gpu__time_duration",
        b"sm__warps_active.avg.pct_of_peak_sustained_active": b"sm__active_warps_avg_per_active_cycle_pct",
        b"memory_l2_theoretical_sectors_global": b"memory_l2_transactions_global",
        b"smsp__pcsamp_warps_issue_stalled_barrier": b"smsp__pcsamp_warp_stall_barrier",
    }
    rename_metrics(blocks, names)
    report = editing.report_of(blocks)
    assert all(name in report for name in names.values())
    assert load([saved(tmp_path, report)]).kernels == whole.kernels


def test_no_instruction_data(blocks, whole, tmp_path):
    rename_metrics(blocks, {b"inst_executed": b"something_else"})
    run = load([saved(tmp_path, editing.report_of(blocks))])
    assert run.kernels == tuple(replace(kernel, instructions=()) for kernel in whole.kernels)


def test_ranges_stay_apart_and_are_called_what_they_are(blocks, tmp_path):
    for block in results(blocks):
        kept = {THREAD: THREAD, CALL: CALL, METRICS: RANGE_METRICS}
        fields = editing.fields_of(block.entries[0])
        block.entries = [editing.message_of((kept[n], kind, value) for n, kind, value in fields if n in kept)]
        block.header = [
            (editing.RANGE_RESULTS if n == editing.RESULTS else n, *rest) for n, *rest in block.header
        ]
    run = load([saved(tmp_path, editing.report_of(blocks))])
    assert [(kernel.name, kernel.timing.median_ns) for kernel in run.kernels] == [
        ("range 0", 333_216),
        ("range 1", 344_256),
    ]
    assert "whole range or graph" in run.notes[0]


def test_source_that_is_not_utf_8(tmp_path):
    report = recorded("pair.ncu-rep").replace(b"#include", b"//\xb5\xe9lude")
    assert b"//\xef\xbf\xbd" in load([saved(tmp_path, report)]).sources["known.cu"].encode()


def test_source_comes_only_from_an_allowed_folder(blocks, tmp_path, monkeypatch):
    for block in (block for block in blocks if block.get(editing.SOURCES)):
        entries = map(editing.fields_of, block.entries)
        block.entries = [editing.message_of(f for f in entry if f[0] != SOURCE_FILES) for entry in entries]
    path = saved(tmp_path, editing.report_of(blocks))
    saved(tmp_path, "// mine\n", "known.cu")
    monkeypatch.chdir(tmp_path)
    bare = load([path])
    assert not bare.sources
    assert "--source" in bare.notes[0]
    assert load([path], ImportOptions(source_folders=[tmp_path])).sources == {"known.cu": "// mine\n"}


def test_no_path_leads_out_of_an_allowed_folder(tmp_path):
    allowed = tmp_path / "project"
    (allowed / "src").mkdir(parents=True)
    private = saved(tmp_path, "private", "private.cu")
    (allowed / "link.cu").symlink_to(private)
    saved(allowed, "shallow", "k.cu")
    saved(allowed / "src", "deep", "k.cu")
    for name in (str(private), "../private.cu", "src/../../private.cu", "link.cu", "a\0b", "x" * 5000):
        assert find_source(name, [allowed]) is None
    assert find_source("C:\\work\\src\\k.cu", [allowed]) == "deep"


def test_source_names_are_short_and_distinct():
    names = short_names(["/home/a/x/k.cu", "/home/a/y/k.cu", "/usr/include/mma.h"])
    assert list(names.values()) == ["x/k.cu", "y/k.cu", "mma.h"]


@pytest.mark.parametrize("name", ["pair.ncu-rep", "pair.ncu-repz"])
def test_a_cut_report_never_passes_as_whole(name, tmp_path):
    report = recorded(name)
    for size in [*range(4, len(report), len(report) // 40), len(report) - 1]:
        with pytest.raises(DamageError):
            count_kernel_results(saved(tmp_path, report[:size]))
    with pytest.raises(InputError, match="cut short"):
        load([saved(tmp_path, report[:-1000])])


def test_a_garbled_result_is_refused(blocks, tmp_path):
    block = results(blocks)[1]
    block.entries = [b"\xff" * 100 + block.entries[0][100:]]
    with pytest.raises(InputError, match="not a whole Nsight Compute report"):
        load([saved(tmp_path, editing.report_of(blocks))])


def test_a_report_without_results(blocks, tmp_path):
    report = editing.report_of(block for block in blocks if not block.get(editing.RESULTS))
    with pytest.raises(InputError, match="holds no kernels"):
        load([saved(tmp_path, report)])


def test_launches_that_are_read_side_by_side_keep_their_order(blocks, tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one core reads alone")
    pair = read_launches(FOLDER / "pair.ncu-repz")
    first, second = results(blocks)
    many = [*blocks, second, second, first]
    report = read_launches(saved(tmp_path, editing.report_of(many), "five.ncu-rep"))
    assert report.launches == tuple(pair.launches[place] for place in (0, 1, 1, 1, 0))
    assert report.sources == pair.sources


def test_a_reader_that_starts_before_its_report_leaves_out_the_earlier_launches():
    whole = read_launches(FOLDER / "pair.ncu-repz", sass=False)
    with ReportReader.of_launches(sass=False, compressed=True) as reader:
        assert reader.launches(FOLDER / "pair.ncu-repz", lambda _: None, 1).launches == whole.launches[1:]


def test_a_reader_whose_report_never_comes_is_ended():
    with ReportReader.of_launches(sass=False) as reader:
        pass
    assert reader._end.result().timed_out and not reader._link.parent.exists()
