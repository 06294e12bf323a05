"""Tests of `lipkit start`: the first copy of the course, and later updates to it."""

import json
from pathlib import Path

import nbformat
import pytest

from lipkit.notebook import filesystem
from lipkit.notebook.merge import merge_notebook
from lipkit.notebook.metadata import get_grade_id, is_solution
from lipkit.notebook.reader import parse_notebook
from lipkit.notebook.update_notice import is_update_notice
from lipkit_grader.authoring.illustrations import record_output_digests
from tests.support.course import (
    REPOSITORY_ROOT,
    delete_cell,
    find_cell_index,
    get_cell,
    insert_cell_after,
    replace_source,
)
from tests.support.small_course import (
    ASSIGNMENT_NAME,
    HEIGHTS_DATA,
    MEAN_ANSWER,
    NOTEBOOK_FILENAME,
    PROOF_ANSWER,
    create_nbgrader_cell,
    create_student_notebook,
    create_submission,
    make_replacement,
    wrap_in_markers,
)

WORK_DIRECTORY = Path("work")
NOTEBOOK_PATH = WORK_DIRECTORY / ASSIGNMENT_NAME / NOTEBOOK_FILENAME
REWORD_QUESTION = make_replacement("What do they sum to?", "What is their sum?")


@pytest.fixture
def run_start(install_course, run_lipkit):
    """Run `lipkit start` once, and return a function that runs it again."""
    install_course()
    output = run_lipkit("start", "--no-lab")
    assert output.count("New: ") == 3
    return lambda: run_lipkit("start", "work", "--no-lab")


def read_backups():
    return [path.read_bytes() for path in sorted(WORK_DIRECTORY.glob("earlier-versions/**/*.*"))]


def read_notices():
    sources = [cell.source for cell in nbformat.read(NOTEBOOK_PATH, 4).cells]
    return list(filter(is_update_notice, sources))


def insert_lesson(preceding_id, source):
    def insert_cell(nb):
        cell = create_nbgrader_cell("markdown", f"after_{preceding_id}", source, locked=True)
        nb.cells.insert(find_cell_index(nb, preceding_id) + 1, cell)

    return insert_cell


def test_edited_notebook_is_unchanged_without_an_update(run_start):
    assert (WORK_DIRECTORY / ASSIGNMENT_NAME / "data" / "heights.txt").read_text() == HEIGHTS_DATA
    NOTEBOOK_PATH.write_bytes(create_submission())
    assert "Nothing new" in run_start()
    assert NOTEBOOK_PATH.read_bytes() == create_submission()


def test_update_migrates_answers_and_backs_up_the_old_file(run_start, install_course):
    attachments = {"image.png": {"image/png": "iVBORw0KGgo="}}
    first_version = create_submission(
        insert_cell_after("mean", "scratch = 1"),
        lambda nb: get_cell(nb, "proof").update(attachments=attachments),
    )
    NOTEBOOK_PATH.write_bytes(first_version)
    install_course(REWORD_QUESTION)
    output = run_start()
    assert "read again: Exercise 1.2." in output and "earlier-versions/" in output
    nb = nbformat.read(NOTEBOOK_PATH, 4)
    nbformat.validate(nb)
    assert "What is their sum?" in get_cell(nb, "proof_prompt").source
    assert get_cell(nb, "mean").source == MEAN_ANSWER
    assert get_cell(nb, "proof").source == PROOF_ANSWER
    assert get_cell(nb, "proof").attachments == attachments
    assert [c.source for c in nb.cells[1:] if not get_grade_id(c)] == ["scratch = 1"]
    assert read_backups() == [first_version]
    assert "Nothing new" in run_start()

    second_version = NOTEBOOK_PATH.read_bytes()
    install_course(REWORD_QUESTION, make_replacement("What you found", "Summary"))
    assert 'read again: "Summary".' in run_start()
    newer_notice, older_notice = read_notices()
    assert "Summary" in newer_notice and "Exercise 1.2" in older_notice
    assert set(read_backups()) == {first_version, second_version}


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected"),
    [
        ("a total", "a sum", 'Changed, so read again: "Definitions".'),
        ("after the test", "below the test", 'Changed, so read again: "Definitions".'),
        ("a difference", "an error", 'Changed, so read again: "Residuals".'),
        ("Use sum", "Use len", "Changed, so read again: Exercise 1.1."),
        ("an hour", "a day", "Changed, so read again: the introduction."),
        ("1 March", "8 March", "New deadline: 8 March"),
        ("\n- **Due:** 1 March", "", "The deadline was removed."),
    ],
)
def test_notice_names_only_what_changed(install_course, run_lipkit, old_text, new_text, expected):
    lessons = (
        make_replacement("- **Points:** 7", "- **Points:** 7\n- **Due:** 1 March"),
        insert_lesson("look", "## Definitions\n```\n# a comment\n```\nThe mean is a total."),
        insert_lesson("mean_prompt", "#### Hint\nUse sum."),
        insert_lesson("mean_test", "Text after the test.\n## Residuals\nEach is a difference."),
    )
    install_course(*lessons)
    run_lipkit("start", "--no-lab")
    install_course(*lessons, make_replacement(old_text, new_text))
    output = run_lipkit("start", "--no-lab")
    assert [line.strip() for line in output.splitlines() if line.startswith(" ")] == [expected]
    (notice,) = read_notices()
    assert f"- {expected}\n" in notice


@pytest.mark.parametrize("has_metadata", [True, False])
def test_notice_is_not_graded_unless_the_student_types_in_it(
    run_start, install_course, has_metadata
):
    NOTEBOOK_PATH.write_bytes(create_submission(replace_source("proof", "YOUR ANSWER HERE")))
    install_course(REWORD_QUESTION)
    run_start()
    nb = nbformat.read(NOTEBOOK_PATH, 4)
    if not has_metadata:
        del nb.cells[0]["id"], nb.cells[0]["metadata"]

    def merge_submission():
        cells = parse_notebook(json.dumps(nb).encode())[0]
        return merge_notebook(cells, create_student_notebook(REWORD_QUESTION))

    merged = merge_submission()
    assert merged.notes == [] and all(map(get_grade_id, merged.nb.cells))
    nb.cells[0].source += PROOF_ANSWER
    assert PROOF_ANSWER in merge_submission().nb.cells[0].source


@pytest.mark.parametrize("correction", [REWORD_QUESTION, insert_lesson("proof", "A new remark.")])
def test_overwritten_update_is_applied_again(run_start, install_course, correction):
    NOTEBOOK_PATH.write_bytes(create_submission())
    install_course(correction)
    run_start()
    expected_sources = [cell.source for cell in nbformat.read(NOTEBOOK_PATH, 4).cells[1:]]
    NOTEBOOK_PATH.write_bytes(create_submission(insert_cell_after("summary", "later = 1")))
    assert "read again: Exercise 1.2." in run_start()
    nb = nbformat.read(NOTEBOOK_PATH, 4)
    assert [cell.source for cell in nb.cells[1:]] == [*expected_sources, "later = 1"]

    delete_cell("setup")(nb)
    del nb.cells[0]  # the notice
    nbformat.write(nb, NOTEBOOK_PATH)
    assert "Nothing new" in run_start()


def test_text_answer_is_kept_above_a_question_that_became_code(run_start, install_course):
    def convert_question(nb):
        source = wrap_in_markers("total = 0")
        nb.cells[find_cell_index(nb, "proof")] = create_nbgrader_cell(
            "code", "proof", source, solution=True, grade=True, points=3
        )
        test = create_nbgrader_cell("code", "proof_check", "total", grade=True, points=0)
        nb.cells.insert(find_cell_index(nb, "proof") + 1, test)

    NOTEBOOK_PATH.write_bytes(create_submission())
    install_course(convert_question)
    run_start()
    nb = nbformat.read(NOTEBOOK_PATH, 4)
    nbformat.validate(nb)
    index = find_cell_index(nb, "proof")
    assert nb.cells[index - 1].source == PROOF_ANSWER and "YOUR CODE" in nb.cells[index].source


def test_removed_cell_causes_an_update_but_a_changed_figure_does_not(run_start, install_course):
    def add_verified_figure(nb):
        student_run = create_student_notebook()
        figure = nbformat.v4.new_output("display_data", {"image/png": "AAAA"})
        get_cell(nb, "look").outputs = get_cell(student_run, "look").outputs = [figure]
        record_output_digests(nb, student_run)

    NOTEBOOK_PATH.write_bytes(create_submission())
    course_directory = install_course(add_verified_figure)
    assert "AAAA" in (course_directory / ASSIGNMENT_NAME / NOTEBOOK_FILENAME).read_text()
    assert "Nothing new" in run_start()
    install_course(delete_cell("summary"))
    assert "with your answers" in run_start()
    assert "## What you found" not in NOTEBOOK_PATH.read_text()
    assert 'Removed or renamed: "What you found".' in read_notices()[0]


def test_executed_but_unedited_notebook_is_replaced_without_a_backup(run_start, install_course):
    nb = nbformat.read(NOTEBOOK_PATH, 4)
    get_cell(nb, "setup").execution_count = 1
    NOTEBOOK_PATH.write_text(json.dumps(nb))
    course_directory = install_course(REWORD_QUESTION)
    assert run_start().startswith(f"Updated: {ASSIGNMENT_NAME}/{NOTEBOOK_FILENAME}\n")
    released = nbformat.read(course_directory / ASSIGNMENT_NAME / NOTEBOOK_FILENAME, 4)
    notice, *cells = nbformat.read(NOTEBOOK_PATH, 4).cells
    assert cells == released.cells and "read again: Exercise 1.2." in notice.source
    assert "Nothing new" in run_start()
    assert not read_backups()


@pytest.mark.parametrize(
    "content", [b"", create_submission()[:300], b'{"cells": [{"source": "notes"}]}']
)
def test_unreadable_notebook_is_never_replaced(run_start, install_course, content):
    NOTEBOOK_PATH.write_bytes(content)
    install_course(REWORD_QUESTION)
    assert "Not updated" in run_start() and "Not updated" in run_start()
    assert NOTEBOOK_PATH.read_bytes() == content


def test_edited_data_file_is_backed_up_before_an_update(run_start, install_course):
    data_path = WORK_DIRECTORY / ASSIGNMENT_NAME / "data" / "heights.txt"
    data_path.write_text("mine")
    assert "Nothing new" in run_start()
    (install_course() / ASSIGNMENT_NAME / "data" / "heights.txt").write_text("corrected")
    assert "Your old file is now" in run_start()
    assert data_path.read_text() == "corrected" and read_backups() == [b"mine"]


def test_later_wheel_adds_rows_to_the_index_page(run_start, install_course):
    install_course(name="02_medians")
    run_start()
    assert list(filesystem.list_assignments(WORK_DIRECTORY)) == [ASSIGNMENT_NAME, "02_medians"]
    page = (WORK_DIRECTORY / "README.md").read_text()
    assert f"({ASSIGNMENT_NAME}/{NOTEBOOK_FILENAME}) | an hour | 7 |" in page
    assert "(02_medians/02_medians.ipynb)" in page
    assert "Nothing new" in run_start()


def test_unrelated_readme_is_not_overwritten(install_course, run_lipkit):
    install_course()
    filesystem.write_atomically(WORK_DIRECTORY / "README.md", "# My thesis")
    run_lipkit("start", "--no-lab")
    assert (WORK_DIRECTORY / "README.md").read_text() == "# My thesis"


@pytest.mark.parametrize("working_directory", [WORK_DIRECTORY, WORK_DIRECTORY / ASSIGNMENT_NAME])
def test_start_inside_the_work_directory_creates_no_nested_one(
    run_start, monkeypatch, working_directory
):
    monkeypatch.chdir(working_directory)
    assert "Nothing new" in run_start()
    assert not Path("work").exists()


@pytest.mark.parametrize("manifest", ["", "[1]", "null", '{"cut'])
def test_corrupt_manifest_loses_no_answers(run_start, manifest):
    NOTEBOOK_PATH.write_bytes(create_submission())
    (WORK_DIRECTORY / filesystem.MANIFEST_FILENAME).write_text(manifest)
    assert "Nothing new" in run_start()
    assert NOTEBOOK_PATH.read_bytes() == create_submission()


@pytest.mark.parametrize("edited_filename", ["03_extension.ipynb", "03_extension-new-a011bc.ipynb"])
def test_work_directory_from_version_0_1_is_updated(tmp_path, run_lipkit, edited_filename):
    original = Path(__file__).with_name("03_extension-0.1.0.json").read_bytes()
    nb = nbformat.reads(original.decode(), 4)
    answers = {"ex7_answer": "It jumps.", "ex8_answer": "def piecewise_linear(*_):\n    pass"}
    for grade_id, answer in answers.items():
        replace_source(grade_id, answer)(nb)
    name = "03_extension/03_extension.ipynb"
    filesystem.write_atomically(tmp_path / name, original)
    filesystem.write_atomically(tmp_path / "03_extension" / edited_filename, nbformat.writes(nb))
    filesystem.write_atomically(
        tmp_path / filesystem.MANIFEST_FILENAME,
        json.dumps({name: filesystem.compute_sha256(original)}),
    )

    assert f"{name}, with your answers" in run_lipkit("start", tmp_path, "--no-lab")
    released = nbformat.read(REPOSITORY_ROOT / "course" / name, 4)
    migrated = nbformat.read(tmp_path / name, 4)
    for template, cell in zip(released.cells, migrated.cells[1:], strict=True):
        assert cell.source == answers.get(get_grade_id(template), template.source)
        assert is_solution(template) or cell == template
    assert [path.name for path in (tmp_path / "03_extension").glob("*.ipynb")] == [Path(name).name]
    backups = [path.read_text("utf-8") for path in tmp_path.glob("earlier-versions/*/*")]
    assert backups == [nbformat.writes(nb)]
