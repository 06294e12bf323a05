"""Maximum likelihood for parameters that are Lipschitz functions of x."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._optimize import newton
from ._optimize.feasible_set import LipschitzSet
from ._typing import FloatArray
from ._utils import validation
from ._utils.aggregation import aggregate_ties
from ._utils.validation import Norm
from .curves import LipschitzFit

EPSILON = 1e-150  # keeps 0 / 0 and 0 log 0 at zero
NOISE_WINDOW = 20  # consecutive rows in each local noise estimate, for the default floor


class _Family(NamedTuple):
    """A negative log likelihood and its two derivatives, in the parameter f and the response y."""

    loss: Callable[[FloatArray, FloatArray], FloatArray]
    derivatives: Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]
    limits: tuple[float, float]  # of f
    is_in_support: Callable[[FloatArray], bool | np.bool_]
    support_description: str  # of y, for error messages


def _compute_xlogy(weight: FloatArray | float, f: FloatArray) -> FloatArray:
    with np.errstate(divide="ignore"):
        return weight * np.log(np.where(weight == 0, 1.0, f))


def _compute_bernoulli_derivatives(f: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    p, q = f + EPSILON, 1 - f + EPSILON
    success, failure = y / p, (1 - y) / q
    return failure - success, failure / q + success / p


def _compute_poisson_derivatives(f: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    inverse = 1 / (f + EPSILON)
    ratio = y * inverse
    # A count of zero has no curvature. A lower bound changes the iterates, but not the optimum.
    return 1 - ratio, np.maximum(ratio * inverse, 1e-4 / f.max())


FAMILIES = {
    "gaussian": _Family(
        loss=lambda f, y: (f - y) ** 2 / 2,
        derivatives=lambda f, y: (f - y, np.ones_like(f)),
        limits=(-np.inf, np.inf),
        is_in_support=lambda y: True,
        support_description="real",
    ),
    "bernoulli": _Family(
        loss=lambda f, y: -_compute_xlogy(y, f) - _compute_xlogy(1 - y, 1 - f),
        derivatives=_compute_bernoulli_derivatives,
        limits=(0.0, 1.0),
        is_in_support=lambda y: ((y == 0) | (y == 1)).all(),
        support_description="0 or 1",
    ),
    "exponential": _Family(
        loss=lambda f, y: f * y - _compute_xlogy(1.0, f),
        derivatives=lambda f, y: (y - 1 / f, 1 / f**2),
        limits=(0.0, np.inf),
        is_in_support=lambda y: y.min() >= 0,
        support_description="zero or more",
    ),
    "poisson": _Family(
        loss=lambda f, y: f - _compute_xlogy(y, f),
        derivatives=_compute_poisson_derivatives,
        limits=(0.0, np.inf),
        is_in_support=lambda y: y.min() >= 0 and (y == y.round()).all(),
        support_description="whole numbers, zero or more,",
    ),
}


def fit_likelihood(
    x: ArrayLike,
    y: ArrayLike,
    B: float,
    family: Literal["gaussian", "bernoulli", "exponential", "poisson"] = "gaussian",
    *,
    weights: ArrayLike | None = None,
    norm: Norm = "max",
    limits: tuple[float, float] | None = None,
) -> LipschitzFit:
    """Fit a B-Lipschitz mean, probability or rate by maximum likelihood.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, d)
        Inputs, in any order and with any ties.
    y : array_like of shape (n,)
        Responses: any numbers, zeros and ones, waiting times or counts, as `family` requires.
    B : float
        The maximum change in the parameter per unit of x.
    family : {"gaussian", "bernoulli", "exponential", "poisson"}, default "gaussian"
        The parameter is the mean of y, except for "exponential", where it is the rate 1 / mean.
    weights : array_like of shape (n,), optional
        Nonnegative weights.
    norm : {"max", "euclidean"}, default "max"
        The distance between inputs in several dimensions.
    limits : (float, float), optional
        The minimum and maximum values allowed; either may be infinite. They are constraints of the
        fit, which is not the same as clipping it. (0.01, 0.99) keeps held-out log loss finite.

    Returns
    -------
    LipschitzCurve or Surface
        The parameter as a function of x, with `fitted` of shape (n,) and `family`. It never leaves
        the range of the fitted values.

    Examples
    --------
    >>> x, y = [0, 1, 2, 3], [0, 0, 1, 1]
    >>> lk.fit_likelihood(x, y, 0.5, "bernoulli").fitted.round(6)
    array([0.  , 0.25, 0.75, 1.  ])
    >>> lk.fit_likelihood(x, y, 0.5, "bernoulli", limits=(0.1, 0.9)).fitted.round(6)
    array([0.1 , 0.25, 0.75, 0.9 ])
    """
    model = FAMILIES[validation.check_option("family", family, *FAMILIES)]
    data, B = aggregate_ties(x, y, weights), validation.check_nonnegative("B", B)
    n = len(data.x)
    has_weight = validation.check_weights(weights, n) > 0
    if not model.is_in_support(validation.check_vector("y", y, n)[has_weight]):
        raise ValueError(f"y must be {model.support_description} for the {family} family")
    feasible_set = LipschitzSet(data, B, norm, *_resolve_limits(limits, family))
    if family == "gaussian":
        fit = feasible_set.build_fit(feasible_set.project_values(data.y, data.w))
    else:
        fit = feasible_set.build_fit(_maximise_likelihood(feasible_set, family))
    fit.family = family
    return fit


def _resolve_limits(limits: tuple[float, float] | None, family: str) -> tuple[float, float]:
    """Validate `limits`, and return their intersection with the limits of `family`."""
    minimum, maximum = FAMILIES[family].limits
    if limits is None:
        return minimum, maximum
    pair = validation.check_array("limits", limits, max_abs=np.inf)
    if pair.shape != (2,) or not pair[0] < pair[1]:
        raise ValueError(f"limits must be a pair (lo, hi) with lo < hi, not {limits!r}")
    if pair[0] >= maximum or pair[1] <= minimum:
        raise ValueError(f"limits must overlap ({minimum:g}, {maximum:g}) for the {family} family")
    return max(float(pair[0]), minimum), min(float(pair[1]), maximum)


def _maximise_likelihood(feasible_set: LipschitzSet, family: str) -> FloatArray:
    """Return the parameter values (m,) in `feasible_set` of maximum likelihood under `family`."""
    y, w = feasible_set.data.y, feasible_set.data.w
    # With no bound each point fits its own mean. Otherwise begin with the best constant.
    unbounded = np.inf == feasible_set.B or not np.ptp(y)
    initial = y if unbounded else np.full(len(y), np.average(y, weights=w))
    if family == "exponential":
        with np.errstate(divide="ignore"):
            initial = 1 / initial
    initial = initial.clip(feasible_set.lower, feasible_set.upper)
    if np.isinf(initial).any():
        location = "at some x, with B infinite" if y.any() else "everywhere"
        raise ValueError(f"y is zero {location}, so the likelihood has no maximum; pass limits")
    if unbounded or feasible_set.B == 0:
        return initial

    # The poles are the values at which a logarithm in each point's loss is infinite.
    lower_poles = np.where((y > 0) | (family == "exponential"), 0.0, -np.inf)
    upper_poles = np.where((y < 1) & (family == "bernoulli"), 1.0, np.inf)
    if family != "exponential":  # extreme weights can put the mean on a pole
        initial = initial.clip(1e-3 * y.max(), 0.999 if family == "bernoulli" else np.inf)
    derivatives, poles = FAMILIES[family].derivatives, (lower_poles, upper_poles)
    f = newton.minimise_loss(feasible_set, lambda f: derivatives(f, y), initial, poles)
    for limit in (feasible_set.lower, feasible_set.upper):  # rounded steps can just miss a limit
        f[np.abs(f - limit) < 1e-15 * f.max()] = limit
    return f


@dataclass(frozen=True)
class MeanScaleFit:
    """The result of `fit_mean_scale`. Calling it gives the mean.

    Attributes
    ----------
    mean, scale : LipschitzCurve or Surface
        The mean and the standard deviation, as functions of x.
    floor : float
        The lower limit on the scale.

    Examples
    --------
    >>> fit = lk.fit_mean_scale([0, 0, 1, 1], [-1, 1, 2, 8], 9, 9, floor=0.1)
    >>> fit([0.5]).round(6), fit.scale([0.5]).round(6)
    (array([2.5]), array([2.]))
    """

    mean: LipschitzFit
    scale: LipschitzFit
    floor: float

    @property
    def fitted(self) -> FloatArray:
        """The fitted mean of each row, of shape (n,)."""
        return self.mean.fitted

    def __call__(self, x: ArrayLike) -> FloatArray:
        return self.mean(x)


def fit_mean_scale(
    x: ArrayLike,
    y: ArrayLike,
    B_mean: float,
    B_scale: float,
    *,
    floor: float | None = None,
    norm: Norm = "max",
) -> MeanScaleFit:
    """Fit a Gaussian mean and standard deviation, both Lipschitz functions of x.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, d)
        Inputs, in any order and with any ties.
    y : array_like of shape (n,)
        Responses.
    B_mean, B_scale : float
        The maximum changes in the mean and in the standard deviation per unit of x.
    floor : float, optional
        The minimum standard deviation. By default, a third of the smallest noise level estimated
        over a window of 20 consecutive rows.
    norm : {"max", "euclidean"}, default "max"
        The distance between inputs in several dimensions.

    Returns
    -------
    MeanScaleFit
        With `mean`, `scale` and `floor`.

    Notes
    -----
    Without a floor the likelihood is unbounded, and with one it is still not concave. The result
    is a stationary point, reached from the fit with a constant scale. The scale is biased low,
    because the mean absorbs some of the noise: by about 6% for 400 points on a line with `B_mean`
    at the true slope, and by 10% to 40% with fewer points, a looser bound or two dimensions.

    Examples
    --------
    >>> fit = lk.fit_mean_scale([0, 0, 1, 1], [-1, 1, 2, 8], B_mean=9, B_scale=9, floor=0.1)
    >>> fit.mean.fitted.round(6), fit.scale.fitted.round(6)
    (array([0., 0., 5., 5.]), array([1., 1., 3., 3.]))
    """
    data = aggregate_ties(x, y)
    responses = validation.check_vector("y", y, len(data.x))
    mean_set = LipschitzSet(data, validation.check_nonnegative("B_mean", B_mean), norm)
    if floor is None:
        tree = mean_set.tree
        positions = data.inverse if tree is None else tree.order.argsort()[data.inverse]
        floor = _estimate_min_noise(responses, positions) / 3
    elif not 0 < validation.check_nonnegative("floor", floor) < np.inf:
        raise ValueError("floor must be positive and finite")
    B_scale, floor = validation.check_nonnegative("B_scale", B_scale), float(floor)
    scale_set = LipschitzSet(data, B_scale, norm, lower=floor)

    variances = np.bincount(data.inverse, (responses - data.y[data.inverse]) ** 2) / data.w
    centre = np.median(data.y)
    mean, scale = newton.solve_mean_scale(mean_set, scale_set, data.y - centre, variances)
    return MeanScaleFit(mean_set.build_fit(mean + centre), scale_set.build_fit(scale), floor)


def _estimate_min_noise(y: FloatArray, positions: np.ndarray) -> float:
    """Return the smallest positive windowed noise level of y (n,), sorted by `positions` (n,)."""
    if not np.ptp(y):
        raise ValueError("y is constant, so its scale cannot be estimated; pass a floor")
    # Tied rows need an order that depends neither on their input order nor on the values of y.
    by_value = np.lexsort((y, positions))
    shuffled = by_value[np.random.default_rng(0).permutation(len(y))]
    order = shuffled[positions[shuffled].argsort(kind="stable")]
    variances = np.diff(y[order]) ** 2 / 2
    window = min(NOISE_WINDOW, len(variances))
    window_means = np.convolve(variances, np.ones(window) / window, mode="valid")
    return float(np.sqrt(window_means[window_means > 0].min()))
