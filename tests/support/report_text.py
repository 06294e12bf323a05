"""Helpers for the tests of the feedback and the class report."""

from markupsafe import Markup

from lipkit_grader.gradebook.rubric_editing import save_rubric
from lipkit_grader.reports.writer import write_reports


def read_body_text(path):
    return Markup(path.read_text("utf-8").partition("<body>")[2]).striptags()


def edit_rubric(classroom, edit_items, cell_id="proof"):
    """Replace the list of the rubric's items with `edit_items` of it, and rewrite the reports."""
    with classroom.open_store() as store:
        rubric = store.get_rubric(cell_id)
        items = edit_items(list(rubric.items))
        save_rubric(store, cell_id, items, rubric.guidance, rubric.version_token)
        write_reports(store)
