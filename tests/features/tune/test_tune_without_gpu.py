"""All of `harness tune` that comes before the GPU, with real compiles."""

import json
import time
from concurrent.futures import Future
from dataclasses import replace

import pytest

from harness import InputError
from harness.compile.build import build
from harness.features.tune.checkpoint import Checkpoint
from harness.features.tune.compiling import built, stragglers
from harness.features.tune.measuring import brief_sampling
from harness.features.tune.search import remedies
from harness.features.tune.search.plan import Strategy
from harness.features.tune.search.reshaping import axes_read
from harness.features.tune.search.screening import suits_events
from harness.features.tune.trial import Trial, TrialStatus
from harness.features.tune.tuning import plans_of
from harness.features.tune.variant_search import VariantSearch
from harness.measure.worker.schedule import still_sampling
from harness.model.conditions import CacheMode
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.model.hardware.occupancy import kernel_occupancy
from harness.model.kernel import Instruction
from harness.system import process
from harness.system.toolkit import find_program
from harness.workload.edits import edits_text
from harness.workload.finding import find_workload
from harness.workload.loading import load_workload

H100 = device_of(choose_gpu("h100", None))
SOURCE = """
template <int TILE> __global__ void fill(float* y) {
  static_assert(TILE != 3, "no odd tiles");
  y[threadIdx.x] = TILE;
}
__global__ void BOUND held(float* y) {
  float values[48];
  for (int j = 0; j < 48; ++j) values[j] = y[threadIdx.x + j * 256];
  __syncthreads();
  for (int j = 0; j < 48; ++j) y[threadIdx.x + j * 512] = values[j];
}
"""
EXTENTS = "__global__ void extents(float* y) { y[threadIdx.x] = blockDim.y + 3 * gridDim.x; }"
WORKLOAD = """
from harness import *

def launch(kernel, block=256, bound="", **options):
    return Launch("k.cu", kernel, 1, block, defines={"BOUND": bound}, **options)

def fill(case):
    return {
        "as it is": lambda: launch("fill<1>"),
        "new": lambda: launch("fill<2>"),
        "same code": lambda: launch("fill<2>", options=["-DUNUSED"]),
        "other block": lambda: launch("fill<2>", 128),
        "carved": lambda: launch("fill<2>", carveout=50),
        "asserts": lambda: launch("fill<3>"),
        "raises": lambda: 1 / 0,
        "arguments": lambda: launch("fill<2>", arguments=["y", 1]),
        "large block": lambda: launch("fill<2>", 2048),
        "much shared": lambda: launch("fill<2>", shared_bytes=300_000),
        "other chip": lambda: launch("fill<2>", requires="sm_100a"),
    }[case]()

def python(value):
    return lambda y: y.fill_(value)

CASES = ["as it is", "new", "same code", "other block", "carved", "asserts", "raises", "arguments",
         "large block", "much shared", "other chip"]

def workload():
    return Workload(
        arguments={"y": Output("fp32", 8)}, reference=lambda: 0, flops=0, bytes=0,
        variants={
            "fill": launch("fill<1>"),
            "python": python(0),
            "library": Library(python(0)),
            "extents": Launch("extents.cu", "extents", 1, 32),
            "free": launch("held"),
            "option": launch("held", options=["--maxrregcount=32"]),
            "bounds": launch("held", bound="__launch_bounds__(256, 8)"),
            "maxnreg": launch("held", bound="__maxnreg__(32)"),
        },
        spaces={"fill": Space(fill, {"case": CASES}), "python": Space(python, {"value": [1, 2]})},
    )
"""


@pytest.fixture
def folder(no_gpu):
    (no_gpu.folder / "k.cu").write_text(SOURCE, encoding="utf-8")
    (no_gpu.folder / "extents.cu").write_text(EXTENTS, encoding="utf-8")
    (no_gpu.folder / "workload.py").write_text(WORKLOAD, encoding="utf-8")
    return no_gpu.folder


def search_of(folder, name):
    loaded = load_workload(folder / "workload.py")
    return VariantSearch(plans_of(loaded, [name], None)[name], build=build(loaded, H100, [name]))


def case(name):
    return f"fill(case={name!r})"


def test_only_candidates_that_can_run_and_differ_reach_the_gpu(folder):
    search, batch = search_of(folder, "fill"), {}
    search.admit([case(name) for name in search.plan.space.values["case"]], batch)
    assert list(batch) == [case("new"), case("other block"), case("carved")]
    expected = {
        "as it is": (TrialStatus.IDENTICAL, "those of fill."),
        "same code": (TrialStatus.IDENTICAL, case("new")),
        "asserts": (TrialStatus.UNBUILT, "no odd tiles"),
        "raises": (TrialStatus.UNBUILT, "ZeroDivisionError"),
        "arguments": (TrialStatus.UNBUILT, "fill<2>"),
        "large block": (TrialStatus.UNLAUNCHABLE, "not 2048"),
        "much shared": (TrialStatus.UNLAUNCHABLE, "not 300,000"),
        "other chip": (TrialStatus.UNLAUNCHABLE, "needs sm_100a"),
    }
    for name, (fate, reason) in expected.items():
        assert search.trials[case(name)].fate is fate
        assert reason in search.trials[case(name)].reason


def test_a_guided_batch_does_not_wait_for_a_slow_compile():
    *prompt, slow = compiles = [Future() for _ in range(8)]
    for each in prompt:
        each.set_result(None)
    assert stragglers(compiles) == {slow}


@pytest.mark.parametrize(
    ("name", "size", "by_events"), [("sgemm", None, True), ("sgemm", "odd", False), ("copy", None, False)]
)
def test_only_long_candidates_are_screened_with_events(name, size, by_events):
    assert suits_events(load_workload(find_workload(name), size).problem, H100) is by_events


def test_a_batch_is_filled_up_until_the_deadline(folder):
    assert len(search_of(folder, "fill").next_batch(3, time.monotonic() + 3600)) == 3
    late = search_of(folder, "fill")
    assert len(late.next_batch(3, time.monotonic())) + len(late.trials) == 1


def test_python_candidates_differ_by_their_values(folder):
    assert len(search_of(folder, "python").next_batch(5, time.monotonic() + 3600)) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "lifted"),
    [
        ("option", "[uncapped]"),
        ("bounds", "[registers=255,override]"),
        ("maxnreg", "[registers=255,override]"),
    ],
)
def test_each_kind_of_register_cap_is_lifted_without_touching_the_source(folder, name, lifted):
    site = site_of(folder, name, bounded=name != "option")
    assert site.kernel.resources.spill_bytes > 0
    assert edits_text(next(remedies.more_registers(site))) == lifted
    assert kernel_of(folder, name + lifted).resources.spill_bytes == 0


@pytest.mark.slow
def test_a_cap_for_occupancy_admits_more_blocks(folder):
    site = site_of(folder, "free", bounded=False)
    assert not list(remedies.more_registers(site))
    capped = [kernel_of(folder, "free" + edits_text(edits)) for edits in remedies.fewer_registers(site)]
    assert min(kernel_occupancy(each, H100).blocks_per_sm for each in capped) > site.fit.blocks_per_sm


def kernel_of(folder, name):
    ((_, one),) = built(load_workload(folder / "workload.py"), H100, [name])
    return one.kernels(name)[0]


def site_of(folder, name, bounded):
    kernel = kernel_of(folder, name)
    (launch,) = load_workload(folder / "workload.py").workload.variants[name].launches
    return remedies.LaunchSite(0, launch, kernel, kernel_occupancy(kernel, H100), H100.sm_count, bounded)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["sm_75", "sm_86", "sm_90", "sm_100", "sm_120"])
def test_the_machine_code_tells_which_extents_a_kernel_reads(folder, architecture):
    one = build(load_workload(folder / "workload.py"), device_of(choose_gpu(None, architecture)), ["extents"])
    (launch,) = one.launches["extents"]
    (folder / "k.cubin").write_bytes(launch.module.cubin)
    text = process.run(process.Command([str(find_program("nvdisasm")), "--print-code", "k.cubin"])).stdout
    listing = tuple(Instruction(0, line, None, 1) for line in text.splitlines())
    assert axes_read(replace(one.kernels("extents")[0], instructions=listing)) == ({1}, {0})


def test_a_clear_loser_stops_after_three_samples(folder):
    search = search_of(folder, "fill")
    search.trials["leader"] = Trial("leader", TrialStatus.TIMED, duration_ns=1e6, incumbent_ns=2e6)
    samples = {"close": [1.1e6] * 3, "loser": [4e6] * 3}
    assert still_sampling(samples, brief_sampling([search])) == ["close"]
    assert still_sampling({"close": [1.1e6] * 9}, brief_sampling([search])) == []


def journal(folder, cache=CacheMode.COLD):
    return Checkpoint(search_of(folder, "fill"), cache, "580")


@pytest.fixture
def unfinished(folder):
    first = journal(folder)
    first.search.admit([case("asserts"), case("as it is")], {})
    first.close()
    return first


def test_an_unfinished_search_resumes_and_a_finished_one_is_forgotten(folder, unfinished):
    again = journal(folder)
    assert again.resume() == ()
    assert (again.search.resumed, again.search.untried) == (2, 9)
    assert case("asserts") not in again.search.plan.propose(again.search.trials, (), 100)
    assert journal(folder, CacheMode.WARM).path != again.path
    for name in again.search.plan.propose(again.search.trials, (), 100):
        again.search.trials[name] = Trial(name, TrialStatus.FAILED)
    again.close()
    assert not again.path.exists()


@pytest.mark.parametrize(("file", "old", "new"), [("k.cu", "!= 3", "!= 5"), ("workload.py", "2048", "512")])
def test_trials_of_other_code_are_not_resumed(folder, unfinished, file, old, new):
    (folder / file).write_text(
        (folder / file).read_text(encoding="utf-8").replace(old, new), encoding="utf-8"
    )
    again = journal(folder)
    assert "started anew" in again.resume()[0]
    assert again.search.trials == {}


@pytest.mark.parametrize(
    ("text", "remedy"),
    [("{", "--fresh"), ('{"format": 1, "trials": 3}', "--fresh"), (json.dumps({"format": 99}), "Upgrade")],
)
def test_a_journal_that_cannot_be_read_names_its_remedy(folder, unfinished, text, remedy):
    unfinished.path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=remedy):
        journal(folder).resume()


def test_spaces_come_first_unless_findings_are_asked_for(folder):
    loaded = load_workload(folder / "workload.py")
    assert list(plans_of(loaded, (), None)) == ["fill", "python"]
    assert list(plans_of(loaded, (), Strategy.FINDINGS)) == [
        "fill",
        "extents",
        "free",
        "option",
        "bounds",
        "maxnreg",
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 3, "This needs a GPU"),
        (("--variant", "fil"), 2, "Did you mean fill?"),
        (("--variant", "library"), 2, "has no Launch"),
        (("--variant", "free", "--search", "exhaustive"), 2, "has no Space"),
        (("--budget", "nan"), 2, "--budget"),
    ],
)
def test_what_stops_it_is_said_plainly(no_gpu, folder, arguments, status, message):
    outcome = no_gpu.harness("tune", ".", "--json", *arguments)
    assert (outcome.status, outcome.stdout) == (status, "")
    assert message in outcome.stderr
