"""`increasing=` and a bound for each column, compared with direct statements in cvxpy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from statsmodels.datasets import engel

import lipkit as lk
from lipkit._solvers import lipschitz_1d
from lipkit.estimators import LipschitzRegressor
from tests.library.cvxpy_oracles import (
    build_lipschitz_constraints,
    compute_steps,
    make_problem,
    solve_least_squares,
)


@pytest.mark.parametrize("increasing", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_monotone_fits_match_cvxpy(seed, increasing):
    x, y, w, B = make_problem(seed)
    y += (2 if increasing else -2) * x

    def constrain_direction(f):
        changes, tie_constraint = compute_steps(f, x)
        return [changes >= 0 if increasing else changes <= 0, tie_constraint]

    expected = solve_least_squares(y, w, constrain_direction)
    for fit in (
        lk.fit_monotone(x, y, weights=w, increasing=increasing),
        lk.fit_lipschitz(x, y, np.inf, weights=w, increasing=increasing),
    ):
        assert_allclose(fit.fitted, expected, atol=1e-6)

    expected = solve_least_squares(
        y, w, lambda f: constrain_direction(f) + build_lipschitz_constraints(f, x, B)
    )
    fit = lk.fit_lipschitz(x, y, B, weights=w, increasing=increasing)
    assert_allclose(fit.fitted, expected, atol=1e-6)
    estimator = LipschitzRegressor(B, increasing=increasing).fit(x[:, None], y, w)
    assert_allclose(estimator.predict(x[:, None]), expected, atol=1e-6)


def test_a_long_monotone_fit_with_an_inactive_bound_is_isotonic_regression():
    x, y = lk.sample(lk.signals.line, 20_000, 1)
    fit = lk.fit_lipschitz(x, y, 1e12, increasing=True)
    assert_allclose(fit.fitted, lk.fit_monotone(x, y).fitted, atol=1e-11)


def test_no_segment_of_an_increasing_fit_to_the_households_falls():
    income, food = engel.load_pandas().data.to_numpy().T
    assert (np.diff(lk.fit_lipschitz(income, food, 1).values) < 0).any()
    fit = lk.fit_lipschitz(income, food, 1, increasing=True)
    assert (np.diff(fit.values) >= 0).all()
    assert lk.lipschitz_constant(income, fit.fitted) <= 1 + 1e-9


@pytest.mark.parametrize("norm", ["max", "euclidean"])
@pytest.mark.parametrize("seed", range(8))
def test_column_bounds_match_cvxpy(seed, norm):
    X, y, w, _ = make_problem(seed, d=3)
    bounds = np.random.default_rng(seed).choice([0, 0.1, 1, 8], 3)
    expected = solve_least_squares(
        y, w, lambda f: build_lipschitz_constraints(f, X * bounds, 1, norm)
    )
    fit = lk.fit_lipschitz(X, y, list(bounds), weights=w, norm=norm)
    assert_allclose(fit.fitted, expected, atol=1e-6)
    estimator = LipschitzRegressor(bounds, norm).fit(X, y, w)
    assert_allclose(estimator.predict(X), expected, atol=1e-6)


def test_column_bounds_apply_to_predictions_and_to_rows_of_zero_weight():
    X, y = lk.sample(lambda x: x[:, 0], 40, dim=2)
    bounds, w = np.array([3, 0.2]), np.arange(40) % 3
    fit, scaled = (
        lk.fit_lipschitz(X, y, bounds, weights=w),
        lk.fit_lipschitz(X * bounds, y, 1, weights=w),
    )
    assert_array_equal(fit.B, bounds)
    assert_allclose(fit.fitted, scaled.fitted)
    for method in ("__call__", "lower", "upper"):
        assert_allclose(getattr(fit, method)(X + 0.1), getattr(scaled, method)((X + 0.1) * bounds))


def test_labelled_bounds_are_matched_by_name():
    X, y = lk.sample(lambda x: x[:, 0], 40, dim=2)
    frame, bounds = pd.DataFrame(X, columns=["a", "b"]), pd.Series({"b": 0.2, "a": 3})
    expected = lk.fit_lipschitz(X, y, [3, 0.2]).fitted
    assert_array_equal(lk.fit_lipschitz(frame, y, bounds).fitted, expected)
    assert_allclose(LipschitzRegressor(bounds).fit(frame, y).predict(frame), expected)


def test_column_bounds_standardise_the_diabetes_data():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    train, test = slice(0, 300), slice(300, None)

    def compute_test_error(scales):
        def fit_scaled(X, y, B):
            return lk.fit_lipschitz(X, y, B * scales)

        B = lk.choose_bound(fit_scaled, X[train], y[train], n_jobs=1).best
        return np.mean((fit_scaled(X[train], y[train], B)(X[test]) - y[test]) ** 2)

    assert compute_test_error(1 / X.std(axis=0)) < 0.9 * compute_test_error(1.0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"B": [1, 2, 3]}, "^B must be a single number, or one for each of the 2 columns"),
        ({"B": [1, -2]}, "^B must be zero or more"),
        ({"B": [1, np.inf]}, "^B contains NaN, missing or infinite"),
        ({"B": [1, 1e100]}, r"^x \* B has values beyond"),
        ({"increasing": True}, "^increasing needs a one-dimensional x"),
        ({"x": [0, 1], "increasing": "auto"}, "^increasing must be True or False"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        lk.fit_lipschitz(**{"x": [[0, 0], [1, 2]], "y": [0, 1], "B": 1} | options)


@pytest.mark.parametrize("increasing", [None, True])
@pytest.mark.parametrize("seed", range(6))
def test_a_chain_whose_storage_must_grow_gives_the_same_fit(seed, increasing, monkeypatch):
    x, y = lk.sample(lk.signals.sine, 3000, 1, seed)
    expected = lk.fit_lipschitz(x, y, 2, increasing=increasing).fitted
    share_free_space, suspensions = lipschitz_1d._SegmentStorage.share_free_space, []

    def record_suspension(storage):
        left, right, *_ = storage.arrays[2]
        suspensions.append(right - left <= lipschitz_1d.MIN_FREE_ROWS)
        share_free_space(storage)

    monkeypatch.setattr(lipschitz_1d, "STACK_ROWS_PER_POINT", 0)
    monkeypatch.setattr(lipschitz_1d, "POOL_ROWS_PER_POINT", 0)
    monkeypatch.setattr(lipschitz_1d, "MIN_BUFFER_RATIO", 1)
    monkeypatch.setattr(lipschitz_1d._SegmentStorage, "share_free_space", record_suspension)
    assert_allclose(lk.fit_lipschitz(x, y, 2, increasing=increasing).fitted, expected, atol=1e-12)
    assert any(suspensions)
