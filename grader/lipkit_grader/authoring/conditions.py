"""Conditional text, which is written `<!-- if 4.3 -->text<!-- else -->other text<!-- end -->`.

A condition lists names: exercises' numbers, "lesson" or "homework". It holds if none is absent.
"""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from lipkit.notebook.exceptions import UsageError

from .course_settings import HOMEWORK_NAME, CourseSettings

LESSON_NAME = "lesson"
CONDITION_PATTERN = re.compile(r"<!--\s*(?:if\s+(.+?)|(else|end))\s*-->")
REMOVED = "\0"  # marks where text was removed, until the whitespace around it has been corrected


def find_condition_names(text: str) -> list[str]:
    conditions = [condition for condition, _ in CONDITION_PATTERN.findall(text)]
    return " ".join(conditions).replace(",", " ").split()


def apply_conditions(text: str, skipped: Collection[str]) -> str:
    """Return `text` as it reads outside the homework if the exercises in `skipped` are skipped."""
    absent_names = {HOMEWORK_NAME, *skipped}
    return rewrite_conditions(text, absent_names.isdisjoint)


def read_conditional_markdown(path: Path, settings: CourseSettings) -> str:
    """Return the Markdown file at `path`, with the course's skipped exercises applied."""
    skipped = settings.get_skipped_exercises(path.parent.name)
    try:
        return apply_conditions(path.read_text("utf-8-sig"), skipped)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def rewrite_conditions(text: str, evaluate: Callable[[list[str]], bool | str]) -> str:
    """Resolve each condition of `text`, or raise `UsageError` if its markers do not pair up.

    `evaluate` receives a condition's names. It returns whether the condition holds, or a new
    condition to leave in its place.
    """
    open_conditions: list[bool | str] = []
    pieces, position = [], 0
    for marker in CONDITION_PATTERN.finditer(text):
        if False not in open_conditions:
            pieces.append(text[position : marker.start()])
        position = marker.end()
        if marker[1]:
            open_conditions.append(evaluate(find_condition_names(marker[0])))
        elif not open_conditions:
            raise UsageError(f"{marker[0]} has no <!-- if ... --> before it")
        condition = open_conditions[-1]
        if isinstance(condition, str) and False not in open_conditions:
            pieces.append(f"<!-- if {condition} -->" if marker[1] else marker[0])
        else:
            pieces.append(REMOVED)
        if marker[2] == "end":
            open_conditions.pop()
        elif marker[2] == "else" and isinstance(condition, bool):
            open_conditions[-1] = not condition
    if open_conditions:
        raise UsageError("an <!-- if ... --> has no <!-- end -->")
    return _remove_leftover_whitespace("".join(pieces) + text[position:]) if pieces else text


def _remove_leftover_whitespace(text: str) -> str:
    """Delete each line that is left empty, because it would split a list or a table."""
    text = re.sub(r"(\A|\n\n)(?:[ \t]*\0[\0 \t]*\n)+\n", r"\1", text)  # a whole paragraph
    text = re.sub(r"^[ \t]*\0[\0 \t]*(\n|\Z)", "", text, flags=re.M)
    text = re.sub(r"(?<=\S) \0+(?= |$)", "", text, flags=re.M)
    return text.replace(REMOVED, "")
