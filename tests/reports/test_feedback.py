"""How the feedback page and the feedback notebook explain a score."""

import html
import re
import shutil
from dataclasses import replace

import nbformat
import pytest
from markupsafe import Markup
from nbformat import v4

from lipkit.notebook.results import CRASHED, Result, serialize_result
from lipkit_grader.gradebook.grades import compute_grades
from lipkit_grader.gradebook.models import WHOLE_SUBMISSION
from lipkit_grader.gradebook.rubric import NEW_ITEM_ID, RubricItem
from lipkit_grader.rendering.markdown import PARSER
from lipkit_grader.reports import feedback
from lipkit_grader.reports.writer import write_reports
from tests.support import tiny_assignment
from tests.support.course import create_course
from tests.support.report_text import edit_rubric, read_body_text
from tests.support.sample_files import encode_base64, make_image

# Text from the criteria, the model answers and the hidden test.
SECRETS = ("secant", "Its slope", "x + x", "double(3)", "MARK SCHEME")
LABELS = ("The setup", "The main step", "The conclusion")


@pytest.fixture
def marked_class(classroom):
    """A class with one student, and a proof whose three items have `LABELS`."""
    classroom.grade_submissions({"ada": classroom.make_notebook()})
    edit_rubric(classroom, lambda items: [replace(i, label=t) for i, t in zip(items, LABELS)])
    return classroom


def read_notebook(classroom, student_id):
    with classroom.open_store() as store:
        content = feedback.render_feedback_notebook(store, compute_grades(store, [student_id])[0])
    notebook = nbformat.reads(content.decode(), 4)
    nbformat.validate(notebook)
    return notebook


def render_notebook_html(notebook):
    """Render the Markdown of `notebook` without a sanitizer, and escape its code."""
    return "".join(
        PARSER.render(cell.source) if cell.cell_type == "markdown" else html.escape(cell.source)
        for cell in notebook.cells
    )


def read_both_formats(classroom, student_id="ada"):
    """Return the text of the page and of the notebook, without punctuation around points."""
    page_text = read_body_text(classroom.get_feedback_path(student_id))
    notebook_text = Markup(render_notebook_html(read_notebook(classroom, student_id))).striptags()
    return page_text, re.sub(r"\(([−+\d][\d. /]*|out of \d)\)", r"\1", notebook_text)


def test_feedback_names_each_lost_point_and_gives_nothing_away(marked_class):
    marked_class.save_mark("ada", None, selected_item_ids=(1, 3), marker="Grace")
    for text in read_both_formats(marked_class):
        assert "✓ The setup 1 / 1 ✗ The main step 0 / 1 ✓ The conclusion 1 / 1" in text
        assert "6 / 9" in text and "A tiny assignment" in text and "triangle inequality" in text
        assert "01_tiny" not in text and "Grace" not in text
    documents = marked_class.read_feedback("ada") + str(read_notebook(marked_class, "ada"))
    assert [secret for secret in SECRETS if secret in documents] == []


@pytest.mark.parametrize(
    ("score", "item_ids", "expected"),
    [
        (3, (), "✓ The setup 1 / 1 ✓ The main step 1 / 1 ✓ The conclusion 1 / 1"),
        (0, (), "✗ The setup 0 / 1 ✗ The main step 0 / 1 ✗ The conclusion 0 / 1"),
        (1.5, (), "• The conclusion out of 1 • Your marker scored the answer as a whole 1.5 / 3"),
        (2.5, (1, 2), "✗ The conclusion 0 / 1 ✓ Your marker's adjustment +0.5"),
        (2.5, (1, 2, 3), "✓ The conclusion 1 / 1 ✗ Your marker's adjustment −0.5"),
    ],
)
def test_feedback_explains_a_typed_score(marked_class, score, item_ids, expected):
    marked_class.save_mark("ada", score, selected_item_ids=item_ids)
    for text in read_both_formats(marked_class):
        assert expected in text


def test_feedback_follows_edits_to_the_rubric(marked_class):
    penalty = RubricItem(NEW_ITEM_ID, -0.25, "Writes x for y.", "Notation")
    comment = RubricItem(NEW_ITEM_ID, 0, "", "See leture 3.")
    edit_rubric(marked_class, lambda items: [*items, penalty, comment])
    marked_class.save_mark("ada", None, selected_item_ids=(1, 3, 4, 5), comment="Nearly.")

    def edit_items(items):
        items[1] = replace(items[1], points=0.5)
        items[4] = replace(items[4], label="See lecture 3.")
        return [items[1], items[0], *items[2:]]

    edit_rubric(marked_class, edit_items)
    for text in read_both_formats(marked_class):
        assert "✗ The main step 0 / 0.5 ✓ The setup 1 / 1" in text and "2.25 / 3" in text
        assert "✗ Notation −0.25 ✓ The rest of the answer 0.5 / 0.5" in text
        assert re.search(r"See lecture 3\..*Nearly\.", text) and "Writes x" not in text


def test_criteria_are_quoted_only_if_configured_and_the_answer_is_marked(marked_class):
    marked_class.grade_submissions({"bo": marked_class.make_notebook()})
    marked_class.save_mark("ada", 1, selected_item_ids=(2,))
    assert "secant" not in marked_class.read_feedback("ada")
    create_course(marked_class.course_root, (), "c.Feedback.quote_scheme = True\n")
    with marked_class.open_store() as store:
        write_reports(store)
    for text in read_both_formats(marked_class):
        assert re.search(r"✓ The main step[^✓✗]*Computes the secant[^✓]*✗[^✓✗]*Concludes", text)
        assert "Its slope" not in text
    assert "secant" not in "".join(read_both_formats(marked_class, "bo"))


def test_check_that_a_marker_decided_no_longer_awaits_one(classroom):
    notebook = classroom.make_notebook(None, tiny_assignment.UNDECIDED_CODE)
    classroom.grade_submissions({"ada": notebook})
    assert all("needs a person" in text for text in read_both_formats(classroom))
    classroom.save_mark("ada", 3, "test")
    for text in read_both_formats(classroom):
        assert "Your marker decided this score" in text and "decided by a marker" in text
        assert "await" not in text and "needs a person" not in text
    notes = classroom.read_grade_table()["ada"]["notes"]
    assert "Exercise 1.1: a marker" in notes and "await" not in notes
    assert "Decided by a marker 1" in read_body_text(classroom.report_path)


def test_answer_in_a_document_is_said_to_be_marked_from_it(classroom):
    files = {classroom.notebook_filename: classroom.make_notebook(None), "proofs.pdf": "%PDF-1.4"}
    classroom.grade_submissions({"ada": files})
    classroom.save_mark("ada", 3)
    for text in read_both_formats(classroom):
        assert "Marked from proofs.pdf." in text and "Nothing was written" not in text
        assert "A marker will look for this answer in proofs.pdf." in text  # the plot


def test_hidden_crash_shows_its_type_and_line(classroom, monkeypatch):
    result = Result("", "test", CRASHED, "", "Your code stopped with KeyError.", "return {}[x]")
    monkeypatch.setattr(tiny_assignment, "serialize_result", lambda _: serialize_result(result))
    classroom.grade_submissions({"ada": classroom.make_notebook()})
    for text in read_both_formats(classroom):
        assert "crashed. Your code stopped with KeyError. return {}[x]" in text


def test_held_work_shows_its_total_or_its_marks_for_each_question(classroom):
    classroom.grade_submissions({"cut": classroom.make_notebook()[:300]})
    assert all("not a score of zero" in text for text in read_both_formats(classroom, "cut"))
    classroom.save_mark("cut", 6, WHOLE_SUBMISSION, comment="Marked from your email.")
    for text in read_both_formats(classroom, "cut"):
        assert "6 / 9" in text and "by hand" in text and "from your email" in text
    for cell_id, score, item_ids in (("test", 4, ()), ("proof", 1, (1,)), ("plot", 2, ())):
        classroom.save_mark("cut", score, cell_id, selected_item_ids=item_ids)
    for text in read_both_formats(classroom, "cut"):
        assert "7 / 9" in text and "✗ Part 2 of 3 0 / 1" in text


def test_pages_need_only_the_records_and_use_the_deadlines_zone(classroom):
    files = {
        classroom.notebook_filename: classroom.make_notebook(),
        "timestamp.txt": "2027-02-03 12:00 UTC",
    }
    classroom.grade_submissions({"ada": files}, due="2027-02-01 23:59 America/New_York")
    shutil.rmtree(classroom.course_root / "solutions" / classroom.assignment_name)
    classroom.save_mark("ada", 1, selected_item_ids=(1,))
    for text in read_both_formats(classroom):
        assert "Handed in late on 3 Feb 2027, 07:00 EST" in text and "✗ Part 2 of 3" in text
    report_text = read_body_text(classroom.report_path)
    assert "A tiny assignment" in report_text and "Due on 1 Feb 2027, 23:59 EST" in report_text
    assert "Computes the secant" in report_text


def test_notebook_that_exhausts_memory_leaves_the_marks(marked_class, monkeypatch):
    def raise_memory_error(*_args):
        raise MemoryError

    monkeypatch.setattr(feedback, "load_current_renderer", raise_memory_error)
    marked_class.save_mark("ada", None, selected_item_ids=(1, 3))
    for text in read_both_formats(marked_class):
        assert "6 / 9" in text and "✗ The main step 0 / 1" in text


def test_feedback_notebook_embeds_images_and_keeps_html_as_text(classroom):
    image = encode_base64(make_image(41))
    markup = (
        '<script>alert(1)</script> <img src=x onerror="alert(1)"> ![](https://example.org/a.png)'
    )
    outputs = [v4.new_output("display_data", {"image/png": image})]
    html_output = v4.new_output("display_data", {"text/html": markup, "text/plain": "a table"})
    notebook_json = classroom.make_notebook(
        f"Since $a<b$, see ![scan](attachment:a.png).\n\n{markup}\n\n```",
        plot="draw = 1",
        proof_attachments={"a.png": {"image/png": image}},
        plot_outputs=outputs,
        cells_after_proof=[v4.new_code_cell("table", outputs=[html_output])],
    )
    solution_path = next(classroom.course_root.glob("solutions/*/*.ipynb"))
    solution_path.write_text(solution_path.read_text().replace("# A tiny", "# 01. A tiny"))
    classroom.grade_submissions({"ada": notebook_json})
    classroom.save_mark("ada", 2, comment=f"One line.\nAnother. {markup}")
    edit_rubric(classroom, lambda items: [replace(item, label=markup) for item in items])
    notebook = read_notebook(classroom, "ada")
    page_html = render_notebook_html(notebook)
    assert re.findall(r"<(?:script|img)[^>]*>", page_html) == [
        f'<img src="data:image/png;base64,{image}" alt="scan" />'
    ]
    assert "&lt;script&gt;" in page_html and "One line.<br" in page_html
    assert "<summary>The question</summary>" in page_html and "<ol" not in page_html
    assert "$a< b$" in nbformat.writes(notebook)
    output_data = [o.get("data", {}) for c in notebook.cells for o in c.get("outputs", [])]
    assert {key for data in output_data for key in data} == {"image/png", "text/plain"}
    assert not any(cell.metadata or cell.get("attachments") for cell in notebook.cells)
    assert notebook == read_notebook(classroom, "ada")
