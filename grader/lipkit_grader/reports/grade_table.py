"""The grade table, a CSV file with one row for each student."""

import csv
import io
from collections.abc import Iterable

from ..gradebook.models import StudentGrade
from ..results import format_score

GRADE_COLUMNS = (
    "student name status auto_score auto_max manual_score manual_max unmarked total late notes"
)
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def format_grade_row(grade: StudentGrade) -> list[str]:
    """Return the values of GRADE_COLUMNS for `grade`. A value not yet known is "", never "0"."""
    auto_score, manual_score = grade.compute_subtotal(False), grade.compute_subtotal(True)
    has_manual_score = manual_score != 0 or grade.unmarked_count == 0
    return [
        grade.student_id,
        grade.student_name,
        grade.status,
        format_score(auto_score) if grade.is_graded else "",
        format_score(grade.compute_max_points(False)),
        format_score(manual_score) if grade.is_graded and has_manual_score else "",
        format_score(grade.compute_max_points(True)),
        str(grade.unmarked_count) if grade.is_graded else "",
        "" if grade.final_total is None else format_score(grade.final_total),
        "late" if grade.is_late else "",
        "; ".join(grade.notes),
    ]


def format_csv(rows: Iterable[list[str]]) -> str:
    """Return `rows` as CSV text in which no value can run as a spreadsheet formula."""
    stream = io.StringIO()
    csv.writer(stream).writerows(map(_escape_formula, row) for row in rows)
    return stream.getvalue()


def _escape_formula(value: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `value`, such as a student's name."""
    return f"'{value}" if value.startswith(FORMULA_PREFIXES) else value
