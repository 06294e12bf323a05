"""Checks for the formulas, counterexamples, choices and ordered proof of 06_likelihood.

A hidden test passes `keys`, which maps the name of an answer to the keyword arguments that decide
it. Without `keys`, that answer is only validated for form.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from lipkit.checks import (
    Pending,
    Undecided,
    Wrong,
    build_proof_parts,
    call,
    check_choice,
    check_formula,
    evaluate_formula,
    read_numbers,
    run,
)
from lipkit.checks.short_answers import PENDING_MESSAGE

Keys = Mapping[str, dict[str, Any]]
INPUTS_AND_BOUNDS = [([0, 1], 0.0), ([-2, 0.5, 0.75], 0.4), ([0, 0.1, 0.3, 1.5, 4], 3.0)]
# Each case is (x, y, B1, B2). No mean with the bound B1 passes through all the responses.
MEAN_SCALE_CASES = [
    ([0, 1, 2], [1, -2, 0.5], 0.0, 1.0),
    ([-3, -2.5, -1, 2, 2.5], [2, -1, 3, 0.5, -2], 0.5, 0.2),
    ([1, 1.5, 4, 4.75], [-1.5, 3, 0, 2], 2.0, 5.0),
]
SMALL_SCALES = 1e-4, 1e-10, 1e-13
# Each case is (x, y, B1). No slope is within rounding error of B1, unless it equals B1 exactly.
COMMON_SCALE_CASES = [
    ([0, 1, 2], [3, 3, 3], 0.0),
    ([0, 1, 2], [3, 3, 4], 0.0),
    ([0, 1, 2, 3], [0, 0.5, -0.25, 0.5], 1.0),
    ([0, 1, 2, 3], [0, 0.5, 2.5, 2], 1.0),
    ([0, 1, 2, 3], [2, 2.5, 2, 0], 1.0),
    ([0, 4, 5], [0, 6, 5], 2.0),
    ([0, 0.25, 4], [0, 1, 1], 2.0),
    ([-1, 1, 2], [1, 2, 1.5], 0.5),
    ([0, 1], [0, 0.75], 0.5),
]


def check_gaussian(loss: Any, curvature: Any, choices: Any, keys: Keys | None = None) -> None:
    """Check Exercise 6.1: the Gaussian loss, its second derivative, and equal variances."""
    keys = defaultdict(dict, keys or {})
    case_groups = [
        [(y, mu, sigma) for mu in (-1.7, 0.2, 0.9, 3.1)] for y, sigma in ((0.6, 0.4), (-2.0, 2.5))
    ]
    parts: dict[str, Callable[[], None]] = {
        "The loss and its convexity": partial(_check_loss, loss, curvature, case_groups, keys),
        "The case of equal standard deviations": partial(
            check_choice, choices, "equal sigma", "ABCDEF", multiple=True, **keys["equal sigma"]
        ),
    }
    run("Exercise 6.1", parts)


def check_bernoulli(
    loss: Any, curvature: Any, derivative: Any, constant_fit: Any, keys: Keys | None = None
) -> None:
    """Check Exercise 6.3: the Bernoulli loss, its second derivative, and the fit for B = 0."""
    keys = defaultdict(dict, keys or {})
    case_groups = [[(y, p) for p in (0.1, 0.35, 0.6, 0.85)] for y in (0, 1)]

    def check_constant_fit() -> None:
        cases = [(0.2, 3, 10), (0.7, 1, 4), (0.45, 6, 7)]
        check_formula(derivative, cases, **keys["derivative"])
        check_formula(constant_fit, [case[1:] for case in cases], **keys["constant fit"])

    parts: dict[str, Callable[[], None]] = {
        "The loss and its convexity": partial(_check_loss, loss, curvature, case_groups, keys),
        "The fit when B = 0": check_constant_fit,
    }
    run("Exercise 6.3", parts)


def check_missing_limits(
    without_limits: Any, with_limits: Any, build_values: Any, keys: Keys | None = None
) -> None:
    """Check Exercise 6.4: two maximisers, and feasible values with any given likelihood."""
    keys = defaultdict(dict, keys or {})
    cases = [(2.0,), (0.4,), (1.0,), (1.3,), (7.0,)]

    def check_large_likelihood() -> None:
        for inputs, B in INPUTS_AND_BOUNDS:
            for target in (2.0, 1e3, 1e30):
                x = np.array(inputs, float)
                p = _read_parameters(call(build_values, x, B, target, ban=()), x)
                arguments = {"x": x, "B": B, "target": target}
                _require_positive(p, "values", arguments)
                _require_lipschitz(p, x, B, "values", arguments)
                if np.log(p).sum() < np.log(target) - 1e-9:
                    message = "The likelihood of your values is less than `target`."
                    raise Wrong("target not reached", message, inputs=arguments)

    parts: dict[str, Callable[[], None]] = {
        "(a) The maximiser without the limits": partial(
            _check_tuple, without_limits, cases, 2, **keys["without limits"]
        ),
        "(a) The maximiser with the limits": partial(
            _check_tuple, with_limits, cases, 2, **keys["with limits"]
        ),
        "(b) The case in which every response is 1": check_large_likelihood,
    }
    run("Exercise 6.4", parts)


def check_exponential(
    loss: Any, curvature: Any, build_rates: Any, lower_bound: Any, keys: Keys | None = None
) -> None:
    """Check Exercise 6.6: the exponential loss, and when it is bounded below."""
    keys = defaultdict(dict, keys or {})
    case_groups = [[(y, rate) for rate in (0.2, 0.9, 1.7, 4.0)] for y in (0.4, 2.5)]

    def check_small_loss() -> None:
        for inputs, B in INPUTS_AND_BOUNDS:
            for target in (-1.0, -20.0, -100.0):
                x = np.array(inputs, float)
                rates = _read_parameters(call(build_rates, x, B, target, ban=()), x)
                arguments = {"x": x, "B": B, "target": target}
                _require_positive(rates, "rates", arguments)
                _require_lipschitz(rates, x, B, "rates", arguments)
                if -stats.expon.logpdf(0, scale=1 / rates).sum() > target + 1e-9:
                    message = "The loss of your rates is greater than `target`."
                    raise Wrong("target not reached", message, inputs=arguments)

    parts: dict[str, Callable[[], None]] = {
        "(a) The loss and its convexity": partial(_check_loss, loss, curvature, case_groups, keys),
        "(b) The case in which every wait is 0": check_small_loss,
        "(c) The lower bound on the loss": partial(
            _check_lower_bound, lower_bound, **keys["lower bound"]
        ),
    }
    run("Exercise 6.6", parts)


def check_valid_range(proof: Any, limits: Any, choices: Any, keys: Keys | None = None) -> None:
    """Check Exercise 6.8: clipping, limits on the two envelopes, and exponential rates."""
    keys = defaultdict(dict, keys or {})
    cases = [(0.0, 1.0, 4.0, 0.1), (-2.0, 3.5, 0.7, 9.0), (1.5, 2.25, 3.0, 0.4)]
    proof_key = keys["proof"] or {"items": ["(a) Both properties after clipping"]}

    def check_rate_choices() -> None:
        for name in ("clipping", "mean"):
            check_choice(choices, name, "ABCD", **keys[name])

    parts: dict[str, Callable[[], None]] = build_proof_parts(proof, "ABCDEFGHI", **proof_key) | {
        "(b) The range of the mean of the envelopes": partial(
            _check_tuple, limits, cases, 4, **keys["limits"]
        ),
        "(c) The two repairs for exponential rates": check_rate_choices,
    }
    run("Exercise 6.8", parts)


def check_no_maximum(
    loss: Any, build_family: Any, is_unbounded: Any, keys: Keys | None = None
) -> None:
    """Check Exercise 6.9: the loss, a family on which it diverges, and one common scale."""
    keys = defaultdict(dict, keys or {})
    loss_cases = [
        (y, mu, sigma) for y, mu in ((0.6, -0.3), (-1.0, 1.5)) for sigma in (0.7, 1.3, 4.0)
    ]
    scale_cases = [(np.array(x, float), np.array(y, float), B) for x, y, B in COMMON_SCALE_CASES]
    parts: dict[str, Callable[[], None]] = {
        "(a) The loss": partial(
            check_formula, loss, loss_cases, ignore_offset=True, **keys["loss"]
        ),
        "(b) The family of parameters, and its feasibility": partial(_check_family, build_family),
        "(b) The behaviour of every term of the loss": partial(_check_divergence, build_family),
        "(c) The case of one common scale": partial(
            check_formula, is_unbounded, scale_cases, **keys["common scale"]
        ),
    }
    run("Exercise 6.9", parts)


def _check_loss(loss: Any, curvature: Any, case_groups: list[list[Any]], keys: Keys) -> None:
    """Check `loss`, up to one added constant in each of `case_groups`, and then `curvature`."""
    for cases in case_groups:
        check_formula(loss, cases, ignore_offset=True, **keys["loss"])
    all_cases = [case for cases in case_groups for case in cases]
    check_formula(curvature, all_cases, **keys["second derivative"])


def _check_tuple(
    function: Any,
    cases: Sequence[Sequence[float]],
    length: int,
    key: Callable[..., Any] | None = None,
    reason: str = "",
) -> None:
    """Require `function` to return `length` numbers, which equal those of `key` if it is given."""
    for case in cases:
        actual = read_numbers(call(function, *case, ban=()), (length,), "Your result")
        if key and not np.allclose(actual, key(*case), atol=1e-3):
            raise Wrong("wrong formula", reason)
    if not key:
        raise Pending(PENDING_MESSAGE)


def _check_lower_bound(function: Any, key: Callable[..., float] | None = None) -> None:
    """Require `function(n, wait, B, D)` to be finite, and at most the greatest bound `key`."""
    cases = [(3, 1.0, 1.0, 1.0), (2, 0.05, 0.5, 2.0), (40, 2.0, 0.01, 0.5), (2, 30.0, 0.01, 0.1)]
    cases += [(5, 0.8, 40.0, 9.0), (12, 20.0, 0.2, 300.0), (60, 0.01, 300.0, 0.5)]
    bounds = evaluate_formula(function, cases)
    if not np.isfinite(bounds).all() or np.ptp(bounds) == 0:
        raise Wrong("not a formula", "The bound must be finite, and must depend on the arguments.")
    if not key:
        raise Pending(PENDING_MESSAGE)
    if any(bound > key(*case) + 1e-4 for bound, case in zip(bounds, cases)):
        message = "Some feasible rates have a loss below your bound. Allow for all n logarithms."
        raise Wrong("bound too high", message)
    if bounds[0] < -100:  # a very negative number passes every case without being a valid bound
        raise Undecided("Your bound is too low for the check to confirm. A person will mark it.")


def _read_parameters(value: Any, x: np.ndarray) -> np.ndarray:
    """Return `value` as one finite parameter for each entry of `x`. One number is repeated."""
    values = read_numbers(value, None, "Your result").squeeze()
    values = read_numbers(np.full(x.shape, values) if values.ndim == 0 else values, x.shape)
    if not np.isfinite(values).all():
        raise Wrong("infinite parameter", "Every parameter must be a finite number.")
    return values


def _require_positive(values: np.ndarray, noun: str, arguments: dict[str, Any]) -> None:
    if values.min() <= 0:
        raise Wrong("outside the range", f"Your {noun} must all be positive.", inputs=arguments)


def _require_lipschitz(
    values: np.ndarray, x: np.ndarray, B: float, noun: str, arguments: dict[str, Any]
) -> None:
    tolerance = 1e-7 + 1e-12 * np.abs(values).max()
    if (np.abs(np.diff(values)) > B * np.diff(x) + tolerance).any():
        message = f"Your {noun} are not feasible. They violate their Lipschitz bound."
        raise Wrong("not feasible", message, inputs=arguments)


def _evaluate_family(
    function: Any, case: Sequence[Any], s: float
) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Return the means and the positive scales that `function` builds, and its arguments."""
    x, y = np.array(case[:2], float)
    arguments = {"x": x, "y": y, "B1": case[2], "B2": case[3], "s": s}
    result = call(function, *arguments.values(), ban=())
    if not isinstance(result, (tuple, list, np.ndarray)) or len(result) != 2:
        raise Undecided("Return the pair `(means, scales)`. Otherwise a person will mark it.")
    means, scales = (_read_parameters(values, x) for values in result)
    _require_positive(scales, "scales", arguments)
    return means, scales, arguments


def _check_family(function: Any) -> None:
    for case in MEAN_SCALE_CASES:
        for s in SMALL_SCALES:
            means, scales, arguments = _evaluate_family(function, case, s)
            _require_lipschitz(means, arguments["x"], arguments["B1"], "means", arguments)
            _require_lipschitz(scales, arguments["x"], arguments["B2"], "scales", arguments)
            is_small = scales <= 1.01 * s
            if not is_small.any():
                raise Wrong("no small scale", "No scale is as small as `s`.", inputs=arguments)
            if np.abs(arguments["y"] - means)[is_small].min() > 100 * s:
                message = "Where your scale tends to 0, the residual must also tend to 0."
                raise Wrong("residual at the small scale", message, inputs=arguments)


def _check_divergence(function: Any) -> None:
    for case in MEAN_SCALE_CASES:
        losses = []
        for s in SMALL_SCALES[-2:]:
            means, scales, arguments = _evaluate_family(function, case, s)
            losses.append(-stats.norm.logpdf(arguments["y"], means, scales).sum())
        if scales.max() < 1e-9:
            message = "All your scales tend to 0. What happens to a term whose residual is not 0?"
            raise Wrong("every scale vanishes", message, inputs=arguments)
        if not losses[1] < losses[0] - 1:
            message = "The loss does not tend to minus infinity as `s` tends to 0."
            raise Wrong("loss does not diverge", message, inputs=arguments)
