"""Correct and incorrect sample answers for the checks of 08_time_varying."""

from functools import partial

import cvxpy as cp
import numpy as np
from scipy.integrate import quad
from scipy.interpolate import CubicSpline, PchipInterpolator, interp1d

import lipkit as lk
from lipkit.checks import time_varying as check
from tests.support.dummy_problems import make_dummy_answer
from tests.support.sample_answers import InputDomain, SampleAnswers, build_sample_answers


def fit_with_all_pairs(t, Z, y, B):
    b = [cp.Variable(Z.shape[1]) for _ in t]
    loss = sum((response - row @ z) ** 2 for row, z, response in zip(b, Z, y))
    pairs = [(i, j) for i in range(len(t)) for j in range(i)]
    constraints = [cp.norm(b[i] - b[j], "inf") <= B * abs(t[i] - t[j]) for i, j in pairs]
    cp.Problem(cp.Minimize(loss), constraints).solve()
    return [row.value for row in b]


def constrain_both_directions(steps, step_bounds):
    return [steps <= step_bounds[:, None], -steps <= step_bounds[:, None]]


def fit_with_neighbours(
    t, Z, y, B, make_constraints=constrain_both_directions, unsort=np.argsort, ridge=0
):
    order = t.argsort()
    t.sort()
    b = cp.Variable(Z.shape)
    loss = cp.mean(cp.square(cp.diag(b @ Z[order].T) - y[order]))
    if ridge:
        loss += ridge * cp.sum_squares(b)
    constraints = make_constraints(b[1:] - b[:-1], B * np.diff(t))
    cp.Problem(cp.Minimize(loss), constraints).solve(cp.CLARABEL)
    return b.value[unsort(order)]


def fit_on_distinct_times(t, Z, y, B):
    """Fit one row of variables per distinct time, or ordinary least squares if `B` is zero."""
    if B == 0:
        return np.tile(np.linalg.lstsq(Z, y)[0], (len(t), 1))
    times, inverse = np.unique(t, return_inverse=True)
    b = cp.Variable((len(times), Z.shape[1]))
    fitted = sum(cp.multiply(b[inverse, k], Z[:, k]) for k in range(Z.shape[1]))
    constraints = [cp.max(cp.abs(b[1:] - b[:-1]), axis=1) <= B * np.diff(times)]
    cp.Problem(cp.Minimize(cp.norm(y - fitted)), constraints).solve(solver=cp.CLARABEL)
    return b.value[inverse]


def constrain_untied_steps(steps, step_bounds):
    if not step_bounds.any():
        return [steps == 0]
    return constrain_both_directions(steps[step_bounds > 0], step_bounds[step_bounds > 0])


def make_constrained_fitter(make_constraints):
    return partial(fit_with_neighbours, make_constraints=make_constraints)


def predict_by_loop(t, b, t_new, Z_new, weight=lambda w: w, clip=True):
    predictions = []
    for u, z in zip(np.clip(t_new, t[0], t[-1]) if clip else t_new, Z_new):
        i = min(max(np.sum(t <= u) - 1, 0), len(t) - 2)
        w = weight((u - t[i]) / (t[i + 1] - t[i]))
        predictions.append(((1 - w) * b[i] + w * b[i + 1]) @ z)
    return predictions


def predict_with_scipy(t, b, t_new, Z_new):
    paths = interp1d(t, b, axis=0, bounds_error=False, fill_value=(b[0], b[-1]))
    return np.einsum("ij,ij->i", paths(t_new), Z_new)


def predict_by_column(
    t, b, t_new, Z_new, select_dtype_source=lambda b, t_new, Z_new: np.zeros(0), **interp_options
):
    b_new = np.zeros(Z_new.shape, select_dtype_source(b, t_new, Z_new).dtype)
    for k in range(b.shape[1]):
        b_new[:, k] = np.interp(t_new, t, b[:, k], **interp_options)
    return np.diag(b_new @ Z_new.T)


def predict_with_even_spacing(t, b, t_new, Z_new):
    return predict_with_scipy(np.linspace(t[0], t[-1], len(t)), b, t_new, Z_new)


def sum_hinges(x, bounds, breaks):
    return [bounds[0] * u + np.diff(bounds) @ np.maximum(u - breaks, 0) for u in x]


def interpolate_cumulative_allowance(x, bounds, breaks):
    knots = np.r_[0, breaks, max(x.max(), breaks[-1]) + 1]
    return np.interp(x, knots, np.r_[0, np.cumsum(bounds * np.diff(knots))])


def compute_clamped_allowance(x, bounds, breaks):
    return sum_hinges(np.minimum(x, breaks[-1]), bounds, breaks)


def integrate_local_bound(x, bounds, breaks):
    def get_local_bound(u):
        return bounds[np.sum(breaks < u)]

    return [quad(get_local_bound, 0, end, points=breaks[breaks < end])[0] for end in x]


def accumulate_allowance(
    x, bounds, breaks, select_dtype_source=lambda x, bounds, breaks: np.zeros(0)
):
    total = np.zeros(len(x), select_dtype_source(x, bounds, breaks).dtype)
    for bound, start, end in zip(bounds, [0, *breaks], [*breaks, np.inf]):
        total[:] = total + bound * np.maximum(np.minimum(x, end) - start, 0)
    return total


def compute_allowance_from_min_x(x, bounds, breaks):
    allowance = interpolate_cumulative_allowance(x, bounds, breaks)
    return allowance - allowance.min()


def compute_allowance_ending_at_max_x(x, bounds, breaks):
    starts, ends = np.append(0, breaks), np.append(breaks, x.max())
    return (np.clip(x[:, None], starts, ends) - starts) @ bounds


def make_regional_fitter(extend, scale=1.0):
    """Return an answer that fits under `scale * s`, and returns `extend(x, fitted, s)`."""

    def fit_regions(x, y, s):
        f, position = cp.Variable(len(x)), s(x)
        constraint = f[:, None] - f[None, :] <= scale * np.abs(position[:, None] - position)
        cp.Problem(cp.Minimize(cp.sum_squares(f - y) / len(y)), [constraint]).solve()
        return extend(x, f.value, s)

    return fit_regions


def extend_by_lower_envelope(x, f, s):
    return lambda x_new: [max(f - abs(s(u) - s(x))) for u in x_new]


def extend_linearly(transform, x, f):
    """Return the curve through `(x, f)` that is piecewise linear in `transform(x)`."""
    return lambda x_new: np.interp(transform(x_new), transform(np.sort(x)), f[x.argsort()])


def fit_with_unsorted_rows(x, y, s):
    f = cp.Variable(len(x))
    cp.Problem(cp.Minimize(cp.norm(f - y)), [cp.abs(cp.diff(f)) <= np.diff(s(x))]).solve()
    return extend_by_lower_envelope(x, f.value, s)


def make_interpolating_fitter(interpolator):
    def extend_values(x, f, s):
        position, first_indices = np.unique(s(x), return_index=True)
        curve = interpolator(position, f[first_indices])
        return lambda x_new: curve(s(x_new).clip(position[0], position[-1]))

    return make_regional_fitter(extend_values)


def extend_with_extrapolation(x, f, s):
    position, first_indices = np.unique(s(x=x), return_index=True)
    return lambda x_new: interp1d(position, f[first_indices], fill_value="extrapolate")(s(x_new))


def extend_with_constant_slope(x, f, s):
    def evaluate_curve(x_new):
        x_clipped = x_new.clip(x.min(), x.max())
        return extend_linearly(s, x, f)(x_clipped) + 0.5 * (x_new - x_clipped)

    return evaluate_curve


def fit_with_slope_constraints(x, y, s):
    """Divide each step by the allowance between distinct inputs, which may be zero."""
    points, inverse = np.unique(x, return_inverse=True)
    f = cp.Variable(len(points))
    slopes = cp.multiply(cp.diff(f), 1 / np.diff(s(points)))
    cp.Problem(cp.Minimize(cp.sum_squares(y - f[inverse])), [cp.abs(slopes) <= 1]).solve()
    return extend_linearly(s, points, f.value)


def fit_regions_with_dummy_problem(x, y, s):
    fit_values = make_dummy_answer(make_regional_fitter(lambda x, f, s: f))
    return extend_linearly(s, x, fit_values(x, y, s))


def fit_with_averaged_ties(x, y, s):
    points = np.unique(x)
    means = np.array([y[x == u].mean() for u in points])
    return make_regional_fitter(extend_by_lower_envelope)(points, means, s)


def extend_with_dtype_of_x_new(x, f, s):
    return lambda x_new: extend_linearly(s, x, f)(x_new).astype(x_new.dtype)


def extend_with_sorted_x_new(x, f, s):
    return lambda x_new: extend_linearly(s, x, f)(np.sort(x_new))


GLOBAL_STATE = {}


def extend_with_global_state(x, f, s):
    GLOBAL_STATE["values"] = f
    return lambda x_new: extend_linearly(s, x, GLOBAL_STATE["values"])(x_new)


CASES = {
    "ex1_test": build_sample_answers(
        "fit_coefficients",
        correct=[fit_with_all_pairs, fit_with_neighbours, fit_on_distinct_times],
        incorrect=[
            ("sorted order", partial(fit_with_neighbours, unsort=np.sort)),
            ("unsorted inputs", partial(fit_with_neighbours, unsort=np.asarray)),
            ("ties", make_constrained_fitter(constrain_untied_steps)),
            (
                "integer arrays",
                lambda t, Z, y, B: fit_on_distinct_times(t, Z, y, B).astype(Z.dtype),
            ),
            (
                "one-sided constraint",
                make_constrained_fitter(
                    lambda steps, bounds: constrain_both_directions(steps, bounds)[:1]
                ),
            ),
            (
                "one-sided constraint",
                make_constrained_fitter(
                    lambda steps, bounds: constrain_both_directions(steps, bounds)[1:]
                ),
            ),
            ("large coefficients", partial(fit_with_neighbours, ridge=1e-5)),
            ("large coefficients", lambda *args: fit_on_distinct_times(*args).clip(-100, 100)),
            (
                "wrong result",
                make_constrained_fitter(lambda steps, bounds: [cp.norm(steps, axis=1) <= bounds]),
            ),
            (
                "wrong result",
                make_constrained_fitter(
                    lambda steps, bounds: [cp.norm(steps, 1, axis=1) <= bounds]
                ),
            ),
            (
                "violated pair",
                make_constrained_fitter(lambda steps, bounds: [cp.abs(steps) <= bounds.max()]),
            ),
            (
                "violated pair",
                make_constrained_fitter(
                    lambda steps, bounds: constrain_both_directions(steps[:, :2], bounds)
                ),
            ),
            (
                "violated pair",
                make_constrained_fitter(
                    lambda steps, bounds: constrain_both_directions(steps[1:], bounds[1:])
                ),
            ),
            ("violated pair", lambda t, Z, y, B: fit_on_distinct_times(t, Z, y, 1)),
            ("close inputs", lambda t, *rest: fit_with_neighbours(t.round(6), *rest)),
            ("large values", lambda t, *rest: fit_with_neighbours(t.clip(-1e9, 1e9), *rest)),
            ("large covariates", lambda *args: fit_with_neighbours(*args).round(3)),
            ("not the model", make_dummy_answer(fit_with_neighbours)),
            ("wrong shape", lambda *args: fit_on_distinct_times(*args).T),
            ("calls lipkit", lambda *args: lk.fit_varying(*args).coefficients),
        ],
    ),
    "ex3_test": build_sample_answers(
        "predict",
        correct=[
            predict_by_loop,
            predict_with_scipy,
            predict_by_column,
            lambda *args: predict_with_scipy(*args).round(3),
        ],
        incorrect=[
            ("weights swapped", partial(predict_by_loop, weight=lambda w: 1 - w)),
            ("ends continue", partial(predict_by_loop, clip=False)),
            ("steps", partial(predict_by_loop, weight=np.floor)),
            ("steps", partial(predict_by_loop, weight=np.round)),
            (
                "results reordered",
                lambda t, b, t_new, Z_new: predict_by_loop(t, b, np.sort(t_new), Z_new),
            ),
            (
                "integer arrays",
                partial(predict_by_column, select_dtype_source=lambda b, t_new, Z_new: b),
            ),
            (
                "integer arrays",
                partial(predict_by_column, select_dtype_source=lambda b, t_new, Z_new: t_new),
            ),
            (
                "integer arrays",
                partial(predict_by_column, select_dtype_source=lambda b, t_new, Z_new: Z_new),
            ),
            ("wrong result", partial(predict_by_column, left=0, right=0)),
            ("wrong result", predict_with_even_spacing),
            ("wrong result", lambda t, b, t_new, Z: predict_by_loop(t, b, t_new.round(6), Z)),
            ("wrong result", lambda t, b, *rest: predict_by_loop(t, b.clip(-1e5, 1e5), *rest)),
            ("wrong result", lambda t, b, *rest: predict_by_loop(t[:100], b[:100], *rest)),
            (
                "calls lipkit",
                lambda t, b, u, Z: sum(lk.Curve(t, p)(u) * z for p, z in zip(b.T, Z.T)),
            ),
        ],
    ),
    "ex5_test": build_sample_answers(
        "allowance",
        correct=[
            sum_hinges,
            interpolate_cumulative_allowance,
            integrate_local_bound,
            accumulate_allowance,
        ],
        incorrect=[
            ("local bound only", lambda x, bounds, breaks: bounds[np.digitize(x, breaks)] * x),
            (
                "wrong origin",
                lambda x, bounds, breaks: (
                    interpolate_cumulative_allowance(x, bounds, breaks) - bounds[0]
                ),
            ),
            ("wrong origin", compute_allowance_from_min_x),
            ("wrong result", compute_allowance_ending_at_max_x),
            ("wrong result", lambda x, bounds, breaks: sum_hinges(x, bounds, breaks.round(5))),
            ("wrong result", lambda x, bounds, breaks: sum_hinges(x, bounds[:11], breaks[:10])),
            ("calls lipkit", lambda x, bounds, breaks: check._build_allowance(breaks, bounds)),
            ("last region missing", compute_clamped_allowance),
            ("wrong result", lambda x, bounds, breaks: sum_hinges(x, bounds[::-1], breaks)),
            ("wrong result", lambda x, bounds, breaks: sum_hinges(x.clip(0, 1000), bounds, breaks)),
            ("wrong result", lambda x, bounds, breaks: sum_hinges(x, bounds[:2], breaks[:1])),
            ("large values", lambda x, bounds, breaks: sum_hinges(x.clip(0, 1e9), bounds, breaks)),
            ("results reordered", lambda x, bounds, breaks: sum_hinges(np.sort(x), bounds, breaks)),
            ("bound of zero", lambda x, Bs, breaks: sum_hinges(x, np.where(Bs, Bs, 1), breaks)),
            (
                "integer arrays",
                partial(accumulate_allowance, select_dtype_source=lambda x, bounds, breaks: x),
            ),
            (
                "integer arrays",
                partial(accumulate_allowance, select_dtype_source=lambda x, bounds, breaks: bounds),
            ),
            (
                "integer arrays",
                partial(accumulate_allowance, select_dtype_source=lambda x, bounds, breaks: breaks),
            ),
        ],
    ),
    "ex6_test": build_sample_answers(
        "fit_regions",
        correct=[
            make_regional_fitter(extend_by_lower_envelope),
            make_regional_fitter(lambda x, f, s: extend_linearly(s, x, f)),
            make_regional_fitter(extend_with_extrapolation),
            make_interpolating_fitter(interp1d),
        ],
        incorrect=[
            (
                "extension too steep",
                make_regional_fitter(lambda x, f, s: extend_linearly(np.asarray, x, f)),
            ),
            ("extension too steep", make_interpolating_fitter(CubicSpline)),
            ("extension too steep", make_interpolating_fitter(PchipInterpolator)),
            ("extension too steep", make_interpolating_fitter(partial(interp1d, kind="nearest"))),
            ("extension too steep", make_regional_fitter(extend_with_constant_slope)),
            (
                "curve misses the values",
                make_regional_fitter(lambda x, f, s: partial(np.interp, xp=s(x), fp=f)),
            ),
            ("results reordered", make_regional_fitter(extend_with_sorted_x_new)),
            ("curves share values", make_regional_fitter(extend_with_global_state)),
            ("unsorted inputs", fit_with_unsorted_rows),
            ("ties", fit_with_averaged_ties),
            ("integer arrays", make_regional_fitter(extend_with_dtype_of_x_new)),
            ("bound of zero", fit_with_slope_constraints),
            (
                "close inputs",
                lambda x, y, s: make_regional_fitter(extend_by_lower_envelope)(x.round(6), y, s),
            ),
            ("not the model", fit_regions_with_dummy_problem),
            ("not a curve", make_regional_fitter(lambda x, f, s: f)),
            ("wrong result", make_regional_fitter(extend_by_lower_envelope, scale=0.5)),
            (
                "violated pair",
                make_regional_fitter(lambda x, f, s: extend_linearly(s, x, f), scale=2.0),
            ),
            ("calls lipkit", lambda x, y, s: lk.fit_lipschitz(s(x), y, 1)),
        ],
    ),
}


def write_uniqueness_answer(proof="LDJBF", **changes):
    """Return an answer to Exercise 8.2 with these `changes`."""
    example = {"t": [3, 4], "Z": [[1, 0], [1, 1]], "y": [0, 5], "B": 10, "t_new": 4}
    example |= {"first": [[0, 0], [0, 5]], "second": [[0, 0], [5, 0]]}
    example |= {"z_new": [1, 0], "predictions": [0, 5]} | changes
    for order in ("first", "second"):
        example[f"{order} minimiser"] = example.pop(order)
    return f"proof_unique = {proof!r}\ntwo_minimisers = {example!r}"


def write_crossing_answer(proof="GFAKD", x=(0, 1), fitted=(1, 0), largest_change=0.5):
    example = {"x": x, "f": fitted, "largest change": largest_change}
    return f"proof_allowance = {proof!r}\ncrossing_example = {example!r}"


OKUN_EXPERIMENT = """
def compute_error(fitter, setting):
    errors = []
    for k in range(1, 5):
        rows, held_out = {training_rows}, {held_out_rows}
        fit = fitter(when[rows], covariates[rows], change[rows], setting)
        errors.append(np.mean((fit(when[held_out], covariates[held_out]) - change[held_out]) ** 2))
    return np.mean(errors)

bounds, widths = {bounds}, [100, 10, 1]
bound_errors = pd.Series([compute_error(lk.fit_varying, B) for B in bounds], bounds)
width_errors = pd.Series([compute_error(fit_local, width) for width in widths], widths)
B, width = {choice}, width_errors.idxmin()
print("I chose", B, width)
{error_plot}
rows = {refit_rows}
data = when[rows], covariates[rows], change[rows]
fits = {{"OLS": lk.fit_varying(*data, 0), "mine": lk.fit_varying(*data, B)}}
fits["smoother"] = fit_local(*data, width)
misses = {{name: fit(when[test], covariates[test]) - change[test] for name, fit in fits.items()}}
compare(misses, "smoother", groups={groups})
{path_plot}
okun_results = {{
    "bounds": bounds,
    "bound errors": bound_errors,
    "best bound": B,
    "bandwidths": widths,
    "bandwidth errors": list(width_errors),
    "best bandwidth": width,
    "misses": {misses},
}}
"""
LINE_ERROR_PLOT = """
for errors in (bound_errors, width_errors):
    errors.plot(xlabel="setting", ylabel="MSE")
    plt.show()
"""
BAR_ERROR_PLOT = LINE_ERROR_PLOT.replace("errors.plot", "np.sqrt(errors).plot.bar")
INDEX_ERROR_PLOT = LINE_ERROR_PLOT.replace("errors.plot", "errors.reset_index(drop=True).plot")
SHARED_PATH_PLOT = """
times = np.arange(1960, 2010)
plt.plot(times, fits["mine"].coefficients_at(times))
plt.hlines(fits["OLS"].coefficients[0], 1960, 2010)
plt.gca().set(xlabel="year", ylabel="coefficient")
"""
SEPARATE_PATH_PLOTS = """
for k, ax in enumerate(plt.subplots(2)[1]):
    ax.scatter(when[rows], fits["mine"].coefficients[:, k])
    ax.plot(when, fits["OLS"].coefficients_at(when)[:, k])
    ax.set(xlabel="year", ylabel=f"b{k}")
"""


def write_okun_answer(**changes):
    fields = {"training_rows": "~test & (fold != k)", "held_out_rows": "fold == k"}
    fields |= {"bounds": [0, 0.001, 0.1, 1], "choice": "bound_errors.idxmin()"}
    fields |= {"refit_rows": "~test", "groups": "year[test]", "misses": "misses"}
    fields |= {"error_plot": LINE_ERROR_PLOT, "path_plot": SHARED_PATH_PLOT}
    return OKUN_EXPERIMENT.format(**fields | changes)


CASES["ex2_proof_check"] = SampleAnswers(
    correct=[
        write_uniqueness_answer("j b h l d f"),
        write_uniqueness_answer(  # the second minimiser has an active constraint
            list("JLBDF"),
            Z=[[1, 0], [0, 1]],
            B=1 / 3,
            y=[1, 2],
            first=[[1, 2], [1, 2]],
            second=[[1, 2], [4 / 3, 2]],
            predictions=[1.333, 1],
        ),
    ],
    incorrect=[
        ("false step", write_uniqueness_answer("CDJBF")),
        ("missing step", write_uniqueness_answer("LJBF")),
        ("rank too low", write_uniqueness_answer(Z=[[1, 1], [1, 1]])),
        ("not feasible", write_uniqueness_answer(B=1)),
        ("not optimal", write_uniqueness_answer(y=[0, 6])),
        ("equal minimisers", write_uniqueness_answer(second=[[0, 0], [0, 5]])),
        ("equal predictions", write_uniqueness_answer(t_new=3)),
        ("wrong predictions", write_uniqueness_answer(predictions=[0, 1])),
    ],
    undecided=[write_uniqueness_answer(t_new=3.5)],
)
CASES["ex4_proof_check"] = SampleAnswers(
    correct=[
        write_crossing_answer("g k a f d"),
        write_crossing_answer(list("JGAFKD"), [0.6, -0.1], [0.3, 1], 0.1),
    ],
    incorrect=[
        ("false step", write_crossing_answer("JE")),
        ("steps out of order", write_crossing_answer("FGAKD")),
        ("not feasible", write_crossing_answer(x=(0, 0.4), fitted=(0, 0.1), largest_change=0)),
        ("no counterexample", write_crossing_answer(fitted=(0, 0.5))),
        ("wrong allowance", write_crossing_answer(largest_change=1)),
    ],
)
CASES["ex7_plot_check"] = SampleAnswers(
    correct=[
        write_okun_answer(),
        write_okun_answer(error_plot=BAR_ERROR_PLOT, path_plot=SEPARATE_PATH_PLOTS),
    ],
    incorrect=[
        ("wrong folds", write_okun_answer(training_rows="~test")),
        ("tuned on test rows", write_okun_answer(training_rows="fold != k")),
        ("fitted to test rows", write_okun_answer(refit_rows="fold >= 0")),
        ("no zero bound", write_okun_answer(bounds=[0.001, 0.1, 1])),
        ("not the minimum", write_okun_answer(choice=1)),
        ("plotted by index", write_okun_answer(error_plot=INDEX_ERROR_PLOT)),
        ("wrong margins", write_okun_answer(groups="when[test]")),
        ("no constant value", write_okun_answer(path_plot=SHARED_PATH_PLOT.replace("plt.hl", "#"))),
        (
            "no constant value",
            write_okun_answer(path_plot=SEPARATE_PATH_PLOTS.replace("n)[:, k]", "n)[:, 1 - k]")),
        ),
    ],
    undecided=[
        write_okun_answer(
            misses="list(misses.values())",
            error_plot=LINE_ERROR_PLOT.replace("errors.plot", "(1000 * errors).plot"),
        )
    ],
)


def generate_times(rng, n):
    """Generate `n` shuffled times, which are sometimes tied integers."""
    if rng.random() < 0.3:
        return rng.permutation(n) // 2
    return rng.uniform(0, n / 2, n) + rng.uniform(-5, 5)


def generate_coefficient_arguments(rng):
    n, d = rng.integers(4, 20), rng.integers(1, 4)
    B = rng.choice([0, 0.1, 0.5, 3])
    return generate_times(rng, n), rng.standard_normal((n, d)), rng.normal(1, 3, n), B


def summarize_coefficients(b, t, Z, y, B):
    """Return the fitted values and the largest violation of `B`, since `b` is not unique."""
    violation = np.abs(b[:, None] - b).max(axis=2) - B * np.abs(t[:, None] - t)
    return [*np.vecdot(b, Z), violation.max()]


def generate_prediction_arguments(rng):
    t = np.unique(generate_times(rng, rng.integers(4, 12)))
    m, d = rng.integers(1, 12), rng.integers(1, 5)
    t_new = rng.uniform(t[0] - 2, t[-1] + 2, m)
    return t, rng.standard_normal((len(t), d)), t_new, rng.standard_normal((m, d))


def generate_allowance_arguments(rng):
    k = rng.integers(1, 6)
    x = 10 ** rng.uniform(-1, 2) * np.abs(generate_times(rng, rng.integers(1, 15)))
    return x, rng.integers(0, 4, k + 1), rng.uniform(0.1, 2, k).cumsum()


def generate_regional_arguments(rng):
    n = rng.integers(6, 20)
    knots = np.r_[-100, np.sort(rng.uniform(-3, 8, 3)), 100]
    bounds = rng.uniform(0.1, 2, 4) * [1, rng.integers(2), 1, 1]
    heights = np.r_[0, np.cumsum(bounds * np.diff(knots))]
    return generate_times(rng, n), rng.normal(1, 3, n), lambda x: np.interp(x, knots, heights)


def summarize_curve(curve, x, y, s):
    """Return the fitted values and the largest violation of `s`, since `curve` is not unique."""
    grid = np.linspace(x.min() - 3, x.max() + 3, 100)
    violation = np.subtract.outer(curve(grid), curve(grid)) - np.abs(s(grid)[:, None] - s(grid))
    return [*curve(x), violation.max()]


DOMAINS = {
    "fit_coefficients": InputDomain(generate_coefficient_arguments, summarize_coefficients),
    "predict": InputDomain(generate_prediction_arguments),
    "allowance": InputDomain(generate_allowance_arguments),
    "fit_regions": InputDomain(generate_regional_arguments, summarize_curve),
}
