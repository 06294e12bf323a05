"""Detecting the changes that regrading the same files would make to a student's total."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ..results import format_score
from .grades import compute_grades
from .models import Mark, StudentGrade
from .store import GradebookStore


@dataclass
class TotalChange:
    """One student's grade before and after regrading."""

    old_grade: StudentGrade
    new_grade: StudentGrade

    def format_line(self) -> str:
        """Return one line with both totals, and with each question whose score differs."""
        old_grade, new_grade = self.old_grade, self.new_grade
        summary = (
            f"{old_grade.display_name}: {_format_total(old_grade)} -> {_format_total(new_grade)}"
        )
        if old_grade.is_graded and not new_grade.is_graded:
            return f"{summary} ({'; '.join(new_grade.record.grading_notes)})"
        details = []
        for cell_id, question in (old_grade.questions | new_grade.questions).items():
            old_text = _format_mark(old_grade.marks.get(cell_id))
            new_text = _format_mark(new_grade.marks.get(cell_id))
            if old_text != new_text:
                details.append(f"{question.label}: {old_text} -> {new_text}")
        return f"{summary} ({'; '.join(details)})" if details else summary


class _ChangeRefusedError(Exception):
    """Rolls back the transaction of `RegradeGuard.guard_transaction`."""


@dataclass
class RegradeGuard:
    """Collects the `changes` to protected totals, and undoes them unless `keep_marks` is set.

    A total is protected if a marker has entered anything for the student. Once marking has begun,
    every complete total is protected too, because it may have been returned with the others.
    """

    store: GradebookStore
    keep_marks: bool
    changes: list[TotalChange] = field(default_factory=list)

    @cached_property
    def _has_marking_begun(self) -> bool:
        return bool(self.store.get_mark_history()) or any(
            grade.has_marker_input for grade in compute_grades(self.store)
        )

    @contextlib.contextmanager
    def guard_transaction(self, student_id: str) -> Iterator[None]:
        """Run a write transaction that saves a new result for `student_id`.

        A result for new files is always committed.
        """
        with contextlib.suppress(_ChangeRefusedError), self.store.write_transaction():
            old_grade = self._find_protected_grade(student_id)
            yield
            if old_grade is None:
                return
            self.store.session.flush()
            (new_grade,) = compute_grades(self.store, [student_id])
            if _is_total_changed(old_grade, new_grade):
                self.changes.append(TotalChange(old_grade, new_grade))
                if not self.keep_marks:
                    raise _ChangeRefusedError

    def _find_protected_grade(self, student_id: str) -> StudentGrade | None:
        if self.store.get_record(student_id).is_grading_pending:
            return None
        (grade,) = compute_grades(self.store, [student_id])
        if grade.has_marker_input and grade.has_score:
            return grade
        return grade if grade.final_total is not None and self._has_marking_begun else None


def _is_total_changed(old_grade: StudentGrade, new_grade: StudentGrade) -> bool:
    """Return whether the points or the maximum differ, or a scored question becomes unmarked."""
    return (
        not new_grade.has_score
        or round(old_grade.earned_points - new_grade.earned_points, 6) != 0
        or round(old_grade.max_points - new_grade.max_points, 6) != 0
        or not _list_pending_ids(new_grade) <= _list_pending_ids(old_grade)
    )


def _list_pending_ids(grade: StudentGrade) -> set[str]:
    return {mark.cell_id for mark in grade.counted_marks if mark.is_pending}


def _format_total(grade: StudentGrade) -> str:
    if not grade.has_score:
        return str(grade.status)
    total = f"{format_score(grade.total)} of {format_score(grade.max_points)}"
    return f"{total} with {grade.unmarked_count} unmarked" if grade.unmarked_count else total


def _format_mark(mark: Mark | None) -> str:
    if mark is None:
        return "absent"
    if mark.is_pending or mark.score is None:
        return "unmarked"
    return f"{format_score(mark.score)} of {format_score(mark.max_points)}"
