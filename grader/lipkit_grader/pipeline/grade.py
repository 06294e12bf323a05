"""Stage 3: run the autograder on each selected attempt that has changed, and save the results."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lipkit.notebook import filesystem
from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.loader import load_submission

from ..authoring.assignment import Assignment
from ..autograder.batch import AutogradeResult, autograde_submissions
from ..autograder.fingerprint import compute_fingerprint
from ..gradebook.assignment_sync import delete_unused_cell_rows, save_version
from ..gradebook.deadline import apply_configured_deadline
from ..gradebook.directory import acquire_grading_lock
from ..gradebook.grades import compute_grades
from ..gradebook.mark_inputs import SubmissionAnswers, identify_answers
from ..gradebook.models import SubmissionRecord, SubmissionStatus
from ..gradebook.regrading import RegradeGuard, TotalChange
from ..gradebook.scores import clear_scores, save_scores, sync_late_penalties, sync_notebook_files
from ..gradebook.store import GradebookStore
from ..gradebook.versions import compute_assignment_digest, try_load_assignment
from ..hashing import hash_json
from ..sandbox.limits import Limits
from ..submissions.archive import list_directory_members, read_members
from ..submissions.attempts import extract_student_files
from .ingest import IngestedSubmission, ingest_submitted_directory
from .select import (
    LoadedSubmission,
    SelectedAttempt,
    load_attempt,
    select_attempt,
    set_chosen_attempt,
)

OUT_OF_MEMORY_NOTE = "the graded notebook is too large for the available memory"


@dataclass
class GradingJob:
    """A selected attempt, with the state that is needed to save its result."""

    assignment: Assignment
    selected: SelectedAttempt
    assignment_digest: str
    grading_digest: str
    student_files: dict[str, bytes] = field(default_factory=dict)  # from loading until saving

    def load_submission(self) -> LoadedSubmission:
        """Load the attempt. The autograder calls this when a worker is ready for it."""
        merged, self.student_files = load_attempt(
            self.selected.attempt, self.assignment, self.selected.record.supplementary_files
        )
        return merged, self.student_files


@dataclass
class GradingOutcome:
    unchanged_count: int  # the submissions whose stored results were up to date
    total_changes: list[TotalChange]  # to protected totals; applied only with `keep_marks`


def grade_students(
    store: GradebookStore,
    assignment: Assignment,
    student_ids: list[str],
    *,
    ingested: Iterable[IngestedSubmission] = (),
    force: bool = False,
    keep_marks: bool = False,
    denied_paths: Sequence[Path] = (),
    log: Callable[[str], object] = lambda _message: None,
) -> GradingOutcome:
    """Take `student_ids` through ingest, select and grade. The caller must hold the grading lock.

    A student is graded only if their attempt, the assignment or the grader has changed. If the
    attempt has not, a result that would change a total that `RegradeGuard` protects is discarded.

    Parameters
    ----------
    ingested : iterable of IngestedSubmission
        The students whom this run has already ingested, from a download for example.
    force : bool
        Whether to grade unchanged submissions too.
    keep_marks : bool
        Whether to save those results too. Manual grades are retained either way.
    denied_paths : sequence of Path
        Paths that students' code must not read, in addition to the output directory.
    log : callable
        Receives a message for each student for whom a different attempt now counts, for each
        rubric that needs a marker's attention, and for a deadline that differs from course.toml.
    """
    for message in save_version(store, assignment) + apply_configured_deadline(store, assignment):
        log(message)
    assignment_digest = store.get_assignment_record().assignment_digest
    limits = Limits(config=store.course.config)
    fingerprint = compute_fingerprint(assignment, limits)
    ingested_by_student = {submission.student_id: submission for submission in ingested}

    jobs, unchanged_count = {}, 0
    for student_id in student_ids:
        submission = ingested_by_student.get(student_id) or ingest_submitted_directory(
            store, student_id, store.get_record(student_id)
        )
        selected = select_attempt(store, assignment, submission)
        if selected is None:
            continue
        previous_number, number = submission.record.attempt_number, selected.attempt.number
        if previous_number not in (0, number):
            log(f"{student_id}: attempt {number} now counts, not {previous_number}.")
        grading_digest = _compute_grading_digest(fingerprint, selected)
        job = GradingJob(assignment, selected, assignment_digest, grading_digest)
        if force or not _is_up_to_date(store, job):
            jobs[student_id] = job
        else:
            unchanged_count += 1

    loaders = {student_id: job.load_submission for student_id, job in jobs.items()}
    denied_paths = [store.output_directory, *denied_paths]
    guard = RegradeGuard(store, keep_marks)
    for student_id, result in autograde_submissions(assignment, loaders, limits, denied_paths):
        job = jobs.pop(student_id)
        try:
            _save_result(guard, job, result)
        except MemoryError:
            _save_result(guard, job, AutogradeResult(None, [OUT_OF_MEMORY_NOTE]))
        job.student_files = {}  # memory use must not grow with the class size
    _update_missing_submissions(guard, assignment_digest)
    delete_unused_cell_rows(store, assignment)
    if student_ids:
        _sync_nbgrader_copies(store, student_ids)
    changes = sorted(guard.changes, key=lambda change: change.old_grade.student_id)
    return GradingOutcome(unchanged_count, changes)


def choose_and_grade_attempt(
    store: GradebookStore, student_id: str, attempt_number: int | None
) -> None:
    """Save the instructor's choice of attempt, or clear it if it is None, and grade the student."""
    assignment = try_load_assignment(store)
    stored_digest = store.get_assignment_record().assignment_digest
    if assignment is None or compute_assignment_digest(assignment) != stored_digest:
        raise UsageError(
            "Another attempt can be graded only while solutions/ holds the assignment as it was "
            f"last graded. Run `lipkit grade {store.assignment_name}` first."
        )
    with acquire_grading_lock(store.output_directory):
        set_chosen_attempt(store, student_id, attempt_number)
        grade_students(store, assignment, [student_id])


def load_submission_directory(directory: Path, assignment: Assignment) -> LoadedSubmission:
    """Load the single submission in `directory`, for grading without a gradebook."""
    student_files = extract_student_files(read_members(list_directory_members(directory)))
    return load_submission(student_files, assignment.student_notebook), student_files


def _compute_grading_digest(fingerprint: str, selected: SelectedAttempt) -> str:
    """Hash everything on which the automatic scores of `selected` depend."""
    return hash_json(
        fingerprint,
        selected.attempt.content_digest,
        selected.attempt.source.to_json(),
        [file.to_json() for file in selected.record.supplementary_files],
    )


def _is_up_to_date(store: GradebookStore, job: GradingJob) -> bool:
    """Return whether the result of `job` is already stored.

    A held submission is never up to date, because the reason for holding it may be temporary.
    """
    student_id, record = job.selected.student_id, job.selected.record
    return (
        record.status == SubmissionStatus.GRADED
        and record.grading_digest == job.grading_digest
        and record.assignment_digest == job.assignment_digest
        and store.get_notebook_path(student_id, record.notebook_key).is_file()
        and store.find_submitted_notebook(student_id) is not None
    )


def _save_result(guard: RegradeGuard, job: GradingJob, result: AutogradeResult) -> None:
    """Save one student's `result` in one transaction, unless `guard` refuses it."""
    store, student_id, nb = guard.store, job.selected.student_id, result.notebook
    answers = SubmissionAnswers()
    if nb is not None:
        data_contents = job.assignment.data_files.values()
        supplementary_files = job.selected.record.supplementary_files
        answers = identify_answers(nb, job.student_files, data_contents, supplementary_files)
    with guard.guard_transaction(student_id):
        # Read the record again under the write lock, since another process may have changed it.
        record = store.get_record(student_id)
        if nb is None:
            clear_scores(store, student_id, record)
        else:
            save_scores(store, student_id, record, nb, answers)
        _record_result(record, job, result)
        store.save_record(student_id, record)
    sync_notebook_files(store, student_id, store.get_record(student_id))


def _record_result(record: SubmissionRecord, job: GradingJob, result: AutogradeResult) -> None:
    nb = result.notebook
    if record.is_grading_pending:
        record.held_digest = record.compute_submission_digest()
    record.is_grading_pending = False
    record.status = SubmissionStatus.HELD if nb is None else SubmissionStatus.GRADED
    record.grading_notes = result.notes
    record.review_notes = nb.metadata.get("lipkit", {}).get("review_notes", []) if nb else []
    record.grading_digest = job.grading_digest
    record.assignment_digest = job.assignment_digest


def _update_missing_submissions(guard: RegradeGuard, assignment_digest: str) -> None:
    """Move to the latest version the students who were marked without having an attempt."""
    store = guard.store
    for student_id, record in store.get_all_records().items():
        if not record.attempt_number and record.assignment_digest not in ("", assignment_digest):
            with guard.guard_transaction(student_id):
                current_record = store.get_record(student_id)
                store.save_record(
                    student_id, replace(current_record, assignment_digest=assignment_digest)
                )


def _sync_nbgrader_copies(store: GradebookStore, student_ids: list[str]) -> None:
    """Update the files and columns that nbgrader's commands read, and that lipkit does not."""
    student_grades = compute_grades(store, student_ids)
    for grade in student_grades:
        sync_notebook_files(store, grade.student_id, grade.record)
        attempt_store = store.get_attempt_store(grade.student_id)
        exchange_files = attempt_store.read_exchange_files(grade.record.attempt_number)
        for step in ("feedback", "autograded") if grade.is_graded else ("feedback",):
            directory = store.get_student_directory(step, grade.student_id)
            for filename, content in exchange_files.items():
                filesystem.write_atomically(directory / filename, content)
    sync_late_penalties(store, student_grades)
