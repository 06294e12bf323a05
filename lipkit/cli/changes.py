"""Comparison of two releases of an assignment, by section."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ..notebook.outline import HEADING_PATTERN, POINTS_PATTERN, parse_exercise_label
from ..notebook.reader import ParsedCell

DEADLINE_PATTERN = re.compile(r".*\*\*Due:\*\*(.+)")
INTRODUCTION_LABEL = "the introduction"


def describe_changes(old_cells: list[ParsedCell], new_cells: list[ParsedCell]) -> list[str]:
    """Return sentences that give a changed deadline, and name each changed or removed section."""
    sentences = []
    deadline = _find_deadline(new_cells)
    if deadline != _find_deadline(old_cells):
        sentences.append(f"New deadline: {deadline}" if deadline else "The deadline was removed.")
    old_sections, new_sections = _split_sections(old_cells), _split_sections(new_cells)
    changed = [label for label, lines in new_sections.items() if lines != old_sections.get(label)]
    if changed:
        sentences.append(f"Changed, so read again: {', '.join(changed)}.")
    if removed := [label for label in old_sections if label not in new_sections]:
        sentences.append(f"Removed or renamed: {', '.join(removed)}.")
    return sentences


def _find_deadline(cells: list[ParsedCell]) -> str:
    match = DEADLINE_PATTERN.search(cells[0].source) if cells else None
    return match[1].strip() if match else ""


def _split_sections(cells: list[ParsedCell]) -> dict[str, list[str]]:
    """Map the label of each section and exercise in `cells` to its lines, less the deadline.

    An exercise extends from its heading to its last graded cell. The cells between that and the
    next heading belong to the section that contains the exercise.
    """
    sections: dict[str, list[str]] = defaultdict(list)
    section_label, exercise_label, exercise_level = INTRODUCTION_LABEL, "", 0
    pending_lines: list[str] = []  # they belong to the exercise if a graded cell follows
    for index, cell in enumerate(cells):
        for line, heading in _iter_lines(cell):
            if heading and not (exercise_label and len(heading[1]) > exercise_level):
                sections[section_label] += pending_lines
                pending_lines = []
                exercise_label, exercise_level = parse_exercise_label(heading[2]), len(heading[1])
                if not exercise_label and (index or exercise_level > 1):
                    section_label = f'"{POINTS_PATTERN.sub("", heading[2])}"'
            if index or not DEADLINE_PATTERN.match(line):
                pending_lines.append(line)
        if cell.is_graded:
            sections[exercise_label or section_label] += pending_lines
            pending_lines = []
    sections[section_label] += pending_lines
    return sections


def _iter_lines(cell: ParsedCell) -> Iterator[tuple[str, re.Match[str] | None]]:
    """Yield each non-blank line of `cell`, with its match of HEADING_PATTERN if it is a heading."""
    is_lesson_text = cell.cell_type == "markdown" and not cell.is_solution
    is_fenced = False
    for line in filter(str.strip, cell.source.splitlines()):
        is_fenced ^= line.startswith("```")
        yield line, HEADING_PATTERN.match(line) if is_lesson_text and not is_fenced else None
