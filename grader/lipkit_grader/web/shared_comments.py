"""Conversion between a mark's own comment and a shared comment, which is a rubric item worth 0.

A comment becomes shared when it is reused, so that one edit corrects it for every student.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ..gradebook.grades import compute_grades
from ..gradebook.marking import save_manual_grade
from ..gradebook.models import Mark
from ..gradebook.rubric import NEW_ITEM_ID, Rubric, RubricItem
from ..gradebook.rubric_editing import save_rubric
from ..gradebook.store import GradebookStore

MAX_UNSHARED_COMMENTS = 20


def list_unshared_comments(marks: Iterable[Mark]) -> list[str]:
    """Return the most frequent comments of `marks`, which a marker may reuse."""
    counts = Counter(filter(None, (mark.manual_grade.comment.strip() for mark in marks)))
    return [comment for comment, _count in counts.most_common(MAX_UNSHARED_COMMENTS)]


def share_comment(store: GradebookStore, cell_id: str, marks: dict[str, Mark], text: str) -> int:
    """Return the id of the shared comment `text`, after adding it to the rubric if necessary.

    Each of `marks`, which is keyed by student id, selects the item in place of a comment that
    equals `text`.
    """
    rubric = store.get_rubric(cell_id)
    if not _find_comment_ids(rubric, text):
        items = [*rubric.items, RubricItem(NEW_ITEM_ID, 0.0, "", text)]
        rubric = save_rubric(store, cell_id, items, rubric.guidance, rubric.version_token).rubric
    item_id = _find_comment_ids(rubric, text)[0]
    for student_id, mark in marks.items():
        if mark.manual_grade.comment.strip() == text:
            item_ids = tuple(sorted({*mark.manual_grade.selected_item_ids, item_id}))
            manual_grade = replace(mark.manual_grade, comment="", selected_item_ids=item_ids)
            save_manual_grade(store, student_id, cell_id, manual_grade, mark.version_token)
    return item_id


def restore_unshared_comments(
    store: GradebookStore, previous_marks: dict[str, Mark], rubric: Rubric
) -> None:
    """Append to the comment of each of `previous_marks` its shared comments that `rubric` lacks."""
    item_ids = {item.item_id for item in rubric.items}
    for student_id, previous_mark in previous_marks.items():
        texts = [
            item.label
            for item in previous_mark.selected_items
            if not item.points and item.item_id not in item_ids
        ]
        if texts:
            mark = compute_grades(store, [student_id])[0].marks[previous_mark.cell_id]
            comment = "\n\n".join([*texts, mark.manual_grade.comment]).strip()
            manual_grade = replace(mark.manual_grade, comment=comment)
            save_manual_grade(store, student_id, mark.cell_id, manual_grade, mark.version_token)


def _find_comment_ids(rubric: Rubric, text: str) -> list[int]:
    return [item.item_id for item in rubric.items if not item.points and item.label == text]
