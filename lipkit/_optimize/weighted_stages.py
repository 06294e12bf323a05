"""Varying coefficients under any weights, solved in stages of decreasing weight.

Rounding error in the gradient of a row of large weight can exceed the whole gradient of a row of
small weight. So the largest weights are fitted first, and those rows then take their fitted values
as their responses, which preserves the optimum and makes their gradients nearly zero. A step whose
bound has a large multiplier stays at that bound in every later stage, so it is fixed.

A ridge penalty selects among equal fits. It must be negligible beside every row, so it is the last
stage. For typical data it still exceeds rounding error, and a single solve is enough.

Throughout, Z is (n, d); y, w and `groups`, each row's time index, are (n,); and b is (m, d).
"""

import numpy as np

from .._solvers import givens_qr, interior_point
from .._typing import BoolArray, FloatArray, IntArray

# Weights here include the squared norm of each row of Z, and the largest in a stage is one.
STAGE_WEIGHT_RATIO = 1e4  # the largest weight in a stage, over the smallest
FROZEN_WEIGHT = 1e13  # for a row of an earlier stage
MULTIPLIER_THRESHOLD = 1e-6  # later stages cannot cancel this, times the stage's smallest weight
GAP_TOLERANCE = 1e-10  # for the duality gap, relative to the same
MIN_RIDGE = 1e-13  # a smaller ridge is lost in rounding error


def solve_coefficients(
    Z: FloatArray, y: FloatArray, w: FloatArray, groups: IntArray, step_bounds: FloatArray
) -> FloatArray:
    """Return b, whose steps are within `step_bounds` (m - 1, d).

    Each column of Z must have a root mean square of one, or be zero.
    """
    problem = _StagedProblem(Z, y, w, groups, step_bounds)
    if not problem.try_single_stage():
        problem.fit_row_stages()
        problem.fit_ridge_stage()
    return problem.b * problem.y_scale


class _StagedProblem:
    """The remaining problem and the current b, in units of a constant fit's residuals.

    A ridge on coefficients of size b moves a fitted value by about  ridge b / (weight rcond).
    """

    def __init__(
        self, Z: FloatArray, y: FloatArray, w: FloatArray, groups: IntArray, step_bounds: FloatArray
    ) -> None:
        constant, self.y_scale, self.rcond = _fit_constant(Z, y, w > 0)
        self.Z, self.y, self.groups = Z, y / self.y_scale, groups
        self.b = np.tile(constant / self.y_scale, (len(step_bounds) + 1, 1))
        with np.errstate(over="ignore"):
            self.step_bounds = (step_bounds / self.y_scale).clip(max=1e12 * self._compute_b_scale())
        self.centres = np.zeros_like(step_bounds)
        self.row_mean_squares = np.einsum("ia,ia->i", Z, Z).clip(1e-100) / Z.shape[1]
        self.w = w * self.row_mean_squares * Z.any(axis=1)
        group_weights = (np.bincount(groups, w) / w.max()).clip(1e-3)
        column_mean_squares = np.einsum("i,ia,ia->a", w / w.sum(), Z, Z).clip(1e-6)
        self.ridge_weights = np.outer(group_weights, column_mean_squares)

    def try_single_stage(self) -> bool:
        """Fit all the rows and the ridge together, and return whether that is accurate."""
        if not self.w.any():
            return False
        weights = self.w / self.w.max()
        min_weight = weights[self.w > 0].min()
        ridge = min(1e-8 * min_weight * self.rcond / self._compute_b_scale(), 1e-10)
        if ridge < MIN_RIDGE:
            return False
        self._solve_stage(weights, ridge * self.ridge_weights, 0.0, tolerance=ridge)
        # A wide range of coefficients indicates rows with a small singular value of their own.
        return bool(ridge * np.ptp(self.b, axis=0).max() ** 2 <= 1e-6 * min_weight)

    def fit_row_stages(self) -> None:
        """Fit and freeze every row, in order of decreasing weight."""
        frozen = np.zeros(len(self.w), bool)
        counts = np.outer(np.bincount(self.groups, self.w > 0).clip(1), np.ones(self.Z.shape[1]))
        while (pending := (self.w > 0) & ~frozen).any():
            max_weight = self.w[pending].max()
            weights = np.where(frozen, FROZEN_WEIGHT, self.w.clip(max=max_weight) / max_weight)
            stage = pending & (weights >= 1 / STAGE_WEIGHT_RATIO)
            min_weight = weights[stage].min()
            # This ridge only holds undetermined coefficients near their current values.
            ridges = min_weight * min(1e-9 * self.rcond**2, 1e-14) * counts
            multipliers = self._solve_stage(weights, ridges, self.b, GAP_TOLERANCE * min_weight)
            frozen |= stage
            self.y = np.where(frozen, compute_fitted(self.Z, self.b, self.groups), self.y)
            fixed = multipliers > MULTIPLIER_THRESHOLD * min_weight
            self.centres[fixed], self.step_bounds[fixed] = np.diff(self.b, axis=0)[fixed], 0.0

    def fit_ridge_stage(self) -> None:
        """Minimise the ridge penalty, once every row is frozen."""
        ridge = 1e-16 * FROZEN_WEIGHT * self.rcond / self._compute_b_scale()
        weights = FROZEN_WEIGHT * (self.w > 0)
        self._solve_stage(weights, ridge * self.ridge_weights, 0.0, tolerance=1e-3 * ridge)

    def _compute_b_scale(self) -> float:
        return max(float(np.abs(self.b).max()), 1.0)

    def _solve_stage(
        self, w: FloatArray, ridges: FloatArray, prior: FloatArray | float, tolerance: float
    ) -> FloatArray:
        """Fit b with the penalty sum ridges (b - prior)^2. Return the multipliers (m - 1, d)."""
        m, d = self.b.shape
        systems = givens_qr.create_systems(m, d)
        givens_qr.add_rows(self.Z, self.y, w / self.row_mean_squares, self.groups, systems)
        targets = np.broadcast_to(prior, (m, d))
        for a, unit_row in enumerate(np.eye(d)):
            rows = np.tile(unit_row, (m, 1)), targets[:, a].copy(), ridges[:, a].copy()
            givens_qr.add_rows(*rows, np.arange(m), systems)
        self.b, multipliers = interior_point.solve_bounded_steps(
            systems, self.b[0], self.centres, self.step_bounds, tolerance
        )
        return multipliers


def compute_fitted(Z: FloatArray, b: FloatArray, groups: IntArray) -> FloatArray:
    """Return Z[i] . b[groups[i]] for each row i, without allocating an array the size of Z."""
    return np.asarray(sum(b_column[groups] * Z_column for b_column, Z_column in zip(b.T, Z.T)))


def _fit_constant(Z: FloatArray, y: FloatArray, mask: BoolArray) -> tuple[FloatArray, float, float]:
    """Fit constant coefficients (d,) to the rows in `mask` (n,), with equal weights.

    Also return the residuals' scale, and rcond: the smallest nonzero singular value / the largest.
    """
    system = givens_qr.create_systems(1, Z.shape[1])
    givens_qr.add_rows(Z, y, mask / mask.sum(), np.zeros(len(y), np.int64), system)
    sqrt_D = np.sqrt(system.D[0])
    R, rhs = sqrt_D[:, None] * system.U[0], sqrt_D * system.r[0]
    cutoff = 1e-13 + 1e-16 * len(y)  # each row adds rounding error to a singular value
    b, _, rank, singular_values = np.linalg.lstsq(R, rhs, cutoff)
    y_scale = np.sqrt(np.mean((y - Z @ b)[mask] ** 2))
    y_scale = max(y_scale, 1e-6 * np.abs(y[mask]).max()) or 1.0
    return b, y_scale, singular_values[rank - 1] / singular_values[0] if rank else 1.0
