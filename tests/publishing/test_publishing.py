"""Tests of the publishing commands' guards and helpers, which need no site to be built."""

import sys

import pytest

from lipkit.cli.main import main
from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.authoring.assignment import Assignment
from lipkit_grader.publishing.fragments import parse_html
from lipkit_grader.publishing.output import MANIFEST_FILENAME, sync_directory
from lipkit_grader.publishing.pages import SYLLABUS_PATH, PageConverter
from lipkit_grader.publishing.solutions import create_worked_notebook, find_shared_exercises
from tests.support import small_course
from tests.support.course import get_cell, load_assignment, mark_as_built, replace_source


def list_paths(directory):
    paths = {path.relative_to(directory).as_posix() for path in directory.rglob("*")}
    return paths - {MANIFEST_FILENAME}


def test_sync_deletes_only_files_that_it_wrote(tmp_path):
    write_atomically(tmp_path / "identical", "")
    sync_directory(tmp_path, {"a/1": b"", "b/c/2": b"", "index.html": b"old", "identical": b""})
    write_atomically(tmp_path / "a" / "slides.pdf", "")
    sync_directory(tmp_path, {"index.html": b"new"})
    assert list_paths(tmp_path) == {"index.html", "identical", "a", "a/slides.pdf"}
    assert (tmp_path / "index.html").read_text() == "new"


def test_sync_refuses_to_overwrite_another_file_and_changes_nothing(tmp_path):
    write_atomically(tmp_path / "index.html", "home page")
    with pytest.raises(UsageError, match="index.html exists, and lipkit did not write it"):
        sync_directory(tmp_path, {"api.html": b"", "index.html": b"new"})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["home page"]


def test_sync_ignores_a_manifest_entry_outside_the_directory(tmp_path):
    write_atomically(tmp_path / "outside", "")
    write_atomically(tmp_path / "site" / MANIFEST_FILENAME, '{"files": ["../outside"]}')
    sync_directory(tmp_path / "site", {})
    assert list_paths(tmp_path) >= {"outside"}


def test_syllabus_links_reach_only_public_files(tmp_path):
    syllabus = (
        "[a](slides.pdf) [b](../docs/students.md#hand-in) [c](https://example.org/) "
        "[d](../solutions/key.py) [e](notes.md) ![f](https://example.org/f.png)"
    )
    write_atomically(tmp_path / SYLLABUS_PATH, syllabus)
    for path in ("website/slides.pdf", "website/notes.md", "docs/students.md", "solutions/key.py"):
        write_atomically(tmp_path / path, "# Hand in")
    messages = []
    converter = PageConverter(tmp_path, messages.append)
    page = parse_html(converter.convert_file(SYLLABUS_PATH))
    expected_urls = ["files/website/slides.pdf", "students.html#hand-in", "https://example.org/"]
    assert [link["href"] for link in page.find_all("a")] == expected_urls
    assert page.get_text().split() == list("abcdef") and not page.img
    assert list(converter.contents) == expected_urls[:1] and len(messages) == 3


def test_site_without_sphinx_says_how_to_install_it(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "sphinx", None)
    assert main(["site", "--out", str(tmp_path)]) == 1
    assert './grader[site]"' in capsys.readouterr().err


@pytest.mark.parametrize("command", ["site", "solutions"])
def test_refused_command_writes_nothing(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small_course.write_solution(tmp_path, small_course.make_replacement("END SOLUTION", "END"))
    assert main([command, "01", "--out", "course/public"]) == 1
    assert "is in course/" in capsys.readouterr().err
    assert main([command, "01", "--out", "public"]) == 1
    assert "markers do not pair up" in capsys.readouterr().err
    assert not list(tmp_path.rglob("public"))


def test_solutions_name_the_exercises_that_an_unpublished_assignment_shares(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    mark_as_built(small_course.write_solution(tmp_path))
    edit = replace_source("mean", "mean = np.mean  # SOLUTION")
    mark_as_built(small_course.write_solution(tmp_path, edit, name="02_copy"))
    assert main(["solutions", "01", "--out", "worked"]) == 0
    assert "also answer Exercise 1.2 of 02_copy." in capsys.readouterr().out
    assert main(["solutions", "01", "02", "--out", "worked"]) == 0
    assert "also answer" not in capsys.readouterr().out


def test_homework_shares_exercises_with_its_sources_only():
    other_paths = [load_assignment(name).path for name in ("01", "04", "05")]
    shared_exercises = find_shared_exercises(load_assignment("homework"), other_paths)
    assert list(shared_exercises) == ["01_seminorms", "04_rates"]
    assert shared_exercises["04_rates"] == ["Exercise 4.1", "Exercise 4.2"]


def test_solutions_omit_an_image_that_only_the_mark_scheme_uses(tmp_path):
    scheme = small_course.wrap_in_markers("1. ![](attachment:key.png)", "MARK SCHEME")
    notebook = small_course.create_solution_notebook(
        replace_source("proof", f"![](attachment:my%20proof.png)\n{scheme}")
    )
    names = ("my proof.png", "key.png")
    get_cell(notebook, "proof").attachments = {name: {"image/png": "AA=="} for name in names}
    assignment = Assignment(small_course.write_solution(tmp_path), notebook)
    cells = create_worked_notebook(assignment).cells
    assert [name for cell in cells for name in cell.get("attachments", {})] == ["my proof.png"]
