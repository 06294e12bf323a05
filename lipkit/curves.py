"""Curves and surfaces, which extend fitted values to a function of any x."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ._solvers import kd_tree
from ._typing import FloatArray
from ._utils import validation
from ._utils.validation import ColumnNames


class Curve:
    """A function of one variable through given points. Call it on a number or an array.

    Parameters
    ----------
    knots, values : array_like of shape (m,)
        The points, in any order. A knot may be repeated only with the same value.
    steps : bool, default False
        Hold each value until the next knot, instead of joining the points by segments.
    flat_ends : bool, default True
        Stay flat beyond the knots, instead of continuing the two end segments.

    Attributes
    ----------
    knots, values : ndarray of shape (m,)
        The points, from left to right.
    fitted : ndarray of shape (n,)
        On a curve that a fitter returned: the fitted value of each row, in the caller's order.

    Examples
    --------
    >>> lk.Curve([0, 2], [0, 1])([1, 4])
    array([0.5, 1. ])
    >>> lk.Curve([0, 2], [0, 1], flat_ends=False)([1, 4])
    array([0.5, 2. ])
    >>> lk.Curve([0, 2], [0, 1], steps=True)([1, 4])
    array([0., 1.])
    """

    fitted: FloatArray
    B = np.inf  # the maximum slope of a continued end segment
    _columns: ColumnNames = None

    def __init__(
        self, knots: ArrayLike, values: ArrayLike, *, steps: bool = False, flat_ends: bool = True
    ) -> None:
        self.knots = validation.check_array("knots", knots)
        self.values = validation.check_array("values", values)
        validation.check_row_alignment(knots=knots, values=values)
        if self.knots.ndim != 1 or not self.knots.size or self.knots.shape != self.values.shape:
            raise ValueError("knots and values must be one-dimensional, equally long and not empty")
        if not (self.knots[1:] > self.knots[:-1]).all():
            self.knots, self.values = _sort_knots(self.knots, self.values)
        self.steps, self.flat_ends = steps, flat_ends

    def __call__(self, x: ArrayLike) -> FloatArray:
        rows, shape = validation.check_queries("x", x, 1, self._columns)
        queries = rows.reshape(shape)
        knots, values = self.knots, self.values
        if self.steps:
            return values[knots[1:].searchsorted(queries, side="right")]
        result = np.interp(queries, knots, values)
        if not np.isfinite(result).all():
            result = self._interpolate_by_fraction(queries)
        if not self.flat_ends and len(knots) > 1:
            result += self._compute_slope(0) * np.minimum(queries - knots[0], 0.0)
            result += self._compute_slope(-2) * np.maximum(queries - knots[-1], 0.0)
        return result

    def _interpolate_by_fraction(self, queries: FloatArray) -> FloatArray:
        """Interpolate like `np.interp`, which overflows if a segment's slope does."""
        knots, values = self.knots, self.values
        k = knots[1:-1].searchsorted(queries, side="right")
        fractions = (queries.clip(knots[0], knots[-1]) - knots[k]) / (knots[k + 1] - knots[k])
        return values[k] + fractions * (values[k + 1] - values[k])

    def _compute_slope(self, k: int) -> float:
        with np.errstate(over="ignore"):
            slope = (self.values[k + 1] - self.values[k]) / (self.knots[k + 1] - self.knots[k])
        max_slope = min(self.B, kd_tree.MAX_SLOPE)  # rounding can steepen a very short segment
        return min(max(slope, -max_slope), max_slope)

    def __repr__(self) -> str:
        return f"<Curve: {'steps' if self.steps else 'segments'} through {len(self.knots)} knots>"


def _sort_knots(knots: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    distinct, first, inverse = np.unique(knots, return_index=True, return_inverse=True)
    # The tolerance is for values that a general-purpose solver constrained to be equal.
    if np.abs(values - values[first][inverse]).max() > 1e-5 * np.abs(values).max():
        raise ValueError("values differ at a repeated knot, so no function passes through them")
    return distinct, values[first]


class Surface:
    """The result of a Lipschitz fit in several dimensions. Call it on an array of shape (m, d).

    It is the mean of the lowest and the highest B-Lipschitz functions through the fitted values.
    That mean is B-Lipschitz too, and never leaves the range of those values.

    Attributes
    ----------
    fitted : ndarray of shape (n,)
        The fitted value of each row, in the caller's order.
    B : float, or ndarray of shape (d,)
        The bound, or that of each column. If it is infinite, predictions use the smallest feasible
        slope.

    Examples
    --------
    >>> surface = lk.fit_lipschitz([[0, 0], [1, 1]], [0, 1], B=2)
    >>> new = [[0, 1], [1, 1]]
    >>> surface.lower(new), surface(new), surface.upper(new)
    (array([-1.,  1.]), array([0.5, 1. ]), array([2., 1.]))
    """

    fitted: FloatArray
    family = "gaussian"

    def __init__(
        self,
        tree: kd_tree.KDTree,
        values: FloatArray,
        B: float,
        columns: ColumnNames = None,
        column_bounds: FloatArray | None = None,
    ) -> None:
        self._tree, self._columns = tree, columns
        self._values = values[tree.order]
        # The tree holds the inputs times `column_bounds`, and `_bound` is the slope in those units.
        self._bound, self._column_bounds = B, column_bounds
        self.B = B if column_bounds is None else column_bounds

    def __call__(self, x: ArrayLike) -> FloatArray:
        queries, shape = self._check_queries(x)
        lower, lower_distance = self._find_apexes(queries, 1, self._slope)
        upper, upper_distance = self._find_apexes(queries, -1, self._slope)
        # Subtracting the distances first keeps the precision of the values, however large B is.
        mean = (lower + upper + self._slope * (upper_distance - lower_distance)) / 2
        return mean.clip(self._values.min(), self._values.max()).reshape(shape)[()]

    def lower(self, x: ArrayLike) -> FloatArray:
        """Evaluate the lowest B-Lipschitz function through the fitted values, at each row of x."""
        return self._compute_envelope(x, 1)

    def upper(self, x: ArrayLike) -> FloatArray:
        """Evaluate the highest B-Lipschitz function through the fitted values, at each row of x."""
        return self._compute_envelope(x, -1)

    @cached_property
    def _slope(self) -> float:
        slope = self._bound
        if slope == np.inf:
            slope = kd_tree.compute_max_slope(self._tree, self._values)
        return min(slope, kd_tree.MAX_SLOPE)

    def _check_queries(self, x: ArrayLike) -> tuple[FloatArray, tuple[int, ...]]:
        queries, shape = validation.check_queries("x", x, self._tree.points.shape[1], self._columns)
        if self._column_bounds is not None:
            queries = validation.check_array("x * B", queries * self._column_bounds)
        return queries, shape

    def _find_apexes(self, x: FloatArray, sign: int, slope: float) -> tuple[FloatArray, FloatArray]:
        """Return the apex value and distance at each x, for the lower (1) or upper (-1) `sign`."""
        apexes = kd_tree.find_highest_cones(self._tree, sign * self._values, slope, x)
        return self._values[apexes], kd_tree.compute_distances(self._tree, x, apexes)

    def _compute_envelope(self, x: ArrayLike, sign: int) -> FloatArray:
        if self._bound == np.inf:
            raise ValueError("B is infinite, so there are no envelopes")
        queries, shape = self._check_queries(x)
        value, distance = self._find_apexes(queries, sign, self._bound)
        return (value - sign * self._bound * distance).reshape(shape)[()]

    def __repr__(self) -> str:
        n, d = self._tree.points.shape
        bounds = ", ".join(f"{B:g}" for B in np.ravel(self.B))
        return f"<Surface: {n} points in {d} dimensions, B={bounds}>"


class _UncheckedCurve(Curve):
    """A curve that skips validation, for the sorted knots and values that a solver returns."""

    def __init__(
        self, knots: FloatArray, values: FloatArray, columns: ColumnNames, *, steps: bool = False
    ) -> None:
        self.knots, self.values, self._columns = knots, values, columns
        self.steps, self.flat_ends = steps, True


class LipschitzCurve(_UncheckedCurve):
    """The result of a Lipschitz fit in one dimension: a `Curve` with `B` and envelopes.

    Examples
    --------
    >>> curve = lk.fit_lipschitz([0, 2], [0, 0], B=1)
    >>> curve.lower([1, 5]), curve.upper([1, 5])
    (array([-1., -3.]), array([1., 3.]))
    """

    family = "gaussian"

    def __init__(
        self,
        knots: FloatArray,
        values: FloatArray,
        B: float,
        columns: ColumnNames,
        *,
        flat_ends: bool = True,
    ) -> None:
        super().__init__(knots, values, columns)
        self.B, self.flat_ends = B, flat_ends

    def lower(self, x: ArrayLike) -> FloatArray:
        """Evaluate the lowest B-Lipschitz function through the fitted values, at x."""
        return self._surface.lower(x)

    def upper(self, x: ArrayLike) -> FloatArray:
        """Evaluate the highest B-Lipschitz function through the fitted values, at x."""
        return self._surface.upper(x)

    @cached_property
    def _surface(self) -> Surface:
        tree = kd_tree.build_tree(self.knots[:, None], euclidean=False)
        return Surface(tree, self.values, self.B, self._columns)


LipschitzFit = LipschitzCurve | Surface
