"""Correct and incorrect answers for 00_warmup. See tests/support/sample_answers.py."""

from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy.interpolate import interp1d
from scipy.optimize import isotonic_regression, linprog

import lipkit as lk
from lipkit.checks import warmup
from tests.support.sample_answers import (
    InputDomain,
    SampleAnswers,
    build_sample_answers,
    generate_fit_arguments,
    generate_query,
    generate_rows,
    solve_dummy_problem,
    solve_least_squares,
)


def compute_loss_in_place(y, fitted):
    y -= fitted
    return np.mean(y**2)


def fit_line(x, y, B, constrain=lambda b, B: [b <= B, b >= -B], loss=cp.sum_squares):
    w = cp.Variable(2)
    cp.Problem(cp.Minimize(loss(y - w[0] - w[1] * x)), constrain(w[1], B)).solve()
    return w.value


def fit_line_by_loop(x, y, B):
    a, b = cp.Variable(1), cp.Variable(1)
    cp.Problem(cp.Minimize(sum((v - a - b * u) ** 2 for u, v in zip(x, y))), [b**2 <= B**2]).solve()
    return [a.value, b.value]


def return_line_variables(x, y, B):
    a, b = cp.Variable(), cp.Variable()
    cp.Problem(cp.Minimize(cp.sum_squares(y - a - b * x)), [cp.abs(b) <= B]).solve()
    return a, b


def fit_line_with_shortcut(x, y, B):
    slope, intercept = np.polyfit(x, y, 1)
    return (intercept, slope) if abs(slope) <= B else fit_line(x, y, B)


def fit_line_then_clip_slope(x, y, B):
    """Clip the slope, without refitting the intercept."""
    intercept, slope = fit_line(x, y, B, lambda b, B: [])
    return intercept, np.clip(slope, -B, B)


def fit_line_by_dummy_problem(x, y, B):
    slope = np.clip(np.polyfit(x, y, 1)[0], -B, B)
    return solve_dummy_problem(np.array([np.mean(y - slope * x), slope]))


def is_feasible_by_slack(x, low, high, tolerance=1e-5):
    m, slack = cp.Variable() + cp.Variable() * x, cp.Variable()
    problem = cp.Problem(cp.Minimize(slack), [m >= low - slack, m <= high + slack])
    return problem.solve() <= tolerance


def raise_if_infeasible(*bars):
    if (status := solve_feasibility_problem(*bars)) != "optimal":
        raise RuntimeError(f"The solver stopped with status {status}.")
    return True


def solve_feasibility_problem(x, low, high, **slope_attributes):
    m = cp.Variable() + cp.Variable(**slope_attributes) * x
    problem = cp.Problem(cp.Minimize(0), [cp.abs(m - (low + high) / 2) <= (high - low) / 2])
    problem.solve()
    return problem.status


def is_feasible_by_linprog(x, low, high):
    design = np.vander(x, 2)
    return linprog([0, 0], [*design, *-design], [*high, *-low], bounds=(None, None)).success


def is_feasible_for_midpoint_fit(x, low, high, power=0):
    m = np.polyval(np.polyfit(x, (low + high) / 2, 1, w=1 / (high - low) ** power), x)
    return np.all((low <= m) & (m <= high))


def is_feasible_by_slopes(x, low, high):
    """Intersect the intervals of slopes that each pair of bars allows, which is sufficient."""
    runs, rises = x[:, None] - x, high[:, None] - low
    if (rises[runs == 0] < 0).any():
        return False
    return (rises[runs < 0] / runs[runs < 0]).max() <= (rises[runs > 0] / runs[runs > 0]).min()


def is_feasible(x, low, high):
    return solve_feasibility_problem(x, low, high) == "optimal"


def is_feasible_for_end_midpoints(x, low, high):
    ends = [x.argmin(), x.argmax()]
    m = np.interp(x, x[ends], (low + high)[ends] / 2)
    return np.all((low <= m) & (m <= high))


def is_feasible_for_adjacent_triples(*bars):
    rows = np.c_[bars][bars[0].argsort()]
    return all(is_feasible(*rows[k : k + 3].T) for k in range(len(rows) - 2))


def is_feasible_for_shortest_bars(*bars):
    return is_feasible(*np.c_[bars][(bars[2] - bars[1]).argsort()[:3]].T)


def is_feasible_without_tied_bars(x, low, high):
    first = np.unique(x, return_index=True)[1]
    return is_feasible(x[first], low[first], high[first])


def constrain_increasing(changes):
    return [changes >= 0]


def constrain_variation(changes, B):
    return [cp.norm1(changes) <= B]


def fit_without_sorting(constrain, x, y, *B):
    return solve_least_squares(y, lambda m: constrain(cp.diff(m), *B))


def fit_by_rows(constrain, x, y, *B, loss=cp.sum_squares, constrain_ties=True):
    """Use one variable for each row, and constrain tied rows to be equal if `constrain_ties`."""
    order = x.argsort(kind="stable")
    tied = [k for k in range(len(x) - 1) if constrain_ties and x[order[k]] == x[order[k + 1]]]

    def build_constraints(m):
        changes = cp.diff(m[order])
        return constrain(changes, *B) + [changes[k] == 0 for k in tied]

    return solve_least_squares(y, build_constraints, loss)


def fit_by_means(constrain, x, y, *B, weighted=True):
    _, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
    weights = counts if weighted else np.ones(len(counts))
    means = np.bincount(inverse, y) / counts
    values = solve_least_squares(
        means, lambda v: constrain(cp.diff(v), *B), lambda r: weights @ r**2
    )
    return list(values[inverse])


def fit_monotone_by_pairs(x, y):
    i, j = np.nonzero(x[:, None] <= x)
    return solve_least_squares(y, lambda m: [m[i] <= m[j]], lambda r: cp.mean(r**2))


def fit_monotone_by_increments(x, y):
    u, inverse = np.unique(x, return_inverse=True)
    m = (cp.Variable() + cp.cumsum(cp.Variable(len(u), nonneg=True)))[inverse]
    cp.Problem(cp.Minimize(cp.sum_squares(y - m))).solve()
    return m.value.round(4)


def fit_with_consecutive_ties_only(x, y):
    tied = np.flatnonzero(np.diff(x) == 0)
    return solve_least_squares(
        y, lambda m: [cp.diff(m[x.argsort()]) >= 0, *(m[k] == m[k + 1] for k in tied)]
    )


def fit_monotone_with_maximum(maximum, x, y):
    i, j = np.nonzero(x[:, None] <= x)
    return solve_least_squares(y, lambda m: [m[i] <= m[j], m <= maximum])


def fit_first_tied_rows(x, y):
    _, first, inverse = np.unique(x, return_index=True, return_inverse=True)
    return fit_without_sorting(constrain_increasing, x, y[first])[inverse]


def fit_monotone_with_shortcut(x, y):
    if len(set(x)) == len(x) and (np.diff(y[x.argsort()]) >= 0).all():
        return y
    return fit_by_rows(constrain_increasing, x, y)


def fit_monotone_by_dummy_problem(x, y):
    _, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
    values = isotonic_regression(np.bincount(inverse, y) / counts, weights=counts).x[inverse]
    return fit_by_rows(constrain_increasing, x, values)


def fit_variation_by_dummy_problem(x, y, B):
    return solve_dummy_problem(fit_by_rows(constrain_variation, x, y, B))


def fit_constant_with_dtype_of_y(x, y, B):
    return np.full_like(y, y.mean()) if B == 0 else fit_by_rows(constrain_variation, x, y, B)


def fit_with_shortcut_ignoring_ties(x, y, B):
    """Return `y` if its variation is at most `B`, even if tied rows then differ."""
    if np.abs(np.diff(y[x.argsort()])).sum() <= B:
        return y
    return fit_by_rows(constrain_variation, x, y, B)


def fit_and_print_variation(x, y, B):
    fitted = np.array(fit_by_means(constrain_variation, x, y, B))
    print(lk.total_variation(x, fitted))
    return fitted


def list_common_errors(constrain):
    """Return the incorrect answers that apply to both the monotone and bounded-variation fits."""
    return [
        ("unsorted inputs", partial(fit_without_sorting, constrain)),
        ("sorted order", lambda x, y, *B: fit_by_rows(constrain, x, y, *B)[x.argsort()]),
        ("ties split", partial(fit_by_rows, constrain, constrain_ties=False)),
        ("ties unweighted", partial(fit_by_means, constrain, weighted=False)),
        ("wrong result", partial(fit_by_rows, constrain, loss=cp.norm1)),
        ("wrong result", lambda x, y, *B: fit_by_rows(constrain, x, y, *B).clip(max=40)),
        ("integer arrays", lambda x, y, *B: fit_by_rows(constrain, x, y, *B).astype(y.dtype)),
        ("nothing binds", partial(fit_by_means, lambda *_: [])),
        ("close inputs", lambda x, y, *B: fit_by_rows(constrain, x.round(4), y, *B)),
        ("close inputs", lambda x, y, *B: fit_by_rows(constrain, x.round(7), y, *B)),
        ("close inputs", lambda x, y, *B: fit_by_rows(constrain, (x / np.ptp(x)).round(6), y, *B)),
        ("large values", lambda x, y, *B: fit_by_rows(constrain, x.clip(-1e9, 1e9), y, *B)),
    ]


def evaluate_steps_by_loop(x, fitted, x_new):
    rows = list(zip(x, fitted))
    return [max((row for row in rows if row[0] <= t), default=min(rows))[1] for t in x_new]


def evaluate_steps(x, fitted, x_new, side="right", offset=1, first=0):
    u, rows = np.unique(x, return_index=True)
    return fitted[rows][np.clip(np.searchsorted(u, x_new, side) - offset, first, len(u) - 1)]


def evaluate_steps_by_pandas(x, fitted, x_new):
    series = pd.Series(fitted, x * 1.0).groupby(level=0).first()
    return series.reindex(x_new * 1.0, method="ffill").fillna(series.iloc[0])


def evaluate_steps_into_array(allocate, x, fitted, x_new):
    result = allocate(x_new)
    result[:] = evaluate_steps(x, fitted, x_new)
    return result


def evaluate_steps_without_repeated_values(x, fitted, x_new):
    first = np.unique(fitted, return_index=True)[1]
    return evaluate_steps(x[first], fitted[first], x_new)


def evaluate_steps_by_mask(x, fitted, x_new):
    """Give the same result as the "wrong neighbour" error, but only on negative inputs."""
    return [fitted[np.argmax(x * (x <= point))] for point in x_new.clip(x.min())]


def evaluate_steps_by_scipy(x, fitted, x_new):
    u, rows = np.unique(x, return_index=True)
    ends = tuple(fitted[rows[[0, -1]]])
    return interp1d(u, fitted[rows], "previous", bounds_error=False, fill_value=ends)(x_new)


def evaluate_steps_by_check_helper(*arrays):
    checker = warmup.InterpolationCheck(None, partial(warmup.Curve, steps=True), None)
    return checker._compute_expected(warmup.Query(*arrays))


def generate_bars(rng):
    x, y = generate_rows(rng)
    middle = np.polyval(np.polyfit(x, y, 1), x) + rng.normal(0, 0.1, len(x)) * np.ptp(y)
    below, above = rng.uniform(0.01, 0.3, (2, len(x))) * (np.ptp(y) + 1)
    return x, middle - below, middle + above


def generate_variation_arguments(rng):
    x, y = generate_rows(rng)
    return x, y, rng.choice([0, 0.3, 1, 2, 100]) * np.ptp(y)


def format_bound_answers(formula="sum(y) / len(y)", changes=()):
    """Return the source of an answer to Exercise 0.8, with `changes` to its dictionary."""
    answers = {"distance": "c", "reason": ["B"], "best B": 2, "signal variation": 2.0}
    answers |= {"B too small": "D", "B too large": "(a)", **dict(changes)}
    return f"compute_first_value = lambda y: {formula}\nbound_answers = {answers!r}"


DOMAINS = {
    "loss": InputDomain(generate_rows),
    "gentle_line": InputDomain(
        generate_fit_arguments, lambda result, x, y, B: result[0] + result[1] * x
    ),
    "line_exists": InputDomain(generate_bars),
    "monotone_fit": InputDomain(generate_rows),
    "bv_fit": InputDomain(generate_variation_arguments),
    "step_extension": InputDomain(generate_query),
}
CASES = {
    "ex4_proof_check": SampleAnswers(
        correct=['tie_proof = list("AKHCEI")', 'tie_proof = "h, k, c, a, e, i"'],
        incorrect=[
            ("false step", 'tie_proof = list("HJKEAI")'),
            ("false step", 'tie_proof = list("HCGEAI")'),
            ("false step", 'tie_proof = list("HCKEAD")'),
            ("steps out of order", 'tie_proof = list("HCEKAI")'),
            ("missing step", 'tie_proof = list("HCKEI")'),
        ],
        undecided=['tie_proof = "Expand the square about the mean."'],
    ),
    "ex8_answer_check": SampleAnswers(
        correct=[format_bound_answers(), format_bound_answers("y.mean()", {"best B": 1.5})],
        incorrect=[
            ("wrong formula", format_bound_answers("y[0]")),
            ("wrong formula", format_bound_answers("np.median(y)")),
            ("wrong choice", format_bound_answers(changes={"distance": "B"})),
            ("wrong choice", format_bound_answers(changes={"reason": "A"})),
            ("wrong formula", format_bound_answers(changes={"best B": 1})),
            ("wrong formula", format_bound_answers(changes={"best B": 3})),
            ("wrong formula", format_bound_answers(changes={"signal variation": 1})),
            ("wrong choice", format_bound_answers(changes={"B too large": "C"})),
        ],
        undecided=[format_bound_answers(changes={"reason": "The models are nested."})],
    ),
    "ex1_test": build_sample_answers(
        "loss",
        [
            lambda y, m: sum((a - b) ** 2 for a, b in zip(y, m)) / len(y),
            lambda y, m: (y - m) @ (y - m) / y.size,
            lambda y, m: round(np.var(y - m) + np.mean(y - m) ** 2, 3),
        ],
        [
            ("sum for mean", lambda y, m: np.sum((y - m) ** 2)),
            ("square root", lambda y, m: np.sqrt(np.mean((y - m) ** 2))),
            ("not squared", lambda y, m: np.mean(abs(y - m))),
            ("squared too late", lambda y, m: np.mean(y - m) ** 2),
            ("wrong result", lambda y, m: np.mean(y**2 - m**2)),
            ("variance", lambda y, m: np.var(y - m)),
            ("integer arrays", compute_loss_in_place),
            ("integer arrays", lambda y, m: np.mean((y - m).astype(y.dtype) ** 2)),
            ("wrong result", lambda y, m: np.sum((y - m) ** 2) / (len(y) - 1)),
            ("wrong result", lambda y, m: np.median((y - m) ** 2)),
        ],
    ),
    "ex2_test": build_sample_answers(
        "gentle_line",
        [fit_line, fit_line_by_loop, partial(fit_line, loss=cp.norm), fit_line_with_shortcut],
        [
            ("swapped", lambda x, y, B: fit_line(x, y, B)[::-1]),
            ("slope not limited", partial(fit_line, constrain=lambda b, B: [])),
            ("slope not limited", partial(fit_line, constrain=lambda b, B: [b <= B])),
            ("wrong result", partial(fit_line, constrain=lambda b, B: [b <= B, b >= 0])),
            ("wrong result", partial(fit_line, constrain=lambda b, B: [b**2 <= B])),
            ("wrong result", partial(fit_line, loss=cp.norm1)),
            ("wrong result", fit_line_then_clip_slope),
            ("wrong result", lambda x, y, B: fit_line(x, y, B).round(2)),
            (
                "wrong result",
                partial(fit_line, constrain=lambda b, B: [cp.abs(b) <= B] if B else []),
            ),
            ("B ignored", lambda x, y, B: fit_line(x, y, 1)),
            ("cvxpy object", return_line_variables),
            ("not the model", fit_line_by_dummy_problem),
            ("nothing solved", lambda x, y, B: np.polyfit(x, y, 1)[::-1]),
        ],
    ),
    "ex3_test": build_sample_answers(
        "line_exists",
        [is_feasible, is_feasible_by_linprog, is_feasible_by_slack, is_feasible_by_slopes],
        [
            ("not True or False", solve_feasibility_problem),
            ("impossible line", lambda *bars: bool(solve_feasibility_problem(*bars))),
            ("impossible line", is_feasible_for_adjacent_triples),
            ("impossible line", is_feasible_for_shortest_bars),
            ("impossible line", is_feasible_without_tied_bars),
            ("impossible line", partial(is_feasible_by_slack, tolerance=0.01)),
            ("impossible line", lambda x, low, high: is_feasible(x, low, high + 1000)),
            (
                "missed line",
                lambda *bars: solve_feasibility_problem(*bars, nonneg=True) == "optimal",
            ),
            ("missed line", is_feasible_for_midpoint_fit),
            ("missed line", partial(is_feasible_for_midpoint_fit, power=1)),
            ("missed line", is_feasible_for_end_midpoints),
            ("missed line", lambda x, low, high: is_feasible(x.argsort().argsort(), low, high)),
            ("missed line", lambda x, low, high: is_feasible(np.sort(x), low, high)),
            ("no as an error", raise_if_infeasible),
        ],
    ),
    "ex5_test": build_sample_answers(
        "monotone_fit",
        [
            partial(fit_by_rows, constrain_increasing),
            partial(fit_by_means, constrain_increasing),
            fit_monotone_by_pairs,
            fit_monotone_by_increments,
            fit_monotone_with_shortcut,
        ],
        [
            *list_common_errors(constrain_increasing),
            ("ties split", fit_with_consecutive_ties_only),
            ("ties dropped", fit_first_tied_rows),
            ("wrong result", partial(fit_monotone_with_maximum, 1000)),
            ("wrong result", partial(fit_by_means, lambda changes: [changes >= 1e-4])),
            ("wrong direction", partial(fit_by_rows, lambda changes: [changes <= 0])),
            ("wrong result", partial(fit_by_rows, lambda changes: [changes[1:] >= 0])),
            ("calls lipkit", lambda x, y: lk.fit_monotone(x, y).fitted),
            (
                "calls lipkit",
                lambda x, y: solve_dummy_problem(warmup._MonotoneModel().compute_fit(x, y)),
            ),
            ("not the model", fit_monotone_by_dummy_problem),
        ],
    ),
    "ex6_test": build_sample_answers(
        "bv_fit",
        [
            partial(fit_by_rows, constrain_variation),
            partial(fit_by_means, lambda d, B: [sum(map(cp.abs, d)) <= B]),
            fit_and_print_variation,
        ],
        [
            *list_common_errors(constrain_variation),
            ("integer arrays", fit_constant_with_dtype_of_y),
            ("ties split", fit_with_shortcut_ignoring_ties),
            ("not decided by the check", fit_variation_by_dummy_problem),
            (
                "calls lipkit",
                lambda *args: solve_dummy_problem(
                    warmup._BoundedVariationModel().compute_fit(*args)
                ),
            ),
            ("B ignored", lambda x, y, B: fit_by_rows(constrain_variation, x, y, 1)),
            ("nothing binds", partial(fit_by_rows, lambda changes, B: [cp.norm(changes) <= B])),
            ("wrong result", partial(fit_by_rows, lambda d, B: [cp.norm1(d) <= B, d >= 0])),
            ("nothing binds", partial(fit_by_rows, lambda d, B: [cp.sum(cp.pos(d)) <= B])),
        ],
    ),
    "ex7_test": build_sample_answers(
        "step_extension",
        [
            evaluate_steps,
            evaluate_steps_by_loop,
            evaluate_steps_by_scipy,
            evaluate_steps_by_pandas,
            partial(evaluate_steps_into_array, lambda x_new: np.empty(len(x_new))),
        ],
        [
            ("segments", lambda x, fitted, x_new: np.interp(x_new, x, fitted)),
            ("wrong neighbour", partial(evaluate_steps, offset=0)),
            ("steps too late", partial(evaluate_steps, side="left")),
            ("wraps round", partial(evaluate_steps, first=-1)),
            (
                "wrong ends",
                lambda x, m, x_new: np.where(x_new < x.min(), 0, evaluate_steps(x, m, x_new)),
            ),
            ("values sorted", lambda x, m, x_new: evaluate_steps(np.sort(x), np.sort(m), x_new)),
            ("repeated values", evaluate_steps_without_repeated_values),
            ("wrong between the inputs", evaluate_steps_by_mask),
            ("close inputs", lambda x, m, x_new: evaluate_steps(x, m, x_new + 1e-6, side="left")),
            (
                "large values",
                lambda x, m, x_new: np.where(x_new > -1e6, evaluate_steps(x, m, x_new), m[-1]),
            ),
            ("integer arrays", partial(evaluate_steps_into_array, np.empty_like)),
            ("results reordered", lambda x, m, x_new: evaluate_steps(x, m, np.sort(x_new))),
            ("unsorted inputs", lambda x, fitted, x_new: evaluate_steps(np.sort(x), fitted, x_new)),
            (
                "unsorted inputs",
                lambda x, m, x_new: np.where(x_new < x.min(), m[0], evaluate_steps(x, m, x_new)),
            ),
            ("large values", lambda x, m, x_new: evaluate_steps(x, m, x_new.clip(-1e9, 1e9))),
            ("close inputs", lambda x, m, x_new: evaluate_steps(x.round(7), m, x_new.round(7))),
            ("calls lipkit", lambda x, m, x_new: lk.Curve(x, m, steps=True)(x_new)),
            ("calls lipkit", evaluate_steps_by_check_helper),
        ],
    ),
}
