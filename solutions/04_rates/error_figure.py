"""The check of Exercise 4.1(c), and the reader of curves of MSE against sample size."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import lipkit as lk
from lipkit.checks import Drawing, Panel, Series, Undecided, Wrong, read_drawing, run
from lipkit.rates import DEFAULT_SIZES, KINDS, Fitter, Kind, PowerLaw, RateStudy

SIZES = np.array(DEFAULT_SIZES)
FITTERS: dict[str, Fitter] = {
    "line": lk.fit_line,
    "monotone": lk.fit_monotone,
    "BV": partial(lk.fit_bv, B=1),
    "Lipschitz": partial(lk.fit_lipschitz, B=1, ends="continue"),
}
MODEL_PATTERNS = {
    "line": r"lin(e|ear)?|ols",
    "monotone": r"mono\w*|isotonic",
    "BV": r"bv|tv|variation",
    "Lipschitz": r"lip\w*",
}
KIND_PATTERNS = {
    "sample": r"(?<!of )samp(le)?(?! (size|count|n\b))",
    "population": r"pop(ulation)?|out of sample",
}
SAMPLE_TOLERANCE, POPULATION_TOLERANCE = 0.003, 0.1  # relative
END_WEIGHT = 0.02  # the weight of the two ends in the coarsest grid that Exercise 4.1(a) accepts
MAX_PLAUSIBLE_RATIO = 3  # between the MSEs of two correct studies with different seeds
MARKER_NOTICE = "If you leave it as it is, a person will mark it."
UNKNOWN_VALUES_MESSAGE = (
    f"Your errors are not those of the stated study. Check the seeds and fitters. {MARKER_NOTICE}"
)
ERROR_MESSAGES = {
    "sum for mean": "Your curves show sums over the ten samples. Plot the means.",
    "RMSE for MSE": "Your curves show square roots. Plot the mean squared errors.",
}
SCALE_PATTERN = re.compile(r"1,?000(?!\d)|10\^\W*3|1e-?3|10⁻?³")


def find_names(patterns: dict[str, str], *texts: str) -> set[str]:
    """Return the keys of `patterns` that match in the first of `texts` in which any matches."""
    for text in texts:
        words = " ".join(re.findall(r"[a-z]+", text.lower()))
        if names := {name for name, p in patterns.items() if re.search(rf"\b({p})\b", words)}:
            return names
    return set()


class ErrorCurve(NamedTuple):
    """A series that has one value at each of several sample sizes."""

    panel: Panel
    series: Series
    indices: np.ndarray  # of its sizes in SIZES, in increasing order
    values: np.ndarray

    def find_models(self) -> set[str]:
        return find_names(MODEL_PATTERNS, self.series.label, self.panel.title)

    def find_scale(self) -> float:
        """Return 1,000 if the values are large and the panel's labels state that factor, or 1."""
        is_stated = SCALE_PATTERN.search(f"{self.panel.y_label} {self.panel.title}")
        return 1000 if is_stated and self.values.max() > 1 else 1

    def find_kinds(self) -> set[str]:
        text = " | ".join([self.panel.title, self.panel.y_label, self.series.label])
        return find_names(KIND_PATTERNS, text, self.panel.annotations)


def read_power_law(series: Series) -> PowerLaw | None:
    """Return the power law on which every vertex of `series` lies, if there is one."""
    logs = np.log([series.x, series.y])
    log_x, log_y = logs[:, np.isfinite(logs).all(axis=0)]
    if len(np.unique(log_x)) < 2:
        return None
    slope, intercept = np.polyfit(log_x, log_y, 1)
    is_exact = np.allclose(slope * log_x + intercept, log_y, rtol=0, atol=0.002)
    return PowerLaw(np.exp(intercept), -slope) if is_exact else None


def list_curves(drawing: Drawing) -> list[ErrorCurve]:
    """Return the curves of `drawing`, except for exact power laws, which are not measurements."""
    curves = []
    for panel in drawing.panels:
        for series in panel.series:
            points = np.unique(np.c_[series.x, series.y][series.y > 0], axis=0)
            rows, indices = np.nonzero(np.isclose(points[:, :1], SIZES))
            is_curve = 3 <= len(points) == len(set(indices)) and not read_power_law(series)
            if is_curve and (series.has_line or series.has_markers):
                curves.append(ErrorCurve(panel, series, indices, points[rows, 1]))
    return curves


@cache
def _simulate_study() -> np.ndarray:
    """Return errors of shape (model, 3, replication, size): sample, population and end error."""
    errors = np.empty((len(FITTERS), 3, 10, len(SIZES)))
    grid, ends = np.linspace(0.00025, 0.99975, 2000), np.array([0.0, 1.0])
    for seed in range(10):
        x, y = lk.sample(lk.signals.line, SIZES[-1], 0.5, seed)
        for model_index, fitter in enumerate(FITTERS.values()):
            for size_index, n in enumerate(SIZES):
                fit = fitter(x[:n], y[:n])
                errors[model_index, :, seed, size_index] = [
                    lk.sample_mse(fit, lk.signals.line, inputs) for inputs in (x[:n], grid, ends)
                ]
    return errors


@cache
def _run_library_study() -> RateStudy:
    return lk.rate_study(FITTERS, lk.signals.line, n_jobs=1, progress=False)


class _Reference(NamedTuple):
    """The four models' curves under one way of running the study, which may be a known error."""

    mistake: str  # "" for a correct study
    values: np.ndarray  # of shape (model, size)
    tolerance: np.ndarray


def _iter_references(kind: Kind) -> Iterator[_Reference]:
    tables = _simulate_study()[:, KINDS.index(kind)]
    upper = (1 + SAMPLE_TOLERANCE) * tables
    if kind == "population":
        upper = (1 + POPULATION_TOLERANCE) * tables + END_WEIGHT * _simulate_study()[:, 2]

    def summarize(mistake: str, reduce: Callable[[np.ndarray], np.ndarray]) -> _Reference:
        return _Reference(mistake, reduce(tables), reduce(upper) - reduce(tables))

    yield summarize("", lambda table: table.mean(axis=1))
    library_values = np.array([_run_library_study().mse(model, kind) for model in FITTERS])
    yield _Reference("", library_values, SAMPLE_TOLERANCE * library_values)
    yield summarize("one sample", lambda table: table[:, 0])
    yield summarize("one sample", lambda table: table[:, -1])
    yield summarize("sum for mean", lambda table: table.sum(axis=1))
    yield summarize("RMSE for MSE", lambda table: np.sqrt(table.mean(axis=1)))
    yield summarize("RMSE for MSE", lambda table: np.sqrt(table).mean(axis=1))


class _Matches(NamedTuple):
    """The curves that show one kind of error, by model, and the known error that they have."""

    curves: dict[str, list[ErrorCurve]]
    mistake: str = ""


def _match_curves(curves: list[ErrorCurve], kind: Kind) -> _Matches:
    """Return the matches of the first reference that explains the most models."""
    best = _Matches({})
    for mistake, expected, tolerance in _iter_references(kind):
        matches = _Matches({}, mistake)
        for curve in curves:
            values, columns = curve.values / curve.find_scale(), np.s_[:, curve.indices]
            index = np.abs(np.log(values / expected[columns])).sum(axis=1).argmin()
            if (np.abs(values - expected[columns]) <= tolerance[columns])[index].all():
                matches.curves.setdefault(list(FITTERS)[index], []).append(curve)
        if len(matches.curves) == len(FITTERS):
            return matches
        best = max(best, matches, key=lambda candidate: len(candidate.curves))
    # The wider tolerance of the population MSE lets a curve from other seeds match by chance.
    return best if kind == "sample" or len(best.curves) > 2 else _Matches({})


def _read_study() -> tuple[dict[Kind, _Matches], list[ErrorCurve]]:
    """Return the matches for each kind of error, and the curves that match nothing."""
    drawing = read_drawing("ex11_plot", log_inputs=SIZES)
    curves, matches = list_curves(drawing), {}
    if not curves:
        message = "The check finds no curve with one MSE at each of `SIZES` on the horizontal axis."
        if any(np.array_equal(s.x, range(len(SIZES))) for p in drawing.panels for s in p.series):
            raise Wrong("not against n", message)
        raise Undecided(f"{message} {MARKER_NOTICE}")
    for kind in KINDS:
        matches[kind] = _match_curves(curves, kind)
        matched_ids = {id(curve) for group in matches[kind].curves.values() for curve in group}
        curves = [curve for curve in curves if id(curve) not in matched_ids]
    return matches, curves


def check_plot() -> None:
    """Check Exercise 4.1(c)."""
    parts: dict[str, Callable[[], None]] = {
        "The samples and the sizes": _check_samples,
        "The sample MSE of the four models": partial(_check_errors, "sample"),
        "The population MSE of the four models": partial(_check_errors, "population"),
        "The axes and the legend": _check_labels,
    }
    run("Exercise 4.1(c)", parts)


def _group_curves() -> list[list[ErrorCurve]]:
    """Return the curves that must be drawn. Those in one group show the same values."""
    matches, others = _read_study()
    groups = [group for match in matches.values() for group in match.curves.values()]
    return groups or [[curve] for curve in others]


def _check_samples() -> None:
    if any(all(len(curve.indices) < len(SIZES) for curve in group) for group in _group_curves()):
        raise Wrong("missing size", "A curve lacks a sample size. Use all seven `SIZES`.")
    matches, others = _read_study()
    if any(match.mistake == "one sample" for match in matches.values()):
        message = "Your errors come from one sample. Average ten samples, each with its own seed."
        raise Wrong("one sample", message)
    if any(match.curves for match in matches.values()):
        return
    line_errors = _simulate_study()[0, 0].mean(axis=0) * (0.1 / 0.5) ** 2
    if any(np.allclose(curve.values, line_errors[curve.indices], 0.01) for curve in others):
        raise Wrong("wrong noise", "Your samples have the default noise. Pass `sigma=0.5`.")
    raise Undecided(UNKNOWN_VALUES_MESSAGE)


def _check_errors(kind: Kind) -> None:
    matches, others = _read_study()
    curves, mistake = matches[kind]
    if mistake in ERROR_MESSAGES:
        raise Wrong(mistake, ERROR_MESSAGES[mistake])
    for model, expected in zip(FITTERS, next(_iter_references(kind)).values):
        name = f"the {kind} MSE of the {model} model"
        if model in curves:
            if all(_is_mislabelled(curve, model, kind) for curve in curves[model]):
                raise Wrong("wrong label", f"The curve with {name} is labelled as another curve.")
            continue
        candidates = [c for c in others if not _is_mislabelled(c, model, kind)]
        if not candidates:
            raise Wrong("missing curve", f"No curve shows {name}.")
        ratios = [np.median(c.values / c.find_scale() / expected[c.indices]) for c in candidates]
        if any(1 / MAX_PLAUSIBLE_RATIO < ratio < MAX_PLAUSIBLE_RATIO for ratio in ratios):
            raise Undecided(UNKNOWN_VALUES_MESSAGE)
        raise Wrong(
            "wrong values",
            f"No curve is near {name}. Check the noise level, the fitter and the function that "
            "measures the error.",
        )


def _is_mislabelled(curve: ErrorCurve, model: str, kind: str) -> bool:
    return model not in (curve.find_models() or {model}) or kind not in (
        curve.find_kinds() or {kind}
    )


def _check_labels() -> None:
    groups = _group_curves()
    appearances = {(group[0].series.colour, group[0].series.style) for group in groups}
    for group in groups:
        curve = max(group, key=lambda c: (c.series.is_log_y, c.series.is_log_x, len(c.panel.text)))
        panel = curve.panel._replace(series=[curve.series])
        panel.require_log_axes()
        panel.require_axis_labels()
        label = curve.series.label if curve.series.label in panel.legend else ""
        if not find_names(MODEL_PATTERNS, label, panel.title, panel.annotations):
            message = "The check finds no legend entry that names the model of one curve."
            if len(panel.legend) >= len(FITTERS):
                raise Undecided(f"{message} {MARKER_NOTICE}")
            raise Wrong("no legend", message)
        # Separate legend entries may give the line style of each kind of error.
        legend_kinds = find_names(KIND_PATTERNS, " | ".join(panel.legend))
        has_style_legend = len(legend_kinds) == len(KINDS) and len(appearances) == len(groups)
        if not (curve.find_kinds() or has_style_legend):
            message = 'Put "sample" or "population" in each title, axis label or legend entry.'
            if find_names(KIND_PATTERNS, read_drawing("ex11_plot").text, panel.text):
                raise Undecided(f"{message} {MARKER_NOTICE}")
            raise Wrong("kind not named", message)
