"""Evaluation of an answer's cvxpy problem at points, other than its solution, that it allows.

Each point is a projection of a random point onto the answer's own constraints. The answer is run
again as if that point were the solution, which gives the result that the point stands for, however
the problem is parametrized. `formulation` compares these results with the exercise's model.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from .._typing import FloatArray
from . import cvxpy_analysis
from .cvxpy_analysis import AnswerRunner
from .cvxpy_solver import SolveRecord, set_solution, solve_with_fallbacks

PROJECTION_COUNT = 4
# Each probe is this far from the solution to a projection, and so inside the objective's domain.
STEP_FRACTIONS = (0.3, 0.8)


class ProblemProbes(NamedTuple):
    """The answer's problem at its solution, which comes first, and at other feasible points."""

    results: FloatArray  # one row for each point, which holds the answer's flattened result
    objective_values: FloatArray  # negated if the problem is a maximization
    is_objective_affine: bool  # if so, entries of a variable may be slack variables
    solve_count: int  # the number of problems that the answer solves


def probe_problem(
    run_answer: AnswerRunner, result: Any, solves: list[SolveRecord]
) -> ProblemProbes | None:
    """Return the probes of the largest of `solves`, or None if they cannot be computed."""
    solve = cvxpy_analysis.find_largest_solve(solves)
    try:
        results = [cvxpy_analysis.flatten_values(result)]
        used_indices = cvxpy_analysis.find_used_variables(run_answer, results[0], solves)
        points = _generate_feasible_points(solve, used_indices)
        objective_values = [
            _evaluate_objective(solve.problem, point, used_indices)
            for point in (solve.values, *points)
        ]
        results += [_compute_result(run_answer, solves, solve, point) for point in points]
    except Exception:  # the answer rejected a point, or a solver failed
        return None
    finally:
        set_solution(solve.problem, solve.values)  # a returned curve may read the variables
    is_affine = solve.problem.objective.expr.is_affine()
    return ProblemProbes(np.array(results), np.array(objective_values), is_affine, len(solves))


def _generate_feasible_points(solve: SolveRecord, used_indices: set[int]) -> list[list[Any]]:
    """Return values for the variables of `solve.problem` that satisfy its constraints."""
    rng = np.random.default_rng(0)
    variables = solve.problem.variables()
    targets = {index: cp.Parameter(variables[index].shape) for index in sorted(used_indices)}
    distance = sum(cp.sum_squares(variables[index] - target) for index, target in targets.items())
    constraints = [*solve.problem.constraints, *solve.problem.objective.expr.domain]
    projection = cp.Problem(cp.Minimize(distance), constraints)
    points = []
    for _ in range(PROJECTION_COUNT):
        for index, target in targets.items():
            target.value = cvxpy_analysis.perturb_value(solve.values[index], rng, 1.0)
        _solve_accurately(projection)
        points += [
            [
                value + fraction * (variable.value - value)
                for variable, value in zip(variables, solve.values)
            ]
            for fraction in STEP_FRACTIONS
        ]
    return points


def _evaluate_objective(problem: cp.Problem, point: list[Any], used_indices: set[int]) -> float:
    """Return the objective at `point`, with any slack variable in it set to its best value."""
    variables = problem.variables()
    used_ids = {variables[index].id for index in used_indices}
    if all(variable.id in used_ids for variable in problem.objective.variables()):
        set_solution(problem, point)
    else:
        fixed_values = [variables[index] == point[index] for index in sorted(used_indices)]
        _solve_accurately(cp.Problem(problem.objective, [*problem.constraints, *fixed_values]))
    sign = -1 if isinstance(problem.objective, cp.Maximize) else 1
    return sign * float(np.asarray(problem.objective.value))


def _compute_result(
    run_answer: AnswerRunner, solves: list[SolveRecord], probed_solve: SolveRecord, point: list[Any]
) -> FloatArray:
    """Return what the answer would return if `point` were the solution of `probed_solve`."""

    def get_values(solve: SolveRecord) -> list[Any]:
        return point if solve is probed_solve else solve.values

    return cvxpy_analysis.replay_solves(run_answer, solves, get_values)[0]


def _solve_accurately(problem: cp.Problem) -> None:
    status = solve_with_fallbacks(problem, {}).status
    if status != cp.OPTIMAL:
        raise cp.SolverError(f"a probe ended with status={status}")
