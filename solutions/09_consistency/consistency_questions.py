"""Rubric tests for the ordered proofs, formulas and examples of 09_consistency.

Each check takes `keys`, which maps the name of an answer to what decides it. Only a hidden test
passes `keys`. Without it, a check validates the form of each answer and leaves its part pending.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from lipkit.checks import (
    NotAttempted,
    Pending,
    StudentError,
    Undecided,
    Wrong,
    build_proof_parts,
    check_choice,
    check_formula,
    evaluate_formula,
    read_entry,
    read_numbers,
    run,
)
from lipkit.checks.short_answers import PENDING_MESSAGE

Keys = Mapping[str, Any] | None
Part = Callable[[], None]

EXAMPLE_ENTRIES = ("y", "f", "alpha", "D", "limit of the left side", "limit of the right side")
POWER_ENTRIES = ("p", "q", "r")
ENTROPY_CASES = list(product((0.7, 3.0), (1, 2, 5, 8), (0.03, 0.4)))  # C, d and the radius


def _get_key(keys: Keys, name: str) -> Any:
    return keys[name] if keys else {}


def _build_proof_parts(proof: Any, labels: str, key: Any, *item_names: str) -> dict[str, Part]:
    """Return a part for each of `item_names`. `key`, unless empty, is `(items, dependencies)`."""
    if not key:
        return build_proof_parts(proof, labels, item_names)
    items, dependencies = key
    return build_proof_parts(proof, labels, dict(zip(item_names, items, strict=True)), dependencies)


def _read_named_numbers(answers: Any, names: tuple[str, ...]) -> list[float]:
    return [
        float(read_numbers(read_entry(answers, name), what=f'The entry "{name}"')) for name in names
    ]


def check_covers(
    column_proof: Any,
    bound_cell_error: Any,
    count_cell_functions: Any,
    loss_proof: Any,
    keys: Keys = None,
) -> None:
    """Check Exercise 9.3: two ordered proofs, and the radius and the size of a cover by cells."""
    get_key = partial(_get_key, keys)

    def check_distance() -> None:
        cases = product((0.5, 3.0), (4, 7), (0.05, 0.25), (1, 2, 5))
        check_formula(bound_cell_error, cases, **get_key("bound_cell_error"))

    def check_count() -> None:
        shapes = [(1, 1), (4, 1), (2, 2), (3, 2), (2, 3)]
        cases = [(eps, k, m, d) for eps in (0.125, 0.0625) for k in (1, 2, 3) for m, d in shapes]
        check_formula(count_cell_functions, cases, **get_key("count_cell_functions"))

    column_item, loss_item = "(a) The distance across a column", "(c) Proposition 3 from Theorem 3"
    parts = {
        **_build_proof_parts(column_proof, "ABCDEFGH", get_key("column_proof"), column_item),
        "(b) The distance between f and g": check_distance,
        "(b) The number of functions g": check_count,
        **_build_proof_parts(loss_proof, "ABCDEFGH", get_key("loss_proof"), loss_item),
    }
    run("Exercise 9.3", parts)


def check_tail_bound(
    risk_proof: Any, event_proof: Any, tail_example: Any, choose_alpha: Any, keys: Keys = None
) -> None:
    """Check Exercise 9.4. `keys["tail_example"]` is called with the values of `EXAMPLE_ENTRIES`."""
    get_key = partial(_get_key, keys)
    risk_item, fit_item = "(a) The difference of the risks", "(b) The first step, about the fit"
    event_item = "(b) Applying Proposition 2, with its constants"
    event_parts = _build_proof_parts(
        event_proof, "ABCDEFGHI", get_key("event_proof"), fit_item, event_item
    )

    def check_event() -> None:
        event_parts[event_item]()
        check_formula(choose_alpha, [(0.05,), (0.3,), (0.6,), (0.9,)], **get_key("choose_alpha"))

    def check_example() -> None:
        y, f, alpha, *results = _read_named_numbers(tail_example, EXAMPLE_ENTRIES)
        if not (0 <= y <= 1 and 0 <= f <= 1 and 0 < alpha < 1):
            raise Wrong(
                "outside the assumptions",
                "Proposition 2 assumes that `y` and `f` are from 0 to 1, and that `alpha` is "
                "strictly between 0 and 1.",
            )
        if not keys:
            raise Pending(PENDING_MESSAGE)
        keys["tail_example"](y, f, alpha, *results)

    parts = {
        **_build_proof_parts(risk_proof, "ABCDEFGH", get_key("risk_proof"), risk_item),
        fit_item: event_parts[fit_item],
        event_item: check_event,
        "(c) The example": check_example,
    }
    run("Exercise 9.4", parts)


def check_oracle_inequality(
    comparison_proof: Any,
    oracle_choices: Any,
    noise_proof: Any,
    bound_approximation_error: Any,
    bound_squared_error: Any,
    choose_epsilon: Any,
    keys: Keys = None,
) -> None:
    """Check Exercise 9.7(a): two ordered proofs, a choice of vectors and three formulas."""
    get_key = partial(_get_key, keys)
    first_item = "Step 1: the first inequality"
    second_item = "Step 2: the vectors v and the second inequality"
    noise_parts = _build_proof_parts(noise_proof, "ABCDEFGH", get_key("noise_proof"), second_item)

    def check_second_inequality() -> None:
        check_choice(oracle_choices, "vectors", "ABCDE", **get_key("oracle_choices"))
        noise_parts[second_item]()

    def check_expectation() -> None:
        cases = product((1, 7, 400), (0.05, 0.6))
        check_formula(bound_approximation_error, cases, **get_key("bound_approximation_error"))
        length_cases = product((0.2, 1.0, 3.0), (0.1, 0.7, 5.0))
        check_formula(bound_squared_error, length_cases, **get_key("bound_squared_error"))

    def check_epsilon() -> None:
        for d in (1, 2, 5):
            cases = [(n, d, C) for n in (10**5, 10**7, 10**9) for C in (0.5, 6.0)]
            check_formula(choose_epsilon, cases, ignore_factor=True, **get_key("choose_epsilon"))

    parts = {
        **_build_proof_parts(comparison_proof, "ABCDEFG", get_key("comparison_proof"), first_item),
        second_item: check_second_inequality,
        "Step 3: the oracle inequality": check_expectation,
        "Step 4: the choice of epsilon": check_epsilon,
    }
    run("Exercise 9.7(a)", parts)


def _measure_entropy_powers(bound_entropy: Any) -> list[tuple[float, float]]:
    """Return the powers of `d` and `1 / eps` in `bound_entropy(C, d, eps)`, or [] if it fails."""
    with suppress(NotAttempted, StudentError, Undecided, Wrong):
        cases = [(1.0, 8, 0.01), (1.0, 16, 0.01), (1.0, 8, 0.005)]
        reference, larger_d, smaller_eps = np.log2(evaluate_formula(bound_entropy, cases))
        return [(larger_d - reference, smaller_eps - reference)]
    return []


def check_varying_coefficients(
    count_vector_cover: Any,
    bound_vector_entropy: Any,
    choose_delta: Any,
    bound_prediction_entropy: Any,
    mse_powers: Any,
    keys: Keys = None,
) -> None:
    """Check Exercise 9.8: the entropy of a model with varying coefficients, and its rate.

    `keys["mse_powers"]` is called with the values of `POWER_ENTRIES`, and with the powers in the
    student's own entropy, so that an error in part (b) does not also lose part (c).
    """
    get_key = partial(_get_key, keys)

    def check_vector_cover() -> None:
        cases = product((3, 10), (1, 2, 5, 8))
        check_formula(count_vector_cover, cases, **get_key("count_vector_cover"))
        check_formula(bound_vector_entropy, ENTROPY_CASES, **get_key("bound_vector_entropy"))

    def check_prediction_cover() -> None:
        check_formula(choose_delta, product((1, 2, 5, 8), (0.03, 0.4)), **get_key("choose_delta"))
        key = get_key("bound_prediction_entropy")
        check_formula(bound_prediction_entropy, ENTROPY_CASES, **key)

    def check_powers() -> None:
        powers = _read_named_numbers(mse_powers, POWER_ENTRIES)
        if min(powers[1:]) < 0:
            raise Undecided(
                "The formulas in the exercise already have a minus sign before q and r, so both "
                "should be positive. If you leave them as they are, a person will mark them."
            )
        if not keys:
            raise Pending(PENDING_MESSAGE)
        keys["mse_powers"](powers, _measure_entropy_powers(bound_prediction_entropy))

    parts = {
        "(a) The entropy of the vector of coefficients": check_vector_cover,
        "(b) The cover of the predictions": check_prediction_cover,
        "(c) The order of the error, and the comparison": check_powers,
    }
    run("Exercise 9.8", parts)
