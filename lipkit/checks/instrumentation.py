"""`observe_call`, which makes one instrumented call in the process that holds the student's code.

In a notebook, that is the check's own process. Under the grader it is a different one, so
`CallRequest` and `CallObservation` are tuples of data, and `calls` interprets the observation.
"""

import copy
import functools
import inspect
from contextlib import AbstractContextManager
from typing import Any, NamedTuple
from unittest import mock

import cvxpy as cp
import numpy as np

from . import call_guard, cvxpy_analysis, cvxpy_probes, cvxpy_solver
from .cvxpy_solver import SolveRecord
from .exceptions import Wrong
from .tracebacks import describe_exception


class CallRequest(NamedTuple):
    """The arguments for a student's function, and what to find out about the call."""

    args: tuple[Any, ...]
    options: dict[str, Any]
    ban: tuple[str, ...]
    analyze_solution: bool = False  # test whether the result depends on a cvxpy solution
    curve_inputs: Any = None  # where to evaluate the result for that test, if it is a curve
    find_pairs: bool = False  # find the pairs of entries that the constraints compare
    probe_problem: bool = False  # evaluate the problem at other points that it allows


class CallObservation(NamedTuple):
    """What happened during one call of a student's function."""

    result: Any = None
    crash: Any = None  # the fields of a `CrashReport`, if the function raised an exception
    accepts_arguments: bool = True
    banned_call: str = ""  # the first function of lipkit that it called and may not call
    solver_status: str = ""  # the status of the last solve, if there was one
    solver_inaccurate: bool = False  # at least one solve was inaccurate
    requested_solver_fails: bool = False  # the student's own call to `solve` would have raised
    problem: Any = None  # the largest problem that the function solved
    solutions: Any = ()  # the values of that problem's variables
    depends_on_solution: bool = False
    pairs: Any = None  # the fields of `ConstraintPairs`
    probes: Any = None  # the fields of `ProblemProbes`
    parameter_names: Any = ()  # the function's names for its first arguments


@functools.singledispatch
def observe_call(function: Any, request: CallRequest) -> CallObservation:
    """Call `function` as `request` specifies, and return what happened.

    The grader registers an overload for its proxy type, which sends `request` to the student's
    process and runs this implementation there.
    """
    parameter_names = []
    try:
        signature = inspect.signature(function)
        signature.bind(*request.args, **request.options)
        parameter_names = [
            name
            for name, parameter in signature.parameters.items()
            if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        ]
    except TypeError:
        return CallObservation(accepts_arguments=False)
    except ValueError:  # a compiled function has no signature to inspect
        pass
    interceptor = _SolveInterceptor()
    result = crash = None
    args, options = _copy_arguments(request)
    guard = call_guard.CallGuard(request.ban)
    with interceptor.patch_solve():
        try:
            result = call_guard.unwrap_callback(guard.call_answer(function, args, options))
        except Wrong:  # raised by a callback that the check passed to the function
            raise
        except (Exception, SystemExit) as error:
            crash = describe_exception(error)
    observation = CallObservation(
        result, crash, banned_call=guard.banned_call, parameter_names=parameter_names
    )
    solves = interceptor.solves
    if not solves:
        return observation
    largest_solve = cvxpy_analysis.find_largest_solve(solves)
    observation = observation._replace(
        solver_status=solves[-1].status,
        solver_inaccurate=any(solve.inaccurate for solve in solves),
        requested_solver_fails=interceptor.requested_solver_fails,
        problem=largest_solve.problem,
        solutions=[np.array(value, float) for value in largest_solve.values],
    )
    is_solved = crash is None and observation.solver_status == cp.OPTIMAL
    if request.analyze_solution and is_solved and not guard.banned_call:
        return _analyze_solution(function, request, observation, solves)
    return observation


def _copy_arguments(request: CallRequest) -> tuple[list[Any], dict[str, Any]]:
    """Return the arguments of `request` as copies that the function may sort or overwrite."""

    def copy_argument(value: Any) -> Any:
        if isinstance(value, (np.ndarray, list)):
            value = copy.deepcopy(value)
        return call_guard.wrap_callback(value)

    options = {name: copy_argument(value) for name, value in request.options.items()}
    return [copy_argument(value) for value in request.args], options


def _analyze_solution(
    function: Any, request: CallRequest, observation: CallObservation, solves: list[SolveRecord]
) -> CallObservation:
    """Return `observation` with its fields `depends_on_solution`, `pairs` and `probes` set."""

    def evaluate_result(result: Any) -> Any:
        return result(np.array(request.curve_inputs)) if callable(result) else result

    def run_answer() -> Any:
        args, options = _copy_arguments(request)
        return evaluate_result(function(*args, **options))

    result = observation.result
    if isinstance(result, np.ndarray):
        result = result.copy()  # later calls of the function may overwrite it
    try:
        values = evaluate_result(result)
    except Exception:  # the check reports this error when it evaluates the curve itself
        return observation._replace(depends_on_solution=True)
    pairs = probes = None
    if request.probe_problem:
        probes = cvxpy_probes.probe_problem(run_answer, values, solves)
    if request.find_pairs:
        pairs = cvxpy_analysis.find_constraint_pairs(run_answer, values, solves)
    depends_on_solution = cvxpy_analysis.is_solution_used(run_answer, values, solves)
    if callable(result):
        cvxpy_analysis.restore_solutions(run_answer, solves)
    return observation._replace(
        result=result, depends_on_solution=depends_on_solution, pairs=pairs, probes=probes
    )


class _SolveInterceptor:
    """Replaces `Problem.solve`, because the formulation is graded and the solver choice is not."""

    def __init__(self) -> None:
        self.solves: list[SolveRecord] = []
        self.requested_solver_fails = False

    def patch_solve(self) -> AbstractContextManager[object]:
        def solve_problem(problem: cp.Problem, *args: Any, **options: Any) -> Any:
            with call_guard.pause_call_tracing():
                return self._solve_and_record(problem, args, options)

        return mock.patch.object(cp.Problem, "solve", solve_problem)

    def _solve_and_record(
        self, problem: cp.Problem, args: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        if not self.solves:
            self.requested_solver_fails = cvxpy_solver.is_solver_unusable(problem, args, options)
        solve = cvxpy_solver.solve_with_fallbacks(problem, options)
        self.solves.append(solve)
        if solve.status == cvxpy_solver.NOT_CONVEX:
            raise cp.DCPError("The problem does not follow cvxpy's rules for convexity.")
        if solve.status == cvxpy_solver.FAILED:
            raise cp.SolverError("No solver could solve the problem.")
        return problem.value
