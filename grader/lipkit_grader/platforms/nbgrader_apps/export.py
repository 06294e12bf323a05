"""The plug-in for `nbgrader export`."""

from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import ExportPlugin

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import write_atomically

from ...gradebook.directory import open_course_store
from ...gradebook.grades import compute_grades, list_warnings
from ...pipeline.messages import describe_changed_checkout
from ...reports.grade_table import GRADE_COLUMNS, format_csv, format_grade_row


class GradeTableExportPlugin(ExportPlugin):
    """A plug-in that writes lipkit's grade table, where held or missing work is blank and not 0."""

    def export(self, gradebook: Gradebook) -> None:
        assignment_names = self.assignment or [
            assignment.name for assignment in gradebook.assignments if assignment.notebooks
        ]
        rows = [["assignment", *GRADE_COLUMNS.split()]]
        try:
            for name in assignment_names:
                rows += self._build_rows(str(name))
        except UsageError as error:
            raise SystemExit(f"lipkit: {error}") from error
        write_atomically(Path(self.to or "grades.csv"), format_csv(rows))

    def _build_rows(self, assignment_name: str) -> list[list[str]]:
        with open_course_store(CourseDirectory(config=self.config), assignment_name) as store:
            grades = compute_grades(store, map(str, self.student))
            for message in list_warnings(grades) + describe_changed_checkout(store):
                self.log.warning("%s", message)
        return [[assignment_name, *format_grade_row(grade)] for grade in grades]
