"""Tests that run nbgrader's commands, with lipkit's nbgrader_config.py, on every assignment."""

import ast
import html
import re
import shutil
import sys
from unittest import mock

import nbformat
import pytest
from nbgrader.api import Gradebook

from lipkit.notebook.filesystem import write_atomically
from lipkit.notebook.metadata import is_manually_graded, is_rubric_test, is_solution, is_test
from lipkit_grader.authoring.assignment import fill_model_answers
from lipkit_grader.authoring.markers import split_marked_regions
from lipkit_grader.authoring.marking_load import count_marking_load
from tests.support.course import (
    ASSIGNMENT_NAMES,
    REPOSITORY_ROOT,
    create_course,
    create_nbgrader_api,
    load_assignment,
    read_feedback_page,
    run_module,
)

pytestmark = pytest.mark.slow


def build_failing_submission(assignment):
    """Return a notebook for `assignment` whose functions all raise and whose values are wrong."""
    notebook = fill_model_answers(assignment)
    for cell, stub in zip(notebook.cells, assignment.student_notebook.cells):
        if is_manually_graded(cell):
            cell.source = "# no idea"
        elif is_solution(cell):
            cell.source = stub.source.replace("NotImplementedError()", "ValueError('oops')")
            cell.source = re.sub(r"(=|:) \.\.\.", r"\1 0.123", cell.source)
    return nbformat.writes(notebook)


def remove_whitespace(text):
    return re.sub(r"\s+", "", text)


def collect_private_fragments(assignment):
    """Return lines and numbers from the hidden tests and answers of `assignment`, less whitespace.

    Fragments that are very short, or that also occur in the students' notebook, are omitted.
    """
    fragments = set()
    for cell in assignment.solution_notebook.cells:
        hidden_source = split_marked_regions(cell.source, "HIDDEN TESTS")[1]
        fragments |= {*hidden_source.splitlines(), *re.findall(r"\d[\d.]{3,}", hidden_source)}
        fragments |= {
            f"{node.value:.3f}"
            for node in ast.walk(ast.parse(hidden_source))
            if isinstance(node, ast.Constant) and isinstance(node.value, float)
        }
        if is_solution(cell):
            fragments |= {part for part in re.split(r"\n|\$.*?\$", cell.source) if len(part) > 30}
    public_text = remove_whitespace(
        "".join(cell.source for cell in assignment.student_notebook.cells)
    )
    fragments = {remove_whitespace(fragment).rstrip(",") for fragment in fragments}
    return {fragment for fragment in fragments if len(fragment) > 3 and fragment not in public_text}


@pytest.fixture(scope="module")
def graded_course(tmp_path_factory):
    """The root of a course in which three submissions of each assignment have been autograded."""
    root = tmp_path_factory.mktemp("course")
    shutil.copy(REPOSITORY_ROOT / "course.toml", root)
    create_course(root, ASSIGNMENT_NAMES, settings="")
    run_module("nbgrader", "generate_assignment", "*", cwd=root)
    for name in ASSIGNMENT_NAMES:
        submissions = {
            "solution": load_assignment(name).path.read_bytes(),
            "unanswered": (root / "course" / name / f"{name}.ipynb").read_bytes(),
            "failing": build_failing_submission(load_assignment(name)),
        }
        for student_id, content in submissions.items():
            write_atomically(root / "submitted" / student_id / name / f"{name}.ipynb", content)
    with mock.patch.object(sys, "path", list(sys.path)):
        outcome = create_nbgrader_api(root).autograde("*", "*")
    assert outcome["success"], outcome
    return root


def test_generate_assignment_reproduces_committed_course(graded_course):
    generated_paths = list((graded_course / "course").rglob("*.ipynb"))
    assert sorted(path.stem for path in generated_paths) == ASSIGNMENT_NAMES
    for path in generated_paths:
        committed_path = REPOSITORY_ROOT / path.relative_to(graded_course)
        assert nbformat.read(path, 4) == nbformat.read(committed_path, 4)
    assert not list((graded_course / "course").rglob("*.py"))


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
def test_only_solution_earns_autograded_points(graded_course, name):
    cells = load_assignment(name).grading_notebook.cells
    tests = [cell.metadata.nbgrader for cell in cells if is_test(cell) and not is_rubric_test(cell)]
    solution = load_assignment(name).solution_notebook
    questions = [cell.metadata.nbgrader for cell in solution.cells if is_manually_graded(cell)]
    with Gradebook(f"sqlite:///{graded_course}/gradebook.db", "lipkit") as gradebook:
        for student_id, fraction in (("solution", 1), ("unanswered", 0), ("failing", 0)):
            scores = [
                gradebook.find_grade(test.grade_id, name, name, student_id).auto_score
                for test in tests
            ]
            assert scores == [fraction * test.points for test in tests], student_id
        grades = [gradebook.find_grade(q.grade_id, name, name, "solution") for q in questions]
        queued_points = [grade.max_score for grade in grades if grade.needs_manual_grade]
        assert (len(queued_points), sum(queued_points)) == count_marking_load(solution)
        assert all(grade.needs_manual_grade or grade.score == grade.max_score for grade in grades)
        assert not gradebook.find_submission(name, "unanswered").needs_manual_grade
    graded = nbformat.read(graded_course / "autograded" / "solution" / name / f"{name}.ipynb", 4)
    outputs = [output for cell in graded.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.output_type == "error"]


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
@pytest.mark.parametrize("student_id", ["failing", "unanswered"])
def test_feedback_omits_hidden_tests_answers_and_rubrics(graded_course, name, student_id):
    page_html = read_feedback_page(graded_course, student_id, name)
    page_text = html.unescape(re.sub(r"<style.*?</style>|<[^>]+>", "", page_html, flags=re.S))
    page_text = remove_whitespace(page_text)
    private_fragments = collect_private_fragments(load_assignment(name))
    assert len(private_fragments) > 10
    assert [fragment for fragment in private_fragments if fragment in page_text] == []
