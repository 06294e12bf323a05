"""Parsing and writing an LMS's CSV grade sheet, even after a spreadsheet program has saved it."""

import csv
import io
import re
from dataclasses import dataclass

from lipkit.notebook.exceptions import UsageError

BYTE_ORDER_MARK = "\ufeff"
DELIMITERS = ",;\t|"
MIN_HEADER_TITLES = 3
Row = list[str]


@dataclass
class Sheet:
    """The cells of a CSV file, and the formatting that is needed to write it back."""

    header: Row
    rows: list[Row]  # each is as long as `header`; blank lines are omitted
    delimiter: str
    has_byte_order_mark: bool
    line_terminator: str

    @property
    def normalized_header(self) -> list[str]:
        return [normalize_title(title) for title in self.header]

    def format_csv(self) -> str:
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter=self.delimiter, lineterminator=self.line_terminator)
        writer.writerows([self.header, *self.rows])
        return (BYTE_ORDER_MARK if self.has_byte_order_mark else "") + buffer.getvalue()

    def restore_titles(self, canonical_titles: tuple[str, ...]) -> None:
        """Restore the exact spelling of `canonical_titles`, by which the LMS finds its columns."""
        spellings = {normalize_title(title): title for title in canonical_titles}
        self.header = [spellings.get(normalize_title(title), title) for title in self.header]

    def choose_column(
        self, likely_columns: list[int], candidate_columns: list[int], column_title: str | None
    ) -> int:
        """Return the index of the column that has `column_title`, or else of the one likely column.

        `column_title` may be any whole title, or part of the title of one of `candidate_columns`.
        Raise `UsageError` unless exactly one column matches.
        """
        matches = likely_columns
        if column_title is not None:
            query, titles = normalize_title(column_title), self.normalized_header
            matches = [index for index, title in enumerate(titles) if title == query]
            matches = matches or [index for index in candidate_columns if query in titles[index]]
        if len(matches) == 1:
            return matches[0]
        choices = "".join(f"\n  {self.header[index]}" for index in matches or candidate_columns)
        if not choices:
            raise UsageError("The sheet has no assignment column. Create one, and export again.")
        raise UsageError(f"Say which column to fill with --column. Choose from:{choices}")


def parse_sheet(text: str) -> Sheet:
    """Parse the CSV in `text`, detecting its delimiter and header row.

    Blank rows, untitled columns and rows above the header are dropped, since no LMS accepts them.
    """
    if "\0" in text:
        raise UsageError("The sheet is not CSV text. Save it as CSV UTF-8, and try again.")
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    for delimiter in DELIMITERS:
        stream = io.StringIO(text.removeprefix(BYTE_ORDER_MARK), newline="")
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
        rows = [row for row in reader if any(cell.strip() for cell in row)]
        for index, (row, next_row) in enumerate(zip(rows, [*rows[1:], []])):
            if _is_header(row, next_row):
                header, *body = _select_titled_columns(rows[index:])
                return Sheet(
                    header=[title.strip() for title in header],
                    rows=body,
                    delimiter=delimiter,
                    has_byte_order_mark=text.startswith(BYTE_ORDER_MARK),
                    line_terminator="\r\n" if "\r\n" in text else "\n",
                )
    raise UsageError(
        "The sheet is neither a Canvas gradebook (no ID column) nor a Moodle grading worksheet "
        "(no 'Participant N' rows). Export it again from the platform."
    )


def normalize_title(title: str) -> str:
    """Casefold `title`, and replace each run of whitespace and underscores with one space."""
    return " ".join(title.replace("_", " ").casefold().split())


def parse_number(text: str) -> float | None:
    """Parse a non-negative number with a decimal point or comma. Return None for other `text`."""
    text = text.strip()
    if re.fullmatch(r"\d{1,3}[., \xa0\u202f']\d{3}[.,]\d+", text):
        text = re.sub(r"\D", "", text, count=1)  # the thousands separator, as in 1,000.00
    if not re.fullmatch(r"\d+([.,]\d+)?([eE]\+?0?\d)?", text):
        return None
    return float(text.replace(",", "."))


def parse_participant_id(cell: str) -> str:
    """Return "31" for Moodle's identifier "Participant 31", in any language; otherwise ""."""
    match = re.fullmatch(r"[^\d,;\t|]+?(\d+)", cell.strip())
    return match[1] if match else ""


def find_identifier_column(normalized_header: list[str]) -> int:
    """Return the index of Moodle's "Identifier" column, or else of the first titled column."""
    if "identifier" in normalized_header:
        return normalized_header.index("identifier")
    return next(index for index, title in enumerate(normalized_header) if title)


def _is_header(row: Row, next_row: Row) -> bool:
    titles = [normalize_title(cell) for cell in row]
    if sum(map(bool, titles)) < MIN_HEADER_TITLES:
        return False
    if "id" in titles or "identifier" in titles:
        return True
    column = find_identifier_column(titles)
    return column < len(next_row) and bool(parse_participant_id(next_row[column]))


def _select_titled_columns(rows: list[Row]) -> list[Row]:
    """Return the columns of `rows` that have a title in `rows[0]`, with short rows padded."""
    header = rows[0]
    for row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            raise UsageError(
                f"The row that begins {row[0][:40]!r} has more cells than the header. "
                "Export the sheet again."
            )
    columns = [index for index, title in enumerate(header) if title.strip()]
    return [[row[index] if index < len(row) else "" for index in columns] for row in rows]
