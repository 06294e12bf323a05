"""The JSON form of marks and rubrics in the marking page's API. Keys are in camelCase."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..gradebook.models import ChangedInput, ManualGrade, Mark
from ..gradebook.rubric import Rubric, RubricItem
from ..results import format_score
from .queue import is_unmarked

JsonObject = dict[str, Any]

CHANGED_INPUT_LABELS = {
    ChangedInput.ANSWER: "the answer",
    ChangedInput.FILES: "the files",
    ChangedInput.RESULT: "the checks' result",
}


def serialize_mark(mark: Mark, class_marks: Iterable[Mark] = ()) -> JsonObject:
    """Serialize `mark`. An identical answer among `class_marks` may supply its suggestion."""
    return {
        "cellId": mark.cell_id,
        "maxPoints": mark.max_points,
        "autoScore": None if mark.auto_score is None else format_score(mark.auto_score),
        "manualGrade": _serialize_manual_grade(mark.manual_grade),
        "decisions": mark.decisions
        and {"earnedIds": mark.decisions.earned_ids, "lostIds": mark.decisions.lost_ids},
        "inputsKey": mark.inputs.key,
        "isUnmarked": is_unmarked(mark),
        "status": _get_status(mark),
        "suggestion": _serialize_suggestion(mark, class_marks),
    }


def parse_manual_grade(data: JsonObject) -> ManualGrade:
    """Convert the manual grade that the page sends. The gradebook validates its values."""
    return ManualGrade(
        score=None if data["score"] is None else float(data["score"]),
        comment=str(data["comment"]).strip(),
        selected_item_ids=tuple(sorted(map(int, data["selectedItemIds"]))),
        flagged=bool(data["flagged"]),
        extra_credit=float(data["extraCredit"]),
        adjustment=float(data["adjustment"]),
        marker=str(data["marker"]),
    )


def serialize_rubric(rubric: Rubric) -> JsonObject:
    return {
        "versionToken": rubric.version_token,
        "maxPoints": rubric.max_points,
        "guidance": rubric.guidance,
        "canUndo": rubric.can_undo,
        "items": [
            {
                "id": item.item_id,
                "points": item.points,
                "criterion": item.criterion,
                "label": item.label,
            }
            for item in rubric.items
        ],
    }


def parse_rubric_items(items: list[JsonObject]) -> list[RubricItem]:
    """Convert the items that the rubric editor sends. The gradebook validates their values."""
    return [
        RubricItem(
            item_id=int(item["id"]),
            points=float(item["points"]),
            criterion=str(item["criterion"]),
            label=str(item["label"]),
        )
        for item in items
    ]


def _serialize_manual_grade(manual_grade: ManualGrade) -> JsonObject:
    return {
        "score": manual_grade.score,
        "comment": manual_grade.comment,
        "selectedItemIds": list(manual_grade.selected_item_ids),
        "flagged": manual_grade.flagged,
        "extraCredit": manual_grade.extra_credit,
        "adjustment": manual_grade.adjustment,
        "marker": manual_grade.marker,
    }


def _get_status(mark: Mark) -> str:
    """Return the status code of `mark`, which is a key of STATUS_LABELS in view.js."""
    if mark.needs_review:
        return "changed"
    if is_unmarked(mark):
        return "unmarked"
    return "automatic" if mark.manual_grade.is_empty else "saved"


def _serialize_suggestion(mark: Mark, class_marks: Iterable[Mark]) -> JsonObject | None:
    """Return a grade that the marker may accept, with the reason why it is offered."""
    manual_grade = mark.proposed_grade
    if manual_grade is not None:
        reason = _describe_proposal(mark)
    elif identical_mark := _find_marked_copy(mark, class_marks):
        manual_grade = replace(identical_mark.manual_grade, flagged=False)
        reason = "An identical answer was given:"
    else:
        return None
    return {"reason": reason, "manualGrade": _serialize_manual_grade(manual_grade)}


def _describe_proposal(mark: Mark) -> str:
    suggestion = mark.suggestion
    if not mark.is_manual and mark.is_pending and mark.auto_score is not None:
        if mark.is_undecided or suggestion is None:
            return "The checks could not judge all of this. They suggest:"
        previous_score = format_score(suggestion.manual_grade.score or 0)
        return f"A marker gave {previous_score} before this changed. The checks now give:"
    if suggestion and mark.has_new_decisions:
        previous_score = format_score(suggestion.manual_grade.score or 0)
        return f"A marker gave {previous_score} before this changed. With the check's new results:"
    changed_inputs = suggestion.changed_inputs if suggestion else ()
    changes = " and ".join(CHANGED_INPUT_LABELS[name] for name in changed_inputs)
    return f"Given before {changes or 'the answer'} changed:"


def _find_marked_copy(mark: Mark, class_marks: Iterable[Mark]) -> Mark | None:
    """Return the scored mark of an answer that is identical to that of the unmarked `mark`."""
    if not (mark.group_digest and is_unmarked(mark)):
        return None
    copies = (other for other in class_marks if other.group_digest == mark.group_digest)
    return next((other for other in copies if other.manual_grade.score is not None), None)
