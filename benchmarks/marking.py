"""Benchmarks of marking a large class in Chromium: latency, repricing and rewritten files."""

import contextlib
import copy
import io
import multiprocessing
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import nbformat
from playwright.sync_api import Page, sync_playwright

from lipkit.notebook.filesystem import find_assignment, write_atomically
from lipkit.notebook.metadata import get_grade_id, is_manually_graded
from lipkit_grader.authoring.assignment import Assignment, fill_model_answers
from lipkit_grader.autograder.batch import AutogradeResult
from lipkit_grader.cli.commands import run_grade
from lipkit_grader.config import find_course_root
from lipkit_grader.demo import ASSIGNMENT_NAME
from lipkit_grader.gradebook.directory import open_store
from lipkit_grader.gradebook.grades import compute_grades
from lipkit_grader.gradebook.marking import save_group_grade
from lipkit_grader.gradebook.models import ManualGrade
from lipkit_grader.pipeline import grade
from lipkit_grader.reports.feedback import render_student_feedback

from .measure import Row, format_duration
from .synthetic_class import randomize_notation

STUDENT_COUNT = 400
SAMPLE_COUNT = 15
QUESTION_CELL_IDS = {"proof": "ex9_proof", "figure": "ex8_plot"}  # by type of answer
# The rubric test cannot read images, so this answer reaches the marking queue.
UNREADABLE_FIGURE_SOURCE = """for ax in plt.subplots(2, 3, figsize=(9, 5.4))[1].flat:
    ax.imshow(np.random.rand(50, 50))"""
READING_SECONDS = 0.2  # the time spent on each answer, which is far less than a marker needs
# Records the time from each key event until the first frame after the answer has been replaced.
LATENCY_RECORDER_SCRIPT = """
window.latencies = [];
let keyTime;
addEventListener("keydown", (event) => { keyTime = event.timeStamp; }, true);
new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => {
  latencies.push((performance.now() - keyTime) / 1000);
}))).observe(document.getElementById("answer"), {childList: true});
"""
# Submits the rubric editor, and resolves to the seconds until the page has reloaded its answer.
REPRICING_SCRIPT = """() => new Promise((resolve) => {
  const start = performance.now();
  document.getElementById("editor-form").requestSubmit();
  new MutationObserver(() => resolve((performance.now() - start) / 1000))
    .observe(document.body, {attributeFilter: ["aria-busy"]});
})"""


def measure_marking() -> Iterator[Row]:
    title = f"`{ASSIGNMENT_NAME}`, {STUDENT_COUNT} students"
    yield [title, "Median", f"Worst of {SAMPLE_COUNT}", "Target"]
    with tempfile.TemporaryDirectory() as temporary_directory:
        with contextlib.redirect_stdout(io.StringIO()):
            output_directory = _create_graded_class(Path(temporary_directory))
        # A new process has none of the class's formulas in its cache.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            durations = pool.apply(_measure_feedback_times, [output_directory])
        yield _format_row("CPU for one student's feedback", durations, 0.06)
        with _open_marking_page(output_directory) as (page, assignment_url):
            for answer_type, cell_id in QUESTION_CELL_IDS.items():
                url = f"{assignment_url}/mark?cell={cell_id}"
                latencies = _measure_latencies(page, url, SAMPLE_COUNT)
                yield _format_row(f"From Enter to the next {answer_type}", latencies, 0.1)
            paths = _find_files_rewritten_by_mark(page, url, output_directory)
            durations = _measure_repricing(page, assignment_url, output_directory)
            yield _format_row(f"Repricing an item on {STUDENT_COUNT} marked answers", durations, 1)
        top_names = sorted(path.relative_to(output_directory).parts[0] for path in paths)
        target = "4" if len(paths) == 4 else "4 **missed**"
        yield [f"Files rewritten by one mark: {', '.join(top_names)}", str(len(paths)), "", target]


def _create_graded_class(directory: Path) -> Path:
    """Create a gradebook of STUDENT_COUNT students in `directory`; return its output directory.

    Only one submission is autograded, and the rest reuse its results: grading is timed elsewhere.
    """
    assignment = Assignment(find_assignment(find_course_root() / "solutions", ASSIGNMENT_NAME))
    output_directory, filename = directory / "grading", f"{ASSIGNMENT_NAME}.ipynb"
    notebook = fill_model_answers(assignment)
    figure_cell = next(c for c in notebook.cells if get_grade_id(c) == QUESTION_CELL_IDS["figure"])
    figure_cell.source = UNREADABLE_FIGURE_SOURCE
    submission = nbformat.writes(notebook)
    write_atomically(directory / "first" / "s000" / filename, submission)
    run_grade(ASSIGNMENT_NAME, directory / "first", output_directory)
    with open_store(ASSIGNMENT_NAME, output_directory) as store:
        graded_notebook = store.read_notebook("s000", store.get_record("s000").notebook_key)
    assert graded_notebook
    assert set(QUESTION_CELL_IDS.values()) <= set(map(get_grade_id, graded_notebook.cells))
    for index in range(1, STUDENT_COUNT):
        write_atomically(directory / "rest" / f"s{index:03}" / filename, submission)

    def reuse_results(
        _assignment: Assignment, loaders: dict, *_args: Any
    ) -> Iterator[tuple[str, AutogradeResult]]:
        for student_id in loaders:
            yield student_id, AutogradeResult(_vary_answers(graded_notebook, student_id), [])

    with mock.patch.object(grade, "autograde_submissions", reuse_results):
        run_grade(ASSIGNMENT_NAME, directory / "rest", output_directory)
    return output_directory


def _vary_answers(notebook: nbformat.NotebookNode, seed: str) -> nbformat.NotebookNode:
    """Copy `notebook` with distinct answers, so that none is grouped or has cached formulas."""
    result = copy.copy(notebook)
    result.cells = [copy.copy(cell) for cell in notebook.cells]
    for cell in result.cells:
        if is_manually_graded(cell) and cell.cell_type == "markdown":
            cell.source = randomize_notation(cell.source, seed)
        if is_manually_graded(cell):
            cell.source += f"\n\n# {seed}" if cell.cell_type == "code" else f"\n\n{seed}"
    return result


def _measure_feedback_times(output_directory: Path) -> list[float]:
    """Return the CPU seconds to render each of SAMPLE_COUNT feedback pages."""
    durations = []
    with open_store(ASSIGNMENT_NAME, output_directory) as store:
        for student_grade in compute_grades(store)[: SAMPLE_COUNT + 1]:
            start = time.process_time()
            render_student_feedback(store, student_grade)
            durations.append(time.process_time() - start)
    return durations[1:]  # the first includes starting MathJax


@contextlib.contextmanager
def _open_marking_page(output_directory: Path) -> Iterator[tuple[Page, str]]:
    """Start `lipkit mark`, and yield an authenticated browser page and the assignment's URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "lipkit", "mark", f"--out={output_directory}"]
    command += [f"--port={port}", "--no-browser", "--ip=127.0.0.1"]
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    browser_args = ["--disable-background-networking", "--disable-component-update"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            assert server.stdout
            start_url = next(line for line in server.stdout if "token=" in line).split()[-1]
            browser = playwright.chromium.launch(executable_path=browser_path, args=browser_args)
            page = browser.new_page()
            page.goto(start_url)
            page.evaluate("document.cookie = 'lipkit_marker=Benchmark; path=/'")
            yield page, start_url.partition("/start")[0]
        finally:
            server.terminate()


def _measure_latencies(page: Page, url: str, mark_count: int) -> list[float]:
    """Give full marks to `mark_count` answers at `url`; return each delay until the next answer."""
    page.goto(url)
    page.wait_for_selector('body[aria-busy="false"]')
    page.evaluate(LATENCY_RECORDER_SCRIPT)
    for completed_count in range(mark_count):
        page.wait_for_selector('body[aria-busy="false"]')
        page.keyboard.press("f")
        time.sleep(READING_SECONDS)
        page.keyboard.press("Enter")
        while page.evaluate("latencies.length") == completed_count:
            time.sleep(0.1)
    return page.evaluate("latencies")


def _measure_repricing(page: Page, assignment_url: str, output_directory: Path) -> list[float]:
    """Return each delay from applying an item's new points until the page shows the new score."""
    cell_id = QUESTION_CELL_IDS["proof"]
    with open_store(ASSIGNMENT_NAME, output_directory) as store:
        tokens = {
            student_grade.student_id: student_grade.marks[cell_id].version_token
            for student_grade in compute_grades(store)
        }
        save_group_grade(store, cell_id, ManualGrade(selected_item_ids=(2, 3)), tokens)
    page.goto(f"{assignment_url}/mark?cell={cell_id}&show=all")
    durations = []
    for index in range(SAMPLE_COUNT):
        page.wait_for_selector('body[aria-busy="false"]')
        page.click("#mark-form [data-action=editRubric]")
        page.locator("#rubric-editor[open] [name=points]").first.fill("1" if index % 2 else "0.5")
        page.wait_for_selector(f"#editor-status:has-text('{STUDENT_COUNT} scores')")
        durations.append(page.evaluate(REPRICING_SCRIPT))
    return durations


def _find_files_rewritten_by_mark(page: Page, url: str, output_directory: Path) -> list[Path]:
    time.sleep(4)  # until the reports for earlier marks have been written
    previous_times = _read_modification_times(output_directory)
    _measure_latencies(page, url, 1)
    time.sleep(3)
    current_times = _read_modification_times(output_directory)
    return [path for path, mtime in current_times.items() if mtime != previous_times.get(path)]


def _read_modification_times(directory: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*") if path.is_file()}


def _format_row(label: str, durations: list[float], target_seconds: float) -> Row:
    median = statistics.median(durations)
    target = f"≤ {format_duration(target_seconds)}"
    if median > target_seconds:
        target += " **missed**"
    return [label, format_duration(median), format_duration(max(durations)), target]
