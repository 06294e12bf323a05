"""Execution of a solution notebook and of its students' copy, for the build."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.execution import execute_notebook
from lipkit.notebook.filesystem import read_data_files, write_atomically
from lipkit.notebook.metadata import get_grade_id, get_lipkit_metadata
from lipkit.notebook.save_hook import WIDGET_MIME_TYPE

from .illustrations import has_candidate_output, pop_output_digest, record_output_digests
from .preprocessors import generate_student_notebook

BUILD_CELL_TIMEOUT_SECONDS = 600


def execute_solution(nb: NotebookNode, path: Path) -> None:
    """Execute `nb`, the solution notebook for `path`. Raise `UsageError` if any cell fails."""
    clear_outputs(nb)
    try:
        _execute_with_data_files(nb, path)
    except CellExecutionError as error:
        raise UsageError(_describe_failure(nb, path, error)) from error
    _normalize_outputs(nb)
    for cell in nb.cells:
        if placeholder := _find_placeholder(cell):
            text = placeholder.data["text/plain"]
            raise UsageError(f"{path.stem}: {cell.id} fails on the model answers.\n{text}")


def verify_illustrations(nb: NotebookNode, path: Path) -> list[str]:
    """Execute the students' copy of `nb`, and record in `nb` which outputs it reproduces.

    Return the grade ids of the illustrations that it does not reproduce, except those that declare
    their dependence on an answer with `checks.needs`.
    """
    if not any(map(has_candidate_output, nb.cells)):
        return []
    student_run = generate_student_notebook(nb, path.stem)
    clear_outputs(student_run)
    with contextlib.suppress(DeadKernelError):  # the remaining cells then have no output
        _execute_with_data_files(student_run, path, allow_errors=True, interrupt_on_timeout=True)
    _normalize_outputs(student_run)
    record_output_digests(nb, student_run)
    return [
        get_grade_id(cell)
        for cell, student_cell in zip(nb.cells, student_run.cells)
        if get_lipkit_metadata(cell).get("output_digest") == ""
        and not _find_placeholder(student_cell)
    ]


def _execute_with_data_files(nb: NotebookNode, path: Path, **client_options: Any) -> None:
    """Execute `nb` in a new directory that contains only the data files released with `path`."""
    with tempfile.TemporaryDirectory() as directory:
        for relative_path, content in read_data_files(path).items():
            write_atomically(Path(directory, relative_path), content)
        execute_notebook(
            nb,
            Path(directory),
            timeout=BUILD_CELL_TIMEOUT_SECONDS,
            coalesce_streams=True,
            **client_options,
        )


def clear_outputs(nb: NotebookNode) -> None:
    for cell in nb.cells:
        pop_output_digest(cell)
        if cell.cell_type == "code":
            cell.outputs = []


def _normalize_outputs(nb: NotebookNode) -> None:
    """Remove transient outputs, and widget views, which are unusable without their kernel."""
    for cell in nb.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _is_transient(output)]
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET_MIME_TYPE, None)


def _is_transient(output: NotebookNode) -> bool:
    """Return whether `output` is stderr, which varies between runs, or a closed progress bar."""
    if output.output_type == "display_data":
        return not any(output.data.values())
    return output.get("name") == "stderr"


def _find_placeholder(cell: NotebookNode) -> NotebookNode | None:
    """Return the output that `checks.needs` displays in `cell` when its block raises, if any."""
    outputs = cell.get("outputs", [])
    return next((o for o in outputs if "needs" in o.get("metadata", {}).get("lipkit", {})), None)


def _describe_failure(nb: NotebookNode, path: Path, error: CellExecutionError) -> str:
    failed_cells = [c for c in nb.cells if any("ename" in o for o in c.get("outputs", []))]
    location = f" in cell {get_grade_id(failed_cells[-1])}" if failed_cells else ""
    message = f"{path.stem} failed{location}:\n{error}"
    if error.ename == "FileNotFoundError":
        message += f"Only files in {path.parent / 'data'} are released with it."
    elif error.ename == "CheckFailed":
        outputs = [output for cell in nb.cells for output in cell.get("outputs", [])]
        panels = [output for output in outputs if "lipkit" in output.get("metadata", {})]
        message += panels[-1].data["text/plain"]
    return message
