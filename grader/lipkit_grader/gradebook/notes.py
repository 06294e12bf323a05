"""The notes on a student's grade. They are derived on every read, so none outlives its cause."""

from collections.abc import Iterator

from lipkit.notebook.repair_log import format_list

from ..results import format_score
from .models import ChangedInput, Mark, StudentGrade, format_days


def add_notes(grade: StudentGrade) -> None:
    """Describe overrides, pending reviews, the late penalty and the extension in `grade`."""
    adjustments, notes = grade.adjustments, grade.notes
    if not any(mark.is_pending and not mark.is_answered for mark in grade.marks.values()):
        notes = [note for note in notes if note not in grade.record.review_notes]
    for cell_id, mark in grade.marks.items():
        if mark.is_pending or mark.suggestion or not mark.manual_grade.is_empty:
            label = grade.questions[cell_id].label
            adjustments += _describe_adjustments(mark, label)
            notes += _describe_state(mark, label)
    if names := sorted({name for mark in grade.marks.values() for name in mark.new_file_names}):
        notes.append(f"{format_list(names)} arrived after marking")
    whole_mark = grade.whole_submission_mark
    if whole_mark and grade.uses_whole_submission_mark:
        if grade.has_score:
            adjustments.append("the total was given by hand")
        elif whole_mark.is_stale:
            notes.append("changed after it was given a total by hand")
    elif whole_mark:
        adjustments.append("each question is marked by hand")
    if grade.late_penalty:
        penalty = format_score(grade.late_penalty)
        adjustments.append(f"late penalty of {penalty} ({grade.penalty_label})")
    if grade.extension_days:
        notes.append(f"extension of {format_days(grade.extension_days)}")
    # The marks of one exercise share a label, so they can produce duplicate notes.
    grade.notes = list(dict.fromkeys(notes + adjustments))


def _describe_adjustments(mark: Mark, label: str) -> Iterator[str]:
    if mark.is_undecided and mark.manual_grade.score is not None:
        yield f"{label}: a marker decided the check's score"
    elif mark.is_overridden and not mark.is_manual:
        old_score, new_score = mark.auto_score or 0, mark.manual_grade.score or 0
        change = f"{format_score(old_score)} to {format_score(new_score)}"
        yield f"{label}: a marker changed the check's score from {change}"
    if extra_credit := mark.manual_grade.extra_credit:
        yield f"{label}: extra credit of {format_score(extra_credit)}"


def _describe_state(mark: Mark, label: str) -> Iterator[str]:
    if (mark.manual_grade.score or 0) > mark.max_points:
        yield f"{label}: the mark is more than its {format_score(mark.max_points)} points"
    if mark.is_stale:
        if mark.suggestion and mark.suggestion.changed_inputs != (ChangedInput.FILES,):
            yield f"{label} changed after it was marked"
    elif mark.is_pending and mark.answer.is_new_question:
        yield f"{label} was not in the student's release in this form, and awaits a marker"
    elif mark.is_pending and mark.is_undecided:
        yield f"{label}: the check's score awaits a marker"
