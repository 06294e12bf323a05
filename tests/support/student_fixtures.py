"""Fixtures for running the `lipkit` command on the assignment in `small_course`."""

import pytest

from lipkit.cli.main import main
from lipkit.notebook import filesystem
from lipkit_grader.authoring.build import generate_course_files
from tests.support.small_course import ASSIGNMENT_NAME, write_solution


@pytest.fixture
def run_lipkit(capsys):
    """Return a function that runs `lipkit`, asserts its exit status and returns its output."""

    def run_command(*args, expected_status=0):
        status = main(list(map(str, args)))
        output = "".join(capsys.readouterr())
        assert status == expected_status, output
        return output

    return run_command


@pytest.fixture
def install_course(tmp_path, monkeypatch):
    """Return a function that simulates installing a wheel with the assignment, after `edits`."""
    monkeypatch.chdir(tmp_path)

    def install_assignment(*edits, name=ASSIGNMENT_NAME):
        solution_path = write_solution(tmp_path / "instructor", *edits, name=name)
        course_directory = tmp_path / "wheels" / name
        for relative_path, content in generate_course_files([solution_path]).items():
            filesystem.write_atomically(course_directory / relative_path, content)
        monkeypatch.setattr(filesystem, "get_course_directory", lambda: course_directory)
        return course_directory

    return install_assignment
