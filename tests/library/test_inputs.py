"""Every input format gives an exact fit, or an error that names the argument."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lipkit as lk
from lipkit._solvers import ConvergenceError

RNG = np.random.default_rng(0)
X, Y = RNG.integers(0, 25, 60), RNG.integers(-9, 9, 60)
# name: (fitter, x_power), where the bound has the units of y / x**x_power
BOUNDED_FITTERS = {
    "lipschitz": (lk.fit_lipschitz, 1),
    "bv": (lk.fit_bv, 0),
    "2d": (lambda x, y, B, **k: lk.fit_lipschitz(np.c_[x, np.roll(x, 1)], y, B, **k), 1),
    "regional": (lambda x, y, B, **k: lk.fit_regional(x, y, [B, B], [np.mean(x)], **k), 1),
    "varying": (lambda x, y, B, **k: lk.fit_varying(x, np.ones(len(x)), y, B, **k), 1),
}
CONFIGURED_FITTERS = {
    "line": lk.fit_line,
    "monotone": lk.fit_monotone,
    "bv": partial(lk.fit_bv, B=3),
    "lipschitz": partial(lk.fit_lipschitz, B=0.5),
    "kernel": partial(lk.fit_kernel, bandwidth=2),
    "mixture": partial(lk.fit_kernel, bandwidth=2, B=0.1),
}
for_bounded_fitters = pytest.mark.parametrize(
    ("fitter", "x_power"), BOUNDED_FITTERS.values(), ids=BOUNDED_FITTERS
)
for_configured_fitters = pytest.mark.parametrize(
    "fitter", CONFIGURED_FITTERS.values(), ids=CONFIGURED_FITTERS
)


@for_configured_fitters
@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        np.float32,
        lambda v: v[:, None],
        lambda v: pd.Series(v, range(60, 0, -1), "Int64"),
    ],
)
def test_any_array_like_gives_the_same_fit(fitter, convert):
    assert_array_equal(fitter(convert(X), convert(Y)).fitted, fitter(1.0 * X, 1.0 * Y).fitted)


@for_configured_fitters
def test_row_order_is_preserved_and_inputs_are_not_modified(fitter):
    x, y, order = 1.0 * X, 1.0 * Y, RNG.permutation(60)
    x.flags.writeable = y.flags.writeable = False
    fit = fitter(x, y)
    assert_allclose(fitter(x[order], y[order]).fitted, fit.fitted[order], atol=1e-12)
    assert_allclose(fit(x), fit.fitted, atol=1e-12)


@for_configured_fitters
def test_weights_are_equivalent_to_repeated_rows(fitter):
    w = np.arange(60) % 3
    repeated = fitter(X.repeat(w), Y.repeat(w))
    assert_allclose(fitter(X, Y, weights=w).fitted, repeated(X), atol=1e-12)


@for_configured_fitters
def test_one_point_gives_a_constant(fitter):
    assert_array_equal(fitter([3], [7])([-1, 3, 99]), [7, 7, 7])
    assert np.ndim(fitter([3], [7])(2.5)) == 0


@for_bounded_fitters
def test_extreme_bounds(fitter, x_power):
    x, y = lk.sample(lk.signals.sine, 30)
    assert_allclose(fitter(x, y, 0).fitted, y.mean(), atol=1e-9)
    assert_allclose(fitter(x, y, 1e-300).fitted, y.mean(), atol=1e-9)
    for inactive_bound in (1e9, 1e300, np.inf):
        assert_allclose(fitter(x, y, inactive_bound).fitted, y, atol=1e-9)
    assert_allclose(fitter(x, np.full(30, 4.0), 1).fitted, 4)


@for_bounded_fitters
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_timestamps_and_units(fitter, x_power, scale):
    rescaled = fitter(1.7e9 + 60 * X, scale * Y, scale * 0.7 / 60**x_power).fitted
    assert_allclose(rescaled / scale, fitter(X, Y, 0.7).fitted, atol=1e-8)


@pytest.mark.parametrize("name", ["lipschitz", "bv", "2d", "regional"])
def test_responses_far_from_zero(name):
    fitter = BOUNDED_FITTERS[name][0]
    assert_allclose(fitter(X, Y + 1e9, 0.7).fitted - 1e9, fitter(X, Y, 0.7).fitted, atol=1e-6)


def test_line_on_timestamps():
    assert_allclose(lk.fit_line(1.7e9 + X, Y)(1.7e9 + X), lk.fit_line(X, Y).fitted, atol=1e-12)


def test_extensions():
    x, y, x_new = [2, 0, 1], [3, 0, 1], [-1, 0.5, 1, 1.5, 3]
    assert_allclose(lk.fit_lipschitz(x, y, 5, ends="continue")(x_new), [-1, 0.5, 1, 2, 5])
    assert_allclose(lk.fit_monotone(x, y)(x_new), [0, 0, 1, 1, 3])
    assert_allclose(lk.fit_bv(x, y, 5)(x_new), [0, 0, 1, 1, 3])
    assert_allclose(lk.fit_likelihood(x, y, 50, "poisson")(x_new), [0, 0.5, 1, 2, 3], atol=1e-9)
    assert_allclose(lk.fit_kernel(x, y, 0.01)([-1e3, 1e3]), [0, 3])
    varying = lk.fit_varying([0, 1], [1, 2], [0, 8], 9)
    assert_allclose(varying([-1, 0.25, 2], [1, 1, 1]), [0, 1, 4], atol=1e-8)


def test_curves_agree_with_interp_in_any_order():
    x, y = lk.sample(lk.signals.sine, 500)
    fit, x_new = lk.fit_lipschitz(x, y, 9), RNG.uniform(x.min(), x.max(), 2000)
    for queries in (x_new, np.sort(x_new)):
        assert_allclose(fit(queries), np.interp(queries, fit.knots, fit.values))


def test_seminorms():
    assert lk.total_variation([2, 0, 1, 1], [0, 1, 3, 3]) == 5
    assert lk.lipschitz_constant([2, 0, 1, 1], [0, 1, 3, 3]) == 3
    assert lk.lipschitz_constant([1, 1], [0, 1]) == np.inf
    assert lk.lipschitz_constant([[0, 0], [3, 4]], [0, 20]) == 5
    assert lk.lipschitz_constant([[0, 0], [3, 4]], [0, 20], norm="euclidean") == 4
    assert lk.total_variation([1], [1]) == lk.lipschitz_constant([1], [1]) == 0


def test_signals():
    queries = [0, 0.25, 0.5, 2 / np.pi]
    assert_allclose(lk.signals.step(queries), [0, 0, 1, 1])
    assert_allclose(lk.signals.vee(queries), [0, 0, 0, 2 / np.pi - 0.5])
    assert_allclose(lk.signals.damped(queries)[[0, 3]], [0, 2 / np.pi])
    assert_allclose(lk.signals.more_damped(queries)[[0, 3]], [0, (2 / np.pi) ** 1.5])
    x, y = lk.sample(lk.signals.sine, 20_000, 0.1, seed=1)
    assert_allclose((y - np.sin(np.pi * x)).std(), 0.1, rtol=0.02)
    assert_array_equal(y, lk.sample(lk.signals.sine, 20_000, 0.1, seed=1)[1])


DAYS = pd.date_range("2020-01-01", periods=2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"x": [0, np.nan]}, "^x contains NaN"),
        ({"y": [0, np.inf]}, "^y contains NaN"),
        ({"y": [0, None]}, "^y contains NaN"),
        ({"y": np.ma.array([0, 1], mask=[0, 1])}, "^y contains NaN"),
        ({"y": [0, 1, 2]}, "^y must have one value for each of the 2"),
        ({"y": ["a", "b"]}, "^y must hold numbers"),
        ({"x": [], "y": []}, "^x is empty"),
        ({"B": -1}, "^B must be zero or more"),
        ({"B": np.nan}, "^B must be zero or more"),
        ({"B": [1, 2]}, "^B must be a single"),
        ({"weights": [1, -1]}, "^weights"),
        ({"weights": [0, 0]}, "^weights"),
        ({"x": DAYS}, "^x holds dates.*Pick a unit"),
        ({"x": pd.Series(DAYS.tz_localize("UTC"))}, "^x holds dates"),
        ({"x": list(DAYS.date)}, "^x holds dates"),
    ],
)
@pytest.mark.parametrize("fitter", [lk.fit_lipschitz, lk.fit_bv, lk.fit_likelihood])
def test_invalid_input_error_names_the_argument(fitter, overrides, message):
    with pytest.raises(ValueError, match=message):
        fitter(**{"x": [0, 1], "y": [0, 1], "B": 1} | overrides)


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("bernoulli", [0, 2], "0 or 1"),
        ("exponential", [-1, 2], "zero or more"),
        ("exponential", [0, 0], "no maximum"),
        ("poisson", [0.5, 2], "whole"),
        ("gamma", [1, 2], "^family"),
    ],
)
def test_responses_outside_the_support(family, y, message):
    with pytest.raises(ValueError, match=message):
        lk.fit_likelihood([0, 1], y, 1, family)


def test_reaching_the_iteration_limit_raises(monkeypatch):
    monkeypatch.setattr("lipkit._optimize.newton.MAX_NEWTON_STEPS", 1)
    assert issubclass(ConvergenceError, RuntimeError)
    with pytest.raises(ConvergenceError, match="^Newton"):
        lk.fit_likelihood(X, Y > 0, 1, "bernoulli")


def test_nearly_collinear_regressors_are_fitted_exactly():
    Z = np.c_[np.ones(60), 2000 + np.random.default_rng(1).normal(size=60) / 10]
    expected = Z @ np.linalg.lstsq(Z, Y)[0]
    assert_allclose(lk.fit_varying(X, Z, Y, 0).fitted, expected, atol=1e-6)


def test_inputs_that_differ_only_in_their_last_digits_are_sorted():
    for n in (4, 3000):
        x = np.append(1 + RNG.permutation(n) * 2.0**-52, 0)
        assert_array_equal(lk.fit_monotone(x, x).knots, np.sort(x))


@pytest.mark.parametrize(("gap", "rise"), [(2e-323, 1), (1e-300, 1e99)])
def test_a_segment_whose_slope_overflows_gives_finite_values(gap, rise):
    x, y = [0, gap, 1], [0, rise, rise]
    for fit in (
        lk.fit_lipschitz(x, y, np.inf),
        lk.fit_lipschitz(x, y, np.inf, ends="continue"),
        lk.Curve(x, y),
    ):
        assert_allclose(fit([0, gap / 2, gap, 0.5]), [0, rise / 2, rise, rise])
        assert np.isfinite(fit([-1, 2])).all()
