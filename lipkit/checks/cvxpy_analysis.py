"""Analysis of how an answer's result depends on its cvxpy problem, by perturbing the solution.

The answer is run again, and each solve returns the recorded solution plus random noise. If the
result does not change, it did not come from the solution. If it changes, the changes show how the
fitted values depend on the variables, and therefore which pairs of fitted values each constraint
compares, however the constraint was written.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray

from .._typing import FloatArray
from .cvxpy_solver import SolveRecord, set_solution

AnswerRunner = Callable[[], Any]  # calls the answer on its original arguments
PERTURBATION_SCALE = 0.2  # as a fraction of a variable's range
PERTURBATION_COUNT = 4  # enough that two different pairs do not change in proportion by chance
MAX_VARIABLES_TO_TEST = 6  # testing whether the result uses a variable takes one run of the answer


class ConstraintPairs(NamedTuple):
    """Two symmetric masks of shape (n, n) over the pairs of entries of the result."""

    certain: NDArray[np.bool_]  # a constraint contains the difference of the pair
    possible: NDArray[np.bool_]  # those pairs, and any that a constraint of another form may limit


def find_largest_solve(solves: list[SolveRecord]) -> SolveRecord:
    """Return the last of the `solves` that have the most scalar unknowns."""
    return max(reversed(solves), key=lambda solve: sum(map(np.size, solve.values)))


def is_solution_used(run_answer: AnswerRunner, result: Any, solves: list[SolveRecord]) -> bool:
    """Return whether `result` changes when the solutions in `solves` are perturbed."""
    try:
        original = flatten_values(result)
        perturbed, _ = _replay_perturbed(run_answer, solves, np.random.default_rng(0))
        change = perturbed - original
    except Exception:  # the answer rejected the perturbed solution, or its result is not numeric
        return True
    return not np.abs(change).max() <= 1e-5 * (np.ptp(original) or np.abs(original).max())


def restore_solutions(run_answer: AnswerRunner, solves: list[SolveRecord]) -> None:
    """Replay `solves` unperturbed, in case the answer keeps variables or globals between calls."""
    with contextlib.suppress(Exception):
        _replay_perturbed(run_answer, solves, np.random.default_rng(0), variable_indices=set())


def find_constraint_pairs(
    run_answer: AnswerRunner, result: Any, solves: list[SolveRecord]
) -> ConstraintPairs | None:
    """Return the pairs of entries of `result` that the constraints compare, or None if unknown."""
    rng = np.random.default_rng(0)
    try:
        fitted = flatten_values(result)
        original_terms = _evaluate_constraint_terms(find_largest_solve(solves).problem)
        variable_indices = None
        if len(find_largest_solve(solves).values) <= MAX_VARIABLES_TO_TEST:
            variable_indices = find_used_variables(run_answer, fitted, solves)
        replays = [
            _replay_perturbed(run_answer, solves, rng, variable_indices)
            for _ in range(PERTURBATION_COUNT)
        ]
        result_changes = np.transpose([perturbed - fitted for perturbed, _ in replays])
        perturbed_terms = [_evaluate_constraint_terms(problem) for _, problem in replays]
        constraint_changes = [
            np.transpose(perturbed) - original[:, None]
            for original, *perturbed in zip(original_terms, *perturbed_terms, strict=True)
        ]
    except Exception:
        return None
    return _match_terms_to_pairs(result_changes, constraint_changes)


def _match_terms_to_pairs(
    result_changes: FloatArray, constraint_changes: list[FloatArray]
) -> ConstraintPairs:
    """Return the pairs whose difference changes in proportion to a term of some constraint.

    Every array has one column for each perturbation. `result_changes` has one row for each entry of
    the result, and each of `constraint_changes` has one row for each term of its constraint.
    """
    n = len(result_changes)
    noise_level = 1e-9 * np.abs(result_changes).max()
    differences = (result_changes[:, None] - result_changes).reshape(n * n, -1)
    pair_directions = _normalize_rows(differences)
    entry_directions = _normalize_rows(result_changes)
    certain = np.zeros((n, n), bool)
    # Two entries whose difference never changes are the same variable.
    possible = (np.abs(differences).max(axis=1) <= noise_level).reshape(n, n)
    for changes in constraint_changes:
        directions = _normalize_rows(changes[np.abs(changes).max(axis=1, initial=0) > noise_level])
        matches_pair = np.abs(directions @ pair_directions.T) > 1 - 1e-8
        matches_entry = np.abs(directions @ entry_directions.T) > 1 - 1e-8
        certain |= matches_pair.any(axis=0).reshape(n, n)
        # A constraint can compare entries that are separate terms, as in max(a, b) - min(a, b).
        is_separate_term = matches_entry.any(axis=0)
        possible |= np.outer(is_separate_term, is_separate_term)
        if not (matches_pair.any(axis=1) | matches_entry.any(axis=1)).all():
            possible[:] = True  # a term of unrecognized form may involve any pair
    return ConstraintPairs(certain, certain | possible)


def _normalize_rows(vectors: FloatArray) -> FloatArray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def find_used_variables(
    run_answer: AnswerRunner, fitted: FloatArray, solves: list[SolveRecord]
) -> set[int]:
    """Return the indices of the variables that `fitted` depends on, and so of no slack variable."""
    variable_count = len(find_largest_solve(solves).values)
    if variable_count == 1:
        return {0}
    rng = np.random.default_rng(0)
    return {
        index
        for index in range(variable_count)
        if (_replay_perturbed(run_answer, solves, rng, {index})[0] != fitted).any()
    }


def _replay_perturbed(
    run_answer: AnswerRunner,
    solves: list[SolveRecord],
    rng: np.random.Generator,
    variable_indices: set[int] | None = None,
) -> tuple[FloatArray, cp.Problem]:
    """Run the answer with perturbed solutions, and return its result and its largest problem.

    Only the variables at `variable_indices` are perturbed, or all of them if that is None.
    """

    def perturb_solution(solve: SolveRecord) -> list[Any]:
        values = list(solve.values)
        for index, value in enumerate(values):
            if value is not None and (variable_indices is None or index in variable_indices):
                values[index] = perturb_value(value, rng)
        return values

    return replay_solves(run_answer, solves, perturb_solution)


def replay_solves(
    run_answer: AnswerRunner,
    solves: list[SolveRecord],
    get_values: Callable[[SolveRecord], list[Any]],
) -> tuple[FloatArray, cp.Problem]:
    """Run the answer, and return its result and its largest problem.

    Nothing is solved: the variables of each of `solves` in turn are set to `get_values(solve)`.
    """
    remaining_solves = iter(solves)
    largest_solve = find_largest_solve(solves)
    largest_problems = []

    def replay_solve(problem: cp.Problem, *_args: object, **_options: object) -> Any:
        solve = next(remaining_solves)
        set_solution(problem, get_values(solve), solve.status)
        if solve is largest_solve:
            largest_problems.append(problem)
        return problem.value

    with mock.patch.object(cp.Problem, "solve", replay_solve):
        return flatten_values(run_answer()), largest_problems[0]


def perturb_value(
    value: Any, rng: np.random.Generator, relative_scale: float = PERTURBATION_SCALE
) -> Any:
    """Return `value` plus normal noise whose size is `relative_scale` times its range."""
    scale = max(np.ptp(value), 1e-3 * np.abs(value).max())
    if np.size(value) == 1 or scale < 1e-7:
        scale = max(np.abs(value).max(), 1.0)
    return value + relative_scale * scale * rng.standard_normal(np.shape(value))


def flatten_values(result: Any) -> FloatArray:
    """Return all the numbers in `result`, which is an array or a sequence of arrays."""
    items = result if isinstance(result, (list, tuple)) else [result]
    return np.concatenate([np.array(item, dtype=float).ravel() for item in items])


def _evaluate_constraint_terms(problem: cp.Problem) -> list[FloatArray]:
    """Return, for each constraint of `problem`, the values of its maximal affine subexpressions."""
    values = []
    for constraint in problem.constraints:
        expressions = [constraint.expr] if len(constraint.args) == 2 else constraint.args
        terms = [term for expression in expressions for term in _iter_affine_terms(expression)]
        values.append(flatten_values([np.zeros(0), *(term.value for term in terms)]))
    return values


def _iter_affine_terms(expression: Any) -> Iterator[cp.Expression]:
    if not expression.is_affine():
        for argument in expression.args:
            yield from _iter_affine_terms(argument)
    elif not expression.is_constant():
        yield expression
