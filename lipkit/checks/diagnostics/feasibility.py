"""Diagnoses, with plots, for fitted values that violate a bound or are not optimal.

Throughout, `x` has shape (n,) or (n, d), and `fitted` has shape (n,), as `as_array` returns it.
A `tolerance` of None means `compute_tolerance(y)`.
"""

import math

import numpy as np
from matplotlib.axes import Axes

from ... import plots
from ..._typing import FloatArray
from ..._utils.validation import Norm
from ...notebook.results import Mistake
from ..conversion import close
from ..exceptions import DrawFunction, Wrong
from .core import compute_tolerance


def compute_squared_error(y: FloatArray, fitted: FloatArray) -> float:
    return math.dist(y, fitted) ** 2


def build_suboptimal_error(
    loss: float | np.floating, minimum_loss: float | np.floating, draw: DrawFunction | None = None
) -> Wrong:
    """Return the error for feasible values whose `loss` exceeds `minimum_loss`."""
    return Wrong(
        Mistake.SUBOPTIMAL,
        f"Your loss is {loss:.5g}, and {minimum_loss:.5g} is possible. Your values satisfy the "
        "constraints, but other values that satisfy them have a smaller loss. Either your "
        "objective differs from the one in the exercise, or your constraints are too strict.",
        draw,
    )


def require_row_order(
    x: FloatArray,
    y: FloatArray,
    fitted: FloatArray,
    expected: FloatArray,
    tolerance: float | None = None,
) -> None:
    """Raise `Wrong` if `fitted` has the values of `expected` in a different order."""
    tolerance = tolerance or compute_tolerance(y)
    is_permutation = close(np.sort(fitted), np.sort(expected), tolerance)
    if is_permutation and not close(fitted, expected, tolerance):
        raise Wrong(
            Mistake.ROW_ORDER,
            "These are the correct values in the wrong order. If you sorted the data, undo the "
            "sort: entry i of your result must belong to row i of the data.",
            make_fit_plotter(x, y, fitted),
        )


def require_ties_agree(
    x: FloatArray, y: FloatArray, fitted: FloatArray, tolerance: float | None = None
) -> None:
    """Raise `Wrong` if two equal rows of `x` have different values in `fitted`."""
    allowed = np.where(compute_distances(x) == 0, 0.0, np.inf)
    require_pairwise_bound(x, y, fitted, allowed, tolerance)


def require_lipschitz(
    x: FloatArray, y: FloatArray, B: float, fitted: FloatArray, tolerance: float | None = None
) -> None:
    """Raise `Wrong` unless `fitted` is `B`-Lipschitz in `x`.

    `y` is used only for the plot and the default tolerance, so this applies to any loss.
    """
    require_pairwise_bound(x, y, fitted, B * compute_distances(x), tolerance)


def require_pairwise_bound(
    x: FloatArray,
    y: FloatArray,
    values: FloatArray,
    allowed: FloatArray,
    tolerance: float | None = None,
    subject: str = "Your values",
) -> None:
    """Raise `Wrong` if `abs(values[i] - values[j]) > allowed[i, j]` for any pair of rows.

    The message, which calls the values `subject`, and the plot show the largest violation.
    """
    excess = np.subtract.outer(values, values) - allowed  # positive if row i is too far above j
    is_violated = excess > (tolerance or compute_tolerance(y))
    if not is_violated.any():
        return
    i, j = sorted(divmod(int(excess.argmax()), len(values)))
    draw = make_fit_plotter(x, y, values, (i, j))
    violation = f"{subject} at rows {i} and {j} differ by {abs(values[i] - values[j]):.4g}"
    if not compute_distances(x)[i, j]:
        advice = (
            "A function has only one value at each input, so rows with the same input must get "
            "the same value."
        )
        raise Wrong("ties split", f"{violation}, but their inputs are equal. {advice}", draw)
    violation += f", but the bound allows only {allowed[i, j]:.4g}."
    if _is_one_sided(x, is_violated):
        advice = "All the violations have the same sign. Do you bound both increases and decreases?"
        raise Wrong("one-sided constraint", f"{violation} {advice}", draw)
    raise Wrong("violated pair", f"{violation} Every pair of rows must satisfy the bound.", draw)


def _is_one_sided(x: FloatArray, is_violated: np.ndarray) -> bool:
    """Return whether all violations have the same sign, in the order of `x` or of the rows.

    That indicates a missing absolute value. One missing constraint has the same effect, but then
    every violated pair spans the same gap, so that case is excluded.
    """
    upper_rows, lower_rows = np.nonzero(is_violated)
    orderings: list[np.ndarray] = [np.arange(len(x))]
    if x.size == len(x):
        orderings.append(x.ravel())
    for positions in orderings:
        signs = np.sign(positions[upper_rows] - positions[lower_rows])
        has_one_sign = abs(signs.sum()) == np.count_nonzero(signs) > 0
        starts, ends = np.sort([positions[upper_rows], positions[lower_rows]], axis=0)
        spans_one_gap = starts.max() < ends.min()
        if len(signs) >= 5 and has_one_sign and not spans_one_gap:
            return True
    return False


def make_fit_plotter(
    x: FloatArray, y: FloatArray, fitted: FloatArray, pair: tuple[int, int] | None = None
) -> DrawFunction:
    """Return a `draw` function for `Wrong` that plots `fitted` and highlights the rows in `pair`.

    If `x` has several columns, the plot shows the first two, coloured by fitted value.
    """

    def draw_fit(ax: Axes) -> None:
        if x.size == len(x):
            horizontal, vertical = x.ravel(), fitted
            order = horizontal.argsort(kind="stable")
            plots.plot_fit(horizontal, y, legend=False, ax=ax)
            points = horizontal[order], vertical[order]
            ax.plot(*points, ".-", color=plots.BLUE, lw=1.2, label="your fit")
        else:
            horizontal, vertical = x[:, 0], x[:, 1]
            ax.figure.colorbar(ax.scatter(horizontal, vertical, c=fitted), ax=ax, label="your fit")
            ax.set(xlabel="first input", ylabel="second input")
        if pair:
            points = horizontal[list(pair)], vertical[list(pair)]
            label = f"rows {pair[0]} and {pair[1]}"
            ax.plot(*points, "o-", color=plots.RED, ms=10, mfc="none", label=label)
        if ax.get_legend_handles_labels()[0]:
            ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)

    return draw_fit


def compute_distances(x: FloatArray, norm: Norm = "max") -> FloatArray:
    """Return the distances in `norm` between the rows of `x`, with shape (n, n)."""
    rows = np.asarray(x, float).reshape(len(x), -1)
    return np.linalg.norm(rows[:, None] - rows, np.inf if norm == "max" else 2, axis=2)
