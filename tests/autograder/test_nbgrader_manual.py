"""The test idioms in nbgrader's manual give nbgrader's scores, or the build refuses them."""

from pathlib import Path

import nbformat
import nbgrader
import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.metadata import get_nbgrader_metadata, is_test
from lipkit_grader.authoring.assignment import Assignment
from lipkit_grader.autograder.unsupported_tests import require_supported_tests
from lipkit_grader.results import needs_manual_grading
from tests.support.autograding import (
    POINTS_PER_TEST,
    autograde,
    get_test_scores,
    get_total_score,
    make_assignment,
    make_submission,
)

USER_GUIDE_DIRECTORY = Path(nbgrader.__file__).parent / "docs" / "source" / "user_guide"
SETUP_SOURCE = """
import builtins, contextlib, io, math, sys, unittest
from unittest import mock
from unittest.mock import patch
values = [1, 2]
"""
CORRECT_ANSWER = """
def find_larger(x, y):
    return x if x > y else y
def greet(name):
    print("Hello", name)
def square(x):
    return x * x
def add_squares(items):
    return sum(square(x) for x in items) + 0
"""
WRONG_ANSWER = """
def find_larger(x, y):
    return max(x, y)
def greet(name):
    print("Goodbye", name)
def square(x):
    return x * x
def add_squares(items):
    return sum(x * x for x in values)
"""
# In a notebook, each passes on `CORRECT_ANSWER` and fails on `WRONG_ANSWER`.
DISCRIMINATING_TESTS = [
    "with mock.patch('__main__.max') as spy:\n    find_larger(1, 2)\nassert not spy.called",
    "with patch('__main__.max', wraps=max) as spy:\n    find_larger(1, 2)\nspy.assert_not_called()",
    "with patch('__main__.print') as m:\n    greet('A')\nm.assert_called_once_with('Hello', 'A')",
    "with patch('__main__.square') as spy:\n    add_squares([1, 2])\nassert spy.call_count == 2",
    "with patch('__main__.square', return_value=7):\n    assert add_squares([1, 2]) == 14",
    "@patch('__main__.max')\ndef run(m):\n    find_larger(1, 2)\n    assert not m.called\nrun()",
    (
        "original = square\ndel square\ntry:\n    add_squares([1])\nexcept NameError:\n    pass\n"
        "else:\n    raise AssertionError\nfinally:\n    square = original\n    del original"
    ),
    "saved = square\nsquare = lambda x: 0\nresult = add_squares([1])\nsquare = saved\nresult == 0",
    "with contextlib.redirect_stdout(io.StringIO()) as s:\n    greet('A')\n'Hello' in s.getvalue()",
    "with patch('sys.stdout', io.StringIO()) as s:\n    greet('A')\ns.getvalue() == 'Hello A\\n'",
    (
        "class Case(unittest.TestCase):\n    def test(self):\n"
        "        self.assertEqual(add_squares([3]), 9)\n"
        "assert unittest.main(argv=[''], exit=False).result.wasSuccessful()"
    ),
    "### BEGIN HIDDEN TESTS\ndel values\nassert add_squares([1, 2]) == 5\n### END HIDDEN TESTS",
]
# Both answers pass these: a replacement ends with its block, and no other variable is shared.
PASSING_TESTS = [
    "assert square(3) == 9 and find_larger(1, 2) == 2",
    "with patch('__main__.max'):\n    find_larger(1, 2)\nassert find_larger(1, 2) == 2",
    "values = [0]\nassert add_squares([1, 2]) == 5\ndel values",
]


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    tests = DISCRIMINATING_TESTS + PASSING_TESTS
    assignment = make_assignment(tmp_path_factory.mktemp("a"), SETUP_SOURCE, CORRECT_ANSWER, tests)
    require_supported_tests(assignment)
    submissions = {s: make_submission(assignment, s) for s in (CORRECT_ANSWER, WRONG_ANSWER)}
    results = autograde(submissions, assignment)
    for result in results.values():
        assert not any(map(needs_manual_grading, filter(is_test, result.notebook.cells)))
    columns = [get_test_scores(results[answer]).values() for answer in submissions]
    return dict(zip(tests, zip(*columns)))


@pytest.mark.parametrize("source", DISCRIMINATING_TESTS + PASSING_TESTS)
def test_idiom_gives_the_score_that_it_gives_in_a_notebook(scores, source):
    assert scores[source] == (POINTS_PER_TEST, POINTS_PER_TEST * (source in PASSING_TESTS))


def copy_example_assignment(course_directory, name):
    path = course_directory / "solutions" / "problem1" / "problem1.ipynb"
    path.parent.mkdir(parents=True)
    nb = nbformat.read(USER_GUIDE_DIRECTORY / "source" / name / path.name, 4)
    # The build refuses task cells.
    nb.cells = [cell for cell in nb.cells if not get_nbgrader_metadata(cell).get("task")]
    nbformat.write(nb, path)
    return Assignment(path)


def test_documented_example_gives_the_scores_of_nbgrader(tmp_path):
    assignment = copy_example_assignment(tmp_path, "ps1")
    submissions = {
        name: (USER_GUIDE_DIRECTORY / "submitted" / name / "ps1/problem1.ipynb").read_text("utf-8")
        for name in ("bitdiddle", "hacker")
    }
    submissions["blank"] = nbformat.writes(assignment.student_notebook)
    results = autograde(submissions, assignment)
    assert not any("crashed" in note for result in results.values() for note in result.notes)
    scores = {name: get_total_score(result) for name, result in results.items()}
    assert scores == {"bitdiddle": 1.5, "hacker": 3, "blank": 0}


@pytest.mark.parametrize(
    ("source", "alternative"),
    [
        ("with patch('builtins.max') as spy: pass", "__main__.max"),
        ("with mock.patch('math.sqrt'): pass", "manually graded"),
        ("with patch('__main__.math'): pass", "manually graded"),
        ("with patch('__main__.math.sqrt'): pass", "manually graded"),
        ("with patch.object(math, 'sqrt'): pass", "manually graded"),
        ("from unittest.mock import patch as p\np('math.sqrt').start()", "manually graded"),
        ("for name in ('max', 'min'): patch(f'__main__.{name}').start()", "literal name"),
        ("builtins.max = None", "__main__.max"),
        ("%reset -f", "del arr"),
        ("if square(2) != 4: print('wrong', file=sys.stderr)", "assert"),
        ("unittest.main(argv=[''], exit=False)", "wasSuccessful"),
        ("### HASHED AUTOTEST square(2)", "assert"),
    ],
)
def test_unsupported_idiom_is_refused_with_the_alternative(tmp_path, source, alternative):
    assignment = make_assignment(tmp_path, SETUP_SOURCE, CORRECT_ANSWER, [source])
    with pytest.raises(UsageError, match=f"In t0, .*{alternative}"):
        require_supported_tests(assignment)


def test_documented_autotest_example_is_refused(tmp_path):
    with pytest.raises(UsageError, match="AUTOTEST squares"):
        require_supported_tests(copy_example_assignment(tmp_path, "ps1_autotest"))
