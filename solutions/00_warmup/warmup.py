"""Checks for 00_warmup: first cvxpy problems, monotone and bounded-variation fits, and steps."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from matplotlib.axes import Axes

from lipkit import Curve, fit_bv, fit_line, fit_monotone, plots, sample_mse
from lipkit.checks import (
    Model,
    ProofItem,
    Wrong,
    as_array,
    as_number,
    build_proof_parts,
    call,
    check_choice,
    check_formula,
    close,
    read_entry,
    require_model,
    run,
    solved,
)
from lipkit.checks.diagnostics.core import (
    KnownError,
    build_counterexample,
    compute_solver_tolerance,
    describe_largest_error,
    raise_if_known_error,
    shrink_counterexample,
)
from lipkit.checks.diagnostics.feasibility import compute_squared_error
from lipkit.checks.diagnostics.input_variants import check_integer_inputs
from lipkit.checks.diagnostics.interpolation import (
    InterpolationCheck,
    Query,
    generate_exterior_points,
    generate_interior_points,
    generate_knots,
)
from lipkit.checks.diagnostics.regression import INTEGERS, RegressionModel, build_parts
from lipkit.checks.diagnostics.sample_data import (
    INTEGER_SCALE,
    LARGE_SCALE,
    MAX_RESPONSE,
    SMALL_SCALE,
    UNIT_SCALE,
    DataScale,
    generate_inputs,
    scale_responses,
    shuffle_rows,
    stretch_values,
)

# With x as far from zero as in LARGE_SCALE, the intercept would depend on the slope's last digits.
LARGE_SCALE_NEAR_ZERO = LARGE_SCALE._replace(x_start=10.5)
SMALL_SLOPES = DataScale(0.0, 11.0, 0.0, 0.3, 2)  # slopes of a few thousandths
LARGE_RESPONSES = DataScale(-270.0, 10.0, 0.0, MAX_RESPONSE / 3.1, 1)


def loss(function: Any, seed: int = 0) -> None:
    """Check Exercise 0.1: `function(y, fitted)` returns the mean squared error."""
    rng = np.random.default_rng(seed)
    check_case = partial(_check_loss, function)

    def check_value() -> None:
        for n, scale in [(4, UNIT_SCALE), (30, LARGE_SCALE), (7, INTEGER_SCALE), (1, SMALL_SCALE)]:
            values = rng.standard_normal(n)
            errors = rng.uniform(1.2, 3, n) * np.resize([1, -0.3, 1], n)
            check_case(scale_responses(values + errors, scale), scale_responses(values, scale))
        check_case(*(stretch_values(rng.random(5), MAX_RESPONSE) for _ in range(2)))
        integers = rng.integers(-9, 9, 6)
        floats = integers + rng.uniform(0.6, 0.9, 6).round(2)
        check_integer_inputs(check_case, integers, floats, variant=INTEGERS)
        check_integer_inputs(check_case, floats, integers, variant=INTEGERS)

    run("Exercise 0.1", {"value": check_value})


def _check_loss(function: Any, y: np.ndarray, fitted: np.ndarray) -> None:
    actual = as_number(call(function, y, fitted, ban=("sample_mse",)))
    expected = sample_mse(lambda _: fitted, lambda _: y, np.arange(len(y)))
    tolerance = 1e-3 * max(1.0, np.ptp(y))
    if close(actual, expected, tolerance):
        return
    errors = y - fitted
    not_squared = "You average the errors without squaring them first."
    known_errors = [
        KnownError(expected * len(y), "sum for mean", "That is the total. The loss is an average."),
        KnownError(np.sqrt(expected), "square root", "That is the square root of the loss."),
        KnownError(np.abs(errors).mean(), "not squared", not_squared),
        KnownError(errors.mean(), "not squared", not_squared),
        KnownError(
            errors.mean() ** 2, "squared too late", "You square the average, not each error."
        ),
        KnownError(
            errors.var(), "variance", "That is the variance, which ignores a constant error."
        ),
    ]
    if len(y) > 2:  # on fewer rows, different errors give the same number
        raise_if_known_error(actual, known_errors, tolerance, expected=expected)
    violation = f"That is not the mean squared difference, which is {expected:.4f}."
    raise build_counterexample(violation, actual, y=y, fitted=fitted)


def gentle_line(function: Any, seed: int = 0) -> None:
    """Check Exercise 0.2: `function(x, y, B)` fits a line whose slope is between -B and B."""
    rng = np.random.default_rng(seed)

    def check_sample(n: int, scale: DataScale, trend: int, relative_bound: float) -> None:
        """Check one sample, with B equal to `relative_bound` times the unconstrained slope."""
        x = np.repeat(generate_inputs(rng, n, scale), np.resize([1, 2, 1, 1], n))
        values = trend * 3 * (x - x.min()) / np.ptp(x) + rng.uniform(-0.5, 0.5, len(x))
        x, y = shuffle_rows(rng, x, scale_responses(values, scale))
        B = float(f"{relative_bound * abs(fit_line(x, y).slope):.2g}")
        shrink_counterexample(partial(_check_line, function, B), x, y, min_rows=4)

    def check_slack_bound() -> None:
        check_sample(5, UNIT_SCALE, 1, 1.6)
        check_sample(20, LARGE_SCALE_NEAR_ZERO, -1, 1.3)
        check_sample(9, INTEGER_SCALE, 1, 40)
        check_sample(2, UNIT_SCALE, -1, 3)
        check_sample(5, SMALL_SLOPES, 1, 2)

    def check_active_bound(trend: int) -> None:
        check_sample(5, UNIT_SCALE, trend, 0.5)
        check_sample(20, LARGE_SCALE_NEAR_ZERO, trend, 0.8)
        check_sample(9, INTEGER_SCALE, trend, 0.4)
        check_sample(4, UNIT_SCALE, trend, 0)
        check_sample(7, LARGE_RESPONSES, trend, 0.9)

    parts: dict[str, Callable[[], None]] = {
        "a slope within the bound": check_slack_bound,
        "a large positive slope": partial(check_active_bound, 1),
        "a large negative slope": partial(check_active_bound, -1),
    }
    x = np.array([-0.6, -0.3, 0.3, 0.7, 0.9, 1.4])
    y, B = (2 * x - 1 + rng.uniform(-0.3, 0.3, len(x))).round(2), 0.6
    model = Model(
        expected=np.array([np.mean(y - B * x), B]),
        loss=lambda line: compute_squared_error(y, line[0] + line[1] * x),
        violation=lambda line: abs(line[1]) - B,
    )
    run("Exercise 0.2", require_model(parts, function, x, y, B, model=model, ban=("fit_line",)))


def _check_line(function: Any, B: float, x: np.ndarray, y: np.ndarray) -> None:
    if np.ptp(x) == 0:  # shrinking produced an input that the exercise excludes
        return
    unconstrained_slope = fit_line(x, y).slope

    def fit_intercept(slope: float) -> list[float]:
        """Return `[intercept, slope]` for the least-squares line that has this `slope`."""
        return [float(np.mean(y - slope * x)), slope]

    shortcut = B == 0 or abs(unconstrained_slope) <= B
    result = solved(function, x, y, B, ban=("fit_line",), shortcut=shortcut).result
    actual = as_array(result, (2,), "Your (intercept, slope)")
    expected = fit_intercept(np.clip(unconstrained_slope, -B, B))
    tolerance = compute_solver_tolerance(y)
    if close(actual, expected, tolerance):
        return
    intercept, slope = actual

    def draw_line(ax: Axes) -> None:
        plots.plot_fit(x, y, {"your line": lambda x_new: intercept + slope * x_new}, ax=ax)

    known_errors = [
        KnownError(expected[::-1], "swapped", "Return the intercept first and the slope second."),
        KnownError(
            fit_intercept(unconstrained_slope),
            "slope not limited",
            "You return the ordinary least-squares line, which is too steep here. `B` limits both "
            "positive and negative slopes.",
        ),
    ]
    if abs(unconstrained_slope) > 1:
        unit_fit = fit_intercept(np.clip(unconstrained_slope, -1, 1))
        message = "You limit the slope to 1 for every value of `B`."
        known_errors.append(KnownError(unit_fit, "B ignored", message))
    if B > 0:  # an error that appears only when B is 0 is none of these
        raise_if_known_error(actual, known_errors, tolerance, draw_line, expected=expected)
    violation = (
        "Another line satisfies the bound and has a smaller squared error. "
        f"{describe_largest_error(actual, expected)}"
    )
    if abs(slope) > B + tolerance:
        violation = "The slope must be between `-B` and `B`."
    raise build_counterexample(violation, actual, draw_line, x=x, y=y, B=B)


class ErrorBars(NamedTuple):
    """Vertical intervals from `low` to `high` at the inputs `x`."""

    x: np.ndarray
    low: np.ndarray
    high: np.ndarray


def line_exists(function: Any, seed: int = 0) -> None:
    """Check Exercise 0.3: `function(x, low, high)` returns whether a line meets every bar.

    Each part has both feasible and infeasible cases, so that no constant answer passes.
    """
    rng = np.random.default_rng(seed)

    def check_trend(trend: int) -> None:
        for bars, is_feasible in _generate_bar_cases(rng, trend):
            _check_feasibility(function, bars, is_feasible)

    parts = {"rising bars": partial(check_trend, 1), "falling bars": partial(check_trend, -1)}
    run("Exercise 0.3", parts)


def _generate_bar_cases(rng: np.random.Generator, trend: int) -> Iterator[tuple[ErrorBars, bool]]:
    """Yield sets of shuffled bars, each with whether a line passes through all of them."""
    # Across these settings, both ends of every bar determine the result at least once.
    settings = [(0, 1, 0.1, 0.1), (1, 1, 1, 1), (0, -1, 25.0, 0.001), (1, -1, 0.001, 2.5)]
    for first_index, side, x_step, y_step in settings:
        gaps = [8, 7, 2, 1, 1] if first_index else [1, 1, 2, 9, 7]
        x = np.cumsum([rng.integers(-12, 5), *gaps])
        line = trend * rng.integers(5, 9) * x + side * rng.integers(30, 90)
        # The ends of three long, nonadjacent bars constrain the line. The other bars are slack.
        outer_indices, middle_index = [first_index, first_index + 4], first_index + 2
        # How far each bar extends below and above the line, or the reverse if `side` is -1.
        below, above = rng.integers(12, 30, (2, 6))
        below[outer_indices] = 2
        above[outer_indices] = rng.integers(60, 120, 2)
        below[middle_index] = rng.integers(60, 120)
        for margin in (2, -5):
            above[middle_index] = margin
            low, high = np.sort([line - side * below, line + side * above], axis=0)
            yield ErrorBars(*shuffle_rows(rng, x * x_step, low * y_step, high * y_step)), margin > 0
    for overlap in (1, -1):  # the overlap of two bars that have the same input
        low = np.array([0.0, 2 - overlap, trend * 50]) + rng.integers(-9, 9)
        yield ErrorBars(*shuffle_rows(rng, np.array([1.0, 1.0, 1.5]), low, low + 2)), overlap > 0
    low = trend * np.array([1.0, 9.0])
    yield ErrorBars(np.array([0.2, 0.3]), low, low + 0.5), True


def _check_feasibility(function: Any, bars: ErrorBars, is_feasible: bool) -> None:
    def draw_bars(ax: Axes) -> None:
        ax.vlines(*bars, color=plots.BLUE, linewidth=3)
        ax.set(xlabel="x", ylabel="y")

    try:
        actual = call(function, *bars, ban=())
    except RuntimeError as error:
        # The notebook's `solve` raises RuntimeError, with cvxpy's status code in the message.
        if is_feasible or cp.INFEASIBLE not in str(error):
            raise
        raise Wrong(
            "no as an error",
            "When there is no line you raise an error, as `solve` does. Return `False` instead: "
            "call `problem.solve` yourself, and then read the status.",
        ) from None
    if not isinstance(actual, (int, np.integer, np.bool_)) or actual not in (0, 1):
        raise Wrong("not True or False", "Return `True` or `False`.")
    if bool(actual) == is_feasible:
        return
    if is_feasible:
        mistake, violation = "missed line", "There is a line through all of these bars."
    else:
        mistake, violation = "impossible line", "No line passes through all of these bars."
    raise build_counterexample(violation, actual, draw_bars, **bars._asdict()).relabel(mistake)


def check_tied_rows(
    proof: Any,
    items: Mapping[str, ProofItem] | None = None,
    dependencies: Mapping[str, Any] | None = None,
) -> None:
    """Check Exercise 0.4. Only a hidden test passes `items` and `dependencies`."""
    labels = [
        "Setting up the proof of the identity",
        "Completing the proof of the identity",
        "What the friend's plan needs",
    ]
    run("Exercise 0.4", build_proof_parts(proof, "ABCDEFGHIJKL", items or labels, dependencies))


def monotone(function: Any, seed: int = 0) -> None:
    """Check Exercise 0.5: `function(x, y)` returns the nondecreasing least-squares fit."""
    run("Exercise 0.5", build_parts(function, _MonotoneModel(), seed))


class _MonotoneModel(RegressionModel):
    ban = ("fit_monotone",)

    def compute_fit(self, x: np.ndarray, y: np.ndarray, *bound: float) -> np.ndarray:
        return fit_monotone(x, y).fitted

    def find_violation(self, x: np.ndarray, fitted: np.ndarray, *bound: float) -> tuple[float, str]:
        order = x.argsort()
        changes = np.diff(fitted[order])
        index = changes.argmin()
        return -changes[index], (
            f"The value decreases by {-changes[index]:.4g} from row {order[index]} to row "
            f"{order[index + 1]}. The values must never decrease as `x` increases."
        )

    def iter_known_errors(
        self, x: np.ndarray, y: np.ndarray, *bound: float
    ) -> Iterator[KnownError]:
        message = "This is the best nonincreasing fit. Reverse your inequality."
        yield KnownError(-self.compute_fit(x, -y), "wrong direction", message)


def bounded_variation(function: Any, seed: int = 0) -> None:
    """Check Exercise 0.6: `function(x, y, B)` returns the fit of total variation at most B."""
    run("Exercise 0.6", build_parts(function, _BoundedVariationModel(), seed))


class _BoundedVariationModel(RegressionModel):
    ban = ("fit_bv",)

    def compute_fit(self, x: np.ndarray, y: np.ndarray, *bound: float) -> np.ndarray:
        (B,) = bound
        return fit_bv(x, y, B).fitted

    def compute_typical_bound(self, x: np.ndarray, y: np.ndarray) -> float:
        """Return the total variation of the means of `y` at the distinct values of `x`."""
        inverse = np.unique(x, return_inverse=True)[1]
        means = np.bincount(inverse, y) / np.bincount(inverse)
        return float(np.abs(np.diff(means)).sum())

    def find_violation(self, x: np.ndarray, fitted: np.ndarray, *bound: float) -> tuple[float, str]:
        (B,) = bound
        variation = np.abs(np.diff(fitted[x.argsort()])).sum()
        return variation - B, (
            f"These values have total variation {variation:.4g}. The bound `B` applies to the sum "
            "of the absolute values of all the changes."
        )


def steps(function: Any, seed: int = 0) -> None:
    """Check Exercise 0.7: `function(x, fitted, x_new)` evaluates the step function at `x_new`.

    Each part adds one requirement, so that one error costs the points of one part.
    """
    rng = np.random.default_rng(seed)
    checker = InterpolationCheck(function, partial(Curve, steps=True), _iter_step_errors)
    specs = [(5, UNIT_SCALE), (13, LARGE_SCALE), (7, SMALL_SCALE), (2, UNIT_SCALE), (1, UNIT_SCALE)]
    curves = [generate_knots(rng, knot_count, scale) for knot_count, scale in specs]
    interior = [
        Query(x, fitted, generate_interior_points(rng, x)) for x, fitted in curves if len(x) > 1
    ]
    at_knots = [Query(x, fitted, x) for x, fitted in curves]
    exterior = [Query(x, fitted, generate_exterior_points(x)) for x, fitted in curves]

    def check_steps(queries: list[Query]) -> None:
        rule = "Between two inputs, the curve must take the value at the input on the left."
        checker.check_queries(queries, "wrong between the inputs", rule)

    def check_interior() -> None:
        check_steps(interior)
        checker.check_repeated_values(interior[1])
        checker.check_integers(rng)

    def check_knots() -> None:
        rule = "At an input itself, the curve must take that input's value."
        checker.check_queries(at_knots, "wrong at the inputs", rule)

    def check_exterior() -> None:
        rule = "Beyond the data, the curve must keep the value at the nearest end."
        # Multiplied by a billion, these inputs reach both ends of the stated range.
        x = np.array([-1.9, -1.2, 0.3, 1.1, 1.9])
        widest = Query(x, stretch_values(curves[0][1], MAX_RESPONSE), np.array([-2.0, 2.0]))
        checker.check_queries([*exterior, widest], "wrong ends", rule)
        checker.check_large_values(widest)
        between = widest._replace(x_new=generate_interior_points(rng, x))
        if checker.is_correct(between):
            checker.check_large_values(between)

    def check_unsorted_and_tied() -> None:
        check_steps(interior[:1])
        for query in filter(checker.is_correct, [*interior[:2], at_knots[0], exterior[0]]):
            checker.check_unsorted(rng, query)
            checker.check_ties(rng, query)
        for query in filter(checker.is_correct, [interior[0], at_knots[0]]):
            checker.check_close_inputs(query)

    run(
        "Exercise 0.7",
        {
            "between the inputs": check_interior,
            "at the inputs": check_knots,
            "beyond the ends": check_exterior,
            "shuffled and tied inputs": check_unsorted_and_tied,
        },
    )


def _iter_step_errors(query: Query) -> Iterator[KnownError]:
    x, fitted, x_new = query
    yield KnownError(
        Curve(x, np.sort(fitted), steps=True)(x_new),
        "values sorted",
        "You sort `fitted` by itself. Each value must stay with its own input.",
    )
    if x_new.min() < x[0]:
        yield KnownError(
            np.full(len(x_new), fitted[-1]),
            "wraps round",
            "To the left of the data you return the last value. Index -1 is the last entry.",
        )
    elif np.array_equal(x_new, x):
        yield KnownError(
            np.append(fitted[0], fitted[:-1]),
            "steps too late",
            "At an input itself you return the previous value. Compare `<` with `<=`.",
        )
    else:
        message = "You interpolate linearly. The curve must be constant between the inputs."
        yield KnownError(Curve(x, fitted)(x_new), "segments", message)
        message = "Between two inputs you take the value on the right. Take the one on the left."
        yield KnownError(fitted[1:], "wrong neighbour", message)


def check_bound_effects(
    first_value: Any, answers: Any, keys: Mapping[str, dict[str, Any]] | None = None
) -> None:
    """Check Exercise 0.8. A hidden test passes `keys`, with the arguments for each answer."""
    keys = defaultdict(dict, keys or {})
    responses = [[0.3, 2.0, -1.1, 0.9, 6.4], [5.0, -2.0, -1.5], [-4.0, 1.0, 2.0, 7.5]]

    def check_zero_bound() -> None:
        check_formula(first_value, [(np.array(y),) for y in responses], **keys["first value"])

    def check_distance() -> None:
        for name in ("distance", "reason"):
            check_choice(answers, name, "ABCD", **keys[name])

    def check_best_bound() -> None:
        for name in ("best B", "signal variation"):
            check_formula(read_entry(answers, name), [()], **keys[name])
        for name in ("B too small", "B too large"):
            check_choice(answers, name, "ABCD", **keys[name])

    parts = {
        "Question 1: the fit at B = 0": check_zero_bound,
        "Question 2: the distance from the data": check_distance,
        "Question 3: the bound that comes closest": check_best_bound,
    }
    run("Exercise 0.8", parts)
