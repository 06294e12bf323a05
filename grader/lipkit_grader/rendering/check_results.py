"""The results stored in a test cell, prepared for the `render_check_results` template macro."""

from typing import NamedTuple

from nbformat import NotebookNode

from lipkit.notebook.results import (
    CRASHED,
    NOT_ATTEMPTED,
    PASSED,
    UNDECIDED,
    Result,
    merge_results_by_part,
)

from ..results import get_results
from .elements import format_sentence

OUTCOME_SYMBOLS = {PASSED: "✓", NOT_ATTEMPTED: "○", CRASHED: "!", UNDECIDED: "?"}
DECIDED_SYMBOL = "•"
DEFAULT_SYMBOL = "✗"


class CheckPart(NamedTuple):
    """One part of a check, with its visible and hidden results merged."""

    result: Result
    passed_visible_test: bool
    is_decided: bool  # the checks could not decide this part, and a marker has scored the test
    repeats_previous: bool  # the previous part has the same message and detail

    @property
    def passed(self) -> bool:
        return self.result.outcome == PASSED

    @property
    def outcome_text(self) -> str:
        if self.is_decided:
            return "decided by a marker"
        return self.result.outcome + (" in the hidden test" if self.passed_visible_test else "")

    @property
    def symbol(self) -> str:
        if self.is_decided:
            return DECIDED_SYMBOL
        return OUTCOME_SYMBOLS.get(self.result.outcome, DEFAULT_SYMBOL)

    @property
    def message(self) -> str:
        """The result's message or, if it has none, a mistake label that adds to its outcome.

        The message of an undecided part refers to a future marker, so a decision replaces it.
        """
        if self.result.message and not self.is_decided:
            return self.result.message
        is_informative = self.result.mistake not in ("", self.result.outcome)
        return format_sentence(self.result.mistake) if is_informative else ""


def describe_check_parts(test_cell: NotebookNode, has_manual_score: bool) -> list[CheckPart]:
    """Return one `CheckPart` for each part that has a result in `test_cell`."""
    visible_results = merge_results_by_part(get_results(test_cell, include_hidden=False))
    passed_parts = {
        (result.title, result.part) for result in visible_results if result.outcome == PASSED
    }
    results = merge_results_by_part(get_results(test_cell))
    explanations = [(result.message, result.detail) for result in results]
    return [
        CheckPart(
            result,
            passed_visible_test=(result.title, result.part) in passed_parts,
            is_decided=has_manual_score and result.outcome == UNDECIDED,
            repeats_previous=bool(result.message) and explanation == previous_explanation,
        )
        for result, explanation, previous_explanation in zip(
            results, explanations, [None, *explanations]
        )
    ]
