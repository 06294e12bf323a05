"""Append-only storage of everything that one student has submitted for one assignment.

Attempt N consists of `N/files/`, an exact copy of the submitted files, and `N/attempt.json`.
nbgrader's `submitted/` directory holds a copy of the counted attempt, which is the one that is
graded. Any other content of that directory is stored as an attempt before it is replaced.
"""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any, Self

from lipkit.notebook.exceptions import UngradableSubmissionError
from lipkit.notebook.filesystem import compute_sha256, replace_atomically, write_atomically

from ..hashing import hash_json
from .archive import (
    ArchiveMember,
    extract_nested_zips,
    extract_zips,
    list_directory_members,
    read_members,
)
from .receipt_order import ReceiptOrder
from .worksheet_status import WorksheetStatus

METADATA_FILENAME = "attempt.json"
WORKSHEET_FILENAME = "worksheet.json"
FILES_DIRNAME = "files"
MAX_TIMESTAMP_BYTES = 200

# nbgrader's exchange adds these two files to a submission.
TIMESTAMP_FILENAME = "timestamp.txt"
SECRET_FILENAME = "submission_secret.txt"
EXCHANGE_FILENAMES = (TIMESTAMP_FILENAME, SECRET_FILENAME)

# The stored values of `SubmissionSource.platform`.
CANVAS = "canvas"
MOODLE = "moodle"
BLACKBOARD = "blackboard"
BRIGHTSPACE = "brightspace"


@dataclass
class SubmissionSource:
    """Metadata about an attempt that comes from the download or from the instructor."""

    platform: str = ""  # such as CANVAS, or "" for a plain directory or file
    student_name: str = ""
    late: bool = False  # Canvas's LATE flag
    upload_ids: dict[str, int] = field(default_factory=dict)  # by file path; 0 if unknown
    rejection_reason: str = ""  # why the files could not be stored, or ""
    timestamp: str = ""  # the submission time, if the instructor or the platform gave one

    @property
    def flagged_late(self) -> bool | None:
        """Whether the platform flagged the attempt as late; None if it has no such flag."""
        return self.late if self.platform == CANVAS else None

    @property
    def latest_upload_id(self) -> int:
        """The largest Canvas upload id, or 0 if there is none. These ids increase with time."""
        return max(self.upload_ids.values(), default=0)

    def to_json(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of `attempt.json` and of grading digests."""
        return {
            "platform": self.platform,
            "name": self.student_name,
            "late": self.late,
            "uploads": self.upload_ids,
            "refused": self.rejection_reason,
            "stamp": self.timestamp,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Parse the stored form in `data`. Files that lipkit 0.1 wrote lack some of its keys."""
        return cls(
            platform=data.get("platform", ""),
            student_name=data.get("name", ""),
            late=data.get("late", False),
            upload_ids=data.get("uploads", {}),
            rejection_reason=data.get("refused", ""),
            timestamp=data.get("stamp", ""),
        )


@dataclass
class Attempt:
    """One stored submission. Attempts are numbered from 1, in the order of their import."""

    number: int
    directory: Path
    source: SubmissionSource
    received_at: str  # when lipkit imported it, in ISO 8601 format
    timestamp: str  # `source.timestamp`, or else the text of its timestamp.txt, or ""
    content_digest: str  # covers the path and content of every stored file
    file_sizes: dict[str, int]  # in bytes, by file path
    receipt_index: int = field(default=0, compare=False)  # set by `AttemptStore.list_attempts`

    @property
    def worksheet_status(self) -> WorksheetStatus | None:
        """What Moodle's grading worksheet last said about this attempt, if anything."""
        path = self.directory / WORKSHEET_FILENAME
        return WorksheetStatus.from_json(json.loads(path.read_bytes())) if path.is_file() else None

    @property
    def has_timing(self) -> bool:
        """Whether a timestamp or a platform's report determines if the attempt is late."""
        return bool(self.timestamp or self.worksheet_status) or self.source.flagged_late is not None

    def to_json(self) -> dict[str, Any]:
        """Return the content of `attempt.json`."""
        return {
            "origin": self.source.to_json(),
            "received": self.received_at,
            "stamp": self.timestamp,
            "contents": self.content_digest,
            "sizes": self.file_sizes,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any], number: int, directory: Path) -> Self:
        """Parse `data`, the content of the `attempt.json` in `directory`."""
        return cls(
            number=number,
            directory=directory,
            source=SubmissionSource.from_json(data["origin"]),
            received_at=data["received"],
            timestamp=data["stamp"],
            content_digest=data["contents"],
            file_sizes=data["sizes"],
        )

    def read_stored_files(self) -> dict[str, bytes]:
        """Return the files exactly as they were submitted, by path."""
        return read_members(list_directory_members(self.directory / FILES_DIRNAME))

    def read_student_files(self) -> dict[str, bytes]:
        """Return the files by path, with zips extracted and without the exchange's files.

        Raise `UngradableSubmissionError` if the attempt was rejected or extraction fails.
        """
        if self.source.rejection_reason:
            raise UngradableSubmissionError(self.source.rejection_reason)
        return extract_student_files(self.read_stored_files())

    def read_available_files(self) -> dict[str, bytes]:
        """Return `read_student_files()`, or the same files with zips unextracted if that fails."""
        try:
            return self.read_student_files()
        except UngradableSubmissionError:
            return _exclude_exchange_files(self.read_stored_files())

    def read_preview_files(self) -> dict[str, bytes]:
        """Return `read_available_files()`, and the members of nested zips for a marker to read."""
        files = self.read_available_files()
        return extract_nested_zips(files) | files


class AttemptStore:
    """The attempts of one student at one assignment, which are stored under `directory`."""

    def __init__(self, directory: Path, submitted_directory: Path, assignment_name: str) -> None:
        self.directory = directory
        self.submitted_directory = submitted_directory
        self.assignment_name = assignment_name

    def list_attempts(self) -> list[Attempt]:
        """Return all attempts, in the order of their numbers."""
        numbers = sorted(int(path.name) for path in self.directory.glob("*") if path.name.isdigit())
        attempts = [attempt for number in numbers if (attempt := self.get_attempt(number))]
        if len(attempts) > 1:
            order = ReceiptOrder.load(self.directory, numbers)
            for attempt in attempts:
                attempt.receipt_index = order.numbers.index(attempt.number)
        return attempts

    def get_attempt(self, number: int) -> Attempt | None:
        attempt_directory = self.directory / str(number)
        metadata_path = attempt_directory / METADATA_FILENAME
        if not metadata_path.is_file():
            return None
        return Attempt.from_json(json.loads(metadata_path.read_bytes()), number, attempt_directory)

    def add_attempt(self, source: SubmissionSource, members: list[ArchiveMember]) -> Attempt | None:
        """Store `members` as a new attempt, or return the attempt with the same files and `source`.

        Return None if `members` holds no file from the student.
        """
        return self._store_files(*_read_or_reject(source, members))

    def mark_as_downloaded(self, attempt: Attempt) -> None:
        """Record that a download has just delivered `attempt`, for the first time or again."""
        platforms = {other.number: other.source.platform for other in self.list_attempts()}
        order = ReceiptOrder.load(self.directory, platforms)
        platform = attempt.source.platform
        order.add_download(attempt.number, {n for n in platforms if platforms[n] == platform})
        order.save(self.directory)

    def get_last_receipt_time(self, attempt: Attempt) -> datetime:
        """Return the later of when `attempt` was imported and when a download was last graded."""
        downloaded_at = ReceiptOrder.load(self.directory, []).downloaded_at
        return datetime.fromisoformat(max(attempt.received_at, downloaded_at))

    def save_worksheet_status(self, attempt: Attempt, status: WorksheetStatus) -> None:
        write_atomically(attempt.directory / WORKSHEET_FILENAME, json.dumps(status.to_json()))

    def import_submitted_directory(self, source: SubmissionSource) -> Attempt | None:
        """Store the files that `nbgrader collect` or an instructor has put in `submitted/`.

        If an attempt already has those files, return it, whatever its source.
        """
        source, files = _read_or_reject(source, list_directory_members(self.submitted_directory))
        identity = (_compute_content_digest(files), source.rejection_reason)
        for attempt in self.list_attempts():
            if (attempt.content_digest, attempt.source.rejection_reason) == identity:
                return attempt
        return self._store_files(source, files)

    def write_submitted_directory(self, attempt: Attempt) -> None:
        """Replace `submitted/` with a copy of `attempt`.

        Call `import_submitted_directory` first, or the current content may be lost.
        """
        destination = self.submitted_directory
        current, current_files = _read_or_reject(
            SubmissionSource(), list_directory_members(destination)
        )
        if current.rejection_reason:
            is_up_to_date = current.rejection_reason == attempt.source.rejection_reason
        else:
            current_digest = _compute_content_digest(current_files)
            is_up_to_date = destination.is_dir() and current_digest == attempt.content_digest
        if is_up_to_date:
            return
        with replace_atomically(destination) as staging_directory:
            _write_files(staging_directory, attempt.read_stored_files())
            if current.rejection_reason:
                # Rejected files are in no attempt, so this is the only copy of them.
                backup_directory = tempfile.mkdtemp(dir=self.directory, prefix="refused-")
                destination.rename(Path(backup_directory, FILES_DIRNAME))
            elif destination.exists():
                # A rename cannot replace a non-empty directory, so move it to where it is deleted.
                destination.rename(staging_directory.with_name("replaced"))

    def read_exchange_files(self, number: int) -> dict[str, bytes]:
        """Return the exchange's files, which `nbgrader release_feedback` needs, by name.

        They come from attempt `number`, or else from the last attempt that has them.
        """
        candidates = sorted(
            self.list_attempts(), key=lambda attempt: (attempt.number != number, -attempt.number)
        )
        for attempt in candidates:
            if attempt.file_sizes.keys() >= set(EXCHANGE_FILENAMES):
                files_directory = attempt.directory / FILES_DIRNAME
                return {name: (files_directory / name).read_bytes() for name in EXCHANGE_FILENAMES}
        return {}

    def _store_files(self, source: SubmissionSource, files: dict[str, bytes]) -> Attempt | None:
        if not source.rejection_reason and not _exclude_exchange_files(files):
            return None
        content_digest = _compute_content_digest(files)
        existing_attempts = self.list_attempts()
        for attempt in existing_attempts:
            if (attempt.content_digest, attempt.source) == (content_digest, source):
                return attempt
        number = existing_attempts[-1].number + 1 if existing_attempts else 1
        attempt = Attempt(
            number=number,
            directory=self.directory / str(number),
            source=source,
            received_at=datetime.now(UTC).isoformat(timespec="seconds"),
            timestamp=source.timestamp or self._find_timestamp(files),
            content_digest=content_digest,
            file_sizes={path: len(content) for path, content in files.items()},
        )
        with replace_atomically(attempt.directory) as staging_directory:
            _write_files(staging_directory / FILES_DIRNAME, files)
            metadata = json.dumps(attempt.to_json(), indent=1)
            (staging_directory / METADATA_FILENAME).write_text(metadata, "utf-8")
        return self.get_attempt(number)

    def _find_timestamp(self, files: Mapping[str, bytes]) -> str:
        """Return the text of `timestamp.txt` or `ASSIGNMENT/timestamp.txt` in `files`, or ""."""
        by_lowercase_path = {path.lower(): content for path, content in files.items()}
        nested_path = f"{self.assignment_name.lower()}/{TIMESTAMP_FILENAME}"
        content = by_lowercase_path.get(TIMESTAMP_FILENAME) or by_lowercase_path.get(
            nested_path, b""
        )
        return content[:MAX_TIMESTAMP_BYTES].decode("utf-8-sig", "replace").strip()


def extract_student_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return `files` with zips extracted and without the files that the exchange added."""
    return extract_zips(_exclude_exchange_files(files))


def _exclude_exchange_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {
        path: content
        for path, content in files.items()
        if path.rpartition("/")[2].lower() not in EXCHANGE_FILENAMES
    }


def _compute_content_digest(files: Mapping[str, bytes]) -> str:
    return hash_json({path: compute_sha256(content) for path, content in files.items()})


def _write_files(directory: Path, files: Mapping[str, bytes]) -> None:
    directory.mkdir(parents=True)
    for path, content in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(content)


def _read_or_reject(
    source: SubmissionSource, members: list[ArchiveMember]
) -> tuple[SubmissionSource, dict[str, bytes]]:
    """Return `source` and the content of `members`.

    If they cannot be stored, return a copy of `source` with a `rejection_reason`, and no files.
    """
    try:
        files = read_members(members)
        _check_path_conflicts(files)
    except UngradableSubmissionError as error:
        return replace(source, rejection_reason=str(error)), {}
    return source, files


def _check_path_conflicts(files: Mapping[str, bytes]) -> None:
    directories = {
        str(parent).casefold() for path in files for parent in PurePosixPath(path).parents
    }
    for path in files:
        if path.casefold() in directories:
            raise UngradableSubmissionError(f"{path} is both a file and a folder")
