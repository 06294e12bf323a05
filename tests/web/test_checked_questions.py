"""Browser tests of marking the questions that a rubric test has wholly or partly decided."""

import io
from base64 import b64encode

from nbformat import v4
from PIL import Image

from tests.support.accessibility import find_serious_violations
from tests.support.browser import requires_browser
from tests.support.checked_classroom import add_rubric_tests, make_plot_answer, make_proof_answer
from tests.support.marking_page import MarkingPage

pytestmark = requires_browser
LONG_NAME = "Maria Goeppert-Mayer de la Cruz"


def list_selected_keys(page):
    return page.locator('#rubric [aria-checked="true"] kbd').all_inner_texts()


def test_marker_completes_or_overrules_the_decisions(page, marking_server, server_classroom):
    classroom = add_rubric_tests(server_classroom)
    page.set_viewport_size({"width": 1366, "height": 768})
    marking_page = MarkingPage(page, marking_server.login_url, LONG_NAME)
    first, second, third = classroom.sort_by_alias("abc")
    classroom.grade_submissions(
        {
            key: classroom.make_notebook(
                make_proof_answer(3, f'"""$\\frac12$, says **{key}**."""'),
                plot=make_plot_answer("[0, 0]") + f"  # {key}",
            )
            for key in "abc"
        }
    )
    marking_page.visit_path(classroom.urls.start)
    assert list_selected_keys(page) == ["1"]
    assert page.locator("#rubric .decision").all_inner_texts() == ["check ✓", "check ✗", "to mark"]
    assert "Divide the rise" in marking_page.get_text("#answer")
    assert marking_page.get_text("#answer strong") == first
    marking_page.press_keys("Enter")
    assert "No mark yet" in marking_page.get_text("#message")
    marking_page.press_keys("f", "Enter", "0", "Enter", "x", "Enter")
    grades = [classroom.get_manual_grade(key) for key in (first, second, third)]
    expected = [(2, (1, 3)), (1, (1,)), (None, ())]
    assert [(grade.score, grade.selected_item_ids) for grade in grades] == expected

    marking_page.visit_path(classroom.urls.build_question_url("proof", first, "all"))
    assert LONG_NAME in marking_page.get_text("#marked-by")
    for selector in ("#student", "#marker-name"):
        assert page.locator(selector).evaluate("e => e.scrollWidth <= e.clientWidth")

    marking_page.visit_path(classroom.urls.build_question_url("plot", first, "all"))
    assert marking_page.get_text("#progress-text") == "3 of 3 marked"
    assert (marking_page.get_text("#mark-status"), list_selected_keys(page)) == ("Automatic", ["2"])
    marking_page.press_keys("1", "Enter", "2", "Enter")
    marking_page.fill_field("c", "Look again.")
    marking_page.press_keys("Escape", "Enter")
    marks = [classroom.get_student_grade(key).marks["plot"] for key in (first, second, third)]
    assert [(mark.score, mark.manual_grade.score) for mark in marks] == [(2, 2), (0, 0), (1, None)]
    assert marks[2].manual_grade.comment == "Look again."


def test_feedback_page_has_no_serious_accessibility_violation(page, classroom):
    add_rubric_tests(classroom)
    image = io.BytesIO()
    Image.new("RGB", (300, 100), "teal").save(image, "PNG")
    figure = v4.new_output("display_data", {"image/png": b64encode(image.getvalue()).decode()})
    wide_formula = "$$" + " + ".join(f"x_{{{index}}}" for index in range(60)) + "$$"
    added_cells = [
        v4.new_markdown_cell(f"See [the paper](https://example.org) for this.\n\n{wide_formula}"),
        v4.new_code_cell(
            "# A comment\nimport os\n@property\ndef f(): return f'{1}\\n', 2.5, None",
            outputs=[figure],
        ),
    ]
    notebook = classroom.make_notebook(
        make_proof_answer(3), plot=make_plot_answer("[0, 0]"), cells_after_title=added_cells
    )
    classroom.grade_submissions({"ada": notebook})
    classroom.save_mark("ada", None, selected_item_ids=(1, 3), comment="See the secant.")
    for color_scheme in ("light", "dark"):
        page.emulate_media(color_scheme=color_scheme)
        page.goto(classroom.get_feedback_path("ada").as_uri())
        assert find_serious_violations(page) == []
