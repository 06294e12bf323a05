"""Listing and reading the files of a directory or zip archive, within size and count limits."""

import contextlib
import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Self

from lipkit.notebook.exceptions import UngradableSubmissionError
from lipkit.notebook.filesystem import is_ignored_name
from lipkit.notebook.limits import MEGABYTE
from lipkit.notebook.reader import MAX_NOTEBOOK_BYTES, is_notebook_file

MAX_SUBMISSION_BYTES = MAX_NOTEBOOK_BYTES + 100 * MEGABYTE
MAX_FILE_COUNT = 2000
MAX_PATH_BYTES = 700
MAX_FILENAME_BYTES = 255
SNIFF_BYTES = 4096  # the length of the prefix that identifies a file as a notebook
SUBMISSION_SUFFIXES = (".ipynb", ".zip")
MAX_NESTING_DEPTH = 3  # of the zips that are unpacked for a marker
ABSOLUTE_PATH_PATTERN = re.compile(r"([A-Za-z]:)?/")
READ_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class ArchiveMember:
    """An unread file of a directory or zip archive. A subdirectory's `name` ends in a slash."""

    name: str  # a POSIX path, relative to the root of the directory or archive
    size: int  # in bytes, after decompression
    open: Callable[[], IO[bytes]]
    rejection_reason: str = ""  # why it is unsafe to read or store, or ""

    @property
    def has_submission_suffix(self) -> bool:
        return self.name.lower().endswith(SUBMISSION_SUFFIXES)

    def with_name(self, name: str) -> Self:
        return replace(self, name=name)

    def is_notebook_or_zip(self) -> bool:
        """Return whether this has the suffix of a notebook or zip, or a notebook's content."""
        if self.has_submission_suffix:
            return True
        if self.rejection_reason:
            return False
        try:
            return is_notebook_file(self.name, self.read(SNIFF_BYTES))
        except UngradableSubmissionError:
            return False

    def read(self, max_bytes: int) -> bytes:
        try:
            with self.open() as stream:
                return stream.read(max_bytes)
        except READ_ERRORS as error:
            raise UngradableSubmissionError(f"{self.name} cannot be read ({error})") from error


def escape_undecodable_bytes(name: str) -> str:
    """Percent-encode the bytes of `name` that are not UTF-8, so that file names stay distinct."""
    return re.sub("[\udc80-\udcff]", lambda match: f"%{ord(match[0]) - 0xDC00:02X}", name)


def create_file_member(path: Path, name: str) -> ArchiveMember:
    return ArchiveMember(name, path.stat().st_size, lambda: path.open("rb"))


def list_directory_members(root: Path) -> list[ArchiveMember]:
    """List the files and directories under `root`, recursively, except those that are ignored."""
    members = []
    for directory, dirnames, filenames in os.walk(root):
        dirnames[:] = sorted(name for name in dirnames if not is_ignored_name(name))
        for path in (Path(directory, name) for name in dirnames + sorted(filenames)):
            if is_ignored_name(path.name):
                continue
            name = escape_undecodable_bytes(path.relative_to(root).as_posix())
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                members.append(_create_link_member(path, name))
            elif path.is_dir():
                members.append(ArchiveMember(f"{name}/", 0, io.BytesIO))
            else:
                members.append(create_file_member(path, name))
    return members


def list_zip_members(archive: zipfile.ZipFile) -> list[ArchiveMember]:
    """List the members of `archive`, except those that are ignored."""
    members = []
    for info in archive.infolist():
        name = info.filename.replace("\\", "/").removeprefix("./")
        parts = PurePosixPath(name).parts
        if any(map(is_ignored_name, parts)):
            continue
        is_outside_root = ".." in parts or ABSOLUTE_PATH_PATTERN.match(name)
        reason = f"the path {name} leaves its folder" if is_outside_root else ""
        members.append(ArchiveMember(name, info.file_size, partial(archive.open, info), reason))
    return members


def read_members(
    members: list[ArchiveMember], max_bytes: int = MAX_SUBMISSION_BYTES
) -> dict[str, bytes]:
    """Return the content of each file in `members`, by a path that any file system can store.

    Raise `UngradableSubmissionError` if the total size exceeds `max_bytes`, if there are more than
    MAX_FILE_COUNT files, or if a member is unsafe or unreadable.
    """
    members = [
        member for member in members if member.rejection_reason or not member.name.endswith("/")
    ]
    _check_file_count(len(members))
    if sum(member.size for member in members) > max_bytes:
        raise UngradableSubmissionError(
            f"the files come to more than {MAX_SUBMISSION_BYTES // MEGABYTE} MB"
        )
    files, casefolded_names = {}, set()
    for member in members:
        if member.rejection_reason:
            raise UngradableSubmissionError(member.rejection_reason)
        # Validate the path again, because removing a platform's prefix may have made it unsafe.
        path = PurePosixPath(member.name.lstrip("/"))
        has_drive = any(Path(part).drive for part in path.parts)  # only on Windows
        if not path.parts or ".." in path.parts or has_drive:
            raise UngradableSubmissionError(f"the path {member.name} leaves its folder")
        if any(map(is_ignored_name, path.parts)):
            continue
        name = path.as_posix()
        while name.casefold() in casefolded_names:  # a collision on case-insensitive systems
            name = f"again/{name}"
        _check_path_length(name)
        casefolded_names.add(name.casefold())
        # zipfile verifies the CRC only when a read reaches the end of the member.
        files[name] = member.read(member.size + 1)
    return files


def extract_zips(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return `files` with each zip replaced by its members. Nested zips are not extracted.

    Raise `UngradableSubmissionError` if a zip is damaged or the result exceeds a limit.
    """
    extracted = {
        name: content for name, content in files.items() if not name.lower().endswith(".zip")
    }
    for zip_name in sorted(files.keys() - extracted.keys()):
        remaining_bytes = MAX_SUBMISSION_BYTES - sum(map(len, extracted.values()))
        try:
            with zipfile.ZipFile(io.BytesIO(files[zip_name])) as archive:
                zip_files = read_members(list_zip_members(archive), remaining_bytes)
        except zipfile.BadZipFile as error:
            raise UngradableSubmissionError(f"{zip_name} is not a complete zip file") from error
        directory = zip_name[: -len(".zip")]
        has_empty_stem = not directory.rpartition("/")[2].strip(".")
        if has_empty_stem or any(f"{directory}/{name}" in extracted for name in zip_files):
            directory = zip_name
        extracted |= {f"{directory}/{name}": content for name, content in zip_files.items()}
        _check_file_count(len(extracted))
    for name, content in extracted.items():
        if len(content) > MAX_NOTEBOOK_BYTES and is_notebook_file(name, content[:SNIFF_BYTES]):
            raise UngradableSubmissionError(
                f"{name} is larger than {MAX_NOTEBOOK_BYTES // MEGABYTE} MB"
            )
    return extracted


def extract_nested_zips(files: dict[str, bytes]) -> dict[str, bytes]:
    """Extract the zips in `files` repeatedly, and stop without an error if that fails."""
    with contextlib.suppress(UngradableSubmissionError):
        for _ in range(MAX_NESTING_DEPTH):
            files = extract_zips(files)
    return files


def _create_link_member(path: Path, name: str) -> ArchiveMember:
    """Return an empty member for the symbolic link or special file at `path`.

    A link is never followed, because it could point to the solutions or to another student's files.
    """
    reason = ""
    if name.endswith(SUBMISSION_SUFFIXES):
        reason = f"{escape_undecodable_bytes(path.name)} is a link, not a file"
    return ArchiveMember(f"{name}/link" if path.is_dir() else name, 0, io.BytesIO, reason)


def _check_file_count(file_count: int) -> None:
    if file_count > MAX_FILE_COUNT:
        raise UngradableSubmissionError(f"more than {MAX_FILE_COUNT:,} files")


def _check_path_length(name: str) -> None:
    longest_part = max(len(part.encode()) for part in name.split("/"))
    if len(name.encode()) > MAX_PATH_BYTES or longest_part > MAX_FILENAME_BYTES:
        raise UngradableSubmissionError(f"the name {name[:40]}... is too long")
