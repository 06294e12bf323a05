"""The answer key: the label, prompt and model answer of each graded cell, from the records."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from nbformat import NotebookNode

from lipkit.notebook.metadata import (
    find_rubric_tests,
    get_grade_id,
    is_manually_graded,
    is_question,
    is_solution,
)
from lipkit.notebook.outline import find_prompt_cells, get_part_label

from ..authoring.markers import MARKER_PATTERN, split_marked_regions
from ..gradebook.store import GradebookStore
from ..gradebook.versions import read_solution_notebook
from ..hashing import hash_json

MAX_CACHED_ANSWER_KEYS = 32

_answer_keys: dict[str, "AnswerKey"] = {}  # by a digest of the assignment's version


@dataclass
class Question:
    """One graded cell of the assignment, which is either a manually graded answer or a test."""

    cell_id: str
    heading: str
    part_label: str = ""  # such as "(b)"
    type_label: str = ""  # such as "written answer" or "checks", numbered if it is ambiguous
    is_manual: bool = True
    is_checked: bool = False  # it is manually graded, and has a rubric test
    prompt_cells: list[NotebookNode] = field(default_factory=list)  # from the heading to the cell
    model_answer_cells: list[NotebookNode] = field(default_factory=list)

    @property
    def label(self) -> str:
        """A name that is unique in the assignment, such as "Exercise 2.1 (b), written answer"."""
        label = self.heading.partition(". ")[0]
        if self.part_label:
            label += f" {self.part_label}"
        return f"{label}, {self.type_label}" if self.type_label else label

    @property
    def caption(self) -> str:
        """A name that is unique under the heading, such as "(b) Written answer"."""
        return f"{self.part_label} {self.type_label.capitalize()}".strip()

    @property
    def model_answer_text(self) -> str:
        """The model answer as a student would submit it, without markers."""
        sources = (cell.source for cell in self.model_answer_cells)
        return "\n".join(sources).replace("# SOLUTION", "")


@dataclass
class AnswerKey:
    notebook: NotebookNode  # the solution notebook, without its markers and mark schemes
    questions: dict[str, Question]  # by cell id
    title: str  # the first heading of the notebook, or else the name of the assignment


def load_answer_key(store: GradebookStore) -> AnswerKey:
    """Return the answer key for the version of the assignment that the records of `store` hold."""
    record = store.get_assignment_record()
    cache_key = hash_json(store.assignment_name, record.version_key, record.exercise_headings)
    if cache_key not in _answer_keys:
        if len(_answer_keys) >= MAX_CACHED_ANSWER_KEYS:
            _answer_keys.clear()
        title = record.title or store.assignment_name
        notebook = read_solution_notebook(store)
        _answer_keys[cache_key] = build_answer_key(notebook, record.exercise_headings, title)
    return _answer_keys[cache_key]


def build_answer_key(notebook: NotebookNode, headings: dict[str, str], title: str) -> AnswerKey:
    """Return a key with a question for each cell id in `headings`. This modifies `notebook`.

    A question whose cell is absent from the solution `notebook` has only its heading.
    """
    questions = {cell_id: Question(cell_id, heading) for cell_id, heading in headings.items()}
    rubric_tests = find_rubric_tests(notebook.cells)
    for index, cell in enumerate(notebook.cells):
        source = split_marked_regions(cell.source, "MARK SCHEME")[0]
        cell.source = re.sub(MARKER_PATTERN.pattern + r"\n?", "", source, flags=re.M).strip()
        if question := questions.get(get_grade_id(cell)):
            question.is_checked = question.cell_id in rubric_tests
            _fill_question(question, notebook.cells[: index + 1])
    _number_duplicate_labels(list(questions.values()))
    return AnswerKey(notebook, questions, title)


def find_answer_cells(cells: Sequence[NotebookNode], cell_id: str) -> list[NotebookNode]:
    """Return the cells that hold the answer which the graded cell `cell_id` scores.

    That is the cell itself if it is manually graded, and for a test the nearest group of
    autograded answer cells above it.
    """
    answer_cells: list[NotebookNode] = []
    is_group_closed = False  # whether a test has followed `answer_cells`
    for cell in cells:
        if get_grade_id(cell) == cell_id:
            return [cell] if is_solution(cell) else answer_cells
        if is_question(cell):
            is_group_closed = is_group_closed or not is_solution(cell)
        elif is_solution(cell):
            answer_cells = [cell] if is_group_closed else [*answer_cells, cell]
            is_group_closed = False
    return []


def _fill_question(question: Question, cells: list[NotebookNode]) -> None:
    """Set the fields of `question` from `cells`, which end with its cell."""
    graded_cell = cells[-1]
    question.is_manual = is_manually_graded(graded_cell)
    question.model_answer_cells = find_answer_cells(cells, question.cell_id)
    question.type_label = "written answer"
    if question.is_checked:
        question.type_label = "checked answer"
    elif graded_cell.cell_type == "code":
        question.type_label = "code" if question.is_manual else "checks"
    question.prompt_cells = find_prompt_cells(cells)
    if question.prompt_cells:
        question.part_label = get_part_label(question.prompt_cells[-1])


def _number_duplicate_labels(questions: list[Question]) -> None:
    """Append 1, 2, ... to the `type_label` of those `questions` that have the same label."""
    label_counts = Counter(question.label for question in questions)
    occurrences: Counter[str] = Counter()
    for question in questions:
        label = question.label
        occurrences[label] += 1
        if label_counts[label] > 1:
            question.type_label += f" {occurrences[label]}"
