"""The reader of course.toml, which names the course and sets deadlines and skipped exercises."""

import json
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from nbformat import NotebookNode, from_dict
from nbformat.v4.rwbase import rejoin_lines

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import list_assignments, resolve_assignment_name
from lipkit.notebook.outline import find_exercise_numbers

SETTINGS_FILENAME = "course.toml"
HOMEWORK_NAME = "homework"
FRAME_FILENAME = "frame.md"  # beside the homework's notebook; see `homework`


@dataclass(frozen=True)
class CourseSettings:
    """The content of course.toml. Each dictionary is keyed by an assignment's full name."""

    title: str = ""  # plain text, as is `instructor`
    instructor: str = ""
    deadlines: dict[str, datetime] = field(default_factory=dict)  # each has a time zone
    skips: dict[str, frozenset[str]] = field(default_factory=dict)

    def get_skipped_exercises(self, assignment_name: str = "") -> frozenset[str]:
        """Return the skipped exercises that affect the text of `assignment_name`.

        The homework has its own numbers and skips. Any other text may refer to any assignment.
        """
        is_homework = assignment_name == HOMEWORK_NAME
        return frozenset().union(
            *(skip for name, skip in self.skips.items() if (name == HOMEWORK_NAME) == is_homework)
        )


def load_course_settings(root: Path, solutions_dirname: str = "solutions") -> CourseSettings:
    """Read the course.toml in `root`, which is optional. Raise `UsageError` if it is invalid."""
    path = root / SETTINGS_FILENAME
    if not path.is_file():
        return CourseSettings()
    try:
        # A float is retained as text, so that the exercises 5.1 and 5.10 remain distinct.
        table = tomllib.loads(path.read_text("utf-8-sig"), parse_float=str)
        return _parse_settings(table, list_solution_paths(root / solutions_dirname))
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not in UTF-8. Save it with that encoding.") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from error
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def load_settings_for(solution_path: Path) -> CourseSettings:
    """Return the settings of the course that holds `solution_path`."""
    solutions_directory = solution_path.absolute().parents[1]
    return load_course_settings(solutions_directory.parent, solutions_directory.name)


def is_generated(solution_path: Path) -> bool:
    return solution_path.stem == HOMEWORK_NAME and solution_path.with_name(FRAME_FILENAME).is_file()


def list_solution_paths(directory: Path) -> dict[str, Path]:
    """Return `list_assignments(directory)`, with the homework even if it is yet to be generated."""
    path = directory / HOMEWORK_NAME / f"{HOMEWORK_NAME}.ipynb"
    return list_assignments(directory) | ({HOMEWORK_NAME: path} if is_generated(path) else {})


def format_deadline(deadline: datetime) -> str:
    """Return text such as "Monday 1 February 2027, 23:59 (UTC-05:00)"."""
    zone_name = getattr(deadline.tzinfo, "key", deadline.tzname())
    return f"{deadline:%A} {deadline.day} {deadline:%B %Y, %H:%M} ({zone_name})"


def read_notebook(path: Path) -> NotebookNode:
    """Read the notebook at `path` without the schema validation of `nbformat.read`, for speed."""
    try:
        return rejoin_lines(from_dict(json.loads(path.read_bytes())))
    except (ValueError, AttributeError) as error:
        raise UsageError(f"{path} is not a valid notebook: {error}") from error


def _parse_settings(table: dict[str, Any], solution_paths: dict[str, Path]) -> CourseSettings:
    _require_table(table, "the top level", ("title", "instructor", "assignments"))
    settings = CourseSettings(_parse_text(table, "title"), _parse_text(table, "instructor"))
    assignment_tables = table.get("assignments", {})
    if not isinstance(assignment_tables, dict):
        raise UsageError("give each assignment a table of its own, such as [assignments.04_rates].")
    for query, options in assignment_tables.items():
        name = resolve_assignment_name(solution_paths, query)
        location = f"[assignments.{query}]"
        _require_table(options, location, ("due", "skip"))
        if name in settings.skips:
            raise UsageError(f"{location} is the second table for {name}. Combine the two.")
        settings.skips[name] = _parse_skip(options.get("skip", []), location, solution_paths[name])
        if "due" in options:
            settings.deadlines[name] = _parse_deadline(options["due"], location)
    return settings


def _require_table(table: object, location: str, allowed_keys: Collection[str]) -> None:
    choices = ", ".join(allowed_keys)
    if not isinstance(table, dict):
        raise UsageError(f"{location} must be a table. Its keys are: {choices}.")
    for key in table:
        if key not in allowed_keys:
            raise UsageError(f"{location} has the unknown key {key!r}. Its keys are: {choices}.")


def _parse_text(table: dict[str, Any], key: str) -> str:
    value = table.get(key, "")
    if not isinstance(value, str):
        raise UsageError(f"{key} must be one string in quotation marks, not {value!r}.")
    return " ".join(value.split())


def _parse_skip(value: object, location: str, solution_path: Path) -> frozenset[str]:
    numbers = [str(item).strip() for item in (value if isinstance(value, list) else [value])]
    if not numbers or not solution_path.is_file():
        return frozenset(numbers)
    cells = read_notebook(solution_path).cells
    choices = [number for cell in cells for number in find_exercise_numbers(cell)]
    for number in numbers:
        if number not in choices:
            raise UsageError(
                f"{location} skips {number!r}, which is not an exercise of {solution_path.stem}. "
                f"Choose from: {', '.join(choices)}."
            )
    if set(numbers) == set(choices):
        raise UsageError(f"{location} skips every exercise. Do not release that assignment.")
    return frozenset(numbers)


def _parse_deadline(value: object, location: str) -> datetime:
    """Accept a TOML date-time with an offset, or a string with an offset or an IANA zone."""
    examples = 'Write due = 2027-02-01T23:59:00-05:00 or due = "2027-02-01 23:59 America/New_York".'
    text, zone = str(value).strip(), None
    time_text, _, last_word = text.rpartition(" ")
    try:
        if last_word[:1].isalpha():
            text, zone = time_text, ZoneInfo(last_word)
        deadline = datetime.fromisoformat(text)
    except (KeyError, OSError):
        problem = "is in an unknown time zone"
    except ValueError:
        problem = "is not a date and time"
    else:
        if ":" not in text:
            problem = "has no time of day"
        elif not (deadline.tzinfo or zone):
            problem = "has no time zone"
        else:
            return deadline.replace(tzinfo=deadline.tzinfo or zone)
    raise UsageError(f"{location} has due = {value}, which {problem}. {examples}")
