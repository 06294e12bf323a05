"""Confidence bands for a Lipschitz mean on a line."""

import numpy as np
from numpy.typing import ArrayLike

from ._solvers import local_means
from ._typing import FloatArray
from ._utils import validation
from ._utils.aggregation import GroupedData, aggregate_ties
from ._utils.validation import ColumnNames
from .curves import LipschitzCurve

SLOPE_TEST_LEVEL = 0.01  # the total error probability of the intervals that test B
MIN_BLOCK_ROWS = 4  # in that test
ROUNDING_ERROR = 1e-14  # as a fraction of the size of y


class ConfidenceBand:
    """The result of `fit_confidence_band`. Calling it gives the middle of the band.

    Attributes
    ----------
    B, level : float
        The bound and the confidence level.

    Examples
    --------
    >>> band = lk.fit_confidence_band([0, 0, 0, 0], [4, 5, 5, 6], B=1)
    >>> band.lower([0, 2]).round(1), band([0, 2]).round(1), band.upper([0, 2]).round(1)
    (array([3.7, 1.7]), array([5., 5.]), array([6.3, 8.3]))
    """

    def __init__(
        self,
        centres: FloatArray,
        lower: FloatArray,
        upper: FloatArray,
        B: float,
        level: float,
        columns: ColumnNames,
    ) -> None:
        self._lower_ends = LipschitzCurve(centres, lower, B, columns)
        self._upper_ends = LipschitzCurve(centres, upper, B, columns)
        self.B, self.level = B, level

    def lower(self, x: ArrayLike) -> FloatArray:
        """Evaluate the lower edge of the band at x."""
        return self._lower_ends.lower(x)

    def upper(self, x: ArrayLike) -> FloatArray:
        """Evaluate the upper edge of the band at x."""
        return self._upper_ends.upper(x)

    def __call__(self, x: ArrayLike) -> FloatArray:
        return (self.lower(x) + self.upper(x)) / 2

    def __repr__(self) -> str:
        return f"<ConfidenceBand: level {self.level:g}, B={self.B:g}>"


def fit_confidence_band(
    x: ArrayLike, y: ArrayLike, B: float, *, level: float = 0.95
) -> ConfidenceBand:
    """Find a band that contains the whole of a B-Lipschitz mean, with probability `level`.

    Parameters
    ----------
    x : array_like of shape (n,)
        Inputs, in any order and with any ties.
    y : array_like of shape (n,)
        Responses. Their noise must be independent, and its size may change with x.
    B : float
        A finite upper bound on the slope of the true mean. It must come from knowledge of the
        subject: the result of `choose_bound` is often smaller than the true slope.
    level : float, default 0.95
        The probability that the band contains the mean at every x at once.

    Returns
    -------
    ConfidenceBand
        With `lower(x)` and `upper(x)`. Across gaps and beyond the data, it widens at slope B.

    Raises
    ------
    ValueError
        If the data show that the mean is steeper than B. The message says where.

    Examples
    --------
    >>> x, y = lk.sample(lk.signals.vee, n=400, sigma=0.5)
    >>> band = lk.fit_confidence_band(x, y, B=1)
    >>> grid = np.linspace(0, 1, 101)
    >>> signal = lk.signals.vee(grid)
    >>> bool(np.all((band.lower(grid) <= signal) & (signal <= band.upper(grid))))
    True
    """
    data = aggregate_ties(x, y, require_1d=True)
    B, level = validation.check_nonnegative("B", B), validation.check_nonnegative("level", level)
    if B > validation.MAX_MAGNITUDE:
        raise ValueError(f"B must be finite and at most {validation.MAX_MAGNITUDE:g}, not {B:g}")
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, as in level=0.95, not {level:g}")
    if len(data.x) < 2:
        raise ValueError("x must have at least 2 rows, so that the noise can be estimated")
    order = data.inverse.argsort()
    inputs, responses = data.x[order, 0], validation.check_vector("y", y, len(order))[order]
    offset, scale = np.median(responses), _estimate_noise(data, responses)
    rounding_error = ROUNDING_ERROR * np.abs(responses).max()
    responses = (responses - offset) / scale

    for positions, means, margins in _compute_block_intervals(inputs, responses):
        _check_slope(positions, scale * (means - margins), scale * (means + margins), B)
    centres, *ends = _compute_intervals(inputs, responses, B / scale, 1 - level)
    lower, upper = scale * ends[0] - rounding_error, scale * ends[1] + rounding_error
    _check_slope(centres, lower, upper, B)
    return ConfidenceBand(centres, offset + lower, offset + upper, B, level, data.columns)


def _estimate_noise(data: GroupedData, responses: FloatArray) -> float:
    """Return a positive, pooled standard deviation, from the deviations within ties.

    If ties are few, it also uses successive differences, which include some of the signal.
    """
    deviations = responses - data.y.repeat(data.w.astype(int))
    degrees = len(responses) - len(data.y)
    if degrees < len(data.y):
        differences = np.diff(data.y) / np.sqrt(1 / data.w[1:] + 1 / data.w[:-1])
        deviations, degrees = np.append(deviations, differences), len(responses) - 1
    noise = np.hypot.reduce(deviations) / np.sqrt(degrees)
    return float(max(noise, ROUNDING_ERROR * np.abs(responses).max()) or 1.0)


def _compute_intervals(
    x: FloatArray, y: FloatArray, B: float, alpha: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return centres, and intervals that all contain the mean except with probability `alpha`."""
    from scipy import special  # slow to load

    q = -special.ndtri(alpha / 20)  # a first guess, as if for ten independent intervals
    for _ in range(2):
        windows = local_means.compute_windows(x, y, B, q)
        q = _compute_critical_value(windows["correlation"][1:], alpha)
    quantiles = _compute_student_quantiles(windows["degrees_of_freedom"], special.ndtr(-q))
    # With skewed noise, a mean that is too low comes with a variance that is too low, or vice
    # versa. As in Wilson's interval, each margin uses the variance expected at its own end.
    slopes = _estimate_variance_slopes(windows)
    means, biases, ends = windows["mean"], B * windows["mean_distance"], []
    for sign in (-1, 1):
        shifts = quantiles**2 * (sign * slopes).max(axis=0, initial=0.0) / 2
        margins = shifts + np.sqrt(shifts**2 + quantiles**2 * windows["variance"])
        ends.append(means + sign * (biases + margins))
    return windows["centre"].copy(), ends[0], ends[1]


def _estimate_variance_slopes(windows: local_means.WindowArray) -> FloatArray:
    """Return the regression slope of each window's variance on its mean, of shape (2, windows).

    The first row is estimated from that window alone, and the second from all of them.
    """
    sizes = windows["weight_norm"] ** 2
    variances = np.maximum(windows["variance"] / sizes, 1e-300)
    third_moments = windows["third_moment"] / sizes**2
    return np.array(
        [third_moments / variances * sizes, third_moments.sum() / variances.sum() * sizes]
    )


def _compute_student_quantiles(degrees: np.ndarray, tail: float) -> FloatArray:
    """Return the value that Student's t exceeds with probability `tail`, for each of `degrees`."""
    from scipy import special

    distinct_degrees, inverse = np.unique(degrees.round(2), return_inverse=True)  # for speed
    return -special.stdtrit(distinct_degrees, tail)[inverse]


def _compute_critical_value(correlations: FloatArray, alpha: float) -> float:
    """Return q such that P(max |Z[k]| > q) <= alpha, for standard normal Z.

    `correlations` are those of Z[k - 1] and Z[k]. The first Z[k] above q is either Z[0], or follows
    one that is not above q (Hunter, "An upper bound for the probability of a union", J. Appl.
    Probab. 13, 1976).
    """
    from scipy import optimize, special

    # Rounding up keeps the bound valid, and leaves few distinct terms.
    exact_tangents = np.sqrt((1 - correlations) / (1 + correlations))
    tangents, counts = np.unique(np.ceil(1000 * exact_tangents) / 1000, return_counts=True)

    def compute_excess(q: float) -> float:
        return float(2 * special.ndtr(-q) + 4 * counts @ special.owens_t(q, tangents) - alpha)

    return float(optimize.brentq(compute_excess, 0, 15, xtol=1e-9))


def _compute_block_intervals(
    x: FloatArray, y: FloatArray
) -> list[tuple[FloatArray, FloatArray, FloatArray]]:
    """Split sorted x into about 2, 4, 8, ... blocks, and return each split's block statistics.

    Those are the mean of x, the mean of y and its margin of error. The pooled noise has size 1.
    """
    n, splits = len(x), []
    block_counts = 2 ** np.arange(1, (n // MIN_BLOCK_ROWS).bit_length())
    for block_count in block_counts:
        starts = np.unique(x.searchsorted(x[np.arange(block_count) * n // block_count]))
        sizes = np.diff(starts, append=n)
        means = np.add.reduceat(y, starts) / sizes
        squares = np.add.reduceat((y - means.repeat(sizes)) ** 2, starts)
        degrees = np.maximum(sizes - 1, 1)
        tail = SLOPE_TEST_LEVEL / (2 * len(block_counts) * len(starts))
        quantiles = _compute_student_quantiles(degrees, tail)
        margins = quantiles * np.sqrt(np.maximum(squares / degrees, 1) / sizes)
        splits.append((np.add.reduceat(x, starts) / sizes, means, margins))
    return splits


def _check_slope(x: FloatArray, lower: FloatArray, upper: FloatArray, B: float) -> None:
    """Raise ValueError unless a B-Lipschitz function passes through the intervals at sorted x."""
    drift = B * (x - x[0])
    for low, high in ((lower, upper), (-upper, -lower)):
        excess = low - drift - np.minimum.accumulate(high - drift)
        if excess.max() > ROUNDING_ERROR * drift[-1]:
            j = excess.argmax()
            i = (high - drift)[:j].argmin()
            raise ValueError(
                f"The data contradict B={B:g}: between x={x[i]:.6g} and x={x[j]:.6g}, they show a "
                f"slope of at least {(low[j] - high[i]) / (x[j] - x[i]):.3g} in size. "
                "Use a larger B, or check that the rows are independent"
            )
