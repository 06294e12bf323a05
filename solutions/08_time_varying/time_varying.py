"""Checks for 08_time_varying: varying coefficients, and bounds that differ by region."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lipkit import fit_regional, fit_varying, plots
from lipkit.checks import (
    Model,
    ProofItem,
    Undecided,
    Wrong,
    as_array,
    build_proof_parts,
    call,
    close,
    read_entry,
    read_numbers,
    require_model,
    run,
    solved,
)
from lipkit.checks.diagnostics.case_inputs import attach_inputs
from lipkit.checks.diagnostics.core import (
    InputVariant,
    KnownError,
    build_counterexample,
    compute_solver_tolerance,
    convert_to_counterexample,
    describe_largest_error,
    diagnose_input_variant,
    raise_if_known_error,
    shrink_counterexample,
)
from lipkit.checks.diagnostics.feasibility import (
    build_suboptimal_error,
    compute_distances,
    make_fit_plotter,
    require_pairwise_bound,
)
from lipkit.checks.diagnostics.input_scales import EXTREME_RESPONSES, check_input_scales
from lipkit.checks.diagnostics.input_variants import (
    LARGE_VALUES,
    UNSORTED_QUERIES,
    ZERO_BOUND,
    check_edge_case_inputs,
    check_integer_inputs,
)
from lipkit.checks.diagnostics.sample_data import generate_edge_case_inputs, generate_uneven_inputs
from lipkit.notebook.results import Mistake

ABSOLUTE_TOLERANCE = 1e-3  # the accuracy that Exercises 8.3 and 8.5 require
BANNED_REGIONAL_CALLS = ("fit_regional", "fit_lipschitz", "Curve")

LARGE_COEFFICIENTS = InputVariant(
    "large coefficients",
    "Your function fails when the units of the covariates make the coefficients large. Do you "
    "limit or penalise their size, as well as their rate of change?",
)
LARGE_COVARIATES = InputVariant(
    "large covariates",
    "Your function is correct when the entries of `Z` are about 1. It fails on the same problem in "
    "other units, where they are up to 100 and the coefficients are small.",
)
LARGE_X = LARGE_VALUES.replace_message(
    "Your function fails when `x` is very large. The last region has no upper end."
)
UNSORTED_T_NEW = UNSORTED_QUERIES.replace_message(
    "Keep each entry of `t_new` with its own row of `Z_new`."
)
UNSORTED_X = UNSORTED_QUERIES.replace_message("Give one value for each entry of `x`, in its order.")
ZERO_REGIONAL_BOUND = ZERO_BOUND.replace_message(
    "Your function is correct when every bound is positive, but not when one is zero. The "
    "allowance is then constant in that region."
)


def coefficients(function: Any, seed: int = 0) -> None:
    """Check Exercise 8.1: `function(t, Z, y, B)` returns optimal coefficients, found by cvxpy."""
    rng = np.random.default_rng(seed)
    check_case = partial(_check_coefficients, function)

    def check_two_covariates() -> None:
        t, Z, y = _generate_drifting_data(rng, 14, 2)
        shrink_counterexample(partial(check_case, B=0.3), t, Z, y)
        for Z_scale, variant in ((1 / 100, LARGE_COEFFICIENTS), (50, LARGE_COVARIATES)):
            diagnose_input_variant(
                partial(check_case, shortcut=True),
                (t[:7], Z_scale * Z[:7], y[:7], 0.3 / Z_scale),
                {variant: (t[:7], Z[:7], y[:7], 0.3)},
            )
        Z[:, 0] = 1
        check_case(t / 20 + 1990, Z, 5 * y + 20, B=25)
        check_case(t, Z, y, B=0, shortcut=True)

    def check_other_covariate_counts() -> None:
        shrink_counterexample(partial(check_case, B=0.15), *_generate_drifting_data(rng, 18, 5))
        t, Z, y = _generate_drifting_data(rng, 10, 1)
        check_case(t - 7, Z, y, B=0.5)
        check_case(t[:2], np.abs(Z[:2]), np.array([0.5, -0.5]), B=0.1, shortcut=True)
        check_input_scales(
            lambda t, t_scale: check_case(
                t, np.ones((4, 1)), EXTREME_RESPONSES, B=300 / t_scale, shortcut=True
            )
        )

    def check_edge_cases() -> None:
        t = generate_edge_case_inputs(rng)
        Z = rng.choice([-2, -1, 1, 2, 3], (len(t), 2))
        Z[:2, 1] = 0
        y = (4 * np.sin(t) * Z[:, 0]).astype(int) + rng.permutation(len(t)) - 5
        check_edge_case_inputs(partial(check_case, B=0.7), t, Z, y)

    parts = {
        "two covariates": check_two_covariates,
        "other numbers of covariates": check_other_covariate_counts,
        "shuffled, tied and integer times": check_edge_cases,
    }
    t, Z, y = _generate_drifting_data(np.random.default_rng(1), 6, 2)
    B = 0.1
    model = Model(
        fit_varying(t, Z, y, B).coefficients,
        lambda b: np.sum((y - np.vecdot(b, Z)) ** 2),
        lambda b: np.max(np.abs(np.diff(b.T)) - B * np.diff(t)),
    )
    run(
        "Exercise 8.1", require_model(parts, function, t, Z, y, B, model=model, ban=["fit_varying"])
    )


def _generate_drifting_data(
    rng: np.random.Generator, n: int, d: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return sorted `(t, Z, y)` whose true coefficients vary faster than the bounds allow."""
    t = generate_uneven_inputs(rng, n)
    Z = rng.uniform(0.5, 2, (n, d)) * rng.choice([-1, 1], (n, d))
    paths = 2 * np.sin(0.9 * t[:, None] + 2 * np.arange(d))
    Z.flat[:2] = 0.5, -2  # both ends of the range of magnitudes
    return t, Z, np.vecdot(paths, Z) + 0.4 * rng.standard_normal(n)


def _check_coefficients(
    function: Any, t: np.ndarray, Z: np.ndarray, y: np.ndarray, B: float, shortcut: bool = False
) -> None:
    """Raise `Wrong` unless the coefficients satisfy `B` and give the optimal fitted values.

    The optimal coefficients need not be unique, so they are not compared directly.
    """
    solution = solved(function, t, Z, y, B, ban=["fit_varying"], shortcut=shortcut)
    b = as_array(solution.result, Z.shape, "Your array of coefficients")
    expected = fit_varying(t, Z, y, B).fitted
    tolerance = compute_solver_tolerance(y)
    allowed = B * compute_distances(t)
    excess = [np.max(np.subtract.outer(path, path) - allowed) for path in b.T]
    if max(excess) <= tolerance and close(np.vecdot(b, Z), expected, tolerance):
        return
    inputs: dict[str, Any] = {"t": t, "Z": Z, "y": y, "B": B}
    order = t.argsort(kind="stable")
    if (np.diff(t) < 0).any() and close(np.vecdot(b, Z[order]), expected[order], tolerance):
        message = "Undo your sort: row i of the result must belong to `t[i]`."
        raise Wrong(Mistake.ROW_ORDER, message, inputs=inputs)

    def plot_coefficients(ax: Axes) -> None:
        for k, path in enumerate(b.T):
            ax.plot(t[order], path[order], ".-", label=f"column {k}")
        ax.set(xlabel="t", ylabel="your coefficients")
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)

    worst_column = int(np.argmax(excess))
    subject = f"In column {worst_column}, your coefficients"
    try:
        require_pairwise_bound(t, y, b[:, worst_column], allowed, tolerance, subject)
    except Wrong as error:
        error.draw, error.inputs = plot_coefficients, inputs
        raise
    losses = np.sum((y - np.vecdot(b, Z)) ** 2), np.sum((y - expected) ** 2)
    raise convert_to_counterexample(build_suboptimal_error(*losses, plot_coefficients), b, **inputs)


class _PathSpec(NamedTuple):
    """The parameters of one generated `_SampledPaths`."""

    observed_count: int
    covariate_count: int
    time_step: float  # observed times are 4 to 9 steps apart
    start_time: float
    coefficient_scale: float = 0.1
    covariate_scale: float = 1


PATH_SPECS = (
    _PathSpec(3, 2, 0.25, 0),
    _PathSpec(2, 1, 0.1, -9),
    _PathSpec(5, 8, 2.5e-7, 0),
    _PathSpec(4, 3, 60, 2e9 - 1e4, coefficient_scale=4000),
    _PathSpec(3, 1, 7e7, -2e9, coefficient_scale=1e-7, covariate_scale=5e5),
    _PathSpec(200, 2, 0.01, 1990),
)
EXTERIOR_STEP_COUNT = 20  # the number of time steps before the first observed time, and after


class _SampledPaths(NamedTuple):
    """Coefficient paths at evenly spaced times, of which the answer is given only some."""

    times: np.ndarray
    values: np.ndarray  # one row for each of `times`
    observed_indices: np.ndarray


def _generate_paths(rng: np.random.Generator, spec: _PathSpec) -> _SampledPaths:
    """Return paths whose increments change only at the observed times, and are 0 outside them."""
    shape = spec.observed_count - 1, spec.covariate_count
    increments = rng.uniform(1, 5, shape).round(1) * rng.choice([-1, 1], shape)
    increments[2:3, 0] = 0  # a constant segment, if there are enough segments
    step_counts = rng.permutation(np.resize([4, 9, 5, 7], shape[0]))
    step_counts = np.pad(step_counts, 1, constant_values=EXTERIOR_STEP_COUNT)
    steps = np.pad(increments, ((1, 1), (0, 0))).repeat(step_counts, axis=0)
    values = spec.coefficient_scale * (rng.integers(-30, 30, shape[1]) + steps.cumsum(axis=0))
    times = spec.start_time + spec.time_step * np.arange(len(values))
    return _SampledPaths(times, values, step_counts.cumsum()[:-1] - 1)


def _generate_covariates(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return rng.uniform(0.5, 2, shape).round(1) * rng.choice([-1, 1], shape)


def prediction(function: Any, seed: int = 0) -> None:
    """Check Exercise 8.3: `function(t, b, t_new, Z_new)` interpolates `b`, with constant ends."""
    rng = np.random.default_rng(seed)

    def check_case(
        b_new: np.ndarray, t: np.ndarray, b: np.ndarray, t_new: np.ndarray, Z_new: np.ndarray
    ) -> None:
        actual = _call_predictor(function, t, b, t_new, Z_new)
        expected = np.vecdot(b_new, Z_new)
        if close(actual, expected, ABSOLUTE_TOLERANCE):
            return
        _diagnose_predictor(function)
        largest_error = describe_largest_error(actual, expected)
        explanation = f"{largest_error} Your predictions are not those of the stated paths."
        raise build_counterexample(explanation, actual, t=t, b=b, t_new=t_new, Z_new=Z_new)

    def check_paths(select_indices: Callable[[np.ndarray], np.ndarray]) -> None:
        for spec in PATH_SPECS:
            times, values, observed = _generate_paths(rng, spec)
            if spec.start_time == 0:
                times[[0, -1]] = -2e9, 2e9  # the paths are constant there
            new = select_indices(observed)
            Z_new = spec.covariate_scale * _generate_covariates(rng, values[new].shape)
            check_case(values[new], times[observed], values[observed], times[new], Z_new)

    def select_interior_indices(observed: np.ndarray) -> np.ndarray:
        return rng.integers(observed[:-1] + 1, observed[1:])

    def select_exterior_indices(observed: np.ndarray) -> np.ndarray:
        return np.array([0, observed[0] - 1, observed[-1] + 1, -1])

    def check_interpolation() -> None:
        check_paths(select_interior_indices)
        t, b = np.array([0, 4, 9, 11]), np.array([[1, 7], [6, 0], [4, 3], [-1, 2]])
        t_new, Z = np.array([10, 1, 5, 7, 1]), rng.integers(1, 5, (5, 2))
        b_new = np.array([[1.5, 2.5], [2.25, 5.25], [5.6, 0.6], [4.8, 1.8], [2.25, 5.25]])

        def check_rows(rows: np.ndarray) -> None:
            check_case(b_new[rows], 1.0 * t, 1.0 * b, 1.0 * t_new[rows], Z[rows] + 0.5)

        _, sorted_rows = np.unique(t_new, return_index=True)
        diagnose_input_variant(check_rows, (np.arange(5),), {UNSORTED_T_NEW: (sorted_rows,)})
        check_integer_inputs(partial(check_case, b_new), t, b, t_new, Z)

    parts: dict[str, Callable[[], None]] = {
        "at the observed times": partial(check_paths, np.copy),
        "between them": check_interpolation,
        "beyond them": partial(check_paths, select_exterior_indices),
    }
    run("Exercise 8.3", parts)


def _call_predictor(
    function: Any, t: np.ndarray, b: np.ndarray, t_new: np.ndarray, Z_new: np.ndarray
) -> np.ndarray:
    return as_array(call(function, t, b, t_new, Z_new, ban=["Curve"]), t_new.shape)


def _diagnose_predictor(function: Any) -> None:
    """Raise `Wrong` if one known error explains the predictions inside or outside the data."""
    rng = np.random.default_rng(0)
    times, values, observed = _generate_paths(rng, _PathSpec(5, 3, 0.25, 0))

    def match_errors(new: np.ndarray, errors: list[tuple[np.ndarray, str, str]]) -> None:
        Z_new = _generate_covariates(rng, values[new].shape)
        actual = _call_predictor(function, times[observed], values[observed], times[new], Z_new)
        known_errors = [KnownError(np.vecdot(b, Z_new), *diagnosis) for b, *diagnosis in errors]
        expected = np.vecdot(values[new], Z_new)
        raise_if_known_error(actual, known_errors, ABSOLUTE_TOLERANCE, expected=expected)

    swapped_error = (
        "weights swapped",
        "You give more weight to the farther of the two observed times. Which row should have all "
        "the weight when the new time equals `t[i]`?",
    )
    steps_error = "steps", "Your coefficients jump between the rows of `b`. Join them by segments."
    starts, ends = np.tile(observed[:-1], 2), np.tile(observed[1:], 2)
    new = np.append(observed[:-1] + 1, observed[1:] - 1)
    nearest = np.append(observed[:-1], observed[1:])
    step_errors = [(values[indices], *steps_error) for indices in (starts, ends, nearest)]
    match_errors(new, [(values[starts + ends - new], *swapped_error), *step_errors])

    extrapolation_message = (
        "Your coefficients continue to change outside the observed times. They should be constant "
        "there."
    )
    outer, outward_steps = observed[[0, -1]], np.array([-2, 2])
    extrapolated = 2 * values[outer] - values[outer - outward_steps]
    match_errors(outer + outward_steps, [(extrapolated, "ends continue", extrapolation_message)])


class _Allowance(NamedTuple):
    """An allowance, given by its graph. The `bounds` and `breaks` are derived from that."""

    knots: np.ndarray  # the breaks, with one more point before them and one after them
    heights: np.ndarray  # the allowance at each of `knots`

    @property
    def breaks(self) -> np.ndarray:
        return self.knots[1:-1]

    @property
    def bounds(self) -> np.ndarray:
        return np.diff(self.heights) / np.diff(self.knots)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """Return the allowance at `x`. Its first and last segments continue beyond the knots."""
        distance_before = np.maximum(np.subtract(self.knots[0], x), 0)
        distance_after = np.maximum(np.subtract(x, self.knots[-1]), 0)
        exterior_change = self.bounds[-1] * distance_after - self.bounds[0] * distance_before
        return np.interp(x, self.knots, self.heights) + exterior_change

    def rescale(self, x_scale: float, height_scale: float, x_offset: float = 0) -> "_Allowance":
        return _Allowance(x_offset + x_scale * self.knots, height_scale * self.heights)


def _build_allowance(knots: Any, heights: Any) -> _Allowance:
    return _Allowance(np.array(knots, float), np.array(heights, float))


def _generate_allowance(rng: np.random.Generator, break_count: int) -> _Allowance:
    """Return an allowance from (0, 0), with gaps from 1 to 5 and bounds from 0.2 to 9."""
    gaps = rng.permutation(np.resize([1, 2, 2.5, 4, 5], break_count + 1))
    rises = rng.permutation(np.resize([1, 9, 3, 7, 4.5], break_count + 1))
    return _build_allowance([0, *gaps.cumsum()], [0, *rises.cumsum()])


def allowance(function: Any, seed: int = 0) -> None:
    """Check Exercise 8.5: `function(x, bounds, breaks)` integrates the local bound from 0."""
    rng = np.random.default_rng(seed)

    def check_case(s: _Allowance, x: np.ndarray) -> None:
        _check_allowance(function, s, x, s.bounds, s.breaks)

    def check_two_regions() -> None:
        s = _build_allowance([0, 2, 6], [0, 0.8, 10.4])
        check_case(s, np.array([0, 0.7, 2, 3.5, 6]))
        s = _generate_allowance(rng, 1)
        check_case(s, np.array([0.4, 0.9]))  # every x is before the break
        check_case(s.rescale(300, 300), np.array([2500.5]))
        diagnose_input_variant(
            partial(check_case, s), (np.array([1e10]),), {LARGE_X: (np.array([25.0]),)}
        )
        check_case(_build_allowance([0, 1e10, 2e10], [0, 10, 20]), np.array([3e8, 1e10]))

    def check_many_regions() -> None:
        s = _generate_allowance(rng, 4)
        x = np.sort(np.append(s.breaks, (s.knots[:-1] + s.knots[1:]) / 2))
        check_case(s, x)
        check_case(s, x[2:5])  # some breaks are before every x, and some are after
        check_case(s.rescale(1e-6, 1), 1e-6 * x)
        check_case(_build_allowance([0, 1, 2], [0, 1e7, 2e7]), np.array([1e-6, 1e4]))
        check_case(s.rescale(1e8, 1), 1e8 * x)
        check_case(_generate_allowance(rng, 20), np.linspace(0, 70, 200))
        for region in (0, 2, 4):
            rises = np.where(np.arange(5) == region, 0, np.diff(s.heights))
            with_zero = _build_allowance(s.knots, [0, *rises.cumsum()])
            diagnose_input_variant(check_case, (with_zero, x), {ZERO_REGIONAL_BOUND: (s, x)})
        shuffled_x = rng.permutation(np.tile(x, 2))
        diagnose_input_variant(check_case, (s, shuffled_x), {UNSORTED_X: (s, x)})
        check_integer_inputs(partial(check_case, s), np.arange(15))
        s = _build_allowance([0, 1, 3, 4], [0, 2, 4, 7])
        check_arrays = partial(_check_allowance, function, s, x / 3)
        check_integer_inputs(check_arrays, s.bounds.astype(int), s.breaks.astype(int))
        s = _build_allowance([0, 1, 3, 4], [0, 0.3, 3.3, 4.1])
        check_arrays = partial(_check_allowance, function, s, x / 3, s.bounds)
        check_integer_inputs(check_arrays, s.breaks.astype(int))
        s = _build_allowance([0, 0.5, 2.25, 4], [0, 1, 2.75, 8])
        check_arrays = partial(_check_allowance, function, s, x / 3, breaks=s.breaks)
        check_integer_inputs(check_arrays, s.bounds.astype(int))

    run(
        "Exercise 8.5",
        {"two regions": check_two_regions, "more regions, and any inputs": check_many_regions},
    )


def _call_allowance(
    function: Any, x: np.ndarray, bounds: np.ndarray, breaks: np.ndarray
) -> np.ndarray:
    return as_array(call(function, x, bounds, breaks, ban=["fit_regional"]), x.shape)


def _check_allowance(
    function: Any, s: _Allowance, x: np.ndarray, bounds: np.ndarray, breaks: np.ndarray
) -> None:
    """Raise `Wrong` unless `function` returns `s` at `x`. `bounds` and `breaks` describe `s`."""
    actual = _call_allowance(function, x, bounds, breaks)
    expected = s.evaluate(x)
    if close(actual, expected, ABSOLUTE_TOLERANCE):
        return

    def plot_allowance(ax: Axes) -> None:
        ax.plot(x, actual, "o", color=plots.BLUE)
        for position in breaks:
            ax.axvline(position, color=plots.GREY, linestyle=":")
        ax.set(xlabel="x (dotted lines are breaks)", ylabel="your s(x)")

    _diagnose_allowance(function)
    explanation = (
        f"{describe_largest_error(actual, expected)} "
        "The allowance starts from 0, never jumps, and has the local bound as its slope."
    )
    raise build_counterexample(
        explanation, actual, plot_allowance, x=x, bounds=bounds, breaks=breaks
    )


def _diagnose_allowance(function: Any) -> None:
    """Raise `Wrong` if one known error explains the results at two points in every region."""
    s = _build_allowance([0, 2, 3, 7, 9], [0, 1, 4, 9, 13])
    x = np.array([0.5, 1.5, 2.2, 2.7, 4, 6, 8, 11])
    actual, expected = _call_allowance(function, x, s.bounds, s.breaks), s.evaluate(x)
    if close(actual, expected, ABSOLUTE_TOLERANCE):
        return
    jump_message = "Your s jumps at the breaks. A bound applies only within its own region."
    last_region_message = "Your s is constant after the last break, where the last bound applies."
    origin_message = "Your s differs from the correct one by a constant. The integral starts at 0."
    known_errors = [
        KnownError(s.bounds.repeat(2) * x, "local bound only", jump_message),
        KnownError(expected.clip(0, s.heights[-2]), "last region missing", last_region_message),
        KnownError(expected + (actual - expected).mean(), "wrong origin", origin_message),
    ]
    raise_if_known_error(actual, known_errors, ABSOLUTE_TOLERANCE, expected=expected)


def regional(function: Any, seed: int = 0) -> None:
    """Check Exercise 8.6: `function(x, y, s)` returns an optimal curve under regional bounds."""
    rng = np.random.default_rng(seed)
    extension_passed = False

    def check_case(x: np.ndarray, y: np.ndarray, s: _Allowance, include_extension: bool) -> None:
        with attach_inputs(x=x, y=y, s=s.evaluate):
            _check_regional_fit(function, x, y, s, include_extension)

    def check_sorted_inputs(include_extension: bool) -> None:
        x = generate_uneven_inputs(rng, 15)
        y = 4 * np.sin(0.8 * x) + 0.5 * rng.standard_normal(15)
        # Breaks fall midway between inputs and beyond them, so the extension is tested too.
        breaks = [x[0] - 0.5, x[4:6].mean(), x[9:11].mean(), x[-1] + 0.5]
        s = _build_allowance([-3, *breaks, x[-1] + 3], [0, 0.3, 8.5, 10, 22, 22.5])
        check_curve = partial(check_case, include_extension=include_extension)
        shrink_counterexample(partial(check_curve, s=s), x, y)
        check_curve(x[4:6] - 50, np.array([0.5, -0.5]), s.rescale(1, 0.3, x_offset=-50))

    def check_rescaled_inputs(x: np.ndarray, x_scale: float) -> None:
        s = _build_allowance([-3, -0.5, 1, 3], [0, 500, 1400, 1600])
        check_case(x, EXTREME_RESPONSES, s.rescale(x_scale, 1, x_offset=x[2]), extension_passed)

    def check_whole_curve() -> None:
        nonlocal extension_passed
        check_sorted_inputs(include_extension=True)
        extension_passed = True

    def check_edge_cases() -> None:
        x = generate_edge_case_inputs(rng)
        y = (6 * np.sin(0.8 * x)).astype(int) + rng.permutation(len(x)) - 5
        # An incorrect extension has already failed the previous part, so do not penalise it again.
        check_rows = partial(check_case, include_extension=extension_passed)
        knots = [0, 3.8, 7.8, 12]
        s = _build_allowance(knots, [0, 4.56, 6.16, 16.66])
        check_edge_case_inputs(partial(check_rows, s=s), x, y)
        check_allowance = partial(check_rows, x.astype(float), y.astype(float))
        for heights in ([0, 4.56, 4.56, 15.06], [0, 0, 5.6, 5.6]):
            with_zero = _build_allowance(knots, heights)
            diagnose_input_variant(check_allowance, (with_zero,), {ZERO_REGIONAL_BOUND: (s,)})
        check_input_scales(check_rescaled_inputs)
        _require_independent_curves(function, x, y, s.evaluate)

    parts: dict[str, Callable[[], None]] = {
        "fitted values": partial(check_sorted_inputs, include_extension=False),
        "the whole curve": check_whole_curve,
        "edge cases, and a bound of zero": check_edge_cases,
    }
    x, y = np.array([0.5, 1, 2.5, 3, 4.5, 6]), np.array([-1.2, 0.4, 1.5, -0.3, -1.4, 0.9])
    s = _build_allowance([0, 2, 4, 7], [0, 1, 1.4, 2.6])
    model = Model(
        fit_regional(x, y, s.bounds, s.breaks).fitted,
        lambda fitted: np.sum((y - fitted) ** 2),
        lambda fitted: np.max(np.abs(np.diff(fitted)) - np.diff(s.evaluate(x))),
    )
    model_parts = require_model(
        parts, function, x, y, s.evaluate, model=model, ban=BANNED_REGIONAL_CALLS, at=x
    )
    run("Exercise 8.6", model_parts)


def _check_regional_fit(
    function: Any,
    x: np.ndarray,
    y: np.ndarray,
    s: _Allowance,
    include_extension: bool,
) -> None:
    """Raise `Wrong` unless the returned curve is optimal at `x`.

    If `include_extension` is true, the curve must also satisfy the bounds between and beyond `x`.
    """
    tolerance = compute_solver_tolerance(y)
    solution = solved(function, x, y, s.evaluate, ban=BANNED_REGIONAL_CALLS, at=x)
    curve = partial(_evaluate_curve, solution.result)
    order = x.argsort()  # evaluate in sorted order, to isolate errors in the fit's row order
    fitted = curve(x[order])[order.argsort()]
    expected = fit_regional(x, y, s.bounds, s.breaks).fitted
    if not close(fitted, expected, tolerance):
        draw = make_fit_plotter(x, y, fitted)
        if any(
            close(np.sort(variable_values), np.sort(expected), tolerance)
            for variable_values in solution.solutions
        ):
            message = "You solve for the correct values, but your curve does not pass through them."
            raise Wrong("curve misses the values", message, draw)
        require_pairwise_bound(x, y, fitted, compute_distances(s.evaluate(x)), tolerance)
        error = build_suboptimal_error(np.sum((y - fitted) ** 2), np.sum((y - expected) ** 2), draw)
        raise convert_to_counterexample(error, fitted, x=x, y=y, s=s.evaluate)
    if include_extension:
        nearby_points = x.min() + np.ptp(x) * np.linspace(-1 / 3, 4 / 3, 200)
        distant_points = x.min() + np.ptp(x) * np.array([-10, 11])
        grid = np.union1d(nearby_points, [*x, *s.breaks, *distant_points])
        values = curve(grid)
        _require_bounded_extension(grid, values, s.evaluate, tolerance)
        shuffled_indices = np.array([150, 20, 199, 90, 20])
        if not close(curve(grid[shuffled_indices]), values[shuffled_indices], tolerance):
            raise Wrong(
                UNSORTED_QUERIES.mistake,
                "Your curve's value at an input changes with the other inputs that it is given. "
                "Give one value for each new input, in its order.",
            )


def _evaluate_curve(curve: Any, x_new: np.ndarray) -> np.ndarray:
    if not callable(curve):
        raise Wrong("not a curve", "Return a function of new inputs, not the fitted values.")
    result = call(curve, x_new, ban=BANNED_REGIONAL_CALLS)
    return as_array(result, x_new.shape, "Your curve's result")


def _require_independent_curves(
    function: Any, x: np.ndarray, y: np.ndarray, s: Callable[[np.ndarray], np.ndarray]
) -> None:
    """Raise `Wrong` if a second call to `function` changes the curve that the first returned."""
    first_curve = solved(function, x, y, s, ban=BANNED_REGIONAL_CALLS, shortcut=True).result
    values_before = _evaluate_curve(first_curve, x)
    solved(function, x, -y, s, ban=BANNED_REGIONAL_CALLS, shortcut=True)
    if not close(_evaluate_curve(first_curve, x), values_before, ABSOLUTE_TOLERANCE):
        raise Wrong(
            "curves share values",
            "A curve that you returned changes when `fit_regions` is called again. Does it read "
            "its values from a global variable?",
        )


def _require_bounded_extension(
    grid: np.ndarray, values: np.ndarray, s: Callable[[np.ndarray], np.ndarray], tolerance: float
) -> None:
    """Raise `Wrong` if `values` change by more than `s` does between any two points of `grid`."""
    allowed = compute_distances(s(grid))
    excess = compute_distances(values) - allowed
    if excess.max() <= tolerance:
        return
    i, j = sorted(divmod(int(excess.argmax()), len(grid)))

    def plot_violation(ax: Axes) -> None:
        shown = slice(min(i, 1), max(j + 1, len(grid) - 1))  # omit distant points if possible
        ax.plot(grid[shown], values[shown], color=plots.BLUE)
        ax.plot(grid[[i, j]], values[[i, j]], "o-", color=plots.RED, ms=10, mfc="none")
        ax.set(xlabel="x", ylabel="your curve")

    raise Wrong(
        "extension too steep",
        f"From x = {grid[i]:.10g} to {grid[j]:.10g} your curve changes by "
        f"{abs(values[i] - values[j]):.3f}, but the bounds allow only {allowed[i, j]:.3f}. "
        "Your fitted values are correct, so check how you extend them.",
        plot_violation,
    )


def verify_uniqueness(
    proof: Any,
    example: Any,
    items: Sequence[ProofItem] = (),
    dependencies: Mapping[str, str] | None = None,
) -> None:
    """Check Exercise 8.2. Without `items`, check only the form of `proof`."""
    labels = [
        "Part 1: the first step of the proof",
        "Part 1: the conclusion that the fitted values agree",
    ]
    parts = build_proof_parts(
        proof, "ABCDEFGHJKLM", dict(zip(labels, items)) or labels, dependencies
    )
    parts["Part 2: the example, and its verification"] = partial(_check_minimisers, example)
    parts["Part 2: the two different predictions"] = partial(_check_predictions, example)
    run("Exercise 8.2", parts)


def _read_finite_entry(example: Any, name: str, *shape: int) -> np.ndarray:
    subject = f'The entry "{name}"'
    return as_array(read_numbers(read_entry(example, name), shape, subject), shape, subject)


def _read_minimisers(example: Any) -> tuple[np.ndarray, float]:
    """Return both matrices of coefficients, and a tolerance that is far below their difference."""
    pair = np.array(
        [_read_finite_entry(example, f"{order} minimiser", 2, 2) for order in ("first", "second")]
    )
    difference = np.abs(pair[0] - pair[1]).max()
    if difference <= 1e-9 * np.abs(pair).max():
        raise Wrong("equal minimisers", "Your two minimisers are equal. They must differ.")
    return pair, min(ABSOLUTE_TOLERANCE, difference / 100)


def _check_minimisers(example: Any) -> None:
    t, y = (_read_finite_entry(example, name, 2) for name in "ty")
    Z, B = _read_finite_entry(example, "Z", 2, 2), float(_read_finite_entry(example, "B"))
    pair, tolerance = _read_minimisers(example)
    if np.linalg.matrix_rank(Z) < 2:
        raise Wrong("rank too low", "The rows of your Z are linearly dependent.")
    if B < 0:
        raise Wrong("negative bound", "The bound B must not be negative.")
    for order, b in zip(("first", "second"), pair):
        if np.ptp(b, axis=0).max() > B * np.ptp(t) + tolerance:
            message = "A coefficient changes by more than B times the difference between the times."
            raise Wrong("not feasible", f"Your {order} minimiser is not feasible. {message}")
        # Z is invertible, so the minimum loss is zero.
        if not close(np.vecdot(b, Z), y, tolerance * np.abs(Z).max()):
            message = "Other feasible coefficients have a smaller loss."
            raise Wrong("not optimal", f"Your {order} minimiser is not optimal. {message}")


def _check_predictions(example: Any) -> None:
    pair, tolerance = _read_minimisers(example)
    t, z_new, actual = (
        _read_finite_entry(example, name, 2) for name in ("t", "z_new", "predictions")
    )
    Z = _read_finite_entry(example, "Z", 2, 2)
    if np.ptp(np.vecdot(pair, Z), axis=0).max() > 2 * tolerance * np.abs(Z).max():
        raise Wrong("fitted values differ", "Two minimisers must have the same fitted values.")
    indices = np.flatnonzero(t == _read_finite_entry(example, "t_new"))
    if not indices.size:
        raise Undecided(
            'The entry "t_new" should be one of your two times. If you leave it as it is, a person '
            "will mark it."
        )
    expected = pair[:, indices[0]] @ z_new
    if np.ptp(expected) <= tolerance * np.abs(z_new).max():
        message = "Both minimisers give the same prediction for your time and new covariates."
        raise Wrong("equal predictions", message)
    if not close(np.sort(actual), np.sort(expected), min(0.01, np.ptp(expected) / 10)):
        message = "Each prediction is the inner product of `z_new` and the coefficients at `t_new`."
        raise Wrong("wrong predictions", message)


def verify_regional_constraints(
    proof: Any,
    example: Any,
    item: ProofItem | None = None,
    dependencies: Mapping[str, str] | None = None,
) -> None:
    """Check parts 1 and 2 of Exercise 8.4. Without `item`, check only the form of `proof`."""
    label = "Part 1: the inequality"
    parts = build_proof_parts(proof, "ABCDEFGHJK", {label: item} if item else [label], dependencies)
    parts["Part 2: both claims about the example"] = partial(_check_crossing_example, example)
    run("Exercise 8.4", parts)


def _check_crossing_example(example: Any) -> None:
    x, fitted = (_read_finite_entry(example, name, 2) for name in "xf")
    actual = _read_finite_entry(example, "largest change")
    s = _build_allowance([0, 0.5, 1], [0, 0, 0.5])
    expected, change, rounding_error = np.ptp(s.evaluate(x)), np.ptp(fitted), 1e-9
    overall_bound = 0 if x.max() <= s.breaks[0] else 1
    if change > overall_bound * np.ptp(x) + rounding_error:
        raise Wrong("not feasible", "Your two points violate one of the paper's constraints.")
    if change <= expected + rounding_error:
        raise Wrong("no counterexample", "A curve through your points satisfies both bounds.")
    if not close(actual, expected, ABSOLUTE_TOLERANCE):
        message = 'The entry "largest change" is incorrect. Apply part 1 to your two inputs.'
        raise Wrong("wrong allowance", message)
