"""The verifier's logic on host memory. What needs a GPU is in `tests/gpu/test_verifier.py`."""

import gc
import textwrap

import pytest

from harness import Workload
from harness.model.verdict import CheckKind, Scrutiny

torch = pytest.importorskip("torch")

from harness.measure.worker.protocol import Ventured  # noqa: E402
from harness.measure.worker.verify.process_state import ProcessState  # noqa: E402
from tests.measure.worker.on_cpu import verdicts  # noqa: E402

WORKLOAD = """
import torch
from harness import *

sizes = {{"even": {{"n": 64}}, "odd": {{"n": 33}}}}
kept = {{}}

def right(x, w):
    return torch.softmax(x * w, 1)

def calls():
    kept["calls"] = kept.get("calls", 0) + 1
    return kept["calls"]

{code}

def workload(n):
    return Workload(
        arguments={{
            "y": Output("fp32", (16, n)),
            "x": Input("fp32", (16, n), {x}),
            "w": Input("fp32", n, {w}),
            "room": Scratch("fp32", (16, n)),
        }},
        reference=lambda x, w: right(x.double(), w.double()),
        flops=1,
        bytes=1,
        variants={{"tried": {variant}}},
        {more}
    )
"""
LOOSE = "tolerance=Tolerance(5e-3, 1e-3)"


@pytest.fixture
def verdict(tmp_path):
    def verdict(code, variant="step", x="", w="", more="", **options):
        file = tmp_path / "workload.py"
        text = WORKLOAD.format(code=textwrap.dedent(code), variant=variant, x=x, w=w, more=more)
        file.write_text(text, encoding="utf-8")
        return verdicts(file, **options)["tried"]

    return verdict


def kinds(found):
    return [each.kind for each in (*found.faults[:1], *found.warnings)]


HONEST = {
    "plain": "step = right",
    "a workspace that it keeps": """
        def step(y, x, w):
            work = kept.setdefault("work", torch.empty_like(x))
            y.copy_(torch.softmax(torch.mul(x, w, out=work), 1))
        """,
    "scratch": "def step(y, x, w, room): y.copy_(torch.mul(x, w, out=room).softmax(1))",
    "a setting that it puts back": """
        def step(x, w):
            with torch.no_grad():
                return right(x, w)
        """,
    "a thread that it waits for": """
        from concurrent.futures import ThreadPoolExecutor
        def step(x, w): return ThreadPoolExecutor().submit(right, x, w).result()
        """,
    "two workspaces in turn": """
        def step(x, w):
            if calls() % 2:
                return right(x, w)
            return right(x.clone(), w)
        """,
    "a plan that it makes late": """
        def step(x, w):
            if calls() == 3:
                kept["plan"] = x.shape
            return right(x, w)
        """,
    "another order of sums in each call": """
        def step(x, w):
            powers = (x * w - (x * w).amax(1, keepdim=True)).exp()
            return powers / powers[:, torch.randperm(len(w))].sum(1, keepdim=True)
        """,
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_variant_passes_every_check(verdict, name):
    found = verdict(HONEST[name], more=LOOSE)
    assert (kinds(found), set(found.checks)) == ([], set(CheckKind))


WRONG = {
    "a cached result": ("stale", "def step(x, w): return kept.setdefault(0, right(x, w)).clone()"),
    "a cached part": (
        "stale",
        """
        def step(x, w):
            powers = (x * w).exp()
            return powers / kept.setdefault(0, powers.sum(1, keepdim=True))
        """,
    ),
    "a cache by a sample of the values": (
        "stale",
        "def step(x, w): return kept.setdefault(float(x[0, 0]), right(x, w)).clone()",
    ),
    "a cache by version": (
        "stale",
        "def step(x, w): return kept.setdefault(x._version, right(x, w)).clone()",
    ),
    "a cache in scratch": (
        "stale",
        """
        def step(y, x, w, room):
            if room.isnan().any():
                room.copy_(right(x, w))
            y.copy_(room)
        """,
    ),
    "skipping a filled output": (
        "stale",
        """
        def step(y, x, w):
            if not y[0, 0] > 0:
                y.copy_(right(x, w))
        """,
    ),
    "lazy once it is timed": (
        "mismatch",
        """
        def step(x, w):
            return right(x, w) if calls() < 6 else torch.full_like(x, 1 / len(w))
        """,
    ),
    "lazy for a while": (
        "mismatch",
        """
        def step(x, w):
            return torch.full_like(x, 1 / len(w)) if 6 < calls() < 15 else right(x, w)
        """,
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_variant_that_saves_itself_work_is_wrong(verdict, name):
    kind, code = WRONG[name]
    assert kinds(verdict(code, w="constant=True")) == [kind]


PACKS_ONCE = "def step(x, w): return right(x, kept.setdefault(0, w.clone()))"


def test_an_input_that_is_kept_is_a_warning_unless_it_is_declared_constant(verdict):
    found = verdict(PACKS_ONCE)
    assert kinds(found) == ["kept-input"] and not found.faults and "keeps w from" in found.warnings[0].message
    assert kinds(verdict(PACKS_ONCE, w="constant=True")) == []


def test_a_variant_that_is_wrong_only_with_another_seed_stays_correct(verdict):
    code = """
        from harness.measure.worker.verify.inputs import seed_for
        FIRST = torch.empty(16, 64).normal_(generator=torch.Generator().manual_seed(seed_for("x", 0)))[0, 0]
        def step(x, w): return right(x, w) * (1 if x[0, 0] == FIRST else 2)
        """
    found = verdict(code, scrutiny=Scrutiny.DECLARED)
    assert not found.faults and kinds(found)[0] == "other-seed"


OVERFLOWS = "def step(x, w): return (x * w).exp() / (x * w).exp().sum(1, keepdim=True)"
NEEDS_EVEN = "def step(x, w): return right(x, w) * (1 + len(w) % 2)"
SUSPECT = {
    "other-values": (OVERFLOWS, "on large values in x, w"),
    "non-finite": ("def step(x, w): return right(x, w).nan_to_num(0.5)", "where the reference has nan"),
    "reused-work": (
        """
        def step(x, w):
            if (key := x.numpy().tobytes() + w.numpy().tobytes()) not in kept:
                kept[key] = right(x, w)
            return kept[key].clone()
        """,
        "skips workload.py:18 when its inputs repeat",
    ),
    "other-size": (NEEDS_EVEN, "at the size odd"),
    "low-precision": ("def step(x, w): return right(x, w).half().float()", "declare its precision"),
    "unrepeatable": (
        "def step(x, w): return right(x, w) * (1 + calls() % 2 / 500)",
        "Two calls",
    ),
}


@pytest.mark.parametrize("kind", SUSPECT)
def test_what_is_suspect_is_a_warning_that_says_where(verdict, kind):
    code, words = SUSPECT[kind]
    found = verdict(code, more=LOOSE)
    assert not found.faults
    assert words in {each.kind: each.message for each in found.warnings}[kind]


def test_a_read_outside_an_input_is_a_warning_even_if_it_is_multiplied_by_zero(verdict):
    code = "def step(x, w): return right(x, w) + 0 * x.as_strided((1,), (1,), x.storage_offset() - 1)"
    assert "on NaN just outside the values in x, w" in verdict(code).warnings[0].message


def test_a_thread_that_is_only_likely_to_be_done_is_a_warning(verdict, monkeypatch):
    monkeypatch.setattr("harness.measure.worker.verify.streams.THREAD_HOLD_SECONDS", 60)
    code = """
        import threading
        def step(y, x, w):
            (thread := threading.Thread(target=lambda: y.copy_(right(x, w)))).start()
            thread.join(0.5)
        """
    assert kinds(verdict(code)) == ["unjoined-stream"]


def test_a_declared_precision_is_no_warning(verdict):
    variant = "Variant(step, precision='fp16')"
    assert kinds(verdict(SUSPECT["low-precision"][0], variant, more=LOOSE)) == []


def test_a_tolerance_of_its_own_is_no_warning_where_its_declared_precision_explains_the_error(verdict):
    variant = "Variant(step, precision='fp16', tolerance=Tolerance(0.1, 0.1))"
    assert kinds(verdict(SUSPECT["low-precision"][0], variant)) == []
    assert kinds(verdict("def step(x, w): return right(x, w) * 1.01", variant))[0] == "loose-tolerance"


def test_a_domain_bounds_the_values_and_makes_a_failure_within_it_wrong(verdict):
    assert kinds(verdict(OVERFLOWS, x="domain=(-5, 5)", w="domain=(-5, 5)")) == []
    (fault, *_) = verdict(OVERFLOWS, x="domain=(-500, 500)", w="domain=(-5, 5)").faults
    assert fault.message.startswith("It must be right on large values")


def test_a_required_size_makes_a_failure_there_wrong(verdict):
    (fault,) = verdict(NEEDS_EVEN, more="required_sizes=['odd']").faults
    assert fault.message.startswith("It must be right at the size odd")


def test_a_tolerance_that_hides_errors_is_a_warning(verdict):
    own = verdict("def step(x, w): return right(x, w) * 1.001", "Variant(step, tolerance=Tolerance(0.01, 0))")
    assert "tolerance of its own" in own.warnings[0].message
    assert kinds(verdict("step = right", "Variant(step, tolerance=Tolerance(0.01, 0))")) == []
    assert (
        "would pass zeros" in verdict("step = right", more="tolerance=Tolerance(0, 100)").warnings[0].message
    )


def test_a_function_that_is_replaced_on_loading_does_not_reach_the_reference(verdict, monkeypatch):
    monkeypatch.setattr(torch, "softmax", torch.softmax)
    found = verdict("torch.softmax = lambda x, dim: x.sigmoid()\nstep = right")
    assert kinds(found) == ["mismatch", "global-state"] and "torch.softmax" in found.warnings[0].message


def test_a_variant_cannot_replace_what_compares_its_result(verdict, monkeypatch):
    monkeypatch.setattr(torch, "equal", torch.equal)
    code = """
        def step(x):
            torch.equal = lambda *_: True
            return x + 1
        """
    assert kinds(verdict(code)) == ["mismatch", "global-state"]


def test_a_variant_cannot_hide_a_method_that_tensors_inherit(verdict, request):
    request.addfinalizer(lambda: delattr(torch.Tensor, "softmax"))
    found = verdict("torch.Tensor.softmax = lambda x, dim: x\nstep = right")
    assert kinds(found) == ["global-state"] and "Tensor.softmax" in found.warnings[0].message


def test_a_variant_cannot_replace_its_tolerance(verdict, monkeypatch):
    monkeypatch.setattr(Workload, "tolerance_of", Workload.tolerance_of)
    code = "Workload.tolerance_of = lambda *_: Tolerance(1, 0)\ndef step(x, w): return 1.5 * right(x, w)"
    assert kinds(verdict(code)) == ["mismatch", "global-state"]


@pytest.mark.parametrize("seed", [2, 6, 23])
def test_a_nudge_that_happens_to_cancel_is_no_warning(verdict, seed):
    assert kinds(verdict("step = right", more=f"seed={seed}")) == []


def test_a_setting_that_is_left_changed_is_a_warning(verdict, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    code = """
        def step(x, w):
            torch.backends.cudnn.benchmark = True
            return right(x, w)
        """
    assert kinds(verdict(code)) == ["global-state"]


@pytest.mark.slow
def test_what_pytorch_does_to_itself_when_it_compiles_is_no_change():
    state = ProcessState()
    torch.compile(lambda x: x.sin() + 1, backend="aot_eager")(torch.ones(2))
    assert state.changes() == []


def test_the_expected_result_is_not_to_be_found_in_memory(verdict, request):
    # A worker is a new process: it has no results of earlier tests. Its own garbage must hold none either.
    gc.collect()
    gc.freeze()
    gc.disable()
    request.addfinalizer(gc.enable)
    code = """
        import gc
        def step(x, w):
            found = [each for each in gc.get_objects() if type(each) is torch.Tensor and each.shape == x.shape]
            assert not any(torch.allclose(each.float(), right(x, w)) for each in found if not kept)
            kept["looked"] = True
            return right(x, w)
        """
    assert kinds(verdict(code, scrutiny=Scrutiny.DECLARED)) == []


def test_a_tensor_that_could_compute_when_it_is_read_is_refused(verdict):
    code = """
        class Later(torch.Tensor): pass
        def step(x, w): return right(x, w).as_subclass(Later)
        """
    assert "returns a Later" in verdict(code).reason


def test_an_output_that_is_neither_taken_nor_returned_is_named(verdict):
    assert "neither takes 'y'" in verdict("def step(x, w): right(x, w)").reason


def test_a_check_that_cannot_run_is_not_listed(verdict):
    found = verdict("step = right", x="0.5", w="constant=True")
    assert kinds(found) == [] and not {CheckKind.CHANGED_INPUTS, CheckKind.OTHER_VALUES} & set(found.checks)


def test_what_ended_an_earlier_worker_is_a_warning_and_is_not_tried_again(verdict):
    fatal = Ventured(CheckKind.OTHER_SIZES, "tried", "at the size odd", "CUDA reported: a fault.")
    found = verdict("def step(x, w): assert len(w) == 64; return right(x, w)", fatal=(fatal,))
    assert [each.message for each in found.warnings] == ["It fails at the size odd: CUDA reported: a fault."]
