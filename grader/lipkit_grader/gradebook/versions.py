"""The stored copies of an assignment, which make the records independent of solutions/.

versions/NAME/KEY/ holds the solution notebook, the data files and, in checks/, the check modules.
"""

import contextlib
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from lipkit.notebook import filesystem
from lipkit.notebook.check_modules import find_check_modules, find_imported_checks
from lipkit.notebook.metadata import get_grade_id, is_solution
from lipkit.notebook.outline import find_headings

from ..authoring.assignment import Assignment
from ..hashing import hash_json
from .store import GradebookStore

VERSIONS_DIRECTORY = "versions"
VERSION_KEY_LENGTH = 16


def compute_assignment_digest(assignment: Assignment) -> str:
    """Hash the assignment's data files, check modules and notebook, apart from model answers."""
    data_files = assignment.data_files
    data_digests = {name: filesystem.compute_sha256(data) for name, data in data_files.items()}
    if not data_digests and not assignment.check_digests:
        return assignment.notebook_digest
    return hash_json(assignment.notebook_digest, data_digests, assignment.check_digests)


def compute_version_key(assignment: Assignment) -> str:
    """Hash what `compute_assignment_digest` does, and also the model answers and mark schemes."""
    sources = [cell.source for cell in assignment.solution_notebook.cells]
    return hash_json(compute_assignment_digest(assignment), sources)[:VERSION_KEY_LENGTH]


def get_title(nb: NotebookNode) -> str:
    """Return the first heading of `nb`, or "" if it has none."""
    return next((heading for cell in nb.cells for heading in find_headings(cell)), "")


def write_version(store: GradebookStore, assignment: Assignment, version_key: str) -> None:
    """Copy the files of `assignment` to the records, unless `version_key` is already stored."""
    directory = _get_version_directory(store, version_key)
    if directory.is_dir():
        return
    nb = assignment.solution_notebook
    files = assignment.data_files | {assignment.path.name: nbformat.v4.writes(nb).encode()}
    code = "\n".join(cell.source for cell in nb.cells if cell.cell_type == "code")
    module_paths = find_check_modules()
    for name in find_imported_checks(code) & module_paths.keys():
        files[f"checks/{name}.py"] = module_paths[name].read_bytes()
    with filesystem.replace_atomically(directory) as staging_directory:
        for name, content in files.items():
            (staging_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (staging_directory / name).write_bytes(content)


def read_solution_notebook(store: GradebookStore) -> NotebookNode:
    """Return the latest stored solution notebook, with its markers and mark schemes.

    Records that were migrated without solutions/ have none. For them, return the assignment's cells
    from a graded notebook, with empty model answers.
    """
    directory = _get_version_directory(store, store.get_assignment_record().version_key)
    with contextlib.suppress(FileNotFoundError):
        return nbformat.v4.reads((directory / f"{store.assignment_name}.ipynb").read_text("utf-8"))
    for student_id, record in store.get_all_records().items():
        if record.notebook_key and (nb := store.read_notebook(student_id, record.notebook_key)):
            return nbformat.v4.new_notebook(
                cells=[_clear_student_content(cell) for cell in nb.cells if get_grade_id(cell)]
            )
    return nbformat.v4.new_notebook()


def load_assignment(store: GradebookStore) -> Assignment:
    """Load the store's assignment as it now is in the course's source directory."""
    source_directory = Path(store.course.root, store.course.source_directory)
    return Assignment(filesystem.find_assignment(source_directory, store.assignment_name))


def try_load_assignment(store: GradebookStore) -> Assignment | None:
    """Return `load_assignment(store)`, or None if any of its files is missing or invalid."""
    try:
        assignment = load_assignment(store)
        compute_assignment_digest(assignment)  # reads the data files and parses the check modules
    except Exception:  # a damaged notebook can make nbformat or nbgrader raise anything
        return None
    return assignment


def _get_version_directory(store: GradebookStore, version_key: str) -> Path:
    return store.output_directory / VERSIONS_DIRECTORY / store.assignment_name / version_key


def _clear_student_content(cell: NotebookNode) -> NotebookNode:
    cell.metadata.pop("lipkit", None)
    if is_solution(cell):
        cell.source = ""
        cell.pop("attachments", None)
    if cell.cell_type == "code":
        cell.outputs = []
    return cell
