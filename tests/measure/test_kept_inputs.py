"""Without a reference, a session holds the first variant's edits to its first correct attempt."""

import shutil
from dataclasses import replace
from pathlib import Path

from harness.compile.build import build
from harness.compile.unit import compile_unit
from harness.measure.measurement import entry_of
from harness.measure.resident.inputs import KeptInputs
from harness.measure.worker.protocol import Job, Task
from harness.measure.worker.stand_in import stand_in_entry
from harness.model.hardware.gpus import device_of, gpu_named
from harness.workload.loading import load_workload
from tests.features.watch.test_watch import edit
from tests.replay import ROOT


def test_the_first_correct_code_stands_in_until_the_python_changes(tmp_path):
    project, kept = (
        shutil.copytree(ROOT / "kernels" / "transpose", tmp_path / "mine"),
        KeptInputs(tmp_path / "in"),
    )
    edit(project / "workload.py", "lambda x: x.T,", "None,")

    def attempt(correct):
        """Its own cubin, that of the reference, and whether a note tells them apart."""
        loaded = load_workload(project / "workload.py")
        built = build(
            loaded, device_of(gpu_named("h100")), ["1_naive"], lambda unit: compile_unit(unit, listed=False)
        )
        entry = entry_of(built, "1_naive", "1_naive", tmp_path, ())
        job, run = Job(Task.TIME, inputs=str(kept.folder_for(built)), entries=(entry,)), built.static_run()
        cubins = [Path(each.launches[0].cubin).read_bytes() for each in (entry, stand_in_entry(job, loaded))]
        noted = bool(kept.notes(built))
        kept.keep_stand_in(built, replace(run, variants=(replace(run.variants[0], correct=correct),)))
        edit(project / "1_naive.cu", "] = ", "] = 1 + ")
        return *cubins, noted

    wrong, first, second = attempt(False), attempt(True), attempt(True)
    edit(project / "workload.py", "flops=0", "flops=1")
    third = attempt(True)
    assert [each[1:] for each in (wrong, first, third)] == [
        (each[0], False) for each in (wrong, first, third)
    ]
    assert second[1:] == (first[0], True) and second[0] != first[0]
