"""`harness watch`, driven as an editor would: by saving a file, and reading what it prints."""

import contextlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pynvml

from benchmarks.speed.by_hand import HERE, ByHand
from benchmarks.speed.commands import ROOT, Row
from benchmarks.speed.profiling import accuracy_row
from harness.model.device import Device
from harness.system import process

VARIANT, SAVES, TIMED_SAVES = "3_padded", 200, 7
PLACE = "__syncthreads();"
# By the number of the save: what goes in after PLACE, and the answer that is then right.
MISHAPS = {
    5: ("*(volatile int*)8 = 1;", "failed"),
    10: ("no_such_function();", "error"),
    15: ("if (blockIdx.x == 1 && blockIdx.y == 2) return;", "wrong"),
    # Twice the --timeout below. It ends by itself.
    20: ("if (blockIdx.x + blockIdx.y == 0) for (int i = 0; i < 4000; ++i) __nanosleep(1000000);", "failed"),
}
QUICK_CODES = 3
SAVES_BETWEEN_LOOKS = 5  # at a mishap and just after it, when there is a new worker
SETTLED_SAVES = 25  # memory is compared from here on, after the last restart
FLAT_BYTES = 50e6  # a leak of one buffer, or of one trace, in each save would be far more


class Watched:
    def __init__(self, folder: Path, workload: Path, *options: str) -> None:
        environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
        arguments = [
            *process.python_module("harness"),
            "watch",
            str(workload),
            "--json",
            "--require-gpu",
            *options,
        ]
        self.child = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=subprocess.PIPE)

    def answers(self) -> list[tuple[float, Any]]:
        """Those of one attempt, with the moment of each."""
        found = []
        while not found or not found[-1][1]["final"]:
            if not (line := self.child.stdout.readline()):
                sys.exit(f"`harness watch` ended with status {self.child.wait()}.")
            found.append((time.perf_counter(), json.loads(line)))
        return found

    def family(self) -> set[int]:
        parents = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
        found = [self.child.pid]
        for pid in found:
            found += [child for child, parent in parents.items() if parent == pid]
        return set(found)

    def memory_bytes(self) -> tuple[int, int]:
        """On the host and on the GPU."""
        family, pages = self.family(), 0
        for pid in family:
            with contextlib.suppress(OSError):
                pages += int(Path(f"/proc/{pid}/statm").read_bytes().split()[1])
        pynvml.nvmlInit()
        users = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
        # In a container the driver knows other ids than ours.
        ours = [each for each in users if each.pid in family] or users
        return pages * os.sysconf("SC_PAGESIZE"), sum(each.usedGpuMemory or 0 for each in ours)

    def close(self) -> None:
        self.child.send_signal(signal.SIGTERM)
        self.child.communicate()


class Edited(Watched):
    def __init__(self, folder: Path, *options: str) -> None:
        workload = shutil.copytree(ROOT / "kernels" / "transpose", folder / "transpose", dirs_exist_ok=True)
        self._file = workload / f"{VARIANT}.cu"
        self._text = self._file.read_text(encoding="utf-8")
        super().__init__(folder, workload, f"--variant={VARIANT}", *options)
        self.answers()

    def save(self, line: str = "", code: int | None = None) -> list[tuple[float, Any]]:
        """Gives the seconds to each answer. Without a `code`, its machine code was never compiled before."""
        novel = f"if (rows == {-1 - (time.time_ns() % 10**9 if code is None else code)}) return;"
        started = time.perf_counter()
        self._file.write_text(self._text.replace(PLACE, f"{PLACE} {novel} {line}"), encoding="utf-8")
        return [(moment - started, answer) for moment, answer in self.answers()]


def save_to_time(folder: Path, device: Device, repeats: int) -> Iterator[Row]:
    yield _seconds_row("a verified time", 0.5, [timed[0] for timed, _ in _saved(folder, "--no-counters")])


def save_to_diagnosis(folder: Path, device: Device, repeats: int) -> Iterator[Row]:
    saved = _saved(folder)
    assert all(final["variants"][0]["diagnosed"] for _, (_, final) in saved), saved[-1]
    yield _seconds_row("a verified time", 0.5, [timed[0] for timed, _ in saved])
    yield _seconds_row("the diagnosis", 1.5, [final[0] for _, final in saved])
    # Its own counting worker must not pass for a stranger.
    assert not any(answer["disturbance"] for each in saved for _, answer in each), saved[-1]


def _saved(folder: Path, *options: str) -> list[list[tuple[float, Any]]]:
    with contextlib.closing(Edited(folder, *options)) as watched:
        saved = []
        for _ in range(TIMED_SAVES):
            time.sleep(0.1)  # the page is written after an answer
            saved.append(watched.save())
    assert all(
        answer["ok"] and answer["variants"][0]["clock"] == "cupti" for each in saved for _, answer in each
    ), saved
    return saved


def _seconds_row(what: str, target: float, seconds: list[float]) -> Row:
    median = statistics.median(seconds)
    measured = f"{median:.2f} s; from {min(seconds):.2f} to {max(seconds):.2f} s"
    return Row(f"From a save to {what}", f"{target} s", measured, median <= target)


def accuracy(folder: Path, device: Device, repeats: int) -> Iterator[Row]:
    _, before = ByHand(folder, device, HERE / "lengths").traced()
    with contextlib.closing(Watched(folder, HERE / "lengths", "--no-counters")) as watched:
        variants = watched.answers()[-1][1]["variants"]
    _, after = ByHand(folder, device, HERE / "lengths").traced()
    print(before, after, sep="\n", file=sys.stderr)
    assert {each["clock"] for each in variants} == {"cupti"}, variants
    yield accuracy_row(
        "Resident times", {each["name"]: each["median_ns"] for each in variants}, before, after
    )


def saves(folder: Path, device: Device, repeats: int, *, quick: bool = False) -> Iterator[Row]:
    """A `quick` run has no counters, and finds its cubins and their SASS in the cache."""
    right, memory, family = 0, [], set[int]()
    with contextlib.closing(
        Edited(folder, "--size=rows=2048,columns=2048", "--timeout=2", *["--no-counters"] * quick)
    ) as watched:
        for number in range(1, SAVES + 1):
            line, expected = MISHAPS.get(number, ("", "correct"))
            seconds, answer = watched.save(line, number % QUICK_CODES if quick else None)[-1]
            said = "error" if answer["error"] else answer["variants"][0]["status"]
            whole = said != "correct" or quick or answer["variants"][0]["diagnosed"]
            right += said == expected and whole
            if number % SAVES_BETWEEN_LOOKS in (0, 1):
                family |= watched.family()
                memory += [watched.memory_bytes()] * (number >= SETTLED_SAVES)
            print(
                number,
                said,
                f"{seconds:.2f} s",
                *memory[-1:],
                *[answer] * (said != expected),
                file=sys.stderr,
            )
    left = sum(Path(f"/proc/{pid}").exists() for pid in family)
    # Medians, since the counting worker is replaced now and then.
    third = len(memory) // 3
    host, gpu = (
        statistics.median(each[-third:]) - statistics.median(each[:third])
        for each in zip(*memory, strict=True)
    )
    yield Row(
        f"{SAVES} saves, with a fault, a hang, a compile error and a wrong result",
        "right answers, flat memory, no process left",
        f"{right} right; {host / 1e6:+.0f} MB on the host and {gpu / 1e6:+.0f} MB on the GPU; {left} left",
        right == SAVES and max(host, gpu) < FLAT_BYTES and not left,
    )
