"""Fixtures that provide a course with the tiny assignment, and an `Instructor` for it."""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from lipkit_grader.gradebook.database import create_database
from lipkit_grader.pipeline import build, grade
from tests.support.instructor import Instructor
from tests.support.tiny_assignment import fake_autograde

LEGACY_RECORDS_PATH = Path(__file__).parents[1] / "gradebook" / "records-0.1.zip"


@pytest.fixture(scope="session")
def empty_gradebook(tmp_path_factory):
    """The path of an empty gradebook to copy, which is faster than creating one."""
    path = tmp_path_factory.mktemp("empty") / "gradebook.db"
    create_database(f"sqlite:///{path}")
    return path


@pytest.fixture
def instructor(tmp_path, monkeypatch, capsysbinary, empty_gradebook):
    """An `Instructor` whose course is the working directory, and who uses the fake autograder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(build, "require_solution_built", lambda *_: None)
    monkeypatch.setattr(grade, "autograde_submissions", fake_autograde)
    monkeypatch.setattr(
        grade, "compute_fingerprint", lambda assignment, limits: assignment.notebook_digest
    )
    (tmp_path / "grading").mkdir()
    shutil.copy(empty_gradebook, tmp_path / "grading")
    return Instructor(tmp_path, capsysbinary)


@pytest.fixture
def legacy_instructor(instructor):
    """An `Instructor` whose output directory was written by lipkit 0.1.

    The class in first.zip was graded and marked. Then an exercise called `bonus` was removed,
    student 13 submitted a different proof, and student 15 submitted a damaged file.
    """
    with zipfile.ZipFile(LEGACY_RECORDS_PATH) as archive:
        archive.extractall(instructor.course_root)
    return instructor
