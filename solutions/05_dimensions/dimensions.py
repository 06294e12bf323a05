"""Checks for 05_dimensions: multivariate fits, envelopes, noise variance and sample sizes."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from lipkit.checks import Model, Wrong, as_array, as_number, call, close, require_model, run, solved
from lipkit.checks.diagnostics import feasibility
from lipkit.checks.diagnostics.case_inputs import attach_inputs
from lipkit.checks.diagnostics.core import (
    InputVariant,
    KnownError,
    build_counterexample,
    capture_failure,
    compute_tolerance,
    convert_to_counterexample,
    describe_largest_error,
    diagnose_input_variant,
    format_value,
    has_mistake,
    raise_if_known_error,
    shrink_counterexample,
)
from lipkit.checks.diagnostics.input_scales import EXTREME_RESPONSES, check_input_scales
from lipkit.checks.diagnostics.input_variants import (
    CLOSE_INPUTS,
    INTEGERS,
    LARGE_VALUES,
    TIED,
    ZERO_BOUND,
)
from lipkit.notebook.results import Mistake
from lipkit.regression import fit_lipschitz

KeyFunction = Callable[..., float]
ResultTable = Mapping[Any, float]  # maps a tuple of arguments to the expected result
RELATIVE_TOLERANCE = 1e-3  # every prompt in this assignment allows 0.1%
BANNED_FITTERS = "fit_lipschitz", "fit_likelihood"
LARGE_SCALE = 1e13  # timestamps in milliseconds are nearly this large

# The (mistake, message) of each known error in a distance, shared by several exercises.
EUCLIDEAN_DISTANCE = (
    "euclidean norm",
    "You measure Euclidean distance, but the exercise uses the max norm.",
)
SUMMED_DISTANCE = (
    "summed distance",
    "Your distance is a sum over the coordinates, but the exercise uses the max norm.",
)
ONE_COLUMN = "one column", "Your distances use only one column of `X`."
SMALLEST_COORDINATE = (
    "smallest coordinate",
    "Your distance is the smallest of the coordinates' differences.",
)
ABS_AFTER_MAX = "absolute value too late", "Your distance ignores a large negative difference."
SQUARED_DISTANCE = "squared distance", "You use the square of the distance."

INTEGER_ARGUMENTS = INTEGERS.replace_message(
    "Your function is correct when these numbers are floats, but not when they are integers. An "
    "array of integers cannot store a fraction or infinity."
)
COINCIDENT_ROWS = TIED.replace_message(
    "Your function is correct on these data when the repeated rows are moved slightly apart, and "
    "fails when they are equal. Equal rows must have equal fitted values."
)
REPEATED_ROWS = TIED.replace_message(
    "Your function is correct on these data only if the repeated rows are removed."
)
COINCIDENT_NEIGHBOURS = TIED.replace_message(
    "Your function is correct if the repeated rows are moved slightly apart. Another row at "
    "distance 0 is a neighbour. Exclude only the row itself."
)
LARGE_ARGUMENTS = LARGE_VALUES.replace_message(
    "Your function is correct until these numbers are multiplied by a very large factor. Do you "
    "use a large constant in place of infinity?"
)
RESCALED_INPUTS = InputVariant(
    "scale of the inputs",
    "Your function is correct until these inputs are multiplied by a constant, which changes no "
    "row's neighbour. Do you assume that distances have a certain size?",
)


def all_pairs(function: Any, seed: int = 0) -> None:
    """Check Exercise 5.2: `function(X, y, B)` is the Lipschitz fit in the max norm, by cvxpy."""
    rng = np.random.default_rng(seed)

    def check_case(X: np.ndarray, y: np.ndarray, B: float, shortcut: bool = False) -> None:
        failure = capture_failure(_require_optimal_fit, function, X, y, B, shortcut)
        if failure is None:
            return
        with attach_inputs(X=X, y=y, B=B):
            if isinstance(failure, Wrong):
                _diagnose_fit(function)
        if has_mistake(failure, Mistake.UNEXPLAINED):
            shrink_counterexample(partial(_require_optimal_fit, function, B=B), X, y)
        raise failure

    def check_unit_square() -> None:
        X = rng.random((14, 2))
        y = np.sin(5 * X.mean(axis=1)) + rng.normal(0, 0.6, 14)
        check_case(X, y, 1.3)
        X_grid = _generate_grid_points(rng, 5, 2) / 7 + 0.5
        check_case(X_grid, y[:5], 90.0, shortcut=True)  # B is inactive
        check_case(np.array([[0.7, 0.1], [0.4, 0.9]]), np.array([-0.5, 0.5]), 0.7, shortcut=True)

    def check_other_dimensions() -> None:
        check_case(rng.uniform(-300, 100, (12, 5)), rng.normal(-200, 30, 12), 0.06)
        check_case(rng.normal(0, 0.01, (9, 1)), rng.normal(50, 1, 9), 45.0)
        # Each row differs from the first in one column, so every column affects the fit.
        X = np.vstack([np.zeros(8), np.diag(rng.uniform(0.5, 1, 8).round(2))])
        check_case(X, np.append(-9, rng.uniform(2, 4, 8).round(1)), 2.4)
        check_case(*_generate_distant_pair_data(rng), 0.04)
        check_input_scales(
            lambda x, x_scale: check_case(
                np.column_stack([np.zeros(4), x]), EXTREME_RESPONSES, 300 / x_scale, shortcut=True
            )
        )

    def check_edge_cases() -> None:
        distinct = _generate_grid_points(rng, 8, 3)
        X = distinct[rng.permutation([*range(8), 0, 0, 1, 2])]
        y = rng.permutation(24)[:12] - 9
        X_separated = X + np.linspace(0, 0.11, len(X))[:, None]
        float_args = X.astype(float), y.astype(float)
        check_rows = partial(check_case, B=0.7)
        separated_args = X_separated, float_args[1]
        diagnose_input_variant(check_rows, float_args, {COINCIDENT_ROWS: separated_args})
        diagnose_input_variant(check_rows, (X, y), {INTEGER_ARGUMENTS: float_args})
        check_bound = partial(check_case, float_args[0][:5], float_args[1][:5], shortcut=True)
        diagnose_input_variant(check_bound, (0.0,), {ZERO_BOUND: (0.7,)})

    parts = {
        "the unit square": check_unit_square,
        "other dimensions and scales": check_other_dimensions,
        "repeated rows, integers and B = 0": check_edge_cases,
    }
    X = np.array([[0.1, 0.2], [0.9, 0.1], [0.5, 0.6], [0.2, 0.9], [0.8, 0.8], [0.4, 0.3]])
    y, B = np.array([-1.2, 0.4, 1.5, -0.3, -1.4, 0.9]), 1.5
    allowed = B * feasibility.compute_distances(X)
    model = Model(
        fit_lipschitz(X, y, B).fitted,
        lambda fitted: np.sum((y - fitted) ** 2),
        lambda fitted: np.max(feasibility.compute_distances(fitted) - allowed),
    )
    run("Exercise 5.2", require_model(parts, function, X, y, B, model=model, ban=BANNED_FITTERS))


def _call_fitter(
    function: Any, X: np.ndarray, y: np.ndarray, B: float, shortcut: bool = True
) -> np.ndarray:
    solution = solved(function, X, y, B, ban=BANNED_FITTERS, shortcut=shortcut)
    return as_array(solution.result, y.shape)


def _require_optimal_fit(
    function: Any, X: np.ndarray, y: np.ndarray, B: float, shortcut: bool = True
) -> None:
    """Raise `Wrong` unless `function` returns the optimal fit. `shortcut` is as in `solved`."""
    expected = fit_lipschitz(X, y, B).fitted
    with attach_inputs(X=X, y=y, B=B):
        fitted = _call_fitter(function, X, y, B, shortcut)
        if close(fitted, expected, compute_tolerance(y)):
            return
        feasibility.require_row_order(X, y, fitted, expected)
        feasibility.require_lipschitz(X, y, B, fitted)
    losses = np.sum((y - fitted) ** 2), np.sum((y - expected) ** 2)
    error = feasibility.build_suboptimal_error(*losses, feasibility.make_fit_plotter(X, y, fitted))
    raise convert_to_counterexample(error, fitted, X=X, y=y, B=B)


def _diagnose_fit(function: Any) -> None:
    """Raise `Wrong` if `function` has a known error, on data that distinguish those errors."""
    rng = np.random.default_rng(0)
    X, y, B = rng.random((14, 4)), rng.normal(0, 2, 14), 1.3
    fitted, expected = _call_fitter(function, X, y, B), fit_lipschitz(X, y, B).fitted
    known_errors = _generate_fit_errors(X, y, B)
    raise_if_known_error(fitted, known_errors, compute_tolerance(y), expected=expected)


def _generate_distant_pair_data(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return `(X, y)` whose fit is determined by the two rows that are farthest apart."""
    corners = np.array(np.unravel_index(rng.permutation(32)[:18], (2,) * 5)).T
    X = 50 * corners + rng.uniform(0, 5, corners.shape)
    y = rng.uniform(-0.1, 0.1, len(X))
    y[list(divmod(feasibility.compute_distances(X).argmax(), len(X)))] = 4, -4
    return X, y


def _generate_grid_points(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    """Return `n` distinct points with `d` small integer coordinates, in random order."""
    cells = rng.choice(7**d, n, replace=False)
    return np.array(np.unravel_index(cells, (7,) * d)).T - 3


def _generate_fit_errors(X: np.ndarray, y: np.ndarray, B: float) -> Iterator[KnownError]:
    """Yield the fitted values under each known error in the distance or the constraints."""

    def fit_with_distances(distances: np.ndarray) -> np.ndarray:
        # Floyd-Warshall. The max-norm distance between rows i and j of a shortest-path matrix
        # equals its entry (i, j), so those rows can serve as the inputs of the fit.
        for k in range(len(X)):
            distances = np.minimum(distances, distances[:, [k]] + distances[k])
        return fit_lipschitz(distances, y, B).fitted

    distances = feasibility.compute_distances(X)
    yield KnownError(fit_with_distances(distances**2), *SQUARED_DISTANCE)
    yield KnownError(y, "no constraints", "You return `y` itself, which violates the bound.")
    message = "You return the fit for B = 1, but `B` is not 1."
    yield KnownError(fit_lipschitz(X, y, 1).fitted, "B ignored", message)
    rows = np.arange(len(X))
    path_lengths = np.cumsum(distances[rows, np.maximum(rows - 1, 0)])
    message = "You constrain only consecutive rows. In several dimensions, any pair may matter."
    yield KnownError(fit_lipschitz(path_lengths, y, B).fitted, "consecutive rows", message)
    summed = cdist(X, X, "cityblock")
    smallest = np.abs(X[:, None] - X).min(axis=2)
    yield KnownError(fit_with_distances(cdist(X, X)), *EUCLIDEAN_DISTANCE)
    yield KnownError(fit_with_distances(summed), *SUMMED_DISTANCE)
    yield KnownError(fit_with_distances(smallest), *SMALLEST_COORDINATE)
    yield KnownError(fit_with_distances(summed / X.shape[1]), *SUMMED_DISTANCE)
    abs_of_max = np.abs((X[:, None] - X).max(axis=2))
    for triangle in np.triu(abs_of_max), np.tril(abs_of_max):
        yield KnownError(fit_with_distances(triangle + triangle.T), *ABS_AFTER_MAX)
    for column in X.T:
        yield KnownError(fit_lipschitz(column, y, B).fitted, *ONE_COLUMN)


def envelopes(function: Any, seed: int = 0) -> None:
    """Check Exercise 5.3: `function(X, f, B, X_new)` returns the lower and upper envelopes."""

    def check_side(side: str) -> None:
        rng = np.random.default_rng(seed)
        check_case = partial(_check_envelope, function, side)

        def check_random_inputs(
            n: int, m: int, d: int, B: float, x_scale: float, y_offset: float
        ) -> None:
            X = x_scale * rng.uniform(-1, 1, (n, d)).round(2)
            y = y_offset + 2 * B * x_scale * rng.standard_normal(n)
            f = fit_lipschitz(X, y, 0.9 * B).fitted
            X_new = x_scale * rng.uniform(-1.5, 1.5, (m, d)).round(2)
            if m > 5:
                X_new[:3] = X[-1], X_new[-1], 30 * X_new[0]  # observed, repeated, distant
            shrink_counterexample(partial(check_case, B=B, X_new=X_new), X, f, min_rows=2)

        # With a single row there is only one cone, so a failure isolates the distance.
        surrounding_points = np.array(
            [[0.9, -0.4, 0.5], [-0.6, 0.5, 0.4], [0.1, -0.1, -0.9], [0.4, 0.4, 0.4]]
        )
        check_case(np.array([[0.2, 0.1, 0.3]]), np.array([0.5]), 2.5, surrounding_points)
        check_random_inputs(n=6, m=4, d=1, B=1.7, x_scale=1, y_offset=0)
        check_random_inputs(n=7, m=1, d=2, B=0.3, x_scale=100, y_offset=-4000)
        check_random_inputs(n=3, m=3, d=3, B=12.0, x_scale=0.1, y_offset=3000)
        check_random_inputs(n=200, m=200, d=2, B=2.2, x_scale=1, y_offset=0)
        check_random_inputs(n=12, m=20, d=8, B=0.8, x_scale=50, y_offset=0)

        X = _generate_grid_points(rng, 5, 2)[[0, 1, 0, 2, 3, 4]]
        f = np.abs(X[:, 0]) - 2
        X_new = 2 * _generate_grid_points(rng, 8, 2) + 1
        float_args = X.astype(float), f.astype(float), 1.25, X_new.astype(float)
        simplified_inputs = {
            INTEGER_ARGUMENTS: float_args,
            REPEATED_ROWS: (X[1:], f[1:], 1.25, X_new),
        }
        diagnose_input_variant(check_case, (X, f, 1.25, X_new), simplified_inputs)
        check_case(surrounding_points[:2], np.full(2, 1.5), 0.0, surrounding_points[1:])
        X, f, B, X_new = float_args
        diagnose_input_variant(
            check_case,
            (LARGE_SCALE * X, LARGE_SCALE * f, B, LARGE_SCALE * X_new),
            {LARGE_ARGUMENTS: float_args},
        )
        small_args = 1e-9 * X, f, 1e9, 1e-9 * X_new
        diagnose_input_variant(check_case, small_args, {CLOSE_INPUTS: (X, f, 1.0, X_new)})

    run(
        "Exercise 5.3",
        {f"{side} envelope": partial(check_side, side) for side in ("lower", "upper")},
    )


def _check_envelope(
    function: Any, side: str, X: np.ndarray, f: np.ndarray, B: float, X_new: np.ndarray
) -> None:
    """Raise `Wrong` unless the envelope named by `side`, "lower" or "upper", is correct."""
    result = call(function, X, f, B, X_new, ban=("fit_lipschitz", "Surface"))
    lower, upper = as_array(result, (2, len(X_new)), "Your pair `(lower, upper)`")
    fit = fit_lipschitz(X, f, B)  # f is B-Lipschitz, so the fit only extends it
    expected_lower = fit.lower(X_new).ravel()
    expected_upper = fit.upper(X_new).ravel()
    actual, expected = (lower, expected_lower) if side == "lower" else (upper, expected_upper)
    tolerance = max(RELATIVE_TOLERANCE, RELATIVE_TOLERANCE * np.ptp(f))
    if close(actual, expected, tolerance):
        return
    inputs: dict[str, Any] = {"X": X, "f": f, "B": B, "X_new": X_new}
    with attach_inputs(**inputs):
        if len(X_new) > 3:  # with fewer points, different errors can give the same values
            if close([upper, lower], [expected_lower, expected_upper], tolerance):
                raise Wrong("swapped", "Return the lower envelope first, and the upper one second.")
            message = "You clip the envelope to the range of `f`, but it can be outside that range."
            clipped = KnownError(expected.clip(f.min(), f.max()), "clipped", message)
            raise_if_known_error(actual, [clipped], tolerance, expected=expected)
            envelopes_differ = not close(expected_lower, expected_upper, tolerance)
            if envelopes_differ and np.array_equal(lower, upper):
                message = "Your two envelopes are identical here, but they should differ."
                raise Wrong("identical envelopes", message)
            if len(X) == 1:
                known_errors = _generate_cone_errors(X_new - X, f[0], B if side == "upper" else -B)
                raise_if_known_error(actual, known_errors, tolerance, expected=expected)
    k = np.abs(actual - expected).argmax()
    reason = "No B-Lipschitz function through `f` has that value there."
    if expected_lower[k] - tolerance <= actual[k] <= expected_upper[k] + tolerance:
        reason = "Some B-Lipschitz function through `f` is outside your envelope there."
    explanation = (
        f"That is your {side} envelope. {describe_largest_error(actual, expected)} {reason}"
    )
    raise build_counterexample(explanation, actual, **inputs)


def _generate_cone_errors(offsets: np.ndarray, height: float, slope: float) -> Iterator[KnownError]:
    """Yield the envelope of a single row under each known error. `offsets` is `X_new - X`."""
    magnitudes = np.abs(offsets)
    distance = np.linalg.norm(offsets, np.inf, axis=1)
    signed_maxima = offsets.max(axis=1), (-offsets).max(axis=1)
    signed_distance = "signed distance", "One of your distances is negative."
    incorrect_distances = [
        (np.linalg.norm(offsets, axis=1), EUCLIDEAN_DISTANCE),
        (magnitudes.sum(axis=1), SUMMED_DISTANCE),
        (magnitudes.min(axis=1), SMALLEST_COORDINATE),
        (distance**2, SQUARED_DISTANCE),
        *((column, ONE_COLUMN) for column in magnitudes.T),
        *((maximum, signed_distance) for maximum in signed_maxima),
        *((np.abs(maximum), ABS_AFTER_MAX) for maximum in signed_maxima),
        (-distance, ("cone reversed", "One of your envelopes has the wrong sign before `B`.")),
        (distance / abs(slope), ("B ignored", "Your cones have slope 1 for every `B`.")),
    ]
    for incorrect_distance, diagnosis in incorrect_distances:
        yield KnownError(height + slope * incorrect_distance, *diagnosis)


# Six inputs, the index of each one's nearest neighbour, and the indices under each known error.
EXAMPLE_INPUTS = np.array([[1.0, 17], [13, 5], [8, 1], [2, 15], [6, 19], [1, 2]])
EXAMPLE_NEIGHBOURS = np.array([3, 2, 1, 0, 3, 2])
INCORRECT_NEIGHBOURS = {
    EUCLIDEAN_DISTANCE: [3, 2, 1, 0, 0, 2],
    SUMMED_DISTANCE: [3, 2, 5, 0, 0, 2],
    ONE_COLUMN: [5, 2, 4, 0, 2, 0],
    ("own neighbour", "You get 0. Is each row being chosen as its own neighbour?"): range(6),
    ("second nearest", "You use the second nearest row, not the nearest."): [4, 3, 5, 4, 0, 1],
    ("farthest row", "You pair each row with the one farthest from it."): [2, 4, 4, 2, 2, 4],
}


def neighbour_variance(function: Any, key: KeyFunction | None = None, seed: int = 0) -> None:
    """Check Exercise 5.6: `function(X, y)` estimates the noise variance from nearest neighbours.

    The test data are derived from EXAMPLE_INPUTS. If the reference implementation `key` is given,
    random data are checked too.
    """
    rng = np.random.default_rng(seed)

    def estimate_variance(X: np.ndarray, y: np.ndarray) -> float:
        return as_number(call(function, X, y, ban=()))

    def check_case(X: np.ndarray, y: np.ndarray, expected: float) -> None:
        actual = estimate_variance(X, y)
        if not close(actual, expected, RELATIVE_TOLERANCE * expected):
            explanation = f"It should be {format_value(expected)}. Evaluate the formula on paper."
            raise build_counterexample(explanation, actual, X=X, y=y)

    def check_distinct_rows() -> None:
        _diagnose_example(estimate_variance)
        X, y = EXAMPLE_INPUTS / 20, rng.permutation([0.0, 1, 3, 7, 12, 20])
        expected = _compute_paired_variance(y, EXAMPLE_NEIGHBOURS)
        check_case(X, y, expected)
        check_case(X[:2], y[:2], _compute_paired_variance(y[:2], [1, 0]))
        X_1d = np.array([[0.7], [0], [0.3], [0.1], [-0.9]])
        check_case(X_1d, y[:5], _compute_paired_variance(y[:5], [2, 3, 3, 1, 1]))
        for scale in (LARGE_SCALE, 10 / LARGE_SCALE):
            diagnose_input_variant(
                check_case, (scale * (X - 0.5), y, expected), {RESCALED_INPUTS: (X, y, expected)}
            )
        for y_scale in (5e-8, 5e4):  # the range of y is 20
            check_case(X, y_scale * (y - 5000), expected * y_scale**2)
        X, nearest = _replicate_example(rng)
        y = rng.normal(0, 30, len(X))
        check_case(X, y, _compute_paired_variance(y, nearest))
        if key:
            X, y = rng.normal(0, 3, (60, 4)), rng.standard_normal(60)
            check_case(X, y, key(X, y))

    def check_repeated_rows() -> None:
        # Rows 4 and 5 are no row's neighbour, so repeating them makes no ties.
        X = EXAMPLE_INPUTS[[0, 1, 2, 3, 4, 5, 4, 5]] / 20
        y = np.array([*rng.permutation([0.0, 1, 3, 7]), 12, 20, 12, 31])
        expected = _compute_paired_variance(y, [*EXAMPLE_NEIGHBOURS[:4], 6, 7, 4, 5])
        X_separated = X.copy()
        X_separated[6:] += 0.01
        _diagnose_example(estimate_variance)
        diagnose_input_variant(
            check_case, (X, y, expected), {COINCIDENT_NEIGHBOURS: (X_separated, y, expected)}
        )

    run(
        "Exercise 5.6",
        {"scattered inputs": check_distinct_rows, "repeated rows": check_repeated_rows},
    )


def require_neighbour_estimate(function: Any) -> None:
    """Raise `Wrong` unless `function(X, y)` is the neighbour estimate on two fixed samples."""
    rng = np.random.default_rng(0)
    for X, nearest in (EXAMPLE_INPUTS / 20, EXAMPLE_NEIGHBOURS), _replicate_example(rng):
        y = rng.normal(0, 0.2, len(X))
        expected = _compute_paired_variance(y, nearest)
        actual = as_number(call(function, X, y, ban=()))
        if not close(actual, expected, RELATIVE_TOLERANCE * expected):
            raise build_counterexample("That is not the neighbour estimate.", actual, X=X, y=y)


def _compute_paired_variance(y: np.ndarray, neighbours: Any) -> float:
    """Return half the mean squared difference between `y` and `y[neighbours]`."""
    return float(np.mean((y - y[neighbours]) ** 2) / 2)


def _replicate_example(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return 40 distant copies of EXAMPLE_INPUTS, shuffled, and each row's nearest neighbour.

    Ten copies occupy each of four pairs of columns.
    """
    copies = np.vstack([EXAMPLE_INPUTS + 100 * copy for copy in range(1, 11)])
    X = np.kron(np.eye(4), copies) * rng.choice([-1, 1], 8)
    nearest = np.concatenate([EXAMPLE_NEIGHBOURS + 6 * copy for copy in range(40)])
    X = np.column_stack([X, rng.uniform(0, 0.1, len(X))])  # changes no neighbour
    order = rng.permutation(len(X))
    return X[order], order.argsort()[nearest[order]]


def _diagnose_example(estimate_variance: Callable[[np.ndarray, np.ndarray], float]) -> None:
    """Raise `Wrong` if one known error explains the results for two response vectors."""
    responses = np.array([[2.0, 9, 4, 1, 15, -7], [-3, 1, 12, 5, 4, 30]])
    actual = np.array([estimate_variance(EXAMPLE_INPUTS / 20, y) for y in responses])
    expected = np.array([_compute_paired_variance(y, EXAMPLE_NEIGHBOURS) for y in responses])
    if close(actual / expected, np.ones(2), RELATIVE_TOLERANCE):
        return
    differences = responses - responses[:, EXAMPLE_NEIGHBOURS]
    successive_sums = np.sum(np.diff(responses) ** 2, axis=1) / 2
    consecutive_rows = (
        "consecutive rows",
        "You compare each row with the next in `X`, not the nearest.",
    )
    known_errors = [
        KnownError(
            np.sqrt(expected), "square root", "That is a standard deviation, not a variance."
        ),
        KnownError(np.abs(differences).mean(axis=1) / 2, "not squared", "Square the differences."),
        KnownError(differences.var(axis=1) / 2, "centred", "You subtract the mean difference."),
        KnownError(successive_sums / 5, *consecutive_rows),
        KnownError(successive_sums / 6, *consecutive_rows),
    ]
    for diagnosis, neighbours in INCORRECT_NEIGHBOURS.items():
        known_errors.append(
            KnownError([_compute_paired_variance(y, neighbours) for y in responses], *diagnosis)
        )
    raise_if_known_error(
        actual, known_errors, RELATIVE_TOLERANCE * expected.min(), expected=expected
    )
    factor, second_factor = actual / expected
    if factor and close(factor, second_factor, RELATIVE_TOLERANCE * abs(factor)):
        raise Wrong(
            "wrong divisor",
            f"With n = 6 your result is {factor:.4g} times what it should be. Your neighbours "
            "are correct, so check your divisor.",
        )


# Precomputed results. For a large B, the power of 2 dominates the bound's other factors.
SIZES_FOR_LARGE_B: ResultTable = {
    (0.1, 1, 1, 0.05): 1.986882e12,
    (0.1, 2, 1, 0.05): 4.068627e17,
    (0.1, 2, 2.5, 0.05): 2.542892e18,
    (0.02, 7, 0.3, 0.05): 2.445888e52,
    (0.9, 9, 0.004, 0.05): 1.473007e13,
    (1e-4, 10, 100, 0.05): 1.259179e149,
}
SIZES_FOR_SMALL_B: ResultTable = {
    (0.9, 1, 0.001, 0.05): 2.892755e5,
    (0.9, 1, 0.001, 1e-6): 4.969835e5,
    (0.9, 1, 0.001, 1e-12): 7.622009e5,
    (0.2, 3, 1e-5, 0.8): 2.386893e7,
}
TARGETS: ResultTable = {
    (0.1, 1, 2, 1): 7.905694e-3,
    (0.1, 3, 2, 1): 1.976424e-4,
    (0.2, 2, 4.5, 0.25): 1.111111e-3,
    (0.01, 8, 3, 0.5): 2.728035e-14,
    (0.9, 3, 0.5, 0.7): 3.214588e-1,
    (3, 2, 1.2, 0.7): 1.254990e0,
    (0.5, 5, 0.01, 1): 2.500000e-1,
    (0.001, 10, 100, 0.001): 4.941059e-32,
}


def guarantee(
    l2_size: Any,
    l2_target: Any,
    size_key: KeyFunction | None = None,
    target_key: KeyFunction | None = None,
) -> None:
    """Check Exercise 5.9: `l2_size(eta, d, B, delta)` and `l2_target(eps, d, L, beta)`.

    Results are compared with the precomputed tables or, if the reference implementations `size_key`
    and `target_key` are given, with their results on perturbed arguments.
    """
    large_bound_table, small_bound_table = SIZES_FOR_LARGE_B, SIZES_FOR_SMALL_B
    target_table = TARGETS
    if size_key:
        large_bound_table = _perturb_table(large_bound_table, size_key)
        small_bound_table = _perturb_table(small_bound_table, size_key)
    if target_key:
        target_table = _perturb_table(target_table, target_key)
    run(
        "Exercise 5.9",
        {
            "l2_size": partial(_check_l2_size, l2_size, large_bound_table, small_bound_table),
            "l2_target": partial(_check_l2_target, l2_target, target_table),
        },
    )


def _perturb_table(table: ResultTable, key: KeyFunction) -> ResultTable:
    """Return a table with the arguments of `table` perturbed, and results computed by `key`."""
    # Each argument moves away from the nearer end of its range, so that it stays in that range.
    perturbed_arguments = [
        (0.98 * error**0.97, d % 10 + 1, bound**0.97, 0.95 * delta_or_beta**0.97)
        for error, d, bound, delta_or_beta in table
    ]
    return {arguments: key(*arguments) for arguments in perturbed_arguments}


def _check_l2_size(
    function: Any, large_bound_table: ResultTable, small_bound_table: ResultTable
) -> None:
    """Raise `Wrong` unless `function` reproduces both tables of sample sizes."""
    overflow = Wrong("overflow", "A number in your formula is too large for a float to hold.")

    def compute_ratios(table: ResultTable) -> np.ndarray:
        try:
            results = [call(function, *arguments, ban=()) for arguments in table]
        except OverflowError:
            raise overflow from None
        if any(isinstance(result, float) and np.isinf(result) for result in results):
            raise overflow
        return np.array([as_number(result) for result in results]) / list(table.values())

    parameter_names = "eta", "d", "B", "delta"
    ratios = compute_ratios(large_bound_table)
    ones = np.ones(len(large_bound_table))
    logarithm_base = (
        "base of logarithm",
        "Use the natural logarithm, which is the inverse of `exp`, in every term.",
    )
    known_errors = [
        KnownError(ones / np.log(2), *logarithm_base),
        KnownError(ones / np.log(10), *logarithm_base),
        KnownError(-ones, "sign", "Your sample size has the correct magnitude, but is negative."),
    ]
    raise_if_known_error(ratios, known_errors, RELATIVE_TOLERANCE, expected=ones)
    _raise_if_constant_factor(ratios)
    _require_unit_ratios(
        ratios, large_bound_table, parameter_names, "At that n, the bound does not equal `delta`."
    )
    try:
        _require_unit_ratios(
            compute_ratios(small_bound_table), small_bound_table, parameter_names, ""
        )
    except Wrong as error:
        raise Wrong(
            "small terms",
            f"{error.message} Your result is correct when the power of 2 is very large, but not "
            "when `delta` and the other factors of the bound also matter.",
        ) from None


def _check_l2_target(function: Any, table: ResultTable) -> None:
    """Raise `Wrong` unless `function` reproduces `table`. Known errors are matched as ratios."""
    expected = np.array(list(table.values()))
    actual = np.array([as_number(call(function, *arguments, ban=())) for arguments in table])
    ratios = actual / expected
    if close(ratios, np.ones(len(table)), RELATIVE_TOLERANCE):
        return
    eps, d, L, beta = np.transpose(list(table))
    radius = eps / (2 * L)
    side = np.minimum(1, radius)
    doubled_message = "`L` is already the bound for g itself. Use it as the lemma does."
    known_errors = [
        KnownError(expected, "squared norm", "The lemma bounds the squared norm. Return the norm."),
        KnownError((np.minimum(1, radius / 2) / side) ** (d / 2), "L doubled", doubled_message),
        KnownError(
            (radius / side) ** (d / 2), "no minimum", "You use the paper's uncorrected lemma."
        ),
        KnownError(beta**-0.5, "beta ignored", "Your result does not depend on `beta`."),
        KnownError(side ** ((1 - d) / 2), "d ignored", "Your result does not depend on `d`."),
    ]
    if (ratios > 0).all():
        log_scale_errors = [error._replace(values=np.log(error.values)) for error in known_errors]
        raise_if_known_error(np.log(ratios), log_scale_errors, RELATIVE_TOLERANCE)
    _raise_if_constant_factor(ratios)
    _require_unit_ratios(ratios, table, ("eps", "d", "L", "beta"), "That is not the lemma's bound.")


def _raise_if_constant_factor(ratios: np.ndarray) -> None:
    """Raise `Wrong` if all `ratios` of actual to expected results are one constant other than 1."""
    factor = ratios[0]
    if (
        factor
        and abs(factor - 1) > 2 * RELATIVE_TOLERANCE
        and np.ptp(ratios) <= RELATIVE_TOLERANCE * abs(factor)
    ):
        raise Wrong(
            "constant factor",
            f"Your results are {factor:.4g} times what they should be. They vary with the "
            "arguments as they should, so check your constants.",
        )


def _require_unit_ratios(
    ratios: np.ndarray, table: ResultTable, parameter_names: tuple[str, ...], explanation: str
) -> None:
    """Raise a counterexample for the first entry of `table` whose ratio differs from 1."""
    for ratio, (arguments, expected) in zip(ratios, table.items()):
        if abs(ratio - 1) > RELATIVE_TOLERANCE:
            inputs = dict(zip(parameter_names, arguments))
            message = f"It should be {format_value(expected)}. {explanation}".strip()
            raise build_counterexample(message, ratio * expected, **inputs)
