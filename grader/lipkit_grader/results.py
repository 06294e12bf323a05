"""The results that the autograder stores in a test cell, and the points computed from them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypedDict, cast

from nbformat import NotebookNode

from lipkit.notebook.results import (
    PASSED,
    PENDING,
    UNDECIDED,
    WRONG,
    Result,
    compute_pass_fraction,
    deserialize_result,
    merge_results_by_part,
)


class StoredTestResults(TypedDict, total=False):
    """`metadata.lipkit` of a graded test cell. These keys are part of the storage format."""

    visible: list[list[str]]  # rows from `serialize_result`
    hidden: list[list[str]]
    complete: bool  # whether the test ran to its end
    credit: float  # if the test returned a number, that number as a fraction of its points


def get_stored_results(cell: NotebookNode) -> StoredTestResults:
    return cast(StoredTestResults, cell.metadata.get("lipkit", {}))


def get_results(cell: NotebookNode, *, include_hidden: bool = True) -> list[Result]:
    """Return the visible results of the test `cell`, then its hidden ones if `include_hidden`."""
    stored = get_stored_results(cell)
    rows = list(stored.get("visible", []))
    if include_hidden:
        rows += stored.get("hidden", [])
    return [deserialize_result(row) for row in rows]


def compute_earned_points(cell: NotebookNode) -> float:
    """Return the points of `cell` in proportion to its passed parts, or 0 if it ended early."""
    stored = get_stored_results(cell)
    if not stored.get("complete", False):
        return 0.0
    fraction = compute_pass_fraction(get_results(cell)) * stored.get("credit", 1.0)
    return cell.metadata.nbgrader.points * fraction


def needs_manual_grading(cell: NotebookNode) -> bool:
    """Return whether a part of `cell` is undecided, making its earned points a lower bound."""
    return any(result.outcome == UNDECIDED for result in merge_results_by_part(get_results(cell)))


def get_item_decisions(results: Iterable[Result]) -> dict[str, bool]:
    """Map the label of each item that a rubric test's `results` decide to whether it is earned.

    A part decides its item only if it passed or was wrong each time that it gave a verdict.
    """
    outcomes: dict[str, set[str]] = defaultdict(set)
    for result in results:
        if result.outcome != PENDING:
            outcomes[result.part].add(result.outcome)
    return {
        label: WRONG not in part_outcomes
        for label, part_outcomes in outcomes.items()
        if part_outcomes <= {PASSED, WRONG}
    }


def format_score(value: float) -> str:
    """Return `value` rounded to two decimal places, without trailing zeros."""
    return f"{value:.2f}".rstrip("0").rstrip(".")
