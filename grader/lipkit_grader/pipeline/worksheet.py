"""Storing the lateness and drafts that Moodle's grading worksheet reports.

They are stored with the attempts, so that the table, the feedback and the export use one penalty.
"""

from dataclasses import replace
from datetime import UTC, datetime

from ..gradebook.grades import compute_grades
from ..gradebook.late_policy import MAX_UTC_OFFSET
from ..gradebook.models import StudentGrade
from ..gradebook.store import GradebookStore
from ..lms.grade_export import match_rows, parse_grade_sheet
from ..lms.moodle import MoodleSheet
from ..lms.moodle_status import parse_modification_time, parse_status
from ..submissions.attempts import MOODLE, Attempt
from ..submissions.selection import find_timing_attempt, sort_latest_first
from ..submissions.worksheet_status import WorksheetStatus
from .messages import format_student_list


def import_worksheet_statuses(
    store: GradebookStore, sheet_text: str, column_title: str | None
) -> list[str]:
    """Store each student's status if `sheet_text` is Moodle's; return warnings to print."""
    sheet = parse_grade_sheet(sheet_text, store.assignment_name, column_title)
    if not isinstance(sheet, MoodleSheet):
        return []
    matches, _ = match_rows(sheet, compute_grades(store))
    messages, unreadable_names = [], []
    for grade, rows in matches:
        if not (attempt := _find_described_attempt(store, grade)):
            continue
        try:
            statuses = [parse_status(sheet.get_titled_cell(row, "status")) for row in rows]
        except ValueError:
            unreadable_names.append(grade.display_name)
            continue
        # The members of a group have different statuses if only some have an extension.
        status = min(filter(None, statuses), key=lambda status: status.late_seconds, default=None)
        if status is None:
            continue
        received_at = store.get_attempt_store(grade.student_id).get_last_receipt_time(attempt)
        if _is_superseded(
            received_at, sheet.get_titled_cell(rows[0], "last modified (submission)")
        ):
            messages.append(
                f"{grade.display_name}: changed their submission after the download, so its "
                "lateness was not applied; grade a new download"
            )
            continue
        _save_status(store, grade.student_id, attempt, status)
        if status.is_draft:
            messages.append(f"{grade.display_name}: is a draft in Moodle, but was graded")
    if unreadable_names:
        messages.append(
            f"The worksheet's Status cannot be read for {format_student_list(unreadable_names)}, "
            "so their lateness and drafts are unknown. Download it with Moodle in English."
        )
    return messages


def _find_described_attempt(store: GradebookStore, grade: StudentGrade) -> Attempt | None:
    """Return the latest attempt from Moodle, or else the latest attempt if it has no timestamp."""
    attempts = sort_latest_first(store.get_attempt_store(grade.student_id).list_attempts())
    candidates = [attempt for attempt in attempts if attempt.source.platform == MOODLE]
    candidates += [attempt for attempt in attempts[:1] if not attempt.timestamp]
    return next(iter(candidates), None)


def _is_superseded(received_at: datetime, modified_text: str) -> bool:
    """Return whether `modified_text` is between `received_at` and now, in any zone."""
    local_time = parse_modification_time(modified_text)
    if local_time is None:
        return False
    earliest_time = local_time.replace(tzinfo=UTC) - MAX_UTC_OFFSET
    return received_at < earliest_time < datetime.now(UTC)


def _save_status(
    store: GradebookStore, student_id: str, attempt: Attempt, status: WorksheetStatus
) -> None:
    """Store `status` with `attempt`, and in the record if it decides the counted attempt's time."""
    attempt_store = store.get_attempt_store(student_id)
    attempt_store.save_worksheet_status(attempt, status)
    record = store.get_record(student_id)
    if counted_attempt := attempt_store.get_attempt(record.attempt_number):
        timing_attempt = find_timing_attempt(attempt_store.list_attempts(), counted_attempt)
        if timing_attempt.worksheet_status != record.worksheet_status:
            with store.write_transaction():
                record = replace(
                    store.get_record(student_id), worksheet_status=timing_attempt.worksheet_status
                )
                store.save_record(student_id, record)
