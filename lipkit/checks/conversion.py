"""Validation of a student's result, and its conversion from any reasonable type to floats."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._typing import FloatArray
from ..notebook.results import Mistake
from .exceptions import AnswerNotRunError, NotAttempted, Wrong
from .placeholders import UNDEFINED_ANSWER


def unanswered(value: object) -> bool:
    """Return whether `value` is a placeholder: None, `...`, or an answer that is not defined."""
    return value is None or value is Ellipsis or value is UNDEFINED_ANSWER


def require_answered(value: object) -> None:
    """Raise `NotAttempted` if `value` is a placeholder."""
    if value is UNDEFINED_ANSWER:
        raise AnswerNotRunError
    if unanswered(value):
        raise NotAttempted


def as_array(value: Any, shape: tuple[int, ...], what: str = "Your result") -> FloatArray:
    """Convert `value` to an array of finite floats that has this `shape`, or raise `Wrong`.

    Lists, pandas objects and extra axes of length 1 are accepted. Messages to the student refer to
    `value` as `what`, which is the subject of a sentence.
    """
    if value is not None:
        require_answered(value)
    items = value if isinstance(value, (list, tuple)) else [value]
    if any(item.__class__.__module__.startswith("cvxpy") for item in items):
        raise Wrong("cvxpy object", f"{what} is a cvxpy object. Return numbers: its `.value`.")
    try:
        array = convert_to_floats(value)
    except (TypeError, ValueError, OverflowError):
        expected = f"an array of shape {shape}" if shape else "a number"
        raise Wrong("not numbers", f"{what} should be {expected}.") from None
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        expected = f"have shape {shape}" if shape else "be a single number"
        raise Wrong("wrong shape", f"{what} has shape {array.shape}, but should {expected}.")
    if not np.isfinite(array).all():
        message = f"{what} contains NaN or infinity. Is there a division by zero?"
        raise Wrong(Mistake.NOT_FINITE, message)
    return array.reshape(shape)


def convert_to_floats(value: Any) -> FloatArray:
    if isinstance(value, (list, tuple)):  # each item may have its own extra axes of length 1
        return np.array([np.squeeze(convert_to_floats(item)) for item in value])
    return np.asarray(value, dtype=float)


def as_number(value: Any, what: str = "Your result") -> float:
    """Convert `value` to one finite float, or raise `Wrong`. `what` is as for `as_array`."""
    return float(as_array(value, (), what))


def close(a: ArrayLike, b: ArrayLike, tolerance: float = 1e-3) -> bool:
    """Return whether `a` and `b` have the same shape, and differ by at most `tolerance`."""
    return np.shape(a) == np.shape(b) and bool((np.abs(np.subtract(a, b)) <= tolerance).all())
