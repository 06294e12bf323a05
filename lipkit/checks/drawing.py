"""`read_drawing`, which gives a check the recorded output of an answer, and searches of text."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._typing import FloatArray
from .exceptions import AnswerNotRunError, NotAttempted, Undecided
from .figures.panels import Panel, Series
from .figures.recorder import MAX_TEXT_LENGTH, MAX_VERTICES, SERIES_OVERHEAD
from .runner import fetch_cell_output, get_part_context

UNREADABLE_MESSAGE = (
    "The check cannot read all of your figure. It reads matplotlib's points, lines and bars. A "
    "person will mark it."
)
ERROR_MESSAGE = "Your cell stopped with an error. Correct it, or a person will mark your answer."
AMBIGUOUS_MESSAGE = (
    "The check cannot tell which cells hold your answer. Run your answer's cell, and then this "
    "check."
)
NO_FIGURE_MESSAGE = "Your cell showed no matplotlib figure with data, so a person will mark it."
GUESS_WARNING = "This result is for the cell that you ran before the check."
LOGARITHM_MESSAGE = "Your plot shows logarithms on linear axes, so a person will mark it."
CALL_PATTERN = re.compile(r"^[^#\n]*\w\(", re.MULTILINE)
OTHER_LIBRARY_PATTERN = re.compile(r"\b(plotly|bokeh|altair|hvplot|px\.|alt\.|Image\(|SVG\()")
NUMBER_PATTERN = re.compile(r"(?<![\w.])-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
BASE_PATTERNS = {10: r"log\W*_?\W*(10|₁₀)", 2: r"log\W*_?\W*[2₂]", np.e: r"\bln\b"}


class Drawing(NamedTuple):
    """What an answer drew and printed."""

    panels: list[Panel]  # of all its figures, in the order in which they were shown
    text: str  # what it printed, and the text of the values and tables that it displayed


def read_drawing(question_id: str, *, log_inputs: ArrayLike | None = None) -> Drawing:
    """Return the output of the answer cell `question_id`, and of the cells added directly after it.

    Call this inside a part. If some of the output cannot be read, or may belong to another cell, a
    `Wrong` that the part raises later becomes `Undecided`.

    Parameters
    ----------
    question_id : str
        The id of the manually graded cell.
    log_inputs : array_like, optional
        Values of x that a plot on logarithmic axes must have. A panel that has their logarithms on
        a linear axis is converted to the original values on logarithmic axes.
    """
    try:
        output = fetch_cell_output(question_id)
        panels = _parse_panels(output["panels"]) if output else []
    except Exception:  # under the grader, `output` is untrusted
        raise Undecided(UNREADABLE_MESSAGE) from None
    if not output:
        raise AnswerNotRunError
    source, text = (str(output[key])[:MAX_TEXT_LENGTH] for key in ("source", "text"))
    context = get_part_context()
    if output["is_ambiguous"]:
        context.doubt = AMBIGUOUS_MESSAGE
    elif not output["is_readable"] or OTHER_LIBRARY_PATTERN.search(source):
        context.doubt = UNREADABLE_MESSAGE
    elif output["has_error"]:
        context.doubt = ERROR_MESSAGE
    if output["is_guess"]:
        context.warnings.append(GUESS_WARNING)
    if not panels and (CALL_PATTERN.search(source) or output["has_error"]):
        raise Undecided(context.doubt or NO_FIGURE_MESSAGE)
    if not panels:
        raise NotAttempted
    if log_inputs is not None:
        panels = [_undo_logarithms(panel, np.asarray(log_inputs, float)) for panel in panels]
    return Drawing(panels, text)


def _parse_panels(rows: Any) -> list[Panel]:
    """Return the panels that the untrusted `rows` describe, or raise any `Exception`."""
    panels, vertex_count = [], 0
    for series_rows, legend, *texts, has_axis_labels, x_limits, y_limits in rows:
        series = []
        for x, y, label, colour, style, *flags in series_rows:
            vertex_count += len(x) + SERIES_OVERHEAD
            if vertex_count > MAX_VERTICES:
                raise ValueError(f"vertex_count={vertex_count} exceeds {MAX_VERTICES}")
            x, y = np.array([x, y], float).reshape(2, len(x))
            series.append(Series(x, y, str(label), str(colour), str(style), *map(bool, flags)))
        title, x_label, y_label, annotations = (str(text)[:MAX_TEXT_LENGTH] for text in texts)
        left, right, bottom, top = map(float, (*x_limits, *y_limits))
        labels = list(map(str, legend)), title, x_label, y_label, annotations
        panels.append(Panel(series, *labels, bool(has_axis_labels), (left, right), (bottom, top)))
    return [panel for panel in panels if panel.series]


def _undo_logarithms(panel: Panel, inputs: FloatArray) -> Panel:
    """Return `panel` in the original units, if the student plotted logarithms on a linear axis."""
    x = np.concatenate([series.x for series in panel.series])
    x_bases = [b for b in BASE_PATTERNS if np.isclose(b ** x[:, None], inputs).any(axis=0).all()]
    if not (x_bases or np.isclose(x[:, None], inputs).any()):  # the panel shows something else
        return panel
    y_bases = [b for b, pattern in BASE_PATTERNS.items() if re.search(pattern, panel.y_label, re.I)]
    is_named = y_bases or contains_words(panel.y_label, "log")
    is_negative = all(np.nanmin(series.y) < 0 for series in panel.series)
    converted = []
    for series in panel.series:
        if x_bases and not series.is_log_x:
            series = series._replace(x=x_bases[0] ** series.x, is_log_x=True)
        # A label such as "error (log scale)" on a linear axis does not make the values logarithms.
        if (is_negative or y_bases or (is_named and x_bases)) and not series.is_log_y:
            series = series._replace(y=[*y_bases, *x_bases, np.e][0] ** series.y, is_log_y=True)
        converted.append(series)
    if any(new is not old for new, old in zip(converted, panel.series)):  # a base may be misread
        get_part_context().doubt = get_part_context().doubt or LOGARITHM_MESSAGE
    return panel._replace(series=converted)


def contains_words(text: str, *phrases: str) -> bool:
    """Return whether one of `phrases` starts at a word of `text`, ignoring case and punctuation."""
    words, *patterns = (
        " " + " ".join(re.findall(r"[^\W_]+", value.casefold())) for value in (text, *phrases)
    )
    return any(pattern in words for pattern in patterns)


def find_numbers(text: str) -> FloatArray:
    """Return the decimal numbers in `text`, in order."""
    return np.array(NUMBER_PATTERN.findall(text.replace("\N{MINUS SIGN}", "-")), float)
