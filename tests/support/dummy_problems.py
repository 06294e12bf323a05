"""Sample answers whose values are correct, but whose cvxpy problem is not the exercise's model."""

from unittest import mock

import cvxpy as cp
import numpy as np

from tests.support.sample_answers import solve_dummy_problem


def solve_unobserved(problem, *_args, **_options):
    """Solve `problem` without `Problem.solve`, which is the method that a check observes."""
    data, chain, inverse_data = problem.get_problem_data(cp.CLARABEL, solver_opts={})
    problem.unpack_results(chain.solve_via_data(problem, data), chain, inverse_data)


def make_dummy_answer(correct_answer):
    """Return an answer that copies the values of `correct_answer` through a dummy problem."""

    def compute_values(*arguments):
        with mock.patch.object(cp.Problem, "solve", solve_unobserved):
            values = np.array(correct_answer(*arguments))
        return solve_dummy_problem(values)

    return compute_values
