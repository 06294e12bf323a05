"""Tests that install lipkit in new virtual environments, as users do. They download packages."""

import re
import sys
from pathlib import Path

import nbformat
import pytest

from lipkit.cli.main import main
from lipkit.notebook.filesystem import list_assignments, write_atomically
from lipkit.notebook.metadata import get_max_points
from lipkit_grader.authoring.assignment import fill_model_answers
from lipkit_grader.authoring.course_settings import HOMEWORK_NAME
from lipkit_grader.authoring.marking_load import count_marking_load
from lipkit_grader.gradebook.directory import open_store
from lipkit_grader.gradebook.grades import compute_grades
from tests.support.course import (
    ASSIGNMENT_NAMES,
    REPOSITORY_ROOT,
    create_course,
    load_assignment,
    read_feedback_page,
    read_grade_table,
)
from tests.support.distributions import (
    ASSIGNMENT_CHECK_PATHS,
    COLAB_VERSIONS_PATH,
    VirtualEnvironment,
    build_release_wheel,
    clone_repository,
    link_compiled_code,
    run_uv,
)
from tests.support.marks import save_mark

pytestmark = pytest.mark.slow

RUN_SOLUTIONS_SCRIPT = Path(__file__).with_name("run_solutions.py")
CONSTRAINTS_PATH = REPOSITORY_ROOT / "constraints.txt"
SOLUTION_PATHS = list_assignments(REPOSITORY_ROOT / "solutions")
# The oldest and newest supported Python on each platform.
PYTHON_VERSIONS = {
    "x86_64-manylinux_2_28": ("3.11.0", "3.14"),
    "x86_64-pc-windows-msvc": ("3.11.0", "3.14"),
    "aarch64-apple-darwin": ("3.11.0", "3.14"),
    "x86_64-apple-darwin": ("3.11.0", "3.13"),
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return clone_repository(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="module")
def wheel_path(repository, tmp_path_factory):
    return build_release_wheel(repository, tmp_path_factory.mktemp("dist"))


def assert_model_answers_pass(environment):
    notebook_path = environment.working_directory / "mine.ipynb"
    nbformat.write(fill_model_answers(load_assignment()), notebook_path)
    assert "All visible checks pass" in environment.run_program("lipkit", "check", "mine.ipynb")


@pytest.mark.parametrize(
    ("platform", "python_version"),
    [(platform, version) for platform, versions in PYTHON_VERSIONS.items() for version in versions],
)
def test_every_dependency_has_binary_wheel(wheel_path, tmp_path, platform, python_version):
    """pip selects the newest version even if it has no wheel, so resolve before requiring one."""
    compile_command = ["pip", "compile", "--python", sys.executable]
    compile_command += ["--python-version", python_version, "--python-platform", platform]
    requirements_path, resolved_path = tmp_path / "requirements.txt", tmp_path / "resolved.txt"
    write_atomically(requirements_path, f"lipkit @ {wheel_path.as_uri()}")
    for constraint_options in ((), ("--constraint", CONSTRAINTS_PATH)):
        resolved = run_uv(*compile_command, *constraint_options, requirements_path)
        assert re.search("^numba==", resolved, re.M)
        write_atomically(resolved_path, resolved)
        run_uv(*compile_command, "--only-binary", ":all:", resolved_path)


def test_solutions_run_on_colab_versions_without_upgrades(wheel_path, tmp_path):
    environment = VirtualEnvironment(tmp_path)
    environment.install_packages("--requirements", COLAB_VERSIONS_PATH)
    colab_packages = environment.list_installed_packages()
    environment.install_packages(wheel_path)
    assert colab_packages <= environment.list_installed_packages()
    # The homework's cells are those of the assignments that it is generated from.
    paths = [path for name, path in SOLUTION_PATHS.items() if name != HOMEWORK_NAME]
    environment.run_program("python", RUN_SOLUTIONS_SCRIPT, *paths)
    assert_model_answers_pass(environment)


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest versions have no wheels for it")
def test_solutions_run_on_minimum_versions(wheel_path, tmp_path):
    environment = VirtualEnvironment(tmp_path)
    pyproject_path = REPOSITORY_ROOT / "pyproject.toml"
    environment.install_packages("--resolution", "lowest-direct", "--requirements", pyproject_path)
    environment.install_packages(wheel_path)
    assert "numpy==2.0.0" in environment.list_installed_packages()
    environment.run_program("python", RUN_SOLUTIONS_SCRIPT, SOLUTION_PATHS["02_constraints"])
    assert_model_answers_pass(environment)


def assert_homework_is_graded_and_marked(notebook_path, course_root):
    """Grade the model answers at `notebook_path`, and give full marks to each queued answer."""
    assert main(["grade", HOMEWORK_NAME, str(notebook_path), "--new-student", "ada"]) == 0
    with open_store(HOMEWORK_NAME, course_root / "grading") as store:
        (grade,) = compute_grades(store)
        queued_marks = [mark for mark in grade.marks.values() if mark.is_pending]
        for mark in queued_marks:
            save_mark(store, "ada", mark.max_points, mark.cell_id)
    solution = load_assignment(HOMEWORK_NAME).solution_notebook
    assert len(queued_marks) == count_marking_load(solution).answer_count
    assert main(["report", HOMEWORK_NAME]) == 0
    row = read_grade_table(course_root / "grading", HOMEWORK_NAME)["ada"]
    assert float(row["total"]) == sum(map(get_max_points, solution.cells))
    assert "Exercise 12" in read_feedback_page(course_root / "grading", "ada", HOMEWORK_NAME)


def test_homework_is_checked_after_next_weeks_wheel_and_graded(repository, tmp_path, monkeypatch):
    environment, work_directory = VirtualEnvironment(tmp_path), tmp_path / "work"
    first_wheel = build_release_wheel(repository, tmp_path / "first", HOMEWORK_NAME)
    environment.install_packages("--constraint", CONSTRAINTS_PATH, "pip", first_wheel)
    environment.run_program("lipkit", "start", "--no-lab")
    assert list(list_assignments(work_directory)) == [HOMEWORK_NAME]
    notebook_path = list_assignments(work_directory)[HOMEWORK_NAME]
    nbformat.write(fill_model_answers(load_assignment(HOMEWORK_NAME)), notebook_path)

    second_wheel = build_release_wheel(repository, tmp_path / "second", "05")
    pip_options = ["--no-index", "--no-compile"]
    environment.run_program("python", "-m", "pip", "install", *pip_options, second_wheel)
    assert "New: 05_dimensions" in environment.run_program("lipkit", "start", "--no-lab")
    assert list(list_assignments(work_directory)) == ["05_dimensions", HOMEWORK_NAME]
    solvers_directory = environment.package_directory / "lipkit" / "_solvers"
    link_compiled_code(REPOSITORY_ROOT / "lipkit" / "_solvers", solvers_directory)
    output = environment.run_program("lipkit", "check", HOMEWORK_NAME)
    assert "ok    Exercise 12" in output and "Ready to hand in" in output

    packages = environment.list_installed_packages()
    assert not [package for package in packages if re.match("nbgrader|sqlalchemy", package)]
    output = environment.run_program("lipkit", "grade", HOMEWORK_NAME, "work", expected_status=1)
    assert "need the grader" in output

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(create_course(tmp_path / "course", [HOMEWORK_NAME], settings=""))
    assert_homework_is_graded_and_marked(notebook_path, tmp_path / "course")


def test_git_url_installs_course_checks_and_grader(repository, tmp_path):
    environment = VirtualEnvironment(tmp_path)
    url = f"git+{repository.as_uri()}"
    # Without constraints, as when a user installs with pip or conda.
    environment.install_packages(url, f"{url}#subdirectory=grader")
    environment.run_program("lipkit", "start", "--no-lab")
    assert list(list_assignments(tmp_path / "work")) == ASSIGNMENT_NAMES

    check_modules = ", ".join(path.stem for path in ASSIGNMENT_CHECK_PATHS)
    environment.run_program("python", "-c", f"from lipkit.checks import {check_modules}")
    assert not list(environment.prefix.rglob("sample_answers*"))

    assert "inside a clone" in environment.run_program("lipkit", "release", expected_status=1)
    script = (
        "from lipkit_grader.rendering.notebook import render_markdown\n"
        "print(render_markdown('$x$ a@b.org'))"
    )
    assert "<svg" in environment.run_program("python", "-c", script)
