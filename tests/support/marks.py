"""Saving a mark as the marking page does, without a server."""

from lipkit_grader.gradebook.grades import compute_grades
from lipkit_grader.gradebook.marking import save_manual_grade
from lipkit_grader.gradebook.models import WHOLE_SUBMISSION, ManualGrade


def save_mark(store, student_id, score, cell_id, **fields):
    """Save `ManualGrade(score, **fields)` in `store`, and return the updated mark."""
    (grade,) = compute_grades(store, [student_id])
    mark = grade.whole_submission_mark if cell_id == WHOLE_SUBMISSION else grade.marks[cell_id]
    manual_grade = ManualGrade(score, **fields)
    return save_manual_grade(store, student_id, cell_id, manual_grade, mark.version_token)
