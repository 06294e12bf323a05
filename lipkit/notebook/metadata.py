"""Accessors for the `nbgrader` and `lipkit` metadata of a cell, and predicates on its role."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, TypedDict, cast

from .static_analysis import find_global_names

if TYPE_CHECKING:  # kernels import this module, and nbformat takes seconds to import
    from nbformat import NotebookNode

ILLUSTRATION_TAG = "illustration"
# The placeholders that nbgrader substitutes for a model answer.
CODE_STUB = "raise NotImplementedError()"
CODE_PROMPT = "# YOUR CODE HERE"
TEXT_STUB = "YOUR ANSWER HERE"
RUBRIC_TEST_SUFFIX = "_check"


class NbgraderMetadata(TypedDict, total=False):
    """The `metadata.nbgrader` field of an assignment cell."""

    grade_id: str
    grade: bool
    solution: bool
    locked: bool
    task: bool
    points: float
    checksum: str


class LipkitMetadata(TypedDict, total=False):
    """The `metadata.lipkit` field of a cell. The keys are a storage format."""

    wants_figure: bool  # set at release if the model answer draws a figure
    answered: bool
    look: bool  # the answer may be in a cell that the student added, or in another file
    not_in_release: bool  # the student's release did not have this question in this form
    checked: bool  # the question has a rubric test; this and the next three are set by a merge
    prose: bool  # the answer is text, so the rubric test decides nothing
    unsure: bool  # other cells may earn the items that the rubric test finds wrong
    no_explanation: bool  # the question's `explanation` stub is untouched
    saved_figures: list[str]  # base64, of any type in `reader.IMAGE_MIME_TYPES`
    output_digest: str  # in a solution notebook only: this illustration's output may be released


def get_nbgrader_metadata(cell: NotebookNode) -> NbgraderMetadata:
    return cast(NbgraderMetadata, cell.metadata.get("nbgrader", {}))


def get_lipkit_metadata(cell: NotebookNode) -> LipkitMetadata:
    return cast(LipkitMetadata, cell.metadata.get("lipkit", {}))


def update_lipkit_metadata(cell: NotebookNode, fields: LipkitMetadata) -> None:
    cell.metadata["lipkit"] = get_lipkit_metadata(cell) | fields


def get_grade_id(cell: NotebookNode) -> str:
    """Return nbgrader's id for `cell`, or "" if a student added the cell."""
    return get_nbgrader_metadata(cell).get("grade_id", "")


def is_graded(cell: NotebookNode) -> bool:
    return get_nbgrader_metadata(cell).get("grade", False)


def get_max_points(cell: NotebookNode) -> float:
    return get_nbgrader_metadata(cell).get("points", 0) if is_graded(cell) else 0


def is_solution(cell: NotebookNode) -> bool:
    """Return whether students write an answer in `cell`."""
    return get_nbgrader_metadata(cell).get("solution", False)


def is_manually_graded(cell: NotebookNode) -> bool:
    return is_graded(cell) and is_solution(cell)


def is_test(cell: NotebookNode) -> bool:
    return is_graded(cell) and not is_solution(cell) and cell.cell_type == "code"


def get_rubric_test_id(question_id: str) -> str:
    return question_id + RUBRIC_TEST_SUFFIX


def is_rubric_test(cell: NotebookNode) -> bool:
    """Return whether `cell` is a 0-point test whose parts decide a question's rubric items."""
    has_suffix = get_grade_id(cell).endswith(RUBRIC_TEST_SUFFIX)
    return is_test(cell) and has_suffix and not get_max_points(cell)


def get_decided_question_id(test_cell: NotebookNode) -> str:
    """Return the id of the manually graded cell whose items the rubric test `test_cell` decides."""
    return get_grade_id(test_cell).removesuffix(RUBRIC_TEST_SUFFIX)


def find_rubric_tests(cells: list[NotebookNode]) -> dict[str, NotebookNode]:
    """Map the id of each manually graded question in `cells` that has a rubric test to the test."""
    question_ids = {get_grade_id(cell) for cell in cells if is_manually_graded(cell)}
    tests = {get_decided_question_id(cell): cell for cell in cells if is_rubric_test(cell)}
    return {question_id: test for question_id, test in tests.items() if question_id in question_ids}


def is_question(cell: NotebookNode) -> bool:
    """Return whether `cell` has a score of its own, which a rubric test does not."""
    return is_graded(cell) and not is_rubric_test(cell)


def is_checked(cell: NotebookNode) -> bool:
    """Return whether `cell`, in a merged notebook, is a question that has a rubric test."""
    return get_lipkit_metadata(cell).get("checked", False)


def is_autograded_answer(cell: NotebookNode) -> bool:
    return is_solution(cell) and not is_graded(cell) and not is_illustration(cell)


def is_illustration(cell: NotebookNode) -> bool:
    """Return whether `cell` is tagged as having no effects but its output and its bindings."""
    return ILLUSTRATION_TAG in cell.metadata.get("tags", [])


def is_answered(cell: NotebookNode) -> bool:
    return get_lipkit_metadata(cell).get("answered", False)


def compute_cell_checksum(cell_type: str, source: str, metadata: NbgraderMetadata) -> str:
    """Compute the checksum that nbgrader would store for a cell with these fields."""
    grade = metadata.get("grade", False)
    solution = metadata.get("solution", False)
    locked = not solution and (grade or metadata.get("locked", False))
    fields: list[object] = [source, cell_type, grade, solution, locked, metadata["grade_id"]]
    if grade:
        fields.append(float(metadata["points"]))
    return hashlib.md5("".join(map(str, fields)).encode(), usedforsecurity=False).hexdigest()


def find_answer_names(nb: NotebookNode) -> set[str]:
    """Return the global names that the autograded answers of `nb` define."""
    answers = filter(is_autograded_answer, nb.cells)
    return {name for cell in answers for name in find_global_names(cell.source).binds}
