"""An assignment loaded from its solution notebook, with the notebooks that are derived from it."""

import copy
from functools import cached_property
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.utils import compute_checksum

from lipkit.notebook.check_modules import find_check_modules, find_imported_checks
from lipkit.notebook.filesystem import PACKAGE_DIRECTORY, read_data_files
from lipkit.notebook.index_page import escape_markdown
from lipkit.notebook.metadata import get_grade_id, is_solution, is_test

from ..hashing import hash_ast, hash_json
from .course_settings import CourseSettings, format_deadline, load_settings_for
from .derived_text import has_title_cell, set_header_field
from .markers import MARKER_PATTERN, split_marked_regions
from .preprocessors import (
    CLEAR_ANSWERS_PREPROCESSORS,
    CLEAR_HIDDEN_TESTS_PREPROCESSORS,
    apply_preprocessors,
    prepare_solution,
)

CHECKS = PACKAGE_DIRECTORY / "checks"


def compute_notebook_digest(grading_notebook: NotebookNode) -> str:
    """Hash the parts of `grading_notebook` that can affect a mark. The gradebook stores this."""
    cells = grading_notebook.cells
    return hash_json([(c.source, c.metadata.nbgrader, c.metadata.get("tags")) for c in cells])


def add_course_details(student_notebook: NotebookNode, settings: CourseSettings) -> None:
    """Add the course's title, its instructor and the deadline to the notebook's first cell."""
    deadline = settings.deadlines.get(student_notebook.metadata.lipkit.assignment)
    fields = {
        "Due": format_deadline(deadline) if deadline else "",
        "Instructor": escape_markdown(settings.instructor),
        "Course": escape_markdown(settings.title),
    }
    for field_name, value in fields.items():
        if value and has_title_cell(student_notebook):
            set_header_field(student_notebook, field_name, value)
            title_cell = student_notebook.cells[0]
            title_cell.metadata.nbgrader["checksum"] = compute_checksum(title_cell)


class Assignment:
    """The assignment whose solution notebook is at `path`, or is `nb` if that is given.

    The skipped exercises of course.toml are in none of its notebooks.

    Attributes
    ----------
    solution_notebook : NotebookNode
        The instructor's notebook, with model answers, mark schemes and hidden tests.
    grading_notebook : NotebookNode
        The same cells with the hidden tests, but without model answers or mark schemes.
    student_notebook : NotebookNode
        The same cells as they are released, with none of the three. Only this notebook has the
        course's title, instructor and deadline, so that they affect no digest.
    deadline : datetime or None
        The deadline in course.toml, with its time zone.
    """

    def __init__(self, path: Path, nb: NotebookNode | None = None) -> None:
        self.name = path.stem
        self.path = path
        settings = load_settings_for(path)
        self.deadline = settings.deadlines.get(self.name)
        self.solution_notebook = prepare_solution(
            nb or nbformat.read(path, 4), self.name, settings.get_skipped_exercises(self.name)
        )
        self.grading_notebook = apply_preprocessors(
            CLEAR_ANSWERS_PREPROCESSORS, self.solution_notebook, self.name
        )
        self.student_notebook = apply_preprocessors(
            CLEAR_HIDDEN_TESTS_PREPROCESSORS, self.grading_notebook, self.name
        )
        add_course_details(self.student_notebook, settings)
        self.notebook_digest = compute_notebook_digest(self.grading_notebook)

    @cached_property
    def data_files(self) -> dict[str, bytes]:
        """The content of each data file, keyed by its path relative to the notebook's directory."""
        return read_data_files(self.path)

    @cached_property
    def check_digests(self) -> list[str]:
        """The AST hash of each check module that the notebook imports, and of the diagnostics."""
        code = [cell.source for cell in self.grading_notebook.cells if cell.cell_type == "code"]
        names = find_imported_checks("\n".join(code))
        imported = [path for name, path in sorted(find_check_modules().items()) if name in names]
        shared = sorted(CHECKS.glob("diagnostics/*.py")) if imported else []
        return [hash_ast(path.read_bytes()) for path in imported + shared]

    @cached_property
    def test_sources(self) -> dict[str, str]:
        """The source of each test cell, including its hidden tests, keyed by grade id."""
        return {get_grade_id(c): c.source for c in self.grading_notebook.cells if is_test(c)}


def fill_model_answers(assignment: Assignment, **overrides: str) -> NotebookNode:
    """Return a copy of the students' notebook with the model answers, less markers and schemes.

    `overrides` maps a grade id to the source to use in place of that cell's model answer.
    """
    nb = copy.deepcopy(assignment.student_notebook)
    for cell, model_cell in zip(nb.cells, assignment.solution_notebook.cells):
        if is_solution(cell):
            source = split_marked_regions(model_cell.source, "MARK SCHEME")[0]
            source = MARKER_PATTERN.sub("", source).replace("  # SOLUTION", "").strip()
            cell.source = overrides.get(get_grade_id(cell), source)
    return nb
