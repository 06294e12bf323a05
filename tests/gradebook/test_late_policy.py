"""Deadlines, timestamps, late penalties and extensions."""

from datetime import datetime

import pytest

from lipkit.notebook import filesystem
from lipkit_grader.submissions.timestamps import TimestampError, parse_timestamp
from tests.support.instructor import DEADLINE, TEN_PERCENT_PER_DAY
from tests.support.tiny_assignment import (
    ASSIGNMENT_NAME,
    NOTEBOOK_FILENAME,
    make_notebook_json,
    make_timestamped_files,
)

PLUGIN_SOURCE = """\
import math
from nbgrader.plugins import BasePlugin

class TenPercentPerDay(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return score * 0.1 * math.ceil(total_seconds_late / 86400)
"""
PLUGIN_SETTING = 'c.AssignLatePenalties.plugin_class = "late_plugin.TenPercentPerDay"'
TWO_DAYS_LATE = "2027-02-03 12:00 EST"


@pytest.mark.parametrize(
    "text",
    [
        "2027-02-02 05:30:00.000000 UTC",
        "2027-02-02 00:30:00 -0500",
        "2027-02-02T00:30:00-05:00\r\n",
        "2027-02-02T05:30:00Z",
        "2027-02-01 21:30:00 PST",
        "2027-02-01 9:30 pm pst",
        "2027-02-02 00:30:00 GMT-0500",
        "2027-02-02 11:00 UTC+5:30",
        "2027-02-02 00:30 America/New_York",
        "2027-02-02 13:30 Singapore",
        "2027-02-02T00:30-05:00[America/New_York]",
        "Tue Feb 02 2027 00:30:00 GMT-0500 (Eastern Standard Time)",
        "Tue Feb  2 00:30:00 EST 2027",
        "1801546200",
    ],
)
def test_timestamp_is_converted_to_utc(text):
    assert parse_timestamp(text) == datetime(2027, 2, 2, 5, 30)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("2027-02-02 00:30:00", "no time zone"),
        ("2027-02-02 00:30:00 CST", "could mean several"),
        ("2027-02-02 00:30:00 Mars/Olympus", "unknown time zone"),
        ("02/03/2027 00:30 UTC", "day or the month first"),
        ("2027-02-02 UTC", "lacks part"),
        ("00:30 UTC", "lacks part"),
        ("2027-02-02 00:30 +9900", "not a date"),
        ("yesterday", "not a date"),
    ],
)
def test_ambiguous_or_invalid_timestamp_is_rejected(text, expected_message):
    with pytest.raises(TimestampError, match=expected_message):
        parse_timestamp(text)


def test_lateness_of_held_submissions_and_of_timestamps_without_a_zone(instructor):
    rows = instructor.grade_submissions(
        "--due",
        DEADLINE,
        held=make_timestamped_files("2027-02-02 00:30:00 -0500", "{"),
        on_time=make_timestamped_files("2027-02-01 23:59:00 -0500"),
        unzoned=make_timestamped_files("2027-02-02 00:30:00"),
        unzoned_week_late=make_timestamped_files("2027-02-09 00:30:00"),
    )
    assert [row["late"] for row in rows.values()] == ["late", "", "", "late"]
    assert "ambiguous" in rows["unzoned"]["notes"]
    instructor.write_config('c.Lateness.zone = "America/New_York"')
    row = instructor.refresh_grade_table()["unzoned"]
    assert (row["late"], row["notes"]) == ("late", "")


@pytest.mark.parametrize("setting", [TEN_PERCENT_PER_DAY, PLUGIN_SETTING])
def test_penalty_is_recomputed_after_marks_and_extensions(instructor, setting):
    filesystem.write_atomically(instructor.course_root / "late_plugin.py", PLUGIN_SOURCE)
    instructor.write_config(setting)
    instructor.grade_submissions("--due", DEADLINE, a=make_timestamped_files(TWO_DAYS_LATE))
    instructor.save_mark_with_nbgrader("a", 6)
    row = instructor.refresh_grade_table()["a"]
    assert (row["total"], row["notes"]) == ("8", "late penalty of 2 (2 days late)")
    with instructor.open_gradebook() as gradebook:
        assert gradebook.find_submission(ASSIGNMENT_NAME, "a").late_submission_penalty == 2
    for extension_days, expected in ((1, ("9", "late")), (2, ("10", "")), (0, ("8", "late"))):
        instructor.run_command("extend", "a", extension_days)
        row = instructor.refresh_grade_table()["a"]
        assert (row["total"], row["late"]) == expected
    with instructor.open_gradebook() as gradebook:
        gradebook.grant_extension(ASSIGNMENT_NAME, "a", weeks=1)
    assert instructor.refresh_grade_table()["a"]["total"] == "10"


def test_nbgrader_plugin_applies_and_a_missing_plugin_is_reported(instructor):
    instructor.write_config('c.LateSubmissionPlugin.penalty_method = "zero"')
    late_files = make_timestamped_files(TWO_DAYS_LATE, make_notebook_json(proof=None))
    assert instructor.grade_submissions("--due", DEADLINE, a=late_files)["a"]["total"] == "0"
    instructor.write_config('c.AssignLatePenalties.plugin_class = "absent.Plugin"')
    assert "plug-in cannot be loaded" in instructor.run_command("report", expected_status=1)


def test_extension_can_precede_the_submission(instructor):
    instructor.write_config(TEN_PERCENT_PER_DAY)
    (instructor.course_root / "class" / "a").mkdir(parents=True)
    instructor.run_command("grade", "class")
    assert "no deadline" in instructor.run_command("extend", "a", 3, expected_status=1)
    instructor.grade_submissions("--due", DEADLINE)
    instructor.run_command("extend", "a", 3)
    assert instructor.grade_submissions(a=make_timestamped_files(TWO_DAYS_LATE))["a"]["late"] == ""


def test_notes_report_a_penalty_that_cannot_be_applied(instructor):
    instructor.write_config(TEN_PERCENT_PER_DAY)
    canvas_members = {
        f"kim_LATE_11_1_{NOTEBOOK_FILENAME}": make_notebook_json(),
        f"lee_12_2_{NOTEBOOK_FILENAME}": make_notebook_json(),
    }
    instructor.run_command("grade", instructor.write_download(canvas_members))
    rows = instructor.grade_submissions(
        untimed=make_notebook_json(), timed=make_timestamped_files(TWO_DAYS_LATE)
    )
    has_note = {key: "cannot be applied" in row["notes"] for key, row in rows.items()}
    assert has_note == {"11": True, "12": False, "timed": True, "untimed": True}
    assert "no deadline" in rows["timed"]["notes"]
