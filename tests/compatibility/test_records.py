"""Records that earlier versions wrote for 03_extension open, and are regraded, with every mark.

records-0.2.zip holds a `grading/` directory of lipkit 0.2.0 (commit 75c61bf), with a late penalty
of 10% a day, and marks.json, in which that version listed the marks that it read back. Each
student's id names their case: rubric items, an override, a flag, an extension, a stale mark, a PDF,
held work and so on.

extension-records-0.1.zip holds the demonstration class as lipkit 0.1 (commit 75f47b3) graded it,
with random scores that were saved through nbgrader's API. Its marks.json lists those scores.
"""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from lipkit.cli.main import main
from lipkit.notebook.repair_log import RepairType
from lipkit_grader.gradebook.directory import open_store
from lipkit_grader.gradebook.grades import compute_grades
from lipkit_grader.gradebook.models import WHOLE_SUBMISSION
from tests.support.course import (
    EXTENSION_NAME,
    create_course,
    read_feedback_page,
    read_grade_table,
)
from tests.support.instructor import get_totals


@pytest.fixture
def extract_records(tmp_path, monkeypatch):
    """Return a function that extracts an archive into a course, and returns its `grading/`."""
    monkeypatch.chdir(create_course(tmp_path, settings="c.Lateness.percent_per_day = 10\n"))
    monkeypatch.setattr(sys, "path", list(sys.path))

    def extract_archive(filename):
        with zipfile.ZipFile(Path(__file__).with_name(filename)) as archive:
            archive.extractall(tmp_path)
        return tmp_path / "grading"

    return extract_archive


def assert_regraded_with_rubric_tests(output_directory):
    """Assert that no regrade was refused, which would preserve the marks of any version."""
    with open_store(EXTENSION_NAME, output_directory) as store:
        grades = [grade for grade in compute_grades(store) if grade.is_graded]
    assert [grade.student_id for grade in grades if grade.is_outdated] == []
    assert any(grade.marks["ex8_plot"].decisions for grade in grades)


def read_expected_marks(output_directory):
    """Return marks.json. Its item lists include 0, which is not the number of any line."""

    def remove_zero(data):
        return data | {"items": list(filter(None, data["items"]))} if "items" in data else data

    return json.loads((output_directory.parent / "marks.json").read_text(), object_hook=remove_zero)


def serialize_manual_grade(manual_grade):
    return {
        "score": manual_grade.score,
        "comment": manual_grade.comment,
        "items": list(filter(None, manual_grade.selected_item_ids)),
        "flagged": manual_grade.flagged,
        "extra_credit": manual_grade.extra_credit,
    }


def read_marks(output_directory):
    """Return every student's marks in the format of marks.json."""
    marks_by_student = {}
    with open_store(EXTENSION_NAME, output_directory) as store:
        for grade in compute_grades(store):
            whole = grade.whole_submission_mark
            marks_by_student[grade.student_id] = {
                cell_id: serialize_manual_grade(mark.manual_grade)
                | {
                    "suggestion": mark.suggestion
                    and serialize_manual_grade(mark.suggestion.manual_grade)
                }
                for cell_id, mark in ({WHOLE_SUBMISSION: whole} if whole else grade.marks).items()
            }
    return marks_by_student


@pytest.mark.parametrize(
    ("command", "has_solutions"), [("report", True), ("report", False), ("grade", True)]
)
def test_command_preserves_marks_table_and_attempts(extract_records, command, has_solutions):
    output_directory = extract_records("records-0.2.zip")
    if not has_solutions:
        shutil.rmtree(output_directory.parent / "solutions")
    expected_marks = read_expected_marks(output_directory)
    expected_table = read_grade_table(output_directory)
    attempt_paths = output_directory.glob("attempts/*/*/*/files/*")
    expected_files = {path: path.read_bytes() for path in attempt_paths}
    # That version retained these notes after a marker had decided.
    expected_table["undecided"]["notes"] = "Exercise 3.3: a marker decided the check's score"
    expected_table["pdf"]["notes"] = expected_table["pdf"]["notes"].partition("; no answer")[0]
    assert len(expected_table) == 14 and len(expected_files) > 14
    (output_directory / "grades" / f"{EXTENSION_NAME}.csv").write_text("")
    shutil.rmtree(output_directory / "feedback")

    assert main([command, EXTENSION_NAME]) == 0

    assert read_marks(output_directory) == expected_marks
    with open_store(EXTENSION_NAME, output_directory) as store:
        (stored_mark,) = store.get_mark_history()["ticked", "ex7_answer"]
    assert stored_mark.manual_grade.selected_item_ids == (0, 2)
    table = read_grade_table(output_directory)
    for row in table.values():
        # A regrade adds this note, because the assignment's prompts have since been reworded.
        notes = row["notes"].replace(RepairType.EARLIER_VERSION.value, "").split("; ")
        row["notes"] = "; ".join(filter(None, notes))
    assert table == expected_table
    assert {path: path.read_bytes() for path in expected_files} == expected_files
    assert "Très bien." in read_feedback_page(output_directory, "ticked")
    assert "Entered in formgrader." in read_feedback_page(output_directory, "formgrader")
    if command == "grade":
        assert_regraded_with_rubric_tests(output_directory)


@pytest.mark.slow
def test_regrade_preserves_the_marks_and_totals_of_version_0_1(extract_records):
    output_directory = extract_records("extension-records-0.1.zip")
    expected_scores = json.loads((output_directory.parent / "marks.json").read_text())
    expected_totals = get_totals(read_grade_table(output_directory))

    assert main(["grade", EXTENSION_NAME]) == 0

    assert_regraded_with_rubric_tests(output_directory)
    assert get_totals(read_grade_table(output_directory)) == expected_totals
    marks = read_marks(output_directory)
    for student_id, scores in expected_scores.items():
        assert {cell_id: marks[student_id][cell_id]["score"] for cell_id in scores} == scores
        assert f"Comment for {student_id}" in read_feedback_page(output_directory, student_id)
