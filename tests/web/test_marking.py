"""The marking pages, operated in a browser."""

import json
import re
import shutil

import pytest
from nbformat import v4
from playwright.sync_api import expect

from lipkit_grader.gradebook.models import ManualGrade
from lipkit_grader.hashing import hash_json
from lipkit_grader.web.urls import get_student_alias
from tests.support import tiny_assignment
from tests.support.browser import requires_browser, wait_until
from tests.support.marking_page import MARKER_NAME, MarkingPage
from tests.support.sample_files import PDF_BYTES, SCRIPT_HTML, encode_base64, make_image

pytestmark = requires_browser


def make_grade(*args, **fields):
    return ManualGrade(*args, marker=MARKER_NAME, **fields)


def test_class_can_be_marked_with_only_the_keyboard(marking_page, server_classroom):
    a, b, c, d = server_classroom.submit_proofs("ada", "bo", "cy", "di", plot="draw = 1")
    comment = "Why is $w_j \\ge 0$?\nSee the notes."
    marking_page.visit_path(server_classroom.urls.start)
    for expected in ("Prove that doubling", "Its slope is", "Computes the secant", f"Proof by {a}"):
        assert expected in marking_page.get_text("main")

    marking_page.press_keys("f", "Enter")
    marking_page.press_keys("1", "2", "3", "2")
    marking_page.fill_field("c", comment)
    expect(marking_page.page.locator("#preview .tex")).to_be_visible()
    marking_page.press_keys("Control+Enter")
    marking_page.fill_field("s", "2,5")
    marking_page.press_keys("Escape", "r", "1", "Enter")
    marking_page.press_keys("Enter")
    assert "No mark yet" in marking_page.get_text("#message")
    assert marking_page.get_text("#progress-text") == "3 of 4 marked"
    marking_page.press_keys("0", "Enter")
    marking_page.press_navigation_key("Enter")
    assert "Exercise 1.3" in marking_page.get_text("h1")
    marking_page.press_keys("f", "Enter")  # the four plots are identical
    marking_page.press_navigation_key("Enter")
    assert "Every answer is marked" in marking_page.get_text("main")

    assert [server_classroom.get_manual_grade(student_id) for student_id in (a, b, c, d)] == [
        make_grade(3, selected_item_ids=(1, 2, 3)),
        make_grade(2, selected_item_ids=(1, 3, 4)),  # reusing the comment made it item 4
        make_grade(2.5, selected_item_ids=(4,)),
        make_grade(0),
    ]
    totals = {a: "9", b: "8", c: "8.5", d: "6"}
    wait_until(
        lambda: all(
            server_classroom.read_grade_table()[student_id]["total"] == total
            for student_id, total in totals.items()
        )
    )
    wait_until(lambda: "See the notes" in server_classroom.read_feedback(b))
    assert marking_page.page.blocked_urls == []


def test_undo_flags_and_filters(marking_page, server_classroom):
    a, b, c = server_classroom.submit_proofs("ada", "bo", "cy")
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    marking_page.press_keys("1", "f", "Enter", "u")
    assert server_classroom.get_manual_grade(a) == ManualGrade()
    assert marking_page.get_text("#answer") == f"Proof by {a}."
    assert marking_page.get_text("#mark-status") == "Unsaved"
    marking_page.press_keys("u", "Enter")
    assert server_classroom.get_manual_grade(a) == make_grade(1, selected_item_ids=(1,))

    marking_page.press_keys("x", "Enter")
    marking_page.fill_field("s", "4")
    marking_page.press_keys("Enter")
    assert "from 0 to 3" in marking_page.get_text("#message")
    assert server_classroom.get_manual_grade(c) == ManualGrade()
    marking_page.page.hover("#score")
    marking_page.page.mouse.wheel(0, 300)
    expect(marking_page.page.locator("#score")).to_have_value("4")
    marking_page.press_keys("Escape", "Backspace")
    marking_page.fill_field("s", "3+1")
    marking_page.press_keys("Enter")
    assert server_classroom.get_manual_grade(c) == make_grade(3, extra_credit=1)
    assert "1 flagged" in marking_page.get_text("#finished-summary")

    marking_page.press_keys("v", "v")
    assert marking_page.get_text("#answer") == f"Proof by {b}."
    marking_page.press_keys("v", "ArrowRight", "ArrowLeft", "0")
    marking_page.page.reload()
    marking_page.wait_until_idle()
    marking_page.press_keys("u")
    assert marking_page.get_text("#answer") == f"Proof by {a}."
    assert marking_page.get_text("#mark-status") == "Saved"


def test_draft_survives_reload_and_network_failure(marking_page, server_classroom):
    a, _ = server_classroom.submit_proofs("ada", "bo")
    page = marking_page.page
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    marking_page.press_keys("2")
    marking_page.fill_field("c", "Half a thou")
    page.reload()
    marking_page.wait_until_idle()
    expect(page.locator("#comment")).to_have_value("Half a thou")
    assert marking_page.get_text("#mark-status") == "Unsaved"

    page.route("**/api/*", lambda route: route.abort())
    marking_page.press_keys("Enter")
    assert "Not saved" in marking_page.get_text("#message")
    assert marking_page.get_text("#mark-status") == "Unsaved"
    page.unroute("**/api/*")
    marking_page.press_keys("ArrowRight")
    page.get_by_text("1 unsaved elsewhere").click()
    expect(page.locator("#comment")).to_have_value("Half a thou")
    marking_page.press_keys("Enter")
    assert server_classroom.get_manual_grade(a) == make_grade(
        1, "Half a thou", selected_item_ids=(2,)
    )
    expect(page.locator("#drafts")).to_be_hidden()


def test_drafts_of_version_0_2_open_and_retain_their_format(marking_page, server_classroom):
    server_classroom.submit_proofs("ada")
    server_classroom.save_mark("ada", 1, selected_item_ids=(2,), extra_credit=0.5)
    course_key = hash_json(str(server_classroom.output_directory.resolve()))[:12]
    alias = get_student_alias(server_classroom.assignment_name, "ada")
    storage_key = f"lipkit.draft.{course_key}.{alias}.proof"
    path = f"/lipkit/{server_classroom.assignment_name}/mark?cell=proof&student={alias}"
    record = {
        "draft": {"score": "2", "ticks": [1, 3], "comment": "Half a thou", "flagged": False},
        "basis": hash_json("the digests of version 0.2"),
        "entry": {"score": 1, "comment": "", "ticks": [2], "flagged": False, "extra": 0.5},
        "address": path,
    }
    page = marking_page.page
    page.evaluate("(args) => localStorage.setItem(...args)", [storage_key, json.dumps(record)])

    marking_page.visit_path(path)
    expect(page.locator("#comment")).to_have_value("Half a thou")
    marking_page.press_keys("x")
    record["draft"]["flagged"] = True
    record["basis"] = server_classroom.get_student_grade("ada").marks["proof"].inputs.key
    record["entry"]["adjustment"] = 0
    assert json.loads(page.evaluate("(key) => localStorage.getItem(key)", storage_key)) == record
    marking_page.press_keys("Enter")
    assert server_classroom.get_manual_grade("ada") == make_grade(2, "Half a thou", (1, 3), True)


def test_mark_for_changed_answer_is_rejected_and_both_versions_are_shown(
    marking_page, server_classroom
):
    server_classroom.grade_submissions({"ada": server_classroom.make_notebook("The first proof.")})
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    server_classroom.grade_submissions({"ada": server_classroom.make_notebook("The second proof.")})
    marking_page.press_keys("f", "Enter", "Enter")
    assert server_classroom.get_manual_grade("ada") == ManualGrade()
    assert "changed while you marked" in marking_page.get_text("#suggestion")
    assert "The second proof" in marking_page.get_text("#answer")
    assert "The first proof" in marking_page.get_text(".previous-version")
    assert [marking_page.get_text(f"#answer {tag}") for tag in ("del", "ins")] == [
        "first",
        "second",
    ]
    marking_page.press_keys("a", "Enter")
    assert server_classroom.get_manual_grade("ada").score == 3

    server_classroom.grade_submissions({"ada": server_classroom.make_notebook("Trivial.")})
    marking_page.visit_path(
        server_classroom.urls.build_question_url("proof", filter_name="changed")
    )
    assert marking_page.get_text("#mark-status") == "Changed"
    assert "The second proof" in marking_page.get_text(".previous-version")
    assert marking_page.get_text("#answer ins") == "Trivial"
    assert "before the answer changed" in marking_page.get_text("#suggestion")
    marking_page.press_keys("0", "Enter")
    assert not server_classroom.get_student_grade("ada").marks["proof"].is_pending


def test_concurrent_markers_get_different_answers_and_conflicts_are_detected(
    marking_page, server_classroom, marking_server
):
    a, b, c = server_classroom.submit_proofs("ada", "bo", "cy")
    errors = []
    with marking_page.page.context.browser.new_context() as context:
        second_page = MarkingPage(context.new_page(), marking_server.login_url)
        second_page.page.on("pageerror", lambda error: errors.append(error))
        marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
        second_page.visit_path(server_classroom.urls.build_question_url("proof"))
        assert second_page.get_text("#answer") == f"Proof by {b}."
        marking_page.press_keys("f", "Enter")
        assert marking_page.get_text("#answer") == f"Proof by {c}."
        second_page.press_keys("f", "Enter")
        assert "1 with other markers" in second_page.get_text("#finished-summary")

        second_page.visit_path(server_classroom.urls.build_question_url("proof", c))
        assert "Another marker" in second_page.get_text("#answer")
        second_page.press_keys("1", "Enter")
    marking_page.press_keys("f", "Enter")
    assert "someone else" in marking_page.get_text("#suggestion")
    assert marking_page.get_text("#message").startswith("Not saved")
    assert marking_page.get_text("#mark-status") == "Not saved"
    assert server_classroom.get_manual_grade(c).score == 1
    assert errors == []


def test_shortcuts_show_names_cells_and_files_without_running_scripts(
    marking_page, server_classroom
):
    scratch_cell = v4.new_code_cell("scratch = 1")
    figure = v4.new_output(
        "display_data", {"image/jpeg": encode_base64(make_image(300, 200, "JPEG"))}
    )
    notebook = server_classroom.make_notebook(
        f"$a^2$ {SCRIPT_HTML}",
        plot="draw()",
        plot_outputs=[figure],
        cells_after_title=[scratch_cell],
    )
    files = {
        "lovelace.pdf": PDF_BYTES,
        "page.html": SCRIPT_HTML,
        "scan.png": make_image(50),
        "helper.py": "k = 2",
        "notes.ipynb": json.dumps(v4.new_notebook(cells=[v4.new_markdown_cell("**Lemma**")])),
    }
    server_classroom.grade_submissions(
        {"lovelace": {server_classroom.notebook_filename: notebook, **files}}
    )
    page = marking_page.page
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    assert "lovelace" not in marking_page.get_text("body") + page.url + page.title()
    assert "1 PDF file" in marking_page.get_text("#answer")
    marking_page.press_keys("n", "t")
    assert "lovelace" in marking_page.get_text("#student-bar")
    assert "$a^2$ <script>" in marking_page.get_text("#answer")
    marking_page.press_keys("w")
    assert "scratch = 1" in marking_page.get_text("#viewer")
    marking_page.press_keys("f", "Escape", "d")
    assert "k = 2" in marking_page.get_text("#viewer")
    assert SCRIPT_HTML in marking_page.get_text("#viewer")
    assert marking_page.get_text("#viewer strong") == "Lemma"
    expect(page.locator("#viewer img")).to_be_visible()
    pdf_response = page.request.get(
        marking_page.origin + page.locator("iframe").get_attribute("src")
    )
    assert (pdf_response.headers["content-type"], pdf_response.body()) == (
        "application/pdf",
        PDF_BYTES,
    )
    html_response = page.request.get(
        marking_page.origin + server_classroom.urls.build_file_url("lovelace", 1, "page.html")
    )
    assert html_response.headers["content-disposition"].startswith("attachment")
    marking_page.press_keys("Escape")
    assert marking_page.get_text("#mark-status") == "Unmarked" and page.title() != "ran"

    marking_page.press_navigation_key("]")
    assert page.locator("#answer img").bounding_box()["width"] > 500


def test_shortcut_shows_supplementary_file_from_another_attempt(marking_page, server_classroom):
    server_classroom.grade_submissions({"lovelace": server_classroom.make_notebook(None)})
    server_classroom.grade_submissions({"lovelace": {"<i>lovelace.pdf": PDF_BYTES}})
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    assert "In attempt 2: 1 PDF file" in marking_page.get_text("#answer")
    assert "lovelace" not in marking_page.get_text("body")
    marking_page.press_keys("d")
    assert "<i>lovelace.pdf" in marking_page.get_text("#viewer")
    assert "attempt 2" in marking_page.get_text("#viewer")
    pdf_path = marking_page.page.locator("iframe").get_attribute("src")
    assert marking_page.page.request.get(marking_page.origin + pdf_path).body() == PDF_BYTES


def test_undecided_checks_overrides_and_held_submissions_can_be_marked(
    marking_page, server_classroom
):
    submissions = {
        "odd": server_classroom.make_notebook(None, code=tiny_assignment.UNDECIDED_CODE),
        "wrong": server_classroom.make_notebook(None, code=tiny_assignment.INCORRECT_CODE),
        "cut": {
            server_classroom.notebook_filename: server_classroom.make_notebook()[:200],
            "proofs.pdf": PDF_BYTES,
        },
    }
    server_classroom.grade_submissions(submissions)
    marking_page.visit_path(server_classroom.urls.start)
    assert "raise ImportError" in marking_page.get_text("#answer")
    assert "suggest" in marking_page.get_text("#suggestion")
    marking_page.press_keys("f", "Enter")
    assert server_classroom.get_student_grade("odd").final_total == 4

    marking_page.visit_path(server_classroom.urls.build_question_url("test", "wrong", "all"))
    assert marking_page.get_text("#mark-status") == "Automatic"
    marking_page.fill_field("s", "3")
    marking_page.press_keys("Enter")
    assert server_classroom.get_student_grade("wrong").marks["test"].is_overridden
    marking_page.press_keys("ArrowLeft", "Backspace", "Enter")
    assert server_classroom.get_student_grade("wrong").final_total == 0

    marking_page.press_navigation_key("o")
    assert "cut short" in marking_page.get_text("#held")
    assert "cut" in marking_page.get_text("#warnings")
    assert "Every answer is marked" not in marking_page.get_text("main")
    marking_page.page.get_by_text("Give a mark").click()
    marking_page.page.get_by_text("give one total").click()
    expect(marking_page.page.locator("h1")).to_contain_text("A total")
    expect(marking_page.page.locator("#answer iframe")).to_be_visible()
    marking_page.fill_field("s", "7")
    marking_page.press_keys("Enter")
    wait_until(lambda: server_classroom.read_grade_table()["cut"]["total"] == "7")

    marking_page.visit_path(server_classroom.urls.build_question_url("test", "cut"))
    for key, prompt in [("0", "Write double"), ("2", "Prove that"), ("f", "Draw it")]:
        assert prompt in marking_page.get_text("#reference-panel")
        expect(marking_page.page.locator("#answer iframe")).to_be_visible()
        marking_page.press_keys(key)
        marking_page.press_navigation_key("Enter")
    assert marking_page.get_text("h1") == "cut"
    assert server_classroom.get_student_grade("cut").final_total == 3


def test_new_score_is_offered_when_a_student_fixes_an_overridden_check(
    marking_page, server_classroom
):
    server_classroom.submit_proofs("ada", code=tiny_assignment.INCORRECT_CODE)
    server_classroom.save_mark("ada", 1, "test")
    server_classroom.submit_proofs("ada")
    marking_page.visit_path(server_classroom.urls.build_question_url("test"))
    assert "The checks now give" in marking_page.get_text("#suggestion")
    marking_page.press_keys("Enter")
    assert "Press A" in marking_page.get_text("#message")
    marking_page.press_keys("a", "Enter")
    mark = server_classroom.get_student_grade("ada").marks["test"]
    assert (mark.score, mark.is_pending, mark.is_overridden) == (4, False, False)


def test_record_saves_an_extension_and_pages_read_only_the_records(marking_page, server_classroom):
    late_submission = {
        server_classroom.notebook_filename: server_classroom.make_notebook(),
        "timestamp.txt": "2027-02-03 12:00 UTC",
    }
    server_classroom.grade_submissions({"ada": late_submission}, due="2027-02-01 18:59-05:00")
    server_classroom.save_mark("ada", 2)
    page = marking_page.page
    marking_page.visit_path(server_classroom.urls.build_student_url("ada"))
    assert "A tiny assignment" in marking_page.get_text("header")
    for local_time in ("1 Feb 2027, 18:59", "handed in 3 Feb 2027, 07:00"):
        assert local_time in marking_page.get_text("main")
    page.fill("[name=days]", "a week")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("number of days")
    assert server_classroom.get_student_grade("ada").is_late
    page.fill("[name=days]", "2,5")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("Extension of 2.5 days")
    assert not server_classroom.get_student_grade("ada").is_late

    server_classroom.write_solution(prompt="Show that doubling is Lipschitz.")
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    assert tiny_assignment.PROMPT in marking_page.get_text("#reference-panel")
    marking_page.visit_path(server_classroom.urls.overview)
    assert "differs" in marking_page.get_text("#checkout-note")
    server_classroom.grade_submissions({"ada": late_submission})
    shutil.rmtree(server_classroom.course_root / "solutions" / server_classroom.assignment_name)
    marking_page.visit_path(server_classroom.urls.overview)
    assert "Every answer is marked" in marking_page.get_text("main")
    assert "done" not in marking_page.get_text("main")
    assert server_classroom.assignment_name not in marking_page.get_text("body")
    assert server_classroom.get_manual_grade("ada").score == 2

    server_classroom.save_mark("ada", 2, flagged=True)
    marking_page.visit_path(server_classroom.urls.overview)
    assert "flag" in marking_page.get_text("#warnings").lower()
    assert "Every answer is marked" not in marking_page.get_text("main")


@pytest.mark.slow
def test_earlier_attempt_can_be_chosen_and_graded(marking_page, server_classroom):
    server_classroom.grade_submissions({"ada": server_classroom.make_notebook("The first proof.")})
    server_classroom.grade_submissions(
        {
            "ada": server_classroom.make_notebook(
                "The second proof.", code=tiny_assignment.INCORRECT_CODE
            )
        }
    )
    marking_page.visit_path(server_classroom.urls.build_student_url("ada"))
    marking_page.page.get_by_text("Grade this one").click(timeout=300_000)
    expect(marking_page.page.locator("main")).to_contain_text("Attempt 1 counts, by your choice")
    wait_until(lambda: server_classroom.read_grade_table()["ada"]["auto_score"] == "4")
    wait_until(lambda: "The first proof" in server_classroom.read_feedback("ada"))


def test_login_is_required_and_does_not_allow_code_execution(marking_page, server_classroom):
    server_classroom.submit_proofs("ada")
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    save_url = f"{marking_page.origin}{server_classroom.urls.overview}/api/save"
    assert marking_page.page.request.post(save_url, data={}).status == 403  # without the XSRF token
    for service in ("kernels", "contents"):
        assert (
            marking_page.page.request.post(f"{marking_page.origin}/api/{service}?token=t").status
            == 403
        )
    marking_page.page.context.clear_cookies(name=re.compile("^(?!lipkit_marker)"))
    for path in (
        server_classroom.urls.report,
        server_classroom.urls.build_file_url("ada", 1, server_classroom.notebook_filename),
    ):
        response = marking_page.page.request.get(marking_page.origin + path, max_redirects=0)
        assert "/login" in response.headers["location"]
    marking_page.press_keys("f", "Enter")
    assert "logged out" in marking_page.get_text("#message")
    assert server_classroom.get_manual_grade("ada") == ManualGrade()


def test_every_page_fits_a_390_pixel_viewport(marking_page, server_classroom):
    long_text = "$$" + "+".join(["x^2"] * 40) + "$$ $" + "+".join(["y"] * 60) + "$ " + "w" * 200
    code = tiny_assignment.INCORRECT_CODE + "  # " + "z" * 200
    student_id = "a-student-with-a-really-quite-long-name@university.example.edu"
    server_classroom.grade_submissions(
        {student_id: server_classroom.make_notebook(long_text, code, "draw = 1"), "cut": "{"}
    )
    server_classroom.save_mark(
        student_id, 1, comment=long_text, selected_item_ids=(2,), flagged=True
    )
    page, urls = marking_page.page, server_classroom.urls
    page.set_viewport_size({"width": 390, "height": 800})
    paths = [
        urls.root,
        urls.overview,
        urls.report,
        urls.build_answer_list_url("proof"),
        urls.build_student_url(student_id),
        urls.build_feedback_url(student_id),
    ]
    paths += [
        urls.build_question_url(""),
        urls.build_question_url("test", student_id),
        urls.build_question_url("proof", student_id),
    ]
    for path in paths:
        marking_page.visit_path(path)
        page.evaluate(
            "document.querySelectorAll('details').forEach((element) => element.open = true)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
    # Wait for the preview, because it moves the buttons down.
    expect(page.locator("#preview .tex").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    marking_page.open_rubric_editor()
    assert page.evaluate("document.getElementById('editor-body').scrollWidth") <= 390
    marking_page.click_button("Cancel")
    page.locator("#rubric").get_by_text("Concludes.").click()
    page.get_by_role("button", name="Save").click()
    wait_until(lambda: server_classroom.get_manual_grade(student_id).score == 2)

    marking_page.visit_path(urls.build_feedback_url(student_id))
    link_height = page.locator(".row a").last.bounding_box()["height"]
    assert link_height < 50  # the link does not wrap after each letter
