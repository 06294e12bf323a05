"""Notebooks begun with lipkit 0.2.0 (commit 75c61bf) keep their answers and lose no point.

work-0.2.zip holds the directory that `lipkit start work` wrote, without outputs. Each notebook has
that version's model answers typed in, and one added cell.
"""

import asyncio
import contextlib
import re
import shutil
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from markupsafe import Markup

from lipkit.cli.main import main
from lipkit.notebook.metadata import get_grade_id, is_solution
from lipkit_grader.gradebook.directory import open_store
from lipkit_grader.gradebook.grades import compute_grades
from lipkit_grader.web.service import MarkingService
from lipkit_grader.web.session import MarkingSession
from lipkit_grader.web.urls import MarkingUrls, get_student_alias
from tests.support.course import create_course, get_cell

ARCHIVE_PATH = Path(__file__).with_name("work-0.2.zip")
RELEASED_NAMES = [
    path.name for path in zipfile.Path(ARCHIVE_PATH, "work/").iterdir() if path.name[0].isdigit()
]


@pytest.fixture(scope="module")
def work_directories(tmp_path_factory):
    """The directory as it was archived, and a copy that `lipkit start` has updated."""
    directories = {}
    for student_id in ("original", "updated"):
        with zipfile.ZipFile(ARCHIVE_PATH) as archive:
            archive.extractall(parent := tmp_path_factory.mktemp(student_id))
        directories[student_id] = parent / "work"
    assert main(["start", str(directories["updated"]), "--no-lab"]) == 0
    return directories


def read_answers(work_directory, name):
    """Return the source of each answer cell and added cell."""
    cells = nbformat.read(work_directory / name / f"{name}.ipynb", 4).cells
    return {cell.source for cell in cells if is_solution(cell) or not get_grade_id(cell)}


def list_words(text):
    """Return the words of `text` that are outside its formulas."""
    return set(re.findall("[A-Za-z]{4,}", re.sub(r"\$\$.*?\$\$|\$.*?\$", " ", text, flags=re.S)))


def render_queued_answer(service, name, student_id, cell_id):
    """Return the text that the marking page shows for the student's answer."""

    def load_answer():
        alias = get_student_alias(name, student_id)
        session = MarkingSession(service, MarkingUrls("/", name), cell_id, "marker", alias)
        return session.load_answer("unmarked")["answer"]["html"]

    return Markup(asyncio.run(service.run_in_worker(load_answer))).striptags()


def test_start_preserves_every_answer(work_directories):
    assert len(RELEASED_NAMES) == 10
    for name in RELEASED_NAMES:
        original, updated = (read_answers(path, name) for path in work_directories.values())
        assert original <= updated, name


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASED_NAMES)
def test_each_answer_earns_full_points_or_is_queued(work_directories, tmp_path, monkeypatch, name):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(create_course(tmp_path, [name], settings=""))
    for student_id, directory in work_directories.items():
        shutil.copytree(directory / name, tmp_path / "download" / student_id)
    assert main(["grade", name, "download"]) == 0
    with open_store(name, tmp_path / "grading") as store:
        grades = compute_grades(store)
    assert [grade.is_graded for grade in grades] == [True, True]

    original = nbformat.read(work_directories["original"] / name / f"{name}.ipynb", 4)
    with contextlib.closing(MarkingService(tmp_path / "grading")) as service:
        for grade in grades:
            assert {mark.is_manual for mark in grade.marks.values()} == {False, True}
            for cell_id, mark in grade.marks.items():
                case = (grade.student_id, cell_id)
                if not (mark.is_manual and mark.is_pending):
                    assert (mark.score, mark.is_pending) == (mark.max_points, False), case
                    continue
                assert not (mark.decisions and mark.decisions.lost_ids), case
                text = render_queued_answer(service, name, *case)
                words = list_words(get_cell(original, cell_id).source)
                assert words and [word for word in words if word not in text] == [], case
