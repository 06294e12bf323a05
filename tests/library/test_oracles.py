"""Every convex estimator, compared with a direct statement of its problem in cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lipkit as lk
from tests.library.cvxpy_oracles import (
    build_lipschitz_constraints,
    compute_distances,
    compute_steps,
    enumerate_pairs,
    make_problem,
    minimise_loss,
    solve_least_squares,
)

pytestmark = pytest.mark.parametrize("seed", range(8))


@pytest.mark.parametrize(("d", "norm"), [(1, "max"), (2, "max"), (3, "max"), (2, "euclidean")])
def test_lipschitz(seed, d, norm):
    x, y, w, B = make_problem(seed, d)
    expected = solve_least_squares(y, w, lambda f: build_lipschitz_constraints(f, x, B, norm))
    assert_allclose(lk.fit_lipschitz(x, y, B, weights=w, norm=norm).fitted, expected, atol=1e-6)


def test_bounded_variation(seed):
    x, y, w, B = make_problem(seed)

    def build_constraints(f):
        changes, tie_constraint = compute_steps(f, x)
        return [cp.norm1(changes) <= B, tie_constraint]

    expected = solve_least_squares(y, w, build_constraints)
    assert_allclose(lk.fit_bv(x, y, B, weights=w).fitted, expected, atol=1e-6)


def test_monotone(seed):
    x, y, w, _ = make_problem(seed)

    def build_constraints(f):
        changes, tie_constraint = compute_steps(f, x)
        return [changes >= 0, tie_constraint]

    expected = solve_least_squares(y, w, build_constraints)
    assert_allclose(lk.fit_monotone(x, y, weights=w).fitted, expected, atol=1e-6)


def test_line(seed):
    x, y, w, _ = make_problem(seed)
    line = lk.fit_line(x, y, weights=w)
    assert_allclose([line.slope, line.intercept], np.polyfit(x, y, 1, w=np.sqrt(w)))


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("family", ["gaussian", "bernoulli", "exponential", "poisson"])
def test_likelihood(seed, d, family):
    x, y, w, B = make_problem(seed, d)
    f, limits = cp.Variable(len(y)), []
    if family == "gaussian":
        loss = w @ cp.square(f - y)
    elif family == "bernoulli":
        y = 1.0 * (y > 0)
        loss, limits = -w @ cp.log(cp.multiply(2 * y - 1, f) + 1 - y), [f >= 0, f <= 1]
    elif family == "exponential":
        y = np.append(1.0, np.abs(y[1:]).round(1))
        loss = w @ (cp.multiply(y, f) - cp.log(f))
    else:
        y = np.append(1.0, np.abs(y[1:]).round())
        loss, limits = w @ f - (w * y)[y > 0] @ cp.log(f[y > 0]), [f >= 0]
    minimise_loss(loss, build_lipschitz_constraints(f, x, B) + limits)
    assert_allclose(lk.fit_likelihood(x, y, B, family, weights=w).fitted, f.value, atol=5e-5)


@pytest.mark.parametrize("d", [1, 3])
def test_varying_coefficients_and_their_tie_break(seed, d):
    t, y, w, B = make_problem(seed)
    Z = np.random.default_rng(seed).normal(size=(len(t), d)) * [1, 5, 0.2][:d]
    b, (i, j) = cp.Variable((len(t), d)), enumerate_pairs(len(t))
    fitted = cp.sum(cp.multiply(b, Z), axis=1)
    constraints = [cp.max(cp.abs(b[i] - b[j]), axis=1) <= B * np.abs(t[i] - t[j])]
    fit = lk.fit_varying(t, Z, y, B, weights=w)
    minimise_loss(w @ cp.square(fitted - y), constraints)
    assert_allclose(fit.fitted, fitted.value, atol=1e-5)
    ridge = w @ cp.square(b) @ np.average(Z**2, axis=0, weights=w)
    minimise_loss(ridge, [*constraints, cp.abs(fitted - fit.fitted) <= 1e-8])
    assert_allclose(fit.coefficients, b.value, atol=2e-3)


def test_regional_bounds(seed):
    x, y, w, B = make_problem(seed)
    bounds, edges = np.array([B, 0, 3 * B]), np.array([-1, 0.33, 0.6, 2])
    cumulative_bound = np.clip(x[:, None] - edges[:-1], 0, np.diff(edges)) @ bounds
    fit = lk.fit_regional(x, y, bounds, edges[1:-1], weights=w)
    expected = solve_least_squares(
        y, w, lambda f: build_lipschitz_constraints(f, cumulative_bound, 1)
    )
    assert_allclose(fit.fitted, expected, atol=1e-6)
    assert_allclose(fit(x), fit.fitted, atol=1e-12)
    for bound, start, end in zip(bounds, edges, edges[1:]):
        grid = np.linspace(start, end, 400)
        assert lk.lipschitz_constant(grid, fit(grid)) <= bound + 1e-9


@pytest.mark.parametrize("d", [1, 2])
def test_kernel_and_mixture(seed, d):
    x, y, _, B = make_problem(seed, d)
    phi = np.exp(-(compute_distances(x, x, "euclidean") ** 2) / 0.2**2)
    assert_allclose(lk.fit_kernel(x, y, 0.2).fitted, phi @ y / phi.sum(axis=1))
    f = cp.Variable(len(y))
    loss = sum(phi[:, j] @ cp.square(y - f[j]) for j in range(len(y)))
    minimise_loss(loss, build_lipschitz_constraints(f, x, B))
    assert_allclose(lk.fit_kernel(x, y, 0.2, B=B).fitted, f.value, atol=1e-5)


@pytest.mark.parametrize(("d", "norm"), [(1, "max"), (2, "max"), (4, "euclidean")])
def test_envelopes(seed, d, norm):
    x, y = lk.sample(lambda x: np.reshape(x, (300, -1))[:, 0], 300, 0.3, seed, dim=d)
    x_new = np.random.default_rng(seed).uniform(-0.5, 1.5, (200, d))
    fit = lk.fit_lipschitz(x, y, 2, norm=norm)
    max_changes = 2 * compute_distances(x_new, x, norm)
    lower, upper = (fit.fitted - max_changes).max(axis=1), (fit.fitted + max_changes).min(axis=1)
    assert_allclose([fit.lower(x_new), fit.upper(x_new)], [lower, upper], atol=1e-12)
    assert_allclose(fit(x), fit.fitted, atol=1e-12)
    if d > 1:
        assert_allclose(fit(x_new), (lower + upper) / 2, atol=1e-12)
