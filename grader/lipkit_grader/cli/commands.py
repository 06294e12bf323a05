"""The instructor's subcommands. Each validates its options, calls the pipeline, and prints.

The parameters of each `run_*` function are the command's arguments, which `parsers` describes.
"""

import contextlib
import sys
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from lipkit.notebook import filesystem
from lipkit.notebook.exceptions import UsageError

from ..authoring.assignment import Assignment
from ..authoring.build import find_course_differences, find_solution_paths
from ..authoring.wheel import write_wheel
from ..config import find_course_root
from ..gradebook.directory import (
    acquire_grading_lock,
    list_graded_assignments,
    load_course_directory,
    open_course_store,
    open_store,
)
from ..gradebook.marking import set_extension
from ..gradebook.store import ATTEMPTS_DIRECTORY, GradebookStore
from ..gradebook.time_zones import extract_time_zone_name
from ..pipeline import build
from ..pipeline.export import export_grades, publish_grades
from ..pipeline.grade import grade_students
from ..pipeline.ingest import (
    IngestedSubmission,
    ingest_download,
    ingest_individual_submission,
    list_students_with_submissions,
    validate_download,
)
from ..pipeline.messages import (
    describe_changed_checkout,
    describe_total_changes,
    sanitize_terminal_text,
)
from ..pipeline.select import choose_received_attempt
from ..pipeline.student_lookup import (
    resolve_student_id,
    resolve_submitter_id,
    validate_new_student_id,
)
from ..platforms.gradescope import write_autograder_archive
from ..submissions.downloads import list_submission_members, open_download
from ..submissions.timestamps import TimestampError, parse_timestamp
from .summary import print_message, print_summary, print_unselected_attempts

MAX_SHEET_MEGABYTES = 50
print_progress = partial(print, flush=True)


def run_build(assignment_names: list[str], check: bool) -> None:
    """Regenerate course/, or with `check`, only verify that it matches solutions/."""
    course_root = find_course_root()
    if not check:
        build.build_course(course_root, assignment_names, log=print_progress)
    elif differences := find_course_differences(course_root):
        raise UsageError("\n".join([*differences, "Run `lipkit build`."]))
    else:
        print("course/ matches solutions/.")


def run_release(assignment_names: list[str], output_directory: Path) -> None:
    """Write the students' wheel, with `assignment_names` or else with every assignment."""
    course_root = find_course_root()
    included_names = [path.stem for path in find_solution_paths(course_root, assignment_names)]
    for name in included_names:
        build.require_built(course_root, name, print_progress)
    wheel_path = write_wheel(course_root, assignment_names, output_directory)
    included = ", ".join(included_names)
    print(f"Wrote {wheel_path}, with {included}. Hand it out under that name, which pip needs.")


def run_gradescope(assignment_name: str, output_path: Path | None, unconfined: bool) -> None:
    build.require_built(find_course_root(), assignment_name, print_progress)
    archive_path = write_autograder_archive(assignment_name, output_path, unconfined)
    print(f"Wrote {archive_path}. It holds the solutions, so upload it to Gradescope only.")


def run_grade(
    assignment_name: str,
    download_path: Path | None,
    output_directory: Path,
    *,
    unconfined: bool = False,
    due: str | None = None,
    students: Sequence[str] = (),
    new_students: Sequence[str] = (),
    handed_in: str | None = None,
    keep_marks: bool = False,
) -> None:
    """Ingest `download_path`, grade every changed submission, and write the reports.

    If `students` or `new_students` is given, `download_path` is one submission by those students.
    Otherwise it is a download of the whole class, or None to grade only what is already stored.
    """
    course_root = find_course_root()
    solution_path = filesystem.find_assignment(course_root / "solutions", assignment_name)
    deadline = _parse_time_option("--due", due)
    submitted_at = _parse_time_option("--handed-in", handed_in)
    is_individual = bool(students or new_students)
    if submitted_at and not is_individual:
        raise UsageError("--handed-in is for one student's work. Say whose with --student.")
    output_directory = output_directory.resolve()
    download_path = _resolve_download_path(download_path, output_directory, is_individual)
    build.require_built(course_root, solution_path.stem, print_progress)
    assignment = Assignment(solution_path)

    with contextlib.ExitStack() as stack:
        download = {}
        if download_path and not is_individual:
            # This precedes the lock, so that an invalid download creates no output directory.
            download = stack.enter_context(open_download(download_path, assignment.name))
            validate_download(download, download_path, assignment.name)
        stack.enter_context(acquire_grading_lock(output_directory))
        course = load_course_directory(output_directory)
        if unconfined:
            course.config.Limits.confined = False
        store = stack.enter_context(open_course_store(course, assignment.name))
        if submitted_at and not (deadline or assignment.deadline or store.get_deadline()):
            raise UsageError("--handed-in needs a deadline to compare with. Add --due.")

        if download_path and is_individual:
            student_ids = [resolve_submitter_id(store, name) for name in students]
            student_ids += [validate_new_student_id(store, name) for name in new_students]
            members = list_submission_members(download_path)
            ingested = ingest_individual_submission(store, student_ids, members, submitted_at)
            for submission in ingested:
                choose_received_attempt(store, assignment, submission)
        else:
            ingested = ingest_download(store, download)
        if due and deadline:
            store.set_deadline(deadline, extract_time_zone_name(due, deadline))
        _grade_class(store, assignment, ingested, download_path, keep_marks)

        if not is_individual:
            print_unselected_attempts(store, ingested)
        elif not submitted_at and store.get_deadline():
            print("To say when this work was handed in, run this again with --handed-in TIME.")
        print_summary(store, publish_grades(store))


def _parse_time_option(option_name: str, value: str | None) -> datetime | None:
    """Return `value` as a time in UTC, or None if the option was not given."""
    if not value:
        return None
    try:
        return parse_timestamp(value)
    except TimestampError as error:
        raise UsageError(
            f"{option_name} {value!r} {error}. It needs a date, a time and a time zone, as in "
            "'2027-02-01 23:59 America/New_York'."
        ) from error


def _resolve_download_path(
    download_path: Path | None, output_directory: Path, is_individual: bool
) -> Path | None:
    """Validate `download_path` and make it absolute. Return None if there are no new files."""
    submitted_directory = output_directory / "submitted"
    if download_path is None or download_path.resolve() == submitted_directory:
        if is_individual:
            raise UsageError("--student needs the file or folder that holds their work.")
        if not submitted_directory.is_dir():
            list_graded_assignments(output_directory)  # raises if nothing has been graded there
        return None
    download_path = download_path.resolve()
    storage_directories = (submitted_directory, output_directory / ATTEMPTS_DIRECTORY)
    is_stored = any(map(download_path.is_relative_to, storage_directories))
    if output_directory.is_relative_to(download_path) or (is_stored and not is_individual):
        raise UsageError(
            f"{output_directory} and {download_path} overlap. Choose another folder with --out."
        )
    return download_path


def _grade_class(
    store: GradebookStore,
    assignment: Assignment,
    ingested: list[IngestedSubmission],
    download_path: Path | None,
    keep_marks: bool,
) -> None:
    """Grade every student who has a submission. Students' code cannot read `download_path`."""
    student_ids = list_students_with_submissions(store)
    if not student_ids:
        raise UsageError(
            f"{store.output_directory} holds no work for {assignment.name}. Name a download."
        )
    outcome = grade_students(
        store,
        assignment,
        student_ids,
        ingested=ingested,
        keep_marks=keep_marks,
        denied_paths=[download_path] if download_path else [],
        log=print_message,
    )
    print(f"{assignment.name}: {outcome.unchanged_count} unchanged since the last run.")
    for line in describe_total_changes(store, outcome.total_changes, were_applied=keep_marks):
        print_message(line)


def run_extend(assignment_name: str, student: str, days: float, output_directory: Path) -> None:
    """Extend the deadline of `student`, an id or a name, by `days`, and update the reports."""
    with open_store(assignment_name, output_directory) as store:
        set_extension(store, resolve_student_id(store, student), days)
        print_summary(store, publish_grades(store))


def run_report(assignment_name: str, output_directory: Path) -> None:
    with open_store(assignment_name, output_directory) as store:
        print_summary(store, publish_grades(store))
        for message in describe_changed_checkout(store):
            print(message)


def run_export(
    assignment_name: str,
    output_directory: Path,
    *,
    sheet_path: Path | None,
    feedback_path: Path | None,
    column: str | None,
    allow_unmarked: bool,
    allow_extra: bool,
) -> None:
    """Write the filled sheet to standard output, and any messages to standard error."""
    if sheet_path is None and feedback_path is None:
        raise UsageError(
            "Give a sheet to fill with --into, a zip to write with --feedback, or both."
        )
    if feedback_path and feedback_path.suffix.lower() != ".zip":
        raise UsageError(f"--feedback needs the name of a zip to write, not {feedback_path}.")
    sheet_text = _read_sheet(sheet_path) if sheet_path else None
    with open_store(assignment_name, output_directory) as store:
        result = export_grades(
            store,
            sheet_text=sheet_text,
            column=column,
            feedback_path=feedback_path,
            allow_unmarked=allow_unmarked,
            allow_extra=allow_extra,
        )
    # Bytes are written so that the console changes neither the encoding nor the line endings.
    sys.stdout.buffer.write(result.filled_sheet.encode())
    sys.stdout.buffer.flush()
    print("\n".join(map(sanitize_terminal_text, result.messages)), file=sys.stderr)


def _read_sheet(path: Path) -> str:
    if not path.is_file():
        raise UsageError(f"There is no file at {path}.")
    if path.stat().st_size > MAX_SHEET_MEGABYTES * 2**20:
        raise UsageError(f"{path} is over {MAX_SHEET_MEGABYTES} MB, which no gradebook is.")
    return path.read_bytes().decode("utf-8", "replace")
