"""The set of B-Lipschitz functions on given points, onto which the Lipschitz estimators project."""

import numpy as np

from .._solvers import choose_offset, kd_tree, lipschitz_1d
from .._solvers.active_set import ActiveSetSolver
from .._typing import FloatArray
from .._utils import validation
from .._utils.aggregation import GroupedData
from ..curves import LipschitzCurve, LipschitzFit, Surface


class LipschitzSet:
    """Vectors f (m,) on data.points with |f[i] - f[j]| <= B |x[i] - x[j]|, lower <= f <= upper.

    On a line, `direction` is 1 if f must not decrease, and -1 if it must not increase.
    """

    def __init__(
        self,
        data: GroupedData,
        B: float,
        norm: str,
        lower: float = -np.inf,
        upper: float = np.inf,
        direction: int = 0,
    ) -> None:
        self.data, self.B, self.lower, self.upper = data, B, lower, upper
        self.direction = direction
        euclidean = validation.is_euclidean(norm)
        self.tree = kd_tree.build_tree(data.points, euclidean) if data.points.shape[1] > 1 else None
        self._solver: ActiveSetSolver | None = None  # reused, for warm starts
        self._offset = 0.0

    def project_values(self, y: FloatArray, w: FloatArray) -> FloatArray:
        """Return the member of the set that minimises sum w (f - y)^2, for y (m,) and w (m,)."""
        if np.inf == self.B and not self.direction:
            return y.clip(self.lower, self.upper)
        if self.B == 0:
            return np.full(len(y), np.average(y, weights=w)).clip(self.lower, self.upper)
        if self.tree is None:
            x = self.data.points[:, 0]
            step_bounds = x[1:] - x[:-1]
            step_bounds *= self.B if np.inf == self.B else min(self.B, kd_tree.MAX_SLOPE)
            return lipschitz_1d.solve_chain(
                y, w, step_bounds, self.lower, self.upper, self.direction
            )
        if self._solver is None:
            clipped = y.clip(self.lower, self.upper)
            self._offset = choose_offset(clipped.min(), clipped.max())  # precision is best near 0
            lower, upper = self.lower - self._offset, self.upper - self._offset
            self._solver = ActiveSetSolver(self.tree, self.B, lower, upper)
        order = self.tree.order
        f = np.empty(len(y))
        f[order] = self._solver.project_values(y[order] - self._offset, w[order])
        return (f + self._offset).clip(self.lower, self.upper)

    def build_fit(self, f: FloatArray, *, flat_ends: bool = True) -> LipschitzFit:
        """Extend f (m,), a member of the set, to a B-Lipschitz function of any x."""
        fit: LipschitzFit
        data = self.data
        if self.tree is None:
            fit = LipschitzCurve(data.points[:, 0], f, self.B, data.columns, flat_ends=flat_ends)
        else:
            fit = Surface(self.tree, f, self.B, data.columns, data.column_bounds)
        fit.fitted = data.expand_values(f, fit)
        return fit
