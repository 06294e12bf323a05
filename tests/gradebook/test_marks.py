"""A manual grade counts for as long as the student's answer does."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lipkit.notebook.exceptions import UsageError
from lipkit.notebook.metadata import is_solution
from lipkit_grader.authoring.assignment import fill_model_answers
from lipkit_grader.autograder.batch import AutogradeResult
from lipkit_grader.gradebook.code_dependencies import find_code_used_by_tests
from lipkit_grader.gradebook.grades import compute_grades
from lipkit_grader.gradebook.marking import MarkConflictError, save_group_grade, save_manual_grade
from lipkit_grader.gradebook.models import WHOLE_SUBMISSION, ChangedInput, ManualGrade
from lipkit_grader.pipeline import grade
from tests.support.course import load_assignment
from tests.support.instructor import SHEET, get_totals
from tests.support.tiny_assignment import (
    ASSIGNMENT_NAME,
    INCORRECT_CODE,
    NOTEBOOK_FILENAME,
    UNDECIDED_CODE,
    fake_autograde,
    make_notebook_json,
)


@pytest.mark.parametrize("method_name", ["save_mark", "save_mark_with_nbgrader"])
def test_mark_stops_counting_when_the_proof_changes(instructor, method_name):
    save_mark = getattr(instructor, method_name)
    instructor.grade_submissions(a=make_notebook_json(INCORRECT_CODE, "A careful proof."))
    save_mark("a", 5, comment="Lovely.")
    rows = instructor.grade_submissions(a=make_notebook_json(proof="A careful proof."))
    assert rows["a"]["total"] == "9"
    assert "Lovely." in instructor.read_feedback("a")

    row = instructor.grade_submissions(a=make_notebook_json(proof="Trivial."))["a"]
    assert (row["manual_score"], row["unmarked"], row["total"]) == ("", "1", "")
    assert "Exercise 1.2 changed after it was marked" in row["notes"]
    assert "Lovely." not in instructor.read_feedback("a")
    assert "--allow-unmarked" in instructor.export_grades(SHEET, expected_status=1)
    assert instructor.export_total("--allow-unmarked") == "4"
    with instructor.open_gradebook() as gradebook:
        submission = gradebook.find_submission(ASSIGNMENT_NAME, "a")
        assert (submission.score, submission.needs_manual_grade) == (4, True)

    suggestion = instructor.get_mark("a").suggestion
    assert suggestion.manual_grade == ManualGrade(5, "Lovely.")
    assert suggestion.changed_inputs == (ChangedInput.ANSWER,)
    with instructor.open_store() as store:
        marked_notebook = store.read_notebook("a", suggestion.notebook_key)
    assert marked_notebook.cells[-1].source == "A careful proof."
    assert instructor.grade_submissions("--keep-marks")["a"]["total"] == ""
    save_mark("a", 5)
    assert instructor.export_total() == "9"


def test_override_follows_the_code_that_its_test_uses(instructor):
    code = f"{INCORRECT_CODE} * scale"
    instructor.grade_submissions(
        a=make_notebook_json(INCORRECT_CODE, None, added_code="unused = 1"),
        b=make_notebook_json(f"{code}\nscale = 1", None, added_code="factor = 1"),
        c=make_notebook_json(
            f"{INCORRECT_CODE} if x < 9 else helper", None, added_code="helper = 1"
        ),
    )
    for student_id in "abc":
        instructor.save_mark(student_id, 3, "test", comment="Close.", flagged=True)
    rows = instructor.grade_submissions(
        a=make_notebook_json(INCORRECT_CODE, None, added_code="unused = 2"),
        b=make_notebook_json(f"{code}\nscale = 1.0", None, added_code="factor = 1"),
        c=make_notebook_json(
            f"{INCORRECT_CODE} if x < 9 else helper", None, added_code="helper = 2"
        ),
    )
    assert get_totals(rows) == ["3", "", ""]
    assert instructor.get_mark("a", "test").manual_grade == ManualGrade(3, "Close.", flagged=True)
    assert "changed after it was marked" not in rows["a"]["notes"]


def test_another_exercise_is_not_among_the_code_that_a_test_uses():
    nb = fill_model_answers(load_assignment())
    for cell in filter(is_solution, nb.cells):
        cell.source = f"import numpy as np\n{cell.source}"
        cell.metadata["lipkit"] = {"answered": True}
    first_code, second_code = list(find_code_used_by_tests(nb.cells).values())[:2]
    assert len(first_code) == len(second_code) == 1
    assert first_code != second_code


def test_fixing_an_overridden_check_proposes_the_new_automatic_score(instructor):
    instructor.grade_submissions(a=make_notebook_json(INCORRECT_CODE, None))
    instructor.save_mark("a", 1, "test")
    assert instructor.grade_submissions(a=make_notebook_json(proof=None))["a"]["total"] == ""
    assert instructor.get_mark("a", "test").proposed_grade == ManualGrade(4)
    assert not instructor.save_mark("a", 4, "test").is_overridden


def test_new_file_is_reported_and_leaves_a_written_answer_marked(instructor):
    instructor.grade_submissions(a=make_notebook_json())
    instructor.save_mark("a", 5)
    files = {NOTEBOOK_FILENAME: make_notebook_json(), "note.txt": "Sorry that this is late."}
    row = instructor.grade_submissions(a=files)["a"]
    assert (row["total"], row["notes"].split("; ")[-1]) == ("9", "note.txt arrived after marking")
    assert "A file arrived after marking" in instructor.export_grades(SHEET)
    instructor.edit_solution(points=3)
    instructor.grade_submissions("--keep-marks")
    assert instructor.get_mark("a").new_file_names == ("note.txt",)
    assert not instructor.save_mark("a", 2.5).needs_review
    assert "note.txt" not in instructor.refresh_grade_table()["a"]["notes"]


def test_notes_disappear_with_their_causes(instructor):
    files = {NOTEBOOK_FILENAME: make_notebook_json(UNDECIDED_CODE, None), "proofs.pdf": "%PDF"}
    notes = instructor.grade_submissions(a=files)["a"]["notes"]
    assert "awaits a marker" in notes
    assert "proofs.pdf may hold it" in notes
    instructor.save_mark("a", 0, "test")
    instructor.save_mark("a", 6)
    notes = instructor.refresh_grade_table()["a"]["notes"]
    assert notes == "Exercise 1.1: a marker decided the check's score"


def test_export_reports_unscored_held_work_and_flags(instructor):
    instructor.grade_submissions(a=make_notebook_json(), b="{")
    instructor.save_mark("a", 6, flagged=True)
    output = instructor.export_grades(SHEET)
    assert "Held work has no total: b." in output
    assert "An answer is flagged: a." in output


def test_held_work_is_marked_against_the_questions(instructor):
    instructor.grade_submissions(a="{")
    instructor.save_mark("a", 7, WHOLE_SUBMISSION)
    instructor.save_mark("a", 5)
    assert instructor.export_total() == "7"
    instructor.save_mark("a", None, WHOLE_SUBMISSION)
    assert "--allow-unmarked" in instructor.export_grades(SHEET, expected_status=1)
    instructor.save_mark("a", 3, "test")
    row = instructor.grade_submissions()["a"]
    assert (row["status"], row["total"], instructor.export_total()) == ("held", "8", "8")
    assert "check's score" not in row["notes"]


def test_group_of_identical_answers_is_saved_atomically(instructor):
    instructor.grade_submissions(
        a=make_notebook_json(proof="It is  linear."),
        b=make_notebook_json(INCORRECT_CODE, "It is\nlinear. "),
        c=make_notebook_json(proof="It is affine."),
        d={NOTEBOOK_FILENAME: make_notebook_json(proof="It is linear."), "more.pdf": "%PDF"},
    )
    a, b, c, d = (instructor.get_mark(student_id) for student_id in "abcd")
    assert a.group_digest == b.group_digest != c.group_digest
    assert (d.group_digest, d.text_digest) == ("", a.text_digest)
    manual_grade = ManualGrade(5, marker="Ada")
    with instructor.open_store() as store:
        with pytest.raises(MarkConflictError):
            save_group_grade(store, "proof", manual_grade, {"a": a.version_token, "b": "outdated"})
        save_group_grade(store, "proof", manual_grade, {"a": a.version_token, "b": b.version_token})
    assert get_totals(instructor.refresh_grade_table()) == ["9", "5", "", ""]
    assert instructor.get_mark("b").manual_grade.marker == "Ada"


def test_undecided_test_is_unmarked(instructor):
    row = instructor.grade_submissions(a=make_notebook_json(UNDECIDED_CODE, proof=None))["a"]
    assert (row["unmarked"], row["total"]) == ("1", "")
    instructor.export_grades(SHEET, expected_status=1)
    instructor.save_mark("a", 0, "test")
    assert instructor.export_total() == "0"
    assert instructor.save_mark("a", None, "test").is_pending


def test_whole_submission_mark_counts_until_the_held_submission_changes(instructor):
    instructor.grade_submissions(a=make_notebook_json()[:100])
    instructor.save_mark("a", 7.5, WHOLE_SUBMISSION, comment="From the printout.")
    row = instructor.grade_submissions()["a"]
    assert (row["status"], row["total"], instructor.export_total()) == ("held", "7.5", "7.5")
    assert instructor.grade_submissions(a=make_notebook_json()[:101])["a"]["total"] == ""
    instructor.export_grades(SHEET, expected_status=1)
    row = instructor.grade_submissions(a=make_notebook_json(INCORRECT_CODE, proof=None))["a"]
    assert row["total"] == "0"
    assert "by hand does not count" in row["notes"]


def test_marks_are_restored_after_a_run_that_holds_the_submission(instructor, monkeypatch):
    instructor.grade_submissions(a=make_notebook_json())
    instructor.save_mark_with_nbgrader("a", 5, comment="Good.")
    with monkeypatch.context() as patch:
        held_result = AutogradeResult(None, ["the disk is full"])
        patch.setattr(grade, "compute_fingerprint", lambda *_: "another grader")
        patch.setattr(grade, "autograde_submissions", lambda *_: [("a", held_result)])
        assert "a: 9 of 10 -> held (the disk is full)" in instructor.run_command("grade")
        assert instructor.export_total() == "9"
        assert instructor.grade_submissions("--keep-marks")["a"]["status"] == "held"
    assert not (instructor.output_directory / "autograded" / "a" / ASSIGNMENT_NAME).exists()
    with instructor.open_gradebook() as gradebook:
        assert gradebook.find_submission(ASSIGNMENT_NAME, "a").score == 0
    assert instructor.grade_submissions()["a"]["total"] == "9"
    assert instructor.get_student_grade("a").comments == {"proof": "Good."}


def test_outdated_version_token_is_rejected(instructor):
    instructor.grade_submissions(a=make_notebook_json())
    outdated_token = instructor.get_mark("a").version_token
    instructor.grade_submissions(a=make_notebook_json(proof="Another."))
    with instructor.open_store() as store, pytest.raises(MarkConflictError) as error_info:
        save_manual_grade(store, "a", "proof", ManualGrade(6), outdated_token)
    assert error_info.value.mark == instructor.get_mark("a")
    assert error_info.value.mark.is_pending


@pytest.mark.parametrize("score", [-1, 6.5, float("nan"), float("inf")])
def test_score_out_of_range_is_rejected(instructor, score):
    instructor.grade_submissions(a=make_notebook_json())
    with pytest.raises(UsageError, match="from 0 to 6"):
        instructor.save_mark("a", score)


def test_only_one_of_several_concurrent_saves_succeeds(instructor):
    instructor.grade_submissions(a=make_notebook_json())
    token = instructor.get_mark("a").version_token

    def try_save_score(store, score):
        with store:
            try:
                return save_manual_grade(store, "a", "proof", ManualGrade(score), token).score
            except MarkConflictError:
                return None

    stores = [instructor.open_store() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        saved_scores = pool.map(try_save_score, stores, [1, 2, 3, 4])
    assert [score for score in saved_scores if score] == [instructor.get_mark("a").score]


def test_marks_saved_during_grading_are_retained(instructor, monkeypatch):
    def grade_while_marking(*args):
        for student_and_result in fake_autograde(*args):
            instructor.save_mark("b", 3)
            yield student_and_result

    instructor.grade_submissions(a=make_notebook_json(), b=make_notebook_json())
    monkeypatch.setattr(grade, "compute_fingerprint", lambda *_: "another grader")
    monkeypatch.setattr(grade, "autograde_submissions", grade_while_marking)
    assert instructor.grade_submissions(a=make_notebook_json(INCORRECT_CODE))["b"]["total"] == "7"


def test_open_store_reads_marks_saved_by_another_connection(instructor):
    instructor.edit_solution(scheme=["Slope.", "Bound."])
    instructor.grade_submissions(a=make_notebook_json())
    with instructor.open_store() as store:
        initial_mark = compute_grades(store)[0].marks["proof"]
        manual_grade = ManualGrade(2, selected_item_ids=(1,), flagged=True, marker="Ada")
        save_manual_grade(store, "a", "proof", manual_grade, initial_mark.version_token)
        instructor.save_mark_with_nbgrader("a", 4)
        updated_mark = compute_grades(store)[0].marks["proof"]
        assert updated_mark.manual_grade == ManualGrade(4, selected_item_ids=(1,), flagged=True)
        assert updated_mark.manual_grade.adjustment == 1
        token = updated_mark.version_token
        assert save_manual_grade(store, "a", "proof", ManualGrade(), token) == initial_mark


def test_total_above_the_maximum_requires_allow_extra(instructor):
    instructor.grade_submissions(a=make_notebook_json())
    instructor.save_mark_with_nbgrader("a", 6, extra_credit=100)
    assert "above the maximum of 10: a (110)" in instructor.export_grades(SHEET, expected_status=1)
    assert "extra credit of 100" in instructor.refresh_grade_table()["a"]["notes"]
    assert instructor.export_total("--allow-extra") == "110"
