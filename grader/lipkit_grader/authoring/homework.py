"""Generation of the assignment `homework` from the exercises that are marked `[homework N]`.

Its title, set-up and closing cells are written in frame.md, beside the generated notebook. The
notebook records a digest of its cells, so that an edit to it is detected and never overwritten.
"""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import list_assignments
from lipkit.notebook.metadata import get_nbgrader_metadata, is_solution
from lipkit.notebook.outline import find_headings
from lipkit.notebook.static_analysis import find_global_names, parse_cell_source

from ..hashing import hash_json
from .citations import renumber_citations
from .conditions import LESSON_NAME, rewrite_conditions
from .course_settings import FRAME_FILENAME, HOMEWORK_NAME, read_notebook
from .preprocessors import GENERATED_DIGEST_KEY, AssignGradeIds, apply_preprocessors
from .trimming import (
    TAG_PATTERN,
    find_exercise_spans,
    find_tagged_numbers,
    get_cell_id,
    get_tags,
    set_tags,
)

FRAME_PATTERN = re.compile(r"(.+?)^```python\n(.+?)^```$(.+)", re.M | re.S)
MARK_PATTERN = re.compile(r"Exercise (\d+(?:\.\d+)*).*\[homework (\d+)\]")
# Each assignment imports its own check module under the same name.
CHECK_IMPORT_PATTERN = re.compile(r"^from lipkit\.checks import (\w+) as check$", re.M)
CHECK_USE_PATTERN = re.compile(r"(?<![\w.])check(?=\.[A-Za-z_])")


def generate_homework(solution_path: Path) -> NotebookNode:
    """Return the homework's solution notebook, with no outputs, as its sources now define it."""
    lessons = {
        name: read_notebook(path)
        for name, path in list_assignments(solution_path.parents[1]).items()
        if name != HOMEWORK_NAME and b"[homework " in path.read_bytes()
    }
    new_numbers = {old: new for nb in lessons.values() for old, new in _find_marks(nb).items()}
    if not new_numbers or len(set(new_numbers.values())) < len(new_numbers):
        raise UsageError(
            "The homework needs exercises whose headings say [homework N], each with another N. "
            f"The headings give: {new_numbers}."
        )
    cells_by_number: dict[int, list[NotebookNode]] = {}
    imports = []
    for name, nb in lessons.items():
        check_import = CHECK_IMPORT_PATTERN.search("\n".join(cell.source for cell in nb.cells))
        alias = f"check_{check_import[1]}" if check_import else "check"
        if check_import:
            imports.append(f"from lipkit.checks import {check_import[1]} as {alias}")
        for number, cell in _select_cells(nb, name, new_numbers):
            if cell.cell_type == "code":
                cell.source = CHECK_USE_PATTERN.sub(alias, cell.source)
            cells_by_number.setdefault(int(number), []).append(cell)
    cells = [cell for _, group in sorted(cells_by_number.items()) for cell in group]
    title, setup, closing = _read_frame(solution_path.with_name(FRAME_FILENAME))
    answers = [cell for cell in cells if cell.cell_type == "code" and is_solution(cell)]
    answer_names = {name for cell in answers for name in find_global_names(cell.source).binds}
    names = [n for nb in lessons.values() for n in _find_expected_names(nb) if n in answer_names]
    setup.source += "\n\n" + _render_setup_code(imports, names, new_numbers)
    cells = [title, setup, *cells, closing]
    _require_unique_ids(cells)
    nb = new_notebook()
    nb.cells = cells
    nb = apply_preprocessors([AssignGradeIds], nb, HOMEWORK_NAME)
    nb.metadata[GENERATED_DIGEST_KEY] = hash_json(list(map(_get_content, nb.cells)))
    return nb


def regenerate_homework(solution_path: Path) -> NotebookNode:
    """Return `generate_homework`, with the stored outputs. Refuse to discard an edit."""
    nb = generate_homework(solution_path)
    if not solution_path.is_file():
        return nb
    stored = read_notebook(solution_path)
    stored_content, new_content = (list(map(_get_content, n.cells)) for n in (stored, nb))
    is_edited = hash_json(stored_content) != stored.metadata.get(GENERATED_DIGEST_KEY)
    if is_edited and stored_content != new_content:
        ids = [row[0] for row in stored_content if row not in new_content]
        raise UsageError(
            f"{solution_path} is generated, but it has been edited"
            + (f" (see the cells {', '.join(ids)})" if ids else "")
            + f". Make the change in the assignment that has the exercise, or in {FRAME_FILENAME}. "
            f"Then delete {solution_path.name}, and run `lipkit build {HOMEWORK_NAME}`."
        )
    stored_cells = {get_cell_id(cell): cell for cell in stored.cells if cell.cell_type == "code"}
    for cell in nb.cells:
        if cell.cell_type == "code" and (stored_cell := stored_cells.get(get_cell_id(cell))):
            cell.outputs = stored_cell.outputs
            cell.execution_count = stored_cell.execution_count
            if "lipkit" in stored_cell.metadata:
                cell.metadata.lipkit = stored_cell.metadata.lipkit
    return nb


def _get_content(cell: NotebookNode) -> tuple[str, str]:
    """Return the id of `cell`, and a digest of everything in it that an author can write."""
    fields = cell.cell_type, cell.source, get_tags(cell), cell.get("attachments") or {}
    return get_cell_id(cell), hash_json(fields, get_nbgrader_metadata(cell))


def _find_marks(nb: NotebookNode) -> dict[str, str]:
    """Map the number of each marked exercise of `nb` to its number in the homework."""
    headings = [heading for cell in nb.cells for heading in find_headings(cell)]
    return {match[1]: match[2] for match in map(MARK_PATTERN.match, headings) if match}


def _select_cells(
    nb: NotebookNode, name: str, new_numbers: Mapping[str, str]
) -> Iterator[tuple[str, NotebookNode]]:
    """Yield the homework's cells in `nb`, converted, each with its exercise's new number.

    A cell tagged `homework` goes with the exercise that it is tagged for, or else with the next.
    """
    all_spans = find_exercise_spans(nb.cells)
    spans = {number: span for number, span in all_spans.items() if number in new_numbers}
    for index, cell in enumerate(nb.cells if spans else []):
        owners = [number for number, span in spans.items() if index in span]
        required = find_tagged_numbers(cell, "exercise")
        is_selected = bool(owners) or HOMEWORK_NAME in get_tags(cell)
        if not is_selected or LESSON_NAME in get_tags(cell) or required - new_numbers.keys():
            continue
        owners += [number for number in spans if number in required]
        owners += [number for number, span in spans.items() if index < span.start] or [*spans][-1:]
        try:
            converted = _convert_cell(cell, new_numbers)
        except UsageError as error:
            raise UsageError(f"{name}, cell {get_cell_id(cell)}: {error}.") from error
        if converted.source.strip() or is_solution(converted):
            yield new_numbers[owners[0]], converted


def _convert_cell(cell: NotebookNode, new_numbers: Mapping[str, str]) -> NotebookNode:
    """Return a copy of `cell` with no output, whose text and tags use `new_numbers`."""

    def evaluate(names: list[str]) -> bool | str:
        numbers = [name for name in names if name != HOMEWORK_NAME]
        if not all(number in new_numbers for number in numbers):
            return False
        return " ".join(new_numbers[number] for number in numbers) or True

    source = renumber_citations(rewrite_conditions(cell.source, evaluate), new_numbers)
    metadata = {"nbgrader": get_nbgrader_metadata(cell)}
    converted = from_dict({**cell, "metadata": metadata})
    converted.source = re.sub(r" ?\[homework \d+\]", "", source).strip("\n")
    if cell.cell_type == "code":
        converted.outputs, converted.execution_count = [], None
    tags = []
    for tag in get_tags(cell):
        if not (match := TAG_PATTERN.fullmatch(tag)):
            tags += [tag] if tag != HOMEWORK_NAME else []
        elif match[2] in new_numbers:
            tags.append(f"{match[1]}-{new_numbers[match[2]]}")
    set_tags(converted, tags)
    return converted


def _read_frame(path: Path) -> tuple[NotebookNode, NotebookNode, NotebookNode]:
    match = FRAME_PATTERN.fullmatch(path.read_text("utf-8-sig"))
    if not match:
        raise UsageError(f"{path} needs the title's text, a ```python block, and the closing text.")
    title, setup, closing = (text.strip() for text in match.groups())
    return (
        new_markdown_cell(title, id="title"),
        new_code_cell(setup, id="setup"),
        new_markdown_cell(closing, id="closing"),
    )


def _find_expected_names(nb: NotebookNode) -> Iterator[str]:
    """Yield the names that `nb` passes to `checks.expect`."""
    for cell in nb.cells:
        if cell.cell_type == "code" and "checks.expect" in cell.source:
            for node in ast.walk(parse_cell_source(cell.source) or ast.Pass()):
                if isinstance(node, ast.Call) and ast.unparse(node.func) == "checks.expect":
                    yield from (str(a.value) for a in node.args if isinstance(a, ast.Constant))


def _render_setup_code(imports: list[str], names: list[str], new_numbers: Mapping[str, str]) -> str:
    arguments = ["globals()", *map(json.dumps, names), f"numbers={json.dumps(new_numbers)}"]
    call = "checks.expect(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
    return "\n".join(["from lipkit import checks", *imports, "", call])


def _require_unique_ids(cells: list[NotebookNode]) -> None:
    ids = [get_cell_id(cell) for cell in cells]
    if duplicates := sorted({cell_id for cell_id in ids if ids.count(cell_id) > 1}):
        raise UsageError(f"Two cells of the homework have the same id: {', '.join(duplicates)}.")
