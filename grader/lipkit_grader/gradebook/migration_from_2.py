"""Migration from format 2 (lipkit 0.2), whose marks were also keyed by the prompt and the points.

The new keys are computed from the graded notebooks that the marks refer to.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import sqlalchemy as sql
from nbformat import NotebookNode

from ..submissions.attempts import Attempt
from ..submissions.supplementary_files import SupplementaryFile
from . import serialization
from .database import MARK_TABLE
from .mark_history import find_mark
from .mark_inputs import SubmissionAnswers, identify_answers
from .models import ManualGrade, MarkInputs, StoredMark, SubmissionRecord
from .nbgrader_sync import get_grade_columns
from .serialization import JsonObject
from .store import GradebookStore

PENDING_SENTINEL = "not graded yet; run `lipkit grade` again"  # a member of "repairs"


def migrate_students(
    store: GradebookStore, data_contents: Sequence[bytes]
) -> dict[str, SubmissionRecord]:
    """Convert every student's marks, and return their converted records for the caller to save."""
    is_own_row = MARK_TABLE.c.assignment == store.assignment_name
    legacy_marks = defaultdict(list)
    query = sql.select(MARK_TABLE).where(is_own_row).order_by(MARK_TABLE.c.id)
    for row in store.session.execute(query).all():
        legacy_marks[row.student].append((row.cell, row.data))
    store.session.execute(MARK_TABLE.delete().where(is_own_row))
    legacy_records = store.read_all_record_json()
    records = {}
    for student_id in legacy_records.keys() | legacy_marks.keys():
        legacy_record = legacy_records.get(student_id, {"repairs": [], "bases": {}})
        record = _migrate_record(store, student_id, legacy_record, data_contents)
        _migrate_marks(
            store,
            student_id,
            record,
            legacy_record["bases"],
            legacy_marks[student_id],
            data_contents,
        )
        records[student_id] = record
    return records


def identify_stored_answers(
    nb: NotebookNode,
    attempt: Attempt | None,
    data_contents: Sequence[bytes],
    supplementary_files: Sequence[SupplementaryFile] = (),
) -> SubmissionAnswers:
    files = attempt.read_available_files() if attempt else {}
    return identify_answers(nb, files, data_contents, supplementary_files)


def _migrate_record(
    store: GradebookStore,
    student_id: str,
    legacy_record: JsonObject,
    data_contents: Sequence[bytes],
) -> SubmissionRecord:
    record = serialization.deserialize_submission_record(legacy_record | {"bases": {}})
    record.is_grading_pending = PENDING_SENTINEL in record.grading_notes
    record.grading_notes = [note for note in record.grading_notes if note != PENDING_SENTINEL]
    answers = SubmissionAnswers()
    if legacy_record["bases"] and (nb := store.read_notebook(student_id, record.notebook_key)):
        attempt = store.get_attempt_store(student_id).get_attempt(record.notebook_attempt_number)
        answers = identify_stored_answers(nb, attempt, data_contents, record.supplementary_files)
    record.answers, record.documents = answers.answers, answers.documents
    record.mark_inputs = {
        cell_id: answers.mark_inputs.get(cell_id) or MarkInputs(answer, points, result)
        for cell_id, (answer, _question, points, result) in legacy_record["bases"].items()
    }
    return record


def _migrate_marks(
    store: GradebookStore,
    student_id: str,
    record: SubmissionRecord,
    legacy_inputs: dict[str, list[object]],
    legacy_marks: list[tuple[str, JsonObject]],
    data_contents: Sequence[bytes],
) -> None:
    """Save the (cell id, JSON) pairs in `legacy_marks`, which are oldest first, under new keys.

    A mark that had stopped counting only because its question changed now counts again, unless
    the answer has been marked since.
    """

    @cache
    def identify_marked_answers(notebook_key: str, attempt_number: int) -> dict[str, MarkInputs]:
        nb = store.read_notebook(student_id, notebook_key) if notebook_key else None
        attempt = store.get_attempt_store(student_id).get_attempt(attempt_number)
        return identify_stored_answers(nb, attempt, data_contents).mark_inputs if nb else {}

    counted_marks = {}
    for cell_id, data in legacy_marks:
        mark, basis = _deserialize_mark(data), data["basis"]
        row = [basis["answer"], basis["question"], basis["points"], basis["result"]]
        current_row = legacy_inputs.get(cell_id, [None] * 4)
        if (row[0], row[3]) == (current_row[0], current_row[3]):
            inputs = record.mark_inputs[cell_id]
        else:
            marked_inputs = identify_marked_answers(mark.notebook_key, mark.attempt_number)
            inputs = marked_inputs.get(cell_id, mark.inputs)
        mark = replace(mark, inputs=replace(inputs, max_points=basis["points"]))
        if row == current_row:
            counted_marks[cell_id] = mark
        else:
            store.save_mark(student_id, cell_id, mark)

    submitted_notebook = store.find_submitted_notebook(student_id) if legacy_marks else None
    for cell_id, columns in get_grade_columns(store, submitted_notebook).items():
        score = columns.grade.manual_score if columns.grade else None
        has_comment = columns.comment and columns.comment.manual_comment
        has_extra_credit = columns.grade and columns.grade.extra_credit
        if counted_mark := counted_marks.pop(cell_id, None):
            if counted_mark.manual_grade.score != score:
                # Format 2 dropped the selection when another program changed the score.
                manual_grade = replace(counted_mark.manual_grade, score=score, selected_item_ids=())
                counted_mark = replace(counted_mark, manual_grade=manual_grade)
            store.save_mark(student_id, cell_id, counted_mark)
        elif cell_id not in record.mark_inputs:
            continue
        elif score is not None or has_comment or has_extra_credit:
            # The columns hold a later mark, which must not inherit an earlier one's selection.
            store.delete_mark(
                student_id, cell_id, StoredMark(ManualGrade(), record.mark_inputs[cell_id])
            )
        elif find_mark(columns.read_history(), record.mark_inputs[cell_id]):
            columns.restore_mark(record)
    for cell_id, mark in counted_marks.items():
        store.save_mark(student_id, cell_id, mark)


def _deserialize_mark(data: JsonObject) -> StoredMark:
    basis = data["basis"]
    new_fields = {
        "entry": data["entry"] | {"adjustment": 0.0, "marker": ""},
        "basis": [basis["answer"], basis["points"], basis["result"], []],
        "unseen": [],
    }
    return serialization.deserialize_stored_mark(data | new_fields)
