"""`lipkit check` and the grader agree on the same notebooks, with the same notes."""

import signal
import time

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from lipkit.checks.exceptions import TimeLimitError
from lipkit.cli.check import Status, collect_findings
from lipkit.notebook.cpu_timer import CpuTimer
from lipkit.notebook.filesystem import write_atomically
from lipkit.notebook.limits import RunLimits
from lipkit_grader.sandbox.limits import Limits
from tests.support.autograding import (
    POINTS_PER_TEST,
    autograde,
    get_test_scores,
    make_assignment,
    make_submission,
)

LIMITS = {"part_seconds": 2, "cell_seconds": 4, "added_cell_seconds": 1, "memory_mb": 500}
SETUP_SOURCE = "import os, time\nimport numpy as np\nfrom lipkit import checks"
CORRECT_ANSWER = "def f(x):\n    return 2 * x\ndef g(x):\n    return x\ndef h(x):\n    return x"
TEST_SOURCES = [
    "checks.run('f', {'a': lambda: checks.call(f, 2) == 4, 'b': lambda: checks.call(f, 3) == 6})",
    "assert g(2) == 2",
    "h(2) == 2",
]
# Each value is the answer cell, the cells that are added at the end, and which tests pass.
CASES = {
    "limits": (
        "calls = []\ndef f(x):\n    if not calls:\n        time.sleep(2.2)\n"
        "        calls.append(x)\n    return 2 * x\n"
        "def g(x):\n    np.empty(10**8)\n    return x\ndef h(x):\n    return 0",
        [],
        [False, False, False],
    ),
    "retries": (
        "def f(x):\n    return double(x)\ndef g(x):\n    return 0\ndef h(x):\n    return x",
        ["def double(x):\n    return 2 * x", "def g(x):\n    return x"],
        [True, True, True],
    ),
    "recovery": (
        f"time.sleep(5)\n{CORRECT_ANSWER}",
        ["os._exit(1)", "while True: pass"],
        [True, True, True],
    ),
}


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    course_directory = tmp_path_factory.mktemp("course")
    return make_assignment(course_directory, SETUP_SOURCE, CORRECT_ANSWER, TEST_SOURCES)


@pytest.fixture(scope="module")
def submissions(assignment):
    notebooks = {}
    for name, (answer_source, added_sources, _) in CASES.items():
        notebook = nbformat.reads(make_submission(assignment, answer_source), 4)
        notebook.cells += map(new_code_cell, added_sources)
        notebooks[name] = nbformat.writes(notebook)
    return notebooks


@pytest.fixture(scope="module")
def graded_results(assignment, submissions):
    return autograde(submissions, assignment, **LIMITS)


@pytest.mark.parametrize("name", CASES)
def test_check_predicts_the_grader(assignment, submissions, graded_results, tmp_path, name):
    assignment.student_notebook.metadata.lipkit["limits"] = LIMITS
    released_path, path = tmp_path / "released" / "example.ipynb", tmp_path / "example.ipynb"
    write_atomically(released_path, nbformat.writes(assignment.student_notebook))
    write_atomically(path, submissions[name])
    findings = collect_findings(path, released_path)

    result = graded_results[name]
    graded_passes = [score == POINTS_PER_TEST for score in get_test_scores(result).values()]
    local_passes = [f.status is Status.OK for f in findings if f.status is not Status.NOTE]
    assert local_passes == graded_passes == CASES[name][-1], findings
    assert set(result.notes) <= {finding.text for finding in findings}


def test_default_limits_are_shared():
    assert Limits().get_run_limits() == RunLimits()


def test_time_limit_works_without_interval_timers_as_on_windows(monkeypatch):
    monkeypatch.delattr(signal, "setitimer", raising=False)
    monkeypatch.setattr(time, "sleep", time.sleep)  # so that the timer's replacement is undone
    original_handler = signal.getsignal(signal.SIGTERM)
    timer = CpuTimer(TimeLimitError)
    try:
        timer.start_countdown(0.05)
        with pytest.raises(TimeLimitError), timer.enable_interrupts():
            for _ in range(10**9):
                pass
    finally:
        timer.start_countdown(float("inf"))
        signal.signal(signal.SIGTERM, original_handler)
