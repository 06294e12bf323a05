"""Writing the grade table, the class report and the feedback pages. No notebook is executed."""

import os
from dataclasses import asdict
from functools import cache
from pathlib import Path
from urllib.parse import quote

from lipkit.notebook.filesystem import write_atomically

from ..gradebook.grades import compute_grades
from ..gradebook.models import StudentGrade, SubmissionStatus
from ..gradebook.store import GradebookStore
from ..hashing import hash_json
from .class_report import render_class_report
from .feedback import render_student_feedback
from .feedback_content import Feedback, describe_submission
from .grade_table import GRADE_COLUMNS, format_csv, format_grade_row

# Increment this when a change to the feedback page should also apply to pages already written.
FEEDBACK_LAYOUT_VERSION = 5


def write_reports(store: GradebookStore) -> list[StudentGrade]:
    """Write every report for the assignment of `store`, and return the students' grades.

    A file whose content would not change is not rewritten.
    """
    grades = compute_grades(store)
    write_class_reports(store, grades)
    for grade in grades:
        write_student_feedback(store, grade)
    return grades


def write_class_reports(store: GradebookStore, grades: list[StudentGrade]) -> None:
    """Write the grade table and the class report for `grades`."""
    name = store.assignment_name
    rows = [GRADE_COLUMNS.split(), *map(format_grade_row, grades)]
    write_atomically(store.output_directory / "grades" / f"{name}.csv", format_csv(rows))
    report_path = store.output_directory / "reports" / f"{name}.html"

    @cache
    def get_feedback_url(student_id: str) -> str:
        relative_path = os.path.relpath(_get_feedback_path(store, student_id), report_path.parent)
        return quote(Path(relative_path).as_posix())

    def build_url(grade: StudentGrade, cell_id: str) -> str:
        if not has_feedback_page(grade):
            return ""
        return f"{get_feedback_url(grade.student_id)}#{quote(cell_id)}"

    write_atomically(report_path, render_class_report(store, grades, build_url))


def write_student_feedback(store: GradebookStore, grade: StudentGrade) -> None:
    """Write the feedback page for `grade`, or delete it if the student should have none.

    Each page ends with a digest of its inputs, so that an up-to-date page is not rendered again.
    """
    path = _get_feedback_path(store, grade.student_id)
    if not has_feedback_page(grade):
        path.unlink(missing_ok=True)  # a manually entered total may have been withdrawn
        return
    digest_comment = f"\n<!-- {_hash_feedback_inputs(store, grade)} -->\n"
    if not _has_trailing_bytes(path, digest_comment.encode()):
        write_atomically(path, render_student_feedback(store, grade) + digest_comment)


def has_feedback_page(grade: StudentGrade) -> bool:
    return grade.status != SubmissionStatus.MISSING or grade.has_score


def _hash_feedback_inputs(store: GradebookStore, grade: StudentGrade) -> str:
    """Hash all that the page shows. `grade` includes its rubrics and its notebook's digest."""
    return hash_json(
        FEEDBACK_LAYOUT_VERSION,
        asdict(grade),
        Feedback(config=store.course.config).quote_scheme,
        store.get_assignment_record().title,
        describe_submission(store, grade),
    )


def _get_feedback_path(store: GradebookStore, student_id: str) -> Path:
    return store.get_student_directory("feedback", student_id) / f"{store.assignment_name}.html"


def _has_trailing_bytes(path: Path, expected: bytes) -> bool:
    """Return whether the file at `path` exists and ends with `expected`."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - len(expected), 0))
        return stream.read() == expected
