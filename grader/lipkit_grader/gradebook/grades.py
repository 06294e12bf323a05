"""Computing each student's grade from the stored marks and the late policy.

Every table, page and export gets its totals and late penalties from `compute_grades`.
"""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from lipkit.notebook.repair_log import format_list

from .late_policy import DAY, Lateness
from .models import WHOLE_SUBMISSION, GradedCell, StudentGrade, SubmissionStatus
from .notes import add_notes
from .queries import GradebookSnapshot
from .store import GradebookStore

MAX_LISTED_STUDENTS = 15
WARNING_CONDITIONS: dict[str, Callable[[StudentGrade], bool]] = {
    "Held work has no total": lambda grade: (
        grade.status == SubmissionStatus.HELD and grade.final_total is None
    ),
    "An answer is flagged": lambda grade: grade.flagged_count > 0,
    "A file arrived after marking, and the marks have not been reviewed": lambda grade: any(
        mark.new_file_names for mark in grade.marks.values()
    ),
    "Graded on an earlier version of the assignment, until `lipkit grade --keep-marks`": (
        lambda grade: grade.is_outdated
    ),
}


def get_max_points(store: GradebookStore) -> tuple[float, float]:
    """Return the latest version's maximum points for tests, and for written answers."""
    questions = store.get_assignment_record().questions.values()
    return (
        sum(question.max_points for question in questions if not question.is_manual),
        sum(question.max_points for question in questions if question.is_manual),
    )


def compute_grades(store: GradebookStore, student_ids: Iterable[str] = ()) -> list[StudentGrade]:
    """Return the grade of each of `student_ids`, or of every student if it is empty."""
    student_ids = list(student_ids)
    snapshot = GradebookSnapshot(store, student_ids)
    deadline = store.get_deadline()
    student_grades = []
    for student_id in student_ids or store.list_student_ids():
        grade = _build_grade(store, snapshot, student_id)
        gradebook_name, extension = snapshot.get_name_and_extension(student_id)
        grade.student_name = grade.record.student_name or gradebook_name
        grade.extension_days = extension / DAY
        if grade.record.attempt_number:
            _apply_late_penalty(grade, store.late_policy, deadline, extension)
        add_notes(grade)
        student_grades.append(grade)
    return student_grades


def _apply_late_penalty(
    grade: StudentGrade, late_policy: Lateness, deadline: datetime | None, extension: timedelta
) -> None:
    """Set the lateness fields of `grade`. `StudentGrade.total` subtracts the penalty."""
    record = grade.record
    delay = late_policy.compute_delay(
        record.timestamp, deadline, extension, record.flagged_late, record.worksheet_status
    )
    grade.is_late = delay.is_late
    grade.days_late = delay.days
    grade.late_penalty = late_policy.compute_penalty(grade.student_id, grade.earned_points, delay)
    if delay.note:
        grade.notes.append(delay.note)


def _build_grade(
    store: GradebookStore, snapshot: GradebookSnapshot, student_id: str
) -> StudentGrade:
    """Return a grade with the student's marks and comments, before any late penalty."""
    record, assignment = snapshot.get_record(student_id), snapshot.assignment_record
    digest = record.assignment_digest
    if record.is_grading_pending or digest not in assignment.questions_by_version:
        digest = assignment.assignment_digest
    grade = StudentGrade(
        student_id,
        record,
        questions=assignment.questions_by_version.get(digest, {}),
        is_outdated=digest != assignment.assignment_digest,
        notes=record.selection_notes + record.grading_notes,
    )
    if record.is_grading_pending:
        grade.notes.append("not graded yet; run `lipkit grade` again")
    whole_question = GradedCell("", grade.max_points, is_manual=True)
    whole_mark = snapshot.build_held_mark(student_id, record, WHOLE_SUBMISSION, whole_question)
    suggestion = whole_mark.suggestion
    whole_mark.is_pending = suggestion is not None and suggestion.manual_grade.has_points
    if not grade.is_graded:
        grade.whole_submission_mark = whole_mark
        _add_held_marks(grade, snapshot)
    elif not snapshot.has_scores(student_id):
        _mark_as_held(grade, "its scores were removed from the gradebook; grade it again")
    elif not store.get_notebook_path(student_id, record.notebook_key).is_file():
        _mark_as_held(grade, "its files have been deleted")
    else:
        grade.marks = snapshot.build_marks(student_id, record, grade.questions)
        grade.comments = snapshot.get_comments(student_id)
        if whole_mark.manual_grade.has_points or whole_mark.is_pending:
            grade.notes.append("now graded, so the total once given by hand does not count")
    for cell_id, mark in grade.marks.items():
        if mark.manual_grade.comment:
            grade.comments[cell_id] = mark.manual_grade.comment
    return grade


def _add_held_marks(grade: StudentGrade, snapshot: GradebookSnapshot) -> None:
    """Give a held or missing `grade` a mark for each question. One score makes the rest pending."""
    grade.marks = {
        cell_id: snapshot.build_held_mark(grade.student_id, grade.record, cell_id, question)
        for cell_id, question in grade.questions.items()
    }
    if not grade.uses_whole_submission_mark:
        for mark in grade.marks.values():
            mark.is_pending = mark.score is None


def _mark_as_held(grade: StudentGrade, reason: str) -> None:
    """Report `grade` as held, because its stored scores are unusable. Nothing is saved."""
    grade.record.status = SubmissionStatus.HELD
    grade.notes = [reason]


def list_warnings(student_grades: list[StudentGrade]) -> list[str]:
    """Return a sentence for each kind of unfinished work that does not prevent an export."""
    warnings = []
    for description, applies in WARNING_CONDITIONS.items():
        if student_ids := [grade.student_id for grade in student_grades if applies(grade)]:
            warnings.append(f"{description}: {format_list(student_ids, MAX_LISTED_STUDENTS)}.")
    return warnings
