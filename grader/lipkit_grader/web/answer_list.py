"""The filtered and sorted list of one question's answers, which also opens as a queue."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from ..gradebook.models import Mark
from .queue import FILTERS, is_unmarked

UNNAMED_MARKER = "-"  # the `marker` filter for a mark that has no marker's name
UNSELECTED_PREFIX = "not-"  # in the `item` filter, precedes the id of an item that is not selected


@dataclass
class AnswerRow:
    student_id: str
    position: int  # the student's number on the marking page
    mark: Mark
    identical_count: int  # the size of the group of identical answers, or 0 if there is none

    @property
    def score(self) -> float | None:
        return None if is_unmarked(self.mark) else self.mark.score


SORT_KEYS: dict[str, Callable[[AnswerRow], Any]] = {
    "student": lambda row: row.position,
    "score": lambda row: -1 if row.score is None else row.score,
    "marker": lambda row: row.mark.manual_grade.marker.casefold(),
}


@dataclass(frozen=True)
class AnswerQuery:
    """The list's query parameters. An empty value selects every answer."""

    item: str = ""  # the id of a rubric item, optionally after UNSELECTED_PREFIX
    comment: str = ""  # text that occurs in the mark's own comment or in a shared one
    marker: str = ""
    status: str = ""  # a key of FILTERS
    sort: str = ""  # a key of SORT_KEYS, after "-" for descending order

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, str]) -> "AnswerQuery":
        return cls(**{field.name: parameters.get(field.name, "") for field in fields(cls)})

    def get_parameters(self, **overrides: str) -> dict[str, str]:
        return asdict(self) | overrides

    def matches_mark(self, mark: Mark) -> bool:
        return (
            FILTERS.get(self.status, FILTERS["all"])(mark)
            and self._matches_item(mark)
            and self._matches_comment(mark)
            and self._matches_marker(mark)
        )

    def _matches_item(self, mark: Mark) -> bool:
        selected_ids = set(map(str, mark.counted_grade.selected_item_ids))
        if self.item.startswith(UNSELECTED_PREFIX):
            is_selected = self.item.removeprefix(UNSELECTED_PREFIX) in selected_ids
            return mark.counted_grade.score is not None and not is_selected
        return not self.item or self.item in selected_ids

    def _matches_comment(self, mark: Mark) -> bool:
        shared_comments = [item.label for item in mark.selected_items if not item.points]
        texts = [mark.manual_grade.comment, *shared_comments]
        return any(self.comment.casefold() in text.casefold() for text in texts)

    def _matches_marker(self, mark: Mark) -> bool:
        if self.marker == UNNAMED_MARKER:
            return mark.manual_grade.score is not None and not mark.manual_grade.marker
        return self.marker in ("", mark.manual_grade.marker)


def list_answers(marks: dict[str, Mark], query: AnswerQuery) -> list[AnswerRow]:
    """Return a row for each of `marks`, keyed by student id, that matches `query`, in its order."""
    group_sizes = Counter(mark.group_digest for mark in marks.values() if mark.group_digest)
    rows = [
        AnswerRow(student_id, position, mark, group_sizes[mark.group_digest])
        for position, (student_id, mark) in enumerate(marks.items(), start=1)
        if query.matches_mark(mark)
    ]
    sort_key = SORT_KEYS.get(query.sort.removeprefix("-"), SORT_KEYS["student"])
    return sorted(rows, key=sort_key, reverse=query.sort.startswith("-"))
