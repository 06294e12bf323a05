"""Checks of a plot of the running times of the all-pairs and the adjacent-pairs fit.

Times vary between machines and runs, so an unexpected shape is undecided, and never wrong.
"""

from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray
from ..drawing import Drawing, contains_words
from ..exceptions import Undecided, Wrong
from ..figures.panels import Panel, Series

SIZES = np.array([10, 20, 40, 80, 160, 400, 1600])
SHARED_SIZE_COUNT = 5  # all pairs is timed at this many of SIZES
MIN_SIZE_COUNT = 3
MIN_SECONDS = 1e-5
# A curve may end at a time above this, because the next size may have exceeded two seconds.
MIN_STOP_SECONDS = 0.2
MIN_ALL_PAIRS_SLOPE = 1.3
MIN_TIME_RATIO = 3
ADJACENT_WORDS = ("adj", "neighbo")


class TimingCurve(NamedTuple):
    panel: Panel
    series: Series
    seconds: FloatArray  # at the first few of SIZES


def find_curve_pairs(drawing: Drawing) -> list[tuple[TimingCurve, TimingCurve]]:
    """Return each pair of curves that could be (all pairs, adjacent pairs), or raise `Wrong`."""
    curves = [_read_curve(panel, series) for panel in drawing.panels for series in panel.series]
    curves = [curve for curve in curves if _is_measured(curve.seconds)]
    pairs = [
        (first, second)
        for first in curves
        for second in curves
        if _rank_curve(first) < _rank_curve(second) and first.seconds[0] != second.seconds[0]
    ]
    if not pairs:
        message = "The plot needs two curves of measured times, at n = 10, 20, 40 and so on."
        raise Wrong("missing timings", message)
    return pairs


def check_sizes(drawing: Drawing) -> None:
    """Require both curves at all their sizes, unless a slow fit ended one."""

    def is_complete(curve: TimingCurve, size_count: int) -> bool:
        return len(curve.seconds) >= size_count or curve.seconds[-1] > MIN_STOP_SECONDS

    if not any(
        is_complete(all_pairs, SHARED_SIZE_COUNT) and is_complete(adjacent, len(SIZES))
        for all_pairs, adjacent in find_curve_pairs(drawing)
    ):
        message = "Time `all_pairs` up to n = 160, and `adjacent_pairs` up to n = 1,600."
        raise Wrong("missing sizes", message)


def check_plot(drawing: Drawing) -> None:
    """Require one panel that has both curves, logarithmic axes and labels."""
    errors: list[Wrong | Undecided] = []
    for all_pairs, adjacent in find_curve_pairs(drawing):
        if all_pairs.panel is adjacent.panel:
            try:
                _check_panel(all_pairs, adjacent)
            except (Wrong, Undecided) as error:
                errors.append(error)
            else:
                return
    if not errors:
        raise Wrong("separate plots", "Draw both curves on one pair of axes.")
    raise max(errors, key=lambda error: isinstance(error, Undecided))


def _check_panel(all_pairs: TimingCurve, adjacent: TimingCurve) -> None:
    panel = all_pairs.panel
    panel.require_log_axes()
    panel.require_axis_labels()
    if len(panel.legend) < 2 and not contains_words(panel.annotations, *ADJACENT_WORDS):
        raise Wrong("no legend", "Add a legend that names the function of each curve.")
    size_count = len(all_pairs.seconds)
    is_swapped = contains_words(all_pairs.series.label, *ADJACENT_WORDS) and contains_words(
        adjacent.series.label, "all"
    )
    if is_swapped and size_count < len(adjacent.seconds):
        raise Wrong("labels exchanged", "The legend gives each curve the name of the other one.")
    slopes = np.diff(np.log(all_pairs.seconds)) / np.diff(np.log(SIZES[:size_count]))
    ratio = all_pairs.seconds[-1] / adjacent.seconds[size_count - 1]
    if is_swapped or (slopes[-2:].max() < MIN_ALL_PAIRS_SLOPE and ratio < MIN_TIME_RATIO):
        raise Undecided(
            "The time of `all_pairs` does not increase as quickly as expected. Confirm that each "
            "curve times its own function. If it does, a person will mark the plot."
        )


def _read_curve(panel: Panel, series: Series) -> TimingCurve:
    """Return the times at the vertices of `series`, up to the first of SIZES that has none."""
    seconds = []
    for size in SIZES:
        values = series.y[np.isclose(series.x, size) & np.isfinite(series.y)]
        if not values.size:
            break
        seconds.append(np.median(values))
    unit_seconds = 1e-3 if contains_words(panel.y_label, "ms", "millis") else 1
    return TimingCurve(panel, series, np.array(seconds) * unit_seconds)


def _is_measured(seconds: FloatArray) -> bool:
    """Return whether `seconds` can be timings, and not counts or an exact power of the size."""
    if len(seconds) < MIN_SIZE_COUNT or seconds.min() < MIN_SECONDS or not (seconds % 1).any():
        return False
    slopes = np.diff(np.log(seconds)) / np.diff(np.log(SIZES[: len(seconds)]))
    return bool(np.ptp(slopes) > 1e-6)


def _rank_curve(curve: TimingCurve) -> tuple[int, float]:
    """Return a sort key that is larger for the faster function."""
    return len(curve.seconds), -curve.seconds[-1]
