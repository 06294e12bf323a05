"""The fingerprint changes with whatever can change a score, so that submissions are regraded."""

import shutil
from functools import partial

import pytest

from lipkit.notebook.check_modules import find_check_modules
from lipkit.notebook.filesystem import PACKAGE_DIRECTORY
from lipkit_grader.authoring import assignment
from lipkit_grader.autograder import fingerprint
from lipkit_grader.sandbox.limits import Limits
from tests.support.course import EXTENSION_NAME, create_course, load_assignment

FRAMEWORK_MODULE = "framework/runner.py"
CHECK_MODULE = f"solutions/{EXTENSION_NAME}/extension.py"


@pytest.fixture
def source_root(tmp_path, monkeypatch):
    """A directory with copies of the framework and one assignment, which the fingerprint reads."""
    create_course(tmp_path)
    framework_directory = shutil.copytree(PACKAGE_DIRECTORY / "checks", tmp_path / "framework")
    monkeypatch.setattr(fingerprint, "SOURCE_DIRECTORIES", [framework_directory])
    monkeypatch.setattr(assignment, "find_check_modules", partial(find_check_modules, tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def compute_fingerprint():
    return fingerprint.compute_fingerprint(assignment.Assignment(load_assignment().path), Limits())


def append_statement(path):
    path.write_text(path.read_text("utf-8") + "\nLIMIT = 2\n", "utf-8")


def test_fingerprint_changes_with_the_framework(source_root):
    original = compute_fingerprint()
    append_statement(source_root / FRAMEWORK_MODULE)
    assert compute_fingerprint() != original


def test_fingerprint_changes_with_a_check_but_not_with_its_comments(source_root):
    path = source_root / CHECK_MODULE
    original = compute_fingerprint()
    reworded_source = path.read_text("utf-8").replace('"""', '"""Reworded. ', 1)
    path.write_text("# A comment.\n" + reworded_source, "utf-8")
    assert compute_fingerprint() == original
    append_statement(path)
    assert compute_fingerprint() != original


def test_fingerprint_changes_with_installed_packages(source_root):
    original = compute_fingerprint()
    (source_root / "cvxpy-99.dist-info").mkdir()
    assert compute_fingerprint() != original


def test_fingerprint_ignores_sample_answers(source_root):
    original = compute_fingerprint()
    append_statement((source_root / CHECK_MODULE).with_name("sample_answers.py"))
    assert compute_fingerprint() == original
