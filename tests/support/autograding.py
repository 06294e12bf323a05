"""Helpers that build small assignments and autograde submissions without a gradebook."""

import copy

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from lipkit.notebook.filesystem import write_atomically
from lipkit.notebook.loader import load_submission
from lipkit.notebook.metadata import get_grade_id, is_test
from lipkit_grader.authoring.assignment import Assignment
from lipkit_grader.autograder.batch import autograde_submissions
from lipkit_grader.results import compute_earned_points
from lipkit_grader.sandbox.limits import Limits
from tests.support.course import load_assignment

# These describe the assignments that `make_assignment` creates.
ASSIGNMENT_NAME = "example"
ANSWER_CELL_INDEX = 1
FIRST_TEST_CELL_INDEX = 2
POINTS_PER_TEST = 8


def autograde(submissions, assignment=None, denied_paths=(), **limits):
    """Return the `AutogradeResult` for each key of `submissions`.

    Each submission is a notebook's JSON, or a dictionary from file names to their text.
    `assignment` defaults to 03_extension, and `limits` are settings of `Limits`.
    """
    assignment = assignment or load_assignment()

    def make_loader(submission):
        if not isinstance(submission, dict):
            submission = {f"{assignment.name}.ipynb": submission}
        files = {name: text.encode() for name, text in submission.items()}
        return lambda: (load_submission(files, assignment.student_notebook), files)

    loaders = {key: make_loader(submission) for key, submission in submissions.items()}
    return dict(autograde_submissions(assignment, loaders, Limits(**limits), denied_paths))


def autograde_answer(assignment, answer_source, **limits):
    """Return the `AutogradeResult` for one submission whose answer cell is `answer_source`."""
    submissions = {"student": make_submission(assignment, answer_source)}
    return autograde(submissions, assignment, **limits)["student"]


def get_test_scores(result):
    """Return the points that each test earned in `result`, by grade id."""
    assert result.notebook, result.notes
    test_cells = filter(is_test, result.notebook.cells)
    return {get_grade_id(cell): compute_earned_points(cell) for cell in test_cells}


def get_total_score(result):
    return sum(get_test_scores(result).values())


def get_answer_cell(result):
    return result.notebook.cells[ANSWER_CELL_INDEX]


def get_test_cell(result, test_index=0):
    return result.notebook.cells[FIRST_TEST_CELL_INDEX + test_index]


def make_code_cell(grade_id, source, **nbgrader_fields):
    defaults = {"grade": False, "solution": False, "locked": True, "schema_version": 3}
    metadata = defaults | {"grade_id": grade_id} | nbgrader_fields
    return new_code_cell(source, metadata={"nbgrader": metadata})


def make_assignment(course_directory, setup_source, answer_source, test_sources, extra_cells=()):
    """Write and return an assignment: a setup cell, an answer, tests t0, t1, ..., `extra_cells`."""
    cells = [
        make_code_cell("setup", setup_source),
        make_code_cell("answer", answer_source, solution=True, locked=False),
        *(
            make_code_cell(f"t{index}", source, grade=True, points=POINTS_PER_TEST)
            for index, source in enumerate(test_sources)
        ),
        *extra_cells,
    ]
    path = course_directory / "solutions" / ASSIGNMENT_NAME / f"{ASSIGNMENT_NAME}.ipynb"
    write_atomically(path, nbformat.writes(new_notebook(cells=cells)))
    return Assignment(path)


def make_submission(assignment, answer_source):
    """Return the JSON of the student notebook of `assignment`, answered with `answer_source`."""
    notebook = copy.deepcopy(assignment.student_notebook)
    notebook.cells[ANSWER_CELL_INDEX].source = answer_source
    return nbformat.writes(notebook)
