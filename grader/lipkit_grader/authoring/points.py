"""Validation of the points stated in a notebook's text against its cells' nbgrader metadata."""

import re

from nbformat import NotebookNode

from lipkit.notebook.metadata import get_max_points, is_graded, is_manually_graded, is_test
from lipkit.notebook.outline import parse_sections

# Each total that the first cell may state, and the predicate for the cells that it counts.
TOTAL_PATTERNS = {
    r"\*\*Points:\*\* *([\d.]*\d)": is_graded,
    r"\*\*Points:\*\*.*?([\d.]+) checked automatically": is_test,
    r"\*\*Points:\*\*.*?([\d.]+) marked by hand": is_manually_graded,
}


def find_point_mismatches(nb: NotebookNode) -> list[str]:
    """Return a message for each total, heading or lettered part whose stated points are wrong."""
    messages = []
    for pattern, is_counted in TOTAL_PATTERNS.items():
        total = sum(map(get_max_points, filter(is_counted, nb.cells)))
        match = re.search(pattern, nb.cells[0].source)
        if match and float(match[1]) != round(total, 6):
            messages.append(f"The first cell says {match[0]!r}, but the cells carry {total:g}.")
    for section in parse_sections(nb):
        if section.stated_points not in (None, round(section.cell_points, 6)):
            caption = section.line[:80]
            messages.append(f"The cells under {caption!r} carry {section.cell_points:g}.")
    return messages
