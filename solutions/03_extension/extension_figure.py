"""The check of Exercise 3.2(c), which reads each signal's sample and fits from the figure.

The student chooses the seeds and the bounds, so the fits are recomputed from the points drawn.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from lipkit import fit_lipschitz, sample, signals
from lipkit.checks import Panel, Series, Undecided, Wrong, read_drawing, run

SAMPLE_SIZE, SIGMA = 100, 0.1
NOISE_RANGE = 0.06, 0.14  # each limit is over five standard errors from SIGMA
# A sample may come from any signal whose squared residuals exceed the least by this many variances.
MAX_EXCESS_LOSS = 20
VERTEX_TOLERANCE = 0.004
LINE_TOLERANCE = 0.05  # a line through a coarse grid misses the corners of the curve
MAX_END_GAP = 0.021  # the distance from 0 or 1 at which a grid may end
MIN_LARGER_BOUND = 1.03
MIN_CURVE_MARKERS = 150  # this many markers are read as a curve
NAME_PATTERN = re.compile(r"(?<![a-z])(more[\W_]*damped|damped|step|line|vee|sine)(?![a-z])")


class _SignalPanel(NamedTuple):
    """A panel, with the signal whose sample it shows."""

    panel: Panel
    name: str
    data: Series | None  # None if only the panel's text identifies the signal
    x: np.ndarray
    y: np.ndarray

    def fit_curve(self, B: float) -> signals.Signal:
        return fit_lipschitz(self.x, self.y, B)

    def list_other_series(self) -> list[Series]:
        return [series for series in self.panel.series if series is not self.data]

    def compute_distance(self, series: Series, curve: signals.Signal) -> float:
        """Return the largest distance from `curve` of a vertex within the range of the data."""
        x, y = series.get_vertices()
        is_inside = (self.x.min() <= x) & (x <= self.x.max())
        return np.abs(curve(x[is_inside]) - y[is_inside]).max() if is_inside.any() else np.inf


def check_plots() -> None:
    """Check Exercise 3.2(c)."""
    parts: dict[str, Callable[[], None]] = {
        "Six labelled panels with the data": _check_samples,
        "The curve for B = 1": partial(_check_signals, _require_first_curve),
        "The second curve, where one is needed": _check_second_curves,
    }
    run("Exercise 3.2(c)", parts)


def _find_names(text: str) -> list[str]:
    matches = NAME_PATTERN.findall(text.lower())
    return ["more_damped" if match.startswith("more") else match for match in matches]


def _identify_signal(panel: Panel) -> _SignalPanel | None:
    """Return `panel` with its sample. Without one, use its title and the default seed."""
    names = _find_names(panel.title)
    data = max(filter(_is_sample, panel.series), key=_compute_variation, default=None)
    if data is None:
        if not names:
            return None
        return _SignalPanel(panel, names[0], None, *sample(signals.ALL[names[0]]))
    x, y = data.get_vertices()
    losses = {name: np.sum((y - signal(x)) ** 2) for name, signal in signals.ALL.items()}
    best_name = min(losses, key=losses.__getitem__)
    max_loss = losses[best_name] * (1 + MAX_EXCESS_LOSS / len(x))
    name = next((name for name in names if losses[name] <= max_loss), best_name)
    return _SignalPanel(panel, name, data, x, y)


def _compute_slopes(series: Series) -> np.ndarray:
    """Return the absolute slope between each pair of neighbouring vertices."""
    x, y = series.get_vertices()
    x, indices = np.unique(x, return_index=True)
    return np.abs(np.diff(y[indices]) / np.diff(x))


def _is_sample(series: Series) -> bool:
    """Return whether `series` has irregular inputs inside (0, 1), and is not a Lipschitz fit."""
    x = np.unique(series.get_vertices()[0])
    if len(x) < 20 or x[0] <= 0 or x[-1] >= 1 or np.diff(x).std() < 1e-9:
        return False
    slopes = _compute_slopes(series)
    return bool(np.mean(slopes >= 0.99 * slopes.max()) < 0.1)  # many slopes of a fit equal B


def _compute_variation(series: Series) -> float:
    """Return the total variation, which is at least as large for a sample as for any fit to it."""
    return np.abs(np.diff(series.get_vertices()[1])).sum()


def _read_panels() -> dict[str, list[_SignalPanel]]:
    """Map the name of each signal to the panels that show it."""
    panels = list(filter(None, map(_identify_signal, read_drawing("ex8_plot").panels)))
    return {name: [panel for panel in panels if panel.name == name] for name in signals.ALL}


def _require_any(panels: list[_SignalPanel], require: Callable[[_SignalPanel], None]) -> None:
    """Raise the first error of `require`, preferring `Undecided`, unless it accepts a panel."""
    errors: list[Exception] = []
    for panel in panels:
        try:
            return require(panel)
        except (Wrong, Undecided) as error:
            errors.append(error)
    raise min(errors, key=lambda error: isinstance(error, Wrong))


def _check_signals(require: Callable[[_SignalPanel], None]) -> None:
    for name, panels in _read_panels().items():
        if not panels:
            message = f"No panel shows a sample from `{name}`. Each signal needs its own panel."
            raise Wrong("missing panel", message)
        _require_any(panels, require)


def _check_samples() -> None:
    _check_signals(_require_sample)
    _check_signals(_require_name)


def _require_sample(view: _SignalPanel) -> None:
    if view.data is None:
        raise Wrong("no data", f"The panel `{view.name}` has no data. Draw the observations.")
    noise = np.sqrt(np.mean((view.y - signals.ALL[view.name](view.x)) ** 2))
    if len(view.x) != SAMPLE_SIZE or not NOISE_RANGE[0] < noise < NOISE_RANGE[1]:
        raise Wrong(
            "wrong sample",
            f"One panel has {len(view.x)} points, with noise of about {noise:.2f}. Draw the "
            "observations of a sample with `n=100` and `sigma=0.1`.",
        )


def _require_name(view: _SignalPanel) -> None:
    panel = view.panel
    labels = [series.label for series in panel.series]
    text = "\n".join([panel.x_label, panel.y_label, panel.annotations, *labels])
    names = _find_names(panel.title)
    if view.name in (names or _find_names(text)):
        return
    if names:
        message = f"The panel with the sample from `{view.name}` is titled `{names[0]}`."
        raise Wrong("wrong title", f"{message} Each title must name its own signal.")
    message = f"The check finds no name on the panel for `{view.name}`. Put the name in its title."
    if panel.title or panel.annotations or view.name in _find_names(read_drawing("ex8_plot").text):
        raise Undecided(f"{message} If you leave it as it is, a person will mark it.")
    raise Wrong("no title", message)


def _list_curves(view: _SignalPanel) -> list[Series]:
    """Return the series that are lines, or markers so dense that they appear as one."""
    curves = []
    for series in view.list_other_series():
        x, y = series.get_vertices()
        if series.has_line:
            curves.append(series)
        elif len(x) >= MIN_CURVE_MARKERS:
            curves.append(series._replace(x=x, y=y, has_line=True))
    return curves


def _require_first_curve(view: _SignalPanel) -> None:
    fit, prefix = view.fit_curve(1), f"In the panel for `{view.name}`,"
    fitted = fit(view.x)
    pieces = [s for s in _list_curves(view) if view.compute_distance(s, fit) <= VERTEX_TOLERANCE]
    if not any((np.abs(s.evaluate(view.x) - fitted) <= LINE_TOLERANCE).any() for s in pieces):
        if view.data is None:
            raise Undecided(f"{prefix} the check needs the data in order to test the curve.")
        raise Wrong(
            "wrong curve",
            f"{prefix} no curve is the fit with B = 1. It must join that sample's fitted values "
            "by straight segments.",
        )
    steps = [np.diff(series.x) for series in pieces]
    if all((step > 0).any() and (step < 0).any() for step in steps):
        message = "the line joins unsorted inputs. Evaluate the curve on an increasing grid."
        raise Wrong("unsorted line", f"{prefix} {message}")
    inputs = np.concatenate([series.get_vertices()[0] for series in pieces])
    start, end = inputs.min(), inputs.max()
    if max(start, 1 - end) > MAX_END_GAP or start == view.x.min() or end == view.x.max():
        message = f"the curve runs from {start:.3f} to {end:.3f}. Draw it from 0 to 1."
        raise Wrong("short curve", f"{prefix} {message}")
    markers = view.panel._replace(series=[s for s in view.panel.series if s.has_markers])
    if not markers.series or not markers.shows_points(view.x, fitted, VERTEX_TOLERANCE):
        message = "the fitted values for B = 1 are missing. Draw them as points on the curve."
        raise Wrong("no fitted values", f"{prefix} {message}")


def _check_second_curves() -> None:
    """Require a larger bound for each signal that B = 1 misses by more than the noise."""
    grid = np.linspace(0, 1, 200)
    for name, panels in _read_panels().items():
        values = signals.ALL[name](grid)
        if np.std(fit_lipschitz(grid, values, 1).fitted - values) <= SIGMA:
            continue
        if not panels:
            raise Wrong("missing panel", "A signal that needs a second curve has no panel.")
        _require_any(panels, _require_second_curve)


def _require_second_curve(view: _SignalPanel) -> None:
    first_fit, has_unknown_curve = view.fit_curve(1), False
    for series in view.list_other_series():
        x, y = series.get_vertices()
        known_curves = first_fit, signals.ALL[view.name]
        is_known = min(view.compute_distance(series, c) for c in known_curves) <= VERTEX_TOLERANCE
        if is_known or len(np.unique(x)) < 10:
            continue
        B = _estimate_bound(view, series)
        if view.compute_distance(series, view.fit_curve(B)) > 2 * VERTEX_TOLERANCE:
            has_unknown_curve = True
        elif B >= MIN_LARGER_BOUND and (series.has_line or not np.isin(y, view.y).all()):
            return
    if has_unknown_curve:
        raise Undecided(
            f"In the panel for `{view.name}`, a curve is not a Lipschitz fit to the data shown. If "
            "you leave it as it is, a person will mark it."
        )
    raise Wrong(
        "no larger bound",
        "In at least one panel, the curve for B = 1 clearly misses the trend of the data, and no "
        "curve has a larger bound. Compare each curve with its data.",
    )


def _estimate_bound(view: _SignalPanel, series: Series) -> float:
    """Return the bound of the fit that is nearest to `series`."""
    # The steepest slope is the bound, unless the grid is coarser than every steepest segment.
    slope = max(_compute_slopes(series).max(), 1e-3)

    def compute_distance(log_factor: float) -> float:
        return view.compute_distance(series, view.fit_curve(slope * np.exp(log_factor)))

    if compute_distance(0) <= VERTEX_TOLERANCE:
        return slope
    start = min(np.arange(-0.5, 8, 0.25), key=compute_distance)
    result = minimize_scalar(compute_distance, bounds=(start - 0.25, start + 0.25))
    return slope * np.exp(result.x)
