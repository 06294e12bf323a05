"""The tables that lipkit adds to nbgrader's database, its creation, and its errors."""

import contextlib
import os
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sql
from nbgrader import api, dbutil
from nbgrader.coursedir import CourseDirectory

from lipkit.notebook.exceptions import UsageError

SCHEMA = sql.MetaData()
RECORD_TABLE = sql.Table(
    "lipkit_record",
    SCHEMA,
    sql.Column("assignment", sql.String(128), primary_key=True),
    sql.Column("student", sql.String(128), primary_key=True),
    sql.Column("data", sql.JSON),
)
MARK_TABLE = sql.Table(
    "lipkit_mark",
    SCHEMA,
    sql.Column("id", sql.Integer, primary_key=True),  # increases with the time of saving
    sql.Column("assignment", sql.String(128)),
    sql.Column("student", sql.String(128)),
    sql.Column("cell", sql.String(128)),
    sql.Column("basis", sql.String(64)),  # `MarkInputs.key`
    sql.Column("data", sql.JSON),
    sql.UniqueConstraint("assignment", "student", "cell", "basis"),
)
RUBRIC_TABLE = sql.Table(
    "lipkit_rubric",
    SCHEMA,
    sql.Column("assignment", sql.String(128), primary_key=True),
    sql.Column("cell", sql.String(128), primary_key=True),
    sql.Column("data", sql.JSON),
)


class GradebookError(UsageError):
    """The database cannot be used, for example because another process has locked it."""


@contextlib.contextmanager
def translate_database_errors(course: CourseDirectory) -> Iterator[None]:
    """Convert SQLAlchemy's `DatabaseError` to a one-line `GradebookError` that names the file."""
    try:
        yield
    except sql.exc.DatabaseError as error:
        # Database drivers have no common error code for a lock timeout.
        advice = " Close whatever else has it open, and try again." if "lock" in str(error) else ""
        location = get_database_path(course) or sql.make_url(course.db_url)  # hides a password
        message = f"The gradebook cannot be used: {error.orig} ({location}).{advice}"
        raise GradebookError(message) from error


def get_database_path(course: CourseDirectory) -> Path | None:
    """Return the SQLite file of `course.db_url`, or None if it names another kind of database."""
    url = sql.make_url(course.db_url)
    return Path(url.database or "") if url.get_backend_name() == "sqlite" else None


def create_database(db_url: str) -> None:
    """Create nbgrader's tables at `db_url`, unless the database already has a table.

    For an empty database, nbgrader would get its schema version by running `alembic` from PATH,
    which takes seconds.
    """
    engine = sql.create_engine(db_url)
    try:
        if sql.inspect(engine).get_table_names():
            return
        from alembic.runtime.migration import MigrationContext  # slow, and rarely needed
        from alembic.script import ScriptDirectory

        with engine.begin() as connection:
            MigrationContext.configure(connection).stamp(
                ScriptDirectory(dbutil.ALEMBIC_DIR), "head"
            )
            api.Base.metadata.create_all(connection)
    finally:
        engine.dispose()


def add_alembic_to_path() -> None:
    """Add this environment's scripts to PATH, for when nbgrader itself creates a gradebook."""
    scripts_directory = sysconfig.get_path("scripts")
    search_path = os.environ.get("PATH", os.defpath)
    if scripts_directory not in search_path.split(os.pathsep):
        os.environ["PATH"] = scripts_directory + os.pathsep + search_path
