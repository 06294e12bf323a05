"""Converting the records of formats 1 and 2, which held no copy of the assignment, to format 3."""

from lipkit.notebook.exceptions import UsageError

from . import migration_from_1, migration_from_2
from .assignment_sync import merge_schemes
from .models import FORMAT_VERSION, AssignmentRecord, GradedCell, SubmissionRecord, SubmissionStatus
from .store import ASSIGNMENT_ROW_ID, GradebookStore
from .versions import (
    compute_version_key,
    get_title,
    read_solution_notebook,
    try_load_assignment,
    write_version,
)

STUDENT_MIGRATIONS = {1: migration_from_1.migrate_students, 2: migration_from_2.migrate_students}
# Formats 1 and 2 stored these notes only as text, with these endings.
UNDECIDED_NOTE_SUFFIX = "awaits a marker"
REVIEW_NOTE_SUFFIX = "may hold it"


def migrate_store(store: GradebookStore) -> None:
    """Convert the assignment in `store` to `FORMAT_VERSION`, if it has an older format.

    Questions, points and scores come from the records. Model answers and mark schemes come from
    solutions/ if it is readable, and otherwise from the next `lipkit grade`. An interruption is
    safe, because files are only added and the rows change in one transaction.
    """
    format_version = _read_format_version(store)
    if format_version > FORMAT_VERSION:
        raise UsageError(f"The records in {store.output_directory} need a newer version of lipkit.")
    if format_version == FORMAT_VERSION:
        return
    assignment = try_load_assignment(store)
    data_contents = list(assignment.data_files.values()) if assignment else []
    with store.write_transaction():
        if _read_format_version(store) == FORMAT_VERSION:
            return  # another process migrated it while this one waited for the lock
        assignment_record = _migrate_assignment_record(store)
        store.save_assignment_record(assignment_record)
        for student_id, record in STUDENT_MIGRATIONS[format_version](store, data_contents).items():
            _complete_record(record, assignment_record.assignment_digest)
            store.save_record(student_id, record)
        if assignment:
            assignment_record.version_key = compute_version_key(assignment)
            write_version(store, assignment, assignment_record.version_key)
            merge_schemes(store, assignment.solution_notebook, assignment_record.questions)
        nb = assignment.solution_notebook if assignment else read_solution_notebook(store)
        assignment_record.title = get_title(nb)
        store.save_assignment_record(assignment_record)


def _read_format_version(store: GradebookStore) -> int:
    data = store.read_record_json(ASSIGNMENT_ROW_ID)
    return data.get("format", 1) if data else FORMAT_VERSION


def _migrate_assignment_record(store: GradebookStore) -> AssignmentRecord:
    data = store.read_record_json(ASSIGNMENT_ROW_ID)
    notebook_row = store.get_notebook_row()
    points = {row.name: row.max_score for row in notebook_row.grade_cells}
    answer_ids = {row.name for row in notebook_row.solution_cells}
    questions = {
        cell_id: GradedCell(heading, points[cell_id], is_manual=cell_id in answer_ids)
        for cell_id, heading in data["exercises"].items()
        if cell_id in points
    }
    return AssignmentRecord(data["version"], questions_by_version={data["version"]: questions})


def _complete_record(record: SubmissionRecord, assignment_digest: str) -> None:
    """Set the fields of `record` that neither older format has."""
    if record.status == SubmissionStatus.GRADED and record.assignment_digest != assignment_digest:
        # A run was interrupted, and the questions of this student's version were not stored.
        record.status, record.is_grading_pending = SubmissionStatus.HELD, True
    record.assignment_digest = assignment_digest
    record.held_digest = record.compute_submission_digest()
    notes = [note for note in record.grading_notes if not note.endswith(UNDECIDED_NOTE_SUFFIX)]
    record.grading_notes = notes
    record.review_notes = [note for note in notes if note.endswith(REVIEW_NOTE_SUFFIX)]
