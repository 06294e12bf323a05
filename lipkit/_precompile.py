"""Compilation of every solver ahead of its first use."""

import numpy as np

from .bands import fit_confidence_band
from .likelihood import fit_likelihood
from .rates import power_law
from .regression import fit_bv, fit_lipschitz, fit_monotone
from .selection import choose_bound
from .smoothing import fit_kernel
from .varying import fit_varying


def warm_up() -> None:
    """Load every solver, compiling those that are missing from numba's disk cache.

    Examples
    --------
    >>> lk.warm_up()
    """
    x = np.random.default_rng(0).random((40, 2))
    t, y = x.T
    for inputs in (t, x):
        fit_lipschitz(inputs, y, 0.1).lower(inputs)
        fit_likelihood(inputs, y > 0.5, 1, "bernoulli")
        fit_kernel(inputs, y, 1)(inputs)
    fit_monotone(t, y)
    fit_confidence_band(t, y, 1)
    fit_varying(t, x, y, 1)
    choose_bound(fit_bv, t, y, bounds=[1], n_jobs=1)
    power_law([1, 2], [2, 1])
