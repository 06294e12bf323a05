"""Storage for one assignment: nbgrader's tables, three additional tables, and per-student files.

nbgrader's columns hold the scores and comments that currently count, whichever program wrote them.
`lipkit_mark` holds every manual grade, keyed by the inputs for which it was entered.
`lipkit_record` holds the `AssignmentRecord` and each student's `SubmissionRecord`.
`lipkit_rubric` holds each question's rubric.
"""

import contextlib
import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path

import nbformat
import sqlalchemy as sql
from nbformat import NotebookNode
from nbgrader import api
from nbgrader.coursedir import CourseDirectory
from traitlets import TraitError

from lipkit.notebook import filesystem
from lipkit.notebook.exceptions import UsageError

from ..submissions.attempts import MOODLE, AttemptStore
from ..submissions.downloads import sanitize_student_id
from . import serialization
from .database import (
    MARK_TABLE,
    RECORD_TABLE,
    RUBRIC_TABLE,
    SCHEMA,
    create_database,
    get_database_path,
    translate_database_errors,
)
from .late_policy import Lateness
from .models import AssignmentRecord, StoredMark, SubmissionRecord
from .rubric import Rubric, StoredRubric
from .serialization import JsonObject
from .time_zones import resolve_time_zone

ATTEMPTS_DIRECTORY = "attempts"
ASSIGNMENT_ROW_ID = ""  # the `student` column of the row that holds the `AssignmentRecord`
MAX_NAME_LENGTH = 128  # the size of nbgrader's name columns

IS_MOODLE_RECORD = RECORD_TABLE.c.data["platform"].as_string() == MOODLE


def _encode_notebook(nb: NotebookNode) -> Iterator[bytes]:
    for text in json.JSONEncoder(ensure_ascii=False, sort_keys=True, indent=1).iterencode(nb):
        yield text.encode("utf-8", "replace")


class GradebookStore:
    """The database rows and the files of one assignment. Use it as a context manager.

    Get one from `directory.open_store` or `directory.open_course_store`, which also migrate older
    formats. Methods that write rows must be called inside `write_transaction`, unless they say
    otherwise. `gradebook` and `session` are only for the modules of this package.
    """

    def __init__(self, course: CourseDirectory, assignment_name: str) -> None:
        self.course = course
        self.assignment_name = assignment_name
        self.output_directory = Path(course.root)
        database_path = get_database_path(course)
        with translate_database_errors(course):
            if database_path is not None and not database_path.exists():
                with filesystem.replace_atomically(database_path) as staging_path:
                    create_database(f"sqlite:///{staging_path}")
            else:
                create_database(course.db_url)
            self.gradebook = api.Gradebook(course.db_url, course.course_id or "default_course")
            self.session = self.gradebook.db
            SCHEMA.create_all(self.gradebook.engine)

    def __enter__(self) -> "GradebookStore":
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.close()
        if isinstance(error, sql.exc.DatabaseError):
            with translate_database_errors(self.course):
                raise error

    def close(self) -> None:
        self.gradebook.close()

    def clear_cache(self) -> None:
        """End the current transaction, so that later reads see other processes' commits."""
        self.session.rollback()

    @contextlib.contextmanager
    def write_transaction(self) -> Iterator[None]:
        """Run a transaction that holds the write lock from before its first read."""
        self.session.rollback()
        try:
            with translate_database_errors(self.course):
                # This update changes no value. It only acquires the lock.
                update = RECORD_TABLE.update().where(self._match_record(ASSIGNMENT_ROW_ID))
                self.session.execute(update.values(student=ASSIGNMENT_ROW_ID))
                yield
                self.session.commit()
        finally:
            self.session.rollback()

    @cached_property
    def late_policy(self) -> Lateness:
        try:
            return Lateness(config=self.course.config)
        except TraitError as error:
            raise UsageError(f"A setting in nbgrader_config.py is wrong. {error}") from error

    # Files

    def get_student_directory(self, step: str, student_id: str) -> Path:
        """Return nbgrader's directory for `step`: "submitted", "autograded" or "feedback"."""
        step_directory = getattr(self.course, f"{step}_directory")
        return Path(self.course.format_path(step_directory, student_id, self.assignment_name))

    def get_attempt_store(self, student_id: str) -> AttemptStore:
        return AttemptStore(
            self._get_attempts_directory(student_id),
            self.get_student_directory("submitted", student_id),
            self.assignment_name,
        )

    def get_autograded_path(self, student_id: str) -> Path:
        """Return the path of nbgrader's copy of the student's latest graded notebook."""
        directory = self.get_student_directory("autograded", student_id)
        return directory / f"{self.assignment_name}.ipynb"

    def get_notebook_path(self, student_id: str, notebook_key: str) -> Path:
        """Return the path of the graded notebook that was saved under `notebook_key`."""
        return self._get_attempts_directory(student_id) / "graded" / f"{notebook_key}.ipynb"

    def save_notebook(self, student_id: str, nb: NotebookNode) -> str:
        """Write a graded notebook and return its key.

        The key is the file's checksum, so a mark that holds it always refers to the notebook that
        the marker saw. The JSON is streamed, because images can take hundreds of megabytes.
        """
        checksum = hashlib.sha256()
        for chunk in _encode_notebook(nb):
            checksum.update(chunk)
        path = self.get_notebook_path(student_id, checksum.hexdigest())
        if not path.is_file():
            with filesystem.replace_atomically(path) as staged, staged.open("wb") as stream:
                stream.writelines(_encode_notebook(nb))
        return checksum.hexdigest()

    def read_notebook(self, student_id: str, notebook_key: str) -> NotebookNode | None:
        """Read the graded notebook saved under `notebook_key`. Return None if it was deleted."""
        path = self.get_notebook_path(student_id, notebook_key)
        try:
            return nbformat.v4.reads(path.read_text("utf-8"))
        except FileNotFoundError:
            return None

    def _get_attempts_directory(self, student_id: str) -> Path:
        return self.output_directory.joinpath(ATTEMPTS_DIRECTORY, student_id, self.assignment_name)

    # Students

    def list_student_ids(self) -> list[str]:
        """Return the sorted ids of the gradebook's students, without the excluded ones.

        Moodle gives a student a different id in each assignment, so ids that belong only to other
        assignments from Moodle are omitted.
        """
        columns = RECORD_TABLE.c
        moodle_assignments = sql.select(columns.assignment).where(IS_MOODLE_RECORD)
        moodle_ids = sql.select(columns.student).where(columns.assignment.in_(moodle_assignments))
        local_ids = sql.select(columns.student).where(columns.assignment == self.assignment_name)
        is_listed = api.Student.id.not_in(moodle_ids) | api.Student.id.in_(local_ids)
        student_ids = self.session.scalars(sql.select(api.Student.id).where(is_listed))
        return sorted(set(student_ids) - self.get_excluded_student_ids())

    def list_moodle_names(self) -> list[tuple[str, str]]:
        """Return (assignment name, student name) for the Moodle records of all assignments."""
        columns = RECORD_TABLE.c
        query = sql.select(columns.assignment, columns.data["name"].as_string()).where(
            IS_MOODLE_RECORD, columns.student.not_in(self.get_excluded_student_ids())
        )
        return [(assignment, name) for assignment, name in self.session.execute(query)]

    def get_excluded_student_ids(self) -> set[str]:
        """Return the ids in `c.CourseDirectory.student_id_exclude`."""
        return {student_id.strip() for student_id in self.course.student_id_exclude.split(",")}

    def has_student(self, student_id: str) -> bool:
        return self.session.get(api.Student, student_id) is not None

    def add_student(self, student_id: str, student_name: str) -> None:
        """Add a student to nbgrader's table if necessary, and set their name if they have none."""
        student = self.session.get(api.Student, student_id) or api.Student(id=student_id)
        if student_name and not (student.first_name or student.last_name):
            # Formgrader shows the id unless there is both a first and a last name.
            full_name = sanitize_student_id(student_name)[:MAX_NAME_LENGTH]
            student.first_name, _, student.last_name = full_name.rpartition(" ")
        self.session.add(student)

    # nbgrader's assignments and submissions

    def get_notebook_row(self) -> api.Notebook:
        return self.gradebook.find_notebook(self.assignment_name, self.assignment_name)

    def find_submitted_notebook(self, student_id: str) -> api.SubmittedNotebook | None:
        """Return the row to which the student's grades and comments belong, if it exists."""
        try:
            return self.gradebook.find_submission_notebook(
                self.assignment_name, self.assignment_name, student_id
            )
        except api.MissingEntry:
            return None

    def get_or_create_submitted_assignment(self, student_id: str) -> api.SubmittedAssignment:
        """Return the row that holds the student's timestamp and extension."""
        try:
            return self.gradebook.find_submission(self.assignment_name, student_id)
        except api.MissingEntry:
            submitted_assignment = api.SubmittedAssignment(
                assignment=self.gradebook.find_assignment(self.assignment_name),
                student=self.gradebook.find_student(student_id),
            )
            self.session.add(submitted_assignment)
            return submitted_assignment

    def get_deadline(self) -> datetime | None:
        """Return the assignment's deadline in UTC, or None if it has none."""
        query = sql.select(api.Assignment.duedate).filter_by(name=self.assignment_name)
        return self.session.scalar(query)

    def set_deadline(
        self, deadline: datetime, time_zone: str = "", is_configured: bool = False
    ) -> None:
        """Save `deadline`, which is in UTC, and its `time_zone`, in transactions of their own.

        `is_configured` says that it comes from course.toml, which may then change it.
        """
        self.gradebook.update_or_create_assignment(self.assignment_name, duedate=deadline)
        with self.write_transaction():
            record = self.get_assignment_record()
            record.time_zone = time_zone
            record.configured_deadline = deadline.isoformat() if is_configured else ""
            self.save_assignment_record(record)

    def get_time_zone(self) -> tzinfo:
        """Return the time zone in which the deadline was given, or `Lateness.zone`, or UTC."""
        return resolve_time_zone(self.get_assignment_record().time_zone or self.late_policy.zone)

    # lipkit_record

    def get_assignment_record(self) -> AssignmentRecord:
        """Return the assignment's record, or an empty one if none has been saved."""
        data = self.read_record_json(ASSIGNMENT_ROW_ID)
        return serialization.deserialize_assignment_record(data) if data else AssignmentRecord()

    def save_assignment_record(self, record: AssignmentRecord) -> None:
        data = serialization.serialize_assignment_record(record)
        self._write_record_json(ASSIGNMENT_ROW_ID, data)

    def find_record(self, student_id: str) -> SubmissionRecord | None:
        """Return the student's record, or None if none has been saved."""
        data = self.read_record_json(student_id)
        return serialization.deserialize_submission_record(data) if data else None

    def get_record(self, student_id: str) -> SubmissionRecord:
        """Return the student's record, or that of a missing submission if none has been saved."""
        return self.find_record(student_id) or SubmissionRecord()

    def get_all_records(self, student_ids: Collection[str] = ()) -> dict[str, SubmissionRecord]:
        """Return the saved records of `student_ids`, or of every student if it is empty."""
        return {
            student_id: serialization.deserialize_submission_record(data)
            for student_id, data in self.read_all_record_json(student_ids).items()
        }

    def save_record(self, student_id: str, record: SubmissionRecord) -> None:
        self._write_record_json(student_id, serialization.serialize_submission_record(record))

    def read_record_json(self, student_id: str) -> JsonObject:
        """Return a row's JSON in whichever format it was stored, or {} if there is no such row."""
        query = sql.select(RECORD_TABLE.c.data).where(self._match_record(student_id))
        return self.session.scalar(query) or {}

    def read_all_record_json(self, student_ids: Collection[str] = ()) -> dict[str, JsonObject]:
        """Return the stored JSON of the records that `get_all_records` returns."""
        columns = RECORD_TABLE.c
        query = sql.select(columns.student, columns.data).where(
            columns.assignment == self.assignment_name, columns.student != ASSIGNMENT_ROW_ID
        )
        if student_ids:
            query = query.where(columns.student.in_(student_ids))
        return {row.student: row.data for row in self.session.execute(query)}

    def _write_record_json(self, student_id: str, data: JsonObject) -> None:
        row = {"assignment": self.assignment_name, "student": student_id, "data": data}
        self.session.execute(RECORD_TABLE.delete().where(self._match_record(student_id)))
        self.session.execute(RECORD_TABLE.insert().values(row))

    def _match_record(self, student_id: str) -> sql.ColumnElement[bool]:
        columns = RECORD_TABLE.c
        return (columns.assignment == self.assignment_name) & (columns.student == student_id)

    # lipkit_mark

    def get_mark_history(
        self, student_ids: Collection[str] = (), cell_id: str | None = None
    ) -> dict[tuple[str, str], list[StoredMark]]:
        """Return the stored marks by (student id, cell id), oldest first.

        `student_ids` and `cell_id` filter the result if they are given. The result is a
        `defaultdict`, so a cell with no marks has an empty list.
        """
        columns = MARK_TABLE.c
        query = sql.select(columns.student, columns.cell, columns.data).order_by(columns.id)
        query = query.where(columns.assignment == self.assignment_name)
        if student_ids:
            query = query.where(columns.student.in_(student_ids))
        if cell_id is not None:
            query = query.where(columns.cell == cell_id)
        history = defaultdict(list)
        for row in self.session.execute(query):
            history[row.student, row.cell].append(serialization.deserialize_stored_mark(row.data))
        return history

    def save_mark(self, student_id: str, cell_id: str, mark: StoredMark) -> None:
        """Replace the mark stored for `mark.inputs`, or delete it if the manual grade is empty.

        Marks that were stored for other inputs are retained.
        """
        self.delete_mark(student_id, cell_id, mark)
        if not mark.manual_grade.is_empty:
            row = self._get_mark_key(student_id, cell_id, mark)
            row["data"] = serialization.serialize_stored_mark(mark)
            self.session.execute(MARK_TABLE.insert(), row)

    def delete_mark(self, student_id: str, cell_id: str, mark: StoredMark) -> None:
        key = self._get_mark_key(student_id, cell_id, mark)
        self.session.execute(MARK_TABLE.delete().filter_by(**key))

    def update_marks(self, cell_id: str, marks: Iterable[tuple[str, StoredMark]]) -> None:
        """Overwrite existing (student id, mark) pairs in one statement, keeping their order."""
        rows = [
            {
                "student_id": student_id,
                "key": mark.inputs.key,
                "json": serialization.serialize_stored_mark(mark),
            }
            for student_id, mark in marks
        ]
        update = MARK_TABLE.update().filter_by(
            assignment=self.assignment_name,
            student=sql.bindparam("student_id"),
            cell=cell_id,
            basis=sql.bindparam("key"),
        )
        if rows:
            self.session.execute(update.values(data=sql.bindparam("json")), rows)

    def _get_mark_key(self, student_id: str, cell_id: str, mark: StoredMark) -> JsonObject:
        return {
            "assignment": self.assignment_name,
            "student": student_id,
            "cell": cell_id,
            "basis": mark.inputs.key,
        }

    # lipkit_rubric

    def get_rubrics(self) -> dict[str, Rubric]:
        """Return the rubrics by cell id, including those of questions that have been removed."""
        query = sql.select(RUBRIC_TABLE).filter_by(assignment=self.assignment_name)
        rows = self.session.execute(query)
        return {row.cell: serialization.deserialize_current_rubric(row.data) for row in rows}

    def get_rubric(self, cell_id: str) -> Rubric:
        stored = self.find_stored_rubric(cell_id)
        if stored is not None:
            return stored.rubric
        question = self.get_assignment_record().questions.get(cell_id)
        return Rubric(max_points=question.max_points if question else 0.0)

    def find_stored_rubric(self, cell_id: str) -> StoredRubric | None:
        query = sql.select(RUBRIC_TABLE.c.data)
        data = self.session.scalar(query.filter_by(assignment=self.assignment_name, cell=cell_id))
        return serialization.deserialize_stored_rubric(data) if data else None

    def save_stored_rubric(self, cell_id: str, stored: StoredRubric) -> None:
        key = {"assignment": self.assignment_name, "cell": cell_id}
        data = serialization.serialize_stored_rubric(stored)
        self.session.execute(RUBRIC_TABLE.delete().filter_by(**key))
        self.session.execute(RUBRIC_TABLE.insert().values(**key, data=data))
