"""Weighted means of sorted rows around a sequence of centres, for a confidence band.

Around a centre c with bandwidth h, row i has the weight u[i] = max(1 - |x[i] - c| / h, 0), and
w = u / sum u. For noise of unit size, bias + q standard errors is least when

    slope h |u| = q,

and it then equals slope h (Donoho, "Statistical estimation and optimal recovery", Ann. Statist. 22,
1994). Here q is replaced by the matching Student quantile, so that a window with few rows grows.
"""

import numpy as np
from numpy.typing import NDArray

from .._typing import FloatArray
from . import MAX_OPERATIONS, compile_cached

CENTRES_PER_BANDWIDTH = 12  # the cones between centres then add 2% to the mean width
BISECTION_COUNT = 4  # finds a bandwidth to within 3%, which changes the width by under 0.1%

WINDOW_DTYPE = np.dtype(
    [
        ("centre", "f8"),
        ("bandwidth", "f8"),
        ("total_weight", "f8"),  # sum u
        ("mean", "f8"),  # sum w y
        ("mean_distance", "f8"),  # sum w |x - c|
        ("variance", "f8"),  # of `mean`, estimated from the window's residuals
        ("third_moment", "f8"),  # likewise
        ("weight_norm", "f8"),  # |w|
        ("degrees_of_freedom", "f8"),  # of `variance`
        ("correlation", "f8"),  # with the previous window's mean, if all rows are equally noisy
    ]
)
WindowArray = NDArray[np.void]


def compute_windows(x: FloatArray, y: FloatArray, slope: float, q: float) -> WindowArray:
    """Return the windows of sorted x (n,), for n >= 2, and y (n,) with noise of about unit size.

    The centres are inputs, and include the first and the last.
    """
    windows = np.zeros(len(x), WINDOW_DTYPE)
    row = count = 0
    while row < len(x):
        row, count = _append_windows(x, y, slope, q, row, windows, count)
    return windows[:count]


@compile_cached
def _compute_weight(x: float, centre: float, bandwidth: float) -> float:
    return max(1 - abs(x - centre) / bandwidth, 0.0)


@compile_cached
def _sum_weights(x: FloatArray, row: int, bandwidth: float) -> tuple[float, float, float]:
    """Return sum u, sum u^2 and Satterthwaite's degrees of freedom for the window at x[row]."""
    total = square_total = fourth_total = 0.0
    for i, step in ((row, 1), (row - 1, -1)):
        while 0 <= i < len(x) and abs(x[i] - x[row]) < bandwidth:
            u = _compute_weight(x[i], x[row], bandwidth)
            total, square_total, fourth_total = total + u, square_total + u**2, fourth_total + u**4
            i += step
    return total, square_total, square_total**2 / fourth_total - 1


@compile_cached
def _is_wide_enough(x: FloatArray, row: int, bandwidth: float, slope: float, q: float) -> bool:
    _, square_total, degrees = _sum_weights(x, row, bandwidth)
    if degrees < 1:
        return bandwidth == np.inf
    # Wallace's approximation of the Student quantile.
    squared_quantile = degrees * np.expm1(q**2 / (degrees - 0.5))
    return not (slope * bandwidth) ** 2 * square_total < squared_quantile


@compile_cached
def _choose_bandwidth(x: FloatArray, row: int, slope: float, q: float, guess: float) -> float:
    """Return nearly the smallest bandwidth at x[row] that is wide enough, and at least `guess`."""
    centre = x[row]
    left_gap = centre - x[row - 1] if row else np.inf
    right_gap = x[row + 1] - centre if row + 1 < len(x) else np.inf
    low = max(guess, min(left_gap, right_gap), q / (slope * np.sqrt(len(x))), 1e-300)
    while not _is_wide_enough(x, row, 1.5 * low, slope, q):
        low *= 1.5
    high = 1.5 * low
    for _ in range(BISECTION_COUNT):
        middle = (low + high) / 2
        if _is_wide_enough(x, row, middle, slope, q):
            high = middle
        else:
            low = middle
    return high


@compile_cached
def _summarise_window(x: FloatArray, y: FloatArray, row: int, windows: WindowArray, k: int) -> int:
    """Fill windows[k], at x[row], from its centre and bandwidth. Return its row count."""
    window, previous = windows[k], windows[max(k - 1, 0)]
    centre, bandwidth = window.centre, window.bandwidth
    total, square_total, window.degrees_of_freedom = _sum_weights(x, row, bandwidth)
    window.total_weight = total
    start = np.searchsorted(x, centre - bandwidth)
    stop = np.searchsorted(x, centre + bandwidth, side="right")
    mean = distance = overlap = variance = third_moment = 0.0
    for i in range(start, stop):
        w = _compute_weight(x[i], centre, bandwidth) / total
        mean += w * y[i]
        distance += w * abs(x[i] - centre)
        overlap += w * _compute_weight(x[i], previous.centre, previous.bandwidth)
    window.weight_norm = np.sqrt(square_total) / total
    for i in range(start, stop):
        w = _compute_weight(x[i], centre, bandwidth) / total
        term = w * (y[i] - mean)
        # The divisor is the variance of this residual, for noise of unit size.
        variance += term**2 / (1 - 2 * w + window.weight_norm**2)
        third_moment += term**3
    previous_norm = previous.total_weight * previous.weight_norm
    window.mean, window.mean_distance = mean, distance
    window.variance, window.third_moment = variance, third_moment
    window.correlation = min(overlap / (window.weight_norm * previous_norm), 1.0)
    return int(stop - start)


@compile_cached
def _append_windows(
    x: FloatArray, y: FloatArray, slope: float, q: float, row: int, windows: WindowArray, count: int
) -> tuple[int, int]:
    """Add a batch to windows[:count], the first at x[row]. Return the next `row` and `count`."""
    cost = 0
    while row < len(x) and cost < MAX_OPERATIONS:
        centre, previous = x[row], windows[max(count - 1, 0)]
        # A bandwidth changes no faster than its centre does.
        guess = 0.9 * previous.bandwidth - (centre - previous.centre) if count else 0.0
        bandwidth = _choose_bandwidth(x, row, slope, q, guess)
        windows[count].centre, windows[count].bandwidth = centre, bandwidth
        cost += 20 * (_summarise_window(x, y, row, windows, count) + 20)
        count += 1
        # The next centre is the last input within one spacing, or else the next distinct input.
        last_row = np.searchsorted(x, centre + bandwidth / CENTRES_PER_BANDWIDTH, side="right") - 1
        row = last_row + (x[last_row] == centre)
    return row, count
