"""Selection of the cells to execute, in `lipkit check` and in the grader."""

from nbformat import NotebookNode

from .metadata import is_illustration, is_solution
from .static_analysis import find_global_names


def select_cells_to_run(nb: NotebookNode) -> list[NotebookNode]:
    """Return the code cells of `nb`, except illustrations that bind no name another cell needs.

    An illustration that students may edit is always excluded, so that it cannot lose them points.
    """
    cells = [cell for cell in nb.cells if cell.cell_type == "code"]
    cells = [cell for cell in cells if not (is_illustration(cell) and is_solution(cell))]
    required_cells = [cell for cell in cells if not is_illustration(cell)]
    needed_names = {
        name for cell in required_cells for name in find_global_names(cell.source).reads
    }
    selected_cells = []
    for cell in reversed(cells):
        reads, binds = find_global_names(cell.source)
        if not is_illustration(cell) or binds & needed_names:
            selected_cells.append(cell)
            needed_names |= reads
    return selected_cells[::-1]
