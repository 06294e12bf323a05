"""Tests of course.toml: what it accepts, and where its title and deadlines appear."""

import json
from datetime import UTC, datetime

import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.index_page import is_index_page, merge_index_pages
from lipkit.notebook.loader import load_submission
from lipkit.notebook.outline import get_header_field
from lipkit.notebook.written_answers import may_hold_answer
from lipkit_grader.authoring.assignment import Assignment
from lipkit_grader.authoring.build import find_course_differences, generate_course_files
from lipkit_grader.authoring.course_settings import CourseSettings, load_course_settings
from lipkit_grader.gradebook.versions import compute_version_key
from lipkit_grader.pipeline import build
from tests.support.adaptable_course import (
    MORE_NAME,
    SUMS_NAME,
    edit_solution,
    get_solution_path,
    release_notebook,
    set_source,
    write_course,
)
from tests.support.course import REPOSITORY_ROOT, has_current_stamp, mark_as_built

DETAILS = """title = "Cost <b>*in*</b> dollars"
instructor = "A. N. Other"
[assignments.01]
due = 2027-02-01T23:59:00-05:00
"""
DEADLINE_TEXT = "Monday 1 February 2027, 23:59 (UTC-05:00)"


def test_file_is_optional(tmp_path):
    assert load_course_settings(tmp_path) == CourseSettings()


def test_commented_examples_of_the_shipped_file_are_valid(tmp_path):
    lines = (REPOSITORY_ROOT / "course.toml").read_text("utf-8").splitlines()
    examples = [line.removeprefix("# ") for line in lines if "=" in line or "[" in line]
    (tmp_path / "course.toml").write_text("\n".join(examples), "utf-8")
    (tmp_path / "solutions").symlink_to(REPOSITORY_ROOT / "solutions")
    assert load_course_settings(tmp_path).title


@pytest.mark.parametrize(
    ("skip", "expected"),
    [('["1.1"]', {"1.1"}), ("[1.10]", {"1.10"}), ("[1.1, 1.2]", {"1.1", "1.2"}), ("1.2", {"1.2"})],
)
def test_exercise_may_be_a_number_and_the_file_may_have_a_bom(tmp_path, skip, expected):
    write_course(tmp_path, f"\ufeff[assignments.sums]\nskip = {skip}")
    edit_solution(tmp_path, set_source("proof_prompt", "### Exercise 1.10. A proof"))
    assert load_course_settings(tmp_path).skips == {SUMS_NAME: expected}


@pytest.mark.parametrize(
    "due",
    ["2027-02-01T23:59:00-05:00", '"2027-02-01 23:59 America/New_York"', '"2027-02-02 04:59 UTC"'],
)
def test_deadline_has_an_offset_or_a_named_zone(tmp_path, due):
    write_course(tmp_path, f"[assignments.01_sums]\ndue = {due}")
    deadline = Assignment(get_solution_path(tmp_path)).deadline
    assert deadline == datetime(2027, 2, 2, 4, 59, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("title = Sums", "not valid TOML.*line 1"),
        ('titel = "Sums"', "unknown key 'titel'"),
        ('instructor = ["A", "B"]', "instructor must be one string"),
        ("[assignment.01]", "unknown key 'assignment'"),
        ("[[assignments]]", "a table of its own"),
        ('[assignments]\n01 = ["1.1"]', "must be a table"),
        ("[assignments.07]", "no assignment '07'. Choose from: 01_sums"),
        ("[assignments.01]\n[assignments.01_sums]", "second table for 01_sums"),
        ('[assignments.01]\nskips = ["1.1"]', "unknown key 'skips'"),
        ('[assignments.01]\nskip = ["2.1"]', "'2.1', which is not an exercise.*1.1, 1.2, 1.3"),
        ("[assignments.02]\nskip = [2.1, 2.2]", "every exercise"),
        ("[assignments.01]\ndue = 2027-02-01", "no time of day"),
        ("[assignments.01]\ndue = 2027-02-01T23:59:00", "no time zone"),
        ('[assignments.01]\ndue = "2027-02-01 23:59 Mars/Base"', "unknown time zone"),
        ('[assignments.01]\ndue = "1/2/2027"', "not a date and time"),
        ('title = "é"'.encode("utf-16"), "not in UTF-8"),
    ],
)
def test_error_names_the_file_and_the_cause(tmp_path, text, cause):
    write_course(tmp_path, text)
    with pytest.raises(UsageError, match=rf"course\.toml.*{cause}"):
        load_course_settings(tmp_path)


def test_details_reach_the_notebook_and_the_index_page_as_text(tmp_path):
    nb = release_notebook(write_course(tmp_path, DETAILS))
    escaped_title = r"Cost &lt;b&gt;\*in\*&lt;/b&gt; dollars"
    fields = [get_header_field(nb, name) for name in ("Course", "Instructor", "Due")]
    assert fields == [escaped_title, "A. N. Other", DEADLINE_TEXT]

    first_page, second_page = (
        generate_course_files([get_solution_path(tmp_path, name)])["README.md"].decode()
        for name in (SUMS_NAME, MORE_NAME)
    )
    page = merge_index_pages(first_page, second_page)
    assert page.startswith(f"# {escaped_title}\n\n**Instructor:** A. N. Other\n")
    assert "| You need | Due |" in page and f"| arithmetic | {DEADLINE_TEXT} |" in page
    assert is_index_page(page) and not may_hold_answer("README.md", page.encode())


def test_new_details_need_no_run_and_change_no_version(tmp_path, monkeypatch):
    path = mark_as_built(get_solution_path(write_course(tmp_path, DETAILS)))
    mark_as_built(get_solution_path(tmp_path, MORE_NAME))
    submission = {path.name: json.dumps(release_notebook(tmp_path)).encode()}
    version_key = compute_version_key(Assignment(path))

    write_course(tmp_path, DETAILS.replace("02-01", "02-08").replace("Cost", "Price"))
    assert has_current_stamp(path) and compute_version_key(Assignment(path)) == version_key
    merged = load_submission(submission, Assignment(path).student_notebook)
    assert merged.notes == [] and not merged.student_content

    monkeypatch.setattr(build, "execute_and_save_solution", lambda *_: pytest.fail("executed"))
    build.build_course(tmp_path, [], print)
    assert "8 February" in (tmp_path / "course" / "README.md").read_text("utf-8")
    assert find_course_differences(tmp_path) == []
