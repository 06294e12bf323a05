"""`lipkit solutions`: worked solutions, as a notebook and a page.

The notebook is assembled from new cells, so only the fields that this module copies are published.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import nbformat
from nbformat import NotebookNode, v4
from rapidfuzz import fuzz

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.metadata import get_grade_id, is_illustration, is_solution, is_test
from lipkit.notebook.outline import HEADING_PATTERN, get_exercise_labels

from ..authoring.assignment import Assignment
from ..authoring.build import KERNELSPEC
from ..authoring.markers import MARKER_PATTERN, split_marked_regions
from ..rendering.math import render_glyph_definitions
from .fragments import add_scroll_boxes, create_renderer, get_title, parse_html, render_fragment
from .output import sync_directory

ANSWER_TAG = "model-answer"
ANSWER_LABEL = "Model answer"
MIN_ANSWER_SIMILARITY = 80  # percent; the homework renumbers the exercises that an answer cites
FOLDING_METADATA_KEYS = ("jupyter", "cellView")
MARKER_LINE_PATTERN = re.compile(rf"{MARKER_PATTERN.pattern}\n?|[ \t]*# SOLUTION[ \t]*$", re.M)


def write_solutions(assignment: Assignment, output_directory: Path) -> Path:
    """Write the solutions and their data files to a subdirectory; return the page's path."""
    directory = output_directory / assignment.name
    stem = f"{assignment.name}-solutions"
    notebook = create_worked_notebook(assignment)
    page = render_solutions_page(assignment, notebook)
    contents = {f"{stem}.ipynb": serialize_worked_notebook(notebook), f"{stem}.html": page.encode()}
    sync_directory(directory, contents | assignment.data_files)
    return directory / f"{stem}.html"


def create_worked_notebook(assignment: Assignment) -> NotebookNode:
    """Return the lesson with the model answers and all their outputs, and without test cells."""
    cell_pairs = zip(
        assignment.student_notebook.cells, assignment.solution_notebook.cells, strict=True
    )
    cells = [_create_cell(*pair) for pair in cell_pairs if not is_test(pair[0])]
    if cells[0].cell_type == "markdown":
        cells[0].source = HEADING_PATTERN.sub(r"\1 \2 (worked solutions)", cells[0].source, count=1)
    # The counts would otherwise have a gap for each test cell.
    for count, cell in enumerate((cell for cell in cells if cell.cell_type == "code"), 1):
        for node in (cell, *cell.outputs):
            if "execution_count" in node:
                node.execution_count = count
    metadata = {"kernelspec": KERNELSPEC, "language_info": {"name": "python"}}
    return v4.new_notebook(cells=cells, metadata=metadata)


def _create_cell(student_cell: NotebookNode, solution_cell: NotebookNode) -> NotebookNode:
    metadata = {k: v for k, v in student_cell.metadata.items() if k in FOLDING_METADATA_KEYS}
    source = student_cell.source
    if is_solution(solution_cell):
        metadata = {"tags": [ANSWER_TAG]}
        source = split_marked_regions(solution_cell.source, "MARK SCHEME")[0]
        source = MARKER_LINE_PATTERN.sub("", source).strip()
    if solution_cell.cell_type == "code":
        outputs = nbformat.from_dict(solution_cell.outputs)
        return v4.new_code_cell(source, metadata=metadata, outputs=outputs)
    create_cell = v4.new_markdown_cell if solution_cell.cell_type == "markdown" else v4.new_raw_cell
    cell = create_cell(source, metadata=metadata)
    attachments = solution_cell.get("attachments", {})  # a mark scheme may have its own
    if cited := {k: v for k, v in attachments.items() if f"attachment:{k}" in unquote(source)}:
        cell.attachments = cited
    return cell


def serialize_worked_notebook(notebook: NotebookNode) -> bytes:
    """Return the JSON of `notebook`, with a label above each answer and sequential cell ids."""
    cells = [
        NotebookNode(cell, id=f"worked-{index}")
        for index, cell in enumerate(_iter_labelled_cells(notebook))
    ]
    return (nbformat.writes(NotebookNode(notebook, cells=cells)) + "\n").encode()


def _iter_labelled_cells(notebook: NotebookNode) -> Iterator[NotebookNode]:
    for cell in notebook.cells:
        if ANSWER_TAG in cell.metadata.get("tags", []):
            yield v4.new_markdown_cell(f"**{ANSWER_LABEL}**")
        yield cell


def render_solutions_page(assignment: Assignment, notebook: NotebookNode) -> str:
    html = render_fragment(
        "solutions.html",
        title=get_title(notebook, assignment.name),
        renderer=create_renderer(notebook, assignment.data_files),
        answer_label=ANSWER_LABEL,
        answer_tag=ANSWER_TAG,
    )
    page = parse_html(str(html).replace("</body>", f"{render_glyph_definitions(html)}</body>"))
    add_scroll_boxes(page)
    return str(page)


def find_shared_exercises(assignment: Assignment, other_paths: list[Path]) -> dict[str, list[str]]:
    """Return the exercises of other assignments that have one of `assignment`'s model answers.

    The result maps an assignment's name to labels such as "Exercise 2.1".
    """
    answers = _get_model_answers(assignment)
    shared_labels = {}
    for path in other_paths:
        with contextlib.suppress(UsageError):  # a draft that the build refuses is not assigned
            other = Assignment(path)
            labels = get_exercise_labels(other.solution_notebook)
            grade_ids = [
                grade_id
                for grade_id, source in _get_model_answers(other).items()
                if fuzz.ratio(source, answers.get(grade_id, "")) >= MIN_ANSWER_SIMILARITY
            ]
            if grade_ids:
                shared_labels[other.name] = list(dict.fromkeys(labels[i] for i in grade_ids))
    return shared_labels


def _get_model_answers(assignment: Assignment) -> dict[str, str]:
    cells = filter(is_solution, assignment.solution_notebook.cells)
    return {get_grade_id(cell): cell.source for cell in cells if not is_illustration(cell)}
