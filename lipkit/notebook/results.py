"""The result of one part of a check, as the checks produce it and the grader stores it."""

import html
import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

# The outcomes of a part. These values are stored in graded notebooks and shown to students.
PASSED = "passed"
PENDING = "marked after hand-in"  # the visible check found no error, but cannot confirm the answer
UNDECIDED = "needs a person"  # the error may be in the check, the solver or the grader
NOT_ATTEMPTED = "not attempted"
CRASHED = "crashed"
WRONG = "wrong"

# When a part runs on several data sets, the outcome with the highest priority is reported.
OUTCOME_PRIORITY = {PENDING: 0, PASSED: 1, UNDECIDED: 2, NOT_ATTEMPTED: 3, CRASHED: 3, WRONG: 3}
NOT_RUN_MESSAGE = (
    "The cell with your answer has not been run since the kernel started, or it stopped with an "
    "error. Run it first."
)


class Mistake(StrEnum):
    """The values of `Result.mistake` that code branches on. A check may use any other label too."""

    UNEXPLAINED = "wrong result"  # the result is wrong, and no cause has been identified
    ROW_ORDER = "sorted order"  # the values are correct, but in the wrong order
    SUBOPTIMAL = "not optimal"
    INFEASIBLE = "infeasible problem"
    NOT_FINITE = "not finite"
    TIME_LIMIT = "too slow"


class Result(NamedTuple):
    """The outcome of one part of a check, with the feedback for the student."""

    title: str
    part: str
    outcome: str
    mistake: str = ""  # a short fixed label; after an exception, the name of its class
    message: str = ""
    detail: str = ""  # text from the student's code, so it is removed from hidden tests' results
    image: str = ""  # a base64-encoded PNG
    answer_undefined: bool = False  # the student's code did not define the answer; not stored


def serialize_result(result: Result) -> list[str]:
    """Return the row that represents `result` in the metadata of a graded notebook."""
    return [
        result.title,
        result.part,
        result.outcome,
        str(result.mistake),
        result.message,
        result.detail,
        result.image,
    ]


def deserialize_result(row: Sequence[str]) -> Result:
    """Return the result that a stored `row` represents. Columns after the third are optional."""
    title, part, outcome, *optional_columns = row
    mistake, message, detail, image = [*optional_columns, "", "", "", ""][:4]
    return Result(title, part, outcome, mistake, message, detail, image)


def merge_results_by_part(results: Iterable[Result]) -> list[Result]:
    """Return one of `results` for each part: the first whose outcome has the highest priority."""
    merged: dict[tuple[str, str], Result] = {}
    for result in results:
        key = result.title, result.part
        previous = merged.setdefault(key, result)
        if OUTCOME_PRIORITY[result.outcome] > OUTCOME_PRIORITY[previous.outcome]:
            merged[key] = result
    return list(merged.values())


def compute_pass_fraction(results: Iterable[Result]) -> float:
    """Return the fraction of the parts in `results` that passed, or 0 if there are none."""
    parts = merge_results_by_part(results)
    return sum(part.outcome == PASSED for part in parts) / max(len(parts), 1)


def render_message_html(text: str) -> str:
    """Escape `text` as HTML, and convert its backquoted spans to `<code>` elements."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))


def format_results(results: Iterable[Result]) -> str:
    """Return `results` as plain text: one line for each part, followed by its indented detail."""
    lines = []
    for result in merge_results_by_part(results):
        lines.append(f"{result.part}: {result.outcome}. {result.message}".strip())
        lines.extend(f"    {line}" for line in result.detail.splitlines())
    return "\n".join(lines)
