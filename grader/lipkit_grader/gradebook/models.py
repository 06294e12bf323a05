"""The gradebook's data classes. `serialization` defines the JSON in which they are stored.

A `ManualGrade` is what a marker enters for one cell. It is stored as a `StoredMark`, together with
the `MarkInputs` that identify the student's answer, and it counts for as long as that answer does.
`AssignmentRecord` and `SubmissionRecord` are also stored. `Mark`, `SuggestedGrade` and
`StudentGrade` are derived from the stored data on every read, by `grades.compute_grades`.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from ..hashing import hash_json
from ..results import format_score
from ..submissions.supplementary_files import SupplementaryFile
from ..submissions.worksheet_status import WorksheetStatus
from .decisions import Decisions
from .rubric import Rubric, RubricItem

FORMAT_VERSION = 3
# The cell id of the mark that gives a held or missing submission its whole total.
WHOLE_SUBMISSION = ""


class SubmissionStatus(StrEnum):
    """The state of a submission. The values are stored, and appear in the grade table."""

    GRADED = "graded"
    HELD = "held"  # there is an attempt, but it has no usable automatic scores
    MISSING = "missing"  # there is no attempt


class ChangedInput(StrEnum):
    """Identifies a field in which two `MarkInputs` differ."""

    ANSWER = "answer"
    FILES = "files"
    RESULT = "result"


@dataclass(frozen=True)
class ManualGrade:
    """The values that a marker enters for one cell. The default instance means "unmarked"."""

    score: float | None = None  # `Rubric.compute_score(selected_item_ids, adjustment)`
    comment: str = ""
    selected_item_ids: tuple[int, ...] = ()
    flagged: bool = False
    extra_credit: float = 0.0
    adjustment: float = field(default=0.0, compare=False)  # follows from the score and the items
    marker: str = ""  # the name of whoever saved it last; "" if that is unknown

    @property
    def has_points(self) -> bool:
        return self.score is not None or bool(self.extra_credit)

    @property
    def is_empty(self) -> bool:
        return not (self.has_points or self.comment or self.selected_item_ids or self.flagged)


@dataclass(frozen=True)
class MarkInputs:
    """The identity of one answer, as digests, and the points out of which it is marked."""

    answer_digest: str = ""
    max_points: float = 0.0
    result_digest: str = ""  # of the result of a test, or of a question's rubric test; else empty
    document_checksums: tuple[str, ...] = ()  # of the files that may hold a written answer, sorted

    @property
    def key(self) -> str:
        """The digest under which marks are stored. Its value is part of the storage format."""
        return hash_json(self.answer_digest, self.result_digest, self.document_checksums)

    def list_differences(self, other: "MarkInputs") -> tuple[ChangedInput, ...]:
        """Return the inputs that have a different value in `other`, apart from `max_points`."""
        is_changed = {
            ChangedInput.ANSWER: self.answer_digest != other.answer_digest,
            ChangedInput.FILES: self.document_checksums != other.document_checksums,
            ChangedInput.RESULT: self.result_digest != other.result_digest,
        }
        return tuple(name for name, value in is_changed.items() if value)

    def is_same_answer(self, other: "MarkInputs") -> bool:
        """Return whether `other` has the same `key`, without computing it."""
        return not self.list_differences(other)


class AnswerSummary(NamedTuple):
    """The facts about a graded cell that pages need without reading the student's notebook."""

    is_answered: bool = False  # always True for a test
    text_digest: str = ""  # `mark_inputs.hash_answer_text` of a written answer
    text_length: int = 0  # 0 if correct answers are expected to be identical
    group_digest: str = ""  # equal for answers that can be marked together; "" if there are none
    is_new_question: bool = False  # the student's release lacked the question in this form


@dataclass(frozen=True)
class StoredMark:
    """A manual grade and the inputs for which it was entered: one row of `lipkit_mark`."""

    manual_grade: ManualGrade
    inputs: MarkInputs
    auto_score: float | None = None  # the score that would have counted without `manual_grade`
    notebook_key: str = ""  # identifies the graded notebook that the marker saw
    attempt_number: int = 0
    unseen_checksums: tuple[str, ...] = ()  # of the documents that arrived after marking

    @property
    def seen_checksums(self) -> set[str]:
        return set(self.inputs.document_checksums).difference(self.unseen_checksums)


@dataclass(frozen=True)
class SuggestedGrade:
    """A manual grade that was entered for other inputs. It is shown, but it does not count."""

    manual_grade: ManualGrade  # rescaled to the points that the question has now
    max_points: float
    changed_inputs: tuple[ChangedInput, ...]
    notebook_key: str
    attempt_number: int


@dataclass
class Mark:
    """The current scores of one student for one cell."""

    cell_id: str
    inputs: MarkInputs
    is_manual: bool  # True for a written answer, False for a test
    auto_score: float | None = None  # None for a written answer, unless it is empty or decided
    manual_grade: ManualGrade = ManualGrade()
    suggestion: SuggestedGrade | None = None
    is_undecided: bool = False  # the autograder could not decide, so `auto_score` is a lower bound
    is_pending: bool = False  # a marker has to enter a score
    notebook_key: str = ""
    rubric: Rubric = Rubric()  # rescaled to `max_points`
    answer: AnswerSummary = AnswerSummary()
    new_file_names: tuple[str, ...] = ()  # of the documents that arrived after marking
    decisions: Decisions | None = None  # None unless a rubric test has read the answer

    @property
    def max_points(self) -> float:
        return self.inputs.max_points

    @property
    def is_answered(self) -> bool:
        return self.answer.is_answered

    @property
    def text_digest(self) -> str:
        return self.answer.text_digest

    @property
    def text_length(self) -> int:
        return self.answer.text_length

    @property
    def group_digest(self) -> str:
        return self.answer.group_digest

    @property
    def selected_items(self) -> list[RubricItem]:
        return self.rubric.get_items(self.counted_grade.selected_item_ids)

    @property
    def counted_grade(self) -> ManualGrade:
        """`manual_grade`, with a rubric test's score and items if it is they that count."""
        grade = self.manual_grade
        if grade.score is not None or self.decisions is None or self.is_pending:
            return grade
        item_ids = grade.selected_item_ids + self.decisions.list_earned_ids(self.rubric)
        return replace(grade, score=self.auto_score, selected_item_ids=item_ids)

    @property
    def score(self) -> float | None:
        """The manual score, or else the automatic score, plus extra credit."""
        score = self.auto_score if self.manual_grade.score is None else self.manual_grade.score
        return None if score is None else score + self.manual_grade.extra_credit

    @property
    def is_stale(self) -> bool:
        """Whether the cell is pending because its inputs changed after it was given points."""
        return (
            self.is_pending
            and self.suggestion is not None
            and self.suggestion.manual_grade.has_points
        )

    @property
    def needs_review(self) -> bool:
        """Whether the answer changed, or a document arrived, after the cell was marked."""
        return self.is_stale or bool(self.new_file_names)

    @property
    def proposed_grade(self) -> ManualGrade | None:
        """The grade to offer a marker: a pending test's automatic score, or else the suggestion.

        If the answer or its result has changed, the rubric test's decisions replace the old ones.
        """
        if self.is_pending and not self.is_manual and self.auto_score is not None:
            return ManualGrade(round(self.auto_score, 2))
        if self.suggestion is None:
            return None
        grade = self.suggestion.manual_grade
        if self.decisions is None or not self.has_new_decisions:
            return grade
        decided_ids = self.decisions.earned_ids + self.decisions.lost_ids
        item_ids = set(grade.selected_item_ids).difference(decided_ids)
        item_ids.update(self.decisions.list_earned_ids(self.rubric))
        score = self.rubric.compute_score(item_ids)
        return replace(grade, score=score, selected_item_ids=tuple(sorted(item_ids)), adjustment=0)

    @property
    def has_new_decisions(self) -> bool:
        """Whether a rubric test has decided items of an answer that changed after it was marked."""
        return (
            self.is_stale
            and self.decisions not in (None, Decisions())
            and self.suggestion is not None
            and self.suggestion.changed_inputs != (ChangedInput.FILES,)
        )

    @property
    def is_overridden(self) -> bool:
        """Whether a marker's score contradicts a test's score, or a rubric test's decisions."""
        score = self.manual_grade.score
        if score is None or (self.is_manual and self.decisions is None):
            return False
        if self.auto_score is None:
            decisions, item_ids = self.decisions or Decisions(), self.manual_grade.selected_item_ids
            return any(
                item.item_id
                in (decisions.lost_ids if item.item_id in item_ids else decisions.earned_ids)
                for item in self.rubric.criteria
            )
        return round(score, 2) != round(self.auto_score, 2)

    @property
    def version_token(self) -> str:
        """A digest that detects concurrent changes. It omits the score, which repricing changes."""
        grade = self.manual_grade
        return hash_json(
            self.inputs.key,
            float(self.max_points),
            None if grade.score is None else float(grade.adjustment),
            grade.selected_item_ids,
            grade.comment,
            grade.flagged,
            float(grade.extra_credit),
        )[:32]


class GradedCell(NamedTuple):
    """One question of one version of an assignment."""

    heading: str
    max_points: float
    is_manual: bool

    @property
    def label(self) -> str:
        """The start of `heading`, such as "Exercise 1.2"."""
        return self.heading.partition(". ")[0]


@dataclass
class AssignmentRecord:
    """The version of an assignment that was graded last, and the questions of every version."""

    assignment_digest: str = ""  # of what can affect an automatic score
    version_key: str = ""  # names the stored files, and also covers model answers and mark schemes
    title: str = ""
    time_zone: str = ""  # of the deadline: an IANA name or a UTC offset such as "UTC-05:00"
    configured_deadline: str = ""  # the last one taken from course.toml, in UTC and ISO format
    # By assignment digest, and then by cell id in notebook order.
    questions_by_version: dict[str, dict[str, GradedCell]] = field(default_factory=dict)

    @property
    def questions(self) -> dict[str, GradedCell]:
        return self.questions_by_version.get(self.assignment_digest, {})

    @property
    def exercise_headings(self) -> dict[str, str]:
        return {cell_id: question.heading for cell_id, question in self.questions.items()}


@dataclass
class SubmissionRecord:
    """The stored state of one student's submission to one assignment."""

    status: SubmissionStatus = SubmissionStatus.MISSING
    # True from the selection of an attempt until its result is saved. `status` is then HELD.
    is_grading_pending: bool = False
    student_name: str = ""
    platform: str = ""
    # The ids in downloads that lipkit 0.1 shortened to this one. None unless 0.1 wrote the record.
    id_aliases: list[str] | None = None
    chosen_attempt_number: int | None = None  # the instructor's choice, if there is one

    # The selected attempt, written by the select stage.
    attempt_number: int = 0  # 0 if there is no attempt
    content_digest: str = ""
    flagged_late: bool | None = None  # the platform's late flag; None if it has no such flag
    timestamp: str = ""  # the submission time, as unparsed text
    worksheet_status: WorksheetStatus | None = None  # from its row in Moodle's worksheet
    attempt_count: int = 0  # the number of attempts from which it was selected
    supplementary_files: list[SupplementaryFile] = field(default_factory=list)
    selection_notes: list[str] = field(default_factory=list)

    # The latest autograder run, written by the grade stage.
    assignment_digest: str = ""
    grading_digest: str = ""  # of everything on which the automatic scores depend
    grading_notes: list[str] = field(default_factory=list)  # repairs, or the reason for holding
    review_notes: list[str] = field(default_factory=list)  # those that are about an empty answer
    held_digest: str = ""  # `compute_submission_digest()` when these files were first graded

    # The latest graded notebook, also written by the grade stage. Dictionaries are by cell id.
    notebook_key: str = ""
    notebook_attempt_number: int = 0
    mark_inputs: dict[str, MarkInputs] = field(default_factory=dict)
    answers: dict[str, AnswerSummary] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)  # file names by checksum
    undecided_cell_ids: list[str] = field(default_factory=list)
    decisions: dict[str, Decisions] = field(default_factory=dict)
    mistakes: dict[str, list[str]] = field(default_factory=dict)

    @property
    def document_names(self) -> list[str]:
        """The names of the attached files that may hold written answers."""
        return sorted(set(self.documents.values()))

    def compute_submission_digest(self) -> str:
        """Hash the selected attempt and its supplementary files. Marks are stored under this."""
        if not self.supplementary_files:
            return self.content_digest
        return hash_json(self.content_digest, [file.checksum for file in self.supplementary_files])

    def get_held_inputs(self, max_points: float) -> MarkInputs:
        """Return the inputs of a mark that is given without a graded notebook.

        `held_digest` is used if it is current, because another version of lipkit may list other
        supplementary files for the same attempts.
        """
        is_current = self.held_digest and self.attempt_number and not self.is_grading_pending
        digest = self.held_digest if is_current else self.compute_submission_digest()
        return MarkInputs(digest, max_points)

    def get_mark_inputs(self, cell_id: str) -> MarkInputs:
        """Return the inputs of `cell_id`, or empty inputs if the cell has not been graded."""
        return self.mark_inputs.get(cell_id) or MarkInputs()


@dataclass
class StudentGrade:
    """One student's marks, late penalty and total for one assignment."""

    student_id: str
    record: SubmissionRecord
    # These three are by cell id, for the version of the assignment on which the student was graded.
    questions: dict[str, GradedCell] = field(default_factory=dict)
    marks: dict[str, Mark] = field(default_factory=dict)  # in notebook order
    comments: dict[str, str] = field(default_factory=dict)
    whole_submission_mark: Mark | None = None  # only if the status is not GRADED
    is_outdated: bool = False  # that version is not the latest one
    student_name: str = ""
    is_late: bool = False
    days_late: int = 0
    extension_days: float = 0.0
    late_penalty: float = 0.0  # in points; see `late_policy.Lateness.compute_penalty`
    adjustments: list[str] = field(default_factory=list)  # why `total` is not the plain sum
    notes: list[str] = field(default_factory=list)  # for the instructor; includes `adjustments`

    @property
    def status(self) -> SubmissionStatus:
        return self.record.status

    @property
    def is_graded(self) -> bool:
        return self.status == SubmissionStatus.GRADED

    @property
    def display_name(self) -> str:
        return f"{self.student_id} {self.student_name}".strip()

    @property
    def uses_whole_submission_mark(self) -> bool:
        """Whether `whole_submission_mark` determines the total in place of `marks`.

        It does so while no question has a score. If it has a score, it does so until all have one.
        """
        if self.whole_submission_mark is None:
            return False
        is_scored = [mark.score is not None for mark in self.marks.values()]
        if self.whole_submission_mark.score is not None:
            return not (is_scored and all(is_scored))
        return not any(is_scored)

    @property
    def counted_marks(self) -> list[Mark]:
        if self.whole_submission_mark and self.uses_whole_submission_mark:
            return [self.whole_submission_mark]
        return list(self.marks.values())

    @property
    def unmarked_count(self) -> int:
        return sum(mark.is_pending for mark in self.counted_marks)

    @property
    def flagged_count(self) -> int:
        return sum(mark.manual_grade.flagged for mark in self._list_all_marks())

    @property
    def has_marker_input(self) -> bool:
        """Whether a marker has entered anything for the student's current answers."""
        grades = [mark.manual_grade for mark in self._list_all_marks()]
        return bool(self.comments) or not all(grade.is_empty for grade in grades)

    def _list_all_marks(self) -> list[Mark]:
        return list(filter(None, [*self.marks.values(), self.whole_submission_mark]))

    def compute_subtotal(self, manual: bool) -> float:
        """Sum the scores of the written answers if `manual` is true, or else of the tests."""
        return sum(mark.score or 0 for mark in self.marks.values() if mark.is_manual == manual)

    def compute_max_points(self, manual: bool) -> float:
        """Sum the points of the written answers if `manual` is true, or else of the tests."""
        questions = self.questions.values()
        return sum(question.max_points for question in questions if question.is_manual == manual)

    @property
    def max_points(self) -> float:
        return sum(question.max_points for question in self.questions.values())

    @property
    def has_score(self) -> bool:
        """Whether there is a total, even a provisional one."""
        return self.is_graded or any(mark.score is not None for mark in self.counted_marks)

    @property
    def earned_points(self) -> float:
        """The total before the late penalty. Unmarked answers count as 0."""
        if self.whole_submission_mark and self.uses_whole_submission_mark:
            return self.whole_submission_mark.score or 0.0
        return self.compute_subtotal(manual=False) + self.compute_subtotal(manual=True)

    @property
    def total(self) -> float:
        return max(self.earned_points - self.late_penalty, 0)

    @property
    def final_total(self) -> float | None:
        """`total`, or None while there is no score or an answer is unmarked."""
        return self.total if self.has_score and not self.unmarked_count else None

    @property
    def penalty_label(self) -> str:
        return f"{format_days(self.days_late)} late" if self.days_late else ""


def format_days(day_count: float) -> str:
    return "1 day" if day_count == 1 else f"{format_score(day_count)} days"
