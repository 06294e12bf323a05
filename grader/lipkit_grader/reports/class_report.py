"""The instructor's one-page report on a class. Each count expands to links to its students."""

import html
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from ..gradebook.grades import get_max_points
from ..gradebook.models import StudentGrade, SubmissionStatus
from ..gradebook.store import GradebookStore
from ..rendering.environment import render_template
from .question_summary import QuestionSummary
from .questions import Question, load_answer_key

BIN_COUNT = 10

# Returns the URL of a student's answer in a cell, or of the whole submission if the cell id is "".
# A student for whom it returns "" is listed without a link.
UrlBuilder = Callable[[StudentGrade, str], str]


@dataclass
class Histogram:
    title: str
    max_points: float
    median: float
    bin_counts: list[int]


class MistakeSummary(NamedTuple):
    """The students for whom the checks of `question` diagnosed `mistake`."""

    mistake: str
    question: Question
    grades: list[StudentGrade]


def render_class_report(
    store: GradebookStore,
    grades: list[StudentGrade],
    build_url: UrlBuilder,
    header_links: Sequence[tuple[str, str]] = (),
    current_url: str = "",
) -> str:
    """Render the report on `grades`, which belong to the assignment of `store`.

    `header_links` holds (label, URL) pairs, of which the one for `current_url` is this page.
    """
    answer_key, rubrics = load_answer_key(store), store.get_rubrics()
    max_points = get_max_points(store)
    graded = [grade for grade in grades if grade.is_graded]
    auto_scores = [grade.compute_subtotal(False) for grade in graded]
    totals = [grade.final_total for grade in grades if grade.final_total is not None]
    histograms = [
        _compute_histogram("Automatic points", auto_scores, max_points[0]),
        _compute_histogram("Totals of fully marked work", totals, sum(max_points)),
    ]
    escaped_names = {grade.student_id: Markup.escape(_format_name(grade)) for grade in grades}

    def render_student_links(listed_grades: list[StudentGrade], cell_id: str = "") -> Markup:
        links = (
            _render_link(build_url(grade, cell_id), escaped_names[grade.student_id])
            for grade in listed_grades
        )
        return Markup(" ".join(links))

    return render_template(
        "report.html",
        title=answer_key.title,
        header_links=header_links,
        current_url=current_url,
        deadline=store.get_deadline(),
        time_zone=store.get_time_zone(),
        graded=graded,
        held=[grade for grade in grades if grade.status == SubmissionStatus.HELD],
        missing=[grade for grade in grades if grade.status == SubmissionStatus.MISSING],
        unmarked=[grade for grade in grades if grade.unmarked_count],
        annotated=[
            grade for grade in grades if grade.notes and grade.status != SubmissionStatus.HELD
        ],
        histograms=[histogram for histogram in histograms if histogram],
        question_summaries=[
            QuestionSummary(question, rubrics.get(cell_id), _filter_by_question(grades, cell_id))
            for cell_id, question in answer_key.questions.items()
        ],
        mistake_summaries=_summarize_mistakes(answer_key.questions, graded),
        render_student_links=render_student_links,
    )


def _format_name(grade: StudentGrade) -> str:
    return f"{grade.student_name} ({grade.student_id})" if grade.student_name else grade.student_id


def _render_link(url: str, text: Markup) -> str:
    return f'<a href="{html.escape(url)}">{text}</a>' if url else f"<span>{text}</span>"


def _compute_histogram(title: str, scores: list[float], max_points: float) -> Histogram | None:
    """Count `scores` in equal bins from 0 to `max_points`. Return None if either is empty or 0."""
    if not scores or not max_points:
        return None
    bin_counts = [0] * BIN_COUNT
    for score in scores:
        bin_counts[min(max(int(BIN_COUNT * score / max_points), 0), BIN_COUNT - 1)] += 1
    return Histogram(title, max_points, statistics.median(scores), bin_counts)


def _filter_by_question(grades: list[StudentGrade], cell_id: str) -> list[StudentGrade]:
    """Return the graded work that has `cell_id`, and other work in which a marker scored it."""
    return [
        grade
        for grade in grades
        if cell_id in grade.marks
        and not grade.uses_whole_submission_mark
        and (grade.is_graded or grade.marks[cell_id].score is not None)
    ]


def _summarize_mistakes(
    questions: dict[str, Question], grades: list[StudentGrade]
) -> list[MistakeSummary]:
    """Group `grades` by the mistakes that the checks diagnosed, with the most frequent first."""
    grades_by_mistake = defaultdict(list)
    for grade in grades:
        for cell_id, mistakes in grade.record.mistakes.items():
            for mistake in mistakes:
                grades_by_mistake[mistake, cell_id].append(grade)
    ranked = sorted(grades_by_mistake.items(), key=lambda item: (-len(item[1]), item[0]))
    return [
        MistakeSummary(mistake, questions[cell_id], affected_grades)
        for (mistake, cell_id), affected_grades in ranked
        if cell_id in questions
    ]
