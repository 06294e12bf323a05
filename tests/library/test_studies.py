"""Rate studies, cross-validation and the scikit-learn adapters."""

import time
from functools import partial
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import lipkit as lk
from lipkit._utils.parallel import AdaptiveExecutor
from lipkit.estimators import BVRegressor, LipschitzRegressor

FITTERS = {
    "line": lk.fit_line,
    "monotone": lk.fit_monotone,
    "bv": partial(lk.fit_bv, B=1),
    "lipschitz": partial(lk.fit_lipschitz, B=1, ends="continue"),
}
# Exercise 11's expected MSE x 1000, from an independent simulation with errors of at most 2.5%.
EXPECTED_MSE = {
    ("line", "sample"): [19.7, 10.2, 5.16, 2.61, 1.25, 0.618, 0.312],
    ("line", "population"): [21.2, 10.5, 5.21, 2.63, 1.26, 0.619, 0.312],
    ("monotone", "sample"): [49.9, 31.4, 19.2, 11.8, 7.11, 4.31, 2.67],
    ("monotone", "population"): [55.7, 34.5, 20.7, 12.6, 7.54, 4.51, 2.79],
    ("bv", "sample"): [36.5, 22.7, 14.2, 8.73, 5.30, 3.29, 2.07],
    ("bv", "population"): [39.4, 23.5, 14.6, 8.87, 5.35, 3.31, 2.08],
    ("lipschitz", "sample"): [21.9, 12.7, 7.31, 3.95, 2.07, 1.11, 0.598],
    ("lipschitz", "population"): [24.4, 13.3, 7.55, 4.04, 2.08, 1.12, 0.601],
}


def test_rate_study_reproduces_the_table():
    study = lk.rate_study(FITTERS, lk.signals.line, sigma=0.5, seed=0, replications=500, n_jobs=1)
    for key, expected in EXPECTED_MSE.items():
        error = study.standard_error(*key) * np.sqrt(1 + 500 / 2000)
        assert (np.abs(study.mse(*key) - np.array(expected) / 1000) < 4 * error).all(), key
    assert_allclose([study.rate(k).beta for k in FITTERS], [0.507, 0.361, 0.357, 0.439], atol=0.03)
    assert len(lk.plots.plot_rates(study).get_legend().get_texts()) == 4


def test_samples_are_nested_and_safe_from_a_fitter_that_sorts():
    received_inputs = []

    def fit_mutating_inputs(x, y):
        received_inputs.append(x.copy())
        x.sort()
        return lambda x_new: 0 * x_new

    study = lk.rate_study({"f": fit_mutating_inputs}, lk.signals.line, sizes=[5, 9], replications=1)
    assert_array_equal(received_inputs[0], received_inputs[1][:5])
    assert_allclose(study.mse("f", "sample"), [np.mean(x**2) for x in received_inputs])
    assert_allclose(study.mse("f"), 1 / 3, atol=1e-7)


def test_power_law_is_least_squares_on_the_errors_not_their_logs():
    n, rmse = np.array([10, 40, 160, 640]), np.array([1, 0.7, 0.2, 0.15])
    law = lk.power_law(n, rmse)
    assert_allclose((rmse - law(n)) * law(n) @ np.c_[n**0, np.log(n)], 0, atol=1e-5)
    assert_allclose(lk.power_law(n, 3e-9 * n**-0.4), [3e-9, 0.4])


def run_parallel_jobs(**options):
    """Return the errors from `rate_study` and `choose_bound`, both called with `options`."""
    x, y = lk.sample(lk.signals.sine, 60)
    study = lk.rate_study(FITTERS, lk.signals.line, sizes=[9, 20], replications=6, **options)
    choice = lk.choose_bound(lk.fit_lipschitz, x, y, bounds=[1, 3, 9], **options)
    return np.append(study.errors["bv"]["population"], choice.errors)


def test_results_do_not_depend_on_the_workers():
    assert_array_equal(run_parallel_jobs(n_jobs=2), run_parallel_jobs(n_jobs=1))


def test_a_dask_cluster_gives_the_same_results():
    from distributed import Client, LocalCluster

    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            remote = run_parallel_jobs()
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0
    assert_array_equal(remote, run_parallel_jobs())


@pytest.mark.parametrize(
    ("fitter", "true_bound", "x_power"), [(lk.fit_lipschitz, np.pi, 1), (lk.fit_bv, 2, 0)]
)
def test_choose_bound_finds_the_scale_in_any_units(fitter, true_bound, x_power):
    x, y = lk.sample(lk.signals.sine, 300)
    choice = lk.choose_bound(fitter, x, y)
    assert true_bound / 1.6 < choice.best < true_bound * 1.6
    rescaled = lk.choose_bound(lambda x, y, K: fitter(x, y, K), 1e7 * x[::-1], 1e-6 * y[::-1])
    assert_allclose(rescaled.best, choice.best * 1e-6 / 1e7**x_power, rtol=0.4)
    assert lk.plots.plot_choice(choice).get_xscale() == "log"


def test_choose_bound_with_rates_and_with_regressors():
    rng = np.random.default_rng(0)
    t, Z = rng.random(600), rng.normal(size=(600, 2))
    durations = rng.exponential(1 / (5 + 40 * t))
    fit_exponential = partial(lk.fit_likelihood, family="exponential")
    assert 15 < lk.choose_bound(fit_exponential, t, durations).best < 120
    y = 3 * t * Z[:, 0] + Z[:, 1] + 0.3 * rng.normal(size=600)
    assert lk.choose_bound(lk.fit_varying, t, Z, y, bounds=[0, 0.3, 3, 30, 300]).best == 3


@pytest.mark.parametrize("estimator", [LipschitzRegressor(), BVRegressor()], ids=repr)
def test_scikit_learn_adapters(estimator):
    check_estimator(estimator, on_skip=None)
    x, y = lk.sample(lk.signals.sine, 200)
    search = GridSearchCV(estimator, {"B": [0.1, 3, 300]}).fit(x[:, None], y)
    assert search.best_params_ == {"B": 3}


def test_a_progress_bar_in_a_notebook_is_cleared(monkeypatch, capsys):
    bundles = []
    handle = SimpleNamespace(update=lambda bundle, raw: bundles.append(bundle))
    monkeypatch.setattr("IPython.get_ipython", lambda: SimpleNamespace(kernel=None))
    monkeypatch.setattr("IPython.display.display", lambda bundle, raw, display_id: handle)
    AdaptiveExecutor(n_jobs=1, progress=True).run_tasks(time.sleep, [0.6, 0])
    assert "/2" in bundles[0]["text/plain"] and bundles[-1] == {}
    assert capsys.readouterr() == ("", "")
