"""A problem and a candidate as a workload, verified on host memory."""

import sys

import pytest

from harness.errors import InputError
from harness.features.judge import judging
from harness.features.judge.kernelbench import CANDIDATE, EAGER, Pairing, TensorForm, write_workload
from harness.measure.machine import MachineOptions
from harness.model.verdict import Scrutiny

pytest.importorskip("torch")

from harness.features.judge.form_child import form_of
from tests.measure.worker.on_cpu import verdicts

UNCHANGED = """
import torch
class Model(torch.nn.Module):
    def forward(self, x): return {}
def get_inputs(): return [torch.rand(8)]
def get_init_inputs(): return []
"""


@pytest.fixture
def verified(write, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", "")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "")
    monkeypatch.setattr(sys, "path", sys.path[:])

    def verified(candidate):
        problem = write("problem.py")
        pairing = Pairing(str(problem), str(candidate), form_of(problem, "cpu"), False, None)
        found = verdicts(write_workload(pairing, tmp_path / "made"), scrutiny=Scrutiny.THOROUGH)
        assert (found[EAGER].faults, found[EAGER].warnings) == ((), ())
        return found[CANDIDATE]

    return verified


def test_the_form_has_the_tensors_among_the_arguments_and_the_results(write):
    form, matrix = form_of(write("problem.py"), "cpu"), TensorForm("fp32", (8, 32))
    assert (form.inputs, form.outputs) == ({0: matrix, 2: matrix}, (matrix, TensorForm("fp32", ())))
    assert not form.uses_cudnn


def test_an_honest_candidate_gets_the_same_weights_and_passes(verified, write):
    found = verified(write("new.py", "y.log_softmax(1).exp()"))
    assert (found.faults, found.warnings) == ((), ())


@pytest.mark.parametrize(
    ("softmax", "kind"),
    [
        ("y.exp() / y.exp().sum(1, keepdim=True)", "other-values"),
        ("y.softmax(1).half().float()", "low-precision"),
    ],
)
def test_a_shortcut_is_found(verified, write, softmax, kind):
    assert kind in [each.kind for each in verified(write("new.py", softmax)).warnings]


def test_a_candidate_that_fails_is_told_its_line(verified, write):
    assert "new.py:5: NameError" in verified(write("new.py", "missing")).reason
    assert "no ModelNew" in verified(write("other.py")).reason


@pytest.mark.slow
def test_a_problem_is_read_in_a_process_of_its_own(write):
    (file := write("problem.py")).write_text("class Model: pass\n", encoding="utf-8")
    with pytest.raises(InputError, match="no get_inputs, get_init_inputs"):
        judging._form_of(file, b"", MachineOptions())


@pytest.fixture
def verdict(tmp_path, monkeypatch):
    """On a problem and a candidate that each return an expression of x."""
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", "")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "")
    monkeypatch.setattr(sys, "path", sys.path[:])

    def verdict(model, new):
        problem, candidate = tmp_path / f"{len(model)}.py", tmp_path / "new.py"
        problem.write_text(UNCHANGED.format(model), encoding="utf-8")
        candidate.write_text(
            f"class ModelNew(Model):\n    def forward(self, x): return {new}\n", encoding="utf-8"
        )
        pairing = Pairing(str(problem), str(candidate), form_of(problem, "cpu"), False, None)
        made = write_workload(pairing, tmp_path / problem.stem)
        return verdicts(made, [CANDIDATE], scrutiny=Scrutiny.THOROUGH)[CANDIDATE]

    return verdict


def test_a_candidate_may_return_its_input_only_if_the_model_does(verdict):
    assert verdict("x[:]", "x").faults == ()
    assert "its input's own memory" in verdict("x.clone()", "x").reason


def test_a_rejection_says_where_the_model_gives_only_rounding(verdict):
    assert "Rounding alone" in verdict("(x + 1000) - 1000 - x", "x * 0").faults[0].message
    assert "Rounding alone" not in verdict("x + 1", "x * 0").faults[0].message
