"""Every correct sample answer earns full points from the autograder, as it does in a notebook."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from lipkit.notebook import retrying_runner
from lipkit.notebook.metadata import (
    find_rubric_tests,
    get_grade_id,
    is_manually_graded,
    is_rubric_test,
    is_test,
)
from lipkit.notebook.results import compute_pass_fraction, format_results
from lipkit.notebook.static_analysis import find_global_names
from lipkit_grader.authoring.assignment import fill_model_answers
from lipkit_grader.results import compute_earned_points, get_results
from tests.support.autograding import autograde
from tests.support.check_runner import SOLUTION_PATHS, load_sample_answers
from tests.support.course import REPOSITORY_ROOT, load_assignment

pytestmark = pytest.mark.slow

# The modules that a sample_answers.py may import.
SUPPORT_MODULE_PATHS = ("tests/support/sample_answers.py", "tests/support/dummy_problems.py")


def build_notebook(assignment_name, answer_index):
    """Insert above each test its correct sample answer at `answer_index`, if it has one.

    The sample answer of a rubric test replaces its question's cell. Return the notebook's JSON and
    the grade ids of those tests.
    """
    notebook = fill_model_answers(load_assignment(assignment_name))
    cases = load_sample_answers(assignment_name).CASES
    cells, test_ids, read_names = [], [], set()
    rubric_tests = find_rubric_tests(notebook.cells)
    for cell in filter(is_manually_graded, reversed(notebook.cells)):
        test_id = get_grade_id(rubric_tests.get(get_grade_id(cell), cell))
        if test_id in cases and answer_index < len(cases[test_id].correct):
            cell.source = cases[test_id].correct[answer_index]
            test_ids.append(test_id)
        elif cell.cell_type != "code" or not find_global_names(cell.source).binds & read_names:
            cell.source = ""  # no sample answer needs this model answer, which may be slow
        read_names |= find_global_names(cell.source).reads
    for cell in notebook.cells:
        grade_id = get_grade_id(cell)
        if (
            is_test(cell)
            and not is_rubric_test(cell)
            and answer_index < len(cases[grade_id].correct)
        ):
            answer = cases[grade_id].correct[answer_index]
            if not isinstance(answer, str):
                answer = (
                    "from sample_answers import CASES\n"
                    f"globals().update(CASES[{grade_id!r}].correct[{answer_index}])"
                )
            cells.append(new_code_cell(answer))
            test_ids.append(grade_id)
        cells.append(cell)
    notebook.cells = cells
    return nbformat.writes(notebook), test_ids


@pytest.mark.parametrize("assignment_name", SOLUTION_PATHS)
def test_correct_sample_answers_earn_full_points(assignment_name, monkeypatch):
    # A retry would drop the added cells, and so test the model answers instead.
    monkeypatch.setattr(retrying_runner, "_should_retry", lambda score: False)
    assignment = load_assignment(assignment_name)
    cases = load_sample_answers(assignment_name).CASES.values()
    modules = {
        "sample_answers.py": assignment.path.with_name("sample_answers.py").read_text("utf-8"),
        **{path: (REPOSITORY_ROOT / path).read_text("utf-8") for path in SUPPORT_MODULE_PATHS},
    }
    submissions, test_ids = {}, {}
    for answer_index in range(max(len(case.correct) for case in cases)):
        key = f"answer {answer_index}"
        notebook_json, test_ids[key] = build_notebook(assignment_name, answer_index)
        submissions[key] = {"submission.ipynb": notebook_json, **modules}

    for key, result in autograde(submissions, assignment).items():
        assert result.notebook, result.notes
        for cell in result.notebook.cells:
            errors = [o.evalue for o in cell.get("outputs", []) if o.output_type == "error"]
            assert not errors, (key, cell.source)
            if get_grade_id(cell) in test_ids[key]:
                report = f"{key}, {get_grade_id(cell)}: {format_results(get_results(cell))}"
                assert compute_earned_points(cell) == cell.metadata.nbgrader.points, report
                assert compute_pass_fraction(get_results(cell)) == 1, report
