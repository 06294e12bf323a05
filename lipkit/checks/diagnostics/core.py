"""The three ways in which a check explains a wrong answer, from most to least specific.

1. `raise_if_known_error`: the result equals what exactly one known error would produce.
2. `diagnose_input_variant`: the answer passes once one property of the input is removed.
3. `build_counterexample` and `shrink_counterexample`: no cause is known, so the message shows a
   small input on which the answer fails.

A cause is reported only if it is the only one that fits the evidence.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._typing import FloatArray
from ...notebook.results import Mistake
from ..conversion import close
from ..exceptions import AnswerError, DrawFunction, Wrong
from ..runner import is_solver_inaccurate
from ..tracebacks import StudentError

# A function that calls the answer on one test case, and raises `Wrong` if the result is incorrect.
CaseCheck = Callable[..., object]
MAX_SHRINK_ATTEMPTS = 24
# The largest mismatch with a known error, as a fraction of that error's effect on the result.
KNOWN_ERROR_RTOL = 0.05


class KnownError(NamedTuple):
    """A common error, identified by the result that it produces."""

    values: ArrayLike  # what an answer with this error returns on the current test case
    mistake: str
    message: str


class InputVariant(NamedTuple):
    """A property of an input, such as ties, with the feedback for an answer that fails on it."""

    mistake: str
    message: str

    def replace_message(self, message: str) -> "InputVariant":
        """Return this variant with the same label, and a `message` that suits one exercise."""
        return self._replace(message=message)


# For each variant that a test case has, the arguments of the same case without that variant.
SimplifiedInputs = Mapping[InputVariant, tuple[Any, ...]]


def compute_tolerance(values: ArrayLike, relative_tolerance: float = 1e-3) -> float:
    """Return `relative_tolerance` times the range of `values`.

    The tolerance therefore scales with their units, and does not depend on their offset.
    """
    return relative_tolerance * float(np.ptp(values) or np.abs(values).max() or 1.0)


def compute_solver_tolerance(y: FloatArray) -> float:
    """Return the tolerance of 0.001 that the exercises state, or more if `y` has a large range."""
    return max(1e-3, compute_tolerance(y))


def capture_failure(check_case: CaseCheck, *args: Any) -> AnswerError | None:
    """Run `check_case(*args)`, and return the `Wrong` or `StudentError` that it raises, or None.

    The error's `solver_inaccurate` is set, so that it can be raised after further solves. An error
    from a placeholder is raised at once, because it needs no diagnosis.
    """
    try:
        check_case(*args)
    except AnswerError as error:
        if isinstance(error, StudentError) and error.crash.placeholder:
            raise
        error.solver_inaccurate = is_solver_inaccurate(error)
        return error
    return None


def has_mistake(failure: AnswerError, *mistakes: Mistake) -> bool:
    """Return whether `failure` is a `Wrong` whose label is one of `mistakes`."""
    return isinstance(failure, Wrong) and failure.mistake in mistakes


def raise_if_known_error(
    actual: ArrayLike,
    known_errors: Iterable[KnownError],
    tolerance: float,
    draw: DrawFunction | None = None,
    *,
    expected: ArrayLike | None = None,
) -> None:
    """Raise `Wrong` if `actual` matches exactly one of `known_errors` within `tolerance`.

    `tolerance` must be the one within which `expected`, the correct result, is accepted. A known
    error must also explain nearly all of the difference from `expected`, so that one whose effect
    is small cannot match by chance. Known errors that have the same label count as one.
    """

    def is_match(values: ArrayLike) -> bool:
        if not close(actual, values, tolerance):
            return False
        if expected is None or np.shape(expected) != np.shape(values):
            return True
        effect = np.abs(np.subtract(values, expected)).max()
        return effect > tolerance and close(actual, values, KNOWN_ERROR_RTOL * effect)

    messages_by_mistake = {
        mistake: message for values, mistake, message in known_errors if is_match(values)
    }
    if len(messages_by_mistake) == 1:
        mistake, message = messages_by_mistake.popitem()
        raise Wrong(mistake, message, draw)


def confirm_diagnosis(
    check_case: CaseCheck,
    args: tuple[Any, ...],
    other_args: tuple[Any, ...],
    fallback: Callable[[], Wrong],
) -> None:
    """Run `check_case(*args)`, and keep a failure's label only if `other_args` give it too.

    Otherwise the label may be a coincidence of one input, so `fallback()` is raised instead.
    """
    failure = capture_failure(check_case, *args)
    if failure is None:
        return
    if isinstance(failure, Wrong) and not has_mistake(failure, Mistake.UNEXPLAINED):
        other_failure = capture_failure(check_case, *other_args)
        if not (isinstance(other_failure, Wrong) and other_failure.mistake == failure.mistake):
            counterexample = fallback()
            counterexample.solver_inaccurate = failure.solver_inaccurate
            raise counterexample
    raise failure


def diagnose_input_variant(
    check_case: CaseCheck,
    args: tuple[Any, ...],
    simplified_inputs: SimplifiedInputs,
    shrink: Callable[[], object] | None = None,
) -> None:
    """Run `check_case(*args)`, and attribute a failure to an input variant if possible.

    `simplified_inputs` maps each variant of `args` to the same arguments without it: for example
    sorted, without ties, or as floats. If no single variant explains the failure, it is raised
    unchanged. If it is a counterexample, `shrink` is called first, and may raise a smaller one.
    """
    failure = capture_failure(check_case, *args)
    if failure is None:
        return
    # An answer that does not undo its sort passes on sorted rows, but has a more precise diagnosis.
    if not has_mistake(failure, Mistake.ROW_ORDER):
        raise_if_variant_explains(failure, check_case, simplified_inputs)
    if shrink and has_mistake(failure, Mistake.UNEXPLAINED):
        shrink()
    raise failure


def raise_if_variant_explains(
    failure: AnswerError, check_case: CaseCheck, simplified_inputs: SimplifiedInputs
) -> None:
    """Retry `check_case` on `simplified_inputs`, and raise `Wrong` if exactly one of them passes.

    The new error has that variant's label and message, and the figure and inputs of `failure`.
    """
    passing_variants = [
        variant
        for variant, args in simplified_inputs.items()
        if capture_failure(check_case, *args) is None
    ]
    if len(passing_variants) == 1:
        draw = failure.draw if isinstance(failure, Wrong) else None
        error = Wrong(*passing_variants[0], draw, failure.inputs)
        error.solver_inaccurate = failure.solver_inaccurate
        raise error from None


def shrink_counterexample(check_case: CaseCheck, *columns: np.ndarray, min_rows: int = 3) -> None:
    """Run `check_case(*columns)`, and reduce a counterexample that it raises to fewer rows.

    Random subsets of at least `min_rows` rows are tried, and the failure on the smallest is raised.
    A failure that is not a counterexample is raised unchanged.
    """
    failure = capture_failure(check_case, *columns)
    if failure is None:
        return
    if not _is_reliable_counterexample(failure):
        raise failure
    rng = np.random.default_rng(0)
    for _ in range(MAX_SHRINK_ATTEMPTS):
        row_count = len(columns[0])
        if row_count <= min_rows:
            break
        rows = np.sort(rng.permutation(row_count)[: max(min_rows, 2 * row_count // 3)])
        subset = tuple(column[rows] for column in columns)
        subset_failure = capture_failure(check_case, *subset)
        if subset_failure and _is_reliable_counterexample(subset_failure):
            failure, columns = subset_failure, subset
    raise failure


def _is_reliable_counterexample(failure: AnswerError) -> bool:
    return has_mistake(failure, Mistake.UNEXPLAINED) and not failure.solver_inaccurate


def build_counterexample(
    violation: str, actual: Any, draw: DrawFunction | None = None, /, **inputs: Any
) -> Wrong:
    """Return the error for a failure that has no known cause.

    Its message gives the named `inputs`, the answer's result `actual`, and then `violation`, which
    is a sentence that states the requirement that the result does not meet. The message rounds and
    abbreviates, so the error also holds `inputs` themselves.
    """
    arguments = ", ".join(
        f"the function `{name}`" if callable(value) else f"`{name} = {format_value(value)}`"
        for name, value in inputs.items()
    )
    message = f"With {arguments} you return `{format_value(actual)}`. {violation}"
    return Wrong(Mistake.UNEXPLAINED, message, draw, inputs)


def convert_to_counterexample(error: Wrong, actual: FloatArray, /, **inputs: Any) -> Wrong:
    """Return `error`, which names no cause, as a counterexample that can be shrunk."""
    return build_counterexample(error.message, actual, error.draw, **inputs)


def format_value(value: Any) -> str:
    """Format a number or array as a student would type it, with digits to distinguish entries."""
    array = np.asarray(value)
    if not array.ndim:
        return f"{array:.6g}" if array.dtype.kind == "f" else str(value)
    digits = 4
    if array.size and array.dtype.kind == "f" and 0 < np.ptp(array) < np.inf:
        common_digits = int(np.log10(np.abs(array).max() / np.ptp(array)))
        if 0 < common_digits < 9:  # with more, the entries differ only by rounding error
            digits += common_digits
    formatter: Any = {"float_kind": lambda number: f"{number:.{digits}g}"}
    text = np.array2string(array, separator=", ", threshold=30, formatter=formatter)
    return " ".join(text.split())


def describe_largest_error(actual: ArrayLike, expected: ArrayLike) -> str:
    """Return a sentence about the entry of `actual` that is farthest from `expected`.

    It has enough digits to show the difference, which `format_value` may round or omit.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    errors = np.abs(actual - expected)
    index = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    decimals = 4
    if 0 < errors[index] < 1e-3:
        decimals = 1 - int(np.floor(np.log10(errors[index])))
    subject = f"Entry {index[0] if len(index) == 1 else index}" if index else "It"
    return (
        f"{subject} is {actual[index]:.{decimals}f}, and should be {expected[index]:.{decimals}f}."
    )
