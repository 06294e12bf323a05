"""Lookup of the notebook that `lipkit check` is given, and of the released version of it."""

from pathlib import Path

import nbformat

from ..notebook import filesystem
from ..notebook.exceptions import UsageError
from ..notebook.filesystem import find_work_directory, list_assignments
from ..notebook.matching import remove_whitespace
from ..notebook.metadata import get_grade_id
from ..notebook.reader import ParsedCell


def find_notebook(query: Path) -> Path:
    """Resolve `query`: a notebook's path or directory, or an assignment's name or number."""
    for path in (query, Path(f"{query}.ipynb"), query / f"{query.resolve().name}.ipynb"):
        if path.is_file():
            return path
    cwd = Path.cwd()
    paths = list_assignments(find_work_directory(cwd) or find_work_directory(cwd / "work") or cwd)
    # A nonexistent path is an error: a file of the same name elsewhere would be the wrong one.
    if len(query.parts) > 1 or not paths:
        raise UsageError(f"There is no notebook at {query}.")
    return paths[filesystem.resolve_assignment_name(paths, str(query))]


def find_released_notebook(path: Path, cells: list[ParsedCell], assignment_name: str) -> Path:
    """Return the released version of `path`, from the installed wheel or else an earlier one.

    If `assignment_name` is empty, select the assignment that has most in common with `cells`.
    """
    candidates: dict[str, Path] = {}
    if work_directory := find_work_directory(path.resolve().parent):
        candidates |= list_assignments(work_directory / filesystem.ORIGINALS_DIRNAME)
    candidates |= list_assignments(filesystem.get_course_directory())
    if assignment_name in candidates:
        return candidates[assignment_name]
    if assignment_name:
        raise UsageError(
            f"{path} is {assignment_name}, which the lipkit that you have installed does not "
            "include. Install the wheel that it came in."
        )
    keys = {remove_whitespace(cell.source) for cell in cells} | {cell.grade_id for cell in cells}

    def count_matches(candidate: Path) -> int:
        templates = nbformat.read(candidate, 4).cells
        return sum(len({remove_whitespace(t.source), get_grade_id(t)} & keys) for t in templates)

    return max(candidates.values(), key=count_matches)
