"""Tests of nbgrader's commands and formgrader's buttons, with lipkit's nbgrader_config.py."""

import csv

import pytest
from nbgrader.converters import Autograde, NbGraderException
from nbgrader.coursedir import CourseDirectory

from lipkit.notebook.filesystem import write_atomically
from lipkit_grader.config import load_config
from lipkit_grader.platforms.nbgrader_apps.export import GradeTableExportPlugin
from tests.support.course import create_nbgrader_api, mark_as_built
from tests.support.tiny_assignment import ASSIGNMENT_NAME, NOTEBOOK_FILENAME, make_notebook_json


@pytest.mark.parametrize("setting", ["", 'c.CourseDirectory.ignore = ["*.pyc"]'])
def test_generate_assignment_releases_only_notebook_and_data(instructor, setting):
    instructor.write_config(setting)
    data_files = ["data/a.csv", "data/more/b.csv"]
    private_files = [
        "solutions.py",
        "sample_answers.py",
        f"{NOTEBOOK_FILENAME}.bak",
        ".key",
        "notes/key.tex",
        "data/.DS_Store",
    ]
    for name in private_files + data_files:
        write_atomically(instructor.course_root / "solutions" / ASSIGNMENT_NAME / name, "content")
    mark_as_built(instructor.course_root / "solutions" / ASSIGNMENT_NAME / NOTEBOOK_FILENAME)
    assert create_nbgrader_api(instructor.course_root).generate_assignment(ASSIGNMENT_NAME)[
        "success"
    ]
    release_directory = instructor.course_root / "course" / ASSIGNMENT_NAME
    released_files = [
        path.relative_to(release_directory).as_posix()
        for path in release_directory.rglob("*")
        if path.is_file()
    ]
    assert sorted(released_files) == [NOTEBOOK_FILENAME, *data_files]


def test_unconfined_autograde_raises_before_changing_files(instructor):
    instructor.grade_submissions(a=make_notebook_json())
    config = load_config(instructor.output_directory)
    course = CourseDirectory(config=config, assignment_id=ASSIGNMENT_NAME)
    with pytest.raises(NbGraderException, match="unconfined"):
        Autograde(course, config=config, force=True).start()
    autograded_directory = instructor.output_directory / "autograded" / "a" / ASSIGNMENT_NAME
    assert (autograded_directory / NOTEBOOK_FILENAME).is_file()


def test_autograde_button_grades_renamed_notebook_and_reports_failure(instructor):
    members = {"Bo Li_31_assignsubmission_file/a": make_notebook_json()}
    instructor.run_command("grade", instructor.write_download(members))
    submitted = instructor.output_directory / "submitted"
    renamed_path = submitted / "kim[2]" / ASSIGNMENT_NAME / "mine" / "hw (1).ipynb"
    write_atomically(renamed_path, make_notebook_json())
    write_atomically(submitted / "held" / ASSIGNMENT_NAME / NOTEBOOK_FILENAME, "{")
    api = create_nbgrader_api(instructor.output_directory)
    assert api.autograde(ASSIGNMENT_NAME, "kim[2]")["success"]
    assert not api.autograde(ASSIGNMENT_NAME, "held")["success"]
    assert instructor.refresh_grade_table()["kim[2]"]["auto_score"] == "4"
    student = api.get_student("31")
    assert (student["first_name"], student["last_name"]) == ("Bo", "Li")


def test_feedback_and_export_use_current_lipkit_grades(instructor):
    instructor.grade_submissions(a=make_notebook_json(), held="{")
    instructor.save_mark_with_nbgrader("a", 5, comment="Well argued.")
    api = create_nbgrader_api(instructor.output_directory)
    assert api.generate_feedback(ASSIGNMENT_NAME, "a")["success"]
    assert "Well argued." in instructor.read_feedback("a")

    plugin = GradeTableExportPlugin(config=load_config(instructor.output_directory), to="all.csv")
    with instructor.open_gradebook() as gradebook:
        for points in (6, 3):  # an edit to solutions/ changes nothing
            instructor.edit_solution(points=points)
            plugin.export(gradebook)
            with open("all.csv", newline="") as stream:
                assert [row["total"] for row in csv.DictReader(stream)] == ["9", ""]


def test_nbgrader_commands_leave_a_marked_total_unchanged(instructor):
    instructor.grade_submissions(a=make_notebook_json())
    instructor.save_mark("a", 5)
    instructor.edit_solution(expected=7)
    assert create_nbgrader_api(instructor.output_directory).autograde(ASSIGNMENT_NAME, "a")[
        "success"
    ]
    assert instructor.export_total() == "9"
