"""Tests of how `diagnostics.regression` divides its special cases between its three parts."""

import pytest

from lipkit.notebook.results import compute_pass_fraction
from tests.support.check_runner import load_sample_answers, run_test_cell

fit_adjacent_pairs = load_sample_answers("02_constraints").fit_adjacent_pairs


@pytest.mark.parametrize(
    "answer",
    [
        lambda x, y, B: fit_adjacent_pairs(x, y, B or 1),
        lambda x, y, B: fit_adjacent_pairs(x.round(3), y, B),
    ],
    ids=["zero bound", "rounded inputs"],
)
def test_error_in_special_case_fails_only_one_part(answer):
    results = run_test_cell("02_constraints", "ex10_test", {"adjacent_pairs": answer})
    assert compute_pass_fraction(results) == pytest.approx(2 / 3)
