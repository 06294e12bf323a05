"""Tests of every test cell, including its hidden tests, on correct, incorrect and stub answers."""

import re

import pytest

from lipkit.checks import calls, runner
from lipkit.checks.figures.recorder import RECORDER
from lipkit.notebook.metadata import get_grade_id, is_solution
from lipkit.notebook.outline import get_exercise_headings, parse_exercise_label
from lipkit.notebook.results import (
    NOT_ATTEMPTED,
    NOT_RUN_MESSAGE,
    PASSED,
    PENDING,
    UNDECIDED,
    WRONG,
    compute_pass_fraction,
    format_results,
    merge_results_by_part,
)
from lipkit_grader.authoring.markers import split_hidden_tests
from lipkit_grader.authoring.preprocessors import generate_student_notebook
from tests.support.check_runner import (
    SOLUTION_PATHS,
    build_namespace_before,
    execute_source,
    get_answer_cells,
    get_question_cell,
    get_test_sources,
    load_sample_answers,
    read_solution_notebook,
    run_test_cell,
)

TEST_CELLS = [(name, test_id) for name in SOLUTION_PATHS for test_id in get_test_sources(name)]
SAMPLE_ANSWERS = [
    (name, test_id, samples)
    for name in SOLUTION_PATHS
    for test_id, samples in load_sample_answers(name).CASES.items()
]


def get_visible_source(name, test_id):
    return split_hidden_tests(get_test_sources(name)[test_id])[0]


@pytest.mark.parametrize(("name", "test_id"), TEST_CELLS)
def test_test_cell_has_sample_answers_and_hidden_tests(name, test_id):
    samples = load_sample_answers(name).CASES[test_id]
    assert len(samples.correct) >= 2
    if get_question_cell(name, test_id):
        assert len(samples.incorrect) >= 3
        results = [
            r for _, answer in samples.incorrect for r in run_test_cell(name, test_id, answer)
        ]
        assert {r.part for r in results if r.outcome == WRONG} == {r.part for r in results}
        return
    assert len({mistake for mistake, _ in samples.incorrect}) >= 3
    assert split_hidden_tests(get_test_sources(name)[test_id])[1]


@pytest.mark.parametrize(
    ("name", "test_id", "answer"),
    [
        pytest.param(name, test_id, answer, id=f"{name}-{test_id}-{index}")
        for name, test_id, samples in SAMPLE_ANSWERS
        for index, answer in enumerate(samples.correct)
    ],
)
def test_correct_answer_earns_all_points(name, test_id, answer):
    results = run_test_cell(name, test_id, answer)
    assert compute_pass_fraction(results) == 1, format_results(results)


@pytest.mark.parametrize(
    ("name", "test_id", "mistake", "answer"),
    [
        pytest.param(name, test_id, mistake, answer, id=f"{name}-{test_id}-{mistake}")
        for name, test_id, samples in SAMPLE_ANSWERS
        for mistake, answer in samples.incorrect
    ],
)
def test_incorrect_answer_gets_its_label(name, test_id, mistake, answer):
    """The visible check must fail or be pending, so that a visible pass predicts the score."""
    results = run_test_cell(name, test_id, answer, get_visible_source(name, test_id))
    if PENDING in {result.outcome for result in results}:
        results = run_test_cell(name, test_id, answer)
    failures = [result for result in merge_results_by_part(results) if result.outcome != PASSED]
    assert failures
    assert failures[0].mistake == mistake, format_results(results)


@pytest.mark.parametrize(
    ("name", "test_id", "answer"),
    [
        pytest.param(name, test_id, answer, id=f"{name}-{test_id}-{index}")
        for name, test_id, samples in SAMPLE_ANSWERS
        for index, answer in enumerate(samples.undecided)
    ],
)
def test_unreadable_answer_goes_to_a_marker(name, test_id, answer):
    results = merge_results_by_part(run_test_cell(name, test_id, answer))
    assert {result.outcome for result in results} - {PASSED} == {UNDECIDED}, format_results(results)


@pytest.mark.parametrize(("name", "test_id"), TEST_CELLS)
def test_stubs_are_not_attempted(name, test_id):
    student_notebook = generate_student_notebook(read_solution_notebook(name), name)
    student_sources = {get_grade_id(cell): cell.source for cell in student_notebook.cells}
    question = get_question_cell(name, test_id)
    answer_cells = [question] if question else get_answer_cells(name)
    stubs = "\n".join(student_sources[get_grade_id(cell)] for cell in answer_cells)
    assert {result.outcome for result in run_test_cell(name, test_id, stubs)} == {NOT_ATTEMPTED}


@pytest.mark.parametrize(("name", "test_id"), TEST_CELLS)
def test_check_reports_answer_cell_that_was_not_run(name, test_id):
    cells = read_solution_notebook(name).cells
    namespace, results = {}, []
    execute_source(next(cell.source for cell in cells if get_grade_id(cell) == "setup"), namespace)
    if question := get_question_cell(name, test_id):
        namespace = build_namespace_before(name, get_grade_id(question))
        RECORDER.records.clear()
    with runner.record_results(runner.ResultRecorder(results.append)):
        execute_source(get_visible_source(name, test_id), namespace)
    assert {result.message for result in results} == {NOT_RUN_MESSAGE}
    assert all(result.answer_undefined for result in results)


@pytest.mark.parametrize(("name", "test_id"), TEST_CELLS)
def test_check_title_and_banned_names_match_the_exercise(name, test_id, monkeypatch):
    banned_names = set()
    observe_call = calls.observe_call

    def record_banned_names(function, request):
        banned_names.update(request.ban)
        return observe_call(function, request)

    monkeypatch.setattr(calls, "observe_call", record_banned_names)
    results = run_test_cell(name, test_id, {})
    assert compute_pass_fraction(results) == 1, format_results(results)

    notebook = read_solution_notebook(name)
    headings = get_exercise_headings(notebook)
    label = parse_exercise_label(headings[test_id])
    assert label
    assert {parse_exercise_label(result.title) for result in results} == {label}

    prompt = "".join(
        cell.source
        for cell in notebook.cells
        if headings[get_grade_id(cell)] == headings[test_id]
        and cell.cell_type == "markdown"
        and not is_solution(cell)
    )
    assert {banned for banned in banned_names if not re.search(rf"\b{banned}\b", prompt)} == set()
