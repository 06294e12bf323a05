"""Optimality certificates, at sizes and scales that a general-purpose solver cannot handle."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import lipkit as lk
from lipkit._solvers import active_set
from tests.library.cvxpy_oracles import compute_distances

SHAPES = {
    "noise": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "growing zigzag": lambda rng, n: (-1.0) ** np.arange(n) * np.arange(n) / n,
    "random walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "few values": lambda rng, n: rng.integers(0, 3, n) * 1.0,
}


def make_chain_data(shape, weight_decades):
    rng = np.random.default_rng(len(shape))
    n = 20_000
    x, y = np.sort(rng.random(n)), SHAPES[shape](rng, n)
    return x, y, 10 ** rng.uniform(-weight_decades, weight_decades, n)


def assert_zero_duality_gap(y, w, f, support):
    """Check the duality gap of f, taking partial sums of the residuals as dual variables.

    `support` is the support function of the set of feasible steps.
    """
    residuals = w * (y - f)
    duals = -np.cumsum(residuals)[:-1]
    assert abs(residuals.sum()) <= 1e-9 * np.abs(residuals).sum() + 1e-12 * w @ np.abs(y)
    gap = support(duals) - duals @ np.diff(f)
    assert abs(gap) <= 1e-9 * w @ (y - np.average(y, weights=w)) ** 2


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("B", [1e-6, 1e-2, 1, 1e3, 1e6])
@pytest.mark.parametrize("weight_decades", [0, 5])
def test_lipschitz_duality_gap(shape, B, weight_decades):
    x, y, w = make_chain_data(shape, weight_decades)
    f = lk.fit_lipschitz(x, y, B, weights=w).fitted
    step_bounds = np.minimum(B * np.diff(x), np.ptp(y))
    assert (np.abs(np.diff(f)) <= step_bounds + 1e-14 * np.abs(f).max()).all()
    assert_zero_duality_gap(y, w, f, lambda duals: step_bounds @ np.abs(duals))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("B", [1e-6, 1, 100, 5000])
@pytest.mark.parametrize("weight_decades", [0, 3])
def test_variation_duality_gap(shape, B, weight_decades):
    x, y, w = make_chain_data(shape, weight_decades)
    f = lk.fit_bv(x, y, B, weights=w).fitted
    assert lk.total_variation(x, f) <= B + 1e-9 * max(B, np.ptp(y))
    assert_zero_duality_gap(y, w, f, lambda duals: B * np.abs(duals).max())


def compute_steepest_descent(x, f, gradient, B, lower=-np.inf, upper=np.inf, norm="max"):
    """Return the steepest relative descent along a feasible unit direction; zero if stationary."""
    excess = f[:, None] - f - B * compute_distances(x, x, norm)
    assert excess.max() <= 1e-10 * max(1, np.abs(f).max())
    i, j = np.nonzero(excess > -1e-9)
    eye = sparse.eye(len(f), format="csr")
    bounds = np.c_[-1.0 * (f > lower), 1.0 * (f < upper)]
    result = linprog(gradient, eye[i] - eye[j], np.zeros(len(i)), bounds=bounds)
    return -result.fun / np.abs(gradient).sum()


@pytest.mark.parametrize("B", [0.01, 1, 10])
@pytest.mark.parametrize("layout", ["uniform", "lattice", "on a line", "with a dummy"])
@pytest.mark.parametrize("norm", ["max", "euclidean"])
def test_several_dimensions_are_stationary(B, layout, norm):
    rng = np.random.default_rng(1)
    x = rng.random((500, 2))
    x = {
        "uniform": x,
        "lattice": (20 * x).round() / 20,
        "on a line": x[:, [0, 0]],
        "with a dummy": np.c_[x[:, 0], x[:, 1].round()],
    }[layout][:300]
    y = x[:, 0] + rng.standard_t(2, len(x))
    f = lk.fit_lipschitz(x, y, B, norm=norm).fitted
    assert compute_steepest_descent(x, f, f - y, B, norm=norm) < 1e-8


def test_dummy_columns_do_not_take_a_search_for_each_row(monkeypatch):
    """Rows with different dummies are equidistant, so many violations share one apex."""
    monkeypatch.setattr(active_set, "MAX_SEARCHES", 150)
    rng = np.random.default_rng(0)
    x = np.c_[rng.random(2000), rng.integers(0, 2, (2000, 2))]
    fitted = lk.fit_lipschitz(x, x.sum(axis=1) + rng.normal(0, 0.5, 2000), 0.1).fitted
    assert np.ptp(fitted) == pytest.approx(0.1)


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("B", [0.5, 4, 50])
def test_probabilities_reach_their_limits_exactly(d, B):
    rng = np.random.default_rng(2)
    x = rng.random((250, d))
    y = 1.0 * (rng.random(250) < 4 * x[:, 0] - 1.5)
    fit = lk.fit_likelihood(x, y, B, "bernoulli")
    p = fit.fitted
    assert compute_steepest_descent(x, p, (1 - 2 * y) / np.where(y, p, 1 - p), B, 0, 1) < 1e-8
    assert B < 1 or (p.min(), p.max()) == (0, 1)
    distant_predictions = fit(rng.uniform(-5, 5, (500, d)))
    assert distant_predictions.min() >= 0 and distant_predictions.max() <= 1


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("B", [0.1, 10, 1e4])
def test_rates_are_stationary(d, B):
    rng = np.random.default_rng(3)
    x = rng.random((200, d))
    durations, counts = rng.exponential(0.1 + x[:, 0]), rng.poisson(5 * x[:, 0] ** 3)
    rate = lk.fit_likelihood(x, durations, B, "exponential").fitted
    assert compute_steepest_descent(x, rate, durations - 1 / rate, B) < 1e-7
    mean = lk.fit_likelihood(x, counts, B, "poisson").fitted
    gradient = 1 - counts / np.where(counts, mean, 1)
    assert compute_steepest_descent(x, mean, gradient, B, lower=0) < 1e-7


@pytest.mark.parametrize(("d", "digits"), [(1, 9), (1, 2), (2, 9)])
@pytest.mark.parametrize("seed", range(3))
def test_mean_and_scale_are_stationary_and_recover_the_scale(d, digits, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((400, d)).round(digits)
    sigma = 0.1 + 0.6 * x[:, 0]
    y = np.sin(2 * x[:, 0]) + sigma * rng.normal(size=400)
    fit = lk.fit_mean_scale(x, y, 2, 0.6)
    mean, scale = fit.mean.fitted, fit.scale.fitted
    assert compute_steepest_descent(x, mean, (mean - y) / scale**2, 2) < 1e-6
    scale_gradient = 1 / scale - (y - mean) ** 2 / scale**3
    assert compute_steepest_descent(x, scale, scale_gradient, 0.6, fit.floor) < 1e-6
    assert np.corrcoef(scale, sigma)[0, 1] > 0.85
    assert np.abs(np.log(np.median(scale / sigma))) < 0.35
    assert scale.min() >= fit.floor > 0.005
