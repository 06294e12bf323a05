"""The rubric test of Exercise 5.7(b), which compares two estimates of the noise variance."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lipkit.checks import (
    Drawing,
    NotAttempted,
    Panel,
    Series,
    StudentError,
    Undecided,
    Wrong,
    check_choice,
    contains_words,
    find_numbers,
    read_drawing,
    run,
)
from lipkit.checks.dimensions import require_neighbour_estimate

QUESTION_ID = "ex7_plot"
DIMENSIONS = np.array([1, 2, 4, 8])
SIGMA = 0.2
CHOICE_OPTIONS = {"estimate": "ABC", "residual": "ABCD", "neighbour": "ABCD"}


class Estimate(NamedTuple):
    name: str
    name_pattern: str  # matches a legend entry that refers to this estimate
    means: np.ndarray  # of the estimate divided by SIGMA**2, over 500 samples, at DIMENSIONS
    tolerances: np.ndarray  # about five standard errors of a mean of 30 samples

    def matches(self, values: np.ndarray) -> bool:
        return bool(np.all(np.abs(values - self.means) <= self.tolerances))


RESIDUAL = Estimate(
    "residual",
    r"resid|hat|\u0302",
    np.array([0.885, 0.61, 0.221, 0.035]),
    np.array([0.09, 0.075, 0.045, 0.017]),
)
NEIGHBOUR = Estimate(
    "neighbour",
    r"neighbo|tilde|\u0303",
    np.array([1.0, 1.01, 1.1, 1.35]),
    np.array([0.13, 0.13, 0.135, 0.17]),
)


class Curve(NamedTuple):
    panel: Panel
    series: Series
    values: np.ndarray  # at DIMENSIONS


def check_simulation(
    choices: Any, neighbour_variance: Any, keys: Mapping[str, Mapping[str, Any]] | None = None
) -> None:
    """Check the figure and `choices`. `keys` has the options of `check_choice` for each entry."""

    def check_values() -> None:
        drawing = read_drawing(QUESTION_ID)
        _require_estimate(drawing, RESIDUAL)
        try:
            _require_estimate(drawing, NEIGHBOUR)
        except Wrong:
            curves = _find_curves(drawing)
            has_second_curve = not all(RESIDUAL.matches(curve.values) for curve in curves)
            if not has_second_curve or _is_correct_estimator(neighbour_variance):
                raise

    def check_choices() -> None:
        for name, options in CHOICE_OPTIONS.items():
            check_choice(choices, name, options, **(keys or {}).get(name, {}))

    parts = {
        "The simulation of both estimates": check_values,
        "The plot, its labels and its reference line": _check_presentation,
        "The comment: your choice, and the effect of dimension": check_choices,
    }
    run("Exercise 5.7(b)", parts)


def _is_correct_estimator(neighbour_variance: Any) -> bool:
    """Return whether `neighbour_variance` is correct. Raise `Undecided` if it gives no result."""
    try:
        require_neighbour_estimate(neighbour_variance)
    except (NotAttempted, StudentError):
        raise Undecided(
            "No curve has the expected values of the neighbour estimate, and the check cannot run "
            "your `neighbour_variance`. A person will mark your figure."
        ) from None
    except Wrong:
        return False
    return True


def _is_reference_line(series: Series, level: float = 1) -> bool:
    y = series.y[np.isfinite(series.y)]
    return y.size > 1 and np.allclose(y, level, rtol=1e-3)


def _list_data_series(drawing: Drawing) -> list[tuple[Panel, Series]]:
    """Return each series of markers or lines that is not a reference line, with its panel."""
    return [
        (panel, series)
        for panel in drawing.panels
        for series in panel.series
        if (series.has_markers or series.has_line)
        and not (_is_reference_line(series) or _is_reference_line(series, SIGMA**2))
    ]


def _has_one_vertex_per_dimension(series: Series) -> bool:
    return np.isfinite(series.y).sum() == len(DIMENSIONS)


def _find_curves(drawing: Drawing) -> list[Curve]:
    """Return each series that has a value for each of DIMENSIONS."""
    curves = []
    for panel, series in _list_data_series(drawing):
        values = series.evaluate(DIMENSIONS)
        if _has_one_vertex_per_dimension(series):  # x may be an index, or have an offset
            is_drawn = np.isfinite(series.y)
            values = series.y[is_drawn][np.argsort(series.x[is_drawn], kind="stable")]
        if np.isfinite(values).all():
            curves.append(Curve(panel, series, values))
    return curves


def _raise_if_ungrouped(drawing: Drawing, estimate: Estimate) -> None:
    """Raise `Undecided` if the means of `estimate` may be among points that form no curve."""
    other_values = [
        value
        for _, series in _list_data_series(drawing)
        if not _has_one_vertex_per_dimension(series)
        for value in series.y
    ]
    errors = np.abs(np.reshape(other_values, (-1, 1)) - estimate.means)
    if (errors <= estimate.tolerances).any(axis=0).all():
        raise Undecided(
            "The check cannot tell which points are the means of each estimate. Draw each "
            "estimate as one curve, or a person will mark your figure."
        )


def _require_estimate(drawing: Drawing, estimate: Estimate) -> None:
    """Raise `Wrong` unless some curve of `drawing` has the means of `estimate`."""
    curves = _find_curves(drawing)
    if any(estimate.matches(curve.values) for curve in curves):
        return
    _raise_if_ungrouped(drawing, estimate)
    if any(estimate.matches(c.values / scale) for c in curves for scale in (SIGMA**2, SIGMA)):
        raise Wrong("wrong scale", "Divide each mean by the true variance, which is sigma squared.")
    if len(curves) < 2:
        raise Wrong("missing curve", "Plot both estimates, each at d = 1, 2, 4 and 8.")
    raise Wrong(
        f"wrong {estimate.name} estimate",
        f"No curve has the expected values of the {estimate.name} estimate. Compare your formula, "
        "bound, noise level, dimensions and number of samples with the exercise.",
    )


def _check_presentation() -> None:
    """Raise `Wrong` unless two curves have names, labelled axes and a reference line."""
    drawing = read_drawing(QUESTION_ID)
    curves = _find_curves(drawing)
    pairs = [(first, second) for first in curves for second in curves if first is not second]
    pairs = [p for p in pairs if RESIDUAL.matches(p[0].values)] or pairs
    pairs = [p for p in pairs if NEIGHBOUR.matches(p[1].values)] or pairs
    errors: list[Wrong | Undecided] = []
    for pair in reversed(pairs):  # the last figure is the most likely to be final
        try:
            for curve in pair:
                _require_axes(curve)
            return _require_names(drawing, *pair)
        except (Wrong, Undecided) as error:
            errors.append(error)
    if not any(RESIDUAL.matches(curve.values) for curve in curves):
        _raise_if_ungrouped(drawing, RESIDUAL)
    errors.append(Wrong("missing curve", "Plot both estimates, each at d = 1, 2, 4 and 8."))
    raise next((error for error in errors if isinstance(error, Undecided)), errors[0])


def _require_axes(curve: Curve) -> None:
    """Raise `Wrong` unless the panel of `curve` shows d, axis labels and a reference line."""
    panel = curve.panel
    panel.require_axis_labels()
    shows_index = np.array_equal(np.sort(curve.series.x), range(len(DIMENSIONS)))
    names_dimensions = set(DIMENSIONS) <= set(find_numbers(panel.annotations))
    if shows_index and not (names_dimensions or contains_words(panel.x_label, "log")):
        raise Wrong("index for dimension", "The horizontal axis shows 0, 1, 2 and 3, and not d.")
    # Values that were not divided by the variance lose only the item for the simulation.
    levels = (1, SIGMA**2) if curve.values.max() < 2 * SIGMA**2 else (1,)
    if not any(_is_reference_line(series, level) for series in panel.series for level in levels):
        raise Wrong("no reference line", "Draw a horizontal reference line at 1.")


def _get_name(curve: Curve, other: Curve) -> str:
    """Return the text that distinguishes `curve` from `other`."""
    panel = curve.panel
    legend_entry = curve.series.label if curve.series.label in panel.legend else ""
    if panel is other.panel:
        return legend_entry
    return legend_entry or f"{panel.title} {panel.y_label} {panel.annotations}".strip()


def _list_named_estimates(text: str) -> list[str]:
    return [e.name for e in (RESIDUAL, NEIGHBOUR) if re.search(e.name_pattern, text, re.IGNORECASE)]


def _require_names(drawing: Drawing, first: Curve, second: Curve) -> None:
    """Raise `Wrong` unless the curves have different names, which are not exchanged."""
    names = _get_name(first, second), _get_name(second, first)
    if all(names) and names[0] != names[1]:
        is_exchanged = list(map(_list_named_estimates, names)) == [["neighbour"], ["residual"]]
        if is_exchanged and RESIDUAL.matches(first.values):
            raise Wrong("labels exchanged", "Each curve has the name of the other estimate.")
        return
    panel = first.panel
    annotated_names = list(map(_list_named_estimates, panel.annotations.splitlines()))
    if ["residual"] in annotated_names and ["neighbour"] in annotated_names:
        return
    message = "Name the two estimates, in a legend or in the titles of their panels."
    other_text = panel.text if panel is second.panel else panel.text + drawing.text
    if len(_list_named_estimates(other_text)) == 2 or len(panel.legend) > 1:
        raise Undecided(f"{message} Otherwise a person will mark your figure.")
    raise Wrong("no legend", message)
