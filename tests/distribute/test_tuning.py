"""`harness tune` as jobs in real processes, through a real Dask cluster. An H100 answers them from tapes."""

import contextlib
import os
from dataclasses import replace

import pytest

from harness.distribute import dask_cluster as cluster
from harness.distribute import job_process
from harness.distribute import spread as spreading
from harness.distribute.pool import GpuPool
from harness.errors import InputError
from harness.features.tune import many_gpus
from harness.features.tune import tuning as tune
from harness.features.tune.compiling import identical
from harness.features.tune.jobs import check_model
from harness.features.tune.search import screening
from harness.features.tune.search.experiments import Experiment
from harness.features.tune.search.plan import SearchPlan, Strategy
from harness.features.tune.search.winners import subjects_of
from harness.features.tune.trial import Trial, TrialStatus
from harness.features.tune.variant_search import VariantSearch
from harness.model.hardware.gpus import choose_gpu, device_of
from harness.store.runs import load_run
from harness.workload.edits import Edit, Knob
from harness.workload.finding import recording_of
from tests import replay
from tests.distribute import made_jobs
from tests.distribute.projects import local_cluster, write_project
from tests.features.gate.planting import edit

pytestmark = pytest.mark.slow

pytest.importorskip("distributed")

SETTINGS = ("XDG_CACHE_HOME", "HARNESS_LOCKS", "HARNESS_NSYS", "HARNESS_NCU", replay.REFUSALS)
H100, A100 = (device_of(choose_gpu(name, None)) for name in ("h100", "a100"))
# No tape has these candidates, so none may reach the GPU. No variant names the copy, which lies outside.
SPACE = """spaces={"wide": Space(case, {"name": ["copy", "large", "larger", "raises"]})},
    )
from harness import Space
def case(name):
    threads = {"copy": 32, "large": 2048, "larger": 4096}[name]
    return Launch("../copy/scale.cu" if name == "copy" else "scale.cu", "scale", 1, threads)
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask"), 2, env={"CUDA_VISIBLE_DEVICES": ""}) as started:
        yield started.scheduler_address


@pytest.fixture
def taped(replayed):
    """Opens a scene whose jobs play its tape too, and are listed in `sent`."""

    @contextlib.contextmanager
    def opened(tape):
        with replayed(tape) as here:
            here.sent, environment = [], {name: os.environ[name] for name in SETTINGS}

            def order_of(job, machine):
                here.sent.append(job)
                order = tape, here.tape.excused, environment, job.function, job.argument
                return job_process.order_of(replace(job, function=made_jobs.on_tape, argument=order), machine)

            for module in (cluster, spreading):
                here.patch.setattr(module, "order_of", order_of)
            yield here

    return opened


@pytest.fixture
def space(taped):
    with taped("roofs") as here:
        here.tape.excused = ("ordinal",)  # one card answers for each of --devices
        kernels = write_project(here.folder) / "kernels"
        (kernels / "beta").rename(kernels / "copy")
        edit(kernels / "alpha/workload.py", "\n    )\n", f"\n        {SPACE}")
        yield here


def steps(here):
    return [job.function.__name__ for job in here.sent]


def test_each_worker_gets_a_batch_with_the_files_of_its_candidates(space, address):
    outcome = space.harness("tune", "alpha", "--json", "--scheduler", address)
    assert outcome.status == 0, outcome.stderr
    found = {each["parameters"]["name"]: each for each in outcome.data["searches"][0]["candidates"]}
    assert {name: each["status"] for name, each in found.items()} == {
        "copy": "identical",
        "large": "unlaunchable",
        "larger": "unlaunchable",
        "raises": "unbuilt",
    }
    assert found["raises"]["reason"].startswith(f"{space.folder}/kernels/alpha/workload.py:")
    assert steps(space) == ["survey", "survey", "batch", "batch"]
    assert [len(job.argument.candidates["wide"]) for job in space.sent[2:]] == [2, 2]
    assert space.tape.commands == []  # the sender never looked for a GPU


def test_a_budget_stops_every_batch_and_one_gpu_resumes_the_search(space):
    (cut,) = space.harness("tune", "alpha", "--json", "--devices", "0,1", "--budget", "1e-6").data["searches"]
    assert (len(cut["candidates"]), cut["untried"]) == (2, 2)
    (rest,) = space.harness("tune", "alpha", "--json").data["searches"]
    assert (rest["resumed"], rest["untried"]) == (2, 0)


def test_a_failed_job_does_not_cost_the_batches_that_came_back(space):
    def second_fails(sent, *others):
        return arrivals([sent[0], replace(sent[1], function=made_jobs.crash, argument="planted")], *others)

    arrivals = many_gpus.arrivals
    space.patch.setattr(many_gpus, "arrivals", second_fails)
    space.patch.setattr(many_gpus, "width_of", lambda _: 2)  # on one GPU, so that they end in order
    outcome = space.harness("tune", "alpha", "--devices", "0")
    assert (outcome.status, "batch 2: " in outcome.stderr) == (3, True)
    assert space.harness("tune", "alpha", "--json").data["searches"][0]["resumed"] == 2


def test_batch_and_final_give_what_they_give_on_one_gpu(taped, address):
    """A candidate is only a name, so the later rungs of a recorded ladder can stand for those of the first."""

    def ladder(loaded, *_):
        first, *others = loaded.workload.variants
        experiments = dict.fromkeys(others, Experiment((Edit(0, Knob.GRID),), (), None))
        return {first: SearchPlan(first, loaded.workload.variants[first], Strategy.EXHAUSTIVE, experiments)}

    with taped("transpose") as here:
        # Both searches get the samples and the checks of a profile.
        here.tape.excused = ("sampling", "scrutiny", "other_sizes")
        here.patch.setattr(tune, "plans_of", ladder)
        # The tape has them all in one process.
        here.patch.setattr(many_gpus, "width_of", lambda _: 1)
        here.patch.setattr(screening, "finalists", lambda trials: sorted(each.name for each in trials))
        here.tape.instead["nsys"] = lambda _, play: (here.tape.rewind(), play())[1]
        (alone,) = tune.tune(tune.TuneRequest("transpose"), print).results
        tuning = tune.tune(tune.TuneRequest("transpose", pool=GpuPool(scheduler=address)), print)
    (spread,) = tuning.results
    assert steps(here) == ["survey", "batch", "final"]
    assert spread.trials == alone.trials
    assert (spread.winner.name, spread.winner.time) == ("3_padded", alone.winner.time)
    assert spread.winner.cured == alone.winner.cured != ()
    assert all(kernel.counters for kernel in tuning.run.kernels)


def test_the_diagnosis_is_one_job_and_has_the_same_findings(taped, address):
    def all_four(loaded, *_):
        return {
            name: SearchPlan(name, each, Strategy.FINDINGS) for name, each in loaded.workload.variants.items()
        }

    with taped("transpose") as here:
        here.tape.excused = ("sampling",)  # both searches get the samples of a profile
        here.patch.setattr(tune, "plans_of", all_four)  # as on the tape, the library too
        alone, spread = (
            here.harness("tune", "transpose", "--json", *where).data["searches"]
            for where in ((), ("--scheduler", address))
        )
    assert steps(here) == ["survey", "survey", "diagnosis"]
    assert spread == alone
    assert any(search["findings"] for search in spread)


def test_gpus_of_two_models_are_refused_by_the_survey(space):
    models = iter([H100, A100])
    decoded = many_gpus._decoded
    space.patch.setattr(many_gpus, "_decoded", lambda *given: (next(models), *decoded(*given)[1:]))
    outcome = space.harness("tune", "alpha", "--devices", "0,1")
    assert (outcome.status, steps(space)) == (2, ["survey", "survey"])
    assert all(word in outcome.stderr for word in ("H100", "A100", "Give --devices"))


def test_a_job_refuses_a_gpu_that_the_survey_did_not_meet(space):
    space.patch.setattr(many_gpus, "_decoded", lambda *_: (A100, "580", "13"))
    outcome = space.harness("tune", "alpha", "--devices", "0")
    assert (outcome.status, steps(space)) == (2, ["survey", "batch"])
    assert "different GPU models" in outcome.stderr


def test_a_slice_of_a_card_is_another_model():
    with pytest.raises(InputError, match="60 SMs"):
        check_model(H100, replace(H100, sm_count=60))


@pytest.mark.parametrize("scheduler", [False, True])
def test_a_pool_without_a_gpu_says_so(project, address, scheduler):
    outcome = project.harness(
        "tune", "alpha", *(("--scheduler", address) if scheduler else ("--devices", "all"))
    )
    assert (outcome.status, outcome.stdout) == (3, "")
    assert "This needs a GPU" in outcome.stderr


def test_candidates_are_dealt_evenly_and_no_batch_is_empty():
    assert many_gpus.dealt({"a": "123", "b": "45"}, 3) == [
        {"a": ["1", "2"]},
        {"a": ["3"], "b": ["4"]},
        {"b": ["5"]},
    ]
    assert many_gpus.dealt({"a": "12"}, 8) == [{"a": ["1"]}, {"a": ["2"]}]


def timed(name, identity):
    return Trial(name, TrialStatus.TIMED, identity, duration_ns=1, incumbent_ns=2)


def test_twins_from_two_batches_count_once():
    search = VariantSearch(SearchPlan("own", None, Strategy.EXHAUSTIVE), build=None)
    search.receive({"a": timed("a", "same")}, None)
    search.receive({"b": timed("b", "same"), "c": identical("c", "b"), "d": timed("d", "other")}, None)
    search.receive({"a": timed("a", "same")}, None)  # from the final
    assert {name: each.twin for name, each in search.trials.items()} == {
        "a": None,
        "b": "a",
        "c": "a",
        "d": None,
    }
    assert screening.finalists(search.trials.values()) == ["a", "d"]


def test_an_incumbent_that_failed_on_one_gpu_stays_broken():
    sound = subjects_of(load_run(recording_of("transpose")))["1_naive"]
    search = VariantSearch(SearchPlan("1_naive", None, Strategy.EXHAUSTIVE), build=None)
    search.receive({}, replace(sound, variant=replace(sound.variant, correct=False)))
    search.receive({"a": timed("a", "same")}, sound)
    assert (bool(search.problem), search.trials) == (True, {})
