"""Browser tests of the JupyterLab that `lipkit start` opens."""

import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

from lipkit.notebook import filesystem
from lipkit_grader.authoring.assignment import fill_model_answers
from lipkit_grader.authoring.build import KERNELSPEC
from tests.support.browser import requires_browser, run_jupyter_server
from tests.support.course import (
    EXTENSION_NAME,
    find_cell_index,
    get_cell,
    load_assignment,
)
from tests.support.unanswered import (
    BROWSER_ASSIGNMENT_NAMES,
    assert_unanswered_run_is_clean,
    count_images,
)

pytestmark = requires_browser
SLIDER_SOURCE = """import lipkit as lk, matplotlib.pyplot as plt
wave = abs
def draw(height=1):
    plt.plot([0, wave(height)])
lk.explore(draw, "A line.", height=[1, 2, 3])"""

SIX_FITS_TEMPLATE = (
    "[plt.figure().add_subplot(title=name).plot(x, y, '.', x, lk.fit_lipschitz(x, y, {B})(x), 'x') "
    "for name, (x, y) in samples.items()];"
)


class JupyterLabPage:
    """Drives JupyterLab at `server_url`, whose root is `directory`, through a Playwright `page`."""

    def __init__(self, page, server_url, directory):
        self.page = page
        self.server_url = server_url
        self.directory = directory

    def get_url(self, path):
        return self.server_url.replace("/?", f"/{path}?")

    def open_notebook(self, path):
        self.path = path
        self.page.goto(self.get_url(f"lab/tree/{path}") + "&reset")
        expect(self.page.get_by_text("| Idle")).to_be_visible()

    def run_command(self, command, **arguments):
        """Execute the JupyterLab command with id `command`, and wait for it to finish."""
        script = "async ([id, args]) => { await jupyterapp.commands.execute(id, args) }"
        self.page.evaluate(script, [command, arguments])

    def select_cell(self, index):
        script = """async index => {
            const notebook = jupyterapp.shell.currentWidget.content
            notebook.activeCellIndex = index
            await notebook.scrollToItem(index)
        }"""
        self.page.evaluate(script, index)
        return self.page.locator(".jp-Cell.jp-mod-active")

    def save_and_read(self):
        self.run_command("docmanager:save")
        return nbformat.read(self.directory / self.path, 4)

    def close_sessions(self):
        """Navigate away from JupyterLab, and shut down every kernel."""
        self.page.goto("about:blank")
        for session in self.page.request.get(self.get_url("api/sessions")).json():
            self.page.request.delete(self.get_url(f"api/sessions/{session['id']}"))


@pytest.fixture(scope="module")
def lab_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("student")
    with run_jupyter_server(
        directory, "start", "work", "--LabApp.expose_app_in_browser=True"
    ) as server_url:
        yield server_url, directory / "work"


@pytest.fixture
def lab(page, lab_server):
    lab = JupyterLabPage(page, *lab_server)
    yield lab
    lab.close_sessions()


def test_slider_figure_redraws_and_survives_reopening(lab, page):
    cells = [SLIDER_SOURCE, "plt.plot([1, 0]);", "plt.plot([0, 1]);"]
    nb = new_notebook(cells=list(map(new_code_cell, cells)), metadata={"kernelspec": KERNELSPEC})
    filesystem.write_atomically(lab.directory / "slider.ipynb", nbformat.writes(nb))
    lab.open_notebook("slider.ipynb")
    lab.run_command("notebook:run-all-cells")
    figure = page.locator(".jupyter-widgets img")
    initial_source = figure.get_attribute("src")
    menu = page.get_by_role("combobox", name="height", exact=True)
    handle = page.locator(".noUi-handle")
    menu.press("ArrowDown")
    expect(figure).not_to_have_attribute("src", initial_source)
    expect(menu).to_have_value("2")
    expect(handle).to_have_attribute("aria-valuenow", "1.0")
    expect(page.get_by_role("slider")).to_have_count(0)  # it would announce that index
    box = handle.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"], steps=2)
    page.mouse.up()
    expect(menu).to_have_value("3")

    lab.select_cell(2).locator(".cm-content").fill("wave = 3\nplt.plot([0, 1]);")
    lab.run_command("notebook:run-cell")
    menu.press("ArrowUp")
    expect(page.get_by_text("'int' object is not callable")).to_be_visible()
    assert [count_images(cell.outputs) for cell in lab.save_and_read().cells] == [1, 1, 1]

    lab.close_sessions()
    lab.open_notebook("slider.ipynb")
    expect(page.locator(".jp-OutputArea img")).to_have_count(3)
    expect(page.get_by_text("model not found")).to_have_count(0)
    expect(page.get_by_text("If the sliders are missing or do not respond")).to_be_visible()
    lab.run_command("notebook:run-all-cells")
    expect(page.locator(".noUi-handle")).to_have_count(1)
    expect(page.locator(".lm-MenuBar-item", has_text="Nbgrader")).to_have_count(0)
    expect(page.get_by_role("button", name="Validate")).to_have_count(0)


@pytest.mark.slow
@pytest.mark.parametrize("name", BROWSER_ASSIGNMENT_NAMES)
def test_run_all_on_an_unanswered_notebook_raises_no_error(lab, name):
    path = f"{name}/{name}.ipynb"
    released = nbformat.read(lab.directory / path, 4)
    lab.open_notebook(path)
    lab.run_command("notebook:run-all-cells")
    assert_unanswered_run_is_clean(released, lab.save_and_read())


@pytest.mark.slow
@pytest.mark.slow
def test_figure_check_names_a_wrong_bound_and_reads_only_the_answer(lab, page):
    released = load_assignment("02_constraints").student_notebook

    def run_cell(grade_id, source=None):
        cell = lab.select_cell(find_cell_index(released, grade_id))
        if source:
            cell.locator(".cm-content").fill(source)
        lab.run_command("notebook:run-cell")
        return cell

    lab.open_notebook("02_constraints/02_constraints.ipynb")
    for grade_id in ("setup", "samples"):
        run_cell(grade_id)
    for B, expected_text in ((2, "It shows a fit with B = 2."), (1, "3 of 3 parts passed")):
        run_cell("ex5_figure", SIX_FITS_TEMPLATE.format(B=B))
        run_cell("six_signals")  # a lesson's figure of the same samples
        expect(run_cell("ex5_figure_check")).to_contain_text(expected_text)
    lab.save_and_read()


def test_check_passes_after_the_answer_is_entered(lab, page):
    page.goto(lab.server_url + "&reset")
    page.locator(f".jp-MarkdownViewer a[href*='{EXTENSION_NAME}']").click()
    expect(page.get_by_text("| Idle")).to_be_visible()
    solved = fill_model_answers(load_assignment())
    for grade_id in ("setup", "ex8_answer", "ex8_test"):
        active_cell = lab.select_cell(find_cell_index(solved, grade_id))
        lab.run_command("notebook:run-cell")
    expect(active_cell).to_contain_text("not attempted")
    lab.select_cell(find_cell_index(solved, "ex8_answer")).locator(".cm-content").fill(
        get_cell(solved, "ex8_answer").source
    )
    page.keyboard.press("Control+Enter")
    lab.select_cell(find_cell_index(solved, "ex8_test"))
    lab.run_command("notebook:run-cell")
    expect(active_cell).to_contain_text(re.compile(r"(\d+) of \1 parts passed"))
