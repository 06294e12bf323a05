"""Previews of a student's submitted files. A submitted HTML file is shown only as text."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup
from nbformat import NotebookNode, from_dict

from lipkit.notebook.exceptions import UngradableSubmissionError
from lipkit.notebook.reader import ParsedCell, is_notebook_file, parse_notebook

from ..gradebook.models import StudentGrade
from ..gradebook.store import GradebookStore
from ..rendering.elements import format_time, render_code, render_plain_text
from ..rendering.images import make_data_url
from ..rendering.notebook import NotebookRenderer
from ..reports.submitted_work import load_current_renderer
from ..submissions.archive import SNIFF_BYTES
from ..submissions.attempts import Attempt
from .urls import MarkingUrls

MAX_TOTAL_PREVIEW_LENGTH = 20_000_000  # characters of HTML, for all of one student's files
MAX_TEXT_LENGTH = 50_000
MAX_BYTES_PER_CHARACTER = 4  # in UTF-8


@dataclass
class FilePreview:
    path: str
    url: str
    size_bytes: int
    is_pdf: bool  # a PDF file is shown in a frame, and has no `html`
    html: Markup
    other_attempt: Attempt | None  # for a supplementary file, the attempt that contains it
    submission_time: str  # of the attempt that contains the file


def is_pdf(content: bytes) -> bool:
    return b"%PDF-" in content[:1024]


def get_notebook_path(notebook: NotebookNode) -> str:
    """Return the path, within its attempt, of the file that the graded `notebook` came from."""
    return notebook.metadata.get("lipkit", {}).get("path", "")


def format_submission_time(store: GradebookStore, attempt: Attempt) -> str:
    """Return when `attempt` was submitted, in the deadline's zone, or its text if unparsable."""
    timestamp = store.late_policy.parse_submission_time(attempt.timestamp)
    return format_time(timestamp, store.get_time_zone()) if timestamp else attempt.timestamp


def read_file(
    store: GradebookStore, student_id: str, attempt_number: int, path: str
) -> bytes | None:
    """Return the submitted or unpacked file at `path`, or None if the attempt has no such file."""
    attempt = store.get_attempt_store(student_id).get_attempt(attempt_number)
    return attempt.read_preview_files().get(path) if attempt else None


def list_file_previews(
    store: GradebookStore, urls: MarkingUrls, grade: StudentGrade
) -> list[FilePreview]:
    """Preview the counted attempt's files and then the supplementary files, notebooks last."""
    previews, remaining_length = [], MAX_TOTAL_PREVIEW_LENGTH
    files = sorted(_iter_files(store, grade), key=lambda file: file[1].endswith(".ipynb"))
    renderer = load_current_renderer(store, grade)
    graded_path = get_notebook_path(renderer.notebook) if renderer else None
    for attempt, path, content in files:
        is_shown_elsewhere = path == graded_path
        preview_html = Markup()
        if remaining_length > 0 and not is_shown_elsewhere and not is_pdf(content):
            preview_html = _render_preview(path, content)
        remaining_length -= len(preview_html)
        previews.append(
            FilePreview(
                path=path,
                url=urls.build_file_url(grade.student_id, attempt.number, path),
                size_bytes=len(content),
                is_pdf=is_pdf(content),
                html=preview_html,
                other_attempt=None if attempt.number == grade.record.attempt_number else attempt,
                submission_time=format_submission_time(store, attempt),
            )
        )
    return previews


def _iter_files(store: GradebookStore, grade: StudentGrade) -> Iterator[tuple[Attempt, str, bytes]]:
    """Yield (attempt, path, content) for the counted attempt and for each supplementary file."""
    counted_number = grade.record.attempt_number
    supplementary = [(file.attempt_number, file.path) for file in grade.record.supplementary_files]
    attempt_store = store.get_attempt_store(grade.student_id)
    for attempt_number in dict.fromkeys([counted_number, *(number for number, _ in supplementary)]):
        if attempt := attempt_store.get_attempt(attempt_number):
            for path, content in sorted(attempt.read_preview_files().items()):
                if attempt_number == counted_number or (attempt_number, path) in supplementary:
                    yield attempt, path, content


def _render_preview(path: str, content: bytes) -> Markup:
    """Render `content` as an image, a notebook, code or text, or as a notice if it is binary."""
    if data_url := make_data_url(content):
        return Markup('<img src="{}" alt="{}">').format(data_url, path)
    if is_notebook_file(path, content[:SNIFF_BYTES]):
        with contextlib.suppress(UngradableSubmissionError):  # a damaged notebook is shown as text
            return _render_notebook(parse_notebook(content)[0])
    if b"\0" in content[:MAX_TEXT_LENGTH]:
        return Markup('<p class="muted">This cannot be shown here. Its name downloads it.</p>')
    text = content[: MAX_BYTES_PER_CHARACTER * MAX_TEXT_LENGTH].decode("utf-8-sig", "replace")
    if path.endswith(".py"):
        return render_code(text)
    return render_plain_text(text, MAX_TEXT_LENGTH, "output")


def _render_notebook(parsed_cells: list[ParsedCell]) -> Markup:
    """Render the sources and saved figures of a notebook that was not graded."""
    cells = [
        {
            "cell_type": cell.cell_type,
            "source": cell.source,
            "attachments": cell.attachments,
            "metadata": {"lipkit": {"saved_figures": cell.figures}},
        }
        for cell in parsed_cells
    ]
    renderer = NotebookRenderer(from_dict({"cells": cells, "metadata": {}}))
    return Markup().join(
        renderer.render_source(cell) + renderer.render_outputs(cell)
        for cell in renderer.notebook.cells
    )
