"""Checks for 02_constraints: the Lipschitz fit, with constraints on all pairs or adjacent pairs.

The hidden tests pass the answers to the short questions as `keys`. Without `keys`, their checks
only validate the form of an answer.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from lipkit import checks, fit_lipschitz, fit_monotone
from lipkit.checks import Pending, Solved, Undecided, Wrong, run
from lipkit.checks.cvxpy_analysis import ConstraintPairs
from lipkit.checks.diagnostics import sample_fits, timing_plot
from lipkit.checks.diagnostics.core import KnownError
from lipkit.checks.diagnostics.feasibility import compute_distances, compute_squared_error
from lipkit.checks.diagnostics.regression import RegressionModel, build_parts
from lipkit.checks.short_answers import PENDING_MESSAGE

# Arguments (m_i, m_j, x_i, x_j, B) for one pair of rows.
DISTINCT_PAIRS = [
    (m_j + change, m_j, *inputs, B)
    for m_j, inputs, B in [(0.4, (0.2, 0.7), 3.0), (-2.0, (1.5, -1.0), 0.3), (5.0, (9.0, 8.9), 2.0)]
    for change in (-2.0, -1.4, -0.8, -0.7, -0.22, -0.18, 0.0, 0.18, 0.22, 0.7, 0.8, 1.4, 1.6)
]
TIED_PAIRS = [(1.0 + change, 1.0, 0.5, 0.5, 2.0) for change in (0.0, 0.01, -0.01)]
BOUND_TOLERANCE = 0.15
DIAGNOSIS_ITEMS = {
    "The line and the vee": ("line", "vee"),
    "The sine": ("sine",),
    "The two damped signals": ("damped", "more_damped"),
    "The step": ("step",),
}


class VectorProblemKeys(NamedTuple):
    """The answers to Exercise 2.1."""

    objective: Callable[..., float]  # a function of (m, y)
    max_change: Callable[..., float]  # the largest allowed m_i - m_j, a function of (x_i, x_j, B)
    unordered_counts: Sequence[Callable[[int], float]]  # valid if a constraint covers both signs
    ordered_counts: Sequence[Callable[[int], float]]
    tied_solution: Sequence[float]


def check_vector_problem(
    objective: Any, sides: Any, count: Any, solution: Any, keys: VectorProblemKeys | None = None
) -> None:
    """Check Exercise 2.1: the objective, one pair's constraint, the count and the tied example."""
    parts = {
        "The objective": partial(_check_objective, objective, keys),
        "The constraints and their number": partial(_check_constraints, sides, count, keys),
        "The form of the constraints": partial(_check_constraint_form, sides, keys),
        "Tied rows": partial(_check_tied_rows, sides, solution, keys),
    }
    run("Exercise 2.1", parts)


def all_pairs(function: Any, seed: int = 0) -> None:
    """Check Exercise 2.2: `function(x, y, B)` constrains every pair of inputs."""
    run("Exercise 2.2", build_parts(function, _LipschitzModel(require_all_pairs), seed))


def check_six_fits(question_id: str) -> None:
    """Check Exercise 2.2(b): the cell `question_id` plots each sample with its fit for B = 1."""
    parts = {
        "Six titled plots": partial(sample_fits.check_titles, question_id),
        "Observations and fitted values": partial(sample_fits.check_contents, question_id),
        "The values of the fits": partial(sample_fits.check_values, question_id),
    }
    run("Exercise 2.2(b)", parts)


def check_diagnoses(letters: Any, bounds: Any, keys: Mapping[str, Any] | None = None) -> None:
    """Check Exercise 2.3(a). `keys` maps a signal's name to (letters, bound, feedback)."""

    def check_signals(names: Sequence[str]) -> None:
        for name in names:
            key, expected, reason = keys[name] if keys else (None, None, "")
            actual = checks.read_numbers(checks.read_entry(bounds, name), what=f'"{name}"')
            checks.check_choice(letters, name, "ABCDE", key, reason=f"A letter is wrong. {reason}")
            if expected is not None and not np.isclose(actual, expected, 0, BOUND_TOLERANCE):
                raise Wrong("wrong bound", f"A smallest bound is wrong. {reason}")

    parts = {label: partial(check_signals, names) for label, names in DIAGNOSIS_ITEMS.items()}
    run("Exercise 2.3(a)", parts)


def check_better_fits(question_id: str) -> None:
    """Check Exercise 2.3(b): the cell `question_id` plots and labels fits that improve on B = 1."""

    def check_fit(name: str) -> None:
        sample_fits.find_better_fits(checks.read_drawing(question_id), name)

    def check_step_and_labels() -> None:
        drawing = checks.read_drawing(question_id)
        fits = {"step": sample_fits.find_better_fits(drawing, "step")}
        for name in ("sine", "damped"):
            with contextlib.suppress(Wrong):  # another part reports this error
                fits[name] = sample_fits.find_better_fits(drawing, name)
        for name in fits:
            sample_fits.require_fit_labels(drawing, name, fits[name])

    parts: dict[str, Callable[[], None]] = {
        "The new fit to the sine": partial(check_fit, "sine"),
        "The new fit to the damped signal": partial(check_fit, "damped"),
        "The new fit to the step, and the labels": check_step_and_labels,
    }
    run("Exercise 2.3(b)", parts)


def adjacent_pairs(function: Any, seed: int = 0) -> None:
    """Check Exercise 2.4: `function(x, y, B)` constrains only adjacent inputs."""
    run("Exercise 2.4", build_parts(function, _LipschitzModel(require_adjacent_pairs), seed))


def check_comparison(question_id: str, values_agree: Any) -> None:
    """Check Exercise 2.4(c): the cell `question_id` compares both fits, and plots their times."""

    def read_drawing() -> checks.Drawing:
        try:
            return checks.read_drawing(question_id, log_inputs=timing_plot.SIZES[:3])
        except Undecided:
            checks.call(values_agree, np.zeros(3), np.zeros(3), ban=())  # a stub is not attempted
            raise

    parts = {
        "The comparison of the fitted values": lambda: _check_agreement(
            read_drawing().text, values_agree
        ),
        "The timings": lambda: timing_plot.check_sizes(read_drawing()),
        "The plot": lambda: timing_plot.check_plot(read_drawing()),
    }
    run("Exercise 2.4(c)", parts)


def check_prediction(
    exponents: Any, predict: Any, keys: Mapping[str, tuple[float, float]] | None = None
) -> None:
    """Check Exercise 2.4(d). `keys` maps a function's name to the range of its exponent."""

    def check_exponents() -> None:
        names = "all_pairs", "adjacent_pairs"
        actual = [(n, float(checks.read_numbers(checks.read_entry(exponents, n)))) for n in names]
        sizes, seconds = np.array([160, 160, 80, 640]), np.array([0.3, 5.0, 0.3, 5.0])
        predicted = checks.evaluate_formula(predict, zip(sizes.tolist(), seconds))
        if keys is None:
            raise Pending(PENDING_MESSAGE)
        implied = np.log(predicted / seconds) / np.log(1600 / sizes)
        if not np.ptp(implied) <= 0.1:
            message = "The prediction must multiply `seconds` by a power of the ratio of the sizes."
            raise Wrong("wrong prediction", message)
        actual.append(("all_pairs", round(implied[0], 6)))
        invalid = [value for name, value in actual if not keys[name][0] <= value <= keys[name][1]]
        if any(np.isinf(value) or value % 0.5 == 0 for value in invalid):
            message = "An exponent, or the one in your prediction, is wrong. Count the constraints."
            raise Wrong("wrong exponent", message)
        if invalid:  # it may be a slope that was measured on a busy machine
            raise Undecided("An exponent is unusual, so a person will compare it with your plot.")

    run("Exercise 2.4(d)", {"The growth rates and the prediction": check_exponents})


def _check_objective(objective: Any, keys: VectorProblemKeys | None) -> None:
    """Accept a positive multiple of `keys.objective`, or of its square root."""
    cases = [tuple(arrays) for arrays in np.random.default_rng(0).normal(size=(5, 2, 6))]
    actual = checks.evaluate_formula(objective, cases)
    if keys is None:
        raise Pending(PENDING_MESSAGE)
    expected = np.array([keys.objective(*case) for case in cases])
    if not any(
        r[0] > 0 and np.allclose(r, r[0]) for r in (actual / expected, actual / expected**0.5)
    ):
        raise Wrong("wrong objective", "Your objective does not have the same minimiser.")


def _compute_excess(sides: Any, cases: Sequence[tuple[float, ...]]) -> np.ndarray:
    """Return the left side minus the right side for each of `cases`. Division by 0 may give NaN."""
    excess = []
    for case in cases:
        try:
            result = checks.call(sides, *map(np.float64, case), ban=())
        except Wrong as error:  # such as a missing `return`, or other parameters
            raise Undecided(error.message) from None
        try:
            left, right = checks.read_numbers(result, (2,), "The result of `compute_sides`")
        except Wrong:  # a side is NaN
            left = right = np.nan
        excess.append(left - right)
    return np.array(excess)


def _check_constraints(sides: Any, count: Any, keys: VectorProblemKeys | None) -> None:
    is_satisfied = _compute_excess(sides, DISTINCT_PAIRS) <= 1e-9
    exchanged_pairs = [(m_j, m_i, x_j, x_i, B) for m_i, m_j, x_i, x_j, B in DISTINCT_PAIRS]
    both_satisfied = is_satisfied & (_compute_excess(sides, exchanged_pairs) <= 1e-9)
    sizes = (2, 5, 12)
    counts = checks.evaluate_formula(count, [(n,) for n in sizes]).tolist()
    if keys is None:
        raise Pending(PENDING_MESSAGE)
    expected = [abs(m_i - m_j) <= keys.max_change(*rest) for m_i, m_j, *rest in DISTINCT_PAIRS]
    if not np.array_equal(both_satisfied, expected):
        message = "Your constraint does not allow the same values as the original problem."
        raise Wrong("wrong constraint", f"{message} Try both orders of the inputs and the values.")
    if counts in [list(map(formula, sizes)) for formula in keys.ordered_counts]:
        return
    if counts not in [list(map(formula, sizes)) for formula in keys.unordered_counts]:
        raise Wrong("wrong count", "Your count is not the number of pairs of rows.")
    if not np.array_equal(is_satisfied, expected):
        message = "With one constraint for each pair, it must bound both increases and decreases."
        raise Wrong("one-sided constraint", message)


def _check_constraint_form(sides: Any, keys: VectorProblemKeys | None) -> None:
    """Require that the constraint depends on the inputs and B only through `keys.max_change`."""
    settings = list(itertools.product((0.25, 0.5, 1.0), (0.0,), (1.0, 2.0, 4.0)))
    excess = _compute_excess(sides, [(3.0, 0.0, *setting) for setting in settings])
    if keys is None:
        raise Pending(PENDING_MESSAGE)
    max_changes = np.array([keys.max_change(*setting) for setting in settings])
    if not np.array_equal(np.isclose(excess[:, None], excess), max_changes[:, None] == max_changes):
        message = "Your constraint divides, or does not combine the bound with the distance."
        raise Wrong("wrong form", message)


def _check_tied_rows(sides: Any, solution: Any, keys: VectorProblemKeys | None) -> None:
    values = checks.read_numbers(solution, (3,), "`tied_solution`")
    if keys is None:
        raise Pending(PENDING_MESSAGE)
    if not checks.close(values, keys.tied_solution, 0.01):
        message = "Your vector is not the solution. Apply your constraint to the tied pair too."
        raise Wrong("wrong tied solution", message)
    # Another part reports a division by zero, and a constraint that bounds only one sign.
    with contextlib.suppress(ZeroDivisionError):
        equal, *unequal = _compute_excess(sides, TIED_PAIRS)
        if equal > 1e-9 or np.max(unequal) <= 0:
            raise Wrong("ties split", "Your constraint does not make tied rows share a value.")


def _check_agreement(printed_text: str, values_agree: Any) -> None:
    values = np.linspace(0, 1, 20)
    last_entry = np.eye(20)[-1]
    cases = [(0.0, True), (5e-4, True), (2e-3 * last_entry, False), (-2e-3 * last_entry, False)]
    for difference, expected in cases:
        actual = checks.call(values_agree, values, values + difference, ban=())
        if not isinstance(actual, bool | np.bool_):
            raise Undecided("`values_agree` should return True or False.")
        if actual != expected:
            raise Wrong(
                "wrong comparison",
                f"`values_agree` returns {actual} for two arrays whose largest absolute difference "
                f"is {np.abs(difference).max():g}.",
            )
    if not printed_text.strip():
        raise Wrong("no verdict", "Print the result of `values_agree` for the two fits.")
    if checks.contains_words(printed_text, "false", "disagree", "not agree", "mismatch"):
        raise Undecided("Your two fits do not agree. Correct them, or a person will mark this.")
    if not checks.contains_words(printed_text, "true", "agree", "yes", "ok", "match", "pass"):
        raise Undecided("Print the result of `values_agree`, or a person will mark this.")


def require_all_pairs(x: np.ndarray, pairs: ConstraintPairs) -> None:
    """Raise `Wrong` if `pairs` shows that no constraint compares two distinct rows of `x`."""
    rows = x.reshape(len(x), -1)
    is_tied = (rows[:, None] == rows).all(axis=2)
    # A constraint on one row also covers the rows that are tied to it.
    is_covered = is_tied | is_tied @ pairs.possible @ is_tied
    if not is_covered.all():
        i, j = np.argwhere(~is_covered)[0]
        raise Wrong(
            "not all pairs",
            f"Your values are right, but no constraint compares rows {i} and {j}. This exercise "
            "asks for a constraint on every pair of inputs.",
        )


def require_adjacent_pairs(x: np.ndarray, pairs: ConstraintPairs) -> None:
    """Raise `Wrong` if `pairs` compares two entries of `x` that have another between them."""
    ranks = np.unique(x, return_inverse=True)[1]
    is_nonadjacent = pairs.certain & (np.abs(ranks[:, None] - ranks) > 1)
    if is_nonadjacent.any():
        i, j = np.argwhere(is_nonadjacent)[0]
        raise Wrong(
            "not adjacent pairs",
            f"Your values are right, but a constraint compares rows {i} and {j}, which have "
            "another input between them. Compare each input only with the next larger one.",
        )


class _LipschitzModel(RegressionModel):
    ban = ("fit_lipschitz",)
    needs_pairs = True

    def __init__(self, require_pairs: Callable[[np.ndarray, ConstraintPairs], None]) -> None:
        self._require_pairs = require_pairs

    def compute_fit(self, x: np.ndarray, y: np.ndarray, *bound: float) -> np.ndarray:
        (B,) = bound
        return fit_lipschitz(x, y, B).fitted

    def compute_typical_bound(self, x: np.ndarray, y: np.ndarray) -> float:
        """Return the slope of a line that rises by twice the range of `y` over the range of `x`."""
        return float(2 * np.ptp(y) / np.ptp(x))

    def find_violation(self, x: np.ndarray, fitted: np.ndarray, *bound: float) -> tuple[float, str]:
        (B,) = bound
        allowed = B * compute_distances(x)
        excess = np.subtract.outer(fitted, fitted) - allowed
        i, j = sorted(divmod(int(excess.argmax()), len(x)))
        return excess.max(), (
            f"Rows {i} and {j} differ by {abs(fitted[i] - fitted[j]):.4g}, where "
            f"{allowed[i, j]:.4g} is allowed. No secant's absolute slope may exceed `B`."
        )

    def iter_known_errors(
        self, x: np.ndarray, y: np.ndarray, *bound: float
    ) -> Iterator[KnownError]:
        (B,) = bound
        ranks = np.unique(x, return_inverse=True)[1]
        gaps = (1, 1 / len(x), 1 / (len(x) - 1), np.ptp(x) / ranks.max())
        evenly_spaced_fits = [self.compute_fit(ranks * gap, y, B) for gap in gaps]
        for values in [*evenly_spaced_fits, _fit_bounded_range(y, B)]:
            yield KnownError(
                values,
                "gaps ignored",
                "Your bound on a change does not depend on the distance between the two inputs. "
                "`B` bounds a slope, and these inputs are unevenly spaced.",
            )
        # If only increases of m are bounded, B x - m is nondecreasing. Decreases are symmetric.
        for sign in (1, -1):
            yield KnownError(
                sign * (B * x - fit_monotone(x, B * x - sign * y).fitted),
                "one-sided constraint",
                "You bound the slope in one direction only. `B` bounds increases and decreases.",
            )

    def require_formulation(self, x: np.ndarray, solution: Solved) -> None:
        if solution.pairs is not None:  # an answer passes if its pairs cannot be determined
            self._require_pairs(x, solution.pairs)


def _fit_bounded_range(y: np.ndarray, max_range: float) -> np.ndarray:
    """Return the least-squares fit to `y` among the vectors whose range is at most `max_range`."""

    def clip_responses(minimum: float) -> np.ndarray:
        return np.clip(y, minimum, minimum + max_range)

    optimum = minimize_scalar(
        lambda minimum: compute_squared_error(y, clip_responses(minimum)), bounds=(y.min(), y.max())
    )
    return clip_responses(optimum.x)
