"""Stage 1: store incoming files as attempts.

Files come from a platform's download, from the instructor on behalf of named students, or from
nbgrader's submitted/ directory. A student's submitted/ directory is imported before any other files
are added for that student, and once in each run.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from lipkit.notebook.exceptions import UngradableSubmissionError, UsageError
from lipkit.notebook.limits import MEGABYTE
from lipkit.notebook.reader import parse_notebook

from ..gradebook.models import SubmissionRecord
from ..gradebook.store import ATTEMPTS_DIRECTORY, GradebookStore
from ..submissions.archive import ArchiveMember
from ..submissions.attempts import MOODLE, Attempt, SubmissionSource
from ..submissions.downloads import SubmissionsByStudent
from ..submissions.name_matching import is_same_name

# Limits on what is read to identify the assignment of a download.
MAX_SAMPLED_STUDENTS = 15
MAX_SAMPLED_NOTEBOOKS = 15  # for each student
MAX_SAMPLED_NOTEBOOK_BYTES = 20 * MEGABYTE


@dataclass
class IngestedSubmission:
    """One student's state after ingest, which is the input of the select stage."""

    student_id: str
    record: SubmissionRecord
    submitted_attempt: Attempt | None  # the attempt whose files are in submitted/
    received_attempt: Attempt | None = None  # the attempt whose files this run was given


def list_students_with_submissions(store: GradebookStore) -> list[str]:
    """Return the sorted ids of the students to grade, without the excluded ones.

    These students have a directory under submitted/ or attempts/, or had one when last graded.
    """
    records = store.get_all_records()
    student_ids = {student_id for student_id in records if records[student_id].attempt_number}
    for directory_name in (store.course.submitted_directory, ATTEMPTS_DIRECTORY):
        for path in (store.output_directory / directory_name).glob("[!.]*"):
            attempt_store = store.get_attempt_store(path.name)
            if attempt_store.submitted_directory.is_dir() or attempt_store.directory.is_dir():
                student_ids.add(path.name)
    return sorted(student_ids - store.get_excluded_student_ids())


def ingest_submitted_directory(
    store: GradebookStore, student_id: str, record: SubmissionRecord
) -> IngestedSubmission:
    """Store the student's submitted/ directory as a new attempt, unless it equals a stored one.

    Files that were edited there keep the source, and so the late flag, of the attempt in `record`.
    """
    attempt_store = store.get_attempt_store(student_id)
    source = SubmissionSource()
    if selected_attempt := attempt_store.get_attempt(record.attempt_number):
        source = replace(selected_attempt.source, rejection_reason="")
    return IngestedSubmission(student_id, record, attempt_store.import_submitted_directory(source))


def ingest_individual_submission(
    store: GradebookStore,
    student_ids: Iterable[str],
    members: list[ArchiveMember],
    submitted_at: datetime | None,
) -> list[IngestedSubmission]:
    """Store `members` as an attempt of each of `student_ids`. `submitted_at` is in UTC."""
    source = SubmissionSource(timestamp=f"{submitted_at} UTC" if submitted_at else "")
    submissions = []
    for student_id in student_ids:
        submission = ingest_submitted_directory(store, student_id, store.get_record(student_id))
        attempt_store = store.get_attempt_store(student_id)
        submission.received_attempt = attempt_store.add_attempt(source, members)
        if submission.received_attempt is None:
            raise UsageError("That folder holds no files.")
        submissions.append(submission)
    return submissions


def ingest_download(
    store: GradebookStore, download: SubmissionsByStudent
) -> list[IngestedSubmission]:
    """Store each attempt in `download`, unless it equals a stored one, and mark it as received.

    If any id belongs to a different student in `store`, raise `UsageError` and store no attempt.
    """
    download = {
        _resolve_legacy_id(store, student_id, download): files
        for student_id, files in download.items()
    }
    records = {student_id: store.get_record(student_id) for student_id in download}
    for student_id, attempts in download.items():
        _require_same_student(student_id, attempts[-1].source, records[student_id])
    _create_student_directories(store, download)
    submissions = []
    for student_id, attempts in download.items():
        submission = ingest_submitted_directory(store, student_id, records[student_id])
        attempt_store = store.get_attempt_store(student_id)
        # With this directory, a student who has no files is reported as missing.
        attempt_store.directory.mkdir(parents=True, exist_ok=True)
        for source, members in attempts:
            if attempt := attempt_store.add_attempt(source, members):
                attempt_store.mark_as_downloaded(attempt)
                submission.received_attempt = attempt
        submissions.append(submission)
    return submissions


def validate_download(download: SubmissionsByStudent, path: Path, assignment_name: str) -> None:
    """Raise `UsageError` if `download` is empty, or if most of it is for another assignment."""
    if not download:
        raise UsageError(f"{path} holds no notebooks and no students' folders.")
    sample = [
        _read_assignment_names(attempts[-1].members)
        for attempts in list(download.values())[:MAX_SAMPLED_STUDENTS]
    ]
    other_names = Counter(
        name for names in sample if assignment_name not in names for name in names
    )
    for name, student_count in other_names.most_common(1):
        if student_count > max(len(sample) / 2, 1):
            raise UsageError(
                f"{path} is a download of {name}, not {assignment_name}. Nothing changed."
            )


def _read_assignment_names(members: list[ArchiveMember]) -> set[str]:
    """Return the assignment names in the metadata of a sample of the notebooks in `members`."""
    notebooks = [
        member
        for member in members
        if member.name.lower().endswith(".ipynb") and member.size <= MAX_SAMPLED_NOTEBOOK_BYTES
    ]
    assignment_names = set()
    for member in notebooks[:MAX_SAMPLED_NOTEBOOKS]:
        try:
            _, assignment_name = parse_notebook(member.read(member.size))
        except UngradableSubmissionError:
            continue
        assignment_names.add(assignment_name)
    return assignment_names - {""}


def _resolve_legacy_id(
    store: GradebookStore, student_id: str, download: SubmissionsByStudent
) -> str:
    """Return the id under which lipkit 0.1 stored this student, or else `student_id`.

    That version stored `Kim Jr.` as `Kim Jr`, for example. The two ids are taken to be one student
    if they have a file in common, and the record then lists `student_id` as an alias.
    """
    legacy_id = re.sub("%[89A-F][0-9A-F]", "?", student_id).strip(" .")
    if not legacy_id or legacy_id in download:
        return student_id
    id_aliases = store.get_record(legacy_id).id_aliases
    if id_aliases is None:
        return student_id
    if student_id not in id_aliases:
        first_attempt = store.get_attempt_store(legacy_id).get_attempt(1)
        members = download[student_id][-1].members
        if first_attempt is None or not _has_common_file(first_attempt, members):
            return student_id
        with store.write_transaction():
            record = replace(store.get_record(legacy_id), id_aliases=[*id_aliases, student_id])
            store.save_record(legacy_id, record)
    return legacy_id


def _has_common_file(attempt: Attempt, members: list[ArchiveMember]) -> bool:
    """Return whether one of `members` has the same content as a non-empty file of `attempt`."""
    contents = {content for content in attempt.read_stored_files().values() if content}
    sizes = set(map(len, contents))
    return any(member.size in sizes and member.read(member.size) in contents for member in members)


def _create_student_directories(store: GradebookStore, student_ids: Iterable[str]) -> None:
    """Create attempts/ID for each id. Raise `UsageError` if the file system conflates two ids."""
    attempts_directory = store.output_directory / ATTEMPTS_DIRECTORY
    attempts_directory.mkdir(exist_ok=True)
    existing_ids = {unicodedata.normalize("NFC", p.name) for p in attempts_directory.iterdir()}
    for student_id in student_ids:
        student_directory = attempts_directory / student_id
        if student_id not in existing_ids and student_directory.exists():
            raise UsageError(
                f"This disk cannot tell {student_id!r} from another student's id. "
                "Rename one of them."
            )
        student_directory.mkdir(exist_ok=True)


def _require_same_student(
    student_id: str, source: SubmissionSource, record: SubmissionRecord
) -> None:
    """Raise `UsageError` if `source` and `record` use `student_id` for different people."""
    if not (record.platform and source.platform):
        return
    stored_name, new_name = record.student_name, source.student_name
    # Moodle numbers students and groups separately, so their ids can collide. It names every
    # student "Participant" until identities are revealed, so only full names are compared.
    can_compare_names = source.platform == MOODLE and " " in stored_name and " " in new_name
    has_common_word = any(is_same_name(a, b) for a in stored_name.split() for b in new_name.split())
    if record.platform != source.platform or (can_compare_names and not has_common_word):
        raise UsageError(
            f"{student_id} is {new_name} in this download, but {stored_name} in the records. "
            "If they are two people, keep the classes apart with --out; if one, rename the "
            "folder in the download."
        )
