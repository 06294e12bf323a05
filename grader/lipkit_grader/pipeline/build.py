"""`lipkit build`, and the gate that admits only a built assignment to release and grading."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.loader import load_submission
from lipkit.notebook.metadata import get_grade_id, get_max_points, is_test
from lipkit.notebook.outline import get_exercise_labels
from lipkit.notebook.results import PASSED, format_results

from ..authoring.assignment import Assignment, fill_model_answers
from ..authoring.build import (
    execute_and_save_solution,
    find_extra_files,
    find_solution_paths,
    write_course_files,
)
from ..authoring.build_stamp import hash_dependencies, is_built, write_stamp
from ..authoring.shared_state import find_shared_names
from ..autograder.batch import AutogradeResult, autograde_submissions
from ..autograder.rubric_tests import find_rubric_test_errors
from ..autograder.unsupported_tests import require_supported_tests
from ..config import load_config
from ..results import compute_earned_points, get_results
from ..sandbox.limits import Limits

CAN_AUTOGRADE = hasattr(os, "fork")
SHARED_STATE_HINT = (
    "Likely cause: an answer changes, or draws from, {}. A test has its own copy of what given "
    "cells make, which no answer has touched. Ask for the result under a new name, and give an "
    "answer a random generator of its own."
)
DEFAULT_HINT = (
    "Likely cause: it passes in a notebook, so it meets a limit or relies on sharing a process "
    'with the answer. See "For the author of a test" and "Limits" in docs/judging.md.'
)


def build_course(root: Path, names: list[str], log: Callable[[str], None]) -> None:
    """Build the assignments in `names`, or else every changed one, and update their copies.

    `log` receives progress messages.
    """
    config = load_config(root)
    for path in find_solution_paths(root, names):
        if names or not is_built(path, config):
            log(f"Running {path.stem}")
            _build_assignment(root, path, log)
        else:
            log(f"{path.stem} needs no run. To force one, use `lipkit build {path.stem}`.")
            write_course_files(root, path, config)
    if extra_paths := find_extra_files(root):
        raise UsageError(
            "These do not come from solutions/; move or delete them:\n" + "\n".join(extra_paths)
        )


def require_built(root: Path, assignment_name: str, log: Callable[[str], None]) -> None:
    """Build `assignment_name` unless it is built, and raise `UsageError` if the build refuses it.

    Call this before releasing, packaging or grading an assignment, and load the `Assignment`
    afterwards, because a build rewrites the solution notebook.
    """
    (solution_path,) = find_solution_paths(root, [assignment_name])
    require_solution_built(root, solution_path, log)


def require_solution_built(root: Path, solution_path: Path, log: Callable[[str], None]) -> None:
    """Do what `require_built` does, for a `solution_path` that may be outside solutions/."""
    if not is_built(solution_path, load_config(root)):
        log(f"Building {solution_path.stem}, which has not been built in its present form.")
        _build_assignment(root, solution_path, log)


def _build_assignment(root: Path, solution_path: Path, log: Callable[[str], None]) -> None:
    config = load_config(root)
    dependency_digest = hash_dependencies(solution_path, config)
    validate = partial(require_full_marks, limits=Limits(config=config), log=log)
    execute_and_save_solution(solution_path, validate, log)
    write_course_files(root, solution_path, config)
    if CAN_AUTOGRADE:  # otherwise the machine that grades must repeat the build
        write_stamp(solution_path, dependency_digest)


def require_full_marks(assignment: Assignment, limits: Limits, log: Callable[[str], None]) -> None:
    """Raise `UsageError` if the model answers lose points, as every correct answer then would."""
    require_supported_tests(assignment)
    if not assignment.test_sources:
        return
    if not CAN_AUTOGRADE:
        log("The model answers were not judged, which needs Linux, macOS or WSL 2.")
        return
    result = _autograde_model_answers(assignment, limits)
    if result.notebook is None:
        causes = "; ".join(result.notes)
        raise UsageError(f"{assignment.name}: the judge held the model answers: {causes}")
    tests = filter(is_test, result.notebook.cells)
    if failed_tests := [t for t in tests if compute_earned_points(t) < get_max_points(t)]:
        heading = f"{assignment.name}: the model answers lose points under the judge."
        diagnoses = [_diagnose_failed_test(assignment, test) for test in failed_tests]
        raise UsageError("\n\n".join([heading, *diagnoses, *result.notes]))
    if errors := find_rubric_test_errors(assignment.solution_notebook, result.notebook):
        raise UsageError("\n".join([f"{assignment.name}: a rubric test is wrong.", *errors]))


def _autograde_model_answers(assignment: Assignment, limits: Limits) -> AutogradeResult:
    """Autograde with confinement, as for students, or without it if it is unavailable.

    The fallback is safe because the code is the instructor's own.
    """
    files = {assignment.path.name: nbformat.writes(fill_model_answers(assignment)).encode()}
    loaders = {"model": lambda: (load_submission(files, assignment.student_notebook), files)}
    try:
        return dict(autograde_submissions(assignment, loaders, limits, []))["model"]
    except UsageError:
        unconfined_limits = Limits(config=limits.config, confined=False)
        return dict(autograde_submissions(assignment, loaders, unconfined_limits, []))["model"]


def _diagnose_failed_test(assignment: Assignment, test: NotebookNode) -> str:
    test_id = get_grade_id(test)
    label = get_exercise_labels(assignment.solution_notebook)[test_id]
    score = f"{compute_earned_points(test):g} of {get_max_points(test):g}"
    failures = format_results(result for result in get_results(test) if result.outcome != PASSED)
    shared_names = [
        f"`{name}`" for name in find_shared_names(assignment.solution_notebook, test_id)
    ]
    hint = SHARED_STATE_HINT.format(", ".join(shared_names)) if shared_names else DEFAULT_HINT
    return "\n".join(filter(None, [f"Test {test_id} ({label}) gives {score}.", failures, hint]))
