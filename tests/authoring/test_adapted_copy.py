"""Tests that a build changes little, and that an adapted clone merges upstream's changes."""

import base64
import copy
import io
import os
import shutil
import subprocess
import sysconfig
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_notebook, new_output
from PIL import Image

from lipkit_grader.authoring.assignment import Assignment
from lipkit_grader.authoring.build import find_course_differences
from lipkit_grader.authoring.merge_driver import merge_files
from lipkit_grader.authoring.stored_outputs import record_run_digests, retain_stored_outputs
from lipkit_grader.pipeline import build
from lipkit_grader.platforms import gradescope
from tests.support.adaptable_course import (
    MORE_NAME,
    SUMS_NAME,
    create_code,
    edit_solution,
    find_cell,
    get_solution_path,
    write_course,
)
from tests.support.course import REPOSITORY_ROOT, create_course, has_current_stamp, run_module
from tests.support.small_course import make_replacement

SETTINGS = """title = "Mine"
[assignments.01]
due = 2027-02-01T23:59:00Z
skip = ["1.2"]
"""
STUDENT_PATH = f"course/{SUMS_NAME}/{SUMS_NAME}.ipynb"


def run_git(root, *args):
    environment = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *map(str, args)]
    process = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build_and_commit(root):
    build.build_course(root, [], print)
    run_git(root, "add", "-A")
    run_git(root, "commit", "-m", "Build")


@pytest.fixture(scope="module")
def clones(tmp_path_factory):
    """Upstream, whose last commit rewords two sentences, and a clone with changes of its own."""
    upstream, adapted = (tmp_path_factory.mktemp(name) for name in ("upstream", "adapted"))
    write_course(upstream)
    shutil.rmtree(upstream / "solutions" / MORE_NAME)
    for name in (".gitattributes", ".gitconfig", ".gitignore"):
        shutil.copy(REPOSITORY_ROOT / name, upstream)
    run_git(upstream, "init")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(build, "require_full_marks", lambda *_, **__: None)  # to save time
        build_and_commit(upstream)
        run_git(upstream, "clone", ".", adapted)
        rewordings = {"Add numbers": "Sum numbers", "A product": "The product"}
        edit_solution(upstream, *(make_replacement(*pair) for pair in rewordings.items()))
        build_and_commit(upstream)
    run_git(adapted, "config", "--add", "include.path", "../.gitconfig")
    (adapted / "course.toml").write_text(SETTINGS)
    edit_solution(
        adapted, make_replacement("arithmetic", "algebra"), make_replacement("= 3", "= 5")
    )
    build_and_commit(adapted)
    return upstream, adapted


def test_rewording_changes_only_those_lines_of_the_solution(clones):
    upstream, _ = clones
    changes = run_git(upstream, "diff", "--numstat", "HEAD~", get_solution_path(upstream))
    assert changes.split()[:2] == ["2", "2"]


def test_outputs_are_those_of_the_trimmed_and_edited_notebook(clones):
    texts = [
        find_cell(nbformat.read(root / STUDENT_PATH, 4), "draw").outputs[0].text for root in clones
    ]
    assert texts == ["draw 1\n", "draw 0\n"]
    nb = Assignment(get_solution_path(clones[1])).solution_notebook
    assert find_cell(nb, "timing").outputs[0].text.endswith(" 5\n")
    assert find_cell(nb, "substitute").outputs[0].text == "no product\n"


def test_upstream_change_merges_cleanly(clones, tmp_path):
    adapted = shutil.copytree(clones[1], tmp_path / "adapted")
    run_git(adapted, "pull", "--no-rebase", "--no-edit")
    assert run_git(adapted, "status", "--porcelain") == ""
    for path in adapted.glob("*/*/*.ipynb"):
        nbformat.validate(nbformat.read(path, 4))
    path = get_solution_path(adapted)
    assert not has_current_stamp(path)
    title = Assignment(path).student_notebook.cells[0].source
    assert all(text in title for text in ("Sum numbers", "algebra", "Mine"))
    assert [c.id for c in Assignment(path).student_notebook.cells if c.get("outputs")] == ["draw"]
    assert f"{STUDENT_PATH} is out of date" in find_course_differences(adapted)


def test_nbgrader_and_gradescope_get_the_trimmed_assignment(clones, tmp_path, monkeypatch):
    root = create_course(shutil.copytree(clones[1], tmp_path / "adapted"), (), settings="")
    expected = nbformat.read(root / STUDENT_PATH, 4)
    run_module("nbgrader", "generate_assignment", SUMS_NAME, "--no-db", "--force", cwd=root)
    assert nbformat.read(root / STUDENT_PATH, 4).cells == expected.cells

    monkeypatch.chdir(root)
    monkeypatch.setattr(gradescope, "PROJECT_FILES", ())
    with zipfile.ZipFile(gradescope.write_autograder_archive(SUMS_NAME, None, False)) as archive:
        archive.extractall(tmp_path / "source")
    archived, original = (Assignment(get_solution_path(r)) for r in (tmp_path / "source", root))
    assert archived.notebook_digest == original.notebook_digest


def test_only_a_conflict_in_what_the_authors_wrote_stops_a_merge(tmp_path):
    def merge_versions(*sources):
        paths = [tmp_path / name for name in ("base", "local", "remote")]
        for path, source in zip(paths, sources):
            cell = create_code("cell", source)
            cell.outputs = [new_output("stream", text=path.name)]
            cell.metadata.lipkit = {"run_digest": path.name}
            nbformat.write(new_notebook(cells=[cell]), path)
        has_conflict = merge_files(*paths)
        return has_conflict, nbformat.read(paths[1], 4).cells[0]

    has_conflict, cell = merge_versions("a = 1", "a = 1", "a = 3")
    assert (has_conflict, cell.source, cell.outputs[0].text) == (False, "a = 3", "local")
    has_conflict, cell = merge_versions("a = 1", "a = 2", "a = 3")
    assert has_conflict and all(text in cell.source for text in ("<<<<<<<", "a = 2", "a = 3"))


def create_figure_output(grey_level):
    buffer = io.BytesIO()
    Image.new("L", (2, 2), grey_level).save(buffer, "PNG")
    return new_output("display_data", {"image/png": base64.b64encode(buffer.getvalue()).decode()})


def create_run(output):
    cells = [create_code("other", "b = 1"), create_code("given", "a = 1"), create_code("cell", "a")]
    is_text = isinstance(output, str)
    cells[-1].outputs = [
        new_output("stream", text=output) if is_text else create_figure_output(output)
    ]
    for cell in cells:
        cell.metadata.nbgrader = {"grade_id": cell.id}
    return new_notebook(cells=cells)


@pytest.mark.parametrize(
    ("outputs", "change", "is_retained"),
    [
        ((0, 100, 200), "", True),  # a plot of timings
        ((0, 100, 200), "other", True),
        ((0, 100, 200), "given", False),
        ((0, 100, 200), "cell", False),
        ((0, 100, 200), "data", False),
        ((0, 100, 100), "", False),  # the library has changed
        ((0, 2, 2), "cell", True),  # antialiasing
        (("3 in 0.1", "3 in 0.2", "3 in 0.3"), "", True),
        (("3 in 0.1", "4 in 0.2", "4 in 0.3"), "", False),
    ],
)
def test_stored_output_is_retained_unless_it_is_stale(outputs, change, is_retained):
    stored, nb, second_run = map(create_run, outputs)
    record_run_digests(stored, {"data/a": b""})
    for cell in (*stored.cells, *nb.cells):
        cell.source += " + 1" if cell.id == change else ""
    expected = copy.deepcopy((stored if is_retained else nb).cells[-1].outputs)
    data_files = {"data/a": b"1" if change == "data" else b""}
    retain_stored_outputs(nb, stored, data_files, lambda _cell_count: second_run)
    assert nb.cells[-1].outputs == expected
