"""Tests that each exercise of the course that is outside the homework can be skipped alone.

They execute nothing. `python -m tests.try_skipping 04 4.3` executes an assignment with a skip.
"""

import pytest

from lipkit.notebook.filesystem import list_assignments
from lipkit.notebook.metadata import get_max_points
from lipkit.notebook.outline import (
    find_exercise_numbers,
    find_headings,
    find_minutes,
    get_exercise_labels,
    get_header_field,
    parse_exercise_label,
    parse_sections,
)
from lipkit_grader.authoring.citations import find_cited_numbers
from lipkit_grader.authoring.conditions import read_conditional_markdown
from lipkit_grader.authoring.course_settings import HOMEWORK_NAME, CourseSettings, read_notebook
from lipkit_grader.authoring.derived_text import format_duration
from lipkit_grader.authoring.preprocessors import prepare_solution
from lipkit_grader.authoring.references import find_reference_errors
from tests.support.course import REPOSITORY_ROOT

SOLUTION_PATHS = list_assignments(REPOSITORY_ROOT / "solutions")
COURSE = {
    name: read_notebook(path) for name, path in SOLUTION_PATHS.items() if name != HOMEWORK_NAME
}
EXERCISES = [
    (name, label.removeprefix("Exercise "))
    for name, nb in COURSE.items()
    for cell in nb.cells
    for heading in find_headings(cell)
    if (label := parse_exercise_label(heading)) and "[homework" not in heading
]


@pytest.mark.parametrize(("name", "number"), EXERCISES)
def test_exercise_can_be_skipped_alone(name, number):
    settings = CourseSettings(skips={name: frozenset([number])})
    errors = find_reference_errors(COURSE, settings, [name])
    for path in sorted(REPOSITORY_ROOT.glob("solutions/*/teaching_notes.md")):
        is_cited = number in find_cited_numbers(read_conditional_markdown(path, settings))
        if is_cited and path.parent.name != HOMEWORK_NAME:
            errors.append(f"{path} cites Exercise {number}.")
    assert not errors, "\n".join(errors)

    nb = prepare_solution(COURSE[name], name, [number])
    assert f"Exercise {number}" not in get_exercise_labels(nb).values()
    for section in parse_sections(nb):
        assert section.stated_points in (None, section.cell_points), section.line
    labels = get_exercise_labels(COURSE[name])
    other_cells = [cell for cell in COURSE[name].cells if labels[cell.id] != f"Exercise {number}"]
    assert get_header_field(nb, "Points").startswith(f"{sum(map(get_max_points, other_cells)):g} (")
    if minutes := sum(map(find_minutes, nb.cells)):
        assert get_header_field(nb, "Time").split(",")[0] == f"about {format_duration(minutes)}"


@pytest.mark.parametrize("name", [name for name in COURSE if name.startswith("0")])
def test_assignment_types_its_minutes_and_no_points_or_time(name):
    nb = COURSE[name]
    assert not get_header_field(nb, "Time") and not get_header_field(nb, "Points")
    for cell in nb.cells:
        assert find_minutes(cell) or not find_exercise_numbers(cell), cell.id
    assert [section.line for section in parse_sections(nb) if section.stated_points] == []
