"""Comparison of the marking page and the feedback page with JupyterLab, on the same proofs."""

import json
from pathlib import Path

import nbformat
import pytest
from nbformat import v4
from playwright.sync_api import expect

from lipkit.notebook import filesystem
from tests.support.browser import requires_browser, run_jupyter_server
from tests.support.sample_proofs import PROOFS

pytestmark = [requires_browser, pytest.mark.slow]
EXTRACT_CONTENT_JS = Path(__file__).with_name("extract_content.js").read_text("utf-8")
IMAGES_LOADED_JS = (
    "() => [...document.images].every((image) => image.complete && image.naturalWidth)"
)


def render_in_jupyterlab(page, directory):
    """Return the content that JupyterLab renders for each of PROOFS, by name."""
    cells = [v4.new_markdown_cell(proof.preamble) for proof in PROOFS.values() if proof.preamble]
    preamble_count = len(cells)
    for proof in PROOFS.values():
        cells.append(v4.new_markdown_cell(proof.source, attachments=proof.attachments))
        for name, content in proof.files.items():
            filesystem.write_atomically(directory / "work" / name, content)
    cells.append(v4.new_markdown_cell("$last$"))
    filesystem.write_atomically(
        directory / "work/proofs.ipynb", nbformat.writes(v4.new_notebook(cells=cells))
    )
    settings_path = (
        "jupyter/lab/user-settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    )
    filesystem.write_atomically(directory / settings_path, json.dumps({"windowingMode": "none"}))
    with run_jupyter_server(directory, "start", "work") as login_url:
        page.goto(login_url.replace("/?", "/lab/tree/proofs.ipynb?"))
        rendered_cells = page.locator(".jp-Notebook .jp-RenderedMarkdown")
        expect(rendered_cells).to_have_count(len(cells))
        expect(rendered_cells.last.locator("mjx-container")).to_have_count(1)
        page.wait_for_function(IMAGES_LOADED_JS)
        contents = [
            cell.evaluate(EXTRACT_CONTENT_JS) for cell in rendered_cells.all()[preamble_count:-1]
        ]
        page.goto("about:blank")
    return dict(zip(PROOFS, contents, strict=True))


def test_proofs_and_images_render_as_in_jupyterlab(page, marking_page, server_classroom, tmp_path):
    submissions = {}
    for student_id, proof in PROOFS.items():
        preamble_cells = [v4.new_markdown_cell(proof.preamble)] if proof.preamble else []
        notebook = server_classroom.make_notebook(
            proof.source, proof_attachments=proof.attachments, cells_after_title=preamble_cells
        )
        submissions[student_id] = {server_classroom.notebook_filename: notebook, **proof.files}
    server_classroom.grade_submissions(submissions)

    def extract_content(selector):
        page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, student_id
        return page.locator(selector).evaluate(EXTRACT_CONTENT_JS)

    page.set_viewport_size({"width": 390, "height": 800})
    marking_contents, feedback_contents = {}, {}
    marking_page.visit_path(server_classroom.urls.build_question_url("proof"))
    for student_id in server_classroom.sort_by_alias(PROOFS):
        marking_contents[student_id] = extract_content("#answer .rendered-source")
        marking_page.press_keys("ArrowRight")
    for student_id in PROOFS:
        page.goto(server_classroom.get_feedback_path(student_id).as_uri())
        feedback_contents[student_id] = extract_content("#proof > .cell-content")
    assert page.blocked_urls == []

    page.set_viewport_size({"width": 1400, "height": 1000})
    expected = render_in_jupyterlab(page, tmp_path)
    assert len(expected) >= 30
    assert expected["break-in-display"] == "<p>⟦a=b+c⏎d=e+f⟧</p>"
    assert marking_contents == expected
    assert feedback_contents == expected
