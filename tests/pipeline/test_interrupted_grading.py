"""Export refuses to run until an interrupted grading run has been completed."""

import pytest

from lipkit_grader.pipeline import grade
from tests.support.tiny_assignment import INCORRECT_CODE, NOTEBOOK_FILENAME, make_notebook_json

INTERRUPTED_EXIT_STATUS = 130
EXPORT_ARGS = ("export", "--feedback", "feedback.zip", "--allow-unmarked")


def raise_interrupt(*_args):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("interrupted_function", "is_grading_pending"),
    [("select_attempt", False), ("autograde_submissions", True)],
)
def test_export_detects_an_interrupted_run(
    instructor, monkeypatch, interrupted_function, is_grading_pending
):
    instructor.grade_submissions(a=make_notebook_json(INCORRECT_CODE))
    download_path = instructor.write_download({f"a/{NOTEBOOK_FILENAME}": make_notebook_json()})
    with monkeypatch.context() as patch:
        patch.setattr(grade, interrupted_function, raise_interrupt)
        instructor.run_command("grade", download_path, expected_status=INTERRUPTED_EXIT_STATUS)
    assert instructor.get_student_grade("a").record.is_grading_pending == is_grading_pending
    assert "stopped before it reached a" in instructor.run_command(*EXPORT_ARGS, expected_status=1)

    assert instructor.grade_submissions()["a"]["auto_score"] == "4"
    instructor.run_command(*EXPORT_ARGS)
