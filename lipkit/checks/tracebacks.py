"""Conversion of exceptions from a student's code to plain data, back to exceptions, and to results.

Under the grader, the student's code runs in another process, so an exception travels as a
`CrashReport`.
"""

import ast
import builtins
import inspect
import linecache
import re
import textwrap
import traceback
from enum import StrEnum
from types import FrameType
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from ..notebook.results import CRASHED, NOT_ATTEMPTED, Result
from .exceptions import AnswerError

# The classes that a check can catch. Any other class is reported as its nearest base in this table.
EXCEPTION_TYPES: dict[str, type[Exception]] = {
    candidate.__name__: candidate
    for candidate in (*vars(builtins).values(), cp.SolverError, cp.DCPError, np.linalg.LinAlgError)
    if isinstance(candidate, type)
    and issubclass(candidate, Exception)
    and not issubclass(candidate, (UnicodeError, ExceptionGroup))
}
# Hints for errors of Python, NumPy and cvxpy whose messages do not identify the cause.
HINTS_BY_PATTERN = {
    r"bitwise_xor|for \^": "In Python a power is `**`, not `^`.",
    r"diff requires input|NumPy function on a CVXPY": (
        "NumPy's functions cannot act on cvxpy variables; use cvxpy's own, such as `cp.abs`."
    ),
    r"Strict inequalities": "cvxpy accepts `<=` and `>=`, but not `<` or `>`.",
    r"truth value of a constraint": "Write a chain such as `a <= b <= c` as two constraints.",
    r"^NameError": "Check the spelling, and that the cell which defines the name has been run.",
}
PLACEHOLDER_MESSAGE = "Replace the placeholder with your answer, and run that cell again."
PLACEHOLDER_AFTER_CODE_MESSAGE = (
    "Your code reaches the line `raise NotImplementedError()`. Delete that line."
)
MAX_MESSAGE_LENGTH = 200
CHECK_ONLY_NAMES = frozenset(("Wrong", "as_array", "as_number", "call", "checks", "solved"))


class Placeholder(StrEnum):
    """Whether an exception came from the stub's `raise NotImplementedError()`."""

    NONE = ""
    UNEDITED = "unedited"  # the student has added no code to the stub
    WITH_CODE = "with_code"  # the student has added code, but has not deleted the placeholder


class CrashReport(NamedTuple):
    """An exception from a student's code, as strings that can be sent between processes."""

    exception_type: str  # a key of EXCEPTION_TYPES
    message: str
    detail: str  # the original class name and message, and the student's line
    placeholder: str  # a value of `Placeholder`


class StudentError(AnswerError):
    """The student's code raised an exception, which `crash` describes."""

    crash: CrashReport


def describe_exception(error: BaseException) -> CrashReport:
    """Return the report of `error`, which quotes the innermost line of the student's code."""
    if isinstance(error, StudentError):
        return error.crash
    known_bases = (base for base in type(error).__mro__ if base in EXCEPTION_TYPES.values())
    exception_type = next(known_bases, Exception)
    message, detail = _get_first_line(error), _format_detail(error, find_student_frame(error))
    return CrashReport(exception_type.__name__, message, detail, _classify_placeholder(error).value)


def is_raised_by_answer(error: BaseException) -> bool:
    """Return whether `error` comes from a function in a cell that is not part of the running check.

    The check's cells are those on the current stack, and those whose failing function uses a name
    that only a check would use.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if _is_in_cell(frame)]
    if not frames or not CHECK_ONLY_NAMES.isdisjoint(frames[-1].f_code.co_names):
        return False
    check_frames = [frame for frame, _ in traceback.walk_stack(None) if _is_in_cell(frame)]
    return frames[-1].f_code.co_filename not in {frame.f_code.co_filename for frame in check_frames}


def describe_check_error(error: BaseException) -> str:
    """Return the class and message of `error`, and the innermost line of the check's code."""
    check_frames = [
        (frame, line_number)
        for frame, line_number in traceback.walk_tb(error.__traceback__)
        if _is_in_cell(frame) or frame.f_globals.get("__name__", "").startswith("lipkit.checks.")
    ]
    summaries = traceback.StackSummary.extract(iter(check_frames[-1:]))
    return _format_detail(error, next(iter(summaries), None))


def _is_in_cell(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "__main__"


def _get_first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:MAX_MESSAGE_LENGTH]


def _format_detail(error: BaseException, frame: traceback.FrameSummary | None) -> str:
    detail = f"{type(error).__name__}: {_get_first_line(error)}"
    return f"{detail}\nin {frame.name}, line {frame.lineno}: {frame.line}" if frame else detail


def find_student_frame(error: BaseException) -> traceback.FrameSummary | None:
    """Return the innermost notebook frame of `error`, or None unless that is inside a function."""
    notebook_frames = [
        (frame, line_number)
        for frame, line_number in traceback.walk_tb(error.__traceback__)
        if _is_in_cell(frame)
    ]
    if not notebook_frames or notebook_frames[-1][0].f_code.co_name == "<module>":
        return None
    return traceback.StackSummary.extract(iter(notebook_frames[-1:]))[0]


def _classify_placeholder(error: BaseException) -> Placeholder:
    if not isinstance(error, NotImplementedError) or error.args:
        return Placeholder.NONE
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if frames and _has_student_code(frames[-1]):
        return Placeholder.WITH_CODE
    return Placeholder.UNEDITED


def _has_student_code(frame: FrameType) -> bool:
    """Return whether the function of `frame` has a statement below the stub's YOUR CODE HERE."""
    if frame.f_code.co_name == "<module>":  # a stub at the top level of a cell has no function
        return False
    # `inspect.getsource` would resolve the path of every loaded module, which takes 0.1 seconds.
    lines = linecache.getlines(frame.f_code.co_filename)[frame.f_code.co_firstlineno - 1 :]
    try:
        source = textwrap.dedent("".join(inspect.getblock(lines)))
        body = ast.parse(source).body[0].body  # type: ignore[attr-defined]
    except (SyntaxError, AttributeError, IndexError):
        return False
    before_marker, marker, _ = source.partition("# YOUR CODE HERE")
    marker_line = before_marker.count("\n") + 1 if marker else 0
    return any(
        statement.lineno > marker_line
        and not isinstance(statement, ast.Raise)
        and not isinstance(getattr(statement, "value", None), ast.Constant)
        for statement in body
    )


def build_student_error(crash: CrashReport) -> StudentError:
    """Return a `StudentError` that is also an instance of `crash.exception_type`.

    A check can catch it by its built-in class, but an answer cannot use it to raise one of the
    check's own exceptions, such as `Pending`.
    """
    base = EXCEPTION_TYPES.get(crash.exception_type, Exception)
    bases = (StudentError,) if base is Exception else (StudentError, base)
    error = type(base.__name__, bases, {})(crash.message)
    error.crash = crash._replace(exception_type=base.__name__)
    return error


def find_hint(detail: str) -> str:
    """Return the hint for the error that `detail` describes, or "" if there is none."""
    hints = (hint for pattern, hint in HINTS_BY_PATTERN.items() if re.search(pattern, detail))
    return next(hints, "")


def convert_crash_to_result(title: str, part: str, crash: CrashReport) -> Result:
    """Return the result of the part named `part`, in which the student's code raised `crash`."""
    if crash.placeholder == Placeholder.WITH_CODE:
        return Result(title, part, CRASHED, "placeholder left in", PLACEHOLDER_AFTER_CODE_MESSAGE)
    if crash.placeholder:
        return Result(title, part, NOT_ATTEMPTED, NOT_ATTEMPTED, PLACEHOLDER_MESSAGE)
    message = f"Your code stopped with {crash.exception_type}. {find_hint(crash.detail)}".strip()
    return Result(title, part, CRASHED, crash.exception_type, message, crash.detail)
