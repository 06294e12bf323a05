"""Errors against a known signal, and their rates of convergence as the sample grows."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._typing import FloatArray
from ._utils import validation
from ._utils.parallel import AdaptiveExecutor
from .signals import Signal, sample

Fitter = Callable[[FloatArray, FloatArray], Signal]
Kind = Literal["sample", "population"]
KINDS: tuple[Kind, Kind] = ("sample", "population")
DEFAULT_SIZES = (25, 50, 100, 200, 400, 800, 1600)
GRID_SIZE = 4096


def sample_mse(fit: Signal, signal: Signal, x: ArrayLike) -> float:
    """Compute the mean of (fit - signal)^2 over given inputs.

    Parameters
    ----------
    fit, signal : callable
        Each takes inputs and returns one value for each.
    x : array_like of shape (n,) or (n, d)
        The inputs.

    Returns
    -------
    float

    Examples
    --------
    >>> lk.sample_mse(lambda x: 0 * x, lk.signals.line, [0, 1])
    0.5
    """
    inputs = validation.check_array("x", x)
    n = len(validation.check_matrix("x", inputs))
    return _compute_mse(fit, inputs, validation.check_vector("signal(x)", signal(inputs), n))


def population_mse(fit: Signal, signal: Signal, *, dim: int = 1) -> float:
    """Compute the mean of (fit - signal)^2 over the unit cube, on 4,096 evenly spread points.

    Parameters
    ----------
    fit, signal : callable
        Each takes inputs and returns one value for each.
    dim : int, default 1
        The cube's dimension. Above 1, the inputs have shape (4096, dim).

    Returns
    -------
    float

    Examples
    --------
    >>> round(lk.population_mse(lambda x: 0 * x, lk.signals.line), 4)
    0.3333
    """
    return sample_mse(fit, signal, _make_grid(validation.check_integer("dim", dim)))


@cache
def _make_grid(dim: int) -> FloatArray:
    if dim == 1:
        return (np.arange(GRID_SIZE) + 0.5) / GRID_SIZE
    from scipy.stats import qmc

    return qmc.Sobol(dim, seed=0).random(GRID_SIZE)


def _compute_mse(fit: Signal, x: FloatArray, expected: FloatArray) -> float:
    predicted = validation.check_vector("the fit's predictions", fit(x.copy()), len(expected))
    errors = predicted - expected
    return float(errors @ errors) / len(expected)


class PowerLaw(NamedTuple):
    """The result of `power_law`: the curve alpha * n^(-beta).

    Examples
    --------
    >>> lk.power_law([1, 4], [2, 1])([16, 64]).round(6)
    array([0.5 , 0.25])
    """

    alpha: float
    beta: float

    def __call__(self, n: ArrayLike) -> FloatArray:
        return self.alpha * np.asarray(n, dtype=float) ** -self.beta


def power_law(sizes: ArrayLike, rmse: ArrayLike) -> PowerLaw:
    """Fit alpha * n^(-beta) to errors by nonlinear least squares.

    Parameters
    ----------
    sizes : array_like of shape (k,)
        Sample sizes, at least two of them different.
    rmse : array_like of shape (k,)
        The root mean squared error at each size.

    Returns
    -------
    PowerLaw
        A function of n, with `alpha` and `beta`.

    Examples
    --------
    >>> law = lk.power_law([25, 100, 400], [0.4, 0.2, 0.1])
    >>> round(law.alpha, 6), round(law.beta, 6)
    (2.0, 0.5)
    """
    from scipy.optimize import least_squares

    n = validation.check_array("sizes", sizes).ravel()
    errors = validation.check_vector("rmse", rmse, len(n), "sizes")
    if len(np.unique(n)) < 2 or n.min() <= 0:
        raise ValueError("sizes must hold at least two different positive numbers")
    if errors.min() <= 0:
        raise ValueError("rmse must be positive")
    logs = np.log(n / n.min())
    scaled = errors / errors.max()
    initial = np.polyfit(logs, np.log(scaled), 1)
    result = least_squares(lambda p: np.exp(p[0] * logs + p[1]) - scaled, initial, gtol=1e-14)
    if not result.success:
        raise RuntimeError(f"the power law did not converge: {result.message}")
    slope, intercept = result.x
    return PowerLaw(float(errors.max() * np.exp(intercept) * n.min() ** -slope), float(-slope))


@dataclass(frozen=True, repr=False)
class RateStudy:
    """The result of `rate_study`. Print it for a table.

    Its methods take a fitter's `name` and a `kind` of error, "sample" or "population".

    Attributes
    ----------
    sizes : ndarray of shape (k,)
        The sample sizes.
    errors : dict
        `errors[name][kind]` holds mean squared errors, of shape (replications, k).

    Examples
    --------
    >>> study = lk.rate_study({"line": lk.fit_line}, lk.signals.line, sizes=[10, 100])
    >>> study.errors["line"]["sample"].shape, study.mse("line", "sample").shape
    ((10, 2), (2,))
    """

    sizes: np.ndarray
    errors: dict[str, dict[Kind, FloatArray]]

    def mse(self, name: str, kind: Kind = "population") -> FloatArray:
        """Return the mean error over replications, at each size."""
        return self._get_errors(name, kind).mean(axis=0)

    def standard_error(self, name: str, kind: Kind = "population") -> FloatArray:
        """Return the Monte Carlo standard error of `mse`; NaN if there was one replication."""
        runs = self._get_errors(name, kind)
        if len(runs) == 1:
            return np.full(len(self.sizes), np.nan)
        return runs.std(axis=0, ddof=1) / np.sqrt(len(runs))

    def rate(self, name: str, kind: Kind = "population") -> PowerLaw:
        """Fit a power law to the square root of `mse`."""
        return power_law(self.sizes, np.sqrt(self.mse(name, kind)))

    def _get_errors(self, name: str, kind: Kind) -> FloatArray:
        validation.check_option("kind", kind, *KINDS)
        return self.errors[validation.check_option("name", name, *self.errors)][kind]

    def __repr__(self) -> str:
        lines = [
            "MSE x 1000, sample / population",
            "     n" + "".join(f"{k:>20}" for k in self.errors),
        ]
        for j, n in enumerate(self.sizes):
            line = f"{n:6d}"
            for name in self.errors:
                pair = " / ".join(f"{1000 * self.mse(name, kind)[j]:.3g}" for kind in KINDS)
                line += f"{pair:>20}"
            lines.append(line)
        return "\n".join(lines)


def rate_study(
    fitters: Mapping[str, Fitter],
    signal: Signal,
    sigma: float = 0.5,
    seed: int = 0,
    *,
    sizes: Sequence[int] = DEFAULT_SIZES,
    replications: int = 10,
    dim: int = 1,
    n_jobs: int | None = None,
    progress: bool = True,
) -> RateStudy:
    """Measure how fast each fitter's error falls as the sample grows.

    Each replication draws the largest sample and fits its first n rows, for every n in `sizes`.
    It has a random stream of its own, so results do not depend on the number of workers.

    Parameters
    ----------
    fitters : dict
        Names, and functions `fitter(x, y)` that return a callable fit.
    signal : callable
        The true function on the unit cube.
    sigma : float, default 0.5
        The standard deviation of the noise.
    seed : int, default 0
        The same seed gives the same samples.
    sizes : sequence of int, default 25, 50, ..., 1600
        The sample sizes.
    replications : int, default 10
        How many times to repeat the whole experiment.
    dim : int, default 1
        The number of inputs in a row. Above 1, x has shape (n, dim).
    n_jobs : int, optional
        The number of processes. By default, one for short jobs and all cores for long ones.
    progress : bool, default True
        Show a progress bar during a long job.

    Returns
    -------
    RateStudy
        With `mse`, `standard_error` and `rate`.

    Examples
    --------
    >>> study = lk.rate_study({"line": lk.fit_line}, lk.signals.line, replications=200)
    >>> round(study.rate("line").beta, 1)
    0.5
    """
    if not isinstance(fitters, Mapping) or not fitters:
        raise ValueError('fitters must be a dictionary, such as {"line": lk.fit_line}')
    for name, fitter in fitters.items():
        try:
            inspect.signature(fitter).bind("x", "y")
        except TypeError as error:
            raise ValueError(
                f"fitters[{name!r}] must take just x and y; fix other arguments first, "
                "as in functools.partial(lk.fit_bv, B=1)"
            ) from error
    sample_sizes = [validation.check_integer("sizes", n) for n in sizes]
    if not sample_sizes:
        raise ValueError("sizes is empty")
    grid = _make_grid(validation.check_integer("dim", dim))
    expected_on_grid = validation.check_vector("signal(x)", signal(grid.copy()), len(grid))

    def run_replication(stream: np.random.SeedSequence) -> FloatArray:
        x, y = sample(signal, max(sample_sizes), sigma, stream, dim=dim)
        mses = np.empty((len(fitters), len(KINDS), len(sample_sizes)))
        for j, n in enumerate(sample_sizes):
            inputs = np.sort(x[:n]) if dim == 1 else x[:n]  # curves evaluate sorted x fastest
            expected = np.ravel(signal(inputs))
            for i, fitter in enumerate(fitters.values()):
                # Pass copies, because a student's fitter may sort or overwrite its arguments.
                fit = fitter(x[:n].copy(), y[:n].copy())
                mses[i, 0, j] = _compute_mse(fit, inputs, expected)
                mses[i, 1, j] = _compute_mse(fit, grid, expected_on_grid)
        return mses

    replications = validation.check_integer("replications", replications)
    streams = np.random.SeedSequence(seed).spawn(replications)
    runs = np.array(AdaptiveExecutor(n_jobs, progress).run_tasks(run_replication, streams))
    errors = {name: dict(zip(KINDS, runs[:, i].swapaxes(0, 1))) for i, name in enumerate(fitters)}
    return RateStudy(np.array(sample_sizes), errors)
