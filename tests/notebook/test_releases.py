"""Tests of which questions are flagged as absent from the release that a student began on."""

import json

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from lipkit.notebook.loader import load_submission
from lipkit.notebook.metadata import get_grade_id, get_lipkit_metadata
from lipkit_grader.authoring.preprocessors import generate_student_notebook
from tests.support.course import delete_cell, find_cell_index, get_cell
from tests.support.tiny_assignment import (
    ASSIGNMENT_NAME,
    CORRECT_CODE,
    NOTEBOOK_FILENAME,
    make_cell,
    make_notebook_json,
    make_solution,
)

PROOF = "By the triangle inequality."
CODE_ANSWER = "def bound():\n    ### BEGIN SOLUTION\n    return 2\n    ### END SOLUTION"


def make_text_edit(cell_id, old, new):
    def replace_text(nb):
        get_cell(nb, cell_id).source = get_cell(nb, cell_id).source.replace(old, new)

    return replace_text


def add_written_question(nb):
    nb.cells += [
        make_cell(new_markdown_cell, "new_prompt", "### Exercise 1.3. More\n\nExplain."),
        make_cell(new_markdown_cell, "new", "Because.", points=1, solution=True),
    ]


def add_test_of_same_answer(nb):
    get_cell(nb, "code_prompt").source += " It must accept lists."
    test = make_cell(new_code_cell, "new", "assert double([1])", points=1)
    nb.cells.insert(find_cell_index(nb, "test") + 1, test)


def convert_proof_to_code(nb):
    nb.cells[-1:] = [
        make_cell(new_code_cell, "proof", CODE_ANSWER, solution=True),
        make_cell(new_code_cell, "new", "assert bound() == 2", points=6),
    ]


def convert_proof_to_test(nb):
    nb.cells[-1:] = [
        make_cell(new_code_cell, "new", CODE_ANSWER, solution=True),
        make_cell(new_code_cell, "proof", "assert bound() == 2", points=6),
    ]


def change_points(nb):
    for cell_id in ("test", "proof"):
        get_cell(nb, cell_id).metadata.nbgrader.points += 1


def merge_into_release(submission, edit):
    solution = make_solution()
    edit(solution)
    release = generate_student_notebook(solution, ASSIGNMENT_NAME)
    return load_submission({NOTEBOOK_FILENAME: submission.encode()}, release).nb


def list_flagged_ids(nb):
    return [get_grade_id(c) for c in nb.cells if get_lipkit_metadata(c).get("not_in_release")]


@pytest.mark.parametrize(
    ("edit", "expected_ids"),
    [
        (add_written_question, ["new"]),
        (add_test_of_same_answer, ["new"]),
        (convert_proof_to_code, ["new"]),
        (convert_proof_to_test, ["proof"]),
        (make_text_edit("code", "double(x)", "twice(x)"), ["test"]),
        (make_text_edit("code", "double(x)", "double(x, factor)"), ["test"]),
        (make_text_edit("code", "(x):", '(x):\n    """Return 2x."""'), []),
        (make_text_edit("proof_prompt", "Prove", "Show"), []),
        (change_points, []),
    ],
)
def test_question_in_another_form_is_flagged_and_the_answers_are_retained(edit, expected_ids):
    nb = merge_into_release(make_notebook_json(proof=PROOF), edit)
    assert list_flagged_ids(nb) == expected_ids
    contents = [(cell.cell_type, cell.source) for cell in nb.cells]
    assert ("code", CORRECT_CODE) in contents
    assert ("markdown", PROOF) in contents


def test_damage_to_the_current_release_is_not_flagged():
    submission = nbformat.reads(make_notebook_json(code="def twice(x, y): pass"), 4)
    delete_cell("proof")(submission)
    delete_cell("test")(submission)
    assert list_flagged_ids(merge_into_release(json.dumps(submission), lambda nb: None)) == []
