"""The number of answers and points that an assignment leaves for a marker."""

from typing import NamedTuple

from nbformat import NotebookNode

from lipkit.notebook.metadata import (
    find_rubric_tests,
    get_grade_id,
    get_max_points,
    is_manually_graded,
)

from .rubric import parse_mark_scheme


class MarkingLoad(NamedTuple):
    answer_count: int
    points: float


def count_marking_load(solution_notebook: NotebookNode) -> MarkingLoad:
    """Count the questions that reach the marking queue in a correct submission, and their points.

    A question counts in full if any of its rubric items has no part in its rubric test. The parts
    are read from the outputs that the build stored in `solution_notebook`.
    """
    rubric_tests = find_rubric_tests(solution_notebook.cells)
    queued_questions = [
        cell
        for cell in filter(is_manually_graded, solution_notebook.cells)
        if not _is_decided(cell, rubric_tests.get(get_grade_id(cell)))
    ]
    return MarkingLoad(len(queued_questions), sum(map(get_max_points, queued_questions)))


def _is_decided(question: NotebookNode, rubric_test: NotebookNode | None) -> bool:
    part_names = {
        name
        for output in (rubric_test.outputs if rubric_test else [])
        for name in output.get("metadata", {}).get("lipkit", {}).get("parts", [])
    }
    labels = {item.label for item in parse_mark_scheme(question).items}
    return bool(labels) and labels <= part_names
