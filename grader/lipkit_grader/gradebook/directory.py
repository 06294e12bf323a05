"""The output directory (`--out`): its lock, its nbgrader configuration, and opening its stores."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock
from nbgrader.coursedir import CourseDirectory

from lipkit.notebook import filesystem
from lipkit.notebook.exceptions import UsageError

from ..config import CONFIG_FILENAME, find_course_root, load_config
from .database import translate_database_errors
from .migrations import migrate_store
from .store import GradebookStore
from .versions import compute_assignment_digest, compute_version_key, try_load_assignment

LOCK_FILENAME = "gradebook.lock"
# A configuration file that starts with this header is regenerated. Any other is the instructor's.
GENERATED_CONFIG_HEADER = "# Written by `lipkit grade`"
GENERATED_CONFIG_TEMPLATE = """\
{header}, so that nbgrader works in this folder. Edit the course's copy instead.
from pathlib import Path

course = Path({course_root!r})
load_subconfig("nbgrader_config.py", path=str(course))
c = get_config()
c.CourseDirectory.root = str(Path(__file__).resolve().parent)
c.CourseDirectory.source_directory = str(course / "solutions")
c.CourseDirectory.release_directory = str(course / "course")
"""


@contextlib.contextmanager
def acquire_grading_lock(output_directory: Path) -> Iterator[None]:
    """Exclude other grading runs from `output_directory`. Markers can still save marks."""
    output_directory.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(output_directory / LOCK_FILENAME, timeout=0):
            yield
    except filelock.Timeout as error:
        raise UsageError(
            f"Another run is grading in {output_directory}. Wait for it to finish."
        ) from error


def load_course_directory(output_directory: Path) -> CourseDirectory:
    """Load the nbgrader configuration of `output_directory`, generating it first if necessary.

    The generated file includes the course's configuration, and makes `output_directory` the root.
    """
    course_root = find_course_root()
    output_directory = output_directory.resolve()
    config_path = output_directory / CONFIG_FILENAME
    if not config_path.exists() or _is_generated_config(config_path):
        config_source = GENERATED_CONFIG_TEMPLATE.format(
            header=GENERATED_CONFIG_HEADER, course_root=str(course_root)
        )
        filesystem.write_atomically(config_path, config_source)
    gitignore_path = output_directory / ".gitignore"
    if course_root in output_directory.parents and not gitignore_path.exists():
        # Students' submissions must not be committed to the course's repository.
        filesystem.write_atomically(gitignore_path, "*\n")
    try:
        return CourseDirectory(config=load_config(output_directory))
    except Exception as error:  # the file is the instructor's code, so it can raise anything
        raise UsageError(f"{course_root / CONFIG_FILENAME} failed with {error!r}.") from error


def _is_generated_config(config_path: Path) -> bool:
    return config_path.read_text("utf-8").startswith(GENERATED_CONFIG_HEADER)


def list_graded_assignments(output_directory: Path) -> list[str]:
    """Return the names of the assignments with a grade table. Raise `UsageError` if none has."""
    assignment_names = {path.stem for path in output_directory.glob("grades/*.csv")}
    if not assignment_names or not (output_directory / CONFIG_FILENAME).is_file():
        raise UsageError(
            f"Nothing has been graded in {output_directory}. "
            "Run `lipkit grade` first, or use --out."
        )
    return sorted(assignment_names)


def open_store(assignment_name: str, output_directory: Path) -> GradebookStore:
    """Open the store of an assignment that has been graded in `output_directory`.

    `assignment_name` may be abbreviated, as on the command line.
    """
    graded_names = list_graded_assignments(output_directory)
    full_name = filesystem.resolve_assignment_name(graded_names, assignment_name)
    return open_course_store(load_course_directory(output_directory), full_name)


def open_course_store(course: CourseDirectory, assignment_name: str) -> GradebookStore:
    """Open or create an assignment's store in `course`, and migrate it to the current format."""
    store = GradebookStore(course, assignment_name)
    with translate_database_errors(course):
        migrate_store(store)
    return store


def has_assignment_changed(store: GradebookStore) -> bool:
    """Return whether the source directory's assignment is unreadable, or is not the stored one."""
    assignment, record = try_load_assignment(store), store.get_assignment_record()
    return (
        assignment is None
        or compute_assignment_digest(assignment) != record.assignment_digest
        or compute_version_key(assignment) != record.version_key
    )
