"""Rules that interpret a cell's history: its `StoredMark` objects for one student, oldest first."""

from dataclasses import replace

from .manual_scores import drop_deleted_items, rescale_grade
from .models import ChangedInput, ManualGrade, MarkInputs, StoredMark, SuggestedGrade
from .rubric import Rubric, compute_ratio


def find_mark(history: list[StoredMark], inputs: MarkInputs) -> StoredMark | None:
    return next((mark for mark in history if mark.inputs.is_same_answer(inputs)), None)


def find_manual_grade(history: list[StoredMark], inputs: MarkInputs, rubric: Rubric) -> ManualGrade:
    """Return the manual grade entered for `inputs`, out of their points, or an empty one."""
    mark = find_mark(history, inputs)
    return rescale_grade(mark, rubric.rescale(inputs.max_points)) if mark else ManualGrade()


def find_transferable_mark(
    history: list[StoredMark], inputs: MarkInputs, is_answered: bool
) -> StoredMark | None:
    """Return the latest mark that still applies although the documents in `inputs` differ.

    A mark applies if its marker saw every document. It also applies if it awarded points to an
    answer that was wholly in its cell. Otherwise a new document may be the answer itself. A mark
    that was given before its question had a rubric test applies whatever that test decides.
    """
    for mark in reversed(history):
        differences = set(mark.inputs.list_differences(inputs))
        if not mark.inputs.result_digest:
            differences.discard(ChangedInput.RESULT)
        if differences - {ChangedInput.FILES}:
            continue
        is_self_contained = is_answered and not mark.seen_checksums and mark.manual_grade.score != 0
        if is_self_contained or mark.seen_checksums.issuperset(inputs.document_checksums):
            return mark
    return None


def transfer_mark(mark: StoredMark, inputs: MarkInputs, is_same_submission: bool) -> StoredMark:
    """Return `mark` as a mark for `inputs`. It keeps the points out of which it was given."""
    unseen_checksums = tuple(sorted(set(inputs.document_checksums) - mark.seen_checksums))
    if is_same_submission and not mark.unseen_checksums:
        unseen_checksums = ()  # these files were already attached when it was marked
    inputs = replace(inputs, max_points=mark.inputs.max_points)
    return replace(mark, inputs=inputs, unseen_checksums=unseen_checksums)


def find_suggestion(
    history: list[StoredMark], inputs: MarkInputs, manual_grade: ManualGrade, rubric: Rubric
) -> SuggestedGrade | None:
    """Return a grade that was entered for other inputs, unless `manual_grade` has a score."""
    previous = find_previous_mark(history, inputs) if manual_grade.score is None else None
    if previous is None:
        return None
    return SuggestedGrade(
        manual_grade=drop_deleted_items(rescale_grade(previous, rubric), rubric),
        max_points=inputs.max_points,
        changed_inputs=previous.inputs.list_differences(inputs),
        notebook_key=previous.notebook_key,
        attempt_number=previous.attempt_number,
    )


def needs_manual_score(
    history: list[StoredMark],
    inputs: MarkInputs,
    manual_grade: ManualGrade,
    final_auto_score: float | None,
) -> bool:
    """Return whether a marker has to enter a score for `inputs`.

    `final_auto_score` is None if the cell has no automatic score, or if that score is undecided.
    """
    if manual_grade.score is not None:
        return False
    if final_auto_score is None:
        return True
    previous = find_previous_mark(history, inputs)
    if previous is None:
        return False
    # A previous score needs no review if it equals the automatic score, either then or now.
    was_overridden = previous.manual_grade.score not in (
        None,
        previous.auto_score,
        final_auto_score * compute_ratio(previous.inputs.max_points, inputs.max_points),
    )
    lost_extra_credit = bool(previous.manual_grade.extra_credit and not manual_grade.extra_credit)
    return was_overridden or lost_extra_credit


def find_previous_mark(history: list[StoredMark], inputs: MarkInputs) -> StoredMark | None:
    """Return the latest mark for other inputs that has points, or else one with a comment."""
    candidates = [mark for mark in reversed(history) if not mark.inputs.is_same_answer(inputs)]
    with_points = [mark for mark in candidates if mark.manual_grade.has_points]
    with_comment = [mark for mark in candidates if mark.manual_grade.comment]
    return next(iter(with_points + with_comment), None)
