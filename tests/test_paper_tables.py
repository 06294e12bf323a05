"""Tests of the sampling distributions of all forty cells in the paper's Tables 1 and 2."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import betabinom

import lipkit as lk

# The design is from Bertsimas, Gamarnik and Tsitsiklis (1999), section 5. The quantiles are not:
# they come from an independent simulation of it, made before lipkit, with 20,000 draws per setting.
# Columns: sigma, method, its B or bandwidth, three quantiles of d_inf, and three quantiles of d_2.
REFERENCE_TABLE = """
0.5   lipschitz 1    0.187972 0.354704 0.734093   0.076838 0.137445 0.226279
0.5   lipschitz 2    0.324249 0.487994 0.823705   0.132793 0.188403 0.265208
0.5   kernel    0.3  0.180535 0.350746 0.690470   0.081647 0.148041 0.234163
0.5   kernel    0.1  0.430775 0.651989 1.055471   0.181929 0.250759 0.331641
0.1   lipschitz 1    0.086409 0.131259 0.236245   0.034128 0.045924 0.061711
0.1   lipschitz 2    0.136504 0.184888 0.269431   0.060064 0.071582 0.085403
0.1   kernel    0.3  0.091107 0.169718 0.258734   0.027987 0.044104 0.063642
0.1   kernel    0.1  0.087271 0.132834 0.222017   0.036508 0.050663 0.067124
0.05  lipschitz 1    0.058242 0.084552 0.137667   0.022988 0.029174 0.036747
0.05  lipschitz 2    0.086139 0.115973 0.166378   0.037528 0.044654 0.052130
0.05  kernel    0.3  0.118319 0.158652 0.203367   0.027390 0.036393 0.046406
0.05  kernel    0.1  0.044702 0.070424 0.130024   0.018655 0.025761 0.034041
0.01  lipschitz 1    0.017037 0.024341 0.037920   0.006762 0.008388 0.010106
0.01  lipschitz 2    0.019467 0.026995 0.041006   0.008204 0.009955 0.011870
0.01  kernel    0.3  0.141970 0.149988 0.158861   0.031641 0.033614 0.035604
0.01  kernel    0.1  0.029136 0.042116 0.056465   0.006044 0.007783 0.009692
0.001 lipschitz 1    0.001880 0.002644 0.003988   0.000783 0.000955 0.001136
0.001 lipschitz 2    0.001945 0.002708 0.004037   0.000825 0.000997 0.001181
0.001 kernel    0.3  0.147268 0.148047 0.148962   0.033297 0.033495 0.033692
0.001 kernel    0.1  0.037632 0.038920 0.040377   0.005793 0.005994 0.006199
"""
QUANTILE_LEVELS = np.array([0.005, 0.5, 0.995])
REFERENCE_DRAW_COUNT = 20_000
DRAW_COUNT = 2_000
X = np.linspace(0, 2 * np.pi, 100)
TABLE_CELLS = [
    (float(sigma), method, float(parameter), metric, np.array(quantiles, float))
    for sigma, method, parameter, *values in map(str.split, REFERENCE_TABLE.strip().splitlines())
    for metric, quantiles in (("d_inf", values[:3]), ("d_2", values[3:]))
]


@cache
def simulate_errors(sigma, method, parameter):
    """Return the errors of DRAW_COUNT fits, by metric. `parameter` is B or the bandwidth."""
    samples = np.sin(X) + sigma * np.random.default_rng(0).standard_normal((DRAW_COUNT, len(X)))
    if method == "lipschitz":
        fits = np.array([lk.fit_lipschitz(X, y, parameter).fitted for y in samples])
    else:  # a kernel fit is linear in y, so the fits to the unit vectors determine all others
        fits = samples @ [lk.fit_kernel(X, unit, parameter).fitted for unit in np.eye(len(X))]
    errors = np.abs(fits - np.sin(X))
    return {"d_inf": errors.max(axis=1), "d_2": np.sqrt((errors**2).mean(axis=1))}


@pytest.mark.parametrize(("sigma", "method", "parameter", "metric", "quantiles"), TABLE_CELLS)
def test_quantiles_agree_within_monte_carlo_error(sigma, method, parameter, metric, quantiles):
    errors = simulate_errors(sigma, method, parameter)[metric]
    counts_below = (errors[:, None] < quantiles).sum(axis=0)
    # The count below an order statistic of another sample is beta-binomial, which accounts for the
    # error in both simulations. Correct code fails one of the 120 comparisons on about 1% of seeds.
    for count, rank in zip(counts_below, QUANTILE_LEVELS * REFERENCE_DRAW_COUNT):
        pmf = betabinom.pmf(
            np.arange(DRAW_COUNT + 1), DRAW_COUNT, rank, REFERENCE_DRAW_COUNT + 1 - rank
        )
        assert min(pmf[: count + 1].sum(), pmf[count:].sum()) > 5e-5, counts_below
