"""A complete check of a constrained least-squares fit in one dimension.

A check module describes its exercise in a subclass of `RegressionModel`. `build_parts` then returns
three parts, which test the answer on sorted, shuffled and tied rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..._typing import FloatArray
from ...notebook.results import Mistake
from ..calls import Solved, solved
from ..conversion import as_array, close
from ..exceptions import Wrong
from ..formulation import Model, require_model
from . import core, feasibility, input_variants
from . import regression_samples as samples
from . import sample_data as data
from .core import KnownError, SimplifiedInputs, shrink_counterexample
from .regression_samples import SampleSpec, generate_sample

BoundArguments = tuple[float, ...]  # `(B,)`, or `()` if the model has no bound

MIN_ROWS_FOR_KNOWN_ERRORS = 8  # with fewer rows, different errors often give the same values
# These labels name no cause, so an input variant may explain them.
NONSPECIFIC_MISTAKES = (Mistake.UNEXPLAINED, Mistake.INFEASIBLE, Mistake.NOT_FINITE)

UNSORTED = input_variants.UNSORTED.replace_message(
    "Your function is correct on these rows when they are sorted by `x`, and fails when they are "
    "shuffled. Look for a line that assumes that `x` is sorted."
)
TIED = input_variants.TIED.replace_message(
    "Your function is correct when each input appears once, and fails when some repeat. Tied rows "
    "have the same input, so they must get the same fitted value. Each of them is a term in the "
    "loss."
)
INTEGERS = input_variants.INTEGERS.replace_message(
    "Your function is correct on floats, and fails on the same numbers as integers. If you apply "
    "`np.empty_like` or `.copy()` to an integer array, the result cannot store fractions."
)
LARGE_OFFSET = input_variants.LARGE_VALUES.replace_message(
    "Your function is correct on these rows, and fails when the same number, of size "
    "2,000,000,000, is added to every input. Look for a loss of precision, or a fixed number used "
    "as infinity."
)


class RegressionModel(ABC):
    """The fit that an exercise asks for. In each method, `bound` is `(B,)`, or empty if no B."""

    ban: tuple[str, ...]  # passed to `solved`
    needs_pairs = False  # whether `require_formulation` reads `solution.pairs`

    @abstractmethod
    def compute_fit(self, x: FloatArray, y: FloatArray, *bound: float) -> FloatArray:
        """Return the correct fitted value for each row."""

    @abstractmethod
    def find_violation(self, x: FloatArray, fitted: FloatArray, *bound: float) -> tuple[float, str]:
        """Return the largest excess of `fitted` over a constraint, and a message about it."""

    def compute_typical_bound(self, x: FloatArray, y: FloatArray) -> float | None:
        """Return a bound at which the fit follows `y` only in part, or None if there is no B."""
        return None

    def iter_known_errors(
        self, x: FloatArray, y: FloatArray, *bound: float
    ) -> Iterator[KnownError]:
        """Yield the known errors that are specific to this model."""
        yield from ()

    def require_formulation(self, x: FloatArray, solution: Solved) -> None:
        """Raise `Wrong` if correct values came from a formulation that the exercise excludes."""
        return


def build_parts(
    function: Any, model: RegressionModel, seed: int
) -> dict[str, Callable[[], object]]:
    """Return the parts that check `function(x, y, *bound)` against `model`, for `run`.

    Each part adds one input variant, so that one error costs the points of one part.
    """
    check = _RegressionCheck(function, model, np.random.default_rng(seed))
    parts = {
        "sorted inputs": check.check_sorted_rows,
        "shuffled inputs": check.check_shuffled_rows,
        "tied inputs": check.check_tied_rows,
    }
    x, y = generate_sample(np.random.default_rng(seed), samples.FORMULATION_SPEC)
    bound = check.compute_bound(samples.FORMULATION_SPEC, x, y)
    problem = Model(
        model.compute_fit(x, y, *bound),
        loss=partial(feasibility.compute_squared_error, y),
        violation=lambda fitted: model.find_violation(x, fitted, *bound)[0],
    )
    return require_model(parts, function, x, y, *bound, model=problem, ban=model.ban)


class _RegressionCheck:
    """The three parts, which run in order.

    A later part skips the cases whose failure an earlier part may already have penalized.
    """

    def __init__(self, function: Any, model: RegressionModel, rng: np.random.Generator) -> None:
        self.check_case = partial(_check_fit, function, model)
        self.model = model
        self.rng = rng
        self.sorted_passed = False
        self.shuffled_passed = False

    def check_sorted_rows(self) -> None:
        for spec in (
            samples.SORTED_SPECS
            if self.model.needs_pairs
            else (*samples.SORTED_SPECS, samples.LONG_SPEC)
        ):
            self._diagnose_sample(spec, *generate_sample(self.rng, spec))
        x, y = generate_sample(self.rng, samples.EXTREME_SPEC)
        y = data.stretch_values(y, samples.EXTREME_HALF_RANGE)
        for sign in (1, -1):
            extreme_x = x + sign * (data.MAX_INPUT - np.max(sign * x))
            extreme_y = y + sign * (data.MAX_RESPONSE - samples.EXTREME_HALF_RANGE)
            self._diagnose_sample(samples.EXTREME_SPEC, extreme_x, extreme_y)
        self.sorted_passed = True

    def check_shuffled_rows(self) -> None:
        for spec in samples.SHUFFLED_SPECS + (
            samples.SHUFFLED_SPECIAL_SPECS if self.sorted_passed else ()
        ):
            x, y = data.shuffle_rows(self.rng, *generate_sample(self.rng, spec))
            self._diagnose_sample(spec, x, y)
        self.shuffled_passed = True

    def check_tied_rows(self) -> None:
        for spec in samples.TIED_SPECS + (samples.TIED_SPECIAL_SPECS if self.sorted_passed else ()):
            self._diagnose_sample(spec, *generate_sample(self.rng, spec, tied=True))
        if self.sorted_passed:
            x, y = generate_sample(self.rng, samples.CLOSE_INPUTS_SPEC)
            if not self.model.needs_pairs:  # only the order matters, so one gap can be large
                x[-1] += 1
            self._diagnose_sample(samples.CLOSE_INPUTS_SPEC, x, y)
        if self.shuffled_passed:
            spec = samples.TIED_SPECS[-1]
            x, y = data.shuffle_rows(self.rng, *generate_sample(self.rng, spec, tied=True))
            self._diagnose_sample(spec, x, y)
            self._diagnose_sample(spec, x[::-1], y[::-1])  # a sort keeps tied rows in input order

    def _diagnose_sample(self, spec: SampleSpec, x: FloatArray, y: FloatArray) -> None:
        """Check the answer, and report a known error, an input variant or a counterexample."""
        bound = self.compute_bound(spec, x, y)
        failure = core.capture_failure(self.check_case, bound, x, y)
        if failure is None:
            return
        if isinstance(failure, Wrong) and not core.has_mistake(failure, *NONSPECIFIC_MISTAKES):
            raise failure
        # If the answer fails on sorted rows too, a pass on simplified input identifies no cause.
        is_isolated = self.sorted_passed or spec == samples.EXTREME_SPEC
        simplified_inputs = self._simplify_sample(spec, x, y) if is_isolated else {}
        shrink = partial(shrink_counterexample, partial(self.check_case, bound), x, y, min_rows=4)
        core.diagnose_input_variant(self.check_case, (bound, x, y), simplified_inputs, shrink)

    def _simplify_sample(self, spec: SampleSpec, x: FloatArray, y: FloatArray) -> SimplifiedInputs:
        """Return the main variant of the sample, with the arguments of `check_case` without it."""
        if spec == samples.CLOSE_INPUTS_SPEC:
            rescaled_x = np.append(0, np.diff(x).clip(max=1e-7).cumsum()) / 1e-7
            bound = self.compute_bound(spec, rescaled_x, y)
            return {input_variants.CLOSE_INPUTS: (bound, rescaled_x, y)}
        bound = self.compute_bound(spec, x, y)
        if spec == samples.EXTREME_SPEC:
            return {LARGE_OFFSET: (bound, x - x.min(), y)}
        if x.dtype.kind == "i":
            return {INTEGERS: (bound, x.astype(float), y.astype(float))}
        first_rows = np.sort(np.unique(x, return_index=True)[1])
        if len(first_rows) < len(x):
            return {TIED: (bound, x[first_rows], y[first_rows])}
        order = x.argsort(kind="stable")
        return {UNSORTED: (bound, x[order], y[order])}

    def compute_bound(self, spec: SampleSpec, x: FloatArray, y: FloatArray) -> BoundArguments:
        typical_bound = self.model.compute_typical_bound(x, y)
        if typical_bound is None:
            return ()
        return (float(f"{spec.relative_bound * typical_bound:.2g}"),)


def _check_fit(
    function: Any, model: RegressionModel, bound: BoundArguments, x: FloatArray, y: FloatArray
) -> None:
    """Raise `Wrong` unless `function(x, y, *bound)` solves the problem that `model` describes."""
    distinct_count = len(np.unique(x))
    if distinct_count < 2:  # shrinking produced an input that the exercise excludes
        return
    expected = model.compute_fit(x, y, *bound)
    tolerance = core.compute_solver_tolerance(y)
    group_means = _compute_group_means(x, y)
    is_slack = close(expected, group_means, tolerance)
    shortcut = distinct_count == 2 or bool(np.ptp(expected) < tolerance) or is_slack
    pairs = model.needs_pairs and not shortcut
    solution = solved(function, x, y, *bound, ban=model.ban, shortcut=shortcut, pairs=pairs)
    fitted = _read_fitted_values(solution.result, len(x), distinct_count)
    if close(fitted, expected, tolerance):
        model.require_formulation(x, solution)
        return

    draw = feasibility.make_fit_plotter(x, y, fitted)
    if is_slack:
        feasibility.require_ties_agree(x, y, fitted, tolerance)
    elif len(x) >= MIN_ROWS_FOR_KNOWN_ERRORS and 0 not in bound and np.ptp(fitted) > tolerance:
        feasibility.require_row_order(x, y, fitted, expected, tolerance)
        if close(fitted, y, tolerance) or close(fitted, group_means, tolerance):
            raise Wrong(
                "nothing binds",
                "Your fitted values are those of a fit with no bound, which the model does not "
                "allow here. Either you do not pass your constraints to `cp.Problem`, or they are "
                "much too weak.",
                draw,
            )
        # Many different errors leave all but a few fitted values equal to `y`.
        if np.mean(np.abs(fitted - y) > tolerance) >= 1 / 3:
            known_errors = [
                *_iter_common_errors(model, bound, x, y),
                *model.iter_known_errors(x, y, *bound),
            ]
            core.raise_if_known_error(fitted, known_errors, tolerance, draw, expected=expected)
        feasibility.require_ties_agree(x, y, fitted, tolerance)
    excess, violation = model.find_violation(x, fitted, *bound)
    if excess <= tolerance:
        violation = (
            "Other values satisfy the constraints and have a smaller squared error. "
            f"{core.describe_largest_error(fitted, expected)}"
        )
    if not close(fitted, _compute_group_means(x, fitted), tolerance):
        violation = "Rows with the same input must get the same value."
    raise core.build_counterexample(violation, fitted, draw, x=x, y=y, **dict(zip(["B"], bound)))


def _read_fitted_values(result: Any, row_count: int, distinct_count: int) -> FloatArray:
    """Convert `result` to an array of length `row_count`, or raise `Wrong`."""
    is_sequence = isinstance(result, (np.ndarray, list))
    if distinct_count < row_count and is_sequence and len(result) == distinct_count:
        raise Wrong(
            "one value per distinct x",
            "You return one value for each distinct input, but some inputs have several rows. "
            "Give every row the value of its input.",
        )
    return as_array(result, (row_count,))


def _compute_group_means(x: FloatArray, y: FloatArray) -> FloatArray:
    """Return, for each row, the mean of `y` over the rows that have the same `x`."""
    is_tied = x[:, None] == x
    return is_tied @ y / is_tied.sum(axis=1)


def _iter_common_errors(
    model: RegressionModel, bound: BoundArguments, x: FloatArray, y: FloatArray
) -> Iterator[KnownError]:
    """Yield the known errors that are possible with every model."""

    def compute_fit(x: FloatArray, y: FloatArray) -> FloatArray:
        return model.compute_fit(x, y, *bound)

    if bound:
        message = "You return the fit for B = 1, but `B` has a different value here."
        yield KnownError(model.compute_fit(x, y, 1), "B ignored", message)

    # Constraining consecutive rows is equivalent to fitting against their cumulative distance.
    consecutive_fit = compute_fit(np.abs(np.diff(x, prepend=x[0])).cumsum(), y)
    yield KnownError(
        consecutive_fit,
        UNSORTED.mistake,
        "You treat consecutive rows as neighbours, but `x` is not sorted here. Neighbours are "
        "inputs that are adjacent after sorting.",
    )
    sorted_x_fit = compute_fit(np.sort(x), y)
    for values in (sorted_x_fit, sorted_x_fit[x.argsort().argsort()]):
        if not close(values, consecutive_fit):
            message = "You sort `x` but not `y`. Apply the same permutation to both."
            yield KnownError(values, "y left behind", message)

    distinct_x, first_rows, inverse = np.unique(x, return_index=True, return_inverse=True)
    last_rows = len(x) - 1 - np.unique(x[::-1], return_index=True)[1]
    for rows in (first_rows, last_rows):
        message = (
            "You keep one row for each input and discard the others. The loss must include every "
            "row."
        )
        yield KnownError(compute_fit(distinct_x, y[rows])[inverse], "ties dropped", message)
    yield KnownError(
        compute_fit(distinct_x, _compute_group_means(x, y)[first_rows])[inverse],
        "ties unweighted",
        "You average tied rows and then count each average once. An input that occurs four times "
        "must have four times the weight in the loss.",
    )
