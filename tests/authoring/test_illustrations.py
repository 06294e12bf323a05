"""Tests that an illustration's output is released only if the students' copy reproduces it."""

import copy

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from lipkit_grader.authoring.assignment import Assignment
from lipkit_grader.authoring.execution import (
    execute_solution,
    verify_illustrations,
)
from lipkit_grader.authoring.preprocessors import (
    AssignGradeIds,
    apply_preprocessors,
    generate_student_notebook,
)
from tests.support.course import create_course, get_cell, mark_as_built, replace_source, run_module
from tests.support.small_course import (
    ASSIGNMENT_NAME,
    NOTEBOOK_FILENAME,
    create_illustration,
    create_nbgrader_cell,
    make_replacement,
    wrap_in_markers,
    write_solution,
)

# Each case is (setup code, model answer, an intermediate illustration, the illustration tested).
DEPENDENT_CASES = [
    ("d = {}", "d['k'] = 1", "", "d"),
    ("d = []", "d.append(1)", "", "d"),
    ("d = np.zeros(2)", "v = np.copyto(d, 1)", "", "d"),
    ("d = np.zeros(2)\nview = d.ravel()", "d[0] = 1", "", "view"),
    ("d = np.zeros(2)\nview = d.ravel()", "view[0] = 1", "", "d"),
    ("d = []\nbox = []\nbox.append(d)", "d.append(1)", "", "box"),
    ("import matplotlib.pyplot as plt\nfig, ax = plt.subplots()", "ax.plot([0, 1])", "", "fig"),
    ("d = []\ndef add(v):\n    d.append(v)", "add(1)", "", "d"),
    ("def save(v):\n    global saved\n    saved = v", "save(1)", "", "saved"),
    ("def show():\n    print(v)", "v = 1", "", "show()"),
    ("class Box:\n    items = []", "Box.items.append(1)", "", "Box.items"),
    ("import json as settings", "settings.v = 1", "", "settings.v"),
    ("", "open('out.txt', 'w').write('1')", "", "open('out.txt').read()"),
    ("", "v = 1", "v += 1", "v"),
    ("", "v = 1", "if False:\n    v = 0", "v"),
    ("", "v = 1", "", "%time print(v)"),
    ("", "v = 1", "", "globals()['v']"),
    ("", "%time v = 1", "", "v"),
    ("d = {}", "v = 1", "d['k'] = v", "d"),
    ("d = {}", "def fill(e):\n    e['k'] = 1", "fill(d)", "d"),
    ("SIZES = []", "alias = SIZES\nalias += [1]", "", "SIZES"),
    ("ROWS = [[]]", "for k, row in enumerate(ROWS):\n    row.append(1)", "", "ROWS"),
    ("SIZES = np.zeros(2)", "v = np.add(SIZES, 1, out=SIZES)", "", "SIZES"),
    ("np.random.seed(0)", "v = np.random.random()", "", "np.random.random()"),
    ("", "open('o' + '.csv', 'w').write('1')", "", "open('o.' + 'csv').read()"),
]
INDEPENDENT_CASES = [
    ("n = 3", "v = np.ones(n)\nnp.save('v', v)", "", "np.zeros(n)"),
    ("def double(x):\n    return 2 * x", "v = double(1)", "", "print(double(2))"),
    ("d = {}", "d['k'] = 1", "d = {}", "d"),
    ("SIZES = [1]", "v = list(SIZES)\nv[0] = 2", "", "SIZES"),
    ("d = [1]", "def f(x):\n    return x[0]", "print(f(d))", "d"),
    ("d = [1]", "v = sum(d)", "", "d"),
]
SECRET = "the model answer"


def build_notebook(nb, path):
    execute_solution(nb, path)
    verify_illustrations(nb, path)
    return nb


def get_released_outputs(nb, grade_id):
    return get_cell(generate_student_notebook(nb, ASSIGNMENT_NAME), grade_id).outputs


@pytest.fixture(scope="module")
def is_released(tmp_path_factory):
    """Map each case to whether its output is released. The cases share one notebook, for speed."""
    cases = DEPENDENT_CASES + INDEPENDENT_CASES
    nb = new_notebook()
    for index, (setup, answer, intermediate, tested) in enumerate(cases):
        nb.cells += [
            new_code_cell(f"%reset -f\nimport numpy as np\n{setup}"),
            create_nbgrader_cell("code", f"answer{index}", wrap_in_markers(answer), solution=True),
            create_illustration(f"intermediate{index}", intermediate),
            create_illustration(f"tested{index}", tested),
        ]
    nb = apply_preprocessors([AssignGradeIds], nb, ASSIGNMENT_NAME)
    build_notebook(nb, tmp_path_factory.mktemp("cases") / NOTEBOOK_FILENAME)
    assert all(cell.outputs for cell in nb.cells[3::4])
    student_cells = generate_student_notebook(nb, ASSIGNMENT_NAME).cells[3::4]
    return {case: bool(cell.outputs) for case, cell in zip(cases, student_cells, strict=True)}


@pytest.fixture(scope="module")
def built_notebook(tmp_path_factory):
    """The small assignment after a build, with the illustrations `look` and `dependent`."""

    def add_dependent_illustration(nb):
        nb.cells.append(create_illustration("dependent", f"print({SECRET!r}, mean(heights))"))

    path = write_solution(tmp_path_factory.mktemp("built"), add_dependent_illustration)
    return build_notebook(Assignment(path).solution_notebook, path)


@pytest.fixture
def nb(built_notebook):
    return nbformat.reads(nbformat.writes(built_notebook), 4)


@pytest.mark.parametrize("case", DEPENDENT_CASES)
def test_output_that_depends_on_an_answer_is_cleared(is_released, case):
    assert not is_released[case]


@pytest.mark.parametrize("case", INDEPENDENT_CASES)
def test_independent_output_is_released(is_released, case):
    assert is_released[case]


def test_released_notebook_has_the_verified_output_and_no_digest(nb):
    assert get_released_outputs(nb, "look") == get_cell(nb, "look").outputs != []
    assert get_released_outputs(nb, "dependent") == []
    assert "output_digest" not in nbformat.writes(generate_student_notebook(nb, ASSIGNMENT_NAME))


@pytest.mark.parametrize(
    "edit",
    [
        make_replacement("sum(y) / len(y)", "np.mean(y)"),
        make_replacement("mean([4]) == 4", "mean([5]) == 5"),
        make_replacement("an hour", "a day"),
    ],
    ids=["model answer", "hidden test", "Markdown"],
)
def test_edit_outside_the_students_code_does_not_invalidate_an_output(nb, edit):
    edit(nb)
    assert get_released_outputs(nb, "look")


def append_secret_output(nb):
    get_cell(nb, "look").outputs.append(new_output("stream", text=SECRET))


def copy_dependent_output(nb):
    get_cell(nb, "look").outputs = get_cell(nb, "dependent").outputs


def convert_setup_to_answer(nb):
    setup = get_cell(nb, "setup")
    setup.source = wrap_in_markers(setup.source)
    setup.metadata.nbgrader.update(solution=True, locked=False)


@pytest.mark.parametrize(
    "edit",
    [
        append_secret_output,
        copy_dependent_output,
        convert_setup_to_answer,
        replace_source("look", "plt.hist(heights - 1);"),
        lambda nb: get_cell(nb, "look").metadata.pop("lipkit"),
        lambda nb: get_cell(nb, "look").metadata.pop("tags"),
        lambda nb: get_cell(nb, "look").metadata.lipkit.update(output_digest=True),
    ],
)
def test_stale_or_edited_output_is_cleared(nb, edit):
    edit(nb)
    assert get_released_outputs(nb, "look") == []


def test_digest_of_one_cell_does_not_release_another(nb):
    get_cell(nb, "dependent").metadata.lipkit = copy.copy(get_cell(nb, "look").metadata.lipkit)
    assert get_released_outputs(nb, "dependent") == []


@pytest.mark.parametrize("is_edited", [False, True])
def test_nbgrader_releases_only_verified_outputs(nb, tmp_path, is_edited):
    path = write_solution(tmp_path)
    create_course(tmp_path, (), "c.Limits.cell_seconds = 120\n")
    if is_edited:
        append_secret_output(nb)
    nbformat.write(nb, path)
    if not is_edited:
        mark_as_built(path)
    run_module("nbgrader", "generate_assignment", ASSIGNMENT_NAME, "--no-db", cwd=tmp_path)
    released = nbformat.read(tmp_path / "course" / ASSIGNMENT_NAME / NOTEBOOK_FILENAME, 4)
    ids_with_output = [cell.id for cell in released.cells if cell.get("outputs")]
    assert ids_with_output == ["look"]
    assert released.metadata.lipkit.limits == {"cell_seconds": 120}
    assert SECRET not in str(get_cell(released, "look").outputs)


def test_kernel_crash_in_the_students_copy_releases_no_later_output(nb, tmp_path):
    crash = "import os\ntry:\n    mean([1])\nexcept NotImplementedError:\n    os._exit(1)"
    nb.cells += [new_code_cell(crash, id="crash"), create_illustration("after", "print(1)")]
    nb = apply_preprocessors([AssignGradeIds], nb, ASSIGNMENT_NAME)
    build_notebook(nb, write_solution(tmp_path))
    assert get_released_outputs(nb, "look") and not get_released_outputs(nb, "after")
