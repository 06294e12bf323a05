"""Comparison of a submission with the current release, to find the questions that it never had."""

import ast

from nbformat import NotebookNode

from .metadata import (
    get_grade_id,
    get_nbgrader_metadata,
    is_autograded_answer,
    is_checked,
    is_graded,
    is_rubric_test,
    is_solution,
)
from .outline import find_headings
from .reader import ParsedCell
from .static_analysis import find_global_names, parse_cell_source


def is_earlier_release(cells: list[ParsedCell], templates: list[NotebookNode]) -> bool:
    """Return whether one of `cells` was released with a checksum that `templates` lacks.

    The title cell is ignored, because it states the course's title and the deadline.
    """
    title_ids = [get_grade_id(cell) for cell in templates[:1] if find_headings(cell)]
    checksums = {get_nbgrader_metadata(template).get("checksum") for template in templates}
    return any(
        cell.checksum and cell.checksum not in checksums and cell.grade_id not in title_ids
        for cell in cells
    )


def has_incompatible_role(cell: ParsedCell, template: NotebookNode) -> bool:
    """Return whether `cell` is an earlier release's answer whose text does not fit `template`."""
    if not (cell.is_solution and _is_revised(cell, template)):
        return False
    is_converted = cell.is_graded != is_graded(template) and cell.cell_type != template.cell_type
    return is_converted or not is_solution(template)


def find_unreleased_questions(
    cells: list[ParsedCell], templates: list[NotebookNode], matches: dict[int, int]
) -> list[int]:
    """Return the indices of the graded `templates` that `cells` never had in their present form.

    `matches` maps indices in `templates` to indices in `cells`. A test's answers are the last run
    of autograded answers before it.
    """
    is_outdated = is_earlier_release(cells, templates)
    question_indices = []
    answer_indices: list[int] = []
    prompt_index = previous_question_index = -1
    for k, template in enumerate(templates):
        if is_rubric_test(template):
            if k not in matches or _has_other_form(cells[matches[k]], template):
                question_indices.append(k)
        elif is_graded(template):
            indices = [k] if is_solution(template) else [*answer_indices, k]
            is_absent = k not in matches and prompt_index not in matches
            is_changed = is_outdated and any(
                j not in matches or _has_other_form(cells[matches[j]], templates[j])
                for j in indices
            )
            if is_absent or is_changed:
                question_indices.append(k)
            previous_question_index = k
        elif is_autograded_answer(template):
            answer_indices = [*(j for j in answer_indices if j > previous_question_index), k]
        elif template.cell_type == "markdown":
            prompt_index = k
    return question_indices


def _is_revised(cell: ParsedCell, template: NotebookNode) -> bool:
    return cell.checksum not in ("", get_nbgrader_metadata(template).get("checksum"))


def _has_other_form(cell: ParsedCell, template: NotebookNode) -> bool:
    """Return whether `cell` was released with another id, role or interface than `template`."""
    if not _is_revised(cell, template):
        return False
    # A checked question accepts a written answer too.
    cell_type = template.cell_type if is_checked(template) else cell.cell_type
    submitted_form = (cell.grade_id, cell_type, cell.is_graded, cell.is_solution)
    form = (get_grade_id(template), template.cell_type, is_graded(template), is_solution(template))
    if submitted_form != form:
        return True
    return is_autograded_answer(template) and not (
        find_global_names(template.source).binds <= find_global_names(cell.source).binds
        and _count_parameters(template.source).items() <= _count_parameters(cell.source).items()
    )


def _count_parameters(source: str) -> dict[str, int]:
    """Return the number of parameters of each top-level function in `source`, by name."""
    return {
        node.name: len(node.args.posonlyargs + node.args.args + node.args.kwonlyargs)
        for node in getattr(parse_cell_source(source), "body", [])
        if isinstance(node, ast.FunctionDef)
    }
