"""One edit to a rubric reaches every marked answer, and an edit to the notebook moves no score."""

from dataclasses import replace

import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit_grader.gradebook import rubric_editing
from lipkit_grader.gradebook.rubric import NEW_ITEM_ID, RubricItem
from tests.support.instructor import get_totals
from tests.support.tiny_assignment import ASSIGNMENT_NAME, make_notebook_json

SCHEME = ["Finds the slope.", "Bounds every difference.", "States a conclusion."]
INITIAL_TOTALS = ["10", "8", "8.5", "7"]


@pytest.fixture
def marked_class(instructor):
    """Students who earned every item, two items, two items and half a point, and a typed score."""
    instructor.edit_solution(scheme=SCHEME)
    instructor.grade_submissions(**dict.fromkeys("abcd", make_notebook_json()))
    instructor.save_mark("a", None, selected_item_ids=(1, 2, 3))
    instructor.save_mark("b", None, selected_item_ids=(1, 3), marker="Ada")
    instructor.save_mark("c", 4.5, selected_item_ids=(2, 3))
    instructor.save_mark("d", 3)
    return instructor


def edit_rubric(instructor, edit_items):
    """Save the items that `edit_items` returns when it is called with the current ones."""
    with instructor.open_store() as store:
        rubric = store.get_rubric("proof")
        items = edit_items(*rubric.items)
        preview = rubric_editing.preview_rubric(store, "proof", items)
        edit = rubric_editing.save_rubric(store, "proof", items, "", rubric.version_token)
    assert preview.affected_student_ids == edit.affected_student_ids
    return edit


def undo_edit(instructor):
    with instructor.open_store() as store:
        rubric_editing.undo_rubric_edit(store, "proof", store.get_rubric("proof").version_token)


def read_totals(instructor):
    """Return the totals in the grade table, and assert that nbgrader's are the same."""
    rows = instructor.refresh_grade_table()
    with instructor.open_gradebook() as gradebook:
        scores = [gradebook.find_submission(ASSIGNMENT_NAME, key).score for key in rows]
    assert scores == list(map(float, get_totals(rows)))
    return get_totals(rows)


def test_repricing_reaches_every_score_and_can_be_undone(marked_class):
    version_token = marked_class.get_mark("b").version_token
    edit = edit_rubric(marked_class, lambda a, b, c: [a, replace(b, points=1), c])
    assert edit.rescored_student_ids == ["b"]
    assert read_totals(marked_class) == ["10", "9", "8.5", "7"]
    mark = marked_class.get_mark("b")
    assert (mark.version_token, mark.manual_grade.marker) == (version_token, "Ada")

    edit_rubric(marked_class, lambda a, b, c: [replace(a, points=3), b, c])
    assert read_totals(marked_class) == ["10", "9", "7.5", "7"]
    undo_edit(marked_class)
    undo_edit(marked_class)
    assert read_totals(marked_class) == INITIAL_TOTALS
    with pytest.raises(UsageError, match="no edit to undo"):
        undo_edit(marked_class)


def test_undoing_a_deletion_restores_the_selections(marked_class):
    edit_rubric(marked_class, lambda _, b, c: [c, b])
    assert read_totals(marked_class) == ["10", "8", "10", "7"]
    assert marked_class.get_mark("b").manual_grade.selected_item_ids == (3,)
    undo_edit(marked_class)
    assert read_totals(marked_class) == INITIAL_TOTALS
    assert marked_class.get_mark("b").manual_grade.selected_item_ids == (1, 3)


def test_repricing_respects_formgrader_and_reaches_an_earlier_answer(marked_class):
    marked_class.save_mark_with_nbgrader("c", 3)
    marked_class.grade_submissions(b=make_notebook_json(proof="Another."))
    edit_rubric(marked_class, lambda a, b, c: [replace(a, points=1), replace(b, points=1), c])
    marked_class.grade_submissions(b=make_notebook_json() + " ")
    assert read_totals(marked_class) == ["10", "9", "8", "7"]


def test_shared_comment_is_corrected_and_priced_once(marked_class):
    edit_rubric(marked_class, lambda *items: [*items, RubricItem(NEW_ITEM_ID, 0, "", "Wyh?")])
    marked_class.save_mark("c", 4.5, selected_item_ids=(2, 3, 4))
    marked_class.save_mark("d", 3, selected_item_ids=(4,))
    edit = edit_rubric(marked_class, lambda *items: [*items[:3], replace(items[3], label="Why?")])
    assert (edit.affected_student_ids, edit.rescored_student_ids) == (["c", "d"], [])
    assert read_totals(marked_class) == INITIAL_TOTALS
    assert "Why?" in marked_class.read_feedback("d")
    edit_rubric(marked_class, lambda *items: [*items[:3], replace(items[3], points=-1)])
    assert read_totals(marked_class) == ["10", "8", "7.5", "6"]


def test_invalid_or_concurrent_edit_is_rejected(marked_class):
    with marked_class.open_store() as store:
        rubric = store.get_rubric("proof")
        first_item, token = rubric.items[0], rubric.version_token
        for item in (
            replace(first_item, points=7),
            replace(first_item, points=float("nan")),
            replace(first_item, item_id=9),
            RubricItem(NEW_ITEM_ID, 0, " ", ""),
        ):
            with pytest.raises(UsageError):
                rubric_editing.save_rubric(store, "proof", [item], "", token)
        edit = rubric_editing.save_rubric(store, "proof", rubric.items, "Be kind.", token)
        with pytest.raises(rubric_editing.RubricConflictError) as error_info:
            rubric_editing.save_rubric(store, "proof", [], "", token)
    assert error_info.value.rubric == edit.rubric


def test_selections_and_page_edits_survive_edits_to_the_scheme(marked_class):
    comment = RubricItem(NEW_ITEM_ID, 0, "", "Neat.")
    edit_rubric(marked_class, lambda a, b, c: [replace(a, label="Slope"), b, c, comment])
    marked_class.edit_solution(scheme=["Bounds each difference.", SCHEME[0], SCHEME[2]])
    marked_class.grade_submissions()
    mark = marked_class.get_mark("b")
    assert [item.criterion for item in mark.selected_items] == [SCHEME[0], SCHEME[2]]
    assert [(item.item_id, item.label) for item in mark.rubric.items] == [
        (2, "Part 1 of 3"),
        (1, "Slope"),
        (3, "Part 3 of 3"),
        (4, "Neat."),
    ]
    assert mark.rubric.items[0].criterion == "Bounds each difference."

    marked_class.edit_solution(scheme=["Is tidy.", "Bounds each difference.", SCHEME[0]])
    assert "gained or lost a line" in marked_class.run_command("grade")
    assert read_totals(marked_class) == INITIAL_TOTALS


def test_unmarked_question_takes_the_new_scheme_with_equal_points(instructor):
    instructor.edit_solution(scheme=SCHEME)
    instructor.grade_submissions(a=make_notebook_json())
    instructor.edit_solution(scheme=SCHEME[1:])
    instructor.grade_submissions()
    items = instructor.get_mark("a").rubric.items
    assert [(item.item_id, item.points) for item in items] == [(2, 3), (3, 3)]
