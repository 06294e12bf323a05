"""The zip archive that returns all students' feedback pages to an LMS in one upload."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from lipkit.notebook.exceptions import UsageError

from ..gradebook.models import StudentGrade, SubmissionStatus
from ..gradebook.store import GradebookStore
from ..submissions.attempts import CANVAS, MOODLE, SubmissionSource
from ..submissions.selection import sort_latest_first
from . import canvas, moodle
from .feedback_formats import PAGE_CONVERTERS

ARCHIVE_COMMENT = b"lipkit feedback"  # identifies an archive that may be overwritten
NOTEBOOK_SUFFIXES = (".ipynb", ".json", "")  # a browser may rename a notebook to the last two
CANVAS_SUFFIXES = (".ipynb", *PAGE_CONVERTERS, *NOTEBOOK_SUFFIXES[1:])  # in order of preference
RenderNotebook = Callable[[GradebookStore, StudentGrade], bytes]


class NoReplyTargetError(Exception):
    """The LMS cannot deliver a student's feedback. The message has no subject."""


def build_feedback_archive(
    store: GradebookStore,
    grades: list[StudentGrade],
    output_path: Path,
    render_notebook: RenderNotebook,
) -> tuple[bytes, list[str]]:
    """Return a zip of the feedback pages for `grades`, and messages for the instructor.

    The pages must already exist, and the caller writes the zip to `output_path`. If no submission
    came from Canvas or Moodle, the zip has one directory for each student id. `render_notebook`
    returns the feedback as a notebook.
    """
    _check_overwritable(output_path)
    uses_lms = any(grade.record.platform in (CANVAS, MOODLE) for grade in grades)
    buffer, warnings, page_count = io.BytesIO(), [], 0
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = ARCHIVE_COMMENT
        for grade in grades:
            if grade.status == SubmissionStatus.MISSING and not grade.has_score:
                continue
            feedback_directory = store.get_student_directory("feedback", grade.student_id)
            page_path = feedback_directory / f"{store.assignment_name}.html"
            try:
                if uses_lms:
                    member_name, content = _build_lms_member(
                        store, grade, page_path, render_notebook
                    )
                else:
                    member_name = f"{grade.student_id}/{_format_filename(store, '.html')}"
                    content = page_path.read_bytes()
            except NoReplyTargetError as error:
                warnings.append(f"{grade.display_name}: {error}, so send {page_path} yourself")
            else:
                archive.writestr(member_name, content)
                page_count += 1
    if not page_count:
        raise UsageError("\n".join(["There is no feedback to put in a zip.", *warnings]))
    return buffer.getvalue(), [f"Wrote feedback for {page_count} to {output_path}.", *warnings]


def _build_lms_member(
    store: GradebookStore, grade: StudentGrade, page_path: Path, render_notebook: RenderNotebook
) -> tuple[str, bytes]:
    """Return the path by which the LMS assigns a file to `grade`, and that file's content.

    It refers to the latest upload, even if another attempt counts: Canvas recognizes no other.
    """
    attempts = sort_latest_first(store.get_attempt_store(grade.student_id).list_attempts())
    source = next((a.source for a in attempts if a.source.platform), SubmissionSource())
    if source.platform == CANVAS and source.latest_upload_id:
        return _build_canvas_member(store, grade, source, page_path, render_notebook)
    filename = _format_filename(store, ".html")
    if source.platform == MOODLE and (
        path := moodle.format_feedback_path(grade.student_id, source.student_name, filename)
    ):
        return path, page_path.read_bytes()
    raise NoReplyTargetError("has no upload to reply to")


def _build_canvas_member(
    store: GradebookStore,
    grade: StudentGrade,
    source: SubmissionSource,
    page_path: Path,
    render_notebook: RenderNotebook,
) -> tuple[str, bytes]:
    """Return a path and a file of an upload's type, since Canvas gives it that upload's name."""
    upload_ids = canvas.list_upload_suffixes(source)
    suffix = next((suffix for suffix in CANVAS_SUFFIXES if suffix in upload_ids), None)
    if suffix is None:
        upload_name = PurePosixPath(max(source.upload_ids, key=source.upload_ids.__getitem__)).name
        raise NoReplyTargetError(f"could not open feedback that Canvas names {upload_name}")
    if suffix in NOTEBOOK_SUFFIXES:
        content = render_notebook(store, grade)
    else:
        content = PAGE_CONVERTERS[suffix](page_path.read_bytes())
    path = canvas.format_feedback_path(
        grade.student_id, source.student_name, upload_ids[suffix], _format_filename(store, suffix)
    )
    return path, content


def _format_filename(store: GradebookStore, suffix: str) -> str:
    # Canvas would read a number between underscores as an id.
    return f"{store.assignment_name.replace('_', '-')}-feedback{suffix}"


def _check_overwritable(output_path: Path) -> None:
    """Refuse to replace a zip that lipkit did not write, such as the download of submissions."""
    if zipfile.is_zipfile(output_path):
        with zipfile.ZipFile(output_path) as archive:
            if archive.comment != ARCHIVE_COMMENT:
                raise UsageError(
                    f"{output_path} is not a zip that lipkit wrote. Choose another name."
                )
