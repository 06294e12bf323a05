"""Writing of published files to a directory that may also hold the instructor's own files."""

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import write_atomically

MANIFEST_FILENAME = ".lipkit-files.json"  # the relative path of each file that lipkit wrote
# Files in these directories of the course reach a wheel or the site.
SOURCE_DIRECTORY_NAMES = ("course", "docs", "lipkit", "solutions", "website")


def validate_output_directory(root: Path, output_directory: Path) -> None:
    """Raise `UsageError` if `output_directory` is in a source directory of the course at `root`."""
    for name in SOURCE_DIRECTORY_NAMES:
        if output_directory.resolve().is_relative_to((root / name).resolve()):
            raise UsageError(
                f"--out {output_directory} is in {name}/, which holds the course's own files. "
                "Choose another directory."
            )


def sync_directory(output_directory: Path, contents: dict[str, bytes]) -> None:
    """Write `contents`, keyed by relative path, and delete the other files of earlier calls.

    Raise `UsageError`, before any change, if that would overwrite a file that no call wrote.
    """
    previous_names = _read_manifest(output_directory)
    foreign_names = {n for n in contents.keys() - previous_names if (output_directory / n).exists()}
    for name in sorted(foreign_names):
        path = output_directory / name
        if not path.is_file() or path.read_bytes() != contents[name]:
            raise UsageError(
                f"{path} exists, and lipkit did not write it. Move it, or choose another --out."
            )
    current_names = contents.keys() - foreign_names
    # The manifest lists each file before it exists, so that an interrupted call can be repeated.
    _write_manifest(output_directory, previous_names | current_names)
    for name in current_names:
        write_atomically(output_directory / name, contents[name])
    for name in previous_names - current_names:
        (output_directory / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with contextlib.suppress(OSError):  # the directory is not empty
                (output_directory / parent).rmdir()
    _write_manifest(output_directory, current_names)


def _read_manifest(output_directory: Path) -> set[str]:
    """Return the paths in the manifest, except any that resolve outside `output_directory`."""
    path = output_directory / MANIFEST_FILENAME
    if not path.exists():
        return set()
    try:
        return {
            name
            for name in json.loads(path.read_bytes())["files"]
            if (output_directory / name).resolve().is_relative_to(output_directory.resolve())
        }
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is damaged. Choose a new directory with --out.") from error


def _write_manifest(output_directory: Path, names: Iterable[str]) -> None:
    manifest = json.dumps({"files": sorted(names)}, indent=1)
    write_atomically(output_directory / MANIFEST_FILENAME, manifest + "\n")
