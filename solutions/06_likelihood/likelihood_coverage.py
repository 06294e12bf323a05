"""The check of Exercise 6.11 in 06_likelihood, which reads a plot of coverage."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lipkit.checks import (
    Panel,
    Series,
    Undecided,
    Wrong,
    check_choice,
    find_numbers,
    read_drawing,
    run,
)

QUESTION_ID = "ex11_plot"
BIN_COUNT = 5
SCALE_BOUNDS = 0, 0.5, 50
UNREADABLE_MESSAGE = (
    "The check cannot find five values of the coverage for each fit. A person will mark your plot."
)


class CoverageCurve(NamedTuple):
    """The coverage of one fit in each fifth of the inputs."""

    values: np.ndarray  # fractions, even if the plot shows percentages
    is_percentage: bool
    label: str
    panel: Panel


def check_coverage(choices: Any, keys: Mapping[str, dict[str, Any]] | None = None) -> None:
    """Check Exercise 6.11. A hidden test passes `keys`, with the arguments for each choice."""
    keys = defaultdict(dict, keys or {})

    def check_explanation(bound: int) -> None:
        for name, options in ((f"coverage at {bound}", "ABCDE"), (f"cause at {bound}", "PQRST")):
            check_choice(choices, name, options, **keys[name])

    parts: dict[str, Callable[[], None]] = {
        "The three fits and their coverage": _check_values,
        "The plot, its labels and its reference line": _check_presentation,
        "The explanation for B_scale = 0": partial(check_explanation, 0),
        "The explanation for B_scale = 50": partial(check_explanation, 50),
    }
    run("Exercise 6.11", parts)


def _identify_bound(values: np.ndarray) -> float | None:
    """Return the entry of SCALE_BOUNDS whose fit can have the coverage `values`, or None.

    The fits depend on the student's seeds. These ranges contain the results of 400 simulations,
    with a margin.
    """
    if values.max() > 1 or values.mean() > 0.967:
        return None
    is_in_range = abs(values - [1, 0.99, 0.95, 0.88, 0.8]) <= [0.007, 0.05, 0.07, 0.11, 0.12]
    if is_in_range.all() and np.diff(values).max() < 0.02:
        return 0
    if values.mean() >= 0.85 and values.min() > 0.7:
        return 0.5
    return 50 if 0.62 <= values.mean() < 0.85 and values.min() > 0.4 else None


def _is_horizontal_line(series: Series, height: float) -> bool:
    x, y = series.get_vertices()
    return bool(np.allclose(y, height) and np.ptp(x) > 0)


def _has_reference_line(curve: CoverageCurve) -> bool:
    """Return whether the panel of `curve` has a line at 95%, in the same unit as `curve`."""
    height = 95 if curve.is_percentage else 0.95
    return any(_is_horizontal_line(series, height) for series in curve.panel.series)


def _read_values(series: Series) -> np.ndarray | None:
    """Return the five heights of `series`, which may be a step function, or None."""
    x, y = series.get_vertices()
    if len(x) == BIN_COUNT:
        return y
    if series.has_line and len(x) > BIN_COUNT and 1 < len(set(y)) <= BIN_COUNT:
        values = series.evaluate(x[0] + np.ptp(x) * (np.arange(BIN_COUNT) + 0.5) / BIN_COUNT)
        return values if set(values) == set(y) else None
    return None


def _read_curves(panels: list[Panel]) -> tuple[list[CoverageCurve], list[Series]]:
    """Return the curves of five values in `panels`, and the other series that are not constant."""
    curves, other_series = [], []
    for panel in panels:
        for series in panel.series:
            if _is_horizontal_line(series, 0.95) or _is_horizontal_line(series, 95):
                continue
            if (values := _read_values(series)) is not None:
                curves.append(_build_curve(values, series.label, panel))
            elif np.ptp(series.get_vertices()[1]) > 1e-9 or not series.has_line:
                other_series.append(series)
    heights = [series.get_vertices()[1] for series in other_series]
    if len(panels) == 1 and list(map(len, heights)) == [len(SCALE_BOUNDS)] * BIN_COUNT:
        # The plot has one series for each fifth, with the bound on the horizontal axis.
        return [_build_curve(values, "", panels[0]) for values in np.transpose(heights)], []
    return curves, other_series


def _build_curve(values: np.ndarray, label: str, panel: Panel) -> CoverageCurve:
    is_percentage = bool(values.max() > 1.5)
    return CoverageCurve(values / 100 if is_percentage else values, is_percentage, label, panel)


def _has_small_bins(curves: list[CoverageCurve]) -> bool:
    """Return whether each fifth's unrounded values are fractions with a denominator below 150."""
    values = np.array([curve.values for curve in curves])
    if np.allclose(values, values.round(3), rtol=0, atol=1e-9):
        return False
    counts = values[..., None] * np.arange(1, 150)  # the axes are curve, fifth and denominator
    return bool((abs(counts - counts.round()) < 1e-9).all(axis=0).any(axis=1).all())


def _check_values() -> None:
    curves, other_series = _read_curves(read_drawing(QUESTION_ID).panels)
    if curves and _has_small_bins(curves):
        message = "Each fifth has too few points. Measure the coverage on the 20,000 test points."
        raise Wrong("too few test points", message)
    bounds = [_identify_bound(curve.values) for curve in curves]
    if set(bounds).issuperset(SCALE_BOUNDS):
        for curve, bound in zip(curves, bounds):
            named_bounds = set(find_numbers(curve.label)).intersection(SCALE_BOUNDS)
            if named_bounds and bound is not None and bound not in named_bounds:
                message = "A curve is labelled with a different `B_scale` from the one it shows."
                raise Wrong("wrong label", message)
    elif other_series or not curves:
        raise Undecided(UNREADABLE_MESSAGE)
    elif len(curves) < len(SCALE_BOUNDS):
        raise Wrong("missing fit", "Plot the coverage for each of the three values of `B_scale`.")
    else:
        raise Wrong(
            "wrong coverage",
            "These values are not the coverage of the three fits. Fit on the training points, and "
            "count the test responses within 1.96 fitted scales of the fitted mean.",
        )


def _check_presentation() -> None:
    drawing = read_drawing(QUESTION_ID)
    curves, other_series = _read_curves(drawing.panels)
    if not curves:
        point_counts = [len(set(series.get_vertices()[0])) for series in other_series]
        is_one_per_fit = len(point_counts) == len(SCALE_BOUNDS) and len(set(point_counts)) == 1
        if is_one_per_fit and BIN_COUNT != point_counts[0] <= 20:
            raise Wrong("not by fifths", "Plot one value for each fifth of the interval.")
        raise Undecided(UNREADABLE_MESSAGE)
    # A further panel, such as an earlier version of the plot, need not be complete.
    required_count = min(len(curves), len(SCALE_BOUNDS))
    panels = [curve.panel for curve in curves if _has_reference_line(curve)]
    if len(panels) < required_count:
        raise Wrong("no reference line", "Draw a horizontal line at 95% coverage in each panel.")
    max(panels, key=lambda panel: panel.has_axis_labels).require_axis_labels()
    text = "\n".join(panel.text for panel in panels)
    if len(curves) < len(SCALE_BOUNDS) or set(find_numbers(text)).issuperset(SCALE_BOUNDS):
        return
    has_own_panels = len(set(map(id, panels))) >= len(SCALE_BOUNDS)
    if has_own_panels or any(len(panel.legend) > 1 for panel in panels):
        raise Undecided("Name each fit by its value of `B_scale`, or a person will mark your plot.")
    raise Wrong("no legend", "Add a legend that names each fit by its value of `B_scale`.")
