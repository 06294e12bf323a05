"""Rubric tests for the short answers of 05_dimensions.

Each function decides the rubric items of one question. Only a hidden test passes `keys`. It maps
the name of an answer to the keyword arguments with which the framework checks that answer.
"""

from collections.abc import Callable, Mapping
from itertools import permutations, product
from typing import Any

import numpy as np

from lipkit.checks import (
    Undecided,
    Wrong,
    build_proof_parts,
    call,
    check_formula,
    evaluate_formula,
    read_entry,
    read_numbers,
    run,
)
from lipkit.checks.diagnostics.feasibility import compute_distances

Keys = Mapping[str, Mapping[str, Any]]
NO_KEYS: Keys = {}
ROUNDING_TOLERANCE = 1e-9
UNIT_GRID = np.linspace(0, 1, 101)


def _build_keyed_proof_parts(
    proof: Any, labels: str, item_labels: list[str], key: Mapping[str, Any] | None
) -> dict[str, Callable[[], None]]:
    """Return the parts of an ordered proof. If `key` is None, they only validate its form."""
    return build_proof_parts(proof, labels, **(key or {"items": item_labels}))


def _call_for_numbers(function: Any, shape: tuple[int, ...], *args: Any) -> np.ndarray:
    """Return `function(*args)` as an array of `shape`. A result in another form is `Undecided`."""
    try:
        result = call(function, *args, ban=())
    except Wrong as error:  # such as a missing `return`
        raise Undecided(error.message) from None
    values = read_numbers(result, shape, "The result of your function")
    if not np.isfinite(values).all():
        raise Wrong("infinite value", "The result of your function must be finite.")
    return values


def _compute_grid_slope(values: np.ndarray) -> float:
    """Return the largest absolute slope between consecutive `values` on UNIT_GRID."""
    return float(np.abs(np.diff(values) / np.diff(UNIT_GRID)).max())


def check_pairs(proof: Any, compute_distance: Any, build_values: Any, keys: Keys = NO_KEYS) -> None:
    """Check Exercise 5.1: a proof, the distance between corners, and values at the corners."""

    def check_distance() -> None:
        check_formula(compute_distance, [(1,), (2,), (3,), (9,)], **keys.get("distance", {}))

    def check_values() -> None:
        for n, B in (4, 1.0), (2, 3.0), (4, 0.01), (8, 250.0):
            for i, j in permutations(range(n), 2):
                _require_single_violation(build_values, n, i, j, B)

    proof_label = "(a) The implied constraint, and the case d = 1"
    parts = _build_keyed_proof_parts(proof, "ABCDEFGHI", [proof_label], keys.get("proof"))
    parts["(b) The distances between corners"] = check_distance
    parts["(b) The values for a given pair, and their verification"] = check_values
    run("Exercise 5.1", parts)


def _require_single_violation(build_values: Any, n: int, i: int, j: int, B: float) -> None:
    """Raise `Wrong` unless the values at the `n` corners violate only the constraint on (i, j)."""
    inputs = {"n": n, "i": i, "j": j, "B": B}
    values = _call_for_numbers(build_values, (n,), n, i, j, B)
    corners = np.array(list(product((0, 1), repeat=n.bit_length() - 1)))
    is_violated = compute_distances(values) > B * compute_distances(corners) * (1 + 1e-12)
    if not is_violated[i, j]:
        message = "Your values satisfy the constraint on the given pair, but must violate it."
        raise Wrong("given pair not violated", message, inputs=inputs)
    if is_violated.sum() > 2:  # each pair has two entries
        message = "Your values also violate the constraint on a pair other than the given one."
        raise Wrong("other pair violated", message, inputs=inputs)


def check_exact_properties(
    proof_mean: Any,
    compute_fit: Any,
    compute_bias: Any,
    proof_noiseless: Any,
    example: Any,
    keys: Keys = NO_KEYS,
) -> None:
    """Check Exercise 5.5: Theorem 1, the fit for B = 0, and the fit to noiseless data."""
    vectors = [np.array([0.5, 7.0, -2.0, 1.25, 3.0]), np.array([4.0, -1.5, -9.0])]
    cases = [(vector, i) for vector in vectors for i in range(3)]
    noiseless_label = "(c) The proof and the example that fails"

    def check_zero_bound() -> None:
        check_formula(compute_fit, cases, **keys.get("fit", {}))
        check_formula(compute_bias, cases, **keys.get("bias", {}))

    def check_noiseless() -> None:
        _require_inexact_fit(example)
        key = keys.get("proof_noiseless")
        proof_parts = _build_keyed_proof_parts(proof_noiseless, "PQRSTU", [noiseless_label], key)
        proof_parts[noiseless_label]()

    mean_labels = ["(a) The sum of the fitted values", "(a) The deduction of Theorem 1"]
    parts = _build_keyed_proof_parts(proof_mean, "ABCDEFGHIJ", mean_labels, keys.get("proof_mean"))
    parts["(b) The fit when B = 0, and its bias"] = check_zero_bound
    parts[noiseless_label] = check_noiseless
    run("Exercise 5.5", parts)


def _require_inexact_fit(example: Any) -> None:
    """Raise `Wrong` unless `example` has two noiseless observations that its B cannot fit."""
    x, y, B = (
        read_numbers(read_entry(example, name), shape, f'The entry "{name}"')
        for name, shape in (("x", (2,)), ("y", (2,)), ("B", ()))
    )
    if B <= 0 or not np.isfinite([*x, *y, B]).all():
        raise Wrong("invalid example", "Your example needs finite numbers, and a positive B.")
    if x[0] == x[1]:
        message = "Without noise, equal inputs have equal responses. Use two different inputs."
        raise Wrong("invalid example", message)
    if np.ptp(y) <= B * np.ptp(x) * (1 + ROUNDING_TOLERANCE):
        raise Wrong("no counterexample", "In your example, the fitted values equal the responses.")


def check_lemma(
    example: Any,
    evaluate_g: Any,
    compute_bound: Any,
    evaluate_pair: Any,
    keys: Keys = NO_KEYS,
) -> None:
    """Check parts (b) and (c) of Exercise 5.8. A marker decides the items of part (a)."""

    def check_difference() -> None:
        pairs = np.array([_call_for_numbers(evaluate_pair, (2,), x) for x in UNIT_GRID])
        if max(map(_compute_grid_slope, pairs.T)) > 1 + ROUNDING_TOLERANCE:
            raise Wrong("not Lipschitz", "One of your two functions is not 1-Lipschitz.")
        cases = [(1.0, 1.0), (3.0, 3.0), (2.5, 0.4), (0.3, 7.0)]
        check_formula(compute_bound, cases, **keys.get("bound", {}))
        slope = _compute_grid_slope(pairs[:, 0] - pairs[:, 1])
        check_formula(slope, [()], **keys.get("slope", {}))

    parts = {
        "(b) The counterexample": lambda: _require_lemma_counterexample(example, evaluate_g),
        "(c) The smallest valid L, with both arguments": check_difference,
    }
    run("Exercise 5.8", parts)


def _require_lemma_counterexample(example: Any, evaluate_g: Any) -> None:
    """Raise `Wrong` unless g meets the lemma's assumptions, and violates the paper's bound."""
    eps, L = (
        float(read_numbers(read_entry(example, name), what=f'The entry "{name}"'))
        for name in ("eps", "L")
    )
    g = evaluate_formula(evaluate_g, zip(UNIT_GRID))
    if min(eps, L) <= 0 or not np.isfinite([eps, L, *g]).all():
        raise Wrong("invalid example", "Your example needs finite values, and positive eps and L.")
    if _compute_grid_slope(g) > L * (1 + 1e-6) + ROUNDING_TOLERANCE * eps:
        raise Wrong("not Lipschitz", "Your function g is not L-Lipschitz for your L.")
    # The maximum may be between two grid points. The second term limits this allowance.
    allowance = min(L, eps) * UNIT_GRID[1] / 2
    if np.abs(g).max() + allowance < eps:
        raise Wrong("maximum too small", "The largest value of |g| is less than your eps.")
    squared_norm = np.mean(g[1:] ** 2 + g[:-1] ** 2) / 2  # the trapezoidal rule
    if squared_norm >= eps**3 / (8 * L) * (1 - ROUNDING_TOLERANCE):
        raise Wrong("no counterexample", "The paper's inequality holds for your example.")


def check_lower_bound(
    find_point: Any, evaluate_signals: Any, proof: Any, compute_size: Any, keys: Keys = NO_KEYS
) -> None:
    """Check Exercise 5.10: a distant point, two signals, a proof, and the necessary sample size."""
    rng = np.random.default_rng(0)

    def check_point() -> None:
        for m, d in (4, 1), (2, 2), (3, 2), (5, 2), (3, 3):
            for X in _generate_sparse_inputs(m, d, rng):
                _require_distant_point(find_point, X, m)

    def check_signals() -> None:
        for c, m, B in ([0.375], 4, 1.0), ([0.5, 0.3], 5, 2.5), ([0.25, 0.75, 0.25], 2, 0.4):
            _require_separated_signals(evaluate_signals, np.array(c), m, B, rng)

    def check_size() -> None:
        check_formula(compute_size, [(1,), (4,), (10,)], **keys.get("size", {}))

    proof_label = "(b) The error of every estimator"
    parts = {
        "(a) The use of the condition on n": check_point,
        "(a) The two signals, and their properties": check_signals,
        **_build_keyed_proof_parts(proof, "ABCDEFGH", [proof_label], keys.get("proof")),
        "(c) The three sample sizes": check_size,
    }
    run("Exercise 5.10", parts)


def _generate_sparse_inputs(m: int, d: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return arrays of fewer than `m**d` inputs: random, on a lattice, and evenly spread."""
    n = m**d - 1
    spread = (np.array(list(np.ndindex((m,) * d))) + rng.uniform(0.05, 0.95, (n + 1, d))) / m
    lattice = rng.integers(0, m + 1, (n, d)) / m
    lattice[0] = 1
    arrays = [rng.random((1, d)), rng.random((n, d)), lattice]
    return arrays + [rng.permutation(np.delete(spread, row, axis=0)) for row in (0, n // 2, n)]


def _require_distant_point(find_point: Any, X: np.ndarray, m: int) -> None:
    """Raise `Wrong` unless the point is in the unit cube, and 1 / (2m) or more from each row."""
    point = _call_for_numbers(find_point, X.shape[1:], X, m)
    inputs = {"X": X, "m": m}
    if np.abs(point - 0.5).max() > 0.5 + ROUNDING_TOLERANCE:
        raise Wrong("outside the cube", "Your point is outside the unit cube.", inputs=inputs)
    if np.abs(X - point).max(axis=1).min() < 1 / (2 * m) - ROUNDING_TOLERANCE:
        message = "In the max norm, your point is closer than 1 / (2m) to one of the inputs."
        raise Wrong("too close to an input", message, inputs=inputs)


def _require_separated_signals(
    evaluate_signals: Any, c: np.ndarray, m: int, B: float, rng: np.random.Generator
) -> None:
    """Raise `Wrong` unless both signals are B-Lipschitz, differ at `c`, and agree far from it."""
    directions = np.vstack([np.eye(len(c)), -np.ones(len(c)), rng.uniform(-1, 1, (2, len(c)))])
    directions /= np.abs(directions).max(axis=1, keepdims=True)
    offsets = [scale / (2 * m) * directions for scale in (0.02, 0.3, 0.6, 0.95, 1.000001, 1.5)]
    points = np.vstack([c, c + np.vstack(offsets), rng.random((6, len(c)))]).clip(0, 1)
    values = np.array([_call_for_numbers(evaluate_signals, (2,), x, c, m, B) for x in points])
    distances, differences = compute_distances(points), np.abs(values[:, 0] - values[:, 1])
    inputs = {"c": c, "m": m, "B": B}
    if not np.isclose(differences[0], B / m, rtol=1e-3):
        message = "At the point c, your two signals do not differ by B / m."
        raise Wrong("wrong difference", message, inputs=inputs)
    is_unequal = (distances[0] >= 1 / (2 * m)) & (differences > ROUNDING_TOLERANCE)
    if is_unequal.any():
        message = "Your signals differ at a point x that is at least 1 / (2m) from c."
        raise Wrong("signals disagree", message, inputs={"x": points[is_unequal][0], **inputs})
    # The max norm of a difference of two rows of `values` is the larger of the signals' changes.
    if np.any(compute_distances(values) > B * distances + ROUNDING_TOLERANCE):
        message = "One of your signals is not B-Lipschitz in the max norm."
        raise Wrong("not Lipschitz", message, inputs=inputs)
