"""Least squares over lines, and over monotone, bounded-variation and Lipschitz functions.

Every fitter takes rows in any order, with ties, and optional nonnegative `weights`. It returns
a function of x whose `fitted` attribute has one value for each row, in the caller's order.
"""

import numpy as np
from numpy.typing import ArrayLike

from ._optimize.feasible_set import LipschitzSet
from ._solvers import fused_lasso, lipschitz_1d
from ._typing import FloatArray
from ._utils import validation
from ._utils.aggregation import GroupedData, aggregate_ties
from ._utils.validation import ColumnNames, Ends, Norm
from .curves import Curve, LipschitzFit, _UncheckedCurve


class Line:
    """The result of `fit_line`: the function intercept + slope * x.

    Attributes
    ----------
    intercept, slope : float
    fitted : ndarray of shape (n,)
        The fitted value of each row, in the caller's order.

    Examples
    --------
    >>> lk.fit_line([0, 1], [1, 3])([2, 3])
    array([5., 7.])
    """

    fitted: FloatArray

    def __init__(self, x: float, y: float, slope: float, columns: ColumnNames) -> None:
        self._x, self._y = x, y  # a point within the data, for precision when x is large
        self._columns = columns
        self.slope = slope
        self.intercept = y - slope * x

    def __call__(self, x: ArrayLike) -> FloatArray:
        queries, shape = validation.check_queries("x", x, 1, self._columns)
        return self._y + self.slope * (queries.reshape(shape) - self._x)

    def __repr__(self) -> str:
        return f"<Line: intercept {self.intercept:g}, slope {self.slope:g}>"


def fit_line(x: ArrayLike, y: ArrayLike, *, weights: ArrayLike | None = None) -> Line:
    """Fit a line by least squares. Its slope is zero if x takes a single value.

    Parameters
    ----------
    x : array_like of shape (n,)
        Inputs, in any order and with any ties.
    y : array_like of shape (n,)
        Responses.
    weights : array_like of shape (n,), optional
        Nonnegative weights.

    Returns
    -------
    Line
        A function of x, with `intercept`, `slope`, and `fitted` of shape (n,).

    Examples
    --------
    >>> lk.fit_line([0, 1, 2], [1, 3, 5])
    <Line: intercept 1, slope 2>
    """
    rows = validation.check_matrix("x", x)
    n, d = rows.shape
    if d > 1:
        raise ValueError(f"x must be one-dimensional for a line, not of shape {rows.shape}")
    responses, w = validation.check_vector("y", y, n), validation.check_weights(weights, n)
    validation.check_row_alignment(x=x, y=y, weights=weights)
    # Centring on the row of largest weight keeps precision for large inputs and small weights.
    origin = w.argmax()
    dx, dy = rows[:, 0] - rows[origin, 0], responses - responses[origin]
    x_mean, y_mean = w @ dx / w.sum(), w @ dy / w.sum()
    leverage = w * ((dx - x_mean) / (np.abs(dx).max() or 1.0))
    sum_of_squares = leverage @ (dx - x_mean)
    slope = leverage @ (dy - y_mean) / sum_of_squares if sum_of_squares else 0.0
    y_origin = responses[origin] + (y_mean - slope * x_mean)
    columns = validation.get_column_names(x)
    line = Line(float(rows[origin, 0]), float(y_origin), float(slope), columns)
    line.fitted = y_origin + slope * dx
    return line


def fit_monotone(
    x: ArrayLike, y: ArrayLike, *, weights: ArrayLike | None = None, increasing: bool = True
) -> Curve:
    """Fit a monotone function by least squares.

    Parameters
    ----------
    x : array_like of shape (n,)
        Inputs, in any order and with any ties.
    y : array_like of shape (n,)
        Responses.
    weights : array_like of shape (n,), optional
        Nonnegative weights.
    increasing : bool, default True
        True for a function that never decreases, and False for one that never increases.

    Returns
    -------
    Curve
        A right-continuous step function with flat ends, and `fitted` of shape (n,).

    Examples
    --------
    >>> lk.fit_monotone([0, 1, 2], [1, 3, 2]).fitted
    array([1. , 2.5, 2.5])
    >>> lk.fit_monotone([0, 1, 2], [2, 3, 1], increasing=False).fitted
    array([2.5, 2.5, 1. ])
    """
    import scipy.optimize  # slow to load, and no other fit needs it

    data = aggregate_ties(x, y, weights, require_1d=True)
    increasing = validation.check_boolean("increasing", increasing)
    result = scipy.optimize.isotonic_regression(data.y, weights=data.w, increasing=increasing)
    return _build_step_curve(data, result.x)


def fit_bv(x: ArrayLike, y: ArrayLike, B: float, *, weights: ArrayLike | None = None) -> Curve:
    """Fit a function of total variation at most B by least squares.

    Parameters
    ----------
    x : array_like of shape (n,)
        Inputs, in any order and with any ties.
    y : array_like of shape (n,)
        Responses.
    B : float
        The maximum sum of the function's absolute changes. It may be zero or infinite.
    weights : array_like of shape (n,), optional
        Nonnegative weights.

    Returns
    -------
    Curve
        A right-continuous step function with flat ends, and `fitted` of shape (n,).

    Examples
    --------
    >>> lk.fit_bv([0, 1, 2], [0, 3, 0], B=3).fitted
    array([0.5, 2. , 0.5])
    """
    data = aggregate_ties(x, y, weights, require_1d=True)
    B = validation.check_nonnegative("B", B)
    return _build_step_curve(data, fused_lasso.solve_bounded_variation(data.y, data.w, B))


def fit_lipschitz(
    x: ArrayLike,
    y: ArrayLike,
    B: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    norm: Norm = "max",
    ends: Ends = "flat",
    increasing: bool | None = None,
) -> LipschitzFit:
    """Fit a function with |f(u) - f(v)| <= B |u - v| by least squares.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, d)
        Inputs, in any order and with any ties.
    y : array_like of shape (n,)
        Responses.
    B : float, or array_like of shape (d,)
        The steepest slope allowed. It may be zero or infinite. With a finite bound for each column,
        the function changes by at most the distance between rows of x * B.
    weights : array_like of shape (n,), optional
        Nonnegative weights.
    norm : {"max", "euclidean"}, default "max"
        The distance between inputs in several dimensions.
    ends : {"flat", "continue"}, default "flat"
        Beyond the data on a line: stay flat, or continue the two end segments. Those follow the
        noise in a single point, so they forecast badly. A surface has no ends, and ignores this.
    increasing : bool, optional
        On a line: True to allow only slopes from 0 to B, and False only those from -B to 0.

    Returns
    -------
    LipschitzCurve or Surface
        A function of x, with `fitted` of shape (n,). On a line it joins the fitted values by
        segments. In several dimensions it is the mean of its envelopes, `lower` and `upper`.

    Examples
    --------
    >>> fit = lk.fit_lipschitz([0, 1, 2], [0, 3, 0], B=1.5)
    >>> fit.fitted
    array([0.5, 2. , 0.5])
    >>> fit([0.5, 3])
    array([1.25, 0.5 ])
    >>> lk.fit_lipschitz([0, 1, 2], [0, 3, 0], B=1.5, ends="continue")([3])
    array([-1.])
    >>> lk.fit_lipschitz([0, 1, 2], [0, 3, 0], B=1.5, increasing=True).fitted
    array([0. , 1.5, 1.5])
    >>> lk.fit_lipschitz([[0, 0], [1, 0], [0, 100]], [0, 3, 3], B=[1, 0.01]).fitted.round(3)
    array([1.333, 2.333, 2.333])
    """
    is_scalar = (
        isinstance(B, (int, float)) or validation.check_array("B", B, max_abs=np.inf).size == 1
    )
    data = aggregate_ties(x, y, weights, column_bounds=None if is_scalar else B)
    slope = validation.check_nonnegative("B", B) if is_scalar else 1.0
    direction = _check_direction(increasing, data.points.shape[1])
    feasible_set = LipschitzSet(data, slope, norm, direction=direction)
    flat_ends = validation.check_option("ends", ends, "flat", "continue") == "flat"
    return feasible_set.build_fit(feasible_set.project_values(data.y, data.w), flat_ends=flat_ends)


def _check_direction(increasing: bool | None, d: int) -> int:
    """Return the sign of the slopes that `increasing` allows, or 0 if it allows both."""
    if increasing is None:
        return 0
    if d > 1:
        raise ValueError(f"increasing needs a one-dimensional x, but x has {d} columns")
    return 1 if validation.check_boolean("increasing", increasing) else -1


def fit_regional(
    x: ArrayLike, y: ArrayLike, B: ArrayLike, breaks: ArrayLike, *, weights: ArrayLike | None = None
) -> Curve:
    """Fit a continuous curve whose slope is at most B[r] in region r, by least squares.

    Parameters
    ----------
    x : array_like of shape (n,)
        Inputs, in any order and with any ties.
    y : array_like of shape (n,)
        Responses.
    B : array_like of shape (k + 1,)
        The steepest slope allowed in each region, from left to right.
    breaks : array_like of shape (k,)
        The increasing points at which one region ends and the next begins.
    weights : array_like of shape (n,), optional
        Nonnegative weights.

    Returns
    -------
    Curve
        With `fitted` of shape (n,). Between data points its slope is proportional to the
        local bound, and its ends are flat, so it satisfies every bound everywhere.

    Examples
    --------
    >>> lk.fit_regional([0, 2], [0, 5], B=[0, 3], breaks=[1])([0, 1, 1.5, 2])
    array([1. , 1. , 2.5, 4. ])
    """
    data = aggregate_ties(x, y, weights, require_1d=True)
    bounds = validation.check_array("B", B, max_abs=np.inf).ravel()
    breakpoints = validation.check_array("breaks", breaks).ravel()
    if (np.diff(breakpoints) <= 0).any():
        raise ValueError("breaks must increase")
    region_count = len(breakpoints) + 1
    if len(bounds) != region_count or bounds.min() < 0:
        raise ValueError(f"B must be {region_count} nonnegative bounds, one for each region")
    points = data.points[:, 0]
    knots = np.union1d(points, breakpoints[(breakpoints > points[0]) & (breakpoints < points[-1])])
    local_bounds = bounds[np.searchsorted(breakpoints, knots[:-1], side="right")]
    # No segment needs to change by more than the range of y, which makes infinite bounds finite.
    with np.errstate(over="ignore"):
        segment_bounds = np.minimum(local_bounds * np.diff(knots), np.ptp(data.y))
    segment_bounds = np.append(segment_bounds, 0.0)
    starts = np.searchsorted(knots, points)
    step_bounds = np.add.reduceat(segment_bounds, starts)
    f = lipschitz_1d.solve_chain(data.y, data.w, step_bounds[:-1], -np.inf, np.inf)

    # At a break between two data points, interpolate in proportion to the cumulative bound.
    left = np.searchsorted(points, knots, side="right") - 1
    cumulative = np.cumsum(segment_bounds) - segment_bounds
    divisors = np.where(step_bounds > 0, step_bounds, 1.0)
    fractions = (cumulative - cumulative[starts[left]]) / divisors[left]
    values = f[left] + fractions.clip(0, 1) * np.diff(f, append=f[-1])[left]
    curve = _UncheckedCurve(knots, values, data.columns)
    curve.fitted = data.expand_values(f, curve)
    return curve


def _build_step_curve(data: GroupedData, values: FloatArray) -> Curve:
    curve = _UncheckedCurve(data.points[:, 0], values, data.columns, steps=True)
    curve.fitted = data.expand_values(values, curve)
    return curve
