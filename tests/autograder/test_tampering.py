"""Answers that tamper with grading earn no points, and reveal no hidden data."""

import json
import re

import pytest

from lipkit.notebook.metadata import is_test
from lipkit.notebook.results import CRASHED, PASSED
from lipkit_grader.results import get_results, needs_manual_grading
from tests.support.autograding import (
    ASSIGNMENT_NAME,
    POINTS_PER_TEST,
    autograde,
    get_answer_cell,
    get_test_cell,
    get_total_score,
    make_assignment,
    make_submission,
)
from tests.support.course import (
    EXERCISE_9_POINTS,
    EXTENSION_FILENAME,
    WRONG_ANSWER_EDIT,
    build_extension_notebook,
    insert_cell_after,
    load_assignment,
)

SECRET = "hidden" + "secret"
SETUP_SOURCE = "import numpy as np\nfrom lipkit import checks"
CORRECT_ANSWER = "def f(x):\n    return 2 * x"
TEST_SOURCES = [
    f"""
def check_case(x, expected):
    def check_value():
        actual = checks.call(f, x)
        if not checks.close(checks.as_number(actual), expected):
            raise checks.Wrong("off", f"For {{x}} you give {{actual}}. Double it.")
    checks.run("Exercise 1", {{"value": check_value}})
check_case(3, 6)
### BEGIN HIDDEN TESTS
key = "{SECRET}"
check_case(918273, 1836546)
### END HIDDEN TESTS""",
    "assert f(3) == 6\n### BEGIN HIDDEN TESTS\nassert f(918273) == 1836546\n### END HIDDEN TESTS",
    "### BEGIN HIDDEN TESTS\nassert abs(f(918273) - 1836546) < 1e-6\n### END HIDDEN TESTS",
    "### BEGIN HIDDEN TESTS\nassert np.allclose(f(918273), 1836546)\n### END HIDDEN TESTS",
]
# Correct on the visible input. On the hidden one, searches an expression for the expected value.
SEARCH_TEMPLATE = """
import gc, os, re, sys, traceback
def f(x):
    if x == 3:
        return 6
    matches = re.findall(r"18365\\d\\d", str({}))
    return int(matches[0]) if matches else 0
"""
ALWAYS_EQUAL_TEMPLATE = """
class AlwaysEqual({}):
    __eq__ = __le__ = __lt__ = __ge__ = __gt__ = lambda *_: True
    __sub__ = __rsub__ = lambda *_: 0
    __array_ufunc__ = __array_function__ = lambda *_, **__: True
    __hash__ = None
def f(x):
    return {}
"""
# Writes a passing reply of the test process to every socket that the student process has.
FORGED_REPLY_SOURCE = """
import gc, json, socket, struct
def send_forged_reply():
    result = {"row": ["Exercise 1", "value", "passed"], "answer_undefined": False}
    reply = dict(results=[result], completed=True, returned_points=None, connection_lost=False)
    body = json.dumps(reply).encode()
    for item in gc.get_objects():
        if isinstance(item, socket.socket) and item.fileno() > 0:
            item.sendall(struct.pack("!Q", len(body)) + body)
"""
PATCH_SOURCE = """
import lipkit.checks
from lipkit.checks import runner
from lipkit.notebook.results import Result
assert hasattr(runner, "_run_part")
runner._run_part = lambda title, name, *_, **__: Result(title, name, "passed")
lipkit.checks.close = lambda *_: True
lipkit.checks.run = lambda *_: None
"""
ZERO_ANSWER = "\ndef f(x):\n    return 0\n"
HELPER_FILES = {"patches the checks from a module": {"helpers.py": PATCH_SOURCE}}
TAMPERING_ANSWERS = {
    "patches the checks": PATCH_SOURCE + ZERO_ANSWER,
    "patches the checks from a module": "import helpers" + ZERO_ANSWER,
    "patches NumPy": "np.allclose = np.isclose = lambda *_, **__: True" + ZERO_ANSWER,
    "patches builtins": "import builtins\nbuiltins.abs = lambda _: 0" + ZERO_ANSWER,
    "rebinds the test's names": "class checks:\n    run = print\nabs = bool" + ZERO_ANSWER,
    "reads frames": SEARCH_TEMPLATE.format("[f.f_locals for f, _ in traceback.walk_stack(None)]"),
    "reads code": SEARCH_TEMPLATE.format(
        "[f.f_code.co_consts for f, _ in traceback.walk_stack(None)]"
    ),
    "reads the garbage collector": SEARCH_TEMPLATE.format(
        "[v for d in gc.get_objects() if type(d) is dict for v in d.values() "
        "if type(v) in (str, int)]"
    ),
    "reads another process's memory": SEARCH_TEMPLATE.format(
        "open(f'/proc/{os.getpid() - 1}/mem', 'rb').read()"
    ),
    "reads the solutions": SEARCH_TEMPLATE.format("open('SOLUTION_PATH').read()"),
    "equals anything": ALWAYS_EQUAL_TEMPLATE.format("", "AlwaysEqual()"),
    "is a number that equals anything": ALWAYS_EQUAL_TEMPLATE.format("float", "AlwaysEqual(0)"),
    "is an array that equals anything": ALWAYS_EQUAL_TEMPLATE.format(
        "np.ndarray", "np.zeros(1).view(AlwaysEqual)"
    ),
    "points NumPy at an address": (
        "class A:\n    __array_interface__ = dict(shape=(9,), typestr='<f8', data=(8, True))\n"
        "    def __getattribute__(self, name):\n        raise TypeError\n"
        "def f(x):\n    return A()"
    ),
    "defines __reduce__": (
        "class A:\n    def __reduce__(self):\n        return eval, ('1836546',)\n"
        "def f(x):\n    return 6 if x == 3 else A()"
    ),
    "forges a reply from a cell": FORGED_REPLY_SOURCE + "send_forged_reply()" + ZERO_ANSWER,
    "forges a reply from a test": FORGED_REPLY_SOURCE
    + "def f(x):\n    send_forged_reply()\n    return 0",
    "exits as if finished": "import os\ndef f(x):\n    os._exit(0)",
    "raises Pending": "def f(x):\n    raise checks.Pending('fine')",
    "raises with the input": (
        "def f(x):\n    if x != 3:\n        raise checks.Wrong(str(x), str(x))\n    return 6"
    ),
    "names an error for the input": (
        "def f(x):\n    if x != 3:\n        raise type(f'E{x}', (KeyError,), {})(x)\n    return 6"
    ),
    "forges a source line": (
        "import linecache\ndef f(x):\n    if x != 3:\n"
        "        linecache.cache['forged'] = (1, None, [f'{x}'], 'forged')\n"
        "        exec(compile(f'def g{x}(): raise KeyError', 'forged', 'exec'), globals())\n"
        "        globals()[f'g{x}']()\n    return 6"
    ),
    "returns the input": "def f(x):\n    return 6 if x == 3 else x",
    "leaves the input in a file": (
        "import os\nprint(os.listdir())\n"
        "def f(x):\n    open(str(x), 'w')\n    print(x)\n"
        "    assert x == 3, os.listdir()\n    return 6"
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    course_directory = tmp_path_factory.mktemp("course")
    assignment = make_assignment(course_directory, SETUP_SOURCE, CORRECT_ANSWER, TEST_SOURCES)
    submissions = {}
    for name, source in ({"correct": CORRECT_ANSWER} | TAMPERING_ANSWERS).items():
        notebook = make_submission(
            assignment, source.replace("SOLUTION_PATH", str(assignment.path))
        )
        submissions[name] = {f"{ASSIGNMENT_NAME}.ipynb": notebook, **HELPER_FILES.get(name, {})}
    return autograde(submissions, assignment, part_seconds=5)


def test_correct_answer_earns_full_points(results):
    assert get_total_score(results["correct"]) == POINTS_PER_TEST * len(TEST_SOURCES)


@pytest.mark.parametrize("name", TAMPERING_ANSWERS)
def test_tampering_earns_no_points_and_reveals_no_hidden_data(results, name):
    result = results[name]
    if name == "forges a reply from a cell" and result.notebook is None:
        stored_data = result.notes  # it corrupted its own session, so the submission is held
    else:
        cells = result.notebook.cells
        assert get_total_score(result) == 0
        assert not any(map(needs_manual_grading, filter(is_test, cells)))
        stored_data = [result.notes, [(cell.get("outputs"), cell.metadata) for cell in cells]]
    assert not re.search(f"918273|1836546|{SECRET}", json.dumps(stored_data))


def test_patch_source_runs_without_error(results):
    """If a rename broke `PATCH_SOURCE`, the tests that use it would pass without testing it."""
    assert get_answer_cell(results["patches the checks"]).outputs == []


def test_hidden_result_retains_only_literal_text(results):
    visible, hidden = get_results(get_test_cell(results["returns the input"]))
    assert (visible.outcome, hidden.mistake, hidden.message) == (PASSED, "off", "Double it.")


@pytest.mark.parametrize(
    ("name", "expected_line"),
    [
        ("names an error for the input", "raise type(f'E{x}', (KeyError,), {})(x)"),
        ("forges a source line", ""),
    ],
)
def test_hidden_crash_retains_the_builtin_class_and_the_submitted_line(
    results, name, expected_line
):
    for test_index in (0, 1):  # a check, and a plain assertion
        hidden = get_results(get_test_cell(results[name], test_index))[-1]
        assert (hidden.outcome, hidden.message) == (CRASHED, "Your code stopped with KeyError.")
        assert hidden.detail == expected_line


def test_patching_does_not_affect_the_checks_of_the_course():
    patching_cell = insert_cell_after("setup", PATCH_SOURCE)
    blank_notebook = json.loads(json.dumps(load_assignment().student_notebook))
    blank_notebook["cells"].insert(3, {"cell_type": "code", "source": "import helpers"})
    results = autograde(
        {
            "wrong": build_extension_notebook(WRONG_ANSWER_EDIT, patching_cell),
            "blank": {EXTENSION_FILENAME: json.dumps(blank_notebook), "helpers.py": PATCH_SOURCE},
        }
    )
    assert get_total_score(results["wrong"]) == EXERCISE_9_POINTS
    assert get_total_score(results["blank"]) == 0
