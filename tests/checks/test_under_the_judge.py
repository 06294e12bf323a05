"""Tests that the call guard and `require_model` give the same outcomes through the autograder."""

from lipkit_grader.results import get_results
from tests.support.autograding import autograde, get_test_cell, make_assignment, make_submission

SETUP_SOURCE = """
import cvxpy as cp
import numpy as np
from lipkit import checks
from lipkit.checks.diagnostics import feasibility
"""
ANSWER_TEMPLATE = """
def shrink(y):
    m = cp.Variable(len(y))
    cp.Problem(cp.Minimize(cp.sum_squares({target} - m)), [cp.abs(m) <= 1]).solve()
    return m.value
"""
TEST_SOURCE = """
y = np.array([3.0, -2, 0.5, 4])
model = checks.Model(y.clip(-1, 1), lambda m: np.sum((y - m) ** 2), lambda m: abs(m).max() - 1)
checks.run("title", checks.require_model({"part": lambda: None}, shrink, y, model=model))
"""
TARGETS_BY_MISTAKE = {
    "": "y",
    "not the model": "y.clip(-1, 1)",
    "calls lipkit": "y + feasibility.compute_squared_error(y, y)",
}


def test_helper_call_and_dummy_problem_earn_nothing(tmp_path):
    model_answer = ANSWER_TEMPLATE.format(target="y")
    assignment = make_assignment(tmp_path, SETUP_SOURCE, model_answer, [TEST_SOURCE])
    submissions = {
        target: make_submission(assignment, ANSWER_TEMPLATE.format(target=target))
        for target in TARGETS_BY_MISTAKE.values()
    }
    results = autograde(submissions, assignment)
    for mistake, target in TARGETS_BY_MISTAKE.items():
        assert [result.mistake for result in get_results(get_test_cell(results[target]))] == [
            mistake
        ]
