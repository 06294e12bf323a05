"""The marking server's complete pages. Call these functions on the service's worker thread."""

from collections import Counter
from datetime import datetime

from markupsafe import Markup

from ..gradebook.directory import has_assignment_changed, list_graded_assignments
from ..gradebook.grades import compute_grades, list_warnings
from ..gradebook.models import WHOLE_SUBMISSION, StudentGrade, SubmissionStatus
from ..hashing import hash_json
from ..rendering.environment import render_template
from ..rendering.notebook import NotebookRenderer
from ..reports.class_report import render_class_report
from ..reports.feedback import render_student_feedback
from ..reports.questions import Question, load_answer_key
from ..reports.submitted_work import read_attempt_files
from ..reports.writer import has_feedback_page
from .answer_list import UNNAMED_MARKER, UNSELECTED_PREFIX, AnswerQuery, list_answers
from .file_preview import format_submission_time
from .queue import FILTERS, compute_progress, get_question_marks
from .service import MarkingService
from .urls import LIST_FILTER, MarkingUrls, get_student_alias

WHOLE_SUBMISSION_QUESTION = Question(WHOLE_SUBMISSION, "A total for held work")


def render_course(service: MarkingService, base_url: str) -> str:
    """Render the list of graded assignments, each with its progress."""
    assignments = [
        {
            "urls": MarkingUrls(base_url, name),
            "title": load_answer_key(service.get_store(name)).title,
            "progress": _sum_progress(_compute_question_progress(service, name)),
            "held_count": _count_unscored_held(service.get_grades(name)),
        }
        for name in list_graded_assignments(service.output_directory)
    ]
    return render_template(
        "marking/course.html",
        assignments=assignments,
        urls=MarkingUrls(base_url),
    )


def render_overview(service: MarkingService, urls: MarkingUrls) -> str:
    """Render one assignment's held submissions, progress by question, and list of students."""
    grades = service.get_grades(urls.assignment_name)
    store = service.get_store(urls.assignment_name)
    question_progress = _compute_question_progress(service, urls.assignment_name)
    return render_template(
        "marking/overview.html",
        urls=urls,
        title=load_answer_key(store).title,
        grades=grades,
        held=[grade for grade in grades if grade.status == SubmissionStatus.HELD],
        question_progress=question_progress,
        total_progress=_sum_progress(question_progress),
        warnings=list_warnings(grades),
        deadline=store.get_deadline(),
        time_zone=store.get_time_zone(),
        has_assignment_changed=has_assignment_changed(store),
    )


def find_start_url(service: MarkingService, urls: MarkingUrls, after_cell_id: str = "") -> str:
    """Return the URL of the first question after `after_cell_id` that has unmarked answers.

    Return the overview's URL if there is no such question.
    """
    question_progress = _compute_question_progress(service, urls.assignment_name)
    cell_ids = [question.cell_id for question, _ in question_progress]
    start_index = cell_ids.index(after_cell_id) + 1 if after_cell_id in cell_ids else 0
    for question, counts in question_progress[start_index:]:
        if counts["unmarked"]:
            return urls.build_question_url(question.cell_id)
    return urls.overview


def render_question(
    service: MarkingService,
    urls: MarkingUrls,
    cell_id: str,
    filter_name: str,
    query: AnswerQuery,
    xsrf_token: str,
) -> str | None:
    """Render the marking page for `cell_id`, or return None if there is no such question.

    The page contains no answer. Its JavaScript loads each one through the API. If `filter_name`
    is LIST_FILTER, its queue holds the answers that match `query` now, whatever is saved later.
    """
    name = urls.assignment_name
    grades = service.get_grades(name)
    answer_key = load_answer_key(service.get_store(name))
    previous_url = next_url = None
    if cell_id == WHOLE_SUBMISSION:
        question = WHOLE_SUBMISSION_QUESTION
    elif cell_id in answer_key.questions:
        question = answer_key.questions[cell_id]
        neighbor_filter = "all" if filter_name == LIST_FILTER else filter_name
        previous_url, next_url = (
            neighbor_id and urls.build_question_url(neighbor_id, filter_name=neighbor_filter)
            for neighbor_id in _find_neighbor_ids(question, answer_key.questions)
        )
    else:
        return None
    queue_aliases = None
    if filter_name == LIST_FILTER:
        rows = list_answers(get_question_marks(name, grades, cell_id), query)
        queue_aliases = [get_student_alias(name, row.student_id) for row in rows]
    return render_template(
        "marking/question.html",
        urls=urls,
        course_key=hash_json(str(service.output_directory))[:12],  # in the keys of stored drafts
        title=answer_key.title,
        question=question,
        queue_aliases=queue_aliases,
        list_url=urls.build_answer_list_url(cell_id, **query.get_parameters()),
        key_renderer=NotebookRenderer(answer_key.notebook),
        filter_names=list(FILTERS),
        selected_filter=filter_name,
        previous_url=previous_url,
        next_url=next_url,
        continue_url=f"{urls.start}?after={cell_id}",
        held_count=_count_unscored_held(grades),
        xsrf_token=xsrf_token,
    )


def render_answer_list(
    service: MarkingService, urls: MarkingUrls, cell_id: str, query: AnswerQuery
) -> str | None:
    """Render the answers to `cell_id` that match `query`, or return None for an unknown cell."""
    name = urls.assignment_name
    store = service.get_store(name)
    answer_key = load_answer_key(store)
    if cell_id not in answer_key.questions:
        return None
    marks = get_question_marks(name, service.get_grades(name), cell_id)
    return render_template(
        "marking/answer_list.html",
        urls=urls,
        title=answer_key.title,
        question=answer_key.questions[cell_id],
        rubric=store.get_rubric(cell_id),
        query=query,
        rows=list_answers(marks, query),
        answer_count=len(marks),
        grades_by_id=service.get_grades_by_id(name),
        markers=sorted({mark.manual_grade.marker for mark in marks.values()} - {""}),
        list_filter=LIST_FILTER,
        unnamed_marker=UNNAMED_MARKER,
        unselected_prefix=UNSELECTED_PREFIX,
    )


def render_student(
    service: MarkingService,
    urls: MarkingUrls,
    student_id: str,
    xsrf_field: Markup,
    error_message: str = "",
) -> str:
    """Render one student's marks, extension and attempts, below `error_message` if there is one."""
    store = service.get_store(urls.assignment_name)
    answer_key = load_answer_key(store)
    attempts = store.get_attempt_store(student_id).list_attempts()
    (grade,) = compute_grades(store, [student_id])
    return render_template(
        "marking/student.html",
        urls=urls,
        grade=grade,
        has_feedback_page=has_feedback_page(grade),
        title=answer_key.title,
        questions=answer_key.questions,
        deadline=store.get_deadline(),
        time_zone=store.get_time_zone(),
        attempts=[
            {
                "attempt": attempt,
                "paths": list(read_attempt_files(store, student_id, attempt.number)),
                "submission_time": format_submission_time(store, attempt),
                "received_at": datetime.fromisoformat(attempt.received_at),
            }
            for attempt in attempts
        ],
        xsrf_field=xsrf_field,
        error_message=error_message,
    )


def render_feedback(service: MarkingService, assignment_name: str, student_id: str) -> str:
    store = service.get_store(assignment_name)
    (grade,) = compute_grades(store, [student_id])
    return render_student_feedback(store, grade)


def render_report(service: MarkingService, urls: MarkingUrls) -> str:
    """Render the class report, with links to the marking pages instead of to feedback files."""

    def build_url(grade: StudentGrade, cell_id: str) -> str:
        if cell_id:
            return urls.build_question_url(cell_id, grade.student_id, "all")
        return urls.build_student_url(grade.student_id)

    grades = service.get_grades(urls.assignment_name)
    store = service.get_store(urls.assignment_name)
    return render_class_report(store, grades, build_url, urls.header_links, urls.report)


def _count_unscored_held(grades: list[StudentGrade]) -> int:
    return sum(
        grade.status == SubmissionStatus.HELD and grade.final_total is None for grade in grades
    )


def _sum_progress(question_progress: list[tuple[Question, dict[str, int]]]) -> Counter[str]:
    """Add the counts of all questions, except the tests that the checks have scored."""
    total: Counter[str] = Counter()
    for question, counts in question_progress:
        total.update(counts)
        if not question.is_manual:
            total.subtract({"all": counts["marked"], "marked": counts["marked"]})
    return total


def _compute_question_progress(
    service: MarkingService, assignment_name: str
) -> list[tuple[Question, dict[str, int]]]:
    """Return each question with the counts from `compute_progress`."""
    grades = service.get_grades(assignment_name)
    question_progress = []
    for cell_id, question in load_answer_key(service.get_store(assignment_name)).questions.items():
        marks = get_question_marks(assignment_name, grades, cell_id)
        question_progress.append((question, compute_progress(list(marks.values()))))
    return question_progress


def _find_neighbor_ids(
    question: Question, questions: dict[str, Question]
) -> tuple[str | None, str | None]:
    """Return the cell ids before and after `question`, among those with the same `is_manual`."""
    cell_ids = [
        other.cell_id for other in questions.values() if other.is_manual == question.is_manual
    ]
    padded_ids = [None, *cell_ids, None]
    index = padded_ids.index(question.cell_id)
    return padded_ids[index - 1], padded_ids[index + 1]
