"""Migration of a student's answers to a new version of an assignment."""

import datetime

from nbformat import NotebookNode, v4

from ..notebook.checked_answers import move_text_above_stubs
from ..notebook.exceptions import UngradableSubmissionError
from ..notebook.merge import merge_notebook
from ..notebook.metadata import get_grade_id, is_answered
from ..notebook.reader import ParsedCell
from ..notebook.update_notice import format_update_notice, is_update_notice


def has_edits(cells: list[ParsedCell]) -> bool:
    """Return whether the student typed in any of `cells`. Running and saving are not edits."""
    return any(cell.source.strip() and not cell.is_unmodified for cell in cells)


def list_checksums(cells: list[ParsedCell]) -> list[str]:
    return [cell.checksum for cell in cells if cell.checksum]


def find_base_release(
    student_cells: list[ParsedCell], releases: list[list[ParsedCell]], new_cells: list[ParsedCell]
) -> list[ParsedCell]:
    """Return the cells of the release on which `student_cells` are based.

    `releases` has those that the student received, newest first. The base need not be the newest,
    because an editor that was open during an update can overwrite the updated file. If `releases`
    is empty, the base is reconstructed from `student_cells` and `new_cells`.
    """
    if not releases:
        new_cells_by_checksum = {cell.checksum: cell for cell in new_cells}
        return [new_cells_by_checksum.get(c.checksum, c) for c in student_cells if c.checksum]
    checksums = set(list_checksums(student_cells))
    if not checksums:  # an editor removed the metadata
        return releases[0]
    return min(releases, key=lambda cells: len(checksums ^ set(list_checksums(cells))))


def migrate_answers(student_cells: list[ParsedCell], new_notebook: NotebookNode) -> NotebookNode:
    """Merge `student_cells` into a copy of `new_notebook`, or raise `UngradableSubmissionError`."""
    merged = merge_notebook(student_cells, new_notebook)
    if merged is None:
        raise UngradableSubmissionError("is no longer this assignment")
    merged.nb.cells = move_text_above_stubs(merged.nb.cells)
    templates = {get_grade_id(cell): cell for cell in new_notebook.cells}
    for index, cell in enumerate(merged.nb.cells):
        if get_grade_id(cell) and not is_answered(cell):
            merged.nb.cells[index] = templates[get_grade_id(cell)]  # restores the lesson's figures
        else:
            cell.metadata.pop("lipkit", None)
    return merged.nb


def insert_notices(nb: NotebookNode, details: list[str], student_cells: list[ParsedCell]) -> None:
    """Begin `nb` with a notice that lists `details`, if any, and the notices in `student_cells`."""
    sources = [cell.source for cell in student_cells if is_update_notice(cell.source)]
    if details:
        title = f"**This notebook was updated on {datetime.date.today()}.**"
        bullets = "\n".join(f"- {detail}" for detail in details)
        text = f"{title} You can delete this cell after you read it.\n\n{bullets}"
        sources.insert(0, format_update_notice(text))
    nb.cells[:0] = [
        v4.new_markdown_cell(source, id=f"lipkit-update-{index}", metadata={"editable": False})
        for index, source in enumerate(sources)
    ]
