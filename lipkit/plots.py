"""Plots in one colour-blind-safe style. Each plot function takes `ax` and returns it."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import (
    ConstrainedLayoutEngine,
    PlaceHolderLayoutEngine,
    TightLayoutEngine,
)
from numpy.typing import ArrayLike

from ._utils import validation
from .bands import ConfidenceBand
from .rates import Kind, RateStudy
from .selection import BoundChoice
from .signals import Signal

# Okabe and Ito's palette without its yellow, and with a darker green and purple. In deuteranopia
# and protanopia, theirs are close to each other and to GREY.
COLOURS = BLUE, RED, GREEN, PURPLE, ORANGE, SKY = (
    "#0072B2",
    "#D55E00",
    "#12602F",
    "#621590",
    "#E69F00",
    "#56B4E9",
)
GREY, INK = "#8A8A8A", "#222222"
MARKERS = "osD^vP"
# One for each of COLOURS. "--" is reserved for the true signal.
LINE_STYLES = ("-", "-.", ":", (0, (9, 2)), (0, (4, 1, 1, 1, 1, 1)), (0, (2, 1)))


class _AutomaticLayout(PlaceHolderLayoutEngine):
    """A layout engine that prevents overlaps, unless the user sets the figure's margins.

    matplotlib's constrained layout ignores `subplots_adjust`, and makes `tight_layout` warn or
    raise. A placeholder engine permits both, and `tight_layout` replaces it.
    """

    def __init__(self, figure: Figure) -> None:
        super().__init__(adjust_compatible=True, colorbar_gridspec=True)
        self._margins = dict(vars(figure.subplotpars))

    def execute(self, figure: Figure) -> None:
        if vars(figure.subplotpars) != self._margins:
            return
        # The colorbar of a single Axes is in a grid that constrained layout does not support.
        has_grid_colorbar = any(
            hasattr(ax, "_colorbar") and ax.get_subplotspec() for ax in figure.axes
        )
        (TightLayoutEngine if has_grid_colorbar else ConstrainedLayoutEngine)().execute(figure)
        self._margins = dict(vars(figure.subplotpars))


def _set_default_layout(figure: Figure) -> None:
    if figure.get_layout_engine() is None:
        figure.set_layout_engine(_AutomaticLayout(figure))


def use_style() -> None:
    """Make the course's style matplotlib's default. It is opaque, to suit dark themes too.

    Figures are laid out automatically, unless you call `tight_layout` or `subplots_adjust`.

    Examples
    --------
    >>> lk.plots.use_style()
    """
    hooks = [*plt.rcParams["figure.hooks"], f"{__name__}:{_set_default_layout.__name__}"]
    plt.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 11,
            "figure.dpi": 96,
            "figure.facecolor": "white",
            "figure.figsize": (7, 3.8),
            "figure.hooks": list(dict.fromkeys(hooks)),
            "font.size": 10,
            "image.cmap": "cividis",
            "legend.edgecolor": "none",
            "legend.fontsize": 9,
            "legend.handlelength": 3,  # long enough to show each of LINE_STYLES
            "lines.linewidth": 1.8,
        }
    )


def plot_fit(
    x: ArrayLike,
    y: ArrayLike,
    fits: Signal | Mapping[str, Signal] | None = None,
    *,
    signal: Signal | None = None,
    span: tuple[float, float] | None = None,
    title: str | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the data, with fitted curves, confidence bands and the true signal.

    Parameters
    ----------
    x, y : array_like of shape (n,)
        The data.
    fits : callable, or dict of name to callable, optional
        One curve, or several with their labels. Each has its own colour and line style. The result
        of `fit_confidence_band` is drawn as a shaded region.
    signal : callable, optional
        The true function, drawn dashed.
    span : (float, float), optional
        The range of x over which to draw curves; by default, that of the data.
    title : str, optional
    legend : bool, default True
    ax : Axes, optional
        The target axes; by default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> x, y = lk.sample(lk.signals.sine)
    >>> ax = lk.plots.plot_fit(x, y, {"B = 3": lk.fit_lipschitz(x, y, 3)}, signal=lk.signals.sine)
    """
    ax = ax or plt.subplots()[1]
    inputs = validation.check_array("x", x)
    responses = validation.check_vector("y", y, len(inputs))
    validation.check_row_alignment(x=x, y=y)
    ax.plot(inputs, responses, "o", color=GREY, markersize=3.5, alpha=0.6, mew=0, label="data")
    start, end = span or (inputs.min(), inputs.max())
    grid = np.linspace(start, end, 1000)
    if signal is not None:
        ax.plot(grid, signal(grid), "--", color=INK, linewidth=1.1, label="signal")
    label = f"{100 * fits.level:g}% band" if isinstance(fits, ConfidenceBand) else "fit"
    fits_by_name = {label: fits} if callable(fits) else fits or {}
    for k, (name, fit) in enumerate(fits_by_name.items()):
        colour, line_style = COLOURS[k % len(COLOURS)], LINE_STYLES[k % len(COLOURS)]
        if isinstance(fit, ConfidenceBand):
            region = ax.fill_between(grid, fit.lower(grid), fit.upper(grid), label=name)
            region.set(facecolor=(colour, 0.2), edgecolor=colour, linestyle=line_style)
        else:
            ax.plot(grid, fit(grid), color=colour, linestyle=line_style, label=name)
    ax.set(xlabel="x", ylabel="y", title=title)
    if legend:
        ax.legend()
    return ax


def plot_rates(study: RateStudy, kind: Kind = "population", *, ax: Axes | None = None) -> Axes:
    """Draw each fitter's error against n, with two standard errors and its squared power law.

    Parameters
    ----------
    study : RateStudy
        From `rate_study`.
    kind : {"sample", "population"}, default "population"
        Which error to draw.
    ax : Axes, optional
        The target axes; by default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = lk.plots.plot_rates(lk.rate_study({"line": lk.fit_line}, lk.signals.line))
    """
    ax = ax or plt.subplots()[1]
    for k, name in enumerate(study.errors):
        colour = COLOURS[k % len(COLOURS)]
        law = study.rate(name, kind)
        ax.errorbar(
            study.sizes,
            study.mse(name, kind),
            2 * study.standard_error(name, kind),
            fmt=MARKERS[k % len(MARKERS)],
            markersize=4.5,
            color=colour,
            label=rf"{name}, $\beta$ = {law.beta:.2f}",
        )
        ax.plot(study.sizes, law(study.sizes) ** 2, color=colour, linewidth=1)
    ax.set(xscale="log", yscale="log", xlabel="sample size n", ylabel=f"{kind} MSE")
    ax.set_xticks(study.sizes, [f"{n:,}" for n in study.sizes])
    ax.set_xticks([], minor=True)
    ax.legend()
    return ax


def plot_choice(choice: BoundChoice, *, ax: Axes | None = None) -> Axes:
    """Draw held-out error against B, with a band of one standard error and the best bound.

    Parameters
    ----------
    choice : BoundChoice
        From `choose_bound`.
    ax : Axes, optional
        The target axes; by default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = lk.plots.plot_choice(lk.choose_bound(lk.fit_bv, *lk.sample(lk.signals.sine)))
    """
    ax = ax or plt.subplots()[1]
    on_log_axis = (choice.bounds > 0) & np.isfinite(choice.bounds)
    bounds, errors = choice.bounds[on_log_axis], choice.errors[on_log_axis]
    margin = choice.standard_errors[on_log_axis]
    ax.fill_between(bounds, errors - margin, errors + margin, color=BLUE, alpha=0.15, lw=0)
    ax.plot(bounds, errors, "o-", color=BLUE, markersize=3.5, label="cross-validation")
    for B, error in zip(choice.bounds[~on_log_axis], choice.errors[~on_log_axis]):
        ax.axhline(error, color=GREY, linestyle="-." if B else ":", label=f"B = {B:g}")
    ax.axvline(choice.best, color=RED, linestyle="--", label=f"best B = {choice.best:.3g}")
    ax.set(xscale="log", xlabel="bound B", ylabel=f"held-out {choice.score}")
    ax.legend()
    return ax
