"""The implementations of `nbgrader generate_feedback` and `nbgrader release_feedback`."""

import shutil
from pathlib import Path
from typing import Any

from nbconvert.exporters import Exporter
from nbformat import NotebookNode
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange.default import ExchangeReleaseFeedback
from nbgrader.utils import notebook_hash

from lipkit.notebook.exceptions import UsageError

from ...authoring.preprocessors import Resources
from ...gradebook.directory import open_course_store
from ...gradebook.grades import compute_grades
from ...gradebook.store import GradebookStore
from ...reports.writer import render_student_feedback, write_reports
from ...submissions.attempts import SECRET_FILENAME
from .store import open_configured_store


class FeedbackExporter(Exporter):
    """An exporter that renders lipkit's feedback page from the gradebook, and ignores `nb`."""

    def _file_extension_default(self) -> str:
        return ".html"

    def from_notebook_node(
        self, nb: NotebookNode, resources: Any = None, **_options: Any
    ) -> tuple[Any, Resources]:
        assignment_name = resources["nbgrader"]["assignment"]
        student_id = resources["nbgrader"]["student"]
        with open_course_store(CourseDirectory(config=self.config), assignment_name) as store:
            (grade,) = compute_grades(store, [student_id])
            page_html = render_student_feedback(store, grade)
        return page_html, {**resources, "output_extension": ".html"}


class ReleaseFeedback(ExchangeReleaseFeedback):
    """Regenerate the feedback pages, and release those of students who used the exchange."""

    def copy_files(self) -> None:
        course = self.coursedir
        try:
            with open_configured_store(course, self.config, course.assignment_id) as store:
                if not store.get_assignment_record().assignment_digest:
                    raise UsageError(f"Autograde {course.assignment_id} before releasing feedback.")
                student_ids = {grade.student_id for grade in write_reports(store)}
        except UsageError as error:
            self.fail(str(error))
        skipped_ids = self._list_students_without_secret(store)
        for student_id in skipped_ids:
            self.log.warning("%s did not hand in through the exchange; send their page", student_id)
        self._copy_files_excluding(skipped_ids)
        for student_id in student_ids.difference(skipped_ids):
            if course.student_id in ("*", student_id):
                self._copy_page_for_renamed_notebooks(store, student_id)

    def _list_students_without_secret(self, store: GradebookStore) -> list[str]:
        """Return the ids of students who have feedback but did not submit through the exchange."""
        pattern = f"{self.coursedir.feedback_directory}/*/{self.coursedir.assignment_id}"
        return [
            directory.parent.name
            for directory in store.output_directory.glob(pattern)
            if not (directory / SECRET_FILENAME).is_file()
        ]

    def _copy_files_excluding(self, student_ids: list[str]) -> None:
        course = self.coursedir
        configured_exclusions = course.student_id_exclude
        course.student_id_exclude = ",".join([configured_exclusions, *student_ids])
        try:
            super().copy_files()
        finally:
            course.student_id_exclude = configured_exclusions

    def _copy_page_for_renamed_notebooks(self, store: GradebookStore, student_id: str) -> None:
        """Release the page of `student_id` under the name of each notebook that they submitted.

        `nbgrader fetch_feedback` finds a page by that name, which may differ from the assignment's.
        """
        secret_path = store.get_student_directory("feedback", student_id) / SECRET_FILENAME
        if not secret_path.is_file():
            return

        def get_release_path(notebook_name: str) -> Path:
            digest = notebook_hash(secret=secret_path.read_text(), notebook_id=notebook_name)
            return Path(self.dest_path, f"{digest}.html")

        submitted_directory = store.get_student_directory("submitted", student_id)
        notebook_names = {path.stem for path in submitted_directory.glob("*.ipynb")}
        if store.assignment_name in notebook_names:
            return
        page_path = get_release_path(store.assignment_name)
        if page_path.is_file():
            for name in notebook_names:
                shutil.copy(page_path, get_release_path(name))
