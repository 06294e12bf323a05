"""Moodle's grading worksheet, and the paths that its feedback import recognizes."""

import statistics
from collections import defaultdict

from lipkit.notebook.exceptions import UsageError

from ..gradebook.models import StudentGrade
from ..submissions.attempts import MOODLE
from ..submissions.name_matching import is_partial_name_match, is_same_name
from .base import GradeSheet, RowMatchError
from .csv_format import Row, Sheet, find_identifier_column, parse_number, parse_participant_id

IMPORTED_TITLES = (
    "Identifier",
    "Grade",
    "Maximum Grade",
    "Last modified (grade)",
    "Feedback comments",
)
# Written in place of 0, which Moodle 5.3 skips. It is the least that Moodle stores, and shows as 0.
SMALLEST_GRADE = "0.00001"


class MoodleSheet(GradeSheet):
    """A Moodle grading worksheet for one assignment.

    Its titles are in the user's language. A column without its English title is found by position.
    """

    platform = MOODLE
    allows_extra_credit = False

    def __init__(self, sheet: Sheet, column_title: str | None) -> None:
        sheet.restore_titles(IMPORTED_TITLES)
        self._id_column = find_identifier_column(sheet.normalized_header)
        sheet.rows = [row for row in sheet.rows if self.get_platform_id(row)]
        if not sheet.rows:
            raise UsageError("The sheet has no 'Participant N' rows. Export it again.")
        grade_column = _find_grade_column(sheet, column_title)
        maximum_column = _find_column(sheet, "maximum grade", default=grade_column + 1)
        max_points_text = statistics.mode(
            _get_cell(row, maximum_column).strip() for row in sheet.rows
        )
        super().__init__(sheet, grade_column, max_points_text, sheet.rows)

        self._rows_by_group: dict[str, list[Row]] = defaultdict(list)
        for column in _find_group_columns(sheet, self._id_column, grade_column):
            for row in self.student_rows:
                self._rows_by_group[row[column].strip()].append(row)

    def get_platform_id(self, row: Row) -> str:
        return parse_participant_id(row[self._id_column])

    def get_student_name(self, row: Row) -> str:
        return _get_cell(row, _find_column(self.sheet, "full name", default=self._id_column + 1))

    def prepare_for_import(self) -> None:
        self.sheet.delimiter = ","
        # Moodle finds columns by their titles, and also imports the last column, the comments.
        imported_cells = [*self.sheet.header, *(row[-1] for row in self.student_rows)]
        if any("\ufffd" in cell for cell in imported_cells):
            raise UsageError(
                "The sheet is not UTF-8, so Moodle would misread its titles or comments. "
                "Save it as CSV UTF-8, and try again."
            )
        for row in self.student_rows:
            row[self._id_column] = row[self._id_column].strip()

    def find_rows(self, grade: StudentGrade) -> list[Row]:
        """Return the rows of the members of the group that `grade` is for, or one student's row.

        Moodle numbers groups and participants independently, so an id alone could select the wrong
        row. The name must therefore match too.
        """
        if not grade.record.platform and grade.student_id in self._rows_by_group:
            return self._rows_by_group[grade.student_id]
        if grade.record.platform != self.platform:
            return super().find_rows(grade)
        name = grade.student_name
        if name in self._rows_by_group:
            return self._rows_by_group[name]
        groups = [group for group in self._rows_by_group if is_same_name(group, name)]
        if len(groups) > 1:
            raise RowMatchError(f"could be any of the groups {', '.join(groups)}")
        if groups:
            return self._rows_by_group[groups[0]]
        (row,) = super().find_rows(grade)
        if not self._contains_name(row, name):
            raise RowMatchError("has a number that belongs to another name in the sheet")
        return [row]

    def get_titled_cell(self, row: Row, normalized_title: str) -> str:
        """Return the cell of `row` under `normalized_title`, or "" if there is no such column."""
        return _get_cell(row, _find_column(self.sheet, normalized_title, default=len(row)))

    def set_score(self, row: Row, score_text: str) -> None:
        super().set_score(row, score_text if float(score_text) else SMALLEST_GRADE)

    def get_skip_reason(self, row: Row) -> str:
        if self.get_titled_cell(row, "grade can be changed").strip().casefold() == "no":
            return "locked in Moodle"
        return super().get_skip_reason(row)

    def _contains_name(self, row: Row, student_name: str) -> bool:
        """Return whether a cell of `row`, other than a group's name, matches `student_name`."""
        # With anonymous marking, a download has the identifier's word ("Participant") as the name.
        anonymous_name = row[self._id_column].strip().rstrip("0123456789")
        cells = [anonymous_name, *(cell for cell in row if cell.strip() not in self._rows_by_group)]
        # Older downloads write a group member's name as "GROUP-NAME".
        names = {student_name, student_name.partition("-")[2]}
        return any(
            is_same_name(cell, name) or is_partial_name_match(cell, name)
            for cell in cells
            for name in names
        )


def format_feedback_path(student_id: str, student_name: str, filename: str) -> str:
    """Return the path for `filename` in a feedback zip, or "" for the default group.

    Moodle splits the directory name at underscores, and reads the second part as the id. The
    default group has no id.
    """
    if not student_id.isdigit():
        return ""
    name = student_name.replace("_", " ")
    return f"{name}_{student_id}_assignsubmission_file_/{filename}"


def _get_cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _find_column(sheet: Sheet, normalized_title: str, default: int) -> int:
    titles = sheet.normalized_header
    return titles.index(normalized_title) if normalized_title in titles else default


def _find_grade_column(sheet: Sheet, column_title: str | None) -> int:
    """Return the index of the column with `column_title`, or else of Moodle's "Grade" column."""
    candidate_columns = list(range(1, len(sheet.header)))
    likely_columns = [
        column for column, title in enumerate(sheet.normalized_header) if title == "grade"
    ]
    if not likely_columns:
        # In every language, the next column is the maximum, which is the same number in all rows.
        constant_columns = [
            column
            for column in candidate_columns
            if _count_distinct_values(sheet, column) == 1 and parse_number(sheet.rows[0][column])
        ]
        likely_columns = [
            column - 1 for column in constant_columns if column + 1 not in constant_columns
        ]
    return sheet.choose_column(likely_columns, candidate_columns, column_title)


def _find_group_columns(sheet: Sheet, id_column: int, grade_column: int) -> list[int]:
    """Return the indices of the columns that may hold group names.

    If the titles are not English, these are the columns between the name and the grade in which a
    value repeats.
    """
    titles = sheet.normalized_header
    if "grade" in titles:
        return [column for column, title in enumerate(titles) if title == "group"]
    return [
        column
        for column in range(id_column + 2, grade_column)
        if _count_distinct_values(sheet, column) < len(sheet.rows)
    ]


def _count_distinct_values(sheet: Sheet, column: int) -> int:
    return len({row[column] for row in sheet.rows})
