"""Selection of the next answer to mark, and locks that give concurrent markers different ones."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..gradebook.models import Mark, StudentGrade
from .urls import get_student_alias

# An open page renews its lock every 5 seconds, or once a minute if its tab is in the background.
LOCK_TIMEOUT_SECONDS = 150

QuestionKey = tuple[str, str]  # the assignment name and the cell id


def is_unmarked(mark: Mark) -> bool:
    return mark.is_pending or mark.score is None


# The keys are the values of the marking page's `show` query parameter.
FILTERS: dict[str, Callable[[Mark], bool]] = {
    "unmarked": lambda mark: is_unmarked(mark) and not mark.manual_grade.flagged,
    "changed": lambda mark: mark.needs_review,
    "flagged": lambda mark: mark.manual_grade.flagged,
    "all": lambda mark: True,
}
# Marking an answer removes it from these filters, so wrapping around finds only skipped answers.
WRAPPING_FILTERS = ("unmarked", "changed")


def get_question_marks(
    assignment_name: str, grades: list[StudentGrade], cell_id: str, current_id: str | None = None
) -> dict[str, Mark]:
    """Return the marks for `cell_id` by student id, in the order in which they are presented.

    Held and missing work is included only if it has a mark for `cell_id`, or is `current_id`'s.
    """
    marks = {
        grade.student_id: mark
        for grade in grades
        if (mark := grade.marks.get(cell_id))
        and (grade.is_graded or grade.student_id == current_id or not mark.manual_grade.is_empty)
    }
    student_ids = sorted(
        marks, key=lambda student_id: get_student_alias(assignment_name, student_id)
    )
    return {student_id: marks[student_id] for student_id in student_ids}


def find_identical_answers(marks: dict[str, Mark], student_id: str) -> list[str]:
    """Return the students who are marked together with `student_id`, who is among them.

    They have identical answers and equal marks, so a mark that was given separately stays so.
    """
    mark = marks[student_id]
    if not (mark.group_digest and mark.is_manual):
        return [student_id]
    return [
        other_id
        for other_id, other in marks.items()
        if other.group_digest == mark.group_digest
        and other.max_points == mark.max_points
        and replace(other.manual_grade, marker=mark.manual_grade.marker) == mark.manual_grade
    ]


def compute_progress(marks: list[Mark]) -> dict[str, int]:
    """Count the `marks` that pass each filter, and under "marked" those that are complete."""
    counts = {name: sum(map(predicate, marks)) for name, predicate in FILTERS.items()}
    return counts | {"marked": sum(not is_unmarked(mark) for mark in marks)}


def find_next_student(
    marks: dict[str, Mark],
    current_id: str | None,
    filter_name: str,
    locked_ids: set[str],
    reverse: bool = False,
) -> str | None:
    """Return the first id after `current_id` that passes the filter and is not in `locked_ids`.

    `marks` is keyed by student id, and gives the order. The search wraps around if `filter_name`
    is in WRAPPING_FILTERS. Return None if no id matches.
    """
    student_ids = list(reversed(marks)) if reverse else list(marks)
    if current_id in marks:
        index = student_ids.index(current_id)
        skipped_ids = student_ids[:index] if filter_name in WRAPPING_FILTERS else []
        student_ids = student_ids[index + 1 :] + skipped_ids
    for student_id in student_ids:
        if student_id not in locked_ids and FILTERS[filter_name](marks[student_id]):
            return student_id
    return None


@dataclass
class AnswerLock:
    question_key: QuestionKey
    student_id: str | None
    acquired_at: float  # by `time.monotonic`


class AnswerLocks:
    """The one answer that each marker has open.

    The locks are advisory: `find_next_student` skips a locked answer, but its URL still opens it.
    """

    def __init__(self) -> None:
        self._locks: dict[str, AnswerLock] = {}  # by page id

    def set_lock(self, page_id: str, question_key: QuestionKey, student_id: str | None) -> None:
        """Replace the lock of `page_id`, or release it if `student_id` is None."""
        self._locks[page_id] = AnswerLock(question_key, student_id, time.monotonic())

    def get_locked_student_ids(self, page_id: str, question_key: QuestionKey) -> set[str]:
        """Return the ids of the students whose answers are locked by other markers."""
        cutoff = time.monotonic() - LOCK_TIMEOUT_SECONDS
        self._locks = {
            owner_id: lock for owner_id, lock in self._locks.items() if lock.acquired_at > cutoff
        }
        return {
            lock.student_id
            for owner_id, lock in self._locks.items()
            if owner_id != page_id and lock.question_key == question_key and lock.student_id
        }
