"""The API's operations on a question's rubric, which apply to the whole class."""

from collections import Counter

from ..gradebook.rubric import RubricItem
from ..gradebook.rubric_editing import RubricEdit, preview_rubric, save_rubric, undo_rubric_edit
from . import shared_comments
from .serialization import JsonObject, serialize_rubric
from .session import MarkingSession


def load_rubric(session: MarkingSession) -> JsonObject:
    """Return the rubric for the editor, with the number of answers that select each item."""
    selection_counts = Counter(
        item_id
        for mark in session.service.get_marks(session.assignment_name, session.cell_id).values()
        for item_id in mark.counted_grade.selected_item_ids
    )
    rubric = session.store.get_rubric(session.cell_id)
    return serialize_rubric(rubric) | {"selectionCounts": selection_counts}


def preview_edit(session: MarkingSession, items: list[RubricItem]) -> JsonObject:
    return _serialize_edit(preview_rubric(session.store, session.cell_id, items))


def save_edit(
    session: MarkingSession, items: list[RubricItem], guidance: str, version_token: str
) -> JsonObject:
    with session.service.edit_class(session.assignment_name) as store:
        return _serialize_edit(save_rubric(store, session.cell_id, items, guidance, version_token))


def undo_edit(session: MarkingSession, version_token: str) -> JsonObject:
    """Undo the latest edit. A comment that it shared remains on its answers, as ordinary text."""
    previous_marks = session.service.get_marks(session.assignment_name, session.cell_id)
    with session.service.edit_class(session.assignment_name) as store:
        edit = undo_rubric_edit(store, session.cell_id, version_token)
        shared_comments.restore_unshared_comments(store, previous_marks, edit.rubric)
    return _serialize_edit(edit)


def share_comment(session: MarkingSession, text: str) -> JsonObject:
    """Make `text` a shared comment. Return its id, and the rubric's old and new tokens."""
    marks = session.service.get_marks(session.assignment_name, session.cell_id)
    previous_token = session.store.get_rubric(session.cell_id).version_token
    with session.service.edit_class(session.assignment_name) as store:
        item_id = shared_comments.share_comment(store, session.cell_id, marks, text.strip())
        token = store.get_rubric(session.cell_id).version_token
    return {"itemId": item_id, "previousToken": previous_token, "versionToken": token}


def _serialize_edit(edit: RubricEdit) -> JsonObject:
    return {
        "versionToken": edit.rubric.version_token,
        "affectedCount": len(edit.affected_student_ids),
        "rescoredCount": len(edit.rescored_student_ids),
    }
