"""A search of what is published for each real assignment, for text from its solution notebook."""

import json

import nbformat
import pytest

from lipkit.notebook.metadata import get_grade_id, is_solution, is_test
from lipkit_grader.authoring.build import generate_course_files
from lipkit_grader.authoring.markers import MARKER_PATTERN, split_marked_regions
from lipkit_grader.authoring.rubric import parse_mark_scheme
from lipkit_grader.publishing.pages import PAGE_NAMES
from lipkit_grader.publishing.solutions import create_worked_notebook, serialize_worked_notebook
from tests.support.course import ASSIGNMENT_NAMES, REPOSITORY_ROOT, load_assignment

MIN_SECRET_LENGTH = 25  # shorter text could occur anywhere
GRADING_KINDS = {"hidden test", "test output", "criterion", "label"}


def remove_whitespace(text):
    return "".join(text.split())


def extract_text(value):
    """Concatenate the strings in the JSON `value`, without whitespace."""
    if isinstance(value, list | dict):
        return "".join(map(extract_text, value.values() if isinstance(value, dict) else value))
    return remove_whitespace(value) if isinstance(value, str) else ""


def split_cell(cell):
    """Return the text of a solution notebook's `cell` by kind. The kind "lesson" is public."""
    source = split_marked_regions(cell.source, "MARK SCHEME")[0]
    source, hidden_test = split_marked_regions(source, "HIDDEN TESTS")
    source, answer = split_marked_regions(source, "SOLUTION")
    if is_solution(cell) and cell.cell_type == "markdown" and not answer:
        source, answer = "", source
    answer += "\n".join(["", *(line for line in source.splitlines() if "# SOLUTION" in line)])
    source = "\n".join(line for line in source.splitlines() if "# SOLUTION" not in line)
    outputs = cell.get("outputs", [])
    output = "\n".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)
    output_kind = "test output" if is_test(cell) else "answer" if is_solution(cell) else "lesson"
    items = parse_mark_scheme(cell).items
    texts = {
        "lesson": source,
        "answer": answer.replace("# SOLUTION", ""),
        "hidden test": hidden_test,
        "criterion": "\n".join(item.criterion for item in items),
        "label": "\n".join(item.label for item in items),
    }
    return texts | {output_kind: f"{texts.get(output_kind, '')}\n{output}"}


def find_secrets(assignment, text, public_kinds):
    """Return the kind and text of each line in `text` that `assignment` has only in private."""
    cell_texts = [split_cell(cell) for cell in assignment.solution_notebook.cells]
    for notes_path in assignment.path.parent.glob("teaching_notes.md"):
        cell_texts.append({"teaching note": notes_path.read_text("utf-8")})
    pairs = [pair for texts in cell_texts for pair in texts.items()]
    public_text = extract_text([each for kind, each in pairs if kind in public_kinds])
    lines = {(kind, remove_whitespace(line)) for kind, each in pairs for line in each.splitlines()}
    return {
        (kind, line)
        for kind, line in lines
        if len(line) >= MIN_SECRET_LENGTH and line not in public_text and line in text
    }


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
def test_site_sources_have_no_secret(name):
    assignment = load_assignment(name)
    notebook_json = generate_course_files([assignment.path])[f"{name}/{name}.ipynb"]
    pages = [(REPOSITORY_ROOT / path).read_text("utf-8") for path in PAGE_NAMES]
    text = extract_text([json.loads(notebook_json), pages])
    assert find_secrets(assignment, text, {"lesson"}) == set()


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
def test_worked_solutions_have_every_answer_and_no_grading_content(name):
    assignment = load_assignment(name)
    notebook_json = serialize_worked_notebook(create_worked_notebook(assignment)).decode()
    notebook = nbformat.reads(notebook_json, 4)
    nbformat.validate(notebook)
    text = extract_text(notebook)
    assert find_secrets(assignment, text, {"lesson", "answer"}) == set()
    for cell in filter(is_solution, assignment.solution_notebook.cells):
        lines = split_cell(cell)["answer"].splitlines()
        assert [line for line in lines if remove_whitespace(line) not in text] == []
    for cell in notebook.cells:
        assert not MARKER_PATTERN.search(cell.source) and "# SOLUTION" not in cell.source
        assert {"nbgrader", "lipkit", "editable", "deletable"}.isdisjoint(cell.metadata)
    assert "lipkit" not in notebook.metadata
    grade_ids = set(map(get_grade_id, assignment.solution_notebook.cells))
    assert grade_ids.isdisjoint(cell.id for cell in notebook.cells)


def test_search_finds_each_kind_of_secret_in_the_solution_notebook():
    assignment = load_assignment()
    secrets = find_secrets(assignment, extract_text(assignment.solution_notebook), {"lesson"})
    assert {kind for kind, _ in secrets} >= {"answer", *GRADING_KINDS}
