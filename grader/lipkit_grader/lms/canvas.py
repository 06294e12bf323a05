"""Canvas's gradebook CSV, and the file names that its feedback upload recognizes."""

import re
from pathlib import PurePosixPath

from lipkit.notebook.exceptions import UsageError

from ..gradebook.models import StudentGrade
from ..submissions.attempts import CANVAS, SubmissionSource
from ..submissions.name_matching import is_same_name
from .base import EXCUSED_VALUES, GradeSheet, RowMatch, find_id_columns
from .csv_format import Row, Sheet, normalize_title

ASSIGNMENT_TITLE_PATTERN = re.compile(r"(.*)\(\d+\)$")  # the title, then the assignment's id
# Canvas's importer requires these columns first, in this order.
STUDENT_TITLES = (
    "Student", "LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID", "Integration ID",
    "Root Account", "Section",
)  # fmt: skip
# Canvas ignores these columns, but it offers to create an assignment for an unknown title.
TOTAL_TITLE_PATTERN = re.compile(r"(Current|Final) (Score|Points|Grade)")
POINTS_ROW_LABEL = "    Points Possible"
POSTING_POLICY_PATTERN = re.compile(r" *(Muted|Manual Posting.*)? *", re.I)


class CanvasSheet(GradeSheet):
    """A Canvas gradebook, which has one column for each assignment of the course."""

    platform = CANVAS
    allows_extra_credit = True

    def __init__(self, sheet: Sheet, assignment_name: str, column_title: str | None) -> None:
        _restore_columns(sheet)
        _restore_rows(sheet)
        self._id_column = sheet.header.index("ID")
        student_rows = [row for row in sheet.rows if row[self._id_column]]
        grade_column = _find_grade_column(sheet, student_rows, assignment_name, column_title)
        points_row = next((row for row in sheet.rows if row[0] == POINTS_ROW_LABEL), None)
        if points_row is None:
            raise UsageError("The sheet has lost its 'Points Possible' row. Export it again.")
        super().__init__(sheet, grade_column, points_row[grade_column].strip(), student_rows)

    def get_platform_id(self, row: Row) -> str:
        return row[self._id_column]

    def get_student_name(self, row: Row) -> str:
        # The columns before "ID" are either "Student", or "LastName" and "FirstName".
        return " ".join(row[: self._id_column])

    def prepare_for_import(self) -> None:
        if self.sheet.delimiter not in ",;":
            self.sheet.delimiter = ","
        known_columns = [
            column
            for column, title in enumerate(self.sheet.header)
            if column == self.grade_column
            or title in STUDENT_TITLES
            or ASSIGNMENT_TITLE_PATTERN.match(title)
            or TOTAL_TITLE_PATTERN.search(title)
        ]
        _select_columns(self.sheet, known_columns)

    def describe_unmatched_rows(self, rows: list[Row], matches: list[RowMatch]) -> list[str]:
        """Describe `rows` as possible members of a group, if the download has any group's work.

        A group's files have its name and one member's id. The sheet does not list the others.
        """
        if not rows or not any(self._is_group(grade, row) for grade, (row,) in matches):
            return super().describe_unmatched_rows(rows, matches)
        names = "".join(f"\n  {' '.join(row[:2])}" for row in rows)
        return [
            "Each group's grade is in one member's row. Canvas copies it to the other members, "
            f"unless the assignment grades them individually. These rows are unchanged:{names}"
        ]

    def _is_group(self, grade: StudentGrade, row: Row) -> bool:
        has_download_name = grade.record.platform == CANVAS and bool(grade.student_name)
        return has_download_name and not is_same_name(
            grade.student_name, self.get_student_name(row)
        )


def list_upload_suffixes(source: SubmissionSource) -> dict[str, int]:
    """Return the latest upload id in `source` for each lowercase file suffix."""
    upload_ids = {}
    for path, upload_id in sorted(source.upload_ids.items(), key=lambda item: item[1]):
        # A path is "UPLOAD_ID/NAME", with more parts if the instructor has extracted a zip.
        is_extracted = path.count("/") > 1
        if upload_id:
            upload_ids[".zip" if is_extracted else PurePosixPath(path).suffix.lower()] = upload_id
    return upload_ids


def format_feedback_path(student_id: str, student_name: str, upload_id: int, filename: str) -> str:
    """Return the path in a feedback zip for `filename`, as a reply to `upload_id`.

    Canvas reads the first two numbers in the path as the student's id and one of their upload ids.
    """
    if not student_id.isdigit():  # an anonymous id, such as "anon_k3Xz9"
        return f"{student_id}_{upload_id}_{filename}"
    name = re.sub(r"[\W\d_]", "", student_name) or "student"
    return f"{name}_{student_id}_{upload_id}_{filename}"


def _restore_columns(sheet: Sheet) -> None:
    """Restore the spelling and order of the STUDENT_TITLES columns of `sheet`."""
    sheet.restore_titles(STUDENT_TITLES)
    titles = set(sheet.header)
    if not {"Section", "ID"} < titles or not {"Student", "LastName"} & titles:
        raise UsageError(
            "Canvas needs its Student, ID and Section columns. Export the sheet again."
        )
    order = [sheet.header.index(title) for title in STUDENT_TITLES if title in titles]
    order += [index for index in range(len(sheet.header)) if index not in order]
    _select_columns(sheet, order)


def _select_columns(sheet: Sheet, columns: list[int]) -> None:
    for row in (sheet.header, *sheet.rows):
        row[:] = [row[column] for column in columns]


def _restore_rows(sheet: Sheet) -> None:
    """Restore the ids and the points label in `sheet`, and delete rows that Canvas did not write.

    Canvas would import any other row, such as a row of averages, as an unknown student.
    """
    id_column = sheet.header.index("ID")
    for row in sheet.rows:
        row[id_column] = row[id_column].strip().removesuffix(".0")
        if normalize_title(row[0]) == normalize_title(POINTS_ROW_LABEL):
            row[0] = POINTS_ROW_LABEL
    id_columns = find_id_columns(sheet)
    sheet.rows = [
        row
        for row in sheet.rows
        if any(row[column] for column in id_columns)
        or row[0] == POINTS_ROW_LABEL
        or all(map(POSTING_POLICY_PATTERN.fullmatch, row))
    ]


def _find_grade_column(
    sheet: Sheet, student_rows: list[Row], assignment_name: str, column_title: str | None
) -> int:
    """Return the index of the column with `column_title`, or else the one for `assignment_name`.

    Any title other than `assignment_name` is a guess, which is accepted only for an empty column.
    """
    titles = {
        column: match[1]
        for column, title in enumerate(sheet.header)
        if (match := ASSIGNMENT_TITLE_PATTERN.match(title))
    }
    # A space on both sides of each word lets `in` match whole words.
    padded_titles = {
        column: re.sub(r"[_\W]+", " ", f" {title.casefold()} ") for column, title in titles.items()
    }
    full_name = normalize_title(assignment_name)  # "03 extension"
    likely_columns = [column for column in titles if padded_titles[column].strip() == full_name]
    if not likely_columns:
        guesses = _guess_columns(padded_titles, full_name)
        cells = {row[column].strip().casefold() for row in student_rows for column in guesses}
        likely_columns = guesses if cells <= {"", *EXCUSED_VALUES} else []
    return sheet.choose_column(likely_columns, list(titles), column_title)


def _guess_columns(padded_titles: dict[int, str], full_name: str) -> list[int]:
    """Return the columns whose titles resemble `full_name`, such as "03 extension"."""

    def find_columns(pattern: str) -> list[int]:
        return [column for column, title in padded_titles.items() if re.search(pattern, title)]

    number, _, short_name = map(re.escape, full_name.partition(" "))
    if columns := find_columns(f" {re.escape(full_name)} "):
        return columns
    if find_columns(f" {short_name} "):
        # "Homework 3" is as likely as "Quiz 2: Extension".
        return find_columns(rf" {short_name} |(?<!\d)0*{number.lstrip('0') or 0} ")
    # The only column is accepted, unless its title has the form of another assignment's name.
    if len(padded_titles) == 1 and not find_columns(r" \d\d [a-z]"):
        return list(padded_titles)
    return []
