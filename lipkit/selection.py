"""Selection of the bound B by cross-validation."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._typing import BoolArray, FloatArray
from ._utils import validation
from ._utils.parallel import AdaptiveExecutor
from ._utils.splitting import Folds, Split, make_splits
from .likelihood import FAMILIES

Fitter = Callable[..., Any]
Score = Literal["squared", "likelihood"] | Callable[..., ArrayLike] | None

GRID_RATIO = 4.0  # between consecutive bounds in the coarse search
MAX_GRID_STEPS = 45  # in each direction
RELATIVE_TOLERANCE = 0.02  # a change in the losses is negligible below this fraction of the largest
MIN_RESPONSE_RANGE = 1e-145  # below it, squared errors underflow


@dataclass(frozen=True)
class BoundChoice:
    """The result of `choose_bound`.

    Attributes
    ----------
    bounds : ndarray of shape (k,)
        The bounds, in increasing order.
    errors : ndarray of shape (k,)
        The mean held-out loss under each.
    standard_errors : ndarray of shape (k,)
        Its standard error over the folds; NaN if there is one fold.
    score : str
        The name of the loss, such as "MSE".

    Examples
    --------
    >>> choice = lk.choose_bound(lk.fit_bv, *lk.sample(lk.signals.sine), bounds=[0, 2, 50])
    >>> choice.errors.round(2), choice.best
    (array([0.12, 0.01, 0.02]), 2.0)
    """

    bounds: FloatArray
    errors: FloatArray
    standard_errors: FloatArray
    score: str = "MSE"

    @property
    def best(self) -> float:
        """The bound with the least error; the smallest, if several share it."""
        min_error = self.errors.min()
        return float(self.bounds[np.argmax(self.errors <= min_error + 1e-9 * abs(min_error))])


def choose_bound(
    fitter: Fitter,
    *data: ArrayLike,
    bounds: ArrayLike | None = None,
    folds: Folds = 5,
    score: Score = None,
    seed: int = 0,
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> BoundChoice:
    """Find the bound whose fits best predict held-out rows.

    Parameters
    ----------
    fitter : callable
        `fitter(*data, B)` returns a callable fit. The bound goes to its parameter `B`, or else to
        the first that is still unfilled, as in `partial(lk.fit_mean_scale, B_mean=2)`.
    *data : array_like, each with n rows
        x and y; or t, Z and y.
    bounds : array_like of shape (k,), optional
        The bounds to try. By default the search covers zero and every competitive bound, from
        too tight to inactive, and then refines the grid around the best.
    folds : int, array_like of shape (n,), or iterable of pairs, default 5
        A number of random folds. Or a label for each row: rows that share one are held out
        together, and those labelled -1 never are. Or pairs (train, held) of row indices.
    score : {"squared", "likelihood"} or callable, optional
        Squared error, negative log likelihood, or `score(fit, *held_out_data)`, which returns a
        loss for each row. The default is the likelihood for a fitted scale or exponential rate,
        and otherwise squared error.
    seed : int, default 0
        For random folds.
    weights : array_like of shape (n,), optional
        Nonnegative weights, for the fitter and the loss. Rows of zero weight are left out.
    n_jobs : int, optional
        The number of processes. By default, one for short jobs and all cores for long ones.
    progress : bool, default False
        Show a progress bar during a long job.

    Returns
    -------
    BoundChoice
        With `best`, `bounds`, `errors` and `standard_errors`.

    Examples
    --------
    >>> x, y = lk.sample(lk.signals.sine, 300)
    >>> round(lk.choose_bound(lk.fit_lipschitz, x, y).best)
    3

    To evaluate forecasts, hold out only the future:

    >>> choice = lk.choose_bound(lk.fit_lipschitz, x, y, folds=np.where(x > 0.9, 0, -1))
    """
    arrays = _check_data(data)
    w = validation.check_weights(weights, len(arrays[-1]))
    names = ["x"] if len(data) == 2 else ["t", *["Z"] * (len(data) - 2)]
    validation.check_row_alignment(
        **dict(zip(names, data)), y=data[-1], weights=weights, folds=folds
    )
    if isinstance(score, str) or not (score is None or callable(score)):
        validation.check_option("score", score, "squared", "likelihood")
    raw_weights = None if weights is None else np.ravel(np.asarray(weights, float))
    score_fold = partial(_score_fold, _wrap_fitter(fitter, len(data)), score, arrays, raw_weights)
    splits = make_splits(folds, arrays, w > 0, seed)
    validator = _CrossValidator(score_fold, splits, w, AdaptiveExecutor(n_jobs, progress))
    if bounds is None:
        x, y = arrays[0][w > 0], arrays[-1][w > 0]
        slope = (y.std() or 1.0) / (np.ptp(x, axis=0).max() or 1.0)
        return _refine_grid(validator, _build_coarse_grid(validator, initial=float(slope)))
    grid = np.unique(validation.check_array("bounds", bounds, max_abs=np.inf))
    if not grid.size or grid[0] < 0:
        raise ValueError("bounds must be one or more nonnegative numbers")
    return validator.evaluate_grid(grid)


def _check_data(data: tuple[ArrayLike, ...]) -> list[FloatArray]:
    """Return `data`, which is (x, y) or (t, Z, y), as arrays with equal row counts."""
    if len(data) < 2:
        raise ValueError("pass the data after the fitter, as in choose_bound(fitter, x, y)")
    x_name = "x" if len(data) == 2 else "t"
    arrays = [validation.check_array(x_name, data[0])]
    n = len(validation.check_matrix(x_name, arrays[0]))
    arrays += [validation.check_array("Z", values) for values in data[1:-1]]
    if any(values.shape[:1] != (n,) for values in arrays):
        raise ValueError(f"Z must have one row for each of the {n} values of t")
    y = validation.check_vector("y", data[-1], n, x_name)
    if 0 < np.ptp(y) < MIN_RESPONSE_RANGE:
        raise ValueError(f"y varies by less than {MIN_RESPONSE_RANGE:g}; use smaller units")
    return [*arrays, y]


def _wrap_fitter(fitter: Fitter, data_count: int) -> Fitter:
    """Return `fitter`, which takes `data_count` arrays, as a function of (B, *data, **options)."""
    parameters = list(inspect.signature(fitter).parameters.values())[data_count:]
    names = [p.name for p in parameters if p.name == "B" and p.kind != p.POSITIONAL_ONLY]
    names += [p.name for p in parameters if p.kind == p.KEYWORD_ONLY and p.default is p.empty]
    if names:
        return lambda B, *data, **options: fitter(*data, **{names[0]: B}, **options)
    return lambda B, *data, **options: fitter(*data, B, **options)


def _score_fold(
    fitter: Fitter,
    score: Score,
    arrays: list[FloatArray],
    weights: FloatArray | None,
    task: tuple[float, BoolArray, BoolArray],
) -> tuple[FloatArray, str]:
    """Return the loss on each test row, and the loss's name, for `task` = (B, train, test)."""
    B, train, test = task
    options = {} if weights is None else {"weights": weights[train]}
    fit = fitter(B, *(values[train] for values in arrays), **options)
    *inputs, y = (values[test] for values in arrays)
    if callable(score):
        losses = score(fit, *inputs, y)
        if np.ndim(losses) == 0:  # already a mean
            losses = np.full(len(y), losses)
        return validation.check_vector("score's losses", losses, len(y), max_abs=np.inf), "loss"

    predicted = validation.check_vector("the fit's predictions", fit(*inputs), len(y))
    family = getattr(fit, "family", "gaussian")
    has_scale = callable(getattr(fit, "scale", None))
    if score == "squared" or (score is None and not has_scale and family != "exponential"):
        mean = 1 / predicted if family == "exponential" else predicted
        return (mean - y) ** 2, "MSE"
    if has_scale:
        scale = fit.scale(*inputs)
        return np.log(scale) + ((predicted - y) / scale) ** 2 / 2, "negative log likelihood"
    return FAMILIES[family].loss(predicted, y), "negative log likelihood"


class _CrossValidator:
    """The held-out losses as a function of the bound, cached for each bound evaluated."""

    def __init__(
        self, score_fold: Fitter, splits: list[Split], w: FloatArray, executor: AdaptiveExecutor
    ) -> None:
        self._score_fold, self._splits, self._executor = score_fold, splits, executor
        # These two, like each array of losses, cover the concatenated test rows of all the folds.
        self._w = np.concatenate([w[test] for _, test in splits])
        self._fold_ids = np.repeat(range(len(splits)), [test.sum() for _, test in splits])
        self._losses: dict[float, FloatArray] = {}
        self._score_name = ""

    def compute_losses(self, bounds: list[float]) -> list[FloatArray]:
        """Return the loss on every test row, for each of `bounds`."""
        uncached = [B for B in bounds if B not in self._losses]
        tasks = [(B, train, test) for B in uncached for train, test in self._splits]
        results = iter(self._executor.run_tasks(self._score_fold, tasks) if tasks else [])
        for B in uncached:
            fold_losses, score_names = zip(*(next(results) for _ in self._splits))
            self._losses[B], self._score_name = np.concatenate(fold_losses), score_names[0]
        return [self._losses[B] for B in bounds]

    def compute_error(self, B: float) -> float:
        return float(np.average(self.compute_losses([B])[0], weights=self._w))

    def compute_change(self, B: float, other_B: float) -> float:
        """Return the root mean square difference of the finite losses under B and `other_B`."""
        first, second = self.compute_losses([B, other_B])
        finite = np.isfinite(first) & np.isfinite(second)
        return _compute_norm(first[finite] - second[finite], self._w[finite] / self._w.sum())

    def evaluate_grid(self, bounds: Iterable[float]) -> BoundChoice:
        grid = sorted(bounds)
        losses = self.compute_losses(grid)
        totals = np.array([np.bincount(self._fold_ids, self._w * row) for row in losses])
        fold_errors = totals / np.bincount(self._fold_ids, self._w)
        standard_errors = np.full(len(grid), np.nan)
        if (fold_count := len(self._splits)) > 1:
            weight = 1 / (fold_count * (fold_count - 1))
            with np.errstate(invalid="ignore"):  # a loss may be infinite
                standard_errors[:] = [
                    _compute_norm(row - row.mean(), weight) for row in fold_errors
                ]
        errors = totals.sum(axis=1) / self._w.sum()
        return BoundChoice(np.array(grid), errors, standard_errors, self._score_name)


def _compute_norm(losses: FloatArray, weights: FloatArray | float) -> float:
    """Return sqrt(sum(weights * losses**2)), even if those squares would overflow or underflow."""
    scale = np.abs(losses).max(initial=0.0) or 1.0
    return float(scale * np.sqrt(np.sum(weights * (losses / scale) ** 2)))


def _build_coarse_grid(validator: _CrossValidator, initial: float) -> list[float]:
    """Extend a geometric grid from `initial` down to nearly constant fits, and up to inactive B.

    The units of the fitter's bound are unknown, so the stopping rules use changes in the losses.
    """
    baseline = validator.compute_losses([0.0])[0]
    baseline = baseline[np.isfinite(baseline)]
    weight = 1 / max(len(baseline), 1)
    min_change = 1e-3 * _compute_norm(baseline - baseline.mean(), weight)
    baseline_rms = _compute_norm(baseline, weight)  # unstable fits can make `max_change` far larger
    bounds, changes = [initial], [np.inf]
    max_change = validator.compute_change(initial, 0.0)

    def is_negligible(change: float, B: float) -> bool:
        """Return whether losses within `change` of those under B cannot improve on the best."""
        excess = validator.compute_error(B) - min(map(validator.compute_error, [0.0, *bounds]))
        tolerance = RELATIVE_TOLERANCE * min(max_change, baseline_rms)
        return change <= tolerance or change <= excess < np.inf

    for _ in range(MAX_GRID_STEPS):
        B = bounds[-1] * GRID_RATIO
        changes.append(validator.compute_change(B, bounds[-1]))
        bounds.append(B)
        max_change = max(max_change, validator.compute_change(B, 0.0))
        is_growing = changes[-1] > 1.5 * changes[-2]  # finer structure remains, as within clusters
        if max_change > min_change and not is_growing and is_negligible(max(changes[-3:]), B):
            break
    if max_change == 0:  # the bound has no effect on these data
        return [initial]
    for _ in range(MAX_GRID_STEPS):
        if is_negligible(validator.compute_change(bounds[0], 0.0), 0.0):
            break
        bounds.insert(0, bounds[0] / GRID_RATIO)
        max_change = max(max_change, validator.compute_change(bounds[0], 0.0))

    # After a poor `initial`, many bounds at one end give the same losses.
    tolerance = 1e-3 * min(max_change, baseline_rms)
    while len(bounds) > 2 and validator.compute_change(bounds[1], 0.0) <= tolerance:
        del bounds[0]
    while len(bounds) > 2 and validator.compute_change(bounds[-1], bounds[-3]) == 0:
        del bounds[-1]
    return bounds


def _refine_grid(validator: _CrossValidator, bounds: list[float]) -> BoundChoice:
    """Extend `bounds` down past the best, then bisect the intervals around the best four times."""
    for _ in range(MAX_GRID_STEPS):
        if validator.evaluate_grid([0.0, *bounds]).best != bounds[0]:
            break
        bounds = [bounds[0] / GRID_RATIO, *bounds]
    for _ in range(4):
        best = max(validator.evaluate_grid([0.0, *bounds]).best, bounds[0])
        k = bounds.index(best)
        neighbours = bounds[max(k - 1, 0) : k] + bounds[k + 1 : k + 2]
        bounds = sorted(bounds + [best * (B / best) ** 0.5 for B in neighbours])
    return validator.evaluate_grid([0.0, *bounds])
