"""Edits of a rubric and of shared comments on the marking page, operated in a browser."""

from markupsafe import Markup
from playwright.sync_api import expect

from tests.support.browser import requires_browser, run_jupyter_server, wait_until
from tests.support.marking_page import MarkingPage

pytestmark = requires_browser


def list_scores(classroom, student_ids):
    return [classroom.get_manual_grade(student_id).score for student_id in student_ids]


def test_repricing_and_corrected_comment_reach_every_student_and_survive_a_restart(page, classroom):
    a, b, c, d = student_ids = classroom.submit_proofs("ada", "bo", "cy", "di")
    question_url = classroom.urls.build_question_url("proof")
    expected_totals = {a: "6.5", b: "6.5", c: "7", d: "6.5"}
    comment = "Check the <b>sign</b>."
    with (
        run_jupyter_server(classroom.course_root, "mark") as login_url,
        page.context.browser.new_context() as context,
    ):
        first = MarkingPage(page, login_url)
        second = MarkingPage(context.new_page(), login_url, "Alan")
        first.visit_path(question_url)
        first.press_keys("1", "2")
        first.fill_field("c", "Chekc the sign.")
        first.press_keys("Control+Enter", "1", "2", "r", "1", "Enter", "f", "Enter")
        first.press_keys("ArrowLeft")
        second.visit_path(question_url)
        second.press_keys("1", "2", "r", "1")
        assert list_scores(classroom, student_ids) == [2, 2, 3, None]

        rows = first.open_rubric_editor()
        rows.nth(2).get_by_label("Points").fill("0,5")
        rows.nth(2).get_by_label("Label").fill("The conclusion")
        expect(rows.nth(3)).to_contain_text("On 2 answers")
        rows.nth(3).get_by_label("Shared comment").fill(comment)
        expect(page.locator("#editor-status")).to_contain_text("and 2 scores")
        first.click_button("Apply to all")
        second.press_keys("Enter")  # this draft was begun before the repricing
        assert second.get_text("#message").startswith("Saved 2.5 / 3")
        assert list_scores(classroom, student_ids) == [2.5, 2.5, 3, 2.5]

        def is_published():
            table = classroom.read_grade_table()
            totals = {student_id: table[student_id]["total"] for student_id in student_ids}
            return totals == expected_totals and "Alan" in classroom.report_path.read_text("utf-8")

        wait_until(is_published)
        for student_id in (a, b, d):
            feedback = Markup(classroom.read_feedback(student_id)).striptags()
            for expected in ("2.5 / 3", "Check the sign.", "The conclusion"):
                assert expected in feedback
            assert "Chekc" not in feedback
        assert "Check the" not in classroom.read_feedback(c)
        assert "Check the sign." in Markup(classroom.report_path.read_text("utf-8")).striptags()

    with run_jupyter_server(classroom.course_root, "mark") as login_url:
        first = MarkingPage(page, login_url)
        first.visit_path(classroom.urls.build_question_url("proof", d))
        expect(page.locator("#score")).to_have_value("2.5")
        assert first.get_text("#marked-by") == "by Alan"
        assert first.get_text("#comments [aria-checked=true] span") == comment
        first.open_rubric_editor()
        first.click_button("Undo the last edit")
        expect(page.locator("#score")).to_have_value("2")
        assert list_scores(classroom, student_ids) == [2, 2, 3, 2]


def test_items_are_reordered_added_and_deleted_and_each_edit_is_undone(
    marking_page, server_classroom
):
    (student_id,) = server_classroom.submit_proofs("ada")
    server_classroom.save_mark(student_id, 2, selected_item_ids=(1, 2))
    page = marking_page.page
    marking_page.visit_path(server_classroom.urls.build_question_url("proof", student_id))
    items = page.locator("#rubric [role=checkbox]")
    selected_items = page.locator("#rubric [aria-checked=true] .cell-content")

    rows = marking_page.open_rubric_editor()
    rows.nth(2).get_by_label("Move up").click()
    rows.nth(2).get_by_label("Criterion").fill("Finds the slope.")
    marking_page.click_button("Add an item")
    page.keyboard.type("Divides by zero.")
    rows.nth(3).get_by_label("Label").fill("An invalid step")
    rows.nth(3).get_by_label("Points").fill("half")
    marking_page.click_button("Apply to all")
    assert 'not "half"' in marking_page.get_text("#editor-status")
    rows.nth(3).get_by_label("Points").fill("-0.5")
    marking_page.click_button("Apply to all")
    expect(items.nth(1)).to_contain_text("Concludes.")
    expect(selected_items).to_contain_text(["Takes two points", "Finds the slope."])
    marking_page.press_keys("4", "Enter", "ArrowLeft")
    assert list_scores(server_classroom, [student_id]) == [1.5]

    marking_page.open_rubric_editor().nth(3).get_by_label("Delete").click()
    expect(page.locator("#editor-status")).to_have_text("This changes 1 answer and 1 score.")
    marking_page.click_button("Apply to all")
    assert list_scores(server_classroom, [student_id]) == [2]
    marking_page.press_keys("Control+z")
    assert list_scores(server_classroom, [student_id]) == [1.5]
    expect(selected_items).to_have_count(3)
    marking_page.press_keys(*["Control+z"] * 3)
    expect(items).to_contain_text(["Takes two points", "Computes the secant.", "Concludes."])
    assert server_classroom.get_manual_grade(student_id).selected_item_ids == (1, 2)


def test_undoing_the_reuse_of_a_comment_leaves_it_on_its_first_answer(
    marking_page, server_classroom
):
    a, _ = server_classroom.submit_proofs("ada", "bo")
    server_classroom.save_mark(a, 1, comment="Why?")
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    marking_page.press_keys("r", "1")
    assert server_classroom.get_manual_grade(a).selected_item_ids == (4,)
    marking_page.press_keys("Control+z", "Control+z")
    manual_grade = server_classroom.get_manual_grade(a)
    assert (manual_grade.score, manual_grade.comment, manual_grade.selected_item_ids) == (
        1,
        "Why?",
        (),
    )


def test_adjustment_leaves_the_selected_items_alone(marking_page, server_classroom):
    a, b = server_classroom.submit_proofs("ada", "bo")
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    marking_page.press_keys("1", "2")
    marking_page.fill_field("s", "1.5")
    marking_page.press_keys("Enter", "1")
    marking_page.fill_field("s", "-0.25")
    marking_page.press_keys("Escape", "3")
    expect(marking_page.page.locator("#score")).to_have_value("1.75")
    marking_page.press_keys("Enter")
    manual_grades = map(server_classroom.get_manual_grade, (a, b))
    assert [
        (grade.score, grade.selected_item_ids, grade.adjustment) for grade in manual_grades
    ] == [
        (1.5, (1, 2), -0.5),
        (1.75, (1, 3), -0.25),
    ]
