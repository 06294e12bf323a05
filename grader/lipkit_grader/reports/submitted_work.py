"""Access to a student's graded notebook and submitted files, for the pages that show them."""

from functools import partial

from ..gradebook.models import StudentGrade
from ..gradebook.store import GradebookStore
from ..rendering.notebook import NotebookRenderer


def read_attempt_files(
    store: GradebookStore, student_id: str, attempt_number: int
) -> dict[str, bytes]:
    """Return the files of one attempt by path, or {} if there is no such attempt."""
    attempt = store.get_attempt_store(student_id).get_attempt(attempt_number)
    return attempt.read_preview_files() if attempt else {}


def load_renderer(
    store: GradebookStore, student_id: str, notebook_key: str, attempt_number: int
) -> NotebookRenderer | None:
    """Return a renderer for the graded notebook `notebook_key`, or None if it is not stored.

    Images are looked up in the files of `attempt_number`, the attempt that the notebook came from.
    """
    notebook = store.read_notebook(student_id, notebook_key) if notebook_key else None
    if not notebook:
        return None
    return NotebookRenderer(
        notebook, partial(read_attempt_files, store, student_id, attempt_number)
    )


def load_current_renderer(store: GradebookStore, grade: StudentGrade) -> NotebookRenderer | None:
    """Return a renderer for the notebook that `grade` is based on, or None if it is not graded."""
    if not grade.is_graded:
        return None
    record = grade.record
    return load_renderer(
        store, grade.student_id, record.notebook_key, record.notebook_attempt_number
    )
