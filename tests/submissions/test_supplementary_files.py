"""Tests that a document or module outside the counted attempt is always reported."""

import io

import nbformat
import pytest
from nbformat import v4

from lipkit_grader.gradebook.models import WHOLE_SUBMISSION
from lipkit_grader.pipeline import grade
from tests.support.tiny_assignment import (
    CORRECT_CODE,
    INCORRECT_CODE,
    NOTEBOOK_FILENAME,
    make_notebook_json,
    write_zip,
)

# Two versions of a notebook whose proof is unanswered.
NO_PROOF = make_notebook_json(proof=None)
REVISED_NO_PROOF = make_notebook_json(f"{CORRECT_CODE}  # corrected", None)
PDF_FILES = {"proofs.pdf": "%PDF"}
CANVAS_SHEET = "Student,ID,Section,01 Tiny (7)\nPoints Possible,,,10\nOne,a,A,\n"


def get_totals(rows):
    return [row["total"] for row in rows.values()]


def test_empty_answer_needs_marking_if_any_attempt_may_hold_it(instructor):
    instructor.grade_submissions(
        document_earlier={NOTEBOOK_FILENAME: NO_PROOF, **PDF_FILES},
        document_later=NO_PROOF,
        format_unknown=NO_PROOF,
        no_document=NO_PROOF,
    )
    rows = instructor.grade_submissions(
        document_earlier=REVISED_NO_PROOF,
        document_later=PDF_FILES,
        format_unknown={"p.xopp": "ink"},
        no_document=REVISED_NO_PROOF,
    )
    assert get_totals(rows) == ["", "", "", "4"]
    assert "proofs.pdf in attempt 1 may hold it" in rows["document_earlier"]["notes"]
    expected_note = "Exercise 1.2, but proofs.pdf in attempt 2 may hold it"
    assert expected_note in rows["document_later"]["notes"]


def test_empty_answer_needs_marking_beside_any_file_that_is_not_ruled_out(instructor):
    second_notebook = nbformat.writes(v4.new_notebook(cells=[v4.new_markdown_cell("A proof.")]))
    inner_zip = write_zip(io.BytesIO(), PDF_FILES).getvalue()
    files = {
        "proofs.ipynb": second_notebook,
        "README.md": "A proof.",
        "proof.jfif": b"\xff\xd8",
        "proofs.rar": "Rar!",
        "proofs.py": "# A proof.",
        "outer.zip": write_zip(io.BytesIO(), {"inner.zip": inner_zip}).getvalue(),
    }
    submissions = {name: {NOTEBOOK_FILENAME: NO_PROOF, name: files[name]} for name in files}
    rows = instructor.grade_submissions(**submissions)
    assert get_totals(rows) == [""] * len(files)
    assert "proofs.ipynb may hold it" in rows["proofs.ipynb"]["notes"]
    with instructor.open_store() as store:
        attempt = store.get_attempt_store("outer.zip").get_attempt(1)
        assert attempt.read_preview_files()["outer/inner/proofs.pdf"] == b"%PDF"
    rows = instructor.grade_submissions(**dict.fromkeys(files, REVISED_NO_PROOF))
    assert [name for name in rows if rows[name]["total"]] == ["proofs.py"]  # listed as a module


def test_mark_becomes_stale_only_when_document_is_added_or_changed(instructor):
    instructor.grade_submissions(
        a=make_notebook_json(proof="See the PDF."),
        b={NOTEBOOK_FILENAME: NO_PROOF, **PDF_FILES},
        held=PDF_FILES,
    )
    instructor.save_mark("a", 0)
    instructor.save_mark("b", 6)
    rows = instructor.grade_submissions(a=PDF_FILES, b=REVISED_NO_PROOF)
    assert instructor.get_student_grade("a").marks["proof"].is_stale
    assert "proofs.pdf in attempt 2" in rows["a"]["notes"]
    assert rows["b"]["total"] == "10"

    instructor.save_mark("a", 6)
    with instructor.open_store() as store:
        grade.choose_and_grade_attempt(store, "held", 1)
    instructor.save_mark("held", 3, WHOLE_SUBMISSION)
    changed_pdf = {"proofs.pdf": "%PDF other"}
    rows = instructor.grade_submissions(a={"renamed.pdf": "%PDF"}, b=changed_pdf, held=changed_pdf)
    assert get_totals(rows) == ["10", "", ""]


def test_export_fails_if_grading_stopped_before_new_document(instructor, monkeypatch):
    instructor.grade_submissions(a=NO_PROOF)
    monkeypatch.setattr(grade, "autograde_submissions", lambda *_: [])
    instructor.grade_submissions(a=PDF_FILES)
    assert "Grading stopped" in instructor.export_grades(CANVAS_SHEET, expected_status=1)


@pytest.mark.parametrize("is_overridden", [False, True])
def test_failed_check_needs_marking_if_referenced_module_arrives_later(instructor, is_overridden):
    notebook = make_notebook_json(f"{INCORRECT_CODE}  # %run helpers.py", None)
    first_attempt = {NOTEBOOK_FILENAME: notebook, "helpers.py": "k = 1"}
    instructor.grade_submissions(
        module_only=first_attempt,
        resubmitted=first_attempt,
        unreferenced=make_notebook_json(INCORRECT_CODE, None),
    )
    if is_overridden:
        instructor.save_mark("module_only", 0, "test")
    new_module = {"helpers-1.py": "k = 2"}
    rows = instructor.grade_submissions(
        module_only=new_module,
        resubmitted={NOTEBOOK_FILENAME: notebook, **new_module},
        unreferenced=new_module,
    )
    assert get_totals(rows) == ["", "0", "0"]
    for student_id in ("module_only", "unreferenced"):
        assert "without helpers-1.py in attempt 2" in rows[student_id]["notes"]
