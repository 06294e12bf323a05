"""The three-way merge of a notebook's mark scheme into a rubric that markers may have edited.

A merge changes no existing score. Each line of the scheme keeps its item id wherever it moves, so
selections follow it, and a field that was edited on the marking page keeps that edit.
"""

from collections.abc import Collection
from dataclasses import replace

from rapidfuzz import fuzz

from ..authoring.rubric import MarkScheme
from .rubric import Rubric, RubricItem, StoredRubric

MIN_SIMILARITY_PERCENT = 60


def merge_scheme(
    stored: StoredRubric | None,
    scheme: MarkScheme,
    max_points: float,
    selected_item_ids: Collection[int],
) -> StoredRubric:
    """Return `stored` updated for `scheme` and `max_points`, or the question's first rubric.

    `selected_item_ids` are the items that any stored mark selects, or any rubric test has decided.
    While there are none and no item has been repriced, the lines share `max_points` equally.
    Afterwards an added line is worth 0. A removed line stays once any item is selected, because
    deleting it would change scores.
    """
    if stored is None:
        first_scheme, next_item_id = _assign_item_ids(Rubric(), scheme, max_points, 1)
        # Marks from format 2 may select a line that was removed before the migration.
        next_item_id = max(next_item_id, max(selected_item_ids, default=0) + 1)
        return StoredRubric(replace(first_scheme, revision=1), first_scheme, next_item_id)

    rubric, old_scheme = stored.rubric.rescale(max_points), stored.scheme.rescale(max_points)
    new_scheme, next_item_id = _assign_item_ids(old_scheme, scheme, max_points, stored.next_item_id)
    if (_list_lines(new_scheme), new_scheme.guidance, max_points) == (
        _list_lines(old_scheme),
        old_scheme.guidance,
        stored.rubric.max_points,
    ):
        return stored
    keep_points = bool(selected_item_ids) or _get_prices(rubric) != _get_prices(old_scheme)
    merged = Rubric(
        items=_merge_items(rubric, old_scheme, new_scheme, selected_item_ids, keep_points),
        guidance=_merge_text(old_scheme.guidance, rubric.guidance, new_scheme.guidance),
        max_points=max_points,
        revision=rubric.revision + 1,
    )
    return StoredRubric(merged, new_scheme, next_item_id)


def _assign_item_ids(
    old_scheme: Rubric, scheme: MarkScheme, max_points: float, next_item_id: int
) -> tuple[Rubric, int]:
    """Return `scheme` as a rubric with the ids of `old_scheme`, and the next unused id."""
    ids_by_index = _match_lines(old_scheme, scheme)
    items = []
    for index, line in enumerate(scheme.items):
        if index not in ids_by_index:
            ids_by_index[index] = next_item_id
            next_item_id += 1
        points = max_points / len(scheme.items)
        items.append(RubricItem(ids_by_index[index], points, line.criterion, line.label))
    return Rubric(tuple(items), scheme.guidance, max_points), next_item_id


def _match_lines(old_scheme: Rubric, scheme: MarkScheme) -> dict[int, int]:
    """Map indices in `scheme` to ids in `old_scheme`: by similarity, and then by position."""
    candidates = []
    for index, line in enumerate(scheme.items):
        for old_index, item in enumerate(old_scheme.items):
            similarity = fuzz.ratio(line.criterion, item.criterion)
            if similarity >= MIN_SIMILARITY_PERCENT or index == old_index:
                candidates.append((-similarity, index != old_index, index, item.item_id))
    ids_by_index: dict[int, int] = {}
    for _, _, index, item_id in sorted(candidates):
        if index not in ids_by_index and item_id not in ids_by_index.values():
            ids_by_index[index] = item_id
    return ids_by_index


def _merge_items(
    rubric: Rubric,
    old_scheme: Rubric,
    new_scheme: Rubric,
    selected_item_ids: Collection[int],
    keep_points: bool,
) -> tuple[RubricItem, ...]:
    old_lines = {item.item_id: item for item in old_scheme.items}
    new_lines = {item.item_id: item for item in new_scheme.items}
    items = {}
    for item in rubric.items:
        old_line, new_line = old_lines.get(item.item_id), new_lines.get(item.item_id)
        if old_line and new_line:
            items[item.item_id] = RubricItem(
                item.item_id,
                points=item.points if keep_points else new_line.points,
                criterion=_merge_text(old_line.criterion, item.criterion, new_line.criterion),
                label=_merge_text(old_line.label, item.label, new_line.label),
            )
        elif not old_line or selected_item_ids:
            items[item.item_id] = item
    was_reordered = [item_id for item_id in items if item_id in old_lines] != [
        item_id for item_id in old_lines if item_id in items
    ]
    for item_id, line in new_lines.items():
        if item_id not in old_lines:
            items[item_id] = replace(line, points=0.0) if keep_points else line
    ordered_ids = list(items) if was_reordered else list(dict.fromkeys([*new_lines, *items]))
    return tuple(items[item_id] for item_id in ordered_ids if item_id in items)


def _merge_text(old_scheme_text: str, rubric_text: str, new_scheme_text: str) -> str:
    return new_scheme_text if rubric_text == old_scheme_text else rubric_text


def _list_lines(scheme: Rubric) -> list[tuple[int, str, str]]:
    return [(item.item_id, item.criterion, item.label) for item in scheme.items]


def _get_prices(rubric: Rubric) -> dict[int, float]:
    return {item.item_id: round(item.points, 6) for item in rubric.items if item.points}
