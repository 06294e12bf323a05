"""The implementation of `nbgrader validate` and of Jupyter's Validate buttons."""

import html
import textwrap
from pathlib import Path

from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange.default import Exchange
from nbgrader.validator import Validator

from lipkit.cli.check import list_failures
from lipkit.notebook.exceptions import UsageError

LINE_WIDTH = 80  # nbgrader truncates longer lines


class CheckValidator(Validator):
    """A validator that runs `lipkit check`, which repairs a notebook as the grader does."""

    def validate(self, filename: str) -> dict[str, list[dict[str, str]]]:
        path = Path(filename).resolve()
        course = CourseDirectory(config=self.config)
        is_solution = path.is_relative_to(Path(course.root, course.source_directory))
        if self.invert or is_solution:  # an author is validating, so hidden tests must run too
            return super().validate(filename)
        try:
            failures = list_failures(path, self._find_released_notebook(course, path.parent.name))
        except UsageError as error:
            failures = [str(error)]
        if not failures:
            return {}
        return {"failed": [_format_failure(path, message) for message in failures]}

    def _find_released_notebook(self, course: CourseDirectory, assignment_name: str) -> Path | None:
        """Return the exchange's copy, which may be newer than the one installed with lipkit."""
        exchange_root = Exchange(course, config=self.config).root
        directory = Path(exchange_root, course.course_id, "outbound", assignment_name)
        path = directory / f"{assignment_name}.ipynb"
        return path if path.is_file() else None


def _format_failure(notebook_path: Path, message: str) -> dict[str, str]:
    wrapped_message = "\n".join(textwrap.fill(line, LINE_WIDTH) for line in message.splitlines())
    return {
        "source": notebook_path.name,
        "error": html.escape(message),
        "raw_error": wrapped_message,
    }
