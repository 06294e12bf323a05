"""Tests that the lateness and drafts in Moodle's worksheet reach the table, feedback and export."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.instructor import DEADLINE, TEN_PERCENT_PER_DAY
from tests.support.lms_importers import import_moodle_feedback, import_moodle_grades
from tests.support.tiny_assignment import CORRECT_CODE, NOTEBOOK_FILENAME, make_notebook_json

HEADER = "Identifier,Full name,Status,Grade,Maximum Grade,Last modified (submission)\n"
LATE = "Submitted for grading - 3 days 2 hours late"


def make_worksheet(statuses, modified_at="-"):
    rows = [
        f'Participant {number},Student No{number},"{status}",,10,"{modified_at}"\n'
        for number, status in statuses.items()
    ]
    return HEADER + "".join(rows)


def grade_download(instructor, numbers, code=CORRECT_CODE):
    """Grade a Moodle download in which each of the participants `numbers` earns 4 of 10."""
    notebook = make_notebook_json(code, proof=None)
    members = {
        f"Student No{number}_{number}_assignsubmission_file_/{NOTEBOOK_FILENAME}": notebook
        for number in numbers
    }
    instructor.write_config(TEN_PERCENT_PER_DAY)
    instructor.run_command("grade", instructor.write_download(members))


def test_table_feedback_and_export_agree_on_the_penalty(instructor):
    statuses = {
        1: LATE,
        2: "Submitted for grading - Graded",
        3: "Draft (not submitted)",
        4: "Submitted for grading - 5 mins 1 sec late - Extension granted until: Friday, 5 March",
        5: "Zur Bewertung abgegeben - 3 Tage 2 Stunden später",
        6: LATE,
    }
    grade_download(instructor, statuses)
    instructor.run_command("grade", "--due", DEADLINE)
    for student_id in "46":
        instructor.run_command("extend", student_id, 2)
    output = instructor.export_grades(make_worksheet(statuses), "--feedback", "back.zip")
    expected_totals = {1: "2.4", 2: "4", 3: "4", 4: "3.6", 5: "4", 6: "3.2"}
    assert import_moodle_grades(instructor.stdout) == expected_totals
    assert "3 Student No3: is a draft" in output
    assert "in English" in output
    pages = import_moodle_feedback("back.zip", {number: [number] for number in statuses})
    assert "2.4" in pages[1] and "late penalty of 1.6" in pages[1].lower()

    rows = instructor.grade_submissions()
    assert {int(student_id): row["total"] for student_id, row in rows.items()} == expected_totals
    assert "draft" in rows["3"]["notes"]
    assert [key for key in rows if "cannot be applied" in rows[key]["notes"]] == ["5"]


def test_status_belongs_to_the_attempt_that_the_worksheet_describes(instructor):
    grade_download(instructor, [1])
    instructor.export_grades(make_worksheet({1: "Submitted for grading"}))
    grade_download(instructor, [1], f"{CORRECT_CODE}  # resubmitted")
    instructor.export_grades(make_worksheet({1: LATE}))
    assert import_moodle_grades(instructor.stdout) == {1: "2.4"}
    grade_download(instructor, [1])
    assert instructor.refresh_grade_table()["1"]["total"] == "4"


@pytest.mark.parametrize(("days_before_now", "expected_total"), [(2, "4"), (6, "2.4")])
def test_lateness_of_work_newer_than_the_download_is_not_applied(
    instructor, days_before_now, expected_total
):
    grade_download(instructor, [1])
    now = datetime.now(UTC)
    for path in instructor.output_directory.glob("attempts/1/**/*.json"):
        earlier_time = f'"{(now - timedelta(days=5)).isoformat()}"'
        path.write_text(re.sub(r'"\d{4}-\d\d-\d\dT.*?"', earlier_time, path.read_text()))
    modified_at = f"{now - timedelta(days=days_before_now):%A, %d %B %Y, %I:%M %p}"
    output = instructor.export_grades(make_worksheet({1: LATE}, modified_at))
    assert import_moodle_grades(instructor.stdout) == {1: expected_total}
    assert ("after the download" in output) == (expected_total == "4")
    grade_download(instructor, [1])
    instructor.export_grades(make_worksheet({1: LATE}, modified_at))
    assert import_moodle_grades(instructor.stdout) == {1: "2.4"}
