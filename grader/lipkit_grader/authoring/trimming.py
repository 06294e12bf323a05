"""Removal of the skipped exercises from a solution notebook.

An exercise's own cells run from its heading to its last answer or test. The tag `exercise-4.3` adds
another cell to Exercise 4.3, and a cell tagged `without-4.3` is used only if that one is skipped.
"""

import copy
import re
from collections.abc import Collection, Iterator, Sequence

from nbformat import NotebookNode

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.metadata import get_grade_id, is_autograded_answer, is_graded, is_solution
from lipkit.notebook.outline import HEADING_PATTERN, get_lesson_text, parse_exercise_label
from lipkit.notebook.static_analysis import IMPORT_NODE_TYPES, extract_statements, find_global_names

from .conditions import LESSON_NAME, apply_conditions
from .course_settings import HOMEWORK_NAME

TAG_PATTERN = re.compile(r"(exercise|without)-(\d.*)")


def get_cell_id(cell: NotebookNode) -> str:
    return get_grade_id(cell) or cell.get("id", "")


def get_tags(cell: NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", []))


def set_tags(cell: NotebookNode, tags: list[str]) -> None:
    if tags != get_tags(cell):
        cell.metadata.tags = tags
        if not tags:
            del cell.metadata["tags"]


def find_tagged_numbers(cell: NotebookNode, prefix: str) -> set[str]:
    """Return the exercises that the tags of `cell` name after `prefix`: "exercise" or "without"."""
    matches = filter(None, map(TAG_PATTERN.fullmatch, get_tags(cell)))
    return {match[2] for match in matches if match[1] == prefix}


def find_exercise_spans(cells: Sequence[NotebookNode]) -> dict[str, range]:
    """Map the number of each exercise to the indices of its own cells."""
    spans: dict[str, range] = {}
    number, heading_level = "", 0
    for index, cell in enumerate(cells):
        for hashes, heading in HEADING_PATTERN.findall(get_lesson_text(cell)):
            if label := parse_exercise_label(heading):
                number, heading_level = label.removeprefix("Exercise "), len(hashes)
                spans.setdefault(number, range(index, index + 1))
            elif len(hashes) <= heading_level:
                number = ""
        if number and (is_graded(cell) or is_autograded_answer(cell)):
            spans[number] = range(spans[number].start, index + 1)
    return spans


def trim_notebook(nb: NotebookNode, name: str, skipped: Collection[str]) -> NotebookNode:
    """Return a copy of `nb` without the exercises in `skipped`, and with no condition left in it.

    `name` is the assignment's, for error messages.
    """
    trimmed = copy.deepcopy(nb)
    for cell in trimmed.cells:
        try:
            source = apply_conditions(cell.source, skipped)
        except UsageError as error:
            raise UsageError(f"{name}, cell {get_cell_id(cell)}: {error}.") from error
        if source != cell.source:
            cell.source = source.strip("\n")
    spans = find_exercise_spans(trimmed.cells)
    retained_cells = []
    for index, (cell, original) in enumerate(zip(trimmed.cells, nb.cells)):
        owners = {number for number, span in spans.items() if index in span}
        replaced = find_tagged_numbers(cell, "without")
        required = (owners - replaced) | find_tagged_numbers(cell, "exercise")
        is_emptied = original.source.strip() and not (cell.source.strip() or is_solution(cell))
        if required.isdisjoint(skipped) and replaced <= set(skipped) and not is_emptied:
            set_tags(cell, [tag for tag in get_tags(cell) if not _is_selection_tag(tag)])
            retained_cells.append(cell)
    trimmed.cells = retained_cells
    return trimmed


def _is_selection_tag(tag: str) -> bool:
    return tag in (HOMEWORK_NAME, LESSON_NAME) or bool(TAG_PATTERN.fullmatch(tag))


def find_removed_name_errors(nb: NotebookNode, trimmed: NotebookNode) -> Iterator[str]:
    """Yield a message for each name that `trimmed` reads, and that a removed cell of `nb` binds.

    An earlier binding of the name is no substitute, unless it is an import or in a `without` cell.
    """
    retained_sources = {get_cell_id(cell): cell.source for cell in trimmed.cells}
    removed_binders: dict[str, str] = {}  # the id of the last cell to bind each name, if removed
    substitutes: set[str] = set()
    for cell in (cell for cell in nb.cells if cell.cell_type == "code"):
        cell_id = get_cell_id(cell)
        source = retained_sources.get(cell_id, cell.source)
        reads, binds = find_global_names(source)
        is_substitute = bool(find_tagged_numbers(cell, "without"))
        if cell_id not in retained_sources:
            if not is_substitute:
                removed_binders |= dict.fromkeys(binds - substitutes, cell_id)
            continue
        for name in sorted((reads - binds) & removed_binders.keys()):
            yield (
                f"cell {cell_id}: it needs `{name}`, which the skipped cell "
                f"{removed_binders[name]} defines."
            )
        imports = "\n".join(extract_statements(source, IMPORT_NODE_TYPES))
        substitutes |= binds if is_substitute else find_global_names(imports).binds
        removed_binders = {n: binder for n, binder in removed_binders.items() if n not in binds}
