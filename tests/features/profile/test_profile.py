"""`harness profile` on a GPU. Assertions on times hold what the harness reports, on an H100."""

import sys

import pytest

import harness
from harness.importers.ncu.metrics import METRICS
from harness.model.device import Level, Precision
from harness.model.hardware.gpus import data_sheet_bandwidth, data_sheet_compute
from harness.model.timing import Clock
from harness.model.verdict import FaultKind
from harness.store.runs import load_run
from tests.scenes import SECRET

QUICK = ("--interval", "10", "--json")


def saved(outcome):
    (folder,) = (outcome.folder / "profiles" / "runs").iterdir()
    return load_run(folder)


def by_name(run):
    return {variant.name: variant for variant in run.variants}


@pytest.fixture(scope="module")
def transpose(scene):
    with scene("transpose") as here:
        return here.harness("profile", "transpose", "--json"), here.tape.commands


@pytest.fixture(scope="module")
def features(scene):
    with scene("features") as here:
        here.copy("features")
        return here.harness("profile", "features", *QUICK)


@pytest.fixture(scope="module")
def faults(scene):
    with scene("faults") as here:
        here.copy("faults")
        return here.harness("profile", "faults", "--timeout", "2", "--no-counters", *QUICK)


def test_roofs_reach_the_known_figures_and_stay_under_the_data_sheet(scene):
    roofs, device = scene.roofs, scene.device
    reached = {(roof.level, roof.method): roof.bytes_per_second for roof in roofs.bandwidth}
    reached |= {(roof.precision, roof.method): roof.flops_per_second for roof in roofs.compute}
    assert reached[Level.DRAM, "read"] < reached[Level.L2, "read"] < reached[Level.L1, "read"]
    if "H100 80GB HBM3" in device.name:
        assert reached[Level.DRAM, "copy"] >= 0.95 * 3.02e12
        assert reached[Level.DRAM, "read"] >= 0.95 * 3.06e12
        assert reached[Precision.FP32, "fma"] >= 0.95 * 51.7e12
        assert reached[Precision.TENSOR_FP16, "cublas"] >= 0.95 * 685e12
    for roof in roofs.compute:
        sheet = {
            each.precision: each.flops_per_second for each in data_sheet_compute(device, roof.sm_clock_hz)
        }
        least = 0.98 if roof.method == "wgmma" else 0.6
        assert least * sheet[roof.precision] < roof.flops_per_second <= sheet[roof.precision], roof
    for roof in roofs.bandwidth:
        sheet = {each.level: each.bytes_per_second for each in data_sheet_bandwidth(device, roof.sm_clock_hz)}
        assert roof.level is Level.L2 or roof.bytes_per_second <= sheet[roof.level], roof


def test_transpose_is_verified_timed_and_bounded(transpose):
    outcome, _ = transpose
    assert (outcome.status, outcome.data["origin"]) == (0, "measured")
    variants = outcome.variants
    assert [(name, each["correct"], each["library"]) for name, each in variants.items()] == [
        ("1_naive", True, False),
        ("2_tiled", True, False),
        ("3_padded", True, False),
        ("pytorch", True, True),
    ]
    shares = [variants[name]["roof_fraction"] for name in ("1_naive", "2_tiled", "3_padded")]
    assert shares == sorted(shares)
    assert 0.85 < shares[-1] <= 1
    assert [outcome.kernels(name)[0]["bound"] for name in ("2_tiled", "3_padded")] == ["l1", "dram"]
    assert "3_padded" in (outcome.folder / "reports" / "transpose.html").read_text(encoding="utf-8")


def test_one_nsys_and_one_ncu_process_serve_all_variants_and_leave_the_clocks(transpose):
    _, commands = transpose
    profilers = [
        command for command in commands if "harness.measure.worker.main" in command and command[1] != "-P"
    ]
    assert [command[0].rpartition("/")[2] for command in profilers] == ["nsys", "ncu"]
    assert "--clock-control none --cache-control=all" in " ".join(profilers[1])


def test_the_run_keeps_samples_counters_sass_and_source(transpose):
    run = saved(transpose[0])
    for variant in run.variants:
        low, high = variant.timing.interval_ns
        assert variant.timing.clock is Clock.NSYS
        assert len(variant.timing.samples_ns) >= 40
        assert (high - low) / 2 <= run.provenance.target_interval * variant.timing.median_ns
    assert run.provenance.conditions.sm_clock_hz
    assert run.provenance.conditions.throttle_reasons is not None
    assert {"driver", "nvrtc", "nsys", "ncu", "torch"} <= set(run.provenance.versions)
    naive, tiled, padded, _ = (kernel.counters for kernel in run.kernels)
    assert naive.global_store_sectors / naive.global_store_requests == 32
    assert tiled.global_store_sectors / tiled.global_store_requests == 4
    assert tiled.shared_load_conflicts > 20 * padded.shared_load_conflicts
    collected = [field for field, metric in METRICS.items() if metric.collected]
    assert {field for field in collected if getattr(tiled, field) is None} <= {"branch_efficiency"}
    worst = max(run.kernels[1].instructions, key=lambda row: row.shared_wavefronts)
    assert ("LDS" in worst.sass, worst.line.file) == (True, "2_tiled.cu")
    assert any(row.stall_samples for row in run.kernels[1].instructions)
    assert "tile[lane][i]" in run.sources["2_tiled.cu"]


@pytest.mark.slow
def test_nothing_of_the_machine_is_stored(transpose, features):
    for outcome in (transpose[0], features):
        assert len(outcome.stored()) >= 3
        for file, data in outcome.stored().items():
            assert not [
                text
                for text in (SECRET, str(outcome.folder.parent), sys.prefix, "/tmp/")
                if text.encode() in data
            ], file


@pytest.mark.slow
def test_every_kind_of_variant_is_correct_and_counted(features):
    assert features.status == 0, features.stderr
    run = saved(features)
    variants = by_name(run)
    assert variants.pop("future").skipped == "needs sm_100a"
    assert {name: (each.correct, each.failure) for name, each in variants.items()} == dict.fromkeys(
        variants, (True, None)
    )
    assert {kernel.variant for kernel in run.kernels} == set(variants)
    assert [kernel.variant for kernel in run.kernels if not (kernel.counters and kernel.timing)] == []
    kernels = {kernel.variant: kernel for kernel in run.kernels}
    assert kernels["tma"].counters.tma_load_bytes >= 512 * 256 * 4
    assert kernels["cooperative"].shape.grid == (run.device.sm_count, 1, 1)
    assert kernels["triton"].name == "scale_rows"


@pytest.mark.slow
def test_one_function_under_two_defines_is_two_kernels(features):
    run = saved(features)
    first, second = (kernel for kernel in run.kernels if kernel.variant == "defines")
    assert first.code.digest != second.code.digest
    assert (first.counters.flops[Precision.FP32], second.counters.flops[Precision.FP32]) == (0, 512 * 256)
    assert any("defines" in note and "different caches" in note for note in run.notes)


@pytest.mark.slow
def test_a_launch_bound_variant_is_timed_again_without_a_profiler(features):
    run = saved(features)
    many, template = by_name(run)["many"], by_name(run)["template"]
    assert (many.launch_bound, template.launch_bound) == (True, False)
    assert many.kernel_timing.median_ns < many.timing.median_ns
    assert many.untraced_timing.clock is Clock.HOST
    assert [kernel.launches for kernel in run.kernels if kernel.variant == "many"] == [32, 1]
    untraced = template.untraced_timing.median_ns / many.untraced_timing.median_ns
    assert features.variants["many"]["speedup"] == pytest.approx(untraced, rel=1e-3)


@pytest.fixture(scope="module")
def types(scene):
    with scene("types") as here:
        here.copy("types")
        return here, harness.profile("types", cache="warm", interval_percent=10)


def test_ncu_is_not_asked_for_what_the_code_cannot_do(types, transpose):
    def asked(commands):
        return next(word for command in commands for word in command if word.startswith("--metrics="))

    here, result = types
    (tma,) = METRICS["tma_load_bytes"].names
    assert tma not in asked(here.tape.commands)
    assert {kernel.counters.tma_load_bytes for kernel in result.run.kernels} == {0}
    assert not [note for note in result.run.notes if "no value" in note]
    assert tma in asked(transpose[1])  # PyTorch may launch anything


def test_every_element_type_from_python(types):
    here, result = types
    assert result.ok, result.run.variants
    assert result.to_frame().set_index("name").loc["convert", "correct"]
    assert load_run(here.folder / result.folder).provenance.cache == "warm"
    assert any("warm L2" in note for note in result.run.notes)
    assert "convert" in repr(result)
    assert result._repr_html_().startswith("<iframe")


@pytest.mark.parametrize(
    ("name", "kind", "tensor", "index"),
    [
        ("nan_at_5", FaultKind.NAN, "y", 5),
        ("zero_at_6", FaultKind.ZERO, "y", 6),
        ("skip_7", FaultKind.UNWRITTEN, "y", 7),
        ("past_end", FaultKind.OUT_OF_BOUNDS, "y", 100),
        ("change_input_9", FaultKind.CHANGED_INPUT, "x", 9),
        ("off_at_10", FaultKind.MISMATCH, "y", 10),
        ("second_call", FaultKind.MISMATCH, "y", 11),
    ],
)
def test_a_wrong_variant_is_named_with_its_first_bad_index(faults, name, kind, tensor, index):
    (fault,) = by_name(saved(faults))[name].faults
    assert (fault.kind, fault.tensor, fault.index, fault.count) == (kind, tensor, (index,), 1)
    assert (faults.variants[name]["correct"], faults.variants[name]["speedup"]) == (False, None)
    assert faults.status == 1


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("wild", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("slow", "did not end within 2 s"),
        ("too_wide", "at most 1024 threads"),
        ("raises", "workload.py:9: ValueError: planted"),
    ],
)
def test_a_variant_that_cannot_run_costs_itself_alone(faults, name, reason):
    variants = by_name(saved(faults))
    assert reason in variants[name].failure
    assert variants[name].timing is None
    assert all(variants[other].correct and variants[other].timing for other in ("none", "last"))


def test_doctor_finds_a_working_machine(scene):
    with scene("doctor") as here:
        outcome = here.harness("doctor", "--json")
    names = ["driver", "nvrtc", "nsys", "ncu", "torch", "tracing", "counter access"]
    assert {check["name"]: check["status"] for check in outcome.data["checks"]} == dict.fromkeys(names, "ok")
    assert outcome.status == 0
