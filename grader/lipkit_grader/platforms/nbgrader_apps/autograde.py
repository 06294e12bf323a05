"""The implementation of `nbgrader autograde` and of formgrader's Autograde button."""

import fnmatch
from pathlib import Path
from typing import Any

from nbconvert.exporters import Exporter
from nbgrader.converters import Autograde, NbGraderException

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import list_assignments

from ...authoring.assignment import Assignment
from ...gradebook.directory import acquire_grading_lock
from ...gradebook.models import StudentGrade
from ...pipeline import build
from ...pipeline.grade import grade_students
from ...pipeline.ingest import list_students_with_submissions
from ...pipeline.messages import describe_total_changes
from ...reports.writer import write_reports
from .store import open_configured_store


class ConfinedAutograde(Autograde):
    """A converter that runs the same sandboxed pipeline as `lipkit grade`."""

    def start(self) -> None:
        try:
            self._grade_matching_assignments()
        except (UsageError, OSError) as error:
            self.log.error("%s", error)
            raise NbGraderException(str(error)) from error

    def _grade_matching_assignments(self) -> None:
        course = self.coursedir
        solution_paths = list_assignments(Path(course.root, course.source_directory))
        grades = []
        with acquire_grading_lock(Path(course.root)):
            for name in _filter_names(list(solution_paths), course.assignment_id.strip("/")):
                path = solution_paths[name]
                build.require_solution_built(path.parents[2], path, self.log.info)
                grades += self._grade_matching_students(Assignment(path))
        if not grades:
            raise UsageError(f"No submissions match {course.assignment_id!r}.")
        # Formgrader requests one student, and reports success unless an exception is raised.
        if grades[0].student_id == course.student_id and not grades[0].is_graded:
            raise UsageError(f"{course.student_id} was not graded: {_format_status(grades[0])}")

    def _grade_matching_students(self, assignment: Assignment) -> list[StudentGrade]:
        course = self.coursedir
        with open_configured_store(course, self.config, assignment.name) as store:
            student_ids = _filter_names(list_students_with_submissions(store), course.student_id)
            if not self.create_student:
                unknown_ids = set(student_ids) - set(store.list_student_ids())
                if unknown_ids:
                    raise UsageError(f"Not in the gradebook: {', '.join(sorted(unknown_ids))}.")
            if not student_ids:
                return []
            outcome = grade_students(
                store, assignment, student_ids, force=self.force, log=self.log.info
            )
            for line in describe_total_changes(store, outcome.total_changes, were_applied=False):
                self.log.warning("%s", line)
            grades = [grade for grade in write_reports(store) if grade.student_id in student_ids]
        for grade in grades:
            log = self.log.info if grade.is_graded else self.log.warning
            log("%s: %s", grade.student_id, _format_status(grade))
        return grades


class UnconfinedAutogradeGuard(Exporter):
    """An exporter that raises on construction, to stop nbgrader's own `Autograde` class.

    That class creates its exporter before it changes any file. `ConfinedAutograde` creates none.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        message = (
            "Refusing to use nbgrader's own Autograde class, which would run students' code "
            "unconfined. Use `lipkit grade`, or NbGraderAPI.autograde."
        )
        self.log.error(message)
        raise NbGraderException(message)


def _format_status(grade: StudentGrade) -> str:
    return "; ".join([grade.status, *grade.notes])


def _filter_names(names: list[str], pattern: str) -> list[str]:
    """Return the `names` that match the glob `pattern`, unless one such as "kim[2]" equals it."""
    return [pattern] if pattern in names else fnmatch.filter(names, pattern)
