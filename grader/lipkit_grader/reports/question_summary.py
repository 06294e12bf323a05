"""The class's results on one question: scores, rubric items, markers and identical answers."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ..gradebook.mark_inputs import hash_answer_text
from ..gradebook.models import Mark, StudentGrade
from ..gradebook.rubric import Rubric, RubricItem
from .questions import Question
from .score_breakdown import find_deductions

FULL_MARKS_TOLERANCE = 1e-9
# In characters. Shorter answers are often identical when they were written independently.
MIN_LONG_ANSWER_LENGTH = 200

Key = TypeVar("Key", bound=Hashable)


class ItemCount(NamedTuple):
    """The students who lost the points of `item` or, for a shared comment, who received it."""

    item: RubricItem
    grades: list[StudentGrade]


class MarkerMean(NamedTuple):
    marker: str  # "" for marks that have no name, such as those from formgrader
    mean_fraction: float
    grades: list[StudentGrade]


@dataclass
class QuestionSummary:
    """Selects from `grades`, each of which has a counted mark for `question`."""

    question: Question
    rubric: Rubric | None
    grades: list[StudentGrade]

    @property
    def unmarked(self) -> list[StudentGrade]:
        return self._filter_grades(lambda mark: mark.is_pending)

    @property
    def scored(self) -> list[StudentGrade]:
        return self._filter_grades(_is_scored)

    @property
    def below_full_marks(self) -> list[StudentGrade]:
        return self._filter_grades(
            lambda mark: _is_scored(mark) and _compute_fraction(mark) < 1 - FULL_MARKS_TOLERANCE
        )

    @property
    def flagged(self) -> list[StudentGrade]:
        return self._filter_grades(lambda mark: mark.manual_grade.flagged)

    @property
    def decided(self) -> list[StudentGrade]:
        return self._filter_grades(lambda mark: mark.is_undecided and _has_manual_score(mark))

    @property
    def overridden(self) -> list[StudentGrade]:
        return self._filter_grades(lambda mark: mark.is_overridden and not mark.is_undecided)

    @property
    def empty(self) -> list[StudentGrade]:
        """The students whose written answer was empty, and so scored 0 without a marker."""
        return self._filter_grades(
            lambda mark: mark.is_manual and _is_scored(mark) and mark.counted_grade.score is None
        )

    @property
    def itemized(self) -> list[StudentGrade]:
        """The students whose marks say which items cost points."""
        return self._filter_grades(lambda mark: find_deductions(mark) is not None)

    @property
    def unitemized(self) -> list[StudentGrade]:
        """The students who have a partial score and no selected item, if the rubric has items."""
        return self._filter_grades(
            lambda mark: (
                _has_manual_score(mark)
                and any(item.points for item in mark.rubric.items)
                and find_deductions(mark) is None
            )
        )

    @property
    def adjusted(self) -> list[StudentGrade]:
        """The students whose score differs from that of their selected items."""
        return self._filter_grades(
            lambda mark: (
                bool(mark.manual_grade.adjustment)
                and any(item.points for item in mark.selected_items)
            )
        )

    def compute_mean_fraction(self, grades: list[StudentGrade]) -> float:
        """Return the mean score of `grades` on the question, as a fraction of its points."""
        return statistics.fmean(_compute_fraction(self._get_mark(grade)) for grade in grades)

    def count_deductions(self) -> list[ItemCount]:
        return self._count_items(lambda mark: find_deductions(mark) or [])

    def count_shared_comments(self) -> list[ItemCount]:
        return self._count_items(lambda mark: [i for i in mark.selected_items if not i.points])

    def compare_markers(self) -> list[MarkerMean]:
        """Return each marker's mean on a written answer, or [] if no mark has a marker's name."""
        marked = self._filter_grades(
            lambda mark: mark.is_manual and _is_scored(mark) and _has_manual_score(mark)
        )
        groups = self._group_grades(marked, lambda mark: [mark.manual_grade.marker])
        if not any(groups):
            return []
        markers = sorted(groups, key=lambda marker: (not marker, marker.casefold()))
        return [MarkerMean(m, self.compute_mean_fraction(groups[m]), groups[m]) for m in markers]

    def find_model_answer_matches(self) -> list[StudentGrade]:
        """Return the students whose answer equals the model answer, apart from white space."""
        model_digest = hash_answer_text(self.question.model_answer_text)
        return self._filter_grades(
            lambda mark: bool(mark.text_length) and mark.text_digest == model_digest
        )

    def group_identical_answers(self) -> list[list[StudentGrade]]:
        """Return the groups that share a long answer other than the model answer, largest first."""
        long_answers = self._filter_grades(lambda mark: mark.text_length >= MIN_LONG_ANSWER_LENGTH)
        groups = self._group_grades(long_answers, lambda mark: [mark.text_digest])
        groups.pop(hash_answer_text(self.question.model_answer_text), None)
        return sorted((group for group in groups.values() if len(group) > 1), key=len, reverse=True)

    def _get_mark(self, grade: StudentGrade) -> Mark:
        return grade.marks[self.question.cell_id]

    def _filter_grades(self, predicate: Callable[[Mark], bool]) -> list[StudentGrade]:
        return [grade for grade in self.grades if predicate(self._get_mark(grade))]

    def _group_grades(
        self, grades: list[StudentGrade], list_keys: Callable[[Mark], Iterable[Key]]
    ) -> dict[Key, list[StudentGrade]]:
        groups = defaultdict(list)
        for grade in grades:
            for key in list_keys(self._get_mark(grade)):
                groups[key].append(grade)
        return dict(groups)

    def _count_items(self, list_items: Callable[[Mark], list[RubricItem]]) -> list[ItemCount]:
        """Group the students by the ids of `list_items`, in the order of the rubric."""
        groups = self._group_grades(self.grades, lambda m: [i.item_id for i in list_items(m)])
        items = self.rubric.items if self.rubric else ()
        return [ItemCount(item, groups[item.item_id]) for item in items if item.item_id in groups]


def _has_manual_score(mark: Mark) -> bool:
    return mark.manual_grade.score is not None


def _is_scored(mark: Mark) -> bool:
    return not mark.is_pending and mark.score is not None and mark.max_points > 0


def _compute_fraction(mark: Mark) -> float:
    return (mark.score or 0) / mark.max_points
