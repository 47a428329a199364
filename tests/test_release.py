"""What the first release offered is still there, and what it stored opens whole. Additions are allowed.

`project.tar.xz` is a project as that release left it, from the tapes' measurements. Never write it anew.
"""

import gzip
import importlib.metadata
import json
import lzma
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness.cli.output import show_sweep
from harness.compile.build import build
from harness.compile.compilers import nvrtc
from harness.compile.cubin import Cubin
from harness.compile.fingerprint import fingerprint
from harness.features.gate.baseline_file import load_baseline, load_baselines, save_baseline
from harness.features.gate.history_file import load_history
from harness.features.tune import checkpoint
from harness.features.tune.tuning import plans_of
from harness.features.tune.variant_search import VariantSearch
from harness.model.codec import encode
from harness.model.conditions import CacheMode
from harness.store.runs import load_run, save_run
from harness.workload.loading import load_workload
from tests import released
from tests.features.profile.test_sweep import gridded

SURFACE = released.surface()
BASELINES = Path("profiles", "baselines")
# What pip had installed when the project was written.
LIBRARIES = {"torch": "2.13.0+cpu", "triton": None}


@pytest.fixture
def project(no_gpu, fixtures):
    with tarfile.open(fixtures / "format-1" / "project.tar.xz") as archive:
        archive.extractall(no_gpu.folder, filter="data")
    return no_gpu


@pytest.fixture
def same_libraries(monkeypatch):
    installed = importlib.metadata.version
    monkeypatch.setattr(
        importlib.metadata, "version", lambda name: LIBRARIES[name] if name in LIBRARIES else installed(name)
    )


def read(path):
    data = Path(path).read_bytes()
    return json.loads(gzip.decompress(data) if str(path).endswith(".gz") else data)


def lost(old, new, path=""):
    """The places whose values `new` lacks or has changed."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in lost(old[key], new.get(key), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for pair in zip(old, new, strict=True) for each in lost(*pair, f"{path}[]")]
    return [] if old == new else [path]


def test_every_function_class_and_method_takes_what_it_took():
    now = released.callables()
    assert not SURFACE["python"].keys() - now.keys()
    assert not lost({name: each for name, each in SURFACE["python"].items() if each}, now)
    for name, before in SURFACE["python"].items():
        old, new = (
            [key for key, usage in (each or {}).items() if usage.startswith("positional")]
            for each in (before, now[name])
        )
        assert new[: len(old)] == old, name
        added = {key: usage for key, usage in (now[name] or {}).items() if key not in (before or {})}
        assert not [
            key for key, usage in added.items() if usage.endswith("required") and not usage.startswith("var_")
        ], name


def test_every_command_takes_what_it_took():
    now = released.commands()
    for name, parameters in SURFACE["commands"].items():
        for key, usage in parameters.items():
            assert set(usage) <= set(now[name].get(key, ())), (name, key)
        assert all("optional" in usage for key, usage in now[name].items() if key not in parameters), name


@pytest.mark.parametrize("output", released.JSON_COMMANDS)
def test_json_keeps_its_keys(project, fixtures, output):
    command = released.JSON_COMMANDS[output]
    if "timelines.sqlite" in command:
        Path(command[-1]).write_bytes(
            lzma.decompress((fixtures / "nsys" / "timelines.sqlite.xz").read_bytes())
        )
    assert not released.missing_keys(output, project.harness(*command, "--json").data)


@pytest.mark.parametrize(
    ("tape", "command"), [("transpose", ("profile", "transpose")), ("doctor", ("doctor",))]
)
def test_json_from_a_gpu_keeps_its_keys(replayed, tape, command):
    """Those of `tune` are held in its own tests, where its tape is played anyway."""
    with replayed(tape) as here:
        assert not released.missing_keys(command[0], here.harness(*command, "--json").data)


def test_json_of_a_sweep_keeps_its_keys(capsys):
    show_sweep([gridded(2**power) for power in (16, 18, 19, 22, 24)], as_json=True, html_path=None)
    assert not released.missing_keys("sweep", json.loads(capsys.readouterr().out))


def test_a_run_loses_nothing_on_a_round_trip(project):
    old = Path("profiles", "runs", "transpose")
    new = save_run(load_run(old), Path("copy"))
    for name in ("run.json", "instructions.json.gz"):
        assert not lost(read(old / name), read(new / name))
    with np.load(old / "trace.npz") as before, np.load(new / "trace.npz") as after:
        assert not lost(*({key: each[key].tolist() for key in each} for each in (before, after)))


def test_baselines_lose_nothing_on_a_round_trip(project):
    paths = sorted(BASELINES.glob("*/*/*.json"))
    assert len(paths) == 4
    for path in paths:
        copy = save_baseline(load_baseline(path), Path("copy"))
        assert copy.relative_to("copy") == path.relative_to(BASELINES)
        assert not lost(read(path), read(copy))


def test_a_history_opens_whole(project):
    path = Path("profiles", "history.jsonl")
    entries = [{"format": 1, **encode(entry)} for entry in load_history(path)]
    assert len(entries) == 2
    assert not lost(list(map(json.loads, path.read_bytes().splitlines())), entries)


def test_shards_merge_to_the_same_verdicts(project):
    merged = project.harness("merge", "profiles/shards", "--json")
    keys = ("name", "verdict", "passed", "ratio", "interval", "band", "base_ns", "head_ns")
    before, after = (
        [[*map(each.get, keys), each["causes"][:1]] for each in data["comparisons"]]
        for data in (read("merged.json"), merged.data)
    )
    assert (merged.status, len(after), after) == (1, 5, before)


def test_machine_code_has_the_digest_that_it_had(project):
    assert Cubin(Path("twice.cubin").read_bytes()).digest("_Z5twicePf") == "b623a43c66dc9f8e"


def test_unchanged_code_has_the_fingerprints_that_it_had(project, same_libraries):
    """From the stored machine code, since another NVRTC would compile other code."""
    checked = set()
    for baseline in load_baselines(BASELINES):
        loaded = load_workload(Path("kernels", baseline.workload, "workload.py").resolve())
        for variant in baseline.run.variants:
            kernels = [each for each in baseline.run.kernels if each.variant == variant.name and each.code]
            # Equal launches are stored as one.
            if variant.fingerprint and len(kernels) == len(loaded.workload.variants[variant.name].launches):
                assert fingerprint(loaded, variant.name, kernels) == variant.fingerprint, variant.name
                checked.add(variant.name)
    assert checked >= {
        "struct",
        "tma",
        "cooperative",
        "cluster",
        "triton",
        "pytorch",
        "zeroed",
        "carved",
        "held",
    }


def test_a_baseline_of_unchanged_code_compares_as_unchanged(project, same_libraries):
    outcome = project.harness("check", "fills", "--static", "--json")
    assert (outcome.status, [each["verdict"] for each in outcome.data["comparisons"]]) == (0, ["same"] * 2)
    if nvrtc.version() == read("search.json")["nvrtc"]:
        assert all("identical" in each["reason"] for each in outcome.data["comparisons"])


def test_an_unfinished_search_resumes_with_all_its_trials(project, monkeypatch):
    then, name = read("search.json"), "few_warps"
    # The path is part of the file's name, and only a relative one is the same everywhere.
    loaded = replace(
        load_workload(Path("tunable", "workload.py").resolve()), file=Path("tunable", "workload.py")
    )
    built = build(
        load_workload(loaded.file.resolve()), load_run(Path("profiles/runs/transpose")).device, [name]
    )
    incumbent = replace(built.variants[0], fingerprint=then["fingerprint"])
    search = VariantSearch(
        plans_of(built.loaded, [name], None)[name], build=replace(built, loaded=loaded, variants=(incumbent,))
    )
    monkeypatch.setattr(nvrtc, "version", lambda: then["nvrtc"])
    monkeypatch.setattr(checkpoint, "VERSION", then["version"])
    folder = Path("profiles", "runs", ".tune")
    stored = read(path := (folder / then["file"]).rename(folder / then["file_for_a_relative_path"]))
    resumed = checkpoint.Checkpoint(search, CacheMode.COLD, then["driver"])
    assert (resumed.resume(), search.resumed, search.untried) == ((), 5, 0)
    path.unlink()
    resumed.save()
    assert not lost(stored, read(path))
