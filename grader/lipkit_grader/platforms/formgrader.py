"""Formgrader's submission page, with sanitized cells and the rubric beside each answer."""

from functools import partial

from markupsafe import escape
from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode
from nbgrader.coursedir import CourseDirectory
from nbgrader.server_extensions.formgrader.handlers import template_path
from traitlets.config import Config

from lipkit.notebook.metadata import get_grade_id, is_illustration, is_rubric_test

from ..authoring.preprocessors import Resources
from ..gradebook.directory import open_course_store
from ..gradebook.grades import compute_grades
from ..rendering.environment import (
    STATIC_DIRECTORY,
    TEMPLATE_DIRECTORY,
    load_stylesheet,
    render_template,
)
from ..rendering.notebook import NotebookRenderer
from ..reports.questions import load_answer_key
from ..reports.submitted_work import read_attempt_files

# Formgrader's own template inserts these resources without escaping them.
UNESCAPED_RESOURCE_NAMES = ("student", "first_name", "last_name", "notebook_path")


def configure_formgrader(config: Config) -> None:
    """Make formgrader render submissions with lipkit's template and preprocessor."""
    config.HTMLExporter.template_name = "formgrader"
    config.HTMLExporter.extra_template_basedirs = [str(TEMPLATE_DIRECTORY), template_path]
    config.HTMLExporter.extra_template_paths = [template_path]
    config.HTMLExporter.preprocessors = [f"{__name__}.{FormgraderPreprocessor.__name__}"]


class FormgraderPreprocessor(Preprocessor):
    """Stores the HTML of each cell in its metadata, for templates/formgrader/index.html.j2.

    It changes only the copy of the notebook that is being displayed, so a rubric is never written
    to a file that might be returned to a student.
    """

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        course = CourseDirectory(config=self.config)
        with open_course_store(course, resources["assignment_id"]) as store:
            (grade,) = compute_grades(store, [resources["student"]])
            answer_key = load_answer_key(store)
            load_files = partial(
                read_attempt_files, store, grade.student_id, grade.record.notebook_attempt_number
            )
            renderer = NotebookRenderer(nb, load_files)
            key_renderer = NotebookRenderer(answer_key.notebook)
            visible_cells = [
                cell for cell in nb.cells if not (is_illustration(cell) or is_rubric_test(cell))
            ]
            for cell in visible_cells:
                cell.metadata["rendered_html"] = render_template(
                    "formgrader/cell.html",
                    cell=cell,
                    notebook=nb,
                    renderer=renderer,
                    key_renderer=key_renderer,
                    question=answer_key.questions.get(get_grade_id(cell)),
                    mark=grade.marks.get(get_grade_id(cell)),
                )
        nb.cells = visible_cells
        for cell in visible_cells:
            cell.pop("attachments", None)
        resources["notice_html"] = render_template("formgrader/notice.html", grade=grade)
        resources["is_graded"] = grade.is_graded
        resources["stylesheet"] = load_stylesheet("cell_content") + load_stylesheet("formgrader")
        resources["script"] = (STATIC_DIRECTORY / "formgrader.js").read_text("utf-8")
        for name in UNESCAPED_RESOURCE_NAMES:
            resources[name] = str(escape(resources[name] or ""))
        return nb, resources
