"""Default behaviour on realistic data, where a fit could be silently wrong."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from statsmodels.datasets import nile

import lipkit as lk
from lipkit._solvers import kd_tree
from lipkit.estimators import BVRegressor, LipschitzRegressor
from tests.library.cvxpy_oracles import compute_distances


def test_a_forecast_of_the_nile_is_no_worse_than_its_mean():
    years, flow = nile.load().data[["year", "volume"]].to_numpy().T
    fit_errors, baseline_errors = [], []
    for end in range(40, 91, 10):
        past, future = (years[:end], flow[:end]), slice(end, end + 10)
        fit = lk.fit_lipschitz(*past, lk.choose_bound(lk.fit_lipschitz, *past, n_jobs=1).best)
        fit_errors.append(fit(years[future]) - flow[future])
        baseline_errors.append(flow[:end].mean() - flow[future])
    assert np.linalg.norm(fit_errors) < 1.05 * np.linalg.norm(baseline_errors)


def test_ends_are_flat_unless_asked_to_continue():
    x, y, x_outside = [[0], [1]], [0, 1], [[-2], [3]]
    assert_array_equal(lk.fit_lipschitz(x, y, 1)(x_outside), [0, 1])
    assert_array_equal(LipschitzRegressor().fit(x, y).predict(x_outside), [0, 1])
    assert_array_equal(LipschitzRegressor(ends="continue").fit(x, y).predict(x_outside), [-2, 3])
    mixture = lk.fit_kernel(x, y, 0.1, B=1)
    assert_array_equal(mixture(x_outside), mixture.fitted)
    with pytest.raises(ValueError, match="^ends"):
        lk.fit_lipschitz(x, y, 1, ends="linear")


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("seed", range(5))
def test_inputs_an_ulp_apart_never_steepen_the_curve(seed, offset):
    x, y = [0, 0.1, 0.3, 0.1 + 0.2], offset + np.random.default_rng(seed).normal(size=4)
    fit = lk.fit_lipschitz(x, y, 1.5, ends="continue")
    assert lk.lipschitz_constant(x, fit.fitted) <= 1.5 + 1e-9
    grid = np.linspace(-2, 2, 41)
    assert lk.lipschitz_constant(grid, fit(grid)) <= 1.5 + 1e-9


@pytest.mark.parametrize("width", [0.07, 0.02])
def test_gaussian_local_weights(width):
    x, y = lk.sample(lk.signals.sine, 60, 0.3, 16)
    w = np.exp(-(((x - 0.5) / width) ** 2))
    assert_allclose(lk.total_variation(x, lk.fit_bv(x, y, 2, weights=w).fitted), 2)
    # Three solvers that share no code must agree on every row, however small its weight.
    fitted_1d = lk.fit_lipschitz(x, y, 2, weights=w).fitted
    assert_allclose(lk.fit_lipschitz(np.c_[x, x], y, 2, weights=w).fitted, fitted_1d, atol=1e-11)
    assert_allclose(lk.fit_varying(x, np.ones(60), y, 2, weights=w).fitted, fitted_1d, atol=1e-8)


@pytest.mark.parametrize("fit_count", [200, pytest.param(6000, marks=pytest.mark.slow)])
def test_bernoulli_with_inputs_a_few_ulps_apart(fit_count):
    rng = np.random.default_rng(0)
    for _ in range(fit_count):
        tied = rng.random(8).repeat(3)
        y, B = rng.random(24) < tied, 10 ** rng.uniform(-0.5, 2)
        perturbed = tied + rng.integers(0, 4, 24) * np.spacing(tied)
        actual = lk.fit_likelihood(perturbed, y, B, "bernoulli").fitted
        expected = lk.fit_likelihood(tied, y, B, "bernoulli").fitted
        assert np.abs(actual - expected).max() < 1e-8


def test_tied_counts_of_very_different_weight_keep_the_bound_in_2d():
    x, y, w = np.array([0, 0, 50, 51]), [3, 0, 20, 1], [1e-20, 0.1, 0.001, 0.001]
    fit = lk.fit_likelihood(np.c_[x, 0 * x], y, 0.5, "poisson", weights=w)
    assert_allclose(
        fit.fitted, lk.fit_likelihood(x, y, 0.5, "poisson", weights=w).fitted, atol=1e-7
    )


def test_limits_keep_held_out_log_loss_finite():
    X, y = load_breast_cancer(return_X_y=True)

    def compute_error(**options):
        fitter = partial(lk.fit_likelihood, family="bernoulli", **options)
        return lk.choose_bound(fitter, X[:, 0], y, bounds=[1], score="likelihood").errors[0]

    assert compute_error() == np.inf
    assert compute_error(limits=(0.01, 0.99)) < 0.4


def test_limits_bound_a_rate_everywhere():
    fit = lk.fit_likelihood([0, 1, 2], [0, 0, 9], np.inf, "exponential", limits=(0.5, 4))
    assert_array_equal(fit([-1, 1, 3]), [4, 4, 0.5])
    counts = lk.fit_likelihood([0, 1, 2], [0, 0, 9], 9, "poisson", limits=(0.5, np.inf))
    assert_allclose(counts.fitted, [0.5, 0.5, 9])
    for limits in [(0.9, 0.1), (2, 3), (0.1, np.nan), 0.1]:
        with pytest.raises(ValueError, match="^limits"):
            lk.fit_likelihood([0, 1], [0, 1], 1, "bernoulli", limits=limits)


@pytest.mark.parametrize(
    "make_predictor",
    [
        lambda X, y: lk.fit_lipschitz(X, y, 2),
        lambda X, y: lk.fit_lipschitz(X, y, 2).upper,
        lambda X, y: lk.fit_kernel(X, y, 0.2),
        lambda X, y: lk.fit_mean_scale(X, y, 2, 0).scale,
        lambda X, y: partial(lk.fit_varying(np.arange(40), X, y, 2), 3),
    ],
)
def test_columns_are_matched_by_name(make_predictor):
    X, y = lk.sample(lambda x: x[:, 0], 40, dim=2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    predict = make_predictor(frame, y)
    assert_array_equal(predict(frame[["b", "a"]]), predict(X))
    assert predict(frame[["b", "a"]].iloc[0]) == predict(X[0])
    with pytest.raises(ValueError, match="must have the columns"):
        predict(frame.rename(columns={"a": "c"}))


def test_rows_labelled_in_different_orders_are_rejected():
    x, y = pd.Series([3.0, 1.0, 2.0]), pd.Series([30.0, 10.0, 20.0])
    for fitter in (lk.fit_line, lk.fit_monotone, lk.lipschitz_constant):
        with pytest.raises(ValueError, match="same row labels in different orders"):
            fitter(x.sort_values(), y)


@pytest.mark.parametrize("estimator", [LipschitzRegressor(), BVRegressor()], ids=repr)
def test_adapters_reject_masked_values(estimator):
    X, y = np.arange(3.0)[:, None], np.ma.masked_equal([1.0, -9999, 2], -9999)
    with pytest.raises(ValueError, match="^y contains NaN or masked"):
        estimator.fit(X, y)
    with pytest.raises(ValueError, match="^X contains NaN or masked"):
        estimator.fit(X, y.data).predict(np.ma.masked_equal(X, 1))


def test_a_curve_takes_its_knots_in_any_order():
    assert_array_equal(lk.Curve([2, 0, 1, 0], [4, 0, 1, 0])([0.5, 1.5]), [0.5, 2.5])
    with pytest.raises(ValueError, match="repeated knot"):
        lk.Curve([0, 1, 1], [0, 1, 2])


@pytest.mark.parametrize("B", [1e12, 1e18, 1e300])
def test_a_huge_bound_in_2d_predicts_the_nearest_response(B):
    X, y = lk.sample(lambda x: x[:, 0], 300, dim=2)
    x_new = np.random.default_rng(1).random((200, 2))
    nearest = compute_distances(x_new, X).argmin(axis=1)
    assert_allclose(lk.fit_lipschitz(X, y, B)(x_new), y[nearest], atol=1e-12)


def test_no_bound_in_2d_computes_the_smallest_feasible_slope_once(monkeypatch):
    X, y = lk.sample(lambda x: x[:, 0], 400, dim=2)
    slope = (np.abs(y[:, None] - y) / (compute_distances(X, X) + np.eye(400))).max()
    assert_allclose(lk.lipschitz_constant(X, y), slope, rtol=1e-12)
    fit, x_new = lk.fit_lipschitz(X, y, np.inf), X + 0.01
    assert_allclose(fit(x_new), lk.fit_lipschitz(X, y, slope)(x_new), atol=1e-9)
    monkeypatch.delattr(kd_tree, "compute_max_slope")
    assert_allclose(fit(X), y)


@pytest.mark.parametrize("bandwidth", [1e-200, 0.003, 0.1, 50, np.inf])
@pytest.mark.parametrize("weight_decades", [0, 100])
def test_the_kernel_fit_on_many_points_matches_the_direct_sum(bandwidth, weight_decades):
    rng = np.random.default_rng(0)
    x, y = np.append(rng.random(1500), 3 + rng.random(500) / 100), rng.normal(size=2000)
    w, x_new = 10 ** rng.uniform(-weight_decades, weight_decades, 2000), rng.uniform(-1, 4, 100)
    log_terms = np.log(w) - ((x_new[:, None] - x) / max(bandwidth, 1e-100)) ** 2
    terms = np.exp(log_terms - log_terms.max(axis=1, keepdims=True))
    fit = lk.fit_kernel(x, y, bandwidth, weights=w)
    assert_allclose(fit(x_new), terms @ y / terms.sum(axis=1), atol=1e-9)


def test_sizes_past_the_stated_limits_are_rejected():
    with pytest.raises(ValueError, match="^y has values beyond"):
        lk.fit_lipschitz([0, 1], [0, 1e200], 1)
    with pytest.raises(ValueError, match="^weights are spread"):
        lk.fit_bv(range(61), range(61), 1, weights=np.logspace(-300, 300, 61))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "dim", "B_mean", "relative_bias"),
    [
        (100, 1, 3, 0.11),
        (400, 1, 3, 0.06),
        (400, 1, 30, 0.19),
        (400, 2, 3, 0.16),
        (400, 2, 10, 0.43),
    ],
)
def test_the_fitted_scale_has_the_documented_bias(n, dim, B_mean, relative_bias):
    ratios = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.random((n, dim))
        sigma = 0.2 + 0.4 * x[:, 0]
        fit = lk.fit_mean_scale(x, np.sin(3 * x[:, 0]) + sigma * rng.normal(size=n), B_mean, 0.4)
        ratios.append(fit.scale.fitted.mean() / sigma.mean())
    assert_allclose(1 - np.mean(ratios), relative_bias, atol=0.01)
