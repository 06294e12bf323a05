"""How a score divides among the items of its rubric, for feedback and for the report."""

from typing import Literal, NamedTuple

from ..gradebook.models import Mark
from ..gradebook.rubric import RubricItem
from ..results import format_score

SCORE_TOLERANCE = 0.011  # scores are rounded to two decimal places

LineStatus = Literal["earned", "lost", "neutral"]
STATUS_SYMBOLS: dict[LineStatus, str] = {"earned": "✓", "lost": "✗", "neutral": "•"}


class ScoreLine(NamedTuple):
    """One line of the explanation of a score."""

    status: LineStatus
    label: str  # Markdown
    points_text: str  # such as "0 / 1" or "+0.5"
    criterion: str = ""  # Markdown; empty unless the instructor discloses the criteria

    @property
    def symbol(self) -> str:
        return STATUS_SYMBOLS[self.status]


def find_deductions(mark: Mark) -> list[RubricItem] | None:
    """Return the items that cost `mark` points: criteria not earned, and selected penalties.

    Return None if they are unknown, because neither a marker nor a rubric test has scored the
    answer, or because a marker entered a partial score without selecting an item.
    """
    score = mark.counted_grade.score
    if score is None:
        return None
    selected_items = [item for item in mark.selected_items if item.points]
    if not selected_items and 0 < score < mark.max_points:
        return None
    if selected_items:
        earned_ids = [item.item_id for item in selected_items if item.points > 0]
        # The criteria may be worth more than the question, and then not all of them are required.
        has_all_points = mark.rubric.compute_score(earned_ids) >= mark.max_points
    else:
        has_all_points = score >= mark.max_points
    return [
        item
        for item in mark.rubric.items
        if (item.points < 0 and item in selected_items)
        or (item.points > 0 and item not in selected_items and not has_all_points)
    ]


def explain_score(mark: Mark, include_criteria: bool) -> list[ScoreLine]:
    """Return lines that account for the score from the rubric, or [] if there is none.

    A line has its item's criterion, which may state the answer, only if `include_criteria`.
    """
    score = mark.counted_grade.score
    if score is None or not any(item.points for item in mark.rubric.items):
        return []
    deductions = find_deductions(mark)
    is_itemized = any(item.points for item in mark.selected_items)
    lines = []
    for item in mark.rubric.items:
        status: LineStatus
        points = format_score(abs(item.points))
        if deductions is None and item.points > 0:
            status, points_text = "neutral", f"out of {points}"
        elif item in (deductions or []):
            status, points_text = "lost", f"0 / {points}" if item.points > 0 else f"−{points}"
        elif item.points > 0 and (item in mark.selected_items or not is_itemized):
            status, points_text = "earned", f"{points} / {points}"
        else:
            continue
        criterion = item.criterion if include_criteria else ""
        lines.append(ScoreLine(status, item.label, points_text, criterion))
    if is_itemized:
        lines += _explain_difference(mark, score)
    elif deductions is None:
        points_text = f"{format_score(score)} / {format_score(mark.max_points)}"
        lines.append(ScoreLine("neutral", "Your marker scored the answer as a whole", points_text))
    return lines


def list_shared_comments(mark: Mark) -> list[str]:
    """Return the text for students of each selected item of `mark` that is worth 0 points."""
    return [item.label for item in mark.selected_items if not item.points and item.label]


def _explain_difference(mark: Mark, score: float) -> list[ScoreLine]:
    """Return lines for the difference between `score` and the points of the selected items."""
    lines = []
    criteria_points = sum(item.points for item in mark.rubric.items if item.points > 0)
    remainder = max(mark.max_points - criteria_points, 0)
    if remainder > SCORE_TOLERANCE:
        points = format_score(remainder)
        lines.append(ScoreLine("earned", "The rest of the answer", f"{points} / {points}"))
    if adjustment := mark.manual_grade.adjustment:
        status: LineStatus = "earned" if adjustment > 0 else "lost"
        points_text = ("+" if adjustment > 0 else "−") + format_score(abs(adjustment))
        lines.append(ScoreLine(status, "Your marker's adjustment", points_text))
    unclamped_score = sum(item.points for item in mark.selected_items) + remainder + adjustment
    if abs(unclamped_score - score) > SCORE_TOLERANCE:
        label = f"The score is limited to the range from 0 to {format_score(mark.max_points)}"
        lines.append(ScoreLine("neutral", label, ""))
    return lines
