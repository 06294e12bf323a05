"""Helpers that copy the course, build edited submissions, and run commands in subprocesses.

An edit is a function that changes a notebook in place. `replace_source` and the similar helpers
return one, and `build_extension_notebook` applies them.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from nbformat import from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell
from nbgrader.apps import NbGraderAPI
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from lipkit.notebook.filesystem import find_assignment, list_assignments, write_atomically
from lipkit.notebook.metadata import get_grade_id
from lipkit_grader.authoring.assignment import Assignment, fill_model_answers
from lipkit_grader.authoring.build_stamp import hash_dependencies, is_built, write_stamp
from lipkit_grader.authoring.course_settings import FRAME_FILENAME
from lipkit_grader.config import load_config

REPOSITORY_ROOT = Path(__file__).parents[2]
ASSIGNMENT_NAMES = list(list_assignments(REPOSITORY_ROOT / "solutions"))

# The assignment that tests use by default, and the autograded points of its two exercises.
EXTENSION_NAME = "03_extension"
EXTENSION_FILENAME = f"{EXTENSION_NAME}.ipynb"
EXERCISE_8_POINTS = 8
EXERCISE_9_POINTS = 6
EXTENSION_AUTO_POINTS = EXERCISE_8_POINTS + EXERCISE_9_POINTS
FORMULA_POINTS = 3  # of the manually graded question whose items a rubric test decides
# A partly correct answer to Exercise 8, which is constant outside the range of the data.
FLAT_ENDS_ANSWER = (REPOSITORY_ROOT / "grader" / "demo_answer.txt").read_text("utf-8").strip()

SHORT_TIMEOUT_SETTINGS = (
    "c.Limits.part_seconds = 2\nc.Limits.cell_seconds = 4\nc.Limits.added_cell_seconds = 2\n"
)
# The default PATH shows that no command needs an activated environment. CANARY is a variable that
# must not reach students' code.
SUBPROCESS_ENV = os.environ | {"PATH": os.defpath, "CANARY": "instructor's environment"}


@cache
def load_assignment(name=EXTENSION_NAME):
    return Assignment(find_assignment(REPOSITORY_ROOT / "solutions", name))


def create_course(directory, names=(EXTENSION_NAME,), settings=SHORT_TIMEOUT_SETTINGS):
    """Copy the assignments in `names` to `directory`, with nbgrader_config.py plus `settings`.

    The copies count as built whatever `settings` says, and so does any built assignment there.
    """
    built_paths = list(
        filter(has_current_stamp, list_assignments(directory / "solutions").values())
    )
    for name in names:
        # Without its frame, the homework does not need the assignments that it is generated from.
        source, target = (root / "solutions" / name for root in (REPOSITORY_ROOT, directory))
        shutil.copytree(source, target, ignore=shutil.ignore_patterns(FRAME_FILENAME))
        built_paths.append(directory / "solutions" / name / f"{name}.ipynb")
    default_config = (REPOSITORY_ROOT / "nbgrader_config.py").read_text()
    write_atomically(directory / "nbgrader_config.py", default_config + settings)
    for path in built_paths:
        mark_as_built(path)
    return directory


def mark_as_built(solution_path):
    """Write the stamp of a successful build for the present inputs of `solution_path`."""
    config = load_course_config(solution_path.parents[2])
    write_stamp(solution_path, hash_dependencies(solution_path, config))
    return solution_path


def has_current_stamp(solution_path):
    return is_built(solution_path, load_course_config(solution_path.parents[2]))


def load_course_config(root):
    """Return the settings of the course at `root`, which a test may not have written yet."""
    return load_config(root) if (root / "nbgrader_config.py").is_file() else Config()


def create_nbgrader_api(directory):
    """Return the API that formgrader would use if it were started in `directory`."""
    config = load_config(directory)
    return NbGraderAPI(CourseDirectory(config=config), config=config)


def build_module_command(*args):
    return [sys.executable, "-m", *map(str, args)]


def run_module(*args, cwd, expect_success=True):
    """Run `python -m *args`; return the process, with stdout and stderr decoded in `text`."""
    process = subprocess.run(
        build_module_command(*args), cwd=cwd, env=SUBPROCESS_ENV, capture_output=True, timeout=500
    )
    process.text = (process.stdout + process.stderr).decode(errors="replace")
    assert (process.returncode == 0) == expect_success, process.text
    return process


def read_grade_table(output_directory, name=EXTENSION_NAME):
    """Return the rows of the grade CSV for assignment `name`, by student id."""
    with open(output_directory / "grades" / f"{name}.csv", encoding="utf-8", newline="") as stream:
        return {row["student"]: row for row in csv.DictReader(stream)}


def read_feedback_page(output_directory, student_id, name=EXTENSION_NAME):
    return (output_directory / "feedback" / student_id / name / f"{name}.html").read_text("utf-8")


def write_submissions(directory, submissions):
    """Write one subdirectory of `directory` for each student, and return `directory`.

    `submissions` maps a student id to a notebook's text, or to a dict of contents by file name.
    """
    for student_id, submission in submissions.items():
        files = submission if isinstance(submission, dict) else {EXTENSION_FILENAME: submission}
        (directory / student_id).mkdir(parents=True, exist_ok=True)
        for filename, content in files.items():
            write_atomically(directory / student_id / filename, content)
    return directory


def find_cell_index(notebook, grade_id):
    return [get_grade_id(cell) for cell in notebook.cells].index(grade_id)


def get_cell(notebook, grade_id):
    return notebook.cells[find_cell_index(notebook, grade_id)]


def build_extension_notebook(*edits):
    """Return the JSON of 03_extension with its model answers, except the slow plot, and `edits`."""
    notebook = fill_model_answers(load_assignment(), ex8_plot="")
    for edit in edits:
        edit(notebook)
    return json.dumps(notebook)


def replace_source(grade_id, source):
    return lambda notebook: get_cell(notebook, grade_id).update(source=source)


def insert_cell_after(grade_id, source, cell_type="code"):
    create_cell = new_code_cell if cell_type == "code" else new_markdown_cell

    def apply_edit(notebook):
        notebook.cells.insert(find_cell_index(notebook, grade_id) + 1, create_cell(source))

    return apply_edit


def delete_cell(grade_id):
    return lambda notebook: notebook.cells.pop(find_cell_index(notebook, grade_id))


def duplicate_cell(grade_id):
    def apply_edit(notebook):
        index = find_cell_index(notebook, grade_id)
        notebook.cells.insert(index + 1, from_dict({**notebook.cells[index], "id": "b"}))

    return apply_edit


def prepend_to_answer(*lines):
    """Return an edit that makes each call of the model answer to Exercise 8 run `lines` first."""
    body = "".join(f"    {line}\n" for line in lines)

    def apply_edit(notebook):
        cell = get_cell(notebook, "ex8_answer")
        cell.source = cell.source.replace("def piecewise_linear", "def right")
        cell.source += f"\ndef piecewise_linear(x, f, new):\n{body}    return right(x, f, new)"

    return apply_edit


WRONG_ANSWER_EDIT = replace_source(
    "ex8_answer", "def piecewise_linear(x, fitted, x_new):\n    return 0 * x_new"
)
