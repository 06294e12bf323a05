"""Validation that no text or code depends on an exercise that is skipped or does not exist."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from nbformat import NotebookNode

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import list_assignments
from lipkit.notebook.outline import find_exercise_numbers

from .citations import NUMBER, find_cited_numbers, get_chapter
from .conditions import LESSON_NAME, find_condition_names
from .course_settings import HOMEWORK_NAME, CourseSettings, load_settings_for, read_notebook
from .trimming import find_removed_name_errors, find_tagged_numbers, get_cell_id, trim_notebook

ADVICE = (
    "Reword that text, put it between <!-- if NUMBER --> and <!-- end -->, or tag its cell "
    'exercise-NUMBER. See "Skip an exercise" in docs/authoring.md.'
)


def require_valid_references(notebooks: Mapping[Path, NotebookNode]) -> None:
    """Raise `UsageError` if a reference from or to one of the solution `notebooks` is dangling."""
    if not notebooks:
        return
    first_path = next(iter(notebooks))
    course = {path.stem: nb for path, nb in notebooks.items()}
    selected_names = list(course)
    for name, path in list_assignments(first_path.parents[1]).items():
        with contextlib.suppress(UsageError):  # an unreadable draft affects no other assignment
            course[name] = course.get(name) or read_notebook(path)
    if errors := find_reference_errors(course, load_settings_for(first_path), selected_names):
        raise UsageError("\n".join([*errors, ADVICE]))


def find_reference_errors(
    course: Mapping[str, NotebookNode], settings: CourseSettings, selected_names: Collection[str]
) -> list[str]:
    """Return a message for each dangling reference from or to an assignment in `selected_names`.

    `course` maps every assignment's name to its untrimmed solution notebook. A number is taken to
    cite another work if no assignment has exercises in its chapter.
    """
    numbers = {
        name: {number for cell in nb.cells for number in find_exercise_numbers(cell)}
        for name, nb in course.items()
    }
    dotted_numbers = {number for number in set().union(*numbers.values()) if get_chapter(number)}
    selected_chapters = {get_chapter(n) for name in selected_names for n in numbers[name]} - {""}
    errors = []
    for name, nb in course.items():
        existing = numbers[name] | (set() if name == HOMEWORK_NAME else dotted_numbers)
        skipped = settings.get_skipped_exercises(name)
        if name in selected_names:
            chapters = set(map(get_chapter, numbers[name] | dotted_numbers))
            trimmed = trim_notebook(nb, name, skipped)
            messages = [
                *_find_condition_errors(nb, existing, chapters),
                *_find_citation_errors(trimmed, existing, skipped, chapters),
                *(find_removed_name_errors(nb, trimmed) if skipped else ()),
            ]
        else:
            messages = []
            if name != HOMEWORK_NAME and _mentions_chapter(nb, selected_chapters):
                trimmed = trim_notebook(nb, name, skipped)
                messages += _find_citation_errors(trimmed, existing, skipped, selected_chapters)
        errors += [f"{name}, {message}" for message in messages]
    return errors


def _mentions_chapter(nb: NotebookNode, chapters: Collection[str]) -> bool:
    cited_numbers = (number for cell in nb.cells for number in find_cited_numbers(cell.source))
    return any(get_chapter(number) in chapters for number in cited_numbers)


def _find_citation_errors(
    trimmed: NotebookNode, existing: set[str], skipped: Collection[str], chapters: set[str]
) -> Iterator[str]:
    for cell in trimmed.cells:
        for number in find_cited_numbers(cell.source):
            if get_chapter(number) in chapters and (number in skipped or number not in existing):
                state = "is skipped" if number in skipped else "does not exist"
                yield f"cell {get_cell_id(cell)}: it cites Exercise {number}, which {state}."


def _find_condition_errors(
    nb: NotebookNode, existing: set[str], chapters: set[str]
) -> Iterator[str]:
    for cell in nb.cells:
        tagged = find_tagged_numbers(cell, "exercise") | find_tagged_numbers(cell, "without")
        if (own_numbers := find_exercise_numbers(cell)) and tagged - set(own_numbers):
            yield f"cell {get_cell_id(cell)}: an exercise's heading cannot be tagged for another."
        names = tagged | set(find_condition_names(cell.source))
        for name in sorted(names - existing - {LESSON_NAME, HOMEWORK_NAME}):
            if not re.fullmatch(NUMBER, name) or get_chapter(name) in {*chapters, ""}:
                problem = f"a tag or condition names {name}, which is not an exercise"
                yield f"cell {get_cell_id(cell)}: {problem}."
