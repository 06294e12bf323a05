"""`require_model`, which verifies that an answer's cvxpy problem expresses the exercise's model.

A problem expresses the model if the points that it allows satisfy the model's constraints, and its
objective at those points is an increasing function of the model's loss. `cvxpy_probes` finds the
points.
"""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._typing import FloatArray
from ..notebook.results import Mistake
from .call_guard import FIT_FUNCTION_NAMES
from .calls import call, name_arguments, observe_answer, read_solution
from .conversion import as_array, close
from .cvxpy_probes import ProblemProbes
from .exceptions import AnswerError, Undecided, Wrong
from .instrumentation import CallRequest

Part = Callable[[], object]

RESULT_RTOL = 0.01  # as a fraction of the range of the expected result
OBJECTIVE_RTOL = 0.005  # as a fraction of the range of the loss over the probes
MISTAKE = "not the model"
REQUIREMENT = (
    "This exercise is about the formulation: the objective must be the model's loss, and the "
    "constraints must be the model's constraints."
)
UNDECIDED_MESSAGE = (
    "Your values are right, but the check cannot confirm that your cvxpy problem is the one in the "
    "exercise, so a person will mark it. One problem, with the objective and the constraints as "
    "they are stated, would be confirmed now."
)


class Model(NamedTuple):
    """An exercise's optimization problem on one test case.

    Attributes
    ----------
    expected : ndarray
        An optimal result.
    loss : callable
        A function from a result to the objective, or to an increasing affine function of it.
    violation : callable
        A function from a result to its largest excess over the bound, in the result's units.
    """

    expected: FloatArray
    loss: Callable[[FloatArray], Any]
    violation: Callable[[FloatArray], Any]


def require_model(
    parts: Mapping[str, Part],
    function: Any,
    /,
    *args: Any,
    model: Model,
    ban: Collection[str] = FIT_FUNCTION_NAMES,
    at: FloatArray | None = None,
) -> dict[str, Part]:
    """Return `parts`, each of which now also requires `function` to formulate `model` in cvxpy.

    The problem is examined once, after a part has otherwise passed. That part then raises `Wrong`
    if the problem is not the model, and `Undecided` if that cannot be determined.

    Parameters
    ----------
    parts : dict of str to callable
        As for `run`.
    function, ban, at
        As for `solved`.
    *args
        One plain test case: a few rows, values of size 1, and a bound that is active.
    model : Model
        The problem on that test case.
    """
    request = CallRequest(args, {}, tuple(ban), True, at, probe_problem=True)

    @functools.cache
    def find_error() -> AnswerError | Undecided | None:
        try:
            return _examine_problem(function, request, model)
        except AnswerError as error:
            return error

    passed_names = set()

    def run_part(name: str) -> object:
        return_value = parts[name]()
        passed_names.add(name)
        error = find_error()
        # An error in the values costs one part, and only if it has not already cost another.
        is_value_error = isinstance(error, Wrong) and error.mistake == Mistake.UNEXPLAINED
        if error and (not is_value_error or len(passed_names) == len(parts)):
            raise error
        return return_value

    return {name: functools.partial(run_part, name) for name in parts}


def _examine_problem(function: Any, request: CallRequest, model: Model) -> Wrong | Undecided | None:
    """Return the error for a problem that is not known to express `model`, or else None."""
    observation = observe_answer(function, request)
    result = read_solution(request, observation, shortcut=False).result
    if callable(result):
        result = call(result, request.curve_inputs, ban=request.ban)
    result = as_array(result, model.expected.shape)
    tolerance = RESULT_RTOL * np.ptp(model.expected)
    has_minimum_loss = np.isclose(model.loss(result), model.loss(model.expected), atol=0)
    is_optimal = close(result, model.expected, tolerance) or (
        has_minimum_loss and model.violation(result) <= tolerance
    )
    if not is_optimal:
        message = f"You return {result.round(4).tolist()}, which is not the best fit to this input."
        return Wrong(Mistake.UNEXPLAINED, message, inputs=name_arguments(request, observation))
    if observation.probes is None:
        return Undecided(UNDECIDED_MESSAGE)
    return _compare_probes(ProblemProbes(*observation.probes), model, tolerance)


def _compare_probes(
    probes: ProblemProbes, model: Model, tolerance: float
) -> Wrong | Undecided | None:
    results = probes.results.reshape(-1, *model.expected.shape)
    steps = probes.results - probes.results[0]
    is_pinned = np.abs(steps).max() <= 2 * tolerance
    is_feasible = max(map(model.violation, results)) <= tolerance
    has_model_loss = _is_increasing_function(
        probes.objective_values, list(map(model.loss, results))
    )
    if is_feasible and has_model_loss and not is_pinned:
        return None
    # The answer's result is the unconstrained minimum of its objective.
    is_distance = abs(probes.objective_values[0]) <= 1e-6 * np.ptp(probes.objective_values) or (
        _is_increasing_function(probes.objective_values, (steps**2).sum(axis=1))
    )
    if probes.solve_count > 1:  # the problems together may express the model
        return Undecided(UNDECIDED_MESSAGE)
    if is_pinned:
        reason = "Your constraints allow only values that were computed before the solve."
    elif has_model_loss:
        reason = "Your constraints allow values that the model does not allow."
    elif is_distance or (is_feasible and not probes.is_objective_affine):
        reason = "Your objective does not measure the model's loss of the values that you return."
    else:  # it may be the model's dual, or a penalized form
        return Undecided(UNDECIDED_MESSAGE)
    return Wrong(MISTAKE, f"{reason} {REQUIREMENT}")


def _is_increasing_function(objective_values: FloatArray, losses: Any) -> bool:
    """Return whether `losses` are an increasing affine function of a transform of the objective.

    The square covers a norm, and the logarithm covers a geometric mean.
    """
    losses = np.asarray(losses, float)
    logarithms = np.sign(objective_values) * np.log(np.abs(objective_values))
    for values in (objective_values, objective_values**2, logarithms):
        if not (np.isfinite([values, losses]).all() and np.ptp(values)):
            continue
        standardized = (values - values.mean()) / values.std()
        slope = standardized @ losses / len(losses)
        residuals = losses - losses.mean() - slope * standardized
        if slope > 0 and np.abs(residuals).max() <= OBJECTIVE_RTOL * np.ptp(losses):
            return True
    return False
