"""A question's rubric, and the score that it gives to a selection of its items."""

from collections.abc import Collection
from dataclasses import dataclass, replace

NEW_ITEM_ID = 0  # the id of an item that has not been saved yet
SCORE_DECIMALS = 10  # removes the error of floating-point arithmetic


@dataclass(frozen=True)
class RubricItem:
    """A criterion if `points` is positive, a penalty if negative, and a shared comment if 0."""

    item_id: int  # unique within the question, and never reused
    points: float
    criterion: str  # Markdown for markers
    label: str  # Markdown for students


@dataclass(frozen=True)
class Rubric:
    """The items of one question that is worth `max_points`, in the order of display."""

    items: tuple[RubricItem, ...] = ()
    guidance: str = ""
    max_points: float = 0.0
    revision: int = 0  # increases with every change; 0 if no rubric is stored
    can_undo: bool = False

    @property
    def version_token(self) -> str:
        """A value that is used to detect concurrent changes."""
        return str(self.revision)

    @property
    def criteria(self) -> list[RubricItem]:
        return [item for item in self.items if item.points > 0]

    def get_items(self, item_ids: Collection[int]) -> list[RubricItem]:
        return [item for item in self.items if item.item_id in item_ids]

    def has_priced_item(self, item_ids: Collection[int]) -> bool:
        return any(item.points for item in self.get_items(item_ids))

    def sum_points(self, item_ids: Collection[int]) -> float:
        return sum(item.points for item in self.get_items(item_ids))

    def compute_base_score(self, selected_item_ids: Collection[int]) -> float:
        """Return the score before the adjustment, rounded to two decimal places.

        The points that no criterion carries are added if any priced item is selected. Lowering one
        criterion's points therefore reduces its penalty, and a correct answer keeps `max_points`.
        """
        if not self.has_priced_item(selected_item_ids):
            return 0.0
        unallocated = self.max_points - sum(max(item.points, 0) for item in self.items)
        return round(self.sum_points(selected_item_ids) + max(unallocated, 0), 2)

    def compute_score(self, selected_item_ids: Collection[int], adjustment: float = 0.0) -> float:
        """Return the base score plus `adjustment`, limited to the range from 0 to `max_points`."""
        score = round(self.compute_base_score(selected_item_ids) + adjustment, SCORE_DECIMALS)
        return float(min(max(score, 0), self.max_points))

    def rescale(self, max_points: float) -> "Rubric":
        """Return this rubric for a question that is worth `max_points`."""
        if max_points == self.max_points:
            return self
        ratio = compute_ratio(max_points, self.max_points)
        items = tuple(replace(item, points=item.points * ratio) for item in self.items)
        return replace(self, items=items, max_points=max_points)


@dataclass(frozen=True)
class StoredRubric:
    """A rubric with its editing state: one row of `lipkit_rubric`."""

    rubric: Rubric
    scheme: Rubric  # the notebook's mark scheme as it was last merged, with the ids of its items
    next_item_id: int = 1
    undo_stack: tuple[Rubric, ...] = ()  # oldest first


def compute_ratio(new_points: float, old_points: float) -> float:
    """Return the factor that converts scores out of `old_points` to `new_points`, or 1 for 0."""
    return new_points / old_points if old_points else 1.0
