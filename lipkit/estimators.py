"""scikit-learn adapters. They need the `sklearn` extra."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._typing import FloatArray
from ._utils import validation
from ._utils.validation import Ends, Norm
from .regression import fit_bv, fit_lipschitz


def _check_convertible(**arguments: ArrayLike) -> None:
    """Reject the `arguments` that scikit-learn would silently convert to the wrong numbers."""
    for name, values in arguments.items():
        validation.check_not_masked(name, values)
        validation.check_not_temporal(name, np.asarray(values))


class _BaseRegressor(RegressorMixin, BaseEstimator):
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,), with optional nonnegative weights."""
        _check_convertible(X=X, y=y)
        validation.check_row_alignment(X=X, y=y, sample_weight=sample_weight)
        rows, responses = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        self.curve_ = self._fit_curve(self._select_features(rows), responses, sample_weight)
        return self

    def predict(self, X: ArrayLike) -> FloatArray:
        """Return one prediction for each row of X, of shape (m, d)."""
        check_is_fitted(self)
        _check_convertible(X=X)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        return self.curve_(self._select_features(rows))

    def _select_features(self, rows: FloatArray) -> FloatArray:
        return rows


class LipschitzRegressor(_BaseRegressor):
    """`fit_lipschitz` as a scikit-learn estimator.

    Parameters
    ----------
    B : float, or array_like of shape (d,), default 1.0
        The steepest slope allowed, or that of each column. A pandas Series is matched by name.
    norm : {"max", "euclidean"}, default "max"
        The distance between inputs in several dimensions.
    ends : {"flat", "continue"}, default "flat"
        Beyond the data, if X has one column: stay flat, or continue the two end segments.
    increasing : bool, optional
        If X has one column: True for a fit that never decreases, and False for the opposite.

    Attributes
    ----------
    curve_ : LipschitzCurve or Surface
        The fit.

    Examples
    --------
    >>> lk.estimators.LipschitzRegressor(B=1).fit([[0], [1]], [0, 3]).predict([[0.5], [9]])
    array([1.5, 2. ])
    """

    def __init__(
        self,
        B: ArrayLike = 1.0,
        norm: Norm = "max",
        ends: Ends = "flat",
        increasing: bool | None = None,
    ) -> None:
        self.B, self.norm, self.ends, self.increasing = B, norm, ends, increasing

    def _fit_curve(self, x: FloatArray, y: FloatArray, weights: ArrayLike | None) -> Any:
        B = self.B
        if hasattr(B, "iloc"):  # x has lost its column names
            columns = list(getattr(self, "feature_names_in_", []))
            B = validation.check_column_bounds(B, x.shape[1], columns)
        return fit_lipschitz(
            x, y, B, weights=weights, norm=self.norm, ends=self.ends, increasing=self.increasing
        )


class BVRegressor(_BaseRegressor):
    """`fit_bv` as a scikit-learn estimator.

    Parameters
    ----------
    B : float, default 1.0
        The maximum total variation.
    feature : int, default 0
        The index of the one column of X that it uses.

    Attributes
    ----------
    curve_ : Curve
        The fit.

    Examples
    --------
    >>> lk.estimators.BVRegressor(B=1).fit([[0], [1]], [0, 3]).predict([[0.5], [9]])
    array([1., 2.])
    """

    def __init__(self, B: float = 1.0, feature: int = 0) -> None:
        self.B, self.feature = B, feature

    def _select_features(self, rows: FloatArray) -> FloatArray:
        return rows[:, self.feature]

    def _fit_curve(self, x: FloatArray, y: FloatArray, weights: ArrayLike | None) -> Any:
        return fit_bv(x, y, self.B, weights=weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # it uses only one column
        return tags
