"""Sorting of training data, with tied inputs merged into weighted points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._typing import FloatArray, IntArray
from . import validation


class GroupedData(NamedTuple):
    points: FloatArray  # (m, d) distinct inputs, in lexicographic order
    y: FloatArray  # (m,) weighted mean response
    w: FloatArray  # (m,) total weight
    inverse: IntArray  # the index in `points` of each row of x that has positive weight
    x: FloatArray  # (n, d) all the original rows
    columns: validation.ColumnNames
    column_bounds: FloatArray | None  # (d,) the factors by which `points` were multiplied

    def expand_values(self, f: FloatArray, predict: Callable[..., FloatArray]) -> FloatArray:
        """Map f (m,) to the n original rows, using `predict` if some have zero weight."""
        if len(self.inverse) < len(self.x):
            return predict(self.x)
        return f.take(self.inverse)


def aggregate_ties(
    x: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    require_1d: bool = False,
    column_bounds: ArrayLike | None = None,
) -> GroupedData:
    """Validate x, y and `weights`, drop rows of zero weight, and merge rows with equal x.

    With `column_bounds`, the points are the rows of x * column_bounds.
    """
    rows = validation.check_matrix("x", x)
    n, d = rows.shape
    if require_1d and d > 1:
        raise ValueError(f"x must be one-dimensional for this fit, but it has {d} columns")
    points, columns, bounds = rows, validation.get_column_names(x), None
    if column_bounds is not None:
        bounds = validation.check_column_bounds(column_bounds, d, columns)
        points = validation.check_array("x * B", rows * bounds)
    means, w = validation.check_vector("y", y, n), validation.check_weights(weights, n)
    validation.check_row_alignment(x=x, y=y, weights=weights)
    if weights is not None:
        points, means, w = points[w > 0], means[w > 0], w[w > 0]

    order = points[:, 0].argsort()
    sorted_points = points.take(order, axis=0)
    tie_count = np.count_nonzero(sorted_points[1:, 0] == sorted_points[:-1, 0])
    if tie_count and d > 1:
        order = np.lexsort(points.T[::-1])
        sorted_points = points.take(order, axis=0)
    points, means = sorted_points, means.take(order)
    w = w if weights is None else w.take(order)
    inverse = np.empty(len(order), np.int64)
    if not tie_count:
        inverse[order] = np.arange(len(order))
    else:
        is_first = np.append(True, (points[1:] != points[:-1]).any(axis=1))
        groups = is_first.cumsum() - 1
        inverse[order] = groups
        # Rounding must not take a mean outside its group's range, making a count negative, say.
        starts = np.flatnonzero(is_first)
        minima, maxima = np.minimum.reduceat(means, starts), np.maximum.reduceat(means, starts)
        excess = np.bincount(groups, w * (means - minima[groups]))
        w = np.bincount(groups, w).astype(float)
        points, means = points[starts], np.minimum(minima + excess / w, maxima)
    return GroupedData(points, means, w, inverse, rows, columns, bounds)
