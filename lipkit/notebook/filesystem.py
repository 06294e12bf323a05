"""The directory layout of the course, ignored file names, copy suffixes and atomic writes."""

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath

from .exceptions import UsageError

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# Entries of a student's work directory:
MANIFEST_FILENAME = ".lipkit.json"  # the SHA-256 of each file as it was released
ORIGINALS_DIRNAME = ".lipkit"  # each notebook as it was released
BACKUP_DIRNAME = "earlier-versions"  # the student's files from before an update
IGNORED_NAMES = {
    *("__MACOSX", ".DS_Store", "Thumbs.db"),
    *("__pycache__", ".git", ".venv", "venv", "site-packages"),
    "lipkit-origin.json",  # written into submission directories by lipkit 0.1
}
_BRACKETED_NUMBER = r" ?\(\d+\)"
_COPY_SUFFIX_PATTERN = re.compile(rf"({_BRACKETED_NUMBER}|[-_ ]+copy ?\d*)+$", re.I)
_UPLOAD_NUMBER_PATTERN = re.compile(rf"(?<=.)({_BRACKETED_NUMBER}|-\d+)$")


def get_course_directory() -> Path:
    """Return the directory of student notebooks: inside an installed package, or in a checkout."""
    packaged = PACKAGE_DIRECTORY / "course"
    return packaged if packaged.is_dir() else PACKAGE_DIRECTORY.parent / "course"


def find_work_directory(start: Path) -> Path | None:
    """Return the directory at or above `start` that `lipkit start` populated, if any."""
    candidates = (start, *start.parents)
    return next((path for path in candidates if (path / MANIFEST_FILENAME).exists()), None)


def get_original_path(work_directory: Path, assignment_name: str) -> Path:
    return work_directory / ORIGINALS_DIRNAME / assignment_name / f"{assignment_name}.ipynb"


def list_assignments(directory: Path) -> dict[str, Path]:
    """Return the path of each NAME/NAME.ipynb in `directory`, keyed by NAME."""
    paths = sorted(directory.glob("*/*.ipynb"))
    return {path.stem: path for path in paths if path.stem == path.parent.name}


def resolve_assignment_name(names: Collection[str], query: str) -> str:
    """Return the one of `names` that `query` identifies, in full or by a part such as "03"."""
    stem = Path(query).name.lower().removesuffix(".ipynb")
    matches = [name for name in names if name.lower() == stem]
    if not matches:
        matches = [name for name in names if stem.zfill(2) in name.lower().split("_", 1)]
    if len(matches) != 1:
        raise UsageError(f"There is no assignment {query!r}. Choose from: {', '.join(names)}.")
    return matches[0]


def find_assignment(directory: Path, query: str) -> Path:
    paths = list_assignments(directory)
    return paths[resolve_assignment_name(paths, query)]


def read_data_files(notebook_path: Path) -> dict[str, bytes]:
    """Return the files under data/ beside `notebook_path`, keyed by paths such as "data/a.csv"."""
    contents = {}
    for path in sorted((notebook_path.parent / "data").rglob("*")):
        relative_path = path.relative_to(notebook_path.parent)
        if path.is_file() and not is_ignored_path(relative_path):
            contents[relative_path.as_posix()] = path.read_bytes()
    return contents


def is_ignored_name(name: str) -> bool:
    """Return whether a file or directory called `name` is omitted from a stored submission."""
    return name in IGNORED_NAMES or name.startswith("._")


def is_ignored_path(relative_path: PurePath) -> bool:
    """Return whether any component of `relative_path` is ignored, hidden or an editor's backup.

    This is broader than `is_ignored_name`, since .ipynb_checkpoints may hold the only notebook.
    """
    return any(
        is_ignored_name(part)
        or part.startswith((".", "~$"))
        or part.endswith("~")
        or part == "desktop.ini"
        for part in relative_path.parts
    )


def strip_copy_suffix(stem: str) -> str:
    """Remove " (1)" or "-Copy1" from a file's `stem`. Keep "-1", which may end a student id."""
    return _COPY_SUFFIX_PATTERN.sub("", stem)


def strip_upload_number(stem: str) -> str:
    """Remove " (1)" or Canvas's "-1" from `stem`. Keep "_copy", which may end a module name."""
    return _UPLOAD_NUMBER_PATTERN.sub("", stem)


def compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@contextlib.contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a staging path, and rename the file or directory created there to `path` on success.

    A crash leaves either the old content or the new. The parent of the staging path is a temporary
    directory beside `path`, which is always deleted.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as staging_directory:
            staging_path = Path(staging_directory, "staged")
            yield staging_path
            os.replace(staging_path, path)
    except OSError as error:
        # A failed write names no file, and the staging path would mean nothing to the user.
        if error.errno and (error.filename is None or ".partial-" in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace the file at `path` with `content`, unless it already has that content."""
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == data:
        return
    with replace_atomically(path) as staging_path:
        staging_path.write_bytes(data)
