"""A submission given with --student or --new-student gets the correct id, sheet row and penalty."""

import pytest

from lipkit.notebook import filesystem
from lipkit_grader.gradebook.directory import open_course_store
from lipkit_grader.gradebook.models import SubmissionRecord
from lipkit_grader.submissions.attempts import MOODLE
from lipkit_grader.submissions.name_matching import is_same_name
from tests.support.instructor import DEADLINE, TEN_PERCENT_PER_DAY
from tests.support.lms_importers import import_canvas_grades, import_moodle_grades
from tests.support.lms_sheets import CANVAS_SHEET, MOODLE_SHEET
from tests.support.tiny_assignment import (
    ASSIGNMENT_NAME,
    INCORRECT_CODE,
    NOTEBOOK_FILENAME,
    make_notebook_json,
    make_timestamped_files,
)

ZERO_SCORE_NOTEBOOK = make_notebook_json(INCORRECT_CODE, proof=None)
CANVAS_DOWNLOAD = {f"onestudent_11_500_{NOTEBOOK_FILENAME}": ZERO_SCORE_NOTEBOOK}
MOODLE_DOWNLOAD = {
    f"Student One_31_assignsubmission_file_/{NOTEBOOK_FILENAME}": ZERO_SCORE_NOTEBOOK
}


def grade_single_file(instructor, *options, expected_status=0):
    """Run `lipkit grade` on one notebook that earns 4 points, and return the output."""
    filesystem.write_atomically(instructor.course_root / "hw.ipynb", make_notebook_json(proof=None))
    return instructor.run_command("grade", "hw.ipynb", *options, expected_status=expected_status)


def add_other_moodle_assignment(instructor, names_by_id):
    with (
        instructor.open_store() as store,
        open_course_store(store.course, "00_other") as other_store,
        other_store.write_transaction(),
    ):
        for student_id, name in names_by_id.items():
            other_store.save_record(
                student_id, SubmissionRecord(student_name=name, platform=MOODLE)
            )


def test_student_without_an_upload_requires_new_student(instructor):
    instructor.run_command("grade", instructor.write_download(CANVAS_DOWNLOAD))
    output = grade_single_file(instructor, "--student", "12", expected_status=1)
    assert "--new-student" in output and "Did you mean" not in output
    output = grade_single_file(instructor, "--new-student", "11", expected_status=1)
    assert "11 onestudent" in output
    output = grade_single_file(instructor, "--new-student", "a/b", expected_status=1)
    assert "cannot be an id" in output
    assert list(instructor.refresh_grade_table()) == ["11"]

    options = ["--new-student", "12", "--new-student", "s5", "--student", "Student One"]
    grade_single_file(instructor, *options)
    grade_single_file(instructor, "--new-student", "12")
    output = instructor.export_grades(CANVAS_SHEET.format("", ""))
    expected_grades = {11: "22.4", 12: "22.4", 13: "EX", 14: "", 15: "22.4"}
    assert import_canvas_grades(instructor.stdout, 88) == expected_grades
    assert "12: is in no download, and was taken to be Two, Student" in output


def test_moodle_row_is_found_by_number_or_by_a_name_from_another_assignment(instructor):
    instructor.run_command("grade", instructor.write_download(MOODLE_DOWNLOAD))
    # In the other assignment, Student Twö has the number that Student Three has in this one.
    add_other_moodle_assignment(instructor, {"33": "Student Twö", "41": "Sam Roe", "42": "Sam Roe"})
    assert "2 students" in grade_single_file(instructor, "--student", "Sam Roe", expected_status=1)
    grade_single_file(instructor, "--student", "student two")
    instructor.export_grades(MOODLE_SHEET.format("", ""))
    assert import_moodle_grades(instructor.stdout) == {31: "0", 32: "40", 33: ""}

    grade_single_file(instructor, "--new-student", "33")
    instructor.export_grades(MOODLE_SHEET.format("", ""))
    assert import_moodle_grades(instructor.stdout) == {31: "0", 32: "40", 33: "40"}
    with instructor.open_store() as store, open_course_store(store.course, "02_next") as next_store:
        assert next_store.list_student_ids() == []


@pytest.mark.parametrize(
    ("typed_name", "canvas_name", "expected"),
    [
        ("Gus Ford", "fordgus", True),
        ("Mary Ann van Dyke", "vandykemaryann", True),
        ("Gus Ford", "fordgust", False),
    ],
)
def test_name_matches_canvas_surname_first_concatenation(typed_name, canvas_name, expected):
    assert is_same_name(typed_name, canvas_name) == expected
    assert is_same_name(canvas_name, typed_name) == expected


def test_individual_submission_inherits_the_penalty_until_a_time_is_given(instructor):
    instructor.write_config(TEN_PERCENT_PER_DAY)
    late_files = make_timestamped_files("2027-02-06 12:00 EST", ZERO_SCORE_NOTEBOOK)
    instructor.grade_submissions("--due", DEADLINE, a=late_files)
    assert "--handed-in" in grade_single_file(instructor, "--student", "a")
    row = instructor.refresh_grade_table()["a"]
    assert (row["total"], row["late"]) == ("2", "late")
    assert "attempt 1's is used" in row["notes"]

    options = ["--student", "a", "--handed-in"]
    output = grade_single_file(instructor, *options, "2027-02-01 12:00", expected_status=1)
    assert "time zone" in output
    expected_totals = {"2027-02-02 12:00 EST": "3.6", "2027-02-01 23:00 EST": "4"}
    for timestamp, expected_total in expected_totals.items():
        grade_single_file(instructor, *options, timestamp)
        assert instructor.grade_submissions()["a"]["total"] == expected_total
    output = instructor.run_command("grade", "--handed-in", DEADLINE, expected_status=1)
    assert "--student" in output


def test_individual_submission_inherits_the_canvas_late_flag(instructor):
    members = {f"kim_LATE_11_1_{NOTEBOOK_FILENAME}": make_notebook_json(INCORRECT_CODE)}
    instructor.run_command("grade", instructor.write_download(members))
    options = ["--student", "11", "--handed-in", DEADLINE]
    assert "--due" in grade_single_file(instructor, *options, expected_status=1)
    grade_single_file(instructor, "--student", "11")
    assert instructor.refresh_grade_table()["11"]["late"] == "late"


def test_handed_in_is_compared_with_the_deadline_in_course_toml(instructor):
    options = ["--new-student", "a", "--handed-in", "2027-02-02 12:00 EST"]
    assert "needs a deadline" in grade_single_file(instructor, *options, expected_status=1)
    setting = f"[assignments.{ASSIGNMENT_NAME}]\ndue = 2027-02-01T23:59:00-05:00\n"
    (instructor.course_root / "course.toml").write_text(setting)
    grade_single_file(instructor, *options)
    assert instructor.refresh_grade_table()["a"]["late"] == "late"
