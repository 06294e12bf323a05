"""Seminorms of a function, computed from its values on a sample."""

import numpy as np
from numpy.typing import ArrayLike

from ._solvers import kd_tree
from ._typing import FloatArray
from ._utils import validation
from ._utils.validation import Norm


def total_variation(x: ArrayLike, values: ArrayLike) -> float:
    """Compute the sum of the absolute changes between neighbouring inputs.

    Parameters
    ----------
    x : array_like of shape (n,)
        Inputs, in any order. Tied inputs must have equal values.
    values : array_like of shape (n,)
        The function's value at each input.

    Returns
    -------
    float

    Examples
    --------
    >>> lk.total_variation([0, 2, 1], [0, 1, 3])
    5.0
    """
    points = validation.check_matrix("x", x)
    if points.shape[1] > 1:
        raise ValueError("x must be one-dimensional for total variation")
    validation.check_row_alignment(x=x, values=values)
    dx, df = _compute_differences(points, validation.check_vector("values", values, len(points)))
    if df[dx == 0].any():
        raise ValueError("values differ at tied x, so they are not the values of a function")
    return float(df.sum())


def lipschitz_constant(x: ArrayLike, values: ArrayLike, *, norm: Norm = "max") -> float:
    """Compute the steepest slope between two rows.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, d)
        Inputs, in any order.
    values : array_like of shape (n,)
        The function's value at each input.
    norm : {"max", "euclidean"}, default "max"
        The distance between inputs in several dimensions.

    Returns
    -------
    float
        Infinite if tied inputs have different values.

    Examples
    --------
    >>> lk.lipschitz_constant([0, 2, 1], [0, 1, 3])
    3.0
    >>> lk.lipschitz_constant([[0, 0], [3, 4]], [0, 20], norm="euclidean")
    4.0
    """
    points, euclidean = validation.check_matrix("x", x), validation.is_euclidean(norm)
    f = validation.check_vector("values", values, len(points))
    validation.check_row_alignment(x=x, values=values)
    if points.shape[1] > 1:
        tree = kd_tree.build_tree(points, euclidean)
        return kd_tree.compute_max_slope(tree, f[tree.order])
    dx, df = _compute_differences(points, f)
    with np.errstate(divide="ignore"):
        return float((df[df > 0] / dx[df > 0]).max(initial=0.0))


def _compute_differences(points: FloatArray, f: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the absolute changes (n - 1,) in `points` (n, 1) and in f (n,), in sorted order."""
    order = points[:, 0].argsort()
    dx, df = np.diff(points[order, 0]), np.abs(np.diff(f[order]))
    df[(dx == 0) & (df <= 1e-12 * np.abs(f).max())] = 0.0  # rounding error at tied inputs
    return dx, df
