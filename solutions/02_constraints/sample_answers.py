"""Correct and incorrect answers for 02_constraints. See tests/support/sample_answers.py.

Some answers that are correct for one of its two exercises are listed as incorrect for the other.
"""

from functools import partial
from itertools import combinations

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy.optimize import lsq_linear

import lipkit as lk
from lipkit.checks import constraints as check
from tests.support.sample_answers import (
    InputDomain,
    SampleAnswers,
    build_sample_answers,
    generate_fit_arguments,
    solve_dummy_problem,
    solve_least_squares,
)


def constrain_both_directions(change, gap, B):
    return [change <= B * gap, -change <= B * gap]


def constrain_slopes(change, gap, B):
    """Divide by `gap` in Python. On a zero gap, cvxpy 1.10 raises but 1.9 drops the constraint."""
    return [cp.multiply(np.array([1 / g for g in gap.tolist()]), cp.abs(change)) <= B]


def fit_all_pairs(x, y, B, constrain=constrain_both_directions, loss=cp.sum_squares):
    i, j = np.triu_indices(len(x), 1)
    return solve_least_squares(y, lambda m: constrain(m[j] - m[i], abs(x[j] - x[i]), B), loss)


def fit_all_pairs_by_loop(x, y, B):
    pairs = list(combinations(range(len(x)), 2))
    return list(
        solve_least_squares(
            y, lambda m: [cp.abs(m[i] - m[j]) <= B * abs(x[i] - x[j]) for i, j in pairs]
        )
    )


def fit_all_pairs_by_matrix(x, y, B):
    return solve_least_squares(
        y, lambda m: [cp.max(m[:, None] - m[None] - B * abs(x[:, None] - x)) <= 0]
    )


def fit_all_pairs_by_row(x, y, B):
    return solve_least_squares(y, lambda m: [m - m[k] <= B * abs(x - x[k]) for k in range(len(x))])


def fit_all_pairs_merging_ties(x, y, B):
    """Merge tied rows, which gives the fewest constraints that cover all pairs."""
    u, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
    (i, j), v = np.triu_indices(len(u), 1), cp.Variable(len(u))
    loss = counts @ cp.square(v) - 2 * np.bincount(inverse, y) @ v
    cp.Problem(cp.Minimize(loss), constrain_both_directions(v[j] - v[i], u[j] - u[i], B)).solve()
    return v.value[inverse]


def fit_all_pairs_except_ties(x, y, B):
    i, j = np.nonzero(x[:, None] > x)
    return solve_least_squares(y, lambda m: constrain_both_directions(m[i] - m[j], x[i] - x[j], B))


def fit_all_pairs_with_signed_gaps(x, y, B):
    i, j = np.triu_indices(len(x), 1)
    return solve_least_squares(y, lambda m: constrain_both_directions(m[j] - m[i], x[j] - x[i], B))


def fit_without_sorting(x, y, B, constrain=constrain_both_directions, loss=cp.sum_squares):
    return solve_least_squares(y, lambda m: constrain(cp.diff(m), abs(np.diff(x)), B), loss)


def fit_in_sorted_order(x, y, B, **options):
    return fit_without_sorting(np.sort(x), y[x.argsort()], B, **options)


def fit_adjacent_pairs(x, y, B, **options):
    return fit_in_sorted_order(x, y, B, **options)[x.argsort().argsort()]


def fit_adjacent_pairs_by_loop(x, y, B):
    """Use nearly the most constraints that adjacent pairs can have, and sort `x` in place."""
    order = x.argsort()
    x.sort()
    m = [cp.Variable() for _ in x]
    constraints = []
    for k in range(len(x) - 1):
        allowed = B * (x[k + 1] - x[k])
        constraints += [cp.abs(m[k + 1] - m[k]) <= allowed, cp.abs(m[k] - m[k + 1]) <= allowed]
    cp.Problem(cp.Minimize(cp.norm(y[order] - cp.hstack(m))), constraints).solve()
    return [m[k].value for k in order.argsort()]


def fit_adjacent_pairs_merging_ties(x, y, B):
    u, inverse = np.unique(x, return_inverse=True)
    v = cp.Variable(len(u))
    max_slope = cp.norm_inf(cp.diff(v) / np.diff(u))
    cp.Problem(cp.Minimize(cp.mean((y - v[inverse]) ** 2)), [max_slope <= B]).solve()
    return v.value[inverse]


def fit_adjacent_pairs_by_slopes(x, y, B):
    u = np.unique(x)
    slopes = cp.Variable(len(u) - 1, bounds=[-B, B])
    m = cp.Variable() + np.clip(x[:, None] - u[:-1], 0, np.diff(u)) @ slopes
    cp.Problem(cp.Minimize(cp.sum_squares(y - m))).solve()
    return m.value


def fit_without_last_constraint(x, y, B):
    order = x.argsort()
    return solve_least_squares(
        y, lambda m: constrain_both_directions(cp.diff(m[order])[:-1], np.diff(x[order])[:-1], B)
    )


def fit_unweighted_means(x, y, B):
    u, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
    return fit_without_sorting(u, np.bincount(inverse, y) / counts, B)[inverse]


def fit_one_value_per_distinct_x(x, y, B):
    first_rows = np.sort(np.unique(x, return_index=True)[1])
    return fit_adjacent_pairs(x, y, B)[first_rows]


def fit_all_pairs_squared(x, y, B):
    """Square the constraints, which gives cones that are difficult for the solver."""
    return fit_all_pairs(x, y, B, lambda change, gap, B: [change**2 <= (B * gap) ** 2], cp.norm)


def fit_nearby_pairs(max_distance, x, y, B):
    i, j = np.nonzero(abs(x[:, None] - x) < max_distance)
    return solve_least_squares(y, lambda m: [m[i] - m[j] <= B * abs(x[i] - x[j])])


def fit_nearby_ranks(max_rank_difference, x, y, B):
    order = x.argsort()
    pairs = combinations(range(len(x)), 2)
    i, j = np.array([(a, b) for a, b in pairs if b - a <= max_rank_difference]).T
    i, j = order[i], order[j]
    return solve_least_squares(y, lambda m: constrain_both_directions(m[j] - m[i], x[j] - x[i], B))


def fit_with_duplicate_constraints(x, y, B):
    """Repeat the adjacent constraints until there are as many as for all pairs."""
    return fit_adjacent_pairs(
        x, y, B, constrain=lambda *pair: constrain_both_directions(*pair) * len(x)
    )


def fit_with_shortcuts(fit, x, y, B):
    if B == 0:
        return np.full(len(y), y.mean())
    if lk.lipschitz_constant(x, y) <= B:
        return y
    return fit(x, y, B)


def fit_constant_with_dtype_of_y(fit, x, y, B):
    return np.full_like(y, y.mean()) if B == 0 else fit(x, y, B)


def fit_with_shortcut_ignoring_ties(fit, x, y, B):
    """Return `y` if distinct inputs obey the bound, even if tied rows then differ."""
    gaps, changes = abs(x[:, None] - x), abs(y[:, None] - y)
    return y if (changes <= B * gaps)[gaps > 0].all() else fit(x, y, B)


def fit_standardized_data(fit, x, y, B):
    mean, std = y.mean(), y.std()
    return mean + std * fit(x / np.ptp(x), (y - mean) / std, B * np.ptp(x) / std)


def fit_into_array(allocate, x, y, B):
    result = allocate(y)
    result[x.argsort()] = fit_in_sorted_order(x, y, B)
    return result


def solve_and_discard_solution(fit, x, y, B):
    fit(x, y, B)
    return solve_by_scipy(x, y, B)


def solve_by_scipy(x, y, B):
    u = np.unique(x)
    design = np.c_[np.ones(len(x)), np.clip(x[:, None] - u[:-1], 0, np.diff(u)) * B]
    limits = np.r_[np.inf, np.ones(len(u) - 1)]
    return design @ lsq_linear(design, y, (-limits, limits), "bvls").x


def fit_by_check_helper(x, y, B):
    return solve_dummy_problem(check._LipschitzModel(None).compute_fit(x, y, B))


def list_correct_wrappers(fit):
    """Return correct answers that wrap `fit`, which is either formulation."""
    return [
        partial(fit_with_shortcuts, fit),
        partial(fit_standardized_data, fit),
        lambda x, y, B: pd.Series(fit(x, y, B).round(3)),
    ]


def list_common_errors(fit):
    """Return incorrect answers that are built from `fit`, which is either formulation."""
    return [
        ("one-sided constraint", partial(fit, constrain=lambda d, gap, B: [d <= B * gap])),
        ("gaps ignored", partial(fit, constrain=lambda d, gap, B: [cp.abs(d) <= B])),
        ("B ignored", lambda x, y, B: fit(x, y, 1)),
        ("wrong result", partial(fit, loss=cp.norm1)),
        ("wrong result", partial(fit, constrain=lambda d, gap, B: [d**2 <= B * gap])),
        ("ties", partial(fit, constrain=constrain_slopes)),
        ("nothing binds", partial(fit, constrain=lambda d, gap, B: [])),
        ("wrong result", lambda x, y, B: fit(x, y, B).clip(0)),
        ("wrong result", lambda x, y, B: fit(x, y, B or 1)),
        ("wrong result", lambda x, y, B: fit(x.round(2), y, B)),
        ("integer arrays", lambda x, y, B: fit(x, y, B).astype(y.dtype)),
        ("integer arrays", partial(fit_constant_with_dtype_of_y, fit)),
        ("ties split", partial(fit_with_shortcut_ignoring_ties, fit)),
        ("close inputs", lambda x, y, B: fit(x.round(4), y, B)),
        ("large values", lambda x, y, B: fit(x.astype(np.float32), y, B)),
        ("close inputs", lambda x, y, B: fit(x.round(6), y, B)),
        ("close inputs", lambda x, y, B: fit(x.round(8), y, B)),
        ("large values", lambda x, y, B: fit(x.clip(-1e9, 1e9), y, B)),
        ("wrong result", lambda x, y, B: fit(x, y, B).clip(-1960, 1960)),
        ("not the model", lambda x, y, B: fit(x, solve_by_scipy(x, y, B), B)),
        ("calls lipkit", fit_by_check_helper),
        ("not from the problem", partial(solve_and_discard_solution, fit)),
        ("nothing solved", solve_by_scipy),
        ("calls lipkit", lambda x, y, B: lk.fit_lipschitz(x, y, B).fitted),
    ]


def write_vector_problem(
    objective="np.sum((y - m) ** 2)",
    sides="abs(m_i - m_j), B * abs(x_i - x_j)",
    count="math.comb(n, 2)",
    solution="4, 4, 5",
):
    return f"""
compute_objective = lambda m, y: {objective}
compute_sides = lambda m_i, m_j, x_i, x_j, B: ({sides})
count_pairs = lambda n: {count}
tied_solution = {solution}
"""


def write_diagnoses(letters="DCCBBB", bounds="inf, 1, 1, pi, inf, inf"):
    return f"""
diagnosis = dict(zip(samples, {letters!r}))
smallest_bound = dict(zip(samples, [{bounds}]))
"""


def write_six_fits(
    draw='ax.scatter(x, y); ax.scatter(x, fitted, marker="+")', B=1, title="name", count=6
):
    return f"""
for name, (x, y) in list(samples.items())[:{count}]:
    fitted = lk.fit_lipschitz(x, y, {B}).fitted
    ax = plt.subplots()[1]
    {draw}
    ax.set_title({title})
"""


def write_better_fits(
    draw="lk.plots.plot_fit(x, y, {label: fit}, title=name, signal=lk.signals.ALL[name])", **changes
):
    """Return an answer. `changes` maps a signal's name to (label, fitter's name, *bound)."""
    settings = {
        "sine": ("Lipschitz, B = $\\pi$", "fit_lipschitz", np.pi),
        "damped": ("Lipschitz, B=3", "fit_lipschitz", 3),
        "step": ("monotone", "fit_monotone"),
    } | changes
    return f"""
for name, (label, fitter, *bound) in { ({k: v for k, v in settings.items() if v})!r}.items():
    x, y = samples[name]
    fit = getattr(lk, fitter)(x, y, *bound)
    {draw}
"""


def write_comparison(
    agree="np.allclose(a, b, atol=0.001)",
    report='print("The fits agree:", True)',
    draw='plt.loglog(n[: len(times)], times, "o-", label=label)',
    finish='plt.xlabel("n"); plt.ylabel("seconds"); plt.legend()',
    all_times=(0.004, 0.006, 0.015, 0.06, 0.31),
    adjacent_times=(0.0031, 0.003, 0.004, 0.005, 0.007, 0.013, 0.05),
    labels=("all_pairs", "adjacent_pairs"),
):
    """Return an answer that plots stored times, so that its result is the same on every machine."""
    return f"""
values_agree = lambda a, b: {agree}
{report}
n = np.array([10, 20, 40, 80, 160, 400, 1600])
for label, times in zip({labels}, [{all_times}, {adjacent_times}]):
    {draw}
{finish}
"""


def write_prediction(exponents=(2, 1), formula="seconds * (1600 / n) ** 2"):
    return f"""
time_exponent = dict(zip(["all_pairs", "adjacent_pairs"], {exponents}))
predict_seconds = lambda n, seconds: {formula}
"""


DOMAINS = {
    "all_pairs": InputDomain(generate_fit_arguments),
    "adjacent_pairs": InputDomain(generate_fit_arguments),
}
CASES = {
    "ex5_test": build_sample_answers(
        "all_pairs",
        [
            fit_all_pairs,
            fit_all_pairs_by_loop,
            fit_all_pairs_by_matrix,
            fit_all_pairs_by_row,
            fit_all_pairs_merging_ties,
            fit_all_pairs_squared,
            *list_correct_wrappers(fit_all_pairs),
        ],
        [
            *list_common_errors(fit_all_pairs),
            ("not all pairs", fit_adjacent_pairs),
            ("not all pairs", fit_with_duplicate_constraints),
            ("not all pairs", partial(fit_nearby_pairs, 30)),
            ("not all pairs", partial(fit_nearby_ranks, 15)),
            ("ties split", fit_all_pairs_except_ties),
            ("unsorted inputs", fit_all_pairs_with_signed_gaps),
        ],
    ),
    "ex10_test": build_sample_answers(
        "adjacent_pairs",
        [
            fit_adjacent_pairs,
            fit_adjacent_pairs_by_loop,
            fit_adjacent_pairs_merging_ties,
            fit_adjacent_pairs_by_slopes,
            partial(fit_into_array, lambda y: np.empty(len(y))),
            *list_correct_wrappers(fit_adjacent_pairs),
        ],
        [
            *list_common_errors(fit_adjacent_pairs),
            ("not adjacent pairs", fit_all_pairs_merging_ties),
            ("not adjacent pairs", partial(fit_nearby_ranks, 2)),
            ("unsorted inputs", fit_without_sorting),
            ("sorted order", fit_in_sorted_order),
            ("sorted order", lambda x, y, B: fit_in_sorted_order(x, y, B)[x.argsort()]),
            ("y left behind", lambda x, y, B: fit_without_sorting(np.sort(x), y, B)),
            ("wrong result", fit_without_last_constraint),
            ("ties unweighted", fit_unweighted_means),
            ("not the model", lambda *args: solve_dummy_problem(solve_by_scipy(*args))),
            ("integer arrays", partial(fit_into_array, np.empty_like)),
            ("one value per distinct x", fit_one_value_per_distinct_x),
        ],
    ),
    "ex4_answer_check": SampleAnswers(
        correct=[
            write_vector_problem(),
            write_vector_problem(
                "np.linalg.norm(m - y)", "m_j - m_i, B * np.abs(x_j - x_i)", "n * (n - 1)"
            ),
            write_vector_problem(
                "sum((a - b) ** 2 for a, b in zip(m, y)) / 2",
                "[(m_i - m_j) ** 2 - B**2 * (x_i - x_j) ** 2, 0]",
                "n**2",
                "np.array([4.0, 4.0, 5.0])",
            ),
        ],
        incorrect=[
            ("wrong objective", write_vector_problem("np.mean(y - m) ** 2")),
            ("wrong objective", write_vector_problem("np.abs(y - m).mean()")),
            ("one-sided constraint", write_vector_problem(sides="m_i - m_j, B * abs(x_i - x_j)")),
            ("wrong constraint", write_vector_problem(sides="abs(m_i - m_j), B * (x_i - x_j)")),
            ("wrong constraint", write_vector_problem(sides="abs(m_i - m_j), B")),
            ("wrong form", write_vector_problem(sides="abs((m_i - m_j) / (x_i - x_j)), B")),
            ("wrong form", write_vector_problem(sides="abs(m_i - m_j) / B, abs(x_i - x_j)")),
            ("wrong count", write_vector_problem(count="n - 1")),
            ("wrong tied solution", write_vector_problem(solution="2.5, 2.5, 3.5")),
            (
                "ties split",
                write_vector_problem(sides="abs(m_i - m_j) * (x_i != x_j), B * abs(x_i - x_j)"),
            ),
        ],
        undecided=[
            write_vector_problem(sides="abs(m_i - m_j) <= B * abs(x_i - x_j)"),
            write_vector_problem(solution='"4, 4 and 5"'),
        ],
    ),
    "ex5_figure_check": SampleAnswers(
        correct=[
            write_six_fits(),
            write_six_fits(
                "lk.plots.plot_fit(x, y, lk.fit_lipschitz(x, y, 1), ax=ax)",
                title='name.replace("_", " ").title() + ": fitted line"',
            ),
            write_six_fits("ax.scatter(np.r_[x, x], np.r_[y, fitted], c=[0] * 100 + [1] * 100)"),
            write_six_fits('ax.plot(x, y, "k."); ax.step(np.sort(x), fitted[x.argsort()])'),
        ],
        incorrect=[
            ("missing plot", write_six_fits(count=5)),
            ("wrong title", write_six_fits(title='"Lipschitz fit"')),
            ("wrong title", write_six_fits(title='name.removeprefix("more_")')),
            ("no observations", write_six_fits("ax.scatter(x, fitted)")),
            ("no fitted values", write_six_fits("lk.plots.plot_fit(x, y, ax=ax)")),
            ("same style", write_six_fits('ax.plot(x, y, "k.", x, fitted, "k.")')),
            ("unsorted line", write_six_fits("ax.scatter(x, y); ax.plot(x, fitted)")),
            ("wrong bound", write_six_fits(B=2)),
            ("wrong order", write_six_fits("ax.scatter(x, y); ax.scatter(np.sort(x), fitted)")),
            ("wrong fit", write_six_fits("ax.scatter(x, y); ax.scatter(x, (y + fitted) / 2)")),
        ],
        undecided=[write_six_fits(title='f"Signal {list(samples).index(name)}"')],
    ),
    "ex6_answer_check": SampleAnswers(
        correct=[
            write_diagnoses(),
            write_diagnoses("dccbbc", 'np.inf, 1.0, 1, 3.1, "inf", float("inf")'),
        ],
        incorrect=[
            ("wrong choice", write_diagnoses("BCCBBB")),
            ("wrong choice", write_diagnoses("DCCBDD")),
            ("wrong choice", write_diagnoses("DCCDBB")),
            ("wrong bound", write_diagnoses(bounds="inf, 1, 0.5, pi, inf, inf")),
            ("wrong bound", write_diagnoses(bounds="inf, 1, 1, pi, inf, 1.5")),
        ],
        undecided=[write_diagnoses(["use bounded variation", *"CCBBB"])],
    ),
    "ex6_figure_check": SampleAnswers(
        correct=[
            write_better_fits(),
            write_better_fits(
                'plt.figure(); plt.plot(x, y, ".", x, fit.fitted, "+"); '
                'plt.title(name + " " + label)',
                step=("Lipschitz (B = 20)", "fit_lipschitz", 20),
                damped=("total variation at most 1.5", "fit_bv", 1.5),
            ),
        ],
        incorrect=[
            ("missing plot", write_better_fits(step=None)),
            ("fit not better", write_better_fits(sine=("monotone", "fit_monotone"))),
            ("fit not better", write_better_fits(damped=("Lipschitz 100", "fit_lipschitz", 100))),
            ("fit not better", write_better_fits(step=("Lipschitz 2", "fit_lipschitz", 2))),
            ("no model label", write_better_fits(step=("B = 1", "fit_bv", 1))),
            ("no bound label", write_better_fits(step=("BV", "fit_bv", 1))),
            ("wrong title", write_better_fits("lk.plots.plot_fit(x, y, {label: fit})")),
            (
                "no fitted values",
                write_better_fits("lk.plots.plot_fit(x, y, {label: lk.signals.ALL[name]})"),
            ),
        ],
        undecided=[write_better_fits(step=("Lipschitz, B = 1", "fit_bv", 1))],
    ),
    "ex10_figure_check": SampleAnswers(
        correct=[
            write_comparison(),
            write_comparison(
                "max(abs(a - b)) < 1e-3",
                "print({10: True, 20: True})",
                "plt.scatter(n[: len(times)], times, label=label); plt.loglog(n, n**2 / 1e5)",
                all_times=(0.05, 0.21, 0.8, 3.4),
            ),
        ],
        incorrect=[
            ("wrong comparison", write_comparison("np.array_equal(a, b)")),
            ("wrong comparison", write_comparison("np.max(a - b) < 0.001")),
            ("wrong comparison", write_comparison("np.abs(a - b).mean() < 0.001")),
            ("no verdict", write_comparison(report="", finish="pass")),
            ("missing timings", write_comparison(all_times=(45, 190, 780, 3160, 12720))),
            ("missing sizes", write_comparison(adjacent_times=(0.003, 0.003, 0.004, 0.005, 0.007))),
            ("linear axis", write_comparison(draw="plt.semilogx(n[: len(times)], times)")),
            ("no axis label", write_comparison(finish="plt.legend()")),
            ("no legend", write_comparison(finish='plt.xlabel("n"); plt.ylabel("seconds")')),
            ("labels exchanged", write_comparison(labels=("adjacent pairs", "all pairs"))),
            (
                "separate plots",
                write_comparison(draw="plt.subplots()[1].loglog(n[: len(times)], times)"),
            ),
        ],
        undecided=[
            write_comparison(report="print(False)"),
            write_comparison(all_times=(0.003, 0.0032, 0.004, 0.005, 0.007)),
        ],
    ),
    "ex10_forecast_check": SampleAnswers(
        correct=[
            write_prediction(),
            write_prediction((2.3, 0.8), "seconds * math.pow(1600 / n, 2.3)"),
            write_prediction(formula="seconds * 1600 * 1599 / (n * (n - 1))"),
        ],
        incorrect=[
            ("wrong exponent", write_prediction((1, 2))),
            ("wrong exponent", write_prediction((2, 2))),
            ("wrong exponent", write_prediction((2, 0))),
            ("wrong exponent", write_prediction(formula="seconds * 1600 / n")),
            ("wrong prediction", write_prediction(formula="seconds * 1600**2")),
            ("wrong prediction", write_prediction(formula="seconds * (1600 / n) ** 2 / 2")),
            ("wrong prediction", write_prediction(formula="(seconds * 1600 / n) ** 2")),
        ],
        undecided=[write_prediction((1.3, 0.7))],
    ),
}
