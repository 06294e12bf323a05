"""Weighted averages under a Gaussian kernel, without a matrix of weights:

    sum w[j] K[j] y[j] / sum w[j] K[j],   where   K[j] = exp(-|x - points[j]|^2 / bandwidth^2).

The points are split into narrow boxes along their first axis, and a scan outwards from x stops once
the boxes are too far away to contribute. In one dimension a dense box is summed by a series, as in
the fast Gauss transform (Greengard and Strain, SIAM J. Sci. Stat. Comput. 12, 1991). With s[j] and
t the offsets of a point and of x from the box's centre, in bandwidths,

    sum w[j] K[j] = exp(-t^2) sum over k of t^k  sum w[j] exp(-s[j]^2) (2 s[j])^k / k!,

and the inner sums are precomputed. So the time is linear, and the error is that of rounding.
"""

from typing import NamedTuple

import numpy as np

from .._typing import FloatArray, IntArray
from . import MAX_OPERATIONS, compile_cached, iter_batches

BOX_WIDTH = 0.5  # the maximum, in bandwidths
SERIES_RADIUS = 8.0  # the series is used for |t| up to this, so that |2 s t| <= 4
TERM_COUNT = 32  # 4^32 / 32! is below rounding error
MIN_SERIES_POINTS = 8  # fewer points than this are faster to sum directly
LOG_CUTOFF = 45.0  # a term exp(-45) times the largest is far below rounding error

ScaledSums = tuple[float, float, float]  # the log of a scale; sums of w K and w K y over that scale


class Boxes(NamedTuple):
    points: FloatArray  # (n, d), sorted by their first column
    y: FloatArray  # (n,)
    log_w: FloatArray  # (n,)
    starts: IntArray  # (boxes + 1,) each box's first point, and then n
    max_log_w: FloatArray  # (boxes,)
    series_rows: IntArray  # (boxes,) each box's row of `series`, or -1
    series: FloatArray  # (rows, TERM_COUNT, 2) coefficients for w, and for w times y
    bandwidth: float


def build_boxes(points: FloatArray, y: FloatArray, w: FloatArray, bandwidth: float) -> Boxes:
    """Split sorted `points` (n, d), with y (n,) and w (n,), into boxes, and expand their series."""
    n, d = points.shape
    starts = np.empty(n + 1, np.int64)
    starts = starts[: _find_box_starts(points, BOX_WIDTH * bandwidth, starts)]
    log_w = np.log(w)
    max_log_w = np.maximum.reduceat(log_w, starts[:-1])
    has_series = (np.diff(starts) >= MIN_SERIES_POINTS) & (d == 1)
    series_rows = np.where(has_series, np.cumsum(has_series) - 1, -1)
    series = np.zeros((has_series.sum(), TERM_COUNT, 2))
    boxes = Boxes(points, y, log_w, starts, max_log_w, series_rows, series, bandwidth)
    for start, stop in iter_batches(n, 4 * TERM_COUNT):
        _accumulate_series(boxes, start, stop)
    return boxes


def compute_averages(boxes: Boxes, x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the average of y (q,), and the log of sum w K (q,), at each row of x (q, d)."""
    # A narrower kernel would overflow, and would also select only the nearest point.
    extent = max(np.abs(boxes.points).max(), np.abs(x).max(initial=0.0))
    boxes = boxes._replace(bandwidth=max(boxes.bandwidth, 1e-150 * float(extent)))
    next_boxes = boxes.points[boxes.starts[:-1], 0].searchsorted(x[:, 0])
    means, log_totals = np.empty(len(x)), np.empty(len(x))
    log_w_bound = boxes.max_log_w.max()
    start = 0
    while start < len(x):
        batch = x[start:], next_boxes[start:], means[start:], log_totals[start:]
        start += _fill_averages(boxes, log_w_bound, *batch)
    return means, log_totals


@compile_cached
def _find_box_starts(points: FloatArray, width: float, starts: IntArray) -> int:
    """Write each box's first point, and then n, into `starts` (n + 1,). Return the entry count."""
    starts[0], count = 0, 1
    for j in range(len(points)):
        if points[j, 0] - points[starts[count - 1], 0] > width:
            starts[count] = j
            count += 1
    starts[count] = len(points)
    return count + 1


@compile_cached
def _accumulate_series(boxes: Boxes, start: int, stop: int) -> None:
    """Add points[start:stop] to their boxes' series, with weights relative to the box's largest."""
    for box in range(len(boxes.max_log_w)):
        row = boxes.series_rows[box]
        if row < 0:
            continue
        for j in range(max(boxes.starts[box], start), min(boxes.starts[box + 1], stop)):
            s = (boxes.points[j, 0] - boxes.points[boxes.starts[box], 0]) / boxes.bandwidth
            s -= BOX_WIDTH / 2
            term = np.exp(boxes.log_w[j] - boxes.max_log_w[box] - s * s)
            for k in range(TERM_COUNT):
                boxes.series[row, k, 0] += term
                boxes.series[row, k, 1] += term * boxes.y[j]
                term *= 2 * s / (k + 1)


@compile_cached
def _add_term(sums: ScaledSums, log_scale: float, w_sum: float, wy_sum: float) -> ScaledSums:
    """Add exp(log_scale) times `w_sum` and `wy_sum` to `sums`, rescaling to avoid underflow."""
    if log_scale > sums[0]:
        factor = np.exp(sums[0] - log_scale)
        return log_scale, sums[1] * factor + w_sum, sums[2] * factor + wy_sum
    factor = np.exp(log_scale - sums[0])
    return sums[0], sums[1] + w_sum * factor, sums[2] + wy_sum * factor


@compile_cached
def _fill_averages(
    boxes: Boxes,
    log_w_bound: float,  # the maximum of log_w
    x: FloatArray,  # (q, d)
    next_boxes: IntArray,  # (q,) the first box that starts at or after each x
    means: FloatArray,  # (q,)
    log_totals: FloatArray,  # (q,)
) -> int:
    """Fill the first entries of `means` and `log_totals`, and return the number filled."""
    operation_count = 0
    points, y, log_w, starts, max_log_w, series_rows, series, bandwidth = boxes
    for i in range(len(x)):
        sums = (-np.inf, 0.0, 0.0)
        for box, step in ((next_boxes[i] - 1, -1), (next_boxes[i], 1)):
            while 0 <= box < len(max_log_w):
                left_gap = points[starts[box], 0] - x[i, 0]
                right_gap = x[i, 0] - points[starts[box + 1] - 1, 0]
                gap = max(left_gap, right_gap, 0.0) / bandwidth
                if log_w_bound - gap * gap < sums[0] - LOG_CUTOFF:
                    break
                t = (x[i, 0] - points[starts[box], 0]) / bandwidth - BOX_WIDTH / 2
                row = series_rows[box]
                if row >= 0 and abs(t) <= SERIES_RADIUS:
                    w_sum = wy_sum = 0.0
                    for k in range(TERM_COUNT - 1, -1, -1):
                        w_sum = w_sum * t + series[row, k, 0]
                        wy_sum = wy_sum * t + series[row, k, 1]
                    sums = _add_term(sums, max_log_w[box] - t * t, w_sum, wy_sum)
                elif max_log_w[box] - gap * gap >= sums[0] - LOG_CUTOFF:
                    operation_count += (starts[box + 1] - starts[box]) * points.shape[1]
                    for j in range(starts[box], starts[box + 1]):
                        log_term = log_w[j]
                        for axis in range(points.shape[1]):
                            log_term -= ((x[i, axis] - points[j, axis]) / bandwidth) ** 2
                        if log_term >= sums[0] - LOG_CUTOFF:
                            sums = _add_term(sums, log_term, 1.0, y[j])
                box += step
                operation_count += TERM_COUNT
        means[i] = sums[2] / sums[1]
        log_totals[i] = sums[0] + np.log(sums[1])
        if operation_count > MAX_OPERATIONS:
            return i + 1
    return len(x)
