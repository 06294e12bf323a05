"""The Gradescope autograder: the archive to upload, and the entry point that runs inside it.

The archive's `run_autograder` script runs this module with one argument, Gradescope's autograder
directory. That directory has `source/` (the extracted archive), `submission/` and `results/`.
"""

import contextlib
import io
import json
import sys
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from lipkit.notebook import filesystem
from lipkit.notebook.limits import MEGABYTE
from lipkit.notebook.metadata import (
    get_decided_question_id,
    get_grade_id,
    get_max_points,
    is_rubric_test,
    is_test,
)
from lipkit.notebook.outline import get_exercise_headings
from lipkit.notebook.results import PASSED, PENDING, Result, format_results

from ..authoring.assignment import Assignment
from ..authoring.rubric import parse_mark_scheme
from ..authoring.wheel import BUILD_HOOK, read_package_files
from ..autograder.batch import AutogradeResult, autograde_submissions
from ..config import CONFIG_FILENAME, find_course_root, load_config
from ..gradebook.decisions import Decisions, decide_items, is_plainly_empty
from ..gradebook.scheme_merge import merge_scheme
from ..pipeline.grade import load_submission_directory
from ..results import compute_earned_points, format_score, get_results, needs_manual_grading
from ..sandbox.limits import Limits

SCRIPTS_DIRECTORY = Path(__file__).with_name("gradescope_scripts")
# What `setup.sh` needs, besides the two packages, to install and configure them.
PROJECT_FILES = (
    "pyproject.toml",
    "grader/pyproject.toml",
    "constraints.txt",
    "README.md",
    "course/README.md",
    BUILD_HOOK,
    CONFIG_FILENAME,
)
GRADER_PACKAGE = "grader/lipkit_grader"

OPEN_ITEMS_TEXT = "These items are not in the automatic score. A person will mark them:"

MAX_TOTAL_SECONDS = 480  # Gradescope's own timeout is 600 seconds
RESERVED_MEMORY_MB = 800  # for the grader, the fork server and the test worker
MIN_STUDENT_MEMORY_MB = 256
CGROUP_MEMORY_LIMIT_PATHS = (
    Path("/sys/fs/cgroup/memory.max"),  # cgroup v2
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),  # cgroup v1
)


def write_autograder_archive(
    assignment_name: str, output_path: Path | None, unconfined: bool
) -> Path:
    """Write the autograder zip for `assignment_name`, which holds its solutions; return its path.

    `output_path` is a .zip file or a directory, by default the current one. If `unconfined` is
    true, the autograder runs students' code without isolation.
    """
    root = find_course_root()
    assignment = Assignment(filesystem.find_assignment(root / "solutions", assignment_name))
    files = _read_archive_files(root, assignment)
    if unconfined:
        files[CONFIG_FILENAME] += b"\nc.Limits.confined = False\n"

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            info = zipfile.ZipInfo(name)
            file_mode = 0o100755 if content.startswith(b"#!") else 0o100644
            info.external_attr = file_mode << 16
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    archive_path = output_path or Path()
    if archive_path.suffix != ".zip":
        archive_path /= f"{assignment.name}-autograder.zip"
    filesystem.write_atomically(archive_path, buffer.getvalue())
    return archive_path


def _read_archive_files(root: Path, assignment: Assignment) -> dict[str, bytes]:
    """Return the content of the autograder zip for `assignment`, by member name.

    Only the trimmed notebook and the data files are taken from its directory. Its check module is
    among the package files, in `lipkit/checks/`, and its sample answers are omitted.
    """
    paths = [root / name for name in PROJECT_FILES]
    paths += [assignment.path.parent / name for name in assignment.data_files]
    paths += [
        path
        for path in sorted((root / GRADER_PACKAGE).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    ]
    notebook_name = assignment.path.relative_to(root).as_posix()
    return {
        notebook_name: nbformat.writes(assignment.solution_notebook).encode(),
        **{path.relative_to(root).as_posix(): path.read_bytes() for path in paths},
        **read_package_files(root),
        **{path.name: path.read_bytes() for path in SCRIPTS_DIRECTORY.iterdir()},
    }


def grade_submission(autograder_directory: Path) -> dict[str, Any]:
    """Grade the submission in `autograder_directory`, and return the content of `results.json`."""
    source_directory = autograder_directory / "source"
    (solution_path,) = filesystem.list_assignments(source_directory / "solutions").values()
    assignment = Assignment(solution_path)
    limits = _load_limits(source_directory)
    loader = partial(load_submission_directory, autograder_directory / "submission", assignment)
    ((_, result),) = autograde_submissions(assignment, {"": loader}, limits, [autograder_directory])
    return _build_report(result, assignment)


def _load_limits(source_directory: Path) -> Limits:
    """Return the limits configured in `source_directory`, reduced to fit the container's own."""
    limits = Limits(config=load_config(source_directory))
    limits.total_seconds = min(limits.total_seconds, MAX_TOTAL_SECONDS)
    # A `MemoryError` fails one exercise, whereas the container's limit kills the whole grader.
    for path in CGROUP_MEMORY_LIMIT_PATHS:
        with contextlib.suppress(OSError, ValueError):  # the file is absent, or it says "max"
            available_mb = int(path.read_text()) // MEGABYTE - RESERVED_MEMORY_MB
            limits.memory_mb = min(limits.memory_mb, max(available_mb, MIN_STUDENT_MEMORY_MB))
    return limits


def _build_report(result: AutogradeResult, assignment: Assignment) -> dict[str, Any]:
    """Convert `result` to the format of Gradescope's `results.json`."""
    if result.notebook is None:
        return _build_ungraded_report("; ".join(result.notes))
    headings = get_exercise_headings(result.notebook)
    entries = []
    for cell in filter(is_test, result.notebook.cells):
        grade_id = get_grade_id(cell)
        has_hidden_tests = assignment.test_sources[grade_id] != cell.source
        # Students see a visible check at once, but a score from hidden tests only on publication.
        visibility = "after_published" if has_hidden_tests else "visible"
        if has_hidden_tests and (visible_results := get_results(cell, include_hidden=False)):
            entries.append(_build_visible_entry(visible_results, headings[grade_id]))
        if is_rubric_test(cell):
            scored = _build_rubric_entries(cell, headings[grade_id], result.notebook, assignment)
        else:
            scored = [_build_score_entry(cell, headings[grade_id])]
        entries += [entry | {"visibility": visibility} for entry in scored]
    return {
        "score": sum(entry.get("score", 0) for entry in entries),
        "output": "\n".join(result.notes),
        "output_format": "text",
        "test_output_format": "text",
        "stdout_visibility": "hidden",
        "tests": entries,
    }


def _build_visible_entry(results: list[Result], heading: str) -> dict[str, Any]:
    """Return an unscored entry for the `results` of a cell's visible check."""
    entry = {"name": f"{heading}: visible check", "output": format_results(results)}
    outcomes = {result.outcome for result in results}
    if outcomes - {PASSED, PENDING}:
        entry["status"] = "failed"
    elif PENDING not in outcomes:
        entry["status"] = "passed"
    return {**entry, "visibility": "visible"}


def _build_score_entry(cell: NotebookNode, heading: str) -> dict[str, Any]:
    return {
        "name": f"NEEDS A MARKER: {heading}" if needs_manual_grading(cell) else heading,
        "score": compute_earned_points(cell),
        "max_score": cell.metadata.nbgrader.points,
        "output": format_results(get_results(cell)),
    }


def _build_rubric_entries(
    test: NotebookNode, heading: str, nb: NotebookNode, assignment: Assignment
) -> list[dict[str, Any]]:
    """Return a scored entry for the items that `test` decides, and an unscored one for the rest."""
    question, model_cell = (
        next(cell for cell in cells if get_grade_id(cell) == get_decided_question_id(test))
        for cells in (nb.cells, assignment.solution_notebook.cells)
    )
    rubric = merge_scheme(None, parse_mark_scheme(model_cell), get_max_points(question), ()).rubric
    if is_plainly_empty(question):
        return [
            {"name": heading, "score": 0, "max_score": rubric.max_points, "output": "No answer."}
        ]
    decisions = decide_items(question, test, rubric)
    output = format_results(get_results(test)) if decisions else ""
    decisions = decisions or Decisions()
    entries: list[dict[str, Any]] = []
    if decided_ids := decisions.earned_ids + decisions.lost_ids:
        score, max_score = map(rubric.compute_score, (decisions.earned_ids, decided_ids))
        entries.append({"name": heading, "score": score, "max_score": max_score, "output": output})
    if open_items := decisions.list_open_items(rubric):
        lines = [f"{item.label} (out of {format_score(item.points)})" for item in open_items]
        text = "\n".join([OPEN_ITEMS_TEXT, *lines, "" if entries else output]).strip()
        entries.append({"name": f"NEEDS A MARKER: {heading}", "output": text})
    return entries


def _build_ungraded_report(reason: str) -> dict[str, Any]:
    """Return a report with the score that Gradescope requires, 0, labelled as not being a grade."""
    message = f"NOT GRADED: {reason}\nPut that right and submit again, or tell your instructor."
    entry = {"name": "Not graded", "status": "failed", "output": message}
    return {"score": 0, "output": message, "output_format": "text", "tests": [entry]}


def main() -> None:
    autograder_directory = Path(sys.argv[1])
    try:
        report = grade_submission(autograder_directory)
    except Exception as error:
        report = _build_ungraded_report(f"The autograder failed: {error}")
    results_path = autograder_directory / "results" / "results.json"
    filesystem.write_atomically(results_path, json.dumps(report))


if __name__ == "__main__":
    main()
