"""What a student's feedback says, in a form that is independent of the page and the notebook.

Cells come from the graded notebook, which has no hidden test, model answer or mark scheme.
"""

from dataclasses import dataclass, field
from typing import Literal

from nbformat import NotebookNode
from traitlets import Bool
from traitlets.config import Configurable

from lipkit.notebook.metadata import (
    find_rubric_tests,
    get_grade_id,
    is_answered,
    is_illustration,
    is_rubric_test,
    is_solution,
    is_test,
)
from lipkit.notebook.outline import get_exercise_headings, get_part_label
from lipkit.notebook.repair_log import format_list

from ..gradebook.models import Mark, StudentGrade
from ..gradebook.store import GradebookStore
from ..rendering.check_results import CheckPart, describe_check_parts
from ..rendering.elements import format_time
from ..results import format_score
from .questions import load_answer_key
from .score_breakdown import ScoreLine, explain_score, list_shared_comments

CellRole = Literal["answer", "test", "added"]
ROLE_CAPTIONS = {"answer": "Your answer", "test": "Checks", "added": "A cell that you added"}


class Feedback(Configurable):
    """The `c.Feedback` settings in nbgrader_config.py."""

    quote_scheme = Bool(
        False, help="Show students the criterion of each rubric item, as well as its label."
    ).tag(config=True)


@dataclass
class FeedbackEntry:
    """One answer, test or added cell, with everything that explains its score."""

    role: CellRole
    caption: str
    cell_id: str = ""
    cell: NotebookNode | None = None  # None if there is nothing to show
    prompt_cell: NotebookNode | None = None
    mark: Mark | None = None
    notice: str = ""  # plain text that says where the answer or the score came from
    check_parts: list[CheckPart] = field(default_factory=list)
    score_lines: list[ScoreLine] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)  # Markdown

    @property
    def score_text(self) -> str:
        if self.mark is None:
            return ""
        score, max_points = format_score(self.mark.score or 0), format_score(self.mark.max_points)
        if self.mark.is_pending or self.mark.score is None:
            provisional_score = f"{score} so far, " if self.mark.score else ""
            return f"Not marked yet ({provisional_score}out of {max_points})"
        return f"{score} / {max_points}"


@dataclass
class ExerciseSection:
    """The entries under one heading."""

    heading: str
    entries: list[FeedbackEntry] = field(default_factory=list)

    @property
    def marks(self) -> list[Mark]:
        return [entry.mark for entry in self.entries if entry.mark]

    @property
    def score(self) -> float:
        return sum(mark.score or 0 for mark in self.marks)

    @property
    def max_points(self) -> float:
        return sum(mark.max_points for mark in self.marks)

    @property
    def is_pending(self) -> bool:
        return any(mark.is_pending or mark.score is None for mark in self.marks)

    @property
    def score_text(self) -> str:
        score = "–" if self.is_pending and not self.score else format_score(self.score)
        return f"{score} / {format_score(self.max_points)}"


@dataclass
class FeedbackContent:
    title: str  # Markdown
    grade: StudentGrade
    submission_text: str  # such as "Handed in late, 3 Feb 2027, 07:00 EST"; may be empty
    exercises: list[ExerciseSection]

    @property
    def notes(self) -> list[str]:
        """The notes that do not concern the total."""
        return [note for note in self.grade.notes if note not in self.grade.adjustments]

    @property
    def overall_comment(self) -> str:
        mark = self.grade.whole_submission_mark
        return mark.manual_grade.comment if mark else ""


def build_feedback_content(
    store: GradebookStore, grade: StudentGrade, notebook: NotebookNode | None
) -> FeedbackContent:
    """Return the feedback for `grade`. Without its graded `notebook`, that has only the marks."""
    exercises = _group_cells(notebook, grade) if notebook else _group_marks(store, grade)
    include_criteria = Feedback(config=store.course.config).quote_scheme
    for entry in (entry for exercise in exercises for entry in exercise.entries):
        if entry.mark:
            entry.score_lines = explain_score(entry.mark, include_criteria)
            entry.comments += list_shared_comments(entry.mark)
        if comment := grade.comments.get(entry.cell_id):
            entry.comments.append(comment)
    title = store.get_assignment_record().title or store.assignment_name
    return FeedbackContent(title, grade, describe_submission(store, grade), exercises)


def describe_submission(store: GradebookStore, grade: StudentGrade) -> str:
    """Say when the work was handed in, in the deadline's time zone, and whether it was late."""
    prefix = "Handed in late" if grade.is_late else "Handed in"
    if submitted_at := store.late_policy.parse_submission_time(grade.record.timestamp):
        return f"{prefix} on {format_time(submitted_at, store.get_time_zone())}"
    return prefix if grade.is_late else ""


def _group_cells(notebook: NotebookNode, grade: StudentGrade) -> list[ExerciseSection]:
    """Group the answers, tests and added cells by heading, each answer with its prompt."""
    headings = get_exercise_headings(notebook)
    rubric_tests = find_rubric_tests(notebook.cells)
    heading = "Your own cells"
    prompt_cell = None
    sections: dict[str, ExerciseSection] = {}
    for cell in notebook.cells:
        cell_id = get_grade_id(cell)
        heading = headings.get(cell_id, heading)
        if is_illustration(cell) or is_rubric_test(cell):
            continue
        if cell_id and not is_solution(cell) and not is_test(cell):
            if cell.cell_type == "markdown":
                prompt_cell = cell
            continue
        entry = _build_entry(cell, grade, rubric_tests.get(cell_id))
        if cell_id and prompt_cell:
            entry.caption = f"{get_part_label(prompt_cell)} {entry.caption}".strip()
            entry.prompt_cell, prompt_cell = prompt_cell, None
        sections.setdefault(heading, ExerciseSection(heading)).entries.append(entry)
    return list(sections.values())


def _build_entry(
    cell: NotebookNode, grade: StudentGrade, rubric_test: NotebookNode | None
) -> FeedbackEntry:
    cell_id = get_grade_id(cell)
    role: CellRole = "test" if is_test(cell) else "answer" if cell_id else "added"
    entry = FeedbackEntry(role, ROLE_CAPTIONS[role], cell_id, cell, mark=grade.marks.get(cell_id))
    mark = entry.mark
    has_manual_score = mark is not None and mark.manual_grade.score is not None
    if role == "test":
        entry.check_parts = describe_check_parts(cell, has_manual_score)
        entry.notice = _describe_manual_test_score(mark) if mark else ""
    elif role == "answer" and not is_answered(cell):
        entry.cell = None
        entry.notice = _describe_empty_answer(entry.mark, grade.record.document_names)
    elif rubric_test and mark and mark.decisions:
        # Once there is a score, its lines list the parts that passed.
        parts = describe_check_parts(rubric_test, has_manual_score)
        entry.check_parts = [part for part in parts if mark.is_pending or not part.passed]
        has_open_part = len(entry.check_parts) > len(mark.decisions.lost_ids)
        if mark.is_overridden or (has_manual_score and has_open_part):
            entry.notice = "Your marker's score replaces the result of the check."
    return entry


def _describe_manual_test_score(mark: Mark) -> str:
    if mark.manual_grade.score is None:
        return ""
    if mark.is_undecided:
        return "Your marker decided this score, because the checks could not."
    if mark.is_overridden:
        auto_score = format_score(mark.auto_score or 0)
        return f"Your marker set this score. The checks below gave {auto_score}."
    return ""


def _describe_empty_answer(mark: Mark | None, document_names: list[str]) -> str:
    if mark and document_names and mark.manual_grade.score is not None:
        return f"Marked from {format_list(document_names)}."
    if mark and document_names and mark.is_pending:
        return f"A marker will look for this answer in {format_list(document_names)}."
    return "Nothing was written here."


def _group_marks(store: GradebookStore, grade: StudentGrade) -> list[ExerciseSection]:
    """Group the marks by heading. If they do not make the total, keep only their comments."""
    questions = load_answer_key(store).questions
    sections: dict[str, ExerciseSection] = {}
    for cell_id, mark in grade.marks.items():
        if grade.uses_whole_submission_mark and cell_id not in grade.comments:
            continue
        question = questions.get(cell_id)
        caption = question.caption if question else ROLE_CAPTIONS["answer"]
        heading = grade.questions[cell_id].heading
        counted_mark = None if grade.uses_whole_submission_mark else mark
        entry = FeedbackEntry("answer", caption, cell_id, mark=counted_mark)
        sections.setdefault(heading, ExerciseSection(heading)).entries.append(entry)
    return list(sections.values())
