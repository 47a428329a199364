"""`make bench`: prints a table of targets and figures, and exits 1 where one is missed. It needs the GPU to itself."""

import argparse
import functools
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import profiling, tuning, watching
from harness.errors import HarnessError
from harness.measure.machine import MachineOptions, open_machine
from harness.store.cache import cache_folder

PARTS = {
    "speed": profiling.speed,
    "accuracy": profiling.accuracy,
    "cold": profiling.cold,
    "save-to-time": watching.save_to_time,
    "save-to-diagnosis": watching.save_to_diagnosis,
    "resident-accuracy": watching.accuracy,
    "saves": watching.saves,
    "quick-saves": functools.partial(watching.saves, quick=True),
    "search": tuning.search,
    "fixes": tuning.fixes,
    "start": profiling.start,
}
REPEATED = ("cold", "save-to-time", "quick-saves")  # rows of other parts, to run alone


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="repeatable")
    parser.add_argument("--repeats", type=int, default=3, help="of `speed`, whose figures are medians")
    given = parser.parse_args()
    with open_machine(MachineOptions(), lambda _: None) as machine:
        machine.roofs()
    missed = False
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (cache := folder / "cache" / "kernel-harness").mkdir(parents=True)
        for roofs in cache_folder().glob("roofs-*.json"):
            (cache / roofs.name).write_bytes(roofs.read_bytes())
        print(
            f"{machine.gpu.device.name}, driver {machine.gpu.driver}, {len(os.sched_getaffinity(0))} cores\n"
        )
        print("| Job | Target | Measured |\n|---|---|---|", flush=True)
        for part in given.only or [name for name in PARTS if name not in REPEATED]:
            for row in PARTS[part](folder, machine.gpu.device, given.repeats):
                missed |= row.met is False
                print(
                    f"| {row.job} | {row.target} | {'Missed. ' * (row.met is False)}{row.measured} |",
                    flush=True,
                )
    return missed


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(str(error))
