"""The mark scheme of a cell in a solution notebook, which is the first version of its rubric.

Each numbered item is a criterion for markers. An indented `Label:` line names it for students:

    1. Shows that the cross term vanishes because the residuals sum to zero.
       Label: (b) The cross term
"""

import re
import textwrap
from typing import NamedTuple

from nbformat import NotebookNode

from .markers import split_marked_regions

# An item extends to the next item or blank line. An indented label may also follow a blank line.
ITEM_PATTERN = re.compile(
    r"^\d+[.)] +(.*(?:\n(?:[ \t]*\n)*[ \t]+(?i:label):.*|\n(?!\d+[.)] |[ \t]*$).*)*)", re.M
)
LABEL_PATTERN = re.compile(r"\n\s*label:(.*)", re.I)


class SchemeItem(NamedTuple):
    criterion: str  # Markdown for markers, which may state the answer
    label: str  # Markdown for students, which names the part of the work


class MarkScheme(NamedTuple):
    items: list[SchemeItem]
    guidance: str  # the text outside the numbered items


def parse_mark_scheme(cell: NotebookNode) -> MarkScheme:
    """Parse the MARK SCHEME regions of `cell`. Both fields are empty if it has none."""
    text = split_marked_regions(cell.source, "MARK SCHEME")[1]
    if cell.cell_type == "code":
        text = re.sub(r"^# ?", "", textwrap.dedent(text), flags=re.M)
    item_texts = ITEM_PATTERN.findall(text)
    items = [
        _parse_item(item_text, format_default_label(item_number, len(item_texts)))
        for item_number, item_text in enumerate(item_texts, 1)
    ]
    return MarkScheme(items, ITEM_PATTERN.sub("", text).strip())


def format_default_label(item_number: int, item_count: int) -> str:
    """Return the label of an item that has no `Label:` line."""
    return f"Part {item_number} of {item_count}"


def _parse_item(item_text: str, default_label: str) -> SchemeItem:
    match = LABEL_PATTERN.search(item_text)
    label = match[1].strip() if match else ""
    return SchemeItem(LABEL_PATTERN.sub("", item_text), label or default_label)
