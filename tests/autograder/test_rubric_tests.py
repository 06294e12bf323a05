"""Tests of rubric tests under the judge, in Gradescope's report and in `lipkit check`."""

import copy

import nbformat
import pytest
from nbformat import v4

from lipkit.cli.check import Status, collect_findings
from lipkit.notebook.checked_answers import split_explanation
from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.authoring.assignment import Assignment, fill_model_answers
from lipkit_grader.autograder.rubric_tests import find_rubric_test_errors
from lipkit_grader.platforms import gradescope
from tests.support.autograding import autograde
from tests.support.checked_classroom import make_plot_answer, make_proof_answer, make_solution
from tests.support.course import get_cell
from tests.support.tiny_assignment import ASSIGNMENT_NAME, NOTEBOOK_FILENAME


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    path = tmp_path_factory.mktemp("course") / "solutions" / ASSIGNMENT_NAME / NOTEBOOK_FILENAME
    write_atomically(path, nbformat.writes(make_solution()))
    return Assignment(path)


@pytest.fixture(scope="module")
def submissions(assignment):
    # The plot uses a name that only a later cell defines, so it passes only in a retry.
    reordered = fill_model_answers(assignment, plot=make_plot_answer("expected"))
    reordered.cells.append(v4.new_code_cell("expected = [2, 4]"))
    proof = get_cell(reordered, "proof")
    reordered.cells[reordered.cells.index(proof)] = v4.new_markdown_cell(
        "The slope is 2.", id="proof", metadata=proof.metadata
    )
    raising_plot = make_plot_answer(label="y") + "\n1 / 0"
    unexplained = make_proof_answer(explanation="...")
    earlier = fill_model_answers(assignment, proof=unexplained, plot=make_plot_answer(label="y"))
    earlier.cells.remove(get_cell(earlier, "plot_check"))
    notebooks = {
        "earlier": earlier,
        "model": fill_model_answers(assignment),
        "wrong": fill_model_answers(assignment, proof=make_proof_answer(3), plot=raising_plot),
        "reordered": reordered,
        "blank": assignment.student_notebook,
    }
    return {name: nbformat.writes(notebook) for name, notebook in notebooks.items()}


@pytest.fixture(scope="module")
def results(assignment, submissions):
    return autograde(submissions, assignment)


@pytest.mark.parametrize(
    ("name", "expected_total", "expected_entries"),
    [
        ("model", 8, [(2, 2), "The conclusion", (2, 2)]),
        ("wrong", 6, [(1, 2), "The conclusion", (1, 1), "The labels"]),
        ("reordered", 6, ["The points", (2, 2)]),
        ("earlier", 7, [(2, 3), (1, 1), "The labels"]),
        ("blank", 0, [(0, 3), (0, 2)]),
    ],
)
def test_gradescope_scores_decided_items_and_names_the_others(
    assignment, results, name, expected_total, expected_entries
):
    report = gradescope._build_report(results[name], assignment)
    entries = [
        (entry["score"], entry["max_score"])
        if "score" in entry
        else entry["output"].splitlines()[1].partition(" (")[0]
        for entry in report["tests"]
        if "Exercise 1.1" not in entry["name"] and "visible check" not in entry["name"]
    ]
    assert (report["score"], entries) == (expected_total, expected_entries)


def test_gradescope_shows_hidden_verdicts_redacted_and_after_publication(assignment, results):
    entries = gradescope._build_report(results["wrong"], assignment)["tests"]
    (entry,) = [entry for entry in entries if "Divide the rise" in entry["output"]]
    assert entry["visibility"] == "after_published" and "Expected" not in entry["output"]


def test_build_validation_names_each_error(assignment, results):
    solution, graded = assignment.solution_notebook, results["model"].notebook
    assert find_rubric_test_errors(solution, graded) == []
    errors = find_rubric_test_errors(solution, results["wrong"].notebook)
    assert len(errors) == 2 and all("does not pass every part" in error for error in errors)
    solution, graded = copy.deepcopy((solution, graded))
    plot = get_cell(solution, "plot")
    plot.source = plot.source.replace("Label: The line", "Label: The graph")
    graded.cells.remove(get_cell(graded, "proof"))
    orphan_error, label_error = find_rubric_test_errors(solution, graded)
    assert orphan_error.startswith("proof_check: there is no manually graded code cell")
    assert "'The line' must be the `Label:`" in label_error and "'The graph'" in label_error


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("reordered", [Status.OK, Status.FOUND, Status.OK]),
        ("earlier", [Status.OK, Status.LATER, Status.FAIL, Status.FAIL]),
    ],
)
def test_lipkit_check_has_one_finding_for_each_question(
    assignment, submissions, tmp_path, name, expected
):
    released_path, path = tmp_path / "course" / NOTEBOOK_FILENAME, tmp_path / NOTEBOOK_FILENAME
    write_atomically(released_path, nbformat.writes(assignment.student_notebook))
    write_atomically(path, submissions[name])
    statuses = [finding.status for finding in collect_findings(path, released_path)]
    assert [status for status in statuses if status is not Status.NOTE] == expected


@pytest.mark.parametrize(
    "literal",
    [
        r'"""$\frac\xi2$"""',
        r"r'''$\frac\xi2$'''",
        r'"$\\frac\\xi2$"',
        '"""\n    $\\frac\\xi2$\n"""',
    ],
)
def test_explanation_is_read_as_it_was_typed(literal):
    assert split_explanation(f"x = 1\nexplanation = {literal}") == ("x = 1", r"$\frac\xi2$")
