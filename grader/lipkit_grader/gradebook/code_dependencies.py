"""Static analysis of which of a student's code cells a test uses."""

from collections.abc import Sequence

from nbformat import NotebookNode

from lipkit.notebook.metadata import (
    get_grade_id,
    is_answered,
    is_autograded_answer,
    is_graded,
    is_test,
)
from lipkit.notebook.static_analysis import IMPORT_NODE_TYPES, extract_statements, find_global_names


def find_code_used_by_tests(cells: Sequence[NotebookNode]) -> dict[str, list[str]]:
    """Return the sources of the student's cells that each test in `cells` uses, by grade id.

    These are the answers directly above the test, and each cell that defines a name which the test
    or another used cell reads. An import does not count as a definition, because many answers
    repeat the same imports.
    """
    code_cells = [cell for cell in cells if cell.cell_type == "code"]
    binders: dict[str, list[int]] = {}  # the indices of the cells that define each name
    for index, cell in enumerate(code_cells):
        imports = "\n".join(extract_statements(cell.source, IMPORT_NODE_TYPES))
        for name in find_global_names(cell.source).binds - find_global_names(imports).binds:
            binders.setdefault(name, []).append(index)
    return {
        get_grade_id(test): [
            code_cells[index].source
            for index in sorted(_find_used_indices(code_cells, binders, test_index))
            if is_answered(code_cells[index]) or not get_grade_id(code_cells[index])
        ]
        for test_index, test in enumerate(code_cells)
        if is_test(test)
    }


def _find_used_indices(
    cells: list[NotebookNode], binders: dict[str, list[int]], test_index: int
) -> set[int]:
    pending_indices = {test_index, *_find_answer_indices(cells, test_index)}
    used_indices: set[int] = set()
    while pending_indices:
        index = pending_indices.pop()
        used_indices.add(index)
        for name in find_global_names(cells[index].source).reads & binders.keys():
            # A statement reads the name when its cell runs, and a function when the test calls it.
            for read_index in (index, test_index):
                earlier_indices = [other for other in binders[name] if other < read_index]
                pending_indices.add(max(earlier_indices, default=binders[name][0]))
        pending_indices -= used_indices
    return used_indices


def _find_answer_indices(cells: list[NotebookNode], test_index: int) -> list[int]:
    """Return the indices of the nearest group of autograded answers above `test_index`."""
    indices: list[int] = []
    for index in reversed(range(test_index)):
        if is_autograded_answer(cells[index]):
            indices.append(index)
        elif indices and is_graded(cells[index]):
            break
    return indices
