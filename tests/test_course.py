"""Tests of the committed course/ and solutions/, and of the build checks that protect them."""

import re
import shutil

import nbformat
import pytest
from nbclient import NotebookClient

from lipkit.cli.main import main
from lipkit.notebook.execution import create_kernel_manager
from lipkit.notebook.metadata import get_max_points, is_manually_graded, is_solution, is_test
from lipkit.notebook.outline import get_header_field
from lipkit_grader.authoring.build import find_course_differences
from lipkit_grader.authoring.conditions import read_conditional_markdown
from lipkit_grader.authoring.course_settings import HOMEWORK_NAME, load_settings_for
from lipkit_grader.authoring.markers import MARKER_PATTERN, split_marked_regions
from lipkit_grader.authoring.marking_load import count_marking_load
from lipkit_grader.authoring.preprocessors import (
    TEXT_PLACEHOLDER,
    MarkerError,
    generate_student_notebook,
)
from lipkit_grader.authoring.rubric import format_default_label, parse_mark_scheme
from lipkit_grader.pipeline import build
from tests.support import small_course
from tests.support.check_runner import load_sample_answers, require_sample_answers
from tests.support.course import (
    ASSIGNMENT_NAMES,
    EXTENSION_NAME,
    REPOSITORY_ROOT,
    get_cell,
    load_assignment,
    replace_source,
    run_module,
)
from tests.support.unanswered import BROWSER_ASSIGNMENT_NAMES, assert_unanswered_run_is_clean

PRIVATE_REGIONS = ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
NUMBERED_NAMES = [name for name in ASSIGNMENT_NAMES if name.startswith("0")]


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
def test_student_notebook_has_no_private_content(name):
    path = REPOSITORY_ROOT / "course" / name / f"{name}.ipynb"
    assert not re.search("|".join(PRIVATE_REGIONS), path.read_text("utf-8"))
    student_cells = nbformat.read(path, 4).cells
    solution_cells = load_assignment(name).solution_notebook.cells
    for student_cell, solution_cell in zip(student_cells, solution_cells, strict=True):
        if is_solution(solution_cell) or is_test(solution_cell):
            assert not student_cell.get("outputs")
        if is_solution(solution_cell) and solution_cell.cell_type == "markdown":
            assert student_cell.source == TEXT_PLACEHOLDER
        for region in PRIVATE_REGIONS:
            private_text = split_marked_regions(solution_cell.source, region)[1]
            assert not private_text or private_text.strip() not in student_cell.source


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
def test_solution_is_executed_in_order_and_figures_have_alt_text(name):
    cells = load_assignment(name).solution_notebook.cells
    code_cells = [cell for cell in cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code_cells] == list(range(1, len(code_cells) + 1))
    # Model answers are exempt, because they plot as students do, without alt text.
    outputs = [output for cell in code_cells if not is_solution(cell) for output in cell.outputs]
    for output in outputs:
        assert "image/png" not in output.get("data", {}) or output.metadata["image/png"].alt


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
def test_solution_has_rubrics_and_correct_total_points(name):
    notebook = load_assignment(name).solution_notebook
    for cell in filter(is_manually_graded, notebook.cells):
        assert split_marked_regions(cell.source, "MARK SCHEME")[1]
    total_points = sum(cell.metadata.nbgrader.get("points", 0) for cell in notebook.cells)
    assert get_header_field(notebook, "Points").startswith(f"{total_points:g}")


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
def test_every_rubric_item_has_a_label_of_its_own(name):
    for cell in filter(is_manually_graded, load_assignment(name).solution_notebook.cells):
        items = parse_mark_scheme(cell).items
        assert items and len({item.label for item in items}) == len(items), cell.id
        for item_number, item in enumerate(items, 1):
            default_label = format_default_label(item_number, len(items))
            assert item.label not in (default_label, item.criterion), cell.id


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(ASSIGNMENT_NAMES) - set(BROWSER_ASSIGNMENT_NAMES)))
def test_unanswered_notebook_runs_without_error(name, tmp_path):
    directory = shutil.copytree(REPOSITORY_ROOT / "course" / name, tmp_path / name)
    released, executed = (nbformat.read(directory / f"{name}.ipynb", 4) for _ in range(2))
    client = NotebookClient(executed, create_kernel_manager(), startup_timeout=300)
    client.execute(cwd=directory, cleanup_kc=True)
    assert_unanswered_run_is_clean(released, executed)


def test_marking_load_of_the_course_is_small():
    notebooks = {name: load_assignment(name).solution_notebook for name in NUMBERED_NAMES}
    loads = {name: count_marking_load(nb) for name, nb in notebooks.items()}
    total_points = sum(get_max_points(cell) for nb in notebooks.values() for cell in nb.cells)
    assert sum(load.answer_count for load in loads.values()) <= 25, loads
    assert sum(load.points for load in loads.values()) <= total_points / 4, loads


# An instructor's own assignment needs no notes.
@pytest.mark.parametrize(
    "name",
    [path.parent.name for path in sorted(REPOSITORY_ROOT.glob("solutions/*/teaching_notes.md"))],
)
def test_teaching_notes_have_each_section_and_the_marking_load(name):
    assignment = load_assignment(name)
    notes_path = assignment.path.with_name("teaching_notes.md")
    notes = read_conditional_markdown(notes_path, load_settings_for(assignment.path))
    headings = set(re.findall(r"^## (.*)", notes, re.M))
    assert headings >= {"Objectives", "A plan for one class", "Common errors", "Marking"}
    stated_load = re.search(r"^## Marking\s+(\d+) answers?, worth (\d+) points", notes, re.M)
    assert tuple(map(int, stated_load.groups())) == count_marking_load(assignment.solution_notebook)


def test_marking_load_of_the_homework_is_small():
    assert count_marking_load(load_assignment(HOMEWORK_NAME).solution_notebook).answer_count <= 8


# The homework's checks are those of the assignments that it is generated from.
@pytest.mark.parametrize("name", [name for name in ASSIGNMENT_NAMES if name != HOMEWORK_NAME])
def test_every_assignment_has_sample_answers(name):
    require_sample_answers(name)


def test_missing_sample_answers_error_names_file_to_add():
    assert not load_sample_answers("99_new").CASES.items()
    with pytest.raises(AssertionError, match=r"Add solutions/99_new/sample_answers\.py"):
        require_sample_answers("99_new")


@pytest.mark.parametrize(
    "introduce_typo",
    [
        lambda text: text.replace("BEGIN SOLUTION", "BEGIN SOLUTON"),
        lambda text: text.replace("END HIDDEN TESTS", ""),
        lambda text: text.replace("HIDDEN TESTS", "HIDDEN TEST"),
        lambda text: MARKER_PATTERN.sub(lambda match: match.group().lower(), text),
        lambda text: text.replace("BEGIN HIDDEN", "BEIGN HIDDEN").replace(
            "END HIDDEN", "EDN HIDDEN"
        ),
    ],
)
def test_mistyped_marker_stops_release(introduce_typo):
    notebook = nbformat.read(load_assignment().path, 4)
    for cell in notebook.cells:
        cell.source = introduce_typo(cell.source)
    with pytest.raises(MarkerError):
        generate_student_notebook(notebook, EXTENSION_NAME)


def test_build_check_and_nbval_detect_edit_after_build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(build, "require_full_marks", lambda *_, **__: None)  # to save time
    solution_path = small_course.write_solution(tmp_path, replace_source("look", "print(1)"))
    assert main(["build"]) == 0
    assert main(["build", "--check"]) == 0

    (tmp_path / "course" / solution_path.stem / "solutions.py").touch()
    notebook = nbformat.read(solution_path, 4)
    get_cell(notebook, "look").source = "print(2)"
    title_cell = get_cell(notebook, "title")
    title_cell.source = title_cell.source.replace("an hour", "a day")
    nbformat.write(notebook, solution_path)
    # The students' notebook, README.md, solutions.py and the build's stamp.
    assert len(find_course_differences(tmp_path)) == 4
    assert main(["build", "--check"]) == 1

    shutil.copy(REPOSITORY_ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "tests").mkdir()
    shutil.copy(REPOSITORY_ROOT / "tests" / "nbval.cfg", tmp_path / "tests")
    process = run_module("pytest", solution_path, cwd=tmp_path, expect_success=False)
    assert "1 failed, 4 passed" in process.text
