"""Least squares for a chain of vectors, with a bound on every coordinate's step:

    minimise sum |U[i] b[i] - r[i]|^2 weighted by D[i]
    subject to |b[i] - b[i-1] - centres[i]| <= step_bounds[i].

A predictor-corrector interior-point method (Mehrotra, "On the implementation of a primal-dual
interior point method", SIAM J. Optim. 2, 1992). Each side of each bound has a slack s and a
multiplier z, and Newton's method drives every product s z down to a common target. The Newton
direction du for the chain's steps solves a least-squares problem (see `givens_qr`) that has

    u_weight = sum of z / s,   u_target = (sum of sign * target / s) / u_weight

over the two sides, with sign +1 for the lower. Then ds = sign du, dz = (target - z ds) / s - z.

Among thousands of bounds, one nearly always limits the step length. So early iterations take a
longer step, and clip each variable separately before it reaches its boundary.

With k = (m - 1) d bounds, s, z, dz and `targets` are (2, k), with the lower side first, and du,
`u_weights` and `u_targets` are (k,). The duality measure mu is the mean of s z.
"""

import numpy as np

from .._typing import FloatArray
from . import ConvergenceError, compile_cached, givens_qr
from .givens_qr import ChainFactors, TriangularSystems

MAX_ITERATIONS = 1000  # typical data take about 25
REFINEMENT_FACTOR = 1e-7  # continue until mu is this fraction of the tolerance,
MAX_REFINEMENT_STALL = 100  # unless rounding error stalls it for this many iterations
MIN_SLACK = 1e-13  # a slack this small is held there, where rounding error cannot change its sign
STALL_THRESHOLD = 6  # stalled iterations, after which steps become conservative
REGULARISATION = 1e-20  # the u_weight of b[0], relative to the gradient
BOUNDARY_FRACTION = 0.999  # the largest fraction of the distance to a boundary that a step covers
DAMPED_FRACTION = 0.8  # the same, for long and for conservative steps
LONG_STEP_FACTOR = 3.0  # early steps are this many times as long as the nearest boundary allows
LONG_STEP_ITERATIONS = 20  # the standard steps that follow restore dual feasibility


def solve_bounded_steps(
    systems: TriangularSystems,  # with positive D; its r is overwritten
    initial_b: FloatArray,  # (d,) a guess for b[0]
    centres: FloatArray,  # (m - 1, d)
    step_bounds: FloatArray,  # (m - 1, d), finite, in units that make the residuals about one
    tolerance: float,  # for mu
) -> tuple[FloatArray, FloatArray]:
    """Return the minimiser b (m, d), and the multipliers (m - 1, d), zero at inactive bounds."""
    m, d = systems.D.shape
    factors = ChainFactors(np.empty((m, d, d)), np.empty((m, d, d, 6)))
    b, steps, all_weights, all_targets = np.zeros((4, m, d))
    # Flat views of the steps that have bounds.
    du, u_weights, u_targets = steps[1:].ravel(), all_weights[1:].ravel(), all_targets[1:].ravel()

    def update_factors() -> None:
        # b[0] has no bound, so with collinear columns rounding error could make it diverge.
        all_weights[0] = REGULARISATION * np.abs(systems.D * systems.r).sum()
        givens_qr.factorise_chain(systems, all_weights, factors)

    # Start with every step at its centre, and multipliers that cancel the gradient there.
    steps[0], steps[1:] = initial_b, centres
    givens_qr.apply_steps(systems.U, systems.r, b, steps)
    u_weights[:] = 1e60 * systems.D.max()
    update_factors()
    givens_qr.solve_chain(*factors, systems.r, all_targets, steps)
    du[:] = 0.0
    givens_qr.apply_steps(systems.U, systems.r, b, steps)
    if m == 1:
        return b, np.zeros_like(step_bounds)
    s = np.tile(step_bounds.ravel().clip(MIN_SLACK), (2, 1))
    z = _initialise_multipliers(systems, s)
    dz, targets, products, ratios = np.empty((4, *z.shape))

    def solve_newton_system() -> float:
        """Fill du and dz, and return a step length, at most 1, that reaches no boundary."""
        givens_qr.solve_chain(*factors, systems.r, all_targets, steps)
        _compute_dual_step(s, z, targets, du, dz, ratios)
        return BOUNDARY_FRACTION / max(float(ratios.max()), BOUNDARY_FRACTION)

    stall_count, best_mu = 0, np.inf  # iterations since mu last halved, and its value then
    for iteration in range(MAX_ITERATIONS):
        _compute_products(s, z, du, z, 0.0, products)
        mu = products.mean()
        if not np.isfinite(mu):
            break
        stall_count += 1
        if mu < best_mu / 2:
            stall_count, best_mu = 0, mu
        if mu <= (1.0 if stall_count > MAX_REFINEMENT_STALL else REFINEMENT_FACTOR) * tolerance:
            return b, (z * (s <= 1e3 * MIN_SLACK)).max(axis=0).reshape(step_bounds.shape)
        is_long_step = iteration < LONG_STEP_ITERATIONS and mu > 100 * tolerance

        _prepare_predictor(s, z, targets, u_weights, u_targets)
        update_factors()
        length = solve_newton_system()
        _compute_products(s, z, du, dz, length, products)
        target = min(products.mean() / mu, 1.0) ** 3 * mu  # lower after a better predictor step
        correction = 1.0 if is_long_step else length
        if stall_count > STALL_THRESHOLD:  # those two heuristics can cycle
            target, correction = max(target, mu / 3), 0.0
        _prepare_corrector(s, z, du, dz, correction, target, u_weights, targets, u_targets)
        length, fraction = solve_newton_system(), BOUNDARY_FRACTION
        if stall_count > STALL_THRESHOLD and length < 1:
            length *= DAMPED_FRACTION
        if is_long_step:
            fraction = min(max(length, DAMPED_FRACTION), BOUNDARY_FRACTION)
            length = min(LONG_STEP_FACTOR * length, 1.0)
        steps[0] *= length
        _apply_step(s, z, du, dz, length, fraction)
        givens_qr.apply_steps(systems.U, systems.r, b, steps)
    raise ConvergenceError(f"the interior-point solver stopped at {mu=:g}, with {tolerance=:g}")


def _initialise_multipliers(systems: TriangularSystems, s: FloatArray) -> FloatArray:
    """Return positive z whose two sides cancel the gradient with respect to each step."""
    b_gradient = -np.einsum("iac,ia->ic", systems.U, systems.D * systems.r)
    gradient = b_gradient[:0:-1].cumsum(axis=0)[::-1].ravel()
    error = 1e-12 * systems.D.max()  # with large weights, the whole gradient can round to zero
    return np.maximum([gradient, -gradient], 0.0) + ((np.abs(gradient) + error) * s[0]).mean() / s


@compile_cached
def _prepare_predictor(
    s: FloatArray, z: FloatArray, targets: FloatArray, u_weights: FloatArray, u_targets: FloatArray
) -> None:
    """Fill `targets`, `u_weights` and `u_targets` for the smallest s z allowed, MIN_SLACK z."""
    for k in range(len(u_targets)):
        lower, upper = z[0, k] / s[0, k], z[1, k] / s[1, k]
        u_weights[k] = lower + upper
        u_targets[k] = MIN_SLACK * (lower - upper) / (lower + upper)
    for side in range(2):
        for k in range(len(u_targets)):
            targets[side, k] = MIN_SLACK * z[side, k]


@compile_cached
def _compute_products(
    s: FloatArray, z: FloatArray, du: FloatArray, dz: FloatArray, length: float, out: FloatArray
) -> None:
    """Fill `out` (2, k) with s z after a step of `length`, or with 0 where s is near MIN_SLACK."""
    for side in range(2):
        for k in range(len(du)):
            slack = s[side, k] + length * (1 - 2 * side) * du[k]
            multiplier = z[side, k] + length * dz[side, k]
            out[side, k] = slack * multiplier * (s[side, k] > 10 * MIN_SLACK)


@compile_cached
def _compute_dual_step(
    s: FloatArray,
    z: FloatArray,
    targets: FloatArray,
    du: FloatArray,
    dz: FloatArray,
    ratios: FloatArray,
) -> None:
    """Fill dz, and `ratios` (2, k) with the larger of the relative decreases in s and in z."""
    for side in range(2):
        for k in range(len(du)):
            ds = (1 - 2 * side) * du[k]
            change = (targets[side, k] - z[side, k] * ds) / s[side, k] - z[side, k]
            dz[side, k] = change
            ratios[side, k] = max(-ds / s[side, k], -change / z[side, k])


@compile_cached
def _prepare_corrector(
    s: FloatArray,
    z: FloatArray,
    du: FloatArray,
    dz: FloatArray,
    correction: float,
    target: float,
    u_weights: FloatArray,
    targets: FloatArray,
    u_targets: FloatArray,
) -> None:
    """Fill `targets` and `u_targets` for s z = target - correction * (the predictor's ds dz)."""
    for side in range(2):
        for k in range(len(du)):
            ds = (1 - 2 * side) * du[k]
            targets[side, k] = max(target, MIN_SLACK * z[side, k]) - correction * ds * dz[side, k]
    for k in range(len(du)):
        u_targets[k] = (targets[0, k] / s[0, k] - targets[1, k] / s[1, k]) / u_weights[k]


@compile_cached
def _apply_step(
    s: FloatArray, z: FloatArray, du: FloatArray, dz: FloatArray, length: float, fraction: float
) -> None:
    """Update s and z, decreasing none by over `fraction` of itself. Leave the step taken in du."""
    for k in range(len(du)):
        du[k] = min(max(length * du[k], -fraction * s[0, k]), fraction * s[1, k])
    for side in range(2):
        for k in range(len(du)):
            s[side, k] += (1 - 2 * side) * du[k]
            z[side, k] += max(length * dz[side, k], -fraction * z[side, k])
