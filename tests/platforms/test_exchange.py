"""An end-to-end test of JupyterHub's workflow, with a local exchange and the real autograder."""

import json

import pytest
from nbgrader.api import Gradebook

from lipkit.notebook.filesystem import write_atomically
from lipkit.notebook.metadata import get_grade_id, is_test
from lipkit_grader.authoring.assignment import fill_model_answers
from tests.support.course import (
    EXTENSION_AUTO_POINTS,
    EXTENSION_FILENAME,
    EXTENSION_NAME,
    create_course,
    get_cell,
    load_assignment,
    read_grade_table,
    run_module,
)

pytestmark = pytest.mark.slow
CHECKED_POINTS = 6  # of the formula and the figure, which rubric tests decide


@pytest.fixture
def exchange_settings(tmp_path):
    (tmp_path / "exchange").mkdir()
    return (
        f"c.Exchange.root = {str(tmp_path / 'exchange')!r}\n"
        f"c.Exchange.cache = {str(tmp_path / 'cache')!r}\n"
        "c.Lateness.percent_per_day = 100\n"
    )


@pytest.fixture
def course_root(tmp_path, exchange_settings):
    return create_course(tmp_path / "course", settings=exchange_settings)


@pytest.fixture
def student_home(tmp_path, exchange_settings):
    """A directory that has the course's configuration but no solutions."""
    return create_course(tmp_path / "home", names=(), settings=exchange_settings)


def run_nbgrader(command, *options, cwd):
    return run_module("nbgrader", command, EXTENSION_NAME, *options, cwd=cwd)


def open_gradebook(course_root):
    return Gradebook(f"sqlite:///{course_root}/gradebook.db", "lipkit")


def write_renamed_submission(directory):
    """Replace the notebook in `directory` with homework.ipynb, which imports one of its answers."""
    notebook = fill_model_answers(load_assignment())
    answer_cell = get_cell(notebook, "ex8_answer")
    write_atomically(directory / "mine.py", f"import numpy as np\n{answer_cell.source}")
    answer_cell.source = "from mine import piecewise_linear"
    (directory / EXTENSION_FILENAME).unlink()
    write_atomically(directory / "homework.ipynb", json.dumps(notebook))


def write_invalid_notebooks(directory):
    """Write two incomplete notebooks that lack the metadata or test cells that would show it."""
    stripped = fill_model_answers(load_assignment())
    for cell, released_cell in zip(stripped.cells, load_assignment().student_notebook.cells):
        cell.update(source=released_cell.source, metadata={})
    write_atomically(directory / "stripped.ipynb", json.dumps(stripped))
    untested = fill_model_answers(load_assignment(), ex8_answer="")
    untested.cells = [
        cell for cell in untested.cells if not (is_test(cell) and "ex8" in get_grade_id(cell))
    ]
    write_atomically(directory / "untested.ipynb", json.dumps(untested))


def test_workflow_from_release_to_feedback(course_root, student_home):
    run_nbgrader("generate_assignment", cwd=course_root)
    run_nbgrader("release_assignment", cwd=course_root)
    run_nbgrader("fetch_assignment", cwd=student_home)

    write_renamed_submission(student_home / EXTENSION_NAME)
    write_invalid_notebooks(student_home)
    paths = ["stripped.ipynb", "untested.ipynb", f"{EXTENSION_NAME}/homework.ipynb"]
    output = run_module("nbgrader", "validate", *paths, cwd=student_home).stdout.decode()
    assert (output.count("VALIDATION FAILED"), output.count("Success!")) == (2, 1), output
    assert output.splitlines()[-1].startswith("Success!")

    run_nbgrader("submit", "--student", "kim", cwd=student_home)
    run_nbgrader("collect", cwd=course_root)
    emailed_path = course_root / "submitted" / "by-email" / EXTENSION_NAME / EXTENSION_FILENAME
    write_atomically(emailed_path, "{")
    with open_gradebook(course_root) as gradebook:
        gradebook.update_or_create_assignment(EXTENSION_NAME, duedate="2020-01-01 00:00:00 UTC")
    run_nbgrader("autograde", cwd=course_root)
    row = read_grade_table(course_root)["kim"]
    assert (row["auto_score"], row["late"]) == (str(EXTENSION_AUTO_POINTS), "late")
    assert row["manual_score"] == str(CHECKED_POINTS)
    assert f"late penalty of {EXTENSION_AUTO_POINTS + CHECKED_POINTS}" in row["notes"]

    run_nbgrader("generate_feedback", cwd=course_root)
    with open_gradebook(course_root) as gradebook:
        comment = gradebook.find_comment("ex9_proof", EXTENSION_NAME, EXTENSION_NAME, "kim")
        comment.manual_comment = "Added after generate_feedback."
        gradebook.db.commit()
    assert "by-email did not hand in" in run_nbgrader("release_feedback", cwd=course_root).text
    run_nbgrader("fetch_feedback", cwd=student_home)
    (page_path,) = (student_home / EXTENSION_NAME / "feedback").glob("*/*.html")
    assert "Added after generate_feedback." in page_path.read_text("utf-8")
