"""A recording stands for a source's code, whatever has become of its comments."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from harness.compile.build import build
from harness.features.profile.fallback import mismatch, without_gpu
from harness.model.conditions import CacheMode
from harness.model.device import Device
from harness.model.hardware.gpus import device_of, gpu_named
from harness.model.run import Origin, Provenance, Run
from harness.store.runs import load_run
from harness.workload.finding import bundled_workloads, recording_of
from harness.workload.loading import load_workload

EMPTY = Run(Origin.RECORDED, Device(), provenance=Provenance(cache=CacheMode.COLD))


@pytest.mark.parametrize(
    ("name", "then", "now", "same"),
    [
        ("k.cu", "int a;  // old\n", "/* new\n */\nint  a ;\r\n", True),
        ("k.cu", "f(/* rows */ 3);", "f(3);", True),
        ("k.cu", "#define N 4  // old\nint a;", "#define N /* new */ 4\r\nint a;", True),
        ("k.cu", "int a = 1;", "int a = 2;", False),
        ("k.cu", "int a;", "// int a;", False),
        ("k.cu", "// old\nint a;", "// new \\\nint a;", False),
        ("k.cu", 'asm("a // b");', 'asm("a // c");', False),
        ("k.cu", "a && b", "a & &b", False),
        ("k.cu", "#pragma unroll 4", "#pragma unroll 8", False),
        ("k.cu", "#define F(x) x", "#define F (x) x", False),
        ("k.cu", "#if A\nf() {\n#else\ng(1) {\n#endif\n}", "#if A\nf() {\n#else\ng(2) {\n#endif\n}", False),
        (
            "workload.py",
            '"Old."\ndef f():\n    return 1  # old',
            'def f():\n    "New."\n    return (1)',
            True,
        ),
        ("workload.py", "def f():\n    return 'a'", "def f():\n    return 'b'", False),
        ("workload.py", "def f(:", "def f(): pass", False),
    ],
)
def test_only_code_must_match(name, then, now, same):
    built = SimpleNamespace(sources={name: now}, device=EMPTY.device)
    assert (mismatch(replace(EMPTY, sources={name: then}), built, CacheMode.COLD) is None) == same


def test_after_new_comments_the_lines_are_those_of_the_recorded_source(tmp_path):
    folder = shutil.copytree(bundled_workloads()["transpose"].parent, tmp_path / "transpose")
    for name, comment in (("2_tiled.cu", "// One.\n// Two.\n"), ("workload.py", "# One.\n")):
        (folder / name).write_bytes(comment.encode() + (folder / name).read_bytes())
    built = build(load_workload(folder / "workload.py"), device_of(gpu_named("h100")), ["2_tiled"])
    run = without_gpu(built, CacheMode.COLD, "there is none")
    recorded = load_run(recording_of("transpose")).with_variants(["2_tiled"])
    assert (run.origin, run.sources, run.kernels) == (Origin.RECORDED, recorded.sources, recorded.kernels)
    assert "changed since in workload.py, 2_tiled.cu: line numbers are those of the recorded" in run.notes[0]
