"""Migration from format 1 (lipkit 0.1), which stored neither attempts nor earlier marks."""

import json
from collections.abc import Sequence

import nbformat
from nbgrader import api

from ..submissions.attempts import SubmissionSource
from .migration_from_2 import identify_stored_answers
from .models import ManualGrade, MarkInputs, StoredMark, SubmissionRecord, SubmissionStatus
from .nbgrader_sync import get_grade_columns
from .serialization import JsonObject
from .store import GradebookStore

UNKNOWN_DIGEST = "unknown"  # for an answer that format 1 did not retain; equals no real digest
LEGACY_SOURCE_FILENAME = "lipkit-origin.json"


def migrate_students(
    store: GradebookStore, data_contents: Sequence[bytes]
) -> dict[str, SubmissionRecord]:
    """Convert every student's marks, and return their converted records for the caller to save."""
    records = {}
    for student_id, legacy_record in store.read_all_record_json().items():
        records[student_id] = _migrate_record(store, student_id, legacy_record, data_contents)
        _migrate_marks(store, student_id, records[student_id], legacy_record["shelved"])
    return records


def _migrate_record(
    store: GradebookStore,
    student_id: str,
    legacy_record: JsonObject,
    data_contents: Sequence[bytes],
) -> SubmissionRecord:
    """Convert `legacy_record`, and store the student's submitted/ directory as an attempt."""
    record = SubmissionRecord(
        status=SubmissionStatus(legacy_record["status"]),
        student_name=legacy_record["name"],
        platform=legacy_record["platform"],
        id_aliases=[],
        assignment_digest=legacy_record["version"],
        grading_notes=legacy_record["notes"],
        mistakes=legacy_record["mistakes"],
    )
    attempt_store = store.get_attempt_store(student_id)
    source_path = attempt_store.submitted_directory / LEGACY_SOURCE_FILENAME
    source = SubmissionSource()
    if source_path.is_file():
        source = SubmissionSource.from_json(json.loads(source_path.read_bytes()))
    if attempt := attempt_store.import_submitted_directory(source):
        record.attempt_number = attempt.number
        record.notebook_attempt_number = attempt.number
        record.attempt_count = attempt.number
        record.content_digest = attempt.content_digest
        record.timestamp = attempt.timestamp
        record.flagged_late = source.flagged_late

    autograded_path = store.get_autograded_path(student_id)
    if autograded_path.is_file():
        nb = nbformat.v4.reads(autograded_path.read_text("utf-8"))
        record.notebook_key = store.save_notebook(student_id, nb)
        answers = identify_stored_answers(nb, attempt, data_contents)
        record.mark_inputs = answers.mark_inputs
        record.answers = answers.answers
        record.documents = answers.documents
    return record


def _migrate_marks(
    store: GradebookStore,
    student_id: str,
    record: SubmissionRecord,
    removed_cell_marks: dict[str, JsonObject],
) -> None:
    """Archive the marks whose cells were removed, or whose answers changed after marking."""
    columns_by_cell = get_grade_columns(store, store.find_submitted_notebook(student_id))
    for cell_id, values in removed_cell_marks.items():
        if cell_id not in columns_by_cell:
            manual_grade = ManualGrade(
                score=values.get("manual_score"),
                comment=values.get("manual_comment", ""),
                extra_credit=values.get("extra_credit", 0.0),
            )
            mark = StoredMark(manual_grade, MarkInputs(UNKNOWN_DIGEST))
            store.save_mark(student_id, cell_id, mark)
    for cell_id, columns in columns_by_cell.items():
        if _is_stale_grade(columns.grade):
            max_points = record.get_mark_inputs(cell_id).max_points
            # The notebook that was marked is gone. Listing the cell as undecided stores no
            # automatic score with the mark, so that a marker always has to review it.
            previous_record = SubmissionRecord(
                mark_inputs={cell_id: MarkInputs(UNKNOWN_DIGEST, max_points=max_points)},
                undecided_cell_ids=[cell_id],
            )
            columns.archive_mark(previous_record)


def _is_stale_grade(grade: api.Grade | None) -> bool:
    """Return whether `grade` has a manual score that lipkit 0.1 flagged for review."""
    return grade is not None and grade.manual_score is not None and grade.needs_manual_grade
