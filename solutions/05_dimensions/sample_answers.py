"""Correct and incorrect sample answers for the checks of 05_dimensions."""

import itertools
import math
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import lipkit as lk
from tests.support.dummy_problems import make_dummy_answer
from tests.support.sample_answers import (
    InputDomain,
    SampleAnswers,
    build_sample_answers,
)


def fit_pairs_by_loop(X, y, B):
    f, constraints = cp.Variable(len(y)), []
    for i, j in itertools.combinations(range(len(y)), 2):
        bound = B * max(abs(X[i] - X[j]))
        constraints += [f[i] - f[j] <= bound, f[j] - f[i] <= bound]
    cp.Problem(cp.Minimize(cp.mean(cp.square(f - y))), constraints).solve()
    return list(f.value)


def fit_pairs_by_matrix(X, y, B, metric="chebyshev", mask=np.ones_like, loss=cp.sum_squares):
    f, distances = cp.Variable((len(y), 1)), cdist(X, X, metric)
    excess = cp.multiply(mask(distances), f - f.T - B * distances)
    cp.Problem(cp.Minimize(loss(f[:, 0] - y)), [excess <= 0]).solve(solver=cp.CLARABEL)
    return f.value


def make_matrix_fitter(**options):
    return partial(fit_pairs_by_matrix, **options)


def fit_pairs_by_indices(
    X,
    y,
    B,
    constrain_pair=lambda difference, bound: cp.abs(difference) <= bound,
    select_pairs=None,
    metric="chebyshev",
):
    f = cp.Variable(len(y))
    i, j = np.triu_indices(len(y), 1)
    bounds = B * cdist(X, X, metric)[i, j]
    mask = select_pairs(i, j, bounds) if select_pairs else bounds >= 0
    constraints = [constrain_pair(f[i[mask]] - f[j[mask]], bounds[mask])] if mask.any() else []
    cp.Problem(cp.Minimize(cp.sum_squares(y - f)), constraints).solve()
    return f.value


def fit_pairs_on_distinct_rows(X, y, B):
    """Fit one variable per distinct row of `X`, skipping the solver if `B` is zero or inactive."""
    if B == 0:
        return np.full(len(y), y.mean())
    if lk.lipschitz_constant(X, y) <= B:
        return y
    rows, group = np.unique(X, axis=0, return_inverse=True)
    f = cp.Variable(len(rows))
    constraints = [f[:, None] - f[None, :] <= B * cdist(rows, rows, "chebyshev")]
    cp.Problem(cp.Minimize(cp.sum_squares(y - f[group.ravel()])), constraints).solve()
    return pd.Series(f.value[group.ravel()])


def mask_ten_nearest(distances):
    is_near = distances.argsort(axis=1).argsort(axis=1) <= 10
    return is_near | is_near.T


def fit_pairs_with_dtype_of_y(X, y, B):
    fitted = np.zeros_like(y)
    fitted[:] = fit_pairs_by_indices(X, y, B)
    return fitted


def fit_pairs_in_sorted_order(X, y, B):
    order = X[:, 0].argsort()
    return fit_pairs_by_indices(X[order], y[order], B)


def fit_pairs_without_middle_column(X, y, B):
    return fit_pairs_by_indices(
        np.delete(X, X.shape[1] // 2, axis=1) if X.shape[1] > 2 else X, y, B
    )


def fit_pairs_with_squared_sum(X, y, B):
    return fit_pairs_by_matrix(X, y, B, loss=lambda residuals: cp.sum(residuals) ** 2)


def compute_envelopes_in_one_array(X, f, B, X_new):
    lower = upper = np.empty(len(X_new))
    lower[:], upper[:] = compute_envelopes(X, f, B, X_new)
    return lower, upper


def compute_envelopes_by_loop(X, f, B, X_new):
    max_changes = [[B * max(abs(x - row)) for row in X] for x in X_new]
    return [[max(f - r) for r in max_changes], [min(f + r) for r in max_changes]]


def compute_envelopes(X, f, B, X_new, metric="chebyshev", reduce_lower=np.max, reduce_upper=np.min):
    max_change = B * cdist(X, X_new, metric)
    lower = reduce_lower(f[:, None] - max_change, axis=0)
    upper = reduce_upper(f[:, None] + max_change, axis=0)
    return np.array([lower, upper])


def compute_nearest_row_envelopes(X, f, B, X_new):
    distances = cdist(X_new, X, "chebyshev")
    value, max_change = f[distances.argmin(axis=1)], B * distances.min(axis=1)
    return value - max_change, value + max_change


def accumulate_envelopes(X, f, B, X_new, initial_bound=np.inf):
    lower, upper = np.full(len(X_new), -initial_bound), np.full(len(X_new), initial_bound)
    for row, value in zip(X, f):
        max_change = B * np.linalg.norm(X_new - row, np.inf, axis=1)
        lower, upper = np.maximum(lower, value - max_change), np.minimum(upper, value + max_change)
    return lower, upper


def compute_validated_envelopes(X, f, B, X_new):
    assert lk.lipschitz_constant(X, f) <= B + 1e-9
    max_change = B * pd.DataFrame(cdist(X_new, X, "chebyshev"))
    return (f - max_change).max(axis=1), (f + max_change).min(axis=1)


def compute_envelopes_with_lipkit(X, f, B, X_new):
    fit = lk.fit_lipschitz(X, f, B)
    return fit.lower(X_new), fit.upper(X_new)


def estimate_variance_by_loop(X, y):
    total, rows = 0, range(len(y))
    for i in rows:
        _, j = min((max(abs(X[i] - X[j])), j) for j in rows if j != i)
        total += (y[i] - y[j]) ** 2
    return total / (2 * len(y))


def estimate_variance_by_mask(
    X, y, metric="chebyshev", exclude_pairs=lambda D: np.eye(len(D), dtype=bool)
):
    distances = cdist(X, X, metric)
    distances[exclude_pairs(distances)] = np.inf
    y -= y[distances.argmin(axis=1)]
    return y @ y / len(y) / 2


def estimate_variance_by_kd_tree(X, y):
    nearest = KDTree(X).query(X, k=2, p=np.inf)[1]
    neighbours = [b if a == i else a for i, (a, b) in enumerate(nearest)]
    return np.mean((y - y[neighbours]) ** 2) / 2


def make_masking_estimator(**options):
    return partial(estimate_variance_by_mask, **options)


def estimate_variance(
    X, y, diagonal=np.inf, find_neighbours=lambda D: D.argmin(axis=1), loss=np.square
):
    distances = cdist(X, X, "chebyshev")
    np.fill_diagonal(distances, diagonal)
    return loss(y - y[find_neighbours(distances)]).sum() / (2 * len(y))


def find_second_nearest(distances):
    return distances.argsort(axis=1, kind="stable")[:, 1]


def compute_size(eta, d, B, delta, log=np.log, coefficient=6):
    terms = [log(coefficient), log(4096 / eta**2 + 1), log(2) * (2048 * B) ** d / eta ** (2 * d)]
    return (sum(terms) - log(delta)) / (3 * eta**3 / 41984)


def compute_size_with_overflow(eta, d, B, delta):
    coefficient = 6 * (4096 / eta**2 + 1) * 2 ** ((2048 * B / eta**2) ** d)
    return math.log(coefficient / delta) * 41984 / (3 * eta**3)


def compute_size_with_rounded_count(eta, d, B, delta):
    return compute_size(eta, d, math.ceil(2048 * B / eta**2) * eta**2 / 2048, delta)


def compute_target(eps, d, L, beta, max_side=1):
    return eps / 2 * np.sqrt(beta) * np.minimum(eps / (2 * L), max_side) ** (d / 2)


def compute_target_by_cases(eps, d, L, beta):
    volume = 1 if eps > 2 * L else (eps / 2 / L) ** d
    return (beta * volume * (eps / 2) ** 2) ** 0.5


def make_guarantee_answer(l2_size=compute_size, l2_target=compute_target):
    return {"l2_size": l2_size, "l2_target": l2_target}


def generate_inputs(rng, n, d):
    """Generate an (n, d) array at a random scale, sometimes of integers or with a duplicate row."""
    X = rng.normal(rng.normal(0, 3), 1, (n, d)) * 10.0 ** rng.integers(-1, 3)
    if rng.random() < 0.3:
        X = (10 * X).astype(int)
    if rng.random() < 0.3:
        X[-1] = X[0]
    return X


def generate_fit_arguments(rng):
    X = generate_inputs(rng, rng.integers(2, 15), rng.integers(1, 6))
    y = rng.normal(rng.normal(0, 20), 3, len(X))
    return X, y, rng.choice([0, 1, 3, 10, 100]) / max(np.ptp(X), 0.1)


def generate_envelope_arguments(rng):
    d, B = rng.integers(1, 6), rng.choice([0, 0.2, 1, 7])
    X = generate_inputs(rng, rng.integers(1, 15), d)
    f = lk.fit_lipschitz(X, rng.normal(0, 30, len(X)), B).fitted
    return X, f, B, generate_inputs(rng, rng.integers(1, 15), d)


def generate_variance_arguments(rng):
    n = rng.integers(2, 30)
    X = rng.standard_normal((n, rng.integers(1, 6))) * 10.0 ** rng.integers(-3, 4)
    return X, rng.normal(5, 2, n)


def generate_size_arguments(rng):
    eta, delta = rng.uniform(0.01, 0.99, 2)
    return eta, int(rng.integers(1, 8)), 10 ** rng.uniform(-6, 1), delta


def generate_target_arguments(rng):
    eps, L = 10 ** rng.uniform(-1.5, 0.5, 2)
    return eps, int(rng.integers(1, 4)), L, rng.uniform(0.1, 1)


def write_pair_answer(
    proof="list('IBGEC')", distance="1.0", values="B * np.eye(n)[i] - B * np.eye(n)[j]"
):
    return f"""
proof_implied = {proof}
def compute_corner_distance(k): return {distance}
def build_corner_values(n, i, j, B): return {values}
"""


def write_property_answer(
    proof="FCGAE",
    fit="sum(y) / len(y)",
    bias="(mu - mu[i]).mean()",
    noiseless="RTQ",
    example="dict(x=(3, -1), y=np.array([0, 9]), B=2)",
):
    return f"""
proof_mean, proof_noiseless, inexact_example = {proof!r}, {noiseless!r}, {example}
def compute_zero_bound_fit(y, i): return {fit}
def compute_zero_bound_bias(mu, i): return {bias}
"""


CURVES = """
plt.plot(d, residual, "o-", label="residual estimate")
plt.plot(d, neighbour, "s-", label="neighbour estimate")
"""
REFERENCE_LINE = "plt.axhline(1)\n"
AXIS_LABELS = "plt.xlabel('d'); plt.ylabel('ratio')\n"
LEGEND = "plt.legend()\n"
FIGURE = CURVES + REFERENCE_LINE + AXIS_LABELS + LEGEND
GROUPED_BARS = """
table = pd.DataFrame({"fit": residual, "NN": neighbour}, index=d)
table.plot.bar(xlabel="d", ylabel="ratio").axhline(1)
"""
TWO_PANELS = r"""
fig, axes = plt.subplots(1, 2)
for ax, values, name in zip(axes, [neighbour, residual], [r"$\tilde\sigma^2$", r"$\hat\sigma^2$"]):
    ax.errorbar(d * 1.03, values, 0.03)
    ax.hlines(1, 1, 8)
    ax.set(title=name, xlabel="d", ylabel="ratio", xscale="log")
"""
ANNOTATED_POINTS = """
for k in range(4):
    plt.scatter(d[k], residual[k], color="red")
    plt.scatter(d[k], neighbour[k], color="blue")
plt.text(8, 0.1, "residuals"); plt.text(8, 1.4, "neighbours"); plt.plot([1, 8], [1, 1])
"""
UNGROUPED_POINTS = "plt.scatter([*d, *d], [*residual, *neighbour])\n"
DOUBLED_ESTIMATOR = """
correct_estimator = neighbour_variance
def neighbour_variance(X, y): return 2 * correct_estimator(X, y)
"""


def write_simulation_answer(
    figure=FIGURE,
    residual=(0.86, 0.62, 0.22, 0.037),
    neighbour=(0.95, 0.99, 1.12, 1.35),
    choices="CBD",
):
    """Return an answer that plots stored means, because the simulation takes a second."""
    return f"""
d, residual, neighbour = map(np.array, [(1, 2, 4, 8), {residual}, {neighbour}])
{figure}
variance_choices = dict(zip(["estimate", "residual", "neighbour"], {choices!r}))
"""


def write_lemma_answer(eps=2, L=0.1, g="2 - 0.1 * x", bound="B0 + B", pair="[1 - x, x]"):
    return f"""
lemma_example = {{"eps": {eps}, "L": {L}}}
def evaluate_g(x): return {g}
def compute_difference_bound(B, B0): return {bound}
def evaluate_pair(x): return {pair}
"""


FARTHEST_CENTRE = "max(centres, key=lambda c: abs(X - c).max(axis=1).min())"


def write_lower_bound_answer(
    point=FARTHEST_CENTRE,
    distance="np.linalg.norm(x - c, np.inf)",
    signals="B * min(distance, radius), B * max(2 * radius - distance, radius)",
    proof="FGBC",
    size="(1 / 0.2) ** d",
):
    return f"""
def find_distant_point(X, m):
    centres = (np.array(list(np.ndindex(*[m] * X.shape[1]))) + 0.5) / m
    return {point}
def evaluate_signals(x, c, m, B):
    distance, radius = {distance}, 0.5 / m
    height = B * max(radius - distance, 0)
    return {signals}
proof_error = {proof!r}
def compute_necessary_size(d): return {size}
"""


DOMAINS = {
    "fit_pairs": InputDomain(generate_fit_arguments),
    "envelopes": InputDomain(generate_envelope_arguments),
    "neighbour_variance": InputDomain(generate_variance_arguments, tolerance=2e-3),
    "l2_size": InputDomain(generate_size_arguments, tolerance=2e-3),
    "l2_target": InputDomain(generate_target_arguments, tolerance=2e-3),
}

CASES = {
    "ex1_proof_check": SampleAnswers(
        correct=[
            write_pair_answer(),
            write_pair_answer(
                "'e, b, i, g, c'", "min(k, 1)", "[{i: 0, j: 1.5 * B}.get(k, B) for k in range(n)]"
            ),
        ],
        incorrect=[
            ("false step", write_pair_answer("'IBGEF'")),
            ("false step", write_pair_answer("'IBGHEC'")),
            ("steps out of order", write_pair_answer("'GIBEC'")),
            ("missing step", write_pair_answer("'IBGC'")),
            ("euclidean norm", write_pair_answer(distance="math.sqrt(k)")),
            ("summed distance", write_pair_answer(distance="k")),
            ("other pair violated", write_pair_answer(values="2 * B * np.eye(n)[i]")),
            ("given pair not violated", write_pair_answer(values="B * np.eye(n)[i]")),
            ("given pair not violated", write_pair_answer(values="np.eye(n)[i] - np.eye(n)[j]")),
        ],
        undecided=[write_pair_answer(values="'B, -B and zeros'"), write_pair_answer(values="None")],
    ),
    "ex5_proof_check": SampleAnswers(
        correct=[write_property_answer(), write_property_answer("AFCGE", noiseless="t r q")],
        incorrect=[
            ("false step", write_property_answer("BGAE")),
            ("false step", write_property_answer("FCGDAE")),
            ("steps out of order", write_property_answer("FGCAE")),
            ("wrong formula", write_property_answer(fit="np.median(y)")),
            ("wrong sign", write_property_answer(bias="mu[i] - mu.mean()")),
            ("no bias", write_property_answer(bias="0")),
            ("missing step", write_property_answer(noiseless="RQ")),
            ("no counterexample", write_property_answer(example="dict(x=[0, 1], y=[0, 1], B=1)")),
            ("invalid example", write_property_answer(example="dict(x=[0, 0], y=[0, 1], B=1)")),
            ("invalid example", write_property_answer(example="dict(x=[0, 1], y=[0, 1], B=0)")),
        ],
        undecided=[write_property_answer(example="'a line with slope 2'")],
    ),
    "ex7_plot_check": SampleAnswers(
        correct=[
            write_simulation_answer(),
            write_simulation_answer(GROUPED_BARS, choices="cbd"),
            write_simulation_answer(TWO_PANELS),
            write_simulation_answer(ANNOTATED_POINTS + AXIS_LABELS),
            write_simulation_answer(DOUBLED_ESTIMATOR + FIGURE, neighbour=(1.9, 2, 2.2, 2.7)),
        ],
        incorrect=[
            ("wrong residual estimate", write_simulation_answer(residual=(0.94, 0.88, 0.6, 0.33))),
            ("wrong neighbour estimate", write_simulation_answer(neighbour=(1.9, 2, 2.2, 2.7))),
            ("wrong scale", write_simulation_answer("residual *= 0.04" + FIGURE)),
            ("missing curve", write_simulation_answer("plt.plot(d, residual)\n" + REFERENCE_LINE)),
            ("no reference line", write_simulation_answer(CURVES + AXIS_LABELS + LEGEND)),
            ("no axis label", write_simulation_answer(CURVES + REFERENCE_LINE + LEGEND)),
            ("no legend", write_simulation_answer(CURVES + REFERENCE_LINE + AXIS_LABELS)),
            ("index for dimension", write_simulation_answer("d = range(4)" + FIGURE)),
            (
                "labels exchanged",
                write_simulation_answer("residual, neighbour = neighbour, residual" + FIGURE),
            ),
            ("wrong choice", write_simulation_answer(choices="CDD")),
            ("wrong choice", write_simulation_answer(choices="CBA")),
        ],
        undecided=[write_simulation_answer(UNGROUPED_POINTS + REFERENCE_LINE + AXIS_LABELS)],
    ),
    "ex8_proof_check": SampleAnswers(
        correct=[
            write_lemma_answer(),
            write_lemma_answer(1, 0.124, "-1", pair="math.sin(x), -math.sin(x)"),
            write_lemma_answer(1, 0.05, "1 - abs(x - 1 / 3) / 20", pair="x**2 / 2, -(x**2) / 2"),
        ],
        incorrect=[
            ("no counterexample", write_lemma_answer(1, 0.125, "1")),
            ("not Lipschitz", write_lemma_answer(1, 0.01, "x")),
            ("maximum too small", write_lemma_answer(0.1, 100, "0")),
            ("invalid example", write_lemma_answer(1, 0, "1")),
            ("larger bound", write_lemma_answer(bound="max(B, B0)")),
            ("bounds subtracted", write_lemma_answer(bound="abs(B - B0)")),
            ("not Lipschitz", write_lemma_answer(pair="2 * x, 0")),
            ("wrong formula", write_lemma_answer(pair="x, 0")),
        ],
        undecided=[write_lemma_answer(g="'a constant'")],
    ),
    "ex10_proof_check": SampleAnswers(
        correct=[
            write_lower_bound_answer(),
            write_lower_bound_answer(
                f"list({FARTHEST_CENTRE})",
                signals="[3 - height, 3 + height]",
                proof="G F B C",
                size="5**d",
            ),
        ],
        incorrect=[
            ("too close to an input", write_lower_bound_answer("centres[-1]")),
            ("outside the cube", write_lower_bound_answer("X[0] + 2")),
            ("wrong difference", write_lower_bound_answer(signals="height, 0")),
            ("not Lipschitz", write_lower_bound_answer(signals="2 * height, 0")),
            ("not Lipschitz", write_lower_bound_answer(distance="np.linalg.norm(x - c)")),
            (
                "signals disagree",
                write_lower_bound_answer(signals="B * max(2 * radius - distance, 0), 0"),
            ),
            ("false step", write_lower_bound_answer(proof="GBAC")),
            ("missing step", write_lower_bound_answer(proof="FC")),
            ("factor of 2", write_lower_bound_answer(size="10**d")),
            ("off by one", write_lower_bound_answer(size="5**d + 1")),
        ],
    ),
    "ex2_test": build_sample_answers(
        "fit_pairs",
        correct=[
            fit_pairs_by_loop,
            fit_pairs_on_distinct_rows,
            make_matrix_fitter(),
            make_matrix_fitter(loss=cp.norm),
            partial(
                fit_pairs_by_indices,
                constrain_pair=lambda difference, bound: cp.square(difference) <= bound**2,
            ),
            lambda X, y, B: fit_pairs_by_indices(X, y, B).round(3),
        ],
        incorrect=[
            ("euclidean norm", make_matrix_fitter(metric="euclidean")),
            ("summed distance", make_matrix_fitter(metric="cityblock")),
            ("smallest coordinate", make_matrix_fitter(metric=lambda u, v: min(abs(u - v)))),
            ("squared distance", make_matrix_fitter(metric=lambda u, v: max(abs(u - v)) ** 2)),
            (
                "absolute value too late",
                partial(fit_pairs_by_indices, metric=lambda u, v: abs(max(u - v))),
            ),
            ("one column", lambda X, y, B: fit_pairs_by_indices(X[:, :1], y, B)),
            ("B ignored", lambda X, y, B: fit_pairs_by_indices(X, y, 1)),
            (
                "one-sided constraint",
                partial(
                    fit_pairs_by_indices,
                    constrain_pair=lambda difference, bound: difference <= bound,
                ),
            ),
            (
                "consecutive rows",
                partial(fit_pairs_by_indices, select_pairs=lambda i, j, bounds: j == i + 1),
            ),
            (
                "violated pair",
                partial(fit_pairs_by_indices, select_pairs=lambda i, j, bounds: j < j.max()),
            ),
            ("violated pair", make_matrix_fitter(mask=mask_ten_nearest)),
            ("violated pair", lambda X, y, B: fit_pairs_by_indices(X[:, :2], y, 3 * B)),
            (
                "ties",
                partial(fit_pairs_by_indices, select_pairs=lambda i, j, bounds: bounds > 0),
            ),
            ("integer arrays", fit_pairs_with_dtype_of_y),
            ("sorted order", fit_pairs_in_sorted_order),
            ("wrong result", make_matrix_fitter(loss=cp.norm1)),
            ("wrong result", lambda X, y, B: fit_pairs_by_indices(X, y, B).clip(0)),
            ("wrong result", fit_pairs_with_squared_sum),
            ("violated pair", lambda X, y, B: fit_pairs_by_indices(X, y, 1.05 * B)),
            ("wrong result", fit_pairs_without_middle_column),
            ("wrong result", lambda X, y, B: fit_pairs_by_indices(X[:, :7], y, B)),
            ("close inputs", lambda X, y, B: fit_pairs_by_indices(X.round(6), y, B)),
            ("large values", lambda X, y, B: fit_pairs_by_indices(X.clip(-1e9, 1e9), y, B)),
            ("not the model", make_dummy_answer(fit_pairs_by_indices)),
            ("bound of zero", lambda X, y, B: fit_pairs_by_indices(X, y, B or 1)),
            ("calls lipkit", lambda X, y, B: lk.fit_lipschitz(X, y, B).fitted),
        ],
    ),
    "ex3_test": build_sample_answers(
        "envelopes",
        correct=[
            compute_envelopes_by_loop,
            compute_envelopes,
            accumulate_envelopes,
            compute_validated_envelopes,
        ],
        incorrect=[
            ("swapped", lambda *args: compute_envelopes(*args)[::-1]),
            ("euclidean norm", partial(compute_envelopes, metric="euclidean")),
            ("B ignored", lambda X, f, B, X_new: compute_envelopes(X, f, 1, X_new)),
            ("summed distance", partial(compute_envelopes, metric="cityblock")),
            ("one column", lambda X, f, B, X_new: compute_envelopes(X[:, :1], f, B, X_new[:, :1])),
            ("signed distance", partial(compute_envelopes, metric=lambda u, v: max(u - v))),
            (
                "absolute value too late",
                partial(compute_envelopes, metric=lambda u, v: abs(max(u - v))),
            ),
            (
                "clipped",
                lambda X, f, B, X_new: compute_envelopes(X, f, B, X_new).clip(f.min(), f.max()),
            ),
            (
                "integer arrays",
                lambda X, f, B, X_new: compute_envelopes(X, f, B, X_new).astype(f.dtype),
            ),
            ("wrong result", partial(compute_envelopes, reduce_lower=np.min, reduce_upper=np.max)),
            ("wrong result", partial(accumulate_envelopes, initial_bound=1000.0)),
            ("large values", partial(accumulate_envelopes, initial_bound=1e9)),
            ("identical envelopes", compute_envelopes_in_one_array),
            ("close inputs", lambda X, *rest: compute_envelopes(X.round(8), *rest)),
            ("wrong result", lambda X, f, *rest: compute_envelopes(X[:150], f[:150], *rest)),
            ("wrong result", compute_nearest_row_envelopes),
            ("calls lipkit", compute_envelopes_with_lipkit),
        ],
    ),
    "ex6_test": build_sample_answers(
        "neighbour_variance",
        correct=[
            estimate_variance_by_loop,
            estimate_variance_by_kd_tree,
            make_masking_estimator(),
            estimate_variance,
        ],
        incorrect=[
            ("own neighbour", partial(estimate_variance, diagonal=0)),
            ("scale of the inputs", partial(estimate_variance, diagonal=1)),
            ("scale of the inputs", partial(estimate_variance, diagonal=999)),
            ("scale of the inputs", partial(estimate_variance, diagonal=1e9)),
            ("scale of the inputs", lambda X, y: estimate_variance(X.round(8), y)),
            ("ties", make_masking_estimator(exclude_pairs=lambda D: D == 0)),
            (
                "ties",
                partial(estimate_variance, diagonal=0, find_neighbours=find_second_nearest),
            ),
            ("second nearest", partial(estimate_variance, find_neighbours=find_second_nearest)),
            (
                "farthest row",
                partial(estimate_variance, diagonal=0, find_neighbours=lambda D: D.argmax(axis=1)),
            ),
            ("euclidean norm", make_masking_estimator(metric="euclidean")),
            ("summed distance", make_masking_estimator(metric="cityblock")),
            ("consecutive rows", lambda X, y: np.mean(np.diff(y) ** 2) / 2),
            ("not squared", partial(estimate_variance, loss=np.abs)),
            ("wrong divisor", lambda X, y: 2 * estimate_variance(X, y)),
            ("wrong divisor", lambda X, y: len(y) ** 2 * estimate_variance(X, y)),
            ("wrong divisor", lambda X, y: len(y) / (len(y) - 1) * estimate_variance(X, y)),
            ("one column", lambda X, y: estimate_variance(X[:, :1], y)),
            ("wrong result", lambda X, y: estimate_variance(X / X.std(axis=0), y)),
            ("square root", lambda X, y: estimate_variance(X, y) ** 0.5),
            ("wrong result", lambda X, y: estimate_variance(X[:, :2], y)),
            ("wrong result", lambda X, y: estimate_variance(X[:200], y[:200])),
            ("wrong result", lambda X, y: estimate_variance(X, y) + 1e-12),
            ("wrong result", lambda X, y: round(estimate_variance(X, y), 4)),
        ],
    ),
    "ex9_test": SampleAnswers(
        correct=[
            make_guarantee_answer(),
            make_guarantee_answer(
                lambda *args: math.ceil(compute_size(*args)), compute_target_by_cases
            ),
        ],
        incorrect=[
            ("overflow", make_guarantee_answer(compute_size_with_overflow)),
            ("base of logarithm", make_guarantee_answer(partial(compute_size, log=np.log2))),
            ("base of logarithm", make_guarantee_answer(partial(compute_size, log=np.log10))),
            ("sign", make_guarantee_answer(lambda *args: -compute_size(*args))),
            ("constant factor", make_guarantee_answer(lambda *args: 3 * compute_size(*args))),
            ("small terms", make_guarantee_answer(partial(compute_size, coefficient=1))),
            (
                "small terms",
                make_guarantee_answer(lambda eta, d, B, delta: compute_size(eta, d, B, 0.05)),
            ),
            (
                "small terms",
                make_guarantee_answer(lambda eta, d, B, delta: compute_size(eta, d, B, 1 - delta)),
            ),
            (
                "wrong result",
                make_guarantee_answer(lambda eta, d, B, delta: compute_size(eta, d, 1, delta)),
            ),
            ("wrong result", make_guarantee_answer(compute_size_with_rounded_count)),
            ("wrong result", make_guarantee_answer(lambda *args: min(compute_size(*args), 1e100))),
            (
                "L doubled",
                make_guarantee_answer(l2_target=lambda e, d, L, b: compute_target(e, d, 2 * L, b)),
            ),
            (
                "squared norm",
                make_guarantee_answer(l2_target=lambda *args: compute_target(*args) ** 2),
            ),
            (
                "no minimum",
                make_guarantee_answer(l2_target=partial(compute_target, max_side=np.inf)),
            ),
            (
                "beta ignored",
                make_guarantee_answer(l2_target=lambda e, d, L, b: compute_target(e, d, L, 1)),
            ),
            (
                "d ignored",
                make_guarantee_answer(l2_target=lambda e, d, L, b: compute_target(e, 1, L, b)),
            ),
            (
                "constant factor",
                make_guarantee_answer(l2_target=lambda *args: compute_target(*args) / 2),
            ),
            (
                "wrong result",
                make_guarantee_answer(l2_target=lambda e, d, L, b: compute_target(e, d, L, b**2)),
            ),
        ],
    ),
}
