"""The schedules in docs/teaching.md agree with the assignments' exercises and times."""

import re

import pytest

from lipkit.notebook.outline import find_minutes
from lipkit_grader.authoring.assignment import Assignment
from tests.support.course import ASSIGNMENT_NAMES, REPOSITORY_ROOT, create_course

TEACHING_PAGE = (REPOSITORY_ROOT / "docs" / "teaching.md").read_text("utf-8")
MAX_WEEKLY_MINUTES = 6 * 60
SCHEDULE_ROW_PATTERN = re.compile(r"^\| (\d+)(?:-(\d+))? \| `(\w+)` \|", re.M)


def test_every_assignment_has_a_link_to_its_teaching_notes():
    assert re.findall(r"solutions/(\w+)/teaching_notes\.md", TEACHING_PAGE) == ASSIGNMENT_NAMES


@pytest.mark.parametrize(("heading", "week_count"), [("Five weeks", 5), ("A term of 14 weeks", 14)])
def test_schedule_fills_its_weeks_within_the_stated_hours(heading, week_count, tmp_path):
    assert "at most six hours of work a week" in TEACHING_PAGE
    section = TEACHING_PAGE.partition(f"### {heading}\n")[2].partition("\n#")[0]
    weeks_by_name = {
        name: range(int(first), int(last or first) + 1)
        for first, last, name in SCHEDULE_ROW_PATTERN.findall(section)
    }
    all_weeks = [week for weeks in weeks_by_name.values() for week in weeks]
    assert all_weeks == list(range(1, week_count + 1))
    create_course(tmp_path, weeks_by_name, settings="")
    (tmp_path / "course.toml").write_text(re.search(r"```toml\n(.*?)```", section, re.S)[1])
    for name, weeks in weeks_by_name.items():
        cells = Assignment(tmp_path / "solutions" / name / f"{name}.ipynb").student_notebook.cells
        assert 0 < sum(map(find_minutes, cells)) <= MAX_WEEKLY_MINUTES * len(weeks), name
