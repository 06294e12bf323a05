"""Synchronization of manual grades between `lipkit_mark` and nbgrader's columns.

Formgrader and nbgrader's API read and write only nbgrader's `Grade` and `Comment` rows, which hold
one value per cell. When a cell's inputs change, that value is archived in `lipkit_mark` under the
old inputs, and any value stored for the new inputs is restored.
"""

from dataclasses import dataclass, replace

from nbgrader import api

from .mark_history import find_manual_grade, find_mark, needs_manual_score
from .models import ManualGrade, StoredMark, SubmissionRecord
from .rubric import Rubric
from .store import GradebookStore


def merge_column_values(
    stored_grade: ManualGrade, score: float | None, extra_credit: float | None, comment: str | None
) -> ManualGrade:
    """Return `stored_grade` updated with the values in nbgrader's columns, which take precedence.

    If the scores differ, another program has changed `score`, so its marker is unknown. The
    selected items stay unless the score was cleared.
    """
    if score != stored_grade.score:
        item_ids = () if score is None else stored_grade.selected_item_ids
        stored_grade = replace(
            stored_grade, score=score, selected_item_ids=item_ids, adjustment=0.0, marker=""
        )
    if (extra_credit or 0.0, comment or "") == (stored_grade.extra_credit, stored_grade.comment):
        return stored_grade
    return replace(stored_grade, extra_credit=extra_credit or 0.0, comment=comment or "")


@dataclass
class GradeColumns:
    """nbgrader's rows for one student and one cell."""

    store: GradebookStore
    student_id: str
    cell_id: str
    rubric: Rubric
    grade: api.Grade | None  # None for an answer that a test scores
    comment: api.Comment | None  # None for a test

    def archive_mark(self, record: SubmissionRecord) -> None:
        """Save the columns' values under the cell's inputs in `record`, and clear the columns."""
        inputs, history = record.get_mark_inputs(self.cell_id), self.read_history()
        stored_grade = find_manual_grade(history, inputs, self.rubric)
        manual_grade = merge_column_values(
            stored_grade,
            score=self.grade.manual_score if self.grade else None,
            extra_credit=self.grade.extra_credit if self.grade else None,
            comment=self.comment.manual_comment if self.comment else stored_grade.comment,
        )
        if self.cell_id in record.mark_inputs or manual_grade.has_points or manual_grade.comment:
            stored_mark = find_mark(history, inputs)
            is_unchanged = manual_grade.score == stored_grade.score
            mark = StoredMark(
                manual_grade,
                inputs,
                auto_score=self._get_final_auto_score(record),
                notebook_key=record.notebook_key,
                attempt_number=record.notebook_attempt_number,
                unseen_checksums=stored_mark.unseen_checksums
                if stored_mark and is_unchanged
                else (),
            )
            self.store.save_mark(self.student_id, self.cell_id, mark)
        self._write_columns(ManualGrade())
        # Formgrader saves by row id. New ids stop a page that shows the old answer from saving.
        for row in filter(None, (self.grade, self.comment)):
            row.id = api.new_uuid()

    def restore_mark(self, record: SubmissionRecord) -> None:
        """Set the columns to the manual grade stored for the cell's inputs in `record`, if any."""
        inputs = record.get_mark_inputs(self.cell_id)
        self._write_columns(find_manual_grade(self.read_history(), inputs, self.rubric))
        self.update_pending_flag(record)

    def update_pending_flag(self, record: SubmissionRecord) -> None:
        """Recompute nbgrader's `needs_manual_grade` column."""
        if self.grade is not None:
            self.grade.needs_manual_grade = needs_manual_score(
                self.read_history(),
                record.get_mark_inputs(self.cell_id),
                ManualGrade(self.grade.manual_score, extra_credit=self.grade.extra_credit or 0.0),
                self._get_final_auto_score(record),
            )

    def read_history(self) -> list[StoredMark]:
        history = self.store.get_mark_history([self.student_id], self.cell_id)
        return history[self.student_id, self.cell_id]

    def _get_final_auto_score(self, record: SubmissionRecord) -> float | None:
        if self.grade is None or self.cell_id in record.undecided_cell_ids:
            return None
        return self.grade.auto_score

    def _write_columns(self, manual_grade: ManualGrade) -> None:
        if self.grade is not None:
            self.grade.manual_score = manual_grade.score
            self.grade.extra_credit = manual_grade.extra_credit or None
        if self.comment is not None:
            self.comment.manual_comment = manual_grade.comment or None


def get_grade_columns(
    store: GradebookStore, submitted_notebook: api.SubmittedNotebook | None
) -> dict[str, GradeColumns]:
    """Return the rows of `submitted_notebook` by cell id, or {} if it is None."""
    if submitted_notebook is None:
        return {}
    student_id = submitted_notebook.student.id
    grades = {grade.name: grade for grade in submitted_notebook.grades}
    comments = {comment.name: comment for comment in submitted_notebook.comments}
    rubrics = store.get_rubrics()
    return {
        cell_id: GradeColumns(
            store,
            student_id,
            cell_id,
            rubrics.get(cell_id, Rubric()),
            grades.get(cell_id),
            comments.get(cell_id),
        )
        for cell_id in grades | comments
    }
