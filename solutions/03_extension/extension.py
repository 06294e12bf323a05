"""Checks for 03_extension: the piecewise-linear curve, and the weights of its secants' slopes."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from lipkit import Curve
from lipkit.checks import Wrong, as_array, call, close, read_numbers, run
from lipkit.checks.diagnostics import sample_data
from lipkit.checks.diagnostics.core import (
    InputVariant,
    KnownError,
    build_counterexample,
    describe_largest_error,
    diagnose_input_variant,
    raise_if_known_error,
)
from lipkit.checks.diagnostics.input_variants import CLOSE_INPUTS, LARGE_VALUES
from lipkit.checks.diagnostics.interpolation import (
    InterpolationCheck,
    Query,
    generate_exterior_points,
    generate_interior_points,
    generate_knots,
)
from lipkit.checks.diagnostics.regression import INTEGERS

# The number of knots and their scale, for each test case.
KNOT_SPECS = (
    (5, sample_data.UNIT_SCALE),  # small enough to print in a message
    (2, sample_data.UNIT_SCALE),
    (13, sample_data.LARGE_SCALE),
    (7, sample_data.SMALL_SCALE),
)
WEIGHT_TOLERANCE = 1e-3

# The limits that both prompts state.
MAX_MAGNITUDE = 1e12
MIN_GAP = 1e-12
MIN_RELATIVE_GAP = 1e-9
MAX_LENGTH = 1000

LARGE_NUMBERS = LARGE_VALUES.replace_message(
    "Your function is correct on small numbers, and fails on numbers of up to 1e12. Does it use a "
    "fixed number for infinity, or a type with fewer digits than `float`?"
)
LONG_ARRAYS = InputVariant(
    "long arrays", "Your function is correct on short arrays, and fails on arrays of 1,000 entries."
)

_build_linear_curve = partial(Curve, flat_ends=False)


def check_segment_formula(evaluate_line: Any, find_segment: Any, seed: int = 0) -> None:
    """Check Exercise 3.2(a): the line through two points, and the segment that applies at x."""
    rng = np.random.default_rng(seed)
    knot_sets = [rng.uniform(0.2, 2, count).cumsum() - 3 for count in (5, 2, 3, 8)]

    def check_line() -> None:
        for knots in knot_sets:
            (x0, x1), (m0, m1) = knots[-2:], rng.uniform(-3, 3, 2)
            curve = _build_linear_curve([x0, x1], [m0, m1])
            for x in (x0, x1, rng.uniform(x0, x1), x0 - 1.5, x1 + 2.5):
                actual = _call_formula(evaluate_line, x, x0, m0, x1, m1)
                if not close(actual, curve(x)):
                    message = (
                        "Your formula must be linear in `x`, for every `x`. It must equal `m0` at "
                        "`x0`, and `m1` at `x1`."
                    )
                    inputs = {"x": x, "x0": x0, "m0": m0, "x1": x1, "m1": m1}
                    raise Wrong("wrong line", message, inputs=inputs)

    def find_index(x: float, knots: np.ndarray) -> float:
        index = _call_formula(find_segment, x, knots)
        return index + len(knots) if index == -2 else index  # knots[-2] starts the last segment

    def check_interior() -> None:
        for knots in knot_sets:
            for x in (*generate_interior_points(rng, knots), *knots):
                j = find_index(x, knots)
                if j not in range(len(knots) - 1) or not knots[int(j)] <= x <= knots[int(j) + 1]:
                    message = (
                        f"Your result is {j:g}. From the first knot to the last, inclusive, `x` "
                        "must lie between `knots[j]` and `knots[j + 1]`. Indices start at 0."
                    )
                    raise Wrong("wrong segment", message, inputs={"x": x, "knots": knots})

    def check_exterior() -> None:
        # Counting from 1 is an error of the previous part, and is not charged again.
        is_one_based = all(find_index(k[:2].mean(), k) == 1 for k in knot_sets)
        for knots in knot_sets:
            for x in generate_exterior_points(knots):
                j = find_index(x, knots) - is_one_based
                if j != (0 if x < knots[0] else len(knots) - 2):
                    message = (
                        "Beyond the knots, the nearest segment continues. Both `knots[j]` and "
                        "`knots[j + 1]` must be knots of that segment."
                    )
                    raise Wrong("wrong end segment", message, inputs={"x": x, "knots": knots})

    parts = {
        "The formula for one segment": check_line,
        "Inputs between the knots": check_interior,
        "Inputs beyond the knots": check_exterior,
    }
    run("Exercise 3.2(a)", parts)


def _call_formula(function: Any, *args: Any) -> float:
    return float(read_numbers(call(function, *args, ban=("Curve",)), what="Your result"))


def piecewise_linear(function: Any, seed: int = 0) -> None:
    """Check Exercise 3.2: `function(x, fitted, x_new)` interpolates and extrapolates linearly.

    Each part adds one requirement, so that one error costs the points of one part.
    """
    rng = np.random.default_rng(seed)
    checker = InterpolationCheck(function, _build_linear_curve, _iter_curve_errors)
    interior, exterior = [], []
    for knot_count, scale in KNOT_SPECS:
        x, fitted = generate_knots(rng, knot_count, scale)
        interior.append(Query(x, fitted, np.sort([*generate_interior_points(rng, x), *x[1:-1]])))
        exterior.append(Query(x, fitted, np.sort([*generate_exterior_points(x), x[0], x[-1]])))

    def check_segments(queries: list[Query]) -> None:
        rule = "Between two neighbouring inputs, the curve must be a straight segment."
        checker.check_queries(queries, "wrong segments", rule)

    def check_variant(variant: InputVariant, queries: list[Query], plain_query: Query) -> None:
        for query in queries:
            pair = [plain_query, query]  # known errors apply only to the first
            diagnose_input_variant(check_segments, (pair,), {variant: ([plain_query],)})

    def check_interior() -> None:
        check_segments(interior)
        checker.check_repeated_values(interior[2])
        checker.check_integers(rng)
        check_variant(LARGE_NUMBERS, _build_large_queries(interior[0]), interior[0])
        check_variant(LONG_ARRAYS, _generate_long_queries(rng, interior[0]), interior[0])

    def check_exterior() -> None:
        rule = "At and beyond the outermost inputs, the curve must follow the nearest segment."
        checker.check_queries(exterior, "wrong end segment", rule)
        distant_query = exterior[0]._replace(x_new=np.array([-MAX_MAGNITUDE, MAX_MAGNITUDE]))
        check_variant(LARGE_NUMBERS, [distant_query], exterior[0])

    @cache
    def find_passing_queries() -> list[Query]:
        """Return queries with sorted, distinct knots on which the answer is correct."""
        check_segments(interior[:1])
        candidates = [interior[2], exterior[0], exterior[1]]
        return [interior[0], *filter(checker.is_correct, candidates)]

    def check_unsorted() -> None:
        for query in find_passing_queries():
            checker.check_unsorted(rng, query)

    def check_ties() -> None:
        for query in find_passing_queries():
            checker.check_ties(rng, query)
        check_variant(CLOSE_INPUTS, _generate_close_queries(rng, interior[0]), interior[0])

    parts = {
        "between points": check_interior,
        "ends": check_exterior,
        "any order": check_unsorted,
        "ties": check_ties,
    }
    run("Exercise 3.2", parts)


def _build_large_queries(query: Query) -> list[Query]:
    """Return `query` scaled up to MAX_MAGNITUDE, and with `fitted` shifted to near that value."""
    x, fitted, x_new = query
    x_factor, fitted_factor = MAX_MAGNITUDE / x[-1], MAX_MAGNITUDE / np.abs(fitted).max()
    return [
        Query(x_factor * x, fitted_factor * fitted, x_factor * x_new),
        Query(-x_factor * x[::-1], -fitted_factor * fitted, -x_factor * x_new[::-1]),
        Query(x, MAX_MAGNITUDE - 1000 * (fitted - fitted.min()), x_new),
    ]


def _generate_long_queries(rng: np.random.Generator, query: Query) -> list[Query]:
    """Return a query with MAX_LENGTH knots, and `query` with MAX_LENGTH new inputs."""
    x, fitted = generate_knots(rng, MAX_LENGTH, sample_data.UNIT_SCALE)
    x_new = generate_interior_points(rng, x)[[0, 1, MAX_LENGTH // 2, -2, -1]]
    long_x_new = np.linspace(query.x[0], query.x[-1], MAX_LENGTH, endpoint=False)
    return [Query(x, fitted, x_new), query._replace(x_new=long_x_new)]


def _generate_close_queries(rng: np.random.Generator, query: Query) -> list[Query]:
    """Return `query` with its knots moved so that their smallest gap is at each stated limit."""
    x, fitted, _ = query
    gap_multiples = (x - x[-1]) / np.diff(x).min()  # the last is 0, and the others are negative
    knot_sets = [
        MIN_GAP * gap_multiples,
        1 + MIN_RELATIVE_GAP * gap_multiples,
        np.sort([*x[1:], x[1] + MIN_RELATIVE_GAP * x[-1]]),
    ]
    return [Query(knots, fitted, generate_interior_points(rng, knots)) for knots in knot_sets]


def _iter_curve_errors(query: Query) -> Iterator[KnownError]:
    x, fitted, x_new = query
    curve = _build_linear_curve(x, fitted)
    if x_new.min() < x[0]:
        for low, high in [(x[0], x[-1]), (x[0], np.inf), (-np.inf, x[-1])]:
            yield KnownError(
                curve(x_new.clip(low, high)),
                "flat ends",
                "Your curve is constant beyond the data, as with `np.interp`. The first and last "
                "segments should continue with their own slopes.",
            )
        return
    yield KnownError(
        Curve(x, fitted, steps=True)(x_new),
        "steps",
        "Your curve is constant between the knots. It should be linear from one value to the next.",
    )
    yield KnownError(
        _build_linear_curve(x, np.sort(fitted))(x_new),
        "values sorted",
        "You sort `fitted` by itself. Each value must stay with its own input.",
    )


class _SecantCase(NamedTuple):
    """A test case of Exercise 3.3. Its result is chosen first, and the arguments are built from it.

    A margin is the distance from an end of the secant outwards to the knot that bounds its segment.
    It is negative if that end lies beyond all the knots. All distances are multiples of `unit`.
    """

    proportions: list[int]  # proportional to the expected weights
    left_margin: int = 0
    right_margin: int = 0
    unit: float = 0.25
    origin: float = -3.0  # the first knot

    def build_arguments(self) -> tuple[np.ndarray, float, float]:
        """Return the `(knots, a, b)` of this case."""
        first, last = np.flatnonzero(self.proportions)[[0, -1]]
        gaps = np.array([value or 2 + j % 3 for j, value in enumerate(self.proportions)])
        gaps[first] += self.left_margin
        gaps[last] += self.right_margin
        offsets = np.append(0, gaps.cumsum())
        ends = np.array([offsets[first] + self.left_margin, offsets[last + 1] - self.right_margin])
        a, b = (self.origin + self.unit * ends).tolist()
        return self.origin + self.unit * offsets, a, b


def secant_weights(function: Any, seed: int = 0) -> None:
    """Check Exercise 3.3: `function(knots, a, b)` returns one weight for each segment."""
    p, q, r, s = np.random.default_rng(seed).permutation([2, 3, 6, 9]).tolist()
    knot_cases = [
        _SecantCase([p, q, r, 0]),
        _SecantCase([0, q, r, s]),
        _SecantCase([0, 0, r, 0]),
        _SecantCase([p]),
        _SecantCase([0] * (MAX_LENGTH - 4) + [p, q, r]),
    ]
    interior_cases = [
        _SecantCase([p, q, r, s], 1, 4),
        _SecantCase([0, q, r, 0], 4, 1),
        _SecantCase([0, q, 0, 0], 1, 4),
        _SecantCase([0, q, r, s], 0, 4),
        _SecantCase([p, q, 0, 0], 1, 0),
        _SecantCase([p], 1, 4),
        _SecantCase([0, 1, 300 + p, 1, 0], 1, 4),
    ]
    exterior_cases = [
        _SecantCase([p + 4, q, r, 0], -4, 1),
        _SecantCase([0, q, r, s + 4], 1, -4),
        _SecantCase([p, 0, 0, 0], -20, 25),
        _SecantCase([0, 0, 0, s], 25, -20),
        _SecantCase([p, 0, 0, 0], -p, p + 4),
        _SecantCase([0, 0, 0, s], s + 4, -s),
        _SecantCase([p + 60, q, r, s + 4], -60, -4),
        _SecantCase([p + 8], -4, -4),
    ]
    close_cases = [
        interior_cases[0]._replace(unit=MIN_GAP, origin=0.0),
        interior_cases[1]._replace(unit=MIN_RELATIVE_GAP, origin=0.99),
        _SecantCase([0, q, r, 0], 10**8, 10**8, unit=1e-8),
    ]
    integer_cases = [  # the knots are whole numbers, but most ends of the secants are not
        _SecantCase([7, 4, 8, 11], -3, -3),
        _SecantCase([3, 8, 4, 5], 1, -1),
        _SecantCase([12, 4, 8, 16], -8, -12),
    ]
    distance = int(MAX_MAGNITUDE) - 50
    large_cases = [
        _SecantCase([distance + p, q, r, distance // 2 + s], -distance, -distance // 2, unit=1.0),
        _SecantCase([distance // 2 + p, q, r, distance + s], -distance // 2, -distance, unit=1.0),
        interior_cases[0]._replace(unit=MAX_MAGNITUDE / 12.5, origin=-MAX_MAGNITUDE),
    ]
    check_case = partial(_check_weights, function)

    def check_cases(cases: list[_SecantCase]) -> None:
        for case in cases:
            check_case(case)

    def check_variant(variant: InputVariant, cases: list[_SecantCase], plain: _SecantCase) -> None:
        for case in cases:
            diagnose_input_variant(check_case, (case,), {variant: (plain,)})

    def check_interior() -> None:
        check_cases(interior_cases)
        check_variant(CLOSE_INPUTS, close_cases, interior_cases[0])

    def check_exterior() -> None:
        check_cases(exterior_cases)
        check_variant(LARGE_NUMBERS, large_cases, exterior_cases[-2])
        for case in integer_cases:
            diagnose_input_variant(check_case, (case, int), {INTEGERS: (case, float)})

    parts: dict[str, Callable[[], None]] = {
        "from knot to knot": partial(check_cases, knot_cases),
        "from inside a segment": check_interior,
        "beyond the knots": check_exterior,
    }
    run("Exercise 3.3", parts)


def _check_weights(function: Any, case: _SecantCase, dtype: type = float) -> None:
    """Check one case. The knots, and each end that is a whole number, are passed as `dtype`."""
    knots, a, b = case.build_arguments()
    knots = knots.astype(dtype)
    a, b = (dtype(end) if end.is_integer() else end for end in (a, b))
    expected = np.divide(case.proportions, sum(case.proportions))
    result = call(function, knots, a, b, ban=("Curve",))
    weights = as_array(result, expected.shape, f"With {len(knots)} knots, your result")
    if close(weights, expected, WEIGHT_TOLERANCE):
        return
    # Unless three segments have a substantial weight, unrelated errors give equal results.
    if np.count_nonzero(expected > 10 * WEIGHT_TOLERANCE) > 2:
        known_errors = _iter_weight_errors(case)
        raise_if_known_error(weights, known_errors, WEIGHT_TOLERANCE, expected=expected)
    mistake, requirement = _describe_violation(weights)
    violation = f"{requirement} {describe_largest_error(weights, expected)}"
    raise build_counterexample(violation, weights, knots=knots, a=a, b=b).relabel(mistake)


def _iter_weight_errors(case: _SecantCase) -> Iterator[KnownError]:
    proportions = np.array(case.proportions)
    yield KnownError(
        case.unit * proportions,
        "rise for slope",
        "Your weights give the secant's rise, not its slope. They must sum to 1.",
    )
    is_covered = proportions > 0
    yield KnownError(
        is_covered / is_covered.sum(),
        "equal weights",
        "You give the same weight to every segment under the secant. A short segment should have "
        "less weight than a long one.",
    )
    if min(case.left_margin, case.right_margin) >= 0:
        lengths = is_covered * np.diff(case.build_arguments()[0])
        message = "You use the whole length of a segment that is only partly between `a` and `b`."
        yield KnownError(lengths / lengths.sum(), "partial segments", message)
        return
    proportions[[0, -1]] += np.minimum([case.left_margin, case.right_margin], 0)
    for total in (sum(case.proportions), proportions.sum()):
        message = "You stop the first and last segments at the outermost knots, but they continue."
        yield KnownError(proportions / total, "end segments", message)


def _describe_violation(weights: np.ndarray) -> tuple[str, str]:
    """Return the label and message for the first requirement that `weights` does not meet."""
    if weights.min() < -WEIGHT_TOLERANCE:
        return "negative weight", "No weight may be negative."
    if abs(weights.sum() - 1) > len(weights) * WEIGHT_TOLERANCE:
        return "not an average", "The weights must sum to 1."
    return "wrong weights", "The weights must give the secant's slope for every curve on `knots`."
