"""The interface that grade export needs from each LMS's sheet, and the shared row matching."""

from abc import ABC, abstractmethod
from collections import defaultdict
from typing import NamedTuple

from ..gradebook.models import StudentGrade
from ..submissions.name_matching import is_same_name
from .csv_format import Row, Sheet

# The normalized titles of the columns that identify a student.
ID_TITLES = ("id", "sis login id", "sis user id", "integration id", "email address", "id number")
EXCUSED_VALUES = ("ex", "excused", "n/a")


class RowMatchError(Exception):
    """A student has no unique row. The message is the reason, without the student as subject."""


class RowMatch(NamedTuple):
    """A grade, and the rows of the sheet that it is for. A Moodle group has several rows."""

    grade: StudentGrade
    rows: list[Row]


class GradeSheet(ABC):
    """An LMS's `sheet`, in which the column at index `grade_column` is to be filled.

    `max_points_text` is that column's maximum, as the sheet writes it. `student_rows` holds the
    rows of `sheet` that describe students; they are the same objects, so edits reach the sheet.
    """

    platform: str  # the `SubmissionSource.platform` of this LMS's downloads
    allows_extra_credit: bool

    def __init__(
        self, sheet: Sheet, grade_column: int, max_points_text: str, student_rows: list[Row]
    ) -> None:
        self.sheet = sheet
        self.grade_column = grade_column
        self.max_points_text = max_points_text
        self.student_rows = student_rows
        self._rows_by_platform_id: dict[str, list[Row]] = defaultdict(list)
        self._rows_by_alias: dict[str, list[Row]] = defaultdict(list)
        id_columns = find_id_columns(sheet)
        for row in student_rows:
            platform_id = self.get_platform_id(row)
            self._rows_by_platform_id[platform_id.lstrip("0")].append(row)
            ids = {row[column].strip().casefold() for column in id_columns}
            usernames = {address.partition("@")[0] for address in ids}
            for alias in {platform_id, *ids, *usernames} - {""}:
                self._rows_by_alias[alias].append(row)

    @abstractmethod
    def get_platform_id(self, row: Row) -> str:
        """Return the id by which the LMS's downloads identify the student in `row`."""

    @abstractmethod
    def get_student_name(self, row: Row) -> str:
        """Return the full name of the student in `row`."""

    @abstractmethod
    def prepare_for_import(self) -> None:
        """Undo the changes made by a spreadsheet program that the LMS would reject."""

    def find_rows(self, grade: StudentGrade) -> list[Row]:
        """Return the rows in which to enter `grade`, or raise `RowMatchError`.

        A submission that was downloaded from this LMS is matched by its platform id. One that came
        from no LMS is matched by any id or email address, or else by name.
        """
        platform, student_id = grade.record.platform, grade.student_id
        if not platform:
            rows = self._rows_by_alias[student_id.casefold()] or [
                row
                for row in self.student_rows
                if is_same_name(self.get_student_name(row), student_id)
            ]
        elif platform == self.platform:
            rows = self._rows_by_platform_id[student_id.lstrip("0")]
        else:
            raise RowMatchError(f"came from {platform.title()}")
        if len(rows) != 1:
            raise RowMatchError(f"matches {len(rows) or 'no'} rows")
        return rows

    def describe_unmatched_rows(self, rows: list[Row], matches: list[RowMatch]) -> list[str]:
        """Return warnings about `rows`, which are the student rows that are not in `matches`."""
        return [f"{' '.join(row[:2])}: in the sheet, but has no submission" for row in rows]

    def get_skip_reason(self, row: Row) -> str:
        """Return the reason why `row` must not be changed, or "" if it can be filled."""
        is_excused = row[self.grade_column].strip().casefold() in EXCUSED_VALUES
        return "excused or not assigned" if is_excused else ""

    def set_score(self, row: Row, score_text: str) -> None:
        """Write `score_text` in the grade column of `row`, with the sheet's decimal separator."""
        uses_decimal_comma = "," in self.max_points_text[-3:] or (
            self.sheet.delimiter == ";" and "." not in self.max_points_text
        )
        row[self.grade_column] = score_text.replace(".", ",") if uses_decimal_comma else score_text


def find_id_columns(sheet: Sheet) -> list[int]:
    return [index for index, title in enumerate(sheet.normalized_header) if title in ID_TITLES]
