"""Data frames are matched by column name, and refused if their rows or their units are unclear."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import lipkit as lk
from lipkit.estimators import BVRegressor, LipschitzRegressor

X, Y = lk.sample(lambda x: x[:, 0], 40, dim=2)
FRAME = pd.DataFrame(X, columns=["a", "b"])
DAYS = pd.date_range("2020-01-01", periods=40)
ORDER_MESSAGE = "same row labels in different orders"


@pytest.mark.parametrize(
    "make_predictor",
    [
        lk.fit_line,
        lk.fit_monotone,
        partial(lk.fit_bv, B=1),
        partial(lk.fit_lipschitz, B=2),
        partial(lk.fit_regional, B=[1, 2], breaks=[0.5]),
        partial(lk.fit_likelihood, B=2),
        partial(lk.fit_kernel, bandwidth=0.2),
        lambda x, y: lk.fit_lipschitz(x, y, 2).upper,
        lambda x, y: lk.fit_mean_scale(x, y, 2, 1).scale,
        lambda x, y: lk.fit_confidence_band(x, y, 2).lower,
        lambda Z, y: partial(lk.fit_varying(np.arange(40), Z, y, 2), 3),
        lambda t, y: partial(lk.fit_varying(t, np.ones(40), y, 2), Z=1),
        lambda t, y: lambda u: lk.fit_varying(t, X, y, 2).coefficients_at(u),
    ],
)
def test_a_single_column_is_matched_by_name(make_predictor):
    predict = make_predictor(FRAME[["a"]], Y)
    assert_array_equal(predict(FRAME[["b", "a"]]), predict(X[:, 0]))
    assert_array_equal(predict(FRAME["a"]), predict(X[:, 0]))
    with pytest.raises(ValueError, match=r"must have the columns \['a'\]"):
        predict(FRAME[["b"]])


@pytest.mark.parametrize("estimator", [LipschitzRegressor(), BVRegressor()], ids=repr)
@pytest.mark.parametrize(
    "inputs",
    [
        pd.DataFrame({"day": DAYS}),
        pd.DataFrame({"day": DAYS.tz_localize("UTC")}),
        pd.DataFrame({"a": X[:, 0], "day": DAYS}),
        pd.DataFrame({"wait": DAYS - DAYS[0]}),
        DAYS.to_numpy()[:, None],
    ],
)
def test_adapters_reject_dates(estimator, inputs):
    with pytest.raises(ValueError, match="^X holds dates"):
        estimator.fit(inputs, Y)
    estimator.fit(X[:, : inputs.shape[1]], Y)
    with pytest.raises(ValueError, match="^X holds dates"):
        estimator.predict(inputs)
    with pytest.raises(ValueError, match="^y holds dates"):
        estimator.fit(X, DAYS - DAYS[0])


def test_reordered_rows_are_rejected_wherever_they_are_paired():
    t, y, reordered = FRAME["a"], pd.Series(Y), FRAME[::-1]
    calls = [
        lambda: lk.choose_bound(lk.fit_varying, t, reordered, y, bounds=[1]),
        lambda: lk.fit_varying(t, FRAME, y, 1)(t, reordered),
        lambda: lk.fit_bv(t, y.set_axis(range(100, 140)), 1, weights=reordered["b"]),
        lambda: lk.Curve(t, y[::-1]),
        lambda: lk.plots.plot_fit(t, y[::-1]),
        lambda: lk.fit_confidence_band(t, y[::-1], 1),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=ORDER_MESSAGE):
            call()
