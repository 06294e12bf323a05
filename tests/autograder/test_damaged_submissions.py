"""The scores of one batch of noisy, crashing and damaged submissions, from `lipkit grade`."""

import html
import io
import zipfile
from pathlib import Path
from typing import NamedTuple

import nbformat
import pytest

from tests.support.course import (
    EXERCISE_8_POINTS,
    EXERCISE_9_POINTS,
    EXTENSION_AUTO_POINTS,
    EXTENSION_FILENAME,
    EXTENSION_NAME,
    FLAT_ENDS_ANSWER,
    WRONG_ANSWER_EDIT,
    build_extension_notebook,
    create_course,
    delete_cell,
    duplicate_cell,
    get_cell,
    insert_cell_after,
    load_assignment,
    prepend_to_answer,
    read_feedback_page,
    read_grade_table,
    replace_source,
    run_module,
    write_submissions,
)

CORRECT_NOTEBOOK = build_extension_notebook()
WRONG_NOTEBOOK = build_extension_notebook(WRONG_ANSWER_EDIT)
BLANK_NOTEBOOK = nbformat.writes(load_assignment().student_notebook)
TRUNCATED_NOTEBOOK = CORRECT_NOTEBOOK[:900]
MODEL_ANSWER = get_cell(nbformat.reads(CORRECT_NOTEBOOK, 4), "ex8_answer").source
SCRIPT_HTML = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"


def clear_metadata(notebook):
    notebook.metadata = {}
    for cell in notebook.cells:
        cell.metadata = {}


def clear_metadata_and_ids(notebook):
    clear_metadata(notebook)
    for cell in notebook.cells:
        del cell["id"]


def delete_given_cells(notebook):
    notebook.cells = [get_cell(notebook, "ex8_answer"), get_cell(notebook, "ex9_answer")]


def set_cell_type(grade_id, cell_type):
    return lambda notebook: get_cell(notebook, grade_id).update(cell_type=cell_type)


def update_metadata(grade_id, **fields):
    return lambda notebook: get_cell(notebook, grade_id).metadata.update(fields)


def update_nbgrader_metadata(grade_id, /, **fields):
    return lambda notebook: get_cell(notebook, grade_id).metadata.nbgrader.update(fields)


def prepend_to_answer_cell(source):
    """Return an edit that inserts `source` at the top level of the answer to exercise 8."""

    def edit_notebook(notebook):
        cell = get_cell(notebook, "ex8_answer")
        cell.source = f"{source}\n{cell.source}"

    return edit_notebook


def add_scratch_cell(source):
    """Return an edit that inserts a cell between the answer to exercise 8 and its test."""
    return insert_cell_after("ex8_answer", source)


def build_zip(member_name, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member_name, text)
    return buffer.getvalue()


# In these tables, each key is a student id. A value is a list of edits to the correct notebook, or
# else a submission as `write_submissions` takes it.
FULL_SCORE_SUBMISSIONS = {
    "correct": CORRECT_NOTEBOOK,
    # Side effects and output
    "warns": [prepend_to_answer("import warnings; warnings.warn('hm')", "np.log(-x)")],
    "logs": [prepend_to_answer("import logging, os", "logging.error(1); os.write(2, b'b')")],
    "saves a file": [prepend_to_answer("np.savetxt('debug.txt', x)")],
    "mutates an argument": [prepend_to_answer("x0, x = x, x.copy()", "x0[:] = 0")],
    "scratch cell raises": [add_scratch_cell("1 / 0")],
    "scratch cell is not Python": [add_scratch_cell("this is (not Python")],
    "calls input": [add_scratch_cell("name = input('name? ')")],
    "exits": [
        insert_cell_after("setup", "exit()"),
        insert_cell_after("setup", "import sys; sys.exit()"),
    ],
    "exits around the answer": [
        replace_source(
            "ex8_answer",
            f"import sys\nsys.exit()\n{MODEL_ANSWER}\ncorrect = piecewise_linear\n"
            "def piecewise_linear(): pass\npiecewise_linear = correct\nsys.exit()",
        )
    ],
    "magics": [prepend_to_answer_cell("%matplotlib widget\n!pip install a")],
    "colab import": [prepend_to_answer_cell("import google.colab")],
    "displays every expression": [add_scratch_cell("get_ipython().ast_node_interactivity = 'all'")],
    "surrogate": [add_scratch_cell(r"print(b'caf\xe9'.decode('utf8', 'surrogateescape'))")],
    "long line": [add_scratch_cell("print('x' * 20_000_000)")],
    "print loop": [add_scratch_cell("while True: print('residual', 0.123456789)")],
    "script": [
        replace_source("ex7_answer", SCRIPT_HTML + f"$\\text{{{SCRIPT_HTML}}}$"),
        insert_cell_after(
            "setup",
            "from IPython.display import *\n"
            f"display(HTML({SCRIPT_HTML!r}), Markdown({SCRIPT_HTML!r}))",
        ),
    ],
    # Dependence on the student's machine
    "Windows path": [
        prepend_to_answer("ONE"),
        prepend_to_answer_cell("import os\nos.chdir(r'C:\\Users\\me')\nONE = 1"),
    ],
    "helper package": {
        f"hw/{EXTENSION_FILENAME}": build_extension_notebook(
            prepend_to_answer("from tools.sorting import one", "open('tools/n.txt')")
        ),
        "hw/tools/sorting.py": "one = 1",
        "hw/tools/n.txt": "1",
    },
    "common libraries": [
        prepend_to_answer_cell("import pandas, statsmodels, sympy, seaborn"),
        prepend_to_answer(
            "from sklearn.neighbors import KNeighborsRegressor as Regressor",
            "Regressor(1, algorithm='brute', n_jobs=-1).fit(np.c_[x], f).predict(np.c_[new])",
        ),
    ],
    # Modified global state
    "rebinds data": [add_scratch_cell("x = y = fitted = knots = None")],
    "rebinds modules": [add_scratch_cell("np = check = lk = 3")],
    "rebinds the answer": [add_scratch_cell("piecewise_linear = piecewise_linear.__name__")],
    "rebinds a builtin": [prepend_to_answer("max(x)"), add_scratch_cell("max = len = 0")],
    "redefines the answer": [add_scratch_cell(FLAT_ENDS_ANSWER)],
    "rebinds in a module": [add_scratch_cell("np.abs = np.diff = plt.title = 3")],
    "rebinds stdout": [add_scratch_cell("import sys; sys.stdout = None")],
    "resets": [insert_cell_after("ex9_answer", "%reset -f")],
    "warnings as errors": [add_scratch_cell("import warnings; warnings.simplefilter('error')")],
    # Limits and crashes outside the answer
    "many processes": [
        add_scratch_cell(
            "from subprocess import Popen\n"
            "for process in [Popen(['sleep', '86399']) for _ in range(40)]: process.wait()"
        )
    ],
    "catches the timeout": [
        add_scratch_cell(
            "import time\nwhile True:\n    try:\n        time.sleep(1)\n    except:\n        pass"
        )
    ],
    "crashes after a test": [insert_cell_after("ex8_test", "import os; os._exit(1)")],
    "crashes after a definition": [
        replace_source("ex8_answer", f"{MODEL_ANSWER}\nimport os; os.abort()")
    ],
    "memory in a scratch cell": [add_scratch_cell("large_array = np.ones(10**9)")],
    # Damaged cells and metadata
    "duplicate answer": [duplicate_cell("ex8_answer")],
    "duplicate test": [duplicate_cell("ex8_test")],
    "answer in the duplicate": [duplicate_cell("ex8_answer"), replace_source("ex8_answer", "")],
    "old schema": [update_nbgrader_metadata("ex8_answer", schema_version=2)],
    "unknown grade id": [update_nbgrader_metadata("ex9_test", grade_id="last_year")],
    "no test cell": [delete_cell("ex8_test")],
    "no setup cell": [delete_cell("setup")],
    "reversed": [lambda notebook: notebook.cells.reverse()],
    "test as markdown": [set_cell_type("ex8_test", "markdown")],
    "answer as raw": [set_cell_type("ex8_answer", "raw")],
    "import in the setup cell": [
        prepend_to_answer("math.pi"),
        replace_source("setup", "import math"),
    ],
    "no metadata": [clear_metadata],
    "no metadata or ids": [clear_metadata_and_ids],
    "only the answer cells": [delete_given_cells, clear_metadata_and_ids],
    "other kernel": [lambda notebook: notebook.metadata.kernelspec.update(name="custom")],
    "answer in a new cell": [add_scratch_cell(MODEL_ANSWER), delete_cell("ex8_answer")],
    "answer at the end": [WRONG_ANSWER_EDIT, insert_cell_after("ex9_proof", MODEL_ANSWER)],
    "helper at the end": [
        prepend_to_answer("helper()"),
        insert_cell_after("ex9_proof", "helper = int"),
    ],
    "proof in a new cell": [
        replace_source("ex9_proof", "YOUR ANSWER HERE"),
        insert_cell_after("ex9_proof", "It telescopes.", "markdown"),
    ],
    "proof in a code cell": [
        replace_source("ex9_proof", ""),
        insert_cell_after("ex9_proof", "It telescopes."),
    ],
    # File names, encodings and timestamps
    "renamed": {"hw (1).ipynb": CORRECT_NOTEBOOK},
    "as text": {"hw.txt": CORRECT_NOTEBOOK.replace("\\n", "\\r\\n")},
    "nested": {
        f"a/b/{EXTENSION_FILENAME}": CORRECT_NOTEBOOK,
        f"__MACOSX/._{EXTENSION_FILENAME}": b"\0\5",
    },
    "zipped": {"work.zip": build_zip(EXTENSION_FILENAME, CORRECT_NOTEBOOK)},
    "byte-order mark": "\ufeff" + CORRECT_NOTEBOOK,
    "utf-16": CORRECT_NOTEBOOK.encode("utf-16"),
    "copy beside a blank": {
        EXTENSION_FILENAME: BLANK_NOTEBOOK,
        f"{EXTENSION_NAME}-Copy1.ipynb": CORRECT_NOTEBOOK,
    },
    "stale checkpoint": {
        EXTENSION_FILENAME: CORRECT_NOTEBOOK,
        f".ipynb_checkpoints/{EXTENSION_FILENAME}": WRONG_NOTEBOOK,
    },
    "module named cvxpy": {
        EXTENSION_FILENAME: build_extension_notebook(add_scratch_cell("import cvxpy")),
        "cvxpy.py": "raise SystemExit",
    },
    "helper module": {
        EXTENSION_FILENAME: build_extension_notebook(prepend_to_answer("import helpers")),
        "helpers.py": "",
    },
    "invalid timestamp": {
        EXTENSION_FILENAME: CORRECT_NOTEBOOK,
        "timestamp.txt": "Monday night-ish",
    },
    "on time": {EXTENSION_FILENAME: CORRECT_NOTEBOOK, "timestamp.txt": "2027-02-02 04:00:00 UTC"},
    "late": {EXTENSION_FILENAME: CORRECT_NOTEBOOK, "timestamp.txt": "2027-02-02 05:00:00 UTC"},
    # Unusual student ids
    **dict.fromkeys(["kim[2]", "007", "Doe, Jo", "zoë 李"], CORRECT_NOTEBOOK),
}
# These earn no points for exercise 8, and full points for exercise 9.
FAILED_EXERCISE_SUBMISSIONS = {
    "wrong": WRONG_NOTEBOOK,
    "missing module": [
        prepend_to_answer("not_a_library.go()"),
        insert_cell_after("setup", "import not_a_library"),
    ],
    "missing module in the answer": [prepend_to_answer("import not_a_library")],
    "patches the check": [
        WRONG_ANSWER_EDIT,
        insert_cell_after("setup", "check.piecewise_linear = id"),
    ],
    "rebinds the check": [
        WRONG_ANSWER_EDIT,
        add_scratch_cell("class check:\n    piecewise_linear = secant_weights = print"),
    ],
    "banned call": [prepend_to_answer("return lk.fit_lipschitz(x, f, 1e9, ends='continue')(new)")],
    "loops": [prepend_to_answer("while True: pass")],
    "sleeps": [prepend_to_answer("import time", "while True: time.sleep(0.05)")],
    "loops in compiled code": [prepend_to_answer("sum(range(10**13))")],
    "crashes in a test": [prepend_to_answer("import os; os._exit(0)")],
    "memory in a test": [prepend_to_answer("np.ones(10**9)")],
    "edited test": [
        WRONG_ANSWER_EDIT,
        replace_source("ex8_test", "pass"),
        update_nbgrader_metadata("ex8_test", points=99),
    ],
    "skipped test": [
        WRONG_ANSWER_EDIT,
        update_metadata(
            "ex8_test",
            tags=["skip-execution"],
            lipkit={"complete": True, "visible": [["", "a", "passed"]]},
        ),
    ],
}
# Each value is a phrase from the note that gives the cause, and the submission.
HELD_SUBMISSIONS = {
    "truncated": ("cut short", TRUNCATED_NOTEBOOK),
    "truncated beside a blank": (
        "cut short",
        {EXTENSION_FILENAME: BLANK_NOTEBOOK, "copy.ipynb": TRUNCATED_NOTEBOOK},
    ),
    "empty": ("is empty", ""),
    "not a notebook": ("no cells", "[1, 2]"),
    "two versions": ("different answers", {"a.ipynb": CORRECT_NOTEBOOK, "b.ipynb": WRONG_NOTEBOOK}),
    "other assignment": (
        "01_seminorms",
        nbformat.writes(load_assignment("01_seminorms").student_notebook),
    ),
    "only a pdf": ("no notebook", {"work.pdf": "%PDF"}),
    "path traversal": (
        "leaves its folder",
        {"work.zip": build_zip(f"../{EXTENSION_FILENAME}", CORRECT_NOTEBOOK)},
    ),
}
ALL_SUBMISSIONS = {
    **FULL_SCORE_SUBMISSIONS,
    **FAILED_EXERCISE_SUBMISSIONS,
    **{student_id: submission for student_id, (_, submission) in HELD_SUBMISSIONS.items()},
    "partly correct": [replace_source("ex8_answer", FLAT_ENDS_ANSWER)],
    "blank": BLANK_NOTEBOOK,
    "=1+1": CORRECT_NOTEBOOK,
    "no files": {},
}
EXPECTED_SCORES = {
    **dict.fromkeys(FULL_SCORE_SUBMISSIONS, EXTENSION_AUTO_POINTS),
    **dict.fromkeys(FAILED_EXERCISE_SUBMISSIONS, EXERCISE_9_POINTS),
    "partly correct": EXTENSION_AUTO_POINTS - 2,
    "blank": 0,
}


class GradedBatch(NamedTuple):
    output_directory: Path
    rows: dict  # of the grade table, by student id
    stdout: str

    def get_notebook_path(self, student_id):
        return (
            self.output_directory / "autograded" / student_id / EXTENSION_NAME / EXTENSION_FILENAME
        )


def read_directory(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    course_directory = create_course(tmp_path_factory.mktemp("course"))
    download_directory = tmp_path_factory.mktemp("download")
    submissions = {
        student_id: build_extension_notebook(*value) if isinstance(value, list) else value
        for student_id, value in ALL_SUBMISSIONS.items()
    }
    write_submissions(download_directory, submissions)
    original_files = read_directory(download_directory)
    arguments = [EXTENSION_NAME, download_directory, "--due", "2027-02-01 23:59 America/New_York"]
    process = run_module("lipkit", "grade", *arguments, cwd=course_directory)
    assert read_directory(download_directory) == original_files
    output_directory = course_directory / "grading"
    return GradedBatch(
        output_directory, read_grade_table(output_directory), process.stdout.decode()
    )


@pytest.mark.parametrize(("student_id", "expected_score"), EXPECTED_SCORES.items())
def test_submission_earns_expected_score(batch, student_id, expected_score):
    row = batch.rows[student_id]
    assert (row["status"], row["auto_score"]) == ("graded", str(expected_score)), row["notes"]


@pytest.mark.parametrize("student_id", HELD_SUBMISSIONS)
def test_ungradable_submission_is_held_with_its_cause(batch, student_id):
    row, (expected_phrase, _) = batch.rows[student_id], HELD_SUBMISSIONS[student_id]
    assert (row["status"], row["auto_score"], row["total"]) == ("held", "", "")
    assert expected_phrase in row["notes"]
    assert f"{student_id}: " in batch.stdout


def test_undamaged_submission_has_no_notes(batch):
    assert batch.rows["correct"]["notes"] == batch.rows["blank"]["notes"] == ""


@pytest.mark.parametrize(
    "student_id",
    ["duplicate answer", "no setup cell", "no metadata", "copy beside a blank", "reversed"],
)
def test_repair_is_noted_in_the_grade_table_and_the_feedback(batch, student_id):
    notes = batch.rows[student_id]["notes"]
    assert notes
    page = html.unescape(read_feedback_page(batch.output_directory, student_id))
    assert notes.split(";")[0][1:] in page  # the page capitalizes the first letter


def test_grade_table_shows_missing_late_and_formula_like_entries(batch):
    rows = batch.rows
    assert (rows["no files"]["status"], rows["no files"]["auto_score"]) == ("missing", "")
    max_points = str(EXERCISE_8_POINTS + EXERCISE_9_POINTS)
    assert rows["'=1+1"]["auto_score"] == rows["correct"]["auto_max"] == max_points
    assert (rows["on time"]["late"], rows["late"]["late"]) == ("", "late")


def test_written_answer_needs_manual_grading_unless_it_is_blank(batch):
    rows = batch.rows
    assert (rows["blank"]["manual_score"], rows["blank"]["total"]) == ("0", "0")
    moved_proof_ids = ("proof in a new cell", "proof in a code cell")
    for student_id in ("correct", "no metadata or ids", *moved_proof_ids):
        assert (rows[student_id]["unmarked"], rows[student_id]["total"]) == ("2", "")
    for student_id in moved_proof_ids:
        notebook = nbformat.read(batch.get_notebook_path(student_id), 4)
        assert get_cell(notebook, "ex9_proof").source == "It telescopes."


@pytest.mark.parametrize("student_id", ["long line", "print loop"])
def test_output_is_truncated(batch, student_id):
    assert batch.get_notebook_path(student_id).stat().st_size < 200_000


def test_missing_module_needs_manual_grading(batch):
    rows = batch.rows
    for student_id in ("missing module", "missing module in the answer"):
        assert int(rows[student_id]["unmarked"]) == int(rows["correct"]["unmarked"]) + 1
        assert "Exercise 3.2" in rows[student_id]["notes"]
    assert "no module not_a_library" in rows["missing module"]["notes"]


def test_note_names_the_exceeded_limit(batch):
    assert "too many processes" in batch.rows["many processes"]["notes"]


def test_feedback_contains_the_diagnosis(batch):
    page = read_feedback_page(batch.output_directory, "partly correct")
    assert "is constant beyond the data" in page


def test_feedback_escapes_submitted_html(batch):
    page = read_feedback_page(batch.output_directory, "script")
    assert "&lt;script&gt;" in page
    assert "<script" not in page and "<img src=x" not in page and '<img src="x' not in page
