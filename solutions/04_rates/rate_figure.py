"""The check of Exercise 4.2(b), which reads the power laws and the rates in an answer.

It fits the points that the student drew, so that an error in the study is not charged twice.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

import lipkit as lk
from lipkit.checks import Drawing, Undecided, Wrong, find_numbers, read_drawing, run
from lipkit.checks.error_figure import (
    FITTERS,
    KIND_PATTERNS,
    MARKER_NOTICE,
    MODEL_PATTERNS,
    SIZES,
    ErrorCurve,
    find_names,
    list_curves,
    read_power_law,
)
from lipkit.rates import KINDS, PowerLaw

CURVE_COUNT = 8
LAW_TOLERANCE, ROUNDED_LAW_TOLERANCE = 0.03, 0.12  # relative
RATE_TOLERANCE = 0.0061  # allows rounding to two decimal places


def check_plot() -> None:
    """Check Exercise 4.2(b)."""
    parts = {
        "Fitting the power laws": _check_fits,
        "Drawing the predictions of the MSE": _check_predictions,
        "Reporting the eight rates": _check_rates,
    }
    run("Exercise 4.2(b)", parts)


class _Method(NamedTuple):
    """One way to fit and draw the power laws, which may be a known error."""

    fitted_power: float  # the power of the plotted values to which the law is fitted
    drawn_power: float  # the power of the law that is drawn
    uses_logarithms: bool = False

    def fit_law(self, curve: ErrorCurve) -> PowerLaw:
        sizes, values = SIZES[curve.indices], curve.values**self.fitted_power
        if not self.uses_logarithms:
            return _fit_power_law(tuple(sizes), tuple(values))
        slope, intercept = np.polyfit(np.log(sizes), np.log(values), 1)
        return PowerLaw(np.exp(intercept), -slope)

    def is_drawn(self, curve: ErrorCurve, tolerance: float = LAW_TOLERANCE) -> bool:
        """Return whether the panel of `curve` shows this method's result for it."""
        expected = self.fit_law(curve)(SIZES) ** self.drawn_power
        laws = filter(None, map(read_power_law, curve.panel.series))
        return any(np.allclose(law(SIZES), expected, tolerance, 0) for law in laws)


CORRECT_METHOD = _Method(0.5, 2)
METHODS = CORRECT_METHOD, _Method(0.5, 1), _Method(1, 1), _Method(1, 2), _Method(0.5, 2, True)
_fit_power_law = cache(lk.power_law)


def _read_rate_plot() -> tuple[Drawing, list[ErrorCurve], _Method | None]:
    """Return the drawing, its distinct curves, and the method that explains eight of their laws."""
    drawing = read_drawing("ex12_plot", log_inputs=SIZES)
    curves = list_curves(drawing)
    for method in METHODS:
        explained = {tuple(curve.values): curve for curve in curves if method.is_drawn(curve)}
        if len(explained) >= CURVE_COUNT:
            return drawing, list(explained.values()), method
    return drawing, list({tuple(curve.values): curve for curve in curves}.values()), None


def _shows_rmse(curves: list[ErrorCurve]) -> bool:
    """Return whether the last values are too large for MSEs, and too small for MSEs times 1,000."""
    return all(0.012 < curve.values[-1] < 0.1 for curve in curves)


def _require_eight_curves(drawing: Drawing, curves: list[ErrorCurve], needs_points: bool) -> None:
    """Raise `Wrong` if curves are missing, or `Undecided` if their rates may still be reported."""
    if len(curves) >= CURVE_COUNT:
        return
    message = f"The check finds {len(curves)} different sets of MSE points, and needs all eight."
    if needs_points or len({token.value for token in _iter_numbers(drawing)}) < 5:
        raise Wrong("missing points", message)
    raise Undecided(f"{message} {MARKER_NOTICE}")


def _check_fits() -> None:
    drawing, curves, method = _read_rate_plot()
    _require_eight_curves(drawing, curves, needs_points=False)
    if method is None:
        if _are_rates_reported(drawing, curves, CORRECT_METHOD, require_labels=False):
            return
        message = "Neither your lines nor your rates are the eight fits to the points drawn."
        raise Wrong("wrong fit", f"{message} Give `fit_rate` the MSEs of one curve at a time.")
    if method.uses_logarithms:
        message = "Your laws are straight-line fits to the logarithms, not nonlinear least squares."
        raise Undecided(f"{message} {MARKER_NOTICE}")
    if method.fitted_power == 1 and not _shows_rmse(curves):
        message = "Your laws are fitted to the MSE. They must be fitted to its square root."
        raise Wrong("MSE for RMSE", message)


def _check_predictions() -> None:
    drawing, curves, method = _read_rate_plot()
    _require_eight_curves(drawing, curves, needs_points=True)
    if method is None:
        message = "A set of points lacks the line of its own power law, which predicts the MSE."
        if all(CORRECT_METHOD.is_drawn(curve, ROUNDED_LAW_TOLERANCE) for curve in curves):
            raise Undecided(f"{message} Did you round the parameters? {MARKER_NOTICE}")
        raise Wrong("wrong predictions", message)
    if method.fitted_power == 1 and _shows_rmse(curves):
        raise Wrong("RMSE plotted", "Your points are RMSEs. Plot the MSEs and their predictions.")
    if method == _Method(0.5, 1):
        raise Wrong("not squared", "Your lines predict the RMSE, but your points are MSEs.")


def _check_rates() -> None:
    drawing, curves, method = _read_rate_plot()
    _require_eight_curves(drawing, curves, needs_points=False)
    methods = [CORRECT_METHOD, method or CORRECT_METHOD]  # an error in the fit is charged once
    if any(_are_rates_reported(drawing, curves, m, require_labels=True) for m in methods):
        return
    if not any(_are_rates_reported(drawing, curves, m, require_labels=False) for m in methods):
        message = (
            "Print each curve's beta, or put it in the legend, to at least two decimal places."
        )
        raise Wrong("rates missing", f"The check does not find all eight rates. {message}")
    message = "Label each rate with its own model and kind of error."
    if any(token.models and token.kinds for token in _iter_numbers(drawing)):
        raise Undecided(f"{message} {MARKER_NOTICE}")
    raise Wrong("rates not labelled", message)


class _Number(NamedTuple):
    """A reported number, with the names on its line, or else those in the surrounding text."""

    value: float
    models: set[str]
    kinds: set[str]


def _iter_numbers(drawing: Drawing) -> Iterator[_Number]:
    """Yield each number in the text and the figures that could be a rate."""
    for text in (drawing.text, *(panel.text for panel in drawing.panels)):
        header = ""
        for line in text.splitlines():
            values = find_numbers(line)
            header = header if len(values) or len(line.split()) < 2 else line
            models, kinds = (
                _name_columns(patterns, len(values), line, header, text)
                for patterns in (MODEL_PATTERNS, KIND_PATTERNS)
            )
            yield from (n for n in map(_Number, values, models, kinds) if 0 < n.value < 2)


def _name_columns(
    patterns: dict[str, str], column_count: int, line: str, header: str, text: str
) -> list[set[str]]:
    """Return the names for each number of `line`: its own, its table column's, or any in `text`."""
    column_names = [names for word in header.split() if (names := find_names(patterns, word))]
    if len(column_names) == column_count > 1 and not find_names(patterns, line):
        return column_names
    return [find_names(patterns, line, text)] * column_count


def _are_rates_reported(
    drawing: Drawing, curves: list[ErrorCurve], method: _Method, require_labels: bool
) -> bool:
    """Return whether eight of `curves` each have a reported number that is their rate."""
    numbers = list(_iter_numbers(drawing))
    is_match = np.zeros((len(curves), len(numbers)), bool)
    for row, curve in zip(is_match, curves):
        beta = method.fit_law(curve).beta
        models, kinds = curve.find_models() or set(FITTERS), curve.find_kinds() or set(KINDS)
        for index, number in enumerate(numbers):
            is_labelled = bool(models & number.models and kinds & number.kinds)
            is_close = abs(number.value - beta) <= RATE_TOLERANCE
            row[index] = is_close and (is_labelled or not require_labels)
    return bool(is_match[linear_sum_assignment(is_match, maximize=True)].sum() >= CURVE_COUNT)
