"""Stage 4: write the reports, and produce the grade sheet and feedback zip for Canvas or Moodle."""

from dataclasses import dataclass, field
from pathlib import Path

from lipkit.notebook import filesystem
from lipkit.notebook.exceptions import UsageError

from ..gradebook.grades import get_max_points, list_warnings
from ..gradebook.models import StudentGrade
from ..gradebook.scores import sync_late_penalties
from ..gradebook.store import GradebookStore
from ..lms.feedback_archive import build_feedback_archive
from ..lms.grade_export import fill_grade_sheet
from ..reports.feedback import render_feedback_notebook
from ..reports.writer import write_reports
from ..results import format_score
from .messages import describe_changed_checkout, format_student_list
from .worksheet import import_worksheet_statuses


@dataclass
class ExportResult:
    filled_sheet: str = ""  # CSV text; empty if no sheet was given
    messages: list[str] = field(default_factory=list)  # for the instructor


def publish_grades(store: GradebookStore) -> list[StudentGrade]:
    """Write the grade table, the class report and the feedback pages, and return the grades."""
    student_grades = write_reports(store)
    sync_late_penalties(store, student_grades)
    return student_grades


def export_grades(
    store: GradebookStore,
    *,
    sheet_text: str | None = None,
    column: str | None = None,
    feedback_path: Path | None = None,
    allow_unmarked: bool = False,
    allow_extra: bool = False,
) -> ExportResult:
    """Fill a platform's grade sheet, write a feedback zip, or both.

    The zip is written last, so an error produces neither output.

    Parameters
    ----------
    sheet_text : str or None
        The CSV text to fill.
    column : str or None
        The column to fill. By default it is inferred from the assignment's name.
    feedback_path : Path or None
        Where to write the zip of feedback pages.
    allow_unmarked : bool
        Whether to export provisional totals. Otherwise an unmarked answer is an error.
    allow_extra : bool
        Whether to export totals above the maximum. Otherwise such a total is an error.
    """
    result = ExportResult()
    if sheet_text is not None:
        result.messages = import_worksheet_statuses(store, sheet_text, column)
    student_grades = write_reports(store)
    max_points = sum(get_max_points(store))
    _require_grading_complete(store, student_grades)
    sync_late_penalties(store, student_grades)
    if not allow_unmarked:
        _require_marking_complete(student_grades)
    if not allow_extra:
        _require_totals_in_range(student_grades)
    if sheet_text is not None:
        result.filled_sheet, sheet_messages = fill_grade_sheet(
            sheet_text, store.assignment_name, student_grades, max_points, column
        )
        result.messages[:0] = sheet_messages
    if feedback_path:
        archive, archive_messages = build_feedback_archive(
            store, student_grades, feedback_path, render_feedback_notebook
        )
        filesystem.write_atomically(feedback_path, archive)
        result.messages += archive_messages
    result.messages += list_warnings(student_grades) + describe_changed_checkout(store)
    return result


def _require_grading_complete(store: GradebookStore, student_grades: list[StudentGrade]) -> None:
    """Raise `UsageError` if a grading run was interrupted."""
    advice = f"Run `lipkit grade {store.assignment_name} --out {store.output_directory}` first."
    if student_ids := [g.student_id for g in student_grades if _is_interrupted(store, g)]:
        raise UsageError(
            f"Grading stopped before it reached {format_student_list(student_ids)}. {advice}"
        )


def _is_interrupted(store: GradebookStore, grade: StudentGrade) -> bool:
    """Return whether an attempt was selected but not graded, or ingested but never considered."""
    attempts = store.get_attempt_store(grade.student_id).list_attempts()
    return grade.record.is_grading_pending or len(attempts) > grade.record.attempt_count


def _require_marking_complete(student_grades: list[StudentGrade]) -> None:
    if student_ids := [grade.student_id for grade in student_grades if grade.unmarked_count]:
        raise UsageError(
            f"Answers are unmarked, or changed since marking, for {len(student_ids)} students: "
            f"{format_student_list(student_ids)}.\n"
            "Mark them with `lipkit mark`, or pass --allow-unmarked to count "
            "such written answers as 0, and such checks as the grader scored them."
        )


def _require_totals_in_range(student_grades: list[StudentGrade]) -> None:
    excessive_grades = [g for g in student_grades if round(g.total - g.max_points, 2) > 0]
    if excessive_grades:
        maxima = " or ".join(sorted({format_score(grade.max_points) for grade in excessive_grades}))
        totals = [f"{grade.student_id} ({format_score(grade.total)})" for grade in excessive_grades]
        raise UsageError(
            f"These totals are above the maximum of {maxima}: {format_student_list(totals)}.\n"
            "Correct them with `lipkit mark`, or pass --allow-extra if they are meant."
        )
