"""Every ladder is correct at each size but its first, which its recording covers, and clean under the sanitizer.

Nothing is timed, so the processes share the GPU. Sizes share a process, since PyTorch is slow to start.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.model.run import Part
from harness.store.runs import is_run, load_run
from harness.system import process
from harness.workload.finding import bundled_workloads
from harness.workload.loading import load_workload
from tests.check_sizes import loaded

pytestmark = pytest.mark.gpu

# Attention has the most shared accesses to race, and the others start PyTorch under both checks.
SLOW = ("attention", "amp", "softmax", "graphs", "streams")
# Neighbours share a process, so the costly ones are kept apart.
QUICK = (
    *("hgemm", "copy", "waves", "conv", "transpose", "math", "sgemm"),
    *("reduce", "fusion", "splitk", "divergence", "layernorm", "histogram", "spill"),
    *("fp8gemm", "gemv4", "spmv", "decode", "rmsnorm"),
)
CASES = [
    f"{name}-{size}"
    for name in (*SLOW, *QUICK)
    for size in list(load_workload(bundled_workloads()[name]).sizes)[1:]
]
SANITIZED = [f"{name}-odd" for name in (*SLOW, *QUICK)]
PROCESSES, LIMIT_SECONDS = 16, 120
MOST_SANITIZED, MOST_VERIFIED = 3, 5  # in one process


def packed(cases, most):
    """Tensors of one name and layout would share a buffer, so their cases never meet."""
    batches = []
    for case in cases:
        own = {(name, tensor.layout) for name, tensor in loaded(case).workload.tensors.items()}
        for members, taken in batches:
            if len(members) < most and not own & taken:
                members.append(case)
                taken |= own
                break
        else:
            batches.append(([case], own))
    return [members for members, _ in batches]


def batches_of(cases):
    """The slowest first."""
    sanitized = [case for case in cases if case in SANITIZED]
    slow = [case for case in sanitized if case.partition("-")[0] in SLOW]
    return [
        *([case] for case in slow),
        *packed([case for case in sanitized if case not in slow], MOST_SANITIZED),
        *packed([case for case in cases if case not in sanitized], MOST_VERIFIED),
    ]


def checked(batch, folder):
    arguments = process.python_module("tests.check_sizes", *["--sanitize"] * (batch[0] in SANITIZED), *batch)
    environment = {"HARNESS_LOCKS": str(folder), "OMP_NUM_THREADS": "1"}
    return process.run(process.Command(arguments, LIMIT_SECONDS, environment, folder, contained=True))


@pytest.fixture(scope="module")
def run_of(request, tmp_path_factory):
    """Runs only the cases that were selected, so that `-k` saves the GPU's time."""
    selected = {item.callspec.params["case"] for item in request.session.items if item.path == request.path}
    batches = batches_of([case for case in CASES if case in selected])
    folders = [tmp_path_factory.mktemp("library") for _ in batches]
    with ThreadPoolExecutor(PROCESSES) as pool:
        endings = list(pool.map(checked, batches, folders))

    def run_of(case):
        index = next(index for index, batch in enumerate(batches) if case in batch)
        ended, folder = endings[index], folders[index]
        # Shown only when the test fails.
        print(" ".join(batches[index]), ended.output, sep="\n")
        for log in sorted(folder.rglob("*.log")):
            print(log.name, log.read_text(encoding="utf-8")[:4000], sep="\n")
        assert is_run(folder / case), "out of time" if ended.timed_out else f"status {ended.status}"
        run = load_run(folder / case)
        print(*run.notes, *run.problems, sep="\n")
        return run

    return run_of


@pytest.mark.parametrize("case", CASES)
def test_every_rung_is_correct(run_of, case):
    run = run_of(case)
    assert run.problems == []
    assert [variant.name for variant in run.variants if not variant.correct] == []
    if case in SANITIZED:
        own = ", ".join(variant.name for variant in run.variants if not variant.library)
        assert Part.SANITIZER not in run.missing
        assert f"memcheck and racecheck found nothing in {own}." in run.notes
