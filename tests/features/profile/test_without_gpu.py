"""The real worker finds no GPU, and `harness profile` still serves."""

import shutil

import pytest

import harness
from harness.compile.build import build
from harness.features.profile.fallback import mismatch
from harness.measure.worker import gpu
from harness.model.conditions import CacheMode
from harness.model.hardware.gpus import device_of, gpu_named
from harness.store.runs import load_run
from harness.workload.finding import RECORDINGS, bundled_workloads, recording_of
from harness.workload.loading import load_workload

pytestmark = pytest.mark.slow


def flat(text):
    return " ".join(text.split())


@pytest.fixture
def own_copy(no_gpu):
    return shutil.copytree(bundled_workloads()["transpose"].parent, no_gpu.folder / "transpose")


def test_a_bundled_workload_shows_its_recording_and_says_so(no_gpu):
    outcome = no_gpu.harness("profile", "transpose")
    day = load_run(recording_of("transpose")).provenance.created_at[:10]
    assert outcome.status == 0
    for text in (
        flat(outcome.stdout),
        (no_gpu.folder / "reports" / "transpose.html").read_text(encoding="utf-8"),
    ):
        assert all(words in text for words in ("recording", "H100", day, "3_padded"))
    assert not (no_gpu.folder / "profiles").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("transpose", "uncoalesced-access"), ("matvec", "work-mapping"), ("column_sums", "small-grid")],
)
def test_another_gpu_shows_its_own_recording_and_roofs(no_gpu, name, cause):
    text = flat(no_gpu.harness("profile", name, "--gpu", "h200").stdout)
    assert "This is a recording, made on NVIDIA H200" in text
    # No H100 reaches 4 TB/s.
    assert "The roof for the useful work is DRAM at 4." in text
    assert f"({cause})" in text


def test_chosen_variants_narrow_the_recording(no_gpu):
    outcome = no_gpu.harness("profile", "transpose", "--variant", "3_padded", "--json")
    assert (outcome.data["origin"], list(outcome.variants)) == ("recorded", ["3_padded"])
    assert [kernel["name"] for kernel in outcome.data["kernels"]] == ["transpose_padded"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--size", "odd"], "of the size large"),
        (["--cache", "warm"], "cold cache"),
        (["--gpu", "a100"], "from an"),
    ],
)
def test_a_recording_never_stands_for_another_question(no_gpu, options, words):
    outcome = no_gpu.harness("profile", "transpose", "--variant", "1_naive", "--json", *options)
    assert outcome.data["origin"] == "static"
    assert words in outcome.stdout
    assert outcome.variants["1_naive"]["correct"] is None


def test_an_edited_source_gets_the_static_report(no_gpu, own_copy):
    source = own_copy / "3_padded.cu"
    source.write_text(source.read_text(encoding="utf-8").replace("TILE + 1", "TILE + 2"), encoding="utf-8")
    outcome = no_gpu.harness("profile", "transpose", "--json")
    assert outcome.data["origin"] == "static"
    assert "no longer matches the recording (3_padded.cu changed)" in outcome.stdout
    assert outcome.kernels("3_padded")[0]["shared_bytes"] == 32 * 34 * 4
    assert outcome.kernels("3_padded")[0]["duration_ns"]["median"] is None


def test_mistakes_exit_2_with_their_place(no_gpu, own_copy):
    source = own_copy / "1_naive.cu"
    text = source.read_text(encoding="utf-8")
    source.write_text(text.replace("int rows,", "float* rows_, int rows,"), encoding="utf-8")
    outcome = no_gpu.harness("profile", "transpose")
    assert outcome.status == 2
    assert "variants['1_naive'], transpose_naive: the kernel takes 5 arguments" in outcome.stderr
    source.write_text(text.replace("threadIdx.x;", "threadIdx.w;"), encoding="utf-8")
    outcome = no_gpu.harness("profile", "transpose", "--json")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "1_naive.cu:7: error" in outcome.stderr


def test_require_gpu_exits_3(no_gpu):
    outcome = no_gpu.harness("profile", "transpose", "--require-gpu")
    assert (outcome.status, outcome.stdout) == (3, "")
    assert "This needs a GPU" in outcome.stderr
    with pytest.raises(harness.MachineError):
        harness.profile("transpose", require_gpu=True)


def test_a_gpu_without_a_working_driver_is_no_reason_to_fall_back(monkeypatch):
    if any(gpu.Path("/dev").glob("nvidia*")):
        pytest.skip("this machine has a driver")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(gpu.NoGpuError):
        gpu.open_gpu(0)
    monkeypatch.setattr(gpu, "GPU_NODES", ("null",))
    with pytest.raises(harness.MachineError, match="A GPU is present"):
        gpu.open_gpu(0)


def test_doctor_names_a_remedy_for_each_failure(no_gpu):
    outcome = no_gpu.harness("doctor", "--nsys", "gone", "--json")
    checks = {check["name"]: check for check in outcome.data["checks"]}
    assert outcome.status == 3
    assert [checks[name]["status"] for name in ("driver", "nvrtc", "nsys", "counter access")] == [
        "failed",
        "ok",
        "failed",
        "not tried",
    ]
    assert "Give the path" in checks["nsys"]["detail"]


def test_list_gives_each_recording(no_gpu):
    listed = {each["name"]: each["recorded"] for each in no_gpu.harness("list", "--json").data["workloads"]}
    assert listed["transpose"].endswith("profiles/h100/transpose")
    assert {"transpose", "reduce", "waves"} <= set(listed)


def test_every_workload_has_a_recording():
    assert [name for name in bundled_workloads() if not recording_of(name)] == [], (
        "Run `make record` on an H100."
    )


@pytest.mark.parametrize("name", sorted(folder.name for folder in RECORDINGS.iterdir()))
def test_each_shipped_recording_matches_its_source_and_options(name):
    workload, _, size = name.partition("@")
    recorded = load_run(recording_of(workload, size))
    built = build(load_workload(bundled_workloads()[workload], size or None), device_of(gpu_named("h100")))
    assert mismatch(recorded, built, CacheMode.COLD) is None
    assert [(each.name, each.correct) for each in recorded.variants] == [
        (each.name, True) for each in built.variants
    ]


def test_one_block_more_than_there_are_sms_takes_twice_as_long():
    times = {each.name: each.timing.median_ns for each in load_run(recording_of("waves")).variants}
    assert times["133x1024"] / times["132x1024"] == pytest.approx(2, rel=0.1)


def test_an_option_cannot_change_the_architecture_unseen(no_gpu):
    (no_gpu.folder / "k.cu").write_text("__global__ void k() {}", encoding="utf-8")
    assert no_gpu.harness("inspect", "k.cu", "--option=-arch=sm_90").status == 0
    outcome = no_gpu.harness("inspect", "k.cu", "--option=-arch=sm_80")
    assert (outcome.status, "conflicts with sm_90" in outcome.stderr) == (2, True)


@pytest.mark.parametrize("options", [{"size": {"rows": 64}}, {"size": 64}, {"gpu": 0}])
def test_python_is_told_which_option_takes_text(options):
    with pytest.raises(harness.InputError, match=f"{next(iter(options))} must be text"):
        harness.profile("transpose", **options)
