"""The text that is derived from a notebook's cells: points, total time and sitting notices."""

import re

from nbformat import NotebookNode

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.metadata import get_max_points, is_graded, is_rubric_test
from lipkit.notebook.outline import (
    PART_LEVEL,
    POINTS_PATTERN,
    Section,
    find_exercise_numbers,
    find_headings,
    find_minutes,
    get_header_field,
    get_part_label,
    parse_exercise_label,
    parse_sections,
)

from .marking_load import count_marking_load
from .trimming import get_cell_id

SITTING_PATTERN = re.compile(r"<!--\s*end of sitting\s*-->", re.I)
RESUME_ADVICE = " When you return, select this cell and run all the cells above it."
FIELD_LINE_PATTERN = re.compile(r"^[-*] +\*\*[^*\n]+:\*\*", re.M)


def add_derived_text(nb: NotebookNode, name: str, has_lost_questions: bool) -> None:
    """Add points, the time and sitting notices to `nb`, which is assignment `name` after trimming.

    Figures that the author typed are retained, unless `has_lost_questions` makes them wrong.
    """
    if not all(isinstance(get_max_points(cell), int | float) for cell in nb.cells):
        raise UsageError(f"{name}: a cell's points are not a number.")
    for section in parse_sections(nb):
        if _needs_points(section, has_lost_questions):
            line_pattern = re.compile(f"^{re.escape(section.line)}$", re.M)
            new_line = _insert_points(section).replace("\\", r"\\")
            section.cell.source = line_pattern.sub(new_line, section.cell.source, count=1)
    sitting_count = _replace_sitting_markers(nb, name)
    if not has_title_cell(nb):
        return
    is_outdated = has_lost_questions or any(map(is_rubric_test, nb.cells))
    if is_outdated or not get_header_field(nb, "Points"):
        set_header_field(nb, "Points", _format_total_points(nb))
    minutes = sum(map(find_minutes, nb.cells))
    if minutes and (has_lost_questions or not get_header_field(nb, "Time")):
        sittings = f", in {sitting_count} sittings" if sitting_count > 1 else ""
        set_header_field(nb, "Time", f"about {format_duration(minutes)}{sittings}")


def has_title_cell(nb: NotebookNode) -> bool:
    """Return whether the first cell of `nb` has a heading that is not an exercise's."""
    return any(find_headings(cell) and not find_exercise_numbers(cell) for cell in nb.cells[:1])


def set_header_field(nb: NotebookNode, field_name: str, value: str) -> None:
    """Replace the value of a field of the first cell, or insert it above the other fields."""
    source, field = nb.cells[0].source, f"**{field_name}:** {value}"
    if match := re.search(rf"\*\*{field_name}:\*\*.*", source):
        source = source[: match.start()] + field + source[match.end() :]
    elif match := FIELD_LINE_PATTERN.search(source):
        source = f"{source[: match.start()]}- {field}\n{source[match.start() :]}"
    else:
        source = f"{source.rstrip()}\n\n- {field}"
    nb.cells[0].source = source


def format_duration(minutes: int) -> str:
    """Return text such as "40 minutes" or "2 hours 30 minutes"."""
    amounts = zip(divmod(minutes, 60), ("hour", "minute"))
    return " ".join(_format_count(amount, unit) for amount, unit in amounts if amount)


def _format_count(count: float, unit: str) -> str:
    return f"{count:g} {unit}" + ("" if count == 1 else "s")


def _format_total_points(nb: NotebookNode) -> str:
    total, manual = sum(map(get_max_points, nb.cells)), count_marking_load(nb).points
    shares = {"checked automatically": round(total - manual, 6), "marked by hand": manual}
    breakdown = ", ".join(f"{points:g} {label}" for label, points in shares.items() if points)
    return f"{total:g} ({breakdown})" if breakdown else "0"


def _needs_points(section: Section, has_lost_questions: bool) -> bool:
    if section.stated_points is not None:
        return has_lost_questions and section.stated_points != round(section.cell_points, 6)
    if section.level == PART_LEVEL:
        return bool(section.cell_points and get_part_label(section.cell))
    return bool(section.cell_points and parse_exercise_label(section.line.lstrip("# ")))


def _insert_points(section: Section) -> str:
    """Return the first line of `section`, with the points of its cells."""
    line, points = section.line, _format_count(section.cell_points, "point")
    if match := POINTS_PATTERN.search(line):
        minutes = f", {_format_count(int(match[2]), 'minute')}" if match[2] else ""
        return f"{line[: match.start()]} ({points}{minutes}){line[match.end() :]}"
    # A part is written "**(a)** Text" or "**(a) Title.** Text".
    match = re.match(r"\*\*\([a-z]\)\*\*|\*\*.*?(?=[.:]?\*\*)", line)
    offset = match.end() if match else len(line.rstrip())
    return f"{line[:offset]} ({points}){line[offset:]}"


def _replace_sitting_markers(nb: NotebookNode, name: str) -> int:
    """Turn each marker into a notice, or drop it if its sitting is empty. Count the sittings."""
    retained_cells, sittings = [], []
    minutes, has_work = 0, False
    for cell in nb.cells:
        if not SITTING_PATTERN.search(cell.source):
            minutes += find_minutes(cell)
            has_work = has_work or minutes > 0 or is_graded(cell)
        elif cell.cell_type != "markdown" or not SITTING_PATTERN.fullmatch(cell.source.strip()):
            problem = "<!-- end of sitting --> needs a Markdown cell of its own"
            raise UsageError(f"{name}, cell {get_cell_id(cell)}: {problem}.")
        elif has_work:
            sittings.append((cell, minutes))
            minutes, has_work = 0, False
        else:
            continue
        retained_cells.append(cell)
    nb.cells = retained_cells
    count = len(sittings) + has_work
    for number, (cell, minutes) in enumerate(sittings, 1):
        duration = f" (about {format_duration(minutes)})" if minutes else ""
        advice = RESUME_ADVICE if number < count else ""
        heading = f"**End of sitting {number} of {count}**"
        cell.source = f"> {heading}{duration}. Save the notebook.{advice}"
    return count
