"""The sequences of steps in which a submitted notebook is run.

The first run follows the notebook as written. Students also run cells out of order, rebind names
and try alternative answers, so a test that lost points is retried with a plan that removes those
effects. Its best result counts.
"""

import builtins
from collections.abc import Collection
from typing import NamedTuple

from nbformat import NotebookNode

from .metadata import (
    get_grade_id,
    get_rubric_test_id,
    is_manually_graded,
    is_solution,
    is_test,
)
from .static_analysis import (
    DEFINITION_NODE_TYPES,
    IMPORT_NODE_TYPES,
    extract_statements,
    find_global_names,
)


class Step(NamedTuple):
    cell: NotebookNode
    code: str  # all or part of the cell's source


def is_scratch_cell(cell: NotebookNode) -> bool:
    """Return whether the student added `cell`, or it is graded by a rubric."""
    return not get_grade_id(cell) or is_manually_graded(cell)


def extract_definitions(step: Step) -> str:
    """Return the code to run in place of `step` after it has timed out or crashed."""
    if get_grade_id(step.cell) and not is_solution(step.cell):
        return ""
    return "\n".join(extract_statements(step.code, DEFINITION_NODE_TYPES))


def build_initial_plan(cells: list[NotebookNode]) -> list[Step]:
    return [Step(cell, cell.source) for cell in cells]


def build_retry_plan(
    cells: list[NotebookNode],
    test_ids: Collection[str],
    answer_names: set[str],
    *,
    allow_redefinitions: bool,
) -> list[Step]:
    """Return the steps that run `cells` again for the tests whose grade ids are `test_ids`.

    Each test runs as late as possible. Scratch cells contribute only their imports and the
    statements that other cells need. They may rebind `answer_names` only if `allow_redefinitions`.
    The question of a rubric test is run whole, directly before that test.
    """
    questions_by_test_id = {
        test_id: cell
        for cell in filter(is_manually_graded, cells)
        if (test_id := get_rubric_test_id(get_grade_id(cell))) in test_ids
    }
    retained_statements = _select_scratch_statements(
        cells, list(questions_by_test_id.values()), answer_names, allow_redefinitions
    )
    steps: list[Step] = []
    pending_tests: list[Step] = []
    for cell in cells:
        if is_test(cell):
            if question := questions_by_test_id.get(get_grade_id(cell)):
                pending_tests.append(Step(question, question.source))
            if get_grade_id(cell) in test_ids:
                pending_tests.append(Step(cell, cell.source))
        elif is_scratch_cell(cell):
            statements = extract_statements(cell.source)
            if code := "\n".join(s for s in statements if s in retained_statements):
                steps.append(Step(cell, code))
        else:
            # An assignment may reuse a name for several answers or several data sets.
            if any(_has_dependency(test.cell, cell) for test in pending_tests):
                steps += pending_tests
                pending_tests = []
            steps.append(Step(cell, cell.source))
    return steps + pending_tests


def _select_scratch_statements(
    cells: list[NotebookNode],
    questions: list[NotebookNode],
    answer_names: set[str],
    allow_redefinitions: bool,
) -> set[str]:
    """Return the statements of the scratch cells in `cells` that a retry with `questions` runs."""
    assignment_names = [
        find_global_names(cell.source)
        for cell in cells
        if not is_scratch_cell(cell) and not is_test(cell)
    ]
    reserved_names = set(vars(builtins)).union(*(names.binds for names in assignment_names))
    if allow_redefinitions:
        reserved_names -= answer_names
    required_names = set(answer_names).union(*(names.reads for names in assignment_names))
    required_names.update(*(find_global_names(cell.source).reads for cell in questions))

    candidates = {
        statement: find_global_names(statement)
        for cell in filter(is_scratch_cell, cells)
        for statement in extract_statements(cell.source)
        if not find_global_names(statement).binds & reserved_names
    }
    selected = {code for code in candidates if extract_statements(code, IMPORT_NODE_TYPES)}
    while (
        added := {s for s, names in candidates.items() if names.binds & required_names} - selected
    ):
        selected |= added
        required_names.update(*(candidates[statement].reads for statement in added))
    return selected


def _has_dependency(test_cell: NotebookNode, cell: NotebookNode) -> bool:
    """Return whether `test_cell` reads a name that `cell` binds."""
    return bool(find_global_names(test_cell.source).reads & find_global_names(cell.source).binds)
