"""The changes that a marker makes: manual grades and deadline extensions."""

import math
from collections.abc import Mapping
from dataclasses import replace

from lipkit.notebook.exceptions import UsageError

from ..results import format_score
from .grades import compute_grades
from .late_policy import DAY
from .manual_scores import drop_deleted_items, reconcile_adjustment
from .models import WHOLE_SUBMISSION, ManualGrade, Mark, StoredMark, StudentGrade
from .nbgrader_sync import GradeColumns
from .store import GradebookStore

MAX_COMMENT_LENGTH = 100_000
MAX_MARKER_LENGTH = 100
MAX_EXTENSION_DAYS = 3650


class MarkConflictError(UsageError):
    """A mark changed after it was shown. `mark` is its current state, or None if it is gone."""

    def __init__(self, mark: Mark | None) -> None:
        super().__init__("This answer or its mark has changed since it was shown.")
        self.mark = mark


def save_manual_grade(
    store: GradebookStore,
    student_id: str,
    cell_id: str,
    manual_grade: ManualGrade,
    version_token: str,
) -> Mark:
    """Replace the manual grade of one cell, and return the updated mark.

    If `manual_grade` has a score, its adjustment is derived from that. Otherwise the score is
    derived from the selected items and the adjustment, and the cell stays unmarked if neither
    carries points.

    `version_token` is that of the mark that the marker saw. If the mark's token is now different,
    save nothing and raise `MarkConflictError`.
    """
    return save_group_grade(store, cell_id, manual_grade, {student_id: version_token})[student_id]


def save_group_grade(
    store: GradebookStore,
    cell_id: str,
    manual_grade: ManualGrade,
    version_tokens: Mapping[str, str],
) -> dict[str, Mark]:
    """Do what `save_manual_grade` does for all or none of the students in `version_tokens`."""
    if not version_tokens:
        return {}
    with store.write_transaction():
        for student_id in version_tokens:
            _require_student(store, student_id)
        for grade in compute_grades(store, version_tokens):
            mark = _find_mark(grade, cell_id)
            if mark is None or mark.version_token != version_tokens[grade.student_id]:
                raise MarkConflictError(mark)
            _write_manual_grade(store, grade, mark, _validate_manual_grade(manual_grade, mark))
        store.session.flush()
        grades = compute_grades(store, version_tokens)
        return {grade.student_id: mark for grade in grades if (mark := _find_mark(grade, cell_id))}


def _write_manual_grade(
    store: GradebookStore, grade: StudentGrade, mark: Mark, manual_grade: ManualGrade
) -> None:
    """Save `manual_grade` under the inputs of `mark`. The caller must be in a write transaction."""
    student_id, record = grade.student_id, grade.record
    stored_mark = StoredMark(manual_grade, mark.inputs, attempt_number=record.attempt_number)
    store.save_mark(student_id, mark.cell_id, stored_mark)
    if grade.is_graded:
        # nbgrader's key is (cell, notebook, assignment, student).
        row_key = (mark.cell_id, store.assignment_name, store.assignment_name, student_id)
        comment_row = store.gradebook.find_comment(*row_key) if mark.is_manual else None
        grade_row = store.gradebook.find_grade(*row_key)
        columns = GradeColumns(store, student_id, mark.cell_id, mark.rubric, grade_row, comment_row)
        columns.restore_mark(record)
    elif not record.assignment_digest:
        # The autograder has never run for this student, so record the version that was marked.
        digest = store.get_assignment_record().assignment_digest
        store.save_record(student_id, replace(record, assignment_digest=digest))


def set_extension(store: GradebookStore, student_id: str, days: float) -> None:
    """Replace the student's deadline extension with one of `days`. A value of 0 removes it."""
    if not 0 <= days <= MAX_EXTENSION_DAYS:
        raise UsageError(f"An extension is from 0 to {MAX_EXTENSION_DAYS} days, not {days:g}.")
    with store.write_transaction():
        _require_student(store, student_id)
        if store.get_deadline() is None:
            raise UsageError(
                "There is no deadline to extend. Set one with "
                f"`lipkit grade {store.assignment_name} --due ...`."
            )
        store.get_or_create_submitted_assignment(student_id).extension = days * DAY or None


def _require_student(store: GradebookStore, student_id: str) -> None:
    if not store.has_student(student_id):
        raise UsageError(f"There is no student {student_id!r} in the gradebook.")


def _find_mark(grade: StudentGrade, cell_id: str) -> Mark | None:
    return grade.whole_submission_mark if cell_id == WHOLE_SUBMISSION else grade.marks.get(cell_id)


def _validate_manual_grade(manual_grade: ManualGrade, mark: Mark) -> ManualGrade:
    """Return `manual_grade` as it is stored for `mark`. Raise `UsageError` if it is invalid."""
    score, adjustment, rubric = manual_grade.score, manual_grade.adjustment, mark.rubric
    if score is not None and not 0 <= score <= mark.max_points:
        max_points = format_score(mark.max_points)
        raise UsageError(f"The score must be from 0 to {max_points}, not {score:g}.")
    if not math.isfinite(manual_grade.extra_credit):
        raise UsageError("Extra credit must be a number.")
    if not math.isfinite(adjustment):
        raise UsageError("The adjustment must be a number.")
    if len(manual_grade.comment) > MAX_COMMENT_LENGTH:
        raise UsageError(f"A comment can have at most {MAX_COMMENT_LENGTH:,} characters.")
    item_ids = tuple(manual_grade.selected_item_ids)
    if score is None and (adjustment or rubric.has_priced_item(item_ids)):
        score = rubric.compute_score(item_ids, adjustment)
    manual_grade = replace(
        manual_grade,
        score=None if score is None else float(score),
        comment=replace_surrogates(manual_grade.comment),
        selected_item_ids=item_ids,
        marker=replace_surrogates(manual_grade.marker).strip()[:MAX_MARKER_LENGTH],
    )
    return drop_deleted_items(reconcile_adjustment(manual_grade, rubric), rubric)


def replace_surrogates(text: str) -> str:
    """Replace the lone surrogates in `text`, which JSON allows and the database rejects."""
    return text.encode("utf-8", "replace").decode()
