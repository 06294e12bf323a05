"""Correct and incorrect sample answers for the checks of 04_rates."""

import numpy as np
import pandas as pd
from scipy.integrate import quad
from scipy.optimize import curve_fit, least_squares, minimize

import lipkit as lk
from lipkit.checks import rates as check
from tests.support.sample_answers import InputDomain, SampleAnswers

GRID = np.linspace(0, 1, 1000)


def compute_mse(curve, signal, x):
    return np.linalg.norm(curve(x) - signal(x)) ** 2 / len(x)


def compute_mse_by_loop(curve, signal, x):
    return sum((curve(point) - signal(point)) ** 2 for point in x) / len(x)


def make_mse_answer(sample_mse, population_mse=None):
    """Return an answer to Exercise 4.1(a). `population_mse` defaults to `sample_mse` on GRID."""
    return {
        "sample_mse": sample_mse,
        "population_mse": population_mse or (lambda curve, signal: sample_mse(curve, signal, GRID)),
    }


def make_study_answer(
    select_rows=lambda x, n: slice(n), aggregate=np.mean, sample_slice=slice(None), all_inputs=False
):
    """Return an answer to Exercise 4.1(b), which is correct with the default arguments."""

    def mean_errors(fitter, samples, sizes, error):
        def compute_error(x, y, n):
            rows = select_rows(x, n)
            return error(fitter(x[rows], y[rows]), x if all_inputs else x[rows])

        return [
            aggregate([compute_error(x, y, n) for x, y in samples[sample_slice]]) for n in sizes
        ]

    return {"mean_errors": mean_errors}


def average_by_running_total(fitter, samples, sizes, error):
    total, count = np.zeros(len(sizes)), len(samples)
    while samples:
        x, y = samples.pop()
        for j, n in enumerate(sizes):
            order = np.argsort(x[:n])
            total[j] += error(fitter(list(x[order]), list(y[order])), x=x[:n])
    return total / count


def average_with_keyword_calls(fitter, samples, sizes, error):
    records = [
        {"n": n, "error": error(curve=fitter(x=x[:n], y=y[:n]), inputs=x[:n])}
        for n in sizes
        for x, y in samples
    ]
    return pd.DataFrame(records).groupby("n")["error"].mean()


def make_accumulating_answer(update, get_divisor):
    """Return an answer that folds each sample's errors into a total with `update`."""

    def mean_errors(fitter, samples, sizes, error):
        total = np.zeros(len(sizes))
        for x, y in samples:
            total = update(total, np.array([error(fitter(x[:n], y[:n]), x[:n]) for n in sizes]))
        return total / get_divisor(samples, sizes)

    return {"mean_errors": mean_errors}


def average_with_x_and_y_swapped(fitter, samples, sizes, error):
    return [np.mean([error(fitter(y[:n], x[:n]), x[:n]) for x, y in samples]) for n in sizes]


SOURCE_WITH_GLOBAL_SIZES = """
def mean_errors(fitter, samples, sizes, error):
    return [np.mean([error(fitter(x[:n], y[:n]), x[:n]) for x, y in samples]) for n in SIZES]
"""
SOURCE_WITH_GLOBAL_FITTER = """
def mean_errors(fitter, samples, sizes, error):
    fit = FITTERS["line"]
    return [np.mean([error(fit(x[:n], y[:n]), x[:n]) for x, y in samples]) for n in sizes]
"""


def average_in_integer_array(fitter, samples, sizes, error):
    total = np.zeros_like(sizes)
    for x, y in samples:
        for j, n in enumerate(sizes):
            total[j] += error(fitter(x[:n], y[:n]), x[:n])
    return total / len(samples)


def fit_nonlinear_least_squares(sizes, values):
    return curve_fit(lambda n, alpha, beta: alpha / n**beta, sizes, values)[0]


def fit_rate_by_minimize(sizes, mse):
    mse **= 0.5
    return minimize(lambda p: np.sum((p[0] * sizes ** -p[1] - mse) ** 2), [1, 0.5]).x


def fit_rate_by_grid_search(sizes, mse):
    betas = np.linspace(0, 1, 2001)
    powers = sizes ** -betas[:, None]
    alphas = powers @ np.sqrt(mse) / (powers**2).sum(axis=1)
    best_index = ((alphas[:, None] * powers - np.sqrt(mse)) ** 2).sum(axis=1).argmin()
    return [alphas[best_index], betas[best_index]]


def fit_rate_by_log_log_ols(sizes, mse):
    slope, intercept = np.polyfit(np.log(sizes), np.log(mse) / 2, 1)
    return np.exp(intercept), -slope


def fit_rate_on_mse_scale(sizes, mse):
    alpha, beta = fit_nonlinear_least_squares(sizes, mse)
    return np.sqrt(alpha), beta / 2


def fit_rate_from_log_log_start(sizes, mse):
    initial_guess = fit_rate_by_log_log_ols(sizes, mse)
    return least_squares(lambda p: p[0] * sizes ** -p[1] - np.sqrt(mse), initial_guess).x


def fit_rate_by_nelder_mead(sizes, mse):
    def compute_loss(p):
        return np.sum((np.exp(p[0]) / sizes ** p[1] - np.sqrt(mse)) ** 2)

    log_alpha, beta = minimize(compute_loss, [0.1, 0.4], method="Nelder-Mead").x
    return np.exp(log_alpha), beta


def make_bounded_rate_fitter(lower_bounds, upper_bounds):
    def fit_rate(sizes, mse):
        bounds = lower_bounds, upper_bounds
        return curve_fit(lambda n, a, b: a * n**-b, sizes, np.sqrt(mse), bounds=bounds)[0]

    return fit_rate


CORRECT_RATE_FITTERS = [
    make_bounded_rate_fitter([0.3, 0.1], [5, 0.8]),
    fit_rate_by_minimize,
    fit_rate_by_grid_search,
    fit_rate_from_log_log_start,
    fit_rate_by_nelder_mead,
    lambda n, mse: fit_nonlinear_least_squares(n, np.sqrt(mse)),
]
INCORRECT_RATE_FITTERS = [
    ("MSE for RMSE", fit_nonlinear_least_squares),
    ("log-log OLS", fit_rate_by_log_log_ols),
    ("fitted on the MSE scale", fit_rate_on_mse_scale),
    ("sign of beta", lambda n, mse: fit_nonlinear_least_squares(n, np.sqrt(mse)) * [1, -1]),
    ("swapped", lambda n, mse: fit_nonlinear_least_squares(n, np.sqrt(mse))[::-1]),
    ("alpha squared", lambda n, mse: fit_nonlinear_least_squares(n, np.sqrt(mse)) ** [2, 1]),
    ("wrong result", lambda n, mse: (1, 0.5)),
    ("wrong result", lambda n, mse: fit_nonlinear_least_squares(n[1:], np.sqrt(mse[1:]))),
    ("wrong result", lambda n, mse: fit_nonlinear_least_squares(n, np.sqrt(mse)).round(1)),
    (
        "wrong result",
        lambda n, mse: fit_nonlinear_least_squares(25 * 2.0 ** np.arange(len(n)), np.sqrt(mse)),
    ),
    ("wrong result", make_bounded_rate_fitter([0.32, 0], [10, 1])),
    ("wrong result", make_bounded_rate_fitter([0, 0.11], [10, 1])),
    ("wrong result", make_bounded_rate_fitter([0, 0], [4.8, 1])),
    ("wrong result", make_bounded_rate_fitter([0, 0], [10, 0.79])),
    ("calls lipkit", lambda n, mse: check.power_law(n, np.sqrt(mse))),
    ("calls lipkit", lambda n, mse: lk.power_law(n, np.sqrt(mse))),
]
# `errors` reads the library's study, or calls `simulate`, which integrates on a coarse grid.
STUDY_TEMPLATE = """
from lipkit.checks import error_figure

def compute_errors(name, kind):
    return {errors}

def simulate(name, kind, seeds, sigma=0.5):
    table = []
    for seed in seeds:
        x, y = lk.sample(lk.signals.line, 1600, sigma, seed)
        inputs = [x[:n] if kind == "sample" else np.linspace(0, 1, 100) for n in SIZES]
        fits = [FITTERS[name](x[:n], y[:n]) for n in SIZES]
        table.append([np.mean((fit(t) - t) ** 2) for fit, t in zip(fits, inputs)])
    return np.mean(table, axis=0)

study = {study}
for kind in {kinds}:
    plt.figure()
    for name in FITTERS:
        mse = compute_errors(name, kind)
        {draw}
    {labels}
    {legend}
    plt.show()
"""
STUDY_DEFAULTS = {
    "errors": "study.mse(name, kind)",
    "study": "error_figure._run_library_study()",  # cached, to save time
    "kinds": "['sample', 'population']",
    "draw": "plt.loglog(SIZES, mse, label=name)",
    "labels": "plt.gca().set(xlabel='sample size', ylabel='MSE', title=kind)",
    "legend": "plt.legend()",
}

# One legend gives the colour of each model, and another gives the line style of each kind of error.
TWO_LEGENDS_PLOT = """
from lipkit.checks import error_figure

styles = {"sample": "-", "population": "--"}
for index, name in enumerate(FITTERS):
    for kind, style in styles.items():
        mse = error_figure._run_library_study().mse(name, kind)
        plt.loglog(SIZES, mse, style, color=f"C{index}", label=name if style == "-" else None)
plt.gca().add_artist(plt.legend())
plt.legend([plt.Line2D([], [], color="k", ls=style) for style in styles.values()], list(styles))
plt.gca().set(xlabel="n", ylabel="MSE")
"""
RATE_TABLE_TEMPLATE = """
kinds = ["sample", "population"]
rates = [[fit_rate(SIZES, compute_errors(name, kind))[1] for kind in kinds] for name in FITTERS]
print(pd.DataFrame(rates, index=list(FITTERS), columns={columns}).round(3))
"""


def make_error_plot(**changes):
    """Return an answer to Exercise 4.1(c), which is correct without `changes`."""
    if "simulate" in changes.get("errors", ""):
        changes["study"] = "None"
    return STUDY_TEMPLATE.format(**STUDY_DEFAULTS | changes)


def make_rate_plot(
    fit="fit_rate(SIZES, mse.copy())",
    points="plt.scatter(SIZES, mse, label=name)",
    line="plt.plot(SIZES, (alpha * SIZES**-beta) ** 2)",
    report="print(name, kind, round(beta, 2))",
    **changes,
):
    """Return an answer to Exercise 4.2(b), which is correct with the default arguments."""
    draw = "; ".join(filter(None, [f"alpha, beta = {fit}", points, line, report]))
    return make_error_plot(**{"errors": "simulate(name, kind, [3, 4])", "draw": draw} | changes)


def make_end_answer(
    bound="x1**3 * (1 - s) ** 2 / 12",
    constant="(c / 2) ** 2 * c**3 / 12",
    proof="BHFDG",
    lipschitz="B * x1 + R",
    flat="R",
):
    """Return an answer to Exercise 4.3, which is correct with the default arguments."""
    return (
        f"compute_end_error = lambda s, x1: {bound}\n"
        f"compute_gap_constant = lambda c: {constant}\n"
        f"divergence_proof = {list(proof)}\n"
        f"compute_lipschitz_maximum = lambda R, B, x1, g: {lipschitz}\n"
        f"compute_flat_maximum = lambda R, x1, g: {flat}"
    )


CASES = {
    "ex11_plot_check": SampleAnswers(
        correct=[
            make_error_plot(errors="simulate(name, kind, range(10))"),
            TWO_LEGENDS_PLOT,
            make_error_plot(
                study="lk.rate_study(FITTERS, lk.signals.line)",
                draw="pd.Series(1000 * mse, SIZES).plot(loglog=True, label=name)",
                labels="plt.xlabel('n'); plt.ylabel(kind.title() + ' MSE x 1000')",
            ),
        ],
        incorrect=[
            ("one sample", make_error_plot(errors="simulate(name, kind, [0])")),
            ("wrong noise", make_error_plot(errors="simulate(name, kind, range(10), 0.1)")),
            ("missing size", make_error_plot(draw="plt.loglog(SIZES[1:], mse[1:], label=name)")),
            ("missing curve", make_error_plot(errors="study.mse(name, 'sample')")),
            ("wrong values", make_error_plot(errors="study.mse(name, kind) + (kind != 'sample')")),
            (
                "wrong label",
                make_error_plot(errors="study.mse(name, ({*study.errors[name]} - {kind}).pop())"),
            ),
            ("wrong label", make_error_plot(legend="plt.legend(list(FITTERS)[::-1])")),
            ("linear axis", make_error_plot(draw="plt.semilogy(SIZES, mse, label=name)")),
            ("no legend", make_error_plot(legend="")),
        ],
        undecided=[make_error_plot(errors="simulate(name, kind, range(1, 11))")],
    ),
    "ex12_plot_check": SampleAnswers(
        correct=[
            make_rate_plot(),
            make_rate_plot(report="") + RATE_TABLE_TEMPLATE.format(columns="kinds"),
            make_rate_plot(
                fit="lk.power_law(SIZES, np.sqrt(mse))",
                points="plt.loglog(SIZES, mse, 'o'); n = np.geomspace(20, 2000)",
                line="plt.plot(n, alpha**2 / n ** (2 * beta), label=f'{name}: {beta:.3f}')",
                report="",
            ),
        ],
        incorrect=[
            ("MSE for RMSE", make_rate_plot(fit="lk.power_law(SIZES, mse)")),
            ("wrong fit", make_rate_plot(fit="fit_rate(SIZES, np.sqrt(mse))")),
            ("not squared", make_rate_plot(line="plt.plot(SIZES, alpha * SIZES**-beta)")),
            ("wrong predictions", make_rate_plot(line="plt.plot(SIZES, alpha / SIZES**beta / 9)")),
            ("missing points", make_rate_plot(kinds="['sample']")),
            ("rates missing", make_rate_plot(report="print(name, kind, 2 * beta)")),
            ("rates not labelled", make_rate_plot(report="print(beta)")),
        ],
        undecided=[make_rate_plot(report="") + RATE_TABLE_TEMPLATE.format(columns="kinds[::-1]")],
    ),
    "ends_answer_check": SampleAnswers(
        correct=[make_end_answer(), make_end_answer(constant="c**5 / 48", proof="FBHDG")],
        incorrect=[
            ("intercept fixed", make_end_answer(bound="(s - 1) ** 2 * x1**3 / 3")),
            ("signal ignored", make_end_answer(bound="s**2 * x1**3 / 12", constant="c**5 / 12")),
            ("wrong formula", make_end_answer(bound="0", constant="0")),
            ("slope for difference", make_end_answer(constant="c**5 / 12")),
            ("false step", make_end_answer(proof="BHADG")),
            ("false step", make_end_answer(proof="EC")),
            ("missing step", make_end_answer(proof="BHDG")),
            ("steps out of order", make_end_answer(proof="BHDFG")),
            ("gap for distance", make_end_answer(lipschitz="R + B * g")),
            ("wrong formula", make_end_answer(flat="2 * R")),
        ],
    ),
    "ex11_errors_test": SampleAnswers(
        correct=[
            make_mse_answer(compute_mse_by_loop),
            make_mse_answer(
                compute_mse,
                lambda curve, signal: np.trapezoid((curve(GRID) - signal(GRID)) ** 2, GRID),
            ),
            make_mse_answer(
                compute_mse,
                lambda curve, signal: compute_mse(curve, signal, np.linspace(0, 1, 100)),
            ),
            make_mse_answer(
                compute_mse,
                lambda curve, signal: quad(lambda x: (curve(x) - signal(x)) ** 2, 0, 1)[0],
            ),
            make_mse_answer(
                compute_mse,
                lambda curve, signal: compute_mse(
                    curve, signal, np.random.default_rng(1).random(10_000)
                ),
            ),
        ],
        incorrect=[
            (
                "RMSE for MSE",
                make_mse_answer(lambda curve, signal, x: compute_mse(curve, signal, x) ** 0.5),
            ),
            (
                "sum for mean",
                make_mse_answer(lambda curve, signal, x: compute_mse(curve, signal, x) * len(x)),
            ),
            (
                "sum for mean",
                make_mse_answer(
                    compute_mse, lambda curve, signal: compute_mse(curve, signal, GRID) * len(GRID)
                ),
            ),
            (
                "signal ignored",
                make_mse_answer(lambda curve, signal, x: np.mean((curve(x) - x) ** 2)),
            ),
            (
                "wrong result",
                make_mse_answer(lambda curve, signal, x: compute_mse(curve, signal, GRID)),
            ),
            (
                "squared too late",
                make_mse_answer(lambda curve, signal, x: np.mean(curve(x) - signal(x)) ** 2),
            ),
            (
                "not squared",
                make_mse_answer(lambda curve, signal, x: np.mean(abs(curve(x) - signal(x)))),
            ),
            (
                "variance for MSE",
                make_mse_answer(lambda curve, signal, x: np.var(curve(x) - signal(x))),
            ),
            (
                "repeats dropped",
                make_mse_answer(lambda curve, signal, x: compute_mse(curve, signal, np.unique(x))),
            ),
            (
                "divided by n - 1",
                make_mse_answer(
                    lambda curve, signal, x: sum((curve(x) - signal(x)) ** 2) / (len(x) - 1)
                ),
            ),
            (
                "wrong result",
                make_mse_answer(lambda curve, signal, x: round(compute_mse(curve, signal, x), 6)),
            ),
            (
                "wrong result",
                make_mse_answer(
                    compute_mse, lambda curve, signal: compute_mse(curve, signal, GRID[:950])
                ),
            ),
            (
                "wrong result",
                make_mse_answer(
                    compute_mse, lambda curve, signal: compute_mse(curve, signal, GRID[50:])
                ),
            ),
            (
                "wrong result",
                make_mse_answer(
                    compute_mse,
                    lambda curve, signal: compute_mse(curve, signal, np.linspace(0, 1, 21)),
                ),
            ),
            (
                "wrong result",
                make_mse_answer(
                    compute_mse, lambda curve, signal: compute_mse(curve, signal, np.linspace(0, 1))
                ),
            ),
            (
                "wrong result",
                make_mse_answer(
                    compute_mse, lambda curve, signal: compute_mse(curve, signal, GRID[10:-10])
                ),
            ),
            (
                "wrong result",
                make_mse_answer(lambda curve, signal, x: round(compute_mse(curve, signal, x), 12)),
            ),
            (
                "wrong result",
                make_mse_answer(lambda curve, signal, x: min(compute_mse(curve, signal, x), 1e11)),
            ),
            (
                "wrong result",
                make_mse_answer(lambda curve, signal, x: compute_mse(curve, signal, x[:1600])),
            ),
            ("calls lipkit", make_mse_answer(lk.sample_mse)),
            ("calls lipkit", make_mse_answer(lambda *args: check._MseCase(*args).compute_mse())),
        ],
    ),
    "ex11_study_test": SampleAnswers(
        correct=[
            make_study_answer(),
            {"mean_errors": average_by_running_total},
            {"mean_errors": average_with_keyword_calls},
            make_accumulating_answer(np.add, lambda samples, sizes: len(samples)),
        ],
        incorrect=[
            ("wrong sizes", make_study_answer(select_rows=lambda x, n: slice(1, n))),
            ("sorted first", make_study_answer(select_rows=lambda x, n: np.argsort(x)[:n])),
            (
                "not nested",
                make_study_answer(
                    select_rows=lambda x, n: np.random.default_rng(n).permutation(len(x))[:n]
                ),
            ),
            ("samples skipped", make_study_answer(sample_slice=slice(1))),
            ("error at other rows", make_study_answer(all_inputs=True)),
            ("sum for mean", make_study_answer(aggregate=np.sum)),
            ("all zero", {"mean_errors": average_in_integer_array}),
            ("not the mean", make_study_answer(aggregate=np.median)),
            ("not the mean", make_accumulating_answer(np.add, lambda samples, sizes: 10)),
            (
                "divided by the sizes",
                make_accumulating_answer(np.add, lambda samples, sizes: len(sizes)),
            ),
            (
                "last sample only",
                make_accumulating_answer(lambda old, new: new, lambda samples, sizes: 1),
            ),
            ("samples skipped", make_study_answer(sample_slice=slice(10))),
            ("samples skipped", make_study_answer(sample_slice=slice(49))),
            ("wrong sizes", make_study_answer(select_rows=lambda x, n: slice(min(n, 1000)))),
            ("not the mean", make_study_answer(aggregate=lambda errors: np.mean(errors).round(12))),
            (
                "not the mean",
                make_study_answer(aggregate=lambda errors: np.minimum(errors, 1e11).mean()),
            ),
            ("x and y swapped", {"mean_errors": average_with_x_and_y_swapped}),
            ("no inputs", {"mean_errors": lambda fit, samples, _, error: error(fit(*samples[0]))}),
            ("wrong sizes", SOURCE_WITH_GLOBAL_SIZES),
            ("not the curve", SOURCE_WITH_GLOBAL_FITTER),
        ],
    ),
    "ex12_test": SampleAnswers(
        correct=[{"fit_rate": f} for f in CORRECT_RATE_FITTERS],
        incorrect=[(mistake, {"fit_rate": f}) for mistake, f in INCORRECT_RATE_FITTERS],
    ),
}


def generate_curve_and_signal(rng):
    signal = rng.choice(list(lk.signals.ALL.values()))
    return lk.fit_lipschitz(*lk.sample(signal, 20, 0.5, rng), B=rng.uniform(0, 5)), signal


def generate_study_arguments(rng):
    sizes = rng.integers(1, 50, rng.integers(1, 6)).cumsum()
    samples = [lk.sample(np.cos, sizes[-1] + 5, 1, rng) for _ in range(rng.integers(1, 6))]
    return lk.fit_monotone, samples, sizes, lambda curve, x: lk.sample_mse(curve, np.cos, x)


def generate_error_curve(rng):
    sizes = rng.integers(10, 50) * 2 ** np.arange(rng.integers(3, 9))
    rmse = rng.uniform(0.3, 5) * sizes ** -rng.uniform(0.1, 0.8)
    return sizes, (rmse * rng.lognormal(0, 0.1, len(sizes))) ** 2


DOMAINS = {
    "sample_mse": InputDomain(
        lambda rng: (*generate_curve_and_signal(rng), rng.random(rng.integers(1, 30)))
    ),
    "population_mse": InputDomain(generate_curve_and_signal, tolerance=0.05),
    "mean_errors": InputDomain(generate_study_arguments),
    "fit_rate": InputDomain(generate_error_curve),
}
