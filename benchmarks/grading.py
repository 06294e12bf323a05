"""Benchmarks of `lipkit grade`, against nbgrader's default `autograde` and `generate_feedback`."""

import contextlib
import csv
import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import nbformat
from nbgrader.api import Gradebook

from lipkit.notebook.filesystem import find_assignment, list_assignments, write_atomically
from lipkit_grader.authoring.assignment import Assignment
from lipkit_grader.config import find_course_root
from lipkit_grader.demo import ASSIGNMENT_NAME
from lipkit_grader.gradebook.database import add_alembic_to_path

from .measure import ProcessUsage, Row, format_duration, format_ratio, measure_process
from .synthetic_class import create_submission

TARGETS_BY_CLASS_SIZE = {1: 2, 16: 10, 40: 15}
# nbgrader runs one submission at a time, and would need two hours for every class. It grades at
# most this many, and its time for a larger class is extrapolated.
MAX_NBGRADER_CLASS_SIZE = int(os.environ.get("NBGRADER_CLASS_SIZE", "3"))


def compare_with_nbgrader() -> Iterator[Row]:
    yield ["Assignment", "Class", "lipkit", "nbgrader", "Ratio", "Target", "Difference"]
    add_alembic_to_path()
    for name in list_assignments(find_course_root() / "solutions"):
        for class_size, target in TARGETS_BY_CLASS_SIZE.items():
            with create_course(name, class_size) as root:
                seconds = run_lipkit_grade(name, root).seconds
                if class_size == 1:
                    first_seconds = nbgrader_seconds = _run_nbgrader(name, root, 1)
                    previous_size = 1
                graded_size = min(class_size, MAX_NBGRADER_CLASS_SIZE)
                if graded_size > previous_size:
                    nbgrader_seconds = _run_nbgrader(name, root, graded_size)
                    previous_size = graded_size
                was_compared = (root / "gradebook.db").exists()
                difference = _compute_max_score_difference(name, root) if was_compared else None
            each_seconds = (nbgrader_seconds - first_seconds) / max(graded_size - 1, 1)
            peer_seconds = nbgrader_seconds + (class_size - graded_size) * each_seconds
            yield [
                f"`{name}`",
                str(class_size),
                format_duration(seconds),
                ("about " if graded_size < class_size else "") + format_duration(peer_seconds),
                *format_ratio(peer_seconds / seconds, target),
                "" if difference is None else f"{difference:g} points",
            ]


def measure_class_sizes() -> Iterator[Row]:
    yield [f"Submissions of `{ASSIGNMENT_NAME}`", "Time", "Each", "Memory", "Again, unchanged"]
    for student_count in (40, 400):
        with create_course(ASSIGNMENT_NAME, student_count) as root:
            usage, repeat = (run_lipkit_grade(ASSIGNMENT_NAME, root, True) for _ in range(2))
        yield [
            str(student_count),
            format_duration(usage.seconds),
            format_duration(usage.seconds / student_count),
            f"{usage.peak_mb:.0f} MB",
            format_duration(repeat.seconds),
        ]


@contextlib.contextmanager
def create_course(name: str, student_count: int) -> Iterator[Path]:
    """Yield the root of a default nbgrader course with different submissions of `name`."""
    assignment = Assignment(find_assignment(find_course_root() / "solutions", name))
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        # nbgrader would copy the check module and sample answers into every submission.
        ignore = shutil.ignore_patterns("*.py", "*.md", "__pycache__")
        shutil.copytree(assignment.path.parent, root / "source" / name, ignore=ignore)
        for index in range(student_count):
            student_id = f"s{index:03}"
            path = root / "submitted" / student_id / name / f"{name}.ipynb"
            write_atomically(path, nbformat.writes(create_submission(assignment, student_id)))
        yield root


def _run_nbgrader(name: str, root: Path, student_count: int) -> float:
    """Return the seconds to autograde the first `student_count` submissions, with feedback."""
    for directory in sorted((root / "submitted").iterdir())[student_count:]:
        shutil.rmtree(directory)
    run_command = partial(measure_process, "-m", "nbgrader", cwd=root)
    # This option affects only the release, which is not part of the comparison.
    run_command("generate_assignment", name, "--ClearMarkScheme.enforce_metadata=False")
    return sum(run_command(command, name).seconds for command in ("autograde", "generate_feedback"))


def run_lipkit_grade(name: str, root: Path, track_memory: bool = False) -> ProcessUsage:
    args = (name, root / "submitted", "--out", root / "out")
    return measure_process("-m", "lipkit", "grade", *args, track_memory=track_memory)


def _compute_max_score_difference(name: str, root: Path) -> float:
    """Return the largest difference between a student's scores from lipkit and from nbgrader."""
    table_text = (root / "out" / "grades" / f"{name}.csv").read_text()
    scores = {row["student"]: row["auto_score"] for row in csv.DictReader(table_text.splitlines())}
    with Gradebook(f"sqlite:///{root}/gradebook.db") as gradebook:
        # Both scores omit the questions that a rubric test decides, which are manually graded.
        return max(
            abs(float(scores[submission.student.id]) - submission.score)
            for submission in gradebook.assignment_submissions(name)
        )
