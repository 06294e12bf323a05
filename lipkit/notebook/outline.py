"""The parser of an assignment's Markdown: headings, lettered parts, stated points and prompts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from nbformat import NotebookNode

from .metadata import get_grade_id, get_max_points, is_solution

HEADING_PATTERN = re.compile(r"^(#+) +(.+?) *$", re.M)
# "(9 points)", "(40 minutes)" or "(9 points, 40 minutes)".
POINTS_PATTERN = re.compile(r" ?\((?=\d)(?:(\d+(?:\.\d+)?) points?(?:, )?)?(?:(\d+) minutes?)?\)")
EXERCISE_TITLE_PATTERN = re.compile(r"^#+ +Exercise ([\d.]+)\. +([^(\[\n]*[^(\[\s])", re.M)
FENCED_CODE_PATTERN = re.compile(r"^```.*?^```", re.M | re.S)
PART_PATTERN = re.compile(r"^\*\*(\([a-z]\))", re.M)
PART_LEVEL = 7  # a lettered part nests inside a Markdown heading of any level


@dataclass
class Section:
    """A heading or lettered part, which extends to the next one of the same or a higher level."""

    level: int
    cell: NotebookNode  # the cell in which it starts
    line: str  # its first line
    stated_points: float | None
    cell_points: float = 0  # the sum of the points of its cells


def get_lesson_text(cell: NotebookNode) -> str:
    """Return the author's Markdown in `cell`, less fenced code, whose comments mimic headings."""
    if cell.cell_type != "markdown" or is_solution(cell):
        return ""
    return FENCED_CODE_PATTERN.sub("", cell.source)


def find_headings(cell: NotebookNode) -> list[str]:
    """Return the text of each heading in `cell`, without its stated points and minutes."""
    headings = HEADING_PATTERN.findall(get_lesson_text(cell))
    return [POINTS_PATTERN.sub("", text) for _hashes, text in headings]


def find_minutes(cell: NotebookNode) -> int:
    """Return the sum of the minutes that the headings in `cell` state."""
    headings = HEADING_PATTERN.findall(get_lesson_text(cell))
    matches = filter(None, (POINTS_PATTERN.search(text) for _hashes, text in headings))
    return sum(int(match[2] or 0) for match in matches)


def get_header_field(nb: NotebookNode, name: str) -> str:
    """Return the rest of the line after "**name:**" in the first cell of `nb`, or ""."""
    match = re.search(rf"\*\*{re.escape(name)}:\*\*(.+)", nb.cells[0].source)
    return match[1].strip() if match else ""


def get_exercise_headings(nb: NotebookNode) -> dict[str, str]:
    """Map each grade id in `nb` to the last heading at or above its cell, or else to itself."""
    heading = ""
    headings = {}
    for cell in filter(get_grade_id, nb.cells):
        heading = [heading, *find_headings(cell)][-1]
        headings[get_grade_id(cell)] = heading or get_grade_id(cell)
    return headings


def parse_exercise_label(heading: str) -> str:
    """Return the prefix of `heading` that has the form "Exercise 2.1", or "" if there is none."""
    match = re.match(r"Exercise \d+(\.\d+)*", heading)
    return match[0] if match else ""


def find_exercise_numbers(cell: NotebookNode) -> list[str]:
    """Return the number, such as "2.1", of each exercise whose heading is in `cell`."""
    labels = filter(None, map(parse_exercise_label, find_headings(cell)))
    return [label.removeprefix("Exercise ") for label in labels]


def has_renumbered_exercises(texts: Iterable[str], nb: NotebookNode) -> bool:
    """Return whether `texts` has an exercise of `nb` under another number, and none of its numbers.

    That distinguishes the homework from the assignments that have the same exercises.
    """
    own_titles = dict(EXERCISE_TITLE_PATTERN.findall("\n".join(map(get_lesson_text, nb.cells))))
    titles = dict(EXERCISE_TITLE_PATTERN.findall("\n".join(texts)))
    has_shared_title = not set(own_titles.values()).isdisjoint(titles.values())
    return has_shared_title and own_titles.keys().isdisjoint(titles)


def get_exercise_labels(nb: NotebookNode) -> dict[str, str]:
    """Map each grade id in `nb` to a label such as "Exercise 2.1", or to its quoted heading."""
    return {
        grade_id: parse_exercise_label(heading) or f'"{heading}"'
        for grade_id, heading in get_exercise_headings(nb).items()
    }


def find_prompt_cells(cells: Sequence[NotebookNode]) -> list[NotebookNode]:
    """Return the lesson's Markdown cells from the last heading in `cells` to the end."""
    prompts = []
    for cell in reversed(cells):
        if cell.cell_type == "markdown" and not is_solution(cell):
            prompts.append(cell)
            if find_headings(cell):
                break
    return prompts[::-1]


def get_part_label(prompt: NotebookNode) -> str:
    """Return a label such as "(b)" if `prompt` has exactly one lettered part, and otherwise ""."""
    labels = PART_PATTERN.findall(get_lesson_text(prompt))
    return labels[0] if len(labels) == 1 else ""


def parse_sections(nb: NotebookNode) -> list[Section]:
    """Return the headings and lettered parts of `nb` in order, with their points."""
    sections = []
    open_sections: list[Section] = []
    for cell in nb.cells:
        for section in _iter_section_starts(cell):
            open_sections = [outer for outer in open_sections if outer.level < section.level]
            open_sections.append(section)
            sections.append(section)
        for section in open_sections:
            section.cell_points += get_max_points(cell)
    return sections


def _iter_section_starts(cell: NotebookNode) -> Iterator[Section]:
    for line in get_lesson_text(cell).splitlines():
        points = POINTS_PATTERN.search(line)
        stated_points = float(points[1]) if points and points[1] else None
        if heading := HEADING_PATTERN.match(line):
            yield Section(len(heading[1]), cell, line, stated_points)
        elif PART_PATTERN.match(line):
            # Several parts in one cell share an answer, so no cell has the points of just one.
            yield Section(PART_LEVEL, cell, line, stated_points if get_part_label(cell) else None)
