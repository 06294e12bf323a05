"""The six test signals on [0, 1], and noisy samples around any signal."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ._typing import FloatArray
from ._utils import validation

Signal = Callable[[FloatArray], FloatArray]


def step(x: ArrayLike) -> FloatArray:
    """Return 0 where x < 1/2, and 1 elsewhere.

    Parameters
    ----------
    x : array_like
        Inputs of any shape. The result has the same shape.

    Examples
    --------
    >>> lk.signals.step([0.25, 0.5])
    array([0., 1.])
    """
    return np.heaviside(line(x) - 0.5, 1.0)


def line(x: ArrayLike) -> FloatArray:
    """Return a float copy of x.

    Parameters
    ----------
    x : array_like
        Inputs of any shape. The result has the same shape.

    Examples
    --------
    >>> lk.signals.line([0.25, 0.5])
    array([0.25, 0.5 ])
    """
    return np.array(x, dtype=float)[()]


def vee(x: ArrayLike) -> FloatArray:
    """Return the hinge function max(x - 1/2, 0).

    Parameters
    ----------
    x : array_like
        Inputs of any shape. The result has the same shape.

    Examples
    --------
    >>> lk.signals.vee([0.25, 0.75])
    array([0.  , 0.25])
    """
    return np.maximum(line(x) - 0.5, 0.0)


def sine(x: ArrayLike) -> FloatArray:
    """Return sin(pi x).

    Parameters
    ----------
    x : array_like
        Inputs of any shape. The result has the same shape.

    Examples
    --------
    >>> lk.signals.sine([0, 0.5])
    array([0., 1.])
    """
    return np.sin(np.pi * line(x))


def damped(x: ArrayLike) -> FloatArray:
    """Return x sin(1/x), and 0 at 0.

    Parameters
    ----------
    x : array_like
        Inputs of any shape. The result has the same shape.

    Examples
    --------
    >>> lk.signals.damped([0, 0.5]).round(3)
    array([0.   , 0.455])
    """
    inputs = line(x)
    return inputs * np.sin(1 / np.where(inputs == 0, 1.0, inputs))


def more_damped(x: ArrayLike) -> FloatArray:
    """Return x^(3/2) sin(1/x), and 0 at 0.

    Parameters
    ----------
    x : array_like
        Inputs of any shape. The result has the same shape.

    Examples
    --------
    >>> lk.signals.more_damped([0, 0.5]).round(3)
    array([0.   , 0.321])
    """
    return np.sqrt(np.abs(line(x))) * damped(x)


ALL: dict[str, Signal] = {f.__name__: f for f in (step, line, vee, sine, damped, more_damped)}


def sample(
    signal: Signal,
    n: int = 100,
    sigma: float = 0.1,
    seed: int | np.random.SeedSequence | np.random.Generator | None = 0,
    *,
    dim: int = 1,
) -> tuple[FloatArray, FloatArray]:
    """Draw inputs uniformly from the unit cube, and add Gaussian noise to a signal.

    Parameters
    ----------
    signal : callable
        Takes x and returns n values.
    n : int, default 100
        The number of rows.
    sigma : float, default 0.1
        The standard deviation of the noise.
    seed : int, SeedSequence, Generator or None, default 0
        The same seed gives the same sample; None gives a new one each time.
    dim : int, default 1
        The number of inputs in a row.

    Returns
    -------
    x : ndarray of shape (n,), or (n, dim) if dim > 1
        Unsorted inputs.
    y : ndarray of shape (n,)
        Responses.

    Examples
    --------
    >>> x, y = lk.sample(lk.signals.sine, n=3, sigma=0.1, seed=0)
    >>> x.round(2), y.round(2)
    (array([0.64, 0.27, 0.04]), array([0.92, 0.7 , 0.16]))
    """
    n, dim = validation.check_integer("n", n), validation.check_integer("dim", dim)
    rng = np.random.default_rng(seed)
    x = rng.random(n if dim == 1 else (n, dim))
    noiseless = validation.check_vector("signal(x)", signal(x), n)
    return x, noiseless + validation.check_nonnegative("sigma", sigma) * rng.standard_normal(n)
