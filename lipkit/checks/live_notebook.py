"""Callbacks that a kernel runs around each cell, to record its figures and explain its errors."""

import contextlib
from typing import Any

from ..notebook.metadata import ILLUSTRATION_TAG
from ..notebook.static_analysis import find_global_names
from .display import show_cell_error
from .figures.recorder import RECORDER, CellRecord
from .placeholders import EXPECTED_NAMES
from .runner import is_interactive
from .tracebacks import describe_exception, find_hint


class CellObserver:
    """Observes the cells that `shell`, the IPython shell of a kernel, runs from now on."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._recording = contextlib.ExitStack()
        self._cell: tuple[Any, CellRecord, bool] | None = None  # info, record, is_solution
        shell.events.register("pre_run_cell", self._start_cell)
        shell.events.register("post_run_cell", self._finish_cell)

    def _start_cell(self, info: Any) -> None:
        if RECORDER.current:  # `lipkit check` is recording, or a magic runs a nested cell
            return
        # JupyterLab and VS Code send the cell's metadata, Colab sends an id, and nbclient nothing.
        metadata = self._shell.get_parent().get("metadata") or {}
        cell_id = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id", "")
        nbgrader = metadata.get("nbgrader", {})
        is_lesson = ILLUSTRATION_TAG in metadata.get("tags", []) or info.raw_cell[:8] == "# @title"
        grade_id = nbgrader.get("grade_id") or ((cell_id or ILLUSTRATION_TAG) if is_lesson else "")
        for deleted_id in metadata.get("deletedCells", []):
            RECORDER.records.pop(deleted_id, None)
        recording = RECORDER.record_cell(info.raw_cell, cell_id, grade_id)
        self._cell = info, self._recording.enter_context(recording), nbgrader.get("solution", False)

    def _finish_cell(self, result: Any) -> None:
        if not self._cell or (result and result.info is not self._cell[0]):
            return
        (_, record, is_solution), self._cell = self._cell, None
        self._recording.close()
        error = result and (result.error_before_exec or result.error_in_exec)
        record.has_error = bool(error)
        if not isinstance(error, Exception) or not is_interactive():
            return
        is_answer = is_solution or bool(find_global_names(record.source).binds & EXPECTED_NAMES)
        show_cell_error(find_hint(describe_exception(error).detail), is_answer)
        if is_answer:  # otherwise Run All would stop, after it has cleared every later output
            result.error_before_exec = result.error_in_exec = None
