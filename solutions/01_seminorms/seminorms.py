"""Checks for 01_seminorms: total variations and Lipschitz constants derived on paper.

This module neither stores nor estimates the true values. The hidden tests pass them as `keys`, in
the order of PLAIN or DAMPED. Without `keys`, a check refutes only a value that is far below what
one coarse partition gives. It reports any other value as pending, so that an unconfirmed answer
never appears to pass.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lipkit import signals
from lipkit.checks import Pending, Wrong, require_answered, run
from lipkit.plots import BLUE, RED
from lipkit.signals import Signal

# The functions of the exercises, keyed as in students' answers. The notebook plots both tables.
PLAIN: dict[str, Signal] = {
    "x": signals.line,
    "x^2": np.square,
    "e^x": np.exp,
    "sin(pi x)": signals.sine,
    "jump at 1": np.floor,
    "sin(1/x)": lambda x: signals.damped(x) / np.where(x == 0, 1.0, x),
}
DAMPED: dict[str, Signal] = {
    "x sin(1/x)": signals.damped,
    "x^2 sin(1/x)": lambda x: x * signals.damped(x),
    "x^(3/2) sin(1/x)": signals.more_damped,
}
VALUE_TOLERANCE = 0.01 + 1e-6  # the keys have six decimals
BOUND_TOLERANCE = 5e-5
# The partition omits both ends of [0, 1], and a value must be below REFUTATION_FRACTION of what it
# gives. A search for the smallest value that is not refuted therefore never finds a true value.
COARSE_PARTITION = np.arange(1, 10) / 10
REFUTATION_FRACTION = 0.9
# Accepted in addition to the spellings that float() parses.
INFINITY_SPELLINGS = {"∞", "oo", "infty", "infinite", "np.inf", "numpy.inf", "math.inf"}

AnswerKeys = Sequence[float] | None
Refuter = Callable[[Signal, float], None]  # raises `Wrong` if the value is much too small


def variations(answers: Any, keys: AnswerKeys = None) -> None:
    """Check Exercise 1.1: `answers` maps each name in PLAIN to its total variation."""
    _check_table("Exercise 1.1", answers, keys, _refute_by_partition, exact=True)


def variation_bounds(answers: Any, keys: AnswerKeys = None) -> None:
    """Check Exercise 1.2(a): `answers` bounds the total variation of each function in DAMPED."""
    _check_table("Exercise 1.2(a)", answers, keys, _refute_by_partition, exact=False)


def lipschitz_constants(answers: Any, keys: AnswerKeys = None) -> None:
    """Check Exercise 1.3(a): `answers` maps each name in PLAIN to its Lipschitz constant."""
    _check_table("Exercise 1.3(a)", answers, keys, _refute_by_secant, exact=True)


def lipschitz_bounds(answers: Any, keys: AnswerKeys = None) -> None:
    """Check Exercise 1.3(b): `answers` bounds the Lipschitz constant of each function in DAMPED."""
    _check_table("Exercise 1.3(b)", answers, keys, _refute_by_secant, exact=False)


def _check_table(
    title: str, answers: Any, keys: AnswerKeys, refute_value: Refuter, *, exact: bool
) -> None:
    """Run one part per function. Entries are exact values if `exact`, otherwise upper bounds."""
    functions = PLAIN if exact else DAMPED
    tolerance = VALUE_TOLERANCE if exact else BOUND_TOLERANCE

    def check_entry(index: int, name: str) -> None:
        value = _parse_entry(answers, name)
        refute_value(functions[name], value)
        if keys is None:
            raise Pending(f"You answered {value:g}. This check cannot tell whether that is right.")
        _compare_with_key(value, keys[index], tolerance, exact)

    run(title, {name: partial(check_entry, index, name) for index, name in enumerate(functions)})


def _compare_with_key(value: float, expected: float, tolerance: float, exact: bool) -> None:
    """Raise `Wrong` unless `value` equals `expected` or, if not `exact`, is a valid upper bound."""
    if value < expected - tolerance:
        if _is_truncated(value, expected):
            raise Wrong(
                "rounded",
                "Your value is the true value with too few digits. Keep more of them, and always "
                "round a bound upwards.",
            )
        raise Wrong(
            "too small",
            "The true value is larger. A partition or a secant gives only a lower bound, so derive "
            "the value from the function's formula.",
        )
    if np.isinf(value) and np.isfinite(expected):
        raise Wrong(
            "needless infinity",
            "Infinity is correct only if no finite number is an upper bound. This function has a "
            "finite one. Use the definition.",
        )
    if exact and value > expected + tolerance:
        message = "The true value is smaller. This exercise asks for the value, not a bound."
        raise Wrong("too large", message)


def _parse_entry(answers: Any, name: str) -> float:
    """Return `answers[name]` as a non-negative float, which may be infinite."""
    require_answered(answers)
    if not isinstance(answers, Mapping) or name not in answers:
        raise Wrong("missing entry", f'The dictionary needs an entry for "{name}".')
    entry = answers[name]
    require_answered(entry)
    if isinstance(entry, str) and entry.strip(" $+\\").lower() in INFINITY_SPELLINGS:
        return np.inf
    try:
        value = float(np.asarray(entry).item())
    except (TypeError, ValueError):
        value = np.nan
    if np.isnan(value):
        message = "Give one number, or an expression without quotes such as `np.sqrt(2) + 1`."
        raise Wrong("not a number", f"{message} Infinity is `np.inf`.")
    if value < 0:
        raise Wrong("negative", "The definition takes absolute values, so it is never negative.")
    return value


def _is_truncated(value: float, expected: float) -> bool:
    """Return whether `value` is `expected` truncated to between one and four decimals.

    Multiples of 0.5 are excluded, because they may be guesses.
    """
    return value % 0.5 > 0 and any(
        np.isclose(value, np.floor(expected * 10**decimals) / 10**decimals, rtol=0, atol=1e-12)
        for decimals in range(1, 5)
    )


def _refute_by_partition(signal: Signal, value: float) -> None:
    """Raise `Wrong` if `value` is far below the sum of the changes along COARSE_PARTITION."""
    if value >= REFUTATION_FRACTION * np.abs(np.diff(signal(COARSE_PARTITION))).sum():
        return
    evidence = f"The partition 0.1, 0.2, ..., 0.9 already gives more than {value:g}."
    draw = partial(_plot_refutation, signal, COARSE_PARTITION, "partition")
    if _is_net_change(signal, value):
        advice = "Your value equals the net change from 0 to 1, but the sum uses absolute changes."
        raise Wrong("net change", f"{evidence} {advice}", draw)
    advice = "The total variation is at least the sum along any partition."
    raise Wrong("beaten by a partition", f"{evidence} {advice}", draw)


def _refute_by_secant(signal: Signal, value: float) -> None:
    """Raise `Wrong` if `value` is far below the slope of a secant along COARSE_PARTITION."""
    changes = np.abs(np.diff(signal(COARSE_PARTITION)))
    is_steeper = value * np.diff(COARSE_PARTITION) < REFUTATION_FRACTION * changes
    if not is_steeper.any():
        return
    endpoints = COARSE_PARTITION[is_steeper.argmax() :][:2]
    evidence = f"The secant from {endpoints[0]:g} to {endpoints[1]:g} is steeper than {value:g}."
    draw = partial(_plot_refutation, signal, endpoints, "secant")
    if _is_net_change(signal, value):
        advice = "Your value equals the slope from 0 to 1, but the supremum is over all secants."
        raise Wrong("average slope", f"{evidence} {advice}", draw)
    advice = "The Lipschitz constant is at least the absolute slope of any secant."
    raise Wrong("beaten by a secant", f"{evidence} {advice}", draw)


def _is_net_change(signal: Signal, value: float) -> bool:
    """Return whether `value` is |signal(1) - signal(0)|. A value of 1 is too common to count."""
    change = np.ptp(signal(np.array([0.0, 1.0])))
    return bool(value != 1 and abs(change - value) <= VALUE_TOLERANCE)


def _plot_refutation(signal: Signal, x: np.ndarray, label: str, ax: Axes) -> None:
    grid = np.linspace(0, 1, 2000)
    ax.plot(grid, signal(grid), color=BLUE, lw=1, label="function")
    ax.plot(x, signal(x), "o-", color=RED, lw=1, markersize=4, label=label)
    ax.set(xlabel="x", ylabel="m(x)")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
