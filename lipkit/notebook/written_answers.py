"""Recovery of manually graded answers that a student put outside their answer cells.

An empty answer scores zero automatically, unless it is flagged here for a marker to review.
"""

import itertools
import re
from pathlib import PurePosixPath
from urllib.parse import quote

from nbformat import NotebookNode

from .checked_answers import asks_for_explanation, is_prose_answer, is_text, lacks_explanation
from .filesystem import is_ignored_path
from .index_page import INDEX_FILENAME, merge_index_pages
from .metadata import (
    find_rubric_tests,
    get_grade_id,
    get_lipkit_metadata,
    is_answered,
    is_checked,
    is_manually_graded,
    is_rubric_test,
    update_lipkit_metadata,
)
from .outline import get_exercise_labels
from .repair_log import RepairLog, RepairType, format_list
from .static_analysis import find_global_names, parse_cell_source

TEXT_SUFFIXES = ("", ".py", ".md", ".txt", ".csv")
IMAGE_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg"),
    *(".heic", ".heif", ".bmp", ".tif", ".tiff"),
}
DOCUMENT_SUFFIXES = {
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".pages", ".pptx"),
    *(".tex", ".txt", ".md", ".html"),
}


def merge_adjacent_text(cells: list[NotebookNode], repairs: RepairLog) -> list[NotebookNode]:
    """Return `cells` with each added text cell next to a written answer merged into that answer."""
    retained_cells = []
    for index, cell in enumerate(cells):
        if get_grade_id(cell):
            retained_cells.append(cell)
            continue
        previous_cell, next_cell = _find_neighbors(cells, index)
        answers = [c for c in (previous_cell, next_cell) if c and is_manually_graded(c)]
        text_answers = list(filter(_accepts_text, answers))
        if text_answers and is_text(cell):
            _merge_into_answer(cell, text_answers[0], prepend=text_answers[0] is next_cell)
            repairs.add_repair(RepairType.ADJACENT_TEXT, text_answers[0])
        else:
            retained_cells.append(cell)
            for answer in answers:
                _flag_for_review(answer)
    return retained_cells


def convert_to_text_answer(cell: NotebookNode) -> None:
    """Make the code cell of a checked question a Markdown cell, which is shown and never run."""
    cell.cell_type = "markdown"
    cell.pop("outputs", None)
    cell.pop("execution_count", None)


def flag_checked_answers(cells: list[NotebookNode], templates: list[NotebookNode]) -> None:
    """Record in each checked question among `cells` what its rubric test cannot read."""
    templates_by_id = {get_grade_id(template): template for template in templates}
    tests = find_rubric_tests(cells)
    added_cells = {index: cell for index, cell in enumerate(cells) if not get_grade_id(cell)}
    added_names = _find_bound_names(list(added_cells.values()))
    for cell in filter(is_checked, cells):
        template, test = templates_by_id[get_grade_id(cell)], tests[get_grade_id(cell)]
        given_names = _find_bound_names([other for other in templates if other is not template])
        is_redefined = bool((find_global_names(test.source).reads - given_names) & added_names)
        if not is_answered(cell):
            if is_redefined:
                _flag_for_review(cell)
        elif is_prose_answer(cell, template):
            update_lipkit_metadata(cell, {"prose": True})
        else:
            # Text beside a question that asks for an explanation is that explanation.
            has_other_version = any(
                get_lipkit_metadata(added_cell).get("saved_figures")
                or (is_text(added_cell) and not asks_for_explanation(template))
                for index, added_cell in added_cells.items()
                if any(neighbor is cell for neighbor in _find_neighbors(cells, index))
            )
            update_lipkit_metadata(
                cell,
                {
                    "unsure": is_redefined or has_other_version,
                    "no_explanation": lacks_explanation(cell, template),
                },
            )


def flag_misplaced_answers(cells: list[NotebookNode], repairs: RepairLog) -> None:
    """Flag each empty answer in `cells` that could be in a cell that the student added."""
    added_cells = [cell for cell in cells if not get_grade_id(cell)]
    has_candidate = {
        "markdown": any(cell.cell_type == "markdown" for cell in added_cells),
        "code": any(get_lipkit_metadata(cell).get("saved_figures") for cell in added_cells),
    }
    for cell in _list_empty_answers(cells):
        metadata = get_lipkit_metadata(cell)
        is_written = is_checked(cell) and not metadata.get("wants_figure")
        if has_candidate["markdown" if is_written else cell.cell_type] or metadata.get("look"):
            _flag_for_review(cell)
            repairs.add_repair(RepairType.MISPLACED_ANSWER, cell)
    if has_candidate["markdown"]:
        _flag_missing_explanations(cells)


def may_hold_answer(name: str, content: bytes) -> bool:
    """Return whether a submitted file may contain a written answer. If in doubt, it may."""
    path = PurePosixPath(name)
    if is_ignored_path(path):
        return False
    if not content:
        return path.suffix not in TEXT_SUFFIXES  # an empty PDF or image is a failed upload
    if path.name == INDEX_FILENAME:
        page = content.decode(errors="replace").replace("\r\n", "\n")
        return page != merge_index_pages("", page)  # regenerating it removes any added text
    if path.suffix == ".py":
        has_text_or_figure = re.search(rb"""[#"']|plot|plt""", content)
        return bool(has_text_or_figure) or not parse_cell_source(content.decode(errors="replace"))
    return True


def flag_answers_in_documents(nb: NotebookNode, document_names: list[str]) -> list[str]:
    """Flag the empty answers in `nb` if there are `document_names`. Return at most one note."""
    if document_names:
        _flag_missing_explanations(nb.cells)
    empty_answers = _list_empty_answers(nb.cells)
    if not document_names or not empty_answers:
        return []
    for cell in empty_answers:
        _flag_for_review(cell)
    labels = get_exercise_labels(nb)
    exercises = format_list([labels[get_grade_id(cell)] for cell in empty_answers])
    documents = format_list(document_names)
    return [f"no answer in the notebook for {exercises}, but {documents} may hold it"]


def _flag_for_review(cell: NotebookNode) -> None:
    update_lipkit_metadata(cell, {"look": True})


def _flag_missing_explanations(cells: list[NotebookNode]) -> None:
    for cell in cells:
        if get_lipkit_metadata(cell).get("no_explanation"):
            _flag_for_review(cell)


def _find_neighbors(
    cells: list[NotebookNode], index: int
) -> tuple[NotebookNode | None, NotebookNode | None]:
    """Return the assignment's cells before and after `index`, passing over rubric tests."""
    previous_cell, next_cell = (
        next((cell for cell in side if get_grade_id(cell) and not is_rubric_test(cell)), None)
        for side in (cells[:index][::-1], cells[index:])
    )
    return previous_cell, next_cell


def _find_bound_names(cells: list[NotebookNode]) -> set[str]:
    code_cells = [cell for cell in cells if cell.cell_type == "code"]
    return {name for cell in code_cells for name in find_global_names(cell.source).binds}


def _accepts_text(answer: NotebookNode) -> bool:
    return answer.cell_type == "markdown" or (is_checked(answer) and not is_answered(answer))


def _list_empty_answers(cells: list[NotebookNode]) -> list[NotebookNode]:
    return [cell for cell in cells if is_manually_graded(cell) and not is_answered(cell)]


def _merge_into_answer(cell: NotebookNode, answer: NotebookNode, prepend: bool) -> None:
    convert_to_text_answer(answer)
    text = cell.source
    new_attachments = cell.get("attachments", {})
    attachments = answer.setdefault("attachments", {})
    for name, bundle in new_attachments.items():
        # Names can collide: VS Code calls the first image pasted into any cell image.png.
        if attachments.get(name, bundle) != bundle:
            candidates = (f"picture-{number}" for number in itertools.count(2))
            new_name = next(c for c in candidates if c not in attachments | new_attachments)
            spellings = f"{re.escape(name)}|{re.escape(quote(name))}"
            text = re.sub(rf"attachment:(?:{spellings})(?![\w.-])", f"attachment:{new_name}", text)
            name = new_name
        attachments[name] = bundle
    if not is_answered(answer):
        answer.source = text
    elif prepend:
        answer.source = f"{text}\n\n{answer.source}"
    else:
        answer.source = f"{answer.source}\n\n{text}"
    update_lipkit_metadata(answer, {"answered": True})
