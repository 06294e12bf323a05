"""Groups of identical answers, markers' names and the list of answers, in a browser."""

from playwright.sync_api import expect

from tests.support.browser import requires_browser
from tests.support.marking_page import MarkingPage
from tests.support.sample_files import SCRIPT_HTML

pytestmark = requires_browser


def test_identical_answers_are_marked_once(marking_page, server_classroom):
    proofs = {"ada": "It is  linear.", "bo": "It is\nlinear. ", "cy": "It is linear.", "di": "No."}
    server_classroom.grade_submissions(
        {student_id: server_classroom.make_notebook(proof) for student_id, proof in proofs.items()}
    )

    def list_scores():
        return [server_classroom.get_manual_grade(student_id).score for student_id in proofs]

    marking_page.visit_path(server_classroom.urls.build_question_url("proof", "ada"))
    assert "2 identical answers" in marking_page.get_text("#group")
    marking_page.press_keys("f", "Enter")
    assert list_scores() == [3, 3, 3, None]
    assert marking_page.get_text("#answer") == "No."
    marking_page.press_keys("Control+z")
    assert list_scores() == [None] * 4
    marking_page.press_keys("g", "Enter")
    assert list_scores() == [3, None, None, None]

    marking_page.visit_path(server_classroom.urls.build_question_url("proof", "bo"))
    assert "An identical answer was given" in marking_page.get_text("#suggestion")
    marking_page.press_keys("1", "Enter")
    assert list_scores() == [3, 1, 1, None]


def test_marker_gives_a_name_once(page, marking_server, server_classroom):
    a, b = server_classroom.submit_proofs("ada", "bo")
    marking_page = MarkingPage(page, marking_server.login_url, marker_name=None)
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    page.keyboard.type("Zoë; <i>N</i>\n")
    marking_page.press_keys("f", "Enter")
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    marking_page.press_keys("0", "Enter", "ArrowLeft")
    assert marking_page.get_text("#marked-by") == "by Zoë; <i>N</i>"
    assert {server_classroom.get_manual_grade(each).marker for each in (a, b)} == {"Zoë; <i>N</i>"}


def test_answer_list_sorts_filters_and_opens_as_a_queue(marking_page, server_classroom):
    a, b, c, _ = server_classroom.submit_proofs("ada", "bo", "cy", "di")
    server_classroom.save_mark(a, 2, selected_item_ids=(1, 2), marker="Alan", flagged=True)
    server_classroom.save_mark(b, 3, selected_item_ids=(1, 2, 3), marker="Edsger")
    server_classroom.save_mark(c, 1, selected_item_ids=(2,), marker="Alan", comment=SCRIPT_HTML)
    page, urls = marking_page.page, server_classroom.urls

    def expect_positions(*positions):
        expect(page.locator("tbody a")).to_have_text([f"Student {each}" for each in positions])

    for parameters, positions in [
        ({"item": "1"}, (1, 2)),
        ({"item": "not-3"}, (1, 3)),
        ({"comment": "SCRIPT"}, (3,)),
        ({"status": "flagged"}, (1,)),
        ({"sort": "-score"}, (2, 1, 3, 4)),
    ]:
        marking_page.visit_path(urls.build_answer_list_url("proof", **parameters))
        expect_positions(*positions)
    assert SCRIPT_HTML in marking_page.get_text("#answers")
    assert a not in marking_page.get_text("#answers").split()
    page.get_by_role("link", name="Score").click()
    expect_positions(4, 3, 1, 2)
    page.wait_for_load_state()  # until the script that submits the filters has run
    page.get_by_label("Marker").select_option("Alan")
    expect_positions(3, 1)

    page.get_by_text("Open as a queue").click()
    expect(page.locator("#answer .rendered-source")).to_have_text(f"Proof by {c}.")
    marking_page.press_keys("f", "Enter")
    assert marking_page.get_text("#answer") == f"Proof by {a}."
    marking_page.press_keys("x", "Enter")
    expect(page.locator("#finished")).to_be_visible()
    markers = [server_classroom.get_manual_grade(student_id).marker for student_id in (c, a)]
    assert markers == ["Grace", "Alan"]  # clearing a flag leaves the score with its marker
