"""Tests of the deadline in course.toml, and of its precedence."""

from datetime import datetime

from tests.support.tiny_assignment import ASSIGNMENT_NAME, make_timestamped_files


def test_configured_deadline_applies_until_due_is_given(instructor):
    def grade_with_deadline(due, *options):
        """Return the stored deadline, and the command's output."""
        setting = f"[assignments.{ASSIGNMENT_NAME}]\ndue = {due}\n" if due else ""
        (instructor.course_root / "course.toml").write_text(setting)
        output = instructor.run_command("grade", *options)
        with instructor.open_store() as store:
            assert store.get_time_zone().tzname(None) == "UTC-05:00"
            return store.get_deadline(), output

    instructor.grade_submissions(a=make_timestamped_files("2027-02-02 12:00 UTC"))
    assert grade_with_deadline("2027-02-01T12:00:00-05:00")[0] == datetime(2027, 2, 1, 17)
    assert instructor.get_student_grade("a").is_late
    deadline, output = grade_with_deadline("2027-02-03T12:00:00-05:00")
    assert deadline == datetime(2027, 2, 3, 17) and "moves the deadline from Monday 1" in output
    assert not instructor.get_student_grade("a").is_late
    assert grade_with_deadline("")[0] == deadline
    for options in (["--due", "2027-02-05 12:00 -05:00"], []):
        deadline, output = grade_with_deadline("2027-02-04T12:00:00-05:00", *options)
        assert deadline == datetime(2027, 2, 5, 17) and "although course.toml has" in output
