"""Correct and incorrect sample answers for the checks of 06_likelihood."""

from copy import deepcopy
from functools import partial

import cvxpy as cp
import numpy as np
from scipy.special import expit, gammaln

import lipkit as lk
from tests.support.dummy_problems import make_dummy_answer
from tests.support.sample_answers import InputDomain, SampleAnswers, build_sample_answers


def constrain_neighbours(v, x, B):
    return [cp.abs(v[1:] - v[:-1]) <= B * (x[1:] - x[:-1])]


def constrain_neighbours_in_loop(v, x, B):
    steps = [(v[i + 1] - v[i], B * (x[i + 1] - x[i])) for i in range(len(x) - 1)]
    return [constraint for step, bound in steps for constraint in (step <= bound, -bound <= step)]


def constrain_all_pairs(v, x, B):
    return [v[:, None] - v[None, :] <= B * np.abs(x[:, None] - x)]


def constrain_max_slope(v, x, B):
    return [cp.norm_inf(cp.diff(v) / np.diff(x)) <= B]


def constrain_squared_steps(v, x, B):
    return [cp.square(cp.diff(v)) <= (B * np.diff(x)) ** 2]


def make_step_constraints(compute_step_bounds):
    """Return a constraint builder that bounds each step by `compute_step_bounds(x, B)`."""
    return lambda v, x, B: [cp.abs(cp.diff(v)) <= compute_step_bounds(x, B)]


def constrain_nondecreasing(v, x, B):
    return [cp.diff(v) >= 0, cp.diff(v) <= B * np.diff(x)]


def compute_step_bounds_with_dtype_of_x(x, B):
    step_bounds = np.zeros_like(x[1:])
    step_bounds[:] = B * np.diff(x)
    return step_bounds


INCORRECT_CONSTRAINTS = [
    ("B ignored", make_step_constraints(lambda x, B: np.diff(x))),
    ("gaps ignored", make_step_constraints(lambda x, B: B)),
    ("even spacing", make_step_constraints(lambda x, B: B * np.ptp(x) / (len(x) - 1))),
    ("wrong result", make_step_constraints(lambda x, B: B / np.diff(x))),
    ("divided by B", make_step_constraints(lambda x, B: np.diff(x) / B)),
    ("one side squared", lambda v, x, B: [cp.diff(v) ** 2 <= B * np.diff(x)]),
    ("B doubled", make_step_constraints(lambda x, B: 2 * B * np.diff(x))),
    ("B halved", make_step_constraints(lambda x, B: B / 2 * np.diff(x))),
    ("wrong result", make_step_constraints(lambda x, B: B * x[1:])),
    ("close inputs", make_step_constraints(lambda x, B: B * np.diff(x.round(6)))),
    ("large values", make_step_constraints(lambda x, B: B * np.diff(x).clip(0, 1000))),
    ("no constraints", lambda v, x, B: []),
    ("constant fit", lambda v, x, B: [cp.diff(v) == 0]),
    ("one-sided constraint", lambda v, x, B: [cp.diff(v) <= B * np.diff(x)]),
    ("one-sided constraint", lambda v, x, B: [cp.diff(v) >= -B * np.diff(x)]),
    ("wrong result", lambda v, x, B: constrain_neighbours_in_loop(v, x, B)[:-2]),
    ("wrong result", lambda v, x, B: constrain_neighbours_in_loop(v, x, B)[2:]),
    ("wrong result", lambda v, x, B: [cp.tv(v) <= B * np.ptp(x)]),
    ("wrong result", make_step_constraints(lambda x, B: B * (x[1] - x[0]))),
]


def make_mle(
    objective, make_constraints=constrain_neighbours, postprocess=list, **variable_options
):
    """Return an answer that maximises `objective(parameters, y)` with the default solver.

    `variable_options` are passed to `cp.Variable`, and `postprocess` is applied to the solution.
    """

    def fit_parameters(x, y, B, *known_parameters):
        v = cp.Variable(len(y), **deepcopy(variable_options))  # cvxpy 1.6 overwrites `bounds`
        problem = cp.Problem(
            cp.Maximize(objective(v, y, *known_parameters)), make_constraints(v, x, B)
        )
        problem.solve()
        assert problem.status == cp.OPTIMAL
        return postprocess(v.value)

    return fit_parameters


def make_weighted_objective(power):
    return lambda mu, y, sigma: -cp.mean(cp.multiply(sigma**power, (mu - y) ** 2))


def sum_gaussian_log_densities(mu, y, sigma):
    terms = [-np.log(2 * np.pi * s**2) - (y[i] - mu[i]) ** 2 / s**2 for i, s in enumerate(sigma)]
    return sum(terms) / 2


def compute_negative_sse(v, y):
    return -cp.sum_squares(v - y)


def sum_bernoulli_terms(p, y):
    return y @ cp.log(p) + (1 - y) @ cp.log(1 - p)


def sum_logs_of_observed_outcomes(p, y):
    return sum(cp.log(p[i] if outcome else 1 - p[i]) for i, outcome in enumerate(y))


def sum_masked_logs(p, y):
    return cp.sum(cp.log(p[y == 1])) + cp.sum(cp.log(1 - p[y == 0]))


def compute_outcome_probabilities(p, y):
    return cp.multiply(2 * y - 1, p) + 1 - y


def fit_unless_responses_identical(x, y, B):
    return y if y.min() == y.max() else make_mle(sum_masked_logs, **UNIT_INTERVAL)(x, y, B)


def sum_log_odds_terms(log_odds, y):
    return y @ log_odds - cp.sum(cp.logistic(log_odds))


def make_validating_mle(*args, should_reject=lambda y: y.sum() == 0, **options):
    """Return an answer like `make_mle`'s that raises `ValueError` if `should_reject(y)`."""

    def fit_parameters(x, y, B):
        if should_reject(y):
            raise ValueError("no maximum")
        return make_mle(*args, **options)(x, y, B)

    return fit_parameters


def fit_with_status_check_only(x, y, B):
    try:
        return make_mle(compute_exponential_objective)(x, y, B)
    except AssertionError:
        raise ValueError("no maximum") from None


def compute_exponential_objective(rate, y):
    return cp.mean(cp.log(rate) - cp.multiply(rate, y))


def sum_exponential_terms(rate, y):
    return sum(cp.log(rate[i]) - wait * rate[i] for i, wait in enumerate(y))


def sum_poisson_terms(m, y):
    return cp.sum(cp.multiply(y, cp.log(m)) - m)


def sum_nonzero_poisson_terms(m, y):
    return sum(count * cp.log(m[i]) for i, count in enumerate(y) if count) - cp.sum(m)


def sum_reversed_divergences(m, y):
    return -cp.sum(cp.kl_div(m, y))


def sum_log_scale_poisson_terms(theta, y):
    return y @ theta - cp.sum(cp.exp(theta))


def make_regularized_objective(epsilon):
    return lambda mu, y, sigma: -(1 / (sigma**2 + epsilon)) @ cp.square(y - mu)


def generate_common_arguments(generate_responses, rng):
    """Generate `(x, y, B)`, with `x` at a random scale and `B` from zero to inactive."""
    n = rng.integers(2, 16)
    x = rng.exponential(1, n).cumsum() * 10.0 ** rng.integers(-1, 2) + rng.normal(0, 20)
    if rng.random() < 0.3:
        x = rng.integers(1, 9, n).cumsum()
    y = generate_responses(n).astype(float)
    return x, y, rng.choice([0, 0.5, 3, 20, 100]) / np.ptp(x)


def generate_gaussian_arguments(rng):
    x, y, B = generate_common_arguments(partial(rng.normal, rng.normal(0, 10), 3), rng)
    return x, y, B, np.exp(rng.standard_normal(len(x)))


def generate_bernoulli_arguments(rng):
    return generate_common_arguments(partial(rng.binomial, 1, rng.random()), rng)


def generate_exponential_arguments(rng):
    return generate_common_arguments(
        lambda n: rng.exponential(1, n) * (rng.random(n) < rng.uniform(0.2, 2)), rng
    )


def generate_poisson_arguments(rng):
    x, y, B = generate_common_arguments(partial(rng.poisson, 10 ** rng.uniform(-1, 1.5)), rng)
    y[rng.integers(len(y))] += 1
    return x, y, B


def append_zero_and_one(fitted, *arguments):
    """Return `fitted` followed by 0 and 1, so that the range of the result is at least 1.

    The tolerance is relative to that range, and the prompt allows an error of 0.005 even when the
    fit is constant.
    """
    return [*np.ravel(fitted), 0, 1]


DOMAINS = {
    "gaussian_mle": InputDomain(generate_gaussian_arguments, append_zero_and_one, 5e-3),
    "bernoulli_mle": InputDomain(generate_bernoulli_arguments, append_zero_and_one, 5e-3),
    "exponential_mle": InputDomain(generate_exponential_arguments, append_zero_and_one, 5e-3),
    "poisson_mle": InputDomain(generate_poisson_arguments, append_zero_and_one, 5e-3),
}

UNIT_INTERVAL = {"bounds": [0, 1]}
CASES = {
    "ex2_test": build_sample_answers(
        "gaussian_mle",
        correct=[
            make_mle(make_weighted_objective(-2), constrain_all_pairs),
            make_mle(sum_gaussian_log_densities, constrain_neighbours_in_loop),
            make_mle(lambda mu, y, sigma: -cp.norm((mu - y) / sigma), constrain_max_slope),
            make_mle(
                lambda mu, y, sigma: -cp.quad_form(mu - y, np.diag(sigma**-2)),
                constrain_squared_steps,
            ),
        ],
        incorrect=[
            *(
                (mistake, make_mle(make_weighted_objective(-2), constraints))
                for mistake, constraints in INCORRECT_CONSTRAINTS
            ),
            ("scale of sigma", make_mle(make_regularized_objective(1e-6))),
            ("scale of sigma", make_mle(make_regularized_objective(1e-8))),
            (
                "scale of sigma",
                make_mle(lambda mu, y, s: -cp.sum_squares((y - mu) / s.clip(0, 500))),
            ),
            ("not the model", make_dummy_answer(make_mle(make_weighted_objective(-2)))),
            ("sigma ignored", make_mle(make_weighted_objective(0))),
            ("power of sigma", make_mle(make_weighted_objective(-1))),
            ("power of sigma", make_mle(make_weighted_objective(-4))),
            ("weights inverted", make_mle(make_weighted_objective(2))),
            ("misplaced sigma", make_mle(lambda mu, y, sigma: -cp.sum_squares(y - mu / sigma))),
            ("narrow limits", make_mle(make_weighted_objective(-2), nonneg=True)),
            ("wrong result", make_mle(lambda mu, y, sigma: -cp.norm1((mu - y) / sigma))),
            ("calls lipkit", lambda x, y, B, sigma: lk.fit_likelihood(x, y, B).fitted),
        ],
    ),
    "ex5_test": build_sample_answers(
        "bernoulli_mle",
        correct=[
            make_mle(sum_bernoulli_terms),  # zero-weight log terms imply 0 <= p <= 1
            make_mle(
                lambda p, y: sum_bernoulli_terms(p, y) / len(y),
                constrain_all_pairs,
                **UNIT_INTERVAL,
            ),
            make_mle(sum_logs_of_observed_outcomes, constrain_neighbours_in_loop, **UNIT_INTERVAL),
            make_mle(sum_masked_logs, postprocess=lambda p: p.clip(0, 1).round(3), **UNIT_INTERVAL),
            make_mle(sum_bernoulli_terms, constrain_max_slope, bounds=[1e-6, 1 - 1e-6]),
            make_mle(
                lambda p, y: y @ cp.log(p + 1e-9) + (1 - y) @ cp.log1p(1e-9 - p), **UNIT_INTERVAL
            ),
            make_mle(lambda p, y: -cp.sum(cp.rel_entr(y, p) + cp.rel_entr(1 - y, 1 - p))),
            make_mle(
                lambda p, y: cp.geo_mean(compute_outcome_probabilities(p, y)), **UNIT_INTERVAL
            ),
            fit_unless_responses_identical,
        ],
        incorrect=[
            ("outside the range", make_mle(sum_logs_of_observed_outcomes)),
            ("outside the range", make_mle(sum_logs_of_observed_outcomes, nonneg=True)),
            ("outside the range", make_mle(sum_logs_of_observed_outcomes, bounds=[None, 1])),
            (
                "clipped",
                make_mle(sum_logs_of_observed_outcomes, postprocess=lambda p: p.clip(0, 1)),
            ),
            ("narrow limits", make_mle(sum_logs_of_observed_outcomes, bounds=[0.01, 0.99])),
            ("least squares", make_mle(compute_negative_sse, **UNIT_INTERVAL)),
            ("not the model", make_dummy_answer(make_mle(sum_masked_logs, **UNIT_INTERVAL))),
            ("labels swapped", make_mle(lambda p, y: sum_bernoulli_terms(p, 1 - y))),
            ("ones ignored", make_mle(lambda p, y: (1 - y) @ cp.log(1 - p), **UNIT_INTERVAL)),
            ("zeros ignored", make_mle(lambda p, y: y @ cp.log(p), **UNIT_INTERVAL)),
            ("rounded", make_mle(sum_bernoulli_terms, postprocess=np.round)),
            ("logarithm returned", make_mle(sum_bernoulli_terms, postprocess=np.log)),
            ("bound on a transform", make_mle(sum_log_odds_terms, postprocess=expit)),
            ("gaps ignored", make_mle(sum_bernoulli_terms, make_step_constraints(lambda x, B: B))),
            (
                "wrong result",
                make_mle(lambda p, y: cp.sum(compute_outcome_probabilities(p, y)), **UNIT_INTERVAL),
            ),
            (
                "wrong result",
                make_mle(lambda p, y: y @ cp.log(p) + (1 - y) @ cp.log(p - 1), **UNIT_INTERVAL),
            ),
            (
                "wrong result",
                make_mle(lambda p, y: sum_bernoulli_terms((p + 0.01) / 1.02, y), **UNIT_INTERVAL),
            ),
            ("wrong result", make_mle(sum_bernoulli_terms, constrain_nondecreasing)),
            (
                "integer arrays",
                make_mle(
                    sum_bernoulli_terms, make_step_constraints(compute_step_bounds_with_dtype_of_x)
                ),
            ),
            ("not convex to cvxpy", make_mle(lambda p, y: -sum_bernoulli_terms(p, y))),
        ],
    ),
    "ex7_test": build_sample_answers(
        "exponential_mle",
        correct=[
            make_validating_mle(compute_exponential_objective, constrain_all_pairs, pos=True),
            make_validating_mle(sum_exponential_terms, constrain_neighbours_in_loop),
            make_validating_mle(
                compute_exponential_objective, constrain_max_slope, bounds=[1e-8, None]
            ),
            make_validating_mle(
                lambda rate, y: cp.sum(cp.log(rate + 1e-12)) - y @ rate, constrain_squared_steps
            ),
            make_validating_mle(
                compute_exponential_objective, should_reject=lambda y: np.allclose(y, 0)
            ),
            make_validating_mle(compute_exponential_objective, bounds=[0, 1e4]),
        ],
        incorrect=[
            (
                "mean for rate",
                make_validating_mle(compute_exponential_objective, postprocess=np.reciprocal),
            ),
            ("least squares", make_validating_mle(compute_negative_sse)),
            (
                "least squares on 1 / y",
                make_validating_mle(lambda rate, y: compute_negative_sse(rate, 1 / y)),
            ),
            (
                "unbalanced terms",
                make_validating_mle(lambda rate, y: cp.sum(cp.log(rate) - y @ rate)),
            ),
            ("y on the wrong term", make_validating_mle(sum_poisson_terms)),
            (
                "bound on a transform",
                make_validating_mle(lambda t, y: cp.sum(t) - y @ cp.exp(t), postprocess=np.exp),
            ),
            ("narrow limits", make_validating_mle(compute_exponential_objective, bounds=[0, 1])),
            ("wrong result", make_validating_mle(compute_exponential_objective, bounds=[0, 1000])),
            (
                "ValueError",
                make_validating_mle(
                    compute_exponential_objective, should_reject=lambda y: y.max() < 1e-3
                ),
            ),
            (
                "wrong result",
                make_validating_mle(compute_exponential_objective, bounds=[0.01, None]),
            ),
            (
                "even spacing",
                make_validating_mle(
                    compute_exponential_objective, dict(INCORRECT_CONSTRAINTS)["even spacing"]
                ),
            ),
            (
                "unbounded problem",
                make_validating_mle(lambda rate, y: cp.sum(cp.log(rate)) + y @ rate),
            ),
            (
                "no refusal",
                make_validating_mle(compute_exponential_objective, should_reject=lambda y: False),
            ),
            (
                "not the model",
                make_dummy_answer(make_validating_mle(compute_exponential_objective)),
            ),
            ("no refusal", fit_with_status_check_only),
            (
                "zeros",
                make_validating_mle(
                    compute_exponential_objective, should_reject=lambda y: y.min() == 0
                ),
            ),
            (
                "zeros",
                make_validating_mle(
                    compute_exponential_objective, should_reject=lambda y: y[0] == 0
                ),
            ),
            (
                "zeros",
                make_validating_mle(
                    lambda rate, y: compute_exponential_objective(rate[y > 0], y[y > 0])
                ),
            ),
        ],
    ),
    "ex12_test": build_sample_answers(
        "poisson_mle",
        correct=[
            make_mle(sum_poisson_terms),
            make_mle(
                lambda m, y: sum_poisson_terms(m, y) / len(y), constrain_all_pairs, nonneg=True
            ),
            make_mle(sum_nonzero_poisson_terms, constrain_neighbours_in_loop, nonneg=True),
            make_mle(lambda m, y: -cp.sum(cp.kl_div(y, m)), constrain_max_slope),
            make_mle(lambda m, y: cp.sum(cp.multiply(y, cp.log(m + 1e-9)) - m - gammaln(y + 1))),
            make_mle(sum_poisson_terms, constrain_squared_steps, bounds=[1e-6, None]),
        ],
        incorrect=[
            ("outside the range", make_mle(sum_nonzero_poisson_terms)),
            (
                "clipped",
                make_mle(sum_nonzero_poisson_terms, postprocess=lambda m: np.maximum(m, 0)),
            ),
            ("narrow limits", make_mle(sum_poisson_terms, bounds=[0.1, None])),
            ("wrong result", make_mle(sum_poisson_terms, bounds=[0, 100])),
            ("least squares", make_mle(compute_negative_sse)),
            ("rounded", make_mle(sum_poisson_terms, postprocess=np.round)),
            ("not the model", make_dummy_answer(make_mle(sum_nonzero_poisson_terms, nonneg=True))),
            ("wrong result", make_mle(sum_reversed_divergences)),
            ("unbalanced terms", make_mle(lambda m, y: cp.sum(y @ cp.log(m) - m))),
            ("y on the wrong term", make_mle(sum_exponential_terms)),
            ("bound on a transform", make_mle(sum_log_scale_poisson_terms, postprocess=np.exp)),
            ("zeros", make_mle(lambda m, y: sum_poisson_terms(m[y > 0], y[y > 0]), nonneg=True)),
            (
                "B ignored",
                make_mle(sum_poisson_terms, make_step_constraints(lambda x, B: np.diff(x))),
            ),
        ],
    ),
}


def build_question_samples(definitions, correct, incorrect, undecided=()):
    """Return the `SampleAnswers` of a question, of which `definitions` is one correct answer.

    `definitions` maps each name to an expression. Every other answer is a statement that rebinds
    one of those names.
    """
    source = "import math\n" + "".join(f"{name} = {code}\n" for name, code in definitions.items())
    return SampleAnswers(
        [source + statement for statement in ("", *correct)],
        [(mistake, source + statement) for mistake, statement in incorrect],
        [source + statement for statement in undecided],
    )


def format_coverage_answer(plot, *, bounds=(0, 0.5, 50), width=1.96, test="20_000, 8", causes="RT"):
    """Return an answer to Exercise 6.11, in which `plot` draws the DataFrame `table`."""
    choices = {"coverage at 0": "D", "coverage at 50": "b"}
    choices |= dict(zip(("cause at 0", "cause at 50"), causes))
    return f"""
x, y = uneven_sample({test})
table = pd.DataFrame()
for B in {bounds}:
    fit = lk.fit_mean_scale(*uneven_sample(300, 7), B_mean=3.2, B_scale=B)
    is_covered = pd.Series(abs(y - fit.mean(x)) < {width} * fit.scale(x))
    table[f"B_scale={{B}}"] = is_covered.groupby((5 * x).astype(int)).mean()
{plot}
coverage_choices = {choices!r}
"""


REFERENCE_LINE = "\nplt.axhline(0.95)"
AXIS_LABELS = "\nplt.xlabel('fifth')\nplt.ylabel('coverage')"
DECORATIONS = REFERENCE_LINE + AXIS_LABELS
LINE_PLOT = "table.plot()" + DECORATIONS
PANEL_PLOT = """
figure, axes = plt.subplots(1, 3)
for ax, name in zip(axes, table):
    ax.bar(["0-0.2", "0.2-0.4", "0.4-0.6", "0.6-0.8", "0.8-1"], 100 * table[name])
    ax.axhline(95)
    ax.set(title=name, xlabel="x", ylabel="%")
"""
STEP_PLOT = """
for name in table:
    plt.step(np.linspace(0, 1, 6), [*table[name], table[name][4]], where="post", label=name)
plt.legend()
"""
CASES |= {
    "ex1_proof_check": build_question_samples(
        {
            "compute_gaussian_loss": "lambda y, m, s: -stats.norm.logpdf(y, m, s)",
            "compute_gaussian_curvature": "lambda y, m, s: s**-2",
            "gaussian_choices": "{'equal sigma': 'f, b, c'}",
        },
        correct=["compute_gaussian_loss = lambda y, m, s: (m * m / 2 - y * m) / s**2"],
        incorrect=[
            ("wrong formula", "compute_gaussian_loss = lambda y, m, s: (y - m) ** 2 / (2 * s)"),
            ("wrong formula", "compute_gaussian_loss = stats.norm.logpdf"),
            ("wrong formula", "compute_gaussian_curvature = lambda y, m, s: (m - y) / s**2"),
            ("wrong choice", "gaussian_choices = {'equal sigma': 'BCD'}"),
        ],
        undecided=["compute_gaussian_curvature = '1 / sigma^2'"],
    ),
    "ex3_proof_check": build_question_samples(
        {
            "compute_bernoulli_loss": "lambda y, p: -math.log(p**y * (1 - p) ** (1 - y))",
            "compute_bernoulli_curvature": "lambda y, p: p**-2 if y == 1 else (1 - p) ** -2",
            "compute_derivative": "lambda p, k, n: (n - k) / (1 - p) - k / p",
            "fit_constant": "lambda k, n: 1 - (n - k) / n",
        },
        correct=["compute_bernoulli_loss = lambda y, p: -stats.bernoulli.logpmf(y, p)"],
        incorrect=[
            ("wrong formula", "compute_bernoulli_loss = lambda y, p: -y * np.log(p)"),
            ("wrong formula", "compute_bernoulli_curvature = lambda y, p: 1 / (p * (1 - p))"),
            ("wrong formula", "compute_derivative = lambda p, k, n: -k / p - (n - k) / (1 - p)"),
            ("wrong formula", "fit_constant = lambda k, n: k / (n - k)"),
        ],
    ),
    "ex4_proof_check": build_question_samples(
        {
            "maximise_without_limits": "lambda B: 0.5 + np.array([-B, B]) / 2",
            "maximise_with_limits": "lambda B: [0, 1] if B > 1 else maximise_without_limits(B)",
            "build_values": "lambda x, B, target: [target ** (1 / len(x))] * len(x)",
        },
        correct=["build_values = lambda x, B, target: target + B * (x - x[0])"],
        incorrect=[
            ("wrong formula", "maximise_without_limits = lambda B: (1 - B, 1)"),
            ("wrong formula", "maximise_with_limits = lambda B: (0, 1)"),
            ("target not reached", "build_values = lambda x, B, target: np.ones(len(x))"),
            ("not feasible", "build_values = lambda x, B, target: np.r_[target, x[1:] ** 0]"),
            ("outside the range", "build_values = lambda x, B, target: -target"),
            ("infinite parameter", "build_values = lambda x, B, target: x + np.inf"),
        ],
        undecided=["maximise_with_limits = lambda B: 'the corner of the square'"],
    ),
    "ex6_proof_check": build_question_samples(
        {
            "compute_exponential_loss": "lambda y, rate: -math.log(rate * math.exp(-rate * y))",
            "compute_exponential_curvature": "lambda y, rate: rate**-2",
            "build_rates": "lambda x, B, target: [math.exp(-target)] * len(x)",
            "bound_loss": "lambda n, wait, B, D: -n * math.log(n / wait + B * D)",
        },
        correct=["bound_loss = lambda n, wait, B, D: -n * n / (4 * wait) - B * D * wait"],
        incorrect=[
            ("wrong formula", "compute_exponential_loss = lambda y, rate: y / rate + np.log(rate)"),
            ("wrong formula", "compute_exponential_curvature = lambda y, rate: -1 / rate**2"),
            ("target not reached", "build_rates = lambda x, B, target: -target"),
            ("bound too high", "bound_loss = lambda n, w, B, D: n - n * np.log(n / w)"),
            ("bound too high", "bound_loss = lambda n, w, B, D: 1 + np.log(w) - B * D * w"),
            ("bound too high", "bound_loss = lambda n, w, B, D: -n * np.log(1 / w + B * D)"),
            ("not a formula", "bound_loss = lambda n, w, B, D: -1e9"),
        ],
        undecided=["bound_loss = lambda n, w, B, D: -1e9 * n"],
    ),
    "ex8_proof_check": build_question_samples(
        {
            "clipping_proof": "list('EHGB')",
            "bound_envelopes": "lambda a, b, B, r: np.add.outer([-B * r, B * r], [a, b]).ravel()",
            "rate_choices": "{'clipping': 'd', 'mean': 'b'}",
        },
        correct=["clipping_proof = 'G, E, H, B'"],
        incorrect=[
            ("false step", "clipping_proof = 'GBAH'"),
            ("missing step", "clipping_proof = 'EH'"),
            ("steps out of order", "clipping_proof = 'GBHE'"),
            ("wrong formula", "bound_envelopes = lambda a, b, B, r: (a - B * r, b, a, b + B * r)"),
            ("wrong choice", "rate_choices = {'clipping': 'B', 'mean': 'B'}"),
            ("wrong choice", "rate_choices = {'clipping': 'D', 'mean': 'A'}"),
        ],
    ),
    "ex9_proof_check": build_question_samples(
        {
            "compute_mean_scale_loss": "lambda y, m, s: (math.log(s * s) + ((y - m) / s) ** 2) / 2",
            "build_family": "lambda x, y, B1, B2, s: (y[-1], np.maximum(s, B2 * (x[-1] - x) / 9))",
            "is_unbounded": "lambda x, y, B1: max(abs(np.diff(y) / np.diff(x))) <= B1",
        },
        correct=[
            "build_family = lambda x, y, B1, B2, s: (y[0] + B1 * (x - x[0]), s + B2 * (x - x[0]))",
            "build_family = lambda x, y, B1, B2, s: (y[1], np.where(x == x[1], s * s, B2 / 4))",
        ],
        incorrect=[
            (
                "wrong formula",
                "compute_mean_scale_loss = lambda y, m, s: (y - m) ** 2 / (2 * s**2)",
            ),
            ("not feasible", "build_family = lambda x, y, B1, B2, s: (y, s + B2 * (x - x[0]))"),
            ("not feasible", "build_family = lambda x, y, B1, B2, s: (y[0], s + x - x[0])"),
            ("outside the range", "build_family = lambda x, y, B1, B2, s: (y[0], B2 * (x - x[0]))"),
            ("no small scale", "build_family = lambda x, y, B1, B2, s: (y[0], 1)"),
            ("every scale vanishes", "build_family = lambda x, y, B1, B2, s: (y[0], s)"),
            (
                "residual at the small scale",
                "build_family = lambda x, y, B1, B2, s: (y.mean(), s + B2 * (x - x[0]))",
            ),
            ("wrong formula", "is_unbounded = lambda x, y, B1: np.ptp(y) == 0"),
            ("wrong formula", "is_unbounded = lambda x, y, B: all(np.diff(y) <= B * np.diff(x))"),
        ],
        undecided=["build_family = lambda x, y, B1, B2, s: s"],
    ),
    "ex11_plot_check": SampleAnswers(
        correct=[
            format_coverage_answer(plot)
            for plot in (
                "table.plot.bar()" + DECORATIONS,
                "table.T.plot.bar()" + DECORATIONS,
                STEP_PLOT + DECORATIONS,
                "for name in table: plt.stairs(table[name], label=name)\nplt.legend()"
                + DECORATIONS,
                PANEL_PLOT,
            )
        ],
        incorrect=[
            ("wrong coverage", format_coverage_answer(LINE_PLOT, width=1)),
            ("wrong coverage", format_coverage_answer(LINE_PLOT, bounds=(0, 0.5, 1))),
            ("too few test points", format_coverage_answer(LINE_PLOT, test="300, 7")),
            ("missing fit", format_coverage_answer(LINE_PLOT, bounds=(0, 50))),
            ("wrong label", format_coverage_answer(LINE_PLOT + "\nplt.legend(['50', '0.5', '0'])")),
            ("no reference line", format_coverage_answer("table.plot()" + AXIS_LABELS)),
            ("no reference line", format_coverage_answer("(100 * table).plot()" + DECORATIONS)),
            ("wrong coverage", format_coverage_answer(LINE_PLOT, width=2.58)),
            ("no axis label", format_coverage_answer("table.plot()" + REFERENCE_LINE)),
            ("no legend", format_coverage_answer("plt.plot(table.values)" + DECORATIONS)),
            ("wrong choice", format_coverage_answer(LINE_PLOT, causes="PQ")),
        ],
        undecided=[format_coverage_answer("plt.imshow(table)")],
    ),
}
