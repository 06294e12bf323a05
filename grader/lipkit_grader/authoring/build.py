"""The build of a solution notebook, and generation of course/ from the built notebooks."""

import copy
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from traitlets.config import Config

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import (
    is_ignored_path,
    list_assignments,
    read_data_files,
    resolve_assignment_name,
    write_atomically,
)
from lipkit.notebook.index_page import INDEX_FILENAME, render_index_page
from lipkit.notebook.metadata import get_grade_id

from ..config import load_config
from .assignment import Assignment
from .build_stamp import is_built
from .course_settings import (
    CourseSettings,
    is_generated,
    list_solution_paths,
    load_settings_for,
    read_notebook,
)
from .execution import clear_outputs, execute_solution, verify_illustrations
from .homework import regenerate_homework
from .limit_settings import record_limits
from .markers import MARKER_PATTERN
from .points import find_point_mismatches
from .preprocessors import GENERATED_DIGEST_KEY, AssignGradeIds, CheckMarkers, apply_preprocessors
from .references import require_valid_references
from .stored_outputs import record_run_digests, retain_stored_outputs, set_execution_count
from .trimming import trim_notebook

KERNELSPEC = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def execute_and_save_solution(
    path: Path, validate: Callable[[Assignment], None], log: Callable[[str], None]
) -> None:
    """Execute the solution notebook at `path` without its skipped exercises, and save the outputs.

    `validate` is called on the executed assignment, and may raise to prevent it from being saved.
    """
    source = regenerate_homework(path) if is_generated(path) else nbformat.read(path, 4)
    source = apply_preprocessors([CheckMarkers, AssignGradeIds], source, path.stem)
    skipped = load_settings_for(path).get_skipped_exercises(path.stem)
    stored = trim_notebook(source, path.stem, skipped)
    # These errors are reported before the slow execution.
    unexecuted = copy.deepcopy(source)
    clear_outputs(unexecuted)
    nb = load_valid_assignments({path: unexecuted})[0].solution_notebook
    data_files = _read_valid_data_files(path)

    def execute_first_cells(cell_count: int) -> NotebookNode:
        second_run = copy.deepcopy(nb)
        del second_run.cells[cell_count:]
        execute_solution(second_run, path)
        return second_run

    execute_solution(nb, path)
    validate(Assignment(path, nb))
    retain_stored_outputs(nb, stored, data_files, execute_first_cells)
    for grade_id in verify_illustrations(nb, path):
        log(f"The students' copy omits the output of {grade_id}, which it does not reproduce.")
    record_run_digests(nb, data_files)
    _copy_build_results(nb, source)
    write_atomically(path, _serialize_notebook(source))


def _copy_build_results(executed: NotebookNode, source: NotebookNode) -> None:
    """Copy outputs and digests to the author's notebook, whose skipped cells remain as they are."""
    source_cells = {get_grade_id(cell): cell for cell in source.cells}
    for cell in executed.cells:
        if cell.cell_type == "code":
            source_cell = source_cells[get_grade_id(cell)]
            source_cell.outputs = cell.outputs
            source_cell.metadata.pop("lipkit", None)
            if "lipkit" in cell.metadata:
                source_cell.metadata["lipkit"] = cell.metadata["lipkit"]
            set_execution_count(source_cell, 1)  # a new cell must not renumber those below it
    for key in source.metadata.keys() - {GENERATED_DIGEST_KEY}:
        del source.metadata[key]
    source.metadata.update(kernelspec=KERNELSPEC, language_info={"name": "python"})


def load_valid_assignments(notebooks: Mapping[Path, NotebookNode]) -> list[Assignment]:
    """Load the solution `notebooks`. Raise `UsageError` if a reference or typed figure is wrong."""
    require_valid_references(notebooks)
    assignments = [Assignment(path, nb) for path, nb in notebooks.items()]
    for path, nb in notebooks.items():
        if mismatches := find_point_mismatches(trim_notebook(nb, path.stem, ())):
            heading = f"{path.stem}: the text and the cells disagree on points."
            raise UsageError("\n".join([heading, *mismatches]))
    return assignments


def write_course_files(root: Path, solution_path: Path, config: Config) -> None:
    """Write the students' copy of `solution_path` to course/, and update the index page.

    The index lists the copies that are in course/, so no unbuilt assignment enters it.
    """
    course_directory = root / "course"
    course_files = generate_course_files([solution_path], config)
    del course_files[INDEX_FILENAME]
    for relative_path, content in course_files.items():
        write_atomically(course_directory / relative_path, content)
    solution_names = list_assignments(root / "solutions")
    student_notebooks = [
        read_notebook(path)
        for name, path in list_assignments(course_directory).items()
        if name in solution_names
    ]
    settings = load_settings_for(solution_path)
    page = render_index_page(student_notebooks, settings.title, settings.instructor)
    write_atomically(course_directory / INDEX_FILENAME, page)


def find_solution_paths(root: Path, names: Iterable[str] = ()) -> list[Path]:
    """Return the sorted paths of the solution notebooks in `names`, or of all if it is empty."""
    paths = list_solution_paths(root / "solutions")
    selected_paths = {paths[resolve_assignment_name(paths, name)] for name in names}
    return sorted(selected_paths or paths.values())


def generate_course_files(
    solution_paths: list[Path], config: Config | None = None
) -> dict[str, bytes]:
    """Return the files that students get for `solution_paths`, keyed by path within course/.

    Each notebook records the limits that `config` sets.
    """
    contents = {}
    student_notebooks = []
    notebooks = {path: nbformat.read(path, 4) for path in solution_paths}
    for assignment in load_valid_assignments(notebooks):
        path, nb = assignment.path, assignment.student_notebook
        record_limits(nb, config or Config())
        student_notebooks.append(nb)
        contents[f"{path.stem}/{path.name}"] = _serialize_notebook(nb).encode()
        for relative_path, content in _read_valid_data_files(path).items():
            contents[f"{path.stem}/{relative_path}"] = content
    settings = load_settings_for(solution_paths[0]) if solution_paths else CourseSettings()
    page = render_index_page(student_notebooks, settings.title, settings.instructor)
    contents[INDEX_FILENAME] = page.encode()
    return contents


def find_course_differences(root: Path) -> list[str]:
    """Return a message for each unbuilt assignment, and each outdated file in course/."""
    solution_paths, config = find_solution_paths(root), load_config(root)
    course_files = generate_course_files([p for p in solution_paths if p.is_file()], config)
    messages = [
        f"course/{relative_path} is out of date"
        for relative_path, content in course_files.items()
        if not _has_content(root / "course" / relative_path, content)
    ]
    messages += [f"{path} does not come from solutions/" for path in find_extra_files(root)]
    return messages + [
        f"solutions/{path.stem} has changed since it was built"
        for path in solution_paths
        if not is_built(path, config)
    ]


def find_extra_files(root: Path) -> list[str]:
    """Return the paths, relative to `root`, of the files in course/ that no assignment has."""
    expected_paths = {INDEX_FILENAME} | {
        f"{path.stem}/{name}"
        for path in find_solution_paths(root)
        for name in (path.name, *read_data_files(path))
    }
    directory = root / "course"
    paths = [path.relative_to(directory) for path in sorted(directory.rglob("*")) if path.is_file()]
    return [
        f"course/{path.as_posix()}"
        for path in paths
        if path.as_posix() not in expected_paths and not is_ignored_path(path)
    ]


def _read_valid_data_files(solution_path: Path) -> dict[str, bytes]:
    data_files = read_data_files(solution_path)
    for relative_path, content in data_files.items():
        _validate_data_file(solution_path.parent, relative_path, content)
    return data_files


def _validate_data_file(directory: Path, relative_path: str, content: bytes) -> None:
    """Raise `UsageError` if releasing this file of `directory` could release an answer."""
    path = directory / relative_path
    if path.resolve() != directory.resolve() / relative_path:
        problem = "is reached through a link"
    elif path.suffix.lower() == ".ipynb":
        problem = "is a notebook"
    elif MARKER_PATTERN.search(content.decode("latin-1").replace("\r", "")):
        problem = "holds a solution, hidden test or mark scheme"
    else:
        return
    raise UsageError(f"{path} {problem}, and all of data/ goes to students. Move it elsewhere.")


def _has_content(path: Path, content: bytes) -> bool:
    """Compare the file at `path` with `content`, ignoring line endings, which Git may convert."""
    return path.is_file() and path.read_bytes().splitlines() == content.splitlines()


def _serialize_notebook(nb: NotebookNode) -> str:
    return nbformat.writes(nb) + "\n"
