"""`choose_bound` finds the best bound at any scale, with the given folds and score."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

import lipkit as lk

choose_bound = partial(lk.choose_bound, n_jobs=1)
X, Y = lk.sample(lk.signals.sine, 100)


@pytest.mark.parametrize("layout", ["clusters", "far clusters", "lognormal", "timestamps"])
@pytest.mark.parametrize("fitter", [lk.fit_lipschitz, lk.fit_bv])
def test_the_search_matches_a_fine_grid_over_every_scale(layout, fitter):
    rng = np.random.default_rng(0)
    u, cluster = rng.random(200), np.arange(200) % 2
    x = {
        "clusters": u + 1000 * cluster,
        "far clusters": u + 1e8 * cluster,
        "lognormal": np.exp(12 * u - 6),
        "timestamps": 1.7e18 + 1e15 * u,
    }[layout]
    y = np.sin(6 * u) + cluster * layout.endswith("clusters") + 0.2 * rng.normal(size=200)
    fine = choose_bound(fitter, x, y, bounds=np.geomspace(1e-18, 1e6, 160))
    choice = choose_bound(fitter, x, y)
    assert choice.errors.min() < 1.02 * fine.errors.min()
    assert choice.bounds[1] < choice.best < choice.bounds[-1]


@pytest.mark.parametrize("seed", range(6))
def test_the_search_continues_past_bounds_with_unstable_fits(seed):
    rng = np.random.default_rng(seed)
    t, z = rng.random(100), rng.normal(size=100)
    y = np.cos(5 * t) * z + 0.3 * rng.normal(size=100)
    choice = choose_bound(lk.fit_varying, t, np.c_[np.ones(100), 1e6 * z], y)
    assert 1e-6 < choice.best < 2e-5


def test_responses_that_are_constant_or_pure_noise_get_a_small_bound():
    assert choose_bound(lk.fit_lipschitz, X, np.ones(100)).best == 0
    assert choose_bound(lk.fit_lipschitz, X, Y - np.sin(np.pi * X)).best < 0.3


def test_rows_of_zero_weight_are_ignored():
    w = np.arange(100) % 4 > 0
    corrupted = choose_bound(
        lk.fit_lipschitz, np.where(w, X, 1e6), np.where(w, Y, -9999), weights=w
    )
    clean = choose_bound(lk.fit_lipschitz, X[w], Y[w])
    assert_allclose([corrupted.bounds, corrupted.errors], [clean.bounds, clean.errors])
    assert 2 < clean.best < 4.5


@pytest.mark.parametrize("seed", range(3))
def test_the_default_score_tunes_a_scale(seed):
    rng = np.random.default_rng(seed)
    x = rng.random(400)
    y = x + (0.1 + 0.4 * x) * rng.normal(size=400)
    choice = choose_bound(partial(lk.fit_mean_scale, B_mean=1), x, y)
    assert 0.25 < choice.best < 0.8
    assert lk.plots.plot_choice(choice).get_ylabel() == "held-out negative log likelihood"


def test_labels_keep_repeated_rows_in_one_fold():
    x, y, labels = X.repeat(3), Y.repeat(3), (np.arange(100) % 5).repeat(3)
    assert choose_bound(lk.fit_lipschitz, x, y).best > 30
    assert 2 < choose_bound(lk.fit_lipschitz, x, y, folds=labels).best < 4.5
    named = choose_bound(lk.fit_bv, x, y, folds=[f"site {k}" for k in labels], bounds=[1])
    assert_array_equal(named.errors, choose_bound(lk.fit_bv, x, y, folds=labels, bounds=[1]).errors)


def test_forecasts_train_on_the_past_alone():
    x, y = np.sort(X), Y[X.argsort()]
    last = choose_bound(lk.fit_lipschitz, x, y, folds=[-1] * 90 + ["last"] * 10, bounds=[3])
    assert_allclose(
        last.errors, np.mean((lk.fit_lipschitz(x[:90], y[:90], 3)(x[90:]) - y[90:]) ** 2)
    )
    assert np.isnan(last.standard_errors).all()
    pairs = list(TimeSeriesSplit(4).split(x))
    residuals = [
        lk.fit_lipschitz(x[train], y[train], 3)(x[test]) - y[test] for train, test in pairs
    ]
    rolling = choose_bound(lk.fit_lipschitz, x, y, folds=iter(pairs), bounds=[3])
    assert_allclose(rolling.errors, np.mean(np.square(residuals)))


def test_a_custom_score():
    options = {"folds": X > 0.5, "bounds": [0]}
    low, high = Y[X <= 0.5], Y[X > 0.5]
    expected = np.abs(np.append(low - high.mean(), high - low.mean())).mean()
    for score in (lambda fit, x, y: abs(fit(x) - y), lambda fit, x, y: abs(fit(x) - y).mean()):
        assert_allclose(choose_bound(lk.fit_bv, X, Y, score=score, **options).errors, expected)


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 1},
        {"folds": 2.5},
        {"folds": [0, 1]},
        {"folds": [0] * 100},
        {"folds": [-1] * 100},
        {"folds": [0, np.nan] * 50},
        {"folds": ["a", None] * 50},
        {"folds": [([0, 1], [1, 2])]},
        {"folds": [([0, 1], [100])]},
        {"score": "absolute"},
        {"score": lambda fit, x, y: [1, 2]},
    ],
)
def test_invalid_folds_and_scores_raise_errors_that_name_them(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        choose_bound(lk.fit_bv, X, Y, **options)


@pytest.mark.parametrize("fitter", [lk.fit_lipschitz, lk.fit_bv])
@pytest.mark.parametrize("scale", [1e-140, 1e-100, 1e99])
def test_the_choice_does_not_depend_on_the_units_of_y(fitter, scale):
    x, y = lk.sample(lk.signals.sine, 100)
    expected, actual = (lk.choose_bound(fitter, x, factor * y) for factor in (1, scale))
    assert_allclose(actual.bounds / scale, expected.bounds)
    assert_allclose(actual.best / scale, expected.best)
    assert_allclose(actual.standard_errors / scale**2, expected.standard_errors)


def test_responses_whose_squares_underflow_are_rejected():
    x, y = lk.sample(lk.signals.sine, 100)
    with pytest.raises(ValueError, match="^y varies by less than"):
        lk.choose_bound(lk.fit_lipschitz, x, 1e-200 * y)
