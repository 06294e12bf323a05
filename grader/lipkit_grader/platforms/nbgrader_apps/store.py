"""Opening the gradebook from inside an nbgrader command."""

import copy

from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from ...gradebook.directory import open_course_store
from ...gradebook.store import GradebookStore


def open_configured_store(
    course: CourseDirectory, config: Config, assignment_name: str
) -> GradebookStore:
    """Open the store of `assignment_name` in `course`, with `config` merged into its settings.

    nbgrader's commands create `course` before they load the configuration file, so `course.config`
    lacks settings such as `c.Limits`.
    """
    merged_config = copy.deepcopy(course.config)
    merged_config.merge(config)
    configured_course = CourseDirectory(config=merged_config, **course.trait_values(config=True))
    return open_course_store(configured_course, assignment_name)
