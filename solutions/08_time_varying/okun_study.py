"""The check of Exercise 8.7, which repeats parts of the experiment at the student's settings."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from statsmodels.datasets import macrodata

from lipkit import fit_varying
from lipkit.checks import (
    Panel,
    Series,
    Undecided,
    Wrong,
    close,
    find_numbers,
    read_drawing,
    read_entry,
    read_numbers,
    run,
)

QUESTION_ID = "ex7_plot"
REQUIRED_RANGES = {"bound": (0.001, 1), "bandwidth": (1, 100)}  # by the name of the setting
MIN_SETTING_COUNT = 3
RELATIVE_TOLERANCE = 0.01  # for held-out errors
ABSOLUTE_TOLERANCE = 0.002  # for coefficients, and for errors on the test rows
MIN_PATH_VERTICES = 8
OTHER_UNITS_MESSAGE = (
    "Your plot does not use the original units of the values or of time. If you leave it as it is, "
    "a person will mark it."
)
VALIDATION_FOLDS = (1, 2, 3, 4)
ALL_FOLDS = (0, *VALIDATION_FOLDS)  # fold 0 is the test set
# The held-out folds and the training folds of each cross-validation that the check recognizes.
CORRECT_DESIGN = VALIDATION_FOLDS, VALIDATION_FOLDS
LEAKING_DESIGNS = (VALIDATION_FOLDS, ALL_FOLDS), (ALL_FOLDS, ALL_FOLDS)
TEST_SET_DESIGN = (0,), VALIDATION_FOLDS

Folds = tuple[int, ...]


class _Data(NamedTuple):
    t: np.ndarray
    Z: np.ndarray
    y: np.ndarray
    fold: np.ndarray


class _Search(NamedTuple):
    """The student's search over one setting."""

    name: str  # a key of REQUIRED_RANGES
    settings: np.ndarray
    errors: np.ndarray


def check_experiment(results: Any) -> None:
    """Check Exercise 8.7 from the dictionary `results`, and from the output of the answer."""
    parts = {
        "Step 1: the folds": _check_folds,
        "The use of the test rows": _check_test_rows,
        "Step 1: the settings that you tried": _check_settings,
        "Step 2: the plots and the choices": _check_error_plots,
        "Step 3: the scores on the test rows": _check_test_scores,
        "Step 4: the plot of the coefficients": _check_coefficient_plots,
    }
    run("Exercise 8.7", {label: partial(part, results) for label, part in parts.items()})


@cache
def _load_data() -> _Data:
    """Return the notebook's data. An answer may have rebound the notebook's own variables."""
    economy = macrodata.load_pandas().data
    t = (economy["year"] + (economy["quarter"] - 1) / 4).to_numpy()[1:]
    fold = t.astype(int) % 5
    growth = np.diff(np.log(economy["realgdp"]))
    z = (growth - growth[fold > 0].mean()) / growth[fold > 0].std()
    return _Data(t, np.column_stack([np.ones_like(z), z]), np.diff(economy["unemp"]), fold)


@cache
def _fit_paths(name: str, setting: float, training_folds: Folds) -> Callable[..., np.ndarray]:
    """Return the function from times to coefficients, for the model whose setting is `name`."""
    data = _load_data()
    t, Z, y, _ = (values[np.isin(data.fold, training_folds)] for values in data)
    if name == "bound":
        return fit_varying(t, Z, y, setting).coefficients_at

    def fit_at_times(times: np.ndarray) -> np.ndarray:
        row_scales = np.exp(-0.5 * ((times[:, None] - t) / setting) ** 2)
        return np.array([np.linalg.lstsq(r[:, None] * Z, r * y)[0] for r in row_scales])

    return fit_at_times


@cache
def _compute_residuals(name: str, setting: float, fold: int, training_folds: Folds) -> np.ndarray:
    t, Z, y, _ = (values[_load_data().fold == fold] for values in _load_data())
    return y - np.vecdot(_fit_paths(name, setting, training_folds)(t), Z)


def _read_setting(results: Any, name: str) -> float:
    setting = read_numbers(read_entry(results, f"best {name}"), what=f'The entry "best {name}"')
    _require_valid_settings(name, setting)
    return float(setting)


def _require_valid_settings(name: str, settings: np.ndarray) -> None:
    is_valid = np.isfinite(settings) & (settings >= 0 if name == "bound" else settings > 0)
    if not settings.size or not is_valid.all():
        raise Undecided(
            "The check needs finite bounds that are not negative, and finite positive bandwidths. "
            "If you leave your settings as they are, a person will mark them."
        )


def _read_searches(results: Any) -> Iterator[_Search]:
    for name in REQUIRED_RANGES:
        settings = read_numbers(read_entry(results, f"{name}s"), None, f'The entry "{name}s"')
        _require_valid_settings(name, settings)
        entry = f"{name} errors"
        errors = read_numbers(read_entry(results, entry), (settings.size,), f'The entry "{entry}"')
        yield _Search(name, settings.ravel(), errors)


def _matches_design(search: _Search, held_out_folds: Folds, training_folds: Folds) -> bool:
    """Return whether the best error of `search`, and one other, come from these folds.

    The errors may be an MSE or its square root, over the rows or averaged over the folds.
    """
    other_index = np.abs(search.settings - REQUIRED_RANGES[search.name][0]).argmin()
    is_match = np.ones(4, bool)
    for index in {search.errors.argmin(), other_index}:
        compute_residuals = partial(_compute_residuals, search.name, search.settings[index])
        squares = [
            compute_residuals(fold, tuple(k for k in training_folds if k != fold)) ** 2
            for fold in held_out_folds
        ]
        mse, fold_mse = np.concatenate(squares).mean(), np.array(list(map(np.mean, squares)))
        expected = [mse, fold_mse.mean(), mse**0.5, np.sqrt(fold_mse).mean()]
        is_match &= np.isclose(search.errors[index], expected, RELATIVE_TOLERANCE, atol=0)
    return bool(is_match.any())


def _check_folds(results: Any) -> None:
    """Accept LEAKING_DESIGNS too, because `_check_test_rows` reports that error."""
    for search in _read_searches(results):
        designs = CORRECT_DESIGN, *LEAKING_DESIGNS
        if not any(_matches_design(search, *design) for design in designs):
            raise Wrong(
                "wrong folds",
                f"Your {search.name} errors are not the held-out MSEs of these settings. Leave out "
                "each of folds 1 to 4 in turn, and fit to the other three. By default, "
                "`lk.choose_bound` uses random folds.",
            )


def _check_test_rows(results: Any) -> None:
    searches = _read_searches(results)
    unverified = [search for search in searches if not _matches_design(search, *CORRECT_DESIGN)]
    for search in unverified:
        if any(_matches_design(search, *design) for design in (*LEAKING_DESIGNS, TEST_SET_DESIGN)):
            raise Wrong(
                "tuned on test rows",
                f"Your {search.name} errors depend on the test rows. Remove those rows before you "
                "cross-validate.",
            )
    if any(folds == ALL_FOLDS for _, folds in _match_test_errors(results).values()):
        raise Wrong("fitted to test rows", "A model that you evaluate was fitted to the test rows.")
    if unverified:
        raise Undecided(
            "The check cannot reproduce your held-out errors, so it cannot tell whether they use "
            "the test rows. Correct step 1, or a person will mark this part."
        )


def _check_settings(results: Any) -> None:
    for name, settings, _ in _read_searches(results):
        if name == "bound" and settings.min() > 0:
            raise Wrong("no zero bound", "Include B = 0, which gives constant coefficients.")
        positive, (minimum, maximum) = np.unique(settings[settings > 0]), REQUIRED_RANGES[name]
        has_enough = len(positive) >= MIN_SETTING_COUNT
        if not (has_enough and positive[0] <= 1.01 * minimum and positive[-1] >= 0.99 * maximum):
            message = f"Try at least three positive {name}s, which cover {minimum} to {maximum}."
            raise Wrong("range too narrow", message)


def _require_labelled_panel(panels: list[Panel]) -> None:
    max(panels, key=lambda panel: panel.has_axis_labels).require_axis_labels()


def _contains_values(actual: np.ndarray, expected: np.ndarray) -> bool:
    return bool(np.isclose(actual[:, None], expected, rtol=2e-3, atol=0).any(axis=0).all())


def _has_rescaled_series(panels: list[Panel], *candidates: np.ndarray) -> bool:
    """Return whether the heights of a series are one of `candidates`, possibly in other units."""
    return any(
        len(series.y) == len(values) and np.corrcoef(series.y, values)[0, 1] > 0.9999
        for panel in panels
        for series in panel.series
        for values in candidates
    )


def _is_plotted_by_index(panel: Panel, point_count: int) -> bool:
    indices = np.arange(point_count)
    return not panel.annotations and any(np.array_equal(s.x, indices) for s in panel.series)


def _check_error_plots(results: Any) -> None:
    searches = list(_read_searches(results))
    drawing = read_drawing(QUESTION_ID)
    numbers = find_numbers("\n".join([drawing.text, *(panel.text for panel in drawing.panels)]))
    for name, settings, errors in searches:
        # Only the heights are compared, because a setting may be shown as a category or logarithm.
        panels = [
            panel
            for panel in drawing.panels
            for heights in [np.concatenate([series.y for series in panel.series])]
            if any(_contains_values(heights, errors[settings > 0] ** p) for p in (1, 0.5, 2))
        ]
        if not panels and _has_rescaled_series(drawing.panels, errors, errors[settings > 0]):
            raise Undecided(OTHER_UNITS_MESSAGE)
        if not panels:
            raise Wrong("no error plot", f"No plot shows the held-out errors of your {name}s.")
        if all(_is_plotted_by_index(panel, len(settings)) for panel in panels):
            raise Wrong("plotted by index", f"Plot the errors against the {name}, not its index.")
        _require_labelled_panel(panels)
        best = _read_setting(results, name)
        best_errors = errors[np.isclose(settings, best, rtol=RELATIVE_TOLERANCE, atol=0)]
        if not np.any(best_errors <= 1.001 * errors.min()):
            raise Wrong("not the minimum", f"Choose the {name} with the smallest held-out error.")
        rounded_values = [best, *filter(None, (round(best, digits) for digits in range(4)))]
        if not np.isclose(numbers[:, None], rounded_values, rtol=0.05, atol=0).any():
            raise Wrong("choice not printed", f"Print the {name} that you chose.")


def _match_test_errors(results: Any) -> dict[str, tuple[np.ndarray, Folds]]:
    """Map each model that is among the student's "misses" to its residuals and training folds."""
    misses = read_entry(results, "misses")
    if not isinstance(misses, dict):
        raise Undecided(
            'The entry "misses" should be the dictionary that you pass to `compare`. If you leave '
            "it as it is, a person will mark it."
        )
    actual = [read_numbers(v, None, 'Each value in "misses"').ravel() for v in misses.values()]
    models = {
        "constant": ("bound", 0.0),
        "varying": ("bound", _read_setting(results, "bound")),
        "smoother": ("bandwidth", _read_setting(results, "bandwidth")),
    }
    matches: dict[str, tuple[np.ndarray, Folds]] = {}
    for model_name, model in models.items():
        for training_folds in (VALIDATION_FOLDS, ALL_FOLDS):
            expected = _compute_residuals(*model, 0, training_folds)
            if any(close(abs(errors), abs(expected), ABSOLUTE_TOLERANCE) for errors in actual):
                matches[model_name] = expected, training_folds
                break
    return matches


def _check_test_scores(results: Any) -> None:
    matches = _match_test_errors(results)
    for model_name in ("constant", "varying", "smoother"):
        if model_name not in matches:
            raise Wrong(
                "wrong test errors",
                f'No value in "misses" has the errors of the {model_name} model. Refit each model '
                "on all the rows outside the test set, with the setting that you chose. Then "
                "subtract its predictions from the responses of the test rows.",
            )
    baseline_loss = matches["smoother"][0] ** 2
    extra_loss = 100 * (matches["varying"][0] ** 2 - baseline_loss) / baseline_loss.mean()
    yearly_means = extra_loss.reshape(-1, 4).mean(axis=1)  # every test year has four quarters
    expected_margin = 2 * yearly_means.std(ddof=1) / np.sqrt(len(yearly_means))
    _, *texts = read_drawing(QUESTION_ID).text.split("±")
    if not any(close(find_numbers(text)[:1], [expected_margin], tolerance=1) for text in texts):
        message = 'Show the margins of error with `compare(misses, "smoother", groups=year[test])`.'
        raise Wrong("wrong margins", message)


def _is_coefficient_path(series: Series, B: float, column: int, min_vertices: int) -> bool:
    """Return whether `series` shows coefficient `column` of a fit with bound `B`."""
    mask = np.isfinite(series.x + series.y)
    times, heights = series.x[mask], series.y[mask]
    return len(times) >= min_vertices and any(
        close(heights, _fit_paths("bound", B, folds)(times)[:, column], ABSOLUTE_TOLERANCE)
        for folds in (VALIDATION_FOLDS, ALL_FOLDS)
    )


def _check_coefficient_plots(results: Any) -> None:
    B, panels = _read_setting(results, "bound"), read_drawing(QUESTION_ID).panels
    data = _load_data()
    paths = [_fit_paths("bound", B, VALIDATION_FOLDS)(t) for t in (data.t, data.t[data.fold > 0])]
    for column, name in enumerate(("intercept", "slope")):
        path_panels = [
            panel
            for panel in panels
            if any(
                _is_coefficient_path(series, B, column, MIN_PATH_VERTICES)
                for series in panel.series
            )
        ]
        if not path_panels and _has_rescaled_series(panels, *(path[:, column] for path in paths)):
            raise Undecided(OTHER_UNITS_MESSAGE)
        if not path_panels:
            message = f"No plot shows the {name} of the fit with your chosen bound against time."
            raise Wrong("no coefficient path", message)
        if not any(
            _is_coefficient_path(s, 0.0, column, 2) for panel in path_panels for s in panel.series
        ):
            message = f"Add a line for the constant model's {name} to the plot of the varying one."
            raise Wrong("no constant value", message)
        _require_labelled_panel(path_panels)
