"""nbgrader's formgrader with lipkit's submission page, operated in a browser."""

import re

from playwright.sync_api import expect

from tests.support.browser import requires_browser, wait_until
from tests.support.checked_classroom import add_rubric_tests, make_plot_answer
from tests.support.sample_files import SCRIPT_HTML

pytestmark = requires_browser


def test_formgrader_saves_scores_and_flags_and_reports_failures(marking_page, server_classroom):
    proof = f"Since $a^2 < b$, it telescopes. {SCRIPT_HTML}"
    moodle_path = "{}_assignsubmission_file_/" + server_classroom.notebook_filename
    server_classroom.grade_download(
        {
            moodle_path.format("Ada Lovelace_31"): server_classroom.make_notebook(proof),
            moodle_path.format("Bo Cut_32"): "{",
        }
    )
    page = marking_page.page
    marking_page.visit_path(
        f"{server_classroom.urls.formgrader}/{server_classroom.assignment_name}"
    )
    expect(page.locator("a.name-shown")).to_have_text(
        ["Lovelace, Ada"]
    )  # the held submission is not listed
    page.get_by_text("Submission #1").click()
    panel = page.locator(".nbgrader_cell", has=page.locator("#proof"))
    expect(panel.locator(".answer-key")).to_contain_text("Computes the secant")
    expect(panel.locator(".tex").first).to_be_visible()
    page.wait_for_function("formgrader.loaded && formgrader.grades.loaded")

    def enter_score(score):
        page.fill("#proof", score)
        page.locator("#proof").blur()

    enter_score("25")
    expect(page.locator("#not-saved")).to_contain_text("25 is not a score")
    with page.expect_response(lambda response: response.request.method == "PUT") as response_info:
        enter_score("2,5")
    assert response_info.value.json()["manual_score"] == 2.5
    wait_until(lambda: server_classroom.read_grade_table()["31"]["total"] == "6.5")
    page.focus("#proof")
    page.hover("#proof")
    page.mouse.wheel(0, 200)
    expect(page.locator("#proof")).to_have_value("2.5")
    page.keyboard.press("Control+Shift+F")
    expect(page.locator("#statusmessage")).to_have_text("Submission flagged")
    page.route(re.compile("/api/grade/"), lambda route: route.abort())
    enter_score("1")
    expect(page.locator("#not-saved")).to_contain_text("did not answer")
    assert page.title() != "ran" and page.blocked_urls == []


def test_formgrader_rejects_a_score_for_an_answer_that_has_changed(marking_page, server_classroom):
    server_classroom.grade_submissions({"ada": server_classroom.make_notebook("It telescopes.")})
    page = marking_page.page
    marking_page.visit_path(
        f"{server_classroom.urls.formgrader}/{server_classroom.assignment_name}"
    )
    page.get_by_text("Submission #1").click()
    page.wait_for_function("window.formgrader?.loaded && formgrader.grades.loaded")

    server_classroom.grade_submissions({"ada": server_classroom.make_notebook("No idea.")})
    page.fill("#proof", "3")
    with page.expect_response(lambda response: response.request.method == "PUT"):
        page.locator("#proof").blur()
    assert server_classroom.get_student_grade("ada").marks["proof"].score is None
    expect(page.locator("#not-saved")).to_contain_text("has changed")


def test_formgrader_shows_a_rubric_test_within_its_question(marking_page, server_classroom):
    classroom = add_rubric_tests(server_classroom)
    classroom.grade_submissions(
        {"ada": classroom.make_notebook(None, plot=make_plot_answer("[0, 0]"))}
    )
    page = marking_page.page
    marking_page.visit_path(f"{classroom.urls.formgrader}/{classroom.assignment_name}")
    page.get_by_text("Submission #1").click()
    panel = page.locator(".nbgrader_cell", has=page.locator("#plot"))
    expect(panel).to_contain_text("The line is not the graph")
    expect(page.locator("#plot")).to_have_attribute("placeholder", "1")
    assert page.locator("#plot_check").count() == 0
