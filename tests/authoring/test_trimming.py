"""Tests of skipped exercises, conditional text, references, and the figures that are derived."""

import nbformat
import pytest
from nbformat.v4 import new_output

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.loader import load_submission
from lipkit.notebook.metadata import is_answered
from lipkit.notebook.outline import get_header_field
from lipkit_grader.authoring.assignment import Assignment
from lipkit_grader.authoring.citations import find_cited_numbers
from lipkit_grader.authoring.conditions import apply_conditions, read_conditional_markdown
from lipkit_grader.authoring.course_settings import load_course_settings
from lipkit_grader.authoring.marking_load import count_marking_load
from lipkit_grader.authoring.preprocessors import prepare_solution
from tests.support import small_course
from tests.support.adaptable_course import (
    MORE_NAME,
    SUMS_NAME,
    edit_solution,
    find_cell,
    get_solution_path,
    release_notebook,
    set_source,
    write_course,
)
from tests.support.course import has_current_stamp, mark_as_built

SKIP_PRODUCT = '[assignments.01]\nskip = ["1.2"]'


@pytest.fixture
def root(tmp_path):
    """A course that skips Exercise 1.2."""
    return write_course(tmp_path, SKIP_PRODUCT)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a <!-- if 1.1 -->b<!-- end --> c", "a b c"),
        ("a <!-- if 1.1 1.2 -->b<!-- end --> c", "a c"),
        ("a<!--if 1.2-->b<!-- else -->c<!--end-->", "ac"),
        ("<!-- if 1.1 -->a<!-- if 1.2 -->b<!-- end -->c<!-- end -->", "ac"),
        ("<!-- if 1.2 -->a<!-- if 1.1 -->b<!-- else -->c<!-- end --><!-- end -->d", "d"),
        ("- a\n<!-- if 1.2 -->- b<!-- end -->\n- c", "- a\n- c"),
        ("| a |\n<!-- if 1.1 -->\n| b |\n<!-- end -->\n| c |", "| a |\n| b |\n| c |"),
        ("a\n\n<!-- if 1.2 -->\nb\n<!-- end -->\n\nc", "a\n\nc"),
        ("<!-- if lesson -->a<!-- end --><!-- if homework -->b<!-- end -->", "a"),
    ],
)
def test_conditional_text(text, expected):
    assert apply_conditions(text, {"1.2"}) == expected


def test_conditions_apply_to_a_markdown_file(root):
    path = get_solution_path(root).with_name("teaching_notes.md")
    path.write_text("a<!-- if 1.2 -->b<!-- end --><!-- if 1.3 -->c<!-- end -->")
    assert read_conditional_markdown(path, load_course_settings(root)) == "ac"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See exercise\n4.4.", "4.4"),
        ("Exercises 4.3 and 5.10(b), or Ex. 1.1", "4.3 5.10 1.1"),
        ("Exercises 4.1, 4.2, and 4.4", "4.1 4.2 4.4"),
        ("Exercises 5.1 to 5.3 and Exercises 6.1–6.3", "5.1 5.2 5.3 6.1 6.2 6.3"),
        ("Do 5.1 to 5.3, then 4.4(b)", "5.1 5.2 5.3 4.4"),
        ("Exercise 4.3 or 4.4", "4.3 4.4"),
        ("Exercise 4.2 to 0.001, and Exercise 0.2, 0.5 each", "4.2 0.2"),
        ("from 1.1 to 1.5, 0.1 to 0.8, Sections 4.1 to 4.4, Theorem 3.1(a), $1.5(b)$", ""),
    ],
)
def test_spellings_of_a_citation(text, expected):
    assert find_cited_numbers(text) == expected.split()


def test_points_time_and_sittings_are_derived(tmp_path):
    nb = release_notebook(write_course(tmp_path))
    assert get_header_field(nb, "Points") == "12 (6 checked automatically, 6 marked by hand)"
    assert get_header_field(nb, "Time") == "about 1 hour 30 minutes, in 3 sittings"
    sources = {cell.id: cell.source for cell in nb.cells}
    assert sources["total_prompt"].endswith("[homework 2] (3 points, 40 minutes)")
    assert sources["total_part"] == "**(a) The value (2 points).** Set `total`."
    assert sources["reason_part"] == "**(b)** (1 point) Explain Exercise 1.1."
    assert "**End of sitting 2 of 3** (about 30 minutes)" in sources["second_break"]
    assert "substitute" not in sources and "<!--" not in nbformat.writes(nb)


def test_skipped_exercise_takes_its_cells_text_and_sitting(root):
    nb = release_notebook(root)
    all_ids = {cell.id for cell in nbformat.read(get_solution_path(root), 4).cells}
    removed_ids = {"lesson", "product_prompt", "product", "product_test", "second_break"}
    assert all_ids - {cell.id for cell in nb.cells} == removed_ids
    assert get_header_field(nb, "Points") == "8 (2 checked automatically, 6 marked by hand)"
    assert get_header_field(nb, "Time") == "about 1 hour, in 2 sittings"
    assert "1.2" not in nbformat.writes(nb)
    assert "Recall this." in release_notebook(root, MORE_NAME).cells[0].source


def test_prepared_notebook_needs_no_settings(root):
    prepared = Assignment(get_solution_path(root)).solution_notebook
    assert prepare_solution(prepared, SUMS_NAME) == prepared


def test_typed_points_are_corrected_after_a_skip(tmp_path):
    small_course.write_solution(
        tmp_path, small_course.make_replacement("# Means", "# Means (7 points)")
    )
    (tmp_path / "course.toml").write_text(SKIP_PRODUCT)
    title = release_notebook(tmp_path, small_course.ASSIGNMENT_NAME).cells[0].source
    assert (
        title
        == "# Means (2 points)\n- **Time:** an hour\n- **Points:** 2 (2 checked automatically)"
    )


def test_only_a_skip_that_changes_its_cells_invalidates_a_stamp(tmp_path):
    write_course(tmp_path)
    paths = [mark_as_built(get_solution_path(tmp_path, name)) for name in (SUMS_NAME, MORE_NAME)]
    write_course(tmp_path, SKIP_PRODUCT)
    assert list(map(has_current_stamp, paths)) == [False, True]


@pytest.mark.parametrize(
    ("cell_id", "source", "message"),
    [
        ("intro", "Exercises 1.1 to 1.3", "cites Exercise 1.2, which is skipped"),
        ("draw", "print('as in 1.2(b)')", "cites Exercise 1.2, which is skipped"),
        ("proof", "By Exercise 2.9.", "cites Exercise 2.9, which does not exist"),
        ("draw", "print(base)", "needs `base`, which the skipped cell lesson defines"),
        ("intro", "<!-- if 1.9 -->a<!-- end -->", "names 1.9, which is not an exercise"),
        ("intro", "<!-- if leson -->a<!-- end -->", "names leson"),
        ("intro", "<!-- if 1.1 -->a<!-- endif -->", "has no <!-- end -->"),
        ("intro", "a<!-- end -->", "has no <!-- if"),
        ("intro", "a <!-- end of sitting -->", "a Markdown cell of its own"),
    ],
)
def test_dangling_reference_is_refused_with_its_cell(root, cell_id, source, message):
    edit_solution(root, set_source(cell_id, source))
    with pytest.raises(UsageError, match=f"{SUMS_NAME}, cell {cell_id}: .*{message}"):
        release_notebook(root)


def test_earlier_value_is_no_substitute_for_a_skipped_one_but_a_without_cell_is(root):
    edit_solution(root, set_source("setup", "base = 0"), set_source("draw", "print(base)"))
    with pytest.raises(UsageError, match="needs `base`"):
        release_notebook(root)
    edit_solution(root, set_source("substitute", "base = 1"))
    assert release_notebook(root)


@pytest.mark.parametrize("name", [SUMS_NAME, MORE_NAME])
def test_reference_from_another_assignment_is_refused_by_both(root, name):
    edit_solution(root, set_source("cube", "See Exercise 1.2."), name=MORE_NAME)
    with pytest.raises(UsageError, match=f"{MORE_NAME}, cell cube: it cites Exercise 1.2"):
        release_notebook(root, name)


def test_build_refuses_a_reference_to_a_deleted_exercise(tmp_path, monkeypatch, run_lipkit):
    def delete_proof(nb):
        del nb.cells[-3:-1]

    monkeypatch.chdir(write_course(tmp_path))
    edit_solution(tmp_path, delete_proof, set_source("intro", "Exercise 1.3 proves it."))
    assert "cell intro: it cites Exercise 1.3" in run_lipkit("build", expected_status=1)


@pytest.mark.parametrize(("parts", "expected"), [(["A"], (2, 5)), (["A", "B"], (1, 3))])
def test_question_counts_for_a_marker_unless_every_item_is_decided(parts, expected):
    scheme = "# 1. One.\n#    Label: A\n# 2. Two.\n#    Label: B"
    nb = small_course.create_solution_notebook()
    find_cell(nb, "plot").source += "\n" + small_course.wrap_in_markers(scheme, "MARK SCHEME")
    test = small_course.create_nbgrader_cell("code", "plot_check", "", grade=True, points=0)
    test.outputs = [new_output("display_data", metadata={"lipkit": {"parts": parts}})]
    nb.cells.append(test)
    assert count_marking_load(nb) == expected
    points = get_header_field(prepare_solution(nb, small_course.ASSIGNMENT_NAME), "Points")
    assert points.endswith(f"{expected[1]} marked by hand)")


@pytest.mark.parametrize("text", ["YOUR ANSWER HERE", "> ✍️ **YOUR ANSWER HERE**", "> ✍️ ****"])
def test_text_stub_is_a_block_quote_and_each_form_of_it_is_blank(root, text):
    released, submitted = release_notebook(root), release_notebook(root)
    assert find_cell(released, "proof").source.startswith("> ")
    find_cell(submitted, "proof").source = text
    merged = load_submission({"a.ipynb": nbformat.writes(submitted).encode()}, released)
    assert not is_answered(find_cell(merged.nb, "proof"))


def test_explanation_becomes_a_string_with_the_stub():
    answer = 'size = 2  # SOLUTION\nexplanation = r"""\nsecret\n"""  # SOLUTION'
    nb = small_course.create_student_notebook(set_source("plot", answer))
    assert find_cell(nb, "plot").source == 'size = ...\nexplanation = r"""\nYOUR ANSWER HERE\n"""'
