"""Kernel regression, alone or mixed with a Lipschitz bound."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ._optimize.feasible_set import LipschitzSet
from ._solvers import gauss_transform
from ._typing import FloatArray
from ._utils import validation
from ._utils.aggregation import GroupedData, aggregate_ties
from ._utils.validation import Norm
from .curves import LipschitzFit


class KernelFit:
    """The result of `fit_kernel` without B: a weighted average of the responses around any x.

    Attributes
    ----------
    bandwidth : float

    Examples
    --------
    >>> lk.fit_kernel([0, 2], [0, 4], bandwidth=1)([1, 100])
    array([2., 4.])
    """

    def __init__(self, data: GroupedData, bandwidth: float) -> None:
        self._data, self.bandwidth = data, bandwidth
        self._boxes = gauss_transform.build_boxes(data.points, data.y, data.w, bandwidth)

    @cached_property
    def fitted(self) -> FloatArray:
        """The fitted value of each row, of shape (n,)."""
        return self._data.expand_values(self(self._data.points), self)

    def __call__(self, x: ArrayLike) -> FloatArray:
        d = self._data.points.shape[1]
        queries, shape = validation.check_queries("x", x, d, self._data.columns)
        means, _ = gauss_transform.compute_averages(self._boxes, queries)
        return means.reshape(shape)[()]

    def __repr__(self) -> str:
        return f"<KernelFit: bandwidth {self.bandwidth:g}>"


def fit_kernel(
    x: ArrayLike,
    y: ArrayLike,
    bandwidth: float,
    B: float | None = None,
    *,
    weights: ArrayLike | None = None,
    norm: Norm = "max",
) -> KernelFit | LipschitzFit:
    """Fit a Nadaraya-Watson kernel regression, alone or mixed with a Lipschitz bound.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, d)
        Inputs, in any order and with any ties.
    y : array_like of shape (n,)
        Responses.
    bandwidth : float
        The kernel is phi(u, v) = exp(-|u - v|^2 / bandwidth^2), in Euclidean distance.
    B : float, optional
        If given, minimise sum_ij phi(x_i, x_j) (y_i - f_j)^2 over B-Lipschitz f. That is the
        Lipschitz fit to the kernel estimates, each weighted by its total kernel weight.
    weights : array_like of shape (n,), optional
        Nonnegative weights.
    norm : {"max", "euclidean"}, default "max"
        The distance that B refers to, in several dimensions.

    Returns
    -------
    KernelFit, or with B a LipschitzCurve or Surface
        A function of x, with `fitted` of shape (n,). With B, it is flat beyond the data on a line.

    Examples
    --------
    >>> lk.fit_kernel([0, 1], [0, 1], bandwidth=1).fitted.round(3)
    array([0.269, 0.731])
    >>> lk.fit_kernel([0, 1], [0, 1], bandwidth=1, B=0.2).fitted.round(3)
    array([0.4, 0.6])
    """
    data = aggregate_ties(x, y, weights)
    bandwidth = validation.check_nonnegative("bandwidth", bandwidth)
    if not bandwidth:
        raise ValueError("bandwidth must be positive")
    if B is None:
        return KernelFit(data, bandwidth)
    feasible_set = LipschitzSet(data, validation.check_nonnegative("B", B), norm)
    boxes = gauss_transform.build_boxes(data.points, data.y, data.w, bandwidth)
    estimates, log_totals = gauss_transform.compute_averages(boxes, data.points)
    log2_w = (log_totals + boxes.log_w) / np.log(2)  # the product itself could overflow
    w = validation.rescale_weights(2 ** (log2_w % 1), np.floor(log2_w).astype(int))
    return feasible_set.build_fit(feasible_set.project_values(estimates, w))
