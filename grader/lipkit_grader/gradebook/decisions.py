"""The rubric items that a question's rubric test has decided, and the score that follows."""

from dataclasses import dataclass

from nbformat import NotebookNode

from lipkit.notebook.metadata import get_lipkit_metadata, is_answered

from ..results import get_item_decisions, get_results, get_stored_results
from .rubric import Rubric, RubricItem


@dataclass(frozen=True)
class Decisions:
    """The ids of the items that one answer earned and lost. They apply only to criteria."""

    earned_ids: tuple[int, ...] = ()
    lost_ids: tuple[int, ...] = ()

    def list_earned_ids(self, rubric: Rubric) -> tuple[int, ...]:
        return tuple(item.item_id for item in rubric.criteria if item.item_id in self.earned_ids)

    def list_open_items(self, rubric: Rubric) -> list[RubricItem]:
        """Return the criteria of `rubric` that are left to a marker."""
        decided_ids = self.earned_ids + self.lost_ids
        return [item for item in rubric.criteria if item.item_id not in decided_ids]

    def compute_score(self, rubric: Rubric) -> float | None:
        """Return the score that `rubric` gives, or None if a marker could still raise it."""
        score = rubric.compute_score(self.list_earned_ids(rubric))
        is_final = score == rubric.max_points or not self.list_open_items(rubric)
        return score if is_final and rubric.criteria else None


def is_plainly_empty(question: NotebookNode) -> bool:
    """Return whether `question` is unanswered, and nothing suggests an answer elsewhere."""
    metadata = get_lipkit_metadata(question)
    return not (is_answered(question) or metadata.get("look") or metadata.get("not_in_release"))


def decide_items(
    question: NotebookNode, test: NotebookNode, scheme: Rubric, is_unsure: bool = False
) -> Decisions | None:
    """Return what the graded rubric `test` decides about `question`, or None if it has no code.

    `scheme` has the labels of the notebook's mark scheme, so that rewording an item on the marking
    page does not detach it from its part. No item is lost if `is_unsure`, or if the answer may be
    better than what the test read.
    """
    metadata = get_lipkit_metadata(question)
    if metadata.get("prose") or is_plainly_empty(question):
        return None
    if not get_stored_results(test).get("complete"):
        return Decisions()
    results = get_results(test)
    decisions = get_item_decisions(results)
    if is_unsure or _may_be_misread(question, test):
        decisions = {label: True for label, is_earned in decisions.items() if is_earned}
    elif metadata.get("no_explanation") and not metadata.get("look"):
        unchecked_labels = {item.label for item in scheme.items} - {r.part for r in results}
        decisions |= dict.fromkeys(unchecked_labels, False)
    return Decisions(
        earned_ids=tuple(i.item_id for i in scheme.items if decisions.get(i.label) is True),
        lost_ids=tuple(i.item_id for i in scheme.items if decisions.get(i.label) is False),
    )


def _may_be_misread(question: NotebookNode, test: NotebookNode) -> bool:
    """Return whether the student may have seen another result than `test` did, or never saw it."""
    metadata = get_lipkit_metadata(question)
    outputs = question.get("outputs", [])
    mime_types = [mime_type for output in outputs for mime_type in output.get("data", {})]
    has_figure = any(mime_type.startswith("image/") for mime_type in mime_types)
    return bool(
        not is_answered(question)
        or metadata.get("unsure")
        or any(get_lipkit_metadata(cell).get("not_in_release") for cell in (question, test))
        or any(output.output_type == "error" for output in outputs)
        or (metadata.get("saved_figures") and not has_figure)
    )
