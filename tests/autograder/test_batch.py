"""A failure in one submission holds that submission, and no other."""

import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.loader import load_submission
from lipkit_grader.autograder.batch import autograde_submissions
from lipkit_grader.sandbox.limits import Limits
from tests.support.autograding import (
    POINTS_PER_TEST,
    get_total_score,
    make_assignment,
    make_submission,
)

CORRECT_ANSWER = "def f(x):\n    return 2 * x"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    course_directory = tmp_path_factory.mktemp("course")
    assignment = make_assignment(course_directory, "pass", CORRECT_ANSWER, ["assert f(2) == 4"])
    files = {"example.ipynb": make_submission(assignment, CORRECT_ANSWER).encode()}

    def make_loader(errors, appended_code=""):
        def load_or_raise():
            if errors:
                raise errors.pop()
            merged = load_submission(files, assignment.student_notebook)
            merged.nb.cells[1].source += appended_code
            return merged, files

        return load_or_raise

    loaders = {
        "too large": make_loader([MemoryError()] * 9),
        "beside a large one": make_loader([MemoryError()]),
        "too much code": make_loader([], "\n#" + "x" * 2**25),
        "usage error": make_loader([UsageError("unreadable")]),
        "recursion": make_loader([RecursionError()]),
        "correct": make_loader([]),
    }
    return dict(autograde_submissions(assignment, loaders, Limits(), []))


@pytest.mark.parametrize(
    ("key", "expected_cause"),
    [
        ("too large", "not enough memory"),
        ("too much code", "MB of code"),
        ("usage error", "unreadable"),
        ("recursion", "RecursionError"),
    ],
)
def test_failing_submission_is_held_with_its_cause(results, key, expected_cause):
    assert results[key].notebook is None
    assert expected_cause in results[key].notes[0]


@pytest.mark.parametrize("key", ["beside a large one", "correct"])
def test_other_submissions_are_graded(results, key):
    assert (get_total_score(results[key]), results[key].notes) == (POINTS_PER_TEST, [])
