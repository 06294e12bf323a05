"""Check modules in solutions/ are usable while grading, although that directory is unreadable."""

import pytest

from lipkit.notebook.metadata import ILLUSTRATION_TAG
from lipkit.notebook.results import PASSED
from lipkit_grader.results import get_results
from lipkit_grader.sandbox import landlock
from tests.support.autograding import (
    POINTS_PER_TEST,
    autograde,
    autograde_answer,
    get_answer_cell,
    get_test_cell,
    get_total_score,
    make_assignment,
    make_code_cell,
)
from tests.support.course import (
    EXTENSION_AUTO_POINTS,
    FLAT_ENDS_ANSWER,
    build_extension_notebook,
    find_cell_index,
    insert_cell_after,
    load_assignment,
)

pytestmark = pytest.mark.skipif(not landlock.get_abi_version(), reason="requires Landlock")

# The assignment in the first test imports each of these in one location only.
MODULES_BY_LOCATION = {
    "given cell": "warmup",
    "answer cell": "seminorms",
    "visible test": "constraints",
    "hidden test": "extension",
    "illustration": "rates",
}
IMPORTING_CELL = """
import importlib
for name in {module_names!r}:
    print(importlib.import_module("lipkit.checks." + name).__name__)
def f(x):
    return 2 * x
"""
READING_CELL = """
import importlib, os
operations = dict(
    read_notebook=lambda: open({directory!r} + "/03_extension.ipynb"),
    read_sample_answers=lambda: open({directory!r} + "/sample_answers.py"),
    import_sample_answers=lambda: importlib.import_module("lipkit.checks.sample_answers"),
    list_directory=lambda: os.listdir({directory!r}),
)
for name, operation in operations.items():
    try:
        operation()
    except (PermissionError, ModuleNotFoundError):
        print("denied", name)
"""
HIDDEN_CHECK = """### BEGIN HIDDEN TESTS
from lipkit.checks import extension
extension.piecewise_linear(piecewise_linear)
### END HIDDEN TESTS"""


def test_check_module_is_preloaded_wherever_the_notebook_imports_it(tmp_path):
    imports = {
        location: f"from lipkit.checks import {name}"
        for location, name in MODULES_BY_LOCATION.items()
    }
    test_source = (
        f"{imports['visible test']}\nassert f(2) == 4\n"
        f"### BEGIN HIDDEN TESTS\n{imports['hidden test']}\n### END HIDDEN TESTS"
    )
    illustration = make_code_cell("plot", imports["illustration"])
    illustration.metadata.tags = [ILLUSTRATION_TAG]
    answer_source = f"{imports['answer cell']}\ndef f(x):\n    return 2 * x"
    assignment = make_assignment(
        tmp_path, imports["given cell"], answer_source, [test_source], [illustration]
    )
    module_names = list(MODULES_BY_LOCATION.values())

    result = autograde_answer(assignment, IMPORTING_CELL.format(module_names=module_names))

    (output,) = get_answer_cell(result).outputs
    assert output.text.split() == [f"lipkit.checks.{name}" for name in module_names]
    assert get_total_score(result) == POINTS_PER_TEST


def test_confined_code_cannot_read_the_files_beside_a_check_module():
    directory = load_assignment().path.parent
    assert (directory / "sample_answers.py").is_file()
    reading_cell = insert_cell_after("setup", READING_CELL.format(directory=str(directory)))

    result = autograde({"student": build_extension_notebook(reading_cell)})["student"]

    (output,) = result.notebook.cells[find_cell_index(result.notebook, "setup") + 1].outputs
    assert output.text.splitlines() == [
        "denied read_notebook",
        "denied read_sample_answers",
        "denied import_sample_answers",
        "denied list_directory",
    ]
    assert get_total_score(result) == EXTENSION_AUTO_POINTS


def test_sentence_from_a_check_module_survives_redaction(tmp_path):
    assignment = make_assignment(tmp_path, "import numpy as np", FLAT_ENDS_ANSWER, [HIDDEN_CHECK])

    test_cell = get_test_cell(autograde_answer(assignment, FLAT_ENDS_ANSWER))

    assert get_results(test_cell, include_hidden=False) == []
    (failure,) = [result for result in get_results(test_cell) if result.outcome != PASSED]
    assert "Your curve is constant beyond the data, as with `np.interp`." in failure.message
