"""A digest of everything, apart from the submission, that determines an automatic score."""

import sys
from pathlib import Path

from lipkit.notebook.filesystem import PACKAGE_DIRECTORY, compute_sha256

from ..authoring.assignment import Assignment
from ..hashing import hash_json
from ..sandbox.limits import Limits

GRADER_DIRECTORY = Path(__file__).parents[1]
SOURCE_DIRECTORIES = (
    PACKAGE_DIRECTORY,
    *(GRADER_DIRECTORY / name for name in ("rpc", "sandbox", "autograder")),
)


def compute_fingerprint(assignment: Assignment, limits: Limits) -> str:
    """Return a digest of `assignment`, its data, `limits`, the code and the installed packages."""
    data_digests = {
        name: compute_sha256(content) for name, content in assignment.data_files.items()
    }
    source_paths = {path for directory in SOURCE_DIRECTORIES for path in directory.rglob("*.py")}
    source_digests = sorted(compute_sha256(path.read_bytes()) for path in source_paths)
    return hash_json(
        assignment.notebook_digest,
        assignment.check_digests,
        data_digests,
        limits.trait_values(config=True),
        source_digests,
        _list_installed_versions(),
    )


def _list_installed_versions() -> list[str]:
    """Return Python's version and the names of the packages' metadata directories.

    Each name contains the package's version, so the metadata need not be read.
    """
    names = [path.name for entry in sys.path for path in Path(entry).glob("*.*-info")]
    return [sys.version, *sorted(names)]
