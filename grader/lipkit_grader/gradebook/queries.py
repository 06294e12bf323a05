"""Bulk reading of marks.

These queries select columns and not ORM objects, because a class has thousands of marks and the
marking page reads them while a marker waits.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from typing import Any

import sqlalchemy as sql
from nbgrader import api

from .manual_scores import drop_deleted_items, reconcile_adjustment
from .mark_history import find_manual_grade, find_mark, find_previous_mark, find_suggestion
from .models import (
    AnswerSummary,
    GradedCell,
    ManualGrade,
    Mark,
    MarkInputs,
    StoredMark,
    SubmissionRecord,
)
from .nbgrader_sync import merge_column_values
from .rubric import Rubric
from .store import GradebookStore


class GradebookSnapshot:
    """The gradebook's rows for `student_ids`, or for all students if it is empty, in memory."""

    def __init__(self, store: GradebookStore, student_ids: Collection[str] = ()) -> None:
        self.assignment_record = store.get_assignment_record()
        self._records = store.get_all_records(student_ids)
        self._history = store.get_mark_history(student_ids)
        self._rubrics = store.get_rubrics()
        grade_columns = (
            api.Grade.auto_score,
            api.Grade.manual_score,
            api.Grade.extra_credit,
            api.Grade.needs_manual_grade,
        )
        self._grades = query_cell_values(store, api.Grade, *grade_columns, student_ids=student_ids)
        self._comments = query_cell_values(
            store, api.Comment, api.Comment.manual_comment, student_ids=student_ids
        )
        self._students = _query_students(store, student_ids)

    def get_record(self, student_id: str) -> SubmissionRecord:
        return self._records.get(student_id) or SubmissionRecord()

    def get_name_and_extension(self, student_id: str) -> tuple[str, timedelta]:
        """Return the student's name and deadline extension in nbgrader's tables."""
        return self._students.get(student_id, ("", timedelta()))

    def has_scores(self, student_id: str) -> bool:
        return bool(self._grades[student_id])

    def get_comments(self, student_id: str) -> dict[str, str]:
        """Return the non-empty comments in nbgrader's columns, by cell id."""
        return {cell_id: text for cell_id, (text,) in self._comments[student_id].items() if text}

    def build_marks(
        self, student_id: str, record: SubmissionRecord, questions: dict[str, GradedCell]
    ) -> dict[str, Mark]:
        """Return the marks of a graded submission by cell id, in the order of `questions`."""
        return {
            cell_id: self._build_mark(student_id, record, cell_id, question.is_manual)
            for cell_id, question in questions.items()
            if cell_id in self._grades[student_id]
        }

    def build_held_mark(
        self, student_id: str, record: SubmissionRecord, cell_id: str, question: GradedCell
    ) -> Mark:
        """Return a mark of a held or missing submission. nbgrader's columns do not hold these."""
        inputs = record.get_held_inputs(question.max_points)
        history = self._history.get((student_id, cell_id), [])
        rubric = self._get_rubric(cell_id, inputs)
        manual_grade = find_manual_grade(history, inputs, rubric)
        return Mark(
            cell_id,
            inputs,
            is_manual=question.is_manual,
            manual_grade=drop_deleted_items(manual_grade, rubric),
            suggestion=find_suggestion(history, inputs, manual_grade, rubric),
            rubric=rubric,
        )

    def _build_mark(
        self, student_id: str, record: SubmissionRecord, cell_id: str, is_manual: bool
    ) -> Mark:
        auto_score, manual_score, extra_credit, needs_grade = self._grades[student_id][cell_id]
        inputs = record.get_mark_inputs(cell_id)
        history = self._history.get((student_id, cell_id), [])
        rubric = self._get_rubric(cell_id, inputs)
        stored_grade = find_manual_grade(history, inputs, rubric)
        # A test has no comment row.
        (comment,) = self._comments[student_id].get(cell_id, [stored_grade.comment])
        manual_grade = merge_column_values(stored_grade, manual_score, extra_credit, comment)
        new_checksums = _find_new_checksums(history, inputs, manual_grade)
        return Mark(
            cell_id,
            inputs,
            is_manual=is_manual,
            auto_score=auto_score,
            manual_grade=drop_deleted_items(reconcile_adjustment(manual_grade, rubric), rubric),
            suggestion=find_suggestion(history, inputs, manual_grade, rubric),
            is_undecided=cell_id in record.undecided_cell_ids,
            is_pending=manual_score is None and (auto_score is None or bool(needs_grade)),
            notebook_key=record.notebook_key,
            rubric=rubric,
            answer=record.answers.get(cell_id, AnswerSummary()),
            new_file_names=tuple(sorted(record.documents[checksum] for checksum in new_checksums)),
            decisions=record.decisions.get(cell_id),
        )

    def _get_rubric(self, cell_id: str, inputs: MarkInputs) -> Rubric:
        return (self._rubrics.get(cell_id) or Rubric()).rescale(inputs.max_points)


def _find_new_checksums(
    history: list[StoredMark], inputs: MarkInputs, manual_grade: ManualGrade
) -> set[str]:
    """Return the checksums of the documents that arrived after the cell was last given a score."""
    if not inputs.document_checksums:
        return set()
    if manual_grade.score is None:
        mark = find_previous_mark(history, inputs)
    else:
        mark = find_mark(history, inputs)
        if mark and mark.manual_grade.score != manual_grade.score and mark.inputs == inputs:
            return set()  # it has been marked again through nbgrader
    return set(inputs.document_checksums) - mark.seen_checksums if mark else set()


def query_cell_values(
    store: GradebookStore,
    table: type[api.Grade | api.Comment],
    *columns: sql.Column,
    student_ids: Collection[str] = (),
    cell_id: str | None = None,
) -> dict[str, dict[str, list[Any]]]:
    """Return the values of `columns` of `table`, by student id and then by cell id.

    `student_ids` and `cell_id` filter the result if they are given.
    """
    query = (
        sql.select(api.SubmittedAssignment.student_id, api.BaseCell.name, *columns)
        .select_from(api.Notebook)
        .join(api.Assignment, api.Assignment.id == api.Notebook.assignment_id)
        .join(api.SubmittedAssignment, api.SubmittedAssignment.assignment_id == api.Assignment.id)
        .join(
            api.SubmittedNotebook,
            (api.SubmittedNotebook.assignment_id == api.SubmittedAssignment.id)
            & (api.SubmittedNotebook.notebook_id == api.Notebook.id),
        )
        .join(api.BaseCell, api.BaseCell.notebook_id == api.Notebook.id)
        .join(
            table,
            (table.cell_id == api.BaseCell.id) & (table.notebook_id == api.SubmittedNotebook.id),
        )
        .where(api.Assignment.name == store.assignment_name)
        .where(api.Notebook.name == store.assignment_name)
    )
    if student_ids:
        query = query.where(api.SubmittedAssignment.student_id.in_(student_ids))
    if cell_id is not None:
        query = query.where(api.BaseCell.name == cell_id)
    values_by_student: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    for row_student_id, row_cell_id, *values in store.session.execute(query):
        values_by_student[row_student_id][row_cell_id] = values
    return values_by_student


def _query_students(
    store: GradebookStore, student_ids: Collection[str]
) -> dict[str, tuple[str, timedelta]]:
    """Return each student's full name and deadline extension, by student id."""
    assignment_id = sql.select(api.Assignment.id).filter_by(name=store.assignment_name)
    query = sql.select(
        api.Student.id,
        api.Student.first_name,
        api.Student.last_name,
        api.SubmittedAssignment.extension,
    ).outerjoin(
        api.SubmittedAssignment,
        (api.SubmittedAssignment.student_id == api.Student.id)
        & api.SubmittedAssignment.assignment_id.in_(assignment_id),
    )
    if student_ids:
        query = query.where(api.Student.id.in_(student_ids))
    return {
        row_student_id: (f"{first_name or ''} {last_name or ''}".strip(), extension or timedelta())
        for row_student_id, first_name, last_name, extension in store.session.execute(query)
    }
