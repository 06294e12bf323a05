"""Accurate solution of a student's cvxpy problem, whichever solver the student requested."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution

from .._typing import FloatArray

ORIGINAL_SOLVE = cp.Problem.solve  # `instrumentation` patches the method while an answer runs
NOT_CONVEX, FAILED = "not convex", "failed"  # statuses in addition to cvxpy's
UNSOLVABLE_STATUSES = (cp.INFEASIBLE, cp.UNBOUNDED)
# With these, even a solve that Clarabel reports as inaccurate has met its default tolerances.
STRICT_TOLERANCES = {
    **dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-10),
    **dict.fromkeys(["reduced_tol_gap_abs", "reduced_tol_gap_rel", "reduced_tol_feas"], 1e-8),
}
SHORT_UNSCALED_STEPS = {"equilibrate_enable": False, "max_step_fraction": 0.8}
# The options of `Problem.solve`, in the order in which they are tried.
SOLVER_SETTINGS: tuple[dict[str, Any], ...] = (
    {"solver": cp.CLARABEL, **STRICT_TOLERANCES},
    {"solver": cp.CLARABEL, **STRICT_TOLERANCES, **SHORT_UNSCALED_STEPS},
    {"solver": cp.CLARABEL},
    {"solver": cp.SCS, "eps": 1e-9, "max_iters": 10_000},
    {"solver": cp.OSQP, "eps_abs": 1e-9, "eps_rel": 1e-9, "max_iter": 50_000},
    {"solver": cp.SCIPY},
)
STATIONARITY_RTOL = 1e-4  # the fraction of the gradient's terms that may fail to cancel
STATIONARITY_ATOL = 1e-6  # in units of the objective; at a perfect fit, no terms cancel
PROBLEM_CLASS_OPTIONS = ("gp", "qcp")  # these change how cvxpy interprets the problem


class SolveRecord(NamedTuple):
    """The outcome of one intercepted call of `Problem.solve`."""

    problem: cp.Problem
    status: str  # a cvxpy status, NOT_CONVEX or FAILED
    values: list[Any]  # the values of `problem.variables()`, in that order
    inaccurate: bool = False


def solve_with_fallbacks(problem: cp.Problem, options: dict[str, Any]) -> SolveRecord:
    """Try each of SOLVER_SETTINGS, and leave the best solution in the variables of `problem`.

    `options` are the student's arguments to `solve`; only PROBLEM_CLASS_OPTIONS are used. A problem
    is certainly infeasible or unbounded only when two attempts agree.
    """
    class_options = {name: options[name] for name in PROBLEM_CLASS_OPTIONS if name in options}
    if not class_options and not problem.is_dcp():
        return SolveRecord(problem, NOT_CONVEX, [])
    attempts: list[SolveRecord] = []
    for settings in SOLVER_SETTINGS:
        is_strict = STRICT_TOLERANCES.keys() <= settings.keys()
        if not is_strict and any(map(_is_acceptable, attempts)):
            break
        try:
            stopped_early = _run_solver(problem, settings, class_options)
        except cp.SolverError:
            continue
        status = problem.status
        inaccurate = stopped_early or (status != cp.OPTIMAL and not is_strict)
        values = [variable.value for variable in problem.variables()]
        is_confirmed = status in UNSOLVABLE_STATUSES and any(
            attempt.status == status for attempt in attempts
        )
        if (status == cp.OPTIMAL and not inaccurate) or is_confirmed:
            return SolveRecord(problem, status, values)
        attempts.append(SolveRecord(problem, status, values, inaccurate))
    if not attempts:
        return SolveRecord(problem, FAILED, [], inaccurate=True)
    best_attempt = min(attempts, key=_rank_attempt)
    status = best_attempt.status.removesuffix("_inaccurate")
    if status not in UNSOLVABLE_STATUSES:
        status = cp.OPTIMAL  # so that an answer which tests the status returns its values
    set_solution(problem, best_attempt.values, status)
    return best_attempt._replace(status=status)


def _run_solver(
    problem: cp.Problem, settings: dict[str, Any], class_options: dict[str, Any]
) -> bool:
    """Solve `problem` in place, and return whether the solver reports a false optimum."""
    has_data = problem.variables() and all(p.value is not None for p in problem.parameters())
    if settings["solver"] != cp.CLARABEL or class_options or not has_data:
        ORIGINAL_SOLVE(problem, warm_start=False, **settings, **class_options)
        return False
    options = {name: value for name, value in settings.items() if name != "solver"}
    data, chain, inverse_data = problem.get_problem_data(cp.CLARABEL, solver_opts=options)
    solution = chain.solve_via_data(problem, data, solver_opts=options)
    problem.unpack_results(solution, chain, inverse_data)
    return problem.status.startswith(cp.OPTIMAL) and _has_large_gradient(
        data, np.array(solution.x), np.array(solution.z)
    )


def _has_large_gradient(data: dict[str, Any], x: FloatArray, z: FloatArray) -> bool:
    """Return whether the gradient of the Lagrangian, Px + c + A'z, is far from zero.

    Clarabel compares that gradient with its largest term, which hides a small slope in a large
    variable. Weighting each entry by its variable gives a change in the objective, in any units.
    """
    gradient = data["c"] + data["A"].T @ z
    term_sizes = np.abs(data["c"]) + abs(data["A"]).T @ np.abs(z)
    if "P" in data:
        gradient = gradient + data["P"] @ x
        term_sizes = term_sizes + abs(data["P"]) @ np.abs(x)
    tolerance = STATIONARITY_RTOL * (term_sizes @ np.abs(x)) + STATIONARITY_ATOL
    return bool(np.abs(gradient) @ np.abs(x) > tolerance)


def _is_acceptable(attempt: SolveRecord) -> bool:
    return not attempt.inaccurate and attempt.status.startswith(cp.OPTIMAL)


def _rank_attempt(attempt: SolveRecord) -> tuple[bool, bool]:
    """Return a key that sorts accurate attempts first, and then those that found an optimum."""
    return attempt.inaccurate, not attempt.status.startswith(cp.OPTIMAL)


def set_solution(problem: cp.Problem, values: list[Any], status: str = cp.OPTIMAL) -> None:
    """Give `problem` this `status`, and its variables these `values`, as if it had been solved."""
    primal_values = {}
    if status == cp.OPTIMAL:
        variable_ids = [variable.id for variable in problem.variables()]
        primal_values = dict(zip(variable_ids, values, strict=True))
    problem.unpack(Solution(status, np.nan, primal_values, {}, {}))


def is_solver_unusable(problem: cp.Problem, args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Return whether `problem.solve(*args, **options)` would raise, though `problem` is convex."""
    solver = args[0] if args else options.get("solver")
    if solver is None or (solver == cp.CLARABEL and len(args) + len(options) == 1):
        return False
    try:
        ORIGINAL_SOLVE(cp.Problem(problem.objective, problem.constraints), *args, **options)
    except Exception:
        return problem.is_dcp()
    return False
