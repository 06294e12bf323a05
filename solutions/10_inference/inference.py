"""The checks of the functions that students write in 10_inference."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

import lipkit as lk
from lipkit._typing import FloatArray
from lipkit.checks import Wrong, as_array, as_number, call, close, run
from lipkit.checks.diagnostics.core import (
    KnownError,
    build_counterexample,
    compute_tolerance,
    describe_largest_error,
    raise_if_known_error,
)

TOLERANCE = 1e-3
DRAW_COUNT = 80
# Of 80 sorted values, every definition of the 2.5% and 97.5% quantiles lies between these.
LOWER_RANKS, UPPER_RANKS = [1, 2], [77, 78]
SWAPPED_MESSAGE = "Return the lower end first, and the upper end second."
WRONG_MEAN_MESSAGE = (
    "The middle of your interval is not the lesson's weighted mean. Check that your weights are "
    "nonnegative and have sum 1."
)


def _read_pair(result: Any, shape: tuple[int, ...]) -> FloatArray:
    """Return `result`, a pair of values that each have `shape`, as one array."""
    try:
        first, second = result
    except (TypeError, ValueError):
        raise Wrong("not a pair", "Return two results, as in `return first, second`.") from None
    return np.array(
        [as_array(first, shape, "Your first result"), as_array(second, shape, "Your second result")]
    )


def _require_pair(
    actual: FloatArray,
    expected: FloatArray,
    known_errors: Iterable[KnownError],
    inputs: dict[str, Any],
) -> None:
    """Raise `Wrong` unless `actual` is `expected`, naming any known error that fits."""
    if not close(actual, expected, TOLERANCE):
        raise_if_known_error(actual, known_errors, TOLERANCE, expected=expected)
        raise build_counterexample(_describe_pair_error(actual, expected), actual, **inputs)


def _describe_pair_error(actual: FloatArray, expected: FloatArray) -> str:
    """Return sentences about the largest error in the pair `actual`."""
    index = np.abs(actual - expected).reshape(2, -1).max(axis=1).argmax()
    description = describe_largest_error(actual[index], expected[index])
    return f"Your {('first', 'second')[index]} result is wrong. {description}"


def bootstrap(function: Any, seed: int = 0) -> None:
    """Check Exercise 10.1(a): `function(fitter, x, y, x_new, indices)` gives the intervals."""
    rng = np.random.default_rng(seed)

    def check_case(fitter: Callable[..., Any], x: np.ndarray, x_new: FloatArray) -> None:
        y = 3 + 4 * np.abs(x - x.mean()) / np.ptp(x) + rng.normal(size=len(x))
        _check_bootstrap(
            function, fitter, x, y, x_new, rng.integers(len(x), size=(DRAW_COUNT, len(x)))
        )

    def check_lipschitz_fit() -> None:
        check_case(partial(lk.fit_lipschitz, B=6), np.linspace(0, 1, 30), np.linspace(0, 1, 7))

    def check_other_fitter() -> None:
        check_case(lk.fit_line, rng.integers(-9, 9, 12) + 50.0, np.array([70.0, 48.0, 55.0]))

    parts = {"a Lipschitz fit": check_lipschitz_fit, "a line, on shuffled rows": check_other_fitter}
    run("Exercise 10.1(a)", parts)


def _check_bootstrap(
    function: Any,
    fitter: Callable[..., Any],
    x: FloatArray,
    y: FloatArray,
    x_new: FloatArray,
    indices: np.ndarray,
) -> None:
    actual = _read_pair(call(function, fitter, x, y, x_new, indices, ban=()), x_new.shape)
    fit = fitter(x, y)
    tolerance = compute_tolerance(y)

    def sort_refits(samples: FloatArray, inputs: FloatArray | None = None) -> FloatArray:
        pairs = zip(np.broadcast_to(x if inputs is None else inputs, samples.shape), samples)
        return np.sort([fitter(*pair)(x_new) for pair in pairs], axis=0)

    def is_interval_of(
        refits: FloatArray, ranks: list[list[int]], ends: FloatArray = actual
    ) -> bool:
        minima, maxima = refits[np.transpose(ranks)]
        return bool(np.all((minima - tolerance <= ends) & (ends <= maxima + tolerance)))

    noise, ranks = (y - fit.fitted)[indices], [LOWER_RANKS, UPPER_RANKS]
    refits = sort_refits(fit.fitted + noise)
    if is_interval_of(refits, ranks):
        return
    if is_interval_of(refits, ranks, actual[::-1]):
        raise Wrong("ends exchanged", SWAPPED_MESSAGE)
    if is_interval_of(refits, [[3, 4], [75, 76]]):
        raise Wrong("90% interval", "A 95% interval leaves out 2.5% of the values on each side.")
    if is_interval_of(refits, [[0, 1], [0, 1]]):
        raise Wrong("fractions for percentages", "`np.percentile` takes 2.5, and not 0.025.")
    for samples, inputs, mistake, message in [
        (y + noise, x, "noise added twice", "Add the residuals to the fitted values, not to `y`."),
        (fit.fitted - noise, x, "sign of the residuals", "A residual is `y` minus the fit."),
        (y[indices], x, "responses resampled", "Resample the residuals, and not the responses."),
        (y[indices], x[indices], "rows resampled", "Keep `x`, and resample only the residuals."),
    ]:
        if is_interval_of(sort_refits(samples, inputs), ranks):
            raise Wrong(mistake, message)
    if is_interval_of(refits, ranks, 2 * fit(x_new) - actual[::-1]):
        message = "Return the quantiles of the new fits. Do not subtract them from the first fit."
        raise Wrong("reflected interval", message)
    description = _describe_pair_error(actual, refits[np.transpose(ranks)].mean(axis=0))
    inputs_by_name = {"fitter": fitter, "x": x, "y": y, "x_new": x_new, "indices": indices}
    message = f"These are not the quantiles of the fits from `fitter` and `indices`. {description}"
    raise Wrong("wrong interval", message, inputs=inputs_by_name)


def local_interval(function: Any, seed: int = 0) -> None:
    """Check Exercise 10.3: `function(x, y, c, h, B, sigma, q)` allows for bias and for noise."""
    rng = np.random.default_rng(seed)

    def check_case(x: np.ndarray, c: float, h: float, B: float, sigma: float) -> None:
        y = (10 * rng.normal(size=len(x)) + 5).astype(x.dtype)
        q = rng.uniform(1.5, 4)
        inputs: dict[str, Any] = {"x": x, "y": y, "c": c, "h": h, "B": B, "sigma": sigma, "q": q}
        actual = _read_pair(call(function, *inputs.values(), ban=()), ())
        expected, known_errors = _describe_local_interval(**inputs)
        if not close(actual.mean(), expected.mean(), TOLERANCE):
            raise Wrong("wrong mean", WRONG_MEAN_MESSAGE, inputs=inputs)
        _require_pair(actual, expected, known_errors, inputs)

    def check_noise() -> None:
        check_case(np.linspace(0, 4, 9), c=2.2, h=1.6, B=0, sigma=1.7)

    def check_bias() -> None:
        check_case(np.linspace(0, 4, 9), c=1.3, h=1.9, B=2.5, sigma=0)

    def check_both() -> None:
        check_case(np.sort(rng.random(12)), c=0, h=0.9, B=3, sigma=0.6)
        check_case(rng.random(400), c=0.7, h=0.2, B=7, sigma=2.5)

    def check_edge_cases() -> None:
        check_case(np.array([4, -2, 7, 4, 0, 30]), c=3, h=6, B=2, sigma=3)
        check_case(np.array([1990.0, 2001.0]), c=1992.0, h=3.5, B=0.4, sigma=0.3)

    parts = {
        "with B = 0": check_noise,
        "with no noise": check_bias,
        "with bias and noise": check_both,
        "shuffled, tied and integer inputs": check_edge_cases,
    }
    run("Exercise 10.3", parts)


def _describe_local_interval(
    x: np.ndarray, y: np.ndarray, c: float, h: float, B: float, sigma: float, q: float
) -> tuple[FloatArray, list[KnownError]]:
    """Return the correct interval, and those that common errors give."""
    heights = np.interp(x, [c - h, c, c + h], [0, 1, 0])
    w = heights / heights.sum()
    # The signals that are farthest below and above their value at c have a kink there.
    extremes = np.array([w @ (y + sign * B * np.abs(x - c)) for sign in (-1, 1)])
    signs, mean, noise = np.array([-1, 1]), extremes.mean(), sigma * np.hypot.reduce(w)
    bias = extremes[1] - mean
    margins = [
        (q * noise, "no bias", "Your interval does not allow for the bias."),
        (bias + noise, "no critical value", "Multiply the standard error by `q`."),
        (q * (bias + noise), "bias times q", "`q` multiplies only the standard error."),
        (bias + q * noise**2, "variance for standard error", "Take the root of the variance."),
        (bias + q * noise**2 / (sigma or 1), "no root", "Take the root of the whole variance."),
        (bias + q * sigma, "noise of one response", "A mean is less noisy than one response."),
        (bias + 1.96 * noise, "fixed critical value", "Use the argument `q`, and not 1.96."),
        *(
            (
                bias + q * sigma / np.sqrt(row_count),
                "equal weights",
                "Your standard error is that of a mean with equal weights.",
            )
            for row_count in (len(w), np.count_nonzero(w))
        ),
        (B * h + q * noise, "bias too large", "Weight each distance, as in the lesson's bound."),
        (
            B * abs(w @ x - c) + q * noise,
            "signed distances",
            "Take the absolute value of each distance before you add them.",
        ),
    ]
    expected = extremes + signs * q * noise
    known_errors = [KnownError(mean + signs * margin, *feedback) for margin, *feedback in margins]
    known_errors.append(KnownError(expected[::-1], "ends exchanged", SWAPPED_MESSAGE))
    return expected, known_errors


def whole_band(find_critical_value: Any, extend: Any, seed: int = 0) -> None:
    """Check Exercise 10.5: a critical value for m intervals, and their extension to any input."""
    rng = np.random.default_rng(seed)

    def check_critical_values() -> None:
        for m, level in [
            (int(rng.integers(5, 40)), 0.95),
            (1, 0.8),
            (1000, rng.uniform(0.9, 0.999)),
        ]:
            _check_critical_value(find_critical_value, m, level)

    def check_case(centres: np.ndarray, B: float, x_new: np.ndarray) -> None:
        lower = rng.normal(size=len(centres)) - 1
        upper = lower + rng.uniform(0.1, 2, len(centres)) + np.ptp(lower)
        _check_extension(extend, centres, lower, upper, B, x_new)

    def check_between_centres() -> None:
        check_case(np.array([0.0, 1.0, 3.0]), 0.7, np.array([0.0, 0.4, 1.2, 2.5]))

    def check_distant_centres() -> None:
        centres, lower = np.arange(5.0), np.array([0.0, -3, -3, -3, -1]) + rng.random()
        _check_extension(extend, centres, lower, 2 - lower, 0.5, np.array([-2, 1.5, 2, 6.0]))

    def check_edge_cases() -> None:
        check_case(np.array([7, -2, 3, 7]), 2, np.array([9, -5, 3, 4, 9]))
        check_case(np.array([1.5]), 3.0, np.array([0.0, 4.0]))
        check_case(rng.random(30), 0.0, np.array([0.5]))

    parts = {
        "the critical value": check_critical_values,
        "between the centres": check_between_centres,
        "with a narrow interval at a distant centre": check_distant_centres,
        "shuffled, tied and integer inputs": check_edge_cases,
    }
    run("Exercise 10.5", parts)


def _check_critical_value(function: Any, m: int, level: float) -> None:
    q = as_number(call(function, m, level, ban=()))

    def has_tail(probability: float) -> bool:
        return NormalDist().cdf(-q - TOLERANCE) <= probability <= NormalDist().cdf(TOLERANCE - q)

    if has_tail((1 - level) / (2 * m)):
        return
    for probability, mistake, message in [
        (1 - (1 - level) / (2 * m), "negative value", "The critical value is positive."),
        ((1 - level) / m, "one tail", "An interval can fail on either side."),
        ((1 - level) / 2, "one interval", "Your value is for one interval, and there are `M`."),
        (
            (1 - level ** (1 / m)) / 2,
            "independence assumed",
            "The intervals are not independent, so add their failure probabilities.",
        ),
    ]:
        if has_tail(probability):
            raise Wrong(mistake, message)
    total = 2 * m * NormalDist().cdf(-q)
    violation = f"The failure probabilities then add up to {total:.3g}, and not to {1 - level:.3g}."
    raise build_counterexample(violation, q, M=m, level=level)


def _check_extension(
    function: Any,
    centres: np.ndarray,
    lower: FloatArray,
    upper: FloatArray,
    B: float,
    x_new: np.ndarray,
) -> None:
    inputs = {"centres": centres, "lower": lower, "upper": upper, "B": B, "x_new": x_new}
    actual = _read_pair(call(function, *inputs.values(), ban=()), x_new.shape)
    offsets = np.subtract.outer(x_new, centres)
    distances = np.abs(offsets)

    def intersect_intervals(margins: FloatArray) -> FloatArray:
        return np.array([np.sort(lower - margins)[:, -1], np.sort(upper + margins)[:, 0]])

    def iter_known_errors() -> Iterator[KnownError]:
        yield KnownError(expected[::-1], "ends exchanged", SWAPPED_MESSAGE)
        union = [(lower - B * distances).min(axis=1), (upper + B * distances).max(axis=1)]
        message = "The signal is in every interval, so take the largest lower end and the smallest "
        yield KnownError(union, "widest interval", f"{message}upper end.")
        message = "A distance is an absolute value."
        yield KnownError(intersect_intervals(B * offsets), "signed distances", message)
        message = "An interval becomes wider, and not narrower, away from its centre."
        yield KnownError(intersect_intervals(-B * distances), "wrong sign", message)
        yield KnownError(intersect_intervals(distances), "bound ignored", "You do not use `B`.")
        order = np.argsort(centres)
        lines = [np.interp(x_new, centres[order], ends[order]) for ends in (lower, upper)]
        yield KnownError(lines, "interpolation", "The signal may have a kink between two centres.")
        is_nearest = distances == distances.min(axis=1, keepdims=True)
        nearest_only = intersect_intervals(np.where(is_nearest, B * distances, np.inf))
        message = "You use only the nearest centre. Another centre may give a narrower interval."
        yield KnownError(nearest_only, "nearest centre", message)

    expected = intersect_intervals(B * distances)
    _require_pair(actual, expected, iter_known_errors(), inputs)


def coverage(function: Any, seed: int = 0) -> None:
    """Check Exercise 10.6: `function(lower, upper, signal)` gives a coverage and a half-width."""
    rng = np.random.default_rng(seed)

    def check_case(band_count: int, point_count: int, has_contacts: bool = False) -> None:
        signal = rng.integers(-5, 5, point_count).astype(float)
        gaps = rng.uniform(0.2, 3, (2, band_count, point_count))
        gaps[:, :, 0] *= not has_contacts
        # Bands fail below, above, or at several points, and the others contain the signal.
        gaps[0, 1::5, -1] = gaps[1, 2::7, point_count // 2] = gaps[0, 3::9, 1:] = -0.1
        gaps[1, 1::5, -1] += 1
        _check_coverage(function, signal - gaps[0], signal + gaps[1], signal)

    parts = {
        "a few bands": partial(check_case, 5, 3),
        "many bands": partial(check_case, 200, 21),
        "a signal on the edge of a band": partial(check_case, 11, 11, has_contacts=True),
    }
    run("Exercise 10.6", parts)


def _check_coverage(
    function: Any, lower: FloatArray, upper: FloatArray, signal: FloatArray
) -> None:
    inputs = {"lower": lower, "upper": upper, "signal": signal}
    actual = _read_pair(call(function, *inputs.values(), ban=()), ())
    margins = np.minimum(signal - lower, upper - signal)
    fraction = sum(min(row) >= 0 for row in margins) / len(margins)
    half_width = (upper.sum() - lower.sum()) / (2 * upper.size)
    fractions: list[tuple[Any, str, str]] = [
        (np.mean(margins >= 0), "pointwise coverage", "A band counts only if it holds everywhere."),
        (
            np.mean(margins.min(axis=0) >= 0),
            "wrong axis",
            "Count the rows that contain the signal, and not the columns.",
        ),
        (np.mean(margins.min(axis=1) > 0), "edge excluded", "A band includes its edges."),
        (np.mean((signal - lower).min(axis=1) >= 0), "one edge", "Compare with both edges."),
        (np.mean((upper - signal).min(axis=1) >= 0), "one edge", "Compare with both edges."),
        (100 * fraction, "percentage", "Return a fraction between 0 and 1."),
    ]
    known_errors = [KnownError([value, half_width], *feedback) for value, *feedback in fractions]
    known_errors += [
        KnownError([fraction, 2 * half_width], "full width", "Return half of the mean width."),
        KnownError([half_width, fraction], "results exchanged", "Return the coverage first."),
    ]
    _require_pair(actual, np.array([fraction, half_width]), known_errors, inputs)
