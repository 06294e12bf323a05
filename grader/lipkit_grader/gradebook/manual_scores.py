"""Keeping a manual grade's score consistent with its rubric items, adjustment and maximum."""

from dataclasses import replace

from .models import ManualGrade, StoredMark
from .rubric import SCORE_DECIMALS, Rubric, compute_ratio


def reconcile_adjustment(manual_grade: ManualGrade, rubric: Rubric) -> ManualGrade:
    """Return `manual_grade` with the adjustment for which `rubric` gives its score."""
    score, item_ids = manual_grade.score, manual_grade.selected_item_ids
    if score is None or score == rubric.compute_score(item_ids, manual_grade.adjustment):
        return manual_grade
    adjustment = round(score - rubric.compute_base_score(item_ids), SCORE_DECIMALS)
    return replace(manual_grade, adjustment=adjustment)


def rescale_grade(mark: StoredMark, rubric: Rubric) -> ManualGrade:
    """Return the manual grade of `mark` out of `rubric.max_points`."""
    manual_grade = reconcile_adjustment(mark.manual_grade, rubric.rescale(mark.inputs.max_points))
    if manual_grade.score is None or mark.inputs.max_points == rubric.max_points:
        return manual_grade
    ratio = compute_ratio(rubric.max_points, mark.inputs.max_points)
    adjustment = round(manual_grade.adjustment * ratio, SCORE_DECIMALS)
    score = rubric.compute_score(manual_grade.selected_item_ids, adjustment)
    return replace(manual_grade, score=score, adjustment=adjustment)


def reprice_grade(manual_grade: ManualGrade, old_rubric: Rubric, new_rubric: Rubric) -> ManualGrade:
    """Return `manual_grade`, which was given under `old_rubric`, as `new_rubric` scores it."""
    manual_grade = reconcile_adjustment(manual_grade, old_rubric)
    item_ids, adjustment = manual_grade.selected_item_ids, manual_grade.adjustment
    old_base, new_base = (each.compute_base_score(item_ids) for each in (old_rubric, new_rubric))
    if old_rubric.has_priced_item(item_ids) != new_rubric.has_priced_item(item_ids):
        # Only one of the base scores includes the unallocated points, which must not be counted.
        change = round(new_rubric.sum_points(item_ids) - old_rubric.sum_points(item_ids), 2)
        adjustment = round(adjustment + old_base + change - new_base, SCORE_DECIMALS)
    elif old_base == new_base:
        return manual_grade
    if manual_grade.score is None:
        return manual_grade
    score = new_rubric.compute_score(item_ids, adjustment)
    return replace(manual_grade, score=score, adjustment=adjustment)


def drop_deleted_items(manual_grade: ManualGrade, rubric: Rubric) -> ManualGrade:
    """Return `manual_grade` without the selected ids that `rubric` lacks, if a rubric is stored.

    Stored marks retain these ids, so that undoing a deletion restores the selections.
    """
    if not manual_grade.selected_item_ids or not rubric.revision:
        return manual_grade
    items = rubric.get_items(manual_grade.selected_item_ids)
    return replace(manual_grade, selected_item_ids=tuple(sorted(item.item_id for item in items)))
