"""Helpers that run the course's checks in the test process, as a notebook would run them."""

import ast
import contextlib
import importlib
import importlib.util
import linecache
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import matplotlib.pyplot as plt
import nbformat
import pytest
from matplotlib.figure import Figure

from lipkit import checks
from lipkit.checks import runner
from lipkit.checks.figures.recorder import RECORDER
from lipkit.notebook import filesystem
from lipkit.notebook.metadata import (
    find_rubric_tests,
    get_grade_id,
    is_autograded_answer,
    is_graded,
    is_illustration,
    is_manually_graded,
    is_test,
)
from lipkit.notebook.static_analysis import find_global_names

# The path of each solution notebook, by assignment name.
SOLUTION_PATHS = filesystem.list_assignments(Path(__file__).parents[2] / "solutions")
SOLUTION_PATHS.pop("homework", None)  # its answers and checks are those of other assignments


@cache
def read_solution_notebook(name):
    return nbformat.read(SOLUTION_PATHS[name], 4)


def has_sample_answers(name):
    try:
        return importlib.util.find_spec(f"solutions.{name}.sample_answers") is not None
    except ModuleNotFoundError:  # the assignment's directory does not exist
        return False


def require_sample_answers(name):
    assert has_sample_answers(name), (
        f"Add solutions/{name}/sample_answers.py, with CASES for each test cell of {name} and "
        "DOMAINS for each name that students define. tests/support/sample_answers.py describes "
        "both."
    )


class _MissingTable:
    """Replaces `CASES` or `DOMAINS`: it parametrizes no tests, and skips tests that read it."""

    def items(self):
        return []

    def __getitem__(self, key):
        pytest.skip("the assignment has no sample_answers.py")

    def values(self):
        pytest.skip("the assignment has no sample_answers.py")


def load_sample_answers(name):
    """Import the sample answers of assignment `name`.

    If there are none, return empty tables, so that only `require_sample_answers` fails.
    """
    if not has_sample_answers(name):
        return SimpleNamespace(CASES=_MissingTable(), DOMAINS=_MissingTable())
    return importlib.import_module(f"solutions.{name}.sample_answers")


def get_test_sources(name):
    """Return the source of each test cell of assignment `name`, by cell id."""
    cells = read_solution_notebook(name).cells
    return {get_grade_id(cell): cell.source for cell in cells if is_test(cell)}


def get_answer_cells(name):
    """Return the code cells of assignment `name` that hold autograded answers."""
    cells = read_solution_notebook(name).cells
    return [cell for cell in cells if cell.cell_type == "code" and is_autograded_answer(cell)]


def get_question_cell(name, test_id):
    """Return the cell whose rubric items the test `test_id` decides, or None for any other test."""
    cells = read_solution_notebook(name).cells
    tests = find_rubric_tests(cells)
    test_ids = {question_id: get_grade_id(test) for question_id, test in tests.items()}
    return next((cell for cell in cells if test_ids.get(get_grade_id(cell)) == test_id), None)


def execute_source(source, namespace):
    """Run `source` in `namespace`, and register it with `linecache` as IPython does."""
    filename = f"<cell {hash(source)}>"
    linecache.cache[filename] = len(source), None, source.splitlines(True), filename
    with runner.suppress_output():
        exec(compile(source, filename, "exec"), namespace)


def execute_recorded_cell(source, namespace, grade_id):
    """Run `source` as a notebook cell whose figures are recorded, without rendering them."""

    def show_figures(*_args, **_options):
        for figure_number in plt.get_fignums():
            RECORDER.record_figure(plt.figure(figure_number))
        plt.close("all")

    tree = ast.parse(source)
    if tree.body and isinstance(tree.body[-1], ast.Expr):  # a notebook displays this value
        tree.body[-1] = ast.parse(f"print(({ast.unparse(tree.body[-1])}))").body[0]
    plt.close("all")
    with (
        runner.suppress_output(),
        mock.patch("lipkit._display.display"),  # without a shell, it would print the caption
        mock.patch.object(plt, "show", show_figures),
        mock.patch.object(Figure, "savefig", lambda f, *_, **__: RECORDER.record_figure(f)),
        RECORDER.record_cell(source, grade_id, grade_id),
    ):
        exec(compile(ast.unparse(tree), "<question>", "exec"), namespace)


@cache
def _execute_question(name, question_id, source):
    """Return the namespace and the `CellRecord` after running `source` as the cell `question_id`.

    An earlier question's model answer is run only if it binds a name that `source` lacks.
    """
    namespace = build_namespace_before(name, question_id)
    cells = read_solution_notebook(name).cells
    earlier_cells = cells[: list(map(get_grade_id, cells)).index(question_id)]
    for cell in filter(is_manually_graded, reversed(earlier_cells)):
        missing_names = find_global_names(source).reads - namespace.keys()
        if cell.cell_type == "code" and missing_names & find_global_names(cell.source).binds:
            earlier_namespace, _ = _execute_question(name, get_grade_id(cell), cell.source)
            bound_names = find_global_names(cell.source).binds & earlier_namespace.keys()
            namespace.update({key: earlier_namespace[key] for key in bound_names})
    with contextlib.chdir(SOLUTION_PATHS[name].parent):
        execute_recorded_cell(source, namespace, question_id)
    return namespace, RECORDER.records[question_id]


def build_answered_namespace(name, test_id, answer):
    """Return the namespace in which `test_id` runs on `answer`, and record the answer's figures."""
    if question := get_question_cell(name, test_id):
        source = answer if isinstance(answer, str) else question.source
        namespace, record = _execute_question(name, get_grade_id(question), source)
        RECORDER.records = {get_grade_id(question): record}
        return namespace | ({} if isinstance(answer, str) else answer)
    namespace = build_namespace_before(name, test_id)
    if isinstance(answer, str):
        execute_source(answer, namespace)
    else:
        namespace.update(answer)
    return namespace


def build_namespace_before(name, test_id):
    """Return a new namespace after running the given cells and model answers above `test_id`."""
    namespace = {"__name__": "__main__"}
    with contextlib.chdir(SOLUTION_PATHS[name].parent):
        for cell in read_solution_notebook(name).cells:
            if get_grade_id(cell) == test_id:
                return namespace
            if cell.cell_type == "code" and not is_graded(cell) and not is_illustration(cell):
                execute_source(cell.source, namespace)
    raise KeyError(f"assignment {name!r} has no cell with test_id={test_id!r}")


def run_test_cell(name, test_id, answer, source=None):
    """Return the results of the test cell `test_id`, including its hidden tests, on `answer`.

    `answer` has the form that `SampleAnswers` describes; `{}` means the model answer. If `source`
    is given, it is run instead of the test cell.
    """
    namespace = build_answered_namespace(name, test_id, answer)
    results = []
    with runner.record_results(runner.ResultRecorder(results.append, draw_figures=False)):
        execute_source(source or get_test_sources(name)[test_id], namespace)
    return results


def run_part(part):
    """Return the `Result` of a check whose only part is the callable `part`."""
    results = []
    with runner.record_results(runner.ResultRecorder(results.append)):
        checks.run("title", {"part": part})
    return results[0]
