"""Entering students' totals in one column of a Canvas or Moodle sheet."""

from collections import Counter

from lipkit.notebook.exceptions import UsageError

from ..gradebook.models import StudentGrade
from ..results import format_score
from .base import GradeSheet, RowMatch, RowMatchError
from .canvas import CanvasSheet
from .csv_format import Sheet, parse_number, parse_participant_id, parse_sheet
from .moodle import MoodleSheet


def parse_grade_sheet(
    sheet_text: str, assignment_name: str, column_title: str | None
) -> GradeSheet:
    """Parse the CSV `sheet_text` as Canvas's gradebook or Moodle's grading worksheet."""
    sheet = parse_sheet(sheet_text)
    if _is_canvas_sheet(sheet):
        return CanvasSheet(sheet, assignment_name, column_title)
    return MoodleSheet(sheet, column_title)


def fill_grade_sheet(
    sheet_text: str,
    assignment_name: str,
    grades: list[StudentGrade],
    max_points: float,
    column_title: str | None,
) -> tuple[str, list[str]]:
    """Enter `grades` in the CSV `sheet_text`; return the new CSV and messages for the instructor.

    Each total is scaled to the sheet's maximum from the student's own, or else from `max_points`.
    Other grades are unchanged. Without `column_title`, `assignment_name` determines the column.
    """
    grade_sheet = parse_grade_sheet(sheet_text, assignment_name, column_title)
    sheet = grade_sheet.sheet
    title = sheet.header[grade_sheet.grade_column]
    sheet_max_points = parse_number(grade_sheet.max_points_text)
    if not sheet_max_points:
        raise UsageError(
            f"The sheet gives no maximum for {title!r}, only {grade_sheet.max_points_text!r}."
        )
    if not max_points:
        raise UsageError(f"{assignment_name} has no points to scale to the sheet's.")

    matches, match_warnings = match_rows(grade_sheet, grades)
    filled_count, score_warnings = _write_scores(grade_sheet, matches, max_points, sheet_max_points)
    warnings = [
        *match_warnings,
        *score_warnings,
        *_describe_unverified_matches(grade_sheet, matches),
        *_describe_unmatched_rows(grade_sheet, matches),
    ]
    if not filled_count:
        raise UsageError("\n".join(["No row of the sheet could be filled.", *warnings]))
    grade_sheet.prepare_for_import()
    summary = (
        f"Entered {filled_count} grades under {title!r}, out of {format_score(sheet_max_points)}."
    )
    return sheet.format_csv(), [summary, *warnings]


def _is_canvas_sheet(sheet: Sheet) -> bool:
    titles = sheet.normalized_header
    if "id" not in titles:
        return False
    # In some languages, Moodle's identifier column also has the title "ID".
    id_column = titles.index("id")
    has_participants = any(parse_participant_id(row[id_column]) for row in sheet.rows)
    return "student" in titles or not has_participants


def match_rows(
    grade_sheet: GradeSheet, grades: list[StudentGrade]
) -> tuple[list[RowMatch], list[str]]:
    """Find the rows for each of `grades`, and warn of each grade that has no score or no row."""
    matches, warnings = [], []
    for grade in grades:
        if not grade.has_score:
            warnings.append(f"{grade.display_name}: {grade.status}, so left as it was")
        try:
            matches.append(RowMatch(grade, grade_sheet.find_rows(grade)))
        except RowMatchError as error:
            if grade.has_score:
                warnings.append(f"{grade.display_name}: {error}, so was not entered")
    return matches, warnings


def _write_scores(
    grade_sheet: GradeSheet, matches: list[RowMatch], max_points: float, sheet_max_points: float
) -> tuple[int, list[str]]:
    """Write each scaled total in its rows; return the number of rows filled, and warnings."""
    scored_rows = [(grade, row) for grade, rows in matches if grade.has_score for row in rows]
    grade_counts = Counter(id(row) for _, row in scored_rows)
    filled_count, warnings = 0, []
    for grade, row in scored_rows:
        name = grade.display_name
        if grade_counts[id(row)] > 1:
            warnings.append(f"{name}: shares a row with another, so was not entered")
        elif reason := grade_sheet.get_skip_reason(row):
            warnings.append(f"{name}: {reason}, so left as it was")
        else:
            score = grade.total * sheet_max_points / (grade.max_points or max_points)
            if round(score - sheet_max_points, 2) > 0 and not grade_sheet.allows_extra_credit:
                warnings.append(f"{name}: {format_score(score)} was cut to Moodle's maximum")
                score = sheet_max_points
            grade_sheet.set_score(row, format_score(score))
            filled_count += 1
    return filled_count, warnings


def _describe_unverified_matches(grade_sheet: GradeSheet, matches: list[RowMatch]) -> list[str]:
    """Name the row that each manually typed id matched, because it could be a classmate's id."""
    if not any(match.grade.record.platform for match in matches):
        return []  # the whole class was submitted as plain directories
    return [
        f"{grade.display_name}: is in no download, "
        f"and was taken to be {grade_sheet.get_student_name(row)}"
        for grade, rows in matches
        if grade.has_score and not grade.record.platform
        for row in rows
    ]


def _describe_unmatched_rows(grade_sheet: GradeSheet, matches: list[RowMatch]) -> list[str]:
    matched_row_ids = {id(row) for match in matches for row in match.rows}
    rows = [row for row in grade_sheet.student_rows if id(row) not in matched_row_ids]
    return grade_sheet.describe_unmatched_rows(rows, matches)
