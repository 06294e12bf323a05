"""Stage 2: decide which of a student's attempts counts, and record it."""

from dataclasses import dataclass, replace
from functools import partial

from lipkit.notebook.exceptions import UngradableSubmissionError, UsageError
from lipkit.notebook.loader import load_submission
from lipkit.notebook.merge import MergedNotebook

from ..authoring.assignment import Assignment
from ..gradebook.models import SubmissionRecord, SubmissionStatus
from ..gradebook.scores import clear_scores
from ..gradebook.store import GradebookStore
from ..submissions.attempts import Attempt
from ..submissions.selection import choose_counted_attempt, find_timing_attempt
from ..submissions.supplementary_files import (
    SupplementaryFile,
    find_supplementary_files,
    flag_supplementary_answers,
)
from .ingest import IngestedSubmission
from .large_notebooks import reduce_large_notebooks

# A student's answers merged into the released notebook, and the student's files by path.
LoadedSubmission = tuple[MergedNotebook, dict[str, bytes]]


@dataclass
class SelectedAttempt:
    """The attempt that counts for one student, which is the input of the grade stage."""

    student_id: str
    attempt: Attempt
    record: SubmissionRecord  # as the select stage saved it


def select_attempt(
    store: GradebookStore, assignment: Assignment, submission: IngestedSubmission
) -> SelectedAttempt | None:
    """Select the attempt that counts, copy it to submitted/, and update the student's record.

    If the student has no attempt, record the submission as missing and return None.
    """
    student_id = submission.student_id
    attempt_store = store.get_attempt_store(student_id)
    attempts = attempt_store.list_attempts()
    if not attempts:
        _save_missing_submission(store, student_id)
        return None
    attempt, notes = choose_counted_attempt(
        attempts,
        submission.record.chosen_attempt_number,
        partial(get_load_error, assignment=assignment),
    )
    if attempt != submission.submitted_attempt:
        attempt_store.write_submitted_directory(attempt)
    supplementary_files = find_supplementary_files(
        attempts, attempt, assignment.student_notebook, assignment.data_files.values()
    )
    record = _save_selection(store, student_id, attempts, attempt, supplementary_files, notes)
    return SelectedAttempt(student_id, attempt, record)


def set_chosen_attempt(
    store: GradebookStore, student_id: str, attempt_number: int | None
) -> SubmissionRecord:
    """Save the instructor's choice of attempt, and return the updated record.

    With `attempt_number=None`, the latest attempt that can be graded counts.
    """
    attempt_store = store.get_attempt_store(student_id)
    if attempt_number is not None and attempt_store.get_attempt(attempt_number) is None:
        raise UsageError(f"{student_id} has no attempt {attempt_number}.")
    with store.write_transaction():
        record = replace(store.get_record(student_id), chosen_attempt_number=attempt_number)
        store.save_record(student_id, record)
    return record


def choose_received_attempt(
    store: GradebookStore, assignment: Assignment, submission: IngestedSubmission
) -> None:
    """Make `submission.received_attempt` the instructor's choice, if it can be graded."""
    attempt = submission.received_attempt
    if attempt is not None and not get_load_error(attempt, assignment):
        submission.record = set_chosen_attempt(store, submission.student_id, attempt.number)


def load_attempt(
    attempt: Attempt, assignment: Assignment, supplementary_files: list[SupplementaryFile]
) -> LoadedSubmission:
    """Read and merge `attempt`. Raise `UngradableSubmissionError` if it cannot be graded."""
    student_files = reduce_large_notebooks(attempt.read_student_files())
    merged = load_submission(
        student_files,
        assignment.student_notebook,
        attempt.source.upload_ids,
        data_contents=assignment.data_files.values(),
    )
    merged.notes += flag_supplementary_answers(merged.nb, supplementary_files)
    return merged, student_files


def get_load_error(attempt: Attempt, assignment: Assignment) -> str:
    """Return the reason why `attempt` cannot be loaded for grading, or "" if it can be."""
    try:
        # The result is discarded, because retaining one for each student would exhaust memory.
        load_attempt(attempt, assignment, supplementary_files=[])
    except UngradableSubmissionError as error:
        return str(error)
    except Exception as error:  # one malformed file must not stop the grading of other students
        return f"the grader failed on it: {error!r}"
    return ""


def _save_missing_submission(store: GradebookStore, student_id: str) -> None:
    with store.write_transaction():
        stored_record = store.find_record(student_id)
        record = replace(
            stored_record or SubmissionRecord(),
            status=SubmissionStatus.MISSING,
            is_grading_pending=False,
            chosen_attempt_number=None,
            attempt_number=0,
            content_digest="",
            attempt_count=0,
            supplementary_files=[],
            selection_notes=[],
            grading_notes=[],
        )
        store.add_student(student_id, record.student_name)
        clear_scores(store, student_id, record)
        if record != stored_record:
            store.save_record(student_id, record)


def _save_selection(
    store: GradebookStore,
    student_id: str,
    attempts: list[Attempt],
    attempt: Attempt,
    supplementary_files: list[SupplementaryFile],
    notes: list[str],
) -> SubmissionRecord:
    """Record that `attempt`, one of `attempts`, counts. Return the updated record."""
    timing_attempt = find_timing_attempt(attempts, attempt)
    if timing_attempt.number != attempt.number:
        timing_note = (
            f"attempt {attempt.number} has no time of handing in, "
            f"so attempt {timing_attempt.number}'s is used"
        )
        notes = [*notes, timing_note]
    with store.write_transaction():
        previous = store.get_record(student_id)
        record = replace(
            previous,
            attempt_number=attempt.number,
            content_digest=attempt.content_digest,
            flagged_late=timing_attempt.source.flagged_late,
            timestamp=timing_attempt.timestamp,
            worksheet_status=timing_attempt.worksheet_status,
            attempt_count=len(attempts),
            supplementary_files=supplementary_files,
            selection_notes=notes,
        )
        if platform_sources := [other.source for other in attempts if other.source.platform]:
            record.student_name = platform_sources[-1].student_name
            record.platform = platform_sources[-1].platform
        # Without a new attempt, the list can differ only because lipkit was upgraded.
        has_new_supplementary_files = (
            record.supplementary_files != previous.supplementary_files
            and record.attempt_count != previous.attempt_count
        )
        if (
            record.attempt_number != previous.attempt_number
            or record.content_digest != previous.content_digest
            or has_new_supplementary_files
        ):
            # The stored scores are for other files, so they stop counting immediately.
            record.status = SubmissionStatus.HELD
            record.is_grading_pending = True
            record.grading_notes = []
        store.add_student(student_id, record.student_name)
        if record != previous:
            store.save_record(student_id, record)
    return record
