"""Tests that `lipkit check` reports what the grader would find."""

import re
from pathlib import Path

import nbformat
import pytest

from lipkit.cli import check, local_runner
from lipkit.cli.notebook_lookup import find_notebook
from lipkit.notebook import filesystem
from lipkit_grader.authoring.assignment import fill_model_answers
from tests.support.course import (
    FLAT_ENDS_ANSWER,
    REPOSITORY_ROOT,
    delete_cell,
    get_cell,
    insert_cell_after,
    load_assignment,
    replace_source,
)
from tests.support.small_course import (
    ASSIGNMENT_NAME,
    NOTEBOOK_FILENAME,
    create_submission,
    make_replacement,
)

ASSIGNMENT_DIRECTORY = Path("work", ASSIGNMENT_NAME)
NOTEBOOK_PATH = ASSIGNMENT_DIRECTORY / NOTEBOOK_FILENAME


@pytest.fixture
def run_check(install_course, run_lipkit):
    """Return a function that checks the edited answers, and asserts that no file changes."""
    install_course()
    run_lipkit("start", "--no-lab")

    def read_files():
        return {
            path: path.read_bytes() for path in ASSIGNMENT_DIRECTORY.rglob("*") if path.is_file()
        }

    def check_submission(*edits, expected_status=0):
        NOTEBOOK_PATH.write_bytes(create_submission(*edits))
        original_files = read_files()
        output = run_lipkit("check", NOTEBOOK_PATH, expected_status=expected_status)
        assert read_files() == original_files
        return output

    return check_submission


def test_problems_that_lose_no_points_are_notes(run_check, tmp_path):
    filesystem.write_atomically(ASSIGNMENT_DIRECTORY / "tools" / "sums.py", "total = sum")
    for library in ("numpy", "random"):
        filesystem.write_atomically(ASSIGNMENT_DIRECTORY / f"{library}.py", "raise SystemExit")
    filesystem.write_atomically(ASSIGNMENT_DIRECTORY / "data" / "heights.txt", "edited")
    answer = (
        f"!touch {tmp_path / 'ran'}\nimport google.colab\nopen('scratch', 'w').close()\n"
        "from tools.sums import total\ndef mean(y):\n    return total(y) / len(y)"
    )
    guide = (REPOSITORY_ROOT / "docs" / "students.md").read_text("utf-8")
    add_colab_setup = insert_cell_after(
        "title", re.search("```text\n(%pip.*?)```", guide, re.S).group(1)
    )
    output = run_check(replace_source("mean", answer), delete_cell("setup"), add_colab_setup)
    assert "All visible checks pass" in output and "ok    Exercise 1.1. The mean (mean)" in output
    assert "found Exercise 1.2. Residuals [homework 9] (a): a person will mark it" in output
    assert "note  a line in Exercise 1.1 failed" in output and "google" in output
    assert "tools/sums.py: hand that in" in output and "restored" in output
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("plot", "proof", "expected_message"),
    [
        ("heights * 2", "YOUR ANSWER HERE.", "no written answer"),
        ("figure, ax = plt.subplots()", "See ![](<my proof.jpg>)", "does not hold my proof.jpg"),
    ],
)
def test_missing_manual_answers_are_failures(run_check, plot, proof, expected_message):
    wrong_answer = replace_source("mean", "def mean(y):\n    return 0")
    output = run_check(
        replace_source("plot", plot),
        replace_source("proof", proof),
        wrong_answer,
        expected_status=1,
    )
    assert expected_message in output and "draws no figure" in output and "AssertionError" in output
    assert "3 things to put right" in output


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('![p](attachment:a%20b.png "page 1") $f[i](x)$ [paper](https://example.org/a.pdf)', []),
        ('<img src="data:image/png;base64,AAAA">', []),
        ("![](attachment:lost.png) [proof](Proof.PDF)", ["lost.png", "Proof.PDF"]),
        (
            "<img width=9 src='p.jpeg'> ![](https://example.org/p.png)",
            ["p.jpeg", "https://example.org/p.png"],
        ),
    ],
)
def test_links_to_external_files_are_found(source, expected):
    answer = nbformat.v4.new_markdown_cell(source, attachments={"a b.png": {"image/png": "AAAA"}})
    assert check._find_external_files(answer) == expected


def test_exit_reset_and_input_are_notes(run_check):
    sources = ["exit()", "quit(0)", "exit", "%reset -f", "input('name? ')", "raise SystemExit"]
    answer = "import sys\nsys.exit()\ndef mean(y):\n    return np.mean(y)"
    output = run_check(
        *(insert_cell_after("setup", source) for source in sources), replace_source("mean", answer)
    )
    assert "All visible checks pass" in output
    assert output.count("`exit()` is skipped") == 3 and "`%reset` is skipped" in output
    assert "note  a line in Exercise 1.1 failed" in output and "input" in output


def test_kernel_crash_is_reported(run_check):
    answer = "import os\ndef mean(y):\n    os._exit(1)"
    output = run_check(replace_source("mean", answer), expected_status=1)
    assert "crashed Python" in output and "did not run" in output


def test_pending_outcome_is_not_reported_as_a_pass(run_check, install_course):
    test = (
        "from lipkit import checks\ndef check_form():\n    raise checks.Pending\n"
        "checks.run('Exercise 1.1', {'form': check_form})"
    )
    install_course(make_replacement("assert mean(heights) == 3", test))
    output = run_check()
    assert "later Exercise 1.1" in output and "pass" not in output and "\nok" not in output


def test_assignment_from_an_earlier_wheel_can_be_checked(run_check, install_course, run_lipkit):
    install_course(name="02_medians")
    assert "All visible checks pass" in run_check()
    Path("elsewhere.ipynb").write_bytes(create_submission())
    assert "Install the wheel that it came in" in run_lipkit(
        "check", "elsewhere.ipynb", expected_status=1
    )


@pytest.mark.parametrize("working_directory", [".", "work", ASSIGNMENT_DIRECTORY])
@pytest.mark.parametrize("query", ["01", "1", "means", ASSIGNMENT_NAME, NOTEBOOK_FILENAME])
def test_notebook_is_found_by_number_or_name(run_check, monkeypatch, working_directory, query):
    expected = NOTEBOOK_PATH.resolve()
    monkeypatch.chdir(working_directory)
    assert find_notebook(Path(query)).resolve() == expected


def test_unusable_file_gives_a_one_line_error(run_check, run_lipkit, monkeypatch):
    assert "no notebook at" in run_lipkit(
        "check", Path("Downloads", NOTEBOOK_FILENAME), expected_status=1
    )
    NOTEBOOK_PATH.write_bytes(create_submission()[:900])
    output = run_lipkit("check", "01", expected_status=1)
    assert "cut short" in output and "column" not in output
    monkeypatch.setattr(check, "MAX_NOTEBOOK_BYTES", 100)
    assert "smaller pictures" in run_lipkit("check", "01", expected_status=1)


def test_directory_copy_respects_the_size_limit(tmp_path, monkeypatch):
    sizes = {"a/deep.py": 1, "film.mov": 200, "helper.py": 1, "env/pyvenv.cfg": 1}
    for name, size in sizes.items():
        filesystem.write_atomically(tmp_path / "home" / name, "x" * size)
    monkeypatch.setattr(local_runner, "MAX_BYTES", 100)
    (tmp_path / "copy").mkdir()
    assert not local_runner._copy_directory(tmp_path / "home", tmp_path / "copy")
    assert {path.name for path in (tmp_path / "copy").rglob("*")} == {"a", "deep.py", "helper.py"}


@pytest.mark.slow
def test_two_32_megabyte_attachments_are_accepted(run_check):
    photographs = {f"{n}.png": {"image/png": n * 32_000_000} for n in "AB"}
    run_check(
        replace_source("proof", "![](attachment:A.png) ![](attachment:B.png)"),
        lambda nb: get_cell(nb, "proof").update(attachments=photographs),
    )


def test_failure_in_a_real_assignment_includes_the_diagnosis(tmp_path):
    nbformat.write(
        fill_model_answers(load_assignment(), ex8_answer=FLAT_ENDS_ANSWER),
        tmp_path / "mine.ipynb",
    )
    (failure,) = check.list_failures(tmp_path / "mine.ipynb")
    assert "(piecewise_linear)" in failure and "constant beyond the data" in failure
