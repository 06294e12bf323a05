"""Merging of a student's answers and added cells into a clean copy of the released notebook.

`matches` maps the index `k` of a template cell to the index `i` of a submitted cell.
"""

import copy
from collections import defaultdict
from dataclasses import dataclass, field

from nbformat import NotebookNode, from_dict

from .matching import is_blank, match_cells, remove_whitespace
from .metadata import (
    find_rubric_tests,
    get_grade_id,
    is_answered,
    is_checked,
    is_illustration,
    is_solution,
    update_lipkit_metadata,
)
from .reader import ParsedCell, create_cell
from .releases import find_unreleased_questions, has_incompatible_role, is_earlier_release
from .repair_log import RepairLog, RepairType
from .static_analysis import extract_statements, find_global_names
from .written_answers import (
    convert_to_text_answer,
    flag_checked_answers,
    flag_misplaced_answers,
    merge_adjacent_text,
)


@dataclass
class MergedNotebook:
    """A merged submission. Answers have `LipkitMetadata`, and added cells have no grade id."""

    nb: NotebookNode
    notes: list[str] = field(default_factory=list)  # messages that describe the repairs
    review_notes: list[str] = field(default_factory=list)  # the `notes` about empty answers
    path: str = ""  # of the notebook, among the submitted files

    @property
    def student_content(self) -> set[tuple[str, str]]:
        """The (grade id, source) of each answered or added cell, for comparing two copies."""
        return {
            (get_grade_id(cell), cell.source.strip())
            for cell in self.nb.cells
            if not get_grade_id(cell) or is_answered(cell)
        }


def merge_notebook(
    cells: list[ParsedCell], student_notebook: NotebookNode
) -> MergedNotebook | None:
    """Merge `cells` into a copy of `student_notebook`. Return None if they do not match it."""
    matches = match_cells(cells, student_notebook)
    if matches is None:
        return None
    nb = copy.deepcopy(student_notebook)
    rubric_tests = find_rubric_tests(nb.cells)
    for template in nb.cells:
        if get_grade_id(template) in rubric_tests:
            update_lipkit_metadata(template, {"checked": True})
    # An answer that no longer fits its cell is retained as an added cell.
    matches = {k: i for k, i in matches.items() if not has_incompatible_role(cells[i], nb.cells[k])}
    for k in find_unreleased_questions(cells, nb.cells, matches):
        update_lipkit_metadata(nb.cells[k], {"not_in_release": True})
    repairs = RepairLog(student_notebook)
    _log_differences(cells, nb.cells, matches, repairs)
    added_cells = _collect_added_cells(cells, student_notebook.cells, matches, repairs)
    merged_cells = added_cells[-1]
    for k, template in enumerate(nb.cells):
        if template.cell_type == "code":
            template.outputs = []
        merged_cells.append(template)
        if k in matches and is_solution(template):
            _copy_answer(cells[matches[k]], template)
        elif k in matches and _is_edited(cells[matches[k]], template):
            merged_cells += _extract_additions(cells[matches[k]], template)
        merged_cells += added_cells[k]
    nb.cells = merge_adjacent_text(merged_cells, repairs)
    flag_checked_answers(nb.cells, student_notebook.cells)
    flag_misplaced_answers(nb.cells, repairs)
    for index, cell in enumerate(nb.cells):
        cell.id = get_grade_id(cell)[:64] or f"added-{index}"
    nb.nbformat_minor = 5
    return MergedNotebook(nb, repairs.format_notes(), repairs.format_review_notes())


def _is_edited(cell: ParsedCell, template: NotebookNode) -> bool:
    is_same_text = remove_whitespace(cell.source) == remove_whitespace(template.source)
    return not cell.is_unmodified and not is_same_text


def _log_differences(
    cells: list[ParsedCell],
    templates: list[NotebookNode],
    matches: dict[int, int],
    repairs: RepairLog,
) -> None:
    is_outdated = is_earlier_release(cells, templates)
    # Missing or reordered cells in an earlier version are not the student's doing.
    if is_outdated:
        repairs.add_repair(RepairType.EARLIER_VERSION)
    elif sorted(matches.values()) != [matches[k] for k in sorted(matches)]:
        repairs.add_repair(RepairType.MOVED_CELLS)
    for k, template in enumerate(templates):
        if k not in matches:
            if is_solution(template) and not is_illustration(template):
                repairs.add_repair(RepairType.DELETED_ANSWER, template)
            elif not is_solution(template) and not is_outdated:
                repairs.add_repair(RepairType.DELETED_CELL, template)
            continue
        cell = cells[matches[k]]
        if not is_solution(template) and _is_edited(cell, template):
            repairs.add_repair(RepairType.EDITED_CELL, template)
        if cell.cell_type != template.cell_type and not (
            cell.is_unmodified or is_checked(template)
        ):
            repairs.add_repair(RepairType.CHANGED_TYPE, template)
        if cell.grade_id != get_grade_id(template) and not cell.is_unmodified:
            repairs.add_repair(RepairType.MISSING_GRADE_IDS)


def _copy_answer(cell: ParsedCell, template: NotebookNode) -> None:
    if not is_blank(cell, template):
        if is_checked(template) and cell.cell_type != "code":
            convert_to_text_answer(template)
        template.source = cell.source
        update_lipkit_metadata(template, {"answered": True, "saved_figures": cell.figures})
        if template.cell_type == "markdown":
            template.attachments = from_dict(cell.attachments)


def _collect_added_cells(
    cells: list[ParsedCell],
    templates: list[NotebookNode],
    matches: dict[int, int],
    repairs: RepairLog,
) -> dict[int, list[NotebookNode]]:
    """Group the student's added cells by the index of the preceding template cell, or -1."""
    template_indices = {i: k for k, i in matches.items()}
    matched_pairs = {
        get_grade_id(templates[k]): (templates[k], cells[i]) for k, i in matches.items()
    }
    added_cells: dict[int, list[NotebookNode]] = defaultdict(list)
    preceding_index = -1
    for i, cell in enumerate(cells):
        if i in template_indices:
            preceding_index = template_indices[i]
            continue
        if cell.grade_id in matched_pairs:
            template, matched_cell = matched_pairs[cell.grade_id]
            repairs.add_repair(RepairType.DUPLICATE_CELL, template)
            if is_blank(cell, template) or cell.source == matched_cell.source:
                continue
        if cell.source.strip() and not cell.is_unmodified:
            added_cells[preceding_index].append(
                _create_added_cell(cell.cell_type, cell.source, cell)
            )
    return added_cells


def _extract_additions(cell: ParsedCell, template: NotebookNode) -> list[NotebookNode]:
    """Return the new text or new bindings in an edited read-only `cell`, as at most one cell."""
    if template.cell_type == "code":
        template_names = find_global_names(template.source).binds
        statements = extract_statements(cell.source)
        lines = [code for code in statements if find_global_names(code).binds - template_names]
    else:
        template_lines = set(template.source.splitlines())
        lines = [line for line in cell.source.splitlines() if line not in template_lines]
    source = "\n".join(lines).strip()
    if not source:
        return []
    if template.cell_type == "code":
        return [create_cell("code", source)]
    return [_create_added_cell("markdown", source, cell)]


def _create_added_cell(cell_type: str, source: str, submitted_cell: ParsedCell) -> NotebookNode:
    cell = create_cell(cell_type, source)
    if cell.cell_type == "markdown":
        cell.attachments = from_dict(submitted_cell.attachments)
    elif submitted_cell.figures:
        update_lipkit_metadata(cell, {"saved_figures": submitted_cell.figures})
    return cell
