"""Checks for 09_consistency: covers by zigzags, late large errors, and the best MSE guarantee.

A zigzag is a path on a grid that moves one level up or down in every column. The checks verify a
property of the result, compare it with stored values, or choose the expected result first and
generate data to match it. On a small grid, a least-squares zigzag is compared with all the others,
which is infeasible on the large grids that the exercise requires.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lipkit.checks import Wrong, as_array, as_number, call, close, run
from lipkit.checks.diagnostics.core import (
    InputVariant,
    KnownError,
    build_counterexample,
    capture_failure,
    describe_largest_error,
    diagnose_input_variant,
    raise_if_known_error,
    shrink_counterexample,
)
from lipkit.checks.diagnostics.input_variants import INTEGERS, UNSORTED
from lipkit.notebook.results import Mistake
from lipkit.plots import BLUE, GREY, RED

GridShape = tuple[int, int]  # rows and columns

ROUNDING_TOLERANCE = 1e-8
FRACTION_TOLERANCE = 1e-3
GUARANTEE_TOLERANCE = 0.01  # relative
ZIGZAG_COUNTS = {  # the number of zigzags on each of several grids
    (2, 3): 8,
    (3, 2): 10,
    (3, 4): 26,
    (4, 5): 72,
    (2, 2): 6,
    (1, 1): 2,
    (1, 4): 2,
    (5, 1): 10,
    (5, 7): 338,
    (7, 4): 90,
    (8, 8): 1370,
    (1, 200): 2,
    (200, 1): 400,
    (3, 150): 8.44605590540e31,
    (40, 80): 3.34662369451e25,
    (150, 70): 1.63631661177e23,
    (200, 200): 2.88291530563e62,
}
MAX_SMALL_GRID_SIDE = 8
DIAGNOSTIC_GRID_SHAPES = ((2, 3), (3, 2), (3, 4), (4, 5))
COUNT_ERRORS = (  # the results on DIAGNOSTIC_GRID_SHAPES
    KnownError(
        [24, 16, 64, 160],
        "edges ignored",
        "You count two choices in every column, but a zigzag may not leave the grid.",
    ),
    KnownError(
        [2, 6, 12, 42],
        "one level short",
        "These are the counts for a grid with one row fewer. Levels 0 and `rows` both exist.",
    ),
    KnownError(
        [6, 6, 16, 42],
        "one column short",
        "These are the counts for a grid with one column fewer. A zigzag makes `columns` moves.",
    ),
    KnownError(
        [12, 16, 42, 126],
        "one column over",
        "These are the counts for a grid with one column more. A zigzag makes `columns` moves.",
    ),
    KnownError(
        [41, 26, 178, 707],
        "level moves counted",
        "You also count paths that stay at one level. A zigzag goes up or down in every column.",
    ),
    KnownError(
        [2, 2, 5, 9],
        "one start only",
        "You count the zigzags that start (or end) in one corner. Any level is allowed.",
    ),
)
INT64_LIMIT = 2.0**63
# Observations (x, y) whose losses under the two zigzags of a 1 x 1 grid differ by about 1e-7.
NEAR_TIES = ((0.0, 0.5 + 1e-7), (0.0, 0.5 - 1e-7), (0.5 + 1e-7, 1.0), (0.5 - 1e-7, 1.0))
# Each entry is (rows, columns, offset of the misleading points in levels, number of observations).
LARGE_GRID_SPECS = ((12, 40, 1, 200), (60, 60, 25, 300), (5, 60, 1, 2000))
MAX_BREAKPOINT_COUNT = 12  # of a curve `f`, so that a message can give its whole definition
MIN_RADIUS = 1e-5
MAX_ENTROPY_CALLS = 10_000
MAX_ENTROPY_POWER = 8

INTEGER_Y = INTEGERS.replace_message("Your answer is right once `y` is converted to floats.")
UNSORTED_ROWS = UNSORTED.replace_message(
    "Your answer is right once the rows are sorted, but they may come in any order."
)
EARLIER_COLUMNS = InputVariant(
    "earlier for later",
    "You use the earlier columns. The exercise asks about the later columns.",
)
EQUAL_TO_EPS = InputVariant(
    "equal counted as above",
    "Your function is right when no error equals `eps`, and fails when some do. Only errors "
    "strictly above `eps` count.",
)
X_ON_GRID_LINES = InputVariant(
    "inputs on the lines",
    "Your answer is right once the inputs are moved slightly away from the vertical lines. Is "
    "every observation counted exactly once, including those at 0 and 1?",
)


def _find_zigzag_violation(levels: np.ndarray, rows: int) -> tuple[str, str] | None:
    """Return the label and message for the first rule of zigzags that `levels` breaks, or None."""
    rounded = levels.round()
    rules = [
        (
            np.abs(levels - rounded) > ROUNDING_TOLERANCE,
            "not whole levels",
            "Levels are integers, from 0 to `rows`. They are not heights.",
        ),
        (
            (rounded < 0) | (rounded > rows),
            "off the sheet",
            "A zigzag never goes below level 0 or above level `rows`.",
        ),
        (
            np.append(False, np.abs(np.diff(rounded)) != 1),
            "not a zigzag",
            "A zigzag moves up or down by exactly one level in every column.",
        ),
    ]
    for is_invalid, mistake, rule in rules:
        if is_invalid.any():
            j = is_invalid.argmax()
            previous = f", after {levels[j - 1]:.10g}" if j else ""
            return mistake, f"Your `levels[{j}]` is {levels[j]:.10g}{previous}. {rule}"
    return None


def _draw_grid(rows: int, columns: int, ax: Axes) -> None:
    ax.set_xticks(np.linspace(0, 1, columns + 1), minor=True)
    ax.set_yticks(np.linspace(0, 1, rows + 1), minor=True)
    ax.xaxis.remove_overlapping_locs = ax.yaxis.remove_overlapping_locs = False
    ax.grid(which="minor", alpha=0.4)
    ax.set(xlabel="x", ylabel="height")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def nearby_zigzag(function: Any, seed: int = 0) -> None:
    """Check Exercise 9.1: `function(f, rows, columns)` returns a zigzag within one level of `f`.

    Only the last part uses curves that reach 0 or 1.
    """
    rng = np.random.default_rng(seed)
    grid_shapes = [(2, 3), (4, 8), (5, 4), (1, 1), (1, 6), (9, 1), (7, 21)]
    grid_shapes += [(int(rows), int(columns)) for rows, columns in rng.integers(3, 12, (6, 2))]
    large_grid_shapes = [(200, 11), (8, 200), (200, 200)]

    def check_random_walks(steepness: float, margin: float) -> None:
        cases = [(shape, drift) for shape in grid_shapes for drift in (-0.3, 0.0, 0.3)]
        for (rows, columns), drift in cases + [(shape, 0.0) for shape in large_grid_shapes]:
            inner_lines = rng.permutation(np.arange(1, columns))[: MAX_BREAKPOINT_COUNT - 2]
            breakpoints = [0, *sorted(inner_lines.tolist()), columns]
            levels = [round(rng.uniform(margin, rows - margin), 2)]
            for width in np.diff(breakpoints):
                step = width * (steepness if rng.random() < 0.5 + drift else -steepness)
                levels.append(np.clip(levels[-1] + step, margin, rows - margin))
            _check_nearby_zigzag(function, breakpoints, np.round(levels, 2).tolist(), rows)

    def check_boundary_curves() -> None:
        for rows, columns in grid_shapes + large_grid_shapes:
            for level in (0, rows):
                _check_nearby_zigzag(function, [0, columns], [level, level], rows)
        check_random_walks(steepness=1, margin=0)

    parts: dict[str, Callable[[], None]] = {
        "curves with small slopes": partial(check_random_walks, steepness=0.4, margin=0.1),
        "the steepest curves": partial(check_random_walks, steepness=1, margin=0.1),
        "curves that reach 0 or 1": check_boundary_curves,
    }
    run("Exercise 9.1", parts)


def _check_nearby_zigzag(
    function: Any, breakpoints: list[int], curve_levels: list[float], rows: int
) -> None:
    """Check the piecewise-linear curve that has `curve_levels` on the grid lines `breakpoints`."""
    columns = breakpoints[-1]
    grid_lines = np.linspace(0, 1, columns + 1)

    def f(x: Any) -> Any:  # named after the student's parameter, since a TypeError quotes the name
        return np.interp(np.multiply(x, columns), breakpoints, curve_levels) / rows

    result = call(function, f, rows, columns, ban=())
    levels = as_array(result, (columns + 1,), "Your list of levels")
    targets = rows * f(grid_lines)

    def plot_zigzag(ax: Axes) -> None:
        ax.fill_between(grid_lines, (targets - 1) / rows, (targets + 1) / rows, alpha=0.15, lw=0)
        ax.plot(grid_lines, targets / rows, color=BLUE, label="f, and one row around it")
        ax.plot(grid_lines, levels / rows, color=RED, label="your levels")
        _draw_grid(rows, columns, ax)

    violation = _find_zigzag_violation(levels, rows)
    is_distant = np.abs(levels.round() - targets) > 1 + ROUNDING_TOLERANCE
    if violation is None and is_distant.any():
        j = is_distant.argmax()
        message = (
            f"Your `levels[{j}]` is {levels[j]:g}, where `f` is at level {targets[j]:.6g}. "
            "The zigzag must be within one level of `f` on every vertical line."
        )
        violation = "too far from f", message
    if violation:
        mistake, message = violation
        source = f"lambda x: np.interp({columns} * x, {breakpoints}, {curve_levels}) / {rows}"
        context = f"The check used `f = {source}`, `rows = {rows}` and `columns = {columns}`."
        inputs = {"f": f, "rows": rows, "columns": columns}
        raise Wrong(mistake, f"{context} {message}", plot_zigzag, inputs)


def count_zigzags(
    function: Any, seed: int = 0, known: Mapping[GridShape, float] = ZIGZAG_COUNTS
) -> None:
    """Check Exercise 9.2: `function(rows, columns)` counts the zigzags on a grid.

    `known` maps grid shapes to their counts. `seed` chooses one more small grid, with one row.
    """
    counts = {**known, (1, int(np.random.default_rng(seed).integers(2, 9))): 2}
    small_shapes = [shape for shape in counts if max(shape) <= MAX_SMALL_GRID_SIDE]
    large_shapes = [shape for shape in counts if shape not in small_shapes]

    def call_answer(grid_shape: GridShape) -> float:
        return as_number(call(function, *grid_shape, ban=()), "Your count")

    def find_failure(grid_shapes: list[GridShape]) -> tuple[GridShape, float] | None:
        """Return the first of `grid_shapes` whose count is incorrect, and the answer's count."""
        for grid_shape in grid_shapes:
            actual = call_answer(grid_shape)
            if abs(actual - counts[grid_shape]) > ROUNDING_TOLERANCE * counts[grid_shape]:
                return grid_shape, actual
        return None

    def build_count_error(grid_shape: GridShape, actual: float) -> Wrong:
        rows, columns = grid_shape
        comparison = "That is too many." if actual > counts[grid_shape] else "That is too few."
        violation = f"{comparison} The relative error must be at most 1e-8."
        return build_counterexample(violation, f"{actual:.10g}", rows=rows, columns=columns)

    def check_small_grids() -> None:
        if failure := find_failure(small_shapes):
            actual = [call_answer(grid_shape) for grid_shape in DIAGNOSTIC_GRID_SHAPES]
            expected = [ZIGZAG_COUNTS[grid_shape] for grid_shape in DIAGNOSTIC_GRID_SHAPES]
            raise_if_known_error(actual, COUNT_ERRORS, ROUNDING_TOLERANCE, expected=expected)
            raise build_count_error(*failure)

    def check_large_grids() -> None:
        if failure := find_failure(large_shapes):
            grid_shape, actual = failure
            is_truncated = abs(actual) <= 2 * INT64_LIMIT < counts[grid_shape]
            if is_truncated and not find_failure(small_shapes):
                raise Wrong(
                    "overflow",
                    "Your small counts are right, but for a count that needs more than 64 bits you "
                    "return a number that fits in 64. NumPy's integers overflow without a warning.",
                )
            raise build_count_error(*failure)

    run("Exercise 9.2", {"small grids": check_small_grids, "large grids": check_large_grids})


def ever_again(function: Any, seed: int = 0) -> None:
    """Check Exercise 9.5(a): `function(errors, eps)` returns one fraction per column.

    Each is the fraction of rows that exceed `eps` in that column or a later one.
    """
    rng = np.random.default_rng(seed)
    shapes = [(3, 4), (4, 4), (7, 4), (3, 9), (1, 5), (1, 7), (6, 1), (1, 1), (400, 100)]

    def call_answer(errors: np.ndarray, eps: float) -> np.ndarray:
        return as_array(call(function, errors, eps, ban=()), errors.shape[1:])

    def check_table(errors: np.ndarray, eps: float, expected: np.ndarray) -> None:
        actual = call_answer(errors, eps)
        if not close(actual, expected, FRACTION_TOLERANCE):
            violation = (
                f"{describe_largest_error(actual, expected)} "
                "Each entry is the fraction of rows above `eps` in that column or a later one."
            )
            raise build_counterexample(violation, actual, errors=errors, eps=eps)

    def raise_if_diagnosed(use_integers: bool) -> None:
        """Look for a cause on a table that is large enough to distinguish the known errors."""
        exceeds_eps, expected = _generate_exceedances(rng, (80, 12))
        errors = np.where(exceeds_eps, 6, 5 if use_integers else 4.5)
        actual = call_answer(errors, 5)
        if close(actual, expected, FRACTION_TOLERANCE):
            return
        known_errors = _generate_fraction_errors(exceeds_eps, expected)
        raise_if_known_error(actual, known_errors, FRACTION_TOLERANCE, expected=expected)
        if close(call_answer(errors[:, ::-1], 5)[::-1], expected, FRACTION_TOLERANCE):
            raise Wrong(*EARLIER_COLUMNS)
        if use_integers and close(
            call_answer(errors - ~exceeds_eps, 5), expected, FRACTION_TOLERANCE
        ):
            raise Wrong(*EQUAL_TO_EPS)

    def check_tables(use_integers: bool) -> None:
        tables = [_generate_exceedances(rng, shape) for shape in shapes]
        tables += [(np.full((2, 3), value), np.full(3, float(value))) for value in (False, True)]
        generate_errors = _generate_integer_errors if use_integers else _generate_float_errors
        for index, (exceeds_eps, expected) in enumerate(tables):
            errors, eps = generate_errors(rng, exceeds_eps, index)
            if failure := capture_failure(check_table, errors, eps, expected):
                raise_if_diagnosed(use_integers)
                raise failure

    parts = {
        "errors of any scale": partial(check_tables, use_integers=False),
        "integers, some equal to eps": partial(check_tables, use_integers=True),
    }
    run("Exercise 9.5(a)", parts)


def _generate_exceedances(
    rng: np.random.Generator, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a boolean table of `shape`, and the expected fractions from which it is generated.

    The table marks the entries that exceed `eps`. Every second row has at most one such entry.
    """
    row_count, column_count = shape
    counts = np.sort(rng.integers(row_count // 5, row_count + 1, column_count))[::-1]
    if row_count > 1 and column_count > 1:
        counts[[0, -1]] = max(counts[0], row_count - 1), min(counts[-1], 1 + row_count // 5)
    table = np.zeros(shape, bool)
    for column, (count, next_count) in enumerate(zip(counts, [*counts[1:], 0])):
        table[next_count:count, column] = True
        table[1:next_count:2, column] = rng.random(next_count // 2) < 0.4
    return rng.permutation(table), counts / row_count


def _generate_float_errors(
    rng: np.random.Generator, exceeds_eps: np.ndarray, index: int
) -> tuple[np.ndarray, float]:
    """Return `(errors, eps)`. `index` selects `eps`, and how near to it the errors are."""
    eps, max_ratio = [(0.2, 1), (1e12, 1), (1e-12, 1), (0.7, 1e-9), (30.0, 1)][index % 5]
    ratios = np.maximum(max_ratio * rng.uniform(0.05, 1, exceeds_eps.shape).round(2), 1e-9)
    return eps * np.where(exceeds_eps, 1 + ratios, 1 - ratios), eps


def _generate_integer_errors(
    rng: np.random.Generator, exceeds_eps: np.ndarray, index: int
) -> tuple[np.ndarray, float]:
    """Return `(errors, eps)`. If `index` is even, some errors equal `eps`."""
    threshold = int(rng.integers(3, 9))
    errors = threshold + np.where(exceeds_eps, 1, rng.integers(-2, 1, exceeds_eps.shape))
    return errors, threshold + 0.75 if index % 2 else threshold


def _generate_fraction_errors(
    exceeds_eps: np.ndarray, expected: np.ndarray
) -> Iterator[KnownError]:
    column_fractions = exceeds_eps.mean(axis=0)
    yield KnownError(
        column_fractions, "this column only", "You use each column alone. Include later ones."
    )
    yield KnownError(
        np.append(expected[1:], 0),
        "this column left out",
        "You use only the later columns. Include the column itself.",
    )
    yield KnownError(
        expected * len(exceeds_eps),
        "count for share",
        "These are counts. Return fractions, from 0 to 1.",
    )
    yield KnownError(
        expected[::-1],
        "reversed",
        "Your fractions are in reverse order. Start with the first column.",
    )
    yield KnownError(
        [column_fractions[j:].max() for j in range(len(column_fractions))],
        "averaged too soon",
        "You return the largest fraction in any one later column. Different rows may exceed `eps` "
        "in different columns, so test each row before you average.",
    )


def best_zigzag(function: Any, seed: int = 0) -> None:
    """Check Exercise 9.6: `function(x, y, rows, columns)` returns a least-squares zigzag.

    The optimum need not be unique, so only losses are compared.
    """
    rng = np.random.default_rng(seed)
    grid_shapes = [(2, 2), (3, 3), (2, 4), (4, 3), (1, 1), (1, 5), (6, 1), (3, 7), (5, 8), (8, 6)]

    def check_sorted_inputs() -> None:
        for rows, columns in 3 * grid_shapes:
            n = 3 * columns
            x = (np.arange(n) + rng.uniform(0.1, 0.9, n)) / n
            check_case = partial(_check_best_zigzag, function, rows, columns)
            shrink_counterexample(check_case, x.round(3), rng.random(n).round(2), min_rows=1)
        for x, y in np.array(NEAR_TIES)[:, :, None]:
            _check_best_zigzag(function, 1, 1, x, y)

    def check_edge_cases() -> None:
        for rows, columns in 2 * grid_shapes:
            grid_lines = np.arange(columns + 1) / columns
            interior_x = rng.uniform(0.01, 0.99, 3 * columns).round(3)
            check_case = partial(_check_best_zigzag, function, rows, columns)
            for x in (
                interior_x,
                interior_x[: rng.integers(1, 3)],
                rng.choice(interior_x[:3], 8),
                np.append(grid_lines, interior_x[:columns]),
            ):
                _diagnose_inputs(check_case, x, rng.random(len(x)).round(2), columns)

    def check_varied_responses() -> None:
        for rows, columns in 2 * grid_shapes:
            n = 4 * columns
            x = ((np.arange(n) + rng.uniform(0.1, 0.9, n)) / n).round(3)
            check_case = partial(_check_best_zigzag, function, rows, columns)
            for y in (rng.normal(0.5, 1, n).round(2), rng.uniform(-1e6, 1e6, n).round()):
                shrink_counterexample(check_case, x, y, min_rows=1)
            binary_y = rng.integers(0, 2, n)
            diagnose_input_variant(
                check_case, (x, binary_y), {INTEGER_Y: (x, binary_y.astype(float))}
            )

    def check_large_grids() -> None:
        for rows, columns, level_offset, max_n in LARGE_GRID_SPECS:
            halves = [slice(None, columns // 2), slice(columns // 2, None)]
            for sparse_columns, n in zip(halves, (max_n, 5 * columns)):
                _check_large_grid(function, (rows, columns), n, sparse_columns, level_offset, rng)
        # The width of a column is not an exact float, so an input on a line is easily lost.
        for columns in (9, 10, 12, 25, 49, 60):
            x, residuals = _generate_balanced_residuals(rng, columns)
            check_case = partial(_check_best_zigzag, function, 1, columns)
            heights = np.interp(x * columns, np.arange(columns + 1), np.arange(columns + 1) % 2)
            for sign in (1, -1):
                _diagnose_inputs(check_case, x, heights + sign * residuals, columns)

    parts = {
        "sorted inputs in every column": check_sorted_inputs,
        "inputs in any order, tied, sparse or on the lines": check_edge_cases,
        "responses of any size and type": check_varied_responses,
        "large grids": check_large_grids,
    }
    run("Exercise 9.6", parts)


def _generate_balanced_residuals(
    rng: np.random.Generator, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return inputs on every grid line and midway between, and a large residual for each.

    The residuals are orthogonal to every zigzag, so adding them does not change which is best.
    That no longer holds if an observation is dropped or counted twice.
    """
    residuals = np.zeros(2 * columns + 1)
    residuals[1::2] = 2 * rng.integers(100, 1000, columns)
    residuals[::2] = -np.convolve(residuals[1::2], [0.5, 0.5])
    return np.arange(2 * columns + 1) / (2 * columns), residuals


def _diagnose_inputs(
    check_case: Callable[..., None], x: np.ndarray, y: np.ndarray, columns: int
) -> None:
    """Run `check_case(x, y)`. On failure, retry with `x` sorted or moved off the grid lines."""
    on_lines = np.isclose(x * columns, np.round(x * columns))
    order = x.argsort()
    simplified_inputs = {}
    if on_lines.any():
        simplified_inputs[X_ON_GRID_LINES] = ((x + 1e-7) * (1 - 2e-7), y)
    if (np.diff(x) < 0).any():
        simplified_inputs[UNSORTED_ROWS] = (x[order], y[order])
    diagnose_input_variant(
        partial(shrink_counterexample, check_case, min_rows=1), (x, y), simplified_inputs
    )


def _compute_losses(zigzags: np.ndarray, rows: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the sum of squared residuals for each row of `zigzags`."""
    grid_lines = np.linspace(0, 1, zigzags.shape[1])
    weights = np.array(
        [np.interp(x, grid_lines, unit_vector) for unit_vector in np.eye(len(grid_lines))]
    )
    return np.sum((y - zigzags @ weights / rows) ** 2, axis=1)


def _check_best_zigzag(
    function: Any,
    rows: int,
    columns: int,
    x: np.ndarray,
    y: np.ndarray,
    list_alternatives: Callable[[np.ndarray], np.ndarray] | None = None,
) -> None:
    """Raise `Wrong` if another zigzag has a smaller loss than the result of `function`.

    The comparison is with `list_alternatives(levels)` if that is given, otherwise with all zigzags.
    """
    result = call(function, x, y, rows, columns, ban=())
    levels = as_array(result, (columns + 1,), "Your list of levels")
    inputs: dict[str, Any] = {"x": x, "y": y, "rows": rows, "columns": columns}
    if violation := _find_zigzag_violation(levels, rows):
        mistake, message = violation
        raise build_counterexample(message, levels, **inputs).relabel(mistake)
    levels = levels.round()
    if list_alternatives:
        alternatives = list_alternatives(levels)
    else:
        paths = [[level] for level in range(rows + 1)]
        for _ in range(columns):  # as in the lesson's figure of a cover
            paths = [[*p, k] for p in paths for k in (p[-1] - 1, p[-1] + 1) if 0 <= k <= rows]
        alternatives = np.array(paths)
    losses = _compute_losses(np.vstack([levels, alternatives]), rows, x, y)
    if losses[0] <= losses.min() * (1 + 1e-12) + ROUNDING_TOLERANCE:
        return

    def plot_zigzag(ax: Axes) -> None:
        ax.plot(x, y, "o", color=GREY, markersize=4, label="data")
        ax.plot(np.linspace(0, 1, columns + 1), levels / rows, color=RED, label="your zigzag")
        _draw_grid(rows, columns, ax)

    explanation = (
        f"Its sum of squares is {losses[0]:.6g}. "
        f"That of another zigzag is smaller by {losses[0] - losses.min():.3g}. "
        "The result must have the least sum of squares."
    )
    raise build_counterexample(explanation, levels, plot_zigzag, **inputs)


def _check_large_grid(
    function: Any,
    grid_shape: GridShape,
    n: int,
    sparse_columns: slice,
    level_offset: int,
    rng: np.random.Generator,
) -> None:
    """Check `function` on `n` observations that mislead a search with limited lookahead.

    The data follow a random zigzag, except in `sparse_columns`, where one point per column lies
    `level_offset` levels away. A zigzag cannot recover from an odd offset, so one that follows
    those few points has the wrong parity in all the other columns.
    """
    rows, columns = grid_shape
    true_levels = [int(rng.integers(rows + 1))]
    for move in rng.choice([-1, 1], columns):
        is_on_grid = 0 <= true_levels[-1] + move <= rows
        true_levels.append(true_levels[-1] + (move if is_on_grid else -move))
    shift = np.zeros(columns)
    shift[sparse_columns] = level_offset if true_levels[columns // 2] < rows / 2 else -level_offset
    dense_columns = np.flatnonzero(shift == 0)
    column = np.sort([*range(columns), *np.resize(dense_columns, n - columns)])
    x = np.sort(column + rng.uniform(0.05, 0.95, len(column))) / columns
    mean_levels = np.interp(x * columns, np.arange(columns + 1), true_levels) + shift[column]
    y = (mean_levels + rng.normal(0, 0.3, len(x))) / rows

    def list_alternatives(levels: np.ndarray) -> np.ndarray:
        """Return `true_levels` and every valid zigzag that differs from `levels` at one index."""
        perturbations = 2 * np.eye(columns + 1)
        candidates = np.vstack([true_levels, levels + perturbations, levels - perturbations])
        is_on_grid = (candidates.min(axis=1) >= 0) & (candidates.max(axis=1) <= rows)
        return candidates[is_on_grid & (np.abs(np.diff(candidates)) == 1).all(axis=1)]

    _check_best_zigzag(function, rows, columns, x, y, list_alternatives)


class _GuaranteeCase(NamedTuple):
    """An entropy `floor + scale / eps**power`, and the radius that minimises the MSE bound."""

    floor: float
    scale: float
    power: float
    n: int
    sigma: float
    optimal_eps: float

    def compute_entropy(self, eps: Any) -> Any:
        return self.floor + self.scale / np.asarray(eps, float) ** self.power

    def compute_bound(self, eps: Any) -> Any:
        return 2 * eps**2 + 32 * self.sigma**2 * (self.compute_entropy(eps) + np.log(2)) / self.n


def _build_case(
    stationary_eps: float, power: float, floor: float, sigma: float, n: int
) -> _GuaranteeCase:
    """Return a case whose bound, which is convex, has zero derivative at `stationary_eps`."""
    scale = n * stationary_eps ** (2 + power) / (8 * sigma**2 * power)
    optimal_eps = float(np.clip(stationary_eps, MIN_RADIUS, 1))
    return _GuaranteeCase(floor, scale, power, n, sigma, optimal_eps)


def mse_guarantee(function: Any, seed: int = 0) -> None:
    """Check Exercise 9.7(b): `function(entropy, n, sigma)` minimises the MSE bound over eps.

    Each part ends with the case that is hardest for the radii that the answer tried. A search on a
    fixed grid therefore has the same outcome for every `seed`.
    """
    rng = np.random.default_rng(seed)

    def add_noise(value: float) -> float:
        """Return `value` times a random factor near 1, to two significant digits."""
        return float(f"{value * rng.uniform(0.8, 1.25):.2g}")

    moderate_cases = [
        _build_case(add_noise(0.3), 1, floor=0, sigma=add_noise(0.3), n=int(add_noise(100))),
        _build_case(add_noise(0.1), 2, floor=add_noise(3), sigma=1000.0, n=int(add_noise(1e10))),
        _build_case(add_noise(0.5), 8, floor=0, sigma=add_noise(0.1), n=int(add_noise(500))),
        _build_case(add_noise(0.2), 0.5, floor=add_noise(1), sigma=add_noise(0.2), n=1),
    ]
    extreme_cases = [
        _build_case(3, 8, floor=0, sigma=add_noise(0.5), n=int(add_noise(10))),
        _build_case(add_noise(2e-3), 4, floor=add_noise(5), sigma=0.001, n=int(add_noise(1e7))),
        _build_case(add_noise(2.5e-5), 2, floor=0, sigma=add_noise(3), n=10**15),
        _build_case(3e-6, 1, floor=0, sigma=add_noise(0.1), n=10**15),
    ]

    def check_cases(cases: list[_GuaranteeCase], radius_range: tuple[float, float]) -> None:
        for case in cases:
            radii = _check_guarantee(function, case)
        _check_guarantee(function, _build_hardest_case(radii, *radius_range))

    def check_moderate_cases() -> None:
        if failure := capture_failure(check_cases, moderate_cases, (0.05, 1)):
            _raise_if_guarantee_error(function, moderate_cases)
            raise failure

    parts: dict[str, Callable[[], None]] = {
        "moderate cases": check_moderate_cases,
        "a best epsilon near either end of the range": partial(
            check_cases, extreme_cases, (MIN_RADIUS, 1)
        ),
    }
    run("Exercise 9.7(b)", parts)


def _build_hardest_case(radii: np.ndarray, min_radius: float, max_radius: float) -> _GuaranteeCase:
    """Return a case whose minimum lies in the widest gap between `radii`, on a logarithmic scale.

    Only gaps that overlap [`min_radius`, `max_radius`] count. The bound has the largest curvature
    that the prompt allows, and is equal at the two ends of the gap.
    """
    radii = np.unique(np.clip([MIN_RADIUS, *radii[np.isfinite(radii)], 1], MIN_RADIUS, 1))
    overlaps = (radii[1:] > min_radius) & (radii[:-1] < max_radius)
    index = np.argmax(overlaps * np.diff(np.log(radii)))
    low, high = radii[index : index + 2]
    power = MAX_ENTROPY_POWER
    radius = (power / 2 * (high**2 - low**2) / (low**-power - high**-power)) ** (1 / (power + 2))
    return _build_case(radius, power, floor=0, sigma=0.1, n=10**15)


def _call_with_recorded_entropy(function: Any, case: _GuaranteeCase) -> tuple[float, np.ndarray]:
    """Return the result of `function` on `case`, and the radii at which it called `entropy`."""
    arguments = []

    # Named after the student's parameter, since a TypeError quotes the name.
    def entropy(eps: Any) -> Any:
        arguments.append(np.array(eps, float).ravel())
        return case.compute_entropy(eps)

    result = call(function, entropy, case.n, case.sigma, ban=())
    if len(arguments) > MAX_ENTROPY_CALLS:
        message = "You call `entropy` over 10,000 times. Pass it an array, or use fewer points."
        raise Wrong("too many calls", message)
    return as_number(result), np.concatenate([np.empty(0), *arguments])


def _check_guarantee(function: Any, case: _GuaranteeCase) -> np.ndarray:
    """Raise `Wrong` unless `function` finds the minimum of `case`. Return the radii it tried."""
    actual, radii = _call_with_recorded_entropy(function, case)
    expected = case.compute_bound(case.optimal_eps)
    if abs(actual - expected) <= GUARANTEE_TOLERANCE * expected:
        return radii
    if actual > expected:
        requirement = "Your result is more than 1% above the minimum of the bound."
    else:
        requirement = "Your result is below the bound at every epsilon in the range."
    source = f"lambda eps: {case.floor:g} + {case.scale:.10g} / eps**{case.power:g}"
    raise Wrong(
        Mistake.UNEXPLAINED,
        f"With `entropy = {source}`, `n = {case.n}` and `sigma = {case.sigma:g}` you return "
        f"`{actual:.6g}`. The minimum is {expected:.6g}, at epsilon = {case.optimal_eps:.6g}. "
        f"{requirement}",
        inputs={"entropy": case.compute_entropy, "n": case.n, "sigma": case.sigma},
    )


def _raise_if_guarantee_error(function: Any, cases: list[_GuaranteeCase]) -> None:
    """Raise `Wrong` if one known error explains the results of `function` on all `cases`."""
    actual = np.array([_call_with_recorded_entropy(function, case)[0] for case in cases])
    expected = np.array([case.compute_bound(case.optimal_eps) for case in cases])
    known_errors = [
        KnownError(
            np.log([case.optimal_eps for case in cases]),
            "radius for bound",
            "You return the best epsilon. Return the value of the bound there.",
        ),
        KnownError(np.log(expected) / 2, "RMSE for MSE", "You take a square root. Return the MSE."),
        KnownError(
            np.log(expected - [32 * case.sigma**2 * np.log(2) / case.n for case in cases]),
            "log 2 left out",
            "Your values are those of the bound without its `log 2`.",
        ),
    ]
    raise_if_known_error(
        np.log(actual), known_errors, GUARANTEE_TOLERANCE, expected=np.log(expected)
    )
