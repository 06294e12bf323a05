"""One seeded call for each estimator and option. This module uses only public names."""

import numpy as np

import lipkit as lk


def compute_fits():
    """Return each fit's values on the data and on new inputs, by the name of the case."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=80).round(2)  # unsorted, with ties
    X, Z = rng.uniform(size=(80, 2)), rng.normal(size=(80, 2))
    y = np.sin(5 * x) + rng.normal(scale=0.3, size=80)
    weights, counts = rng.uniform(size=80), rng.poisson(2 + x)
    x_new, X_new = np.linspace(-0.2, 1.2, 15), rng.uniform(-0.2, 1.2, size=(15, 2))
    mean_scale = lk.fit_mean_scale(x, y, 3, 0.5)
    curves = {
        "line": lk.fit_line(x, y),
        "monotone": lk.fit_monotone(x, y),
        "bv": lk.fit_bv(x, y, 2, weights=weights),
        "lipschitz": lk.fit_lipschitz(x, y, 3),
        "lipschitz_continued": lk.fit_lipschitz(x, y, 3, weights=weights, ends="continue"),
        "regional": lk.fit_regional(x, y, [1, 4], [0.5]),
        "gaussian": lk.fit_likelihood(x, y, 3, "gaussian"),
        "poisson": lk.fit_likelihood(x, counts, 3, "poisson"),
        "bernoulli": lk.fit_likelihood(x, y > 0, 3, "bernoulli", limits=(0.01, 0.99)),
        "exponential": lk.fit_likelihood(x, np.exp(y), 3, "exponential"),
        "mean": mean_scale.mean,
        "scale": mean_scale.scale,
        "kernel": lk.fit_kernel(x, y, 0.1),
        "kernel_mixture": lk.fit_kernel(x, y, 0.1, B=2),
    }
    surfaces = {
        "plane_max_norm": lk.fit_lipschitz(X, y, 2),
        "plane_euclidean": lk.fit_lipschitz(X, y, 2, norm="euclidean"),
        "plane_poisson": lk.fit_likelihood(X, counts, 2, "poisson"),
        "plane_kernel": lk.fit_kernel(X, y, 0.2),
    }
    return {
        **{name: np.r_[fit.fitted, fit(x_new)] for name, fit in curves.items()},
        **{name: np.r_[fit.fitted, fit(X_new)] for name, fit in surfaces.items()},
        "varying": lk.fit_varying(x, Z, y, 1).fitted,
        "chosen_bound": np.array([lk.choose_bound(lk.fit_lipschitz, x, y, seed=0).best]),
    }
