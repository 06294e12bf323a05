"""The checks of the figure and the short answers in 10_inference."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

import lipkit as lk
from lipkit._typing import FloatArray
from lipkit.bands import ConfidenceBand
from lipkit.checks import (
    Panel,
    Undecided,
    Wrong,
    build_proof_parts,
    check_choice,
    check_formula,
    evaluate_formula,
    read_drawing,
    read_entry,
    read_numbers,
    run,
)

# Exercise 10.1(b): the coverage at each point over 2,000 samples, averaged with its mirror image.
POINTS = np.linspace(0.1, 0.9, 9)
EXPECTED_COVERAGE = np.array([0.84, 0.945, 0.945, 0.81, 0.31, 0.81, 0.945, 0.945, 0.84])
# For 100 samples. The constant allows for other definitions of a quantile.
COVERAGE_TOLERANCE = 0.04 + 4.5 * np.sqrt(EXPECTED_COVERAGE * (1 - EXPECTED_COVERAGE) / 100)
# At 0.1 and 0.9, nearly every interval that misses is below the signal.
MAX_OUTER_COVERAGE = 0.972
PROOF_ITEMS = ["Part 1: the bias as a weighted sum", "Part 1: the bound on that sum"]
SLOPE_TOLERANCE = 0.005
INCOME_TOLERANCE = 10.0
COARSE_GRID_STEP = 100.0

# By the name of an entry or a function: the hidden test's keyword arguments for its check.
Keys = Mapping[str, dict[str, Any]] | None


def check_bootstrap_experiment(answers: Any, keys: Keys = None) -> None:
    """Check Exercise 10.1(b)."""
    keys = defaultdict(dict, keys or {})

    def check_explanation() -> None:
        check_choice(answers, "failures", "ABC", **keys["failures"])
        check_choice(answers, "cause", "PQRST", **keys["cause"])

    parts = {
        "The coverage at the nine points": _check_coverage_values,
        "The labels and the reference line": _check_coverage_presentation,
        "The explanation": check_explanation,
    }
    run("Exercise 10.1(b)", parts)


def _read_coverage_curves() -> list[tuple[Panel, FloatArray, float]]:
    """Return the panel, the fractions and the unit, 1 or 100, of each series with nine values."""
    curves = []
    for panel in read_drawing("bootstrap_plot").panels:
        for series in panel.series:
            x, y = series.get_vertices()
            values = y if len(x) == len(POINTS) else series.evaluate(POINTS)
            is_reference = np.ptp(y) < 1e-9 and np.isclose(y[0], [0.95, 95]).any()
            if np.isfinite(values).all() and not is_reference:
                unit = 100.0 if values.max() > 1.5 else 1.0
                curves.append((panel, values / unit, unit))
    if not curves:
        raise Undecided("The check cannot find nine values in your plot. A person will mark it.")
    return curves


def _is_plausible(coverage: FloatArray) -> bool:
    return bool(np.all(np.abs(coverage - EXPECTED_COVERAGE) <= COVERAGE_TOLERANCE))


def _check_coverage_values() -> None:
    curves = [values for _, values, _ in _read_coverage_curves()]
    if plausible_curves := list(filter(_is_plausible, curves)):
        if all(values[[0, -1]].mean() > MAX_OUTER_COVERAGE for values in plausible_curves):
            message = (
                "Your coverage is too high at 0.1 and 0.9. An interval can miss on either side."
            )
            raise Wrong("one end", message)
        return
    if any(_is_plausible(1 - values) for values in curves):
        raise Wrong("failures plotted", "You plot how often the interval misses the signal.")
    if any(values.min() > 0.6 for values in curves):
        message = "Your coverage is too high. Compare each interval with the true signal, and keep "
        raise Wrong("coverage too high", f"{message}the noise, the bound and n as they are stated.")
    if any(set(values) <= {0, 1} for values in curves):
        raise Wrong("only 0 and 1", "Every value is 0 or 1. Draw new noise for each sample.")
    raise Wrong("wrong coverage", "These values are not plausible for the stated experiment.")


def _check_coverage_presentation() -> None:
    curves = _read_coverage_curves()
    panel, _, unit = max(curves, key=lambda curve: _is_plausible(curve[1]))
    panel.require_axis_labels()
    inputs, heights = zip(*(series.get_vertices() for series in panel.series))
    if not panel.annotations and any(np.array_equal(x, range(len(POINTS))) for x in inputs):
        message = "Your horizontal axis shows the indices 0 to 8. Plot against the nine inputs."
        raise Wrong("indices for inputs", message)
    if not any(len(y) > 1 and np.allclose(y, 0.95 * unit) for y in heights):
        raise Wrong("no reference line", "Add a horizontal line at 95%, in the unit of your plot.")


def check_worst_bias(
    proof: Any, worst_signal: Any, items: Any = PROOF_ITEMS, dependencies: Any = None
) -> None:
    """Check Exercise 10.2. A hidden test passes the proof's `items` and `dependencies`."""
    parts = build_proof_parts(proof, "ABCDEFGHJK", items, dependencies)
    parts["Part 2: the worst signal"] = partial(_check_worst_signal, worst_signal)
    run("Exercise 10.2", parts)


def _check_worst_signal(function: Any) -> None:
    for c, B, reach in [(0.5, 1.0, 0.5), (0.2, 3.0, 0.7), (-4.0, 0.25, 9.0)]:
        x = c + reach * np.array([-1, -0.6, -0.1, 0, 0.05, 0.45, 1])
        values = evaluate_formula(function, [(float(u), c, B) for u in x])
        if not np.isfinite(values).all() or lk.lipschitz_constant(x, values) > 1.001 * B:
            raise Wrong("too steep", f"With c = {c:g} and B = {B:g}, your slope exceeds B.")
        w = np.array([1, 2, 3, 4, 3, 2, 1]) / 16
        bias, bound = abs(w @ values - values[3]), B * w @ np.abs(x - c)
        if bias < 0.999 * bound:
            raise Wrong(
                "bias too small",
                f"With c = {c:g} and B = {B:g}, and positive weights on both sides of c, the bias "
                f"for your signal is {bias:.3g} in size. The bound is {bound:.3g}.",
            )


def check_bandwidth(
    best_bandwidth: Any, required_size: Any, answers: Any, keys: Keys = None
) -> None:
    """Check Exercise 10.4."""
    keys = defaultdict(dict, keys or {})
    settings = [(1.0, 0.5, 3.0), (2.5, 0.3, 1.96), (0.4, 1.7, 4.0)]

    def check_best_bandwidth() -> None:
        cases = [(n, *setting) for n, setting in zip((400, 3200, 90_000), settings)]
        check_formula(best_bandwidth, cases, **keys["best_bandwidth"])

    def check_required_size() -> None:
        cases = [(eps, *setting) for eps, setting in zip((0.05, 0.02, 0.1), settings)]
        check_formula(required_size, cases, **keys["required_size"])

    parts: dict[str, Callable[[], None]] = {
        "The best bandwidth": check_best_bandwidth,
        "The required sample size": check_required_size,
        "The share of the bias": partial(check_choice, answers, "bias", "ABCDE", **keys["bias"]),
    }
    run("Exercise 10.4", parts)


@cache
def _fit_household_band() -> ConfidenceBand:
    from statsmodels.datasets import engel

    households = engel.load_pandas().data
    return lk.fit_confidence_band(households["income"], households["foodexp"], B=1)


def check_households(answers: Any) -> None:
    """Check Exercise 10.7(a)."""
    parts = {
        "The interval for the slope": partial(_check_slope_interval, answers),
        "The largest income": partial(_check_largest_income, answers),
    }
    run("Exercise 10.7(a)", parts)


def _check_slope_interval(answers: Any) -> None:
    actual = read_numbers(read_entry(answers, "slope"), (2,), 'The entry "slope"')
    band, incomes = _fit_household_band(), np.array([600.0, 1200.0])
    edges = np.array([band.lower(incomes), band.upper(incomes)])
    slopes = np.subtract.outer(edges[:, 1], edges[:, 0]) / np.ptp(incomes)  # edge to edge

    def is_match(values: FloatArray) -> bool:
        return bool(np.abs(np.sort(actual) - np.sort(values)).max() <= SLOPE_TOLERANCE + 1e-9)

    if is_match(np.array([slopes.min(), slopes.max()])):
        return
    if is_match(slopes.diagonal()):
        message = "You use the same edge at both incomes. The signal may cross from one edge of "
        raise Wrong("slopes of the edges", f"{message}the band to the other.")
    if np.abs(actual).max() > 10:
        raise Wrong("change for slope", "Divide the change in spending by the change in income.")
    raise Wrong("wrong interval", "These are not the extreme slopes that the band allows.")


def _check_largest_income(answers: Any) -> None:
    income = float(read_numbers(read_entry(answers, "half"), (), 'The entry "half"'))
    band, grid = _fit_household_band(), np.arange(400.0, 5001.0)

    def is_last_income(
        edge: Callable[[FloatArray], FloatArray], tolerance: float = INCOME_TOLERANCE
    ) -> bool:
        return bool(abs(grid[edge(grid) > grid / 2].max() - income) <= tolerance + 1)

    if is_last_income(band.lower):
        return
    if is_last_income(band) or is_last_income(band.upper):
        raise Wrong("wrong edge", "The statement must hold for every curve inside the band.")
    if is_last_income(band.lower, COARSE_GRID_STEP):
        raise Wrong("coarse grid", "Your income is close. Search a finer grid of incomes.")
    raise Wrong("wrong income", "That is not the largest income for which the band shows this.")
