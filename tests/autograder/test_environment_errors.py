"""A test that may have failed only because of confinement is left for manual grading."""

import json
import socket

import pytest

from lipkit_grader.autograder.environment_errors import DENIED_OPERATION_MISTAKE
from lipkit_grader.results import get_results, needs_manual_grading
from lipkit_grader.sandbox import landlock
from tests.support.autograding import (
    POINTS_PER_TEST,
    autograde,
    get_test_cell,
    get_total_score,
    make_assignment,
    make_submission,
)

pytestmark = pytest.mark.skipif(not landlock.get_abi_version(), reason="requires Landlock")

SETUP_SOURCE = "import multiprocessing as mp, urllib.request"
TEST_SOURCE = """assert f(3) == 6
### BEGIN HIDDEN TESTS
assert f(918273) == 1836546
### END HIDDEN TESTS"""
ANSWER_TEMPLATE = "def f(x):\n    {}\n    return 2 * x"
DENIED_ANSWERS = {
    "queue": ANSWER_TEMPLATE.format("mp.Queue()"),
    "manager": ANSWER_TEMPLATE.format("mp.Manager()"),
    "external file": ANSWER_TEMPLATE.format("open('EXTERNAL_DIRECTORY/log', 'w')"),
    "network": ANSWER_TEMPLATE.format("urllib.request.urlopen('http://127.0.0.1:PORT', timeout=1)"),
    "undefined helper": "lock = mp.Lock()\n" + ANSWER_TEMPLATE.format("lock.acquire()"),
    "undefined answer": "with mp.Lock():\n    f = lambda x: 2 * x",
    "stale value": "k = 0\nwith mp.Lock():\n    k = 2\nf = lambda x: k * x",
}
OTHER_ANSWERS = {
    "denied on hidden data": ANSWER_TEMPLATE.format(
        "x == 3 or open(f'EXTERNAL_DIRECTORY/{x}', 'w')"
    ),
    "unrelated denial": "mp.Lock()\n" + ANSWER_TEMPLATE.format("pass"),
    "not attempted": "mp.Lock()\ndef f(x):\n    raise NotImplementedError()",
    "reads the solution": "key = open('SOLUTION_PATH').read()\n" + ANSWER_TEMPLATE.format("key"),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    assignment = make_assignment(
        tmp_path_factory.mktemp("course"),
        SETUP_SOURCE,
        ANSWER_TEMPLATE.format("pass"),
        [TEST_SOURCE],
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        substitutions = {
            "EXTERNAL_DIRECTORY": tmp_path_factory.mktemp("external"),
            "SOLUTION_PATH": assignment.path,
            "PORT": server.getsockname()[1],
        }
        submissions = {}
        for name, source in (DENIED_ANSWERS | OTHER_ANSWERS).items():
            for placeholder, value in substitutions.items():
                source = source.replace(placeholder, str(value))
            submissions[name] = make_submission(assignment, source)
        return autograde(submissions, assignment)


@pytest.mark.parametrize("name", DENIED_ANSWERS)
def test_denied_operation_needs_manual_grading_and_notes_its_cause(results, name):
    result = results[name]
    assert get_total_score(result) == 0
    assert needs_manual_grading(get_test_cell(result))
    assert get_results(get_test_cell(result))[0].mistake == DENIED_OPERATION_MISTAKE
    assert "the grader refused" in result.notes[-1] and "Errno" in result.notes[-1]


def test_denied_operation_does_not_reveal_hidden_data(results):
    result = results["denied on hidden data"]
    assert needs_manual_grading(get_test_cell(result))
    stored_data = [result.notes, [(cell.outputs, cell.metadata) for cell in result.notebook.cells]]
    assert "918273" not in json.dumps(stored_data)


@pytest.mark.parametrize(
    ("name", "expected_score"),
    [("unrelated denial", POINTS_PER_TEST), ("not attempted", 0), ("reads the solution", 0)],
)
def test_result_that_confinement_did_not_cause_is_scored(results, name, expected_score):
    assert (get_total_score(results[name]), results[name].notes) == (expected_score, [])
