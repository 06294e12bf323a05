"""Fits on combinations of edge cases, compared with solutions in rational arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lipkit as lk
from tests.library import rational_oracles

SEEDS = [*range(30), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(30, 70))]
pytestmark = pytest.mark.parametrize("seed", SEEDS)


def make_edge_case(seed, d=1, max_rows=8):
    """Return (x, y, w, B) with ties, near ties, offsets, and extreme weights and bounds."""
    rng = np.random.default_rng([seed, d])
    n = rng.integers(3, max_rows + 1)
    x = rng.random((n, d)).round(rng.choice([1, 3])) + rng.choice([0, 0, 1.7e9])
    if rng.random() < 0.5:
        x[1::2] = x[: n - 1 : 2]
        x += rng.integers(0, 4, (n, d)) * np.spacing(x + 0.01)
    y = rng.standard_t(3, n).round(rng.choice([0, 3])) + rng.choice([0, 0, 1e7])
    w = [
        np.ones(n),
        10 ** rng.uniform(-12, 12, n),
        10 ** rng.uniform(-150, 150, n),
        rng.choice([1e-300, 1e-20, 1, 1e300], n) * rng.uniform(1, 2, n),
    ][rng.integers(4)]
    B = rng.choice([1e-9, 0.1, 0.5, 1, 2, 5, 20, 1e15])
    return x.squeeze(), y, w, B


def assert_matches_oracle(actual, expected, y, relative_tolerance=1e-11):
    tolerance = relative_tolerance * np.ptp(y) + 4 * np.spacing(abs(y).max())
    assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("d", [1, 2])
def test_lipschitz(seed, d):
    x, y, w, B = make_edge_case(seed, d)
    expected = rational_oracles.solve_lipschitz(x, y, B, w)
    assert_matches_oracle(lk.fit_lipschitz(x, y, B, weights=w).fitted, expected, y)


@pytest.mark.parametrize("d", [1, 2])
def test_limits_are_constraints_of_the_fit(seed, d):
    x, y, w, B = make_edge_case(seed, d, max_rows=6)
    limits = np.median(y) - 0.3, np.median(y) + 0.6
    fitted = lk.fit_likelihood(x, y, B, weights=w, limits=limits).fitted
    assert_matches_oracle(fitted, rational_oracles.solve_lipschitz(x, y, B, w, limits), y)


def test_bounded_variation(seed):
    x, y, w, B = make_edge_case(seed)
    expected = rational_oracles.solve_bounded_variation(x, y, B, w)
    assert_matches_oracle(lk.fit_bv(x, y, B, weights=w).fitted, expected, y)


def test_monotone_and_line(seed):
    x, y, w, _ = make_edge_case(seed)
    expected = rational_oracles.solve_monotone(x, y, w)
    assert_matches_oracle(lk.fit_monotone(x, y, weights=w).fitted, expected, y)
    if np.ptp(x):
        expected = rational_oracles.solve_line(x, y, w)
        assert_matches_oracle(lk.fit_line(x, y, weights=w).fitted, expected, np.append(y, expected))


def test_varying_coefficients(seed):
    t, y, w, B = make_edge_case(seed, max_rows=5)
    rng = np.random.default_rng(seed)
    n = len(t)
    regressors = [
        rng.normal(size=n).round(2),
        2020 + 4 * rng.random(n).round(2),
        rng.random(n).round(),
    ]
    Z = np.c_[np.ones(n), regressors[seed % 3]]
    expected = rational_oracles.solve_varying(t, Z, y, B, w)
    assert_matches_oracle(
        lk.fit_varying(t, Z, y, B, weights=w).fitted, expected, np.append(y, expected), 1e-6
    )


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("family", ["bernoulli", "exponential", "poisson"])
def test_likelihoods(seed, d, family):
    x, y, w, B = make_edge_case(seed, d, max_rows=6)
    y = y - np.median(y)
    y = {
        "bernoulli": 1.0 * (y > 0),
        "exponential": abs(y) + 0.01,
        "poisson": abs(y).round(),
    }[family]
    f = lk.fit_likelihood(x, y, B, family, weights=w).fitted
    upper = 1 if family == "bernoulli" else np.inf
    scale = max(f.max(), 1e-3)
    interior = f.clip(1e-10 * scale, upper - 1e-10)
    next_iterate = rational_oracles.compute_newton_iterate(x, y, B, w, family, interior)
    assert_allclose(next_iterate, f, rtol=0, atol=1e-8 * scale)
    # If a value is far too close to a pole, a Newton step only doubles its distance from it.
    assert (next_iterate <= 1.1 * interior).all()
    assert family != "bernoulli" or (1 - next_iterate <= 1.1 * (1 - interior)).all()
