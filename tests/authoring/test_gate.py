"""Tests that no command releases, packages or grades an assignment that the build would refuse."""

import json
import zipfile

import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.authoring.build_stamp import STAMP_PREFIX
from lipkit_grader.pipeline import build
from tests.support.course import (
    ASSIGNMENT_NAMES,
    EXTENSION_FILENAME,
    EXTENSION_NAME,
    REPOSITORY_ROOT,
    create_course,
    has_current_stamp,
    mark_as_built,
    replace_source,
    run_module,
    write_submissions,
)
from tests.support.small_course import (
    ASSIGNMENT_NAME,
    NOTEBOOK_FILENAME,
    create_submission,
    make_replacement,
    write_solution,
)

WHEEL_BUILD_FILES = (
    "pyproject.toml",
    "hatch_build.py",
    "lipkit/__init__.py",
    "lipkit/notebook/__init__.py",
    "lipkit/notebook/check_modules.py",
)
MISTYPE_POINTS = make_replacement("mean (2 points)", "mean (20 points)")
# Without matplotlib, each execution of the notebook takes about half as long.
REMOVE_FIGURES = (
    make_replacement("import matplotlib.pyplot as plt\n", ""),
    make_replacement("plt.plot(heights)", "list(heights)"),
    replace_source("look", "print('total', heights.sum())"),
)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A course whose only assignment counts as built."""
    monkeypatch.chdir(tmp_path)
    mark_as_built(write_solution(tmp_path))
    return create_course(tmp_path, ())


@pytest.mark.parametrize("name", ASSIGNMENT_NAMES)
def test_shipped_assignment_needs_no_build(name):
    assert has_current_stamp(REPOSITORY_ROOT / "solutions" / name / f"{name}.ipynb"), (
        "Run `lipkit build`."
    )


@pytest.mark.parametrize(
    "args", [["release"], ["release", "01"], ["gradescope", "01"], ["grade", "01", "download"]]
)
def test_lipkit_command_refuses_what_the_build_refuses(root, run_lipkit, args):
    def mistype_cell_points(nb):
        nb.cells[5].metadata.nbgrader.points = 20

    write_solution(root, mistype_cell_points)
    write_submissions(root / "download", {"ada": {NOTEBOOK_FILENAME: create_submission()}})
    assert "disagree on points" in run_lipkit(*args, expected_status=1)
    assert not [*root.glob("dist/*"), *root.glob("*.zip"), *root.glob("grading/grades/*")]


@pytest.mark.parametrize(
    "command",
    ["generate_assignment --no-db --force", "release_assignment --Exchange.root=exchange"],
)
def test_nbgrader_command_refuses_what_the_build_refuses(root, command):
    write_atomically(root / "course" / ASSIGNMENT_NAME / NOTEBOOK_FILENAME, create_submission())
    write_solution(root, MISTYPE_POINTS)
    process = run_module(
        "nbgrader", *command.split(), ASSIGNMENT_NAME, cwd=root, expect_success=False
    )
    assert "disagree on points" in process.text
    assert not list(root.glob("exchange/**/*.ipynb"))


def test_mistyped_hidden_test_stops_a_release(root, run_lipkit):
    path = write_solution(root, *REMOVE_FIGURES, make_replacement("mean([4])", "mean([4], sede=1)"))
    assert "sede" in run_lipkit("release", expected_status=1)
    assert not has_current_stamp(path) and not (root / "dist").exists()


def test_release_recomputes_an_illustration_whose_data_changed(root, run_lipkit, monkeypatch):
    monkeypatch.setattr(build, "require_full_marks", lambda *_, **__: None)  # to save time
    for name in WHEEL_BUILD_FILES:
        write_atomically(root / name, (REPOSITORY_ROOT / name).read_bytes())
    path = write_solution(root, *REMOVE_FIGURES)
    run_lipkit("build")
    write_atomically(path.parent / "data" / "heights.txt", "3\n3\n")
    assert f"Building {ASSIGNMENT_NAME}" in run_lipkit("release")
    with zipfile.ZipFile(*root.glob("dist/*.whl")) as wheel:
        notebook = json.loads(wheel.read(f"lipkit/course/{ASSIGNMENT_NAME}/{NOTEBOOK_FILENAME}"))
    assert notebook["cells"][2]["outputs"][0]["text"] == ["total 6.0\n"]
    assert notebook["metadata"]["lipkit"]["limits"]["cell_seconds"] == 4
    assert len(list(path.parent.glob(f"{STAMP_PREFIX}*"))) == 1
    assert "Building" not in run_lipkit("release")
    run_lipkit("build", "--check")


def test_building_one_assignment_does_not_copy_an_unbuilt_one(root, monkeypatch):
    monkeypatch.setattr(build, "execute_and_save_solution", lambda *_: None)
    write_solution(root, make_replacement("mean([4])", "mean([4], sede=1)"), name="02_draft")
    build.build_course(root, ["01"], print)
    assert {path.name for path in (root / "course").iterdir()} == {ASSIGNMENT_NAME, "README.md"}
    assert "02_draft" not in (root / "course" / "README.md").read_text()


def test_build_that_cannot_autograde_is_not_recorded(root, monkeypatch):
    monkeypatch.setattr(build, "execute_and_save_solution", lambda *_: None)
    monkeypatch.setattr(build, "CAN_AUTOGRADE", False)
    path = write_solution(root, *REMOVE_FIGURES)
    build.require_built(root, "01", print)
    assert not has_current_stamp(path)


def test_gate_names_the_assignments_if_the_name_is_unknown(root):
    with pytest.raises(UsageError, match=f"Choose from: {ASSIGNMENT_NAME}"):
        build.require_built(root, "99", print)


@pytest.mark.parametrize(
    ("filename", "is_input"),
    [
        (EXTENSION_FILENAME, True),
        ("extension.py", True),
        ("data/new.csv", True),
        ("sample_answers.py", False),
        ("notes.txt", False),
    ],
)
def test_stamp_depends_on_the_notebook_its_checks_and_its_data(tmp_path, filename, is_input):
    directory = create_course(tmp_path) / "solutions" / EXTENSION_NAME
    solution_path = mark_as_built(directory / EXTENSION_FILENAME)
    solution_path.write_bytes(b"\r\n".join([*solution_path.read_bytes().splitlines(), b""]))
    assert has_current_stamp(solution_path)  # Git may convert line endings
    path = directory / filename
    write_atomically(path, (path.read_bytes() if path.exists() else b"") + b"\n")
    assert has_current_stamp(solution_path) != is_input


@pytest.mark.parametrize(("seconds", "needs_build"), [(0.01, True), (600, False)])
def test_only_a_lowered_limit_needs_a_build(tmp_path, seconds, needs_build):
    create_course(tmp_path, settings="")
    with (tmp_path / "nbgrader_config.py").open("a") as stream:
        stream.write(f"c.Limits.cell_seconds = {seconds}\n")
    solution_path = tmp_path / "solutions" / EXTENSION_NAME / EXTENSION_FILENAME
    assert has_current_stamp(solution_path) != needs_build
