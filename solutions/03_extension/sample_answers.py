"""Correct and incorrect answers for 03_extension. See tests/support/sample_answers.py."""

import numpy as np
from scipy.interpolate import interp1d, make_interp_spline

import lipkit as lk
from lipkit.checks import extension as check
from tests.support.sample_answers import (
    InputDomain,
    SampleAnswers,
    build_sample_answers,
    generate_query,
)


def interpolate_by_loop(x, fitted, x_new):
    knots, values = sorted(dict(zip(x.tolist(), fitted.tolist())).items()), []
    for point in x_new:
        j = 0
        while j < len(knots) - 2 and knots[j + 1][0] < point:
            j += 1
        (x0, m0), (x1, m1) = knots[j : j + 2]
        values.append(((x1 - point) * m0 + (point - x0) * m1) / (x1 - x0))
    return values


def interpolate_with_end_slopes(x, fitted, x_new):
    fitted[:] = fitted[x.argsort()]
    x.sort()
    mask = np.diff(x, prepend=-np.inf) > 0
    x, fitted = x[mask], fitted[mask]
    slopes = np.diff(fitted) / np.diff(x)
    left_offset, right_offset = np.minimum(x_new - x[0], 0), np.maximum(x_new - x[-1], 0)
    extrapolation = slopes[0] * left_offset + slopes[-1] * right_offset
    return np.interp(x_new, x, fitted) + extrapolation


def deduplicate_rows(x, fitted):
    return np.unique(np.c_[x, fitted], axis=0).T


def sort_rows(x, fitted):
    return x[x.argsort()], fitted[x.argsort()]


def interpolate_sorted_rows(x, m, x_new, first=0, end_offset=2):
    j = np.clip(np.searchsorted(x, x_new, side="right") - 1, first, len(x) - end_offset)
    return m[j] + (m[j + 1] - m[j]) / (x[j + 1] - x[j]) * (x_new - x[j])


def evaluate_steps(x, fitted, x_new):
    x, fitted = deduplicate_rows(x, fitted)
    return fitted[np.maximum(np.searchsorted(x, x_new, side="right") - 1, 0)]


def interpolate_by_hinges(x, fitted, x_new):
    x, fitted = deduplicate_rows(x, fitted)
    slopes = np.diff(fitted) / np.diff(x)
    hinges = np.maximum(x_new[:, None] - x[1:-1], 0)
    return (fitted[0] + slopes[0] * (x_new - x[0]) + hinges @ np.diff(slopes)).round(3)


def interpolate_with_padding(x, fitted, x_new, distance=None):
    """Add a point at `distance` beyond each end, so that `np.interp` extrapolates."""
    x, fitted = deduplicate_rows(x, fitted)
    distance = distance or np.ptp(np.r_[x, x_new])
    ends = np.array([x[0] - distance, x[-1] + distance])
    left, right = interpolate_sorted_rows(x, fitted, ends)
    return np.interp(x_new, [ends[0], *x, ends[1]], [left, *fitted, right])


def interpolate_correctly(x, fitted, x_new):
    return interpolate_sorted_rows(*deduplicate_rows(x, fitted), x_new)


def interpolate_without_repeated_values(x, fitted, x_new):
    first = np.unique(fitted, return_index=True)[1]
    return interpolate_correctly(x[first], fitted[first], x_new)


def drop_ties_before_sorting(x, fitted, x_new):
    mask = np.diff(x, prepend=np.nan) != 0
    return interpolate_sorted_rows(*sort_rows(x[mask], fitted[mask]), x_new)


def merge_close_inputs(x, fitted, x_new):
    x, fitted = sort_rows(x, fitted)
    mask = np.r_[True, ~np.isclose(x[1:], x[:-1])]
    return interpolate_sorted_rows(x[mask], fitted[mask], x_new)


def interpolate_with_check_helper(x, fitted, x_new):
    checker = check.InterpolationCheck(None, check._build_linear_curve, None)
    return checker._compute_expected(check.Query(x, fitted, x_new))


def merge_relatively_close_inputs(x, fitted, x_new):
    x, fitted = sort_rows(x, fitted)
    mask = np.r_[True, np.diff(x) > 1e-8 * np.ptp(x)]
    return interpolate_sorted_rows(x[mask], fitted[mask], x_new)


def interpolate_by_intercepts(x, fitted, x_new):
    x, fitted = deduplicate_rows(x, fitted)
    slopes = np.diff(fitted) / np.diff(x)
    intercepts = fitted[:-1] - slopes * x[:-1]
    j = np.searchsorted(x[1:-1], x_new)
    return slopes[j] * x_new + intercepts[j]


def make_weights_with_sentinel(sentinel):
    def secant_weights(knots, a, b):
        return np.diff(np.r_[-sentinel, knots[1:-1], sentinel].clip(a, b)) / (b - a)

    return secant_weights


def compute_weights_with_check_helper(knots, a, b):
    ramps = [check._build_linear_curve(knots, knots.clip(*ends)) for ends in zip(knots, knots[1:])]
    return [(ramp(b) - ramp(a)) / (b - a) for ramp in ramps]


def drop_small_weights(knots, a, b):
    weights = compute_weights_by_cdf(knots, a, b)
    return np.where(weights < 0.005, 0, weights)


def compute_weights_in_copy_of_knots(knots, a, b):
    edges = knots.copy()
    edges[0], edges[-1] = min(a, knots[0]), max(b, knots[-1])
    return np.diff(edges.clip(a, b)) / (b - a)


def compute_weights_by_loop(knots, a, b):
    edges = [min(a, knots[0]), *knots[1:-1], max(b, knots[-1])]
    return [max(0, min(b, hi) - max(a, lo)) / (b - a) for lo, hi in zip(edges, edges[1:])]


def compute_weights_by_cdf(knots, a, b):
    return np.diff(np.interp(knots[1:-1], [a, b], [0, 1]), prepend=0, append=1)


def compute_weights_by_ramps(knots, a, b):
    ramps = np.tri(len(knots), len(knots) - 1, -1) * np.diff(knots)
    start, end = interp1d(knots, ramps, axis=0, fill_value="extrapolate")([a, b])
    return ((end - start) / (b - a)).round(3)


def normalize_weights(weights):
    return weights / weights.sum()


def find_covered_segments(knots, a, b):
    return (knots[1:] > a) & (knots[:-1] < b)


def generate_secant_arguments(rng):
    x, _, x_new = generate_query(rng)
    return np.unique(x), *np.sort(rng.choice(np.unique(x_new), 2, replace=False))


def make_formula_answer(
    line="m0 + (m1 - m0) / (x1 - x0) * (x - x0)", index="sum(knot <= x for knot in knots[1:-1])"
):
    """Return an answer to Exercise 3.2(a), which is correct with the default arguments."""
    return (
        f"def evaluate_line(x, x0, m0, x1, m1):\n    return {line}\n"
        f"def find_segment(x, knots):\n    return {index}"
    )


PLOT_TEMPLATE = """
grid = {grid}
for seed, (name, signal) in enumerate(list(lk.signals.ALL.items())[{signals}]):
    x, y = lk.sample(signal, {options})
    plt.figure()
    {data}
    for B in {bounds}:
        fit = lk.fit_lipschitz(x, y, B)
        {points}
        {curve}
    plt.title({title})
    plt.show()
"""
PLOT_DEFAULTS = {
    "grid": "np.linspace(0, 1, 200)",
    "signals": ":",
    "options": "seed=seed",
    "data": "plt.scatter(x, y)",
    "bounds": "[1, 4]",
    "points": "plt.scatter(x, fit.fitted)",
    "curve": "plt.plot(grid, fit(grid))",
    "title": "name",
}


def make_plot_answer(**changes):
    """Return an answer to Exercise 3.2(c), which is correct without `changes`."""
    return PLOT_TEMPLATE.format(**PLOT_DEFAULTS | changes)


DOMAINS = {
    "piecewise_linear": InputDomain(generate_query),
    "secant_weights": InputDomain(generate_secant_arguments),
}
CASES = {
    "ex8_formula_check": SampleAnswers(
        correct=[
            make_formula_answer(),
            make_formula_answer(
                "((x1 - x) * m0 + (x - x0) * m1) / (x1 - x0)",
                "-2 if x > knots[-1] else max(np.searchsorted(knots, x) - 1, 0)",
            ),
        ],
        incorrect=[
            ("wrong line", make_formula_answer("m0 + (m1 - m0) / (x1 - x0) * x")),
            ("wrong line", make_formula_answer("((x - x0) * m0 + (x1 - x) * m1) / (x1 - x0)")),
            ("wrong line", make_formula_answer("np.interp(x, [x0, x1], [m0, m1])")),
            ("wrong segment", make_formula_answer(index="1 + np.searchsorted(knots[1:-1], x)")),
            ("wrong segment", make_formula_answer(index="np.abs(knots[:-1] - x).argmin()")),
            ("wrong end segment", make_formula_answer(index="np.sum(knots[:-1] <= x) - 1")),
        ],
    ),
    "ex8_plot_check": SampleAnswers(
        correct=[
            make_plot_answer(grid="np.arange(0, 1, 0.02)", bounds="[1, 100]"),
            make_plot_answer(
                data="lk.plots.plot_fit(x, y, signal=signal, ax=plt.gca())",
                bounds="[1, 1.5] if seed in (0, 3, 4) else [1]",
                points="plt.plot(np.sort(x), fit(np.sort(x)), 'o-')",
                title="name.replace('_', ' ').title() + ': piecewise-linear fit'",
            ),
        ],
        incorrect=[
            ("missing panel", make_plot_answer(signals=":5")),
            ("no data", make_plot_answer(data="")),
            ("wrong sample", make_plot_answer(options="sigma=0.5")),
            ("no title", make_plot_answer(title="''")),
            ("wrong title", make_plot_answer(title="list(lk.signals.ALL)[seed - 1]")),
            ("wrong curve", make_plot_answer(bounds="[2, 4]")),
            ("wrong curve", make_plot_answer(curve="plt.step(fit.knots, fit.values)")),
            ("unsorted line", make_plot_answer(curve="plt.plot(x, fit.fitted)")),
            ("short curve", make_plot_answer(curve="plt.plot(fit.knots, fit.values)")),
            ("no fitted values", make_plot_answer(points="")),
            ("no larger bound", make_plot_answer(bounds="[1, 0.5]")),
            ("no larger bound", make_plot_answer(bounds="[1, 30] if name == 'step' else [1]")),
        ],
        undecided=[make_plot_answer(title="f'Signal {seed + 1}'")],
    ),
    "ex8_test": build_sample_answers(
        "piecewise_linear",
        [
            interpolate_by_loop,
            interpolate_with_end_slopes,
            interpolate_by_hinges,
            interpolate_with_padding,
            interpolate_by_intercepts,
            lambda x, m, x_new: make_interp_spline(*deduplicate_rows(x, m), k=1)(x_new),
            lambda x, m, x_new: interp1d(*deduplicate_rows(x, m), fill_value="extrapolate")(x_new),
        ],
        [
            ("flat ends", lambda x, m, x_new: np.interp(x_new, *deduplicate_rows(x, m))),
            ("flat ends", lambda x, m, x_new: interpolate_correctly(x, m, x_new.clip(x.min()))),
            ("steps", evaluate_steps),
            ("values sorted", lambda x, m, x_new: np.interp(x_new, np.sort(x), np.sort(m))),
            ("wrong segments", lambda x, m, x_new: np.polyval(np.polyfit(x, m, 1), x_new)),
            ("wrong segments", lambda x, m, x_new: interpolate_correctly(x.round(3), m, x_new)),
            (
                "wrong end segment",
                lambda x, m, x_new: interpolate_sorted_rows(
                    *deduplicate_rows(x, m), x_new, first=-1
                ),
            ),
            (
                "wrong end segment",
                lambda x, m, x_new: interpolate_with_padding(x, m, x_new, distance=1),
            ),
            (
                "IndexError",
                lambda x, m, x_new: interpolate_sorted_rows(
                    *deduplicate_rows(x, m), x_new, end_offset=1
                ),
            ),
            ("repeated values", interpolate_without_repeated_values),
            (
                "integer arrays",
                lambda x, m, x_new: interpolate_correctly(x, m, x_new).astype(x_new.dtype),
            ),
            ("unsorted inputs", interpolate_sorted_rows),
            ("results reordered", lambda x, m, x_new: interpolate_correctly(x, m, np.sort(x_new))),
            ("ties", lambda x, m, x_new: interpolate_sorted_rows(*sort_rows(x, m), x_new)),
            ("ties", drop_ties_before_sorting),
            ("close inputs", merge_close_inputs),
            ("close inputs", lambda x, m, x_new: interpolate_correctly(x.round(6), m, x_new)),
            (
                "large values",
                lambda x, m, x_new: interpolate_with_padding(x, m, x_new, distance=1000),
            ),
            (
                "large values",
                lambda x, m, x_new: interpolate_with_padding(x, m, x_new, distance=1e11),
            ),
            (
                "large values",
                lambda x, m, x_new: interpolate_correctly(x, m.astype(np.float32), x_new),
            ),
            ("close inputs", lambda x, m, x_new: interpolate_correctly(x.round(11), m, x_new)),
            ("calls lipkit", interpolate_with_check_helper),
            ("close inputs", merge_relatively_close_inputs),
            ("long arrays", lambda x, m, x_new: interpolate_correctly(x[:999], m[:999], x_new)),
            (
                "calls lipkit",
                lambda x, m, x_new: lk.Curve(*deduplicate_rows(x, m), flat_ends=False)(x_new),
            ),
        ],
    ),
    "ex9_test": build_sample_answers(
        "secant_weights",
        [
            compute_weights_by_loop,
            compute_weights_by_cdf,
            compute_weights_by_ramps,
            make_weights_with_sentinel(1e12),
            lambda x, a, b: compute_weights_in_copy_of_knots(x * 1.0, a, b),
        ],
        [
            ("equal weights", lambda x, a, b: normalize_weights(find_covered_segments(x, a, b))),
            (
                "partial segments",
                lambda x, a, b: normalize_weights(find_covered_segments(x, a, b) * np.diff(x)),
            ),
            ("end segments", lambda x, a, b: np.diff(np.clip(x, a, b)) / (b - a)),
            ("end segments", lambda x, a, b: normalize_weights(np.diff(np.clip(x, a, b)))),
            ("rise for slope", lambda x, a, b: compute_weights_by_cdf(x, a, b) * (b - a)),
            (
                "negative weight",
                lambda x, a, b: (x[1:].clip(max=b) - x[:-1].clip(min=a)) / (b - a),
            ),
            ("not an average", lambda x, a, b: np.diff(np.clip(x, a, b)) / np.ptp(x)),
            ("wrong weights", lambda x, a, b: compute_weights_by_cdf(x, a, b)[::-1]),
            ("integer arrays", compute_weights_in_copy_of_knots),
            (
                "close inputs",
                lambda x, a, b: compute_weights_by_cdf(x, a, b) * (b - a) / (b - a + 1e-8),
            ),
            ("close inputs", lambda x, a, b: compute_weights_by_cdf(x.round(11), a, b)),
            ("large values", make_weights_with_sentinel(1e6)),
            ("large values", make_weights_with_sentinel(1e9)),
            ("large values", make_weights_with_sentinel(1e11)),
            ("not an average", drop_small_weights),
            ("calls lipkit", compute_weights_with_check_helper),
        ],
    ),
}
