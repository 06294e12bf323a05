"""An unbuilt assignment, a huge notebook and a full disk each stop only what they must."""

import sqlite3

import pytest
import sqlalchemy as sql

from lipkit.notebook.exceptions import UsageError
from lipkit_grader.gradebook.store import GradebookStore
from lipkit_grader.pipeline import build
from tests.support.tiny_assignment import make_notebook_json


@pytest.mark.parametrize("command", ["grade", "release", "gradescope"])
def test_command_refuses_what_the_build_refuses(instructor, monkeypatch, command):
    def refuse_build(*_args):
        raise UsageError("the model answers lose points")

    instructor.grade_submissions(a=make_notebook_json())
    monkeypatch.setattr(build, "require_solution_built", refuse_build)
    assert "lose points" in instructor.run_command(command, expected_status=1)


def test_submission_that_exhausts_memory_is_held(instructor, monkeypatch):
    save_notebook = GradebookStore.save_notebook

    def save_unless_huge(store, student_id, nb):
        if student_id == "huge":
            raise MemoryError
        return save_notebook(store, student_id, nb)

    monkeypatch.setattr(GradebookStore, "save_notebook", save_unless_huge)
    rows = instructor.grade_submissions(huge=make_notebook_json(), small=make_notebook_json())
    assert [row["status"] for row in rows.values()] == ["held", "graded"]
    assert "too large" in rows["huge"]["notes"]


def test_full_disk_error_names_the_gradebook(instructor, monkeypatch):
    def raise_disk_full(*_args):
        raise sql.exc.OperationalError("", (), sqlite3.OperationalError("database or disk is full"))

    monkeypatch.setattr(GradebookStore, "save_record", raise_disk_full)
    download_path = instructor.write_download({"a/hw.ipynb": make_notebook_json()})
    output = instructor.run_command("grade", download_path, expected_status=1)
    assert f"disk is full ({instructor.output_directory / 'gradebook.db'})" in output
