"""Fixtures for the tests of the feedback pages, the class report and the marking server."""

import itertools
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.browser import run_jupyter_server
from tests.support.classroom import Classroom
from tests.support.course import create_course
from tests.support.marking_page import MarkingPage

_assignment_numbers = itertools.count(1)


class MarkingServer(NamedTuple):
    course_root: Path
    login_url: str


def create_empty_course(directory, gradebook_path):
    """Create a course with no assignments in `directory`, and a copy of `gradebook_path`."""
    (directory / "grading").mkdir()
    shutil.copy(gradebook_path, directory / "grading")
    return create_course(directory, names=(), settings="")


@pytest.fixture
def classroom(tmp_path, empty_gradebook):
    """An assignment in a new course, with no server."""
    return Classroom(create_empty_course(tmp_path, empty_gradebook), "01_tiny")


@pytest.fixture(scope="session")
def marking_server(tmp_path_factory, empty_gradebook):
    """A running `lipkit mark`. All tests share it, because it takes seconds to start."""
    course_root = create_empty_course(tmp_path_factory.mktemp("course"), empty_gradebook)
    classroom = Classroom(course_root, "00_first")  # the server requires a graded assignment
    classroom.grade_submissions({"ada": classroom.make_notebook()})
    with run_jupyter_server(course_root, "mark") as login_url:
        yield MarkingServer(course_root, login_url)


@pytest.fixture
def server_classroom(marking_server):
    """A new assignment in the course of `marking_server`."""
    return Classroom(marking_server.course_root, f"{next(_assignment_numbers):02}_tiny")


@pytest.fixture
def marking_page(page, marking_server):
    return MarkingPage(page, marking_server.login_url)
