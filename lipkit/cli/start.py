"""`lipkit start`: copying the assignments into a student's work directory, and updating them."""

import datetime
import itertools
import json
from pathlib import Path

import nbformat

from ..notebook import filesystem
from ..notebook.exceptions import UngradableSubmissionError, UsageError
from ..notebook.filesystem import compute_sha256, write_atomically
from ..notebook.index_page import INDEX_FILENAME, is_index_page, merge_index_pages
from ..notebook.reader import ParsedCell, parse_notebook
from .changes import describe_changes
from .update import find_base_release, has_edits, insert_notices, list_checksums, migrate_answers


def resolve_work_directory(requested: Path) -> Path:
    """Return `requested`, or the enclosing work directory if `requested` would nest inside it."""
    enclosing = filesystem.find_work_directory(Path.cwd())
    if enclosing and not requested.exists() and requested in (Path("work"), Path(enclosing.name)):
        return enclosing
    if requested.exists() and not requested.is_dir():
        raise UsageError(f"{requested} is a file. Give the name of a directory for your work.")
    if requested.resolve().is_relative_to(filesystem.get_course_directory()):
        raise UsageError(f"{requested} is part of lipkit, and updates replace it. Choose another.")
    return requested


def copy_course(work_directory: Path) -> None:
    """Copy new and updated files to `work_directory`, backing up any that the student changed."""
    course_directory = filesystem.get_course_directory()
    updater = _DirectoryUpdater(work_directory)
    for name, path in filesystem.list_assignments(course_directory).items():
        updater.sync_notebook(name, path.read_bytes())
        for relative_path, content in filesystem.read_data_files(path).items():
            updater.sync_file(f"{name}/{relative_path}", content)
    updater.sync_index_page((course_directory / INDEX_FILENAME).read_text("utf-8"))
    summary = "\n".join(updater.messages) or f"Nothing new: {work_directory} is up to date."
    print(summary, flush=True)


class _DirectoryUpdater:
    """Writes released files to `directory`. Each `name` is a POSIX path relative to it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.messages: list[str] = []
        self.manifest = _read_manifest(directory / filesystem.MANIFEST_FILENAME)

    def sync_file(self, name: str, content: bytes) -> None:
        """Create or update a file that students are not expected to edit."""
        path = self.directory / name
        local_checksum = compute_sha256(path.read_bytes()) if path.exists() else None
        if local_checksum is None:
            self._write_file(name, content, f"New: {name}")
        elif compute_sha256(content) not in (local_checksum, self.manifest.get(name)):
            message = f"Updated: {name}"
            if local_checksum != self.manifest.get(name):
                message += f". Your old file is now {self._create_backup(path)}"
            self._write_file(name, content, message)
        self._update_manifest(name, content)

    def sync_index_page(self, text: str) -> None:
        path = self.directory / INDEX_FILENAME
        if path.exists():
            local_text = path.read_text("utf-8", "replace")
            if not is_index_page(local_text):
                return
            text = merge_index_pages(local_text, text)
        self.sync_file(INDEX_FILENAME, text.encode())

    def sync_notebook(self, assignment_name: str, content: bytes) -> None:
        name = f"{assignment_name}/{assignment_name}.ipynb"
        original_path = filesystem.get_original_path(self.directory, assignment_name)
        release_paths = _list_release_paths(original_path)
        is_new_release = self.manifest.get(name) != compute_sha256(content)
        if not (self.directory / name).exists():
            self._write_file(name, content, f"New: {name}")
        elif is_new_release or len(release_paths) > 1:  # an earlier update may be overwritten
            try:
                self._update_notebook(name, content, release_paths, is_new_release)
            except UngradableSubmissionError as error:
                self.messages.append(
                    f"Not updated: your {name} {error}. To get the new version, rename your "
                    "notebook and run `lipkit start` again."
                )
                return
        if original_path.exists() and original_path.read_bytes() != content:
            original_path.replace(original_path.with_stem(f"release-{len(release_paths):04}"))
        write_atomically(original_path, content)
        self._update_manifest(name, content)

    def _update_notebook(
        self, name: str, content: bytes, release_paths: list[Path], is_new_release: bool
    ) -> None:
        path = self.directory / name
        # lipkit 0.1 wrote each update beside the notebook, and the student may have edited one.
        candidates = [path, *sorted(path.parent.glob(f"{path.stem}-new-??????.ipynb"))]
        edited_path = next((c for c in candidates if has_edits(_read_cells(c))), None)
        student_cells, new_cells = _read_cells(edited_path or path), parse_notebook(content)[0]
        releases = list(map(_read_cells, release_paths))
        old_cells = find_base_release(student_cells, releases, new_cells)
        has_changed_cells = list_checksums(old_cells) != list_checksums(new_cells)
        # If only stored figures differ, an update is not worth clearing the student's outputs.
        if not has_changed_cells and (edited_path or not is_new_release):
            return
        if path.read_bytes() == content and not edited_path:
            return
        nb = nbformat.reads(content.decode(), 4)
        summary, details = f"Updated: {name}", describe_changes(old_cells, new_cells)
        if edited_path:
            nb = migrate_answers(student_cells, nb)
            summary += ", with your answers in it. Run its cells again."
            details.append(f"Your old file is now `{self._create_backup(edited_path)}`.")
        insert_notices(nb, details, student_cells)
        self._write_file(name, nbformat.writes(nb).encode(), "\n    ".join([summary, *details]))
        if edited_path and edited_path != path:
            edited_path.unlink()

    def _create_backup(self, path: Path) -> str:
        """Copy `path` to an unused dated name in the backup directory, and return that name."""
        base_path = self.directory / filesystem.BACKUP_DIRNAME / path.relative_to(self.directory)
        stem = f"{base_path.stem}-{datetime.date.today()}"
        stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        backup_path = next(p for p in map(base_path.with_stem, stems) if not p.exists())
        write_atomically(backup_path, path.read_bytes())
        return backup_path.relative_to(self.directory).as_posix()

    def _write_file(self, name: str, content: bytes, message: str) -> None:
        write_atomically(self.directory / name, content)
        self.messages.append(message)

    def _update_manifest(self, name: str, content: bytes) -> None:
        self.manifest[name] = compute_sha256(content)
        manifest_path = self.directory / filesystem.MANIFEST_FILENAME
        write_atomically(manifest_path, json.dumps(self.manifest, indent=1))


def _list_release_paths(original_path: Path) -> list[Path]:
    """Return the stored releases of a notebook, newest first. `original_path` is the newest."""
    earlier_paths = sorted(original_path.parent.glob("release-*.ipynb"), reverse=True)
    return [path for path in (original_path, *earlier_paths) if path.exists()]


def _read_cells(path: Path) -> list[ParsedCell]:
    return parse_notebook(path.read_bytes())[0]


def _read_manifest(path: Path) -> dict[str, str]:
    """Return {} if `path` is missing or corrupt, so that every file is treated as edited."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return {}
