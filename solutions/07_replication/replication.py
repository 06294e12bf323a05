"""Checks for 07_replication: kernel regression, error measures, cross-validation, the mixture."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lipkit import choose_bound, fit_kernel, fit_lipschitz, plots
from lipkit.checks import (
    Model,
    Panel,
    Series,
    Undecided,
    Wrong,
    as_array,
    as_number,
    build_proof_parts,
    call,
    check_choice,
    close,
    read_drawing,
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
    describe_largest_error,
    diagnose_input_variant,
    format_value,
    raise_if_known_error,
    shrink_counterexample,
)
from lipkit.checks.diagnostics.feasibility import (
    build_suboptimal_error,
    make_fit_plotter,
    require_lipschitz,
    require_row_order,
)
from lipkit.checks.diagnostics.input_scales import EXTREME_RESPONSES, check_input_scales
from lipkit.checks.diagnostics.input_variants import (
    UNSORTED_QUERIES,
    check_edge_case_inputs,
    check_integer_inputs,
)
from lipkit.checks.diagnostics.regression import MIN_ROWS_FOR_KNOWN_ERRORS
from lipkit.checks.diagnostics.sample_data import generate_edge_case_inputs, generate_uneven_inputs

ABSOLUTE_TOLERANCE = 1e-3  # the accuracy that Exercise 7.1 requires
RELATIVE_TOLERANCE = 1e-6  # the accuracy that Exercises 7.2 and 7.5 require
BANNED_MIXTURE_CALLS = "fit_kernel", "fit_lipschitz"

# Exercise 7.4: for each bound, the mean MSE at each size over 2,000 samples, and its coefficient of
# variation for one sample.
SIZES = 100 * 2 ** np.arange(7)
EXPECTED_MSE = {
    1: np.array([0.0207, 0.0121, 0.00693, 0.0042, 0.00253, 0.00152, 0.000934]),
    2: np.array([0.0369, 0.0219, 0.013, 0.00813, 0.00501, 0.00313, 0.00196]),
}
MSE_VARIATION = {
    1: np.array([0.44, 0.39, 0.36, 0.33, 0.29, 0.27, 0.23]),
    2: np.array([0.28, 0.26, 0.23, 0.21, 0.19, 0.17, 0.15]),
}
SAMPLE_COUNT = 40
MAX_CHI_SQUARE = 70  # with 7 degrees of freedom, which leaves a margin for correlated sizes
SLOPE_TOLERANCE = 0.02

# By the name of a proof or an entry: what the hidden test accepts. It is None in the visible test.
Keys = Mapping[str, Any] | None

DISTANT_X_NEW = InputVariant(
    "tiny weights",
    "Your function is correct near the data, and fails many bandwidths away from them. Every "
    "weight is very small there, but the formula still applies. Do not change, drop or replace "
    "small weights.",
)
RESCALED_INPUTS = InputVariant(
    "scale of the inputs",
    "Your function is correct when the bandwidth is 1. It fails on the same problem in other "
    "units, where the bandwidth is very small or very large. Look for rounding, a fixed tolerance "
    "or a fixed limit.",
)
UNEQUAL_FOLDS = InputVariant(
    "unequal folds",
    "Your function is correct only when the folds have the same size. Every row should "
    "have the same weight, whatever the size of its fold.",
)
UNSORTED_X_NEW = UNSORTED_QUERIES.replace_message(
    "Give one estimate for each entry of `x_new`, in its order."
)
UNSORTED_BOUNDS = UNSORTED_QUERIES.replace_message(
    "Give one score for each entry of `bounds`, in its order."
)


def kernel(function: Any, seed: int = 0) -> None:
    """Check Exercise 7.1: `function(x, y, bandwidth, x_new)` smooths with the paper's kernel."""
    rng = np.random.default_rng(seed)

    def check_case(x: np.ndarray, y: np.ndarray, *, bandwidth: float, x_new: np.ndarray) -> None:
        _check_kernel_estimates(function, x, y, bandwidth, x_new)

    def check_observed_inputs() -> None:
        for n, bandwidth in ((4, 1.7), (1, 0.8), (400, 0.6)):
            x, y = _generate_wave(rng, n)
            check_rows = partial(_check_fitted_estimates, function, bandwidth)
            shrink_counterexample(check_rows, x, y)
        # With a large response, even a very small weight changes the estimate.
        x, y = np.array([0, 3.1, 3.7, 7.5]), np.array([1e4, 2, -1, -1e4])
        check_case(x, y, bandwidth=1.0, x_new=x)

    def check_new_inputs() -> None:
        x, y = _generate_wave(rng, 5)
        check_case(x, y, bandwidth=1.4, x_new=np.array([x[0] - 1.5, x[2] + 0.1, x[-1] + 1.1]))
        check_case(x + 1990, 40 * y - 300, bandwidth=2.5, x_new=x[1:2] + 1990.3)
        check_case(x, y, bandwidth=7.0, x_new=np.linspace(-20, 30, 400))
        for scale, offset in ((1e-6, -9), (1e6, 1990)):
            x_new = x[:-1] + 0.13
            rescaled_args = scale * (x + offset), 50 * y, scale, scale * (x_new + offset)
            diagnose_input_variant(
                partial(_check_kernel_estimates, function),
                rescaled_args,
                {RESCALED_INPUTS: (x, 50 * y, 1.0, x_new)},
            )
        # These inputs are so close together that every one counts, even 25 bandwidths away.
        x = np.array([0, 0.01, 0.02, 0.04])
        check_x_new = partial(_check_kernel_estimates, function, x, y[:4] + [0, 5, 10, 20], 1.0)
        for distance in (6, 25):
            x_new = x[[0, -1]] + [-distance, distance]
            diagnose_input_variant(check_x_new, (x_new,), {DISTANT_X_NEW: (x[[0, -1]] + [-1, 1],)})

    def check_edge_cases() -> None:
        x, y = _generate_edge_case_wave(rng)
        x_new = np.array([7, 0, 9, 4, 7])
        check_edge_case_inputs(
            partial(check_case, bandwidth=1.6, x_new=np.unique(x_new) + 0.5), x, y
        )
        check_x_new = partial(
            _check_kernel_estimates, function, x.astype(float), y.astype(float), 2
        )
        diagnose_input_variant(
            check_x_new, (x_new.astype(float),), {UNSORTED_X_NEW: (np.unique(x_new).astype(float),)}
        )
        check_integer_inputs(check_x_new, x_new)

    parts = {
        "at the data": check_observed_inputs,
        "at new points": check_new_inputs,
        "shuffled, tied and integer inputs": check_edge_cases,
    }
    run("Exercise 7.1", parts)


def _call_smoother(
    function: Any, x: np.ndarray, y: np.ndarray, bandwidth: float, x_new: np.ndarray
) -> np.ndarray:
    return as_array(call(function, x, y, bandwidth, x_new, ban=["fit_kernel"]), x_new.shape)


def _check_fitted_estimates(function: Any, bandwidth: float, x: np.ndarray, y: np.ndarray) -> None:
    _check_kernel_estimates(function, x, y, bandwidth, x_new=x)


def _check_kernel_estimates(
    function: Any, x: np.ndarray, y: np.ndarray, bandwidth: float, x_new: np.ndarray
) -> None:
    """Raise `Wrong` unless `function` returns the kernel regression estimates at `x_new`."""

    def plot_estimates(ax: Axes) -> None:
        plots.plot_fit(x, y, legend=False, ax=ax)
        ax.plot(x_new, actual, "x", color=plots.BLUE, label="your estimates")
        ax.legend()

    actual = _call_smoother(function, x, y, bandwidth, x_new)
    expected = fit_kernel(x, y, bandwidth)(x_new)
    if close(actual, expected, ABSOLUTE_TOLERANCE):
        return
    _diagnose_kernel(function)
    largest_error = describe_largest_error(actual, expected)
    explanation = f"{largest_error} Your estimates differ from k(u)."
    raise build_counterexample(
        explanation, actual, plot_estimates, x=x, y=y, bandwidth=bandwidth, x_new=x_new
    )


def _diagnose_kernel(function: Any) -> None:
    """Raise `Wrong` if `function` has a known error, on data that distinguish those errors."""
    x, y = _generate_wave(np.random.default_rng(0), 12)
    bandwidth = 1.7
    normal_message = (
        "Your kernel is too wide. A normal density has a 2 in its exponent; this has none."
    )
    inverted_message = "A larger bandwidth should widen the kernel, but it narrows yours."
    incorrect_bandwidths = [
        (bandwidth * 2**0.5, "normal density", normal_message),
        (
            bandwidth**0.5,
            "bandwidth not squared",
            "You square the distance, but not the bandwidth.",
        ),
        (1 / bandwidth, "bandwidth inverted", inverted_message),
        (1, "bandwidth ignored", "You return the estimates for a bandwidth of 1."),
    ]
    known_errors = [
        KnownError(fit_kernel(x, y, width).fitted, mistake, message)
        for width, mistake, message in incorrect_bandwidths
    ]
    actual = _call_smoother(function, x, y, bandwidth, x)
    expected = fit_kernel(x, y, bandwidth).fitted
    raise_if_known_error(actual, known_errors, ABSOLUTE_TOLERANCE, expected=expected)
    estimates_for_ones = _call_smoother(function, x, np.ones_like(y), bandwidth, x)
    if not close(estimates_for_ones, np.ones_like(x), ABSOLUTE_TOLERANCE):
        raise Wrong(
            "not an average",
            f"When every response is 1 you return `{format_value(estimates_for_ones)}`. "
            "An average of equal responses should be that same number.",
        )


class _ResidualExample(NamedTuple):
    """Residuals, with the precomputed value of each measure."""

    residuals: np.ndarray  # the first entry is the largest in absolute value
    d_max: float
    d_rms: float


RESIDUAL_EXAMPLES = (
    _ResidualExample(np.array([11, -4, 2, 5]), 11, 6.4420493634),
    _ResidualExample(np.array([3]), 3, 3),
    _ResidualExample(np.array([7, -1]), 7, 5),
    _ResidualExample(np.array([13, 12, -7, 0, 5, -2, 1]), 13, 7.4833147735),
    _ResidualExample(np.repeat([40, -3, 1, 2], [1, 333, 333, 333]), 40, 2.5023988491),
)


def measures(d_max: Any, d_rms: Any, seed: int = 0) -> None:
    """Check Exercise 7.2: `d_max(fitted, truth)` and `d_rms` are the paper's d_inf and d_2."""
    parts = {
        "d_max": partial(_check_measure, d_max, "d_max", seed),
        "d_rms": partial(_check_measure, d_rms, "d_rms", seed),
    }
    run("Exercise 7.2", parts)


def _check_measure(function: Any, measure_name: str, seed: int) -> None:
    """Raise `Wrong` unless `function` reproduces the field `measure_name` of RESIDUAL_EXAMPLES.

    Both measures are proportional to the residuals, and independent of their order and sign.
    """
    rng = np.random.default_rng(seed)

    def check_case(expected: float, fitted: np.ndarray, truth: np.ndarray) -> None:
        actual = _call_measure(function, fitted, truth)
        tolerance = RELATIVE_TOLERANCE * expected or 1e-15
        if close(actual, expected, tolerance):
            return
        _diagnose_measure(function, measure_name)
        if not close(actual, _call_measure(function, truth, fitted), tolerance):
            raise Wrong(
                "sign kept",
                "Your result changes when `fitted` and `truth` are exchanged. An error below the "
                "true value counts as much as an error above it.",
            )
        explanation = (
            f"The formula gives {expected:.8g}. Your result is not the measure that it defines."
        )
        raise build_counterexample(explanation, actual, fitted=fitted, truth=truth)

    for largest_residual in (round(rng.uniform(2, 9), 1), 1e-9, 1e9):
        for example in RESIDUAL_EXAMPLES:
            scale = largest_residual / example.d_max
            expected = scale * getattr(example, measure_name)
            for residuals in _generate_rearrangements(rng, example.residuals):
                truth = scale * rng.integers(-50, 50, len(residuals))
                check_case(expected, truth + scale * residuals, truth)
    check_case(0, truth[:3], truth[:3])
    example = RESIDUAL_EXAMPLES[0]
    integers = np.array([-100, 100, 3, -20])
    check_integer_inputs(
        partial(check_case, getattr(example, measure_name)), integers + example.residuals, integers
    )


def _generate_rearrangements(
    rng: np.random.Generator, residuals: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield `residuals` with its first entry first, last and at a random index, in both signs."""
    yield residuals
    yield -residuals[::-1]
    yield rng.choice([-1, 1]) * rng.permutation(residuals)


def _call_measure(function: Any, fitted: np.ndarray, truth: np.ndarray) -> float:
    return as_number(call(function, fitted, truth, ban=["sample_mse"]))


def _diagnose_measure(function: Any, measure_name: str) -> None:
    """Raise `Wrong` if one known error explains the results on several of RESIDUAL_EXAMPLES."""
    scale = np.pi / 10  # the results then have many digits, so that rounding is visible
    examples = RESIDUAL_EXAMPLES[0], *RESIDUAL_EXAMPLES[2:]
    residuals = [scale * example.residuals for example in examples]
    actual = np.array([_call_measure(function, row + 1, np.ones(len(row))) for row in residuals])
    expected = scale * np.array([getattr(example, measure_name) for example in examples])
    if close(actual / expected, np.ones(len(examples)), RELATIVE_TOLERANCE):
        return
    known_errors = _list_rounding_errors(expected)
    if measure_name == "d_max":
        known_errors.append(KnownError(expected**2, "squared", "This is the square of `d_max`."))
    else:
        row_counts = np.array([len(row) for row in residuals])
        divisor_error = "sum for mean", "Check that you divide by n, inside the square root."
        centred_message = "This is the standard deviation of the errors, which ignores their mean."
        mean_sizes = [np.abs(row).mean() for row in residuals]
        known_errors += [
            KnownError(expected**2, "no square root", "This is in the units of y squared."),
            KnownError(expected * row_counts**0.5, *divisor_error),
            KnownError(expected / row_counts**0.5, *divisor_error),
            KnownError([row.std() for row in residuals], "standard deviation", centred_message),
            KnownError(mean_sizes, "mean size", "This is the mean absolute error."),
        ]
    raise_if_known_error(actual, known_errors, 1e-8, expected=expected)


def _list_rounding_errors(expected: np.ndarray) -> list[KnownError]:
    message = "Do not round your result. Errors can be very small."
    return [KnownError(expected.round(digits), "rounded", message) for digits in range(2, 7)]


def cross_validation(function: Any, seed: int = 0) -> None:
    """Check Exercise 7.5: `function(fitter, x, y, bounds, fold)` gives held-out MSE by bound."""
    rng = np.random.default_rng(seed)
    check_case = partial(_check_validation_scores, function)

    def fit_smoother(x: np.ndarray, y: np.ndarray, B: float) -> Any:
        return fit_kernel(x, y, bandwidth=B)

    def assign_equal_folds(n: int, fold_count: int) -> np.ndarray:
        return rng.permutation(n) % fold_count

    def check_equal_folds() -> None:
        x, y = _generate_wave(rng, 10)
        check_case(fit_lipschitz, x, y, np.array([0.2, 0.5, 1.5]), assign_equal_folds(10, 5))
        x, y = _generate_wave(rng, 100)
        y = y / np.ptp(y)
        fold = assign_equal_folds(100, 5)
        check_case(fit_lipschitz, 2e9 - 1e5 * x, 1e-6 * y, np.array([0, 1e-12]), fold)
        check_case(fit_lipschitz, 1e-7 * x, 1e6 * y, np.array([3e11, 1e12]), fold)

    def check_unequal_folds() -> None:
        check_folds = partial(
            check_case, fit_lipschitz, *_generate_wave(rng, 15), np.array([0.1, 0.4, 0.9, 3])
        )
        fold = rng.permutation(np.repeat(np.arange(5), rng.permutation([1, 2, 2, 4, 6])))
        diagnose_input_variant(check_folds, (fold,), {UNEQUAL_FOLDS: (assign_equal_folds(15, 5),)})

    def check_other_arguments() -> None:
        x, y = _generate_wave(rng, 12)
        check_case(fit_lipschitz, x[:4], y[:4], np.linspace(0, 2.4, 25), assign_equal_folds(4, 2))
        check_case(fit_smoother, x, y, np.array([1.3]), assign_equal_folds(12, 12))
        fold = assign_equal_folds(12, 3)
        check_bounds = partial(check_case, fit_smoother, x, y, fold=fold)
        bounds = np.array([3, 1, 5, 2])
        diagnose_input_variant(
            check_bounds, (bounds + 0.5,), {UNSORTED_BOUNDS: (np.sort(bounds) + 0.5,)}
        )
        check_integer_inputs(check_bounds, bounds)
        check_rows = partial(check_case, fit_smoother, bounds=np.array([0.9, 2.5]), fold=fold)
        check_edge_case_inputs(check_rows, *_generate_edge_case_wave(rng))

    parts = {
        "five equal folds": check_equal_folds,
        "folds of different sizes": check_unequal_folds,
        "other fitters, folds and arrays": check_other_arguments,
    }
    run("Exercise 7.5", parts)


def _check_validation_scores(
    function: Any,
    fitter: Callable[..., Any],
    x: np.ndarray,
    y: np.ndarray,
    bounds: np.ndarray,
    fold: Any,
) -> None:
    """Raise `Wrong` unless the scores are correct. Diagnose from the recorded calls to `fitter`."""
    training_sets: set[frozenset] = set()
    fitted_bounds: set[float] = set()

    def fit_and_record(x: np.ndarray, y: np.ndarray, B: float) -> Any:
        fit = fitter(x, y, B)
        training_sets.add(_build_row_set(x, y))
        fitted_bounds.add(float(B))
        return fit

    result = call(function, fit_and_record, x, y, bounds, fold, ban=["choose_bound"])
    actual = as_array(result, bounds.shape)
    choice = choose_bound(fitter, x, y, bounds=bounds, folds=fold, n_jobs=1)
    expected = choice.errors[choice.bounds.searchsorted(bounds)]
    if np.all(np.abs(actual - expected) <= RELATIVE_TOLERANCE * expected):
        return
    if not training_sets:
        raise Wrong("fitter ignored", "Make every fit with the `fitter` that is passed in.")
    if training_sets == {_build_row_set(x, y)}:
        raise Wrong("nothing held out", "Your fits use every row, including the held-out rows.")
    if training_sets != {_build_row_set(x[fold != k], y[fold != k]) for k in np.unique(fold)}:
        raise Wrong(
            "wrong training rows",
            "Hold out each fold in `fold` once, and fit to the rows of all the other folds.",
        )
    if fitted_bounds != set(bounds):
        raise Wrong(
            "wrong bounds", "The bounds that you pass to `fitter` are not those in `bounds`."
        )
    square_root = KnownError(
        np.sqrt(expected), "root taken", "Return mean squared errors, not their roots."
    )
    if actual.all() and len(bounds) > 2:  # with fewer scores, errors can coincide by chance
        tolerance = RELATIVE_TOLERANCE * expected.max()
        known_errors = [square_root, *_list_rounding_errors(expected)]
        raise_if_known_error(actual, known_errors, tolerance, expected=expected)
    if (
        len(bounds) > 2
        and actual.all()
        and close(actual / actual[0], expected / expected[0], RELATIVE_TOLERANCE)
    ):
        raise Wrong(
            "wrong divisor",
            f"Your scores are {actual[0] / expected[0]:.4g} times the correct ones. "
            "They all differ by the same factor, so check your divisor.",
        )
    explanation = f"{describe_largest_error(actual, expected)} Your scores differ from CV(B)."
    raise build_counterexample(
        explanation, actual, fitter=fitter, x=x, y=y, bounds=bounds, fold=fold
    )


def _build_row_set(x: np.ndarray, y: np.ndarray) -> frozenset:
    return frozenset(zip(np.ravel(x), np.ravel(y)))


def mixture(function: Any, seed: int = 0) -> None:
    """Check Exercise 7.7: `function(x, y, phi, B)` solves the kernel-Lipschitz mixture in cvxpy."""
    rng = np.random.default_rng(seed)
    check_case = partial(_check_mixture_fit, function)

    def check_sorted_inputs() -> None:
        x, y = _generate_wave(rng, 17)
        shrink_counterexample(partial(check_case, bandwidth=0.9, B=0.55), x, y)
        x, y = _generate_wave(rng, 9)
        check_case(x / 20 - 30, 10 * y + 50, bandwidth=0.06, B=50)
        check_case(x, y, bandwidth=1.3, B=0, shortcut=True)
        check_case(x, y, bandwidth=0.7, B=40, shortcut=True)
        check_case(x[:2], np.array([0.5, -0.5]), bandwidth=0.2, B=0.2, shortcut=True)
        check_input_scales(
            lambda x, x_scale: check_case(
                x, EXTREME_RESPONSES, bandwidth=x_scale, B=300 / x_scale, shortcut=True
            )
        )

    def check_edge_cases() -> None:
        check_edge_case_inputs(
            partial(check_case, bandwidth=1.2, B=1.3), *_generate_edge_case_wave(rng)
        )

    parts = {
        "sorted inputs": check_sorted_inputs,
        "shuffled, tied and integer inputs": check_edge_cases,
    }
    x, y = _generate_wave(np.random.default_rng(1), 6)
    bandwidth, B = 0.9, 0.2
    phi = _compute_kernel_matrix(x, bandwidth)
    model = Model(
        fit_kernel(x, y, bandwidth, B).fitted,
        partial(_compute_mixture_loss, y, phi),
        lambda fitted: np.max(np.abs(np.diff(fitted)) - B * np.diff(x)),
    )
    model_parts = require_model(
        parts, function, x, y, phi, B, model=model, ban=BANNED_MIXTURE_CALLS
    )
    run("Exercise 7.7", model_parts)


def _compute_kernel_matrix(x: np.ndarray, bandwidth: float) -> np.ndarray:
    """Return `phi`. It is 1 at distance zero, so lipkit's fits to the unit vectors determine it."""
    weights = np.array([fit_kernel(x, row, bandwidth).fitted for row in np.eye(len(x))])
    phi = weights / weights.diagonal()
    return (phi + phi.T) / 2


def _compute_mixture_loss(y: np.ndarray, phi: np.ndarray, fitted: np.ndarray) -> float:
    return float(np.sum(phi * np.subtract.outer(y, fitted) ** 2))


def _check_mixture_fit(
    function: Any, x: np.ndarray, y: np.ndarray, bandwidth: float, B: float, shortcut: bool = False
) -> None:
    """Raise `Wrong` unless `function` returns the mixture fit. `shortcut` is as in `solved`."""
    phi = _compute_kernel_matrix(x, bandwidth)
    expected = fit_kernel(x, y, bandwidth, B).fitted
    kernel_fit = fit_kernel(x, y, bandwidth).fitted
    tolerance = compute_solver_tolerance(y)
    shortcut = shortcut or close(expected, kernel_fit, tolerance)
    with attach_inputs(x=x, y=y, phi=phi, B=B):
        solution = solved(function, x, y, phi, B, ban=BANNED_MIXTURE_CALLS, shortcut=shortcut)
        actual = as_array(solution.result, y.shape)
        if close(actual, expected, tolerance):
            return
        require_row_order(x, y, actual, expected)
        draw = make_fit_plotter(x, y, actual)
        if len(x) >= MIN_ROWS_FOR_KNOWN_ERRORS and B > 0:
            known_errors = _list_mixture_errors(x, y, kernel_fit, B)
            raise_if_known_error(actual, known_errors, tolerance, draw, expected=expected)
        require_lipschitz(x, y, B, actual, tolerance)
    losses = _compute_mixture_loss(y, phi, actual), _compute_mixture_loss(y, phi, expected)
    explanation = (
        f"{describe_largest_error(actual, expected)} {build_suboptimal_error(*losses).message}"
    )
    raise build_counterexample(explanation, actual, draw, x=x, y=y, phi=phi, B=B)


def _list_mixture_errors(
    x: np.ndarray, y: np.ndarray, kernel_fit: np.ndarray, B: float
) -> list[KnownError]:
    kernel_message = "These are the kernel regression estimates, which do not satisfy the bound."
    lipschitz_message = "This is the plain Lipschitz fit, which does not use `phi`."
    unweighted_message = (
        "You give every kernel estimate the same weight. In the mixture, an estimate with more "
        "data near it has more weight."
    )
    return [
        KnownError(kernel_fit, "kernel only", kernel_message),
        KnownError(fit_lipschitz(x, y, B).fitted, "Lipschitz only", lipschitz_message),
        KnownError(fit_lipschitz(x, kernel_fit, B).fitted, "weights dropped", unweighted_message),
    ]


def _generate_wave(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `n` sorted rows `(x, y)` from a noisy sine wave."""
    x = generate_uneven_inputs(rng, n)
    return x, (1.5 * np.sin(0.9 * x) + 0.4 * rng.standard_normal(n)).round(2)


def _generate_edge_case_wave(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return shuffled integer rows `(x, y)` from a noisy sine wave, with ties in `x`."""
    x = generate_edge_case_inputs(rng)
    return x, (8 * np.sin(0.9 * x)).astype(int) + rng.permutation(len(x)) - 5


def verify_published_values(
    proof_measures: Any, proof_noise: Any, answers: Any, keys: Keys = None
) -> None:
    """Check Exercise 7.3. Without `keys`, check only the form of the answers."""

    def check_proof(name: str, proof: Any, step_labels: str) -> None:
        items, dependencies = ({name: keys[name][0]}, keys[name][1]) if keys else ([name], None)
        build_proof_parts(proof, step_labels, items, dependencies)[name]()

    def check_inequality() -> None:
        check_proof("proof_measures", proof_measures, "ABCDEFGH")
        _check_choice_entry(answers, "remark", "ABCD", keys)

    def check_noise_sizes() -> None:
        for name in ("noise for d_max", "noise for d_rms"):
            _check_numeric_entry(answers, name, (), keys, tolerance=0.95)
        _check_choice_entry(answers, "chance", "ABCDE", keys)

    def check_conclusion() -> None:
        _check_choice_entry(answers, "conclusion", "ABCD", keys)
        _check_choice_entry(answers, "unfairness", "ABCDEFG", keys, multiple=True)

    parts: dict[str, Callable[[], None]] = {
        "Part 1: the inequality, and the paper's remark": check_inequality,
        "Part 2: the effect of the noise": lambda: check_proof(
            "proof_noise", proof_noise, "JKLMNPQRST"
        ),
        "Part 3: the two sizes, and your conclusion": check_noise_sizes,
        "Part 4: the paper's conclusion, and its fairness": check_conclusion,
    }
    run("Exercise 7.3", parts)


def verify_mixture_limits(proof: Any, answers: Any, keys: Keys = None) -> None:
    """Check Exercise 7.6. Without `keys`, check only the form of the answers."""

    def check_limits() -> None:
        for limit in ("large B", "small bandwidth"):
            _check_numeric_entry(answers, f"fit for {limit}", (2,), keys, tolerance=0.011)
            _check_choice_entry(answers, f"reason for {limit}", "ABCD", keys)

    def check_report() -> None:
        _check_choice_entry(answers, "guaranteed", "ABCDE", keys, multiple=True)
        _check_choice_entry(answers, "reason for the report", "ABCD", keys)

    labels = [
        "Part 1: the first step of the proof",
        "Part 1: the remaining terms, and the conclusion",
    ]
    items, dependencies = keys["proof_mixture"] if keys else ([], None)
    parts = build_proof_parts(
        proof, "ABCDEFGHJKLM", dict(zip(labels, items)) or labels, dependencies
    )
    parts["Part 2: both limits, with reasons"] = check_limits
    parts["Part 3: why the report shows nothing"] = check_report
    run("Exercise 7.6", parts)


def _check_choice_entry(
    answers: Any, name: str, options: str, keys: Keys, multiple: bool = False
) -> None:
    key, reason = keys[name] if keys else (None, "")
    check_choice(answers, name, options, key, reason=reason, multiple=multiple)


def _check_numeric_entry(
    answers: Any, name: str, shape: tuple[int, ...], keys: Keys, tolerance: float
) -> None:
    """Raise `Wrong` unless `answers[name]` is within `tolerance` of a value in `keys[name]`."""
    actual = read_numbers(read_entry(answers, name), shape, f'The entry "{name}"')
    if keys:
        accepted_values, reason = keys[name]
        if not any(close(actual, expected, tolerance) for expected in accepted_values):
            raise Wrong("wrong value", reason)


class _Curve(NamedTuple):
    """A series with one positive value at each of its inputs, which are sorted."""

    panel: Panel
    sizes: np.ndarray
    values: np.ndarray

    def get_values_at_sizes(self) -> np.ndarray:
        """Return the values at those of SIZES that are vertices."""
        return self.values[np.isclose(self.sizes[:, None], SIZES).any(axis=1)]

    def is_power_law(self) -> bool:
        slopes = np.diff(np.log(self.values)) / np.diff(np.log(self.sizes))
        return bool(np.ptp(slopes) < 1e-6)

    def fit_slope(self) -> float:
        return float(np.polyfit(np.log(self.sizes), np.log(self.values), 1)[0])


def verify_convergence(answers: Any, keys: Keys = None) -> None:
    """Check Exercise 7.4 from its figure. Without `keys`, the conclusions are not marked."""
    parts: dict[str, Callable[[], None]] = {
        "The experiment, with both bounds and all sizes": _check_simulated_errors,
        "The plot and the two slopes": partial(_check_rate_plot, answers),
        "The conclusion": partial(
            _check_choice_entry, answers, "conclusions", "ABCDEF", keys, True
        ),
    }
    run("Exercise 7.4", parts)


def _convert_to_curve(panel: Panel, series: Series) -> _Curve | None:
    """Return the positive vertices of `series`, or None if they are not the graph of a function."""
    mask = (series.x > 0) & (series.y > 0) & np.isfinite(series.x + series.y)
    sizes, values = np.unique([series.x[mask], series.y[mask]], axis=1)
    return _Curve(panel, sizes, values) if len(sizes) > 1 and np.diff(sizes).all() else None


def _read_curves() -> tuple[list[_Curve], list[_Curve]]:
    """Return the simulated curves of Exercise 7.4, and the exact power laws."""
    panels = read_drawing("ex4_plot", log_inputs=SIZES).panels
    curves = [c for panel in panels for s in panel.series if (c := _convert_to_curve(panel, s))]
    simulated = [c for c in curves if not c.is_power_law() and len(c.get_values_at_sizes()) > 1]
    if not simulated:
        raise Undecided(
            "The check found no separate series of mean errors at the stated sizes. Plot one "
            "series for each bound against n. Otherwise, a person will mark your answer."
        )
    return simulated, [curve for curve in curves if curve.is_power_law()]


def _select_plausible_curves(curves: list[_Curve], B: int, power: float = 1) -> list[_Curve]:
    """Return the curves whose values, raised to `power`, are plausible mean MSEs for `B`."""

    def is_plausible(values: np.ndarray) -> bool:
        z_scores = np.log(values**power / EXPECTED_MSE[B]) * SAMPLE_COUNT**0.5 / MSE_VARIATION[B]
        return bool(z_scores @ z_scores <= MAX_CHI_SQUARE)

    complete_curves = [c for c in curves if len(c.get_values_at_sizes()) == len(SIZES)]
    return [curve for curve in complete_curves if is_plausible(curve.get_values_at_sizes())]


def _check_simulated_errors() -> None:
    curves, _ = _read_curves()
    missing_bounds = [B for B in EXPECTED_MSE if not _select_plausible_curves(curves, B)]
    if not missing_bounds:
        return
    if all(len(curve.get_values_at_sizes()) < len(SIZES) for curve in curves):
        raise Wrong("missing sizes", "Plot all seven sizes: 100, 200, 400, and so on up to 6400.")
    if _select_plausible_curves(curves, missing_bounds[0], power=2):
        raise Wrong("error not squared", "You plot the root mean square error. Plot its square.")
    if len(missing_bounds) == 1:
        message = f"No curve has the mean errors for B = {missing_bounds[0]} at all seven sizes."
        raise Wrong("missing bound", f"{message} Plot both bounds, with 40 samples for each size.")
    raise Wrong(
        "implausible errors",
        "Your means are not plausible for this experiment. Check the noise level and the bounds, "
        "compare each fit with the sine, and average over 40 independent samples.",
    )


def _check_rate_plot(answers: Any) -> None:
    """Check the axes, reference line and slopes, even if the simulated errors are incorrect."""
    curves, power_laws = _read_curves()
    candidates = {B: _select_plausible_curves(curves, B) or curves for B in EXPECTED_MSE}
    for bound_curves in candidates.values():
        # A student may also have drawn a draft, so the most complete panel decides.
        panel = max(
            (curve.panel for curve in bound_curves),
            key=lambda p: (all(s.is_log_x and s.is_log_y for s in p.series), p.has_axis_labels),
        )
        panel.require_log_axes()
        panel.require_axis_labels()
    if not any(abs(line.fit_slope() + 2 / 3) < 0.01 for line in power_laws):
        raise Wrong("no reference line", "Add a line that is proportional to `n ** (-2 / 3)`.")
    for B, bound_curves in candidates.items():
        name = f"slope for B = {B}"
        actual = read_numbers(read_entry(answers, name), what=f'The entry "{name}"')
        if not any(close(abs(actual), abs(c.fit_slope()), SLOPE_TOLERANCE) for c in bound_curves):
            raise Wrong(
                "wrong slope",
                f'The entry "{name}" does not match your plot. Fit a line to the logarithm of the '
                "mean error against the logarithm of n.",
            )
