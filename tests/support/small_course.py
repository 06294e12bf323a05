"""A minimal assignment with one cell of every type, which is much faster to run than a real one.

An `edit` is a function that modifies a notebook in place.
"""

import json

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.authoring.preprocessors import (
    AssignGradeIds,
    apply_preprocessors,
    generate_student_notebook,
)
from tests.support.course import get_cell

ASSIGNMENT_NAME = "01_means"
NOTEBOOK_FILENAME = f"{ASSIGNMENT_NAME}.ipynb"
MEAN_ANSWER = "def mean(y):\n    return sum(y) / len(y)"
PROOF_ANSWER = "The residuals sum to zero."
PLOT_ANSWER = "lines = plt.plot(heights)"
HEIGHTS_DATA = "1\n2\n6\n"


def create_nbgrader_cell(cell_type, grade_id, source, **nbgrader_fields):
    defaults = dict.fromkeys(("grade", "solution", "locked", "task"), False)
    fields = defaults | {"grade_id": grade_id, "schema_version": 3} | nbgrader_fields
    new_cell = new_code_cell if cell_type == "code" else new_markdown_cell
    return new_cell(source, id=grade_id, metadata={"nbgrader": fields})


def create_illustration(cell_id, source):
    return new_code_cell(source, id=cell_id, metadata={"tags": ["illustration"]})


def wrap_in_markers(code, region_name="SOLUTION", indent=""):
    return f"{indent}### BEGIN {region_name}\n{indent}{code}\n{indent}### END {region_name}"


def create_solution_notebook(*edits):
    setup = (
        "import matplotlib.pyplot as plt\nimport numpy as np\n"
        "heights = np.loadtxt('data/heights.txt')"
    )
    mean = "def mean(y):\n" + wrap_in_markers("return sum(y) / len(y)", indent="    ")
    test = "assert mean(heights) == 3\n" + wrap_in_markers("assert mean([4]) == 4", "HIDDEN TESTS")
    plot = wrap_in_markers(PLOT_ANSWER)
    nb = new_notebook()
    nb.cells = [
        new_markdown_cell("# Means\n- **Time:** an hour\n- **Points:** 7", id="title"),
        new_code_cell(setup, id="setup"),
        create_illustration("look", "# @title The heights\nplt.hist(heights);"),
        new_markdown_cell("### Exercise 1.1. The mean (2 points)", id="mean_prompt"),
        create_nbgrader_cell("code", "mean", mean, solution=True),
        create_nbgrader_cell("code", "mean_test", test, grade=True, locked=True, points=2),
        new_markdown_cell("### Exercise 1.2. Residuals [homework 9] (5 points)", id="residuals"),
        new_markdown_cell("**(a) Why (3 points).** What do they sum to?", id="proof_prompt"),
        create_nbgrader_cell(
            "markdown", "proof", PROOF_ANSWER, solution=True, grade=True, points=3
        ),
        new_markdown_cell("**(b)** (2 points) Plot the heights.", id="plot_prompt"),
        create_nbgrader_cell("code", "plot", plot, solution=True, grade=True, points=2),
        new_markdown_cell("## What you found", id="summary"),
    ]
    nb = apply_preprocessors([AssignGradeIds], nb, ASSIGNMENT_NAME)
    get_cell(nb, "plot").outputs = [new_output("display_data", {"image/png": "iVBORw0KGgo="})]
    for edit in edits:
        edit(nb)
    return nb


def make_replacement(old, new):
    """Return an edit that replaces `old`, which must occur, with `new` in every cell."""

    def replace_text(nb):
        assert any(old in cell.source for cell in nb.cells)
        for cell in nb.cells:
            cell.source = cell.source.replace(old, new)

    return replace_text


def write_solution(root, *edits, name=ASSIGNMENT_NAME):
    """Write the assignment under `root`, and a configuration if it has none. Return its path."""
    path = root / "solutions" / name / f"{name}.ipynb"
    write_atomically(path, nbformat.writes(create_solution_notebook(*edits)))
    write_atomically(path.parent / "data" / "heights.txt", HEIGHTS_DATA)
    (root / "nbgrader_config.py").touch()
    return path


def create_student_notebook(*edits):
    """Return the students' copy of the solution notebook, after applying `edits` to the latter."""
    return generate_student_notebook(create_solution_notebook(*edits), ASSIGNMENT_NAME)


def create_submission(*edits):
    """Return the bytes of the students' copy, with correct answers and then `edits` applied."""
    nb = create_student_notebook()
    answers = {"mean": MEAN_ANSWER, "proof": PROOF_ANSWER, "plot": PLOT_ANSWER}
    for grade_id, answer in answers.items():
        get_cell(nb, grade_id).source = answer
    for edit in edits:
        edit(nb)
    return json.dumps(nb).encode()
