"""Counters are reused for unchanged variants, and every time is taken anew."""

import json
import re
import shutil
from dataclasses import replace

import pytest

from harness.compile.build import build
from harness.measure.reuse import reuse_for
from harness.measure.worker.protocol import Job, Probed, Task
from harness.model.conditions import CacheMode
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.store.runs import load_run
from harness.workload.loading import load_workload
from tests import replay

pytestmark = pytest.mark.slow

ALL = "1_naive 2_tiled 3_padded pytorch"
H100 = Probed(device_of(choose_gpu("h100", None)), "580", "0")


@pytest.fixture
def again(replayed):
    """Profiles a copy of transpose, and gives a function that does so again and tells what ncu was asked for."""
    with replayed("transpose") as here:
        shutil.copytree(replay.ROOT / "kernels/transpose", here.folder / "kernels/transpose")
        first = here.harness("profile", "kernels/transpose", "--json")

        def profile(*options):
            def count(folder, play):
                asked.extend(
                    entry["label"] for entry in json.loads((folder / "job.json").read_bytes())["entries"]
                )
                return play(f"ncu count {ALL}")

            asked = []
            here.tape.rewind()
            here.tape.commands.clear()
            here.tape.instead["ncu count"] = count
            outcome = here.harness("profile", "kernels/transpose", "--json", *options)
            assert any(replay.WORKER in each and each[0].endswith("nsys") for each in here.tape.commands)
            return outcome, asked

        profile.first, profile.file = first, here.folder / "kernels/transpose/3_padded.cu"
        yield profile


def test_only_python_steps_are_counted_again(again):
    outcome, asked = again()
    assert asked == ["pytorch"]
    assert outcome.data["kernels"] == again.first.data["kernels"]
    assert "The counters of 1_naive, 2_tiled, 3_padded are from an earlier run" in outcome.notes
    assert "earlier run" not in again.first.notes


def test_an_edited_kernel_is_counted_again(again):
    again.file.write_text(
        again.file.read_text(encoding="utf-8").replace("TILE + 1", "TILE + 3"), encoding="utf-8"
    )
    assert again()[1] == ["3_padded", "pytorch"]


def test_reused_counters_follow_lines_that_moved(again):
    tiled = again.file.with_name("2_tiled.cu")
    tiled.write_text("\n\n" + tiled.read_text(encoding="utf-8"), encoding="utf-8")
    outcome, asked = again()
    before, after = (
        each.kernels("2_tiled")[0]["findings"][0]["lines"][0]["line"] for each in (again.first, outcome)
    )
    assert (asked, after) == (["pytorch"], before + 2)


def test_recount_counts_all(again):
    outcome, asked = again("--recount")
    assert asked == ALL.split()
    assert "earlier run" not in outcome.notes


def test_another_gpu_tool_cache_mode_or_made_input_has_other_counters(tmp_path):
    built = build(load_workload(replay.ROOT / "kernels/reduce/workload.py", "odd"), H100.device, ["1_atomic"])
    assert any(callable(tensor.fill) for tensor in built.loaded.workload.tensors.values())
    job = Job(Task.TIME, inputs=str(tmp_path))

    def key(job=job, gpu=H100, ncu="2025.3.1"):
        return repr(reuse_for(built, job, gpu, ncu).keys["1_atomic"])

    (tmp_path / "input").write_bytes(b"1")
    keys = [key(), key(replace(job, cache=CacheMode.WARM)), key(ncu="2026.1.0")]
    keys += [key(gpu=replace(H100, identity="1")), key(gpu=replace(H100, driver="590"))]
    assert key() == keys[0]
    (tmp_path / "input").write_bytes(b"2")
    assert len({*keys, key()}) == 6


def test_sass_that_was_not_read_comes_from_the_compiler(replayed):
    def without_sass(folder, play):
        completed, file = play(), folder / "launches.json"
        file.write_text(
            re.sub(r'"sass": "[^"]*"', '"sass": ""', file.read_text(encoding="utf-8")), encoding="utf-8"
        )
        return completed

    with replayed("transpose") as here:
        here.tape.instead["read counters"] = without_sass
        here.harness("profile", "transpose")
    (folder,) = (here.folder / "profiles" / "runs").iterdir()
    *own, library = load_run(folder).kernels
    assert all(any("LDG" in row.sass for row in kernel.instructions) for kernel in own)
    assert not any(row.sass for row in library.instructions)
    assert [each[-1] for each in here.tape.commands if replay.REPORT_READER in each] == ["every-launch"]
