"""Correct and incorrect sample answers for the checks of 07_replication."""

import warnings
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import norm

import lipkit as lk
from lipkit.checks import replication as check
from tests.support.dummy_problems import make_dummy_answer
from tests.support.sample_answers import (
    InputDomain,
    SampleAnswers,
    build_sample_answers,
)


def smooth_by_loop(x, y, bandwidth, x_new):
    return [
        np.average(y, weights=[np.exp(-((u - v) ** 2) / bandwidth**2) for v in x]) for u in x_new
    ]


def smooth_by_softmax(x, y, bandwidth, x_new):
    return y @ softmax(-((np.subtract.outer(x, x_new) / bandwidth) ** 2), axis=0)


def smooth_by_normal_density(x, y, bandwidth, x_new):
    return [round(np.average(y, weights=norm.pdf(x, u, bandwidth / 2**0.5)), 3) for u in x_new]


def make_smoother_with_bandwidth(transform_bandwidth):
    return lambda x, y, bandwidth, x_new: smooth_by_loop(
        x, y, transform_bandwidth(bandwidth), x_new
    )


def smooth_without_normalizing(x, y, bandwidth, x_new):
    return np.exp(-((x_new[:, None] - x) ** 2) / bandwidth**2) @ y / len(x)


def smooth_with_only_x_sorted(x, y, bandwidth, x_new):
    return smooth_by_loop(np.sort(x), y, bandwidth, x_new)


def smooth_with_in_place_sort(x, y, bandwidth, x_new, epsilon=0):
    order = x.argsort()
    x[:], y[:] = x[order], y[order]
    weights = pd.DataFrame(np.exp(-((x_new[:, None] - x) ** 2) / bandwidth**2))
    return weights.dot(y) / (weights.sum(axis=1) + epsilon)


def smooth_with_truncated_weights(x, y, bandwidth, x_new):
    weights = np.exp(-(((x_new[:, None] - x) / bandwidth) ** 2))
    weights[weights < 1e-9] = 0
    return weights @ y / weights.sum(axis=1)


def smooth_with_nearest_fallback(x, y, bandwidth, x_new, threshold=1e-12):
    """Return the nearest response wherever the total weight is at most `threshold`."""
    estimates = np.empty(len(x_new))
    for index, u in enumerate(x_new):
        weights = np.exp(-(((u - x) / bandwidth) ** 2))
        total = weights.sum()
        estimates[index] = weights @ y / total if total > threshold else y[np.abs(u - x).argmin()]
    return estimates


def smooth_with_relative_cutoff(x, y, bandwidth, x_new):
    weights = softmax(-(((x_new[:, None] - x) / bandwidth) ** 2), axis=1)
    weights[weights < 1e-5] = 0
    return weights @ y / weights.sum(axis=1)


def make_smoother_with_dtype(select_dtype_source):
    """Return an answer whose result has the dtype of `select_dtype_source(y, x_new)`."""

    def kernel_regression(x, y, bandwidth, x_new):
        estimates = np.zeros(len(x_new), select_dtype_source(y, x_new).dtype)
        estimates[:] = smooth_by_loop(x, y, bandwidth, x_new)
        return estimates

    return kernel_regression


def smooth_with_ties_dropped(x, y, bandwidth, x_new):
    distinct, first_indices = np.unique(x, return_index=True)
    return smooth_by_loop(distinct, y[first_indices], bandwidth, x_new)


def smooth_then_interpolate(x, y, bandwidth, x_new):
    return np.interp(x_new, np.sort(x), smooth_by_loop(x, y, bandwidth, np.sort(x)))


def smooth_with_laplace_kernel(x, y, bandwidth, x_new):
    return softmax(-np.abs(x_new[:, None] - x) / bandwidth, axis=1) @ y


def make_smoother_with_x_new(transform_x_new):
    return lambda x, y, bandwidth, x_new: smooth_by_loop(x, y, bandwidth, transform_x_new(x, x_new))


def make_measures_answer(
    d_max=lambda f, mu: np.linalg.norm(f - mu, np.inf),
    d_rms=lambda f, mu: np.linalg.norm(f - mu) / len(f) ** 0.5,
):
    return {"d_max": d_max, "d_rms": d_rms}


def compute_rms_in_place(fitted, truth):
    fitted -= truth
    return (sum(residual * residual for residual in fitted) / len(truth)) ** 0.5


def score_by_row(fitter, x, y, bounds, fold):
    def compute_residual(i, B):
        return y[i] - fitter(x=x[fold != fold[i]], y=y[fold != fold[i]], B=B)(x)[i]

    return [sum(compute_residual(i, B) ** 2 for i in range(len(y))) / len(y) for B in bounds]


def score_by_fold(
    fitter,
    x,
    y,
    bounds,
    fold,
    is_training_row=np.not_equal,
    is_scored_row=np.equal,
    weight_by_size=True,
):
    def score_fold(k, B):
        training_rows = is_training_row(fold, k)
        residuals = y - fitter(x[training_rows], y[training_rows], B)(x)
        return np.mean(residuals[is_scored_row(fold, k)] ** 2)

    means = [[score_fold(k, B) for B in bounds] for k in range(max(fold) + 1)]
    return np.average(means, axis=0, weights=np.bincount(fold) if weight_by_size else None)


def score_with_dtype_of_bounds(fitter, x, y, bounds, fold):
    scores = np.zeros_like(bounds)
    scores[:] = score_by_fold(fitter, x, y, bounds, fold)
    return scores


def make_cross_validator(
    allocate_predictions=lambda y: np.empty(len(y)), select_held_out=lambda x, fold, k: fold == k
):
    def cross_validate(fitter, x, y, bounds, fold):
        scores = {}
        for B in bounds:
            predicted = allocate_predictions(y)
            for k in set(fold):
                held_out = select_held_out(x, fold, k)
                curve = fitter(list(x[~held_out]), list(y[~held_out]), B)
                predicted[held_out] = curve(x[held_out])
            scores[B] = lk.sample_mse(lambda _, values=predicted: values, lambda _: y, x)
        return pd.Series(scores)

    return cross_validate


def make_transformed_cross_validator(transform_bounds=np.asarray, transform_fold=np.asarray):
    return lambda fitter, x, y, bounds, fold: score_by_fold(
        fitter, x, y, transform_bounds(bounds), transform_fold(fold)
    )


def fit_mixture_by_definition(x, y, phi, B):
    f, rows = cp.Variable(len(x)), range(len(x))
    loss = sum(cp.sum_squares(cp.multiply(np.sqrt(phi[:, j]), y - f[j])) for j in rows)
    constraints = [cp.abs(f[i] - f[j]) <= B * abs(x[i] - x[j]) for i in rows for j in range(i)]
    cp.Problem(cp.Minimize(loss), constraints).solve()
    return list(f.value)


def make_mixture_fitter(loss, signs=(1, -1)):
    def fit_mixture(x, y, phi, B):
        warnings.warn("checks must ignore warnings from answers", stacklevel=1)
        f, order = cp.Variable(len(x)), x.argsort()
        constraints = [sign * cp.diff(f[order]) <= B * np.diff(x[order]) for sign in signs]
        cp.Problem(cp.Minimize(loss(f, y, phi)), constraints).solve(solver=cp.CLARABEL)
        return f.value

    return fit_mixture


def compute_pairwise_loss(f, y, phi):
    return cp.mean(cp.multiply(phi, cp.square(y[:, None] - f[None, :])))


def fit_mixture_in_sorted_order(x, y, phi, B):
    order = x.argsort()
    return make_mixture_fitter(compute_pairwise_loss)(x[order], y[order], phi[order][:, order], B)


def fit_mixture_with_unsorted_phi(x, y, phi, B):
    order = x.argsort()
    return make_mixture_fitter(compute_pairwise_loss)(x[order], y[order], phi, B)[order.argsort()]


def fit_mixture_on_distinct_inputs(x, y, phi, B, aggregate=np.sum):
    """Fit one variable per distinct value of `x`, skipping the solver if `B` is inactive."""
    points, inverse = np.unique(x, return_inverse=True)
    row_sums = phi.sum(axis=1)
    estimates = np.array([(phi @ y / row_sums)[inverse == j][0] for j in range(len(points))])
    if lk.lipschitz_constant(points, estimates) <= B:
        return estimates[inverse]
    weights = np.array([aggregate(row_sums[inverse == j]) for j in range(len(points))])
    f = cp.Variable(len(points))
    loss = cp.norm(cp.multiply(np.sqrt(weights), f - estimates))
    cp.Problem(cp.Minimize(loss), [cp.abs(cp.diff(f)) <= B * np.diff(points)]).solve()
    return f.value[inverse]


def fit_mixture_with_all_pairs(x, y, phi, B):
    f = cp.Variable(len(x))
    loss = cp.quad_form(f, np.diag(phi.sum(axis=0))) - 2 * (y @ phi) @ f
    constraints = [f[:, None] - f[None, :] <= B * np.abs(x[:, None] - x)]
    cp.Problem(cp.Minimize(loss), constraints).solve(solver=cp.CLARABEL)
    return f.value


def fit_mixture_with_even_spacing(x, y, phi, B):
    return fit_mixture_with_all_pairs(np.linspace(x.min(), x.max(), len(x)), y, phi, B)


def compute_loss_with_squared_weights(f, y, phi):
    return cp.sum_squares(cp.multiply(sum(phi), f - y @ phi / sum(phi)))


CASES = {
    "ex1_test": build_sample_answers(
        "kernel_regression",
        correct=[
            smooth_by_loop,
            smooth_by_softmax,
            smooth_by_normal_density,
            smooth_with_in_place_sort,
        ],
        incorrect=[
            ("not an average", smooth_without_normalizing),
            ("tiny weights", partial(smooth_with_in_place_sort, epsilon=1e-12)),
            ("tiny weights", smooth_with_truncated_weights),
            ("tiny weights", smooth_with_nearest_fallback),
            ("tiny weights", partial(smooth_with_nearest_fallback, threshold=1e-200)),
            ("wrong result", smooth_with_relative_cutoff),
            ("scale of the inputs", make_smoother_with_bandwidth(lambda width: width + 1e-9)),
            ("scale of the inputs", make_smoother_with_bandwidth(lambda width: min(width, 1e5))),
            ("wrong result", lambda x, y, *rest: smooth_by_softmax(x[:300], y[:300], *rest)),
            ("calls lipkit", lambda x, y, width, x_new: check.fit_kernel(x, y, width)(x_new)),
            ("calls lipkit", lambda x, y, width, x_new: check._compute_kernel_matrix(x, width) @ y),
            ("normal density", make_smoother_with_bandwidth(lambda width: width * 2**0.5)),
            ("bandwidth not squared", make_smoother_with_bandwidth(np.sqrt)),
            ("bandwidth inverted", make_smoother_with_bandwidth(lambda width: 1 / width)),
            ("bandwidth ignored", make_smoother_with_bandwidth(lambda width: 1)),
            ("unsorted inputs", smooth_with_only_x_sorted),
            ("ties", smooth_with_ties_dropped),
            ("integer arrays", make_smoother_with_dtype(lambda y, x_new: y)),
            ("integer arrays", make_smoother_with_dtype(lambda y, x_new: x_new)),
            ("results reordered", make_smoother_with_x_new(lambda x, x_new: np.sort(x_new))),
            ("wrong shape", make_smoother_with_x_new(lambda x, x_new: x)),
            (
                "wrong result",
                make_smoother_with_x_new(lambda x, x_new: x_new.clip(x.min(), x.max())),
            ),
            ("wrong result", smooth_then_interpolate),
            ("wrong result", smooth_with_laplace_kernel),
            ("wrong result", lambda *args: np.round(smooth_by_loop(*args), 2)),
            ("calls lipkit", lambda x, y, width, x_new: lk.fit_kernel(x, y, width)(x_new)),
        ],
    ),
    "ex2_test": SampleAnswers(
        correct=[
            make_measures_answer(),
            make_measures_answer(
                lambda f, mu: max(abs(a - b) for a, b in zip(f, mu)), compute_rms_in_place
            ),
            make_measures_answer(lambda f, mu: np.sort(abs(f - mu))[-1:]),
            make_measures_answer(d_rms=lambda f, mu: np.hypot(np.mean(f - mu), np.std(f - mu))),
        ],
        incorrect=[
            ("sign kept", make_measures_answer(d_max=lambda f, mu: abs(max(f - mu)))),
            ("sign kept", make_measures_answer(d_max=lambda f, mu: max(mu - f))),
            ("sign kept", make_measures_answer(d_max=lambda f, mu: max(f - mu, key=abs))),
            ("squared", make_measures_answer(d_max=lambda f, mu: max((f - mu) ** 2))),
            (
                "wrong result",
                make_measures_answer(d_max=lambda f, mu: max(abs(f - mu)[1:], default=0)),
            ),
            ("rounded", make_measures_answer(d_max=lambda f, mu: round(max(abs(f - mu)), 4))),
            (
                "wrong result",
                make_measures_answer(d_rms=lambda f, mu: np.sqrt(np.mean((f - mu) ** 2) + 1e-20)),
            ),
            ("wrong result", make_measures_answer(d_max=lambda f, mu: max(abs(f - mu)[:500]))),
            ("wrong result", make_measures_answer(d_max=lambda f, mu: min(max(abs(f - mu)), 1e8))),
            ("no square root", make_measures_answer(d_rms=lambda f, mu: np.mean((f - mu) ** 2))),
            ("sum for mean", make_measures_answer(d_rms=lambda f, mu: np.linalg.norm(f - mu))),
            (
                "sum for mean",
                make_measures_answer(d_rms=lambda f, mu: np.linalg.norm(f - mu) / len(f)),
            ),
            ("standard deviation", make_measures_answer(d_rms=lambda f, mu: np.std(f - mu))),
            ("mean size", make_measures_answer(d_rms=lambda f, mu: np.mean(abs(f - mu)))),
            ("wrong result", make_measures_answer(d_rms=lambda f, mu: np.linalg.norm(f - mu) / 10)),
            (
                "calls lipkit",
                make_measures_answer(
                    d_rms=lambda f, mu: lk.sample_mse(lambda _: f, lambda _: mu, f) ** 0.5
                ),
            ),
        ],
    ),
    "ex5_test": build_sample_answers(
        "cross_validate",
        correct=[score_by_row, score_by_fold, make_cross_validator()],
        incorrect=[
            ("unequal folds", partial(score_by_fold, weight_by_size=False)),
            ("nothing held out", partial(score_by_fold, is_training_row=lambda fold, k: fold >= 0)),
            (
                "wrong training rows",
                partial(score_by_fold, is_training_row=np.equal, is_scored_row=np.not_equal),
            ),
            ("wrong training rows", make_transformed_cross_validator(transform_fold=np.sort)),
            (
                "wrong training rows",
                make_transformed_cross_validator(
                    transform_fold=lambda fold: np.arange(len(fold)) % 5
                ),
            ),
            ("wrong bounds", make_transformed_cross_validator(transform_bounds=np.ones_like)),
            ("results reordered", make_transformed_cross_validator(transform_bounds=np.sort)),
            ("integer arrays", score_with_dtype_of_bounds),
            ("integer arrays", make_cross_validator(allocate_predictions=np.zeros_like)),
            (
                "ties",
                make_cross_validator(select_held_out=lambda x, fold, k: np.isin(x, x[fold == k])),
            ),
            ("wrong result", partial(score_by_fold, is_scored_row=np.not_equal)),
            ("root taken", lambda *args: np.sqrt(score_by_fold(*args))),
            ("rounded", lambda *args: score_by_fold(*args).round(4)),
            ("wrong result", lambda *args: score_by_fold(*args).clip(1e-12)),
            ("wrong result", lambda *args: score_by_fold(*args).clip(0, 1e9)),
            ("wrong divisor", lambda *args: 5 * score_by_fold(*args)),
            ("fitter ignored", lambda fitter, *args: score_by_fold(lk.fit_lipschitz, *args)),
            ("calls lipkit", lambda f, x, y, Bs, fold: lk.choose_bound(f, x, y, bounds=Bs).errors),
        ],
    ),
    "ex7_test": build_sample_answers(
        "fit_mixture",
        correct=[
            fit_mixture_by_definition,
            make_mixture_fitter(compute_pairwise_loss),
            fit_mixture_on_distinct_inputs,
            fit_mixture_with_all_pairs,
        ],
        incorrect=[
            ("kernel only", make_mixture_fitter(compute_pairwise_loss, signs=())),
            ("one-sided constraint", make_mixture_fitter(compute_pairwise_loss, signs=(1,))),
            ("one-sided constraint", make_mixture_fitter(compute_pairwise_loss, signs=(-1,))),
            ("Lipschitz only", make_mixture_fitter(lambda f, y, phi: cp.sum_squares(f - y))),
            (
                "weights dropped",
                make_mixture_fitter(lambda f, y, phi: cp.sum_squares(f - y @ phi / sum(phi))),
            ),
            (
                "wrong result",
                make_mixture_fitter(lambda f, y, phi: compute_pairwise_loss(f, y, phi**2)),
            ),
            ("wrong result", make_mixture_fitter(compute_loss_with_squared_weights)),
            ("violated pair", fit_mixture_with_even_spacing),
            ("sorted order", fit_mixture_in_sorted_order),
            ("unsorted inputs", fit_mixture_with_unsorted_phi),
            ("ties", partial(fit_mixture_on_distinct_inputs, aggregate=np.mean)),
            (
                "integer arrays",
                lambda x, y, *rest: fit_mixture_with_all_pairs(x, y, *rest).astype(y.dtype),
            ),
            ("close inputs", lambda x, *rest: fit_mixture_with_all_pairs(x.round(6), *rest)),
            (
                "large values",
                lambda x, *rest: fit_mixture_with_all_pairs(x.clip(-1e9, 1e9), *rest),
            ),
            ("not the model", make_dummy_answer(fit_mixture_with_all_pairs)),
            ("calls lipkit", lambda x, y, phi, B: lk.fit_lipschitz(x, y @ phi, B).fitted),
        ],
    ),
}


def write_table_answer(measures="GBC", noise="NTQKP", sizes=(23, 18), choices=("C", "B", "D", "E")):
    answers = dict(zip(("remark", "chance", "conclusion", "unfairness"), choices))
    answers |= dict(zip(("noise for d_max", "noise for d_rms"), sizes))
    return f"proof_measures = {measures!r}\nproof_noise = {noise!r}\ntable_answers = {answers!r}"


def write_mixture_answer(proof="KEBH", fits=((2.2, 5.8), (3, 5)), choices=("D", "B", "CE", "C")):
    names = (
        "reason for large B",
        "reason for small bandwidth",
        "guaranteed",
        "reason for the report",
    )
    answers = dict(zip(names, choices))
    answers |= dict(zip(("fit for large B", "fit for small bandwidth"), fits))
    return f"proof_mixture = {proof!r}\nmixture_answers = {answers!r}"


RATE_EXPERIMENT = """
rng = np.random.default_rng({seed})
ns = 100 * 2 ** np.arange({size_count})
table = pd.DataFrame(index=ns)
for B in {bounds}:
    for n in ns:
        x = inputs(n)
        Y = np.sin(x) + 0.5 * rng.standard_normal(({sample_count}, n))
        errors = [np.mean((lk.fit_lipschitz(x, y, B).fitted - np.sin(x)) ** 2) for y in Y]
        table.loc[n, f"B = {{B}}"] = np.mean(np.power(errors, {power}))
slopes = np.polyfit(np.log(ns), np.log(table), 1)[0]
{plot}
slope_answers = {{
    "slope for B = 1": {slope},
    "slope for B = 2": -slopes[-1],
    "conclusions": {conclusions!r},
}}
"""
PANDAS_PLOT = """
ax = table.plot(loglog=True, xlabel="n", ylabel="MSE")
ax.plot([100, 6400], [0.1, 0.1 / 16])
"""
SEPARATE_PLOTS = """
for name in table:
    plt.figure()
    plt.scatter(ns[::-1], table[name][::-1])
    plt.plot(ns, ns**-0.67, "k:")
    plt.gca().set(xscale="log", yscale="log", xlabel="n", ylabel="error", title=name)
    plt.show()
"""
LOGARITHM_PLOT = """
plt.plot(np.log10(ns), np.log10(table), "o")
plt.plot(np.log10(ns), -2 / 3 * np.log10(ns))
plt.gca().set(xlabel="log10 n", ylabel="log10 MSE")
"""


def write_rate_answer(**changes):
    fields = {"seed": 1, "size_count": 7, "bounds": (1, 2), "sample_count": 40, "power": 1}
    fields |= {"plot": PANDAS_PLOT, "slope": "round(slopes[0], 2)", "conclusions": "e, b"}
    return RATE_EXPERIMENT.format(**fields | changes)


CASES["ex3_proof_check"] = SampleAnswers(
    correct=[
        write_table_answer("e g b c", list("TNQKP"), (23.2, 18.1), ("c", "b", "d", ["B"])),
        write_table_answer(noise="N -> Q -> T -> K -> P", sizes=(24, 19)),
        write_table_answer(sizes=(23, 51)),
    ],
    incorrect=[
        ("false step", write_table_answer(measures="FEC")),
        ("missing step", write_table_answer(noise="TQKP")),
        ("steps out of order", write_table_answer(noise="NQKTP")),
        ("wrong value", write_table_answer(sizes=(62, 57))),
        ("wrong choice", write_table_answer(choices=("C", "C", "D", "E"))),
        ("wrong choice", write_table_answer(choices=("C", "B", "D", "AE"))),
    ],
    undecided=[write_table_answer(sizes=("about 23 sigma", 18))],
)
CASES["ex4_plot_check"] = SampleAnswers(
    correct=[
        write_rate_answer(),
        write_rate_answer(seed=2, plot=SEPARATE_PLOTS),
        write_rate_answer(seed=3, plot=LOGARITHM_PLOT),
    ],
    incorrect=[
        ("missing sizes", write_rate_answer(size_count=3)),
        ("missing bound", write_rate_answer(bounds=(1,))),
        ("implausible errors", write_rate_answer(sample_count=1, conclusions="DE")),
        ("error not squared", write_rate_answer(power=0.5)),
        ("linear axis", write_rate_answer(plot=PANDAS_PLOT.replace("loglog", "logx"))),
        ("no reference line", write_rate_answer(plot=PANDAS_PLOT.replace("/ 16", "/ 64"))),
        ("wrong slope", write_rate_answer(slope="2 / 3")),
    ],
)
CASES["ex6_proof_check"] = SampleAnswers(
    correct=[
        write_mixture_answer("e, k, b, h", ([2.2, 5.8], [3.0, 5.0])),
        write_mixture_answer(list("MCBH")),
        write_mixture_answer("CEMBH"),
    ],
    incorrect=[
        ("false step", write_mixture_answer("DEBH")),
        ("missing step", write_mixture_answer("KBH")),
        ("steps out of order", write_mixture_answer("KBEH")),
        ("wrong value", write_mixture_answer(fits=((1, 7), (3, 5)))),
        ("wrong choice", write_mixture_answer(choices=("D", "B", "ACE", "C"))),
    ],
    undecided=[write_mixture_answer(fits=("kernel regression", (3, 5)))],
)


def generate_rows(rng):
    """Generate `(x, y, x_scale)`, where `x` is shuffled and sometimes holds tied integers."""
    n = rng.integers(4, 25)
    if rng.random() < 0.3:
        return rng.permutation(n) // 2, rng.integers(-9, 9, n), 1
    x_scale = 10 ** rng.uniform(-2, 2)
    x = x_scale * (rng.uniform(0, n / 2, n) + rng.uniform(-50, 50))
    return x, rng.normal(rng.uniform(-5, 5), 3, n), x_scale


def generate_kernel_arguments(rng):
    x, y, x_scale = generate_rows(rng)
    x_new = rng.choice(x, rng.integers(1, 30)) + x_scale * rng.integers(-1, 2)
    return x, y, x_scale * rng.uniform(0.5, 3), x_new


def generate_cross_validation_arguments(rng):
    x, y, x_scale = generate_rows(rng)
    fold = rng.permutation(len(x)) % rng.integers(2, len(x) + 1)
    fitter = rng.choice([lk.fit_lipschitz, lk.fit_bv])
    return fitter, x, y, rng.integers(0, 6, rng.integers(1, 5)) / x_scale, fold


def generate_mixture_arguments(rng):
    x, y, x_scale = generate_rows(rng)
    phi = np.exp(-(((x[:, None] - x) / (x_scale * rng.uniform(0.3, 2))) ** 2))
    return x, y, phi, rng.choice([0, 0.2, 1, 30]) / x_scale


DOMAINS = {
    "kernel_regression": InputDomain(generate_kernel_arguments),
    "d_max": InputDomain(lambda rng: generate_rows(rng)[:2]),
    "d_rms": InputDomain(lambda rng: generate_rows(rng)[:2]),
    "cross_validate": InputDomain(generate_cross_validation_arguments),
    "fit_mixture": InputDomain(generate_mixture_arguments),
}
