"""The times of the commands that build, check, publish and export, each in a new process."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import nbformat

from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.authoring.assignment import Assignment, fill_model_answers
from lipkit_grader.config import find_course_root

from .grading import create_course, run_lipkit_grade
from .measure import Row, format_duration, measure_process

ASSIGNMENT_NAMES = ("01_seminorms", "09_consistency")  # the quickest, and one of the slowest
CLASS_SIZE = 16


def measure_commands() -> Iterator[Row]:
    yield ["Command", "Time"]
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        for directory_name in ("solutions", "course"):  # a build rewrites both
            shutil.copytree(find_course_root() / directory_name, root / directory_name)
        shutil.copy(find_course_root() / "nbgrader_config.py", root)
        measure_command = partial(_measure_command, root)
        yield measure_command("build", note="with nothing changed")
        for name in ASSIGNMENT_NAMES:
            yield measure_command("build", name)
            notebook = fill_model_answers(Assignment(root / "solutions" / name / f"{name}.ipynb"))
            write_atomically(root / "work" / f"{name}.ipynb", nbformat.writes(notebook))
            yield measure_command("check", f"work/{name}.ipynb")
        site_usage = measure_process("-m", "lipkit", "site", "--out", root / "site")
        yield ["`lipkit site`, with every assignment", format_duration(site_usage.seconds)]
    name = ASSIGNMENT_NAMES[0]
    with create_course(name, CLASS_SIZE) as root:
        run_lipkit_grade(name, root)
        options = "--out", "out", "--feedback", "feedback.zip", "--allow-unmarked"
        yield _measure_command(root, "export", name, *options, note=f"for {CLASS_SIZE} students")


def _measure_command(directory: Path, *args: str, note: str = "") -> Row:
    seconds = measure_process("-m", "lipkit", *args, cwd=directory).seconds
    label = f"`lipkit {' '.join(args[:2])}`"
    return [f"{label}, {note}" if note else label, format_duration(seconds)]
