"""Recording of what each cell draws and prints, in the process that runs the student's code."""

import contextlib
import functools
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import matplotlib.pyplot as plt
from IPython import get_ipython
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from .artists import read_figure

MAX_VERTICES = 500_000  # of one answer; each series also counts as SERIES_OVERHEAD vertices
SERIES_OVERHEAD = 100
MAX_TEXT_LENGTH = 50_000
HTML_MARKUP_PATTERN = re.compile(r"<style.*?</style>|<[^<>]*>", re.DOTALL)


@dataclass
class CellRecord:
    """The output of the latest execution of one cell."""

    source: str
    grade_id: str  # "" if the student added the cell, or if the front end does not say
    question_ids: set[str]  # for an added cell, each cell of the assignment that it has followed
    panels: dict[int, tuple[Any, ...]] = field(default_factory=dict)  # by hash, as plain tuples
    text: str = ""
    figure_count: int = 0
    vertex_count: int = 0
    is_readable: bool = True
    has_error: bool = False
    is_check: bool = False


class CellRecorder:
    """Holds a `CellRecord` for each cell id, in order of execution. The id may be ""."""

    def __init__(self) -> None:
        self.records: dict[str, CellRecord] = {}
        self.current: CellRecord | None = None
        self._last_grade_id = ""

    @contextlib.contextmanager
    def record_cell(self, source: str, cell_id: str, grade_id: str) -> Iterator[CellRecord]:
        """Record the block as an execution of the cell with `source` and these ids."""
        _install_hooks(get_ipython())
        cell_id = grade_id or cell_id
        self._last_grade_id = grade_id or self._last_grade_id
        question_ids = set() if grade_id else {self._last_grade_id}
        if cell_id in self.records:
            question_ids |= self.records[cell_id].question_ids
        self.current = record = CellRecord(source, grade_id, question_ids)
        existing_figures = set(plt.get_fignums())
        sys.stdout = stream = _RecordingStream(sys.stdout)
        try:
            yield record
        finally:
            if sys.stdout is stream:
                sys.stdout = stream.original
            for figure_number in sorted(set(plt.get_fignums()) - existing_figures):
                self.record_figure(plt.figure(figure_number))
            self.current = None
            if grade_id or not record.is_check:
                self.records.pop(cell_id, None)
                self.records[cell_id] = record

    def record_figure(self, figure: Any) -> None:
        if not (record := self.current):
            return
        record.figure_count += 1
        try:
            panels, is_complete = read_figure(figure)
        except Exception:  # recording must never break the student's cell
            panels, is_complete = [], False
        for panel in panels:
            fields = (list(map(tuple, panel.series)), *panel[1:])
            if (digest := hash(pickle.dumps(fields))) not in record.panels:
                record.vertex_count += sum(len(s.x) + SERIES_OVERHEAD for s in panel.series)
                if record.vertex_count <= MAX_VERTICES:
                    record.panels[digest] = fields
        record.is_readable &= is_complete and record.vertex_count <= MAX_VERTICES

    def record_text(self, text: str) -> None:
        if (record := self.current) and len(record.text) < MAX_TEXT_LENGTH:
            record.text += text[:MAX_TEXT_LENGTH]

    def collect_answer(self, question_id: str) -> dict[str, Any] | None:
        """Return the output of the cell `question_id` and of the cells added after it.

        If no cell has that id, return that of the last cell, unless it is known to be another one
        of the assignment. Return None if there is no such cell.
        """
        if self.current:
            self.current.is_check = True
        cell_ids, records = list(self.records), list(self.records.values())
        if question_id in cell_ids:
            index = cell_ids.index(question_id)
            cells = [records[index], *(r for r in records if question_id in r.question_ids)]
            others = [r for r in records[index + 1 :] if question_id not in r.question_ids]
            is_ambiguous = any(r.panels and not r.grade_id for r in others)
        elif records and not records[-1].grade_id:
            cells, is_ambiguous = records[-1:], True
        else:
            return None
        is_small = sum(cell.vertex_count for cell in cells) <= MAX_VERTICES
        return {
            "panels": [panel for cell in cells for panel in cell.panels.values() if is_small],
            "text": "\n".join(cell.text for cell in cells)[:MAX_TEXT_LENGTH],
            "source": "\n".join(cell.source for cell in cells)[:MAX_TEXT_LENGTH],
            "is_readable": is_small and all(cell.is_readable for cell in cells),
            "has_error": any(cell.has_error for cell in cells),
            "is_ambiguous": is_ambiguous,
            # A client that sends no id at all, such as nbclient, runs the cells in order.
            "is_guess": question_id not in cell_ids and bool(cell_ids[-1]),
        }


RECORDER = CellRecorder()


class _RecordingStream:
    def __init__(self, original: Any) -> None:
        self.original = original

    def write(self, text: str) -> int:
        length = self.original.write(text)
        RECORDER.record_text(text)
        return length

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


@functools.cache
def _install_hooks(shell: Any) -> None:
    """Record each figure that is rendered, and the text of each value that `shell` displays."""
    print_original: Callable[..., Any] = FigureCanvasBase.print_figure

    @functools.wraps(print_original)
    def print_figure(canvas: Any, *args: Any, **options: Any) -> Any:
        result = print_original(canvas, *args, **options)
        RECORDER.record_figure(canvas.figure)
        return result

    def format_value(value: Any, *args: Any, **options: Any) -> Any:
        data, metadata = format_original(value, *args, **options)
        text = "" if isinstance(value, Figure) else data.get("text/plain", "")
        if text.startswith("<"):  # the default `repr`, as of Markdown or a styled table
            html = HTML_MARKUP_PATTERN.sub(" ", data.get("text/html", "")[:MAX_TEXT_LENGTH])
            text = data.get("text/markdown") or data.get("text/latex") or html
        RECORDER.record_text(f"{text}\n")
        return data, metadata

    FigureCanvasBase.print_figure = print_figure  # type: ignore[assignment, method-assign]
    if shell:
        format_original = shell.display_formatter.format
        shell.display_formatter.format = format_value
