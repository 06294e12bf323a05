"""Tests of the generation of the homework, and of the homework that the course has."""

import json
import re
import zipfile

import nbformat
import pytest

from lipkit.notebook.exceptions import UngradableSubmissionError, UsageError
from lipkit.notebook.filesystem import write_atomically
from lipkit.notebook.loader import load_submission
from lipkit.notebook.metadata import get_grade_id, get_max_points, is_graded, is_test
from lipkit.notebook.outline import find_exercise_numbers, get_exercise_labels
from lipkit_grader.authoring import build as authoring_build
from lipkit_grader.authoring.assignment import fill_model_answers
from lipkit_grader.authoring.build import find_course_differences
from lipkit_grader.authoring.citations import find_cited_numbers
from lipkit_grader.authoring.wheel import write_wheel
from lipkit_grader.pipeline import build
from tests.support.adaptable_course import (
    FRAME,
    MORE_NAME,
    create_text,
    edit_solution,
    find_cell,
    get_solution_path,
    release_notebook,
    set_source,
    write_course,
)
from tests.support.course import REPOSITORY_ROOT, has_current_stamp, load_assignment

NAME = "homework"
LESSON_NAMES = ("01_seminorms", "02_constraints", "03_extension", "04_rates")
MAX_WORD_COUNT = 4000


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A course with a built homework. Its builds execute nothing."""
    monkeypatch.setattr(build, "require_full_marks", lambda *_, **__: None)
    monkeypatch.setattr(authoring_build, "execute_solution", lambda *_: None)
    write_atomically(get_solution_path(write_course(tmp_path), NAME).with_name("frame.md"), FRAME)
    build.build_course(tmp_path, [], print)
    return tmp_path


def list_exercises(nb):
    return [number for cell in nb.cells for number in find_exercise_numbers(cell)]


def test_exercises_are_reordered_and_renumbered_with_their_tagged_cells(root):
    nb = release_notebook(root, NAME)
    expected_ids = (
        "title setup square_prompt square square_test intro total_prompt total_part total "
        "total_test reason_part reason closing"
    )
    assert [cell.id for cell in nb.cells] == expected_ids.split()
    assert find_cell(nb, "total_prompt").source == "### Exercise 2. A total (3 points, 40 minutes)"
    assert find_cell(nb, "reason_part").source.endswith("Explain Exercise 2.")
    assert find_cell(nb, "intro").source == "A sum adds numbers."
    assert find_course_differences(root) == []


def test_homework_has_its_own_skips(root):
    edit_solution(
        root, set_source("intro", "a<!-- if 2.1 -->b<!-- end --><!-- if 1.3 -->c<!-- end -->")
    )
    (root / "course.toml").write_text("[assignments.02]\nskip = [2.1]")
    build.build_course(root, [], print)
    nb = release_notebook(root, NAME)
    assert list_exercises(nb) == ["1", "2"] and find_cell(nb, "intro").source == "ab"
    (root / "course.toml").write_text("[assignments.homework]\nskip = [1]")
    assert not has_current_stamp(get_solution_path(root, NAME))
    nb = release_notebook(root, NAME)
    assert list_exercises(nb) == ["2"] and find_cell(nb, "intro").source == "a"
    assert list_exercises(release_notebook(root, MORE_NAME)) == ["2.1", "2.2"]


def test_stamp_follows_the_cells_that_the_homework_uses(root):
    path = get_solution_path(root, NAME)
    edit_solution(root, set_source("closing", "Another summary."))
    assert has_current_stamp(path)
    edit_solution(root, set_source("total_part", "**(a)** Add them."))
    assert f"solutions/{NAME} has changed since it was built" in find_course_differences(root)
    build.require_built(root, NAME, print)
    assert find_cell(release_notebook(root, NAME), "total_part").source.endswith("Add them.")
    write_atomically(path.with_name("frame.md"), FRAME + "Thank you.")
    assert not has_current_stamp(path)


@pytest.mark.parametrize(
    "edit",
    [
        set_source("intro", "My own text."),
        lambda nb: nb.cells.append(create_text("added", "My own text.")),
        lambda nb: nb.cells.pop(5),
        lambda nb: find_cell(nb, "reason").metadata.nbgrader.update(points=9),
    ],
)
def test_edit_to_the_generated_notebook_is_refused_and_retained(root, edit):
    path = get_solution_path(root, NAME)
    edit_solution(root, edit, name=NAME)
    content = path.read_bytes()
    with pytest.raises(UsageError, match="is generated, but it has been edited"):
        build.require_built(root, NAME, print)
    assert path.read_bytes() == content
    path.unlink()
    (root / "course.toml").write_text("[assignments.homework]\nskip = [1]")
    build.build_course(root, [NAME], print)
    assert find_course_differences(root) == []


def test_reference_to_an_exercise_outside_the_homework_is_refused(root):
    edit_solution(root, set_source("total_part", "**(a)** See Exercise 1.3."))
    with pytest.raises(UsageError, match=f"{NAME}, cell total_part: it cites Exercise 1.3"):
        build.build_course(root, [NAME], print)


def test_course_homework_has_the_twelve_exercises_with_the_questions_of_the_lessons():
    nb = nbformat.read(load_assignment(NAME).path, 4)
    assert list_exercises(nb) == [str(number) for number in range(1, 13)]
    lesson_cells = [
        c for n in LESSON_NAMES for c in nbformat.read(load_assignment(n).path, 4).cells
    ]
    lesson_points = {get_grade_id(cell): get_max_points(cell) for cell in lesson_cells}
    for cell in filter(is_graded, nb.cells):
        assert get_max_points(cell) == lesson_points[cell.id]


def test_check_panels_use_the_numbers_of_the_homework():
    nb = load_assignment(NAME).solution_notebook
    labels = get_exercise_labels(nb)
    for cell in filter(is_test, nb.cells):
        text = "\n".join(output.get("data", {}).get("text/plain", "") for output in cell.outputs)
        numbers = find_cited_numbers(text)
        assert f"Exercise {numbers[0]}" == labels[cell.id] and "." not in "".join(numbers)


@pytest.mark.parametrize("has_metadata", [True, False])
@pytest.mark.parametrize("names", [(NAME, "02_constraints"), ("02_constraints", NAME)])
def test_homework_and_lesson_are_not_mistaken_for_each_other(names, has_metadata):
    submitted, expected = map(load_assignment, names)
    nb = fill_model_answers(submitted)
    if not has_metadata:
        nb.metadata = {}
    files = {"work.ipynb": json.dumps(nb).encode()}
    assert load_submission(files, submitted.student_notebook).student_content
    with pytest.raises(UngradableSubmissionError, match=f"not {expected.name}"):
        load_submission(files, expected.student_notebook)


def test_wheel_with_only_the_homework_has_its_check_modules(tmp_path):
    with zipfile.ZipFile(write_wheel(REPOSITORY_ROOT, [NAME], tmp_path)) as wheel:
        names = set(wheel.namelist())
    expected_names = {"lipkit/course/README.md", f"lipkit/course/{NAME}/{NAME}.ipynb"}
    assert {name for name in names if name.startswith("lipkit/course/")} == expected_names
    assert {f"lipkit/checks/{name.partition('_')[2]}.py" for name in LESSON_NAMES} <= names


def count_words(cell):
    """Count the words of `cell` apart from hints. A formula is one word."""
    text = cell.source
    if cell.cell_type == "markdown":
        hint_pattern = re.compile(r"<details>(?:(?!<details>).)*?</details>", re.S)
        while hint_pattern.search(text):  # hints are nested
            text = hint_pattern.sub("", text)
        text = re.sub(r"\$\$.*?\$\$|\$.*?\$", "formula", text, flags=re.S)
    return sum(bool(re.search(r"\w", word)) for word in text.split())


def test_course_homework_is_short():
    word_counts = {
        cell.id: count_words(cell) for cell in load_assignment(NAME).student_notebook.cells
    }
    assert sum(word_counts.values()) < MAX_WORD_COUNT, word_counts


def test_course_homework_cites_no_other_assignment():
    pattern = re.compile(r"\b(?:assignments?|notebooks?|lessons?)\s+\d+|\b0\d_[a-z]+", re.I)
    cells = load_assignment(NAME).solution_notebook.cells
    assert [(cell.id, text) for cell in cells for text in pattern.findall(cell.source)] == []


def test_course_homework_expects_the_names_that_checked_questions_define():
    setup_cell = load_assignment(NAME).solution_notebook.cells[1]
    assert '"tied_solution",' in setup_cell.source
