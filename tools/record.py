"""Replaces the shipped recordings that are named: `python -m tools.record NAME[@SIZE]...`."""

import shutil
import sys
from dataclasses import replace

from harness.cli.progress import showing_progress
from harness.errors import HarnessError
from harness.features.profile.profiling import measured, save
from harness.measure.machine import MachineOptions, open_machine
from harness.measure.measurement import Method
from harness.model.hardware.gpus import DEFAULT_GPU, find_gpu, gpu_named
from harness.model.run import Origin
from harness.store.runs import save_run
from harness.workload.finding import RECORDINGS, find_workload
from harness.workload.loading import load_workload


def main(names: list[str]) -> int:
    refused = []
    with showing_progress() as progress, open_machine(MachineOptions(), progress) as machine:
        if find_gpu(machine.gpu.device.name) != gpu_named(DEFAULT_GPU):
            sys.exit(f"The recordings are from an H100 SXM, and this is an {machine.gpu.device.name}.")
        for name in names:
            machine.expect_timing(2)
            progress(f"recording {name}")
            workload, _, size = name.partition("@")
            try:
                run = measured(machine, load_workload(find_workload(workload), size or None), (), Method())
            except HarnessError as error:
                refused.append(f"{name} was not recorded: {error}")
                continue
            uncounted = run.missing or not all(kernel.counters for kernel in run.kernels)
            shared = run.provenance.conditions and run.provenance.conditions.shared_gpu
            if run.has_wrong_variant or uncounted or shared:
                why = run.problems or ("another process used the GPU" if shared else run.notes)
                refused.append(f"{name} was not recorded, and is in {save(run)}: {why}")
                continue
            shutil.rmtree(RECORDINGS / name, ignore_errors=True)
            save_run(replace(run, origin=Origin.RECORDED), RECORDINGS / name)
    print(*refused, sep="\n", file=sys.stderr)
    return bool(refused)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
