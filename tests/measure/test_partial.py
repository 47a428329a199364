"""Failures that a working machine cannot show: a real tape, with one step given NVIDIA's own error text."""

import errno
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness.store import runs
from harness.system import tool_failures as failures
from harness.system.process import Completed
from tests.scenes import SECRET

CONNECTED = f"==PROF== Connected to process 4711 (/home/alice/bin/python)\nusing {SECRET} at 10.1.2.3\n"
LAST = "==ERROR== The application returned an error code (9).\n"
DRIVER = "==ERROR== An error was reported by the driver\n"
NO_PERMISSION = (
    "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission to access NVIDIA GPU Performance Counters "
    "on the target device 0.\n"
)
TIMED = "nsys time 1_naive 2_tiled 3_padded pytorch"


@pytest.fixture
def here(replayed):
    with replayed("transpose") as opened:
        yield opened


def says(text):
    return lambda folder, play: Completed(1, CONNECTED + text + LAST, "")


def profile(here, *options):
    return here.harness("profile", "transpose", "--json", *options)


def assert_timed_without_counters(outcome):
    assert (outcome.status, outcome.data["missing"]) == (0, ["counters"])
    assert "achieved occupancy, memory traffic" in outcome.notes
    (kernel,) = outcome.kernels("3_padded")
    assert outcome.variants["3_padded"]["roof_fraction"] > 0.85
    assert (kernel["shared_bytes"], kernel["flops"]) == (32 * 33 * 4, None)


@pytest.mark.parametrize(
    ("text", "remedy", "other"),
    [
        (NO_PERMISSION, "--cap-add SYS_ADMIN", "dcgmi"),
        (
            DRIVER + "==ERROR== Profiling failed because a driver resource was unavailable.\n",
            "dcgmi profile --pause",
            "SYS_ADMIN",
        ),
        ("==ERROR== Profiling is not supported on device 0.\n", "newer Nsight Compute", "SYS_ADMIN"),
        ("==ERROR== Cuda driver is not compatible with Nsight Compute.\n", "with this driver", "dcgmi"),
    ],
)
def test_where_ncu_cannot_count_the_rest_stands(here, text, remedy, other):
    here.tape.instead["ncu count"] = says(text)
    outcome = profile(here)
    assert_timed_without_counters(outcome)
    assert remedy in outcome.notes and other not in outcome.notes
    assert text in outcome.log(outcome.notes)
    for file, data in outcome.stored().items():
        assert not [
            word for word in (SECRET, "alice", "10.1.2.3", "process 4711") if word.encode() in data
        ], file


def test_without_ncu(here):
    here.uninstall("ncu")
    outcome = profile(here)
    assert_timed_without_counters(outcome)
    assert "(ncu) was not found" in outcome.notes


def test_a_report_that_cannot_be_read_costs_the_counters_alone(here):
    here.tape.instead["read counters"] = lambda folder, play: Completed(-11, "", "")
    assert_timed_without_counters(profile(here))


def test_a_mistake_in_the_ncu_option_shows_before_any_timing(here):
    assert profile(here, "--ncu", "gone").status == 2
    assert len(here.tape.commands) == 1


def test_the_lock_and_its_owner_are_named_and_it_stays(here, tmp_path):
    lock = tmp_path / "nsight-compute-lock"
    lock.touch()
    here.patch.setattr(failures.tempfile, "tempdir", str(tmp_path))
    here.tape.instead["ncu count"] = says("==ERROR== InterprocessLockFailed\n")
    outcome = profile(here)
    assert f"{lock} belongs to {lock.owner()}." in outcome.stderr
    assert f"$TMPDIR/nsight-compute-lock belongs to user id {os.getuid()}" in outcome.notes
    assert lock.exists()


def without_values(unwanted):
    def answer(folder, play):
        completed, file = play(), folder / "launches.json"
        report = json.loads(file.read_bytes())
        for launch in report["launches"]:
            launch["values"] = {
                key: value for key, value in launch["values"].items() if not unwanted(launch, key)
            }
        file.write_text(json.dumps(report), encoding="utf-8")
        return completed

    return answer


def test_a_failed_launch_in_a_report_that_was_written_anyway(here):
    here.tape.instead["ncu count"] = lambda folder, play: Completed(
        9, play().stdout, "==ERROR== LaunchFailed\n" + LAST
    )
    here.tape.instead["read counters"] = without_values(
        lambda launch, key: "variant:2_tiled" in launch["ranges"] and "time_duration" in key
    )
    outcome = profile(here)
    assert outcome.data["missing"] == ["counters"]
    assert (
        "No counters for transpose_tiled of 2_tiled. A kernel failed under ncu (LaunchFailed)"
        in outcome.notes
    )
    assert [outcome.kernels(name)[0]["bound"] for name in ("2_tiled", "3_padded")] == ["unknown", "dram"]


def test_metrics_without_a_value_are_named_and_stay_unknown(here):
    here.tape.instead["read counters"] = without_values(lambda launch, key: "dram" in key)
    outcome = profile(here)
    assert "no value on this GPU for" in outcome.notes and "dram_read_bytes" in outcome.notes
    assert outcome.kernels("3_padded")[0]["metrics"]["dram_throughput"] is None


def no_gpu_rows(folder, play):
    completed = play()
    with closing(sqlite3.connect(folder / "trace.sqlite")) as trace:
        trace.executescript(
            "DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL; DROP TABLE IF EXISTS CUPTI_ACTIVITY_KIND_MEMCPY"
        )
    return completed


@pytest.mark.parametrize(
    ("nsys", "task", "words"),
    [
        ({"nsys time": no_gpu_rows}, "untraced", ("lacks the GPU's work", "Full log")),
        ({"nsys time": says("")}, "time", ("before it had finished. nsys failed", "Full log")),
        ({"nsys": says("")}, "time", ("does not answer as Nsight Systems does",)),
        ({"nsys --version": says("")}, "time", ("does not answer as Nsight Systems does",)),
    ],
)
def test_where_nsys_yields_nothing_a_worker_is_asked_for_event_times(here, nsys, task, words):
    def worker(folder, play):
        # The host's samples stand in for the events', so their values are not asserted.
        here.tape.rewind()
        completed, file = play(TIMED), folder / "events.jsonl"
        text = file.read_text(encoding="utf-8").replace(', "event_samples_ns": {}', "")
        file.write_text(
            text.replace('"host_samples_ns"', '"host_samples_ns": {}, "event_samples_ns"'), encoding="utf-8"
        )
        return completed

    here.tape.instead |= {**nsys, f"worker {task} with events": worker}
    here.tape.instead["ncu count"] = lambda folder, play: play(TIMED.replace("nsys time", "ncu count"))
    # Only a trace shows PyTorch's kernels, so the reader is asked for less than the tape has.
    here.tape.instead["read counters"] = lambda folder, play: play("read counters")
    outcome = profile(here)
    assert (outcome.status, outcome.data["missing"]) == (0, ["trace"])
    assert [each for each in words if each not in outcome.notes] == []
    assert {(each["correct"], each["duration_ns"]["clock"]) for each in outcome.variants.values()} == {
        (True, "events")
    }
    assert outcome.kernels("2_tiled")[0]["findings"][0]["cause"] == "bank-conflicts"


def test_roofs_that_cannot_be_measured_do_not_cost_the_run(here):
    here.tape.instead["worker roofs"] = lambda folder, play: Completed(-9, "", "")
    outcome = profile(here, "--remeasure-roofs")
    assert (outcome.status, outcome.data["missing"]) == (0, ["roofs"])
    assert "data sheet's. The worker was killed" in outcome.notes
    assert outcome.variants["3_padded"]["duration_ns"]["median"]


def test_a_run_that_cannot_be_saved_is_still_shown(here):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    here.patch.setattr(runs, "save_trace", full)
    outcome = profile(here)
    assert (outcome.status, outcome.variants["3_padded"]["correct"]) == (3, True)
    assert "No space left on device" in outcome.stderr
    assert not list(Path("profiles/runs").iterdir())


def test_raw_files_are_kept_on_request_apart_and_private(here):
    assert profile(here, "--keep-raw", "reports/raw").status == 2
    outcome = profile(here, "--keep-raw", "raw")
    (folder,) = Path("raw").iterdir()
    modes = {file.suffix: file.stat().st_mode & 0o777 for file in folder.glob("[!.]*")}
    assert (folder.stat().st_mode & 0o777, modes) == (0o700, {".sqlite": 0o600, ".ncu-rep": 0o600})
    assert f"warning: Raw Nsight files are in {folder}. They hold your environment" in outcome.stderr
    assert not [file for file in outcome.stored() if file.suffix in modes]


def test_the_device_option_reaches_every_worker(here):
    ordinals = []

    def noting(folder, play):
        ordinals.append(json.loads((folder / "job.json").read_bytes())["ordinal"])
        return play()

    here.tape.excused = ("ordinal",)
    here.tape.instead = dict.fromkeys(("worker", "nsys time", "ncu count"), noting)
    profile(here, "--device", "3")
    assert ordinals == [3, 3, 3]
