"""A linear model whose coefficients vary with time."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ._optimize import weighted_stages
from ._typing import FloatArray
from ._utils import validation
from ._utils.validation import ColumnNames
from .curves import Curve, _UncheckedCurve


class VaryingFit:
    """The result of `fit_varying`: a function of (t, Z).

    Attributes
    ----------
    fitted : ndarray of shape (n,)
        The fitted value of each row, in the caller's order.
    coefficients : ndarray of shape (n, d)
        The coefficients at each row's time.

    Examples
    --------
    >>> fit = lk.fit_varying([0, 1], [1, 1], [0, 4], B=2)
    >>> fit.coefficients_at([0, 0.5, 9]).round(6)
    array([[1.],
           [2.],
           [3.]])
    >>> fit([0.5], [10]).round(6)
    array([20.])
    """

    fitted: FloatArray

    def __init__(
        self, curves: list[Curve], t: FloatArray, t_columns: ColumnNames, z_columns: ColumnNames
    ) -> None:
        self._curves, self._t = curves, t
        self._t_columns, self._z_columns = t_columns, z_columns

    @cached_property
    def coefficients(self) -> FloatArray:
        """The coefficients at each row's time, of shape (n, d)."""
        return self.coefficients_at(self._t)

    def coefficients_at(self, t: ArrayLike) -> FloatArray:
        """Return the coefficients (m, d) at times t (m,): linear between the data, flat beyond."""
        times, shape = validation.check_queries("t", t, 1, self._t_columns)
        return np.stack([curve(times).reshape(shape) for curve in self._curves], axis=-1)

    def __call__(self, t: ArrayLike, Z: ArrayLike) -> FloatArray:
        times, t_shape = validation.check_queries("t", t, 1, self._t_columns)
        rows, z_shape = validation.check_queries("Z", Z, len(self._curves), self._z_columns)
        validation.check_row_alignment(t=t, Z=Z)
        if t_shape and z_shape and t_shape != z_shape:
            raise ValueError(f"Z must have one row for each of the {len(times)} values of t")
        terms = (curve(times) * column for curve, column in zip(self._curves, rows.T))
        return np.asarray(sum(terms)).reshape(t_shape or z_shape)[()]

    def __repr__(self) -> str:
        return f"<VaryingFit: {len(self.fitted)} rows, {len(self._curves)} coefficients>"


def fit_varying(
    t: ArrayLike, Z: ArrayLike, y: ArrayLike, B: float, *, weights: ArrayLike | None = None
) -> VaryingFit:
    """Fit y = b(t) . Z by least squares, where every coordinate of b is B-Lipschitz in t.

    Parameters
    ----------
    t : array_like of shape (n,)
        Times, in any order and with any ties.
    Z : array_like of shape (n, d)
        Regressors. For an intercept, include a column of ones.
    y : array_like of shape (n,)
        Responses.
    B : float
        The maximum change in a coefficient per unit of time.
    weights : array_like of shape (n,), optional
        Nonnegative weights.

    Returns
    -------
    VaryingFit
        A function of (t, Z), with `fitted`, `coefficients` and `coefficients_at`.

    Notes
    -----
    Only the fitted values are unique. Among coefficients that give them, this returns the ones
    with the least weighted sum of squares over the rows, measured after scaling each column of Z
    to a root mean square of one.

    Examples
    --------
    >>> fit = lk.fit_varying([0, 1, 2], [[1], [2], [1]], [1, 4, 3], B=1)
    >>> fit.coefficients.round(3)
    array([[1.],
           [2.],
           [3.]])
    """
    rows = validation.check_matrix("Z", Z)
    n, d = rows.shape
    t_rows = validation.check_vector("t", t, n, "Z")
    responses = validation.check_vector("y", y, n, "Z")
    validation.check_row_alignment(t=t, Z=Z, y=y, weights=weights)
    w, B = validation.check_weights(weights, n, "Z"), validation.check_nonnegative("B", B)
    mask = w > 0
    groups = np.zeros(n, np.int64)  # the group of a row with zero weight is irrelevant
    times, groups[mask] = np.unique(t_rows[mask], return_inverse=True)

    scales = np.sqrt(np.einsum("i,ia,ia->a", mask / mask.sum(), rows, rows))
    scales[scales == 0] = 1.0
    rows /= scales
    with np.errstate(over="ignore"):
        step_bounds = B * np.diff(times)[:, None] * scales
    b = weighted_stages.solve_coefficients(rows, responses, w, groups, step_bounds)
    curves: list[Curve] = [_UncheckedCurve(times, path, None) for path in b.T / scales[:, None]]
    fit = VaryingFit(curves, t_rows, validation.get_column_names(t), validation.get_column_names(Z))
    fit.fitted = weighted_stages.compute_fitted(rows, b, groups)
    fit.fitted[~mask] = fit(t_rows[~mask], rows[~mask] * scales)
    return fit
