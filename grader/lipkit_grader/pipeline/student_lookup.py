"""Resolving an id or a name that the instructor typed to a student id."""

import difflib
import unicodedata
from collections import Counter

from lipkit.notebook.exceptions import UsageError

from ..gradebook.grades import compute_grades
from ..gradebook.models import StudentGrade
from ..gradebook.store import GradebookStore
from ..submissions.downloads import sanitize_student_id
from ..submissions.name_matching import is_same_name

MAX_ID_BYTES = 128
NEW_STUDENT_OPTION_ADVICE = (
    "If they uploaded nothing, use --new-student ID in place of --student. ID is in the sheet "
    "that you will export to: Canvas's ID, or the number in Moodle's Identifier."
)
NEW_STUDENT_DIRECTORY_ADVICE = (
    "To add one, grade a folder that holds a subfolder named with their id."
)


def resolve_student_id(store: GradebookStore, id_or_name: str) -> str:
    """Return the id of the student of this assignment whom `id_or_name` identifies."""
    if student_id := _find_student_id(store, id_or_name):
        return student_id
    raise _make_unknown_student_error(store, id_or_name, NEW_STUDENT_DIRECTORY_ADVICE)


def resolve_submitter_id(store: GradebookStore, id_or_name: str) -> str:
    """Return the id under which to store a submission from a student of any assignment."""
    student_id = _find_student_id(store, id_or_name) or _derive_id_from_moodle(store, id_or_name)
    if student_id:
        return student_id
    raise _make_unknown_student_error(store, id_or_name, NEW_STUDENT_OPTION_ADVICE)


def validate_new_student_id(store: GradebookStore, requested_id: str) -> str:
    """Return `requested_id` normalized, if it is a valid directory name and no student has it."""
    student_id = sanitize_student_id(unicodedata.normalize("NFC", requested_id.strip()))
    is_too_long = len(student_id.encode(errors="replace")) > MAX_ID_BYTES
    if not student_id or student_id.startswith(".") or "/" in student_id or is_too_long:
        raise UsageError(f"{requested_id!r} cannot be an id, since it must name a folder.")
    if student_id in store.get_excluded_student_ids():
        raise UsageError(f"{student_id} is in student_id_exclude, in nbgrader_config.py.")
    for match in _find_matches(store, student_id):
        # The same id with no platform is accepted, so that a command can be run twice.
        if match.record.platform or match.student_id != student_id:
            raise UsageError(
                f"{requested_id!r} is already {match.display_name}. "
                f"If the work is theirs, use --student {match.student_id!r}."
            )
    return student_id


def _find_matches(store: GradebookStore, id_or_name: str) -> list[StudentGrade]:
    return [
        grade
        for grade in compute_grades(store)
        if is_same_name(grade.student_name, id_or_name)
        or is_same_name(grade.student_id, id_or_name)
    ]


def _find_student_id(store: GradebookStore, id_or_name: str) -> str | None:
    """Return the id of the only matching student, if any. Raise `UsageError` if several match."""
    if id_or_name in store.list_student_ids():
        return id_or_name
    matches = _find_matches(store, id_or_name)
    if len(matches) > 1:
        candidates = " or ".join(match.display_name for match in matches)
        raise UsageError(f"{id_or_name!r} could be {candidates}. Give the id.")
    return matches[0].student_id if matches else None


def _derive_id_from_moodle(store: GradebookStore, name: str) -> str | None:
    """Return the name, as an id, of the student called `name` in another Moodle assignment.

    Their id there cannot be reused, because Moodle numbers each assignment's students separately.
    """
    matches = [
        (assignment_name, student_name)
        for assignment_name, student_name in store.list_moodle_names()
        if is_same_name(student_name, name)
    ]
    if not matches:
        return None
    assignment_names, student_names = zip(*matches)
    ((assignment_name, match_count),) = Counter(assignment_names).most_common(1)
    if match_count > 1:
        raise UsageError(
            f"{assignment_name} has {match_count} students called {name!r}. "
            f"{NEW_STUDENT_OPTION_ADVICE}"
        )
    return validate_new_student_id(store, student_names[0])


def _make_unknown_student_error(store: GradebookStore, id_or_name: str, advice: str) -> UsageError:
    """Build an error that suggests similar names.

    Ids with digits are never suggested, because a similar number belongs to another student.
    """
    display_names = {
        identifier.casefold(): grade.display_name
        for grade in compute_grades(store)
        for identifier in (grade.student_id, grade.student_name)
        if not any(map(str.isdigit, identifier))
    }
    close_matches = difflib.get_close_matches(id_or_name.casefold(), display_names)
    suggestions = dict.fromkeys(display_names[identifier] for identifier in close_matches)
    hint = f" Did you mean {' or '.join(suggestions)}?" if suggestions else ""
    return UsageError(f"There is no student {id_or_name!r}.{hint} {advice}")
