"""`call` and `solved`, the functions through which a check runs a student's code.

`instrumentation` makes the call and reports what happened. This module decides what that report
means for the student, and always runs in the check's own process.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from .._typing import FloatArray
from ..notebook.results import Mistake
from .call_guard import FIT_FUNCTION_NAMES
from .conversion import require_answered
from .cvxpy_analysis import ConstraintPairs
from .cvxpy_solver import NOT_CONVEX
from .exceptions import NotAttempted, Wrong
from .instrumentation import CallObservation, CallRequest, observe_call
from .runner import get_part_context
from .tracebacks import CrashReport, build_student_error

REQUESTED_SOLVER_WARNING = (
    "The check used its own solver, so you lose no points. Outside the check, your call to "
    "`solve` would fail. Pass `solver=cp.CLARABEL`."
)
# The label and message for each status that shows an error in the student's formulation.
FEEDBACK_BY_STATUS = {
    NOT_CONVEX: (
        "not convex to cvxpy",
        "cvxpy cannot verify that your problem is convex. Look for a product or quotient of "
        "variables, a convex term in an equality or on the greater side of an inequality, or "
        "`Maximize` in place of `Minimize`.",
    ),
    cp.INFEASIBLE: (
        Mistake.INFEASIBLE,
        "No values of your variables satisfy all your constraints, though the exercise's problem "
        "has a solution here.",
    ),
    cp.UNBOUNDED: (
        "unbounded problem",
        "Your objective is unbounded. Is a sign wrong, or a constraint missing?",
    ),
}


@dataclass(frozen=True)
class Solved:
    """The return value of `solved`. It unpacks as `result, problem`."""

    result: Any  # what the function returned
    problem: Any  # the largest `cp.Problem` that it solved; with `shortcut`, possibly None
    solutions: list[FloatArray]  # the flattened value of each variable of `problem`
    pairs: ConstraintPairs | None  # None unless they were requested and could be determined

    def __iter__(self) -> Any:
        return iter((self.result, self.problem))


def call(
    function: Any, /, *args: Any, ban: Collection[str] = FIT_FUNCTION_NAMES, **options: Any
) -> Any:
    """Call a student's function on copies of the arguments, and return its result.

    Parameters
    ----------
    function : callable
        The answer, or a curve that an answer returned.
    *args, **options
        The function's arguments. `ban` does not apply to callables among them.
    ban : collection of str
        The names of lipkit's public functions and classes that the answer must not reach. One
        `fit_` function stands for all of them. Check modules and private modules are always banned.

    Raises
    ------
    StudentError
        If the function raised an exception. The error also has that exception's built-in class.
    NotAttempted
        If `function` or its result is a placeholder.
    Wrong
        If the function rejects these arguments, calls a banned name, or returns None.
    """
    request = CallRequest(args, options, tuple(ban))
    return _extract_result(request, observe_answer(function, request))


def solved(
    function: Any,
    /,
    *args: Any,
    ban: Collection[str] = FIT_FUNCTION_NAMES,
    shortcut: bool = False,
    at: FloatArray | None = None,
    pairs: bool = False,
    **options: Any,
) -> Solved:
    """Call a student's function, and require its result to come from a cvxpy problem.

    Parameters
    ----------
    function, *args, ban, **options
        As for `call`.
    shortcut : bool
        Whether this is a special case, such as a slack bound, that may be answered without solving.
    at : ndarray, optional
        If the function returns a curve, the inputs at which the curve must depend on the solution.
    pairs : bool
        Whether to find the pairs of entries of the result that the constraints compare.

    Raises
    ------
    Wrong
        If the problem is not convex, is infeasible or is unbounded. Unless `shortcut` is true, also
        if no problem was solved or the result does not depend on the solution. The exceptions of
        `call` are raised too.
    """
    analyze_solution = pairs or not shortcut
    request = CallRequest(args, options, tuple(ban), analyze_solution, at, pairs)
    return read_solution(request, observe_answer(function, request), shortcut)


def read_solution(request: CallRequest, observation: CallObservation, shortcut: bool) -> Solved:
    """Return the solution in `observation`, or raise as `solved` does."""
    if observation.solver_status in FEEDBACK_BY_STATUS:
        raise Wrong(*FEEDBACK_BY_STATUS[observation.solver_status])
    result = _extract_result(request, observation)
    if not shortcut and observation.problem is None:
        raise Wrong(
            "nothing solved",
            "This exercise is about the formulation: build a `cp.Problem` and solve it inside "
            "your function.",
        )
    if not shortcut and not observation.depends_on_solution:
        raise Wrong(
            "not from the problem",
            "What you return does not depend on the solution of your problem. This exercise is "
            "about the formulation, so return the values that cvxpy found.",
        )
    solutions = [np.asarray(values, float).ravel() for values in observation.solutions]
    constraint_pairs = observation.pairs and ConstraintPairs(*observation.pairs)
    return Solved(result, observation.problem, solutions, constraint_pairs)


def observe_answer(function: Any, request: CallRequest) -> CallObservation:
    """Call `function` as `request` specifies, and raise if the call itself is not acceptable."""
    require_answered(function)
    if not callable(function):
        raise Wrong(
            "not a function",
            "This name no longer holds your function. Did a later cell reuse it for a result?",
        )
    observation = observe_call(function, request)
    if not observation.accepts_arguments:
        raise Wrong("changed arguments", "Keep the function's arguments as they were in the stub.")
    if observation.banned_call:
        raise Wrong(
            "calls lipkit",
            f"Your answer uses lipkit's own `{observation.banned_call}`. This exercise asks you to "
            "write the computation yourself. You may compare with lipkit in another cell.",
        )
    context = get_part_context()
    if observation.solver_status:
        context.last_solve_inaccurate = bool(observation.solver_inaccurate)
    if observation.requested_solver_fails:
        context.warnings.append(REQUESTED_SOLVER_WARNING)
    return observation


def name_arguments(request: CallRequest, observation: CallObservation) -> dict[str, Any]:
    """Return the arguments of `request` by the names of the answer's parameters."""
    names = list(map(str, observation.parameter_names))
    names += [f"argument_{index + 1}" for index in range(len(names), len(request.args))]
    return dict(zip(names, request.args)) | request.options


def _extract_result(request: CallRequest, observation: CallObservation) -> Any:
    """Return the result in `observation`, or raise if the call produced none."""
    if observation.crash:
        error = build_student_error(CrashReport(*observation.crash))
        error.inputs = name_arguments(request, observation)
        raise error
    if observation.result is Ellipsis:
        raise NotAttempted
    if observation.result is None:
        raise Wrong(
            "returns None",
            "Your function returned `None`. Is a `return` missing, or did it return the `.value` "
            "of a variable whose problem was never solved?",
        )
    return observation.result
