"""The marking page's handling of stray, queued and scrolling keys, in a browser."""

from playwright.sync_api import expect

from tests.support.browser import requires_browser, wait_until

pytestmark = requires_browser


def test_typing_outside_the_comment_field_changes_nothing(marking_page, server_classroom):
    a, b = server_classroom.submit_proofs("ada", "bo")
    page = marking_page.page
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    marking_page.press_keys("f", "Enter", "2")
    for text in ("unclear", "fine, but step 3 is not\n", "see notes", "no proof", "a gap", "why"):
        page.keyboard.type(text)
        marking_page.wait_until_idle()
        assert "changed nothing" in marking_page.get_text("#message"), text
        assert marking_page.get_text("#student") == "Student 2 Unsaved", text
        expect(page.locator("#score")).to_have_value("1")
        expect(page.locator("#comment")).to_have_value("")
        expect(page.locator("dialog[open]")).to_have_count(0)
        marking_page.press_keys("Escape")
    assert [server_classroom.get_manual_grade(student_id).score for student_id in (a, b)] == [
        3,
        None,
    ]


def test_keys_during_a_slow_save_are_queued_unless_it_fails(marking_page, server_classroom):
    a, b, c, d = server_classroom.submit_proofs("ada", "bo", "cy", "di")
    page, pending_routes = marking_page.page, []
    page.route("**/api/save", lambda route: pending_routes.append(route))
    with page.expect_response("**/api/prefetch"):
        marking_page.visit_path(server_classroom.urls.build_question_url("proof"))

    def pop_pending_route():
        wait_until(lambda: page.evaluate("true") and pending_routes)  # `evaluate` runs the handler
        return pending_routes.pop()

    for key in ("f", "Enter", "1", "c", *"Gap", "Control+Enter", "0", "Enter", "f", "Enter"):
        page.keyboard.press(key)
    pop_pending_route().continue_()
    pop_pending_route().continue_()
    pop_pending_route().abort()
    marking_page.wait_until_idle()
    manual_grades = map(server_classroom.get_manual_grade, (a, b, c, d))
    assert [(grade.score, grade.comment) for grade in manual_grades] == [
        (3, ""),
        (1, "Gap"),
        (None, ""),
        (None, ""),
    ]
    assert marking_page.get_text("#answer") == f"Proof by {c}."
    expect(page.locator("#score")).to_have_value("0")


def test_model_answer_is_reachable_by_keyboard_on_a_small_screen(marking_page, server_classroom):
    server_classroom.write_solution(prompt="A long prompt.\n\n" * 40)
    server_classroom.submit_proofs("ada")
    page = marking_page.page
    page.set_viewport_size({"width": 1366, "height": 660})
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    model_answer = page.get_by_text("Its slope is")
    expect(model_answer).not_to_be_in_viewport()
    marking_page.press_keys("m")
    expect(model_answer).to_be_in_viewport(ratio=1)
    marking_page.press_keys("m")
    expect(page.get_by_text("A long prompt.").first).to_be_in_viewport()
