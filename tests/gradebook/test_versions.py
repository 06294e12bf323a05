"""The records stand alone: no edit or upgrade changes a marked total until the instructor asks."""

import json
import shutil

import pytest

from lipkit.notebook import filesystem
from lipkit.notebook.check_modules import find_check_modules
from lipkit_grader.authoring import assignment
from lipkit_grader.gradebook import mark_inputs
from lipkit_grader.gradebook.models import WHOLE_SUBMISSION, ManualGrade
from lipkit_grader.hashing import hash_json
from tests.support.instructor import DEADLINE, SHEET, TEN_PERCENT_PER_DAY, get_totals
from tests.support.tiny_assignment import (
    ASSIGNMENT_NAME,
    INCORRECT_CODE,
    NOTEBOOK_FILENAME,
    make_notebook_json,
    make_timestamped_files,
)

CHANGED_MESSAGE = "has changed since grading"
LEFT_MESSAGE = "left as they are"


@pytest.mark.parametrize("damage", ["deleted", "invalid"])
def test_report_and_export_need_no_solutions(instructor, damage):
    instructor.write_config(TEN_PERCENT_PER_DAY)
    instructor.edit_solution(scheme=["Slope.\n   Label: The first step", "Bound."])
    solution_directory = instructor.course_root / "solutions" / ASSIGNMENT_NAME
    filesystem.write_atomically(solution_directory / "data" / "x.csv", "1")
    instructor.grade_submissions(
        "--due", DEADLINE, a=make_timestamped_files("2027-02-02 12:00 UTC")
    )
    instructor.save_mark("a", 3, selected_item_ids=(2,))
    if damage == "deleted":
        shutil.rmtree(solution_directory.parent)
    else:
        (solution_directory / NOTEBOOK_FILENAME).write_text("{")
    assert CHANGED_MESSAGE in instructor.run_command("report")
    assert CHANGED_MESSAGE in instructor.export_grades(SHEET, "--feedback", "feedback.zip")
    assert instructor.export_total() == "6.3"
    assert "The first step" in instructor.read_feedback("a")
    (version_directory,) = instructor.output_directory.glob("versions/*/*")
    assert "Its slope is 2" in (version_directory / NOTEBOOK_FILENAME).read_text()
    assert (version_directory / "data" / "x.csv").read_text() == "1"


def test_edit_to_a_check_module_changes_nothing_graded(instructor, monkeypatch):
    module_paths = find_check_modules()
    copy_path = shutil.copyfile(module_paths["extension"], instructor.course_root / "extension.py")
    monkeypatch.setattr(
        assignment, "find_check_modules", lambda: module_paths | {"extension": copy_path}
    )
    instructor.edit_solution(imports="from lipkit.checks import extension as check\n")
    instructor.grade_submissions(a=make_notebook_json())
    instructor.save_mark("a", 6)
    source = copy_path.read_text("utf-8")
    copy_path.write_text(f"{source}# A comment.\n", "utf-8")
    assert CHANGED_MESSAGE not in instructor.export_grades(SHEET)
    copy_path.write_text(f"{source}LIMIT = 2\n", "utf-8")
    assert CHANGED_MESSAGE in instructor.export_grades(SHEET)
    assert instructor.export_total() == "10"
    assert LEFT_MESSAGE not in instructor.run_command("grade")
    assert CHANGED_MESSAGE not in instructor.export_grades(SHEET)
    assert list(instructor.output_directory.glob("versions/*/*/checks/extension.py"))


def test_marks_survive_rewording_and_an_upgrade_that_changes_every_digest(instructor, monkeypatch):
    with_pdf = {NOTEBOOK_FILENAME: make_notebook_json(proof=None), "proofs.pdf": "%PDF"}
    instructor.grade_submissions(a=make_notebook_json(INCORRECT_CODE), b=with_pdf)
    instructor.save_mark("a", 2, "test", flagged=True)
    instructor.save_mark("a", 5, comment="Good.")
    instructor.save_mark_with_nbgrader("b", 6)
    instructor.edit_solution(prompt="Show that doubling is Lipschitz.")
    monkeypatch.setattr(mark_inputs, "hash_json", lambda *values: hash_json("upgraded", *values))
    assert LEFT_MESSAGE not in instructor.run_command("grade")
    assert get_totals(instructor.refresh_grade_table()) == ["7", "10"]
    assert instructor.get_mark("a").manual_grade == ManualGrade(5, "Good.")
    assert instructor.get_mark("a", "test").manual_grade.flagged


def test_changed_points_are_listed_and_then_rescale_the_marks(instructor):
    instructor.edit_solution(scheme=["Slope.", "Bound.", "Conclusion."])
    instructor.grade_submissions(a=make_notebook_json(), b=make_notebook_json(), held="{")
    instructor.save_mark("a", 4.5, selected_item_ids=(1, 3))
    instructor.save_mark("held", 5, WHOLE_SUBMISSION)
    instructor.edit_solution(points=12, scheme=["Slope.", "Bound.", "Conclusion."])
    output = instructor.run_command("grade")
    rows = instructor.refresh_grade_table()
    assert get_totals(rows) == ["8.5", "", "5"]
    assert "a: 8.5 of 10 -> 13 of 16 (Exercise 1.2: 4.5 of 6 -> 9 of 12)" in output
    assert [row["manual_max"] for row in rows.values()] == ["6", "12", "6"]
    assert "until `lipkit grade --keep-marks`: a and held." in instructor.export_grades(
        SHEET, "--allow-unmarked"
    )
    assert instructor.export_total("--allow-unmarked") == "8.5"

    assert get_totals(instructor.grade_submissions("--keep-marks")) == ["13", "", "8"]
    assert instructor.get_mark("a").manual_grade.selected_item_ids == (1, 3)
    with instructor.open_gradebook() as gradebook:
        assert gradebook.find_submission(ASSIGNMENT_NAME, "a").score == 13


def test_removed_question_counts_until_the_instructor_asks(instructor):
    instructor.grade_submissions(a=make_notebook_json(), b=make_notebook_json())
    instructor.save_mark_with_nbgrader("a", 6, comment="Good.")
    instructor.edit_solution(proof=False)
    assert get_totals(instructor.grade_submissions()) == ["10", "4"]
    assert get_totals(instructor.grade_submissions("--keep-marks")) == ["4", "4"]
    with instructor.open_gradebook() as gradebook:
        assert gradebook.find_assignment(ASSIGNMENT_NAME).max_score == 4
    instructor.edit_solution()
    assert get_totals(instructor.grade_submissions("--keep-marks")) == ["10", ""]
    assert instructor.get_student_grade("a").comments == {"proof": "Good."}


def test_corrected_test_changes_only_unprotected_totals_unasked(instructor):
    instructor.edit_solution(expected=7)
    instructor.grade_submissions(
        **dict.fromkeys(["marked", "overridden", "resubmitted", "unmarked"], make_notebook_json()),
        without_proof=make_notebook_json(proof=None),
    )
    for student_id in ("marked", "resubmitted"):
        instructor.save_mark(student_id, 6)
    instructor.save_mark("overridden", 3, "test")
    instructor.edit_solution()
    rows = instructor.grade_submissions(resubmitted=make_notebook_json(added_code="x = 1"))
    assert [row["auto_score"] for row in rows.values()] == ["0", "3", "4", "4", "0"]
    rows = instructor.grade_submissions("--keep-marks")
    assert [row["auto_score"] for row in rows.values()] == ["4", "3", "4", "4", "4"]
    assert "changed the check's score from 4 to 3" in rows["overridden"]["notes"]


def test_total_of_a_student_without_files_is_protected(instructor):
    download_path = instructor.write_download({"a/": "", "b/hw.ipynb": make_notebook_json()})
    assert "0 unchanged" in instructor.run_command("grade", download_path)
    instructor.save_mark("a", 5, WHOLE_SUBMISSION)
    instructor.edit_solution(points=16)
    assert instructor.grade_submissions()["a"]["total"] == "5"
    assert instructor.grade_submissions("--keep-marks")["a"]["total"] == "10"


def test_question_that_the_students_release_lacked_goes_to_a_marker(instructor):
    nb = json.loads(make_notebook_json())
    nb["cells"] = nb["cells"][:-2]
    row = instructor.grade_submissions(a=json.dumps(nb))["a"]
    assert (row["auto_score"], row["total"]) == ("4", "")
    assert "Exercise 1.2 was not in the student's release" in row["notes"]


@pytest.mark.parametrize(
    ("due", "utc_offset_hours"),
    [(DEADLINE, -5), ("2027-02-01T23:59:00+05:30", 5.5), ("2027-02-01 23:59 PST", -8)],
)
def test_time_zone_of_the_deadline_is_stored(instructor, due, utc_offset_hours):
    instructor.grade_submissions("--due", due, a=make_notebook_json())
    with instructor.open_store() as store:
        utc_offset = store.get_time_zone().utcoffset(store.get_deadline())
    assert utc_offset.total_seconds() == 3600 * utc_offset_hours
