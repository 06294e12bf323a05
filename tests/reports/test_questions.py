"""The answer keys of the course's own assignments."""

import copy

import pytest

from lipkit.notebook.metadata import get_grade_id, get_max_points, is_question
from lipkit.notebook.outline import get_exercise_headings
from lipkit_grader.authoring.rubric import parse_mark_scheme
from lipkit_grader.rendering.notebook import NotebookRenderer
from lipkit_grader.reports.questions import build_answer_key
from tests.support.course import ASSIGNMENT_NAMES, get_cell, load_assignment

# A TeX error, an undefined macro, a missing image, and markers that should have been removed.
FORBIDDEN_HTML = ("merror", 'fill="red"', 'class="placeholder"', "MARK SCHEME", "BEGIN SOLUTION")


@pytest.mark.parametrize("assignment_name", ASSIGNMENT_NAMES)
def test_each_question_has_a_prompt_a_model_answer_and_one_rubric_item_per_point(assignment_name):
    assignment = load_assignment(assignment_name)
    notebook = assignment.solution_notebook
    max_points = {
        get_grade_id(cell): get_max_points(cell) for cell in notebook.cells if is_question(cell)
    }
    headings = {cell_id: get_exercise_headings(notebook)[cell_id] for cell_id in max_points}
    answer_key = build_answer_key(copy.deepcopy(notebook), headings, assignment_name)
    renderer = NotebookRenderer(answer_key.notebook)
    assert len({question.label for question in answer_key.questions.values()}) == len(max_points)
    for question in answer_key.questions.values():
        assert question.prompt_cells and question.model_answer_cells, question.label
        items = parse_mark_scheme(get_cell(notebook, question.cell_id)).items
        if question.is_manual:
            assert len(items) == max_points[question.cell_id], question.label
        cells = question.prompt_cells + question.model_answer_cells
        fragments = [renderer.render_source(cell) for cell in cells]
        fragments += [renderer.render_markdown(text) for item in items for text in item]
        for forbidden in FORBIDDEN_HTML:
            assert forbidden not in "".join(fragments), question.label
