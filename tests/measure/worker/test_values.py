"""What the values beyond the declared ones are, and what counts as wrong on them."""

import math
import random

import pytest

from harness import Input, Tolerance

torch = pytest.importorskip("torch")

from harness.measure.worker.verify.inputs import keep_structure  # noqa: E402
from harness.measure.worker.verify.values import EXTREMES, gross_error  # noqa: E402

BY_NAME = {each.name: each for each in EXTREMES}
TOLERANCE = Tolerance(1e-3, 1e-3)


@pytest.mark.parametrize("part", [(slice(None), slice(None, None, 2)), slice(31), (slice(None), slice(62))])
def test_no_part_of_uneven_values_stands_for_the_whole(part):
    extreme = BY_NAME["values whose size depends on their place"]
    values = extreme.change(torch.ones(32, 64), Input("fp32", (32, 64)), random.Random(0))
    whole = values.mean()
    assert gross_error("y", values[part].mean(), whole, whole, TOLERANCE, extreme)


@pytest.mark.parametrize(("dropped", "is_wrong"), [(2, False), (6, True)])
def test_dropping_nan_counts_where_it_is_most_of_them(dropped, is_wrong):
    expected = torch.tensor([math.nan] * 8 + [1.0])
    actual = expected.clone()
    actual[:dropped] = 0
    assert bool(gross_error("y", actual, expected, expected, TOLERANCE, BY_NAME["NaN"])) is is_wrong


@pytest.mark.parametrize(("differing", "is_wrong"), [(10, False), (900, True)])
def test_indices_are_wrong_where_far_more_move_than_a_nudge_moves(differing, is_wrong):
    expected = torch.arange(1000) % 256
    actual, moved = expected.clone(), expected.clone()
    actual[:differing], moved[:3] = 0, 255
    extreme = BY_NAME["values far below zero"]
    assert bool(gross_error("y", actual, expected, moved, Tolerance(0, 0), extreme)) is is_wrong


def test_a_matrix_stays_symmetric_or_triangular():
    square = torch.arange(1.0, 10).view(3, 3)
    for declared, holds in ((square + square.T, torch.t), (square.triu(), torch.triu)):
        values = square + 100
        keep_structure(values, declared)
        assert torch.equal(values, holds(values)) and torch.equal(values.triu(), (square + 100).triu())
