"""The API's operations on answers: loading, locking and saving them."""

from collections.abc import Sequence

from lipkit.notebook.exceptions import UsageError

from ..gradebook.marking import MarkConflictError, save_group_grade
from ..gradebook.models import WHOLE_SUBMISSION, ManualGrade, Mark, StudentGrade, SubmissionStatus
from ..rendering.environment import render_template
from . import fragments
from .queue import compute_progress, find_identical_answers, find_next_student, get_question_marks
from .serialization import JsonObject, serialize_mark
from .service import MarkingService
from .shared_comments import list_unshared_comments
from .urls import MarkingUrls, get_student_alias


class MarkingSession:
    """The context of one API request: a page, a question and, usually, the current student.

    `page_id` is a random value that identifies one open page. `rubric_key` identifies the rubric
    that it shows. Create and use an instance only on the worker thread of `service`.
    """

    def __init__(
        self,
        service: MarkingService,
        urls: MarkingUrls,
        cell_id: str,
        page_id: str,
        student_alias: str | None,
        rubric_key: str = "",
    ) -> None:
        self.service = service
        self.urls = urls
        self.assignment_name = urls.assignment_name
        self.cell_id = cell_id
        self.page_id = page_id
        self.rubric_key = rubric_key
        self.question_key = (self.assignment_name, cell_id)
        self.student_id = self._resolve_alias(student_alias) if student_alias else None
        self.store = service.get_store(self.assignment_name)
        self.cell_ids = list(self.store.get_assignment_record().exercise_headings)
        if cell_id != WHOLE_SUBMISSION and cell_id not in self.cell_ids:
            raise UsageError("This question is no longer in the assignment.")

    def load_answer(
        self, filter_name: str, direction: str = "", queue_aliases: Sequence[str] | None = None
    ) -> JsonObject:
        """Lock and return an answer, with the state of the question.

        The answer is the current student's if `direction` is empty, and otherwise the "next" or
        "previous" one that passes the filter, among `queue_aliases` unless that is None. It is
        None if there is no next answer.
        """
        marks = self._get_marks()
        locked_ids = self._get_locked_ids(marks)
        if direction:
            reverse = direction == "previous"
            queue = self._order_marks(marks, queue_aliases)
            next_id = find_next_student(queue, self.student_id, filter_name, locked_ids, reverse)
            self.student_id = next_id or (self.student_id if reverse else None)
        if self.student_id not in marks:
            self.student_id = None
        answer = None
        if self.student_id:
            answer = self._serialize_answer(marks, is_locked=self.student_id in locked_ids)
        return {"answer": answer, **self._renew_lock(marks)}

    def prefetch_next_answer(
        self, filter_name: str, queue_aliases: Sequence[str] | None = None
    ) -> JsonObject:
        """Render the answer that will probably follow the current one, without locking it.

        It is returned only to a marker who works alone, since another could take it first.
        """
        marks = self._get_marks()
        locked_ids = self._get_locked_ids(marks)
        excluded_ids = set(locked_ids)
        if filter_name != "all" and self.student_id in marks:
            excluded_ids.update(find_identical_answers(marks, self.student_id))
        queue = self._order_marks(marks, queue_aliases)
        self.student_id = find_next_student(queue, self.student_id, filter_name, excluded_ids)
        if self.student_id is None or not self._get_grade().is_graded:
            return {"answer": None}
        answer = self._serialize_answer(marks, is_locked=False)
        return {"answer": None if locked_ids else answer}

    def renew_lock(self) -> JsonObject:
        """Renew the lock on the current answer, and return the state of the question."""
        return self._renew_lock(self._get_marks())

    def release_lock(self) -> JsonObject:
        self.service.locks.set_lock(self.page_id, self.question_key, None)
        return {}

    def save_mark(self, version_tokens: dict[str, str], manual_grade: ManualGrade) -> JsonObject:
        """Save `manual_grade` for each student in `version_tokens`, which is keyed by alias.

        Return the current student's mark, and the new tokens. If a token shows that an answer or
        its mark has changed, save nothing and raise `MarkConflictError`.
        """
        student_id = self._get_grade().student_id
        tokens = {self._resolve_alias(alias): token for alias, token in version_tokens.items()}
        with self.service.edit_students(self.assignment_name, list(tokens)) as store:
            marks = save_group_grade(store, self.cell_id, manual_grade, tokens)
        new_tokens = self._serialize_tokens(marks, list(marks))
        return serialize_mark(marks[student_id]) | {"versionTokens": new_tokens}

    def render_notebook(self) -> JsonObject:
        return {"html": fragments.render_notebook(self.store, self._get_grade(), self.cell_id)}

    def render_files(self) -> JsonObject:
        return {"html": fragments.render_files(self.store, self.urls, self._get_grade())}

    def _get_grade(self) -> StudentGrade:
        if self.student_id is None:
            raise MarkConflictError(None)
        return self.service.get_grades_by_id(self.assignment_name)[self.student_id]

    def _get_marks(self) -> dict[str, Mark]:
        """Return the question's marks by student id, in the order in which they are presented."""
        grades = self.service.get_grades(self.assignment_name)
        if self.cell_id != WHOLE_SUBMISSION:
            return get_question_marks(self.assignment_name, grades, self.cell_id, self.student_id)
        return {
            grade.student_id: grade.whole_submission_mark
            for grade in sorted(grades, key=lambda grade: self._get_alias(grade.student_id))
            if grade.whole_submission_mark
            and (grade.status == SubmissionStatus.HELD or grade.student_id == self.student_id)
        }

    def _order_marks(
        self, marks: dict[str, Mark], queue_aliases: Sequence[str] | None
    ) -> dict[str, Mark]:
        """Return the `marks` of `queue_aliases` in that order, or all of them if it is None."""
        if queue_aliases is None:
            return marks
        ids_by_alias = {self._get_alias(student_id): student_id for student_id in marks}
        student_ids = [ids_by_alias[alias] for alias in queue_aliases if alias in ids_by_alias]
        return {student_id: marks[student_id] for student_id in student_ids}

    def _get_alias(self, student_id: str) -> str:
        return get_student_alias(self.assignment_name, student_id)

    def _resolve_alias(self, alias: str) -> str:
        return self.service.resolve_student_alias(self.assignment_name, alias)

    def _get_locked_ids(self, marks: dict[str, Mark]) -> set[str]:
        """Return the students whose answers other pages have open, or will mark as a group."""
        open_ids = self.service.locks.get_locked_student_ids(self.page_id, self.question_key)
        groups = [find_identical_answers(marks, open_id) for open_id in open_ids & marks.keys()]
        return open_ids.union(*groups)

    def _renew_lock(self, marks: dict[str, Mark]) -> JsonObject:
        """Lock the current answer. Return the progress, the comments and any changed rubric."""
        self.service.locks.set_lock(self.page_id, self.question_key, self.student_id)
        locked_count = len(self._get_locked_ids(marks))
        state: JsonObject = {
            "progress": compute_progress(list(marks.values())) | {"locked": locked_count},
            "comments": list_unshared_comments(marks.values()),
        }
        if self.student_id in marks:
            rubric = marks[self.student_id].rubric
            if fragments.get_rubric_key(rubric) != self.rubric_key:
                state["rubric"] = fragments.render_rubric(self.store, self.cell_id, rubric)
        return state

    def _serialize_tokens(self, marks: dict[str, Mark], student_ids: list[str]) -> JsonObject:
        return {
            self._get_alias(student_id): marks[student_id].version_token
            for student_id in student_ids
        }

    def _serialize_answer(self, marks: dict[str, Mark], is_locked: bool) -> JsonObject:
        """Return the current student's mark, together with the HTML of their answer."""
        grade = self._get_grade()
        student_id = grade.student_id
        mark = marks[student_id]
        rendered_answer = self.service.answer_cache.get_or_render(
            mark, lambda: fragments.render_answer(self.store, self.urls, grade, mark)
        )
        lock_warning = render_template("marking/lock_warning.html") if is_locked else ""
        return serialize_mark(mark, marks.values()) | {
            "studentAlias": self._get_alias(student_id),
            "studentName": grade.student_name or student_id,
            "position": list(marks).index(student_id) + 1,
            "url": self.urls.build_question_url(self.cell_id, student_id),
            "studentUrl": self.urls.build_student_url(student_id),
            "continueUrl": self._build_continue_url(grade),
            "versionTokens": self._serialize_tokens(
                marks, find_identical_answers(marks, student_id)
            ),
            "html": lock_warning + rendered_answer.html,
            "text": rendered_answer.text,
        }

    def _build_continue_url(self, grade: StudentGrade) -> str | None:
        """Return the page that follows ungraded work, which is marked one student at a time."""
        if grade.is_graded or self.cell_id == WHOLE_SUBMISSION:
            return None
        if later_ids := self.cell_ids[self.cell_ids.index(self.cell_id) + 1 :]:
            return self.urls.build_question_url(later_ids[0], grade.student_id)
        return self.urls.build_student_url(grade.student_id)
