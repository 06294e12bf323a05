"""Checks for 04_rates: sample and population MSE, a study on nested samples, and a power law."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lipkit import Curve, fit_line, sample_mse, signals
from lipkit.checks import Wrong, as_array, as_number, build_proof_parts, call, check_formula, run
from lipkit.checks.diagnostics.core import (
    KnownError,
    build_counterexample,
    format_value,
    raise_if_known_error,
)
from lipkit.plots import BLUE, INK, RED
from lipkit.rates import PowerLaw, power_law
from lipkit.signals import Signal

BANNED_MSE_CALLS = ("sample_mse", "population_mse")
SAMPLE_TOLERANCE = 1e-3  # relative
POPULATION_TOLERANCE = 0.05  # relative
ALPHA_TOLERANCE = 0.02  # relative
BETA_TOLERANCE = 0.005  # absolute
MIN_MSE, MAX_MSE = 1e-12, 1e12  # the range that both prompts of Exercise 4.1 state
FINE_GRID = (np.arange(20_000) + 0.5) / 20_000  # midpoint rule on [0, 1]
# Each entry is (sample count, size count, rows in each sample beyond the largest size).
STUDY_SHAPES = ((7, 5, 9), (4, 4, 0), (1, 3, 2), (50, 1, 0), (3, 10, 30))
# Each entry is (size count, smallest size, largest size, alpha, beta).
POWER_LAW_SPECS = (
    (4, 20, 1600, 0.65, 0.35),
    (3, 10, 900, 5.0, 0.8),
    (7, 25, 1600, 5.0, 0.1),
    (10, 10, 2000, 0.3, 0.1),
    (5, 10, 1000, 1.0, 0.5),
)
# The rubric labels of Exercise 4.3, and the arguments on which its formulas are evaluated.
STEP_LABELS = (
    "Step 1: the lower bound on the population MSE",
    "Step 2: an extreme sample with a small gap",
    "Step 3: the expected population MSE",
    "Step 4: the Lipschitz fit, and flat ends",
)
END_ERROR_CASES = [(s, x1) for s in (-3.0, 0.5, 2.5, 40.0) for x1 in (0.1, 0.7)]
CONSTANT_CASES = [(0.1,), (0.35,), (0.6,)]
LIPSCHITZ_CASES = [(2.0, 3.0, 0.3, 0.01), (0.7, 1.5, 0.1, 0.25), (5.0, 40.0, 0.6, 0.1)]
FLAT_CASES = [(R, x1, g) for R, _, x1, g in LIPSCHITZ_CASES]

Samples = list[tuple[np.ndarray, np.ndarray]]


class _MseCase(NamedTuple):
    """The arguments of one call to a student's `sample_mse`."""

    curve: Curve
    signal: Signal
    x: np.ndarray  # the inputs over which the squared error is averaged

    def compute_residuals(self) -> np.ndarray:
        return self.curve(self.x) - self.signal(self.x)

    def compute_mse(self) -> float:
        return sample_mse(*self)

    def plot_curves(self, ax: Axes) -> None:
        ax.plot(FINE_GRID, self.curve(FINE_GRID), color=BLUE, label="curve")
        ax.plot(FINE_GRID, self.signal(FINE_GRID), "--", color=INK, label="signal")
        ax.set(xlabel="x")
        ax.legend()


def _generate_curves_and_signals(rng: np.random.Generator) -> Iterator[tuple[Curve, Signal]]:
    """Yield `(curve, signal)` pairs with varied errors.

    The errors are spread evenly, concentrated at the ends, oscillating or discontinuous. The last
    two pairs have an MSE near MIN_MSE and MAX_MSE.
    """
    knots = np.linspace(0, 1, 41)
    noise = rng.normal(0, 0.02, len(knots))
    continuous_cases: list[tuple[Signal, np.ndarray]] = [
        (signals.sine, 0.2 + rng.normal(0, 0.2, len(knots))),
        (signals.vee, noise + knots**1.5),
        (np.cos, noise - (1 - knots) ** 1.5),
        (signals.line, rng.uniform(1, 2) * (2 * knots - 1) ** 2),  # a 100-point grid barely passes
        (np.exp, 0.05 + 0.4 * np.sin(20 * np.pi * knots)),
    ]
    for signal, error in continuous_cases:
        yield Curve(knots, signal(knots) + error), signal
    yield Curve(knots[::8], rng.uniform(2, 4, 6), steps=True), signals.step
    yield Curve(knots, 5000 + rng.normal(0, 300, len(knots))), lambda x: 5000 + signals.line(x)
    yield Curve([0, 1], np.sqrt(MIN_MSE) * rng.uniform(1.1, 1.2, 2)), lambda x: 0 * signals.line(x)
    yield Curve([0, 1], np.sqrt(MAX_MSE) * rng.uniform(0.9, 0.99, 2)), signals.line


def errors(on_sample: Any, on_population: Any, seed: int = 0) -> None:
    """Check Exercise 4.1(a): `on_sample(curve, signal, x)` and `on_population(curve, signal)`."""
    rng = np.random.default_rng(seed)
    pairs = list(_generate_curves_and_signals(rng))

    def check_sample_mse() -> None:
        inputs = [rng.random(n).round(2) for n in (3, 4, 7, 25, 2, 12, 300, 5, 3)]
        inputs[1][0] = inputs[1][-1]
        cases = [_MseCase(*pair, x) for pair, x in zip(pairs, inputs, strict=True)]
        cases.append(_MseCase(*pairs[0], np.array([1.0, 0.0, 1.0])))
        cases.append(_MseCase(*pairs[1], np.sort(rng.random(2000))))
        actual = _call_mse_function(on_sample, cases)
        known_errors = _generate_sample_mse_errors(cases)
        _require_mse(actual, cases, SAMPLE_TOLERANCE, known_errors)
        # With one input, the known errors cannot be distinguished.
        cases = [_MseCase(*pairs[1], rng.random(1).round(2))]
        _require_mse(_call_mse_function(on_sample, cases), cases, SAMPLE_TOLERANCE, [])

    def check_population_mse() -> None:
        cases = [_MseCase(*pair, FINE_GRID) for pair in pairs]
        actual = _call_mse_function(on_population, pairs)
        known_errors = _generate_population_mse_errors(actual, cases)
        _require_mse(actual, cases, POPULATION_TOLERANCE, known_errors)

    run("Exercise 4.1(a)", {"sample MSE": check_sample_mse, "population MSE": check_population_mse})


def _call_mse_function(function: Any, argument_tuples: Iterable[tuple[Any, ...]]) -> np.ndarray:
    """Return the result of `function` for each of `argument_tuples`."""
    return np.array(
        [as_number(call(function, *args, ban=BANNED_MSE_CALLS)) for args in argument_tuples]
    )


def _require_mse(
    actual: np.ndarray, cases: list[_MseCase], tolerance: float, known_errors: Iterable[KnownError]
) -> None:
    """Raise `Wrong` if an entry of `actual` has a relative error above `tolerance`.

    One of `known_errors` is reported only if it explains every entry.
    """
    expected = np.array([case.compute_mse() for case in cases])
    is_incorrect = np.abs(actual - expected) > tolerance * expected
    if not is_incorrect.any():
        return
    log_scale_errors = [error._replace(values=np.log(error.values)) for error in known_errors]
    raise_if_known_error(np.log(actual), log_scale_errors, tolerance, expected=np.log(expected))
    index = is_incorrect.argmax()
    case = cases[index]
    inputs: dict[str, Any] = {"curve": case.curve, "signal": case.signal}
    if case.x is not FINE_GRID:
        inputs["x"] = case.x
    violation = (
        f"It should be {expected[index]:.6g}, to within {100 * tolerance:g}%. "
        "The result must be the mean of the squared differences."
    )
    raise build_counterexample(violation, actual[index], case.plot_curves, **inputs)


def _generate_common_mse_errors(cases: list[_MseCase]) -> Iterator[KnownError]:
    """Yield the results for `cases` under each known error that both functions can have."""
    differences = [case.compute_residuals() for case in cases]
    yield KnownError(
        [np.sqrt(case.compute_mse()) for case in cases],
        "RMSE for MSE",
        "You take a square root. Return the mean squared error itself.",
    )
    yield KnownError(
        [case._replace(signal=signals.line).compute_mse() for case in cases],
        "signal ignored",
        "You compare the curve with the line y = x. Compare it with `signal`.",
    )
    yield KnownError(
        [d.mean() ** 2 for d in differences],
        "squared too late",
        "You square the mean difference, so errors of opposite signs cancel. Square each first.",
    )
    yield KnownError(
        [np.abs(d).mean() for d in differences],
        "not squared",
        "This is the mean absolute difference. Square each difference.",
    )
    yield KnownError(
        [d.var() for d in differences],
        "variance for MSE",
        "This is the variance of the differences, which ignores a constant error.",
    )


def _generate_sample_mse_errors(cases: list[_MseCase]) -> Iterator[KnownError]:
    yield from _generate_common_mse_errors(cases)
    yield KnownError(
        [case.compute_mse() * len(case.x) for case in cases],
        "sum for mean",
        "You sum the squared differences. Average them.",
    )
    yield KnownError(
        [case.compute_mse() * len(case.x) / (len(case.x) - 1) for case in cases],
        "divided by n - 1",
        "You divide by n - 1, as for a variance. Divide by n.",
    )
    yield KnownError(
        [case._replace(x=np.unique(case.x)).compute_mse() for case in cases],
        "repeats dropped",
        "You count a repeated input once. Every entry of `x` counts.",
    )


def _generate_population_mse_errors(
    actual: np.ndarray, cases: list[_MseCase]
) -> Iterator[KnownError]:
    yield from _generate_common_mse_errors(cases)
    expected = np.array([case.compute_mse() for case in cases])
    factor = np.median(actual / expected)
    if factor > 20:
        message = "Every result is too large by the same factor. Did you sum instead of averaging?"
        yield KnownError(factor * expected, "sum for mean", message)


class _ErrorCall(NamedTuple):
    """One call that a student's study made to its `error` argument."""

    training_rows: frozenset[tuple[float, float]]  # the (x, y) rows that the curve was fitted to
    inputs: list[float]  # the sorted inputs at which the error was measured
    error: float


class _StudyRun(NamedTuple):
    """The arguments, the result and the recorded calls of one run of a student's study."""

    samples: Samples
    sizes: np.ndarray
    result: Any
    error_calls: list[_ErrorCall]

    def list_row_counts(self) -> list[int]:
        """Return the distinct sizes of the training sets, in increasing order."""
        return sorted({len(error_call.training_rows) for error_call in self.error_calls})


def _run_study(function: Any, samples: Samples, sizes: np.ndarray, error_scale: float) -> _StudyRun:
    """Call `function` with a `fitter` and an `error` that record their arguments.

    `error` returns `error_scale` times a number from 1 to 10 that depends on its arguments. The
    callbacks are named after the student's parameters, since a TypeError quotes their names.
    """
    training_rows: dict[Signal, frozenset[tuple[float, float]]] = {}
    error_calls: list[_ErrorCall] = []

    def fitter(x: np.ndarray, y: np.ndarray) -> Signal:
        if np.ndim(x) != 1 or np.shape(x) != np.shape(y) or len(x) == 0:
            raise Wrong("x and y differ", "Give `fitter` the same n rows of x and of y.")
        curve = fit_line(x, y)
        training_rows[curve] = frozenset(zip(x, y))
        return curve

    def error(curve: Signal, inputs: Any = None, *, x: Any = None) -> float:
        """Record the call. The notebook names the second argument both `inputs` and `x`."""
        if not callable(curve) or curve not in training_rows:
            message = "Give `error` the curve that `fitter` returned, and then the inputs."
            raise Wrong("not the curve", message)
        error_inputs = np.ravel(x if inputs is None else inputs)
        if error_inputs.dtype.kind not in "fi":
            raise Wrong("no inputs", "Give `error` the curve, and then an array of inputs.")
        value = error_scale * 10 ** float(1000 * curve(error_inputs).sum() % 1)
        error_calls.append(_ErrorCall(training_rows[curve], sorted(error_inputs), value))
        return value

    result = call(function, fitter, samples, sizes, error, ban=["rate_study"])
    if not error_calls:
        raise Wrong("arguments ignored", "Fit with `fitter`, and measure each fit with `error`.")
    return _StudyRun(samples, sizes, result, error_calls)


def mean_errors(function: Any, seed: int = 0) -> None:
    """Check Exercise 4.1(b): `function(fitter, samples, sizes, error)` averages over samples.

    Each part checks one property against the calls that `function` actually made, so that a mistake
    in one does not fail the others.
    """
    rng = np.random.default_rng(seed)
    studies = []
    for sample_count, size_count, extra_rows in STUDY_SHAPES:
        sizes = 3 + rng.integers(2, 30, size_count).cumsum()
        n = sizes[-1] + extra_rows
        samples = [signals.sample(signals.sine, n, 0.5, rng) for _ in range(sample_count)]
        studies.append((samples, sizes, 0.01))
    long_samples = [signals.sample(signals.sine, 1600, 0.5, rng) for _ in range(2)]
    tied_samples = [(x.round(1), y) for x, y in studies[0][0][:3]]
    studies.append((long_samples, np.array([2, 1600]), MAX_MSE / 10))
    studies.append((tied_samples, studies[0][1][-2:], MIN_MSE))

    @cache
    def run_study(index: int) -> _StudyRun:
        return _run_study(function, *studies[index])

    def check_studies(require_property: Callable[[_StudyRun], None]) -> None:
        for index in range(len(studies)):
            require_property(run_study(index))

    parts = {
        "nested samples": partial(check_studies, _require_nested_samples),
        "where errors are measured": partial(check_studies, _require_training_inputs),
        "average": partial(check_studies, _require_means),
    }
    run("Exercise 4.1(b)", parts)


def _require_sizes(study: _StudyRun) -> None:
    """Raise `Wrong` unless the training sets have exactly the sizes in `study.sizes`."""
    row_counts = study.list_row_counts()
    if row_counts != list(study.sizes):
        raise Wrong(
            "wrong sizes",
            f"With `sizes = {format_value(study.sizes)}` your fits have "
            f"`{format_value(row_counts)}` rows. "
            "Each fit should use exactly n rows, for each n in the argument `sizes`.",
        )


def _require_nested_samples(study: _StudyRun) -> None:
    """Raise `Wrong` unless the training sets are the first n rows of every sample."""
    _require_sizes(study)
    samples, sizes = study.samples, study.sizes
    fitted_rows = {error_call.training_rows for error_call in study.error_calls}
    first_rows = {frozenset(zip(x[:n], y[:n])) for x, y in samples for n in sizes}
    smallest_inputs = {frozenset(sorted(zip(x, y))[:n]) for x, y in samples for n in sizes}
    if fitted_rows == first_rows:
        return
    if fitted_rows < first_rows:
        raise Wrong("samples skipped", "Some of `samples` were never fitted. Use them all.")
    if fitted_rows <= smallest_inputs:
        message = "You fit the n smallest inputs. Take the first n rows, without sorting."
        raise Wrong("sorted first", message)
    if fitted_rows <= {frozenset((b, a) for a, b in rows) for rows in first_rows}:
        raise Wrong("x and y swapped", "You give `fitter` the responses first. It takes x, then y.")
    message = "A fit was given other rows than the first n of one of the pairs in `samples`."
    raise Wrong("not nested", message)


def _require_training_inputs(study: _StudyRun) -> None:
    """Raise `Wrong` unless each curve's error was measured at its own training inputs."""
    for error_call in study.error_calls:
        if error_call.inputs != sorted(x for x, _ in error_call.training_rows):
            message = "Give `error` the n inputs that this curve was fitted to, and no others."
            raise Wrong("error at other rows", message)


def _require_means(study: _StudyRun) -> None:
    """Raise `Wrong` unless `study.result` is the mean of the recorded errors for each size."""
    samples, sizes, result, error_calls = study
    row_counts = study.list_row_counts()
    if len(row_counts) != len(sizes):  # the errors cannot be assigned to sizes
        _require_sizes(study)
    groups = [
        [error_call.error for error_call in error_calls if len(error_call.training_rows) == n]
        for n in row_counts
    ]
    means = np.array([np.mean(group) for group in groups])
    context = f"With `len(samples) = {len(samples)}` and `len(sizes) = {len(sizes)}`"
    actual = as_array(result, means.shape, f"{context}, your result")
    tolerance = SAMPLE_TOLERANCE * means
    if (np.abs(actual - means) <= tolerance).all():
        return
    known_errors = [
        KnownError(
            [np.sum(group) for group in groups],
            "sum for mean",
            "You sum the errors. Divide by the number of samples.",
        ),
        KnownError(
            [np.sum(group) / len(sizes) for group in groups],
            "divided by the sizes",
            "You divide by the number of sizes. Divide by the number of samples.",
        ),
        KnownError(
            [group[-1] for group in groups],
            "last sample only",
            "You return the last sample's errors. Does each one overwrite the one before?",
        ),
        KnownError(
            0 * means,
            "all zero",
            "Every mean is 0. Were the errors stored? An array of integers, such as "
            "`np.zeros_like(sizes)`, rounds them down to 0.",
        ),
    ]
    if len(sizes) > 2 and len(samples) > 2:  # on a smaller table, unrelated errors can coincide
        raise_if_known_error(actual, known_errors, tolerance.min(), expected=means)
    j = np.abs(actual / means - 1).argmax()
    raise Wrong(
        "not the mean",
        f"At n = {row_counts[j]} the errors were `{format_value(groups[j])}`, "
        f"and you return `{actual[j]:.6g}` where the mean is `{means[j]:.6g}`. "
        "For each size, return the mean of the samples' errors.",
    )


class _ErrorCurve(NamedTuple):
    """The arguments of one call to a student's `fit_rate`."""

    sizes: np.ndarray
    mse: np.ndarray


def fit_rate(function: Any, seed: int = 0) -> None:
    """Check Exercise 4.2(a): `function(sizes, mse)` fits exact power laws, then noisy ones."""
    rng = np.random.default_rng(seed)

    def check_noise_level(noise: float) -> None:
        curves: list[_ErrorCurve] = []
        for size_count, min_size, max_size, alpha, beta in POWER_LAW_SPECS:
            sizes = np.geomspace(min_size, max_size, size_count).round().astype(int)
            if not curves:  # the other laws are at the ends of the stated ranges
                alpha, beta = alpha * rng.uniform(0.96, 1.04), beta * rng.uniform(0.9, 1.1)
            rmse = _add_orthogonal_noise(rng, sizes, PowerLaw(alpha, beta), noise)
            curves.append(_ErrorCurve(sizes, rmse**2))
        _check_power_laws(function, curves)

    parts = {
        "an exact power law": partial(check_noise_level, 0.0),
        "errors from a study": partial(check_noise_level, 0.25),
    }
    run("Exercise 4.2(a)", parts)


def _add_orthogonal_noise(
    rng: np.random.Generator, sizes: np.ndarray, law: PowerLaw, noise: float
) -> np.ndarray:
    """Return RMSEs that differ from `law` by a fraction of up to `noise`, and whose fit is `law`.

    The residuals are orthogonal to both partial derivatives of the law. Their signs tend to
    alternate, so that other fitting methods give other rates.
    """
    predicted = law(sizes)
    signs = np.resize(rng.permutation([1, -1]), len(sizes))
    residuals = predicted * signs * rng.uniform(0.5, 1, len(sizes))
    basis = np.linalg.qr(np.c_[predicted, predicted * np.log(sizes)])[0]
    residuals -= basis @ (basis.T @ residuals)
    return predicted + noise * residuals / np.abs(residuals / predicted).max()


def _check_power_laws(function: Any, curves: list[_ErrorCurve]) -> None:
    """Raise `Wrong` unless `function` returns the least-squares `(alpha, beta)` for every curve."""
    results = [call(function, *curve, ban=["power_law"]) for curve in curves]
    actual = np.array([as_array(result, (2,), "(alpha, beta)") for result in results])
    expected = np.array([power_law(sizes, np.sqrt(mse)) for sizes, mse in curves])
    is_alpha_incorrect = np.abs(actual[:, 0] / expected[:, 0] - 1) > ALPHA_TOLERANCE
    is_beta_incorrect = np.abs(actual[:, 1] - expected[:, 1]) > BETA_TOLERANCE
    if not is_alpha_incorrect.any() and not is_beta_incorrect.any():
        return
    j = np.argmax(is_alpha_incorrect | is_beta_incorrect)
    sizes, mse = curves[j]
    draw = partial(_plot_power_law, sizes, np.sqrt(mse), PowerLaw(*actual[j]))
    if is_beta_incorrect.any():
        beta_errors = _generate_beta_errors(curves, expected)
        raise_if_known_error(
            actual[:, 1], beta_errors, BETA_TOLERANCE, draw, expected=expected[:, 1]
        )
    else:
        alphas = expected[:, 0]
        known_errors = [
            KnownError(
                alphas**2, "alpha squared", "Your beta is correct, but your alpha is squared."
            ),
            KnownError(
                np.log(alphas), "log of alpha", "Your beta is correct, but you return log(alpha)."
            ),
        ]
        raise_if_known_error(actual[:, 0], known_errors, ALPHA_TOLERANCE, draw, expected=alphas)
    explanation = (
        "Another power law has a smaller sum of squared differences from the RMSE. "
        f"The best has `(alpha, beta) = {format_value(expected[j])}`."
    )
    raise build_counterexample(explanation, actual[j], draw, sizes=sizes, mse=mse)


def _generate_beta_errors(curves: list[_ErrorCurve], expected: np.ndarray) -> Iterator[KnownError]:
    """Yield the values of beta under each known error. `expected` has rows `(alpha, beta)`."""
    alphas, betas = expected.T
    mse_betas = np.array([power_law(sizes, mse).beta for sizes, mse in curves])
    yield KnownError(mse_betas, "MSE for RMSE", "You fitted the MSE, which doubles beta.")
    yield KnownError(-betas, "sign of beta", "The model is alpha * n^(-beta), so beta is positive.")
    yield KnownError(alphas, "swapped", "Return alpha first, and then beta.")
    yield KnownError(
        [-np.polyfit(np.log(sizes), np.log(mse) / 2, 1)[0] for sizes, mse in curves],
        "log-log OLS",
        "Your rate minimises relative errors, as a straight line through the logarithms does. "
        "It is a good starting point; now minimise the squared differences from the RMSE itself.",
    )
    yield KnownError(
        mse_betas / 2,
        "fitted on the MSE scale",
        "Fitting the MSE and halving the exponent weights the sizes differently. Take the "
        "square root before you fit.",
    )


def _plot_power_law(sizes: np.ndarray, rmse: np.ndarray, law: PowerLaw, ax: Axes) -> None:
    ax.plot(sizes, rmse, "o", color=INK, label="RMSE")
    ax.plot(sizes, np.clip(law(sizes), 1e-6, 1e6), color=RED, label="your power law")
    ax.set(xscale="log", yscale="log", xlabel="sample size n", ylabel="RMSE")
    ax.legend()


def check_infinite_error(
    end_error: Any, gap_constant: Any, proof: Any, lipschitz_maximum: Any, flat_maximum: Any
) -> None:
    """Check the form of the answers to Exercise 4.3. Only the hidden test has the keys."""

    def check_maxima() -> None:
        check_formula(lipschitz_maximum, LIPSCHITZ_CASES)
        check_formula(flat_maximum, FLAT_CASES)

    parts: dict[str, Callable[[], None]] = {
        STEP_LABELS[0]: partial(check_formula, end_error, END_ERROR_CASES),
        STEP_LABELS[1]: partial(check_formula, gap_constant, CONSTANT_CASES),
        **build_proof_parts(proof, "ABCDEFGHI", STEP_LABELS[2:3]),
        STEP_LABELS[3]: check_maxima,
    }
    run("Exercise 4.3", parts)
