"""The build's validation of rubric tests, against their results on the model answers."""

from collections import Counter
from collections.abc import Iterator

from nbformat import NotebookNode

from lipkit.notebook.metadata import (
    find_rubric_tests,
    get_decided_question_id,
    get_grade_id,
    is_rubric_test,
)
from lipkit.notebook.results import format_results

from ..authoring.rubric import parse_mark_scheme
from ..results import get_item_decisions, get_results, get_stored_results


def find_rubric_test_errors(
    solution_notebook: NotebookNode, graded_notebook: NotebookNode
) -> list[str]:
    """Return a message for each error in the rubric tests of `solution_notebook`.

    `graded_notebook` is the autograder's result for the model answers.
    """
    model_cells = {get_grade_id(cell): cell for cell in solution_notebook.cells}
    question_ids = find_rubric_tests(graded_notebook.cells).keys()
    messages = []
    for test in filter(is_rubric_test, graded_notebook.cells):
        question_id = get_decided_question_id(test)
        if question_id in question_ids and model_cells[question_id].cell_type == "code":
            errors = list(_find_errors(model_cells[question_id], test))
        else:
            errors = [f"there is no manually graded code cell with the id {question_id!r}."]
        messages += [f"{get_grade_id(test)}: {error}" for error in errors]
    return messages


def _find_errors(question: NotebookNode, test: NotebookNode) -> Iterator[str]:
    label_counts = Counter(item.label for item in parse_mark_scheme(question).items)
    results = get_results(test)
    part_names = list(dict.fromkeys(result.part for result in results))
    decisions = get_item_decisions(results)
    if not get_stored_results(test).get("complete") or not all(map(decisions.get, part_names)):
        yield f"the model answer does not pass every part.\n{format_results(results)}"
        return
    for name in part_names:
        if label_counts[name] != 1:
            labels = ", ".join(map(repr, label_counts.elements())) or "none"
            yield (
                f"the part {name!r} must be the `Label:` of exactly one item of the mark scheme. "
                f"The labels are: {labels}."
            )
