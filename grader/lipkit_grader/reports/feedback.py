"""One student's feedback, as a web page or as a notebook. Both show the same `FeedbackContent`."""

from collections.abc import Callable
from typing import TypeVar

from ..gradebook.models import StudentGrade
from ..gradebook.store import GradebookStore
from ..rendering.environment import render_template
from ..rendering.notebook import NotebookRenderer
from .feedback_content import FeedbackContent, build_feedback_content
from .feedback_notebook import serialize_feedback_notebook
from .submitted_work import load_current_renderer

Document = TypeVar("Document", str, bytes)


def render_student_feedback(store: GradebookStore, student_grade: StudentGrade) -> str:
    """Return the feedback for `student_grade` as HTML that needs no script or other file."""

    def render_html(content: FeedbackContent, renderer: NotebookRenderer | None) -> str:
        return render_template("feedback.html", content=content, renderer=renderer)

    return _render_feedback(store, student_grade, render_html)


def render_feedback_notebook(store: GradebookStore, student_grade: StudentGrade) -> bytes:
    """Return the feedback for `student_grade` as an .ipynb file that need not be trusted or run."""
    return _render_feedback(store, student_grade, serialize_feedback_notebook)


def _render_feedback(
    store: GradebookStore,
    grade: StudentGrade,
    render: Callable[[FeedbackContent, NotebookRenderer | None], Document],
) -> Document:
    """Call `render` with the graded notebook, or with only the marks if that exhausts memory."""
    try:
        renderer = load_current_renderer(store, grade)
        notebook = renderer.notebook if renderer else None
        return render(build_feedback_content(store, grade, notebook), renderer)
    except MemoryError:
        renderer = notebook = None  # the exception's frames are released on leaving this block
    return render(build_feedback_content(store, grade, None), None)
