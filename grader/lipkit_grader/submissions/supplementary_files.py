"""Supplementary files: documents and modules that are in another attempt than the counted one.

A platform treats each upload as a complete submission, but students often upload only the file
that they forgot. These files are therefore reported, and shown to the marker.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

from nbformat import NotebookNode

from lipkit.notebook.exceptions import UngradableSubmissionError
from lipkit.notebook.filesystem import compute_sha256, is_ignored_path, strip_upload_number
from lipkit.notebook.limits import MEGABYTE
from lipkit.notebook.matching import match_cells
from lipkit.notebook.metadata import get_grade_id, is_answered
from lipkit.notebook.reader import is_notebook_file, parse_notebook
from lipkit.notebook.repair_log import format_list
from lipkit.notebook.written_answers import flag_answers_in_documents, may_hold_answer

from .archive import SNIFF_BYTES
from .attempts import Attempt
from .selection import sort_latest_first

MAX_COMPARED_NOTEBOOK_BYTES = 100 * MEGABYTE  # a larger notebook is not parsed


class SupplementaryFile(NamedTuple):
    """A reference to the file at `path` in attempt `attempt_number`."""

    attempt_number: int
    path: str
    checksum: str  # SHA-256 of the content

    @property
    def module_name(self) -> str:
        """The name under which a Python file is imported; "" for any other file."""
        return _get_module_name(self.path)

    def to_json(self) -> list[Any]:
        """Return the stored form. Its order is part of the gradebook and of grading digests."""
        return [self.attempt_number, self.path, self.checksum]

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> Self:
        attempt_number, path, checksum = data
        return cls(attempt_number=attempt_number, path=path, checksum=checksum)


def find_supplementary_files(
    attempts: list[Attempt],
    counted_attempt: Attempt,
    student_notebook: NotebookNode,
    data_contents: Iterable[bytes],
) -> list[SupplementaryFile]:
    """Return the documents and modules in `attempts` whose content `counted_attempt` lacks.

    Each distinct content is listed once, and the latest attempt comes first. Empty files are
    omitted, and so are copies of `data_contents`, the assignment's own data files, and copies of
    `student_notebook`.
    """
    other_attempts = [
        attempt
        for attempt in sort_latest_first(attempts)
        if attempt.number != counted_attempt.number
    ]
    if not other_attempts:
        return []
    counted_files = counted_attempt.read_available_files()
    counted_modules = set(map(_get_module_name, counted_files))
    known_checksums = set(map(compute_sha256, [b"", *data_contents, *counted_files.values()]))
    del counted_files  # one attempt can take hundreds of megabytes
    supplementary_files = []
    for attempt in other_attempts:
        files = attempt.read_available_files()
        candidate_paths = _list_candidate_paths(files, counted_modules, student_notebook)
        path_by_checksum = {compute_sha256(files[path]): path for path in candidate_paths}
        supplementary_files += [
            SupplementaryFile(attempt.number, path_by_checksum[checksum], checksum)
            for checksum in sorted(path_by_checksum.keys() - known_checksums)
        ]
        known_checksums.update(path_by_checksum)
    return supplementary_files


def filter_documents(files: Sequence[SupplementaryFile]) -> list[SupplementaryFile]:
    """Return the `files` that are not Python modules."""
    return [file for file in files if not file.module_name]


def find_referenced_modules(
    notebook: NotebookNode, files: Sequence[SupplementaryFile]
) -> list[SupplementaryFile]:
    """Return the modules in `files` whose names occur in the student's code in `notebook`.

    Any occurrence counts, because `%run` and `open` use a file without an import statement.
    """
    student_code = "\n".join(
        cell.source
        for cell in notebook.cells
        if cell.cell_type == "code" and (is_answered(cell) or not get_grade_id(cell))
    )
    return [
        file
        for file in _filter_modules(files)
        if re.search(rf"\b{re.escape(file.module_name)}\b", student_code)
    ]


def flag_supplementary_answers(
    notebook: NotebookNode, files: Sequence[SupplementaryFile]
) -> list[str]:
    """Flag the empty answers in `notebook` for marking if a document in `files` may hold them.

    Return grading notes that name the `files`.
    """
    document_labels = _format_labels(filter_documents(files))
    notes = flag_answers_in_documents(notebook, document_labels)
    notebook.metadata.lipkit["review_notes"] += notes
    if document_labels and not notes:
        notes.append(f"a marker also sees {format_list(document_labels)}")
    if module_labels := _format_labels(_filter_modules(files)):
        notes.append(f"the checks ran without {format_list(module_labels)}")
    return notes


def _list_candidate_paths(
    files: dict[str, bytes], counted_modules: set[str], student_notebook: NotebookNode
) -> list[str]:
    """Return the paths of the documents in `files`, and of modules not in `counted_modules`."""
    paths = [path for path in files if not is_ignored_path(PurePosixPath(path))]
    other_paths = [
        path for path in paths if not _is_assignment(path, files[path], student_notebook)
    ]
    if other_paths == paths:
        return paths  # an upload without the assignment supplements it, whatever its file types
    module_paths = [
        path for path in paths if (name := _get_module_name(path)) and name not in counted_modules
    ]
    return module_paths + [
        path
        for path in other_paths
        if not _get_module_name(path) and may_hold_answer(path, files[path])
    ]


def _is_assignment(path: str, content: bytes, student_notebook: NotebookNode) -> bool:
    """Return whether a file is a copy of a released notebook, or a notebook that is unreadable."""
    if not is_notebook_file(path, content[:SNIFF_BYTES]):
        return False
    if len(content) > MAX_COMPARED_NOTEBOOK_BYTES:
        return True
    try:
        cells, assignment_name = parse_notebook(content)
        return bool(assignment_name) or match_cells(cells, student_notebook) is not None
    except UngradableSubmissionError:
        return True


def _get_module_name(path: str) -> str:
    return strip_upload_number(PurePosixPath(path).stem) if path.endswith(".py") else ""


def _filter_modules(files: Sequence[SupplementaryFile]) -> list[SupplementaryFile]:
    return [file for file in files if file.module_name]


def _format_labels(files: Sequence[SupplementaryFile]) -> list[str]:
    return [f"{PurePosixPath(file.path).name} in attempt {file.attempt_number}" for file in files]
