"""The repairs made while merging a submission, and their messages for student and instructor."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum

from nbformat import NotebookNode

from .metadata import get_grade_id
from .outline import get_exercise_labels


class RepairType(Enum):
    """Each value is a message template, in which {} stands for a list of exercise labels."""

    EARLIER_VERSION = "the notebook is an earlier version; its answers were put on the current one"
    MISSING_GRADE_IDS = "recovered cells that had lost their labels"
    MOVED_CELLS = "put moved cells back in order"
    DELETED_CELL = "restored read-only cells that were missing from {}"
    DELETED_ANSWER = "found no answer cell for {}"
    EDITED_CELL = "undid edits to read-only cells in {}"
    CHANGED_TYPE = "restored the type (code or text) of a cell in {}"
    DUPLICATE_CELL = "found a second copy of a cell in {}"
    ADJACENT_TEXT = "moved text from an added cell into the answer to {}"
    MISPLACED_ANSWER = "no answer in the cell for {}, but an added cell may hold it"


class RepairLog:
    """Collects repairs, and formats one note for each `RepairType` that occurred."""

    def __init__(self, student_notebook: NotebookNode) -> None:
        self._labels_by_id = get_exercise_labels(student_notebook)
        self._labels_by_type: dict[RepairType, list[str]] = defaultdict(list)

    def add_repair(self, repair_type: RepairType, template: NotebookNode | None = None) -> None:
        label = self._labels_by_id[get_grade_id(template)] if template else ""
        self._labels_by_type[repair_type].append(label)

    def format_notes(self) -> list[str]:
        return self._format_notes(RepairType)

    def format_review_notes(self) -> list[str]:
        """Return the notes that apply only until a marker has seen the empty answers."""
        return self._format_notes([RepairType.MISPLACED_ANSWER])

    def _format_notes(self, repair_types: Iterable[RepairType]) -> list[str]:
        return [
            repair_type.value.format(format_list(self._labels_by_type[repair_type]))
            for repair_type in repair_types
            if repair_type in self._labels_by_type
        ]


def format_list(items: list[str], max_items: int = 4) -> str:
    """Format the distinct `items` as "a, b and c", with a count for any beyond `max_items`."""
    items = list(dict.fromkeys(items))
    if len(items) > max_items:
        items = [*items[:max_items], f"{len(items) - max_items} more"]
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} and {items[-1]}"
