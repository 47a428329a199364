"""Replaces this GPU's shipped recordings that are named: `python -m tools.record NAME[@SIZE]...`."""

import shutil
import sys
from dataclasses import replace

from harness.cli.progress import showing_progress
from harness.errors import HarnessError
from harness.features.profile.profiling import measured, save
from harness.measure.machine import MachineOptions, open_machine
from harness.measure.measurement import Method
from harness.model.run import Origin, Part
from harness.store.runs import save_run
from harness.workload.finding import RECORDINGS, find_workload, recordings_from
from harness.workload.loading import load_workload


def main(names: list[str]) -> int:
    refused = []
    with showing_progress() as progress, open_machine(MachineOptions(), progress) as machine:
        if not (folder := recordings_from(machine.gpu.device.name)):
            sys.exit(f"The {machine.gpu.device.name} is not in the table of GPUs, so it has no folder.")
        for name in names:
            machine.expect_timing(2)
            progress(f"recording {name}")
            workload, _, size = name.partition("@")
            try:
                run = measured(machine, load_workload(find_workload(workload), size or None), (), Method())
            except HarnessError as error:
                refused.append(f"{name} was not recorded: {error}")
                continue
            # The tests of the diagnosis need the H100's counters. Another GPU's machine may deny them.
            counted = not run.missing and all(kernel.counters for kernel in run.kernels)
            partial = Part.ROOFS in run.missing or (folder == RECORDINGS and not counted)
            shared = run.provenance.conditions and run.provenance.conditions.shared_gpu
            if run.has_wrong_variant or partial or shared:
                why = run.problems or ("another process used the GPU" if shared else run.notes)
                refused.append(f"{name} was not recorded, and is in {save(run)}: {why}")
                continue
            shutil.rmtree(folder / name, ignore_errors=True)
            save_run(replace(run, origin=Origin.RECORDED), folder / name)
    print(*refused, sep="\n", file=sys.stderr)
    return bool(refused)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
