"""The marking server's access to the gradebook, and the background rewriting of its reports."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from nbgrader.coursedir import CourseDirectory

from lipkit.notebook.exceptions import UsageError

from ..config import CONFIG_FILENAME, find_course_root, load_config
from ..gradebook.database import get_database_path, translate_database_errors
from ..gradebook.directory import list_graded_assignments, load_course_directory, open_course_store
from ..gradebook.grades import compute_grades
from ..gradebook.models import Mark, StudentGrade
from ..gradebook.store import GradebookStore
from ..reports.writer import (
    write_class_reports,
    write_reports,
    write_student_feedback,
)
from .answer_cache import AnswerCache
from .queue import AnswerLocks
from .urls import get_student_alias

WRITE_DELAY_SECONDS = 1  # reports are written once no mark has changed for this long
RETRY_DELAY_SECONDS = 30  # after writing them has failed
CACHE_LIFETIME_SECONDS = 30  # of grades, if the database is not a file that can be watched

T = TypeVar("T")


class MarkingService:
    """Holds the open stores, the cached grades and the answer locks of a running server.

    This state belongs to one worker thread, which serializes requests. `run_in_worker`,
    `write_pending_reports` and `close` may be called from the event loop. Every other method must
    be called from a function that was passed to `run_in_worker`.
    """

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.course = load_course_directory(output_directory)
        self.locks = AnswerLocks()
        self.answer_cache = AnswerCache()
        self._executor = ThreadPoolExecutor(max_workers=1)
        # These three are keyed by assignment name.
        self._stores: dict[str, GradebookStore] = {}
        self._cached_grades: dict[str, dict[str, StudentGrade]] = {}
        self._pending_student_ids: dict[str, set[str]] = {}  # whose feedback is out of date
        self._has_external_changes = False
        self._next_write_time = 0.0
        self._config_path = find_course_root() / CONFIG_FILENAME
        self._config_mtime = self._config_path.stat().st_mtime
        self._database_version = self._read_database_version()

    async def run_in_worker(self, function: Callable[..., T], *args: Any) -> T:
        """Return `function(*args)`, called on the worker thread."""
        return await asyncio.wrap_future(self._executor.submit(function, *args))

    def get_store(self, assignment_name: str) -> GradebookStore:
        """Return the assignment's store, which will read the database's current state."""
        if assignment_name not in self._stores:
            self._stores[assignment_name] = open_course_store(self.course, assignment_name)
        store = self._stores[assignment_name]
        store.clear_cache()
        return store

    def get_grades(self, assignment_name: str) -> list[StudentGrade]:
        return list(self.get_grades_by_id(assignment_name).values())

    def get_grades_by_id(self, assignment_name: str) -> dict[str, StudentGrade]:
        self._detect_external_changes()
        if assignment_name not in self._cached_grades:
            grades = compute_grades(self.get_store(assignment_name))
            self._cached_grades[assignment_name] = {grade.student_id: grade for grade in grades}
        return self._cached_grades[assignment_name]

    def get_marks(self, assignment_name: str, cell_id: str) -> dict[str, Mark]:
        """Return every student's mark for `cell_id`, by student id."""
        grades = self.get_grades(assignment_name)
        return {
            grade.student_id: grade.marks[cell_id] for grade in grades if cell_id in grade.marks
        }

    def resolve_student_alias(self, assignment_name: str, alias: str) -> str:
        """Return the id of the student who has `alias`, or raise `UsageError`."""
        for student_id in self.get_grades_by_id(assignment_name):
            if get_student_alias(assignment_name, student_id) == alias:
                return student_id
        raise UsageError("That student is not in the gradebook.")

    @contextlib.contextmanager
    def edit_students(
        self, assignment_name: str, student_ids: list[str]
    ) -> Iterator[GradebookStore]:
        """Yield the store for a change that affects only `student_ids`.

        Afterwards, recompute their cached grades and schedule their feedback for writing.
        """
        self._detect_external_changes()
        store = self.get_store(assignment_name)
        yield store
        self._database_version = self._read_database_version()
        self._schedule_write(assignment_name, set(student_ids), WRITE_DELAY_SECONDS)
        if assignment_name in self._cached_grades:
            grades = compute_grades(store, student_ids)
            self._cached_grades[assignment_name] |= {grade.student_id: grade for grade in grades}

    @contextlib.contextmanager
    def edit_class(self, assignment_name: str) -> Iterator[GradebookStore]:
        """Yield the store for a change that may affect every student, such as a rubric's."""
        student_ids = set(self.get_grades_by_id(assignment_name))
        yield self.get_store(assignment_name)
        self._database_version = self._read_database_version()
        self._schedule_write(assignment_name, student_ids, WRITE_DELAY_SECONDS)
        self._cached_grades.pop(assignment_name, None)

    async def write_pending_reports(self) -> None:
        """Rewrite the reports that are out of date, if the write delay has elapsed.

        Each feedback page is a separate task on the worker, so requests can run between them.
        """
        due_writes = await self.run_in_worker(self._pop_due_writes)
        for assignment_name, student_ids in due_writes.items():
            try:
                with translate_database_errors(self.course):
                    for student_id in student_ids:
                        await self.run_in_worker(self._write_feedback, assignment_name, student_id)
                    await self.run_in_worker(self._write_class_reports, assignment_name)
            except (OSError, UsageError) as error:
                print(f"Marks are saved, but not yet published: {error}", file=sys.stderr)
                await self.run_in_worker(
                    self._schedule_write, assignment_name, student_ids, RETRY_DELAY_SECONDS
                )

    def close(self) -> None:
        """Bring every report up to date, and stop the worker thread."""
        self._executor.submit(self._write_all_reports).result()
        self._executor.shutdown()

    def _read_database_version(self) -> float:
        """Return a value that changes whenever the database may have changed."""
        if database_path := get_database_path(self.course):
            return database_path.stat().st_mtime_ns
        return time.monotonic() // CACHE_LIFETIME_SECONDS

    def _detect_external_changes(self) -> None:
        """Invalidate the cached state if the configuration or the database has changed.

        Formgrader and lipkit's commands also write to the database, and the instructor may edit
        nbgrader_config.py while the server runs.
        """
        config_mtime = self._config_path.stat().st_mtime
        database_version = self._read_database_version()
        if (config_mtime, database_version) == (self._config_mtime, self._database_version):
            return
        if config_mtime != self._config_mtime:
            self.course = CourseDirectory(config=load_config(self.output_directory))
            for store in self._stores.values():
                store.close()
            self._stores.clear()
        self._config_mtime = config_mtime
        self._database_version = database_version
        self._cached_grades.clear()
        self._has_external_changes = True
        self._next_write_time = time.monotonic() + WRITE_DELAY_SECONDS

    def _schedule_write(
        self, assignment_name: str, student_ids: set[str], delay_seconds: float
    ) -> None:
        self._pending_student_ids.setdefault(assignment_name, set()).update(student_ids)
        self._next_write_time = time.monotonic() + delay_seconds

    def _pop_due_writes(self) -> dict[str, set[str]]:
        """Return and clear the ids of the students whose feedback is due, by assignment name."""
        self._detect_external_changes()
        if time.monotonic() < self._next_write_time:
            return {}
        due_writes = self._pending_student_ids
        if self._has_external_changes:
            due_writes = {
                assignment_name: set(self.get_grades_by_id(assignment_name))
                for assignment_name in list_graded_assignments(self.output_directory)
            }
        self._pending_student_ids = {}
        self._has_external_changes = False
        return due_writes

    def _write_feedback(self, assignment_name: str, student_id: str) -> None:
        if grade := self.get_grades_by_id(assignment_name).get(student_id):
            write_student_feedback(self.get_store(assignment_name), grade)

    def _write_class_reports(self, assignment_name: str) -> None:
        grades = self.get_grades(assignment_name)
        write_class_reports(self.get_store(assignment_name), grades)

    def _write_all_reports(self) -> None:
        self._detect_external_changes()
        for assignment_name in list_graded_assignments(self.output_directory):
            with self.get_store(assignment_name) as store:
                write_reports(store)
