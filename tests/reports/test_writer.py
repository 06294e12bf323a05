"""The content of the feedback pages and the class report."""

from nbformat import v4

from tests.support import tiny_assignment
from tests.support.browser import requires_browser
from tests.support.course import create_course
from tests.support.report_text import read_body_text
from tests.support.sample_files import encode_base64, make_image


def test_feedback_omits_a_stale_mark_and_its_comment(classroom):
    classroom.grade_submissions({"ada": classroom.make_notebook("A fine proof.")})
    classroom.save_mark("ada", 3, comment="Lovely.", flagged=True)
    text = read_body_text(classroom.get_feedback_path("ada"))
    assert "7 / 9" in text and "Lovely." in text and "flag" not in text.lower()
    classroom.grade_submissions({"ada": classroom.make_notebook("Trivial.")})
    text = read_body_text(classroom.get_feedback_path("ada"))
    assert "4 / 9 so far" in text and "Not marked yet" in text
    assert "Lovely" not in text and "3 / 3" not in text


def test_feedback_lists_overrides_and_penalties_beside_the_total(classroom):
    create_course(classroom.course_root, (), "c.Lateness.percent_per_day = 10\n")
    late_submission = {
        classroom.notebook_filename: classroom.make_notebook(None, tiny_assignment.INCORRECT_CODE),
        "timestamp.txt": "2027-02-03 12:00 UTC",
    }
    classroom.grade_submissions({"ada": late_submission}, due="2027-02-01 23:59 UTC")
    classroom.save_mark("ada", 4, "test")
    summary, _, details = read_body_text(classroom.get_feedback_path("ada")).partition(
        "Exercise 1.1. Doubling"
    )
    assert "3.2 / 9" in summary and "Late penalty of 0.8 (2 days late)" in summary
    assert "from 0 to 4" in summary and "Your marker set this score" in details
    assert "Overridden by a marker 1" in read_body_text(classroom.report_path)


def test_attachments_with_the_same_name_stay_in_their_own_cells(classroom):
    first, second = (
        {"image.png": {"image/png": encode_base64(make_image(width))}} for width in (41, 42)
    )
    added_cell = v4.new_markdown_cell("Two ![](attachment:image.png) end", attachments=second)
    proof = "One ![](attachment:image.png) and"
    classroom.grade_submissions(
        {
            "ada": classroom.make_notebook(
                proof, proof_attachments=first, cells_after_proof=[added_cell]
            )
        }
    )
    page_html = classroom.read_feedback("ada")
    expected_order = [
        "One <img",
        encode_base64(make_image(41)),
        "Two <img",
        encode_base64(make_image(42)),
        "> end",
    ]
    assert sorted(expected_order, key=page_html.index) == expected_order


@requires_browser
def test_report_rows_expand_to_links_to_their_students(page, classroom):
    submissions = {
        student_id: classroom.make_notebook() for student_id in ("ada", "bo", "cy", "di")
    }
    classroom.grade_submissions(
        submissions
        | {"ed": classroom.make_notebook(code=tiny_assignment.INCORRECT_CODE), "cut #1": "{"}
    )
    classroom.save_mark("ada", 3)
    classroom.save_mark("bo", 2, selected_item_ids=(1, 3), comment="One line.\nAnother.")
    classroom.save_mark("cy", 1.5)  # a typed score, so the earned rubric items are unknown
    page.goto(classroom.report_path.as_uri())

    def expand_row(selector, label):
        row = page.locator(f"{selector} details", has_text=label)
        row.locator("summary").click()
        return row.locator(".students a")

    assert expand_row("#proof", "Still to mark").all_inner_texts() == ["di", "ed"]
    assert expand_row("#mistakes + div", "Exercise 1.1").all_inner_texts() == ["ed"]
    assert page.get_by_text("Missed:").count() == 1
    assert "1 of 2" in page.locator("#proof .missed").inner_text()
    expand_row("#proof", "Computes the secant").click()
    assert page.locator("#proof .comment").inner_text() == "One line.\nAnother."
    page.go_back()
    page.get_by_text("cut #1").click()
    assert "has not been graded" in page.locator("main").inner_text()
