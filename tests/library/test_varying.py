"""Varying coefficients with realistic regressors and weights."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lipkit as lk
from tests.library import rational_oracles


def test_gaussian_local_weights_with_several_regressors():
    t, y = lk.sample(lk.signals.sine, 9, 0.3, 16)
    Z, w = np.c_[np.ones(9), np.cos(40 * t).round(2)], np.exp(-(((t - 0.5) / 0.07) ** 2))
    expected = rational_oracles.solve_varying(t, Z, y, 0.5, w)
    assert_allclose(lk.fit_varying(t, Z, y, 0.5, weights=w).fitted, expected, atol=1e-7)


@pytest.mark.parametrize("seed", [31, 136, 151])
def test_varying_coefficients_under_a_narrow_window_do_not_depend_on_the_direction_of_time(seed):
    t, y = lk.sample(lk.signals.sine, 60, 0.3, seed)
    Z = np.c_[np.ones(60), np.random.default_rng(seed).normal(size=(60, 2))]
    w = np.exp(-(((t - 0.5) / 0.02) ** 2))  # down to 1e-270
    forwards, backwards = (lk.fit_varying(sign * t, Z, y, 4, weights=w) for sign in (1, -1))
    assert_allclose(forwards.fitted, backwards.fitted, atol=1e-6)


@pytest.mark.parametrize(
    ("column", "powers", "B"),
    [
        ([0.16, 1.42, -0.18, -0.67, 1.76, 0.16], [0, -20, -20, -40, -40, 0], 0.1),
        ([1, 1, 1, 0, 1, 0], [-40, -40, -40, -40, -40, 0], 3),
    ],
    ids=["conflicting high-weight rows", "a column that only low-weight rows use"],
)
def test_low_weight_rows_determine_the_remaining_coefficients(column, powers, B):
    t = np.array([0.107, 0.383, 0.484, 0.647, 0.85, 0.876])
    y = np.array([0.04, 1.39, 1.12, 1.2, 1.04, 0.27])
    Z, w = np.c_[np.ones(6), column], 10.0 ** np.array(powers)
    expected = rational_oracles.solve_varying(t, Z, y, B, w)
    assert_allclose(lk.fit_varying(t, Z, y, B, weights=w).fitted, expected, atol=1e-7)


@pytest.mark.parametrize("B", [0.01, 1, 30])
@pytest.mark.parametrize("seed", range(3))
def test_varying_coefficients_with_an_offset_or_a_calendar_year(seed, B):
    t, y = lk.sample(lk.signals.sine, 200, 0.3, seed)
    Z = np.c_[np.ones(200), np.cos(40 * t)]
    shifted = lk.fit_varying(t, Z, y + 1e7, B).fitted - 1e7
    assert_allclose(shifted, lk.fit_varying(t, Z, y, B).fitted, atol=1e-6)

    t, y = t[:7].round(2), y[:7]
    Z = np.c_[np.ones(7), 2020 + 4 * t]
    expected = rational_oracles.solve_varying(t, Z, y, B / 1000, np.ones(7))
    assert_allclose(lk.fit_varying(t, Z, y, B / 1000).fitted, expected, atol=1e-6)


def test_varying_coefficients_with_redundant_columns():
    t, y = lk.sample(lk.signals.sine, 100, 0.3)
    group = np.arange(100) % 2
    fit = lk.fit_varying(t, np.c_[np.ones(100), group, 1 - group, 0 * t], y, 0)
    assert_allclose(fit.fitted, np.bincount(group, y)[group] / 50, atol=1e-8)
    assert np.abs(fit.coefficients).max() < 1


@pytest.mark.parametrize("n", [20_000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_varying_memory_scales_with_the_distinct_times(n):
    rng = np.random.default_rng(0)
    t, Z = rng.integers(0, n // 1000, n), rng.normal(size=(n, 50))
    lk.fit_varying(t[:9], Z[:9, :2], Z[:9, 0], 1)
    tracemalloc.start()
    fit = lk.fit_varying(t, Z, Z[:, 0] * t, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * Z.nbytes
    assert_allclose(fit.coefficients[:, 0], t, atol=1e-5)


def test_an_intercept_with_every_dummy_in_many_rows():
    rng = np.random.default_rng(0)
    t, group = rng.integers(0, 200, 100_000), rng.integers(0, 3, 100_000)
    y, cell = group + rng.normal(size=100_000), 3 * t + group
    fit = lk.fit_varying(t, np.c_[np.ones(100_000), np.eye(3)[group]], y, np.inf)
    assert_allclose(fit.fitted, (np.bincount(cell, y) / np.bincount(cell))[cell], atol=1e-7)
    assert np.abs(fit.coefficients).max() < 3


@pytest.mark.parametrize("B", [1, np.inf])
def test_an_intercept_with_every_dummy_under_discounted_weights(B):
    rng = np.random.default_rng(0)
    t = np.arange(200) / 12
    Z, w = np.c_[np.ones(200), np.eye(12)[np.arange(200) % 12]], np.exp(1.5 * (t - t.max()))
    y = 320 + t + 3 * np.sin(2 * np.pi * t) + rng.normal(size=200)
    fit, mirrored = (lk.fit_varying(sign * t, Z[:, ::sign], y, B, weights=w) for sign in (1, -1))
    assert_allclose(fit.fitted, y if np.isinf(B) else mirrored.fitted, atol=1e-6)
    assert_allclose(fit.coefficients, mirrored.coefficients[:, ::-1], atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_tie_break_holds_with_a_calendar_year(seed):
    rng = np.random.default_rng(seed)
    t = rng.integers(0, 30, 150) / 30
    Z, y = np.c_[np.ones(150), 2000 + 20 * t, rng.normal(size=150)], rng.normal(size=150)
    fit, mirrored = (
        lk.fit_varying(sign * t, Z[:, ::sign], y, 3, weights=np.exp(10 * t)) for sign in (1, -1)
    )
    size = np.abs(fit.coefficients).max()
    assert_allclose(fit.coefficients, mirrored.coefficients[:, ::-1], atol=1e-3 * size)


def test_rows_with_small_regressors_are_not_shrunk():
    assert_allclose(
        lk.fit_varying([0, 1, 2], [1e5, 1, 1], [0, 1, 2], 1).fitted, [0, 1, 2], atol=1e-7
    )
    t = np.arange(150)
    z, b = np.exp(t / 12), 2 + np.sin(t / 20)
    assert_allclose(lk.fit_varying(t, z, z * b, 1).coefficients[:, 0], b, atol=1e-7)


def test_tied_rows_that_are_nearly_collinear_are_not_shrunk():
    Z, y = [[1, 0.5], [1, 0.5001], [1, -1], [1, 2]], [0, 1, 0, 1]
    assert_allclose(lk.fit_varying([0, 0, 1, 1], Z, y, np.inf).fitted, y, atol=1e-6)


@pytest.mark.parametrize("B", [0.01, 0.3, 5])
def test_as_many_columns_as_rows(B):
    for rng in map(np.random.default_rng, range(20)):
        t, Z, y = rng.random(3), rng.normal(size=(3, 3)), rng.normal(size=3)
        assert_allclose(lk.fit_varying(t, Z, y, B).fitted, y, atol=1e-6)
