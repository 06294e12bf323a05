"""`fit_confidence_band` against Student's interval, simulated coverage, and contradicted bounds."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lipkit as lk
from benchmarks.coverage import SETTINGS, Setting, simulate_coverage
from lipkit import bands

GRID = np.linspace(-0.5, 1.5, 401)
X, Y = lk.sample(lk.signals.vee, 300, 0.5)


def evaluate_edges(band, x=GRID):
    return np.array([band.lower(x), band.upper(x)])


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: "-".join(map(str, setting)))
def test_coverage_is_not_significantly_below_the_level(setting):
    covered_count = round(150 * simulate_coverage(setting, 150, seed=0).covered_fraction)
    assert stats.binom.cdf(covered_count, 150, setting.level) > 0.002


def test_mean_half_width_on_the_widest_signal():
    assert simulate_coverage(Setting("flat"), 100, seed=0).mean_half_width <= 0.22


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_zero_bound_on_symmetric_data_gives_students_interval(level):
    y = np.array([1.0, 9, 4, 6, 3, 7])
    expected = stats.t.interval(level, 5, y.mean(), stats.sem(y))
    band = lk.fit_confidence_band(range(6), y, 0, level=level)
    assert_allclose(evaluate_edges(band, [-99, 2.5]).T, [expected] * 2, rtol=1e-6)


@pytest.mark.parametrize("correlation", [0.0, 0.7, 0.99])
def test_critical_value_bounds_the_simulated_maximum(correlation):
    covariance = correlation ** np.abs(np.subtract.outer(range(20), range(20)))
    z = np.random.default_rng(0).multivariate_normal(np.zeros(20), covariance, 40_000)
    q = bands._compute_critical_value(np.full(19, correlation), 0.05)
    assert 0.025 < np.mean(np.abs(z).max(axis=1) > q) < 0.054


@pytest.mark.parametrize("B", [0, 1e-9, 1, 1e9])
@pytest.mark.parametrize("x", [X, X.round(1), np.zeros(300)], ids=["distinct", "tied", "one value"])
def test_noiseless_signals_at_the_bound_are_covered(x, B):
    for signal in (lambda u: B * u + 3, lambda u: -B * np.abs(u - 0.4)):
        lower, upper = evaluate_edges(lk.fit_confidence_band(x, signal(x), B))
        tolerance = 1e-14 * (B + 3)
        assert (lower <= signal(GRID) + tolerance).all() and (
            signal(GRID) <= upper + tolerance
        ).all()


def test_edges_are_lipschitz_and_widen_beyond_the_data():
    band = lk.fit_confidence_band(X, Y, 2)
    assert max(lk.lipschitz_constant(GRID, edge) for edge in evaluate_edges(band)) <= 2 + 1e-9
    assert_allclose(np.diff(evaluate_edges(band, [2, 3])).ravel(), [-2, 2])
    assert_allclose(band(GRID), evaluate_edges(band).mean(axis=0))
    assert np.ndim(band.lower(0.5)) == 0


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_band_does_not_depend_on_units_or_on_the_order_of_ties(scale):
    x, order = X.round(1), Y.argsort()
    band = lk.fit_confidence_band(1.7e9 + 1000 * x[order], scale * (Y[order] + 50), scale / 1000)
    expected = evaluate_edges(lk.fit_confidence_band(x, Y, 1))
    assert_allclose(evaluate_edges(band, 1.7e9 + 1000 * GRID) / scale - 50, expected, atol=1e-6)


def test_band_is_narrower_where_the_noise_is_smaller():
    y = (0.05 + X) * np.random.default_rng(0).normal(size=300)
    quiet_width, noisy_width = np.diff(
        evaluate_edges(lk.fit_confidence_band(X, y, 1), [0.15, 0.85]), axis=0
    )[0]
    assert quiet_width < 0.7 * noisy_width


@pytest.mark.parametrize(
    ("signal", "B"),
    [
        (lambda x: 3 * x, 1),
        (lambda x: -x, 0),
        (lambda x: np.sin(12 * x), 0.5),
        (lambda x: 2 * lk.signals.step(x), 2),
    ],
)
def test_a_contradicted_bound_is_reported_with_its_location(signal, B):
    with pytest.raises(ValueError, match=f"^The data contradict B={B}: between x=.* at least"):
        lk.fit_confidence_band(*lk.sample(signal, 400, 0.5), B)


def test_a_cross_validated_bound_can_be_below_the_true_slope():
    x, y = lk.sample(lambda x: np.maximum(0.5 - 8 * np.abs(x - 0.5), 0), 400, 0.5)
    assert lk.choose_bound(lk.fit_lipschitz, x, y, n_jobs=1).best < 0.75 * 8


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"B": np.inf}, "^B must be finite"),
        ({"B": -1}, "^B must be zero or more"),
        ({"level": 95}, "^level must be between 0 and 1"),
        ({"x": [1], "y": [1]}, "^x must have at least 2 rows"),
        ({"x": [[0, 1], [1, 0]]}, "^x must be one-dimensional"),
        ({"y": [0, np.nan]}, "^y contains NaN"),
    ],
)
def test_invalid_input_error_names_the_argument(overrides, message):
    with pytest.raises(ValueError, match=message):
        lk.fit_confidence_band(**{"x": [0, 1], "y": [0, 1], "B": 1} | overrides)


def test_plot_fit_shades_the_band():
    band = lk.fit_confidence_band(X, Y, 1, level=0.9)
    ax = lk.plots.plot_fit(X, Y, band)
    plt.close("all")
    (region,) = ax.collections
    x, y = region.get_paths()[0].vertices.T
    assert region.get_label() == "90% band"
    assert np.isclose(y, evaluate_edges(band, x)).any(axis=0).all() and np.ptp(y) > 0.4
