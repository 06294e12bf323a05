"""Tests of the examples in docs/checks.md: in this process, through the judge and in a kernel."""

import nbformat
import pytest
from jupyter_client import BlockingKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from lipkit.cli.local_runner import LocalRunner
from lipkit.notebook.loader import load_submission
from lipkit.notebook.results import (
    NOT_ATTEMPTED,
    PASSED,
    PENDING,
    UNDECIDED,
    WRONG,
    merge_results_by_part,
)
from lipkit_grader.authoring.assignment import Assignment, fill_model_answers
from lipkit_grader.authoring.markers import split_hidden_tests
from lipkit_grader.results import get_results
from tests.checks import test_answer_keys as key_tests
from tests.checks import test_sample_answers as sample_tests
from tests.support import check_runner, documented_questions
from tests.support.autograding import autograde
from tests.support.course import get_cell, insert_cell_after
from tests.support.documented_questions import CASES, LABELS, NAME, QUESTION_IDS, SIZES

CORRECT_FIGURE = f"{SIZES}plt.loglog(n, 1 / n){LABELS}"
WRONG_FIGURE = f"{SIZES}plt.loglog(n, n){LABELS}"


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    path = documented_questions.write_assignment(tmp_path_factory.mktemp("course"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(check_runner.SOLUTION_PATHS, NAME, path)
        patch.setattr(sample_tests, "load_sample_answers", lambda _: documented_questions)
        yield Assignment(path)


@pytest.mark.parametrize("test_id", CASES)
def test_example_passes_the_tests_of_a_course_question(assignment, test_id, monkeypatch):
    sample_tests.test_test_cell_has_sample_answers_and_hidden_tests(NAME, test_id)
    for answer in ({}, *CASES[test_id].correct):
        sample_tests.test_correct_answer_earns_all_points(NAME, test_id, answer)
    for mistake, answer in CASES[test_id].incorrect:
        sample_tests.test_incorrect_answer_gets_its_label(NAME, test_id, mistake, answer)
    for answer in CASES[test_id].undecided:
        sample_tests.test_unreadable_answer_goes_to_a_marker(NAME, test_id, answer)
    sample_tests.test_stubs_are_not_attempted(NAME, test_id)
    sample_tests.test_check_reports_answer_cell_that_was_not_run(NAME, test_id)
    key_tests.test_visible_results_are_the_same_for_all_well_formed_answers(NAME, test_id)
    key_tests.test_keys_are_hidden_and_random_proofs_rarely_earn_an_item(NAME, test_id)


@pytest.mark.parametrize(
    ("proof", "outcomes"),
    [
        ("EBFAC", [WRONG, PASSED]),
        ("EBD", [PASSED, WRONG]),
        ("BFA", [WRONG, PASSED]),
        ("EFA", [WRONG, WRONG]),
        ("EBFGHACD", [WRONG, WRONG]),
    ],
)
def test_proof_earns_partial_credit(assignment, proof, outcomes):
    results = check_runner.run_test_cell(NAME, "proof_check", f"proof = {proof!r}")
    assert [result.outcome for result in merge_results_by_part(results)] == outcomes


def build_split_submission(assignment):
    """Return a notebook whose figure is correct, but is drawn in a cell that the student added."""
    notebook = fill_model_answers(assignment, figure=SIZES)
    insert_cell_after("figure", CORRECT_FIGURE)(notebook)
    return nbformat.writes(notebook)


def test_judge_gives_the_results_of_a_notebook(assignment):
    answers = {
        "correct": {q: CASES[f"{q}_check"].correct[1] for q in QUESTION_IDS},
        "incorrect": {q: CASES[f"{q}_check"].incorrect[0][1] for q in QUESTION_IDS},
        "undecided": {q: CASES[f"{q}_check"].undecided[0] for q in QUESTION_IDS},
    }
    overrides = answers | {"error": {"figure": f"1 / 0\n{WRONG_FIGURE}"}}
    submissions = {
        key: nbformat.writes(fill_model_answers(assignment, **sources))
        for key, sources in overrides.items()
    }
    graded = autograde(submissions | {"split": build_split_submission(assignment)}, assignment)

    def get_parts(key, question_id):
        cell = get_cell(graded[key].notebook, f"{question_id}_check")
        return merge_results_by_part(get_results(cell))

    for key, sources in answers.items():
        for question_id, source in sources.items():
            expected = check_runner.run_test_cell(NAME, f"{question_id}_check", source)
            assert get_parts(key, question_id) == merge_results_by_part(expected)
    assert get_parts("incorrect", "proof")[0].message.endswith("has a cross term.")
    assert [part.outcome for part in get_parts("error", "figure")] == [UNDECIDED, PASSED]
    assert [part.outcome for part in get_parts("split", "figure")] == [PASSED, PASSED]
    outputs = get_cell(graded["correct"].notebook, "figure").outputs
    assert outputs[-1].data["text/plain"] == "A figure. x axis: n; y axis: variance."


def test_local_run_reads_an_added_cell(assignment, tmp_path):
    files = {f"{NAME}.ipynb": build_split_submission(assignment).encode()}
    submission = load_submission(files, assignment.student_notebook)
    run, _ = LocalRunner(submission, assignment.student_notebook, tmp_path, {}).run_notebook()
    assert [result.outcome for result in run["figure_check"].results] == [PASSED, PASSED]
    assert {result.outcome for result in run["proof_check"].results} == {PENDING}


@pytest.fixture(scope="module")
def run_cell():
    """Yield a function that runs a cell in a kernel, with a front end's metadata."""
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MPLBACKEND", raising=False)
        manager.start_kernel()
    client: BlockingKernelClient = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=300)

    def run_cell(source, metadata):
        """Return the reply's status, and the contents of the cell's display messages."""
        content = {"code": source, "silent": False, "stop_on_error": False}
        request = client.session.msg("execute_request", content, metadata=metadata)
        client.shell_channel.send(request)
        displays = []
        while True:
            message = client.get_iopub_msg(timeout=300)
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if message["msg_type"] == "display_data":
                displays.append(message["content"])
            if message["content"].get("execution_state") == "idle":
                return client.get_shell_msg(timeout=300)["content"]["status"], displays

    try:
        run_cell(documented_questions.SETUP_SOURCE, build_lab_metadata("setup"))
        yield run_cell
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def build_lab_metadata(grade_id, solution=False):
    return {"cellId": grade_id, "nbgrader": {"grade_id": grade_id, "solution": solution}}


def test_kernel_attributes_figures_to_their_cells(assignment, run_cell):
    question, lesson = build_lab_metadata("figure", True), build_lab_metadata("lesson")

    def check_after(*cells, metadata=None):
        for source, cell_metadata in cells:
            run_cell(source, cell_metadata)
        metadata = build_lab_metadata("figure_check") if metadata is None else metadata
        _, (panel,) = run_cell(assignment.test_sources["figure_check"], metadata)
        return panel["metadata"]["lipkit"]["outcomes"][0], panel["data"]["text/plain"]

    assert check_after((CORRECT_FIGURE, lesson))[0] == NOT_ATTEMPTED
    # Without the question's id, a failure is never wrong. These are nbclient and then Colab.
    assert check_after((CORRECT_FIGURE, {}), metadata={})[0] == PASSED
    assert check_after(metadata={})[0] == PASSED
    colab = {"colab": {"cell_id": "a1"}}
    assert "ran before the check" in check_after((CORRECT_FIGURE, colab), metadata={})[1]
    outcome, text = check_after((WRONG_FIGURE, colab), metadata={})
    assert outcome == UNDECIDED and "Run your answer's cell" in text

    assert check_after((WRONG_FIGURE, question), (CORRECT_FIGURE, lesson))[0] == WRONG
    shown = f"{CORRECT_FIGURE}\ndisplay(plt.gcf()); plt.close()"
    assert check_after((shown, question), (WRONG_FIGURE, lesson))[0] == PASSED
    added = {"cellId": "0b5e"}
    assert check_after((SIZES, question), (CORRECT_FIGURE, added))[0] == PASSED
    assert check_after((WRONG_FIGURE, added))[0] == WRONG
    deleted = question | {"deletedCells": ["0b5e"]}
    assert check_after((CORRECT_FIGURE, added), (WRONG_FIGURE, deleted))[0] == WRONG


def test_kernel_records_printed_and_displayed_text(run_cell):
    source = f"""{CORRECT_FIGURE}
import pandas as pd
from IPython.display import Markdown
print("first", 0.25)
display(Markdown("second 0.5"))
pd.DataFrame({{"third": [0.75]}})"""
    run_cell(source, build_lab_metadata("text", True))
    code = "assert {0.25, 0.5, 0.75} <= set(checks.find_numbers(checks.read_drawing('text').text))"
    assert run_cell(code, {})[0] == "ok"


@pytest.mark.parametrize(
    ("source", "metadata", "status"),
    [
        ("value = np.e^1", build_lab_metadata("answer", True), "ok"),
        ("example = {'a': np.e^1}", {}, "ok"),
        ("value = np.e^1", {}, "error"),
        ("with checks.needs('Exercise 1.1'):\n    np.ones(2)^2", {}, "ok"),
    ],
)
def test_caret_gets_a_hint_and_an_answer_does_not_stop_run_all(run_cell, source, metadata, status):
    actual_status, displays = run_cell(source, metadata)
    assert actual_status == status
    assert "a power is `**`" in displays[0]["data"]["text/plain"]


def test_panel_lists_pending_parts_and_counts_the_others(assignment, run_cell):
    run_cell("proof = 'EB'", {})
    visible_source, _ = split_hidden_tests(assignment.test_sources["proof_check"])
    source = visible_source.replace("parts)", "parts | {'Sum': lambda: False, 'Mean': lambda: 1})")
    _, (panel,) = run_cell(source, {})
    heading = "2 of 4 parts are marked after hand-in; 1 passed; 1 still to do"
    assert heading in panel["data"]["text/plain"]
    assert panel["data"]["text/html"].count("has the expected form") == 1
    assert panel["metadata"]["lipkit"]["parts"][:2] == ["The expansion", "The conclusion"]
