"""Matching of submitted cells to template cells, which are the cells of the released notebook."""

from nbformat import NotebookNode
from rapidfuzz import fuzz

from .exceptions import UngradableSubmissionError
from .metadata import (
    CODE_PROMPT,
    CODE_STUB,
    TEXT_STUB,
    get_grade_id,
    is_autograded_answer,
    is_graded,
    is_illustration,
    is_solution,
)
from .outline import get_exercise_labels
from .reader import ParsedCell
from .static_analysis import find_global_names

MIN_SIMILARITY_PERCENT = 90


def remove_whitespace(text: str) -> str:
    return "".join(text.split())


def is_blank(cell: ParsedCell, template: NotebookNode) -> bool:
    """Return whether `cell` adds nothing to `template`, ignoring placeholders and whitespace."""
    return cell.is_unmodified or strip_stubs(cell.source) in ("", strip_stubs(template.source))


def strip_stubs(source: str) -> str:
    for stub in (CODE_STUB, CODE_PROMPT, TEXT_STUB):
        source = source.replace(stub, "")
    return remove_whitespace(source).strip(".:*_")


def match_cells(cells: list[ParsedCell], student_notebook: NotebookNode) -> dict[int, int] | None:
    """Map indices in `student_notebook.cells` to indices in `cells`: by id, content, then position.

    Return None if too few cells match for `cells` to be an attempt at this assignment.
    """
    matcher = _CellMatcher(cells, student_notebook)
    matcher.match_by_id()
    has_ids = bool(matcher.matches)
    matcher.match_by_text()
    matcher.match_by_bound_names()
    if not matcher.is_same_assignment():
        return None
    matcher.match_by_position(has_ids)
    return matcher.matches


class _CellMatcher:
    """Throughout, `k` indexes the template cells and `i` the submitted cells."""

    def __init__(self, cells: list[ParsedCell], student_notebook: NotebookNode) -> None:
        self.cells = cells
        self.student_notebook = student_notebook
        self.matches: dict[int, int] = {}

    def list_unmatched_cells(self) -> list[int]:
        matched = set(self.matches.values())
        return [i for i, cell in enumerate(self.cells) if i not in matched and cell.source.strip()]

    def list_unmatched_templates(self) -> list[tuple[int, NotebookNode]]:
        templates = enumerate(self.student_notebook.cells)
        return [(k, template) for k, template in templates if k not in self.matches]

    def match_by_id(self) -> None:
        """Match on ids. Among duplicates, prefer a non-blank answer, and then the original cell."""
        for k, template in self.list_unmatched_templates():
            grade_id = get_grade_id(template)
            matched = set(self.matches.values())
            candidates = [
                (is_blank(cell, template) == is_solution(template), cell.editor_id != grade_id, i)
                for i, cell in enumerate(self.cells)
                if i not in matched and grade_id in (cell.grade_id, cell.editor_id)
            ]
            if candidates:
                self.matches[k] = min(candidates)[-1]

    def match_by_text(self) -> None:
        """Match read-only cells whose text is identical, and then those whose text is similar."""
        texts = [remove_whitespace(cell.source) for cell in self.cells]
        for cutoff in (100, MIN_SIMILARITY_PERCENT):
            for k, template in self.list_unmatched_templates():
                if is_solution(template):
                    continue
                template_text = remove_whitespace(template.source)
                for i in self.list_unmatched_cells():
                    if fuzz.ratio(texts[i], template_text, score_cutoff=cutoff):
                        self.matches[k] = i
                        break

    def match_by_bound_names(self) -> None:
        """Match each code answer to a cell that binds a name that its stub binds."""
        for k, template in self.list_unmatched_templates():
            if (
                not is_solution(template)
                or template.cell_type != "code"
                or is_illustration(template)
            ):
                continue
            expected_names = find_global_names(template.source).binds
            candidates = [
                i
                for i in self.list_unmatched_cells()
                if expected_names & find_global_names(self.cells[i].source).binds
            ]
            answered = [i for i in candidates if not is_blank(self.cells[i], template)]
            if candidates:
                self.matches[k] = (answered or candidates)[0]

    def is_same_assignment(self) -> bool:
        """Return whether a third of the template cells matched, or most autograded answers."""
        templates = self.student_notebook.cells
        answers = {k for k, template in enumerate(templates) if is_autograded_answer(template)}
        has_most_answers = 2 * len(answers & self.matches.keys()) > len(answers)
        return 3 * len(self.matches) >= len(templates) or has_most_answers

    def match_by_position(self, has_ids: bool) -> None:
        """Match each remaining answer to the first cell of its type after its prompt."""
        for k, template in self.list_unmatched_templates():
            if not is_solution(template):
                continue
            unmatched = self.list_unmatched_cells()
            candidates = [i for i in unmatched if self.cells[i].cell_type == template.cell_type]
            if k - 1 in self.matches:
                start = self.matches[k - 1]
                end = min((i for i in self.matches.values() if i > start), default=len(self.cells))
                if between := [i for i in candidates if start < i < end]:
                    self.matches[k] = between[0]
            elif candidates and is_graded(template) and not has_ids:
                label = get_exercise_labels(self.student_notebook)[get_grade_id(template)]
                raise UngradableSubmissionError(
                    f"has lost its cell labels, and which cell answers {label} is unclear"
                )
