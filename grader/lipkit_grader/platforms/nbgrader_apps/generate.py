"""What lipkit adds to `nbgrader generate_assignment` and `nbgrader release_assignment`."""

from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange.default import ExchangeReleaseAssignment
from nbgrader.preprocessors import NbGraderPreprocessor

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import write_atomically

from ...authoring.assignment import Assignment, add_course_details
from ...authoring.build import load_valid_assignments, write_course_files
from ...authoring.course_settings import load_course_settings
from ...authoring.limit_settings import record_limits
from ...authoring.preprocessors import Resources
from ...config import load_config
from ...gradebook.assignment_sync import sync_assignment
from ...gradebook.directory import open_course_store
from ...pipeline.build import require_solution_built


class RequireBuilt(NbGraderPreprocessor):
    """Build the assignment unless it is built, and continue with its trimmed notebook."""

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        name = resources["nbgrader"]["assignment"]
        if resources["nbgrader"]["notebook"] != name:
            return nb, resources  # `CheckMarkers` rejects it
        course = CourseDirectory(config=self.config)
        solution_path = _get_solution_path(course, name)
        require_solution_built(Path(course.root), solution_path, self.log.info)
        (assignment,) = load_valid_assignments({solution_path: nbformat.read(solution_path, 4)})
        return assignment.solution_notebook, resources


class AddCourseSettings(NbGraderPreprocessor):
    """Add the limits and the course's details to the students' copy, as `lipkit build` does."""

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        record_limits(nb, self.config)
        course = CourseDirectory(config=self.config)
        add_course_details(nb, load_course_settings(Path(course.root), course.source_directory))
        return nb, resources


class ReleaseBuiltAssignment(ExchangeReleaseAssignment):
    """Build the assignment and update its copy in course/, before that goes to the exchange."""

    def init_src(self) -> None:
        solution_path = _get_solution_path(self.coursedir, self.coursedir.assignment_id)
        if solution_path.is_file():
            try:
                root = Path(self.coursedir.root)
                require_solution_built(root, solution_path, self.log.info)
                write_course_files(root, solution_path, load_config(root))
            except UsageError as error:
                self.fail(str(error))
        super().init_src()


class SyncAssignment(NbGraderPreprocessor):
    """Release an assignment's data files, and store its definition in the gradebook.

    This replaces nbgrader's `SaveCells`, which refuses to change an assignment with submissions.
    """

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        course = CourseDirectory(config=self.config)
        name = resources["nbgrader"]["assignment"]
        release_directory = Path(course.format_path(course.release_directory, ".", name))
        assignment = Assignment(_get_solution_path(course, name))
        _release_data_files(assignment, release_directory)
        if not self.config.GenerateAssignment.get("no_database", False):
            with open_course_store(course, name) as store:
                sync_assignment(store, assignment)
        return nb, resources


def _get_solution_path(course: CourseDirectory, name: str) -> Path:
    return Path(course.format_path(course.source_directory, ".", name), f"{name}.ipynb")


def _release_data_files(assignment: Assignment, release_directory: Path) -> None:
    """Replace the files copied from the directory of `assignment` with only its data files.

    If a site overrides `CourseDirectory.ignore` or `source_directory`, nbgrader has already copied
    every file to `release_directory`, including any that hold answers.
    """
    source_directory = assignment.path.parent
    for path in list(release_directory.rglob("*")):
        if path.is_file() and (source_directory / path.relative_to(release_directory)).exists():
            path.unlink()
    for name, content in assignment.data_files.items():
        write_atomically(release_directory / name, content)
