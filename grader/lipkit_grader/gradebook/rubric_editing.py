"""A marker's changes to a rubric, which apply to every answer that has been marked with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sql
from nbgrader import api

from lipkit.notebook.exceptions import UsageError

from .decisions import Decisions
from .manual_scores import reprice_grade, rescale_grade
from .mark_history import find_manual_grade, needs_manual_score
from .marking import MAX_COMMENT_LENGTH, replace_surrogates
from .models import ManualGrade, StoredMark
from .nbgrader_sync import merge_column_values
from .queries import query_cell_values
from .rubric import NEW_ITEM_ID, Rubric, RubricItem, StoredRubric
from .store import GradebookStore

MAX_ITEM_COUNT = 200
MAX_UNDO_LEVELS = 20


class RubricConflictError(UsageError):
    """A rubric changed after it was shown. `rubric` is its current state."""

    def __init__(self, rubric: Rubric) -> None:
        super().__init__("This rubric has changed since it was shown.")
        self.rubric = rubric


@dataclass
class RubricEdit:
    """A changed rubric, and the students whose counted marks it changes."""

    rubric: Rubric
    affected_student_ids: list[str] = field(default_factory=list)  # score or feedback
    rescored_student_ids: list[str] = field(default_factory=list)  # score


def save_rubric(
    store: GradebookStore,
    cell_id: str,
    items: Sequence[RubricItem],
    guidance: str,
    version_token: str,
) -> RubricEdit:
    """Replace the rubric of `cell_id`, and update the score of every answer that it affects.

    An item whose id is `NEW_ITEM_ID` is added. `version_token` is that of the rubric that the
    marker saw. If the token is now different, save nothing and raise `RubricConflictError`.
    """
    with store.write_transaction():
        stored = _read_rubric(store, cell_id, version_token)
        rubric = _build_rubric(store, cell_id, stored, items, guidance)
        if rubric == stored.rubric:
            return RubricEdit(rubric)
        undo_stack = (*stored.undo_stack, stored.rubric)[-MAX_UNDO_LEVELS:]
        return _replace_rubric(store, cell_id, stored, rubric, undo_stack)


def preview_rubric(store: GradebookStore, cell_id: str, items: Sequence[RubricItem]) -> RubricEdit:
    """Return what `save_rubric` would return for `items`, without saving anything."""
    stored = _read_rubric(store, cell_id)
    rubric = _build_rubric(store, cell_id, stored, items, stored.rubric.guidance)
    return _Repricing(store, cell_id, stored.rubric, rubric).edit


def undo_rubric_edit(store: GradebookStore, cell_id: str, version_token: str) -> RubricEdit:
    """Restore the rubric from before its latest edit, with the scores and selections."""
    with store.write_transaction():
        stored = _read_rubric(store, cell_id, version_token)
        if not stored.undo_stack:
            raise UsageError("This rubric has no edit to undo.")
        *undo_stack, rubric = stored.undo_stack
        return _replace_rubric(store, cell_id, stored, rubric, tuple(undo_stack))


def _read_rubric(
    store: GradebookStore, cell_id: str, version_token: str | None = None
) -> StoredRubric:
    if cell_id not in store.get_assignment_record().questions:
        raise UsageError("This question is no longer in the assignment.")
    stored = store.find_stored_rubric(cell_id)
    if stored is None:
        # The records were migrated without solutions/, so marks may select ids of unknown items.
        marks = [mark for each in store.get_mark_history(cell_id=cell_id).values() for mark in each]
        item_ids = [item_id for mark in marks for item_id in mark.manual_grade.selected_item_ids]
        rubric = store.get_rubric(cell_id)
        stored = StoredRubric(rubric, scheme=rubric, next_item_id=max(item_ids, default=0) + 1)
    if version_token not in (None, stored.rubric.version_token):
        raise RubricConflictError(stored.rubric)
    return stored


def _build_rubric(
    store: GradebookStore,
    cell_id: str,
    stored: StoredRubric,
    items: Sequence[RubricItem],
    guidance: str,
) -> Rubric:
    """Return `stored.rubric` with `items` and `guidance`. Raise `UsageError` if invalid."""
    if len(items) > MAX_ITEM_COUNT:
        raise UsageError(f"A rubric can have at most {MAX_ITEM_COUNT} items.")
    is_manual = store.get_assignment_record().questions[cell_id].is_manual
    existing_items = {item.item_id: item for item in stored.rubric.items}
    next_item_id = stored.next_item_id
    valid_items = []
    for item in items:
        if item.item_id == NEW_ITEM_ID:
            item_id, next_item_id = next_item_id, next_item_id + 1
        elif existing_items.pop(item.item_id, None):
            item_id = item.item_id
        else:
            raise RubricConflictError(stored.rubric)
        _validate_points(item.points, stored.rubric.max_points, is_manual)
        criterion, label = _validate_text(item.criterion), _validate_text(item.label)
        if not (criterion or label):
            raise UsageError("A rubric item needs a criterion or a label.")
        valid_items.append(RubricItem(item_id, float(item.points), criterion, label))
    return replace(stored.rubric, items=tuple(valid_items), guidance=_validate_text(guidance))


def _validate_points(points: float, max_points: float, is_manual: bool) -> None:
    if not math.isfinite(points) or round(abs(points) - max_points, 6) > 0:
        raise UsageError(
            f"An item's points must be from -{max_points:g} to {max_points:g}, not {points:g}."
        )
    if points and not is_manual:
        raise UsageError("A check's rubric can hold only comments, which are worth 0 points.")


def _validate_text(text: str) -> str:
    if len(text) > MAX_COMMENT_LENGTH:
        raise UsageError(f"A rubric's text can have at most {MAX_COMMENT_LENGTH:,} characters.")
    return replace_surrogates(text).strip()


def _replace_rubric(
    store: GradebookStore,
    cell_id: str,
    stored: StoredRubric,
    rubric: Rubric,
    undo_stack: tuple[Rubric, ...],
) -> RubricEdit:
    rubric = replace(rubric, revision=stored.rubric.revision + 1, can_undo=bool(undo_stack))
    next_item_id = max([stored.next_item_id, *(item.item_id + 1 for item in rubric.items)])
    store.save_stored_rubric(cell_id, StoredRubric(rubric, stored.scheme, next_item_id, undo_stack))
    repricing = _Repricing(store, cell_id, stored.rubric, rubric)
    store.update_marks(cell_id, repricing.changed_marks)
    table = api.Grade.__table__
    update = table.update().where(table.c.id == sql.bindparam("row_id"))
    for rows in filter(None, [repricing.changed_rows, repricing.decided_rows]):
        store.session.execute(update, rows)
    return repricing.edit


class _Repricing:
    """The effect of replacing `old_rubric` with `new_rubric` on the scores of one cell.

    Marks for earlier answers are repriced too, because they count again if the answer returns.
    """

    def __init__(
        self, store: GradebookStore, cell_id: str, old_rubric: Rubric, new_rubric: Rubric
    ) -> None:
        self.edit = RubricEdit(new_rubric)
        self.changed_marks: list[tuple[str, StoredMark]] = []  # with their student ids
        self.changed_rows: list[dict[str, object]] = []  # of nbgrader's `Grade` table
        self.decided_rows: list[dict[str, object]] = []  # the same, for their automatic scores
        self._old_rubric, self._new_rubric = old_rubric, new_rubric
        records, excluded_ids = store.get_all_records(), store.get_excluded_student_ids()
        columns = (api.Grade.id, api.Grade.manual_score)
        rows = query_cell_values(store, api.Grade, *columns, cell_id=cell_id)
        histories = store.get_mark_history(cell_id=cell_id)
        for (student_id, _), history in histories.items():
            record = records[student_id]
            inputs = record.mark_inputs.get(cell_id)
            for mark in history:
                row_id = None
                if inputs and inputs.is_same_answer(mark.inputs) and cell_id in rows[student_id]:
                    row_id, column_score = rows[student_id][cell_id]
                    old_grade = rescale_grade(mark, old_rubric.rescale(inputs.max_points))
                    old_grade = merge_column_values(
                        old_grade, column_score, old_grade.extra_credit, old_grade.comment
                    )
                    mark = replace(mark, manual_grade=old_grade, inputs=inputs)
                new_grade = self._reprice_mark(student_id, mark, row_id)
                is_counted = row_id or mark.inputs.is_same_answer(record.get_held_inputs(0))
                if is_counted and student_id not in excluded_ids:
                    self._count_student(student_id, mark.manual_grade, new_grade)
        for student_id, record in records.items():
            if cell_id in record.decisions and cell_id in rows[student_id]:
                row_id, manual_score = rows[student_id][cell_id]
                inputs, history = record.mark_inputs[cell_id], histories[student_id, cell_id]
                old_grade, new_grade = (
                    _apply_decisions(record.decisions[cell_id], rubric.rescale(inputs.max_points))
                    for rubric in (old_rubric, new_rubric)
                )
                grade = replace(find_manual_grade(history, inputs, new_rubric), score=manual_score)
                is_pending = needs_manual_score(history, inputs, grade, new_grade.score)
                self.decided_rows.append(
                    {
                        "row_id": row_id,
                        "auto_score": new_grade.score,
                        "needs_manual_grade": is_pending,
                    }
                )
                if manual_score is None and student_id not in excluded_ids:
                    self._count_student(student_id, old_grade, new_grade)

    def _reprice_mark(self, student_id: str, mark: StoredMark, row_id: str | None) -> ManualGrade:
        old_grade, max_points = mark.manual_grade, mark.inputs.max_points
        new_grade = reprice_grade(
            old_grade, self._old_rubric.rescale(max_points), self._new_rubric.rescale(max_points)
        )
        if (new_grade.score, new_grade.adjustment) != (old_grade.score, old_grade.adjustment):
            self.changed_marks.append((student_id, replace(mark, manual_grade=new_grade)))
            if row_id:
                self.changed_rows.append({"row_id": row_id, "manual_score": new_grade.score})
        return new_grade

    def _count_student(
        self, student_id: str, old_grade: ManualGrade, new_grade: ManualGrade
    ) -> None:
        if old_grade.score != new_grade.score:
            self.edit.rescored_student_ids.append(student_id)
        old_feedback = _list_explaining_items(old_grade, self._old_rubric)
        new_feedback = _list_explaining_items(new_grade, self._new_rubric)
        is_affected = old_grade.score != new_grade.score or old_feedback != new_feedback
        if is_affected and student_id not in self.edit.affected_student_ids:
            self.edit.affected_student_ids.append(student_id)


def _apply_decisions(decisions: Decisions, rubric: Rubric) -> ManualGrade:
    """Return the grade that `decisions` amount to, which is empty if they need a marker."""
    score = decisions.compute_score(rubric)
    item_ids = () if score is None else decisions.list_earned_ids(rubric)
    return ManualGrade(score, selected_item_ids=item_ids)


def _list_explaining_items(manual_grade: ManualGrade, rubric: Rubric) -> set[tuple[int, str]]:
    """Return the ids and labels of the selected items, and of the criteria that were missed."""
    item_ids = manual_grade.selected_item_ids
    lost_points = manual_grade.score is not None and manual_grade.score < rubric.max_points
    return {
        (item.item_id, item.label)
        for item in rubric.items
        if item.item_id in item_ids or (lost_points and item.points > 0)
    }
