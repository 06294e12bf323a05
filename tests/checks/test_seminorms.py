"""The visible checks of 01_seminorms have no answer keys, so they must never report a pass."""

import math
import re

import numpy as np
import pytest

from lipkit.checks.seminorms import DAMPED, PLAIN
from lipkit.notebook.results import PENDING, compute_pass_fraction
from lipkit_grader.authoring.markers import split_hidden_tests
from tests.support.check_runner import get_test_sources, run_test_cell

ASSIGNMENT = "01_seminorms"
ALL_INFINITE = {
    "variation": dict.fromkeys(PLAIN, math.inf),
    "variation_bound": dict.fromkeys(DAMPED, math.inf),
    "lipschitz": dict.fromkeys(PLAIN, math.inf),
    "lipschitz_bound": dict.fromkeys(DAMPED, math.inf),
}


@pytest.mark.parametrize("cell_id", get_test_sources(ASSIGNMENT))
@pytest.mark.parametrize("answer", [{}, ALL_INFINITE], ids=["model", "all infinite"])
def test_unrefuted_value_is_pending(cell_id, answer):
    visible_source, _ = split_hidden_tests(get_test_sources(ASSIGNMENT)[cell_id])
    results = run_test_cell(ASSIGNMENT, cell_id, answer, visible_source)
    assert {result.outcome for result in results} == {PENDING}


@pytest.mark.parametrize("cell_id", get_test_sources(ASSIGNMENT))
def test_bisection_on_the_visible_check_earns_nothing(cell_id):
    """The smallest value that is not refuted must be too small to earn a point."""
    visible_source, _ = split_hidden_tests(get_test_sources(ASSIGNMENT)[cell_id])
    variable_name = re.search(r"\((\w+)\)", visible_source)[1]
    function_names = list(ALL_INFINITE[variable_name])

    def run_on_values(values, source=None):
        answer = {variable_name: dict(zip(function_names, values, strict=True))}
        return run_test_cell(ASSIGNMENT, cell_id, answer, source)

    low, high = np.zeros(len(function_names)), np.full(len(function_names), 64.0)
    for _ in range(14):
        middle = (low + high) / 2
        is_pending = [r.outcome == PENDING for r in run_on_values(middle, visible_source)]
        low, high = np.where(is_pending, low, middle), np.where(is_pending, middle, high)
    assert high.max() < 64  # a refutation of every value would identify an infinite key
    assert compute_pass_fraction(run_on_values(high + 0.015)) == 0
