"""The record that `lipkit build` accepted an assignment with its present inputs.

The stamp is an empty file beside the solution notebook, whose name ends in a digest of the
notebook, its data files, its check modules, any lowered limits, the code that course.toml skips and
the homework's sources. It is committed, so a new clone needs no build. Because the digest is in the
name, the stamps of two branches never conflict, and neither matches the merged assignment.
"""

from collections.abc import Collection
from pathlib import Path

from nbformat import NotebookNode
from traitlets.config import Config

from lipkit.notebook.check_modules import find_imported_checks
from lipkit.notebook.filesystem import read_data_files, write_atomically
from lipkit.notebook.metadata import is_graded

from ..hashing import hash_json
from .cell_inputs import hash_file_content
from .course_settings import is_generated, load_settings_for, read_notebook
from .homework import generate_homework
from .limit_settings import get_lowered_limits
from .preprocessors import GENERATED_DIGEST_KEY
from .trimming import get_cell_id, trim_notebook

STAMP_PREFIX = ".built-"
STAMP_DIGEST_LENGTH = 16


def is_built(solution_path: Path, config: Config) -> bool:
    """Return whether the assignment at `solution_path` has a stamp for its present inputs."""
    if not solution_path.is_file():  # the homework, before it is generated
        return False
    return _get_stamp_path(solution_path, hash_dependencies(solution_path, config)).is_file()


def write_stamp(solution_path: Path, dependency_digest: str) -> None:
    """Replace the stamps of the assignment at `solution_path`.

    `dependency_digest` is the value of `hash_dependencies` from before the build, so that a file
    that was edited during the build does not count as built.
    """
    for stamp_path in solution_path.parent.glob(f"{STAMP_PREFIX}*"):
        stamp_path.unlink(missing_ok=True)
    write_atomically(_get_stamp_path(solution_path, dependency_digest), b"")


def hash_dependencies(solution_path: Path, config: Config) -> str:
    """Hash every input of the build of `solution_path`, except the text of that notebook."""
    skipped = load_settings_for(solution_path).get_skipped_exercises(solution_path.stem)
    digests: dict[str, object] = {
        f"Limits.{name}": value for name, value in get_lowered_limits(config).items()
    }
    if is_generated(solution_path):
        nb = generate_homework(solution_path)
        digests["sources"] = nb.metadata[GENERATED_DIGEST_KEY]
    else:
        nb = read_notebook(solution_path)
    if skipped:
        selected, complete = (
            _list_executed_cells(nb, solution_path.stem, s) for s in (skipped, ())
        )
        if selected != complete:
            digests["cells"] = selected
    contents = read_data_files(solution_path) | _read_check_modules(nb, solution_path.parents[1])
    return hash_json(digests | {name: hash_file_content(data) for name, data in contents.items()})


def _list_executed_cells(nb: NotebookNode, name: str, skipped: Collection[str]) -> list[object]:
    """Return the code and the questions that `skipped` leaves. Other text needs no execution."""
    return [
        (get_cell_id(cell), cell.source if cell.cell_type == "code" else "")
        for cell in trim_notebook(nb, name, skipped).cells
        if cell.cell_type == "code" or is_graded(cell)
    ]


def _read_check_modules(nb: NotebookNode, solutions_directory: Path) -> dict[str, bytes]:
    """Return the check modules in solutions/ that `nb` imports, directly or indirectly."""
    contents: dict[str, bytes] = {}
    pending_sources = [cell.source.encode() for cell in nb.cells]
    while pending_sources:
        for module_name in find_imported_checks(pending_sources.pop().decode("utf-8", "replace")):
            for path in solutions_directory.glob(f"*/{module_name}.py"):
                name = f"{path.parent.name}/{path.name}"
                if name not in contents:
                    contents[name] = path.read_bytes()
                    pending_sources.append(contents[name])
    return contents


def _get_stamp_path(solution_path: Path, dependency_digest: str) -> Path:
    notebook_digest = hash_file_content(solution_path.read_bytes())
    digest = hash_json(solution_path.name, notebook_digest, dependency_digest)
    return solution_path.with_name(STAMP_PREFIX + digest[:STAMP_DIGEST_LENGTH])
