"""Newton's method for minimising a sum of one-variable losses over a Lipschitz set.

About any value a, a loss is nearly  curvature / 2 * (f - (a - gradient / curvature))^2  plus a
constant. So each step is a weighted least-squares fit, as in iteratively reweighted least squares
(Green, J. R. Statist. Soc. B 46, 1984). Every array is (m,), with one entry for each point.
"""

from collections.abc import Callable

import numpy as np

from .._solvers import ConvergenceError
from .._typing import FloatArray
from .feasible_set import LipschitzSet

MAX_NEWTON_STEPS = 500
MAX_ALTERNATIONS = 20_000
MIN_POLE_DISTANCE = 1e-11  # of an expansion point, relative to the largest value
RELATIVE_TOLERANCE = 1e-12


def minimise_loss(
    feasible_set: LipschitzSet,
    compute_derivatives: Callable[[FloatArray], tuple[FloatArray, FloatArray]],
    initial: FloatArray,
    poles: tuple[FloatArray, FloatArray],
) -> FloatArray:
    """Minimise convex losses that are infinite at `poles`, one below and one above each point.

    A line search on the total loss would ignore points of small weight. Instead, each point's
    expansion point follows the fit, but covers only a fraction of its distance to a pole per step.
    """
    lower, upper = poles
    w, current = feasible_set.data.w, initial
    for step in range(MAX_NEWTON_STEPS):
        gradient, curvature = compute_derivatives(current)
        f = feasible_set.project_values(current - gradient / curvature, w * curvature)
        scale = max(f.max(), initial.max())
        lower_gap, upper_gap = current - lower, upper - current
        fraction = 0.75 if step < MAX_NEWTON_STEPS // 10 else 0.25  # shorter steps break a cycle
        updated = f.clip(current - fraction * lower_gap, current + fraction * upper_gap)
        updated = updated.clip(lower + MIN_POLE_DISTANCE * scale, upper - MIN_POLE_DISTANCE * scale)
        # Convergence is quadratic, so after a step of 1e-6 the error is about 1e-12.
        gap = np.minimum(np.minimum(lower_gap, upper_gap), scale)
        if (np.abs(updated - current) <= 1e-6 * gap + RELATIVE_TOLERANCE * scale).all():
            return f
        current = updated
    raise ConvergenceError(f"Newton's method did not converge in {MAX_NEWTON_STEPS} steps")


def solve_mean_scale(
    mean_set: LipschitzSet, scale_set: LipschitzSet, y: FloatArray, variances: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return a stationary point (m, s) of  sum w (log s + (variances + (y - m)^2) / (2 s^2)).

    `variances` are those of the tied responses at each point. The search starts from the
    constant-scale fit, and alternates between updating the scale and the mean.
    """
    w = mean_set.data.w
    mean = mean_set.project_values(y, w)
    squares = variances + (y - mean) ** 2
    scale = np.full(len(y), max(np.sqrt(np.average(squares, weights=w)), scale_set.lower))
    for _ in range(MAX_ALTERNATIONS):
        scale, scale_change = _update_scale(scale_set, scale, squares)
        previous_mean = mean
        mean = mean_set.project_values(y, w / scale**2)
        squares = variances + (y - mean) ** 2
        if max(scale_change, (np.abs(mean - previous_mean) / scale).max()) < 1e-9:
            return mean, scale
    raise ConvergenceError(f"the mean and scale did not converge in {MAX_ALTERNATIONS} iterations")


def _update_scale(
    scale_set: LipschitzSet, scale: FloatArray, squares: FloatArray
) -> tuple[FloatArray, float]:
    """Return `scale` after one backtracking step, and the full step's largest relative change."""

    def compute_loss(s: FloatArray) -> FloatArray:
        return np.log(s) + squares / (2 * s**2)

    w = scale_set.data.w
    gradient = (1 - squares / scale**2) / scale
    curvature = 2 / scale**2  # Fisher scoring: the observed one is negative at small residuals
    candidate = scale_set.project_values(scale - gradient / curvature, w * curvature)
    direction = candidate - scale
    relative_change = float((np.abs(direction) / scale).max())
    if relative_change < 1e-5:  # the decrease in the loss would be below rounding error
        return candidate, relative_change
    loss = compute_loss(scale)
    tolerance = 1e-13 * (w @ (np.abs(loss) + np.abs(gradient * scale)))
    expected_decrease = -w @ (gradient * direction)
    length = 1.0
    while w @ (loss - compute_loss(candidate)) < 0.1 * length * expected_decrease - tolerance:
        length /= 2
        candidate = scale + length * direction
    return candidate, relative_change
