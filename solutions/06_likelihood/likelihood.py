"""Checks for 06_likelihood: Lipschitz-constrained maximum likelihood in four families."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import special, stats

from lipkit.checks import Model, StudentError, Wrong, as_array, close, require_model, run, solved
from lipkit.checks.diagnostics import feasibility
from lipkit.checks.diagnostics.case_inputs import attach_inputs
from lipkit.checks.diagnostics.core import (
    InputVariant,
    KnownError,
    SimplifiedInputs,
    build_counterexample,
    capture_failure,
    diagnose_input_variant,
    format_value,
    raise_if_known_error,
    shrink_counterexample,
)
from lipkit.checks.diagnostics.input_scales import check_input_scales
from lipkit.checks.diagnostics.input_variants import INTEGERS
from lipkit.checks.exceptions import DrawFunction
from lipkit.likelihood import fit_likelihood
from lipkit.regression import fit_lipschitz

Family = Literal["gaussian", "bernoulli", "exponential", "poisson"]
ROW_COUNT = 14  # small, so that solvers converge however the logarithms are formulated
RELATIVE_TOLERANCE = 5e-3
BANNED_FITTERS = "fit_likelihood", "fit_lipschitz"
PARAMETER_RANGES = {
    "gaussian": (-np.inf, np.inf),
    "bernoulli": (0.0, 1.0),
    "exponential": (0.0, np.inf),
    "poisson": (0.0, np.inf),
}

INTEGER_X = INTEGERS.replace_message(
    "Your function is correct when `x` holds these numbers as floats, but not as integers."
)
RESCALED_SIGMA = InputVariant(
    "scale of sigma",
    "Your function is correct when the entries of `sigma` are about 1. It fails when they are all "
    "multiplied by one very small or very large number, which does not change the best fit.",
)
ZERO_RESPONSES = InputVariant(
    "zeros",
    "Your function fails when some responses are 0 and others are positive. Such data have a best "
    "fit, and the zeros are part of the loss.",
)


class _LikelihoodCase(NamedTuple):
    """The family and the arguments of one call to a student's function."""

    family: Family
    x: np.ndarray
    y: np.ndarray
    B: float
    sigma: np.ndarray | None = None

    def get_arguments(self) -> dict[str, Any]:
        optional_arguments = {} if self.sigma is None else {"sigma": self.sigma}
        return {"x": self.x, "y": self.y, "B": self.B, **optional_arguments}

    def select_rows(self, indices: np.ndarray) -> Self:
        sigma = None if self.sigma is None else self.sigma[indices]
        return self._replace(x=self.x[indices], y=self.y[indices], sigma=sigma)

    def compute_fit(self, **changes: Any) -> np.ndarray:
        """Return the optimal fitted values, after replacing the fields named in `changes`."""
        family, x, y, B, sigma = self._replace(**changes)
        weights = None if sigma is None else sigma**-2.0
        return fit_likelihood(x, y, B, family, weights=weights).fitted

    def compute_unconstrained_fit(self) -> np.ndarray:
        """Return the fit for a very large `B`. With no bound, a wait of 0 has no finite rate."""
        return self.compute_fit(B=1e4 * self.B)

    def compute_loss(self, fitted: np.ndarray) -> float:
        """Return the negative log likelihood of the parameters `fitted`."""
        if self.family == "gaussian":
            return -stats.norm.logpdf(self.y, fitted, self.sigma).sum()
        if self.family == "exponential":
            return -stats.expon.logpdf(self.y, scale=1 / fitted).sum()
        return -getattr(stats, self.family).logpmf(self.y, fitted).sum()

    def compute_violation(self, fitted: np.ndarray) -> float:
        """Return the largest amount by which a step of `fitted` exceeds the bound."""
        return np.max(np.abs(np.diff(fitted)) - self.B * np.diff(self.x))


def _build_plain_case(family: Family) -> _LikelihoodCase:
    """Return a small case with an active bound, whose fit is strictly inside the valid range."""
    responses = {
        "gaussian": [-1.2, 0.4, 1.5, -0.3, -1.4, 0.9],
        "bernoulli": [0, 1, 1, 0, 0, 1],
        "exponential": [2.2, 0.4, 0.3, 1.5, 2.8, 0.5],
        "poisson": [1, 4, 6, 2, 1, 5],
    }
    x = np.array([0.5, 1, 2.5, 3, 4.5, 6])
    B = 0.1 if family == "bernoulli" else 0.25
    sigma = np.array([0.5, 1.2, 0.8, 1.5, 0.6, 1]) if family == "gaussian" else None
    return _LikelihoodCase(family, x, np.array(responses[family], float), B, sigma)


def _run_parts(
    title: str, family: Family, function: Any, parts: dict[str, Callable[[], None]]
) -> None:
    """Run `parts`, each of which also requires the cvxpy problem to be the model of `family`."""
    case = _build_plain_case(family)
    model = Model(case.compute_fit(), case.compute_loss, case.compute_violation)
    arguments = case.get_arguments().values()
    run(title, require_model(parts, function, *arguments, model=model, ban=BANNED_FITTERS))


def _check_input_scales(function: Any, family: Family, y: list[float], B: float) -> None:
    """Check `function` on four responses, with the smallest gaps in `x` and with the largest."""
    sigma = np.full(4, 20.0) if family == "gaussian" else None

    def check_case(x: np.ndarray, x_scale: float) -> None:
        case = _LikelihoodCase(family, x, np.array(y, float), B / x_scale, sigma)
        _require_optimal_fit(function, case)

    check_input_scales(check_case)


def gaussian(function: Any, seed: int = 0) -> None:
    """Check Exercise 6.2: `function(x, y, B, sigma)` estimates Gaussian means."""
    rng = np.random.default_rng(seed)

    def check_case(x: np.ndarray, y: np.ndarray, B: float, sigma: np.ndarray) -> None:
        _check_case(function, _LikelihoodCase("gaussian", x, y.round(2), B, sigma.round(3)))

    def check_equal_noise() -> None:
        x = _generate_unit_inputs(rng)
        y = _generate_wave(rng) + rng.normal(0, 0.3, ROW_COUNT)
        check_case(x, y, 2.3, np.full(ROW_COUNT, 0.5))
        years = _generate_years(rng)
        check_case(years, 60 * _generate_wave(rng) - 300, 2.5, np.full(ROW_COUNT, 20.0))
        check_case(x[:5], rng.normal(5, 1, 5), 500.0, np.full(5, 2.0))
        _check_input_scales(function, "gaussian", [-1000, -700, 400, 1000], B=100)

    def check_unequal_noise() -> None:
        x = _generate_unit_inputs(rng)
        sigma = rng.permutation(np.geomspace(0.2, 1.5, ROW_COUNT))
        check_case(x, _generate_wave(rng) + sigma * rng.standard_normal(ROW_COUNT), 3.4, sigma)
        check_case(x / 10 - 4, rng.normal(40, 2, ROW_COUNT), 37.0, rng.permutation(sigma) / 20)
        check_case(100 * x, rng.normal(0, 50, ROW_COUNT), 0.6, 40 * rng.permutation(sigma))
        check_case(np.array([-1.0, 2]), np.array([40.0, -30]), 0.5, np.array([0.2, 20]))
        check_sigma = partial(check_case, np.array([0.0, 1]), np.array([-5.0, 5]), 0.0)
        for extreme_sigma in ([0.001, 0.002], [500, 1000.0]):
            unit_args = (np.array([1.0, 2]),)
            diagnose_input_variant(
                check_sigma, (np.array(extreme_sigma),), {RESCALED_SIGMA: unit_args}
            )
        check_case(x[:5], rng.normal(0, 2, 5), 0.0, sigma[:5])

    parts = {"equal noise": check_equal_noise, "unequal noise": check_unequal_noise}
    _run_parts("Exercise 6.2", "gaussian", function, parts)


def bernoulli(function: Any, seed: int = 0) -> None:
    """Check Exercise 6.5: `function(x, y, B)` estimates Bernoulli probabilities."""
    rng = np.random.default_rng(seed)

    def check_case(x: np.ndarray, y: Any, B: float) -> None:
        _check_case(function, _LikelihoodCase("bernoulli", x, np.array(y, float), B))

    def check_mixed_responses() -> None:
        # These bounds are too tight for any value to reach 0 or 1.
        y = np.array([1, 0, 1, 1, 1, 0, 0, 1, 0, 0, 0, 1, 1, 0])
        check_case(_generate_unit_inputs(rng), y, 0.7)
        check_case(_generate_years(rng), 1 - y, 0.012)
        check_case(np.array([-3.0, 5]), [1, 0], 0.05)
        check_case(_generate_unit_inputs(rng)[:9], np.arange(9) == rng.integers(9), 0.0)
        _check_input_scales(function, "bernoulli", [0, 0, 1, 1], B=0.2)

    def check_long_runs() -> None:
        y = np.repeat([0, 1, 0], [4, 6, 4])
        check_case(_generate_unit_inputs(rng), y, 3.6)
        check_case(_generate_unit_inputs(rng) / 10 - 4, 1 - y, 31.0)
        check_case(_generate_unit_inputs(rng), np.arange(ROW_COUNT) == rng.integers(ROW_COUNT), 2.2)
        check_case(_generate_unit_inputs(rng)[:5], [0, 1, 1, 0, 1], 500.0)

    def check_identical_responses() -> None:
        check_case(_generate_unit_inputs(rng)[:6], np.ones(6), 1.5)
        check_case(_generate_unit_inputs(rng)[:6], np.zeros(6), 1.5)

    _run_parts(
        "Exercise 6.5",
        "bernoulli",
        function,
        {
            "mixed responses": check_mixed_responses,
            "long runs": check_long_runs,
            "identical responses": check_identical_responses,
        },
    )


def exponential(function: Any, seed: int = 0) -> None:
    """Check Exercise 6.7: `function(x, y, B)` estimates exponential rates."""
    rng = np.random.default_rng(seed)

    def check_case(x: np.ndarray, y: Any, B: float) -> None:
        _check_case(function, _LikelihoodCase("exponential", x, np.array(y, float), B))

    def generate_waiting_times() -> np.ndarray:
        """Return waiting times from about 0.1 to 3."""
        return (0.5 * 3 ** _generate_wave(rng) * rng.uniform(0.6, 1.8, ROW_COUNT)).round(2)

    def check_positive_waits() -> None:
        check_case(_generate_unit_inputs(rng), generate_waiting_times(), 4.3)
        check_case(_generate_years(rng), 4 * generate_waiting_times(), 0.03)
        check_case(_generate_unit_inputs(rng) / 10 - 4, generate_waiting_times() / 100, 3500.0)
        check_case(np.array([0.0, 1, 3, 7]), [1000, 2, 1, 600], 0.3)
        # Fixed data: these rates are near the exercise's limit, and solvers fail just above it.
        check_case(np.array([0.0, 1]), [0.0005, 0.0008], 200.0)
        check_case(np.array([-3.0, 5]), [0.25, 2], 0.1)
        check_case(_generate_unit_inputs(rng)[:5], generate_waiting_times()[:5], 0.0)
        _check_input_scales(function, "exponential", [2, 1, 0.1, 0.05], B=1)

    def check_zero_waits() -> None:
        is_zero = np.arange(ROW_COUNT) % 3 == 1
        check_case(_generate_unit_inputs(rng), np.where(is_zero, 0, generate_waiting_times()), 2.7)
        for y in ([3, 0, 0, 0], [0, 0, 0.4, 0], [0, 0, 0, 2]):
            check_case(_generate_unit_inputs(rng)[:4], y, 5.5)
        _require_value_error(function, _generate_unit_inputs(rng)[:3])

    parts = {"positive waits": check_positive_waits, "waits of zero": check_zero_waits}
    _run_parts("Exercise 6.7", "exponential", function, parts)


def _require_value_error(function: Any, x: np.ndarray) -> None:
    """Raise `Wrong` unless `function` raises `ValueError` when every response is 0."""
    try:
        solved(function, x, np.zeros(len(x)), 1.5, ban=BANNED_FITTERS, shortcut=True)
    except ValueError:
        return
    except (Wrong, StudentError):
        pass
    error = Wrong("no refusal", "When every wait is 0, raise `ValueError` before solving.")
    error.solver_inaccurate = False  # the problem has no solution, so the solver is not at fault
    raise error


def poisson(function: Any, seed: int = 0) -> None:
    """Check Exercise 6.12: `function(x, y, B)` estimates Poisson means."""
    rng = np.random.default_rng(seed)

    def check_case(x: np.ndarray, y: Any, B: float) -> None:
        _check_case(function, _LikelihoodCase("poisson", x, np.array(y, float), B))

    def generate_counts(mean: float) -> np.ndarray:
        return 1.0 + rng.poisson(mean * 2.5 ** _generate_wave(rng))

    def check_positive_counts() -> None:
        check_case(_generate_unit_inputs(rng), generate_counts(3), 9.5)
        check_case(_generate_years(rng), np.minimum(generate_counts(450), 1000), 22.5)
        check_case(np.array([-3.0, 5]), [9, 1], 0.25)
        check_case(_generate_unit_inputs(rng)[:5], generate_counts(3)[:5], 0.0)
        check_case(_generate_unit_inputs(rng)[:5], generate_counts(3)[:5], 900.0)
        _check_input_scales(function, "poisson", [1, 2, 9, 14], B=2)

    def check_zero_counts() -> None:
        is_nonzero = np.repeat([False, True, False], [6, 3, 5])
        check_case(_generate_unit_inputs(rng), np.where(is_nonzero, generate_counts(2), 0), 12.5)
        check_case(_generate_years(rng), np.where(is_nonzero, 0, generate_counts(2)), 0.4)
        check_case(_generate_unit_inputs(rng)[:5] - 4, [0, 0, 0, 0, 1], 3.0)

    parts = {"positive counts": check_positive_counts, "counts of zero": check_zero_counts}
    _run_parts("Exercise 6.12", "poisson", function, parts)


def _generate_unit_inputs(rng: np.random.Generator) -> np.ndarray:
    """Return increasing inputs in about [0, 1], with gaps from 0.03 to 0.14."""
    return rng.permutation(np.geomspace(0.03, 0.14, ROW_COUNT)).cumsum().round(2)


def _generate_years(rng: np.random.Generator) -> np.ndarray:
    return 1950 + rng.permutation(1 + np.arange(ROW_COUNT) % 6).cumsum()


def _generate_wave(rng: np.random.Generator) -> np.ndarray:
    """Return a sine wave with random phase, so that the bound is active in both directions."""
    return np.sin(np.linspace(0, 9, ROW_COUNT) + rng.uniform(0, 2 * np.pi))


def _check_case(function: Any, case: _LikelihoodCase) -> None:
    """Raise unless `function` returns the optimal fit for `case`.

    A failure after an inaccurate solve is attributed to the solver only if `function` passes a
    well-conditioned case with two rows.
    """
    failure = capture_failure(_diagnose_case, function, case)
    if failure is None:
        return
    if failure.solver_inaccurate:
        y = np.array([1.0, 0.0] if case.family == "bernoulli" else [2.0, 1.0])
        minimal_case = case.select_rows(np.arange(2))._replace(x=np.array([0.0, 1.0]), y=y, B=0.25)
        if minimal_failure := capture_failure(_require_optimal_fit, function, minimal_case):
            minimal_failure.solver_inaccurate = False
            raise minimal_failure
    raise failure


def _diagnose_case(function: Any, case: _LikelihoodCase) -> None:
    """Raise the most specific diagnosis: a known error, an input variant or a counterexample."""
    expected = case.compute_fit()
    is_bound_inactive = np.all(np.abs(np.diff(expected)) < 0.999 * case.B * np.diff(case.x))
    shortcut = bool(is_bound_inactive) or case.B == 0 or len(expected) == 2
    # An input variant may also explain a crash.
    with contextlib.suppress(StudentError), attach_inputs(**case.get_arguments()):
        fitted, solutions = _call_answer(function, case, shortcut=shortcut)
        if close(fitted, expected, _compute_tolerance(expected)):
            return
        if case.x.dtype.kind == "f":  # integer truncation can resemble another known error
            _raise_if_diagnosable(function, case, fitted, solutions)
    check_case = partial(_require_optimal_fit, function)

    def check_rows(rows: np.ndarray) -> None:
        if case.y[rows].any() or case.family == "bernoulli":  # other prompts guarantee a y > 0
            check_case(case.select_rows(rows))

    shrink = partial(shrink_counterexample, check_rows, np.arange(len(case.x)))
    simplified_inputs = _simplify_case(case)
    if simplified_inputs and capture_failure(check_case, _build_plain_case(case.family)):
        simplified_inputs = {}  # the answer also fails without any variant
    diagnose_input_variant(check_case, (case,), simplified_inputs, shrink=shrink)


def _simplify_case(case: _LikelihoodCase) -> SimplifiedInputs:
    """Return a copy of `case` without each of the input variants that it has."""
    simplified_inputs = {}
    if case.x.dtype.kind == "i":
        simplified_inputs[INTEGER_X] = (case._replace(x=case.x.astype(float)),)
    if case.family in ("exponential", "poisson") and not case.y.all():
        simplified_inputs[ZERO_RESPONSES] = (case._replace(y=np.where(case.y == 0, 1.0, case.y)),)
    return simplified_inputs


def _call_answer(
    function: Any, case: _LikelihoodCase, shortcut: bool = True
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the result of `function`, and the values of its cvxpy problem's variables."""
    solution = solved(
        function, *case.get_arguments().values(), ban=BANNED_FITTERS, shortcut=shortcut
    )
    return as_array(solution.result, case.y.shape), solution.solutions


def _compute_tolerance(expected: np.ndarray) -> float:
    return RELATIVE_TOLERANCE * max(1, np.ptp(expected))


def _require_optimal_fit(function: Any, case: _LikelihoodCase) -> None:
    """Raise a counterexample unless `function` returns the optimal fit for `case`."""
    fitted, _ = _call_answer(function, case)
    expected = case.compute_fit()
    if not close(fitted, expected, _compute_tolerance(expected)):
        explanation = _describe_failure(case, fitted, expected)
        actual, draw = _round_for_display(fitted), _make_plotter(case, fitted)
        raise build_counterexample(explanation, actual, draw, **case.get_arguments())


def _round_for_display(values: np.ndarray) -> np.ndarray:
    """Round away solver noise. Adding 0 converts -0.0 to 0.0."""
    return values.round(4) + 0


def _make_plotter(case: _LikelihoodCase, fitted: np.ndarray) -> DrawFunction | None:
    if case.family == "exponential":  # rates and waits have different units
        return None
    return feasibility.make_fit_plotter(case.x, case.y, fitted)


def _raise_if_diagnosable(
    function: Any, case: _LikelihoodCase, fitted: np.ndarray, solutions: list[np.ndarray]
) -> None:
    """Raise `Wrong` if a single cause explains the incorrect values `fitted`."""
    expected = case.compute_fit()
    tolerance = _compute_tolerance(expected)
    draw = _make_plotter(case, fitted)
    if len(expected) == ROW_COUNT:  # on fewer rows, known errors can coincide by chance
        known_errors = [
            *_generate_objective_errors(case, fitted),
            *_generate_constraint_errors(case),
            *_list_clipping_errors(case, solutions),
        ]
        raise_if_known_error(fitted, known_errors, tolerance, draw, expected=expected)
        _raise_if_unconstrained(function, case, fitted)
        _raise_if_bound_transformed(case, fitted)
    range_violations = np.abs(fitted - fitted.clip(*PARAMETER_RANGES[case.family]))
    if range_violations.max() > tolerance:
        raise Wrong(
            "outside the range",
            f"One of your values is {fitted[range_violations.argmax()]:.3g}. "
            "This parameter cannot take every value: what in your problem keeps it in range?",
            draw,
        )
    _raise_if_one_sided(case, fitted, tolerance)
    _raise_if_range_restricted(case, fitted, tolerance)


def _raise_if_unconstrained(function: Any, case: _LikelihoodCase, fitted: np.ndarray) -> None:
    """If `fitted` is the unconstrained fit, retry with a smaller `B` to identify the cause."""
    if np.count_nonzero(np.diff(case.y)) <= 2:  # omitting one or two constraints gives the same fit
        return
    unconstrained = case.compute_unconstrained_fit()
    tolerance = _compute_tolerance(unconstrained)
    if not close(fitted, unconstrained, tolerance):
        return
    tighter_case = case._replace(B=case.B / 20)
    tighter_fitted, _ = _call_answer(function, tighter_case)
    known_errors = _generate_constraint_errors(tighter_case)
    raise_if_known_error(
        tighter_fitted, known_errors, tolerance, expected=tighter_case.compute_fit()
    )
    if close(_call_answer(function, case._replace(B=case.B / 1000))[0], unconstrained, tolerance):
        raise Wrong(
            "no constraints",
            "Each of your values fits its own observation alone, even when `B` is tiny. Do you "
            "pass your constraints to `cp.Problem`, and do they depend on `B`?",
        )


def _describe_failure(case: _LikelihoodCase, fitted: np.ndarray, expected: np.ndarray) -> str:
    """Return a message that names the range, bound or optimality condition `fitted` violates."""
    tolerance = _compute_tolerance(expected)
    if not close(fitted, fitted.clip(*PARAMETER_RANGES[case.family]), tolerance):
        return "The parameter cannot take all of those values."
    changes = np.abs(np.diff(fitted))
    allowed = case.B * np.diff(case.x)
    k = (changes - allowed).argmax()
    if changes[k] > allowed[k] + tolerance:
        return (
            f"Entries {k} and {k + 1} differ by {changes[k]:.3g}, where {allowed[k]:.3g} is "
            "allowed. Your values violate the Lipschitz bound."
        )
    return (
        f"A better answer is `{format_value(_round_for_display(expected))}`. "
        "Your values satisfy the bound, but other feasible values have a higher likelihood."
    )


def _generate_constraint_errors(case: _LikelihoodCase) -> Iterator[KnownError]:
    """Yield the fitted values under each known error in the Lipschitz constraint."""
    B = case.B
    gaps = np.diff(case.x).astype(float)
    ones = np.ones_like(gaps)
    allowed_steps = [
        (gaps, "B ignored", "You return the fit for B = 1, for every value of `B`."),
        (B * ones, "gaps ignored", "You allow a change of `B` between neighbours at any distance."),
        (B * gaps.mean() * ones, "even spacing", "You treat the inputs as evenly spaced."),
        (gaps / B, "divided by B", "You allow less change when `B` is larger."),
        (np.sqrt(B * gaps), "one side squared", "You square the change but not its bound."),
        (2 * B * gaps, "B doubled", "You allow a slope of `2 * B`."),
        (B * gaps / 2, "B halved", "You allow a slope of only `B / 2`."),
    ]
    unconstrained = case.compute_unconstrained_fit()
    for allowed, mistake, message in allowed_steps:
        values = case.compute_fit(x=np.append(0, allowed.cumsum()), B=1.0)
        # Every sufficiently loose constraint gives the unconstrained fit, so that identifies none.
        if not close(values, unconstrained, _compute_tolerance(unconstrained)):
            yield KnownError(values, mistake, message)
    yield KnownError(
        case.compute_fit(B=0.0),
        "constant fit",
        "You return a constant, but `B` allows change.",
    )


def _generate_objective_errors(case: _LikelihoodCase, fitted: np.ndarray) -> Iterator[KnownError]:
    """Yield the fitted values under each known error in the objective of `case.family`."""
    family, x, y, B, sigma = case
    expected = case.compute_fit()
    if sigma is not None:
        yield from _generate_sigma_errors(case, sigma)
        return
    message = "This is the least-squares fit. Your objective should come from the likelihood."
    yield KnownError(fit_lipschitz(x, y, B).fitted, "least squares", message)
    with np.errstate(divide="ignore"):
        logs = np.log(expected)
    yield KnownError(logs, "logarithm returned", "These are the logarithms of the right values.")
    yield KnownError(expected.round(), "rounded", "You round the fitted values to whole numbers.")
    if family == "bernoulli":
        yield KnownError(
            1 - expected, "labels swapped", "You fit the probability of a 0, not of a 1."
        )
        # A single value can reach 0 or 1 for other reasons, such as a missing constraint.
        if expected.max() < 0.9 and np.sum(y == 1) > 2:
            ones = np.where(y == 1, 1.0, fitted)
            yield KnownError(ones, "zeros ignored", "Your loss ignores the responses of 0.")
        if expected.min() > 0.1 and np.sum(y == 0) > 2:
            zeros = np.where(y == 0, 0.0, fitted)
            yield KnownError(zeros, "ones ignored", "Your loss ignores the responses of 1.")
        return
    unbalanced_terms = (
        "unbalanced terms",
        "One part of your loss counts n times as much as the other. Do you mix a sum with a mean, "
        "or add a total to every entry? Between cvxpy vectors, `*` already takes a sum.",
    )
    exchanged_terms = (
        "y on the wrong term",
        "In your loss, `y` multiplies the wrong one of the two terms.",
    )
    if family == "exponential":
        yield KnownError(
            1 / expected, "mean for rate", "These are mean waiting times. Return the rates."
        )
        for factor in (ROW_COUNT, 1 / ROW_COUNT):
            yield KnownError(case.compute_fit(y=factor * y), *unbalanced_terms)
        if y.all():
            yield KnownError(
                fit_likelihood(x, 1 / y, B, family, weights=y).fitted, *exchanged_terms
            )
            message = "You fit `1 / y` by least squares. Your objective should be the likelihood."
            yield KnownError(fit_lipschitz(x, 1 / y, B).fitted, "least squares on 1 / y", message)
    else:
        for factor in (ROW_COUNT, 1 / ROW_COUNT):
            yield KnownError(factor * case.compute_fit(B=B / factor), *unbalanced_terms)
        yield KnownError(case.compute_fit(family="exponential"), *exchanged_terms)


def _generate_sigma_errors(case: _LikelihoodCase, sigma: np.ndarray) -> Iterator[KnownError]:
    ignored_message = "You give noisy and precise observations the same weight."
    inverted_message = "You give noisy observations more weight than precise ones."
    power_message = (
        "`sigma` has the wrong power in your objective. Expand your square, and compare "
        "one term with the exponent of the density."
    )
    misplaced_sigma = "misplaced sigma", "You divide only one of `y` and the mean by `sigma`."
    yield KnownError(case.compute_fit(sigma=None), "sigma ignored", ignored_message)
    for power in (0.25, 0.5, 2):
        yield KnownError(case.compute_fit(sigma=sigma**power), "power of sigma", power_message)
    for power in (-0.5, -1):
        yield KnownError(case.compute_fit(sigma=sigma**power), "weights inverted", inverted_message)
    yield KnownError(case.compute_fit(y=case.y * sigma), *misplaced_sigma)
    yield KnownError(case.compute_fit(y=case.y / sigma, sigma=None), *misplaced_sigma)


def _list_clipping_errors(case: _LikelihoodCase, solutions: list[np.ndarray]) -> list[KnownError]:
    """Return each of `solutions` that leaves the parameter's range, clipped to that range."""
    message = (
        "The solution is outside the valid range, and you clipped it. Put the limits in the "
        "problem: they change the neighbouring values too."
    )
    pairs = [(values, values.clip(*PARAMETER_RANGES[case.family])) for values in solutions]
    return [
        KnownError(clipped, "clipped", message)
        for solution, clipped in pairs
        if not close(solution, clipped, RELATIVE_TOLERANCE)
    ]


def _raise_if_bound_transformed(case: _LikelihoodCase, fitted: np.ndarray) -> None:
    """Raise `Wrong` if the bound holds, and is often active, for a transform of `fitted`."""
    transforms: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "Your bound holds for the logarithms of the values.": np.log,
        "Your bound holds for the log odds.": special.logit,
        "Your bound holds for the reciprocals of the values.": np.reciprocal,
    }
    for message, transform in transforms.items():
        slope_ratios = np.abs(np.diff(transform(fitted))) / (case.B * np.diff(case.x))
        if (slope_ratios < 1.001).all() and np.count_nonzero(slope_ratios > 0.999) >= 3:
            advice = "It should apply to the parameter itself."
            raise Wrong("bound on a transform", f"{message} {advice}")


def _raise_if_one_sided(case: _LikelihoodCase, fitted: np.ndarray, tolerance: float) -> None:
    """Raise `Wrong` if the bound constrains `fitted` in one direction and never in the other."""
    allowed = case.B * np.diff(case.x)
    for sign, verb in (1, "increase"), (-1, "decrease"):
        changes = sign * np.diff(fitted)
        exceeds_bound = (changes > allowed + tolerance).any()
        is_unbounded = exceeds_bound and not np.isclose(changes, allowed, 1e-4).any()
        opposite_holds = (-changes < allowed + tolerance).all()
        opposite_active_count = np.isclose(-changes, allowed, 1e-4).sum()
        if is_unbounded and opposite_holds and opposite_active_count > 1:
            raise Wrong(
                "one-sided constraint",
                f"Your values {verb} faster than B = {case.B:g} allows. The bound holds in one "
                "direction only: do you limit both increases and decreases?",
                _make_plotter(case, fitted),
            )


def _raise_if_range_restricted(case: _LikelihoodCase, fitted: np.ndarray, tolerance: float) -> None:
    """Raise `Wrong` if `fitted` stays at a lower or upper limit that the optimum crosses."""
    if np.ptp(fitted) <= tolerance:
        return
    expected = case.compute_fit()
    # Many losses leave a value at its own response, so that is no evidence of a limit.
    differs_from_response = np.abs(fitted - case.y) > tolerance / 1000
    for limit, overshoot in (
        (fitted.min(), fitted.min() - expected),
        (fitted.max(), expected - fitted.max()),
    ):
        is_at_limit = (np.abs(fitted - limit) < tolerance / 1000) & (overshoot > tolerance)
        is_at_limit &= differs_from_response
        # A limit that the student typed is likely to have at most two significant digits.
        is_round = abs(limit - float(f"{limit:.2g}")) < tolerance / 1000
        if is_round and (is_at_limit[1:] & is_at_limit[:-1]).any():
            raise Wrong(
                "narrow limits",
                f"Several of your values equal {round(limit, 4) + 0:g}, and the best fit goes "
                "beyond that. Do you restrict the parameter more than the exercise does?",
            )
