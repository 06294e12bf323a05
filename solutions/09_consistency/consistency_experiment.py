"""The rubric test of Exercise 9.9(a), which reads the plots and the exponents of a simulation.

The results are random, and depend on the order of the student's loops. Each plotted curve is
therefore identified by its values, which must be near the typical values of one problem and metric.
"""

import re
from itertools import product
from typing import NamedTuple

import numpy as np

from lipkit import power_law
from lipkit.checks import (
    Drawing,
    Panel,
    Series,
    Undecided,
    Wrong,
    contains_words,
    find_numbers,
    read_drawing,
    run,
)

SIZES = np.array([100, 400, 1600, 6400])
PROBLEM_NAMES = ("coin", "coin, sometimes certain", "waiting time", "coin, B too small")
NAME_PATTERN = re.compile(  # group k + 1 matches PROBLEM_NAMES[k], or its distinguishing words
    r"(coin(?![\W_]*(?:sometimes|certain|b[\W_]*too|small|too)))|(certain)|(wait)|(small)", re.I
)
UNIFORM, RMSE, MSE = "mean uniform error", "RMSE", "MSE"
METRIC_PHRASES = {UNIFORM: ("unif", "max", "sup", "largest"), RMSE: ("rms", "root", "l2")}

# For each problem and size: the geometric mean of a metric over 20 samples, and the standard
# deviation of its logarithm. They are bootstrap estimates from 200 to 1,000 fits each.
TYPICAL_VALUES = {
    UNIFORM: np.array(
        [
            [0.2979, 0.1822, 0.1176, 0.0727],
            [0.1650, 0.1106, 0.0747, 0.0492],
            [1.1380, 0.6870, 0.4559, 0.3017],
            [0.2398, 0.2096, 0.1965, 0.1910],
        ]
    ),
    RMSE: np.array(
        [
            [0.1262, 0.0713, 0.0427, 0.0259],
            [0.0628, 0.0376, 0.0233, 0.0145],
            [0.4765, 0.2716, 0.1689, 0.1050],
            [0.1394, 0.1259, 0.1212, 0.1198],
        ]
    ),
}
LOG_DEVIATIONS = {
    UNIFORM: np.array([[68, 59, 53, 51], [69, 57, 56, 51], [90, 68, 55, 44], [32, 20, 10, 5]])
    / 1e3,
    RMSE: np.array([[53, 44, 34, 27], [87, 62, 59, 47], [82, 54, 47, 35], [25, 9, 3, 1]]) / 1e3,
}
MAX_Z_SCORE = 5
MIN_LOG_DEVIATION = 0.003  # allows for rounding, and for a slightly different grid
MAX_LOG_OFFSET = 0.15  # of a point from its sample size, which a plot may add to separate markers

# With seed 0, the usual orders of loops all begin with the same samples of the first problem at
# n = 100. Their exact statistics identify errors that are smaller than the random variation.
FIRST_VALUES = {UNIFORM: 0.311564321, RMSE: 0.1219247}
FIRST_VALUES_OF_FEWER_SAMPLES = (0.249073319, 0.232585837, 0.233374867, 0.286564529, 0.306270239)
FIRST_VALUES_OF_KNOWN_ERRORS = (
    (RMSE, 0.117442124, "You average the RMSEs of the fits. Take the square root last."),
    (RMSE, 0.0928526851, "You plot the mean absolute error in place of the RMSE."),
    (RMSE, 0.121880047, "You plot the standard deviation of the errors in place of the RMSE."),
    (RMSE, 0.11331813, "You measure the errors at the inputs. Measure them on the grid."),
    (RMSE, 0.109208586, "Your RMSE uses only the last of the 20 samples."),
    (UNIFORM, 0.300585788, "You measure the errors at the inputs. Measure them on the grid."),
    (UNIFORM, 0.262612688, "You plot the median of the uniform errors. Plot their mean."),
    (UNIFORM, 0.228387982, "Take the absolute value of the errors before their maximum."),
    (UNIFORM, 0.240059081, "Your uniform error uses only the last of the 20 samples."),
)
MAX_SUMMARY_SERIES = 24  # a plot with more series may show the errors of single fits

EXPONENT_TOLERANCE = 0.006  # two decimal places
EXPONENT_RANGES = ((0.25, 0.5), (0.25, 0.5), (0.25, 0.5), (0, 0.15))


class _Curve(NamedTuple):
    """A plotted series whose values are those of `metric` for `PROBLEM_NAMES[problem_index]`."""

    problem_index: int
    metric: str
    values: np.ndarray  # at SIZES, or NaN where the series has no point
    series: Series
    panel: Panel


def check_likelihood_experiment() -> None:
    """Check Exercise 9.9(a) from the output of the cell `open_plot`."""
    parts = {
        "The simulation and the fits": _check_simulation,
        "The two panels": _check_panels,
        "The four exponents": _check_exponents,
    }
    run("Exercise 9.9(a)", parts)


def _read_values(series: Series) -> np.ndarray:
    """Return the height of the vertex of `series` at each of `SIZES`, or NaN if it has none."""
    offsets = np.nan_to_num(np.abs(np.log(series.x / SIZES[:, None])), nan=np.inf)
    is_drawn = (offsets.min(axis=1) <= MAX_LOG_OFFSET) & (series.has_line or series.has_markers)
    return np.where(is_drawn, series.y[offsets.argmin(axis=1)], np.nan)


def _compute_z_score(values: np.ndarray, problem_index: int, metric: str) -> float:
    """Return the largest standardised deviation from the typical values, of a point or the mean."""
    if metric == MSE:
        values, metric = np.sqrt(values), RMSE
    deviations = np.hypot(LOG_DEVIATIONS[metric][problem_index], MIN_LOG_DEVIATION)
    scores = np.log(values / TYPICAL_VALUES[metric][problem_index]) / deviations
    scores = scores[np.isfinite(scores)]
    if len(scores) < 2:
        return np.inf
    return max(np.abs(scores).max(), abs(scores.sum()) / np.sqrt(len(scores)))


def _read_curves() -> tuple[Drawing, list[_Curve]]:
    """Return the answer's output, and each of its series that matches a problem and a metric."""
    drawing = read_drawing("open_plot", log_inputs=SIZES)
    candidates = list(product(range(len(PROBLEM_NAMES)), (UNIFORM, RMSE, MSE)))
    curves = []
    for panel in drawing.panels:
        for series in panel.series:
            values = _read_values(series)
            score, candidate = min((_compute_z_score(values, *c), c) for c in candidates)
            if score <= MAX_Z_SCORE:
                curves.append(_Curve(*candidate, values, series, panel))
    return drawing, curves


def _has_first_value(drawing: Drawing, *values: float) -> bool:
    """Return whether a plot of averages has one of `values`, to seven digits, at n = 100."""
    actual = [_read_values(series)[0] for panel in drawing.panels for series in panel.series]
    is_match = np.isclose(np.array(actual)[:, None], values, rtol=1e-7, atol=0)
    return len(actual) <= MAX_SUMMARY_SERIES and bool(is_match.any())


def _has_too_few_samples(drawing: Drawing) -> bool:
    has_expected_value = _has_first_value(drawing, *FIRST_VALUES.values())
    return not has_expected_value and _has_first_value(drawing, *FIRST_VALUES_OF_FEWER_SAMPLES)


def _require_any_curve(curves: list[_Curve]) -> None:
    if not curves:
        raise Undecided(
            "No curve has the expected errors against n. Check the sizes, each problem's `B` and "
            "family, and that you compare each fit with the true parameter. If you leave it as it "
            "is, a person will mark it."
        )


def _check_simulation() -> None:
    drawing, curves = _read_curves()
    if _has_too_few_samples(drawing):
        raise Wrong(
            "too few samples",
            "Your errors come from fewer than 20 different samples. Create the generator once, "
            "and draw a new sample for each of the 20 fits.",
        )
    _require_any_curve(curves)
    for index, name in enumerate(PROBLEM_NAMES):
        values = [curve.values for curve in curves if curve.problem_index == index]
        if not values:
            raise Wrong(
                "missing problem",
                f'No curve has the expected errors for the problem "{name}". Fit each problem '
                "with its own family and its own `B`, on 20 new samples of each size.",
            )
        if not np.isfinite(values).all(axis=1).any():
            raise Wrong("missing size", "Each curve needs the sizes 100, 400, 1,600 and 6,400.")


def _check_panels() -> None:
    drawing, curves = _read_curves()
    for metric, value, message in FIRST_VALUES_OF_KNOWN_ERRORS:
        has_expected_value = _has_first_value(drawing, FIRST_VALUES[metric])
        if not has_expected_value and _has_first_value(drawing, value):
            raise Wrong("wrong error measure", message)
    _require_any_curve(curves)
    # A problem with no curve at all has already lost the first item, and so have noisy curves.
    is_noisy = _has_too_few_samples(drawing)
    problem_indices = sorted({curve.problem_index for curve in curves})
    for metric, index in product((UNIFORM, RMSE), problem_indices):
        matches = [c for c in curves if (c.problem_index, c.metric) == (index, metric)]
        if not matches and is_noisy and any(curve.metric == metric for curve in curves):
            continue
        if not matches:
            is_squared = metric == RMSE and any(curve.metric == MSE for curve in curves)
            advice = "Take the square root." if is_squared else "Check its definition."
            message = f'No curve shows the {metric} of the problem "{PROBLEM_NAMES[index]}".'
            raise Wrong("wrong error measure", f"{message} {advice}")
        errors = [_find_panel_error(curve, curves) for curve in matches]
        if errors[-1] and all(errors):
            raise errors[-1]


def _find_panel_error(curve: _Curve, curves: list[_Curve]) -> Wrong | None:
    """Return the first error in the axes or the labels of `curve`, which is one of `curves`."""
    panel = curve.panel
    other_metric = RMSE if curve.metric == UNIFORM else UNIFORM
    try:
        panel._replace(series=[curve.series]).require_log_axes()
    except Wrong as error:
        return error
    # A reference line may resemble one curve of the other metric, so one match is not enough.
    own_indices, other_indices = (
        {c.problem_index for c in curves if c.panel is panel and c.metric == metric}
        for metric in (curve.metric, other_metric)
    )
    if own_indices <= other_indices:
        return Wrong("one panel", "Plot the uniform error and the RMSE in separate panels.")
    has_x_label = panel.has_axis_labels or any(other.panel.x_label for other in curves)
    heading = f"{panel.title} {panel.y_label}".strip()
    if not (has_x_label and (heading or panel.has_axis_labels)):
        message = (
            "Label the horizontal axis, and name the error on the vertical axis of each panel."
        )
        return Wrong("no axis label", message)
    if contains_words(heading, *METRIC_PHRASES[other_metric]) and not contains_words(
        heading, *METRIC_PHRASES[curve.metric]
    ):
        return Wrong("wrong label", f"The {curve.metric} is labelled as the {other_metric}.")
    label, name = curve.series.label, PROBLEM_NAMES[curve.problem_index]
    if label in panel.legend and label in PROBLEM_NAMES and label != name:
        return Wrong("wrong label", f'The curve of the problem "{name}" is labelled "{label}".')
    # A legend on another figure serves if the problem has the same colour there.
    if not any(
        _has_legend(other.panel, curves)
        for other in curves
        if (other.problem_index, other.series.colour) == (curve.problem_index, curve.series.colour)
    ):
        return Wrong("no legend", "Add a legend that names each problem.")
    return None


def _has_legend(panel: Panel, curves: list[_Curve]) -> bool:
    """Return whether a legend, or other text of `panel`, names the problems that it shows."""
    indices = {curve.problem_index for curve in curves if curve.panel is panel}
    return len(set(panel.legend)) >= len(indices) or indices <= set(_find_names(panel.text))


def _find_names(text: str) -> list[int]:
    """Return the index of each problem that `text` names, in order."""
    return [(match.lastindex or 1) - 1 for match in NAME_PATTERN.finditer(text)]


def _fit_exponents(curves: list[_Curve], metric: str) -> list[list[float]]:
    """Return each problem's exponents of `metric`, by `power_law` and by a fit to logarithms."""
    exponents: list[list[float]] = [[] for _ in PROBLEM_NAMES]
    for curve in curves:
        if (RMSE if curve.metric == MSE else curve.metric) == metric:
            is_drawn = curve.values > 0
            sizes = SIZES[is_drawn]
            errors = curve.values[is_drawn] ** (0.5 if curve.metric == MSE else 1)
            slope = np.polyfit(np.log(sizes), np.log(errors), 1)[0]
            exponents[curve.problem_index] += [power_law(sizes, errors).beta, -slope]
    return exponents


def _contains_value(text: str, values: list[float]) -> bool:
    return bool(np.any(np.abs(find_numbers(text)[:, None] - values) <= EXPONENT_TOLERANCE))


def _split_by_name(text: str, is_name_first: bool = True) -> list[str]:
    """Return, for each problem, the parts of `text` that follow its name, or that precede it."""
    gaps = NAME_PATTERN.split(text)[:: NAME_PATTERN.groups + 1]
    sections = [""] * len(PROBLEM_NAMES)
    for index, gap in zip(_find_names(text), gaps[is_name_first:]):
        sections[index] += f"{gap}\n"
    return sections


def _check_exponents() -> None:
    drawing, curves = _read_curves()
    exponents = _fit_exponents(curves, RMSE)
    # The minus sign in "n^-0.39" is not part of the exponent that the exercise defines.
    texts = [
        re.sub(r"(\^|\*\*)[\s({]*[-\N{MINUS SIGN}]", " ", text)
        for text in (drawing.text, "\n".join(panel.text for panel in drawing.panels))
    ]
    reports = [text for text in texts if all(_contains_value(text, e) for e in exponents)]
    if reports:
        errors = [_find_label_error(text, exponents) for text in reports]
        if errors[0] and all(errors):
            raise errors[0]
        return
    text = "\n".join(texts)
    if all(_contains_value(text, values) for values in _fit_exponents(curves, UNIFORM)):
        raise Wrong("wrong exponent", "These exponents are of the uniform error. Use the RMSE.")
    is_in_range = [
        any(low <= number <= high for number in find_numbers(section))
        for section, (low, high) in zip(_split_by_name(text), EXPONENT_RANGES)
    ]
    # If a problem's RMSE curve has lost an earlier item, any plausible exponent is accepted for it.
    is_accepted = [
        _contains_value(text, values) if values else is_plausible
        for values, is_plausible in zip(exponents, is_in_range)
    ]
    if all(is_accepted):
        return
    message = (
        "The output does not have the exponent of each of your four RMSE curves. Print each "
        "problem's name and its `lk.power_law(sizes, rmse).beta`, to at least two decimal places."
    )
    if all(is_in_range) or not curves:
        raise Undecided(f"{message} If you leave it as it is, a person will mark it.")
    raise Wrong("wrong exponent", message)


def _find_label_error(text: str, exponents: list[list[float]]) -> Exception | None:
    """Return an error unless `text`, which has all of `exponents`, says whose each one is."""
    for is_name_first in (True, False):
        if all(map(_contains_value, _split_by_name(text, is_name_first), exponents)):
            return None
    all_exponents = sum(exponents, [])
    if all(_contains_value(section, all_exponents) for section in _split_by_name(text)):
        return Wrong("wrong label", "An exponent is beside the name of another problem.")
    rows = [line for line in text.splitlines() if _contains_value(line, all_exponents)]
    row_labels = {" ".join(re.sub(r"\d*\.\d+", "", row).split()) for row in rows}
    name_count = len(PROBLEM_NAMES)
    if len(set(_find_names(text))) == name_count or len(row_labels) >= name_count:
        return None  # a table with a column for each problem, or the student's own names
    message = "Print the name of each problem beside its exponent."
    if len(set(re.findall(r"[A-Za-z]\w*", text)) - {"np", "float64", "array"}) < name_count:
        return Wrong("unlabelled exponents", message)
    return Undecided(f"{message} If you leave it as it is, a person will mark it.")
