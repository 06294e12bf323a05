"""Correct and incorrect sample answers for the checks of 09_consistency."""

import math
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from tests.support.sample_answers import InputDomain, SampleAnswers, build_sample_answers

LOG_2 = math.log(2)


def make_greedy_zigzag(
    choose_start=round, should_rise=lambda target, level: target > level, reflect=True, lookahead=1
):
    """Return an answer that steps towards `f`, reversing at the grid's edges if `reflect`."""

    def nearby_zigzag(f, rows, columns):
        levels = [choose_start(rows * f(0))]
        for j in range(columns):
            step = 1 if should_rise(rows * f((j + lookahead) / columns), levels[-1]) else -1
            if reflect and not 0 <= levels[-1] + step <= rows:
                step = -step
            levels.append(levels[-1] + step)
        return levels

    return nearby_zigzag


def round_to_levels(f, rows, columns):
    return np.round(rows * f(np.linspace(0, 1, columns + 1)))


def count_by_recursion(rows, columns):
    @cache
    def count_paths(level, remaining_columns):
        if not 0 <= level <= rows:
            return 0
        if not remaining_columns:
            return 1
        return sum(count_paths(level + move, remaining_columns - 1) for move in (-1, 1))

    return sum(count_paths(level, columns) for level in range(rows + 1))


def count_by_matrix_power(rows, columns, dtype=float, diagonal=0):
    transitions = np.eye(rows + 1, k=1) + np.eye(rows + 1, k=-1) + diagonal * np.eye(rows + 1)
    return np.linalg.matrix_power(transitions.astype(dtype), columns).sum()


def count_by_eigenvalues(rows, columns):
    values, vectors = np.linalg.eigh(np.eye(rows + 1, k=1) + np.eye(rows + 1, k=-1))
    return vectors.sum(axis=0) ** 2 @ values**columns


def count_from_level_zero(rows, columns):
    transitions = np.eye(rows + 1, k=1) + np.eye(rows + 1, k=-1)
    return np.linalg.matrix_power(transitions, columns)[0].sum()


def compute_suffix_maximum(errors):
    return np.maximum.accumulate(errors[:, ::-1], axis=1)[:, ::-1]


def compute_ever_again_by_loop(errors, eps):
    columns = range(errors.shape[1])
    return [sum(max(row[j:]) > eps for row in errors) / len(errors) for j in columns]


def compute_ever_again_with_pandas(errors, eps):
    return pd.DataFrame(errors).iloc[:, ::-1].cummax(axis=1).gt(eps).mean().sort_index()


def compute_ever_again_excluding_current(errors, eps):
    return [(errors[:, j + 1 :] > eps).any(axis=1).mean() for j in range(errors.shape[1])]


def compute_ever_again_with_rounded_eps(errors, eps):
    return compute_ever_again_by_loop(errors, round(eps) if errors.dtype.kind == "i" else eps)


def select_left_closed_column(x, j, columns):
    return np.minimum(np.floor(x * columns), columns - 1) == j


def make_zigzag_search(
    select_column=select_left_closed_column,
    loss=np.square,
    aggregate=np.sum,
    preprocess=lambda y: y,
    beam_width=None,
):
    """Return an answer that runs dynamic programming from the last column to the first.

    `beam_width` limits the number of candidates that are retained in each column.
    """

    def best_zigzag(x, y, rows, columns):
        y = preprocess(y)
        best_suffixes = {level: (0, [level]) for level in range(rows + 1)}
        for j in reversed(range(columns)):
            in_column = select_column(x, j, columns)
            xs, ys = x[in_column] * columns - j, y[in_column]
            candidates = sorted(
                (suffix_loss + aggregate(loss(ys - (a + (b - a) * xs) / rows)), [a, *levels])
                for b, (suffix_loss, levels) in best_suffixes.items()
                for a in (b - 1, b + 1)
                if 0 <= a <= rows
            )
            best_suffixes = {
                candidate[1][0]: candidate for candidate in reversed(candidates[:beam_width])
            }
        return np.array(min(best_suffixes.values())[1])

    return best_zigzag


def select_column_by_width(x, j, columns):
    """Rounding can leave a gap or an overlap between `left + width` and the next `left`."""
    width = 1 / columns
    left = j * width
    return (x >= left) & ((x < left + width) | (j == columns - 1))


def select_sorted_slice(x, j, columns):
    edges = [0, *np.searchsorted(x, np.arange(1, columns) / columns), len(x)]
    return slice(edges[j], edges[j + 1])


def compute_mean_or_zero(losses):
    return losses.mean() if len(losses) else 0


def compute_bound(entropy, n, sigma, eps, entropy_offset=LOG_2):
    return 2 * eps**2 + 32 * sigma**2 * (entropy(eps) + entropy_offset) / n


def make_grid_minimizer(grid, **options):
    return lambda entropy, n, sigma: compute_bound(entropy, n, sigma, grid, **options).min()


def minimize_by_brent(entropy, n, sigma):
    def compute_log_bound(t):
        return math.log(compute_bound(entropy, n, sigma, 10**t))

    return math.exp(minimize_scalar(compute_log_bound, bounds=(-5, 0), method="bounded").fun)


def minimize_by_ternary_search(entropy, n, sigma):
    low, high = 1e-5, 1
    for _ in range(80):
        a, b = (2 * low + high) / 3, (low + 2 * high) / 3
        if compute_bound(entropy, n, sigma, a) < compute_bound(entropy, n, sigma, b):
            high = b
        else:
            low = a
    return compute_bound(entropy, n, sigma, low)


def minimize_by_scalar_calls(entropy, n, sigma):
    return min(compute_bound(entropy, n, sigma, eps) for eps in np.logspace(-5, 0, 10_001))


RADII = np.logspace(-5, 0, 500)
CASES = {
    "nearby_test": build_sample_answers(
        "nearby_zigzag",
        correct=[
            make_greedy_zigzag(),
            make_greedy_zigzag(choose_start=math.floor),
            make_greedy_zigzag(choose_start=np.ceil, should_rise=np.greater_equal),
        ],
        incorrect=[
            ("off the sheet", make_greedy_zigzag(reflect=False)),
            ("off the sheet", make_greedy_zigzag(should_rise=np.greater_equal, reflect=False)),
            ("too far from f", make_greedy_zigzag(lookahead=0)),
            ("too far from f", make_greedy_zigzag(choose_start=lambda target: 0)),
            ("not a zigzag", round_to_levels),
            ("not whole levels", make_greedy_zigzag(choose_start=float)),
            (
                "not whole levels",
                lambda f, rows, columns: np.divide(make_greedy_zigzag()(f, rows, columns), rows),
            ),
            ("wrong shape", lambda f, rows, columns: make_greedy_zigzag()(f, rows, columns)[1:]),
        ],
    ),
    "count_test": build_sample_answers(
        "count_zigzags",
        correct=[count_by_recursion, count_by_matrix_power, count_by_eigenvalues],
        incorrect=[
            (
                "overflow",
                lambda rows, columns: count_by_matrix_power(rows, columns, dtype=np.int64),
            ),
            ("edges ignored", lambda rows, columns: (rows + 1) * 2**columns),
            ("one level short", lambda rows, columns: count_by_matrix_power(rows - 1, columns)),
            ("one column short", lambda rows, columns: count_by_matrix_power(rows, columns - 1)),
            ("one column over", lambda rows, columns: count_by_matrix_power(rows, columns + 1)),
            (
                "level moves counted",
                lambda rows, columns: count_by_matrix_power(rows, columns, diagonal=1),
            ),
            ("one start only", count_from_level_zero),
            ("wrong result", lambda rows, columns: count_by_matrix_power(columns, rows)),
            (
                "wrong result",
                lambda rows, columns: float(f"{count_by_matrix_power(rows, columns):.5g}"),
            ),
        ],
    ),
    "again_test": build_sample_answers(
        "ever_again",
        correct=[
            compute_ever_again_by_loop,
            compute_ever_again_with_pandas,
            lambda errors, eps: (compute_suffix_maximum(errors) > eps).mean(0),
            lambda errors, eps: (compute_suffix_maximum(errors) > eps).mean(0).round(3),
        ],
        incorrect=[
            ("this column only", lambda errors, eps: (errors > eps).mean(0)),
            ("this column left out", compute_ever_again_excluding_current),
            (
                "earlier for later",
                lambda errors, eps: (np.maximum.accumulate(errors, 1) > eps).mean(0),
            ),
            ("count for share", lambda errors, eps: (compute_suffix_maximum(errors) > eps).sum(0)),
            ("reversed", lambda errors, eps: (compute_suffix_maximum(errors) > eps).mean(0)[::-1]),
            (
                "averaged too soon",
                lambda errors, eps: compute_suffix_maximum((errors > eps).mean(0)[None])[0],
            ),
            (
                "equal counted as above",
                lambda errors, eps: (compute_suffix_maximum(errors) >= eps).mean(0),
            ),
            (
                "wrong result",
                lambda errors, eps: (
                    (compute_suffix_maximum(errors) > eps).sum(0) / (errors.shape[1] + 1)
                ),
            ),
            (
                "wrong result",
                lambda errors, eps: (compute_suffix_maximum(errors) > eps + 1e-8).mean(0),
            ),
            ("wrong result", compute_ever_again_with_rounded_eps),
            (
                "wrong result",
                lambda errors, eps: compute_ever_again_by_loop(errors, eps * 1.000001),
            ),
            ("wrong result", lambda errors, eps: compute_ever_again_by_loop(errors[:100], eps)),
            (
                "wrong result",
                lambda errors, eps: compute_ever_again_by_loop(errors, min(eps, 1e11)),
            ),
            ("wrong result", lambda *args: np.round(compute_ever_again_by_loop(*args), 2)),
        ],
    ),
    "best_test": build_sample_answers(
        "best_zigzag",
        correct=[
            make_zigzag_search(),
            make_zigzag_search(
                select_column=lambda x, j, columns: np.maximum(np.ceil(x * columns), 1) == j + 1
            ),
            make_zigzag_search(
                select_column=lambda x, j, columns: (
                    np.digitize(x, np.linspace(0, 1, columns + 1)[1:-1]) == j
                )
            ),
        ],
        incorrect=[
            (
                "inputs on the lines",
                make_zigzag_search(select_column=lambda x, j, columns: np.floor(x * columns) == j),
            ),
            (
                "inputs on the lines",
                make_zigzag_search(
                    select_column=lambda x, j, columns: abs(x * columns - j - 0.5) <= 0.5
                ),
            ),
            ("inputs on the lines", make_zigzag_search(select_column=select_column_by_width)),
            ("wrong result", make_zigzag_search(aggregate=lambda losses: losses.sum().round(6))),
            ("wrong result", make_zigzag_search(preprocess=lambda y: np.clip(y, -1e5, 1e5))),
            (
                "wrong result",
                lambda x, y, rows, columns: make_zigzag_search()(x[:1600], y[:1600], rows, columns),
            ),
            ("unsorted inputs", make_zigzag_search(select_column=select_sorted_slice)),
            ("wrong result", make_zigzag_search(loss=np.abs)),
            ("wrong result", make_zigzag_search(aggregate=compute_mean_or_zero)),
            ("wrong result", make_zigzag_search(preprocess=lambda y: np.clip(y, 0, 1))),
            ("wrong result", make_zigzag_search(beam_width=1)),
            ("wrong result", make_zigzag_search(beam_width=12)),
            (
                "not whole levels",
                lambda x, y, rows, columns: make_zigzag_search()(x, y, rows, columns) / rows,
            ),
        ],
    ),
    "guarantee_test": build_sample_answers(
        "mse_guarantee",
        correct=[
            make_grid_minimizer(RADII),
            make_grid_minimizer(np.logspace(-5, 0, 170)),
            minimize_by_brent,
            minimize_by_ternary_search,
        ],
        incorrect=[
            ("wrong result", make_grid_minimizer(np.linspace(1e-5, 1, 10_000))),
            ("wrong result", make_grid_minimizer(np.logspace(-5, 0, 12))),
            ("wrong result", make_grid_minimizer(np.logspace(-8, 0, 900))),
            ("wrong result", make_grid_minimizer(np.logspace(-5, 2, 900))),
            (
                "wrong result",
                lambda entropy, n, sigma: make_grid_minimizer(RADII)(entropy, n, sigma**0.5),
            ),
            ("wrong result", make_grid_minimizer(np.logspace(-5, 0, 100))),
            ("wrong result", make_grid_minimizer(np.logspace(-5, 0, 150))),
            (
                "wrong result",
                lambda entropy, n, sigma: make_grid_minimizer(RADII)(entropy, n, max(sigma, 0.002)),
            ),
            ("too many calls", minimize_by_scalar_calls),
            ("log 2 left out", make_grid_minimizer(RADII, entropy_offset=0)),
            ("RMSE for MSE", lambda *args: make_grid_minimizer(RADII)(*args) ** 0.5),
            ("radius for bound", lambda *args: RADII[compute_bound(*args, RADII).argmin()]),
        ],
    ),
}


def build_source(answers, **changes):
    """Return a cell that assigns each source expression in `answers`, as replaced by `changes`."""
    return "\n".join(f"{name} = {value}" for name, value in (answers | changes).items())


def build_question_samples(answers, correct, incorrect, undecided):
    """Return `SampleAnswers` in which each entry is a dictionary of changes to `answers`."""
    return SampleAnswers(
        [build_source(answers, **changes) for changes in [{}, *correct]],
        [(mistake, build_source(answers, **changes)) for mistake, changes in incorrect],
        [build_source(answers, **changes) for changes in undecided],
    )


def build_tail_example(y, f, alpha, difference, left_limit=1, right_limit=0):
    limits = {"limit of the left side": left_limit, "limit of the right side": right_limit}
    return {"tail_example": {"y": y, "f": f, "alpha": alpha, "D": difference, **limits}}


CASES["cover_proof_check"] = build_question_samples(
    {
        "column_proof": "'DGB'",
        "loss_proof": "['h', 'd', 'b', 'f']",
        "bound_cell_error": "lambda B, m, eps, d: 0.5 * (eps + B / m)",
        "count_cell_functions": "lambda e, k, m, d: (int(1 / e) + 1) * (1 + 2 * k) ** (m**d - 1)",
    },
    correct=[
        {
            "column_proof": "'D -> G -> B'",
            "count_cell_functions": (
                "lambda e, k, m, d: np.prod([1 / e + 1] + [2 * k + 1] * (m**d - 1))"
            ),
        }
    ],
    incorrect=[
        ("false step", {"column_proof": "'DFE'"}),
        ("steps out of order", {"column_proof": "'GDB'"}),
        ("Euclidean distance", {"bound_cell_error": "lambda B, m, e, d: (B * d**0.5 / m + e) / 2"}),
        ("whole width of a cell", {"bound_cell_error": "lambda B, m, e, d: B / m + e / 2"}),
        ("wrong formula", {"bound_cell_error": "lambda B, m, e, d: B / (2 * m) + e"}),
        ("independent cells", {"count_cell_functions": "lambda e, k, m, d: (1 / e + 1) ** m**d"}),
        (
            "wrong formula",
            {"count_cell_functions": "lambda e, k, m, d: (1 / e + 1) * 3 ** (m**d - 1)"},
        ),
        ("false step", {"loss_proof": "'HDBG'"}),
        ("missing step", {"loss_proof": "'DBF'"}),
    ],
    undecided=[{"column_proof": "'g - f is monotone'"}],
)
CASES["tail_proof_check"] = build_question_samples(
    {
        "risk_proof": "'GCEB'",
        "event_proof": "('H', 'B', 'F', 'D')",
        "choose_alpha": "lambda eta: math.sqrt(256 * eta**2 / 2**10)",
        **build_tail_example(0.9, 0.2, 0.1, -0.049),
    },
    correct=[{"risk_proof": "'CFEGB'", **build_tail_example(1, 0, 1 / 3, -0.333)}],
    incorrect=[
        ("false step", {"risk_proof": "'EFAB'"}),
        ("missing step", {"risk_proof": "'EFGB'"}),
        ("false step", {"event_proof": "'CBFD'"}),
        ("false step", {"event_proof": "'HBFA'"}),
        ("wrong formula", {"choose_alpha": "lambda eta: eta"}),
        ("no counterexample", build_tail_example(0, 0.5, 0.25, -0.0625)),
        ("outside the assumptions", build_tail_example(0, 2, 0.5, -2)),
        ("wrong value", build_tail_example(0, 1, 0.5, 0.5)),
        ("wrong limit", build_tail_example(0, 1, 0.5, -0.5, right_limit=1)),
    ],
    undecided=[build_tail_example(0, 1, 0.5, "minus alpha")],
)
CASES["rate_proof_check"] = build_question_samples(
    {
        "comparison_proof": "'BFD'",
        "oracle_choices": "{'vectors': 'e'}",
        "noise_proof": "'CFAD'",
        "bound_approximation_error": "lambda n, eps: (math.sqrt(n) * eps) ** 2",
        "bound_squared_error": "lambda a, Z: 2 * a * a + 2 * (2 * Z) ** 2",
        "choose_epsilon": "lambda n, d, C: n ** (-1 / (d + 2)) * C ** (1 / (d + 2))",
    },
    correct=[{"choose_epsilon": "lambda n, d, C: min(1, (8 * d * C / n) ** (1 / (d + 2)))"}],
    incorrect=[
        ("false step", {"comparison_proof": "'CBD'"}),
        ("wrong choice", {"oracle_choices": "{'vectors': 'A'}"}),
        ("steps out of order", {"noise_proof": "'FACD'"}),
        ("wrong formula", {"bound_approximation_error": "lambda n, eps: eps**2"}),
        ("wrong formula", {"bound_squared_error": "lambda a, Z: 2 * a**2 + 4 * Z**2"}),
        ("wrong formula", {"choose_epsilon": "lambda n, d, C: (C / n) ** (2 / (2 + d))"}),
        ("wrong formula", {"choose_epsilon": "lambda n, d, C: C * n ** (-1 / (2 + d))"}),
    ],
    undecided=[{"choose_epsilon": "'n^(-1/(2+d))'"}],
)
CASES["varying_proof_check"] = build_question_samples(
    {
        "count_vector_cover": "lambda N, d: math.prod([N] * d)",
        "bound_vector_entropy": "lambda C, d, delta: C / delta * d",
        "choose_delta": "lambda d, eps: eps / d",
        "bound_prediction_entropy": "lambda C, d, eps: bound_vector_entropy(C, d, eps / d)",
        "mse_powers": {"p": 4 / 3, "q": 2 / 3, "r": 2 / 11},
    },
    correct=[{"mse_powers": {"p": 1.33, "q": 0.67, "r": 0.18}}],
    incorrect=[
        ("wrong formula", {"count_vector_cover": "lambda N, d: N * d"}),
        ("wrong formula", {"choose_delta": "lambda d, eps: eps / d**0.5"}),
        ("wrong order", {"mse_powers": {"p": 2 / 3, "q": 2 / 3, "r": 2 / 11}}),
        ("wrong general rate", {"mse_powers": {"p": 4 / 3, "q": 2 / 3, "r": 2 / 10}}),
    ],
    undecided=[{"mse_powers": {"p": 4 / 3, "q": -2 / 3, "r": -2 / 11}}],
)

# The samples plot the stored results of one simulation, which would take seconds to repeat.
EXPERIMENT_RESULTS = """
sizes, names = np.array([100, 400, 1600, 6400]), list(PROBLEMS)
uniform = np.array([[0.3116, 0.1709, 0.1131, 0.0718], [0.1573, 0.1124, 0.0798, 0.0501],
                    [1.106, 0.7055, 0.4955, 0.3221], [0.2395, 0.205, 0.1996, 0.1901]])
rmse = np.array([[0.1219, 0.0673, 0.0414, 0.0256], [0.0597, 0.0378, 0.0253, 0.0145],
                 [0.4644, 0.2697, 0.1816, 0.1081], [0.1412, 0.1256, 0.1217, 0.1197]])
betas = [lk.power_law(sizes, row).beta for row in rmse]
"""
TWO_PANELS = """
_, axes = plt.subplots(1, 2)
for ax, table, metric in zip(axes, [uniform, rmse], ["mean uniform error", "RMSE"]):
    for name, row in zip(names, table):
        ax.loglog(sizes, row, "o-", label=name)
    ax.set(xlabel="n", ylabel=metric)
axes[0].legend()
plt.show()
"""
PANDAS_FIGURES = """
for title, table in {"RMSE": rmse, "Sup-norm error": uniform}.items():
    pd.DataFrame(table.T, sizes, names).plot(loglog=True, title=title, xlabel="sample size")
    plt.show()
"""
POINTS_WITH_EXPONENTS_IN_LEGEND = """
_, (top, bottom) = plt.subplots(2, 1, subplot_kw={"xscale": "log", "yscale": "log"})
for k, name in enumerate(["sine", "clipped", "exponential", "misspecified"]):
    top.errorbar(sizes * 1.02**k, uniform[k], 0.01, fmt="s", color=f"C{k}")
    bottom.scatter(sizes, rmse[k], color=f"C{k}", label=f"{name}: n^-{betas[k]:.3f}")
    bottom.plot(sizes, lk.power_law(sizes, rmse[k])(sizes), ":", color=f"C{k}")
top.set(ylabel="largest error")
bottom.set(xlabel="n", ylabel="root mean squared error")
bottom.legend()
"""
PRINT_EXPONENTS = "for name, beta in zip(names, betas): print(f'{name}: {beta:.2f}')"


def build_experiment(change="", figure=TWO_PANELS, report=PRINT_EXPONENTS):
    """Return an answer to Exercise 9.9(a), in which the code `change` alters the results."""
    return "\n".join([EXPERIMENT_RESULTS, change, figure, report])


def replace_in_figure(old, new):
    return build_experiment(figure=TWO_PANELS.replace(old, new))


CASES["open_plot_check"] = SampleAnswers(
    correct=[
        build_experiment(report="dict(zip(names, betas))"),
        replace_in_figure("plt.show()", "axes[0].plot(sizes, 0.28 * sizes ** (-1 / 3), 'k--')"),
        build_experiment(figure=PANDAS_FIGURES, report="pd.DataFrame([betas], columns=names)"),
        build_experiment(figure=POINTS_WITH_EXPONENTS_IN_LEGEND, report=""),
        build_experiment(report="for n, b in zip(names, betas): print(round(b, 3), 'for', n)"),
    ],
    incorrect=[
        ("missing problem", build_experiment("names = names[:3]")),
        ("missing problem", build_experiment("uniform[3], rmse[3] = uniform[0], rmse[0]")),
        ("missing size", build_experiment("uniform[:, 3] = rmse[:, 3] = np.nan")),
        ("too few samples", build_experiment("uniform[0, 0] = 0.286564529")),
        ("wrong error measure", build_experiment("rmse **= 2")),
        ("wrong error measure", build_experiment("rmse[0, 0] = 0.117442124")),
        ("linear axis", replace_in_figure("loglog", "semilogx")),
        ("no legend", replace_in_figure("axes[0].legend()", "")),
        ("no axis label", replace_in_figure(", ylabel=metric", "")),
        ("one panel", replace_in_figure("zip(axes,", "zip([axes[0]] * 2,")),
        ("wrong label", replace_in_figure("[uniform, rmse]", "[rmse, uniform]")),
        ("wrong label", replace_in_figure("zip(names,", "zip(names[::-1],")),
        ("wrong label", build_experiment("betas.reverse()")),
        ("wrong exponent", build_experiment(report="")),
        ("wrong exponent", build_experiment("betas = [-beta for beta in betas]")),
        ("wrong exponent", build_experiment("betas = [2 * beta for beta in betas]")),
        (
            "wrong exponent",
            build_experiment("betas = [lk.power_law(sizes, u)[1] for u in uniform]"),
        ),
        ("unlabelled exponents", build_experiment(report="print(betas)")),
    ],
    undecided=[
        build_experiment(figure="plt.imshow(rmse)"),
        build_experiment("betas = [0.37, 0.36, 0.38, 0.03]"),
    ],
)


def generate_grid_shape(rng, maximum):
    return int(rng.integers(1, maximum + 1)), int(rng.integers(1, maximum + 1))


def generate_nearby_arguments(rng):
    rows, columns = generate_grid_shape(rng, rng.choice([5, 200]))
    slope = rng.choice([1, rng.random()]) * columns / rows
    middle, phase = rng.random(2)

    def evaluate_triangle_wave(x):
        return np.clip(middle + np.abs((slope * x + 2 * phase) % 2 - 1) - 0.5, 0, 1)

    return evaluate_triangle_wave, rows, columns


def is_zigzag(levels, rows, columns):
    is_on_grid = len(levels) == columns + 1 and set(levels) <= set(range(rows + 1))
    return is_on_grid and set(np.abs(np.diff(levels))) == {1}


def is_nearby(levels, f, rows, columns):
    distance = np.abs(levels - rows * f(np.linspace(0, 1, columns + 1))).max()
    return is_zigzag(levels, rows, columns) and distance <= 1 + 1e-8


def generate_regression_arguments(rng):
    n = rng.integers(1, 60)
    x = rng.random(n).round(rng.integers(1, 4))
    return x, rng.normal(0.5, 0.6, n), *generate_grid_shape(rng, 12)


def compute_zigzag_loss(levels, x, y, rows, columns):
    heights = np.interp(x, np.linspace(0, 1, columns + 1), levels) / rows
    return np.sum((y - heights) ** 2) if is_zigzag(levels, rows, columns) else np.inf


def generate_guarantee_arguments(rng):
    d, B = rng.integers(1, 9), rng.uniform(0.1, 5)

    def compute_entropy(eps):
        return np.log(1 / eps + 2) + (B / eps + 1) ** d

    return compute_entropy, int(10 ** rng.uniform(0, 15)), 10 ** rng.uniform(-2, 1)


DOMAINS = {
    "nearby_zigzag": InputDomain(generate_nearby_arguments, is_nearby),
    "count_zigzags": InputDomain(
        lambda rng: generate_grid_shape(rng, rng.choice([5, 200])), tolerance=1e-8
    ),
    "ever_again": InputDomain(
        lambda rng: (rng.integers(0, 9, generate_grid_shape(rng, 9)), rng.integers(4, 9))
    ),
    "best_zigzag": InputDomain(generate_regression_arguments, compute_zigzag_loss, 1e-6),
    "mse_guarantee": InputDomain(generate_guarantee_arguments),
}
