"""Checks of figures that show fits to the six fixed samples of `lipkit.signals.ALL`."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ... import fit_bv, fit_lipschitz, fit_monotone, signals
from ..._typing import FloatArray
from ..drawing import Drawing, contains_words, find_numbers, read_drawing
from ..exceptions import Undecided, Wrong
from ..figures.panels import Panel, Series

FIT_TOLERANCE = 0.02  # allows an inaccurate solver, or a curve on a coarse grid
LABEL_TOLERANCE = 0.005  # the median distance from the fit that a label describes
MIN_COVERAGE = 0.9  # the fraction of the inputs at which a fit must be drawn
MIN_SAMPLE_COUNT = 4  # with this many samples drawn, only the titles' item loses points
MAX_LABEL_NUMBERS = 20
MODEL_WORDS = {
    "Lipschitz": ("lip", "all pairs"),
    "bounded variation": ("bv", "tv", "variation"),
    "monotone": ("mono", "isotonic", "increasing", "nondecreasing", "non decreasing"),
}


class Sample(NamedTuple):
    """One signal's data, and the fitted values for B = 1."""

    name: str
    x: FloatArray
    y: FloatArray
    fitted: FloatArray


@cache
def get_sample(name: str) -> Sample:
    """Return the data that the notebook stores in `samples[name]`."""
    x, y = signals.sample(signals.ALL[name], n=100, sigma=0.1, seed=list(signals.ALL).index(name))
    return Sample(name, x, y, fit_lipschitz(x, y, 1).fitted)


def check_titles(question_id: str) -> None:
    """Require a separate panel for each sample, with the name of its signal."""
    drawing = read_drawing(question_id)
    for sample in map(get_sample, signals.ALL):
        panels = _find_panels(drawing, sample)
        if not panels:
            raise Wrong("missing plot", f'No plot shows `samples["{sample.name}"]`.')
        others = [get_sample(name) for name in signals.ALL if name != sample.name]
        panels = [p for p in panels if not any(p.shows_points(s.x, s.y) for s in others)]
        if not panels:
            raise Wrong("shared plot", "Two samples share a plot. Give each one its own axes.")
        _require_name(drawing, panels, sample.name)


def check_contents(question_id: str) -> None:
    """Require the observations and some fitted values of each drawn sample, in different styles."""
    for sample, panels in _find_drawn_samples(question_id):
        panels = _require_observations(panels, sample)
        data = [s for panel in panels for s in panel.series if _is_data(panel, s, sample)]
        fits = [series for panel in panels for series, _ in _iter_fits(panel, sample)]
        if not data or any(np.isfinite(s.x).sum() >= 2 * len(sample.x) for s in data):
            raise Undecided("The check cannot separate your observations from your fitted values.")
        if not fits:
            raise Wrong("no fitted values", f"The plot of `{sample.name}` has no fitted values.")
        fits = [f for f in fits if any((f.colour, f.style) != (s.colour, s.style) for s in data)]
        if not fits:
            raise Wrong("same style", "Give the fitted values another colour or marker.")
        if all(map(_is_unsorted_line, fits)):
            message = "A line joins the fitted values in an unsorted order. Draw only markers."
            raise Wrong("unsorted line", message)


def check_values(question_id: str) -> None:
    """Require the fit with B = 1 for each drawn sample."""
    for sample, panels in _find_drawn_samples(question_id):
        fits = [values for panel in panels for _, values in _iter_fits(panel, sample)]
        is_drawn = any(p.shows_points(sample.x, sample.fitted, FIT_TOLERANCE) for p in panels)
        if is_drawn or any(_is_close(values, sample.fitted) for values in fits):
            continue
        problem = f"The plot of `{sample.name}` does not show the fit with B = 1."
        order = np.argsort(sample.x)
        for values in fits:
            if _is_close(np.sort(values), np.sort(sample.fitted)):
                advice = "The values are right, but they are in a different order from the inputs."
                raise Wrong("wrong order", f"{problem} {advice}")
            slope = np.quantile(np.abs(np.diff(values[order]) / np.diff(sample.x[order])), 0.9)
            if slope >= 0 and _is_close(values, fit_lipschitz(sample.x, sample.y, slope).fitted):
                raise Wrong("wrong bound", f"{problem} It shows a fit with B = {slope:.2g}.")
        raise Wrong("wrong fit", f"{problem} Compare with `lk.fit_lipschitz(x, y, 1).fitted`.")


def find_better_fits(drawing: Drawing, name: str) -> list[tuple[Panel, Series]]:
    """Return each fit that is at most half as far from signal `name` as the fit with B = 1.

    Raise `Wrong` if there is none.
    """
    sample = get_sample(name)
    if not (panels := _find_panels(drawing, sample)):
        raise Wrong("missing plot", f'No plot shows a new fit to `samples["{name}"]`.')
    signal_values = signals.ALL[name](sample.x)
    max_distance = _compute_distance(sample.fitted, signal_values) / 2
    distances, better_fits = [], []
    for panel in _require_observations(panels, sample):
        for series, values in _iter_fits(panel, sample):
            distances.append(_compute_distance(values, signal_values))
            if distances[-1] <= max_distance:
                better_fits.append((panel, series))
    if not distances:
        raise Wrong("no fitted values", f"The plot of `{name}` has no fit, apart from the data.")
    if not better_fits:
        raise Wrong(
            "fit not better",
            f"Your best fit to `{name}` is at distance {min(distances):.3f} from the signal, and "
            f"the limit is {max_distance:.3f}. Try another bound or another model.",
        )
    return better_fits


def require_fit_labels(drawing: Drawing, name: str, fits: list[tuple[Panel, Series]]) -> None:
    """Require that the text of one of `fits` gives the signal's `name`, the model and the bound."""
    _require_name(drawing, [panel for panel, _ in fits], name)
    if any(_is_described(get_sample(name), series, panel.text) for panel, series in fits):
        return
    text = "\n".join(panel.text for panel, _ in fits)
    models = [model for model, words in MODEL_WORDS.items() if contains_words(text, *words)]
    if not models:
        raise Wrong("no model label", f"Name the model in the title or legend of `{name}`.")
    if "monotone" not in models and not _find_bounds(text):
        raise Wrong("no bound label", f"Give the bound in the title or legend of `{name}`.")
    raise Undecided(
        f"The model and the bound in the labels of `{name}` do not reproduce your fit. Correct "
        "them, or a person will mark the plot."
    )


def _is_described(sample: Sample, series: Series, text: str) -> bool:
    """Return whether `series` is the fit for a model and a bound that `text` names."""
    arguments = [(B,) for B in _find_bounds(text)]
    fitters: dict[str, tuple[Callable[..., Any], list[Any]]] = {
        "Lipschitz": (fit_lipschitz, arguments),
        "bounded variation": (fit_bv, arguments),
        "monotone": (fit_monotone, [()]),
    }
    x, y = (values[np.isfinite(series.x + series.y)] for values in (series.x, series.y))
    return any(
        np.median(np.abs(fit(sample.x, sample.y, *bound)(x) - y)) <= LABEL_TOLERANCE
        for model, (fit, bounds) in fitters.items()
        if contains_words(text, *MODEL_WORDS[model])
        for bound in bounds
    )


def _find_bounds(text: str) -> list[float]:
    bounds = list(dict.fromkeys(np.abs(find_numbers(text))))[:MAX_LABEL_NUMBERS]
    return bounds + ([np.pi] if contains_words(text, "pi", "π") else [])


def _find_names(text: str) -> set[str]:
    """Return the names of the signals that `text` mentions."""
    names = {name for name in signals.ALL if contains_words(text, name, name.replace("_", ""))}
    return names - {"damped"} if "more_damped" in names else names


def _require_name(drawing: Drawing, panels: list[Panel], name: str) -> None:
    """Require `name` in the title of one of `panels`, or else in the other text of that panel."""
    if any(name in (_find_names(p.title) or _find_names(p.text)) for p in panels):
        return
    has_own_title = any(
        not _find_names(panel.title) and [p.title for p in drawing.panels].count(panel.title) == 1
        for panel in panels
        if panel.title
    )
    message = f"Put the name `{name}` in the title of that signal's plot."
    other_text = "\n".join([drawing.text, *(panel.annotations for panel in panels)])
    if has_own_title or (contains_words(other_text, name) and not all(p.title for p in panels)):
        raise Undecided(f"{message} If you leave it as it is, a person will mark it.")
    raise Wrong("wrong title", message)


def _find_panels(drawing: Drawing, sample: Sample) -> list[Panel]:
    """Return the panels that show the observations or the fit, or else have the signal's title."""
    return [
        panel
        for panel in drawing.panels
        if panel.shows_points(sample.x, sample.y)
        or panel.shows_points(sample.x, sample.fitted, FIT_TOLERANCE)
    ] or [panel for panel in drawing.panels if sample.name in _find_names(panel.title)]


def _find_drawn_samples(question_id: str) -> list[tuple[Sample, list[Panel]]]:
    drawing = read_drawing(question_id)
    samples = [(sample, _find_panels(drawing, sample)) for sample in map(get_sample, signals.ALL)]
    drawn_samples = [(sample, panels) for sample, panels in samples if panels]
    if len(drawn_samples) < MIN_SAMPLE_COUNT:
        raise Wrong("missing plot", "Draw a plot for each of the six entries of `samples`.")
    return drawn_samples


def _require_observations(panels: list[Panel], sample: Sample) -> list[Panel]:
    if panels := [panel for panel in panels if panel.shows_points(sample.x, sample.y)]:
        return panels
    message = f'The plot of `{sample.name}` lacks the observations in `samples["{sample.name}"]`.'
    raise Wrong("no observations", message)


def _iter_fits(panel: Panel, sample: Sample) -> Iterator[tuple[Series, FloatArray]]:
    """Yield each series that is neither the data nor the signal, with its values at the inputs."""
    for series in panel.series:
        values, is_finite = series.evaluate(sample.x), np.isfinite(series.x + series.y)
        if np.isfinite(values).mean() < MIN_COVERAGE or _is_data(panel, series, sample):
            continue
        signal_values = signals.ALL[sample.name](series.x[is_finite])
        if np.quantile(np.abs(series.y[is_finite] - signal_values), 0.4) > 1e-6:
            yield series, values


def _is_data(panel: Panel, series: Series, sample: Sample) -> bool:
    return panel._replace(series=[series]).shows_points(sample.x, sample.y)


def _is_unsorted_line(series: Series) -> bool:
    steps = np.diff(series.x)
    return series.has_line and bool((steps > 0).any() and (steps < 0).any())


def _is_close(actual: FloatArray, expected: FloatArray) -> bool:
    return bool(np.nanmax(np.abs(actual - expected)) <= FIT_TOLERANCE)


def _compute_distance(actual: FloatArray, expected: FloatArray) -> float:
    return float(np.sqrt(np.nanmean((actual - expected) ** 2)))
