"""Grouping the files of a download by student.

A download is a directory or zip that holds a class's submissions. It comes from Canvas, Moodle,
Blackboard or Brightspace, or it has one directory, notebook or zip for each student, named with the
student's id.
"""

import contextlib
import os
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import strip_copy_suffix

from .archive import (
    ArchiveMember,
    create_file_member,
    escape_undecodable_bytes,
    list_directory_members,
    list_zip_members,
)
from .attempts import CANVAS, MOODLE, SubmissionSource
from .canvas_names import parse_canvas_names
from .dated_layouts import BRIGHTSPACE_NAME_PATTERN, parse_dated_entries

# For example, "Bo Li_31_assignsubmission_file_homework.ipynb". Moodle's default group has no id.
MOODLE_NAME_PATTERN = re.compile(
    r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<file>.*)"
)
CLASS_DIRECTORY_NAMES = {"submissions", "submitted"}
OUTSIDE_ROOT_PREFIXES = ("/", "../")
# Maps HTML metacharacters to their fullwidth forms, and control characters to their symbols.
SAFE_CHARACTER_TABLE = str.maketrans('<>"\\', "＜＞＂＼") | {
    code: 0x2400 + code for code in range(32)
}
if os.name == "nt":
    SAFE_CHARACTER_TABLE |= str.maketrans(":*?|", "：＊？｜")  # not allowed in a directory's name


class DownloadedSubmission(NamedTuple):
    """One attempt in a download."""

    source: SubmissionSource
    members: list[ArchiveMember]


SubmissionsByStudent = dict[str, list[DownloadedSubmission]]  # each list is oldest first


@contextlib.contextmanager
def open_download(path: Path, assignment_name: str) -> Iterator[SubmissionsByStudent]:
    """Open the directory or zip at `path`, and yield its submissions by student id.

    Members are read on demand, so a zip's members are readable only inside the `with` block.
    """
    if path.is_dir():
        members = _strip_class_directories(list_directory_members(path), assignment_name, None)
        yield _group_by_student(members, assignment_name)
    elif zipfile.is_zipfile(path):
        try:
            archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile as error:
            raise UsageError(f"{path} is damaged ({error}); download it again.") from error
        with archive:
            members = list_zip_members(archive)
            members = _strip_class_directories(members, assignment_name, path.stem)
            yield _group_by_student(members, assignment_name)
    elif path.exists():
        raise UsageError(
            f"{path} is neither a folder nor a complete zip file. "
            "If it is one student's work, say whose with --student."
        )
    else:
        raise UsageError(f"There is no folder or zip at {path}.")


def list_submission_members(path: Path) -> list[ArchiveMember]:
    """List the files of one student's submission, where `path` is a file or a directory."""
    if path.is_dir():
        return list_directory_members(path)
    if not path.is_file():
        raise UsageError(f"There is no file or folder at {path}.")
    return [create_file_member(path, escape_undecodable_bytes(path.name))]


def sanitize_student_id(text: str) -> str:
    """Replace the characters of `text` that are unsafe in HTML: formgrader does not escape ids."""
    return text.translate(SAFE_CHARACTER_TABLE)


def _strip_class_directories(
    members: list[ArchiveMember], assignment_name: str, zip_stem: str | None
) -> list[ArchiveMember]:
    """Remove from the names of `members` each leading directory that holds the whole class.

    `zip_stem` is the download's file name without its suffix, or None if it is a directory.
    """
    while True:
        top_names = {
            member.name.partition("/")[0]
            for member in members
            if member.has_submission_suffix and not member.name.startswith(OUTSIDE_ROOT_PREFIXES)
        }
        if len(top_names) != 1:
            return members
        (directory,) = top_names
        if MOODLE_NAME_PATTERN.match(directory) or BRIGHTSPACE_NAME_PATTERN.match(directory):
            return members
        children = [
            member.with_name(member.name.removeprefix(f"{directory}/"))
            for member in members
            if member.name.startswith(f"{directory}/")
        ]
        if not _is_class_directory(directory, children, assignment_name, zip_stem):
            return members
        members = children + [
            member for member in members if member.name.startswith(OUTSIDE_ROOT_PREFIXES)
        ]


def _is_class_directory(
    directory: str, children: list[ArchiveMember], assignment_name: str, zip_stem: str | None
) -> bool:
    """Return whether `directory`, which holds `children`, is a class's and not one student's."""
    submissions = _group_by_student(
        [child for child in children if child.has_submission_suffix], assignment_name
    )
    if not submissions:
        return False
    if directory.lower() in {*CLASS_DIRECTORY_NAMES, assignment_name}:
        return True
    if any(attempts[0].source.platform for attempts in submissions.values()):
        return True
    if assignment_name in submissions:  # STUDENT/ASSIGNMENT/ or STUDENT/ASSIGNMENT.ipynb
        return False
    if zip_stem:
        return directory == zip_stem or len(submissions) > 1
    subdirectories = {child.name.partition("/")[0] for child in children if "/" in child.name}
    return len(submissions.keys() & subdirectories) > 1


def _group_by_student(members: list[ArchiveMember], assignment_name: str) -> SubmissionsByStudent:
    """Assign each of `members` to a student, and remove the student's prefix from its name."""
    submissions: dict[str, dict[str, DownloadedSubmission]] = {}  # by id, then by timestamp
    raw_ids: dict[str, str] = {}  # by sanitized id

    def get_or_create_submission(raw_id: str, timestamp: str = "") -> DownloadedSubmission:
        raw_id = unicodedata.normalize("NFC", raw_id) or "unnamed"
        student_id = sanitize_student_id(raw_id)
        if (other_id := raw_ids.setdefault(student_id, raw_id)) != raw_id:
            raise UsageError(
                f"{raw_id!r} and {other_id!r} would be taken for one student. Rename one."
            )
        new_submission = DownloadedSubmission(SubmissionSource(timestamp=timestamp), [])
        return submissions.setdefault(student_id, {}).setdefault(timestamp, new_submission)

    dated_entries = parse_dated_entries(members)
    canvas_matches = parse_canvas_names([_split_top_name(member)[:2] for member in members])
    unassigned_members = []
    for member in members:
        top_name, separator, path = _split_top_name(member)
        if not top_name or top_name.startswith("."):
            continue
        if match := MOODLE_NAME_PATTERN.fullmatch(top_name):
            submission = get_or_create_submission(match["id"] or match["name"])
            _update_moodle_source(submission.source, match)
            path = _join_path(match["file"], path)
        elif entry := dated_entries.get(top_name):
            submission = get_or_create_submission(entry.student_id, entry.timestamp)
            submission.source.platform = entry.platform
            submission.source.student_name = entry.student_name
            path = _join_path(entry.path, path)
        elif match := canvas_matches.get(top_name):
            submission = get_or_create_submission(match["id"])
            path = _join_path(match["upload"], match["file"] or top_name, path)
            _update_canvas_source(submission.source, match, path)
        elif separator:
            submission = get_or_create_submission(top_name)
        elif member.is_notebook_or_zip():
            submission = get_or_create_submission(_infer_student_id(top_name, assignment_name))
            path = top_name
            submission.source.upload_ids[path] = 0
        else:
            unassigned_members.append(member)
            continue
        if path:
            submission.members.append(member.with_name(path))
    download = {
        student_id: [attempts[timestamp] for timestamp in sorted(attempts)]
        for student_id, attempts in submissions.items()
    }
    for member in unassigned_members:
        if student_id := _find_document_owner(member.name, assignment_name, download):
            download[student_id][-1].members.append(member)
    return download


def _split_top_name(member: ArchiveMember) -> tuple[str, str, str]:
    """Partition the name of `member` at its first slash, ignoring any leading "../" or "/"."""
    return re.sub(r"^(\.\./|/)+", "", member.name).partition("/")


def _update_moodle_source(source: SubmissionSource, match: re.Match[str]) -> None:
    if source.student_name not in ("", match["name"]):
        raise UsageError(
            f"{source.student_name} and {match['name']} both have Moodle's number {match['id']}. "
            "Grade each download by itself."
        )
    source.platform = MOODLE
    source.student_name = match["name"]


def _update_canvas_source(source: SubmissionSource, match: re.Match[str], path: str) -> None:
    source.platform = CANVAS
    source.student_name = match["name"] or ""
    source.late |= bool(match["late"])
    source.upload_ids[path] = int(match["upload"] or 0)


def _join_path(*parts: str | None) -> str:
    return "/".join(filter(None, parts))


def _infer_student_id(filename: str, assignment_name: str) -> str:
    """Return "kim" for "kim.ipynb", "kim (1).ipynb" or "kim_03_extension.ipynb"."""
    stem = PurePosixPath(re.sub(r"\.ipynb\.\w+$", ".ipynb", filename, flags=re.I)).stem
    stem = strip_copy_suffix(stem) or stem
    assignment_pattern = rf"[-_ ]*{re.escape(assignment_name)}[-_ ]*"
    return re.sub(assignment_pattern, "", stem, flags=re.I).lstrip(".") or stem


def _find_document_owner(filename: str, assignment_name: str, student_ids: Collection[str]) -> str:
    """Return the longest of `student_ids` that forms the leading words of `filename`, or "".

    "kim.pdf" and "kim_proofs.pdf" belong to "kim". A class list belongs to no student.
    """
    stem = _infer_student_id(filename, assignment_name)
    stem = sanitize_student_id(unicodedata.normalize("NFC", stem))
    prefixes = [stem[: separator.start()] for separator in re.finditer(r"[-_ ]", stem)] + [stem]
    return next((prefix for prefix in reversed(prefixes) if prefix in student_ids), "")
